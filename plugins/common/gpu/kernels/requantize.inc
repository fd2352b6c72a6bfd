// From sums and real numbers to codes, as docs/numerics.md has it and without 64-bit integers. The
// kernel has `y` among its parameters.
#ifndef REQUANTIZE_INC
#define REQUANTIZE_INC
#include "codes.inc"
#include "functions.inc"
#include "lanes.inc"

#define SCALING (PROMISED_SCALING != 0 ? PROMISED_SCALING : parameters.y[Y_SCALING])
// An 8-bit layer gives bytes, or its sums as they are.
#define LAYER_Y_TYPE (SCALING == SCALING_NONE ? TYPE_I32 : TYPE_U8)

#ifndef nearest_ivec
#define nearest_ivec(x) to_ivec(round_even(x))
#endif

#ifndef rounded_high_product
// (a * b + 2^30) >> 31.
FUNCTION ivec rounded_high_product(ivec a, ivec b) {
    ivec result = isplat(0);
    UNROLL for (int i = 0; i < LANES; i++) {
        const uint high = uint(high_product(ilane(a, i), ilane(b, i)));
        const uint low = uint(ilane(a, i)) * uint(ilane(b, i));
        result = with_ilane(result, i, int(2u * high + (((low >> 30) + 1u) >> 1)));
    }
    return result;
}
#endif

// Ties go away from zero.
FUNCTION ivec rounding_shift(ivec x, ivec shift) {
    const ivec mask = ~(isplat(-1) << shift);
    const ivec threshold = (mask >> 1) - (x >> 31);
    return (x >> shift) - ((threshold - (x & mask)) >> 31);
}

FUNCTION ivec saturating_shift(ivec x, ivec shift) {
    const ivec most = isplat(0x7fffffff) >> shift;
    const ivec overflows = (most - max(x, most)) >> 31;
    return (clamp(x, ~most, most) << shift) | (overflows & 0x7fffffff);
}

// As tn_fixed_multiply, for exponents up to 0.
FUNCTION ivec fixed_multiply(ivec x, ivec mantissa, ivec exponent) {
    return rounding_shift(rounded_high_product(x, mantissa), -exponent);
}

// `x` is not NaN. Beyond 2^20, every code saturates.
FUNCTION ivec rounded_as(int scaling, vec x) {
    const vec bounded = limited(x, -1048576.0f, 1048576.0f);
    if (scaling == SCALING_FLOAT) return nearest_ivec(bounded);
    const ivec whole = to_ivec(bounded);
    return whole + to_ivec((bounded - to_vec(whole)) * 2.0f);
}

FUNCTION ivec saturated(ivec centred, int lowest, int highest) {
    return min(max(centred, isplat(lowest)), isplat(highest));
}

// The centred code of a real number, before it is saturated.
FUNCTION ivec quantized_as(CONTEXT int scaling, vec x, vec scale) {
    EXACT vec steps = quotients(x, scale);
    return rounded_as(scaling, pick(is_nan(steps), splat(0.0f), steps));
}

// The same of a sum. With SCALING_FLOAT, `multiplier` has the bits of an f32.
FUNCTION ivec scaled_as(int scaling, ivec sum, ivec multiplier, ivec exponent) {
    if (scaling == SCALING_FLOAT) {
        EXACT vec scaled = to_vec(sum) * bits_vec(multiplier);
        sum = rounded_as(SCALING_FLOAT, scaled);
    } else if (scaling != SCALING_NONE) {
        if (scaling == SCALING_AMPLIFYING) sum = saturating_shift(sum, max(exponent, isplat(0)));
        sum = fixed_multiply(sum, multiplier, min(exponent, isplat(0)));
    }
    return sum;
}

// The rest are for the kernel's own `y`.
FUNCTION ivec rounded(CONTEXT vec x) {
    return rounded_as(SCALING, x);
}

FUNCTION ivec to_code(CONTEXT ivec centred) {
    return saturated(centred, parameters.y[Y_LOWEST], parameters.y[Y_HIGHEST]) +
           parameters.y[Y_ZERO];
}

FUNCTION ivec quantized(CONTEXT vec x, vec scale) {
    return quantized_as(PASS SCALING, x, scale);
}

FUNCTION ivec requantized(CONTEXT ivec sum, ivec multiplier, ivec exponent) {
    return to_code(PASS scaled_as(SCALING, sum, multiplier, exponent));
}

#endif
