// The non-zero elements of a tensor, and the distinct rows of a matrix.
#include "scalar/rows.h"
#include "workload.h"

/// Zeros the elements of `list` from `count` to `size`.
static void pad_list(int64_t* list, int64_t count, int64_t size) {
    if (count < size) memset(list + count, 0, (size_t)(size - count) * sizeof *list);
}

/// Runs of zeros are passed over a cache line at a time; within a line nothing branches. `bits` is
/// the unsigned type of the elements' width, and `mask` has the bits that count in each of a
/// word's.
CPU_INLINE int64_t find_nonzero(tn_dtype bits, const char* x, int64_t size, uint64_t mask,
                                int64_t* positions) {
    uint64_t words[8];
    const int64_t width = (int64_t)tn_dtype_size(bits);
    const int64_t per_line = (int64_t)sizeof words / width;
    int64_t count = 0;
    for (int64_t first = 0; first < size; first += per_line) {
        const int64_t end = first + per_line < size ? first + per_line : size;
        if (end - first == per_line) {
            memcpy(words, x + first * width, sizeof words);
            uint64_t any = 0;
            for (size_t i = 0; i < TN_COUNT(words); i++) any |= words[i];
            if (!(any & mask)) continue;
        }
        for (int64_t i = first; i < end; i++) {
            positions[count] = i;
            count += ((uint64_t)tn_get_integer(bits, x, (size_t)i) & mask) != 0;
        }
    }
    return count;
}

static tn_status nonzero(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const tn_dtype dtype = node->inputs[0]->dtype;
    const int64_t size = tn_tensor_count(node->inputs[0]);
    const char* x = execution->inputs[0]->data;
    int64_t* positions = execution->outputs[0]->data;
    // A float's sign does not count.
    const uint64_t signs = tn_dtype_is_float(dtype) ? UINT64_MAX : 0;
    int64_t count = 0;
    switch (tn_dtype_size(dtype)) {
        case 1: count = find_nonzero(TN_U8, x, size, UINT64_MAX, positions); break;
        case 2:
            count = find_nonzero(TN_U16, x, size, ~(signs & 0x8000800080008000), positions);
            break;
        case 4:
            count = find_nonzero(TN_U32, x, size, ~(signs & 0x8000000080000000), positions);
            break;
        default: count = find_nonzero(TN_U64, x, size, ~(signs & 0x8000000000000000), positions);
    }
    pad_list(positions, count, size);
    *(int64_t*)execution->outputs[1]->data = count;
    return TN_OK;
}

/// The hash table has 2^bits slots, and is at most half full.
static int table_bits(int64_t rows) {
    int bits = 1;
    while (INT64_C(1) << (bits - 1) < rows) bits++;
    return bits;
}

/// The distinct rows, and then the hash table, whose room the sort takes over.
static size_t unique_scratch(const tn_node* node) {
    const int64_t rows = node->inputs[0]->dims[0];
    return (size_t)rows * sizeof(tn_candidate) + (sizeof(int64_t) << table_bits(rows));
}

/// Its high bits are the well mixed ones.
static uint64_t hash_of(tn_rows rows, tn_candidate entry) {
    uint64_t hash = 0;
    for (int64_t column = 0; column < rows.matrix->dims[1]; column++) {
        hash ^= (uint64_t)(column ? tn_rows_key(rows, entry.index, column) : entry.key);
        hash = (hash ^ hash >> 32) * 0x9E3779B97F4A7C15;
    }
    return hash;
}

/// Numbers the distinct rows as they first occur, lists their entries, and returns their count.
static int64_t number_rows(tn_rows rows, tn_candidate* distinct, int64_t* table,
                           int64_t* out_numbers) {
    const int64_t size = rows.matrix->dims[0];
    const int bits = table_bits(size);
    const size_t last_slot = ((size_t)1 << bits) - 1;
    memset(table, -1, sizeof *table << bits);
    int64_t count = 0;
    for (int64_t row = 0; row < size; row++) {
        const tn_candidate entry = tn_rows_entry(rows, row);
        size_t slot = hash_of(rows, entry) >> (64 - bits);
        while (table[slot] >= 0 && tn_rows_compare(rows, distinct[table[slot]], entry) != 0) {
            slot = (slot + 1) & last_slot;
        }
        if (table[slot] < 0) {
            table[slot] = count;
            distinct[count++] = entry;
        }
        out_numbers[row] = table[slot];
    }
    return count;
}

/// Only the distinct rows are sorted.
static tn_status unique(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const tn_rows rows = {node->inputs[0], execution->inputs[0]->data};
    const int64_t size = rows.matrix->dims[0];
    int64_t* firsts = execution->outputs[0]->data;
    int64_t* inverse = execution->outputs[1]->data;
    int64_t* occurrences = execution->outputs[2]->data;
    tn_candidate* distinct = execution->scratch->data;
    const int64_t count = number_rows(rows, distinct, (int64_t*)(distinct + size), inverse);
    const tn_candidate* ordered = distinct;
    if (node->unique->sorted) {
        ordered = tn_rows_sort(rows, distinct, distinct + size, count);
        int64_t* places = occurrences;  // Its room is free until the rows are counted.
        for (int64_t i = 0; i < count; i++) places[inverse[ordered[i].index]] = i;
        for (int64_t row = 0; row < size; row++) inverse[row] = places[inverse[row]];
    }
    for (int64_t i = 0; i < count; i++) firsts[i] = ordered[i].index;
    pad_list(firsts, count, size);
    pad_list(occurrences, 0, size);
    for (int64_t row = 0; row < size; row++) occurrences[inverse[row]]++;
    *(int64_t*)execution->outputs[3]->data = count;
    return TN_OK;
}

static const tn_kit_op ops[] = {
    {TN_OP_NONZERO, .run = nonzero},
    {TN_OP_UNIQUE, .run = unique, .scratch_bytes = unique_scratch},
};
const cpu_op_table cpu_selection_ops = {ops, TN_COUNT(ops), .takes_rare_types = true};
