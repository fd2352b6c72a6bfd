/// The pieces that nodes are translated with. Elementwise ones broadcast as NumPy does.
#ifndef TOSA_OPS_STEPS_H
#define TOSA_OPS_STEPS_H

#include "file/graph.h"

static inline tn_range tosa_range_of_both(tn_range a, tn_range b) {
    return (tn_range){a.min < b.min ? a.min : b.min, a.max > b.max ? a.max : b.max};
}

static inline bool tosa_range_within(tn_range inner, tn_range outer) {
    return inner.min >= outer.min && inner.max <= outer.max;
}

// Layouts. A step that would change nothing adds no operator.

tosa_value tosa_reshape(tosa_graph* g, tosa_value x, tosa_shape shape);
/// `x` with leading axes of size 1, up to `rank`.
tosa_value tosa_expand(tosa_graph* g, tosa_value x, uint32_t rank);
/// `x` as [before, along, after] the `axis`.
tosa_value tosa_around(tosa_graph* g, tosa_value x, uint32_t axis);
tosa_value tosa_broadcast(tosa_graph* g, tosa_value x, tosa_shape shape);
tosa_value tosa_transpose(tosa_graph* g, tosa_value x, const int32_t* axes);
tosa_value tosa_reverse(tosa_graph* g, tosa_value x, uint32_t axis);
tosa_value tosa_slice(tosa_graph* g, tosa_value x, const int64_t* begin, tosa_shape size);
tosa_value tosa_narrow(tosa_graph* g, tosa_value x, uint32_t axis, int64_t begin, int64_t size);
/// `value` is a constant.
tosa_value tosa_pad(tosa_graph* g, tosa_value x, const int64_t* before, const int64_t* after,
                    tosa_value value);

/// Joins any number of values along `axis`. Zero the rest to start.
typedef struct tosa_joiner {
    uint32_t axis;
    size_t count;
    tosa_value parts[TOSA_MAX_OPERANDS];
} tosa_joiner;

void tosa_join(tosa_graph* g, tosa_joiner* joiner, tosa_value part);
tosa_value tosa_joined(tosa_graph* g, tosa_joiner* joiner);

// Single operators.

tosa_value tosa_unary(tosa_graph* g, tosa_op op, tosa_value x);
/// Comparisons give bool. The caller rules out what TOSA leaves undefined, such as overflow.
tosa_value tosa_binary(tosa_graph* g, tosa_op op, tosa_value a, tosa_value b);
/// The same, with a number of `a`'s type.
tosa_value tosa_with(tosa_graph* g, tosa_op op, tosa_value a, double b);
tosa_value tosa_select(tosa_graph* g, tosa_value condition, tosa_value a, tosa_value b);
/// Integers wrap. Floats round to the nearest integer, ties to even, and saturate.
tosa_value tosa_cast(tosa_graph* g, tosa_value x, tn_dtype dtype);
/// Keeps the axis. The caller rules out overflow.
tosa_value tosa_reduce(tosa_graph* g, tosa_op op, tosa_value x, uint32_t axis);
/// Limits f32 or i8 values.
tosa_value tosa_clamp(tosa_graph* g, tosa_value x, double min, double max);

// Arithmetic as the reference backend defines it, on f32 and i32. Integers wrap.

tosa_value tosa_add(tosa_graph* g, tosa_value a, tosa_value b);
tosa_value tosa_sub(tosa_graph* g, tosa_value a, tosa_value b);
tosa_value tosa_mul(tosa_graph* g, tosa_value a, tosa_value b);
tosa_value tosa_plus(tosa_graph* g, tosa_value x, double number);
tosa_value tosa_times(tosa_graph* g, tosa_value x, double number);
tosa_value tosa_negate(tosa_graph* g, tosa_value x);
tosa_value tosa_is_negative(tosa_graph* g, tosa_value x);
/// Keeps the axis.
tosa_value tosa_sum(tosa_graph* g, tosa_value x, uint32_t axis);
/// Limits values of any integer type.
tosa_value tosa_limit(tosa_graph* g, tosa_value x, tn_range range);

// On f32 only.

tosa_value tosa_divide(tosa_graph* g, tosa_value a, tosa_value b);
tosa_value tosa_over(tosa_graph* g, tosa_value x, float number);
tosa_value tosa_square_root(tosa_graph* g, tosa_value x);
/// `x`, or `otherwise` where that is NaN.
tosa_value tosa_unless_nan(tosa_graph* g, tosa_value x, tosa_value otherwise);
/// Rounds toward zero.
tosa_value tosa_truncate(tosa_graph* g, tosa_value x);

#endif
