/// Single elements of a type that is known only at run time, and conversions between types.
#ifndef TENON_KIT_ELEMENTS_H
#define TENON_KIT_ELEMENTS_H

#include <tenon/kit/half.h>
#include <tenon/numerics/quantize.h>

/// The stored value of an integer or bool element. A u64 keeps its bits, so it may be negative.
static inline int64_t tn_get_integer(tn_dtype dtype, const void* data, size_t index) {
    switch (dtype) {
        case TN_U64:
        case TN_I64: return ((const int64_t*)data)[index];
        case TN_U32: return ((const uint32_t*)data)[index];
        case TN_U16: return ((const uint16_t*)data)[index];
        case TN_I32: return ((const int32_t*)data)[index];
        case TN_I16: return ((const int16_t*)data)[index];
        case TN_I8: return ((const int8_t*)data)[index];
        case TN_BOOL: return ((const uint8_t*)data)[index] != 0;
        default: return ((const uint8_t*)data)[index];
    }
}

/// Stores the low bits of `value`.
static inline void tn_set_integer(tn_dtype dtype, void* data, size_t index, int64_t value) {
    switch (dtype) {
        case TN_U64:
        case TN_I64: ((int64_t*)data)[index] = value; break;
        case TN_U32:
        case TN_I32: ((int32_t*)data)[index] = (int32_t)value; break;
        case TN_U16:
        case TN_I16: ((int16_t*)data)[index] = (int16_t)value; break;
        default: ((uint8_t*)data)[index] = (uint8_t)value; break;
    }
}

/// An element of one of the float types. An f64 is rounded; `tn_get_real` keeps all of it.
static inline float tn_get_float(tn_dtype dtype, const void* data, size_t index) {
    if (dtype == TN_F32) return ((const float*)data)[index];
    if (dtype == TN_F64) return (float)((const double*)data)[index];
    const uint16_t half = ((const uint16_t*)data)[index];
    return dtype == TN_F16 ? tn_f16_to_f32(half) : tn_bf16_to_f32(half);
}

/// The number that an element of `tensor`, whose elements are at `data`, stands for.
static inline double tn_get_real(const tn_tensor* tensor, const void* data, size_t index) {
    if (tensor->dtype == TN_F64) return ((const double*)data)[index];
    if (tensor->dtype == TN_U64) return (double)((const uint64_t*)data)[index];
    if (tn_dtype_is_float(tensor->dtype)) return tn_get_float(tensor->dtype, data, index);
    const int64_t raw = tn_get_integer(tensor->dtype, data, index);
    if (!tn_is_quantized(tensor)) return (double)raw;
    int64_t channel = 0;
    if (tensor->channel_scales) {
        const uint32_t axis = (uint32_t)tensor->channel_axis;
        channel =
            (int64_t)index / tn_dims_product(tensor, axis + 1, tensor->rank) % tensor->dims[axis];
    }
    const int64_t centred = (int64_t)((uint64_t)raw - (uint64_t)tn_zero_point_at(tensor, channel));
    return (float)centred * tn_scale_at(tensor, channel);
}

/// `value` wrapped to an integer type.
static inline int64_t tn_wrap(int64_t value, tn_dtype dtype) {
    switch (dtype) {
        case TN_I32: return (int32_t)value;
        case TN_I16: return (int16_t)value;
        case TN_I8: return (int8_t)value;
        case TN_U32: return (uint32_t)value;
        case TN_U16: return (uint16_t)value;
        case TN_U8: return (uint8_t)value;
        case TN_BOOL: return value != 0;
        default: return value;
    }
}

/// `value` toward zero, saturated; NaN gives 0.
static inline int64_t tn_truncate(double value) {
    if (value >= 0x1p63) return INT64_MAX;
    if (value <= -0x1p63) return INT64_MIN;
    return isnan(value) ? 0 : (int64_t)value;
}

/// What TN_OP_CAST makes of `value` in an integer or bool type, as `tn_get_integer` would give it.
static inline int64_t tn_truncate_to(double value, tn_dtype dtype) {
    if (dtype == TN_BOOL) return value != 0;
    if (dtype == TN_U64 && value >= 0x1p63) return value < 0x1p64 ? (int64_t)(uint64_t)value : -1;
    return tn_saturate(tn_truncate(value), tn_dtype_range(dtype));
}

/// A key that orders as the stored integer `value` of this type does.
static inline int64_t tn_integer_key(int64_t value, tn_dtype dtype) {
    return dtype == TN_U64 ? value ^ INT64_MIN : value;
}

/// The 16-bit float of type `dtype` that is nearest to `value`.
static inline uint16_t tn_round_to_half(double value, tn_dtype dtype) {
    // Going through the nearest f32 would round twice. The neighbour whose last bit is odd keeps
    // the fact that `value` was no tie.
    const float nearest = (float)value;
    uint32_t bits = tn_f32_bits(nearest);
    if (isfinite(nearest) && nearest != value && !(bits & 1U)) {
        bits = fabs(value) > fabsf(nearest) ? bits + 1 : bits - 1;
    }
    const float odd = tn_f32_from_bits(bits);
    return dtype == TN_F16 ? tn_f32_to_f16(odd) : tn_f32_to_bf16(odd);
}

/// A double that rounds to every narrower float as `value` does. Beyond 2^53 the low bits that it
/// cannot hold are gathered in one, so that they still break ties.
static inline double tn_double_for_rounding(int64_t value) {
    const int64_t exact = INT64_C(1) << 53;
    const int64_t low_bits = 0x7FF;
    if ((value >= -exact && value <= exact) || !(value & low_bits)) return (double)value;
    return (double)((value & ~low_bits) | (low_bits + 1));
}

/// A double that rounds to the float type `to` as the stored integer `value` of type `from` does.
static inline double tn_integer_to_real(int64_t value, tn_dtype from, tn_dtype to) {
    if (from != TN_U64 || value >= 0) {
        return to == TN_F64 ? (double)value : tn_double_for_rounding(value);
    }
    const uint64_t bits = (uint64_t)value;
    if (to == TN_F64) return (double)bits;
    return 2 * tn_double_for_rounding((int64_t)(bits >> 1 | (bits & 1U)));
}

/// Stores `value` as an element of one of the float types, rounded once.
static inline void tn_set_float(tn_dtype dtype, void* data, size_t index, double value) {
    if (dtype == TN_F32) {
        ((float*)data)[index] = (float)value;
    } else if (dtype == TN_F64) {
        ((double*)data)[index] = value;
    } else {
        ((uint16_t*)data)[index] = tn_round_to_half(value, dtype);
    }
}

#endif
