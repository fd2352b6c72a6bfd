#include "ops/steps.h"

static bool same_shape(tosa_shape a, tosa_shape b) {
    return a.rank == b.rank && memcmp(a.dims, b.dims, a.rank * sizeof *a.dims) == 0;
}

tosa_value tosa_reshape(tosa_graph* g, tosa_value x, tosa_shape shape) {
    if (same_shape(x.shape, shape)) return x;
    const tosa_value sizes = tosa_sizes(g, shape.rank, shape.dims);
    return TOSA_OPERATOR(g, TOSA_RESHAPE, 0, tosa_from(x, shape), x, sizes);
}

tosa_value tosa_expand(tosa_graph* g, tosa_value x, uint32_t rank) {
    if (x.shape.rank >= rank) return x;
    tosa_shape shape = {rank, {1, 1, 1, 1, 1, 1}};
    memcpy(shape.dims + rank - x.shape.rank, x.shape.dims, x.shape.rank * sizeof *shape.dims);
    return tosa_reshape(g, x, shape);
}

tosa_value tosa_around(tosa_graph* g, tosa_value x, uint32_t axis) {
    const int64_t after = tosa_extent(x.shape, axis + 1, x.shape.rank);
    return tosa_reshape(g, x, TOSA_SHAPE(tosa_extent(x.shape, 0, axis), x.shape.dims[axis], after));
}

tosa_value tosa_broadcast(tosa_graph* g, tosa_value x, tosa_shape shape) {
    x = tosa_expand(g, x, shape.rank);
    if (same_shape(x.shape, shape)) return x;
    int64_t repeats[TOSA_MAX_RANK];
    for (uint32_t axis = 0; axis < shape.rank; axis++) {
        repeats[axis] = x.shape.dims[axis] == 1 ? shape.dims[axis] : 1;
    }
    const tosa_value multiples = tosa_sizes(g, shape.rank, repeats);
    return TOSA_OPERATOR(g, TOSA_TILE, 0, tosa_from(x, shape), x, multiples);
}

tosa_value tosa_transpose(tosa_graph* g, tosa_value x, const int32_t* axes) {
    tosa_shape shape = x.shape;
    int64_t order[TOSA_MAX_RANK];
    bool moves = false;
    for (uint32_t axis = 0; axis < shape.rank; axis++) {
        order[axis] = axes[axis];
        shape.dims[axis] = x.shape.dims[axes[axis]];
        moves |= order[axis] != axis;
    }
    if (!moves) return x;
    const flat_ref permutation = flat_int32_vector(&g->file, shape.rank, order);
    const flat_ref attributes = FLAT_TABLE(&g->file, flat_object(permutation));
    return TOSA_OPERATOR(g, TOSA_TRANSPOSE, attributes, tosa_from(x, shape), x);
}

tosa_value tosa_reverse(tosa_graph* g, tosa_value x, uint32_t axis) {
    if (x.shape.dims[axis] == 1) return x;
    return TOSA_OPERATOR(g, TOSA_REVERSE, FLAT_TABLE(&g->file, flat_scalar(axis)), x, x);
}

tosa_value tosa_slice(tosa_graph* g, tosa_value x, const int64_t* begin, tosa_shape size) {
    if (same_shape(x.shape, size)) return x;
    const tosa_value start = tosa_sizes(g, size.rank, begin);
    const tosa_value sizes = tosa_sizes(g, size.rank, size.dims);
    return TOSA_OPERATOR(g, TOSA_SLICE, 0, tosa_from(x, size), x, start, sizes);
}

tosa_value tosa_narrow(tosa_graph* g, tosa_value x, uint32_t axis, int64_t begin, int64_t size) {
    int64_t start[TOSA_MAX_RANK] = {0};
    tosa_shape shape = x.shape;
    start[axis] = begin;
    shape.dims[axis] = size;
    return tosa_slice(g, x, start, shape);
}

tosa_value tosa_pad(tosa_graph* g, tosa_value x, const int64_t* before, const int64_t* after,
                    tosa_value value) {
    tosa_value y = tosa_from(x, x.shape);
    y.range = tosa_range_of_both(x.range, value.range);
    int64_t pairs[2 * TOSA_MAX_RANK];
    for (uint32_t axis = 0; axis < x.shape.rank; axis++) {
        pairs[2 * axis] = before[axis];
        pairs[2 * axis + 1] = after[axis];
        y.shape.dims[axis] += before[axis] + after[axis];
    }
    const tosa_value padding = tosa_sizes(g, 2 * x.shape.rank, pairs);
    return TOSA_OPERATOR(g, TOSA_PAD, 0, y, x, padding, value);
}
