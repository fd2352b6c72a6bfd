#include <stdbool.h>
#include <tenon/kit/ranking.h>

static bool is_better(tn_candidate a, tn_candidate b) {
    return a.key != b.key ? a.key > b.key : a.index < b.index;
}

void tn_ranking_add(tn_ranking* ranking, int64_t key, int64_t index) {
    tn_candidate* heap = ranking->candidates;
    const tn_candidate added = {key, index};
    int64_t slot = ranking->count++;
    while (slot > 0 && is_better(added, heap[(slot - 1) / 2])) {
        heap[slot] = heap[(slot - 1) / 2];
        slot = (slot - 1) / 2;
    }
    heap[slot] = added;
}

int64_t tn_ranking_take(tn_ranking* ranking) {
    tn_candidate* heap = ranking->candidates;
    const int64_t best = heap[0].index;
    const tn_candidate moved = heap[--ranking->count];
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
