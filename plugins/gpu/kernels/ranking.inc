// Elements as integer keys, which are higher for a better one. Comparing those is exact on devices
// that flush subnormal numbers too.
#include "chunks.inc"
#include "numbers.inc"

// The line of x starts at `start`. NaN is either the best or the largest.
FUNCTION int4 key_at(CONTEXT int start, int place, bool nan_wins) {
    int4 key = load_number(PASS IN0, SPAN_TYPE, start + place * parameters.inner);
    if (is_float_type(SPAN_TYPE)) {
        const int size = key.x & 0x7fffffff;
        if (size > 0x7f800000 && nan_wins) return isplat4(0x7fffffff);
        key.x = size > 0x7f800000 ? 0x7fffffff : key.x < 0 ? -size : size;
    }
    return key ^ isplat4(parameters.largest != 0 ? 0 : -1);
}

// The place of candidate `i` of the line whose candidates start at `start`.
FUNCTION int candidate_at(CONTEXT int start, int i) {
    return SPAN_CONTINUES != 0 ? load_i32(IN1, start + i * parameters.inner) : i;
}
