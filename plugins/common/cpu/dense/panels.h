/// The right operand of a product, packed into panels of columns.
#ifndef TENON_CPU_DENSE_PANELS_H
#define TENON_CPU_DENSE_PANELS_H

#include "dense_kernels.h"
#include "parallel.h"

/// The packed layout: [group][panel][depth][width]. Every field is a `size_t`, so that it can be
/// part of a tag.
typedef struct cpu_panels {
    size_t groups;
    size_t columns;  ///< In each group.
    size_t depth;
    size_t lanes;
    size_t width;           ///< Of each panel but a group's last, which takes the rest.
    size_t padded_columns;  ///< A whole number of vectors.
    size_t per_group;
    size_t half;  ///< 1 if the weights are f16.
} cpu_panels;

typedef struct cpu_panel {
    size_t group;
    size_t column;  ///< Within the group.
    size_t columns;
    size_t width;   ///< With the padding.
    size_t offset;  ///< In weights, from the start of the packed weights.
} cpu_panel;

/// Panels for the level's product kernels.
cpu_panels cpu_panels_of(const cpu_dense_kernels* kernels, size_t groups, size_t columns,
                         size_t depth);

/// Panels one vector wide, for the depthwise kernels.
cpu_panels cpu_panels_of_vectors(const cpu_dense_kernels* kernels, size_t columns, size_t depth);

static inline size_t cpu_panels_count(const cpu_panels* panels) {
    return panels->groups * panels->per_group;
}

static inline size_t cpu_panels_size(const cpu_panels* panels) {
    return panels->groups * panels->padded_columns * panels->depth;
}

/// Panel `index`, counting on through the groups.
static inline cpu_panel cpu_panel_at(const cpu_panels* panels, size_t index) {
    cpu_panel panel = {.group = panels->groups > 1 ? index / panels->per_group : 0};
    const size_t position = index - panel.group * panels->per_group;
    const bool last = position + 1 == panels->per_group;
    panel.column = position * panels->width;
    panel.columns = last ? panels->columns - panel.column : panels->width;
    panel.width = last ? panels->padded_columns - panel.column : panels->width;
    panel.offset = (panel.group * panels->padded_columns + panel.column) * panels->depth;
    return panel;
}

/// The kernel for panels of this width.
static inline const cpu_gemm_kernel* cpu_gemm_for(const cpu_dense_kernels* kernels, size_t width) {
    const cpu_gemm_kernel* kernel = kernels->gemm;
    while (kernel->vectors * kernels->lanes < width) kernel++;
    return kernel;
}

/// A matrix whose rows or whose columns are dense. Along an axis of size 1, the stride may be 0.
typedef struct cpu_matrix {
    const float* data;
    size_t row_stride;
    size_t column_stride;
} cpu_matrix;

/// Copies `from` to rows that start `to_stride` apart, and fills each with zeros up to `width`.
void cpu_matrix_copy(const cpu_level* level, cpu_matrix from, size_t rows, size_t columns,
                     float* to, size_t to_stride, size_t width);

/// Packs a matrix of `depth` rows that is a single group.
void cpu_panels_pack(const cpu_level* level, const cpu_panels* panels, cpu_matrix from,
                     float* packed);

#endif
