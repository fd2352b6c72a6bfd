/// Concatenation of any number of values.
#include "ops/steps.h"

void tosa_join(tosa_graph* g, tosa_joiner* joiner, tosa_value part) {
    if (joiner->count == TN_COUNT(joiner->parts)) {
        joiner->parts[0] = tosa_joined(g, joiner);
        joiner->count = 1;
    }
    joiner->parts[joiner->count++] = part;
}

tosa_value tosa_joined(tosa_graph* g, tosa_joiner* joiner) {
    tosa_value y = joiner->parts[0];
    if (joiner->count == 1) return y;
    for (size_t i = 1; i < joiner->count; i++) {
        y.shape.dims[joiner->axis] += joiner->parts[i].shape.dims[joiner->axis];
        y.range = tosa_range_of_both(y.range, joiner->parts[i].range);
    }
    // TOSA 1.0's base profiles move i16 in every other way, but do not concatenate it.
    const tn_dtype dtype = y.dtype;
    if (dtype == TN_I16) y.dtype = TN_I32;
    for (size_t i = 0; i < joiner->count; i++) {
        joiner->parts[i] = tosa_cast(g, joiner->parts[i], y.dtype);
    }
    const flat_ref attributes = FLAT_TABLE(&g->file, flat_scalar(joiner->axis));
    y = tosa_add_operator(g, TOSA_CONCAT, attributes, y, joiner->count, joiner->parts);
    return tosa_cast(g, y, dtype);
}
