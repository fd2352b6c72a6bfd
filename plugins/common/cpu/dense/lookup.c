// Tied weights: a gather from a table whose rows are also the columns of a product. It reads the
// product's packed weights, so that the table is in memory once. Each element then lies in a cache
// line of its own, which costs little beside that product.
#include "algorithms.h"
#include "half.h"
#include "match.h"
#include "ops/indexing.h"

typedef struct lookup_workload {
    cpu_workload base;
    const tn_tensor* indices;
    int32_t indices_position;
    cpu_weights table;
} lookup_workload;

typedef struct lookup_job {
    const lookup_workload* self;
    const void* indices;
    float* y;
} lookup_job;

static void copy_rows(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const lookup_job* job = user;
    const cpu_panels* panels = &job->self->table.layout.panels;
    for (size_t pick = begin; pick < end; pick++) {
        const int64_t index = tn_get_integer(job->self->indices->dtype, job->indices, pick);
        const size_t column = cpu_from_start(index, panels->columns);
        const cpu_panel panel =
            cpu_panel_at(panels, cpu_min(column / panels->width, panels->per_group - 1));
        const float* from = job->self->table.packed + panel.offset + (column - panel.column);
        float* y = job->y + pick * panels->depth;
        for (size_t k = 0; k < panels->depth; k++) y[k] = from[k * panel.width];
    }
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    const lookup_workload* self = (const lookup_workload*)workload;
    const cpu_panels* panels = &self->table.layout.panels;
    const lookup_job job = {self, execution->inputs[self->indices_position]->data,
                            execution->outputs[0]->data};
    TN_TRY(cpu_check_indices(self->indices, job.indices, panels->columns, why));
    cpu_parallel(execution, (size_t)tn_tensor_count(self->indices), 8 * panels->depth, copy_rows,
                 &job);
    return TN_OK;
}

/// Whether `node` packs the rows of `table` as its columns, in f32.
static bool packs_rows(const cpu_device* device, const tn_node* node, const tn_tensor* table) {
    if (!cpu_is_layer(node) || node->inputs[1]->id != table->id) return false;
    const cpu_layer layer = cpu_layer_of(node);
    return (node->op == TN_OP_FULLY_CONNECTED ||
            (node->op == TN_OP_MATMUL && node->matmul->transpose_b)) &&
           !cpu_gemv_wins(device, SIZE_MAX) && cpu_level_for_layer(device, &layer) == device->level;
}

static bool match_lookup(tn_device* device, cpu_match* match, const tn_node* seed) {
    if (seed->op != TN_OP_GATHER || seed->gather->axis != 0) return false;
    const tn_tensor* table = seed->inputs[0];
    if (!tn_is_constant(table) || table->rank != 2 || !tn_tensor_count(table)) return false;
    cpu_consumers consumers = cpu_match_consumers(match, table);
    for (const tn_node* node; (node = cpu_consumers_next(&consumers));) {
        if (packs_rows((const cpu_device*)device, node, table)) return true;
    }
    return false;
}

static tn_status create_lookup(tn_device* device, const tn_graph* group, tn_workload** out_workload,
                               tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(execute, .resize = cpu_nothing_to_plan);
    const tn_node* gather = group->nodes[0];
    const tn_tensor* table = gather->inputs[0];
    cpu_weights weights = {cpu_matrix_layout(cpu_level_of(device)->dense, 1, (size_t)table->dims[0],
                                             (size_t)table->dims[1], true)};
    TN_TRY(cpu_weights_prepare(device, &weights, table, why));
    lookup_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self, "tied gather", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->table = weights;
    self->indices = gather->inputs[1];
    self->indices_position = cpu_operand_index(group->inputs, group->input_count, self->indices);
    // The table is whichever of the two inputs the indices are not.
    self->base.requirements.packed_inputs = UINT64_C(1) << !self->indices_position;
    return TN_OK;
}

const cpu_pattern cpu_lookup_pattern = {match_lookup, create_lookup};
