// Random numbers. An element depends only on its index, so threads may take any share.
#include <tenon/numerics/random.h>

#include "workload.h"

typedef struct random_workload {
    cpu_workload base;
    const tn_node* node;
    int32_t quantiles[TN_QUANTILE_COUNT];
} random_workload;

typedef struct random_job {
    const random_workload* self;
    uint64_t stream;
    float* y;
} random_job;

static void draw_uniform(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const random_job job = *(const random_job*)user;
    for (size_t i = begin; i < end; i++)
        job.y[i] = tn_random_uniform(tn_random_bits(job.stream, i));
}

static void draw_normal(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const random_job job = *(const random_job*)user;
    for (size_t i = begin; i < end; i++) {
        job.y[i] = tn_random_normal(tn_random_bits(job.stream, i), job.self->quantiles);
    }
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    const random_workload* self = (const random_workload*)workload;
    const uint64_t* key = execution->inputs[0]->data;
    const random_job job = {self, tn_random_mix(*key), execution->outputs[0]->data};
    const bool is_normal = self->node->random->kind == TN_RANDOM_NORMAL;
    cpu_parallel(execution, (size_t)tn_tensor_count(self->node->outputs[0]), is_normal ? 8 : 4,
                 is_normal ? draw_normal : draw_uniform, &job);
    return cpu_outcome(execution, why);
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(execute, .resize = cpu_nothing_to_plan);
    random_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self, "random", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    if (node->random->kind == TN_RANDOM_NORMAL) tn_random_quantiles(self->quantiles);
    return TN_OK;
}

static const tn_kit_op ops[] = {{TN_OP_RANDOM, .create = create}};
const cpu_op_table cpu_random_ops = {ops, TN_COUNT(ops)};
