#include "ops/spelt_out.h"
#include "workload.h"

/// Columns per item of work: a cache line of each row.
#define STRIP 16

typedef struct softmax_workload {
    cpu_workload base;
    const tn_tensor* x;
    int32_t axis;
    cpu_span span;
    float beta;
    bool logarithm;
} softmax_workload;

typedef struct softmax_job {
    const softmax_workload* self;
    const float* x;
    float* y;
} softmax_job;

static void softmax_rows(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const softmax_job* job = user;
    const softmax_workload* self = job->self;
    const size_t at = begin * self->span.length;
    self->base.kernels->softmax_rows(end - begin, self->span.length, job->x + at, self->beta,
                                     self->logarithm, job->y + at);
}

static void softmax_strips(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const softmax_job* job = user;
    const softmax_workload* self = job->self;
    const cpu_span span = self->span;
    const size_t strips = cpu_divide_up(span.inner, STRIP);
    for (size_t item = begin; item < end; item++) {
        const size_t column = item % strips * STRIP;
        const size_t at = item / strips * span.length * span.inner + column;
        self->base.kernels->softmax_columns(span.length, cpu_min(STRIP, span.inner - column),
                                            job->x + at, span.inner, self->beta, self->logarithm,
                                            job->y + at);
    }
}

static tn_status softmax_execute(const tn_workload* workload, const tn_execution* execution,
                                 tn_message* why) {
    (void)why;
    const softmax_job job = {(const softmax_workload*)workload, execution->inputs[0]->data,
                             execution->outputs[0]->data};
    const cpu_span span = job.self->span;
    if (span.inner == 1) {
        cpu_parallel(execution, span.outer, 2 * span.length, softmax_rows, &job);
    } else {
        cpu_parallel(execution, span.outer * cpu_divide_up(span.inner, STRIP),
                     2 * span.length * STRIP, softmax_strips, &job);
    }
    return TN_OK;
}

static tn_status softmax_plan(tn_workload* workload, tn_message* why) {
    (void)why;
    softmax_workload* self = (softmax_workload*)workload;
    self->span = cpu_span_of(self->x, self->axis);
    return TN_OK;
}

static tn_status softmax_new(tn_device* device, const tn_tensor* x, int32_t axis, float beta,
                             bool logarithm, tn_workload** out_workload, tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(softmax_execute, .resize = softmax_plan);
    softmax_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self, "softmax", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->base.requirements.in_place_inputs = 1;
    self->x = x;
    self->axis = axis;
    self->beta = beta;
    self->logarithm = logarithm;
    return cpu_workload_finish(out_workload, why);
}

static tn_status softmax_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                                tn_message* why) {
    return softmax_new(device, node->inputs[0], node->softmax->axis, node->softmax->beta,
                       node->op == TN_OP_LOG_SOFTMAX, out_workload, why);
}

static const tn_kit_op ops[] = {
    {TN_OP_SOFTMAX, cpu_supports_f32, .create = softmax_create},
    {TN_OP_LOG_SOFTMAX, cpu_supports_f32, .create = softmax_create},
};
const cpu_op_table cpu_softmax_ops = {ops, TN_COUNT(ops)};

/// e = exp(x - max(x)); y = e / sum(e), along one axis.
static bool softmax_match(tn_device* device, cpu_match* match, const tn_node* seed) {
    (void)device;
    if (!cpu_is_reduction(seed, TN_REDUCE_MAX) || __builtin_popcount(seed->reduce->axes) != 1)
        return false;
    const tn_node* shift = cpu_take_reader(match, seed);
    if (!cpu_is_binary(shift, TN_BINARY_SUB) || shift->inputs[0] != seed->inputs[0]) return false;
    const tn_node* weights = cpu_take_reader(match, shift);
    if (!cpu_is_unary(weights, TN_UNARY_EXP)) return false;
    cpu_consumers consumers = cpu_match_consumers(match, weights->outputs[0]);
    const tn_node* sum = cpu_consumers_next(&consumers);
    if (!cpu_is_reduction(sum, TN_REDUCE_SUM) || sum->reduce->axes != seed->reduce->axes ||
        !cpu_match_take(match, sum)) {
        return false;
    }
    const tn_node* quotient = cpu_take_reader(match, sum);
    return cpu_is_binary(quotient, TN_BINARY_DIV) && quotient->inputs[0] == weights->outputs[0] &&
           !cpu_match_escapes(match, weights->outputs[0]);
}

static tn_status group_create(tn_device* device, const tn_graph* group, tn_workload** out_workload,
                              tn_message* why) {
    const int32_t axis = __builtin_ctz(group->nodes[0]->reduce->axes);
    return softmax_new(device, group->inputs[0], axis, 1, false, out_workload, why);
}

const cpu_pattern cpu_softmax_pattern = {softmax_match, group_create};
