// Rows of a block-quantized table, read from the panels that a product with it also uses.
#include "blocks/weights.h"
#include "ops/indexing.h"
#include "workload.h"

typedef struct gather_workload {
    cpu_workload base;
    const tn_tensor* indices;
    cpu_block_weights table;
} gather_workload;

typedef struct gather_job {
    const gather_workload* self;
    const void* indices;
    float* y;
} gather_job;

static void read_rows(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const gather_job* job = user;
    const cpu_block_weights* table = &job->self->table;
    for (size_t pick = begin; pick < end; pick++) {
        const int64_t index = tn_get_integer(job->self->indices->dtype, job->indices, pick);
        cpu_block_weights_read(table, cpu_from_start(index, table->columns),
                               job->y + pick * table->depth);
    }
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    const gather_workload* self = (const gather_workload*)workload;
    const gather_job job = {self, execution->inputs[0]->data, execution->outputs[0]->data};
    TN_TRY(cpu_check_indices(self->indices, job.indices, self->table.columns, why));
    cpu_parallel(execution, (size_t)tn_tensor_count(self->indices), 4 * self->table.depth,
                 read_rows, &job);
    return TN_OK;
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(execute, .resize = cpu_nothing_to_plan);
    cpu_block_weights table;
    TN_TRY(cpu_block_weights_pack(device, node, &table, why));
    gather_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self, "block gather", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->indices = node->inputs[0];
    self->table = table;
    self->base.requirements.packed_inputs =
        1U << CPU_BLOCK_CODES | 1U << CPU_BLOCK_SCALES | 1U << CPU_BLOCK_ZERO_POINTS;
    return TN_OK;
}

static const tn_kit_op ops[] = {{TN_OP_BLOCK_GATHER, cpu_block_supports, .create = create}};
const cpu_op_table cpu_block_gather_ops = {ops, TN_COUNT(ops)};
