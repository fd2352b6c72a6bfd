// Ops that change a tensor's type or quantization.
#include <tenon/numerics/quantize.h>

#include "builtins.h"

static bool is_complex(fb_table tensor) {
    return fb_byte(tensor, TENSOR_TYPE) == TFL_TYPE_COMPLEX;
}

const tn_tensor* tfl_cast(tfl_op* op) {
    tn_builder* builder = op->builder;
    const tn_tensor* x = reader_raw(builder, tfl_input(op, 0));
    const tn_dtype dtype = tfl_output_type(op, 0).dtype;
    const bool to_complex = is_complex(tfl_output_entry(op, 0));
    if (is_complex(tfl_input_entry(op, 0))) {
        if (to_complex) return x;
        x = tfl_real_part(builder, x);
    }
    if (to_complex) return tfl_as_complex(builder, tn_build_cast(builder, x, TN_F32));
    // Such an output saturates, which an integer that had wrapped to a byte would not.
    if (tfl_packed_bits(tfl_output_entry(op, 0))) x = tn_build_cast(builder, x, TN_F32);
    if (tn_dtype_is_float(x->dtype) && !tn_dtype_is_float(dtype) && dtype != TN_BOOL) {
        // TFLite saturates NaN to the largest integer.
        x = tfl_extreme(builder, false, x, tn_build_scalar(builder, x->dtype, INFINITY));
    }
    return tn_build_cast(builder, x, dtype);
}

static tn_dtype integer_of_size(size_t bytes) {
    static const tn_dtype types[] = {[1] = TN_I8, [2] = TN_I16, [4] = TN_I32, [8] = TN_I64};
    return types[bytes];
}

/// Where each of the `count` parts of a `wide` integer starts, in bits, the lowest first.
static const tn_tensor* part_offsets(tn_builder* builder, tn_dtype wide, int64_t count) {
    const double bits = 8 * (double)tn_dtype_size(wide) / (double)count;
    return tn_build_binary_scalar(builder, TN_BINARY_MUL, reader_ramp(builder, wide, count, 0, 1),
                                  bits);
}

/// Each element of `x` as its `count` parts of type `narrow`, along a new last axis.
static const tn_tensor* split_bits(tn_builder* builder, const tn_tensor* x, tn_dtype narrow,
                                   int64_t count) {
    const tn_tensor* shifted =
        tn_build_binary(builder, TN_BINARY_SHIFT_RIGHT, reader_insert_axis(builder, x, x->rank),
                        part_offsets(builder, x->dtype, count));
    return tn_build_cast(builder, shifted, narrow);
}

/// The `count` parts along the last axis of `x` as one `wide` element.
static const tn_tensor* join_bits(tfl_op* op, const tn_tensor* x, tn_dtype wide, int64_t count) {
    tn_builder* builder = op->builder;
    if (x->rank == 0 || !tn_size_equals(builder, tn_tensor_channels(x), count)) {
        return tfl_reject(op, "the last axis must have the %lld parts of an output element",
                          (long long)count);
    }
    const double mask = ldexp(1, (int)(8 * tn_dtype_size(x->dtype))) - 1;
    const tn_tensor* parts =
        tn_build_binary_scalar(builder, TN_BINARY_AND, tn_build_cast(builder, x, wide), mask);
    parts =
        tn_build_binary(builder, TN_BINARY_SHIFT_LEFT, parts, part_offsets(builder, wide, count));
    return tn_build_reduce(builder, TN_REDUCE_SUM, parts, 1U << (x->rank - 1), false);
}

const tn_tensor* tfl_bitcast(tfl_op* op) {
    tn_builder* builder = op->builder;
    const tn_tensor* x = tfl_input(op, 0);
    const tn_tensor y = tfl_output_type(op, 0);
    if (y.dtype == TN_BOOL || tfl_packed_bits(tfl_input_entry(op, 0)) ||
        tfl_packed_bits(tfl_output_entry(op, 0))) {
        return tfl_refuse(op, "to BOOL, and from or to a type under 8 bits, is not supported");
    }
    const size_t from = tn_dtype_size(x->dtype);
    const size_t to = tn_dtype_size(y.dtype);
    if (from && to && from != to) {
        const tn_tensor bits = tn_tensor_of(integer_of_size(from), 0, NULL);
        x = tfl_relabel(builder, x, &bits);
        x = from > to ? split_bits(builder, x, integer_of_size(to), (int64_t)(from / to))
                      : join_bits(op, x, integer_of_size(to), (int64_t)(to / from));
    }
    return tfl_relabel(builder, x, &y);
}

/// `type`, with the scale and zero point of `tensor` if it is i32. Only QUANTIZE reads those.
static tn_tensor with_wide_quantization(const tn_tensor* type, fb_table tensor) {
    tn_tensor result = *type;
    const fb_table quantization = fb_child(tensor, TENSOR_QUANTIZATION);
    const fb_vector scales = fb_list(quantization, QUANTIZATION_SCALES, 4);
    const fb_vector zero_points = fb_list(quantization, QUANTIZATION_ZERO_POINTS, 8);
    if (type->dtype != TN_I32 || scales.count != 1) return result;
    result.scale = fb_float_at(scales, 0);
    result.zero_point = zero_points.count ? (int32_t)fb_int_at(zero_points, 0) : 0;
    return result;
}

const tn_tensor* tfl_quantize(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    if (tn_dtype_is_float(x->dtype)) return tfl_simple_result(op, TN_OP_QUANTIZE, NULL, x);
    const tn_tensor declared = tfl_output_type(op, 0);
    const tn_tensor from = with_wide_quantization(x, tfl_input_entry(op, 0));
    const tn_tensor to = with_wide_quantization(&declared, tfl_output_entry(op, 0));
    if (from.scale == 0 || to.scale == 0) {
        return tfl_refuse(op, "from %s to %s; both must be of up to 32 bits, with one scale",
                          tn_dtype_name(from.dtype), tn_dtype_name(to.dtype));
    }
    x = tfl_relabel(op->builder, x, &from);
    return tfl_rescale(op->builder, x, (double)from.scale / to.scale, &to);
}

const tn_tensor* tfl_dequantize(tfl_op* op) {
    const tn_tensor* x = tfl_input(op, 0);
    if (!tn_is_quantized(x) && !tn_dtype_is_float(x->dtype)) {
        return tfl_reject(op, "its %s input has no scale", tn_dtype_name(x->dtype));
    }
    const tn_tensor* real = tfl_real(op->builder, x);
    const tn_dtype declared = tfl_output_type(op, 0).dtype;
    if (tn_dtype_is_float(declared)) real = tn_build_cast(op->builder, real, declared);
    // A product or a lookup that follows can then keep the weights packed.
    tfl_set_output_value(op, 0, (tfl_value){real, .blocks = tfl_input_value(op, 0).blocks});
    return NULL;
}

const tn_tensor* tfl_fake_quant(tfl_op* op) {
    enum { MIN, MAX, NUM_BITS, NARROW_RANGE };
    tn_builder* builder = op->builder;
    const fb_table options = op->source.options;
    const tn_fake_quantize_desc desc = {
        .struct_size = sizeof desc,
        .min = fb_float(options, MIN),
        .max = fb_float(options, MAX),
        .bits = fb_int(options, NUM_BITS),
        .narrow_range = fb_byte(options, NARROW_RANGE) != 0,
    };
    // TFLite's clamp makes NaN the lowest level.
    const tn_tensor* x = tfl_input(op, 0);
    if (!tn_dtype_is_float(x->dtype)) return tfl_refuse(op, "integer inputs are not supported");
    x = tfl_extreme(builder, true, x, tn_build_scalar(builder, x->dtype, -INFINITY));
    return tfl_simple_result(op, TN_OP_FAKE_QUANTIZE, &desc, x);
}
