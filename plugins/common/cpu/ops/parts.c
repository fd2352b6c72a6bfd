// Concatenations and splits that the core could not overlay.
#include "copy.h"

/// The parts lie side by side in each of the whole's rows.
typedef struct parts_workload {
    cpu_workload base;
    const tn_node* node;
    bool splits;
    size_t rows;
    size_t row_bytes;
    size_t part_bytes[];
} parts_workload;

typedef struct parts_job {
    const parts_workload* self;
    const tn_execution* execution;
} parts_job;

/// Rows are done in bands of about this size, which stay in the L1 cache from part to part.
#define BAND_BYTES 16384

static void copy_parts(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const parts_workload* self = ((const parts_job*)user)->self;
    const tn_execution* execution = ((const parts_job*)user)->execution;
    const tn_binding* const* parts = self->splits ? execution->outputs : execution->inputs;
    const uint32_t count = self->splits ? execution->output_count : execution->input_count;
    const tn_binding* whole = self->splits ? execution->inputs[0] : execution->outputs[0];
    const ptrdiff_t step = (ptrdiff_t)self->row_bytes;
    const size_t band = BAND_BYTES / self->row_bytes + 1;
    for (size_t row = begin; row < end; row += band) {
        const size_t rows = cpu_min(band, end - row);
        char* place = (char*)whole->data + row * self->row_bytes;
        for (uint32_t i = 0; i < count; i++) {
            const size_t bytes = self->part_bytes[i];
            if (bytes == 0) continue;
            char* part = (char*)parts[i]->data + row * bytes;
            if (self->splits) {
                cpu_copy_blocks(rows, bytes, place, step, part, (ptrdiff_t)bytes);
            } else {
                cpu_copy_blocks(rows, bytes, part, (ptrdiff_t)bytes, place, step);
            }
            place += bytes;
        }
    }
}

static tn_status parts_execute(const tn_workload* workload, const tn_execution* execution,
                               tn_message* why) {
    (void)why;
    const parts_job job = {(const parts_workload*)workload, execution};
    cpu_parallel(execution, job.self->rows, job.self->row_bytes / 16 + 2, copy_parts, &job);
    return TN_OK;
}

static tn_status parts_plan(tn_workload* workload, tn_message* why) {
    (void)why;
    parts_workload* self = (parts_workload*)workload;
    const tn_node* node = self->node;
    const tn_tensor* const* parts = self->splits ? node->outputs : node->inputs;
    const uint32_t count = self->splits ? node->output_count : node->input_count;
    self->row_bytes = 0;
    for (uint32_t i = 0; i < count; i++) {
        const cpu_span span = cpu_span_of(parts[i], node->along->axis);
        self->rows = span.outer;
        self->part_bytes[i] = span.length * span.inner * tn_dtype_size(parts[i]->dtype);
        self->row_bytes += self->part_bytes[i];
    }
    return TN_OK;
}

static tn_status parts_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                              tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(parts_execute, .resize = parts_plan);
    const bool splits = node->op == TN_OP_SPLIT;
    const uint32_t count = splits ? node->output_count : node->input_count;
    parts_workload* self = cpu_workload_new(device, &vtable, sizeof *self + count * sizeof(size_t),
                                            "copy", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->base.requirements.flags = TN_WORKLOAD_ELIDABLE;
    self->node = node;
    self->splits = splits;
    return cpu_workload_finish(out_workload, why);
}

static const tn_kit_op ops[] = {
    {TN_OP_CONCAT, .create = parts_create},
    {TN_OP_SPLIT, .create = parts_create},
};

const cpu_op_table cpu_parts_ops = {ops, TN_COUNT(ops), .takes_rare_types = true};
