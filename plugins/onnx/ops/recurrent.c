// RNN, GRU and LSTM.
#include <math.h>
#include <strings.h>

#include "handlers.h"

enum { X, WEIGHTS, RECURRENT_WEIGHTS, BIASES, LENGTHS, HIDDEN, CELL, PEEPHOLES };
enum { FORWARD, REVERSE, BIDIRECTIONAL };

/// For the gates, the candidate and an LSTM's output. An RNN has only the first.
typedef struct cell_functions {
    int32_t kinds[3];  ///< TN_CELL_ values.
    float alphas[3];
    float betas[3];
} cell_functions;

/// One direction of a layer. The tensors are without their first axis, and NULL where absent.
typedef struct direction {
    const onnx_call* call;
    int64_t units;
    bool reverse;
    cell_functions functions;
    float clip;
    const tn_tensor* weights;  ///< These two may be halves still.
    const tn_tensor* recurrent_weights;
    const tn_tensor* biases[2];  ///< For the input, and for the recurrence.
    const tn_tensor* peepholes;
    bool rounds_hidden;
} direction;

/// What runs through a layer: [T, B, size], then the hidden state and the cell, each [B, U].
typedef struct sequence {
    const tn_tensor* parts[3];
} sequence;

static int64_t gate_count(const onnx_call* call) {
    return call->op->variant == ONNX_LSTM ? 4 : call->op->variant == ONNX_GRU ? 3 : 1;
}

static const tn_tensor* gate_of(const direction* self, const tn_tensor* all, int64_t gate) {
    if (!all) return NULL;
    const onnx_call* call = self->call;
    return onnx_widen(call,
                      tn_build_narrow(call->builder, all, 0, gate * self->units, self->units));
}

static const tn_tensor* total_bias(const direction* self) {
    if (!self->biases[0]) return NULL;
    return tn_build_binary(self->call->builder, TN_BINARY_ADD, self->biases[0], self->biases[1]);
}

static sequence run_node(const direction* self, tn_node node, uint32_t output_count) {
    sequence result = {0};
    node.output_count = output_count;
    self->call->builder->node(self->call->builder, &node, result.parts);
    return result;
}

/// Whether `activation` alone describes them, as it must for a backend of ABI 1.0.
static bool has_usual_functions(const direction* self) {
    const int32_t* kinds = self->functions.kinds;
    return kinds[0] == TN_CELL_SIGMOID && kinds[1] <= TN_CELL_IDENTITY &&
           (self->call->op->variant == ONNX_GRU || kinds[2] == kinds[1]);
}

/// Completes the `tn_lstm_desc` or `tn_gru_desc` `desc`.
#define SET_FUNCTIONS(desc, self)                                                         \
    do {                                                                                  \
        (desc).has_functions = !has_usual_functions(self);                                \
        if (!(desc).has_functions) (desc).activation = (self)->functions.kinds[1];        \
        for (size_t i = 0; (desc).has_functions && i < TN_COUNT((desc).functions); i++) { \
            (desc).functions[i] = (self)->functions.kinds[i];                             \
            (desc).alphas[i] = (self)->functions.alphas[i];                               \
            (desc).betas[i] = (self)->functions.betas[i];                                 \
        }                                                                                 \
    } while (0)

static sequence run_lstm(const direction* self, sequence in) {
    // Tenon's gates are input, forget, cell, output; ONNX's are input, output, forget, cell.
    static const int64_t gates[] = {0, 2, 3, 1};
    static const uint32_t runs[] = {TN_LSTM_INPUT_WEIGHTS, TN_LSTM_RECURRENT_WEIGHTS,
                                    TN_LSTM_BIASES, TN_LSTM_PEEPHOLES};
    const tn_tensor* sources[] = {self->weights, self->recurrent_weights, total_bias(self),
                                  self->peepholes};
    const tn_tensor* inputs[TN_LSTM_INPUT_COUNT] = {in.parts[0], in.parts[1], in.parts[2]};
    const bool coupled = onnx_int(self->call, "input_forget", 0);
    for (size_t run = 0; run < TN_COUNT(runs); run++) {
        const tn_tensor** slots = &inputs[runs[run]];
        for (size_t gate = 0; gate < TN_COUNT(gates); gate++) {
            const bool exists = runs[run] != TN_LSTM_PEEPHOLES || gates[gate] != 3;
            if (exists) slots[gate] = gate_of(self, sources[run], gates[gate]);
        }
        // ONNX derives the forget gate from the input gate, and Tenon the other way round:
        // 1 - sigmoid(x) is sigmoid(-x).
        if (coupled && slots[0]) {
            slots[1] = tn_build_unary(self->call->builder, TN_UNARY_NEG, slots[0]);
            slots[0] = NULL;
        }
    }
    if (coupled && self->functions.kinds[0] != TN_CELL_SIGMOID) {
        onnx_refuse(self->call, "attribute \"input_forget\" needs Sigmoid for the gates");
    }
    tn_lstm_desc desc = {sizeof desc, true, self->reverse, .gate_clip = self->clip};
    desc.rounds_hidden = self->rounds_hidden;
    SET_FUNCTIONS(desc, self);
    return run_node(self, tn_node_of(TN_OP_LSTM, &desc, TN_COUNT(inputs), inputs), 3);
}

static sequence run_gru(const direction* self, sequence in) {
    tn_gru_desc desc = {sizeof desc, true, self->reverse, .gate_clip = self->clip};
    desc.linear_before_reset = onnx_int(self->call, "linear_before_reset", 0) != 0;
    SET_FUNCTIONS(desc, self);
    const tn_tensor* inputs[] = {in.parts[0],
                                 in.parts[1],
                                 onnx_widen(self->call, self->weights),
                                 onnx_widen(self->call, self->recurrent_weights),
                                 self->biases[0],
                                 self->biases[1]};
    return run_node(self, tn_node_of(TN_OP_GRU, &desc, TN_COUNT(inputs), inputs), 2);
}

static sequence run_rnn(const direction* self, sequence in) {
    const float bound = self->clip > 0 ? self->clip : INFINITY;
    reader_rnn rnn = {onnx_widen(self->call, self->weights),
                      onnx_widen(self->call, self->recurrent_weights),
                      total_bias(self),
                      .reverse = self->reverse,
                      .min = -bound,
                      .max = bound,
                      .function = self->functions.kinds[0],
                      .alpha = self->functions.alphas[0],
                      .beta = self->functions.betas[0]};
    in.parts[0] = reader_unroll_rnn(self->call->builder, &rnn, in.parts[0], &in.parts[1]);
    return in;
}

static sequence run_whole(const direction* self, sequence in) {
    if (self->call->op->variant == ONNX_LSTM) return run_lstm(self, in);
    return self->call->op->variant == ONNX_GRU ? run_gru(self, in) : run_rnn(self, in);
}

/// Row `row` of the batch, for its first `length` steps; its later outputs are zeros.
static sequence run_row(const direction* self, sequence in, int64_t row, int64_t length) {
    const onnx_call* call = self->call;
    const int64_t steps = call->builder->guard(call->builder, in.parts[0]->dims[0]);
    if (!onnx_require(call, length >= 0 && length <= steps, "a sequence length is out of range"))
        return in;
    for (uint32_t part = 0; part < 3 && in.parts[part]; part++) {
        in.parts[part] = tn_build_narrow(call->builder, in.parts[part], part == 0, row, 1);
    }
    const tn_dtype dtype = in.parts[0]->dtype;
    if (length == 0) {
        const tn_tensor* zeros = onnx_filled(call, dtype, 0, ONNX_DIMS(1, self->units));
        return (sequence){
            {onnx_filled(call, dtype, 0, ONNX_DIMS(steps, 1, self->units)), zeros, zeros}};
    }
    in.parts[0] = tn_build_narrow(call->builder, in.parts[0], 0, 0, length);
    sequence out = run_whole(self, in);
    out.parts[0] = reader_pad_axis(call->builder, out.parts[0], 0, 0, steps - length, NULL);
    return out;
}

static sequence run_direction(const direction* self, sequence in) {
    const onnx_call* call = self->call;
    const onnx_ints lengths = onnx_sizes_of(call, call->inputs[LENGTHS]);
    bool ragged = false;
    for (size_t row = 0; row < lengths.count; row++)
        ragged |= !tn_size_equals(call->builder, lengths.at[row], in.parts[0]->dims[0]);
    if (!ragged) return run_whole(self, in);
    const int64_t rows = call->builder->guard(call->builder, in.parts[0]->dims[1]);
    if (!onnx_require(call, (int64_t)lengths.count == rows, "it needs %lld sequence lengths",
                      (long long)rows))
        return in;
    const tn_tensor** pieces = onnx_scratch(call, 3 * rows, sizeof *pieces);
    if (!pieces) return in;
    for (int64_t row = 0; row < rows; row++) {
        const sequence each =
            run_row(self, in, row, call->builder->guard(call->builder, lengths.at[row]));
        for (int64_t part = 0; part < 3; part++) pieces[part * rows + row] = each.parts[part];
    }
    for (uint32_t part = 0; part < 3 && in.parts[part]; part++) {
        in.parts[part] =
            tn_build_concat(call->builder, (uint32_t)rows, pieces + part * rows, part == 0);
    }
    return in;
}

typedef struct function_row {
    const char* name;
    int32_t kind;
    int32_t parameters;  ///< How many of alpha and beta it takes. Their defaults follow.
    float alpha;
    float beta;
} function_row;

static const function_row* function_named(ProtobufCBinaryData name) {
    static const function_row rows[] = {
        {"Tanh", TN_CELL_TANH},
        {"Sigmoid", TN_CELL_SIGMOID},
        {"Relu", TN_CELL_RELU},
        {"Affine", TN_CELL_AFFINE, 2, 1, 0},
        {"LeakyRelu", TN_CELL_LEAKY_RELU, 1, 0.01F},
        {"ThresholdedRelu", TN_CELL_THRESHOLDED_RELU, 1, 1},
        {"ScaledTanh", TN_CELL_SCALED_TANH, 2, 1, 1},
        {"HardSigmoid", TN_CELL_HARD_SIGMOID, 2, 0.2F, 0.5F},
        {"Elu", TN_CELL_ELU, 1, 1},
        {"Softsign", TN_CELL_SOFTSIGN},
        {"Softplus", TN_CELL_SOFTPLUS},
    };
    for (const function_row* row = rows; row < rows + TN_COUNT(rows); row++) {
        if (name.len == strlen(row->name) &&
            strncasecmp((const char*)name.data, row->name, name.len) == 0)
            return row;
    }
    return NULL;
}

/// The next of a list's values, which go in order to the functions that take one.
static float next_parameter(const onnx_call* call, const char* name, size_t* used, float fallback) {
    const Onnx__AttributeProto* list = onnx_attribute(call, name, ONNX_ATTRIBUTE(FLOATS));
    return list && *used < list->n_floats ? list->floats[(*used)++] : fallback;
}

static cell_functions functions_of(const onnx_call* call, size_t index) {
    const bool is_rnn = call->op->variant == ONNX_RNN;
    cell_functions found = {{is_rnn ? TN_CELL_TANH : TN_CELL_SIGMOID, TN_CELL_TANH, TN_CELL_TANH}};
    const Onnx__AttributeProto* given =
        onnx_attribute(call, "activations", ONNX_ATTRIBUTE(STRINGS));
    const size_t count = is_rnn ? 1 : gate_count(call) - 1;
    if (!given || given->n_strings == 0 ||
        !onnx_require(call, given->n_strings >= (index + 1) * count,
                      "attribute \"activations\" is too short"))
        return found;
    size_t alphas = 0;
    size_t betas = 0;
    for (size_t at = 0; at < (index + 1) * count; at++) {
        const ProtobufCBinaryData name = given->strings[at];
        const function_row* row = function_named(name);
        if (!onnx_require(call, row,
                          "attribute \"activations\" names the unknown function \"%.*s\"",
                          (int)name.len, name.len ? (const char*)name.data : ""))
            break;
        found.kinds[at % count] = row->kind;
        found.alphas[at % count] =
            row->parameters > 0 ? next_parameter(call, "activation_alpha", &alphas, row->alpha) : 0;
        found.betas[at % count] =
            row->parameters > 1 ? next_parameter(call, "activation_beta", &betas, row->beta) : 0;
    }
    return found;
}

static direction direction_of(const onnx_call* call, int64_t index, bool reverse) {
    direction self = {
        .call = call,
        .units = tn_tensor_channels(call->inputs[RECURRENT_WEIGHTS]),
        .reverse = reverse,
        .functions = functions_of(call, index),
        .clip = onnx_float(call, "clip", 0),
        .weights = reader_pick(call->builder, onnx_weights_to_cut(call, WEIGHTS), 0, index),
        .recurrent_weights =
            reader_pick(call->builder, onnx_weights_to_cut(call, RECURRENT_WEIGHTS), 0, index),
        .peepholes = reader_pick(call->builder, call->inputs[PEEPHOLES], 0, index),
    };
    const tn_tensor* biases = reader_pick(call->builder, call->inputs[BIASES], 0, index);
    if (!biases) return self;
    biases = tn_build_reshape(call->builder, biases, ONNX_DIMS(2, call->inputs[WEIGHTS]->dims[1]));
    self.biases[0] = reader_pick(call->builder, biases, 0, 0);
    self.biases[1] = reader_pick(call->builder, biases, 0, 1);
    return self;
}

static bool has_sound_weights(const onnx_call* call, int64_t directions) {
    const tn_tensor* weights = call->inputs[WEIGHTS];
    const tn_tensor* recurrent = call->inputs[RECURRENT_WEIGHTS];
    call->builder->guard_tensor(call->builder, weights);
    call->builder->guard_tensor(call->builder, recurrent);
    const int64_t units = tn_tensor_channels(recurrent);
    return onnx_require_rank(call, call->inputs[X], 3, 3) &&
           onnx_require_rank(call, weights, 3, 3) && onnx_require_rank(call, recurrent, 3, 3) &&
           onnx_require_size(call, "the hidden size", units, 1) &&
           onnx_require(call,
                        weights->dims[0] == directions &&
                            weights->dims[1] == gate_count(call) * units &&
                            recurrent->dims[1] == weights->dims[1] &&
                            onnx_int(call, "hidden_size", units) == units,
                        "the weights do not fit the direction and hidden_size");
}

const tn_tensor* onnx_recurrent_layer(onnx_call* call, bool rounds_hidden) {
    const int32_t way = onnx_choice(call, "direction", "forward reverse bidirectional");
    const int64_t directions = way == BIDIRECTIONAL ? 2 : 1;
    const uint32_t batch_first = onnx_int(call, "layout", 0) != 0;
    const uint32_t part_count = call->op->variant == ONNX_LSTM ? 3 : 2;
    if (!has_sound_weights(call, directions)) return NULL;
    const tn_tensor* x = onnx_move_axis(call, call->inputs[X], batch_first, 0);
    const tn_tensor* results[3][2];
    for (int64_t index = 0; index < directions; index++) {
        direction self = direction_of(call, index, way == REVERSE || index == 1);
        self.rounds_hidden = rounds_hidden;
        sequence in = {{x}};
        for (uint32_t part = 1; part < part_count; part++) {
            const tn_tensor* given =
                reader_pick(call->builder, call->inputs[HIDDEN + part - 1], batch_first, index);
            in.parts[part] =
                given ? given : onnx_filled(call, x->dtype, 0, ONNX_DIMS(x->dims[1], self.units));
        }
        const sequence out = run_direction(&self, in);
        if (!onnx_ok(call)) return NULL;
        for (uint32_t part = 0; part < part_count; part++) results[part][index] = out.parts[part];
    }
    for (uint32_t part = 1; part < part_count; part++) {
        call->outputs[part] = reader_stack(call->builder, directions, results[part], batch_first);
    }
    const tn_tensor* y = reader_stack(call->builder, directions, results[0], 1);
    return batch_first ? onnx_move_axis(call, y, 2, 0) : y;
}

const tn_tensor* onnx_recurrent(onnx_call* call) {
    return onnx_recurrent_layer(call, false);
}
