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

const tn_tensor* tfl_binary(tfl_op* op) {
    enum { ACTIVATION };
    const tn_tensor* a = tfl_input(op, 0);
    const tn_tensor* b = tfl_input(op, 1);
    const tn_tensor y = tfl_output_type(op, 0);
    const bool quantized = a->scale != 0 && b->scale != 0 && y.scale != 0;
    if (op->kind == TN_BINARY_SQUARED_DIFFERENCE && quantized && a->dtype == TN_I8) {
        return quantized_squared_difference(op, a, b);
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
    const tn_tensor* a = tfl_raw(op->builder, tfl_input(op, 0));
    const tn_tensor* b = tfl_raw(op->builder, tfl_input(op, 1));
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
    const tn_tensor* a = tfl_raw(op->builder, tfl_input(op, 1));
    const tn_tensor* b = tfl_raw(op->builder, tfl_input(op, 2));
    if (op->kind == TFL_SELECT_ROWS && condition->rank == 1) {
        for (uint32_t axis = 1; axis < a->rank; axis++) {
            condition = tfl_unsqueeze(op, condition, axis);
        }
    }
    return tn_build_select(op->builder, condition, a, b);
}

const tn_tensor* tfl_cast(tfl_op* op) {
    const tn_tensor* x = tfl_raw(op->builder, tfl_input(op, 0));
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
    const tn_tensor* below =
        tn_build_compare(builder, TN_COMPARE_LESS, tfl_unsqueeze(op, x, x->rank), boundaries);
    const tn_tensor* passed =
        tn_build_cast(builder, tn_build_unary(builder, TN_UNARY_NOT, below), TN_I32);
    return tn_build_reduce(builder, TN_REDUCE_SUM, passed, 1U << x->rank, false);
}
