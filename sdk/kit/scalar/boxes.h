/// Boxes and their overlap. It is in f32 throughout, as thresholds decide the result.
#ifndef TENON_SCALAR_BOXES_H
#define TENON_SCALAR_BOXES_H

#include <stdbool.h>

typedef struct tn_box {
    float ymin;
    float xmin;
    float ymax;
    float xmax;
} tn_box;

/// The box of four numbers: its centre and size, or two opposite corners. A NaN among them stays.
static inline tn_box tn_box_of(const float* v, bool centred) {
    if (centred)
        return (tn_box){v[0] - v[2] / 2, v[1] - v[3] / 2, v[0] + v[2] / 2, v[1] + v[3] / 2};
    const int y = v[0] < v[2] ? 0 : 2;
    const int x = v[1] < v[3] ? 1 : 3;
    return (tn_box){v[y], v[x], v[2 - y], v[4 - x]};
}

/// The length that two intervals share.
static inline float tn_shared_length(float low_a, float high_a, float low_b, float high_b) {
    const float length = (high_a < high_b ? high_a : high_b) - (low_a > low_b ? low_a : low_b);
    return length > 0 ? length : 0;
}

/// Intersection over union. It has no branch, so that loops over it become vector code.
static inline float tn_box_overlap(tn_box a, tn_box b) {
    const float area_a = (a.ymax - a.ymin) * (a.xmax - a.xmin);
    const float area_b = (b.ymax - b.ymin) * (b.xmax - b.xmin);
    const float shared = tn_shared_length(a.ymin, a.ymax, b.ymin, b.ymax) *
                         tn_shared_length(a.xmin, a.xmax, b.xmin, b.xmax);
    const float ratio = shared / (area_a + area_b - shared);
    return ((area_a <= 0) | (area_b <= 0)) ? 0 : ratio;
}

#endif
