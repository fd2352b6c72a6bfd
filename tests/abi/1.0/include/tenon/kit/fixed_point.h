/// The 16-bit fixed-point sigmoid and tanh of the integer LSTMs. They round at the same places as
/// gemmlowp's, because a recurrent layer amplifies any difference.
#ifndef TENON_KIT_FIXED_POINT_H
#define TENON_KIT_FIXED_POINT_H

#include <tenon/numerics/quantize.h>

static inline int32_t tn_saturate_i16(int64_t value) {
    return (int32_t)tn_saturate(value, tn_dtype_range(TN_I16));
}

/// `a * b / 2^15` of 16-bit values, with ties up.
static inline int32_t tn_q15_multiply(int32_t a, int32_t b) {
    return tn_saturate_i16((a * b + (1 << 14)) >> 15);
}

/// exp(x) for x from -1/4 up to 0, by the Taylor series around -1/8. Both have 15 fraction bits.
static inline int32_t tn_private_q15_exp_near_zero(int32_t x) {
    const int32_t exp_of_centre = 28918;
    const int32_t one_third = 10923;
    const int32_t d = x + (1 << 12);
    const int32_t d2 = tn_q15_multiply(d, d);
    const int32_t d3 = tn_q15_multiply(d2, d);
    const int32_t quarter_d4 = (int32_t)tn_rounding_shift(tn_q15_multiply(d2, d2), 2);
    const int32_t tail =
        (int32_t)tn_rounding_shift(tn_q15_multiply(quarter_d4 + d3, one_third) + d2, 1);
    return tn_saturate_i16(exp_of_centre + tn_q15_multiply(exp_of_centre, d + tail));
}

/// exp(x) with 15 fraction bits, for a negative x with `fraction_bits`, which is 8 to 15.
static inline int32_t tn_private_q15_exp(int32_t x, int32_t fraction_bits) {
    // exp(-1/4), exp(-1/2), exp(-1) and so on. From exp(-16) they round to 0.
    static const int32_t factors[] = {25520, 19875, 12055, 4435, 600, 11};
    const int32_t quarter = 1 << (fraction_bits - 2);
    const int32_t rest = (x & (quarter - 1)) - quarter;
    const int32_t quarters = (rest - x) / quarter;
    int32_t result = tn_private_q15_exp_near_zero(rest * (1 << (15 - fraction_bits)));
    for (size_t bit = 0; bit < TN_COUNT(factors); bit++) {
        if (quarters >> bit & 1) result = tn_q15_multiply(result, factors[bit]);
    }
    return quarters >> TN_COUNT(factors) ? 0 : result;
}

/// 2 / (1 + x) with 13 fraction bits, for an x from 0 to 1 with 15, by Newton's method.
static inline int32_t tn_private_q13_two_over_one_plus(int32_t x) {
    const int32_t half_divisor = (x + INT16_MAX + 1) / 2;
    int32_t estimate = 23130 + tn_q15_multiply(half_divisor, -15420);  // 48/17 and -32/17.
    for (int step = 0; step < 3; step++) {
        const int32_t error = (1 << 13) - tn_q15_multiply(half_divisor, estimate);
        estimate += 4 * tn_q15_multiply(estimate, error);
    }
    return estimate;
}

/// The 16-bit `x` has `fraction_bits`, which is 9 to 15; the result has 15.
static inline int32_t tn_fixed_sigmoid(int32_t x, int32_t fraction_bits) {
    if (x == 0) return 1 << 14;
    const int32_t decay = tn_private_q15_exp(x < 0 ? x : -x, fraction_bits);
    const int32_t positive = tn_saturate_i16(2 * tn_private_q13_two_over_one_plus(decay));
    return x < 0 ? INT16_MAX - positive : positive;
}

/// The 16-bit `x` has `fraction_bits`, which is 9 to 15; the result has 15.
static inline int32_t tn_fixed_tanh(int32_t x, int32_t fraction_bits) {
    if (x == 0) return 0;
    const int32_t decay = tn_private_q15_exp(x < 0 ? x : -x, fraction_bits - 1);
    const int32_t positive =
        tn_saturate_i16(4 * (tn_private_q13_two_over_one_plus(decay) - (1 << 13)));
    return x < 0 ? -positive : positive;
}

/// The p of the power of two, 2^-p, that is nearest to `scale`.
static inline int32_t tn_fraction_bits(float scale) {
    return (int32_t)-lroundf(log2f(scale));
}

#endif
