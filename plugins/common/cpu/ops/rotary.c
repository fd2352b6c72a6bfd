// Rotary position embeddings, in one pass over each row.
#include "attention_kernels.h"
#include "workload.h"

typedef struct rotary_workload {
    cpu_workload base;
    const tn_node* node;
} rotary_workload;

typedef struct rotary_job {
    const tn_node* node;
    const tn_execution* execution;
    const cpu_attention_kernels* kernels;
    size_t run;   ///< Rows whose tables are found at once.
    size_t step;  ///< From one row of the tables to the next, within a run.
} rotary_job;

static void rotate_pairs(size_t count, const float* restrict x, const float* restrict cosines,
                         const float* restrict sines, float* restrict y) {
    for (size_t i = 0; i < 2 * count; i += 2) {
        y[i] = x[i] * cosines[i] - x[i + 1] * sines[i];
        y[i + 1] = x[i + 1] * cosines[i + 1] + x[i] * sines[i + 1];
    }
}

/// How many rows of x in a run have their cosines and sines in a run too, or if `shared` in one
/// row.
static size_t rows_in_step(const tn_node* node, bool shared) {
    const tn_tensor* x = node->inputs[0];
    size_t rows = 1;
    for (uint32_t back = 2; back <= x->rank; back++) {
        const int64_t size = x->dims[x->rank - back];
        for (uint32_t i = 1; i < node->input_count; i++) {
            const tn_tensor* table = node->inputs[i];
            const int64_t own = back > table->rank ? 1 : table->dims[table->rank - back];
            if (own != (shared ? 1 : size)) return rows;
        }
        rows *= (size_t)size;
    }
    return rows;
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
    const size_t run = job->run;
    for (size_t row = begin, count = 0; row < end; row += count) {
        count = cpu_min(end - row, run - row % run);
        const size_t start = row * width;
        const float* cosines = row_of(job, 1, start);
        const float* sines = row_of(job, 2, start);
        if (width == 2) {
            rotate_pairs(count, x + start, cosines, sines, y + start);
        } else {
            job->kernels->rotate(count, width / 2, x + start, cosines, sines, job->step, y + start);
        }
    }
}

static tn_status rotary_execute(const tn_workload* workload, const tn_execution* execution,
                                tn_message* why) {
    (void)why;
    const rotary_workload* self = (const rotary_workload*)workload;
    rotary_job job = {self->node, execution, self->base.kernels->attention,
                      rows_in_step(self->node, false)};
    const tn_tensor* x = job.node->inputs[0];
    const cpu_span span = cpu_span_of(x, (int32_t)x->rank - 1);
    if (job.run == 1 && span.length > 2) {
        job.run = rows_in_step(self->node, true);
    } else {
        job.step = span.length;
    }
    cpu_parallel(execution, span.outer, span.length / 2 + 60 / job.run, rotate_rows, &job);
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
