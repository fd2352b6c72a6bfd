/// TFLite's two integer LSTMs. docs/numerics.md gives their steps.
#include "recurrent.h"

/// What a gate's activation takes is Q3.12, and what it gives is Q0.15.
enum { GATE_BITS = 12, UNIT_BITS = 15 };

/// Scales an accumulator, which wraps at 32 bits.
static int64_t scale_by(int64_t accumulator, float multiplier) {
    return tn_rescale((int32_t)accumulator, multiplier, TN_ROUNDING_FIXED);
}

static int64_t bias_at(const ref_view* bias, int64_t i) {
    return bias->tensor ? ref_raw(bias, i) : 0;
}

static int64_t saturate_i8(int64_t value) {
    return tn_saturate(value, tn_dtype_range(TN_I8));
}

/// Limits a raw value to `clip`, which is real and off where it is less than one step.
static int64_t clip_raw(int64_t value, float clip, float scale) {
    const int64_t bound = tn_truncate(fminf(clip / scale, INT16_MAX));
    return bound > 0 ? tn_saturate(value, (tn_range){-bound, bound}) : value;
}

/// Row `row` of `weights` times a vector of raw values, plus `bias`, rescaled.
static int64_t project(const ref_view* weights, int64_t row, const double* vector, float scale,
                       int32_t zero_point, int64_t bias, float output_scale) {
    const int64_t width = weights->tensor->dims[1];
    int64_t sum = bias;
    for (int64_t k = 0; k < width; k++) {
        sum += ref_centred(weights, row * width + k) * ((int64_t)vector[k] - zero_point);
    }
    return scale_by(sum, tn_scale_at(weights->tensor, row) * scale / output_scale);
}

static void layer_norm(double* values, int64_t count, const ref_view* weights,
                       const ref_view* bias) {
    const float scale = tn_scale_at(weights->tensor, 0);
    int64_t sum = 0;
    int64_t squares = 0;
    for (int64_t u = 0; u < count; u++) {
        sum += (int64_t)values[u];
        squares += (int64_t)(values[u] * values[u]);
    }
    const int64_t mean = 1024 * sum / count;
    int64_t variance = (squares * ((1 << 20) / count) - mean * mean) / (1 << 20);
    if (variance < 1) variance = tn_truncate(fmaxf(1, 10000 * scale));
    for (int64_t u = 0; u < count; u++) {
        const float deviation = (float)(1024 * (int64_t)values[u] - mean);
        const int64_t normal = tn_round(deviation / sqrtf((float)variance), TN_ROUNDING_FIXED);
        const int64_t weighted = normal * ref_raw(weights, u) + bias_at(bias, u);
        const int64_t whole = tn_saturate(tn_rounding_shift(weighted, 10), tn_dtype_range(TN_I32));
        values[u] = tn_saturate_i16(scale_by(whole, ldexpf(scale, GATE_BITS)));
    }
}

static void compute_gate(const ref_lstm_state* lstm, int gate, int32_t cell_bits) {
    const tn_tensor* x = lstm->inputs[TN_LSTM_X].tensor;
    const tn_tensor* hidden = lstm->inputs[TN_LSTM_HIDDEN].tensor;
    const ref_view* inputs = lstm->inputs + gate;
    const ref_view* peephole = &inputs[TN_LSTM_PEEPHOLES];
    const bool normalised = inputs[TN_LSTM_LAYER_NORMS].tensor;
    const float scale = normalised ? lstm->desc->gate_scales[gate] : ldexpf(1, -GATE_BITS);
    double* values = lstm->gates[gate];
    for (int64_t u = 0; u < lstm->cells; u++) {
        const int64_t bias = normalised ? 0 : bias_at(&inputs[TN_LSTM_BIASES], u);
        int32_t sum = tn_saturate_i16(project(&inputs[TN_LSTM_INPUT_WEIGHTS], u, lstm->x, x->scale,
                                              x->zero_point, bias, scale));
        sum = tn_saturate_i16(sum + project(&inputs[TN_LSTM_RECURRENT_WEIGHTS], u, lstm->hidden,
                                            hidden->scale, hidden->zero_point, 0, scale));
        if (peephole->tensor) {
            const int64_t product = ref_raw(peephole, u) * (int64_t)lstm->cell[u];
            const float multiplier = ldexpf(ref_scale(peephole, u), -cell_bits) / scale;
            sum = tn_saturate_i16(sum + scale_by(product, multiplier));
        }
        values[u] = sum;
    }
    if (normalised && lstm->cells) {
        layer_norm(values, lstm->cells, &inputs[TN_LSTM_LAYER_NORMS], &inputs[TN_LSTM_BIASES]);
    }
    for (int64_t u = 0; u < lstm->cells; u++) {
        values[u] = gate == REF_CELL_GATE ? tn_fixed_tanh((int32_t)values[u], GATE_BITS)
                                          : tn_fixed_sigmoid((int32_t)values[u], GATE_BITS);
    }
}

static void update_cell(const ref_lstm_state* lstm, bool has_input_gate, int32_t cell_bits) {
    for (int64_t u = 0; u < lstm->cells; u++) {
        const int64_t forget = (int64_t)lstm->gates[REF_FORGET_GATE][u];
        const int64_t candidate = (int64_t)lstm->gates[REF_CELL_GATE][u];
        const int64_t input =
            has_input_gate ? (int64_t)lstm->gates[REF_INPUT_GATE][u] : INT16_MAX - forget;
        const int64_t kept = tn_rounding_shift(forget * (int64_t)lstm->cell[u], UNIT_BITS);
        const int64_t added = tn_rounding_shift(input * candidate, 2 * UNIT_BITS - cell_bits);
        lstm->cell[u] = (double)clip_raw(tn_saturate_i16(kept + added), lstm->desc->cell_clip,
                                         ldexpf(1, -cell_bits));
    }
}

static void update_hidden(const ref_lstm_state* lstm, int32_t cell_bits) {
    const tn_lstm_desc* desc = lstm->desc;
    const tn_tensor* hidden = lstm->inputs[TN_LSTM_HIDDEN].tensor;
    const ref_view* projection = &lstm->inputs[TN_LSTM_PROJECTION];
    const float multiplier = ldexpf(1, -2 * UNIT_BITS) / desc->hidden_scale;
    double* output = lstm->gates[REF_OUTPUT_GATE];
    for (int64_t u = 0; u < lstm->cells; u++) {
        const int64_t gated = (int64_t)output[u] * tn_fixed_tanh((int32_t)lstm->cell[u], cell_bits);
        output[u] = (double)saturate_i8(scale_by(gated, multiplier) + desc->hidden_zero_point);
    }
    for (int64_t p = 0; p < lstm->output_size; p++) {
        if (!projection->tensor) {
            lstm->hidden[p] = output[p];
            continue;
        }
        const int64_t bias = bias_at(&lstm->inputs[TN_LSTM_PROJECTION_BIAS], p);
        const int64_t centred = project(projection, p, output, desc->hidden_scale,
                                        desc->hidden_zero_point, bias, hidden->scale);
        const float clip = fminf(desc->projection_clip / hidden->scale, INT8_MAX);
        lstm->hidden[p] = (double)clip_raw(saturate_i8(centred + hidden->zero_point), clip, 1);
    }
}

void ref_integer_lstm_step(const ref_lstm_state* lstm) {
    const int32_t cell_bits = tn_fraction_bits(lstm->inputs[TN_LSTM_CELL].tensor->scale);
    const bool has_input_gate = lstm->inputs[TN_LSTM_INPUT_WEIGHTS].tensor;
    if (has_input_gate) compute_gate(lstm, REF_INPUT_GATE, cell_bits);
    compute_gate(lstm, REF_FORGET_GATE, cell_bits);
    compute_gate(lstm, REF_CELL_GATE, cell_bits);
    update_cell(lstm, has_input_gate, cell_bits);
    compute_gate(lstm, REF_OUTPUT_GATE, cell_bits);
    update_hidden(lstm, cell_bits);
}

/// The operands of the basic u8 LSTM.
enum { BASIC_X, BASIC_HIDDEN, BASIC_CELL, BASIC_WEIGHTS, BASIC_BIAS, BASIC_INPUTS };

/// Row `row` of its weights times one batch's x and hidden state, as Q3.12.
static int32_t basic_gate(const ref_view* inputs, int64_t batch, int64_t row) {
    const ref_view* weights = &inputs[BASIC_WEIGHTS];
    int64_t sum = bias_at(&inputs[BASIC_BIAS], row);
    int64_t weight = row * weights->tensor->dims[1];
    for (int part = BASIC_X; part <= BASIC_HIDDEN; part++) {
        const int64_t width = inputs[part].tensor->dims[1];
        for (int64_t k = 0; k < width; k++) {
            sum += ref_centred(weights, weight++) * ref_centred(&inputs[part], batch * width + k);
        }
    }
    // The inputs' scale is 2^-7.
    return tn_saturate_i16(scale_by(sum, ldexpf(tn_scale_at(weights->tensor, row), GATE_BITS - 7)));
}

tn_status ref_quantized_lstm(const tn_node* node, const tn_execution* execution, tn_message* why) {
    ref_view inputs[BASIC_INPUTS];
    for (uint32_t k = 0; k < BASIC_INPUTS; k++) inputs[k] = ref_input(node, execution, k);
    const ref_view next_hidden = ref_output(node, execution, 0);
    const ref_view next_cell = ref_output(node, execution, 1);
    const int64_t cells = next_hidden.tensor->dims[1];
    const int64_t count = tn_tensor_count(next_hidden.tensor);
    for (int64_t i = 0; i < count; i++) {
        TN_TRY(ref_check_cancel(execution, why));
        int32_t gates[4];
        for (int gate = 0; gate < 4; gate++) {
            const int32_t sum = basic_gate(inputs, i / cells, gate * cells + i % cells);
            gates[gate] = (gate == 1 ? tn_fixed_tanh : tn_fixed_sigmoid)(sum, GATE_BITS);
        }
        // The cell is Q4.11. Its tanh is taken in Q3.12, saturated.
        const int64_t added = tn_rounding_shift(tn_q15_multiply(gates[0], gates[1]), 4);
        const int32_t kept = tn_q15_multiply(gates[2], (int32_t)ref_raw(&inputs[BASIC_CELL], i));
        const int32_t cell = tn_saturate_i16(added + kept);
        const int32_t squashed = tn_fixed_tanh(tn_saturate_i16(2 * cell), GATE_BITS);
        ref_set_centred(&next_hidden, i, tn_rounding_shift(tn_q15_multiply(gates[3], squashed), 8));
        ref_set_saturated(&next_cell, i, cell);
    }
    return TN_OK;
}
