/// Transcendental functions and activations on vectors. Each is within a few units in the last
/// place, unless it says otherwise, and is right on NaN and the infinities.
#ifndef TENON_CPU_VECTOR_MATH_H
#define TENON_CPU_VECTOR_MATH_H

#include <float.h>
#include <math.h>
#include <tenon/ops/elementwise.h>

#include "vector.h"

/// The least x whose exp(x) is a normal float, rounded up.
#define VF32_EXP_FLOOR (-87.33F)

/// Floats near this are 1 apart, so adding it rounds, and leaves the integer in the mantissa.
#define VF32_ROUNDER 0x1.8p23F

/// Horner's rule; the highest power's coefficient comes first.
CPU_INLINE vf32 vf32_polynomial(vf32 x, const float* coefficients, size_t count) {
    vf32 sum = vf32_splat(coefficients[0]);
#pragma GCC unroll 16
    for (size_t i = 1; i < count; i++) sum = vf32_fma(sum, x, vf32_splat(coefficients[i]));
    return sum;
}

/// exp(x) = 2^n * (1 + rest).
typedef struct vf32_exp_parts {
    vi32 biased;  ///< n + 127, in the low bits.
    vf32 rest;
} vf32_exp_parts;

CPU_INLINE vf32_exp_parts vf32_exp_split(vf32 x) {
    // A minimax fit of (exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2, to 1.4e-8 of exp(r) - 1.
    static const float fit[] = {0.00138825295F, 0.00836652238F, 0.0416672006F, 0.166665435F,
                                0.49999997F};
    const vf32 rounder = vf32_splat(VF32_ROUNDER + 127);
    const vf32 shifted = vf32_fma(x, vf32_splat(0x1.715476p0F), rounder);
    const vf32 n = vf32_sub(shifted, rounder);
    const vf32 coarse = vf32_fnma(n, vf32_splat(0x1.62e43p-1F), x);
    const vf32 r = vf32_fnma(n, vf32_splat(-0x1.05c61p-29F), coarse);
    const vf32 rest = vf32_fma(vf32_polynomial(r, fit, TN_COUNT(fit)), vf32_mul(r, r), r);
    return (vf32_exp_parts){vf32_bits(shifted), rest};
}

CPU_INLINE vf32 vf32_power_of_two(vi32 biased) {
    return vf32_from_bits(vi32_shift_left(biased, 23));
}

CPU_INLINE vf32 vf32_exp(vf32 x) {
    const vf32_exp_parts parts = vf32_exp_split(vf32_clamp(x, vf32_splat(-105), vf32_splat(89)));
    // 2^n is applied in two halves, which reaches both the subnormals and infinity.
    const vi32 both = vi32_sub(parts.biased, vi32_splat(0x4B400000 - 127));
    const vi32 half = vi32_shift_right(both, 1);
    const vf32 first = vf32_power_of_two(half);
    return vf32_mul(vf32_fma(parts.rest, first, first), vf32_power_of_two(vi32_sub(both, half)));
}

/// exp(x) for x <= 0. What would be subnormal is 0.
CPU_INLINE vf32 vf32_exp_negative(vf32 x) {
    const vf32_exp_parts parts = vf32_exp_split(x);
    const vf32 scale = vf32_power_of_two(parts.biased);
    return vf32_select(vf32_less(x, vf32_splat(VF32_EXP_FLOOR)), vf32_zero(),
                       vf32_fma(parts.rest, scale, scale));
}

/// exp(x) - 1 for x <= 0.
CPU_INLINE vf32 vf32_expm1_negative(vf32 x) {
    const vf32_exp_parts parts = vf32_exp_split(vf32_at_least(x, vf32_splat(-20)));
    const vf32 scale = vf32_power_of_two(parts.biased);
    return vf32_fma(parts.rest, scale, vf32_sub(scale, vf32_splat(1)));
}

/// log(1 + x) for x from -0.3 to 1, as the series of 2 atanh(x / (2 + x)).
CPU_INLINE vf32 vf32_log1p_small(vf32 x) {
    static const float series[] = {2.0F / 15, 2.0F / 13, 2.0F / 11, 2.0F / 9,
                                   2.0F / 7,  2.0F / 5,  2.0F / 3,  2.0F};
    const vf32 s = vf32_div(x, vf32_add(x, vf32_splat(2)));
    return vf32_mul(s, vf32_polynomial(vf32_mul(s, s), series, TN_COUNT(series)));
}

CPU_INLINE vf32 vf32_log(vf32 x) {
    const vmask subnormal = vf32_less(x, vf32_splat(FLT_MIN));
    const vi32 bits = vf32_bits(vf32_select(subnormal, vf32_mul(x, vf32_splat(0x1p23F)), x));
    // x = 2^n * m, with m from sqrt(1/2), whose bits these are, to sqrt(2).
    const vi32 n = vi32_shift_right(vi32_sub(bits, vi32_splat(0x3F3504F3)), 23);
    const vf32 m = vf32_from_bits(vi32_sub(bits, vi32_shift_left(n, 23)));
    const vf32 power =
        vf32_sub(vf32_from_i32(n), vf32_select(subnormal, vf32_splat(23), vf32_zero()));
    vf32 y =
        vf32_fma(power, vf32_splat(0x1.62e43p-1F), vf32_log1p_small(vf32_sub(m, vf32_splat(1))));
    y = vf32_select(vf32_less(x, vf32_splat(INFINITY)), y, x);
    y = vf32_select(vf32_equal(x, vf32_zero()), vf32_splat(-INFINITY), y);
    return vf32_select(vf32_less(x, vf32_zero()), vf32_splat(NAN), y);
}

/// factor * sigmoid(x).
CPU_INLINE vf32 vf32_gate(vf32 factor, vf32 x) {
    // Where exp(-x) is too large for its exponent, the power of two is infinity, and the gate 0.
    const vf32_exp_parts parts =
        vf32_exp_split(vf32_clamp(vf32_neg(x), vf32_splat(-20), vf32_splat(88.5F)));
    const vf32 one = vf32_splat(1);
    return vf32_div(factor,
                    vf32_fma(vf32_add(parts.rest, one), vf32_power_of_two(parts.biased), one));
}

CPU_INLINE vf32 vf32_sigmoid(vf32 x) {
    return vf32_gate(vf32_splat(1), x);
}

CPU_INLINE vf32 vf32_tanh(vf32 x) {
    const vf32 t = vf32_expm1_negative(vf32_mul(vf32_abs(x), vf32_splat(-2)));
    return vf32_with_sign(vf32_abs(vf32_div(t, vf32_add(t, vf32_splat(2)))), x);
}

CPU_INLINE vf32 vf32_erf(vf32 x) {
    // A minimax fit of log(erfc(x)) / x from 0 to 4, to 2.2e-8 of erf(x). Beyond, erf rounds to 1.
    static const float fit[] = {5.70307247e-06F, -8.58149142e-05F, 0.00052188104F,
                                -0.00147399819F, -1.77614456e-05F, 0.0192384459F,
                                -0.102797002F,   -0.636617839F,    -1.12837923F};
    const vf32 size = vf32_at_most(vf32_abs(x), vf32_splat(4));
    const vf32 log_erfc = vf32_mul(size, vf32_polynomial(size, fit, TN_COUNT(fit)));
    return vf32_with_sign(vf32_abs(vf32_expm1_negative(log_erfc)), x);
}

/// sin(x), or cos(x). The C library takes the angles that three floats of pi cannot reduce.
CPU_INLINE vf32 vf32_sine(vf32 x, bool is_cosine) {
    // Taylor's series of (sin(r) - r) / r^3 in r^2, to 7e-10 of sin(r) for |r| <= pi / 2.
    static const float series[] = {1.0F / 6227020800.0F, -1.0F / 39916800, 1.0F / 362880,
                                   -1.0F / 5040,         1.0F / 120,       -1.0F / 6};
    const vf32 size = vf32_abs(x);
    const vf32 offset = vf32_splat(is_cosine ? 0.5F : 0);
    const vf32 rounder = vf32_splat(VF32_ROUNDER);
    const vf32 shifted = vf32_add(vf32_fma(size, vf32_splat((float)M_1_PI), offset), rounder);
    const vf32 n = vf32_sub(vf32_sub(shifted, rounder), offset);
    vf32 r = vf32_fnma(n, vf32_splat(0x1.921fb6p1F), size);
    r = vf32_fnma(n, vf32_splat(-0x1.777a5cp-24F), r);
    r = vf32_fnma(n, vf32_splat(-0x1.ee59dap-49F), r);
    const vf32 square = vf32_mul(r, r);
    const vf32 y =
        vf32_fma(vf32_mul(r, square), vf32_polynomial(square, series, TN_COUNT(series)), r);
    // Each half turn changes the sign.
    const vi32 one = vf32_bits(is_cosine ? vf32_splat(1) : vf32_with_sign(vf32_splat(1), x));
    const vf32 result =
        vf32_mul(y, vf32_from_bits(vi32_add(one, vi32_shift_left(vf32_bits(shifted), 31))));
    if (!vmask_any(vf32_less(vf32_splat(0x1p17F), size))) return result;
    float angles[VF32_LANES];
    float lanes[VF32_LANES];
    vf32_store(angles, x);
    vf32_store(lanes, result);
    for (size_t i = 0; i < VF32_LANES; i++) {
        if (fabsf(angles[i]) > 0x1p17F) lanes[i] = is_cosine ? cosf(angles[i]) : sinf(angles[i]);
    }
    return vf32_load(lanes);
}

/// max(x, 0) - |x| * Q(|x|), where Q is the normal distribution's tail. It is within 2e-7 * |x|,
/// so the far negative side is not accurate relative to itself.
CPU_INLINE vf32 vf32_gelu(vf32 x) {
    // Minimax fits of log2(2 Q(a)) / a from 0 to 5.7, to 7.3e-8 of Q; and of 2^r for |r| <= 1/2.
    static const float tail[] = {4.38967982e-06F, -2.05327506e-05F, -0.000522777438F,
                                 0.00753259612F,  -0.0527858473F,   -0.459127814F,
                                 -1.15111232F};
    static const float power[] = {0.00132647424F, 0.00967151765F, 0.0555073358F,
                                  0.240222424F,   0.693147004F,   1};
    const vf32 slope =
        vf32_polynomial(vf32_at_most(vf32_abs(x), vf32_splat(5.7F)), tail, TN_COUNT(tail));
    // Past the fit the exponent keeps falling, until just short of the subnormals.
    const vf32 size = vf32_at_most(vf32_abs(x), vf32_splat(24));
    const vf32 rounder = vf32_splat(VF32_ROUNDER + 126);
    const vf32 shifted = vf32_fma(size, slope, rounder);
    const vf32 r = vf32_fma(size, slope, vf32_sub(rounder, shifted));
    const vf32 scale = vf32_mul(size, vf32_power_of_two(vf32_bits(shifted)));
    const vf32 step = vf32_select(vf32_less(x, vf32_zero()), vf32_zero(), vf32_splat(1));
    return vf32_fnma(scale, vf32_polynomial(r, power, TN_COUNT(power)), vf32_mul(x, step));
}

/// (1 + tanh(u)) / 2 is sigmoid(2 u).
CPU_INLINE vf32 vf32_gelu_tanh(vf32 x) {
    const float linear = (float)(2 * M_2_SQRTPI * M_SQRT1_2);
    const vf32 slope = vf32_fma(vf32_mul(x, x), vf32_splat(linear * 0.044715F), vf32_splat(linear));
    return vf32_gate(x, vf32_mul(x, slope));
}

CPU_INLINE vf32 vf32_hard_sigmoid(vf32 x, vf32 alpha, vf32 beta) {
    return vf32_clamp(vf32_fma(x, alpha, beta), vf32_zero(), vf32_splat(1));
}

CPU_INLINE vf32 vf32_softplus(vf32 x) {
    const vf32 excess = vf32_log1p_small(vf32_exp_negative(vf32_neg(vf32_abs(x))));
    return vf32_add(vf32_at_least(x, vf32_zero()), excess);
}

/// Applies a TN_ACTIVATION_ kind.
CPU_INLINE vf32 vf32_activate(int32_t kind, vf32 x, vf32 alpha, vf32 beta) {
    const vmask negative = vf32_less(x, vf32_zero());
    switch (kind) {
        case TN_ACTIVATION_LINEAR: return vf32_fma(x, alpha, beta);
        case TN_ACTIVATION_LEAKY_RELU: return vf32_select(negative, vf32_mul(x, alpha), x);
        case TN_ACTIVATION_ELU:
            return vf32_select(negative, vf32_mul(vf32_expm1_negative(x), alpha), x);
        case TN_ACTIVATION_SOFTPLUS: return vf32_softplus(x);
        case TN_ACTIVATION_SQUARE: return vf32_mul(x, x);
        case TN_ACTIVATION_HARD_SIGMOID: return vf32_hard_sigmoid(x, alpha, beta);
        case TN_ACTIVATION_HARD_SWISH:
            return vf32_mul(x, vf32_hard_sigmoid(x, vf32_splat(1.0F / 6), vf32_splat(0.5F)));
        case TN_ACTIVATION_GELU: return vf32_gelu(x);
        case TN_ACTIVATION_GELU_TANH: return vf32_gelu_tanh(x);
        default: return vf32_gate(x, x);
    }
}

#endif
