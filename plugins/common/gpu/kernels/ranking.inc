// Elements as integer keys, which are higher for a better one. Comparing those is exact on devices
// that flush subnormal numbers too.
#include "chunks.inc"
#include "numbers.inc"

// The line of x starts at `start`. NaN is either the best or the largest.
FUNCTION int4 key_at(CONTEXT int start, int place, bool nan_wins) {
    const int index = start + (SPAN_IN_ROWS != 0 ? place : place * parameters.inner);
    const int4 number = load_number(PASS IN0, SPAN_TYPE, index);
    const int flip = parameters.largest != 0 ? 0 : -1;
    int low = number.x ^ flip;
    if (is_float_type(SPAN_TYPE)) {
        const int size = number.x & 0x7fffffff;
        const int nan = nan_wins ? 0x7fffffff : 0x7fffffff ^ flip;
        low = size > 0x7f800000 ? nan : (number.x < 0 ? -size : size) ^ flip;
    }
    return imake4(low, number.y ^ flip, 0, 0);
}

// The place of candidate `i` of the line whose candidates start at `start`.
FUNCTION int candidate_at(CONTEXT int start, int i) {
    return SPAN_CONTINUES != 0 ? load_i32(IN1, start + i * parameters.inner) : i;
}
