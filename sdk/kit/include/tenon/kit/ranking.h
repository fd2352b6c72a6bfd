/// Taking the best of many candidates, one at a time, without allocating.
#ifndef TENON_KIT_RANKING_H
#define TENON_KIT_RANKING_H

#include <math.h>
#include <tenon/kit/half.h>

#ifdef __cplusplus
extern "C" {
#endif

/// A higher key is better, and of equal keys the lower index.
typedef struct tn_candidate {
    int64_t key;
    int64_t index;
} tn_candidate;

/// A binary heap in the caller's memory.
typedef struct tn_ranking {
    tn_candidate* candidates;
    int64_t count;
} tn_ranking;

/// A key that orders as the f32 `value` does, with NaN above everything.
static inline int64_t tn_key_of(float value) {
    if (isnan(value)) return INT64_MAX;
    const int64_t magnitude = tn_f32_bits(fabsf(value));
    return value < 0 ? -magnitude : magnitude;
}

static inline int64_t tn_key_of_f64(double value) {
    if (isnan(value)) return INT64_MAX;
    const double size = fabs(value);
    int64_t magnitude = 0;
    memcpy(&magnitude, &size, sizeof magnitude);
    return value < 0 ? -magnitude : magnitude;
}

/// `ranking->candidates` has room for one more.
void tn_ranking_add(tn_ranking* ranking, int64_t key, int64_t index);

/// Removes the best candidate, of at least one, and returns its index.
int64_t tn_ranking_take(tn_ranking* ranking);

#ifdef __cplusplus
}
#endif

#endif
