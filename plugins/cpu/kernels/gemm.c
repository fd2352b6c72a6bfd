// The matrix product's register tiles. Rows are read where they lie, directly or through a table
// of pointers, so that one kernel serves products and convolutions.
#include "dense_table.h"
#include "sink.h"
#include "tiles.h"

#define MAX_ROWS 8
#define MAX_VECTORS 4
/// Steps of depth per turn of the inner loop, which also prefetches one cache line.
#define QUAD 4
#define LINE_BYTES 64
/// Sums in flight that keep two multipliers of latency four busy.
#define BUSY_SUMS 8

/// The part of the upcoming panel that is still to be fetched.
typedef struct lookahead {
    uintptr_t next;
    uintptr_t end;
} lookahead;

/// Adds one tap to `sums`, and returns the rest of the panel. A tile with few sums spreads the
/// steps over `sets` copies of them, as it would otherwise wait for each one's latency.
CPU_INLINE const float* multiply_run(vf32* sums, const float* const* a, const float* b, size_t k,
                                     size_t end, uintptr_t* prefetch, int rows, int vectors,
                                     int sets) {
    for (; k + QUAD <= end; k += QUAD) {
        gemm_quad quads[MAX_ROWS];
        UNROLLED for (int i = 0; i < rows; i++) quads[i] = gemm_quad_load(a[i] + k);
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it may run past the weights.
        __builtin_prefetch((const void*)*prefetch, 0, 2);
        *prefetch += LINE_BYTES;
        UNROLLED for (int step = 0; step < QUAD; step++) {
            vf32 weights[MAX_VECTORS];
            UNROLLED for (int v = 0; v < vectors; v++) weights[v] = vf32_load(b + v * VF32_LANES);
            b += vectors * VF32_LANES;
            UNROLLED for (int i = 0; i < rows; i++) {
                UNROLLED for (int v = 0; v < vectors; v++) {
                    vf32* sum = &sums[((step % sets) * rows + i) * vectors + v];
                    *sum = gemm_quad_fma(quads[i], step, weights[v], *sum);
                }
            }
        }
    }
    for (; k < end; k++) {
        UNROLLED for (int i = 0; i < rows; i++) {
            const vf32 x = vf32_splat(a[i][k]);
            UNROLLED for (int v = 0; v < vectors; v++) {
                vf32* sum = &sums[i * vectors + v];
                *sum = vf32_fma(x, vf32_load(b + v * VF32_LANES), *sum);
            }
        }
        b += vectors * VF32_LANES;
    }
    return b;
}

CPU_INLINE void add_addend(const cpu_gemm_call* call, vf32* sums, size_t row, int rows,
                           int vectors) {
    const cpu_sink* sink = &call->sink;
    const size_t end = sink->addend_columns < call->columns ? sink->addend_columns : call->columns;
    UNROLLED for (int v = 0; v < vectors; v++) {
        const size_t column = (size_t)v * VF32_LANES;
        if (column >= end) return;
        const float* from = sink->addend + row * sink->addend_stride + column;
        if (column + VF32_LANES <= end) {
            UNROLLED for (int i = 0; i < rows; i++) {
                vf32* sum = &sums[i * vectors + v];
                *sum = vf32_add(*sum, vf32_load(from + i * sink->addend_stride));
            }
        } else {
            UNROLLED for (int i = 0; i < rows; i++) {
                vf32* sum = &sums[i * vectors + v];
                *sum =
                    vf32_add(*sum, vf32_load_first(from + i * sink->addend_stride, end - column));
            }
        }
    }
}

CPU_INLINE void store_tile(const cpu_gemm_call* call, const vf32* sums, size_t row, int rows,
                           int vectors) {
    const size_t stride = call->sink.stride;
    float* to = call->sink.data + row * stride;
    const size_t last_lanes = call->columns - (size_t)(vectors - 1) * VF32_LANES;
    if (last_lanes == VF32_LANES) {
        UNROLLED for (int i = 0; i < rows; i++) {
            UNROLLED for (int v = 0; v < vectors; v++) {
                vf32_store(to + i * stride + v * VF32_LANES, sums[i * vectors + v]);
            }
        }
        return;
    }
    UNROLLED for (int i = 0; i < rows; i++) {
        const int last = vectors - 1;
        UNROLLED for (int v = 0; v < last; v++) {
            vf32_store(to + i * stride + v * VF32_LANES, sums[i * vectors + v]);
        }
        vf32_store_first(to + i * stride + last * VF32_LANES, sums[i * vectors + last], last_lanes);
    }
}

CPU_INLINE void multiply_tile(const cpu_gemm_call* call, const vf32* bias, lookahead* ahead,
                              size_t row, int rows, int vectors, bool indirect) {
    const int count = rows * vectors;
    const int sets = count * 4 <= BUSY_SUMS ? 4 : count * 2 <= BUSY_SUMS ? 2 : 1;
    vf32 sums[MAX_ROWS * MAX_VECTORS];
    UNROLLED for (int i = 0; i < count * sets; i++) {
        sums[i] = i < count ? bias[i % vectors] : vf32_zero();
    }
    const cpu_rows* left = &call->a;
    const float* b = call->b;
    // With nothing left to fetch, the prefetches go to lines that are in the cache already.
    const bool fetching = ahead->next < ahead->end;
    uintptr_t prefetch = fetching ? ahead->next : (uintptr_t)b;
    for (size_t tap = 0; tap < (indirect ? left->taps : 1); tap++) {
        const float* a[MAX_ROWS];
        UNROLLED for (int i = 0; i < rows; i++) {
            a[i] = indirect ? left->table[tap * left->count + row + i]
                            : left->data + (row + i) * left->stride;
        }
        b = multiply_run(sums, a, b, left->offset, left->offset + left->depth, &prefetch, rows,
                         vectors, sets);
    }
    if (fetching) ahead->next = prefetch;
    UNROLLED for (int i = count; i < count * sets; i++) {
        sums[i % count] = vf32_add(sums[i % count], sums[i]);
    }
    add_addend(call, sums, row, rows, vectors);
    sink_clamp(&call->sink, sums, count);
    store_tile(call, sums, row, rows, vectors);
}

/// Covers the rows that whole tiles leave. Two middling tiles beat a whole one and a sliver.
CPU_INLINE void multiply_rest(const cpu_gemm_call* call, const vf32* bias, lookahead* ahead,
                              size_t row, int rows, int vectors) {
    while (row < call->a.count) {
        const size_t left = call->a.count - row;
        const size_t height = left < (size_t)rows ? left : (left + 1) / 2;
        UNROLLED for (int each = 1; each < rows; each++) {
            if (height != (size_t)each) continue;
            multiply_tile(call, bias, ahead, row, each, vectors, call->a.table != NULL);
        }
        row += height;
    }
}

CPU_INLINE void multiply_panel(const cpu_gemm_call* call, int rows, int vectors) {
    vf32 bias[MAX_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) {
        bias[v] = sink_bias(&call->sink, (size_t)v * VF32_LANES, call->columns);
    }
    const uintptr_t upcoming = (uintptr_t)call->upcoming;
    lookahead ahead = {upcoming, upcoming + call->upcoming_size * sizeof(float)};
    const size_t remainder = call->a.count % rows;
    size_t whole = call->a.count - remainder;
    if (whole && remainder && remainder * vectors < BUSY_SUMS && remainder + 1 < (size_t)rows) {
        whole -= rows;
    }
    if (call->a.table) {
        for (size_t row = 0; row < whole; row += rows) {
            multiply_tile(call, bias, &ahead, row, rows, vectors, true);
        }
    } else {
        for (size_t row = 0; row < whole; row += rows) {
            multiply_tile(call, bias, &ahead, row, rows, vectors, false);
        }
    }
    multiply_rest(call, bias, &ahead, whole, rows, vectors);
}

#define DEFINE_GEMM(rows, vectors, columns)                              \
    static void f32_gemm_##rows##x##columns(const cpu_gemm_call* call) { \
        _Static_assert((vectors)*VF32_LANES == (columns), "a misnomer"); \
        multiply_panel(call, rows, vectors);                             \
    }
GEMM_TILES(DEFINE_GEMM)

#define LIST_GEMM(rows, vectors, columns) \
    {KERNEL_NAME("f32_gemm_" #rows "x" #columns), rows, vectors, f32_gemm_##rows##x##columns},
const cpu_gemm_kernel CPU_KERNEL(cpu_gemm_kernels)[] = {GEMM_TILES(LIST_GEMM){NULL}};
