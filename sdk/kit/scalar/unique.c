#include <tenon/kit/kernels.h>

#include "rows.h"

size_t tn_kit_unique_scratch(const tn_node* node) {
    return 2 * ((size_t)node->inputs[0]->dims[0] + 1) * sizeof(tn_candidate);
}

tn_status tn_kit_unique(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const tn_rows rows = {node->inputs[0], execution->inputs[0]->data};
    const int64_t size = rows.matrix->dims[0];
    int64_t* firsts = execution->outputs[0]->data;
    int64_t* inverse = execution->outputs[1]->data;
    int64_t* occurrences = execution->outputs[2]->data;
    tn_candidate* entries = execution->scratch->data;
    for (int64_t i = 0; i < size; i++) {
        entries[i] = tn_rows_entry(rows, i);
        firsts[i] = occurrences[i] = 0;
    }
    const tn_candidate* sorted = tn_rows_sort(rows, entries, entries + size, size);
    // Until a row is numbered, `inverse` holds the first row that equals it.
    for (int64_t i = 0; i < size; i++) {
        const bool repeats = i > 0 && tn_rows_compare(rows, sorted[i - 1], sorted[i]) == 0;
        inverse[sorted[i].index] = repeats ? inverse[sorted[i - 1].index] : sorted[i].index;
    }
    int64_t count = 0;
    for (int64_t i = 0; i < size; i++) {
        const int64_t row = node->unique->sorted ? sorted[i].index : i;
        const int64_t first = inverse[row];
        if (first == row) firsts[count++] = row;
        inverse[row] = first == row ? count - 1 : inverse[first];
        occurrences[inverse[row]]++;
    }
    *(int64_t*)execution->outputs[3]->data = count;
    return TN_OK;
}
