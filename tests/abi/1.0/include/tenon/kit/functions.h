/// The functions of TN_OP_UNARY and TN_OP_ACTIVATION, as the reference backend computes them.
#ifndef TENON_KIT_FUNCTIONS_H
#define TENON_KIT_FUNCTIONS_H

#include <tenon/kit/fixed_point.h>

/// `x` limited to `min` and `max`; NaN stays NaN.
static inline double tn_clamp(double x, double min, double max) {
    if (x < min) return min;
    return x > max ? max : x;
}

static inline double tn_sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

/// NaN for a kind that is not a function of real numbers.
static inline double tn_unary_value(int32_t kind, double x) {
    switch (kind) {
        case TN_UNARY_ABS: return fabs(x);
        case TN_UNARY_NEG: return -x;
        case TN_UNARY_SIGN: return x == 0 || isnan(x) ? x : copysign(1, x);
        case TN_UNARY_CEIL: return ceil(x);
        case TN_UNARY_FLOOR: return floor(x);
        case TN_UNARY_ROUND: return nearbyint(x);
        case TN_UNARY_EXP: return exp(x);
        case TN_UNARY_LOG: return log(x);
        case TN_UNARY_SQRT: return sqrt(x);
        case TN_UNARY_RSQRT: return 1 / sqrt(x);
        case TN_UNARY_RECIPROCAL: return 1 / x;
        case TN_UNARY_SIGMOID: return tn_sigmoid(x);
        case TN_UNARY_TANH: return tanh(x);
        case TN_UNARY_ERF: return erf(x);
        case TN_UNARY_SIN: return sin(x);
        case TN_UNARY_COS: return cos(x);
        case TN_UNARY_TAN: return tan(x);
        case TN_UNARY_ASIN: return asin(x);
        case TN_UNARY_ACOS: return acos(x);
        case TN_UNARY_ATAN: return atan(x);
        case TN_UNARY_SINH: return sinh(x);
        case TN_UNARY_COSH: return cosh(x);
        case TN_UNARY_ASINH: return asinh(x);
        case TN_UNARY_ACOSH: return acosh(x);
        case TN_UNARY_ATANH: return atanh(x);
        case TN_UNARY_EXPM1: return expm1(x);
        case TN_UNARY_LOG1P: return log1p(x);
        default: return NAN;
    }
}

/// NaN for an unknown kind.
static inline double tn_activation_value(const tn_activation_desc* activation, double x) {
    const double sqrt_half = 0.70710678118654752440;
    const double sqrt_two_over_pi = 0.79788456080286535588;
    const double alpha = activation->alpha;
    switch (activation->kind) {
        case TN_ACTIVATION_LINEAR: return alpha * x + activation->beta;
        case TN_ACTIVATION_LEAKY_RELU: return x < 0 ? alpha * x : x;
        case TN_ACTIVATION_ELU: return x < 0 ? alpha * expm1(x) : x;
        case TN_ACTIVATION_SOFTPLUS: return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));
        case TN_ACTIVATION_SQUARE: return x * x;
        case TN_ACTIVATION_HARD_SIGMOID: return tn_clamp(alpha * x + activation->beta, 0, 1);
        case TN_ACTIVATION_HARD_SWISH: return x * tn_clamp(x / 6 + 0.5, 0, 1);
        case TN_ACTIVATION_GELU: return x * erfc(-x * sqrt_half) / 2;
        case TN_ACTIVATION_GELU_TANH:
            return x * tn_sigmoid(2 * sqrt_two_over_pi * (x + 0.044715 * x * x * x));
        case TN_ACTIVATION_SWISH: return x * tn_sigmoid(x);
        default: return NAN;
    }
}

/// The function of a TN_OP_UNARY or TN_OP_ACTIVATION node.
static inline double tn_map_value(const tn_node* node, double x) {
    if (node->op == TN_OP_UNARY) return tn_unary_value(node->unary->kind, x);
    return tn_activation_value(node->activation, x);
}

/// What such a node, quantized per tensor, gives for the raw value `code`: one entry of its table.
static inline int32_t tn_map_code(const tn_node* node, int32_t code) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    const int32_t kind = node->op == TN_OP_UNARY ? node->unary->kind : 0;
    if (kind == TN_UNARY_FIXED_SIGMOID) return tn_fixed_sigmoid(code, tn_fraction_bits(x->scale));
    if (kind == TN_UNARY_FIXED_TANH) return tn_fixed_tanh(code, tn_fraction_bits(x->scale));
    const float value = (float)tn_map_value(node, tn_dequantize(code, x->scale, x->zero_point));
    return (int32_t)tn_quantize(value, y->scale, y->zero_point, y->dtype, node->rounding);
}

#endif
