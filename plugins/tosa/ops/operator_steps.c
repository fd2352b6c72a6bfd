/// Steps that are one elementwise or reducing operator, and the ranges of their results.
#include "ops/steps.h"

/// Gives the operands one rank, as TOSA wants, and returns the shape that they broadcast to.
static tosa_shape align(tosa_graph* g, size_t count, tosa_value* operands) {
    tosa_shape shape = {1, {1, 1, 1, 1, 1, 1}};
    for (size_t i = 0; i < count; i++) {
        if (operands[i].shape.rank > shape.rank) shape.rank = operands[i].shape.rank;
    }
    for (size_t i = 0; i < count; i++) {
        operands[i] = tosa_expand(g, operands[i], shape.rank);
        for (uint32_t axis = 0; axis < shape.rank; axis++) {
            if (operands[i].shape.dims[axis] != 1) shape.dims[axis] = operands[i].shape.dims[axis];
        }
    }
    return shape;
}

/// `range`, unless values in it would wrap.
static tosa_value bounded(tn_dtype dtype, tosa_shape shape, tn_range range) {
    tosa_value y = tosa_any(dtype, shape);
    if (!tn_dtype_is_float(dtype) && tosa_range_within(range, y.range)) y.range = range;
    return y;
}

static tn_range between(int64_t a, int64_t b) {
    return a < b ? (tn_range){a, b} : (tn_range){b, a};
}

static tn_range binary_range(tosa_op op, tn_range a, tn_range b) {
    const tn_range lows = between(a.min, b.min);
    const tn_range highs = between(a.max, b.max);
    const tn_range unknown = tn_dtype_range(TN_I64);
    switch (op) {
        case TOSA_ADD: return (tn_range){a.min + b.min, a.max + b.max};
        case TOSA_SUB: return (tn_range){a.min - b.max, a.max - b.min};
        case TOSA_MUL:
            return tosa_range_of_both(between(a.min * b.min, a.min * b.max),
                                      between(a.max * b.min, a.max * b.max));
        case TOSA_MAXIMUM: return (tn_range){lows.max, highs.max};
        case TOSA_MINIMUM: return (tn_range){lows.min, highs.min};
        case TOSA_BITWISE_AND: return b.min >= 0 ? (tn_range){0, b.max} : unknown;
        case TOSA_ARITHMETIC_RIGHT_SHIFT:
            return b.min == b.max ? (tn_range){a.min >> b.min, a.max >> b.min} : unknown;
        case TOSA_INTDIV: return b.min > 0 ? tosa_range_of_both(a, (tn_range){0, 0}) : unknown;
        default: return unknown;
    }
}

tosa_value tosa_unary(tosa_graph* g, tosa_op op, tosa_value x) {
    return TOSA_OPERATOR(g, op, 0, tosa_any(x.dtype, x.shape), x);
}

tosa_value tosa_binary(tosa_graph* g, tosa_op op, tosa_value a, tosa_value b) {
    tosa_value inputs[3] = {a, b};
    const tosa_shape shape = align(g, 2, inputs);
    const bool compares = op == TOSA_EQUAL || op == TOSA_GREATER || op == TOSA_GREATER_EQUAL;
    const tosa_value y =
        bounded(compares ? TN_BOOL : a.dtype, shape, binary_range(op, a.range, b.range));
    flat_ref attributes = 0;
    if (op == TOSA_MAXIMUM || op == TOSA_MINIMUM) {
        attributes = FLAT_TABLE(&g->file, flat_scalar(TOSA_PROPAGATE_NAN));
    }
    // A product also takes the number of bits to shift it by.
    if (op == TOSA_MUL) inputs[2] = tosa_scalar(g, TN_I8, 0);
    return tosa_add_operator(g, op, attributes, y, op == TOSA_MUL ? 3 : 2, inputs);
}

tosa_value tosa_with(tosa_graph* g, tosa_op op, tosa_value a, double b) {
    return tosa_binary(g, op, a, tosa_like(g, a, b));
}

tosa_value tosa_select(tosa_graph* g, tosa_value condition, tosa_value a, tosa_value b) {
    tosa_value inputs[] = {condition, a, b};
    const tosa_shape shape = align(g, TN_COUNT(inputs), inputs);
    const tosa_value y = bounded(a.dtype, shape, tosa_range_of_both(a.range, b.range));
    return tosa_add_operator(g, TOSA_SELECT, 0, y, TN_COUNT(inputs), inputs);
}

tosa_value tosa_cast(tosa_graph* g, tosa_value x, tn_dtype dtype) {
    if (x.dtype == dtype) return x;
    const tn_range range = tn_dtype_is_float(x.dtype) ? tn_dtype_range(dtype) : x.range;
    return TOSA_OPERATOR(g, TOSA_CAST, 0, bounded(dtype, x.shape, range), x);
}

tosa_value tosa_reduce(tosa_graph* g, tosa_op op, tosa_value x, uint32_t axis) {
    const int64_t size = x.shape.dims[axis];
    if (size == 1) return x;
    tosa_shape shape = x.shape;
    shape.dims[axis] = 1;
    const int64_t terms = op == TOSA_REDUCE_SUM ? tosa_extent(x.shape, axis, axis + 1) : 1;
    const tn_range range = {x.range.min * terms, x.range.max * terms};
    const flat_field fields[] = {flat_scalar(axis), flat_scalar(TOSA_PROPAGATE_NAN)};
    const bool orders = op == TOSA_REDUCE_MAX || op == TOSA_REDUCE_MIN;
    const flat_ref attributes = flat_table(&g->file, orders ? 2 : 1, fields);
    return TOSA_OPERATOR(g, op, attributes, bounded(x.dtype, shape, range), x);
}

/// A number of `dtype`, as the bytes of an attribute.
static flat_field bound_field(tosa_graph* g, tn_dtype dtype, double number) {
    flat_ref bytes = 0;
    void* element = flat_vector(&g->file, sizeof(uint64_t), 1, &bytes);
    if (element) tosa_encode(dtype, element, number);
    return flat_object(bytes);
}

tosa_value tosa_clamp(tosa_graph* g, tosa_value x, double min, double max) {
    const flat_field low = bound_field(g, x.dtype, min);
    const flat_field high = bound_field(g, x.dtype, max);
    const flat_ref attributes = FLAT_TABLE(&g->file, low, high, flat_scalar(TOSA_PROPAGATE_NAN));
    tosa_value y = tosa_any(x.dtype, x.shape);
    if (x.dtype == TN_I8) y.range = (tn_range){(int64_t)min, (int64_t)max};
    return TOSA_OPERATOR(g, TOSA_CLAMP, attributes, y, x);
}
