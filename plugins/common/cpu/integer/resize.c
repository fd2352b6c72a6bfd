// The bilinear resize of 8-bit pixels, and an arg max that may follow it. Together they are the
// head of a segmentation network, whose large scores then exist only a line at a time.
#include "integer/codes.h"
#include "match.h"

/// Pixels whose indices are kept on the stack.
#define CHUNK 512

typedef struct head_workload {
    cpu_workload base;
    const cpu_integer_kernels* kernels;
    const tn_node* node;
    const tn_tensor* x;
    const tn_tensor* resized;
    const tn_node* arg_max;  ///< NULL without one.
    cpu_blending blending;
    size_t line_bytes;  ///< Of a weighted line in scratch.
    size_t thread_bytes;
    cpu_code_tap* taps;  ///< The output's rows, and then its columns.
} head_workload;

typedef struct job {
    const head_workload* self;
    const tn_execution* execution;
} job;

static void classify(const job* work, const uint8_t* scores, size_t first, size_t pixels) {
    const head_workload* self = work->self;
    const size_t channels = (size_t)tn_tensor_channels(self->x);
    void* y = work->execution->outputs[0]->data;
    for (size_t done = 0; done < pixels; done += CHUNK) {
        int32_t indices[CHUNK];
        const size_t count = cpu_min(CHUNK, pixels - done);
        self->base.kernels->arg_bytes(self->arg_max->arg, self->x->dtype == TN_I8, count, channels,
                                      scores + done * channels, indices);
        const tn_dtype dtype = self->arg_max->outputs[0]->dtype;
        for (size_t i = 0; i < count; i++) tn_set_integer(dtype, y, first + done + i, indices[i]);
    }
}

static void resize_lines(const void* user, size_t begin, size_t end, uint32_t thread) {
    const job* work = user;
    const head_workload* self = work->self;
    const size_t height = (size_t)self->resized->dims[1];
    char* scratch = (char*)work->execution->scratch->data + thread * self->thread_bytes;
    cpu_blend_call call = {
        .blending = self->blending,
        .flip = cpu_codes_of(self->x).flip,
        .x_pixels = (size_t)self->x->dims[2],
        .channels = (size_t)self->x->dims[3],
        .taps = self->taps + height,
        .pixels = (size_t)self->resized->dims[2],
        .scratch = {(float*)scratch, (float*)(scratch + self->line_bytes)},
        .y = (uint8_t*)scratch + 2 * self->line_bytes,
    };
    const size_t x_line = call.x_pixels * call.channels;
    for (size_t line = begin; line < end; line++) {
        const cpu_code_tap tap = self->taps[line % height];
        const uint8_t* picture = (const uint8_t*)work->execution->inputs[0]->data +
                                 line / height * (size_t)self->x->dims[1] * x_line;
        call.top = picture + tap.first * x_line;
        call.bottom = picture + tap.second * x_line;
        call.fraction = tap.fraction;
        if (!self->arg_max) {
            call.y =
                (uint8_t*)work->execution->outputs[0]->data + line * call.pixels * call.channels;
        }
        self->kernels->blend(&call);
        if (self->arg_max) classify(work, call.y, line * call.pixels, call.pixels);
    }
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    (void)why;
    const head_workload* self = (const head_workload*)workload;
    const int64_t* out = self->resized->dims;
    cpu_parallel(execution, (size_t)(out[0] * out[1]), (size_t)(out[2] * (8 + out[3] / 2)),
                 resize_lines, &(job){self, execution});
    return TN_OK;
}

static cpu_code_tap tap_at(cpu_blending blending, int32_t coordinates, int64_t index, int64_t in,
                           int64_t out) {
    if (blending == CPU_BLENDING_FIXED) {
        const tn_fixed_tap tap = tn_fixed_tap_at(coordinates, index, in, out);
        return (cpu_code_tap){(size_t)tap.first, (size_t)tap.second, (float)tap.fraction};
    }
    const tn_linear_tap tap = tn_linear_tap_at(coordinates, index, in, out);
    return (cpu_code_tap){(size_t)tap.first, (size_t)tap.second, tap.fraction};
}

static bool can_classify(const tn_tensor* scores) {
    return scores->dims[3] >= CPU_ARG_BYTES_MIN && scores->dims[3] <= CPU_ARG_BYTES_MAX;
}

static tn_status plan_resize(tn_workload* workload, tn_message* why) {
    head_workload* self = (head_workload*)workload;
    const tn_node* node = self->node;
    const int64_t* in = self->x->dims;
    const int64_t* out = node->outputs[0]->dims;
    if (self->arg_max && !can_classify(self->x)) {
        return tn_decline(why, "too few or too many classes for the fused arg max");
    }
    TN_TRY(cpu_workload_reserve(&self->base, (size_t)(out[1] + out[2]) * sizeof *self->taps, why));
    self->taps = self->base.table;
    self->resized = node->outputs[0];
    self->blending = CPU_BLENDING_EVEN;
    if (node->rounding == TN_ROUNDING_FIXED) {
        self->blending = self->x->dtype == TN_I8 ? CPU_BLENDING_FIXED : CPU_BLENDING_HALF_UP;
    }
    cpu_code_tap* next = self->taps;
    for (int axis = 1; axis <= 2; axis++) {
        for (int64_t i = 0; i < out[axis]; i++) {
            *next++ = tap_at(self->blending, node->resize->coordinates, i, in[axis], out[axis]);
        }
    }
    const size_t scores = self->arg_max ? (size_t)(out[2] * out[3]) : 0;
    self->line_bytes =
        cpu_round_up((size_t)(in[2] * in[3]) * sizeof(float) + CPU_INTEGER_OVERRUN, 64);
    self->thread_bytes = 2 * self->line_bytes + cpu_round_up(scores, 64);
    self->base.requirements.scratch_bytes = self->base.base.host->thread_count * self->thread_bytes;
    return TN_OK;
}

/// The nodes are a resize, and maybe an arg max.
static tn_status create_head(tn_device* device, const tn_graph* group, tn_workload** out_workload,
                             tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(execute, .resize = plan_resize);
    const tn_node* node = group->nodes[0];
    const bool classifies = group->node_count > 1;
    head_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self,
                         classifies ? "q8 resize and arg max" : "q8 resize", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->base.requirements.over_read = CPU_INTEGER_OVERRUN;
    self->kernels = cpu_integer_kernels_of(device);
    self->node = node;
    self->x = node->inputs[0];
    self->arg_max = classifies ? group->nodes[1] : NULL;
    return cpu_workload_finish(out_workload, why);
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    return create_head(device, &(tn_graph){.node_count = 1, .nodes = &node}, out_workload, why);
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    if (node->resize->kind != TN_RESIZE_BILINEAR) return tn_decline(why, "not bilinear");
    return cpu_require_codes(node->inputs[0], why);
}

static const tn_kit_op ops[] = {
    {TN_OP_RESIZE, supports, .create = create},
};
const cpu_op_table cpu_integer_resize_ops = {ops, TN_COUNT(ops)};

static bool match_head(tn_device* device, cpu_match* match, const tn_node* seed) {
    if (seed->op != TN_OP_RESIZE || supports(device, seed, NULL) != TN_OK) return false;
    const tn_node* next = cpu_match_only_consumer(match, seed->outputs[0]);
    return next && next->op == TN_OP_ARG_MIN_MAX && next->arg->axis == 3 &&
           can_classify(seed->outputs[0]) && cpu_match_take(match, next);
}

const cpu_pattern cpu_integer_resize_pattern = {match_head, create_head};
