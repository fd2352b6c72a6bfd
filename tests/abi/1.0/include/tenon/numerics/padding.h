/// Where TN_OP_PAD reads its input.
#ifndef TENON_NUMERICS_PADDING_H
#define TENON_NUMERICS_PADDING_H

#include <tenon/ops/movement.h>

/// The index that padding shows at `position` of an axis of `size`; -1 for the constant.
static inline int64_t tn_padded_source(int32_t mode, int64_t position, int64_t size) {
    if (position >= 0 && position < size) return position;
    if (mode == TN_PAD_CONSTANT) return -1;
    if (mode == TN_PAD_EDGE || size <= 1) return position < 0 ? 0 : size - 1;
    const int64_t repeats_edge = mode == TN_PAD_SYMMETRIC;
    const int64_t period = 2 * (size - 1 + repeats_edge);
    const int64_t phase = (position % period + period) % period;
    return phase < size ? phase : period - repeats_edge - phase;
}

#endif
