// The float functions that a chain may hold.
#ifndef FUNCTIONS_INC
#define FUNCTIONS_INC
#include "exact.inc"
#include "functions.h"

// NaN stays NaN.
FUNCTION vec limited(vec x, float low, float high) {
    const vec raised = pick(is_less(x, splat(low)), splat(low), x);
    return pick(is_less(splat(high), raised), splat(high), raised);
}

FUNCTION vec sigmoid(vec x) {
    return 1.0f / (1.0f + math_exp(-x));
}

// The standard normal distribution function, within 7e-8 and the error of `rough_exp2`. The
// polynomial is a minimax fit to the binary logarithm of its tail, which from 6 on is below 1e-9.
FUNCTION vec normal_share(vec x) {
    const vec t = magnitude(x);
    vec p = multiply_add(splat(-1.24215489e-6f), t, splat(2.0656149e-5f));
    p = multiply_add(multiply_add(p, t, splat(-0.000100148209f)), t, splat(-0.000334260112f));
    p = multiply_add(multiply_add(p, t, splat(0.00730217388f)), t, splat(-0.0526438095f));
    p = multiply_add(multiply_add(p, t, splat(-0.459167093f)), t, splat(-1.15110886f));
    p = multiply_add(p, t, splat(-1.0f));
    const vec tail = pick(is_less(t, splat(6.0f)), rough_exp2(p), splat(0.0f));
    return pick(is_less(x, splat(0.0f)), tail, 1.0f - tail);
}

// Lowered quantized ops rely on these two being rounded correctly.
FUNCTION vec quotients(vec a, vec b) {
#if EXACT_DIVIDE_AND_SQRT
    return a / b;
#else
    UNROLL for (int i = 0; i < LANES; i++) {
        a = with_lane(a, i, exact_divide(lane(a, i), lane(b, i)));
    }
    return a;
#endif
}

FUNCTION vec roots(vec x) {
#if EXACT_DIVIDE_AND_SQRT
    return sqrt(x);
#else
    UNROLL for (int i = 0; i < LANES; i++) x = with_lane(x, i, exact_sqrt(lane(x, i)));
    return x;
#endif
}

FUNCTION vec apply_unary(int code, vec x) {
    const vec zero = splat(0.0f);
    if (code == FUNCTION_ABS) return magnitude(x);
    if (code == FUNCTION_NEG) return -x;
    if (code == FUNCTION_SIGN) {
        return pick(is_less(x, zero), splat(-1.0f), pick(is_less(zero, x), splat(1.0f), x));
    }
    if (code == FUNCTION_CEIL) return ceil(x);
    if (code == FUNCTION_FLOOR) return floor(x);
    if (code == FUNCTION_ROUND) return round_even(x);
    if (code == FUNCTION_EXP) return math_exp(x);
    if (code == FUNCTION_LOG) return math_log(x);
    if (code == FUNCTION_SQRT) return roots(x);
    if (code == FUNCTION_RSQRT) return math_rsqrt(x);
    if (code == FUNCTION_RECIPROCAL) return quotients(splat(1.0f), x);
    if (code == FUNCTION_SIGMOID) return sigmoid(x);
    if (code == FUNCTION_TANH) return math_tanh(x);
    return math_erf(x);
}

FUNCTION vec apply_binary(int code, vec a, vec b) {
    EXACT vec y;
    if (code == FUNCTION_ADD) {
        y = a + b;
    } else if (code == FUNCTION_SUB) {
        y = a - b;
    } else if (code == FUNCTION_MUL) {
        y = a * b;
    } else if (code == FUNCTION_DIV) {
        y = quotients(a, b);
    } else if (code == FUNCTION_MAX) {
        y = pick(is_nan(a), a, pick(is_less(b, a), a, b));
    } else if (code == FUNCTION_MIN) {
        y = pick(is_nan(a), a, pick(is_less(a, b), a, b));
    } else {
        y = (a - b) * (a - b);
    }
    return y;
}

FUNCTION vec apply_activation(int code, vec x, float alpha, float beta) {
    const vec zero = splat(0.0f);
    if (code == FUNCTION_LINEAR) return alpha * x + beta;
    if (code == FUNCTION_LEAKY_RELU) return pick(is_less(x, zero), alpha * x, x);
    if (code == FUNCTION_ELU) return pick(is_less(x, zero), alpha * math_expm1(x), x);
    if (code == FUNCTION_SOFTPLUS) {
        return pick(is_less(zero, x), x, zero) + math_log1p(math_exp(-magnitude(x)));
    }
    if (code == FUNCTION_SQUARE) return x * x;
    if (code == FUNCTION_HARD_SIGMOID) return limited(alpha * x + beta, 0.0f, 1.0f);
    if (code == FUNCTION_HARD_SWISH) return x * limited(x * (1.0f / 6.0f) + 0.5f, 0.0f, 1.0f);
    if (code == FUNCTION_GELU) return x * normal_share(x);
    // The other two are x times a sigmoid, whose argument is here multiplied by -log2(e). GELU's is
    // twice the root of 2 / pi, times x + 0.044715 x^3.
    const vec slope = code == FUNCTION_SWISH
                          ? splat(-1.44269504f)
                          : multiply_add(x * x, splat(-0.102943240f), splat(-2.30220820f));
    return x * (1.0f / (1.0f + rough_exp2(slope * x)));
}

FUNCTION vec apply_function(int code, vec a, vec b, float alpha, float beta) {
    if (code < FUNCTION_BINARY) return apply_unary(code, a);
    if (code < FUNCTION_ACTIVATION) return apply_binary(code, a, b);
    if (code < FUNCTION_COMPARE) return apply_activation(code, a, alpha, beta);
    if (code == FUNCTION_CLAMP) return limited(a, alpha, beta);
    if (code == FUNCTION_PRELU) return pick(is_less(a, splat(0.0f)), a * b, a);
    return a;
}

#endif
