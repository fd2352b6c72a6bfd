// Rotary position embeddings, in one pass over each row.
#include "workload.h"

typedef struct rotary_workload {
    cpu_workload base;
    const tn_node* node;
} rotary_workload;

typedef struct rotary_job {
    const tn_node* node;
    const tn_execution* execution;
} rotary_job;

static void rotate(size_t half, const float* restrict x, const float* restrict cosines,
                   const float* restrict sines, float* restrict y) {
    for (size_t i = 0; i < half; i++) y[i] = x[i] * cosines[i] - x[half + i] * sines[i];
    for (size_t i = half; i < 2 * half; i++) y[i] = x[i] * cosines[i] + x[i - half] * sines[i];
}

/// The row of input `index` that goes with the row of x that starts at `start`.
static const float* row_of(const rotary_job* job, uint32_t index, size_t start) {
    const float* data = job->execution->inputs[index]->data;
    return data +
           tn_broadcast_offset(job->node->inputs[index], job->node->inputs[0], (int64_t)start);
}

static void rotate_rows(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const rotary_job* job = user;
    const size_t width = (size_t)tn_tensor_channels(job->node->inputs[0]);
    const float* x = job->execution->inputs[0]->data;
    float* y = job->execution->outputs[0]->data;
    for (size_t at = begin * width; at < end * width; at += width) {
        rotate(width / 2, x + at, row_of(job, 1, at), row_of(job, 2, at), y + at);
    }
}

static tn_status rotary_execute(const tn_workload* workload, const tn_execution* execution,
                                tn_message* why) {
    (void)why;
    const rotary_job job = {((const rotary_workload*)workload)->node, execution};
    const tn_tensor* x = job.node->inputs[0];
    const cpu_span span = cpu_span_of(x, (int32_t)x->rank - 1);
    cpu_parallel(execution, span.outer, span.length / 2 + 60, rotate_rows, &job);
    return TN_OK;
}

static tn_status rotary_supports(tn_device* device, const tn_node* node, tn_message* why) {
    for (uint32_t i = 1; i < node->input_count; i++) {
        if (tn_tensor_channels(node->inputs[i]) != tn_tensor_channels(node->inputs[0])) {
            return tn_decline(why, "the cosines or sines broadcast along the last axis");
        }
    }
    return cpu_supports_f32(device, node, why);
}

static tn_status rotary_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                               tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(rotary_execute, .resize = cpu_nothing_to_plan);
    rotary_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self, "rotary", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    return TN_OK;
}

static const tn_kit_op ops[] = {
    {TN_OP_ROTARY, rotary_supports, .create = rotary_create},
};
const cpu_op_table cpu_rotary_ops = {ops, TN_COUNT(ops)};
