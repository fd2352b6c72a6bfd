/// Quantized arithmetic, exactly as the reference backend does it. The manual's page on numerics
/// has the rules.
#ifndef TENON_NUMERICS_QUANTIZE_H
#define TENON_NUMERICS_QUANTIZE_H

#include <math.h>
#include <tenon/node.h>

/// Inclusive bounds of an integer.
typedef struct tn_range {
    int64_t min;
    int64_t max;
} tn_range;

/// The values of an integer or bool type. Of u64 it holds only those up to `INT64_MAX`.
static inline tn_range tn_dtype_range(tn_dtype dtype) {
    const size_t size = tn_dtype_size(dtype);
    const int64_t max = size ? INT64_MAX >> (64 - 8 * size) : 0;
    tn_range range = {-max - 1, max};
    if (tn_dtype_is_unsigned(dtype) || dtype == TN_BOOL) range.min = 0;
    if (tn_dtype_is_unsigned(dtype) && dtype != TN_U64) range.max = 2 * max + 1;
    if (dtype == TN_BOOL) range.max = 1;
    return range;
}

/// `value` limited to `range`.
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

/// What TN_OP_QUANTIZE gives for one value.
static inline int64_t tn_quantize(float value, float scale, int32_t zero_point, tn_dtype dtype,
                                  tn_rounding rounding) {
    return tn_saturate(tn_round(value / scale, rounding) + zero_point, tn_dtype_range(dtype));
}

/// What TN_OP_DEQUANTIZE gives for one code.
static inline float tn_dequantize(int64_t code, float scale, int32_t zero_point) {
    return (float)(code - zero_point) * scale;
}

/// `value / 2^shift`, with ties away from zero. Both are below 2^62.
static inline int64_t tn_rounding_shift(int64_t value, int32_t shift) {
    const int64_t half = (INT64_C(1) << shift) >> 1;
    return value < 0 ? -((half - value) >> shift) : (value + half) >> shift;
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
    return (int32_t)tn_rounding_shift(high, right);
}

/// TFLite's scaling of a 64-bit accumulator: 48 bits of it by 15 of the mantissa, with ties up.
static inline int64_t tn_fixed_multiply_wide(int64_t value, tn_fixed_multiplier multiplier) {
    const tn_range bits48 = {-(INT64_C(1) << 47), (INT64_C(1) << 47) - 1};
    const int64_t mantissa =
        tn_saturate((multiplier.mantissa + INT64_C(0x8000)) >> 16, tn_dtype_range(TN_I16));
    const int64_t product = tn_saturate(value, bits48) * mantissa;
    const int32_t right = 15 - multiplier.exponent;
    if (right <= 0) return tn_saturate(product, bits48) * (INT64_C(1) << -right);
    return (product + (INT64_C(1) << (right - 1))) >> right;
}

/// Scales an i32 accumulator as `rounding` says. The zero point and the clamp come afterwards.
static inline int64_t tn_rescale(int32_t value, double multiplier, tn_rounding rounding) {
    if (rounding == TN_ROUNDING_FIXED) {
        return tn_fixed_multiply(value, tn_fixed_multiplier_of(multiplier));
    }
    return tn_round((float)value * (float)multiplier, rounding);
}

/// The same for a 64-bit accumulator.
static inline int64_t tn_rescale_wide(int64_t value, double multiplier, tn_rounding rounding) {
    if (rounding == TN_ROUNDING_FIXED) {
        return tn_fixed_multiply_wide(value, tn_fixed_multiplier_of(multiplier));
    }
    return tn_round((float)value * (float)multiplier, rounding);
}

/// The node's multiplier for an output channel.
static inline double tn_multiplier_at(const tn_node* node, int64_t channel) {
    return node->multipliers[node->multiplier_count > 1 ? channel : 0];
}

/// TFLite's quantized ADD and SUB, which bring both operands to a common, finer scale.
typedef struct tn_fixed_sum {
    int32_t left_shift;
    tn_fixed_multiplier a;
    tn_fixed_multiplier b;
    tn_fixed_multiplier y;
} tn_fixed_sum;

/// The scales of such a node.
static inline tn_fixed_sum tn_fixed_sum_of(const tn_node* node) {
    const double a = node->inputs[0]->scale;
    const double b = node->inputs[1]->scale;
    const double common = 2 * fmax(a, b);
    const int32_t left_shift = node->inputs[0]->dtype == TN_I16 ? 15 : 20;
    const tn_fixed_sum sum = {
        left_shift, tn_fixed_multiplier_of(a / common), tn_fixed_multiplier_of(b / common),
        tn_fixed_multiplier_of(common / ldexp(node->outputs[0]->scale, left_shift))};
    return sum;
}

/// `a + sign * b`, of operands less their zero points. The output's zero point comes afterwards.
static inline int32_t tn_fixed_sum_apply(const tn_fixed_sum* sum, int32_t a, int32_t sign,
                                         int32_t b) {
    const int32_t one = INT32_C(1) << sum->left_shift;
    const int32_t total =
        tn_fixed_multiply(a * one, sum->a) + sign * tn_fixed_multiply(b * one, sum->b);
    return tn_fixed_multiply(total, sum->y);
}

/// Whether a quantized mean of `count` elements is computed in fixed point.
static inline bool tn_mean_is_fixed(const tn_node* node, int64_t count) {
    const int64_t limit = INT64_C(1) << 31 >> (8 * tn_dtype_size(node->inputs[0]->dtype));
    return node->rounding == TN_ROUNDING_FIXED && count > 0 && count <= limit;
}

/// What `tn_fixed_multiply` scales such a mean's sum by. Its mantissa may be below 2^30.
static inline tn_fixed_multiplier tn_fixed_mean(const tn_node* node, int64_t count) {
    tn_fixed_multiplier fixed =
        tn_fixed_multiplier_of((double)node->inputs[0]->scale / node->outputs[0]->scale);
    int32_t shift = 0;
    while (count >> (shift + 1) && shift < 31 + fixed.exponent) shift++;
    fixed.mantissa = (int32_t)(fixed.mantissa * (INT64_C(1) << shift) / count);
    fixed.exponent -= shift;
    return fixed;
}

/// `sum / count` with ties away from zero, as the fixed-point average pool divides.
static inline int64_t tn_rounding_divide(int64_t sum, int64_t count) {
    return (sum < 0 ? sum - count / 2 : sum + count / 2) / count;
}

/// The integer weight, up to 2^30, of a code that lies `distance` from its softmax row's extreme.
/// `step` is `fabsf(beta) * scale`.
static inline int32_t tn_softmax_weight(float step, int32_t distance) {
    const float exponent = -(step * (float)distance);
    return (int32_t)tn_round((float)exp((double)exponent) * 0x1p30F, TN_ROUNDING_FLOAT_EVEN);
}

/// The logarithm of a row's total weight over 2^30. It is built from correctly rounded operations,
/// which give the same bits on every device, as no library's `log` does.
static inline float tn_softmax_log_total(int64_t total) {
    float root = (float)total * 0x1p-30F;
    for (int halving = 0; halving < 6; halving++) root = sqrtf(root);
    const float z = (root - 1) / (root + 1);
    return 128 * (z + z * z * z / 3);
}

/// The magnitude of an exponent in fixed point, with `TN_POWER_BITS` fractional bits, up to 256.
#define TN_POWER_BITS 24
static inline int64_t tn_power_exponent(float exponent) {
    return tn_round(ldexpf(fminf(fabsf(exponent), 256), TN_POWER_BITS), TN_ROUNDING_FLOAT_EVEN);
}

/// `pow` from correctly rounded operations, for the same reason: the product of the repeated
/// squares and then of the repeated square roots of `base` that the exponent's bits select.
static inline float tn_power_by_roots(float base, float exponent) {
    const int64_t bits = tn_power_exponent(exponent);
    float power = 1;
    float square = base;
    for (int bit = TN_POWER_BITS; bits >> bit; bit++) {
        if (bits >> bit & 1) power *= square;
        square *= square;
    }
    float root = base;
    for (int bit = TN_POWER_BITS - 1; bit >= 0 && bits % (INT64_C(2) << bit); bit--) {
        root = sqrtf(root);
        if (bits >> bit & 1) power *= root;
    }
    return exponent < 0 ? 1 / power : power;
}

#endif
