#include "cells.h"

#include <math.h>

#include "integer/codes.h"

enum { INPUT_GATE, FORGET_GATE, CELL_GATE, OUTPUT_GATE };
/// The places in a descriptor's `functions`.
enum { FOR_GATES, FOR_CANDIDATE, FOR_OUTPUT };

typedef struct cell_function {
    int32_t kind;
    float alpha;
    float beta;
} cell_function;

/// Of a `tn_lstm_desc` or a `tn_gru_desc`.
#define FUNCTION_OF(desc, role)                                                                \
    ((desc)->has_functions                                                                     \
         ? (cell_function){(desc)->functions[role], (desc)->alphas[role], (desc)->betas[role]} \
         : (cell_function){(role) == FOR_GATES ? TN_CELL_SIGMOID : (desc)->activation})

static cell_function function_of(const tn_node* node, int role) {
    return node->op == TN_OP_GRU ? FUNCTION_OF(node->gru, role) : FUNCTION_OF(node->lstm, role);
}

static const int32_t activations[TN_CELL_SOFTPLUS + 1] = {
    [TN_CELL_AFFINE] = TN_ACTIVATION_LINEAR,
    [TN_CELL_LEAKY_RELU] = TN_ACTIVATION_LEAKY_RELU,
    [TN_CELL_HARD_SIGMOID] = TN_ACTIVATION_HARD_SIGMOID,
    [TN_CELL_ELU] = TN_ACTIVATION_ELU,
    [TN_CELL_SOFTPLUS] = TN_ACTIVATION_SOFTPLUS,
};

bool cpu_has_cell_functions(const tn_node* node) {
    for (int role = 0; role <= (node->op == TN_OP_GRU ? FOR_CANDIDATE : FOR_OUTPUT); role++) {
        const int32_t kind = function_of(node, role).kind;
        if (kind > TN_CELL_IDENTITY && !activations[kind]) return false;
    }
    return true;
}

/// Rows of one length, for one node.
typedef struct row_maps {
    const cpu_map_kernels* maps;
    const tn_node* node;
    size_t count;
} row_maps;

/// The bounds of a descriptor's clip, which is off at 0.
static cpu_map_params bounds_of(float clip) {
    return (cpu_map_params){.low = clip > 0 ? -clip : -INFINITY,
                            .high = clip > 0 ? clip : INFINITY};
}

static void combine(const row_maps* row, int32_t kind, const float* a, const float* b, float* y) {
    const cpu_map_params unbounded = bounds_of(0);
    row->maps->binary[kind](&(cpu_map_tile){1, row->count, {{a}, {b}}, y}, &unbounded);
}

static void multiply_add(const row_maps* row, const float* a, const float* b, const float* c,
                         float clip, float* y) {
    const cpu_map_params bounds = bounds_of(clip);
    row->maps->multiply_add(&(cpu_map_tile){1, row->count, {{a}, {b}, {c}}, y}, &bounds);
}

static void complement(const row_maps* row, const float* x, float* y) {
    cpu_map_row(row->maps->activation[TN_ACTIVATION_LINEAR], &(cpu_map_params){-1, 1}, row->count,
                x, y);
}

static void apply(const row_maps* row, int role, const float* x, float* y) {
    const cell_function function = function_of(row->node, role);
    cpu_map_params params = {function.alpha, function.beta, 0, INFINITY};
    cpu_map* map = row->maps->clamp;
    switch (function.kind) {
        case TN_CELL_TANH: map = row->maps->unary[TN_UNARY_TANH]; break;
        case TN_CELL_SIGMOID: map = row->maps->unary[TN_UNARY_SIGMOID]; break;
        case TN_CELL_RELU: break;
        case TN_CELL_RELU6: params.high = 6; break;
        case TN_CELL_IDENTITY: params.low = -INFINITY; break;
        default: map = row->maps->activation[activations[function.kind]];
    }
    cpu_map_row(map, &params, row->count, x, y);
}

static void open_gate(const row_maps* row, int role, float clip, float* sums) {
    const cpu_map_params bounds = bounds_of(clip);
    if (clip > 0) cpu_map_row(row->maps->clamp, &bounds, row->count, sums, sums);
    apply(row, role, sums, sums);
}

typedef struct lstm_row {
    row_maps row;
    const cpu_stream_kernels* kernels;
    const tn_execution* execution;
    const float* cell;
} lstm_row;

static const float* operand(const lstm_row* self, uint32_t index) {
    return tn_node_input(self->row.node, index) ? self->execution->inputs[index]->data : NULL;
}

static void open_lstm_gate(const lstm_row* self, uint32_t gate, float* sums) {
    const row_maps* row = &self->row;
    const float* peephole = operand(self, TN_LSTM_PEEPHOLES + gate);
    const float* gain = operand(self, TN_LSTM_LAYER_NORMS + gate);
    if (peephole) multiply_add(row, self->cell, peephole, sums, 0, sums);
    if (gain) {
        const cpu_norm_params norm = {.centred = true,
                                      .square_scale = 1 / (float)row->count,
                                      .epsilon = 1e-8F,
                                      .gamma = gain,
                                      .beta = operand(self, TN_LSTM_BIASES + gate)};
        self->kernels->normalize(1, row->count, sums, &norm, sums);
    }
    open_gate(row, gate == CELL_GATE ? FOR_CANDIDATE : FOR_GATES, row->node->lstm->gate_clip, sums);
}

void cpu_lstm_update(const cpu_stream_kernels* kernels, const tn_node* node,
                     const tn_execution* execution, float* sums, float* cell, float* output) {
    const size_t units = (size_t)node->inputs[TN_LSTM_CELL]->dims[1];
    const lstm_row self = {{kernels->maps, node, units}, kernels, execution, cell};
    const bool has_input_gate = node->inputs[TN_LSTM_INPUT_WEIGHTS];
    float* input = has_input_gate ? sums : output;
    float* forget = has_input_gate ? sums + units : sums;
    float* candidate = forget + units;
    float* output_gate = candidate + units;
    open_lstm_gate(&self, FORGET_GATE, forget);
    if (has_input_gate) {
        open_lstm_gate(&self, INPUT_GATE, input);
    } else {
        complement(&self.row, forget, input);
    }
    open_lstm_gate(&self, CELL_GATE, candidate);
    combine(&self.row, TN_BINARY_MUL, input, candidate, candidate);
    multiply_add(&self.row, forget, cell, candidate, node->lstm->cell_clip, cell);
    open_lstm_gate(&self, OUTPUT_GATE, output_gate);
    apply(&self.row, FOR_OUTPUT, cell, output);
    combine(&self.row, TN_BINARY_MUL, output_gate, output, output);
}

void cpu_gru_gates(const cpu_stream_kernels* kernels, const tn_node* node, const float* from_state,
                   const float* hidden, float* sums) {
    const size_t units = (size_t)node->inputs[1]->dims[1];
    const row_maps both = {kernels->maps, node, 2 * units};
    combine(&both, TN_BINARY_ADD, sums, from_state, sums);
    open_gate(&both, FOR_GATES, node->gru->gate_clip, sums);
    if (node->gru->linear_before_reset) return;
    const row_maps one = {kernels->maps, node, units};
    combine(&one, TN_BINARY_MUL, sums + units, hidden, sums + units);
}

void cpu_gru_update(const cpu_stream_kernels* kernels, const tn_node* node, const float* from_state,
                    float* sums, float* hidden) {
    const row_maps row = {kernels->maps, node, (size_t)node->inputs[1]->dims[1]};
    const float* update = sums;
    float* reset = sums + row.count;
    float* candidate = reset + row.count;
    if (node->gru->linear_before_reset) {
        multiply_add(&row, reset, from_state + 2 * row.count, candidate, 0, candidate);
    } else {
        combine(&row, TN_BINARY_ADD, candidate, from_state + 2 * row.count, candidate);
    }
    open_gate(&row, FOR_CANDIDATE, node->gru->gate_clip, candidate);
    float* share = reset;
    complement(&row, update, share);
    combine(&row, TN_BINARY_MUL, share, candidate, candidate);
    multiply_add(&row, update, hidden, candidate, 0, hidden);
}

void cpu_round_to_range(const cpu_stream_kernels* kernels, size_t count, const float* x, float* y) {
    float min = 0;
    float max = 0;
    kernels->reduce_rows(TN_REDUCE_MIN, 1, count, x, 1, &min);
    kernels->reduce_rows(TN_REDUCE_MAX, 1, count, x, 1, &max);
    const cpu_dynamic_range range = cpu_dynamic_range_of(min > 0 ? 0 : min, max < 0 ? 0 : max);
    const cpu_map_kernels* maps = kernels->maps;
    const cpu_map_tile by_scale = {1, count, {{x}, {&range.scale, .repeats = true}}, y};
    const cpu_map_params unbounded = bounds_of(0);
    const cpu_map_params codes = {.low = (float)-range.zero_point,
                                  .high = (float)(UINT8_MAX - range.zero_point)};
    maps->binary[TN_BINARY_DIV](&by_scale, &codes);
    cpu_map_row(maps->unary[TN_UNARY_ROUND], &unbounded, count, y, y);
    cpu_map_row(maps->activation[TN_ACTIVATION_LINEAR], &(cpu_map_params){range.scale}, count, y,
                y);
}
