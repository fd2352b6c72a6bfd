#include "workload.h"

typedef struct cumsum_job {
    const tn_cumsum_desc* desc;
    tn_dtype dtype;
    cpu_span span;
    const void* x;
    void* y;
} cumsum_job;

/// Floats are summed in double, which costs nothing here and keeps a long sum from drifting.
static void cumsum_lines(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const cumsum_job* job = user;
    const cpu_span span = job->span;
    for (size_t line = begin; line < end; line++) {
        const size_t first = line / span.inner * span.length * span.inner + line % span.inner;
        double real = 0;
        uint64_t whole = 0;
        for (size_t i = 0; i < span.length; i++) {
            const size_t at = first + (job->desc->reverse ? span.length - 1 - i : i) * span.inner;
            if (job->dtype == TN_F32) {
                const double next = real + ((const float*)job->x)[at];
                ((float*)job->y)[at] = (float)(job->desc->exclusive ? real : next);
                real = next;
            } else if (job->dtype == TN_F64) {
                const double next = real + ((const double*)job->x)[at];
                ((double*)job->y)[at] = job->desc->exclusive ? real : next;
                real = next;
            } else {
                const uint64_t next = whole + (uint64_t)tn_get_integer(job->dtype, job->x, at);
                tn_set_integer(job->dtype, job->y, at,
                               (int64_t)(job->desc->exclusive ? whole : next));
                whole = next;
            }
        }
    }
}

static tn_status cumsum_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const cumsum_job job = {node->cumsum, node->inputs[0]->dtype,
                            cpu_span_of(node->inputs[0], node->cumsum->axis),
                            execution->inputs[0]->data, execution->outputs[0]->data};
    cpu_parallel(execution, job.span.outer * job.span.inner, 4 * job.span.length + 20, cumsum_lines,
                 &job);
    return TN_OK;
}

static tn_status cumsum_supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    TN_TRY(cpu_require_plain(node->inputs[0], false, why));
    return cpu_require_plain(node->outputs[0], false, why);
}

static const tn_kit_op ops[] = {
    {TN_OP_CUMSUM, cumsum_supports, .run = cumsum_run},
};

const cpu_op_table cpu_cumsum_ops = {ops, TN_COUNT(ops), .takes_rare_types = true};
