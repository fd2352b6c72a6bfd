/// Taking the best of many candidates, one at a time, without allocating.
#ifndef TENON_REF_RANKING_H
#define TENON_REF_RANKING_H

#include "view.h"

/// A higher key is better, and of equal keys the lower index.
typedef struct ref_candidate {
    int64_t key;
    int64_t index;
} ref_candidate;

/// A binary heap in the caller's memory.
typedef struct ref_ranking {
    ref_candidate* candidates;
    int64_t count;
} ref_ranking;

/// A key that orders as the f32 `value` does, with NaN above everything.
int64_t ref_key_of(float value);

void ref_ranking_add(ref_ranking* ranking, int64_t key, int64_t index);

/// Removes the best candidate, and returns its index.
int64_t ref_ranking_take(ref_ranking* ranking);

#endif
