#include "panels.h"

#include <math.h>
#include <string.h>

#include "stream_kernels.h"

static cpu_panels lay_out(const cpu_dense_kernels* kernels, size_t main_vectors, size_t max_vectors,
                          size_t groups, size_t columns, size_t depth) {
    const size_t lanes = kernels->lanes;
    const size_t vectors = cpu_divide_up(columns, lanes);
    const size_t leading =
        vectors > max_vectors ? cpu_divide_up(vectors - max_vectors, main_vectors) : 0;
    return (cpu_panels){groups,
                        columns,
                        depth,
                        lanes,
                        main_vectors * lanes,
                        vectors * lanes,
                        vectors ? leading + 1 : 0,
                        kernels->half};
}

cpu_panels cpu_panels_of(const cpu_dense_kernels* kernels, size_t groups, size_t columns,
                         size_t depth) {
    return lay_out(kernels, kernels->tuning.panel_vectors, kernels->gemm_count, groups, columns,
                   depth);
}

cpu_panels cpu_panels_of_vectors(const cpu_dense_kernels* kernels, size_t columns, size_t depth) {
    return lay_out(kernels, 1, 1, 1, columns, depth);
}

void cpu_matrix_copy(const cpu_level* level, cpu_matrix from, size_t rows, size_t columns,
                     float* to, size_t to_stride, size_t width) {
    if (!rows) return;
    if (from.column_stride <= 1) {
        const cpu_map_tile tile = {rows,
                                   columns,
                                   {{from.data, (ptrdiff_t)(from.row_stride * sizeof *to)}},
                                   to,
                                   (ptrdiff_t)(to_stride * sizeof *to)};
        level->stream->maps->clamp(&tile, &(cpu_map_params){.low = -INFINITY, .high = INFINITY});
    } else {
        level->stream->transpose(columns, rows, from.data, (ptrdiff_t)from.column_stride, to,
                                 (ptrdiff_t)to_stride);
    }
    for (size_t row = 0; row < rows && columns < width; row++) {
        memset(to + row * to_stride + columns, 0, (width - columns) * sizeof *to);
    }
}

void cpu_panels_pack(const cpu_level* level, const cpu_panels* panels, cpu_matrix from,
                     float* packed) {
    for (size_t index = 0; index < panels->per_group; index++) {
        const cpu_panel panel = cpu_panel_at(panels, index);
        cpu_matrix part = from;
        part.data += panel.column * from.column_stride;
        cpu_matrix_copy(level, part, panels->depth, panel.columns, packed + panel.offset,
                        panel.width, panel.width);
    }
}
