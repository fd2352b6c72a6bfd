// The end of attention.
#include "lanes.inc"

#define RECORD_SIZE (VALUE_DEPTH + 2)
// Maxima start here and not at minus infinity, so that no difference of two is NaN.
#define LOWEST_SCORE -3.4028234e38f

// A `total` of 0 means that every key was masked out, and NaN that a score was NaN or infinite.
FUNCTION void store_attended(CONTEXT int row, int column, float4 sums, float total) {
    float4 result = sums / total;
    if (is_nan(total) || total == 0.0f) {
        result = NAN_ROWS == ZERO_WEIGHTS ? sums * 0.0f : splat4(bits_float(0x7fc00000));
        if (NAN_ROWS == ZERO_IF_MASKED && !is_nan(total)) result = splat4(0.0f);
    }
    store_lanes(PASS ATTENTION_TYPE, VALUE_DEPTH % 4 == 0, row * VALUE_DEPTH + column,
                VALUE_DEPTH - column, result);
}
