/// Elementwise ops on floats, and those that take every type.
#include "ops/translation.h"

static tosa_value sign(tosa_graph* g, tosa_value x) {
    const tosa_value rest = tosa_select(g, tosa_is_negative(g, x), tosa_like(g, x, -1), x);
    return tosa_select(g, tosa_with(g, TOSA_GREATER, x, 0), tosa_like(g, x, 1), rest);
}

static tosa_value size_is_below(tosa_graph* g, tosa_value x, double bound) {
    return tosa_binary(g, TOSA_GREATER, tosa_like(g, x, bound), tosa_unary(g, TOSA_ABS, x));
}

/// Floats from 2^23 on are whole already. A zero gets its sign back, which the integer has lost.
static tosa_value round_to_even(tosa_graph* g, tosa_value x) {
    const tosa_value small = size_is_below(g, x, 0x1p23);
    const tosa_value whole = tosa_cast(g, tosa_select(g, small, x, tosa_like(g, x, 0)), TN_I32);
    const tosa_value rounded = tosa_select(g, small, tosa_cast(g, whole, TN_F32), x);
    const tosa_value zero = tosa_times(g, x, 0);
    return tosa_select(g, tosa_with(g, TOSA_EQUAL, rounded, 0), zero, rounded);
}

/// Below a quarter, where exp(x) - 1 cancels, six terms of the series are as exact as f32 is.
static tosa_value exp_minus_one(tosa_graph* g, tosa_value x) {
    tosa_value series = x;
    for (int term = 6; term > 1; term--) {
        series = tosa_mul(g, x, tosa_plus(g, tosa_times(g, series, 1.0 / term), 1));
    }
    const tosa_value difference = tosa_plus(g, tosa_unary(g, TOSA_EXP, x), -1);
    return tosa_select(g, size_is_below(g, x, 0.25), series, difference);
}

/// log(1 + x), and the first-order term for what that sum rounded away.
static tosa_value log_one_plus(tosa_graph* g, tosa_value x) {
    const tosa_value sum = tosa_plus(g, x, 1);
    const tosa_value lost = tosa_sub(g, x, tosa_plus(g, sum, -1));
    const tosa_value term = tosa_mul(g, lost, tosa_unary(g, TOSA_RECIPROCAL, sum));
    return tosa_add(g, tosa_unary(g, TOSA_LOG, sum), tosa_unless_nan(g, term, tosa_like(g, x, 0)));
}

tosa_value tosa_translate_unary(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    if (tn_is_quantized(node->inputs[0])) return tosa_refuse(g, "TOSA needs a table for it");
    if (node->inputs[0]->dtype != TN_F32) return tosa_translate_integer_unary(t, node);
    const tosa_value x = tosa_operand(t, node->inputs[0]);
    switch (node->unary->kind) {
        case TN_UNARY_ABS: return tosa_unary(g, TOSA_ABS, x);
        case TN_UNARY_NEG: return tosa_negate(g, x);
        case TN_UNARY_SIGN: return sign(g, x);
        case TN_UNARY_CEIL: return tosa_unary(g, TOSA_CEIL, x);
        case TN_UNARY_FLOOR: return tosa_unary(g, TOSA_FLOOR, x);
        case TN_UNARY_ROUND: return round_to_even(g, x);
        case TN_UNARY_EXP: return tosa_unary(g, TOSA_EXP, x);
        case TN_UNARY_LOG: return tosa_unary(g, TOSA_LOG, x);
        case TN_UNARY_SQRT: return tosa_square_root(g, x);
        case TN_UNARY_RSQRT: return tosa_unary(g, TOSA_RSQRT, x);
        case TN_UNARY_RECIPROCAL: return tosa_unary(g, TOSA_RECIPROCAL, x);
        case TN_UNARY_SIGMOID: return tosa_unary(g, TOSA_SIGMOID, x);
        case TN_UNARY_TANH: return tosa_unary(g, TOSA_TANH, x);
        case TN_UNARY_ERF: return tosa_unary(g, TOSA_ERF, x);
        case TN_UNARY_SIN: return tosa_unary(g, TOSA_SIN, x);
        case TN_UNARY_COS: return tosa_unary(g, TOSA_COS, x);
        case TN_UNARY_EXPM1: return exp_minus_one(g, x);
        case TN_UNARY_LOG1P: return log_one_plus(g, x);
        default:
            return tosa_refuse(
                g, "of the circular and hyperbolic functions, TOSA has sin, cos and tanh");
    }
}

static tosa_value both(tosa_graph* g, tosa_value a, tosa_value b) {
    return tosa_binary(g, TOSA_LOGICAL_AND, a, b);
}

static tosa_value is_whole(tosa_graph* g, tosa_value x) {
    return tosa_binary(g, TOSA_EQUAL, tosa_unary(g, TOSA_FLOOR, x), x);
}

/// TOSA's POW is defined for finite operands and a positive base. The limits beyond are those of
/// exp(y * log(base)), except that 0 times anything is 0 here.
static tosa_value power_of_size(tosa_graph* g, tosa_value base, tosa_value y) {
    const tosa_value one = tosa_scalar(g, TN_F32, 1);
    const tosa_value logarithm = tosa_unary(g, TOSA_LOG, base);
    const tosa_value defined =
        both(g, size_is_below(g, logarithm, INFINITY), size_is_below(g, y, INFINITY));
    const tosa_value power = tosa_binary(g, TOSA_POW, tosa_select(g, defined, base, one),
                                         tosa_select(g, defined, y, one));
    const tosa_value trivial = tosa_binary(g, TOSA_LOGICAL_OR, tosa_with(g, TOSA_EQUAL, y, 0),
                                           tosa_with(g, TOSA_EQUAL, base, 1));
    const tosa_value limit = tosa_unary(g, TOSA_EXP, tosa_mul(g, y, logarithm));
    return tosa_select(g, defined, power, tosa_select(g, trivial, one, limit));
}

/// POW goes through a logarithm, so that 10 squared may be below 100. Whole numbers are therefore
/// raised by squaring, and a power of a half is a root.
static tosa_value exact_power_of_size(tosa_graph* g, tosa_value base, tosa_value y) {
    enum { EXPONENT_BITS = 7 };  // 2 to the power of 128 overflows.
    tosa_value product = tosa_like(g, base, 1);
    tosa_value square = base;
    tosa_value rest = y;
    for (int bit = 0; bit < EXPONENT_BITS; bit++) {
        if (bit > 0) square = tosa_mul(g, square, square);
        const tosa_value half = tosa_unary(g, TOSA_FLOOR, tosa_times(g, rest, 0.5));
        const tosa_value is_odd = tosa_binary(g, TOSA_GREATER, rest, tosa_add(g, half, half));
        product = tosa_select(g, is_odd, tosa_mul(g, product, square), product);
        rest = half;
    }
    const tosa_value are_whole = both(g, is_whole(g, base), is_whole(g, y));
    const tosa_value other = tosa_select(g, tosa_with(g, TOSA_EQUAL, y, 0.5),
                                         tosa_square_root(g, base), power_of_size(g, base, y));
    return tosa_select(g, both(g, are_whole, tosa_with(g, TOSA_EQUAL, rest, 0)), product, other);
}

/// C's `pow`.
static tosa_value power(tosa_graph* g, tosa_value x, tosa_value y) {
    const tosa_value size = exact_power_of_size(g, tosa_unary(g, TOSA_ABS, x), y);
    const tosa_value whole = is_whole(g, y);
    const tosa_value odd =
        tosa_binary(g, TOSA_LOGICAL_XOR, whole, both(g, whole, is_whole(g, tosa_times(g, y, 0.5))));
    // The reciprocal tells -0 from 0.
    const tosa_value has_sign =
        tosa_is_negative(g, tosa_add(g, x, tosa_unary(g, TOSA_RECIPROCAL, x)));
    const tosa_value real = tosa_select(g, both(g, has_sign, odd), tosa_negate(g, size), size);
    const tosa_value negative = both(g, tosa_is_negative(g, x), size_is_below(g, x, INFINITY));
    const tosa_value complex = both(g, negative, tosa_unary(g, TOSA_LOGICAL_NOT, whole));
    return tosa_select(g, complex, tosa_scalar(g, TN_F32, NAN), real);
}

tosa_value tosa_translate_binary(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    if (tn_is_quantized(node->inputs[0])) return tosa_translate_quantized_binary(t, node);
    if (node->inputs[0]->dtype != TN_F32) return tosa_translate_integer_binary(t, node);
    const int32_t kind = node->binary->kind;
    const tosa_value a = tosa_operand(t, node->inputs[0]);
    float number = 0;
    if (tosa_is_number(node->inputs[1], &number)) {
        if (kind == TN_BINARY_DIV) return tosa_over(g, a, number);
        if (kind == TN_BINARY_POW && number == 2) return tosa_mul(g, a, a);
    }
    const tosa_value b = tosa_operand(t, node->inputs[1]);
    switch (kind) {
        case TN_BINARY_ADD: return tosa_add(g, a, b);
        case TN_BINARY_SUB: return tosa_sub(g, a, b);
        case TN_BINARY_MUL: return tosa_mul(g, a, b);
        case TN_BINARY_DIV: return tosa_divide(g, a, b);
        case TN_BINARY_MAX: return tosa_binary(g, TOSA_MAXIMUM, a, b);
        case TN_BINARY_MIN: return tosa_binary(g, TOSA_MINIMUM, a, b);
        case TN_BINARY_POW: return power(g, a, b);
        case TN_BINARY_MOD:
        case TN_BINARY_FLOOR_MOD: return tosa_refuse(g, "TOSA has no remainder of floats");
        case TN_BINARY_ATAN2: return tosa_refuse(g, "TOSA has no arctangent");
        default: return tosa_refuse(g, "TOSA has no floor division or squared difference");
    }
}

/// The core's lowering of this one divides, which takes many operators.
tosa_value tosa_translate_activation(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    if (node->inputs[0]->dtype != TN_F32 || node->activation->kind != TN_ACTIVATION_HARD_SWISH) {
        return tosa_refuse(g, "TOSA has no operator for this activation");
    }
    const tosa_value x = tosa_operand(t, node->inputs[0]);
    return tosa_mul(g, x, tosa_clamp(g, tosa_times(g, tosa_plus(g, x, 3), 1.0 / 6), 0, 1));
}

static tosa_value comparable(tosa_translation* t, const tn_tensor* tensor) {
    return tensor->dtype == TN_F32 ? tosa_operand(t, tensor) : tosa_raw(t, tensor);
}

tosa_value tosa_translate_compare(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    if (tn_is_quantized(node->inputs[0]) || tn_is_quantized(node->inputs[1])) {
        return tosa_refuse(g, "TOSA compares raw values, not quantized ones");
    }
    const tosa_value a = comparable(t, node->inputs[0]);
    const tosa_value b = comparable(t, node->inputs[1]);
    switch (node->compare->kind) {
        case TN_COMPARE_EQUAL: return tosa_binary(g, TOSA_EQUAL, a, b);
        case TN_COMPARE_NOT_EQUAL:
            return tosa_unary(g, TOSA_LOGICAL_NOT, tosa_binary(g, TOSA_EQUAL, a, b));
        case TN_COMPARE_LESS: return tosa_binary(g, TOSA_GREATER, b, a);
        case TN_COMPARE_LESS_EQUAL: return tosa_binary(g, TOSA_GREATER_EQUAL, b, a);
        case TN_COMPARE_GREATER: return tosa_binary(g, TOSA_GREATER, a, b);
        case TN_COMPARE_GREATER_EQUAL: return tosa_binary(g, TOSA_GREATER_EQUAL, a, b);
        default: return tosa_refuse(g, "TOSA has no operator for this comparison");
    }
}

tosa_value tosa_translate_select(tosa_translation* t, const tn_node* node) {
    const tosa_value condition = tosa_operand(t, node->inputs[0]);
    const tosa_value a = tosa_operand(t, node->inputs[1]);
    return tosa_select(t->graph, condition, a, tosa_operand(t, node->inputs[2]));
}

static tosa_value cast_float(tosa_graph* g, tosa_value x, tn_dtype dtype) {
    if (dtype == TN_BOOL) return tosa_unary(g, TOSA_LOGICAL_NOT, tosa_with(g, TOSA_EQUAL, x, 0));
    const tosa_value whole = tosa_truncate(g, tosa_unless_nan(g, x, tosa_like(g, x, 0)));
    return tosa_cast(g, tosa_plus(g, whole, tosa_offset_of(dtype)), tosa_held_type(dtype));
}

tosa_value tosa_translate_cast(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    const tn_tensor* x = node->inputs[0];
    const tn_dtype dtype = node->outputs[0]->dtype;
    if (tn_dtype_is_float(x->dtype) && tn_dtype_is_float(dtype)) {
        return tosa_cast(g, tosa_operand(t, x), dtype);
    }
    if (x->dtype == TN_F16 || dtype == TN_F16) return tosa_refuse(g, "f16 is cast through f32");
    if (x->dtype == TN_F32) return cast_float(g, tosa_operand(t, x), dtype);
    return tosa_hold(g, tosa_raw(t, x), dtype);
}
