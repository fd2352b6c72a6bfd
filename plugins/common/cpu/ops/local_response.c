// The local response norm across channels. The one within a channel is left to its lowering.
#include "workload.h"

/// Additions between looks at the cancel flag: a window may be as long as its row.
#define BATCH_ADDITIONS (1 << 22)

typedef struct lrn_workload {
    cpu_workload base;
    const tn_node* node;
    size_t rows;
    size_t count;
    size_t scratch_floats;  ///< For each thread.
    tn_lrn_desc desc;
} lrn_workload;

typedef struct lrn_job {
    const lrn_workload* self;
    const tn_execution* execution;
} lrn_job;

static void lrn_rows(const void* user, size_t begin, size_t end, uint32_t thread) {
    const lrn_workload* self = ((const lrn_job*)user)->self;
    const tn_execution* execution = ((const lrn_job*)user)->execution;
    float* squares = (float*)execution->scratch->data + thread * self->scratch_floats;
    const size_t window = (size_t)self->desc.before + 1 + (size_t)self->desc.after;
    const size_t batch = BATCH_ADDITIONS / self->count / window + 1;
    for (size_t row = begin; row < end && !tn_cancelled(execution); row += batch) {
        const float* x = (const float*)execution->inputs[0]->data + row * self->count;
        float* y = (float*)execution->outputs[0]->data + row * self->count;
        self->base.kernels->local_response(cpu_min(batch, end - row), self->count, x, &self->desc,
                                           squares, y);
    }
}

static tn_status lrn_execute(const tn_workload* workload, const tn_execution* execution,
                             tn_message* why) {
    const lrn_job job = {(const lrn_workload*)workload, execution};
    cpu_parallel(execution, job.self->rows, 4 * job.self->count, lrn_rows, &job);
    return cpu_outcome(execution, why);
}

static tn_status lrn_supports(tn_device* device, const tn_node* node, tn_message* why) {
    const tn_lrn_desc* desc = node->lrn;
    if (desc->within_channel) return tn_decline(why, "a window within a channel");
    if (desc->bias <= 0 || desc->alpha < 0 || desc->beta <= 0) {
        return tn_decline(why,
                          "the power is taken by a logarithm, which needs positive parameters");
    }
    return cpu_supports_f32(device, node, why);
}

static tn_status lrn_plan(tn_workload* workload, tn_message* why) {
    (void)why;
    lrn_workload* self = (lrn_workload*)workload;
    const tn_node* node = self->node;
    const tn_tensor* x = node->inputs[0];
    self->rows = (size_t)tn_dims_product(x, 0, x->rank - 1);
    self->count = (size_t)tn_tensor_channels(x);
    self->desc = *node->lrn;
    self->desc.before = (int32_t)cpu_min((size_t)node->lrn->before, self->count);
    self->desc.after = (int32_t)cpu_min((size_t)node->lrn->after, self->count);
    // Whole cache lines, so that threads share none.
    self->scratch_floats =
        cpu_round_up(self->count + (size_t)self->desc.before + (size_t)self->desc.after, 16);
    self->base.requirements.scratch_bytes =
        self->base.base.host->thread_count * self->scratch_floats * sizeof(float);
    self->base.requirements.in_place_inputs = 1;
    return TN_OK;
}

static tn_status lrn_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                            tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(lrn_execute, .resize = lrn_plan);
    lrn_workload* self = cpu_workload_new(device, &vtable, sizeof *self, "norm", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    return cpu_workload_finish(out_workload, why);
}

static const tn_kit_op ops[] = {
    {TN_OP_LOCAL_RESPONSE_NORM, lrn_supports, .create = lrn_create},
};
const cpu_op_table cpu_local_response_ops = {ops, TN_COUNT(ops)};
