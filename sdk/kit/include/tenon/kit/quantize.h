/// Quantized arithmetic, exactly as the reference backend does it.
#ifndef TENON_KIT_QUANTIZE_H
#define TENON_KIT_QUANTIZE_H

#include <math.h>
#include <tenon/node.h>

/// Inclusive bounds of an integer.
typedef struct tn_range {
    int64_t min;
    int64_t max;
} tn_range;

/// The values of an integer or bool type.
static inline tn_range tn_dtype_range(tn_dtype dtype) {
    const int64_t max = (int64_t)(UINT64_MAX >> (65 - 8 * tn_dtype_size(dtype)));
    tn_range range = {-max - 1, max};
    if (dtype == TN_U8 || dtype == TN_BOOL) {
        range.min = 0;
        range.max = dtype == TN_U8 ? UINT8_MAX : 1;
    }
    return range;
}

static inline int64_t tn_saturate(int64_t value, tn_range range) {
    if (value < range.min) return range.min;
    return value > range.max ? range.max : value;
}

/// Rounds `value` as `rounding` says, saturating at 2^62; NaN gives 0.
static inline int64_t tn_round(float value, tn_rounding rounding) {
    if (isnan(value)) return 0;
    const float bounded = fminf(fmaxf(value, -0x1p62F), 0x1p62F);
    return (int64_t)(rounding == TN_ROUNDING_FIXED ? roundf(bounded) : nearbyintf(bounded));
}

static inline int64_t tn_quantize(float value, float scale, int32_t zero_point, tn_dtype dtype,
                                  tn_rounding rounding) {
    return tn_saturate(tn_round(value / scale, rounding) + zero_point, tn_dtype_range(dtype));
}

/// The raw values that a node's integer output 0 may take, given its type and clamp.
static inline tn_range tn_output_range(const tn_node* node) {
    const tn_tensor* y = node->outputs[0];
    tn_range range = tn_dtype_range(y->dtype);
    if (!node->has_clamp) return range;
    const float scale = tn_scale_at(y, 0);
    if (!isinf(node->clamp_min)) {
        range.min = tn_quantize(node->clamp_min, scale, y->zero_point, y->dtype, node->rounding);
    }
    if (!isinf(node->clamp_max)) {
        range.max = tn_quantize(node->clamp_max, scale, y->zero_point, y->dtype, node->rounding);
    }
    return range;
}

/// A multiplier in fixed point: `mantissa * 2^(exponent - 31)`.
typedef struct tn_fixed_multiplier {
    int32_t mantissa;  ///< 0, or of a magnitude from 2^30 to 2^31 - 1.
    int32_t exponent;  ///< -31 to 30.
} tn_fixed_multiplier;

/// Multipliers too small for the exponent become 0, and those too large saturate.
static inline tn_fixed_multiplier tn_fixed_multiplier_of(double multiplier) {
    int exponent = 0;
    int64_t mantissa = llround(frexp(multiplier, &exponent) * 0x1p31);
    if (mantissa == INT64_C(1) << 31 || mantissa == -(INT64_C(1) << 31)) {
        mantissa /= 2;
        exponent++;
    }
    tn_fixed_multiplier fixed = {(int32_t)mantissa, exponent};
    if (exponent < -31) {
        fixed.mantissa = 0;
        fixed.exponent = 0;
    } else if (exponent > 30) {
        fixed.mantissa = mantissa < 0 ? -INT32_MAX : INT32_MAX;
        fixed.exponent = 30;
    }
    return fixed;
}

/// TFLite's scaling, which rounds twice: a saturating left shift, the high half of the doubled
/// product with ties up, then a right shift with ties away from zero.
static inline int32_t tn_fixed_multiply(int32_t value, tn_fixed_multiplier multiplier) {
    const int32_t left = multiplier.exponent > 0 ? multiplier.exponent : 0;
    const int32_t right = left - multiplier.exponent;
    const int64_t shifted = tn_saturate(value * (INT64_C(1) << left), tn_dtype_range(TN_I32));
    const int64_t high = (shifted * multiplier.mantissa + (INT64_C(1) << 30)) >> 31;
    const int64_t half = (INT64_C(1) << right) >> 1;
    return (int32_t)(high < 0 ? -((half - high) >> right) : (high + half) >> right);
}

/// Scales an i32 accumulator as `rounding` says. The zero point and the clamp come afterwards.
static inline int64_t tn_rescale(int32_t value, double multiplier, tn_rounding rounding) {
    if (rounding == TN_ROUNDING_FIXED) {
        return tn_fixed_multiply(value, tn_fixed_multiplier_of(multiplier));
    }
    return tn_round((float)value * (float)multiplier, rounding);
}

/// The node's multiplier for an output channel.
static inline double tn_multiplier_at(const tn_node* node, int64_t channel) {
    return node->multipliers[node->multiplier_count > 1 ? channel : 0];
}

#endif
