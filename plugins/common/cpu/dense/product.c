#include "product.h"

#include <math.h>

/// The most terms that are summed in one go. In a longer sum, like terms would all round one way.
#define LONGEST_SUM 4096
/// Gathered rows take 25 KiB, and leave room in L1 for a panel's slice. It is a multiple of every
/// tile's height.
#define GATHERED_ROWS 48
/// `gather` may write a vector past a row's end.
#define GATHERED_STRIDE (CPU_HALF_DEPTH + 8)

/// Multiplies a few rows by the product's whole panels, several at a time. Returns the first panel
/// that is left.
static size_t stream_panels(const cpu_dense_kernels* kernels, const cpu_product* product,
                            const cpu_rows* a, size_t first_depth, const cpu_sink* sink) {
    const cpu_panels* panels = product->panels;
    if (a->count > CPU_FEW_ROWS || a->table || kernels->half || panels->groups > 1) {
        return product->panel;
    }
    const bool ends_whole = panels->columns == panels->per_group * panels->width;
    const size_t end = cpu_min(product->panel_end, panels->per_group - !ends_whole);
    if (end <= product->panel) return product->panel;
    const cpu_panel first = cpu_panel_at(panels, product->panel);
    const cpu_sink part = cpu_sink_at(sink, 0, first.column);
    kernels->gemv_packed(a, product->packed + first.offset + first_depth * panels->width,
                         panels->depth * panels->width, end - product->panel, &part);
    return end;
}

/// Multiplies `a` by the slice of each panel that starts at `first_depth`.
static void multiply_panels(const cpu_dense_kernels* kernels, const cpu_product* product,
                            const cpu_rows* a, size_t first_depth, const cpu_sink* sink) {
    const cpu_panels* panels = product->panels;
    cpu_gemm_call call;
    call.a = *a;
    const size_t first = stream_panels(kernels, product, a, first_depth, sink);
    cpu_panel panel = cpu_panel_at(panels, first);
    for (size_t index = first; index < product->panel_end; index++) {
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

/// The product's panels are all in one group, whose rows `a` holds.
CPU_OUT_OF_LINE void multiply_gathered(const cpu_dense_kernels* kernels, const cpu_product* product,
                                       const cpu_rows* a, size_t first_depth,
                                       const cpu_sink* sink) {
    _Alignas(64) uint16_t gathered[GATHERED_ROWS * GATHERED_STRIDE];
    cpu_rows rows = {.depth = a->taps * a->depth,
                     .taps = 1,
                     .data = (const float*)gathered,
                     .stride = GATHERED_STRIDE,
                     .half = true};
    for (size_t row = 0; row < a->count; row += GATHERED_ROWS) {
        rows.count = cpu_min(GATHERED_ROWS, a->count - row);
        kernels->gather(a, row, rows.count, gathered, GATHERED_STRIDE);
        const cpu_sink part = cpu_sink_at(sink, row, 0);
        multiply_panels(kernels, product, &rows, first_depth, &part);
    }
}

/// The f16 kernels take only plain rows of f16, so any others are gathered first, once for all the
/// panels of a group.
static void multiply_slice(const cpu_dense_kernels* kernels, const cpu_product* product,
                           const cpu_rows* a, size_t first_depth, const cpu_sink* sink) {
    if (!kernels->half || (a->half && !a->table)) {
        multiply_panels(kernels, product, a, first_depth, sink);
        return;
    }
    const size_t per_group = product->panels->per_group;
    cpu_product part = *product;
    part.group_offset = 0;
    cpu_rows rows = *a;
    for (; part.panel < product->panel_end; part.panel = part.panel_end) {
        const size_t group = part.panel / per_group;
        part.panel_end = cpu_min(product->panel_end, (group + 1) * per_group);
        rows.offset = a->offset + group * product->group_offset;
        multiply_gathered(kernels, &part, &rows, first_depth, sink);
    }
}

/// The size of the fewest equal pieces of `total` that are at most `limit`.
static size_t even_piece(size_t total, size_t limit) {
    return cpu_divide_up(total, cpu_divide_up(total, limit));
}

void cpu_multiply(const cpu_dense_kernels* kernels, const cpu_product* product) {
    const cpu_rows* a = &product->a;
    // A single tile reads each weight once, so short slices would only break up the stream.
    const bool single = a->count <= kernels->gemm[kernels->gemm_count - 1].rows;
    const size_t f32_limit = single ? LONGEST_SUM : kernels->tuning.depth_block;
    const size_t limit = kernels->half ? CPU_HALF_DEPTH : f32_limit;
    if (a->taps * a->depth <= limit) {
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
            cpu_sink_accumulate(&sink);
        }
    }
}

void cpu_multiply_unpacked(const cpu_dense_kernels* kernels, const float* x, size_t depth,
                           const float* b, size_t b_stride, bool transposed, size_t columns,
                           const cpu_sink* sink) {
    cpu_gemv* gemv = transposed ? kernels->gemv_transposed : kernels->gemv;
    cpu_sink part = *sink;
    for (; depth > LONGEST_SUM; depth -= LONGEST_SUM) {
        part.min = -INFINITY;
        part.max = INFINITY;
        gemv(x, LONGEST_SUM, b, b_stride, columns, &part);
        cpu_sink_accumulate(&part);
        x += LONGEST_SUM;
        b += LONGEST_SUM * (transposed ? 1 : b_stride);
    }
    part.min = sink->min;
    part.max = sink->max;
    gemv(x, depth, b, b_stride, columns, &part);
}
