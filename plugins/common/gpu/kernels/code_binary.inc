// The arithmetic of a binary op on centred codes. The kernel defines arithmetic_word(i), which
// gives the words that "codes.h" lists.
#include "requantize.inc"

#define multiplier_of(operand) isplat(arithmetic_word(BINARY_MULTIPLIERS + (operand)))
#define exponent_at(operand) isplat(arithmetic_word(BINARY_EXPONENTS + (operand)))
#define scale_of(operand) splat(bits_float(arithmetic_word(BINARY_MULTIPLIERS + (operand))))

FUNCTION ivec fixed_result(CONTEXT int function, ivec a, ivec b) {
    if (function == FUNCTION_MUL) return a * b;
    const int shift = arithmetic_word(BINARY_LEFT_SHIFT);
    const ivec left = fixed_multiply(a << shift, multiplier_of(0), exponent_at(0));
    const ivec right = fixed_multiply(b << shift, multiplier_of(1), exponent_at(1));
    return function == FUNCTION_ADD ? left + right : left - right;
}

FUNCTION vec real_result(CONTEXT int function, ivec a, ivec b) {
    EXACT vec left = to_vec(a) * scale_of(0);
    EXACT vec right = to_vec(b) * scale_of(1);
    if (function != FUNCTION_PRELU) return apply_binary(function, left, right);
    EXACT vec product = left * right;
    return pick(is_less(left, splat(0.0f)), product, left);
}

// It is centred, and not yet saturated.
FUNCTION ivec binary_result(CONTEXT int function, bool is_fixed, int scaling, ivec a, ivec b) {
    if (is_fixed) {
        const ivec result = fixed_result(PASS function, a, b);
        return scaled_as(scaling, result, multiplier_of(2), exponent_at(2));
    }
    return quantized_as(PASS scaling, real_result(PASS function, a, b), scale_of(2));
}
