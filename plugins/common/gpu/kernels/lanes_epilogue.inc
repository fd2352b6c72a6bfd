// `store_result` for a kernel that has a constant to say whether its rows are whole vectors.
#include "epilogue.inc"
#include "lanes.inc"

FUNCTION void finish_vector(CONTEXT bool aligned, int row, int channel, int channels, vec value) {
    const int count = aligned ? LANES : channels - channel;
    const vec result = finish_lanes(PASS aligned, row, channel, channels, count, value);
    store_lanes(PASS RESULT_TYPE, aligned, row * channels + channel, count, result);
}
