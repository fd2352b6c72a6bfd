/// TFLite's two integer LSTMs, in the steps of docs/numerics.md. Gates and cells are plain i32.
#include "ops/lowerings/lowerings.h"
#include "ops/lowerings/sequence.h"

/// What a gate's activation takes is Q3.12, and what it gives is Q0.15.
enum { GATE_BITS = 12, UNIT_BITS = 15 };

static const tn_tensor* saturated(tn_builder* builder, const tn_tensor* x) {
    return tn_limit(builder, x, tn_dtype_range(TN_I16));
}

/// The table of a fixed-point function whose argument has `bits` fractional bits.
static const tn_tensor* fixed_table(tn_builder* builder, int32_t kind, int32_t bits) {
    const tn_tensor type = {sizeof type, TN_I16, .scale = ldexpf(1, -bits)};
    const tn_tensor* x = &type;
    const tn_unary_desc desc = {sizeof desc, kind};
    const tn_node node = tn_node_of(TN_OP_UNARY, &desc, 1, &x);
    return tn_to_raw(builder, tn_table_of(builder, &node), TN_I16);
}

/// The function in `table`, of values that fit in i16.
static const tn_tensor* apply(tn_builder* builder, const tn_tensor* table, const tn_tensor* x) {
    return tn_cast(builder, tn_look_up(builder, tn_cast(builder, x, TN_I16), table), TN_I32);
}

/// Limits raw values to `steps` either way, unless that is less than one.
static const tn_tensor* clipped(tn_builder* builder, const tn_tensor* x, float steps, float most) {
    const int64_t bound = (int64_t)fminf(steps, most);
    return bound > 0 ? tn_limit(builder, x, (tn_range){-bound, bound}) : x;
}

/// `weights * x + bias`, rescaled to `scale`, as i32.
static const tn_tensor* project(tn_builder* builder, const tn_tensor* x, const tn_tensor* weights,
                                const tn_tensor* bias, float scale) {
    const float multiplier = weights->scale * x->scale / scale;
    return tn_rescaled(builder, tn_dense(builder, x, weights, bias), multiplier, NULL);
}

/// `sat16(sum + term)`. A term of 17 bits saturates as any larger one does, and cannot wrap.
static const tn_tensor* accumulate(tn_builder* builder, const tn_tensor* sum,
                                   const tn_tensor* term) {
    term = tn_limit(builder, term, (tn_range){-UINT16_MAX, UINT16_MAX});
    return saturated(builder, tn_add(builder, sum, term));
}

static const tn_tensor* layer_norm(tn_builder* builder, const tn_tensor* sums,
                                   const tn_tensor* gain, const tn_tensor* bias) {
    const int64_t count = gain->dims[0] ? gain->dims[0] : 1;
    const tn_tensor* x = tn_cast(builder, sums, TN_I64);
    const tn_tensor* scaled = tn_times(builder, x, 1024);
    const tn_tensor* mean =
        tn_over(builder, tn_reduce(builder, TN_REDUCE_SUM, scaled, 1U << 1), (double)count);
    const tn_tensor* squares = tn_reduce(builder, TN_REDUCE_SUM, tn_mul(builder, x, x), 1U << 1);
    squares = tn_mul(builder, squares, tn_integer(builder, TN_I64, (1 << 20) / count));
    const tn_tensor* variance = tn_sub(builder, squares, tn_mul(builder, mean, mean));
    variance = tn_cast(builder, tn_over(builder, variance, 0x1p20), TN_F32);
    const tn_tensor* flat =
        tn_build_compare(builder, TN_COMPARE_LESS, variance, tn_real(builder, 1));
    const float least = truncf(fmaxf(1, 10000 * gain->scale));
    variance = tn_build_select(builder, flat, tn_real(builder, least), variance);

    x = tn_cast(builder, tn_sub(builder, scaled, mean), TN_F32);
    x = tn_div(builder, x, tn_unary(builder, TN_UNARY_SQRT, variance));
    x = tn_cast(builder, tn_rounded(builder, x, TN_ROUNDING_FIXED), TN_I64);
    x = tn_mul(builder, x, tn_to_raw(builder, gain, TN_I64));
    x = tn_shifted(builder, tn_add(builder, x, tn_to_raw(builder, bias, TN_I64)), 10);
    x = tn_cast(builder, tn_limit(builder, x, tn_dtype_range(TN_I32)), TN_I32);
    return saturated(builder, tn_rescaled(builder, x, ldexpf(gain->scale, GATE_BITS), NULL));
}

typedef struct lstm {
    tn_sequence sequence;
    int32_t cell_bits;
    const tn_tensor* sigmoid;
    const tn_tensor* gate_tanh;
    const tn_tensor* cell_tanh;
    const tn_tensor* from_x[TN_GATE_COUNT];  ///< For all steps; NULL for an absent gate.
    const tn_tensor* hidden;                 ///< Quantized.
    const tn_tensor* cell;
} lstm;

static float gate_scale(const tn_node* node, uint32_t gate) {
    const bool normalized = tn_node_input(node, TN_LSTM_LAYER_NORMS + gate);
    return normalized ? node->lstm->gate_scales[gate] : ldexpf(1, -GATE_BITS);
}

static const tn_tensor* lstm_gate(const lstm* self, uint32_t gate) {
    tn_builder* builder = self->sequence.builder;
    const tn_node* node = self->sequence.node;
    const tn_tensor* weights = node->inputs[TN_LSTM_RECURRENT_WEIGHTS + gate];
    const tn_tensor* peephole = tn_node_input(node, TN_LSTM_PEEPHOLES + gate);
    const tn_tensor* gain = tn_node_input(node, TN_LSTM_LAYER_NORMS + gate);
    const float scale = gate_scale(node, gate);
    const tn_tensor* sum = tn_sequence_rows(&self->sequence, self->from_x[gate]);
    sum = accumulate(builder, sum, project(builder, self->hidden, weights, NULL, scale));
    if (peephole) {
        const tn_tensor* product =
            tn_mul(builder, self->cell, tn_to_raw(builder, peephole, TN_I32));
        const float multiplier = ldexpf(peephole->scale, -self->cell_bits) / scale;
        sum = accumulate(builder, sum, tn_rescaled(builder, product, multiplier, NULL));
    }
    if (gain) sum = layer_norm(builder, sum, gain, tn_node_input(node, TN_LSTM_BIASES + gate));
    return apply(builder, gate == TN_GATE_CELL ? self->gate_tanh : self->sigmoid, sum);
}

static void update_cell(lstm* self) {
    tn_builder* builder = self->sequence.builder;
    const tn_tensor* forget = lstm_gate(self, TN_GATE_FORGET);
    const tn_tensor* input = self->from_x[TN_GATE_INPUT]
                                 ? lstm_gate(self, TN_GATE_INPUT)
                                 : tn_sub(builder, tn_integer(builder, TN_I32, INT16_MAX), forget);
    const tn_tensor* added = tn_mul(builder, input, lstm_gate(self, TN_GATE_CELL));
    added = tn_shifted(builder, added, 2 * UNIT_BITS - self->cell_bits);
    const tn_tensor* kept = tn_shifted(builder, tn_mul(builder, forget, self->cell), UNIT_BITS);
    const float clip = ldexpf(self->sequence.node->lstm->cell_clip, self->cell_bits);
    self->cell =
        clipped(builder, saturated(builder, tn_add(builder, kept, added)), clip, INT16_MAX);
}

static void update_hidden(lstm* self) {
    tn_builder* builder = self->sequence.builder;
    const tn_node* node = self->sequence.node;
    const tn_lstm_desc* desc = node->lstm;
    const tn_tensor* y = node->outputs[0];
    const tn_tensor* output = lstm_gate(self, TN_GATE_OUTPUT);
    output = tn_mul(builder, output, apply(builder, self->cell_tanh, self->cell));
    const tn_tensor type = {sizeof type, TN_I8, .scale = desc->hidden_scale,
                            .zero_point = desc->hidden_zero_point};
    output = tn_rescaled(builder, output, ldexpf(1, -2 * UNIT_BITS) / desc->hidden_scale, &type);
    const tn_tensor* projection = tn_node_input(node, TN_LSTM_PROJECTION);
    if (projection) {
        const tn_tensor* bias = tn_node_input(node, TN_LSTM_PROJECTION_BIAS);
        output = tn_from_centred(builder, project(builder, output, projection, bias, y->scale), y);
        output = tn_to_raw(builder, output, TN_I8);
        output = clipped(builder, output, desc->projection_clip / y->scale, INT8_MAX);
    }
    self->hidden = tn_relabel(builder, output, y);
}

bool tn_lower_integer_lstm(tn_builder* builder, const tn_node* node,
                           const tn_tensor** out_outputs) {
    const tn_tensor* cell = node->inputs[TN_LSTM_CELL];
    lstm self = {
        .sequence = tn_sequence_start(builder, node, node->lstm->time_major, node->lstm->reverse),
        .cell_bits = (int32_t)-lroundf(log2f(cell->scale)),
        .hidden = node->inputs[TN_LSTM_HIDDEN],
    };
    self.cell = tn_to_raw(builder, cell, TN_I32);
    self.sigmoid = fixed_table(builder, TN_UNARY_FIXED_SIGMOID, GATE_BITS);
    self.gate_tanh = fixed_table(builder, TN_UNARY_FIXED_TANH, GATE_BITS);
    self.cell_tanh = fixed_table(builder, TN_UNARY_FIXED_TANH, self.cell_bits);
    for (uint32_t gate = 0; gate < TN_GATE_COUNT; gate++) {
        const tn_tensor* weights = node->inputs[TN_LSTM_INPUT_WEIGHTS + gate];
        if (!weights) continue;
        const tn_tensor* sums = project(builder, self.sequence.x, weights,
                                        tn_lstm_early_bias(node, gate), gate_scale(node, gate));
        self.from_x[gate] = saturated(builder, sums);
    }
    while (tn_sequence_continues(&self.sequence)) {
        update_cell(&self);
        update_hidden(&self);
        tn_sequence_advance(&self.sequence, self.hidden);
    }
    out_outputs[0] = tn_sequence_finish(&self.sequence);
    out_outputs[1] = self.hidden;
    out_outputs[2] = tn_relabel(builder, tn_cast(builder, self.cell, TN_I16), cell);
    return true;
}

/// The product of two Q0.15 numbers, with ties up.
static const tn_tensor* unit_product(tn_builder* builder, const tn_tensor* a, const tn_tensor* b) {
    const tn_tensor* raised = tn_plus(builder, tn_mul(builder, a, b), 1 << (UNIT_BITS - 1));
    return tn_binary(builder, TN_BINARY_SHIFT_RIGHT, raised,
                     tn_integer(builder, TN_I32, UNIT_BITS));
}

bool tn_lower_quantized_lstm(tn_builder* builder, const tn_node* node,
                             const tn_tensor** out_outputs) {
    enum { X, HIDDEN, CELL, WEIGHTS, BIAS };
    enum { INPUT, CANDIDATE, FORGET, OUTPUT, GATES };
    const int64_t units = node->inputs[CELL]->dims[1];
    const tn_tensor* sigmoid = fixed_table(builder, TN_UNARY_FIXED_SIGMOID, GATE_BITS);
    const tn_tensor* squash = fixed_table(builder, TN_UNARY_FIXED_TANH, GATE_BITS);
    const tn_tensor* joined = tn_build_concat(builder, 2, node->inputs, 1);
    const tn_tensor* sums =
        project(builder, joined, node->inputs[WEIGHTS], node->inputs[BIAS], ldexpf(1, -GATE_BITS));
    sums = saturated(builder, sums);
    const tn_tensor* gates[GATES];
    for (int gate = 0; gate < GATES; gate++) {
        const tn_tensor* part = tn_narrow(builder, sums, 1, gate * units, units);
        gates[gate] = apply(builder, gate == CANDIDATE ? squash : sigmoid, part);
    }

    // The cell is Q4.11. Its tanh is taken in Q3.12, saturated.
    const tn_tensor* added = unit_product(builder, gates[INPUT], gates[CANDIDATE]);
    const tn_tensor* cell = tn_to_raw(builder, node->inputs[CELL], TN_I32);
    cell = unit_product(builder, gates[FORGET], cell);
    cell = saturated(builder, tn_add(builder, cell, tn_shifted(builder, added, 4)));
    const tn_tensor* hidden =
        apply(builder, squash, saturated(builder, tn_times(builder, cell, 2)));
    hidden = tn_shifted(builder, unit_product(builder, gates[OUTPUT], hidden), 8);
    out_outputs[0] = tn_from_centred(builder, hidden, node->outputs[0]);
    out_outputs[1] = tn_relabel(builder, tn_cast(builder, cell, TN_I16), node->outputs[1]);
    return true;
}
