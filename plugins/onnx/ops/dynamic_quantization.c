// Products whose zero points are known only at run time. The integer kernels run on the raw values,
// and the zero points a and b are taken out afterwards:
//
//     sum (x - a)(w - b) = sum x w - b sum x - a sum (w - b)
//
// For constant weights the last sum is a constant, and a constant b goes into the kernel.
#include "handlers.h"
#include "quantized.h"
#include "window.h"

typedef struct factor {
    const tn_tensor* values;
    const tn_tensor* zero_point;  ///< What is still to be taken out, or NULL.
} factor;

/// Attaches the zero point to the values if it is one constant.
static factor factor_of(const onnx_call* call, const tn_tensor* values,
                        const tn_tensor* zero_point) {
    const bool is_byte = values->dtype == TN_U8 || values->dtype == TN_I8;
    onnx_require(call, is_byte && (!zero_point || zero_point->dtype == values->dtype),
                 "an operand and its zero point must both be u8 or both i8");
    if (!zero_point || !tn_is_constant(zero_point)) return (factor){values, zero_point};
    const onnx_ints list = onnx_ints_of(call, zero_point);
    for (size_t index = 1; index < list.count; index++) {
        if (list.at[index] != list.at[0]) return (factor){values, zero_point};
    }
    if (list.count == 0 || list.at[0] == 0) return (factor){values};
    tn_tensor type = tn_tensor_of(values->dtype, 0, NULL);
    type.scale = 1;
    type.zero_point = (int32_t)list.at[0];
    return (factor){tn_build_relabel(call->builder, values, &type)};
}

/// `y` - `zero_point` * `sums`, in i32.
static const tn_tensor* corrected(const onnx_call* call, const tn_tensor* y,
                                  const tn_tensor* zero_point, const tn_tensor* sums) {
    tn_builder* builder = call->builder;
    if (!y || !sums) return NULL;
    const tn_tensor* excess =
        tn_build_binary(builder, TN_BINARY_MUL, tn_build_cast(builder, zero_point, TN_I32), sums);
    return tn_build_binary(builder, TN_BINARY_SUB, y, excess);
}

/// The constant matrix `b` with its constant zero points attached; or NULL if it is no such thing.
static const tn_tensor* as_weights(const onnx_call* call, factor b) {
    if (b.values->rank != 2 || !tn_is_constant(b.values)) return NULL;
    if (!b.zero_point) return b.values;
    const int64_t columns = b.values->dims[1];
    if (b.zero_point->rank != 1 || b.zero_point->dims[0] != columns) return NULL;
    const onnx_scaling scaling = {b.values->dtype, onnx_filled(call, TN_F32, 1, ONNX_DIMS(columns)),
                                  b.zero_point, 1};
    return onnx_ok(call) ? onnx_labelled(call, b.values, &scaling, NULL) : NULL;
}

static bool is_single(const tn_tensor* x) {
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        if (x->dims[axis] != 1) return false;
    }
    return true;
}

/// The product as one node, in the usual case of constant weights and one zero point; or NULL.
static const tn_tensor* whole_product(const onnx_call* call, factor a, factor b) {
    if (a.values->rank < 2 || !a.zero_point || !is_single(a.zero_point)) return NULL;
    const tn_tensor* weights = as_weights(call, b);
    if (!weights) return NULL;
    const tn_tensor* inputs[] = {reader_raw(call->builder, a.values), weights,
                                 reader_raw(call->builder, onnx_as_scalar(call, a.zero_point))};
    return tn_build_op(call->builder, TN_OP_MATMUL_INTEGER, NULL, TN_COUNT(inputs), inputs);
}

static const tn_tensor* integer_matmul(const onnx_call* call, factor a, factor b) {
    const tn_tensor* whole = whole_product(call, a, b);
    if (whole || !onnx_ok(call)) return whole;
    const tn_tensor accumulator = tn_tensor_of(TN_I32, 0, NULL);
    onnx_call integer = *call;
    integer.result_type = &accumulator;
    const bool vectors = a.values->rank < 2 || b.values->rank < 2;
    const tn_tensor* left =
        a.values->rank == 1 ? reader_insert_axis(call->builder, a.values, 0) : a.values;
    const tn_tensor* right =
        b.values->rank == 1 ? reader_insert_axis(call->builder, b.values, 1) : b.values;
    const tn_size depth = tn_tensor_channels(left);
    const tn_tensor* y = onnx_matrix_product(&integer, left, right);
    if (b.zero_point) {
        const tn_tensor* ones = onnx_filled(call, right->dtype, 1, ONNX_DIMS(depth, 1));
        y = corrected(call, y, b.zero_point, onnx_matrix_product(&integer, left, ones));
    }
    if (a.zero_point) {
        const tn_tensor* ones = onnx_filled(call, left->dtype, 1, ONNX_DIMS(1, depth));
        const tn_tensor* sums = onnx_matrix_product(&integer, ones, right);
        if (b.zero_point) {
            const tn_tensor* column = onnx_filled(call, right->dtype, 1, ONNX_DIMS(depth, 1));
            sums = corrected(call, sums, b.zero_point, onnx_matrix_product(&integer, ones, column));
        }
        const bool by_row = a.zero_point->rank == 1;
        y = corrected(call, y,
                      by_row ? reader_insert_axis(call->builder, a.zero_point, 1) : a.zero_point,
                      sums);
    }
    if (!y || !vectors) return y;
    if (a.values->rank == 1) y = onnx_remove_axis(call, y, y->rank - 2);
    return b.values->rank == 1 ? onnx_remove_axis(call, y, y->rank - 1) : y;
}

const tn_tensor* onnx_matmul_integer(onnx_call* call) {
    const factor a = factor_of(call, call->inputs[0], call->inputs[2]);
    return integer_matmul(call, a, factor_of(call, call->inputs[1], call->inputs[3]));
}

/// The sum of each filter less its zero point, as [O].
static const tn_tensor* filter_sums(const onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* filters =
        tn_build_cast(builder, onnx_as_matrix(call, call->inputs[1], 1), TN_I32);
    if (call->inputs[3]) {
        const tn_tensor* zero_points = reader_along_axis(builder, call->inputs[3], 0, 2);
        filters = tn_build_binary(builder, TN_BINARY_SUB, filters,
                                  tn_build_cast(builder, zero_points, TN_I32));
    }
    return tn_build_reduce(builder, TN_REDUCE_SUM, filters, 1U << 1, false);
}

/// Padding stands for the zero point, which the kernel does not know: so it is added beforehand.
static const tn_tensor* pad_with_zero_point(const onnx_call* call, factor x, onnx_window* window) {
    const tn_tensor* zero_point = onnx_as_scalar(call, x.zero_point);
    const tn_tensor* padded = x.values;
    for (uint32_t index = 0; index < window->rank; index++) {
        onnx_window_axis* axis = &window->axes[index];
        padded = reader_pad_axis(call->builder, padded, index + 2, axis->before, axis->after,
                                 zero_point);
        axis->before = 0;
        axis->after = 0;
    }
    return padded;
}

const tn_tensor* onnx_conv_integer(onnx_call* call) {
    factor x = factor_of(call, call->inputs[0], call->inputs[2]);
    const factor w = factor_of(call, call->inputs[1], call->inputs[3]);
    const uint32_t rank = x.values->rank;
    const int64_t groups = onnx_int(call, "group", 1);
    onnx_window window;
    if (!onnx_window_over(call, x.values, w.values->dims + 2, &window)) return NULL;
    if (x.zero_point) x.values = pad_with_zero_point(call, x, &window);
    const tn_tensor accumulator = tn_tensor_of(TN_I32, 0, NULL);
    onnx_call integer = *call;
    integer.result_type = &accumulator;
    const tn_tensor* y = onnx_convolve(&integer, &window, groups, x.values, w.values, NULL);
    if (w.zero_point) {
        const tn_tensor* ones =
            onnx_filled(call, w.values->dtype, 1, w.values->rank, w.values->dims);
        y = corrected(call, y, reader_along_axis(call->builder, w.zero_point, 1, rank),
                      onnx_convolve(&integer, &window, groups, x.values, ones, NULL));
    }
    if (!x.zero_point) return y;
    return corrected(call, y, onnx_as_scalar(call, x.zero_point),
                     reader_along_axis(call->builder, filter_sums(call), 1, rank));
}

/// Writes the u8 values, the scale and the zero point that cover `x` and 0.
static void quantize_to_range(const onnx_call* call, const tn_tensor* x, const tn_tensor* out[3]) {
    const tn_tensor* real = onnx_widen(call, x);
    tn_node node = tn_node_of(TN_OP_DYNAMIC_QUANTIZE, NULL, 1, &real);
    node.output_count = 3;
    call->builder->node(call->builder, &node, out);
}

const tn_tensor* onnx_dynamic_quantize_linear(onnx_call* call) {
    quantize_to_range(call, call->inputs[0], call->outputs);
    return call->outputs[0];
}

const tn_tensor* onnx_real_product(const onnx_call* call, const tn_tensor* const a[3],
                                   const tn_tensor* const b[3], const tn_tensor* bias) {
    tn_builder* builder = call->builder;
    const factor left = factor_of(call, a[0], a[2]);
    const tn_tensor* sums = integer_matmul(call, left, factor_of(call, b[0], b[2]));
    if (!sums) return NULL;
    // The optimiser takes the two scales from a product, in either order.
    const tn_tensor* a_scale = is_single(a[1]) ? onnx_as_scalar(call, a[1]) : a[1];
    const tn_tensor* scale =
        tn_build_binary(builder, TN_BINARY_MUL, onnx_widen(call, a_scale), onnx_widen(call, b[1]));
    const tn_tensor* y =
        tn_build_binary(builder, TN_BINARY_MUL, tn_build_cast(builder, sums, TN_F32), scale);
    if (bias) y = tn_build_binary(builder, TN_BINARY_ADD, y, onnx_widen(call, bias));
    return tn_build_cast(builder, y, b[1]->dtype);
}

const tn_tensor* onnx_matmul_integer_to_float(onnx_call* call) {
    const tn_tensor* const* inputs = call->inputs;
    const tn_tensor* a[] = {inputs[0], inputs[2], inputs[4]};
    const tn_tensor* b[] = {inputs[1], inputs[3], inputs[5]};
    return onnx_real_product(call, a, b, inputs[6]);
}

const tn_tensor* onnx_dynamic_quantize_matmul(onnx_call* call) {
    const tn_tensor* a[3];
    quantize_to_range(call, call->inputs[0], a);
    return onnx_real_product(call, a, call->inputs + 1, call->inputs[4]);
}

/// `x` as it is after DynamicQuantizeLinear and DequantizeLinear.
static const tn_tensor* rounded_to_range(const onnx_call* call, const tn_tensor* x) {
    const tn_tensor* quantized[3];
    quantize_to_range(call, x, quantized);
    const onnx_scaling scaling = {TN_U8, quantized[1], quantized[2]};
    return onnx_dequantize(call, quantized[0], &scaling, NULL, TN_F32);
}

/// From [directions, inputs, gates] with scales for each direction, or for each of its gates, to
/// LSTM's [directions, gates, inputs].
static const tn_tensor* lstm_weights(const onnx_call* call, uint32_t index, uint32_t scale) {
    const tn_tensor* weights = call->inputs[index];
    if (!onnx_require_rank(call, weights, 3, 3)) return weights;
    const tn_tensor* parameters[2];
    for (uint32_t each = 0; each < TN_COUNT(parameters); each++) {
        if (!onnx_require_input(call, scale + each)) return weights;
        const tn_tensor* given = call->inputs[scale + each];
        parameters[each] =
            tn_build_reshape(call->builder, given,
                             ONNX_DIMS(weights->dims[0], given->rank == 2 ? given->dims[1] : 1, 1));
    }
    const onnx_scaling scaling = {weights->dtype, parameters[0], parameters[1]};
    return onnx_dequantize(call, onnx_move_axis(call, weights, 2, 1), &scaling, NULL, TN_F32);
}

/// An LSTM whose products see the input, and each step's state, rounded to 8 bits.
const tn_tensor* onnx_dynamic_quantize_lstm(onnx_call* call) {
    enum { WEIGHTS = 1, RECURRENT_WEIGHTS, WEIGHT_SCALE = 8, RECURRENT_SCALE = 10, COUNT = 12 };
    onnx_call real = *call;
    if (!onnx_require(call, call->input_count == COUNT, "a scale or a zero point is missing") ||
        !onnx_renew_operands(&real, WEIGHT_SCALE)) {
        return NULL;
    }
    memcpy(real.inputs, call->inputs, WEIGHT_SCALE * sizeof *real.inputs);
    real.outputs = call->outputs;
    real.inputs[0] = rounded_to_range(call, call->inputs[0]);
    real.inputs[WEIGHTS] = lstm_weights(call, WEIGHTS, WEIGHT_SCALE);
    real.inputs[RECURRENT_WEIGHTS] = lstm_weights(call, RECURRENT_WEIGHTS, RECURRENT_SCALE);
    return onnx_recurrent_layer(&real, true);
}
