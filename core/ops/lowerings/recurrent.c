/// The float LSTM and the GRU.
#include "ops/lowerings/lowerings.h"
#include "ops/lowerings/sequence.h"

static const tn_tensor* clipped(tn_builder* builder, const tn_tensor* x, float bound) {
    return bound > 0 ? tn_build_clamp(builder, x, -bound, bound) : x;
}

/// Function `role` of a descriptor: 0 for the gates, 1 for the candidate, 2 for an LSTM's output.
static const tn_tensor* activated(const tn_sequence* sequence, const tn_tensor* x, int role) {
    if (sequence->node->op == TN_OP_GRU) {
        const tn_gru_desc* desc = sequence->node->gru;
        const int32_t usual = role ? desc->activation : TN_CELL_SIGMOID;
        return tn_build_cell_function(sequence->builder, x,
                                      desc->has_functions ? desc->functions[role] : usual,
                                      desc->alphas[role], desc->betas[role]);
    }
    const tn_lstm_desc* desc = sequence->node->lstm;
    const int32_t usual = role ? desc->activation : TN_CELL_SIGMOID;
    return tn_build_cell_function(sequence->builder, x,
                                  desc->has_functions ? desc->functions[role] : usual,
                                  desc->alphas[role], desc->betas[role]);
}

typedef struct lstm {
    tn_sequence sequence;
    const tn_tensor* from_x[TN_GATE_COUNT];  ///< For all steps; NULL for an absent gate.
    const tn_tensor* hidden;
    const tn_tensor* cell;
} lstm;

static const tn_tensor* lstm_gate(const lstm* self, uint32_t gate) {
    tn_builder* builder = self->sequence.builder;
    const tn_node* node = self->sequence.node;
    const tn_tensor* peephole = tn_node_input(node, TN_LSTM_PEEPHOLES + gate);
    const tn_tensor* gain = tn_node_input(node, TN_LSTM_LAYER_NORMS + gate);
    const tn_tensor* sum =
        tn_dense(builder, self->hidden, node->inputs[TN_LSTM_RECURRENT_WEIGHTS + gate], NULL);
    sum = tn_add(builder, sum, tn_sequence_rows(&self->sequence, self->from_x[gate]));
    if (peephole) sum = tn_add(builder, sum, tn_mul(builder, self->cell, peephole));
    if (gain) {
        const tn_norm_desc desc = {sizeof desc, 1, 1e-8F};  // TFLite's epsilon, and Arm NN's.
        const tn_tensor* inputs[] = {sum, gain, tn_node_input(node, TN_LSTM_BIASES + gate)};
        sum = tn_build_op(builder, TN_OP_LAYER_NORM, &desc, 3, inputs);
    }
    return activated(&self->sequence, clipped(builder, sum, node->lstm->gate_clip),
                     gate == TN_GATE_CELL);
}

static const tn_tensor* rounded_to_range(tn_builder* builder, const tn_tensor* x) {
    tn_node node = tn_node_of(TN_OP_DYNAMIC_QUANTIZE, NULL, 1, &x);
    const tn_tensor* parts[3] = {0};
    node.output_count = TN_COUNT(parts);
    builder->node(builder, &node, parts);
    const tn_tensor* steps =
        tn_sub(builder, tn_cast(builder, parts[0], TN_F32), tn_cast(builder, parts[2], TN_F32));
    return tn_mul(builder, steps, parts[1]);
}

static void lstm_step(lstm* self) {
    tn_builder* builder = self->sequence.builder;
    const tn_node* node = self->sequence.node;
    if (node->lstm->rounds_hidden) self->hidden = rounded_to_range(builder, self->hidden);
    const tn_tensor* forget = lstm_gate(self, TN_GATE_FORGET);
    const tn_tensor* input = self->from_x[TN_GATE_INPUT]
                                 ? lstm_gate(self, TN_GATE_INPUT)
                                 : tn_sub(builder, tn_like(builder, forget, 1), forget);
    const tn_tensor* added = tn_mul(builder, input, lstm_gate(self, TN_GATE_CELL));
    const tn_tensor* cell = tn_add(builder, tn_mul(builder, forget, self->cell), added);
    self->cell = clipped(builder, cell, node->lstm->cell_clip);
    const tn_tensor* output = lstm_gate(self, TN_GATE_OUTPUT);
    self->hidden = tn_mul(builder, output, activated(&self->sequence, self->cell, 2));
    const tn_tensor* projection = tn_node_input(node, TN_LSTM_PROJECTION);
    if (!projection) return;
    const tn_tensor* bias = tn_node_input(node, TN_LSTM_PROJECTION_BIAS);
    const tn_tensor* projected = tn_dense(builder, self->hidden, projection, bias);
    self->hidden = clipped(builder, projected, node->lstm->projection_clip);
}

bool tn_lower_lstm(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    if (tn_is_quantized(node->inputs[0])) return tn_lower_integer_lstm(builder, node, out_outputs);
    lstm self = {
        .sequence = tn_sequence_start(builder, node, node->lstm->time_major, node->lstm->reverse),
        .hidden = node->inputs[TN_LSTM_HIDDEN],
        .cell = node->inputs[TN_LSTM_CELL],
    };
    for (uint32_t gate = 0; gate < TN_GATE_COUNT; gate++) {
        const tn_tensor* weights = node->inputs[TN_LSTM_INPUT_WEIGHTS + gate];
        if (weights) {
            self.from_x[gate] =
                tn_dense(builder, self.sequence.x, weights, tn_lstm_early_bias(node, gate));
        }
    }
    while (tn_sequence_continues(&self.sequence)) {
        lstm_step(&self);
        tn_sequence_advance(&self.sequence, self.hidden);
    }
    out_outputs[0] = tn_sequence_finish(&self.sequence);
    out_outputs[1] = self.hidden;
    out_outputs[2] = self.cell;
    return true;
}

enum { GRU_UPDATE, GRU_RESET, GRU_NEW, GRU_GATES };
enum { GRU_HIDDEN = 1, GRU_INPUT_WEIGHTS, GRU_WEIGHTS, GRU_INPUT_BIAS, GRU_BIAS };

typedef struct gru {
    tn_sequence sequence;
    const tn_tensor* from_x[GRU_GATES];  ///< For all steps.
    const tn_tensor* weights[GRU_GATES];
    const tn_tensor* biases[GRU_GATES];
} gru;

static const tn_tensor* gru_from_state(const gru* self, int gate, const tn_tensor* state) {
    return tn_dense(self->sequence.builder, state, self->weights[gate], self->biases[gate]);
}

static const tn_tensor* gru_gate(const gru* self, int gate, const tn_tensor* from_state) {
    tn_builder* builder = self->sequence.builder;
    const tn_gru_desc* desc = self->sequence.node->gru;
    const tn_tensor* from_x = tn_sequence_rows(&self->sequence, self->from_x[gate]);
    const tn_tensor* sum = clipped(builder, tn_add(builder, from_x, from_state), desc->gate_clip);
    return activated(&self->sequence, sum, gate == GRU_NEW);
}

static const tn_tensor* gru_step(const gru* self, const tn_tensor* hidden) {
    tn_builder* builder = self->sequence.builder;
    const tn_tensor* update = gru_gate(self, GRU_UPDATE, gru_from_state(self, GRU_UPDATE, hidden));
    const tn_tensor* reset = gru_gate(self, GRU_RESET, gru_from_state(self, GRU_RESET, hidden));
    const tn_tensor* recurrent =
        self->sequence.node->gru->linear_before_reset
            ? tn_mul(builder, reset, gru_from_state(self, GRU_NEW, hidden))
            : gru_from_state(self, GRU_NEW, tn_mul(builder, reset, hidden));
    const tn_tensor* candidate = gru_gate(self, GRU_NEW, recurrent);
    const tn_tensor* added =
        tn_mul(builder, tn_sub(builder, tn_like(builder, update, 1), update), candidate);
    return tn_add(builder, added, tn_mul(builder, update, hidden));
}

/// One gate's rows of an input that may be absent.
static const tn_tensor* gate_rows(tn_builder* builder, const tn_node* node, uint32_t index,
                                  int gate) {
    const tn_tensor* all = tn_node_input(node, index);
    const int64_t units = node->inputs[GRU_HIDDEN]->dims[1];
    return all ? tn_narrow(builder, all, 0, gate * units, units) : NULL;
}

bool tn_lower_gru(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    gru self = {tn_sequence_start(builder, node, node->gru->time_major, node->gru->reverse)};
    for (int gate = 0; gate < GRU_GATES; gate++) {
        const tn_tensor* weights = gate_rows(builder, node, GRU_INPUT_WEIGHTS, gate);
        const tn_tensor* bias = gate_rows(builder, node, GRU_INPUT_BIAS, gate);
        self.from_x[gate] = tn_dense(builder, self.sequence.x, weights, bias);
        self.weights[gate] = gate_rows(builder, node, GRU_WEIGHTS, gate);
        self.biases[gate] = gate_rows(builder, node, GRU_BIAS, gate);
    }
    const tn_tensor* hidden = node->inputs[GRU_HIDDEN];
    while (tn_sequence_continues(&self.sequence)) {
        hidden = gru_step(&self, hidden);
        tn_sequence_advance(&self.sequence, hidden);
    }
    out_outputs[0] = tn_sequence_finish(&self.sequence);
    out_outputs[1] = hidden;
    return true;
}
