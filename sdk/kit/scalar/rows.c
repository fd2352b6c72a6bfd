#include "rows.h"

/// Merges the sorted runs that start at `left` and at `middle`.
static void merge(tn_rows rows, const tn_candidate* from, tn_candidate* to, int64_t left,
                  int64_t middle, int64_t end) {
    int64_t right = middle;
    for (int64_t at = left; at < end; at++) {
        const bool takes_left =
            right == end || (left < middle && tn_rows_compare(rows, from[left], from[right]) <= 0);
        to[at] = from[takes_left ? left++ : right++];
    }
}

const tn_candidate* tn_rows_sort(tn_rows rows, tn_candidate* entries, tn_candidate* spare,
                                 int64_t count) {
    for (int64_t run = 1; run < count; run *= 2) {
        for (int64_t left = 0; left < count; left += 2 * run) {
            const int64_t middle = left + run < count ? left + run : count;
            merge(rows, entries, spare, left, middle, middle + run < count ? middle + run : count);
        }
        tn_candidate* merged = spare;
        spare = entries;
        entries = merged;
    }
    return entries;
}
