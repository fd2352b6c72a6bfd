#include <math.h>

#include "ops/rules/rules.h"

/// What one input must be.
typedef struct operand {
    const char* name;
    bool required;
    tn_dtype integer_type;  ///< Its type in an integer layer.
    uint32_t rank;
    int64_t dims[2];
} operand;

static tn_status check_operand(const tn_node* node, uint32_t index, const operand* wanted,
                               tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* input = tn_node_input(node, index);
    char name[64];
    snprintf(name, sizeof name, "input %u (%s)", index, wanted->name);
    TN_REQUIRE(input || !wanted->required, "%s is missing", name);
    if (!input) return TN_OK;
    TN_TRY(tn_check_shape(name, input, wanted->rank, wanted->dims, why));
    if (!tn_is_quantized(x)) return tn_check_dtype(name, input, x->dtype, why);
    TN_TRY(tn_check_dtype(name, input, wanted->integer_type, why));
    return wanted->integer_type == TN_I32 ? TN_OK
                                          : tn_check_class(name, input, TN_CLASS_QUANTIZED, why);
}

static tn_status check_operands(const tn_node* node, uint32_t first, const operand* wanted,
                                uint32_t count, tn_message* why) {
    for (uint32_t i = 0; i < count; i++) TN_TRY(check_operand(node, first + i, &wanted[i], why));
    return TN_OK;
}

static int64_t batch_size(const tn_tensor* x, bool time_major) {
    return x->dims[x->rank == 3 && time_major];
}

static tn_status copy_state(tn_tensor* y, const tn_tensor* state, tn_message* why) {
    tn_copy_shape(y, state);
    return tn_keep_type(y, state, why);
}

/// Completes y, and each last state that the node has an output for.
static tn_status sequence_outputs(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    tn_tensor* y = outputs[0];
    tn_copy_shape(y, node->inputs[0]);
    y->dims[y->rank - 1] = node->inputs[1]->dims[1];
    for (uint32_t i = 1; i < node->output_count; i++) {
        TN_TRY(copy_state(outputs[i], node->inputs[i], why));
    }
    return tn_keep_type(y, node->inputs[1], why);
}

static tn_status check_clip(const char* name, float clip, tn_message* why) {
    TN_REQUIRE(clip >= 0, "%s is %g; it must be positive, or 0 for none", name, clip);
    return TN_OK;
}

static tn_status check_lstm_gates(const tn_node* node, tn_message* why) {
    const int64_t features = tn_tensor_channels(node->inputs[TN_LSTM_X]);
    const int64_t size = node->inputs[TN_LSTM_HIDDEN]->dims[1];
    const int64_t cells = node->inputs[TN_LSTM_CELL]->dims[1];
    const bool coupled = !tn_node_input(node, TN_LSTM_INPUT_WEIGHTS);
    const bool normalized = tn_node_input(node, TN_LSTM_LAYER_NORMS + 1);
    const operand runs[] = {
        {"input weights", true, TN_I8, 2, {cells, features}},
        {"recurrent weights", true, TN_I8, 2, {cells, size}},
        {"a gate's bias", false, TN_I32, 1, {cells}},
        {"peephole weights", false, TN_I16, 1, {cells}},
        {"layer norm weights", false, TN_I16, 1, {cells}},
    };
    for (uint32_t index = TN_LSTM_INPUT_WEIGHTS; index < TN_LSTM_PROJECTION; index++) {
        const uint32_t gate = (index - TN_LSTM_INPUT_WEIGHTS) % 4;
        const operand* wanted = &runs[(index - TN_LSTM_INPUT_WEIGHTS) / 4];
        const bool present = tn_node_input(node, index);
        if ((coupled && gate == 0) || index == TN_LSTM_PEEPHOLES + 2) {
            TN_REQUIRE(!present, "input %u (%s) must be absent, as %s", index, wanted->name,
                       gate ? "the cell gate has none" : "there is no input gate");
            continue;
        }
        TN_REQUIRE(index < TN_LSTM_LAYER_NORMS || present == normalized,
                   "either every gate has layer norm weights, or none has");
        TN_TRY(check_operand(node, index, wanted, why));
    }
    return TN_OK;
}

static bool is_scale(float scale) {
    return isfinite(scale) && scale > 0;
}

static tn_status check_functions(const int32_t* functions, uint32_t count, tn_message* why) {
    for (uint32_t i = 0; i < count; i++) {
        TN_TRY(tn_check_range("a function", functions[i], TN_CELL_TANH, TN_CELL_SOFTPLUS, why));
    }
    return TN_OK;
}

static tn_status check_integer_lstm(const tn_node* node, tn_message* why) {
    const tn_lstm_desc* desc = node->lstm;
    TN_TRY(tn_check_dtype("quantized x", node->inputs[TN_LSTM_X], TN_I8, why));
    TN_REQUIRE(desc->activation == TN_CELL_TANH && desc->gate_clip == 0 && !desc->has_functions,
               "an integer LSTM has tanh as its activation, and no gate clip");
    const tn_tensor* cell = node->inputs[TN_LSTM_CELL];
    TN_REQUIRE(cell->zero_point == 0 && fabsf(log2f(cell->scale) + 12) < 3.5F,
               "the cell state has scale %g and zero point %d; they must be 2^-15 to 2^-9, and 0",
               cell->scale, cell->zero_point);
    TN_REQUIRE(is_scale(desc->hidden_scale), "hidden_scale is %g; it must be positive",
               desc->hidden_scale);
    TN_TRY(tn_check_range("hidden_zero_point", desc->hidden_zero_point, INT8_MIN, INT8_MAX, why));
    for (uint32_t gate = 0; gate < 4; gate++) {
        if (!tn_node_input(node, TN_LSTM_LAYER_NORMS + gate)) continue;
        TN_REQUIRE(is_scale(desc->gate_scales[gate]), "gate scale %u is %g; it must be positive",
                   gate, desc->gate_scales[gate]);
    }
    return TN_OK;
}

tn_status tn_infer_lstm(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_lstm_desc* desc = node->lstm;
    const tn_tensor* x = node->inputs[TN_LSTM_X];
    TN_TRY(tn_check_class("x", x, TN_CLASS_REAL, why));
    TN_TRY(tn_check_rank("x", x, 2, 3, why));
    TN_TRY(tn_check_range("the activation", desc->activation, TN_CELL_TANH, TN_CELL_IDENTITY, why));
    TN_TRY(check_functions(desc->functions, TN_COUNT(desc->functions), why));
    TN_TRY(check_clip("cell_clip", desc->cell_clip, why));
    TN_TRY(check_clip("projection_clip", desc->projection_clip, why));
    TN_TRY(check_clip("gate_clip", desc->gate_clip, why));
    if (desc->rounds_hidden) TN_TRY(tn_check_dtype("with rounds_hidden, x", x, TN_F32, why));
    if (tn_is_quantized(x)) TN_TRY(check_integer_lstm(node, why));

    const int64_t batch = batch_size(x, desc->time_major);
    const int64_t cells = tn_tensor_channels(node->inputs[TN_LSTM_CELL]);
    const bool projected = tn_node_input(node, TN_LSTM_PROJECTION);
    const int64_t size = projected ? tn_tensor_channels(node->inputs[TN_LSTM_HIDDEN]) : cells;
    const operand states[] = {
        {"the hidden state", true, TN_I8, 2, {batch, size}},
        {"the cell state", true, TN_I16, 2, {batch, cells}},
    };
    const bool biased = tn_node_input(node, TN_LSTM_PROJECTION_BIAS);
    const operand projection[] = {
        {"the projection", biased, TN_I8, 2, {size, cells}},
        {"the projection's bias", false, TN_I32, 1, {size}},
    };
    TN_TRY(check_operands(node, TN_LSTM_HIDDEN, states, TN_COUNT(states), why));
    TN_TRY(check_lstm_gates(node, why));
    TN_TRY(check_operands(node, TN_LSTM_PROJECTION, projection, TN_COUNT(projection), why));
    return sequence_outputs(node, outputs, why);
}

tn_status tn_infer_quantized_lstm(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor activation = {.dtype = TN_U8, .scale = 0x1p-7F, .zero_point = 128};
    const tn_tensor cell = {.dtype = TN_I16, .scale = 0x1p-11F};
    TN_TRY(tn_check_rank("x", x, 2, 2, why));
    TN_TRY(tn_check_same_type("x", x, &activation, why));
    TN_TRY(tn_check_same_type("the hidden state", node->inputs[1], &activation, why));
    TN_TRY(tn_check_same_type("the cell state", node->inputs[2], &cell, why));
    const int64_t cells = tn_tensor_channels(node->inputs[1]);
    const int64_t gates = tn_size_multiply(cells, 4);
    const operand wanted[] = {
        {"the hidden state", true, TN_U8, 2, {x->dims[0], cells}},
        {"the cell state", true, TN_I16, 2, {x->dims[0], cells}},
        {"the weights", true, TN_U8, 2, {gates, tn_size_add(x->dims[1], cells)}},
        {"the bias", true, TN_I32, 1, {gates}},
    };
    TN_TRY(check_operands(node, 1, wanted, TN_COUNT(wanted), why));
    TN_TRY(copy_state(outputs[0], node->inputs[1], why));
    return copy_state(outputs[1], node->inputs[2], why);
}

tn_status tn_infer_gru(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_gru_desc* desc = node->gru;
    const tn_tensor* x = node->inputs[0];
    TN_TRY(tn_check_class("x", x, TN_CLASS_FLOAT, why));
    TN_TRY(tn_check_rank("x", x, 2, 3, why));
    TN_TRY(tn_check_range("the activation", desc->activation, TN_CELL_TANH, TN_CELL_IDENTITY, why));
    TN_TRY(check_functions(desc->functions, TN_COUNT(desc->functions), why));
    TN_TRY(check_clip("gate_clip", desc->gate_clip, why));
    const int64_t cells = tn_tensor_channels(node->inputs[1]);
    const int64_t gates = tn_size_multiply(cells, 3);
    const operand wanted[] = {
        {"the hidden state", true, 0, 2, {batch_size(x, desc->time_major), cells}},
        {"the input weights", true, 0, 2, {gates, tn_tensor_channels(x)}},
        {"the recurrent weights", true, 0, 2, {gates, cells}},
        {"the input bias", false, 0, 1, {gates}},
        {"the recurrent bias", false, 0, 1, {gates}},
    };
    TN_TRY(check_operands(node, 1, wanted, TN_COUNT(wanted), why));
    return sequence_outputs(node, outputs, why);
}
