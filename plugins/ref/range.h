/// The range that dynamic quantization finds in a tensor.
#ifndef TENON_REF_RANGE_H
#define TENON_REF_RANGE_H

#include <math.h>
#include <stdint.h>

/// It starts as zeros. A NaN is kept in `min`.
typedef struct ref_range {
    float min;
    float max;
} ref_range;

static inline void ref_range_include(ref_range* range, float value) {
    if (value < range->min || isnan(value)) range->min = value;
    if (value > range->max) range->max = value;
}

static inline float ref_range_step(const ref_range* range) {
    const float step = (range->max - range->min) / UINT8_MAX;
    return step == 0 ? 1 : step;
}

#endif
