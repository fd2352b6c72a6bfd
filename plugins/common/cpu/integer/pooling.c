// Maxima and averages of 8-bit windows, and sums and means along neighbouring axes.
#include "extent.h"
#include "integer/codes.h"

/// Channels whose sums are kept on the stack.
#define CHUNK 256
/// Up to this many elements, a sum is exact in f32, and its quotient there is a tie only if the
/// true one is. So quantizing the sum, with the count as its scale, is the integer division.
#define MAX_WINDOW (1 << 15)
/// The sum of this many codes fits 31 bits.
#define MAX_SUMMED (1 << 23)

typedef struct pooling_workload {
    cpu_workload base;
    const cpu_integer_kernels* kernels;
    const tn_node* node;
    cpu_codes x_codes;
    cpu_codes y_codes;
    cpu_code_op quantizer;
    cpu_span span;  ///< Of a reduction.
} pooling_workload;

typedef struct job {
    const pooling_workload* self;
    const uint8_t* x;
    uint8_t* y;
    const tn_execution* execution;
} job;

static void average(const pooling_workload* self, cpu_patch patch, size_t divisor, uint8_t* y) {
    const tn_node* node = self->node;
    cpu_code_op quantizer = self->quantizer;
    quantizer.params.multipliers[2].real = (float)divisor;
    int32_t start = -(int32_t)(patch.lines * patch.length) * self->x_codes.zero_point;
    if (node->rounding == TN_ROUNDING_FIXED) {
        // This rounding is of raw values.
        start += (int32_t)divisor * node->inputs[0]->zero_point;
        quantizer.params.codes[2].zero_point = self->y_codes.flip;
    }
    const size_t channels = patch.channels;
    for (size_t first = 0; first < channels; first += CHUNK) {
        int32_t sums[CHUNK];
        float reals[CHUNK];
        cpu_patch chunk = patch;
        chunk.x += first;
        chunk.channels = cpu_min(CHUNK, channels - first);
        self->kernels->sum(&chunk, start, sums);
        for (size_t i = 0; i < chunk.channels; i++) reals[i] = (float)sums[i];
        cpu_code_op_row(&quantizer, chunk.channels, reals, y + first);
    }
}

static void pool_lines(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const job* work = user;
    const pooling_workload* self = work->self;
    const tn_node* node = self->node;
    const int64_t* in = node->inputs[0]->dims;
    const int64_t* out = node->outputs[0]->dims;
    const size_t channels = (size_t)in[3];
    const size_t line_bytes = (size_t)in[2] * channels;
    for (size_t line = begin; line < end && !tn_cancelled(work->execution); line++) {
        const cpu_extent down = cpu_extent_at(node, 0, line % (size_t)out[1]);
        const uint8_t* x =
            work->x + (line / (size_t)out[1] * (size_t)in[1] + down.first) * line_bytes;
        uint8_t* y = work->y + line * (size_t)out[2] * channels;
        for (size_t pixel = 0; pixel < (size_t)out[2]; pixel++, y += channels) {
            const cpu_extent across = cpu_extent_at(node, 1, pixel);
            const cpu_patch patch = {
                .x = x + across.first * channels,
                .lines = down.inside,
                .line_step = (size_t)node->pool->dilations[0] * line_bytes,
                .length = across.inside,
                .pixel_step = (size_t)node->pool->dilations[1] * channels,
                .channels = channels,
                .flip = self->x_codes.flip,
            };
            if (node->pool->kind == TN_POOL_MAX) {
                self->kernels->largest(&patch, &self->y_codes, y);
            } else {
                average(self, patch, cpu_max(1, down.counted * across.counted), y);
            }
        }
    }
}

static tn_status pool_execute(const tn_workload* workload, const tn_execution* execution,
                              tn_message* why) {
    const pooling_workload* self = (const pooling_workload*)workload;
    const int64_t* out = self->node->outputs[0]->dims;
    const int32_t* window = self->node->pool->window;
    const size_t pixel_cycles = 30 + (size_t)(out[3] * window[0] * window[1]) / 16;
    cpu_parallel(execution, (size_t)(out[0] * out[1]), (size_t)out[2] * pixel_cycles, pool_lines,
                 &(job){self, execution->inputs[0]->data, execution->outputs[0]->data, execution});
    return cpu_outcome(execution, why);
}

static void store_sums(const pooling_workload* self, const int32_t* sums, size_t count,
                       uint8_t* y) {
    const tn_node* node = self->node;
    const int64_t length = (int64_t)self->span.length;
    const bool is_mean = node->reduce->kind == TN_REDUCE_MEAN;
    if (is_mean && tn_mean_is_fixed(node, length)) {
        const tn_fixed_multiplier multiplier = tn_fixed_mean(node, length);
        const tn_tensor* output = node->outputs[0];
        const tn_range range = tn_dtype_range(output->dtype);
        for (size_t i = 0; i < count; i++) {
            const int64_t steps = tn_fixed_multiply(sums[i], multiplier);
            y[i] = (uint8_t)tn_saturate(steps + output->zero_point, range);
        }
        return;
    }
    float reals[CHUNK];
    const float divisor = is_mean ? (float)length : 1;
    for (size_t i = 0; i < count; i++) reals[i] = (float)sums[i] * node->inputs[0]->scale / divisor;
    cpu_code_op_row(&self->quantizer, count, reals, y);
}

static void reduce_chunks(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const job* work = user;
    const pooling_workload* self = work->self;
    const cpu_span span = self->span;
    const size_t chunks = cpu_divide_up(span.inner, CHUNK);
    for (size_t item = begin; item < end; item++) {
        const size_t first = item % chunks * CHUNK;
        const cpu_patch patch = {
            .x = work->x + item / chunks * span.length * span.inner + first,
            .lines = 1,
            .length = span.length,
            .pixel_step = span.inner,
            .channels = cpu_min(CHUNK, span.inner - first),
            .flip = self->x_codes.flip,
        };
        int32_t sums[CHUNK];
        self->kernels->sum(&patch, -(int32_t)span.length * self->x_codes.zero_point, sums);
        store_sums(self, sums, patch.channels, work->y + item / chunks * span.inner + first);
    }
}

static tn_status reduce_execute(const tn_workload* workload, const tn_execution* execution,
                                tn_message* why) {
    (void)why;
    const pooling_workload* self = (const pooling_workload*)workload;
    const cpu_span span = self->span;
    cpu_parallel(execution, span.outer * cpu_divide_up(span.inner, CHUNK),
                 (span.length + 32) * cpu_divide_up(cpu_min(CHUNK, span.inner), 8), reduce_chunks,
                 &(job){self, execution->inputs[0]->data, execution->outputs[0]->data});
    return TN_OK;
}

/// False if a kept axis lies between two reduced ones.
static bool find_span(const tn_node* node, cpu_span* out_span) {
    const tn_tensor* x = node->inputs[0];
    cpu_span span = {1, 1, 1};
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        const size_t size = (size_t)x->dims[axis];
        if (!(node->reduce->axes >> axis & 1)) {
            span.inner *= size;
        } else if (span.length == 1) {
            span = (cpu_span){span.outer * span.inner, size, 1};
        } else if (span.inner == 1 || size == 1) {
            span.length *= size;
        } else {
            return false;
        }
    }
    *out_span = span;
    return true;
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    TN_TRY(cpu_require_codes(node->inputs[0], why));
    TN_TRY(cpu_require_codes(node->outputs[0], why));
    if (!tn_tensor_count(node->inputs[0])) return tn_decline(why, "an empty operand");
    if (node->op == TN_OP_POOL2D) {
        const tn_pool_desc* pool = node->pool;
        if (pool->kind != TN_POOL_L2 && (int64_t)pool->window[0] * pool->window[1] <= MAX_WINDOW) {
            return TN_OK;
        }
        return tn_decline(why, "an L2 pool, or a window of over %d elements", MAX_WINDOW);
    }
    const int32_t kind = node->reduce->kind;
    cpu_span span;
    if ((kind == TN_REDUCE_SUM || kind == TN_REDUCE_MEAN) && tn_is_quantized(node->inputs[0]) &&
        find_span(node, &span) && span.length <= MAX_SUMMED) {
        return TN_OK;
    }
    return tn_decline(why, "the integer kernels sum up to 2^23 elements of neighbouring axes");
}

static tn_status plan(tn_workload* workload, tn_message* why) {
    pooling_workload* self = (pooling_workload*)workload;
    if (self->node->op == TN_OP_REDUCE) find_span(self->node, &self->span);
    return supports(self->base.device, self->node, why);
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    static const tn_iworkload vtables[] = {CPU_VTABLE(pool_execute, .resize = plan),
                                           CPU_VTABLE(reduce_execute, .resize = plan)};
    const bool reduces = node->op == TN_OP_REDUCE;
    pooling_workload* self = cpu_workload_new(device, &vtables[reduces], sizeof *self,
                                              reduces ? "q8 reduce" : "q8 pool", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->base.requirements.over_read = CPU_INTEGER_OVERRUN;
    self->kernels = cpu_integer_kernels_of(device);
    self->node = node;
    self->x_codes = cpu_codes_of(node->inputs[0]);
    self->y_codes = cpu_output_codes(node);
    self->quantizer = cpu_quantizer_of(device, node);
    return cpu_workload_finish(out_workload, why);
}

static const tn_kit_op ops[] = {
    {TN_OP_POOL2D, supports, .create = create, .flags = TN_KIT_CLAMPS},
    {TN_OP_REDUCE, supports, .create = create},
};
const cpu_op_table cpu_integer_pooling_ops = {ops, TN_COUNT(ops)};
