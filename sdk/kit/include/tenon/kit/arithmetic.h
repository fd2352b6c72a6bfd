/// What the elementwise ops give for single values. Integer results are then wrapped to their type.
#ifndef TENON_KIT_ARITHMETIC_H
#define TENON_KIT_ARITHMETIC_H

#include <tenon/numerics/quantize.h>

static inline int64_t tn_wrapping_add(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t tn_wrapping_multiply(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

/// TN_OP_UNARY on a stored integer or bool.
static inline int64_t tn_unary_integer(int32_t kind, tn_dtype dtype, int64_t x) {
    if (dtype == TN_U64 && kind == TN_UNARY_ABS) return x;
    if (dtype == TN_U64 && kind == TN_UNARY_SIGN) return x != 0;
    switch (kind) {
        case TN_UNARY_ABS: return x < 0 ? tn_wrapping_multiply(x, -1) : x;
        case TN_UNARY_NEG: return tn_wrapping_multiply(x, -1);
        case TN_UNARY_SIGN: return (x > 0) - (x < 0);
        case TN_UNARY_NOT: return dtype == TN_BOOL ? !x : ~x;
        default: return x;  // The three roundings.
    }
}

/// TN_OP_BINARY on floats of up to 32 bits.
static inline double tn_binary_real(int32_t kind, double a, double b) {
    switch (kind) {
        case TN_BINARY_ADD: return a + b;
        case TN_BINARY_SUB: return a - b;
        case TN_BINARY_MUL: return a * b;
        case TN_BINARY_DIV: return a / b;
        // The floor is a step, so the quotient must be the one that an f32 device sees.
        case TN_BINARY_FLOOR_DIV: return floorf((float)(a / b));
        case TN_BINARY_MOD: return fmod(a, b);
        case TN_BINARY_FLOOR_MOD: {
            const double rest = fmod(a, b);
            return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
        }
        case TN_BINARY_MAX: return a > b || isnan(a) ? a : b;
        case TN_BINARY_MIN: return a < b || isnan(a) ? a : b;
        case TN_BINARY_POW: return pow(a, b);
        case TN_BINARY_SQUARED_DIFFERENCE: {
            // Rounded, so that the quantized op is this one between dequantize and quantize.
            const double difference = (float)(a - b);
            return difference * difference;
        }
        default: return atan2(a, b);
    }
}

/// The same for operands of `dtype`: those of f64 are never rounded to f32.
static inline double tn_binary_real_of(int32_t kind, tn_dtype dtype, double a, double b) {
    if (dtype == TN_F64 && kind == TN_BINARY_FLOOR_DIV) return floor(a / b);
    if (dtype == TN_F64 && kind == TN_BINARY_SQUARED_DIFFERENCE) return (a - b) * (a - b);
    return tn_binary_real(kind, a, b);
}

static inline int64_t tn_wrapping_power(int64_t base, uint64_t exponent) {
    int64_t result = 1;
    for (uint64_t bits = exponent; bits; bits >>= 1) {
        if (bits & 1U) result = tn_wrapping_multiply(result, base);
        base = tn_wrapping_multiply(base, base);
    }
    return result;
}

static inline int64_t tn_integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    return tn_wrapping_power(base, (uint64_t)exponent);
}

static inline int64_t tn_integer_division(int32_t kind, int64_t a, int64_t b) {
    if (b == 0) return 0;
    // C leaves the lowest value over -1 undefined.
    const int64_t quotient = b == -1 ? tn_wrapping_multiply(a, -1) : a / b;
    const int64_t rest = b == -1 ? 0 : a % b;
    const bool rounded_up = rest != 0 && (rest < 0) != (b < 0);
    switch (kind) {
        case TN_BINARY_DIV: return quotient;
        case TN_BINARY_FLOOR_DIV: return quotient - rounded_up;
        case TN_BINARY_MOD: return rest;
        default: return rounded_up ? rest + b : rest;
    }
}

/// TN_OP_BINARY on integers other than u64, and on bools.
static inline int64_t tn_binary_integer(int32_t kind, int64_t a, int64_t b) {
    const int64_t difference = (int64_t)((uint64_t)a - (uint64_t)b);
    const bool shifts_all_out = b < 0 || b > 63;
    switch (kind) {
        case TN_BINARY_ADD: return tn_wrapping_add(a, b);
        case TN_BINARY_SUB: return difference;
        case TN_BINARY_MUL: return tn_wrapping_multiply(a, b);
        case TN_BINARY_MAX: return a > b ? a : b;
        case TN_BINARY_MIN: return a < b ? a : b;
        case TN_BINARY_POW: return tn_integer_power(a, b);
        case TN_BINARY_SQUARED_DIFFERENCE: return tn_wrapping_multiply(difference, difference);
        case TN_BINARY_AND: return a & b;
        case TN_BINARY_OR: return a | b;
        case TN_BINARY_XOR: return a ^ b;
        case TN_BINARY_SHIFT_LEFT: return shifts_all_out ? 0 : (int64_t)((uint64_t)a << b);
        case TN_BINARY_SHIFT_RIGHT: return a >> (shifts_all_out ? 63 : b);
        default: return tn_integer_division(kind, a, b);
    }
}

/// The same for the stored values of `dtype`, of which a negative u64 stands for 2^63 or more.
static inline int64_t tn_binary_integer_of(int32_t kind, tn_dtype dtype, int64_t a, int64_t b) {
    if (dtype != TN_U64) return tn_binary_integer(kind, a, b);
    const uint64_t left = (uint64_t)a;
    const uint64_t right = (uint64_t)b;
    switch (kind) {
        case TN_BINARY_DIV:
        case TN_BINARY_FLOOR_DIV: return right ? (int64_t)(left / right) : 0;
        case TN_BINARY_MOD:
        case TN_BINARY_FLOOR_MOD: return right ? (int64_t)(left % right) : 0;
        case TN_BINARY_MAX: return left > right ? a : b;
        case TN_BINARY_MIN: return left < right ? a : b;
        case TN_BINARY_POW: return tn_wrapping_power(a, right);
        case TN_BINARY_SHIFT_RIGHT: return right > 63 ? 0 : (int64_t)(left >> right);
        default: return tn_binary_integer(kind, a, b);
    }
}

/// TN_OP_COMPARE.
static inline bool tn_compare_holds(int32_t kind, double a, double b) {
    switch (kind) {
        case TN_COMPARE_EQUAL: return a == b;
        case TN_COMPARE_NOT_EQUAL: return a != b;
        case TN_COMPARE_LESS: return a < b;
        case TN_COMPARE_LESS_EQUAL: return a <= b;
        case TN_COMPARE_GREATER: return a > b;
        default: return a >= b;
    }
}

#endif
