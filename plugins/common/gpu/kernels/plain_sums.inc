// The way out for results that a transform has spoilt: it spreads NaN, infinity and the rounding
// errors of a huge value over a whole tile. IN1 is the input, and OUT1 has the weights as
// [tap, depth, channel].
#include "lanes.inc"

// A result is off by about 2^-24 of its tile's products, even where those cancel. So it is suspect
// if their root sum of squares is over 2^14 times its own size, taken to be 2 at least, which spares
// those that are near zero by chance. From 2^24 on, and with NaN, it always is: such values are
// masks rather than activations.
FUNCTION bool is_suspect(vec squares, vec result) {
    const vec bound = min(multiply_add(result, result, splat(4.0f)) * 2.7e8f, splat(2.8e14f));
    return any_lane(pick(is_less(squares, bound), splat(0.0f), splat(1.0f)));
}

// Sums the windows of the results from (y, x) on. Padding adds nothing.
FUNCTION void sum_plainly(CONTEXT int image, int y, int x, INOUT vec sums[OUTPUT_COUNT]) {
    UNROLL for (int i = 0; i < OUTPUT_COUNT; i++) sums[i] = splat(0.0f);
    for (int tap = 0; tap < parameters.taps_y * parameters.taps_x; tap++) {
        const int top = y + tap / parameters.taps_x - parameters.pad_y;
        const int left = x + tap % parameters.taps_x - parameters.pad_x;
        int starts[OUTPUT_COUNT];
        UNROLL for (int i = 0; i < OUTPUT_COUNT; i++) {
            const int row = top + i / OUTPUTS_X;
            const int column = left + i % OUTPUTS_X;
            const bool inside = uint(row) < uint(parameters.source_height) &&
                                uint(column) < uint(parameters.source_width);
            const int line = image * parameters.source_height + row;
            starts[i] = inside ? (line * parameters.source_width + column) * parameters.depth : -1;
        }
        for (int term = 0; term < parameters.depth; term++) {
            const int at = (tap * parameters.depth + term) * parameters.weight_stride + CHANNEL;
            const vec weights = load_channels(PASS OUT1, UNTRANSFORMED_TYPE, at);
            UNROLL_ON_GPU for (int i = 0; i < OUTPUT_COUNT; i++) {
                if (starts[i] >= 0) {
                    const float value = load_float(IN1, PICTURE_TYPE, starts[i] + term);
                    sums[i] = multiply_add(splat(value), weights, sums[i]);
                }
            }
        }
    }
}
