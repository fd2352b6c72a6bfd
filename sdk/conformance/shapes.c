#include "draft.h"

/// Past what a 16-bit index holds.
enum { LONGEST_AXIS = 1 << 16, LARGEST_BATCH = 1 << 8 };

static const int32_t widths[] = {1,  2,  3,  4,  5,  7,  8,  9,  12, 15, 16,  17,
                                 23, 24, 31, 32, 33, 48, 63, 64, 65, 96, 127, 129};

static int64_t last_width(int32_t limit) {
    int64_t last = TN_COUNT(widths) - 1;
    while (widths[last] > limit) last--;
    return last;
}

int32_t draw_channels(draft* d, int32_t limit) {
    return widths[draw(d, 0, last_width(limit))];
}

/// Past a few blocks of 64; in some cases, past one of 256 or 1,024.
static int64_t run_length(const draft* d) {
    return AMONG(draw_named(d, "run", 0, 5), 160, 160, 160, 320, 320, 1200) +
           draw_named(d, "rest", 0, 40);
}

int64_t choose_channels(draft* d, const char* name, int32_t limit, int64_t most) {
    // Runs must fill whole blocks of keys, or of a sum's terms.
    if (d->theme == RUNS && !strcmp(name, "keys")) return run_length(d);
    if (d->theme == RUNS && !strcmp(name, "depth") && most == LONGEST_AXIS)
        return draw_named(d, name, 80, 160);
    if (d->series != PAIRS)
        return lengthen(d, name, widths[draw_named(d, name, 0, last_width(limit))], most);
    // One, less than a vector, whole vectors, or anything more.
    switch (choose(d, name, 4)) {
        case 0: return 1;
        case 1: return draw_named(d, name, 2, 7);
        case 2: return 8 << draw_named(d, name, 0, 1 + (limit > 16) + (limit > 32) + (limit > 64));
        default: return draw_named(d, name, 9, 2 * limit);
    }
}

int64_t choose_size(draft* d, const char* name, int64_t low, int64_t high, int64_t most) {
    if (d->series == PAIRS) return maybe(d, name, 2) ? draw_named(d, name, low + 1, high) : low;
    const int64_t size = lengthen(d, name, draw_named(d, name, low, high), most);
    return size > low ? size : low;
}

int32_t draw_batch(draft* d) {
    if (d->series == PAIRS) return CHOOSE(d, "batch", 1, 2, draw_named(d, "batch", 3, 5));
    const int32_t usual = AMONG(draw_named(d, "batch", 0, 4), 1, 1, 1, 2, 3);
    return d->edge == EMPTY ? 0 : (int32_t)lengthen(d, "batch", usual, LARGEST_BATCH);
}

shape enlarge(draft* d, shape dims, uint32_t axis) {
    const int64_t wanted = bulk_elements(d);
    int64_t others = 1;
    for (uint32_t i = 0; i < dims.rank; i++) others *= i == axis ? 1 : dims.dims[i];
    if (wanted) dims.dims[axis] = (wanted + wanted / 64) / others + 1;
    return dims;
}

/// One axis is long, and the others are short.
static shape draw_long_shape(draft* d, uint32_t min_rank) {
    const int64_t first = choose_size(d, "first axis", 1, 9, LONGEST_AXIS);
    const int64_t middle = choose_size(d, "middle axis", 1, 9, LONGEST_AXIS);
    const int64_t last = choose_channels(d, "last axis", 33, LONGEST_AXIS);
    const int32_t rank = draw(d, min_rank > 2 ? min_rank : 2, 4);
    if (rank == 2 && (first == 1 || middle == 1)) return SHAPE(first * middle, last);
    if (rank < 4) return SHAPE(first, middle, last);
    return one_in(d, 2) ? SHAPE(first, middle, 1, last) : SHAPE(first, 1, middle, last);
}

static uint32_t draw_rank(draft* d, uint32_t min_rank) {
    const int32_t highest = one_in(d, 6) ? 6 : 4;
    if (d->series != PAIRS) return draw(d, min_rank, highest);
    const uint32_t rank = min_rank + choose(d, "rank", 6 - min_rank);
    return rank == 5 ? (uint32_t)draw(d, 5, 6) : rank;
}

static shape draw_themed_shape(draft* d, uint32_t min_rank) {
    if (d->theme == RELATED) return SHAPE(2, 3, 4, draw(d, 17, 35));
    if (d->theme == RUNS) {
        const bool needs_last = strstr(d->test->family->variant, "last_axis");
        const int64_t other = draw(d, 2, 5);
        if (!needs_last && one_in(d, 2)) return SHAPE(1, 2, run_length(d), other);
        return SHAPE(1, 2, other, run_length(d));
    }
    shape dims = SCALAR_SHAPE;
    if (d->theme == AXES) {
        const uint32_t rank = d->test->number < 4 ? TN_MAX_RANK : (uint32_t)draw(d, 6, 7);
        for (; dims.rank < rank; dims.rank++) dims.dims[dims.rank] = 2;
        for (int i = 0; i < 2; i++) dims.dims[draw_axis(d, dims)] = 3;
        return dims;
    }
    const uint32_t rank = (uint32_t)draw(d, min_rank > 2 ? min_rank : 2, 4);
    const int64_t side = rank == 4 ? PICK(d, 3, 4) : PICK(d, 4, 8, rank == 2 ? 16 : 5);
    for (; dims.rank < rank; dims.rank++) dims.dims[dims.rank] = one_in(d, 4) ? 1 : side;
    return dims;
}

shape draw_shape(draft* d, uint32_t min_rank) {
    if (d->theme) return draw_themed_shape(d, min_rank);
    const bool in_bulk = bulk_elements(d);
    if (d->series == SIZES) return draw_long_shape(d, min_rank);
    if (d->edge == SCALAR) return SCALAR_SHAPE;
    if (d->edge == RANK8) {
        return SHAPE(2, draw_named(d, "second", 1, 2), 3, 1, 2, draw_named(d, "sixth", 1, 3), 2,
                     draw(d, 2, 5));
    }
    if (d->edge == LARGE) {
        const shape dims = SHAPE(2, draw_named(d, "second", 11, 13), draw_named(d, "third", 17, 19),
                                 draw(d, 97, 111));
        return in_bulk ? enlarge(d, dims, 1) : dims;
    }
    // Rare values, and rare results, need enough elements to turn up in.
    if (d->series == VALUES) return SHAPE(2, 3, 4, draw(d, 17, 70));
    if (d->edge & (SPECIAL | NONFINITE | ROUNDINGS)) return SHAPE(2, 3, 4, draw(d, 17, 21));

    shape dims = SCALAR_SHAPE;
    dims.rank = draw_rank(d, min_rank ? min_rank : 1);
    for (uint32_t axis = 0; axis < dims.rank; axis++) {
        dims.dims[axis] = draw(d, 1, dims.rank > 4 ? 3 : 5);
    }
    dims.dims[dims.rank - 1] =
        choose_channels(d, "last axis", dims.rank > 2 ? 33 : 129, LONGEST_AXIS);
    if (d->edge == EMPTY) dims.dims[draw_axis(d, dims)] = 0;
    return dims;
}

shape alternate_axes(shape full, uint32_t phase) {
    for (uint32_t axis = phase % 2; axis < full.rank; axis += 2) full.dims[axis] = 1;
    return full;
}

shape draw_broadcast(draft* d, shape full) {
    if (d->theme == AXES) return alternate_axes(full, d->test->number);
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

int32_t longest_axis(shape dims) {
    uint32_t longest = 0;
    for (uint32_t axis = 1; axis < dims.rank; axis++) {
        if (dims.dims[axis] >= dims.dims[longest]) longest = axis;
    }
    return (int32_t)longest;
}

int32_t choose_axis(draft* d, shape dims) {
    if (d->theme == RUNS) return longest_axis(dims);
    if (d->series != SIZES) return choose_between(d, "axis", 0, (int64_t)dims.rank - 1);
    // The long one is the likeliest to show a fault.
    const int32_t longest = longest_axis(dims);
    if (choose(d, "axis", 3) != 2) return longest;
    return (longest + draw_named(d, "axis", 1, dims.rank - 1)) % (int32_t)dims.rank;
}
