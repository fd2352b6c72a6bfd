/// The reference backend's arithmetic, where TOSA's operators fall short of it.
#include "ops/steps.h"

static bool fits(int64_t min, int64_t max) {
    return tosa_range_within((tn_range){min, max}, tn_dtype_range(TN_I32));
}

static tosa_value low_half(tosa_graph* g, tosa_value x) {
    return tosa_with(g, TOSA_BITWISE_AND, x, 0xFFFF);
}

static tosa_value high_half(tosa_graph* g, tosa_value x) {
    return tosa_with(g, TOSA_ARITHMETIC_RIGHT_SHIFT, x, 16);
}

/// The low 32 bits of `high * 2^16 + low`, where `low` may carry or borrow.
static tosa_value from_halves(tosa_graph* g, tosa_value high, tosa_value low) {
    high = tosa_binary(g, TOSA_ADD, high, high_half(g, low));
    high = tosa_with(g, TOSA_LOGICAL_LEFT_SHIFT, high, 16);
    return tosa_binary(g, TOSA_BITWISE_OR, high, low_half(g, low));
}

/// A sum or difference that wraps, from the halves, which cannot overflow.
static tosa_value by_halves(tosa_graph* g, tosa_op op, tosa_value a, tosa_value b) {
    const tosa_value high = tosa_binary(g, op, high_half(g, a), high_half(g, b));
    return from_halves(g, high, tosa_binary(g, op, low_half(g, a), low_half(g, b)));
}

tosa_value tosa_add(tosa_graph* g, tosa_value a, tosa_value b) {
    const bool safe =
        a.dtype == TN_F32 || fits(a.range.min + b.range.min, a.range.max + b.range.max);
    return safe ? tosa_binary(g, TOSA_ADD, a, b) : by_halves(g, TOSA_ADD, a, b);
}

tosa_value tosa_sub(tosa_graph* g, tosa_value a, tosa_value b) {
    const bool safe =
        a.dtype == TN_F32 || fits(a.range.min - b.range.max, a.range.max - b.range.min);
    return safe ? tosa_binary(g, TOSA_SUB, a, b) : by_halves(g, TOSA_SUB, a, b);
}

tosa_value tosa_mul(tosa_graph* g, tosa_value a, tosa_value b) {
    return tosa_binary(g, TOSA_MUL, a, b);
}

tosa_value tosa_plus(tosa_graph* g, tosa_value x, double number) {
    return number == 0 ? x : tosa_add(g, x, tosa_like(g, x, number));
}

tosa_value tosa_times(tosa_graph* g, tosa_value x, double number) {
    return number == 1 ? x : tosa_with(g, TOSA_MUL, x, number);
}

tosa_value tosa_negate(tosa_graph* g, tosa_value x) {
    if (x.dtype != TN_F32) return tosa_times(g, x, -1);
    const tosa_value zero_point = tosa_scalar(g, TN_F32, 0);
    return TOSA_OPERATOR(g, TOSA_NEGATE, 0, x, x, zero_point, zero_point);
}

tosa_value tosa_is_negative(tosa_graph* g, tosa_value x) {
    return tosa_binary(g, TOSA_GREATER, tosa_like(g, x, 0), x);
}

tosa_value tosa_sum(tosa_graph* g, tosa_value x, uint32_t axis) {
    enum { MOST_HALVES = 1 << 15 };
    const int64_t terms = tosa_extent(x.shape, axis, axis + 1);
    if (x.dtype == TN_F32 || fits(x.range.min * terms, x.range.max * terms)) {
        return tosa_reduce(g, TOSA_REDUCE_SUM, x, axis);
    }
    if (terms > MOST_HALVES) {
        return tosa_refuse(g, "a sum of %lld integers may overflow, which TOSA leaves undefined",
                           (long long)terms);
    }
    const tosa_value high = tosa_reduce(g, TOSA_REDUCE_SUM, high_half(g, x), axis);
    return from_halves(g, high, tosa_reduce(g, TOSA_REDUCE_SUM, low_half(g, x), axis));
}

tosa_value tosa_limit(tosa_graph* g, tosa_value x, tn_range range) {
    if (tosa_range_within(x.range, range)) return x;
    const tn_dtype dtype = x.dtype;
    if (dtype == TN_I8) return tosa_clamp(g, x, (double)range.min, (double)range.max);
    x = tosa_cast(g, x, TN_I32);
    if (x.range.min < range.min) x = tosa_with(g, TOSA_MAXIMUM, x, (double)range.min);
    if (x.range.max > range.max) x = tosa_with(g, TOSA_MINIMUM, x, (double)range.max);
    return tosa_cast(g, x, dtype);
}

/// Veltkamp's split of `x` into two floats of 12 bits, whose products are exact.
static void split(tosa_graph* g, tosa_value x, tosa_value out_parts[static 2]) {
    const tosa_value raised = tosa_times(g, x, 0x1p12 + 1);
    out_parts[0] = tosa_sub(g, raised, tosa_sub(g, raised, x));
    out_parts[1] = tosa_sub(g, x, out_parts[0]);
}

/// One step of Newton's method: `estimate` plus `slope` times the exact `a - estimate * b`.
static tosa_value corrected(tosa_graph* g, tosa_value estimate, tosa_value a, tosa_value b,
                            tosa_value slope) {
    tosa_value estimate_parts[2];
    tosa_value b_parts[2];
    split(g, estimate, estimate_parts);
    split(g, b, b_parts);
    tosa_value remainder = a;
    for (int i = 0; i < 4; i++) {
        remainder = tosa_sub(g, remainder, tosa_mul(g, estimate_parts[i / 2], b_parts[i % 2]));
    }
    const tosa_value correction = tosa_mul(g, remainder, slope);
    // False for zeros, infinities and NaN, where the estimate is right as it is.
    const tosa_value applies = tosa_binary(g, TOSA_GREATER, tosa_unary(g, TOSA_ABS, estimate),
                                           tosa_unary(g, TOSA_ABS, correction));
    return tosa_select(g, applies, tosa_add(g, estimate, correction), estimate);
}

/// TOSA has only the reciprocal, and 41 times that of 41 is below 1. A floor or a rounding would
/// turn this into a whole step, so the product is corrected by its remainder.
static tosa_value corrected_quotient(tosa_graph* g, tosa_value a, tosa_value b) {
    const tosa_value reciprocal = tosa_unary(g, TOSA_RECIPROCAL, b);
    return corrected(g, tosa_mul(g, a, reciprocal), a, b, reciprocal);
}

/// Likewise, the reciprocal of the reciprocal root of 49 is below 7.
tosa_value tosa_square_root(tosa_graph* g, tosa_value x) {
    const tosa_value inverse = tosa_unary(g, TOSA_RSQRT, x);
    const tosa_value estimate = tosa_unary(g, TOSA_RECIPROCAL, inverse);
    return corrected(g, estimate, x, estimate, tosa_times(g, inverse, 0.5));
}

/// Both operands are scaled, so that the divisor's reciprocal and parts are normal numbers.
tosa_value tosa_divide(tosa_graph* g, tosa_value a, tosa_value b) {
    const tosa_value size = tosa_unary(g, TOSA_ABS, b);
    tosa_value scale = tosa_select(g, tosa_with(g, TOSA_GREATER, size, 0x1p-32), tosa_like(g, b, 1),
                                   tosa_like(g, b, 0x1p32));
    scale =
        tosa_select(g, tosa_with(g, TOSA_GREATER, size, 0x1p32), tosa_like(g, b, 0x1p-32), scale);
    return corrected_quotient(g, tosa_mul(g, a, scale), tosa_mul(g, b, scale));
}

tosa_value tosa_over(tosa_graph* g, tosa_value x, float number) {
    const float size = fabsf(number);
    if (!(size > 0x1p-32F && size < 0x1p32F)) return tosa_divide(g, x, tosa_like(g, x, number));
    int exponent = 0;
    if (frexpf(size, &exponent) == 0.5F) return tosa_times(g, x, 1 / number);
    return corrected_quotient(g, x, tosa_like(g, x, number));
}

tosa_value tosa_unless_nan(tosa_graph* g, tosa_value x, tosa_value otherwise) {
    return tosa_select(g, tosa_binary(g, TOSA_EQUAL, x, x), x, otherwise);
}

tosa_value tosa_truncate(tosa_graph* g, tosa_value x) {
    return tosa_select(g, tosa_is_negative(g, x), tosa_unary(g, TOSA_CEIL, x),
                       tosa_unary(g, TOSA_FLOOR, x));
}
