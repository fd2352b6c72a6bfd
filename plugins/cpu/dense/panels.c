#include "panels.h"

#include <math.h>
#include <string.h>

#include "half/product.h"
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

void cpu_multiply_slice(const cpu_dense_kernels* kernels, const cpu_product* product,
                        const cpu_rows* a, size_t first_depth, const cpu_sink* sink) {
    const cpu_panels* panels = product->panels;
    cpu_gemm_call call;
    call.a = *a;
    cpu_panel panel = cpu_panel_at(panels, product->panel);
    for (size_t index = product->panel; index < product->panel_end; index++) {
        const bool last = index + 1 == product->panel_end;
        const cpu_panel next = last ? panel : cpu_panel_at(panels, index + 1);
        call.a.offset = a->offset + panel.group * product->group_offset;
        call.b =
            cpu_advance(product->packed, panel.offset + first_depth * panel.width, panels->half);
        call.columns = panel.columns;
        call.sink = cpu_sink_at(sink, 0, panel.group * panels->columns + panel.column);
        call.upcoming =
            cpu_advance(product->packed, next.offset + first_depth * next.width, panels->half);
        call.upcoming_size = last ? 0 : a->taps * a->depth * next.width;
        cpu_gemm_for(kernels, panel.width)->run(&call);
        panel = next;
    }
}

/// The size of the fewest equal pieces of `total` that are at most `limit`.
static size_t even_piece(size_t total, size_t limit) {
    return cpu_divide_up(total, cpu_divide_up(total, limit));
}

static void multiply_slice(const cpu_dense_kernels* kernels, const cpu_product* product,
                           const cpu_rows* a, size_t first_depth, const cpu_sink* sink) {
    (kernels->half ? cpu_half_multiply_slice : cpu_multiply_slice)(kernels, product, a, first_depth,
                                                                   sink);
}

void cpu_multiply(const cpu_dense_kernels* kernels, const cpu_product* product) {
    const cpu_rows* a = &product->a;
    const size_t limit = kernels->half ? CPU_HALF_DEPTH : kernels->tuning.depth_block;
    // A single tile reads each weight once, so slices would only break up the stream.
    const bool single = a->count <= kernels->gemm[kernels->gemm_count - 1].rows;
    if (a->taps * a->depth <= limit || (single && !kernels->half)) {
        multiply_slice(kernels, product, a, product->first_depth, &product->sink);
        return;
    }
    const size_t taps = even_piece(a->taps, cpu_max(1, limit / a->depth));
    const size_t depth = cpu_round_up(even_piece(a->depth, limit), 16);
    cpu_sink sink = product->sink;
    for (size_t tap = 0; tap < a->taps; tap += taps) {
        for (size_t k = 0; k < a->depth; k += depth) {
            cpu_rows slice = *a;
            slice.taps = cpu_min(taps, a->taps - tap);
            slice.depth = cpu_min(depth, a->depth - k);
            slice.offset += k;
            if (slice.table) slice.table += tap * a->count;
            const bool last = tap + taps >= a->taps && k + depth >= a->depth;
            sink.min = last ? product->sink.min : -INFINITY;
            sink.max = last ? product->sink.max : INFINITY;
            multiply_slice(kernels, product, &slice, product->first_depth + tap * a->depth + k,
                           &sink);
            // Later slices add to what is there.
            sink.bias = NULL;
            sink.addend = sink.data;
            sink.addend_stride = sink.stride;
            sink.addend_columns = SIZE_MAX;
        }
    }
}
