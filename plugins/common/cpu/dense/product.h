/// Multiplying rows by packed panels, in slices of the depth.
#ifndef TENON_CPU_DENSE_PRODUCT_H
#define TENON_CPU_DENSE_PRODUCT_H

#include "panels.h"

/// Rows times some of the panels. Group g reads its rows from `g * group_offset` on, and writes its
/// columns from `g * panels->columns` on.
typedef struct cpu_product {
    cpu_rows a;
    size_t group_offset;
    const cpu_panels* panels;
    const float* packed;
    size_t first_depth;  ///< Where in the panels the rows' first tap is.
    size_t panel;
    size_t panel_end;
    cpu_sink sink;  ///< From column 0 of the first row.
} cpu_product;

void cpu_multiply(const cpu_dense_kernels* kernels, const cpu_product* product);

/// Multiplies the row `x` by a matrix that is not packed, into the first row of `sink`. The matrix
/// is [depth][columns], or if `transposed` the other way round.
void cpu_multiply_unpacked(const cpu_dense_kernels* kernels, const float* x, size_t depth,
                           const float* b, size_t b_stride, bool transposed, size_t columns,
                           const cpu_sink* sink);

#endif
