// Arithmetic and comparisons.
#include <math.h>

#include "builtins.h"

/// The i32 distance of `x` from its zero point, shifted left for precision, then scaled.
static const tn_tensor* to_common_scale(tn_builder* builder, const tn_tensor* x, int shift,
                                        double multiplier) {
    const tn_tensor* shifted =
        tn_build_binary_scalar(builder, TN_BINARY_MUL, tfl_centred(builder, x), 1 << shift);
    const tn_tensor type = tn_tensor_of(TN_I32, 0, NULL);
    return tfl_rescale(builder, shifted, multiplier, &type);
}

static const tn_tensor* quantized_squared_difference(tfl_op* op, const tn_tensor* a,
                                                     const tn_tensor* b) {
    enum { SHIFT = 7 };
    tn_builder* builder = op->builder;
    const tn_tensor y = tfl_output_type(op, 0);
    const double common = 2.0 * fmaxf(a->scale, b->scale);
    const tn_tensor* left = to_common_scale(builder, a, SHIFT, a->scale / common);
    const tn_tensor* right = to_common_scale(builder, b, SHIFT, b->scale / common);
    const tn_tensor* square = tn_build_binary(builder, TN_BINARY_SQUARED_DIFFERENCE, left, right);
    return tfl_rescale(builder, square, common * common / ldexp(y.scale, 2 * SHIFT), &y);
}

/// How far `x` shifts right to have the scale of `y`; negative unless both are powers of two.
static int shift_to(const tn_tensor* x, const tn_tensor* y) {
    int from = 0;
    int to = 0;
    const bool exact = frexpf(x->scale, &from) == 0.5F && frexpf(y->scale, &to) == 0.5F;
    return exact && x->dtype == TN_I16 && x->zero_point == 0 && to - from < 31 ? to - from : -1;
}

/// `x` at the scale of `y`, which is `shift_to` bits coarser. Ties go away from zero.
static const tn_tensor* shifted_to(tn_builder* builder, const tn_tensor* x, const tn_tensor* y) {
    const int shift = shift_to(x, y);
    if (shift <= 0) return x;
    const tn_tensor* wide = tfl_centred(builder, x);
    const tn_tensor* sign = tn_build_binary_scalar(builder, TN_BINARY_SHIFT_RIGHT, wide, 31);
    wide = tn_build_binary(builder, TN_BINARY_ADD, wide, sign);
    wide = tn_build_binary_scalar(builder, TN_BINARY_ADD, wide, 1 << (shift - 1));
    wide = tn_build_binary_scalar(builder, TN_BINARY_SHIFT_RIGHT, wide, shift);
    return tfl_relabel(builder, tn_build_cast(builder, wide, TN_I16), y);
}

/// With pot_scale_int16 and scales that are powers of two, TFLite rounds the operands of a sum or a
/// difference instead of its result.
static bool rounds_operands(const tfl_op* op, const tn_tensor* a, const tn_tensor* b,
                            const tn_tensor* y) {
    enum { POT_SCALE_INT16 = 1 };
    const int32_t type = op->source.options_type;
    return (type == OPTIONS_ADD || type == OPTIONS_SUB) && y->dtype == TN_I16 &&
           y->zero_point == 0 && fb_bool_or(op->source.options, POT_SCALE_INT16, true) &&
           shift_to(a, y) >= 0 && shift_to(b, y) >= 0;
}

const tn_tensor* tfl_quantized_product(tfl_op* op, const tn_tensor* a, const tn_tensor* b,
                                       const tn_node* clamp) {
    tn_builder* builder = op->builder;
    const tn_tensor y = tfl_output_type(op, 0);
    double multiplier = a->scale * b->scale / y.scale;  // All in f32, as TFLite has it.
    const tn_binary_desc desc = {sizeof desc, TN_BINARY_MUL};
    const tn_tensor* inputs[] = {a, b};
    tn_node node = tn_node_of(TN_OP_BINARY, &desc, 2, inputs);
    if (a->dtype != y.dtype || b->dtype != y.dtype) {
        inputs[0] = tn_build_binary(builder, TN_BINARY_MUL, tfl_centred(builder, a),
                                    tfl_centred(builder, b));
        // From 15 fractional bits each to 7, TFLite rounds the product to 15 on the way.
        if (a->dtype == TN_I16 && b->dtype == TN_I16 && multiplier == 0x1p-23) {
            inputs[0] = tn_build_binary_scalar(builder, TN_BINARY_SHIFT_RIGHT, inputs[0], 14);
            multiplier = 0x1p-9;
        }
        node = tn_node_of(TN_OP_RESCALE, NULL, 1, inputs);
    }
    node.has_clamp = clamp->has_clamp;
    node.clamp_min = clamp->clamp_min;
    node.clamp_max = clamp->clamp_max;
    node.multipliers = &multiplier;
    node.multiplier_count = 1;
    return tn_build_node(builder, &node, &y);
}

/// The second operand. TFLite fails the run where integers would give no number.
static const tn_tensor* second_operand(tfl_op* op) {
    const tn_tensor* b = tfl_input(op, 1);
    if (tn_dtype_is_float(b->dtype)) return b;
    if (op->kind == TN_BINARY_DIV) return tfl_checked(op->builder, TN_CHECK_DIVISOR, b);
    const bool is_exponent = op->kind == TN_BINARY_POW && !tn_is_quantized(b);
    return is_exponent ? tfl_checked(op->builder, TN_CHECK_EXPONENT, b) : b;
}

const tn_tensor* tfl_binary(tfl_op* op) {
    enum { ACTIVATION };
    const tn_tensor* a = tfl_input(op, 0);
    const tn_tensor* b = second_operand(op);
    const tn_tensor y = tfl_output_type(op, 0);
    const bool quantized = a->scale != 0 && b->scale != 0 && y.scale != 0;
    if (op->kind == TN_BINARY_SQUARED_DIFFERENCE && quantized && a->dtype == TN_I8) {
        return quantized_squared_difference(op, a, b);
    }
    if (rounds_operands(op, a, b, &y)) {
        a = shifted_to(op->builder, a, &y);
        b = shifted_to(op->builder, b, &y);
    }
    tn_binary_desc desc = {sizeof desc, op->kind};
    if (a->dtype == TN_BOOL && op->kind == TN_BINARY_ADD) desc.kind = TN_BINARY_OR;
    if (a->dtype == TN_BOOL && op->kind == TN_BINARY_MUL) desc.kind = TN_BINARY_AND;
    const tn_tensor* inputs[] = {a, b};
    tn_node node = tn_node_of(TN_OP_BINARY, &desc, 2, inputs);
    tfl_fuse_activation(op, ACTIVATION, &node);
    if (op->kind == TN_BINARY_MUL && quantized) return tfl_quantized_product(op, a, b, &node);
    return tn_build_node(op->builder, &node, &y);
}

/// For the ops whose kernels take no notice of quantization.
static const tn_tensor* raw_input(tfl_op* op, uint32_t index) {
    return reader_raw(op->builder, tfl_input(op, index));
}

const tn_tensor* tfl_bitwise(tfl_op* op) {
    const tn_tensor* a = raw_input(op, 0);
    const tn_tensor* b = raw_input(op, 1);
    if (op->kind == TN_BINARY_SHIFT_RIGHT) {
        // TFLite limits the count to the type's width.
        b = tn_build_clamp(op->builder, b, 0, (float)(8 * tn_dtype_size(a->dtype) - 1));
    }
    return tn_build_binary(op->builder, op->kind, a, b);
}

/// The larger or smaller of two inputs. With a NaN in either, it is the `fallback`.
static const tn_tensor* extreme_input(tfl_op* op, uint32_t fallback) {
    const tn_tensor* a = raw_input(op, 1 - fallback);
    const tn_tensor* b = raw_input(op, fallback);
    const bool largest = op->kind == TN_BINARY_MAX;
    if (a->dtype != TN_BOOL) return tfl_extreme(op->builder, largest, a, b);
    return tn_build_binary(op->builder, largest ? TN_BINARY_OR : TN_BINARY_AND, a, b);
}

const tn_tensor* tfl_max_min(tfl_op* op) {
    return extreme_input(op, 1);
}

const tn_tensor* tfl_stablehlo_max_min(tfl_op* op) {
    return extreme_input(op, 0);
}

/// The floor of the exact quotient of f32 values, as 1 // 0.1 is 9. The f32 quotient may have been
/// rounded up to a whole number; then its fraction is 0, while the exact remainder's is over a
/// half.
static const tn_tensor* floor_of_quotient(tn_builder* builder, const tn_tensor* a,
                                          const tn_tensor* b) {
    const tn_tensor* quotient = tn_build_binary(builder, TN_BINARY_DIV, a, b);
    const tn_tensor* whole = tn_build_unary(builder, TN_UNARY_FLOOR, quotient);
    const tn_tensor* rounded_fraction = tn_build_binary(builder, TN_BINARY_SUB, quotient, whole);
    const tn_tensor* remainder = tn_build_binary(builder, TN_BINARY_FLOOR_MOD, a, b);
    const tn_tensor* fraction = tn_build_binary(builder, TN_BINARY_DIV, remainder, b);
    const tn_tensor* rounded_up =
        tn_build_compare(builder, TN_COMPARE_GREATER, fraction,
                         tn_build_binary_scalar(builder, TN_BINARY_ADD, rounded_fraction, 0.5));
    return tn_build_binary(builder, TN_BINARY_SUB, whole,
                           tn_build_cast(builder, rounded_up, TN_F32));
}

const tn_tensor* tfl_floor_division(tfl_op* op) {
    tn_builder* builder = op->builder;
    const tn_tensor* a = raw_input(op, 0);
    const tn_tensor* b = raw_input(op, 1);
    const bool is_float = tn_dtype_is_float(a->dtype);
    const bool is_quotient = op->kind == TN_BINARY_FLOOR_DIV;
    if (is_quotient || !is_float) b = tfl_checked(builder, TN_CHECK_DIVISOR, b);
    if (!is_quotient || !is_float || a->dtype == TN_F64) {
        return tn_build_binary(builder, op->kind, a, b);
    }
    const tn_tensor* whole = floor_of_quotient(builder, tfl_real(builder, a), tfl_real(builder, b));
    return tn_build_cast(builder, whole, a->dtype);
}

/// Sums of 16-bit floats are taken in f32, where those on the way cannot overflow.
const tn_tensor* tfl_add_n(tfl_op* op) {
    tn_builder* builder = op->builder;
    const tn_tensor* first = tfl_input(op, 0);
    if (tn_is_quantized(first)) return tfl_refuse(op, "quantized inputs are not supported");
    const bool is_half = first->dtype == TN_F16 || first->dtype == TN_BF16;
    const tn_tensor* sum = is_half ? tfl_real(builder, first) : first;
    for (uint32_t index = 1; index < op->source.inputs.count; index++) {
        const tn_tensor* term = tfl_input(op, index);
        sum =
            tn_build_binary(builder, TN_BINARY_ADD, sum, is_half ? tfl_real(builder, term) : term);
    }
    return tn_build_cast(builder, sum, first->dtype);
}

const tn_tensor* tfl_compare(tfl_op* op) {
    // TFLite compares 8-bit values after rounding them to 1/256.
    enum { SHIFT = 8 };
    const tn_tensor* a = tfl_input(op, 0);
    const tn_tensor* b = tfl_input(op, 1);
    if (a->scale != 0 && b->scale != 0 && tn_dtype_size(a->dtype) == 1) {
        a = to_common_scale(op->builder, a, SHIFT, a->scale);
        b = to_common_scale(op->builder, b, SHIFT, b->scale);
    }
    return tn_build_compare(op->builder, op->kind, a, b);
}

const tn_tensor* tfl_select(tfl_op* op) {
    const tn_tensor* condition = tfl_input(op, 0);
    const tn_tensor* a = raw_input(op, 1);
    const tn_tensor* b = raw_input(op, 2);
    if (op->kind == TFL_SELECT_ROWS && condition->rank == 1) {
        for (uint32_t axis = 1; axis < a->rank; axis++) {
            condition = reader_insert_axis(op->builder, condition, axis);
        }
    }
    const tn_tensor* chosen = tn_build_select(op->builder, condition, a, b);
    // Converters mix ranks for one element, so TFLite then keeps the shape that the file declares.
    const tn_tensor y = tfl_output_type(op, 0);
    bool is_single = y.rank != chosen->rank;
    for (uint32_t axis = 0; axis < y.rank; axis++) is_single &= y.dims[axis] == 1;
    is_single = is_single && tfl_is_single(op->builder, chosen);
    return is_single ? tn_build_reshape(op->builder, chosen, y.rank, y.dims) : chosen;
}

/// Each element's bucket is the number of boundaries that it is not below.
const tn_tensor* tfl_bucketize(tfl_op* op) {
    enum { BOUNDARIES };
    tn_builder* builder = op->builder;
    const fb_vector list = fb_list(op->source.options, BOUNDARIES, sizeof(float));
    const int64_t count = list.count;
    const tn_tensor* x = tfl_input(op, 0);
    if (x->dtype != TN_F64) x = tfl_real(builder, x);
    const tn_tensor* boundaries =
        tn_build_cast(builder, tn_build_constant(builder, TN_F32, 1, &count, list.data), x->dtype);
    const tn_tensor* below = tn_build_compare(builder, TN_COMPARE_LESS,
                                              reader_insert_axis(builder, x, x->rank), boundaries);
    const tn_tensor* passed =
        tn_build_cast(builder, tn_build_unary(builder, TN_UNARY_NOT, below), TN_I32);
    return tn_build_reduce(builder, TN_REDUCE_SUM, passed, 1U << x->rank, false);
}
