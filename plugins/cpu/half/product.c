#include "product.h"

/// Gathered rows take 25 KiB, and leave room in L1 for a panel's slice. It is a multiple of every
/// tile's height.
#define GATHERED_ROWS 48
/// `gather` may write a vector past a row's end.
#define GATHERED_STRIDE (CPU_HALF_DEPTH + 8)

/// The product's panels are all in one group, whose rows `a` holds.
static void multiply_group(const cpu_dense_kernels* kernels, const cpu_product* product,
                           const cpu_rows* a, size_t first_depth, const cpu_sink* sink) {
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
        cpu_multiply_slice(kernels, product, &rows, first_depth, &part);
    }
}

void cpu_half_multiply_slice(const cpu_dense_kernels* kernels, const cpu_product* product,
                             const cpu_rows* a, size_t first_depth, const cpu_sink* sink) {
    if (a->half && !a->table) {
        cpu_multiply_slice(kernels, product, a, first_depth, sink);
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
        multiply_group(kernels, &part, &rows, first_depth, sink);
    }
}
