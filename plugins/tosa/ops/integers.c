/// Elementwise ops on plain integers and bools. TOSA computes on i32, so the others are widened.
#include "ops/translation.h"

static tosa_value unary(tosa_graph* g, int32_t kind, tosa_value x) {
    switch (kind) {
        case TN_UNARY_ABS: return tosa_binary(g, TOSA_MAXIMUM, x, tosa_negate(g, x));
        case TN_UNARY_NEG: return tosa_negate(g, x);
        case TN_UNARY_SIGN: return tosa_limit(g, x, (tn_range){-1, 1});
        case TN_UNARY_NOT: return tosa_unary(g, TOSA_BITWISE_NOT, x);
        case TN_UNARY_CEIL:
        case TN_UNARY_FLOOR:
        case TN_UNARY_ROUND: return x;
        default: return tosa_refuse(g, "TOSA does not have this function of integers");
    }
}

tosa_value tosa_translate_integer_unary(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    const tn_tensor* x = node->inputs[0];
    if (x->dtype == TN_BOOL && node->unary->kind == TN_UNARY_NOT) {
        return tosa_unary(g, TOSA_LOGICAL_NOT, tosa_operand(t, x));
    }
    return tosa_hold(g, unary(g, node->unary->kind, tosa_raw(t, x)), x->dtype);
}

/// Dividing by 0 or -1 is multiplying by it, which TOSA defines for every dividend.
static tosa_value quotient(tosa_graph* g, tosa_value a, tosa_value b) {
    if (b.range.min > 0) return tosa_binary(g, TOSA_INTDIV, a, b);
    const tosa_value multiplies =
        tosa_binary(g, TOSA_EQUAL, b, tosa_with(g, TOSA_ARITHMETIC_RIGHT_SHIFT, b, 31));
    const tosa_value divisor = tosa_select(g, multiplies, tosa_like(g, b, 1), b);
    return tosa_select(g, multiplies, tosa_mul(g, a, b), tosa_binary(g, TOSA_INTDIV, a, divisor));
}

static tosa_value divide(tosa_graph* g, int32_t kind, tosa_value a, tosa_value b) {
    const tosa_value whole = quotient(g, a, b);
    if (kind == TN_BINARY_DIV) return whole;
    const tosa_value zero = tosa_scalar(g, TN_I32, 0);
    const tosa_value rest =
        tosa_select(g, tosa_with(g, TOSA_EQUAL, b, 0), zero, tosa_sub(g, a, tosa_mul(g, whole, b)));
    if (kind == TN_BINARY_MOD) return rest;
    const tn_range signs = {-1, 1};
    const tosa_value rounded_up =
        tosa_is_negative(g, tosa_mul(g, tosa_limit(g, rest, signs), tosa_limit(g, b, signs)));
    if (kind == TN_BINARY_FLOOR_DIV) return tosa_sub(g, whole, tosa_cast(g, rounded_up, TN_I32));
    return tosa_add(g, rest, tosa_select(g, rounded_up, b, zero));
}

/// TOSA defines counts from 0 to 31. The others shift everything out.
static tosa_value shift(tosa_graph* g, tosa_op op, tosa_value x, tosa_value count) {
    const tn_range defined = {0, 31};
    if (tosa_range_within(count.range, defined)) return tosa_binary(g, op, x, count);
    const tosa_value limited = tosa_limit(g, count, defined);
    const tosa_value emptied =
        op == TOSA_LOGICAL_LEFT_SHIFT ? tosa_like(g, x, 0) : tosa_with(g, op, x, 31);
    return tosa_select(g, tosa_binary(g, TOSA_EQUAL, limited, count),
                       tosa_binary(g, op, x, limited), emptied);
}

static tosa_value binary(tosa_graph* g, int32_t kind, tosa_value a, tosa_value b) {
    switch (kind) {
        case TN_BINARY_ADD: return tosa_add(g, a, b);
        case TN_BINARY_SUB: return tosa_sub(g, a, b);
        case TN_BINARY_MUL: return tosa_mul(g, a, b);
        case TN_BINARY_DIV:
        case TN_BINARY_FLOOR_DIV:
        case TN_BINARY_MOD:
        case TN_BINARY_FLOOR_MOD: return divide(g, kind, a, b);
        case TN_BINARY_MAX: return tosa_binary(g, TOSA_MAXIMUM, a, b);
        case TN_BINARY_MIN: return tosa_binary(g, TOSA_MINIMUM, a, b);
        case TN_BINARY_AND: return tosa_binary(g, TOSA_BITWISE_AND, a, b);
        case TN_BINARY_OR: return tosa_binary(g, TOSA_BITWISE_OR, a, b);
        case TN_BINARY_XOR: return tosa_binary(g, TOSA_BITWISE_XOR, a, b);
        case TN_BINARY_SHIFT_LEFT: return shift(g, TOSA_LOGICAL_LEFT_SHIFT, a, b);
        case TN_BINARY_SHIFT_RIGHT: return shift(g, TOSA_ARITHMETIC_RIGHT_SHIFT, a, b);
        default: return tosa_refuse(g, "TOSA has no integer power or squared difference");
    }
}

tosa_value tosa_translate_integer_binary(tosa_translation* t, const tn_node* node) {
    const tosa_value a = tosa_raw(t, node->inputs[0]);
    const tosa_value b = tosa_raw(t, node->inputs[1]);
    return tosa_hold(t->graph, binary(t->graph, node->binary->kind, a, b), node->outputs[0]->dtype);
}
