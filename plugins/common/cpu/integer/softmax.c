// The softmax and log-softmax of 8-bit rows, from a table of the 256 possible exponentials.
#include "integer/codes.h"

/// Results that are kept on the stack until they are quantized.
#define CHUNK 256

typedef struct softmax_workload {
    cpu_workload base;
    const tn_node* node;
    size_t rows;
    size_t length;
    bool is_log;
    uint8_t flip;  ///< Makes the row's extreme its largest byte.
    float step;
    cpu_code_op quantizer;
    int32_t weights[256];  ///< By distance from the extreme.
} softmax_workload;

typedef struct job {
    const softmax_workload* self;
    const uint8_t* x;
    uint8_t* y;
} job;

static void softmax_row(const softmax_workload* self, const uint8_t* x, uint8_t* y) {
    const uint8_t flip = self->flip;
    size_t extreme = 0;
    for (size_t i = 0; i < self->length; i++) extreme = cpu_max(extreme, x[i] ^ flip);
    int64_t total = 0;
    for (size_t i = 0; i < self->length; i++) total += self->weights[extreme - (x[i] ^ flip)];
    const float common = self->is_log ? tn_softmax_log_total(total) : 1 / (float)total;
    for (size_t first = 0; first < self->length; first += CHUNK) {
        float reals[CHUNK];
        const size_t count = cpu_min(CHUNK, self->length - first);
        for (size_t i = 0; i < count; i++) {
            const int32_t distance = (int32_t)extreme - (x[first + i] ^ flip);
            reals[i] = self->is_log ? -(self->step * (float)distance) - common
                                    : (float)self->weights[distance] * common;
        }
        cpu_code_op_row(&self->quantizer, count, reals, y + first);
    }
}

static void softmax_rows(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const job* work = user;
    const size_t length = work->self->length;
    for (size_t row = begin; row < end; row++) {
        softmax_row(work->self, work->x + row * length, work->y + row * length);
    }
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    (void)why;
    const softmax_workload* self = (const softmax_workload*)workload;
    cpu_parallel(execution, self->rows, 50 + 4 * self->length, softmax_rows,
                 &(job){self, execution->inputs[0]->data, execution->outputs[0]->data});
    return TN_OK;
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    TN_TRY(cpu_require_codes(node->inputs[0], why));
    TN_TRY(cpu_require_codes(node->outputs[0], why));
    if (cpu_span_of(node->inputs[0], node->softmax->axis).inner == 1) return TN_OK;
    return tn_decline(why, "a quantized softmax along an axis that is not innermost");
}

static tn_status plan(tn_workload* workload, tn_message* why) {
    (void)why;
    softmax_workload* self = (softmax_workload*)workload;
    const cpu_span span = cpu_span_of(self->node->inputs[0], self->node->softmax->axis);
    self->rows = span.outer;
    self->length = span.length;
    return TN_OK;
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(execute, .resize = plan);
    softmax_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self, "q8 softmax", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    const tn_tensor* x = node->inputs[0];
    self->base.requirements.in_place_inputs = 1;
    self->node = node;
    self->is_log = node->op == TN_OP_LOG_SOFTMAX;
    self->flip = (uint8_t)(cpu_codes_of(x).flip ^ (node->softmax->beta < 0 ? UINT8_MAX : 0));
    self->step = fabsf(node->softmax->beta) * x->scale;
    self->quantizer = cpu_quantizer_of(device, node);
    for (int32_t distance = 0; distance < 256; distance++) {
        self->weights[distance] = tn_softmax_weight(self->step, distance);
    }
    return cpu_workload_finish(out_workload, why);
}

static const tn_kit_op ops[] = {
    {TN_OP_SOFTMAX, supports, .create = create},
    {TN_OP_LOG_SOFTMAX, supports, .create = create},
};
const cpu_op_table cpu_integer_softmax_ops = {ops, TN_COUNT(ops)};
