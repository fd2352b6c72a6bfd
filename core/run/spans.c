#include "run/spans.h"

/// Shell's sort, since qsort may allocate.
static void sort_by_start(tn_span* spans, uint32_t count) {
    for (size_t gap = count; gap > 1;) {
        gap = gap / 3 + 1;
        for (size_t i = gap; i < count; i++) {
            const tn_span moved = spans[i];
            size_t at = i;
            for (; at >= gap && spans[at - gap].start > moved.start; at -= gap)
                spans[at] = spans[at - gap];
            spans[at] = moved;
        }
    }
}

void tn_spans_of(const tn_tensor* inputs, uint32_t count, tn_span* spans) {
    for (uint32_t i = 0; i < count; i++) {
        const uintptr_t start = (uintptr_t)inputs[i].data;
        const size_t bytes = start ? tn_tensor_bytes(&inputs[i]) : 0;
        spans[i] = (tn_span){start, bytes ? start + bytes : 0, &inputs[i]};
    }
    sort_by_start(spans, count);
    for (uint32_t i = 1; i < count; i++) {
        if (spans[i].reach >= spans[i - 1].reach) continue;
        spans[i].reach = spans[i - 1].reach;
        spans[i].input = spans[i - 1].input;
    }
}

const tn_tensor* tn_spans_find(const tn_span* spans, uint32_t count, const void* memory,
                               size_t bytes) {
    if (!memory || !bytes) return NULL;
    const uintptr_t start = (uintptr_t)memory;
    uint32_t before_end = 0;
    for (uint32_t limit = count; before_end < limit;) {
        const uint32_t middle = before_end + (limit - before_end) / 2;
        if (spans[middle].start < start + bytes) {
            before_end = middle + 1;
        } else {
            limit = middle;
        }
    }
    return before_end && spans[before_end - 1].reach > start ? spans[before_end - 1].input : NULL;
}
