// Products of one row or a few, which take as long as reading the matrix does. A core reads memory
// fastest in several long streams at once, left to the hardware's prefetcher. On Zen 3, one stream
// gives 23 GB/s, two to four give 30, and prefetch instructions lower either figure.
#include "tiles.h"  // First, as it may set the compiler's options.

#include "dense_table.h"
#include "sink.h"

/// Independent sums, enough to hide their latency.
#define SUMS 8
#define STREAMS 4
#define MAX_VECTORS 4
#define PANEL_VECTORS ((int)((cpu_dense_tuning)DENSE_TUNING).panel_vectors)
/// Terms that are summed apart from the others, which keeps the rounding of a long sum small.
#define PART_DEPTH 128

typedef vf32 stream_sums[CPU_FEW_ROWS][MAX_VECTORS];

CPU_INLINE void add_part(const cpu_rows* a, const float* const* panels, size_t k, size_t end,
                         stream_sums* totals, int rows, int streams) {
    const float* x = a->data + a->offset;
    stream_sums sums[STREAMS] = {0};
    for (; k < end; k++) {
        vf32 factors[CPU_FEW_ROWS];
        UNROLLED for (int i = 0; i < rows; i++) factors[i] = vf32_splat(x[i * a->stride + k]);
        UNROLLED for (int s = 0; s < streams; s++) {
            UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) {
                const vf32 weights = vf32_load(panels[s] + (k * PANEL_VECTORS + v) * VF32_LANES);
                UNROLLED for (int i = 0; i < rows; i++) {
                    sums[s][i][v] = vf32_fma(factors[i], weights, sums[s][i][v]);
                }
            }
        }
    }
    UNROLLED for (int s = 0; s < streams; s++) {
        UNROLLED for (int i = 0; i < rows; i++) {
            UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) {
                totals[s][i][v] = vf32_add(totals[s][i][v], sums[s][i][v]);
            }
        }
    }
    // The totals stay in memory, as the sums need the registers.
    __asm__ volatile("" : : "r"(totals) : "memory");
}

/// Multiplies by `streams` panels that are `apart` from each other, from panel `first` on.
CPU_INLINE void multiply_streams(const cpu_rows* a, const float* b, size_t b_stride, size_t first,
                                 size_t apart, size_t panels, const cpu_sink* sink, int rows,
                                 int streams) {
    const size_t width = (size_t)PANEL_VECTORS * VF32_LANES;
    const size_t end = panels * width;
    const float* from[STREAMS];
    stream_sums totals[STREAMS];
    UNROLLED for (int s = 0; s < streams; s++) {
        // A stream that has run out follows the first, and its sums are dropped.
        const size_t panel = first + s * apart < panels ? first + s * apart : first;
        from[s] = b + panel * b_stride;
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) {
            const vf32 bias = sink_bias(sink, panel * width + v * VF32_LANES, end);
            UNROLLED for (int i = 0; i < rows; i++) totals[s][i][v] = bias;
        }
    }
    for (size_t k = 0; k < a->depth; k += PART_DEPTH) {
        const size_t part_end = a->depth - k < PART_DEPTH ? a->depth : k + PART_DEPTH;
        add_part(a, from, k, part_end, totals, rows, streams);
    }
    for (int s = 0; s < streams && first + s * apart < panels; s++) {
        for (int i = 0; i < rows; i++) {
            for (int v = 0; v < PANEL_VECTORS; v++) {
                const size_t column = (first + s * apart) * width + v * VF32_LANES;
                sink_store(sink, i, column, end, totals[s][i][v]);
            }
        }
    }
}

CPU_INLINE void multiply_few_rows(const cpu_rows* a, const float* b, size_t b_stride, size_t panels,
                                  const cpu_sink* sink, int rows) {
    // As many as leave the sums in the registers of every level.
    const int streams = STREAMS + 1 - rows;
    const size_t apart = (panels + streams - 1) / streams;
    for (size_t first = 0; first < apart; first++) {
        multiply_streams(a, b, b_stride, first, apart, panels, sink, rows, streams);
    }
}

void CPU_KERNEL(f32_gemv_packed)(const cpu_rows* a, const float* b, size_t b_stride, size_t panels,
                                 const cpu_sink* sink) {
    switch (a->count) {
        case 1: multiply_few_rows(a, b, b_stride, panels, sink, 1); break;
        case 2: multiply_few_rows(a, b, b_stride, panels, sink, 2); break;
        case CPU_FEW_ROWS: multiply_few_rows(a, b, b_stride, panels, sink, CPU_FEW_ROWS); break;
        default: break;
    }
}

CPU_INLINE void add_row(float x, const float* row, size_t column, size_t end, vf32* sums,
                        int vectors) {
    const vf32 factor = vf32_splat(x);
    UNROLLED for (int v = 0; v < vectors; v++) {
        const vf32 weights =
            vectors > 1 ? vf32_load(row + column + v * VF32_LANES) : load_until(row, column, end);
        sums[v] = vf32_fma(factor, weights, sums[v]);
    }
}

CPU_INLINE void scale_rows(const float* x, size_t depth, const float* b, size_t b_stride,
                           size_t column, size_t end, const cpu_sink* sink, int vectors) {
    vf32 sums[SUMS];
    UNROLLED for (int v = 0; v < vectors; v++) {
        sums[v] = sink_bias(sink, column + v * VF32_LANES, end);
    }
    const size_t apart = depth / STREAMS;
    for (size_t first = 0; first < apart; first++) {
        UNROLLED for (int s = 0; s < STREAMS; s++) {
            const size_t k = first + s * apart;
            add_row(x[k], b + k * b_stride, column, end, sums, vectors);
        }
    }
    for (size_t k = apart * STREAMS; k < depth; k++) {
        add_row(x[k], b + k * b_stride, column, end, sums, vectors);
    }
    UNROLLED for (int v = 0; v < vectors; v++) {
        sink_store(sink, 0, column + v * VF32_LANES, end, sums[v]);
    }
}

void CPU_KERNEL(f32_gemv)(const float* x, size_t depth, const float* b, size_t b_stride,
                          size_t columns, const cpu_sink* sink) {
    size_t column = 0;
    UNROLLED for (int halvings = 0; halvings < 3; halvings++) {
        const size_t width = (size_t)(SUMS >> halvings) * VF32_LANES;
        for (; column + width <= columns; column += width) {
            scale_rows(x, depth, b, b_stride, column, columns, sink, SUMS >> halvings);
        }
    }
    for (; column < columns; column += VF32_LANES) {
        scale_rows(x, depth, b, b_stride, column, columns, sink, 1);
    }
}

/// Row i's product goes to `out_dots[i * dots_stride]`.
CPU_INLINE void dot_rows(const float* x, size_t depth, const float* b, size_t b_stride,
                         float* out_dots, size_t dots_stride, int rows) {
    vf32 sums[STREAMS];
    UNROLLED for (int i = 0; i < rows; i++) sums[i] = vf32_zero();
    size_t k = 0;
    for (; k + VF32_LANES <= depth; k += VF32_LANES) {
        const vf32 factors = vf32_load(x + k);
        UNROLLED for (int i = 0; i < rows; i++) {
            sums[i] = vf32_fma(factors, vf32_load(b + i * b_stride + k), sums[i]);
        }
    }
    if (k < depth) {
        const vf32 factors = load_until(x, k, depth);
        UNROLLED for (int i = 0; i < rows; i++) {
            sums[i] = vf32_fma(factors, load_until(b + i * b_stride, k, depth), sums[i]);
        }
    }
    UNROLLED for (int i = 0; i < rows; i++) out_dots[i * dots_stride] = vf32_sum_lanes(sums[i]);
}

CPU_INLINE void store_dots(const float* dots, size_t column, size_t end, const cpu_sink* sink) {
    sink_store(sink, 0, column, end, vf32_add(vf32_load(dots), sink_bias(sink, column, end)));
}

void CPU_KERNEL(f32_gemv_transposed)(const float* x, size_t depth, const float* b, size_t b_stride,
                                     size_t columns, const cpu_sink* sink) {
    const size_t apart = columns / STREAMS / VF32_LANES * VF32_LANES;
    for (size_t column = 0; column < apart; column += VF32_LANES) {
        float dots[STREAMS * VF32_LANES];
        for (size_t i = 0; i < VF32_LANES; i++) {
            dot_rows(x, depth, b + (column + i) * b_stride, apart * b_stride, dots + i, VF32_LANES,
                     STREAMS);
        }
        for (size_t s = 0; s < STREAMS; s++) {
            store_dots(dots + s * VF32_LANES, column + s * apart, columns, sink);
        }
    }
    for (size_t column = apart * STREAMS; column < columns; column += VF32_LANES) {
        const size_t count = columns - column < VF32_LANES ? columns - column : VF32_LANES;
        float dots[VF32_LANES] = {0};
        size_t i = 0;
        for (; i + STREAMS <= count; i += STREAMS) {
            dot_rows(x, depth, b + (column + i) * b_stride, b_stride, dots + i, 1, STREAMS);
        }
        for (; i < count; i++) {
            dot_rows(x, depth, b + (column + i) * b_stride, b_stride, dots + i, 1, 1);
        }
        store_dots(dots, column, columns, sink);
    }
}
