// The f32 LSTM and GRU, for sequences of any length. The input's products are taken for many steps
// at once, and each step then adds the state's to them.
#include <math.h>
#include <string.h>

#include "cells.h"
#include "product.h"
#include "workload.h"

/// Enough rows to repay reading the input's weights, and few enough for their sums to stay in L2.
#define CHUNK_ROWS 96

enum { X, HIDDEN };
enum { GRU_INPUT_WEIGHTS = 2, GRU_WEIGHTS, GRU_INPUT_BIAS, GRU_BIAS };

typedef struct matrix {
    cpu_panels panels;
    const float* packed;
} matrix;

typedef struct recurrent_workload {
    cpu_workload base;
    const tn_node* node;
    const cpu_dense_kernels* dense;
    bool time_major;
    bool reverse;
    size_t units;
    size_t width;  ///< Of the hidden state.
    matrix from_x;
    matrix from_state;
    /// An LSTM's projection, or the new gate of a GRU that resets its state first. May be absent.
    matrix late;

    size_t batch;
    size_t steps;
    size_t chunk;  ///< Steps whose input is multiplied at once.
} recurrent_workload;

/// The rows from `first_row` on of some matrices of one shape, which become a product's columns.
typedef struct stack {
    size_t first_row;
    size_t rows;
    cpu_panels panels;  ///< The tag ends here.
    const tn_tensor* const* sources;
    const tn_device* device;
} stack;

static tn_status fill_stack(void* user, void* packed, tn_message* why) {
    const stack* self = user;
    const tn_host* host = self->device->host;
    const size_t depth = self->panels.depth;
    float* rows = host->allocate(host, self->panels.columns * depth * sizeof *rows);
    if (!rows) return tn_fail(why, TN_NO_MEMORY, "out of memory for a layer's weights");
    for (size_t i = 0; i * self->rows < self->panels.columns; i++) {
        const float* from = (const float*)self->sources[i]->data + self->first_row * depth;
        memcpy(rows + i * self->rows * depth, from, self->rows * depth * sizeof *rows);
    }
    cpu_panels_pack(cpu_level_of(self->device), &self->panels, (cpu_matrix){rows, 1, depth},
                    packed);
    host->release(host, rows);
    return TN_OK;
}

/// Packs `count` inputs from `first` on.
static tn_status pack(recurrent_workload* self, uint32_t first, uint32_t count, size_t first_row,
                      size_t rows, matrix* out_matrix, tn_message* why) {
    const tn_host* host = self->base.device->host;
    stack job = {first_row, rows, .sources = self->node->inputs + first, self->base.device};
    job.panels = cpu_panels_of(self->dense, 1, count * rows, (size_t)job.sources[0]->dims[1]);
    const tn_pack_request request = {
        .struct_size = sizeof request,
        .source_count = count,
        .sources = job.sources,
        .tag = &job,
        .tag_size = offsetof(stack, sources),
        .bytes = cpu_panels_size(&job.panels) * sizeof(float),
        .fill = fill_stack,
        .user = &job,
    };
    const void* packed = NULL;
    TN_TRY(host->pack(host, &request, &packed, why));
    *out_matrix = (matrix){job.panels, packed};
    self->base.requirements.packed_inputs |= ((1ULL << count) - 1) << first;
    return TN_OK;
}

static tn_status pack_lstm(recurrent_workload* self, tn_message* why) {
    const uint32_t skipped = !self->node->inputs[TN_LSTM_INPUT_WEIGHTS];
    const uint32_t gates = CPU_LSTM_GATES - skipped;
    TN_TRY(pack(self, TN_LSTM_INPUT_WEIGHTS + skipped, gates, 0, self->units, &self->from_x, why));
    TN_TRY(pack(self, TN_LSTM_RECURRENT_WEIGHTS + skipped, gates, 0, self->units, &self->from_state,
                why));
    if (!tn_node_input(self->node, TN_LSTM_PROJECTION)) return TN_OK;
    return pack(self, TN_LSTM_PROJECTION, 1, 0, self->width, &self->late, why);
}

static tn_status pack_gru(recurrent_workload* self, tn_message* why) {
    const size_t early = (self->node->gru->linear_before_reset ? 3 : 2) * self->units;
    TN_TRY(pack(self, GRU_INPUT_WEIGHTS, 1, 0, 3 * self->units, &self->from_x, why));
    TN_TRY(pack(self, GRU_WEIGHTS, 1, 0, early, &self->from_state, why));
    if (self->node->gru->linear_before_reset) return TN_OK;
    return pack(self, GRU_WEIGHTS, 1, early, self->units, &self->late, why);
}

typedef struct layer_run {
    const recurrent_workload* self;
    const tn_execution* execution;
    size_t columns;  ///< Of all gates together.
    float* hidden;
    float* bias;   ///< One row of `columns`.
    float* spare;  ///< For each row of the batch, `columns` and then `width`.
    float* sums;   ///< The step's, with `columns` for each row of the batch.
} layer_run;

static const float* input(const layer_run* run, uint32_t index) {
    return tn_node_input(run->self->node, index) ? run->execution->inputs[index]->data : NULL;
}

typedef struct product_job {
    const cpu_dense_kernels* kernels;
    cpu_product product;
} product_job;

static void multiply_panels(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const product_job* job = user;
    cpu_product part = job->product;
    part.panel = begin;
    part.panel_end = end;
    cpu_multiply(job->kernels, &part);
}

static cpu_sink sink_of(float* data, size_t stride, const float* bias) {
    return (cpu_sink){data, stride, bias, .min = -INFINITY, .max = INFINITY};
}

static void multiply(const layer_run* run, const float* a, size_t rows, size_t stride,
                     const matrix* weights, cpu_sink sink) {
    const cpu_panels* panels = &weights->panels;
    const product_job job = {
        run->self->dense,
        {{rows, panels->depth, 1, a, stride}, 0, panels, weights->packed, .sink = sink}};
    const size_t cycles = (rows + 1) * panels->depth * panels->width / panels->lanes / 2;
    cpu_parallel(run->execution, panels->per_group, cycles, multiply_panels, &job);
}

/// Writes the sums of `count` steps from `first` on, as [step][batch][column].
static void multiply_inputs(const layer_run* run, size_t first, size_t count, float* sums) {
    const recurrent_workload* self = run->self;
    const size_t depth = self->from_x.panels.depth;
    const size_t step_size = self->batch * run->columns;
    const float* x = input(run, X);
    if (self->time_major) {
        multiply(run, x + first * self->batch * depth, count * self->batch, depth, &self->from_x,
                 sink_of(sums, run->columns, run->bias));
    } else if (count < self->batch) {
        for (size_t step = 0; step < count; step++) {
            multiply(run, x + (first + step) * depth, self->batch, self->steps * depth,
                     &self->from_x, sink_of(sums + step * step_size, run->columns, run->bias));
        }
    } else {
        for (size_t row = 0; row < self->batch; row++) {
            multiply(run, x + (row * self->steps + first) * depth, count, depth, &self->from_x,
                     sink_of(sums + row * run->columns, step_size, run->bias));
        }
    }
}

static void for_each_row(const layer_run* run, cpu_range_task* task) {
    cpu_parallel(run->execution, run->self->batch, 100 + run->columns, task, run);
}

static void update_lstm_rows(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const layer_run* run = user;
    const recurrent_workload* self = run->self;
    float* cells = run->execution->outputs[TN_LSTM_CELL]->data;
    float* outputs = self->late.packed ? run->spare : run->hidden;
    for (size_t row = begin; row < end; row++) {
        cpu_lstm_update(self->base.kernels, self->node, run->execution,
                        run->sums + row * run->columns, cells + row * self->units,
                        outputs + row * self->units);
    }
}

static void lstm_step(const layer_run* run) {
    const recurrent_workload* self = run->self;
    const tn_lstm_desc* desc = self->node->lstm;
    const float* hidden = run->hidden;
    if (desc->rounds_hidden) {
        cpu_round_to_range(self->base.kernels, self->batch * self->width, hidden, run->spare);
        hidden = run->spare;
    }
    cpu_sink sums = sink_of(run->sums, run->columns, NULL);
    cpu_sink_accumulate(&sums);
    multiply(run, hidden, self->batch, self->width, &self->from_state, sums);
    for_each_row(run, update_lstm_rows);
    if (!self->late.packed) return;
    cpu_sink projected = sink_of(run->hidden, self->width, input(run, TN_LSTM_PROJECTION_BIAS));
    if (desc->projection_clip > 0) {
        projected.min = -desc->projection_clip;
        projected.max = desc->projection_clip;
    }
    multiply(run, run->spare, self->batch, self->units, &self->late, projected);
}

static void open_gru_rows(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const layer_run* run = user;
    const recurrent_workload* self = run->self;
    for (size_t row = begin; row < end; row++) {
        cpu_gru_gates(self->base.kernels, self->node, run->spare + row * run->columns,
                      run->hidden + row * self->units, run->sums + row * run->columns);
    }
}

static void update_gru_rows(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const layer_run* run = user;
    const recurrent_workload* self = run->self;
    for (size_t row = begin; row < end; row++) {
        cpu_gru_update(self->base.kernels, self->node, run->spare + row * run->columns,
                       run->sums + row * run->columns, run->hidden + row * self->units);
    }
}

static void gru_step(const layer_run* run) {
    const recurrent_workload* self = run->self;
    const size_t units = self->units;
    const float* bias = input(run, GRU_BIAS);
    multiply(run, run->hidden, self->batch, units, &self->from_state,
             sink_of(run->spare, run->columns, bias));
    for_each_row(run, open_gru_rows);
    if (self->late.packed) {
        multiply(run, run->sums + units, self->batch, run->columns, &self->late,
                 sink_of(run->spare + 2 * units, run->columns, bias ? bias + 2 * units : NULL));
    }
    for_each_row(run, update_gru_rows);
}

static void copy_or_clear(float* to, const float* from, size_t count) {
    if (from) {
        memcpy(to, from, count * sizeof *to);
    } else {
        memset(to, 0, count * sizeof *to);
    }
}

/// Sets the bias of the input's products, and the states.
static void start(const layer_run* run) {
    const recurrent_workload* self = run->self;
    copy_or_clear(run->hidden, input(run, HIDDEN), self->batch * self->width);
    if (self->node->op == TN_OP_GRU) {
        copy_or_clear(run->bias, input(run, GRU_INPUT_BIAS), run->columns);
        return;
    }
    copy_or_clear(run->execution->outputs[TN_LSTM_CELL]->data, input(run, TN_LSTM_CELL),
                  self->batch * self->units);
    float* bias = run->bias;
    for (uint32_t gate = 0; gate < CPU_LSTM_GATES; gate++) {
        if (!self->node->inputs[TN_LSTM_INPUT_WEIGHTS + gate]) continue;
        const bool follows_norm = input(run, TN_LSTM_LAYER_NORMS + gate);
        copy_or_clear(bias, follows_norm ? NULL : input(run, TN_LSTM_BIASES + gate), self->units);
        bias += self->units;
    }
}

static void store_output(const layer_run* run, size_t step) {
    const recurrent_workload* self = run->self;
    float* y = run->execution->outputs[0]->data;
    for (size_t row = 0; row < self->batch; row++) {
        const size_t at = self->time_major ? step * self->batch + row : row * self->steps + step;
        memcpy(y + at * self->width, run->hidden + row * self->width, self->width * sizeof *y);
    }
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    const recurrent_workload* self = (const recurrent_workload*)workload;
    const size_t columns = self->from_x.panels.columns;
    float* sums = execution->scratch->data;
    layer_run run = {self, execution, columns, execution->outputs[HIDDEN]->data};
    run.bias = sums + self->chunk * self->batch * columns;
    run.spare = run.bias + columns;
    start(&run);
    for (size_t done = 0; done < self->steps && !tn_cancelled(execution); done += self->chunk) {
        const size_t count = cpu_min(self->chunk, self->steps - done);
        const size_t first = self->reverse ? self->steps - done - count : done;
        multiply_inputs(&run, first, count, sums);
        for (size_t i = 0; i < count; i++) {
            const size_t step = self->reverse ? count - 1 - i : i;
            run.sums = sums + step * self->batch * columns;
            (self->node->op == TN_OP_GRU ? gru_step : lstm_step)(&run);
            store_output(&run, first + step);
        }
    }
    return cpu_outcome(execution, why);
}

static tn_status plan(tn_workload* workload, tn_message* why) {
    (void)why;
    recurrent_workload* self = (recurrent_workload*)workload;
    const tn_tensor* x = self->node->inputs[X];
    const size_t columns = self->from_x.panels.columns;
    self->batch = (size_t)self->node->inputs[HIDDEN]->dims[0];
    self->steps = x->rank == 2 ? 1 : (size_t)x->dims[!self->time_major];
    self->chunk = cpu_min(self->steps, cpu_divide_up(CHUNK_ROWS, cpu_max(self->batch, 1)));
    const size_t for_each = (self->chunk + 1) * columns + self->width;
    self->base.requirements.scratch_bytes = (self->batch * for_each + columns) * sizeof(float);
    return TN_OK;
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    TN_TRY(cpu_supports_f32(device, node, why));
    const uint32_t first_weights =
        node->op == TN_OP_GRU ? GRU_INPUT_WEIGHTS : TN_LSTM_INPUT_WEIGHTS;
    for (uint32_t i = first_weights; i < node->input_count; i++) {
        const tn_tensor* operand = node->inputs[i];
        if (!operand || operand->rank != 2) continue;
        if (!tn_is_constant(operand)) return tn_decline(why, "the weights are not constant");
        if (!tn_tensor_count(operand)) return tn_decline(why, "the weights are empty");
    }
    return cpu_has_cell_functions(node) ? TN_OK : tn_decline(why, "no kernel for its activations");
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(execute, .resize = plan);
    const bool is_gru = node->op == TN_OP_GRU;
    recurrent_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self, is_gru ? "gru" : "lstm", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    self->dense = cpu_level_of(device)->dense;
    self->time_major = is_gru ? node->gru->time_major : node->lstm->time_major;
    self->reverse = is_gru ? node->gru->reverse : node->lstm->reverse;
    self->width = (size_t)node->inputs[HIDDEN]->dims[1];
    self->units = is_gru ? self->width : (size_t)node->inputs[TN_LSTM_CELL]->dims[1];
    const tn_status status = is_gru ? pack_gru(self, why) : pack_lstm(self, why);
    if (status == TN_OK) return cpu_workload_finish(out_workload, why);
    cpu_workload_destroy(*out_workload);
    *out_workload = NULL;
    return status;
}

static const tn_kit_op ops[] = {
    {TN_OP_LSTM, supports, .create = create},
    {TN_OP_GRU, supports, .create = create},
};
const cpu_op_table cpu_recurrent_ops = {ops, TN_COUNT(ops)};
