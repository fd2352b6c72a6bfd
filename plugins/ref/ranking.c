#include "ranking.h"

int64_t ref_key_of(float value) {
    if (isnan(value)) return INT64_MAX;
    const int64_t magnitude = tn_f32_bits(fabsf(value));
    return value < 0 ? -magnitude : magnitude;
}

static bool is_better(ref_candidate a, ref_candidate b) {
    return a.key != b.key ? a.key > b.key : a.index < b.index;
}

void ref_ranking_add(ref_ranking* ranking, int64_t key, int64_t index) {
    ref_candidate* heap = ranking->candidates;
    const ref_candidate added = {key, index};
    int64_t slot = ranking->count++;
    while (slot > 0 && is_better(added, heap[(slot - 1) / 2])) {
        heap[slot] = heap[(slot - 1) / 2];
        slot = (slot - 1) / 2;
    }
    heap[slot] = added;
}

int64_t ref_ranking_take(ref_ranking* ranking) {
    ref_candidate* heap = ranking->candidates;
    const int64_t best = heap[0].index;
    const ref_candidate moved = heap[--ranking->count];
    int64_t slot = 0;
    for (int64_t child = 1; child < ranking->count; child = 2 * slot + 1) {
        if (child + 1 < ranking->count && is_better(heap[child + 1], heap[child])) child++;
        if (!is_better(heap[child], moved)) break;
        heap[slot] = heap[child];
        slot = child;
    }
    heap[slot] = moved;
    return best;
}
