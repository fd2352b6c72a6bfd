// The LSTMs, RNNs and SVDF. Their state is in variable tensors among their inputs.
#include <math.h>

#include "builtins.h"
#include "layers.h"

enum { RECURRENT_ACTIVATION = 0, LSTM_CELL_CLIP = 1, LSTM_PROJECTION_CLIP = 2 };
enum { GATES = 4, CELL_GATE = 2 };

/// State input `index` as a matrix with a row for each of `batch` sequences. Files may flatten it.
static const tn_tensor* state_input(tfl_op* op, uint32_t index, tn_size batch) {
    const tn_tensor* state = tfl_input(op, index);
    op->builder->guard_tensor(op->builder, state);
    batch = op->builder->guard(op->builder, batch);
    const int64_t dims[] = {batch, batch ? tn_tensor_count(state) / batch : 0};
    return tn_build_reshape(op->builder, state, 2, dims);
}

/// Keeps `next` for the following run, if input `index` is a variable.
static void update_state(tfl_op* op, uint32_t index, const tn_tensor* next) {
    const tfl_value state = tfl_input_value(op, index);
    if (!state.variable) return;
    const tn_tensor* old = tfl_read(op->emitter, state);
    tfl_assign(op->emitter, state.variable,
               tn_build_reshape(op->builder, next, old->rank, old->dims));
}

static const tn_tensor* join_last_axis(tfl_op* op, const tn_tensor* a, const tn_tensor* b) {
    const tn_tensor* parts[] = {a, b};
    return tn_build_concat(op->builder, 2, parts, tfl_axis(op, -1, a->rank));
}

/// One direction of a recurrent op: where its operands are among the op's inputs.
typedef struct direction {
    const tn_tensor* x;
    uint32_t weights;
    uint32_t state;
    uint32_t layer_norms;  ///< This and `aux_weights` are 0 for none.
    uint32_t aux_weights;  ///< For the auxiliary input, which is already joined to `x`.
    bool time_major;
    bool reverse;
} direction;

static tn_size batch_of(const direction* way) {
    return way->x->dims[way->x->rank == 3 && way->time_major ? 1 : 0];
}

/// The input weights at `offset` in a direction's run of them, with the auxiliary ones.
static const tn_tensor* input_weights(tfl_op* op, const direction* way, uint32_t offset) {
    const tn_tensor* weights = tfl_optional_weights(op, way->x, way->weights + offset);
    if (!weights || !way->aux_weights) return weights;
    const tn_tensor* aux = tfl_weights_for(op, way->x, way->aux_weights + offset, TFL_ANY_RANK);
    return join_last_axis(op, weights, aux);
}

/// Runs both directions. An auxiliary input with weights adds to each direction's input; without
/// them it is the backward input, which is how bidirectional layers stack.
static const tn_tensor* run_both_ways(tfl_op* op, direction forward, direction backward,
                                      uint32_t aux_index, bool has_aux_weights, bool merge,
                                      const tn_tensor* (*run)(tfl_op*, const direction*)) {
    const tn_tensor* x = tfl_ranked_input(op, 0, 3);
    const tn_tensor* aux = tfl_optional_input(op, aux_index);
    if (aux && tn_size_equals(op->builder, tn_size_of(op->builder, aux), 0)) aux = NULL;
    if (aux && has_aux_weights) {
        forward.x = join_last_axis(op, x, aux);
        backward.x = forward.x;
    } else {
        forward.x = x;
        backward.x = aux ? aux : x;
        forward.aux_weights = 0;
        backward.aux_weights = 0;
    }
    backward.time_major = forward.time_major;
    backward.reverse = true;
    const tn_tensor* ahead = run(op, &forward);
    const tn_tensor* behind = run(op, &backward);
    if (merge) return join_last_axis(op, ahead, behind);
    tfl_set_output(op, 1, behind);
    return ahead;
}

static int32_t cell_activation(tfl_op* op) {
    const uint8_t activation = fb_byte(op->source.options, RECURRENT_ACTIVATION);
    switch (activation) {
        case TFL_ACTIVATION_RELU: return TN_CELL_RELU;
        case TFL_ACTIVATION_RELU6: return TN_CELL_RELU6;
        case TFL_ACTIVATION_TANH: return TN_CELL_TANH;
        default:
            tfl_refuse(op, "fused_activation_function %d is not TANH, RELU or RELU6", activation);
            return TN_CELL_TANH;
    }
}

/// The integer kernel takes the scales of its inner values from tensors that hold nothing else.
static void read_intermediates(tfl_op* op, bool has_layer_norm, tn_lstm_desc* desc) {
    const fb_vector intermediates = op->source.intermediates;
    if (intermediates.count != GATES + 1) {
        tfl_refuse(op, "%u intermediates; only the 8x8->16 integer form, with 5, is supported",
                   intermediates.count);
        return;
    }
    for (uint32_t index = 0; index <= GATES; index++) {
        const fb_table tensor =
            fb_table_at(op->frame->subgraph.tensors, fb_int_at(intermediates, index));
        const fb_table quantization = fb_child(tensor, TENSOR_QUANTIZATION);
        const fb_vector scales = fb_list(quantization, QUANTIZATION_SCALES, 4);
        const fb_vector zero_points = fb_list(quantization, QUANTIZATION_ZERO_POINTS, 8);
        const float scale = scales.count ? fb_float_at(scales, 0) : 0;
        if (index == GATES) {
            desc->hidden_scale = scale;
            desc->hidden_zero_point = zero_points.count ? (int32_t)fb_int_at(zero_points, 0) : 0;
        } else if (has_layer_norm) {
            desc->gate_scales[index] = scale;
        }
    }
}

static void add_lstm(tfl_op* op, const tn_lstm_desc* desc, const tn_tensor* const* inputs,
                     const tn_tensor* out_results[3]) {
    tn_node node = tn_node_of(TN_OP_LSTM, desc, TN_LSTM_INPUT_COUNT, inputs);
    node.output_count = 3;
    op->builder->node(op->builder, &node, out_results);
}

static const tn_tensor* run_lstm(tfl_op* op, const direction* way) {
    // Offsets in a direction's run of weights. The cell gate has no peephole.
    enum { RECURRENT = 4, PEEPHOLES = 8, BIASES = 11, PROJECTION = 15, PROJECTION_BIAS = 16 };
    const tn_tensor* x = way->x;
    const tn_tensor* inputs[TN_LSTM_INPUT_COUNT] = {
        [TN_LSTM_X] = x,
        [TN_LSTM_HIDDEN] = state_input(op, way->state, batch_of(way)),
        [TN_LSTM_CELL] = state_input(op, way->state + 1, batch_of(way)),
        [TN_LSTM_PROJECTION] = tfl_optional_weights(op, x, way->weights + PROJECTION),
    };
    if (inputs[TN_LSTM_PROJECTION]) {
        inputs[TN_LSTM_PROJECTION_BIAS] =
            tfl_optional_weights(op, x, way->weights + PROJECTION_BIAS);
    }
    const bool has_input_gate = tfl_has_input(op, way->weights);
    for (uint32_t gate = has_input_gate ? 0 : 1; gate < GATES; gate++) {
        const tn_tensor* recurrent = tfl_optional_weights(op, x, way->weights + RECURRENT + gate);
        // With diagonal_recurrent_tensors, only the diagonal is stored.
        if (recurrent && recurrent->rank == 1) recurrent = tfl_diagonal_matrix(op, recurrent);
        inputs[TN_LSTM_RECURRENT_WEIGHTS + gate] = recurrent;
        inputs[TN_LSTM_INPUT_WEIGHTS + gate] = input_weights(op, way, gate);
        inputs[TN_LSTM_BIASES + gate] = tfl_optional_weights(op, x, way->weights + BIASES + gate);
        if (gate != CELL_GATE) {
            const uint32_t peephole = PEEPHOLES + (gate > CELL_GATE ? gate - 1 : gate);
            inputs[TN_LSTM_PEEPHOLES + gate] = tfl_optional_weights(op, x, way->weights + peephole);
        }
        if (way->layer_norms) {
            inputs[TN_LSTM_LAYER_NORMS + gate] =
                tfl_optional_weights(op, x, way->layer_norms + gate);
        }
    }
    tn_lstm_desc desc = {
        .struct_size = sizeof desc,
        .time_major = way->time_major,
        .reverse = way->reverse,
        // The integer kernel has tanh built in, whatever the options say.
        .activation = tn_dtype_is_float(x->dtype) ? cell_activation(op) : TN_CELL_TANH,
        .cell_clip = fb_float(op->source.options, LSTM_CELL_CLIP),
        .projection_clip = fb_float(op->source.options, LSTM_PROJECTION_CLIP),
    };
    if (!tn_dtype_is_float(x->dtype)) {
        read_intermediates(op, inputs[TN_LSTM_LAYER_NORMS + CELL_GATE] != NULL, &desc);
    }
    const tn_tensor* results[3];
    add_lstm(op, &desc, inputs, results);
    update_state(op, way->state, results[1]);
    update_state(op, way->state + 1, results[2]);
    return results[0];
}

/// The basic kernel's one float matrix, cut into the operands of TN_OP_LSTM.
static void run_basic_float_lstm(tfl_op* op, const tn_tensor* const basic[5],
                                 const tn_tensor* out_results[2]) {
    // The stored order is input, cell, forget, output.
    static const int64_t position_of_gate[GATES] = {0, 2, 1, 3};
    tn_builder* builder = op->builder;
    const int64_t depth = tn_tensor_channels(basic[0]);
    const int64_t units = tn_tensor_channels(basic[1]);
    const tn_tensor* inputs[TN_LSTM_INPUT_COUNT] = {basic[0], basic[1], basic[2]};
    for (uint32_t gate = 0; gate < GATES; gate++) {
        const int64_t first = position_of_gate[gate] * units;
        const tn_tensor* rows = tn_build_narrow(builder, basic[3], 0, first, units);
        inputs[TN_LSTM_INPUT_WEIGHTS + gate] = tn_build_narrow(builder, rows, 1, 0, depth);
        inputs[TN_LSTM_RECURRENT_WEIGHTS + gate] = tn_build_narrow(builder, rows, 1, depth, units);
        inputs[TN_LSTM_BIASES + gate] = tn_build_narrow(builder, basic[4], 0, first, units);
    }
    const tn_tensor* results[3];
    add_lstm(op, TN_DESC(tn_lstm_desc, .activation = TN_CELL_TANH), inputs, results);
    out_results[0] = results[1];
    out_results[1] = results[2];
}

/// Its third and fourth outputs are the kernel's scratch space, and get no value.
static const tn_tensor* basic_lstm(tfl_op* op) {
    enum { X, HIDDEN, WEIGHTS, BIAS, CELL };
    const tn_tensor* inputs[] = {tfl_ranked_input(op, X, 2), tfl_input(op, HIDDEN),
                                 tfl_input(op, CELL), tfl_input(op, WEIGHTS), tfl_input(op, BIAS)};
    const tn_tensor* results[2];
    if (tn_dtype_is_float(inputs[0]->dtype)) {
        run_basic_float_lstm(op, inputs, results);
    } else {
        tn_node node = tn_node_of(TN_OP_QUANTIZED_LSTM, NULL, TN_COUNT(inputs), inputs);
        node.output_count = 2;
        op->builder->node(op->builder, &node, results);
    }
    update_state(op, HIDDEN, results[0]);
    update_state(op, CELL, results[1]);
    tfl_set_output(op, 1, results[1]);
    return results[0];
}

static const tn_tensor* one_way_lstm(tfl_op* op, bool time_major) {
    const direction way = {tfl_input(op, 0), .weights = 1, .state = 18, .layer_norms = 20,
                           .time_major = time_major};
    return run_lstm(op, &way);
}

const tn_tensor* tfl_lstm(tfl_op* op) {
    enum { KERNEL_IS_BASIC = 3 };
    return fb_byte(op->source.options, KERNEL_IS_BASIC) ? basic_lstm(op) : one_way_lstm(op, true);
}

const tn_tensor* tfl_sequence_lstm(tfl_op* op) {
    enum { TIME_MAJOR = 3 };
    return one_way_lstm(op, fb_byte(op->source.options, TIME_MAJOR) != 0);
}

const tn_tensor* tfl_bidirectional_lstm(tfl_op* op) {
    enum { MERGE_OUTPUTS = 3, TIME_MAJOR = 4, AUX_INPUT = 39 };
    const fb_table options = op->source.options;
    const bool time_major = fb_bool_or(options, TIME_MAJOR, true);
    const direction forward = {
        .weights = 1, .state = 35, .aux_weights = 40, .time_major = time_major};
    const direction backward = {.weights = 18, .state = 37, .aux_weights = 44};
    return run_both_ways(op, forward, backward, AUX_INPUT,
                         tfl_has_input(op, forward.aux_weights + CELL_GATE),
                         fb_byte(options, MERGE_OUTPUTS) != 0, run_lstm);
}

static const tn_tensor* run_rnn(tfl_op* op, const direction* way) {
    enum { RECURRENT = 1, BIAS = 2 };
    if (!tn_dtype_is_float(way->x->dtype)) {
        return tfl_refuse(op, "integer inputs are not supported");
    }
    // Only the sequence ops' options start with time_major.
    const int activation = op->source.options_type == OPTIONS_RNN ? 0 : 1;
    const bool is_tanh = fb_byte(op->source.options, activation) == TFL_ACTIVATION_TANH;
    if (fb_byte(op->source.options, activation) == TFL_ACTIVATION_SIGN_BIT) {
        return tfl_refuse(op, "fused_activation_function SIGN_BIT is not supported");
    }
    tn_node relu = {.clamp_min = -INFINITY, .clamp_max = INFINITY};
    tfl_fuse_activation(op, activation, &relu);
    const reader_rnn rnn = {
        .weights = input_weights(op, way, 0),
        .recurrent_weights = tfl_optional_weights(op, way->x, way->weights + RECURRENT),
        .bias = tfl_optional_weights(op, way->x, way->weights + BIAS),
        .time_axis = way->time_major ? 0 : 1,
        .reverse = way->reverse,
        .min = relu.clamp_min,
        .max = relu.clamp_max,
        .function = is_tanh ? TN_CELL_TANH : TN_CELL_IDENTITY,
    };
    const tn_tensor* hidden = state_input(op, way->state, batch_of(way));
    const tn_tensor* states = reader_unroll_rnn(op->builder, &rnn, way->x, &hidden);
    update_state(op, way->state, hidden);
    return states;
}

const tn_tensor* tfl_rnn(tfl_op* op) {
    const tn_tensor* x = reader_insert_axis(op->builder, tfl_ranked_input(op, 0, 2), 0);
    const direction way = {x, .weights = 1, .state = 4, .time_major = true};
    return reader_drop_axes(op->builder, run_rnn(op, &way), 1);
}

const tn_tensor* tfl_sequence_rnn(tfl_op* op) {
    enum { TIME_MAJOR };
    const direction way = {tfl_ranked_input(op, 0, 3), .weights = 1, .state = 4,
                           .time_major = fb_byte(op->source.options, TIME_MAJOR) != 0};
    return run_rnn(op, &way);
}

const tn_tensor* tfl_bidirectional_rnn(tfl_op* op) {
    enum { TIME_MAJOR = 0, MERGE_OUTPUTS = 2, AUX_INPUT = 9 };
    const fb_table options = op->source.options;
    const direction forward = {.weights = 1,
                               .state = 4,
                               .aux_weights = 10,
                               .time_major = fb_byte(options, TIME_MAJOR) != 0};
    const direction backward = {.weights = 5, .state = 8, .aux_weights = 11};
    return run_both_ways(op, forward, backward, AUX_INPUT, tfl_has_input(op, forward.aux_weights),
                         fb_byte(options, MERGE_OUTPUTS) != 0, run_rnn);
}

/// Applies the activation in the options' `field`, which here may be any.
static const tn_tensor* activate(tfl_op* op, int field, const tn_tensor* x) {
    if (fb_byte(op->source.options, field) == TFL_ACTIVATION_TANH) {
        return tn_build_unary(op->builder, TN_UNARY_TANH, x);
    }
    if (fb_byte(op->source.options, field) == TFL_ACTIVATION_SIGN_BIT) {
        const tn_tensor* zero = tn_build_scalar(op->builder, x->dtype, 0);
        const tn_tensor* negative = tn_build_compare(op->builder, TN_COMPARE_LESS, x, zero);
        return tn_build_cast(op->builder, negative, x->dtype);
    }
    tn_node node = tn_node_of(TN_OP_CLAMP, NULL, 1, &x);
    tfl_fuse_activation(op, field, &node);
    return node.has_clamp ? tn_build_node(op->builder, &node, NULL) : x;
}

/// Each filter's response to this input, in the type of the `state` that remembers it.
static const tn_tensor* svdf_features(tfl_op* op, const tn_tensor* x, const tn_tensor* weights,
                                      const tn_tensor* state) {
    const tn_tensor* inputs[] = {x, weights};
    const tn_node node = tn_node_of(TN_OP_FULLY_CONNECTED, NULL, 2, inputs);
    if (tn_dtype_is_float(x->dtype)) return tn_build_node(op->builder, &node, NULL);
    const tn_tensor wide = tn_tensor_of(TN_I32, 0, NULL);
    return tfl_rescale(op->builder, tn_build_node(op->builder, &node, &wide),
                       x->scale * weights->scale / state->scale, state);
}

/// Each filter remembers its last responses and weighs them over time; `rank` filters make a unit.
const tn_tensor* tfl_svdf(tfl_op* op) {
    enum { RANK, ACTIVATION };
    enum { X, FEATURE_WEIGHTS, TIME_WEIGHTS, BIAS, STATE };
    tn_builder* builder = op->builder;
    const tn_tensor* x = tfl_ranked_input(op, X, 2);
    const tn_tensor* time = tfl_weights_for(op, x, TIME_WEIGHTS, 2);
    const tn_tensor* state = tfl_input(op, STATE);
    const tn_tensor y = tfl_output_type(op, 0);
    const bool is_float = tn_dtype_is_float(x->dtype);
    const int64_t rank = fb_int(op->source.options, RANK);
    const int64_t filters = time->dims[0];
    const int64_t memory = time->dims[1];
    if (rank < 1 || filters % rank != 0 || (!is_float && (state->scale == 0 || y.scale == 0))) {
        return tfl_reject(op, "rank %lld must divide %lld filters, and integers need scales",
                          (long long)rank, (long long)filters);
    }
    const tn_tensor* features =
        svdf_features(op, x, tfl_optional_weights(op, x, FEATURE_WEIGHTS), state);
    const tn_tensor* past =
        tn_build_reshape(builder, state, 3, (int64_t[]){x->dims[0], filters, memory});
    const tn_tensor* history = join_last_axis(op, tn_build_narrow(builder, past, 2, 1, memory - 1),
                                              reader_insert_axis(builder, features, 2));
    update_state(op, STATE, history);

    const tn_tensor* weighted =
        tn_build_binary(builder, TN_BINARY_MUL, is_float ? history : tfl_centred(builder, history),
                        is_float ? time : tfl_centred(builder, time));
    if (tfl_failed(op)) return NULL;
    const int64_t by_unit[] = {x->dims[0], filters / rank, rank * memory};
    const tn_tensor* sum = tn_build_reduce(
        builder, TN_REDUCE_SUM, tn_build_reshape(builder, weighted, 3, by_unit), 1U << 2, false);
    const tn_tensor* bias = tfl_optional_weights(op, x, BIAS);
    if (bias) sum = tn_build_binary(builder, TN_BINARY_ADD, sum, bias);
    // The integer kernel leaves the activation to the range of its output.
    if (is_float) return activate(op, ACTIVATION, sum);
    return tfl_rescale(builder, sum, state->scale * time->scale / y.scale, &y);
}
