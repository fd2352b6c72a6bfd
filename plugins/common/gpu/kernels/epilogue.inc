// The end of a float kernel: the node's clamp, the fused chain, and the store. The chain's program
// is in constants, so the compiler is left with its steps alone, in a straight line.
#ifndef EPILOGUE_INC
#define EPILOGUE_INC
#include "elements.inc"
#include "epilogue.h"
#include "functions.inc"
#include "lanes.inc"

#define PICK_STEP(i, c0, c1, c2, c3, c4, c5, c6, c7)                                 \
    (i < 4 ? (i < 2 ? (i == 0 ? GPU_CONSTANT(c0) : GPU_CONSTANT(c1))                 \
                    : (i == 2 ? GPU_CONSTANT(c2) : GPU_CONSTANT(c3)))                \
           : (i < 6 ? (i == 4 ? GPU_CONSTANT(c4) : GPU_CONSTANT(c5))                 \
                    : (i == 6 ? GPU_CONSTANT(c6) : GPU_CONSTANT(c7))))
#define STEP_CODE(i) PICK_STEP(i, 40, 43, 46, 49, 52, 55, 58, 61)
#define STEP_ALPHA(i) bits_float(PICK_STEP(i, 41, 44, 47, 50, 53, 56, 59, 62))
#define STEP_BETA(i) bits_float(PICK_STEP(i, 42, 45, 48, 51, 54, 57, 60, 63))
#define APPLY_STEP(i, code, alpha, beta)                                                      \
    sources[SOURCE_ALPHA] = splat(alpha);                                                     \
    sources[i + 1] = apply_function(code & 255, sources[(code >> 8) & 15], sources[code >> 12], \
                                    alpha, beta);
#define WRITTEN_OUT(i, code, alpha, beta)                                   \
    if (i < STEP_COUNT) {                                                   \
        APPLY_STEP(i, GPU_CONSTANT(code), bits_float(GPU_CONSTANT(alpha)), \
                   bits_float(GPU_CONSTANT(beta)))                          \
    }

// `form` is 0, or as OPERAND_0.
FUNCTION vec load_operand(CONTEXT int slot, int form, int row, int channel, int channels,
                          int count, bool aligned) {
    const int type = form & 15;
    const int spread = form >> 4;
    if (form == 0) return splat(0.0f);
    if (spread == SPREAD_ROWS || spread == SPREAD_SINGLE) {
        return splat(load_float(slot, type, spread == SPREAD_ROWS ? row : 0));
    }
    const int start = spread == SPREAD_FULL ? row * channels : 0;
    if (aligned) return load_lanes(PASS slot, type, true, start + channel, LANES);
    return load_floats(slot, type, start + channel, count);
}

#define LOAD_OPERAND(slot, i) \
    load_operand(PASS slot, OPERAND_##i, row, channel, channels, count, aligned)

// `aligned` promises that `channel` and `channels` are multiples of LANES.
FUNCTION vec finish_lanes(CONTEXT bool aligned, int row, int channel, int channels, int count,
                          vec value) {
    vec sources[SOURCE_ALPHA + 1];
    sources[0] = limited(value, CLAMP_MIN, CLAMP_MAX);
    sources[SOURCE_OPERAND] = LOAD_OPERAND(IN3, 0);
    sources[SOURCE_OPERAND + 1] = LOAD_OPERAND(IN4, 1);
    sources[SOURCE_OPERAND + 2] = LOAD_OPERAND(IN5, 2);
#ifdef PRUNES_CALLS
    // A loop's counter is no constant there.
    WRITTEN_OUT(0, 40, 41, 42) WRITTEN_OUT(1, 43, 44, 45) WRITTEN_OUT(2, 46, 47, 48)
    WRITTEN_OUT(3, 49, 50, 51) WRITTEN_OUT(4, 52, 53, 54) WRITTEN_OUT(5, 55, 56, 57)
    WRITTEN_OUT(6, 58, 59, 60) WRITTEN_OUT(7, 61, 62, 63)
#else
    UNROLL for (int i = 0; i < STEP_COUNT; i++) {
        const int code = STEP_CODE(i);
        APPLY_STEP(i, code, STEP_ALPHA(i), STEP_BETA(i))
    }
#endif
    return sources[STEP_COUNT];
}

// Stores the first `count` lanes, which is at least 1.
FUNCTION void store_result_lanes(CONTEXT int row, int channel, int channels, int count, vec value) {
    const vec result = finish_lanes(PASS false, row, channel, channels, count, value);
    store_floats(OUT0, RESULT_TYPE, row * channels + channel, count, result);
}

// `channel` is below `channels`.
FUNCTION void store_result(CONTEXT int row, int channel, int channels, vec value) {
    store_result_lanes(PASS row, channel, channels, channels - channel, value);
}

// `channel` and `channels` are multiples of LANES.
FUNCTION void store_aligned_result(CONTEXT int row, int channel, int channels, vec value) {
    const vec result = finish_lanes(PASS true, row, channel, channels, LANES, value);
    store_lanes(PASS RESULT_TYPE, true, row * channels + channel, LANES, result);
}

#endif
