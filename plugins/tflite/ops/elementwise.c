// Arithmetic, comparisons and conversions.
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

const tn_tensor* tfl_binary(tfl_op* op) {
    enum { ACTIVATION };
    const tn_tensor* a = tfl_input(op, 0);
    const tn_tensor* b = tfl_input(op, 1);
    const tn_tensor y = tfl_output_type(op, 0);
    const bool quantized = a->scale != 0 && b->scale != 0 && y.scale != 0;
    if (op->kind == TN_BINARY_SQUARED_DIFFERENCE && quantized && a->dtype == TN_I8) {
        return quantized_squared_difference(op, a, b);
    }
    if (rounds_operands(op, a, b, &y)) {
        a = shifted_to(op->builder, a, &y);
        b = shifted_to(op->builder, b, &y);
    }
    const tn_binary_desc desc = {sizeof desc, op->kind};
    const tn_tensor* inputs[] = {a, b};
    tn_node node = tn_node_of(TN_OP_BINARY, &desc, 2, inputs);
    tfl_fuse_activation(op, ACTIVATION, &node);
    double multiplier = 0;
    if (op->kind == TN_BINARY_MUL && quantized) {
        multiplier = a->scale * b->scale / y.scale;  // All in f32, as TFLite has it.
        node.multipliers = &multiplier;
        node.multiplier_count = 1;
    }
    return tn_build_node(op->builder, &node, &y);
}

/// For the ops whose kernels take no notice of quantization.
const tn_tensor* tfl_raw_binary(tfl_op* op) {
    const tn_tensor* a = reader_raw(op->builder, tfl_input(op, 0));
    const tn_tensor* b = reader_raw(op->builder, tfl_input(op, 1));
    return tn_build_binary(op->builder, op->kind, a, b);
}

const tn_tensor* tfl_add_n(tfl_op* op) {
    const tn_tensor* sum = tfl_input(op, 0);
    if (tn_is_quantized(sum)) return tfl_refuse(op, "quantized inputs are not supported");
    for (uint32_t index = 1; index < op->source.inputs.count; index++) {
        sum = tn_build_binary(op->builder, TN_BINARY_ADD, sum, tfl_input(op, index));
    }
    return sum;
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
    const tn_tensor* a = reader_raw(op->builder, tfl_input(op, 1));
    const tn_tensor* b = reader_raw(op->builder, tfl_input(op, 2));
    if (op->kind == TFL_SELECT_ROWS && condition->rank == 1) {
        for (uint32_t axis = 1; axis < a->rank; axis++) {
            condition = reader_insert_axis(op->builder, condition, axis);
        }
    }
    return tn_build_select(op->builder, condition, a, b);
}

const tn_tensor* tfl_cast(tfl_op* op) {
    const tn_tensor* x = reader_raw(op->builder, tfl_input(op, 0));
    return tn_build_cast(op->builder, x, tfl_output_type(op, 0).dtype);
}

const tn_tensor* tfl_bitcast(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    const tn_tensor type = tfl_output_type(op, 0);
    if (tn_dtype_size(x->dtype) != tn_dtype_size(type.dtype) || type.dtype == TN_BOOL) {
        return tfl_refuse(op, "from %s to %s is not supported", tn_dtype_name(x->dtype),
                          tn_dtype_name(type.dtype));
    }
    return tfl_relabel(op->builder, x, &type);
}

const tn_tensor* tfl_quantize(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    if (tn_dtype_is_float(x->dtype)) return tfl_simple_result(op, TN_OP_QUANTIZE, NULL, x);
    const tn_tensor y = tfl_output_type(op, 0);
    if (x->scale == 0 || y.scale == 0) {
        return tfl_refuse(op, "from %s to %s; both must be 8- or 16-bit, with one scale",
                          tn_dtype_name(x->dtype), tn_dtype_name(y.dtype));
    }
    return tfl_rescale(op->builder, x, (double)x->scale / y.scale, &y);
}

const tn_tensor* tfl_dequantize(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    if (!tn_is_quantized(x) && !tn_dtype_is_float(x->dtype)) {
        return tfl_reject(op, "its %s input has no scale", tn_dtype_name(x->dtype));
    }
    return tfl_real(op->builder, x);
}

const tn_tensor* tfl_fake_quant(tfl_op* op) {
    enum { MIN, MAX, NUM_BITS, NARROW_RANGE };
    const fb_table options = op->source.options;
    const tn_fake_quantize_desc desc = {
        .struct_size = sizeof desc,
        .min = fb_float(options, MIN),
        .max = fb_float(options, MAX),
        .bits = fb_int(options, NUM_BITS),
        .narrow_range = fb_byte(options, NARROW_RANGE) != 0,
    };
    return tfl_simple_result(op, TN_OP_FAKE_QUANTIZE, &desc, tfl_input(op, 0));
}

/// Each element's bucket is the number of boundaries that it is not below.
const tn_tensor* tfl_bucketize(tfl_op* op) {
    enum { BOUNDARIES };
    tn_builder* builder = op->builder;
    const fb_vector list = fb_list(op->source.options, BOUNDARIES, sizeof(float));
    if (list.count == 0) return tfl_reject(op, "boundaries is empty");
    const int64_t count = list.count;
    const tn_tensor* boundaries = tn_build_constant(builder, TN_F32, 1, &count, list.data);
    const tn_tensor* x = tfl_real(builder, tfl_input(op, 0));
    const tn_tensor* below = tn_build_compare(builder, TN_COMPARE_LESS,
                                              reader_insert_axis(builder, x, x->rank), boundaries);
    const tn_tensor* passed =
        tn_build_cast(builder, tn_build_unary(builder, TN_UNARY_NOT, below), TN_I32);
    return tn_build_reduce(builder, TN_REDUCE_SUM, passed, 1U << x->rank, false);
}
