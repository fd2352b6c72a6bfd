/// Where TN_OP_RESIZE samples its input. Each function takes a TN_COORDINATES_ value, an output
/// index `i`, and the sizes `in` and `out` of one axis, which are from 1 to 2^31 - 1.
#ifndef TENON_NUMERICS_RESIZE_H
#define TENON_NUMERICS_RESIZE_H

#include <tenon/numerics/quantize.h>

static inline int64_t tn_nearest_source(int32_t coordinates, int64_t i, int64_t in, int64_t out) {
    if (coordinates == TN_COORDINATES_HALF_PIXEL) return (2 * i + 1) * in / (2 * out);
    if (coordinates == TN_COORDINATES_ALIGN_CORNERS && out > 1) {
        return (2 * i * (in - 1) + out - 1) / (2 * (out - 1));
    }
    return i * in / out;
}

/// The two inputs that an output lies between, and the weight of the second.
typedef struct tn_linear_tap {
    int64_t first;
    int64_t second;
    float fraction;  ///< Outside 0 to 1 only at an edge, where both taps are the same.
} tn_linear_tap;

static inline tn_linear_tap tn_linear_tap_at(int32_t coordinates, int64_t i, int64_t in,
                                             int64_t out) {
    const int64_t corner = coordinates == TN_COORDINATES_ALIGN_CORNERS && out > 1;
    const float step = (float)(in - corner) / (float)(out - corner);
    const float position = coordinates == TN_COORDINATES_HALF_PIXEL
                               ? ((float)i + 0.5F) * step - 0.5F
                               : (float)i * step;
    const tn_range inside = {0, in - 1};
    const int64_t first = tn_saturate((int64_t)floorf(position), inside);
    const tn_linear_tap tap = {first, tn_saturate((int64_t)ceilf(position), inside),
                               position - (float)first};
    return tap;
}

/// The same in TFLite's fixed point.
typedef struct tn_fixed_tap {
    int64_t first;
    int64_t second;
    int32_t fraction;  ///< In 1024ths.
} tn_fixed_tap;

static inline tn_fixed_tap tn_fixed_tap_at(int32_t coordinates, int64_t i, int64_t in,
                                           int64_t out) {
    const int64_t corner = coordinates == TN_COORDINATES_ALIGN_CORNERS && out > 1;
    const int64_t step = tn_rounding_divide(1024 * (in - corner), out - corner);
    const int64_t shift = coordinates == TN_COORDINATES_HALF_PIXEL ? step / 2 - 512 : 0;
    const tn_range inside = {0, 1024 * (in - 1)};
    const int64_t position = tn_saturate(i * step + shift, inside);
    const tn_fixed_tap tap = {position / 1024, (position + 1023) / 1024,
                              (int32_t)(position % 1024)};
    return tap;
}

#endif
