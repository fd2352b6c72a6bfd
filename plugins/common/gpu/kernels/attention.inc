// What all kernels of attention share: its lengths, and its end.
#include "lanes.inc"

#define RECORD_SIZE (VALUE_DEPTH + 2)
#define INFINITE_SCORE bits_float(0x7f800000)
#define NAN_SCORE bits_float(0x7fc00000)
// Maxima start here and not at minus infinity, so that no difference of two is NaN.
#define LOWEST_SCORE -3.4028234e38f

// The length at `index`, or all `keys`. One that is out of range fails the run.
FUNCTION int valid_length(CONTEXT int index, int keys) {
    if (HAS_LENGTHS == 0) return keys;
    const int length = load_i32(IN5, index);
    if (length >= 0 && length <= keys) return length;
    store_i32(OUT1, 0, 1);
    return 0;
}

// A `total` of 0 means that every key was masked out, and NaN that a score was NaN or infinite.
FUNCTION vec attended(vec sums, vec total) {
    const vec spoilt = NAN_ROWS == ZERO_WEIGHTS ? sums * 0.0f : splat(NAN_SCORE);
    const vec blind = NAN_ROWS == ZERO_IF_MASKED ? splat(0.0f) : spoilt;
    return pick(is_nan(total), spoilt, pick(is_equal(total, splat(0.0f)), blind, sums / total));
}

// To a dense result.
FUNCTION void store_attended(CONTEXT int row, int column, vec sums, float total) {
    store_lanes(PASS ATTENTION_TYPE, VALUE_DEPTH % LANES == 0, row * VALUE_DEPTH + column,
                VALUE_DEPTH - column, attended(sums, splat(total)));
}
