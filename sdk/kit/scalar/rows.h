/// Comparing and sorting the rows of a matrix of any plain type, in the order of TN_OP_UNIQUE.
#ifndef TENON_SCALAR_ROWS_H
#define TENON_SCALAR_ROWS_H

#include <tenon/kit/elements.h>
#include <tenon/kit/ranking.h>

typedef struct tn_rows {
    const tn_tensor* matrix;
    const void* data;
} tn_rows;

/// A key that orders as the element does; 0 past the row's end.
static inline int64_t tn_rows_key(tn_rows rows, int64_t row, int64_t column) {
    const tn_dtype dtype = rows.matrix->dtype;
    if (column >= rows.matrix->dims[1]) return 0;
    const size_t index = (size_t)(row * rows.matrix->dims[1] + column);
    if (tn_dtype_is_float(dtype)) return tn_key_of_f64(tn_get_real(rows.matrix, rows.data, index));
    return tn_integer_key(tn_get_integer(dtype, rows.data, index), dtype);
}

/// A row, with the key of its first element.
static inline tn_candidate tn_rows_entry(tn_rows rows, int64_t row) {
    return (tn_candidate){tn_rows_key(rows, row, 0), row};
}

/// Below 0 if the entry `a` sorts before `b`, and 0 if their rows are equal.
static inline int tn_rows_compare(tn_rows rows, tn_candidate a, tn_candidate b) {
    for (int64_t column = 1; a.key == b.key && column < rows.matrix->dims[1]; column++) {
        a.key = tn_rows_key(rows, a.index, column);
        b.key = tn_rows_key(rows, b.index, column);
    }
    return (a.key > b.key) - (a.key < b.key);
}

/// Sorts `count` entries, and keeps the order of equal ones. `spare` has room for as many. Returns
/// whichever of the two arrays holds the result.
const tn_candidate* tn_rows_sort(tn_rows rows, tn_candidate* entries, tn_candidate* spare,
                                 int64_t count);

#endif
