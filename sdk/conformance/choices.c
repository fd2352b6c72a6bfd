#include <math.h>

#include "draft.h"

/// SplitMix64.
uint64_t draw_bits(draft* d) {
    uint64_t bits = d->random += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return bits ^ bits >> 31;
}

int32_t draw(draft* d, int64_t low, int64_t high) {
    return (int32_t)(low + (int64_t)((draw_bits(d) >> 32) * (uint64_t)(high - low + 1) >> 32));
}

double draw_real(draft* d, interval range) {
    return range.low + (range.high - range.low) * (double)(int64_t)(draw_bits(d) >> 11) * 0x1p-53;
}

bool one_in(draft* d, int32_t chances) {
    return draw(d, 1, chances) == 1;
}

int32_t draw_channels(draft* d, int32_t limit) {
    static const int32_t sizes[] = {1,  2,  3,  4,  5,  7,  8,  9,  12, 15, 16,  17,
                                    23, 24, 31, 32, 33, 48, 63, 64, 65, 96, 127, 129};
    size_t count = TN_COUNT(sizes);
    while (sizes[count - 1] > limit) count--;
    return sizes[draw(d, 0, (int64_t)count - 1)];
}

shape draw_shape(draft* d, uint32_t min_rank) {
    if (d->edge == SCALAR) return SCALAR_SHAPE;
    if (d->edge == RANK8) return SHAPE(2, draw(d, 1, 2), 3, 1, 2, draw(d, 1, 3), 2, draw(d, 2, 5));
    if (d->edge == LARGE) return SHAPE(2, draw(d, 11, 13), draw(d, 17, 19), draw(d, 97, 111));
    // Rare values, and rare results, need enough elements to turn up in.
    if (d->edge & (SPECIAL | NONFINITE | ROUNDINGS)) return SHAPE(2, 3, 4, draw(d, 17, 21));

    shape dims = SCALAR_SHAPE;
    dims.rank = draw(d, min_rank ? min_rank : 1, one_in(d, 6) ? 6 : 4);
    for (uint32_t axis = 0; axis < dims.rank; axis++) {
        dims.dims[axis] = draw(d, 1, dims.rank > 4 ? 3 : 5);
    }
    dims.dims[dims.rank - 1] = draw_channels(d, dims.rank > 2 ? 33 : 129);
    if (d->edge == EMPTY) dims.dims[draw_axis(d, dims)] = 0;
    return dims;
}

int32_t draw_batch(draft* d) {
    return d->edge == EMPTY ? 0 : PICK(d, 1, 1, 1, 2, 3);
}

shape draw_broadcast(draft* d, shape full) {
    const uint32_t dropped = one_in(d, 2) ? draw(d, 0, full.rank) : 0;
    shape dims = tn_shape_desc_of(full.rank - dropped, full.dims + dropped);
    for (uint32_t axis = 0; axis < dims.rank; axis++) {
        if (one_in(d, 2)) dims.dims[axis] = 1;
    }
    return dims;
}

int32_t draw_axis(draft* d, shape dims) {
    return draw(d, 0, (int64_t)dims.rank - 1);
}

void draw_permutation(draft* d, uint32_t count, int32_t* out_order) {
    for (uint32_t i = 0; i < count; i++) {
        const int32_t other = draw(d, 0, i);
        out_order[i] = (int32_t)i;
        const int32_t displaced = out_order[other];
        out_order[other] = (int32_t)i;
        out_order[i] = displaced;
    }
}

tn_node draw_clamp(draft* d, tn_node node) {
    static const interval bounds[] = {{0, INFINITY}, {0, 6}, {-1, 1}, {-INFINITY, 0.75}};
    const bool real = d->quantized || tn_dtype_is_float(d->dtype);
    // A family's first case has none, and so shows the op alone. NaN must pass through one.
    const bool wanted = d->edge ? d->edge == NONFINITE || one_in(d, 3) : d->test->number % 3 == 1;
    if (!real || !wanted) return node;
    const interval range = bounds[draw(d, 0, TN_COUNT(bounds) - 1)];
    node.has_clamp = 1;
    node.clamp_min = (float)range.low;
    node.clamp_max = (float)range.high;
    return node;
}
