// The matrix product's register tiles. Rows are read where they lie, directly or through a table
// of pointers, so that one kernel serves products and convolutions.
#include "tiles.h"  // First, as it may set the compiler's options.

#include "dense_table.h"
#include "sink.h"

#define MAX_ROWS 8
#define MAX_VECTORS 4
/// Steps of depth for each cache line that is prefetched.
#define QUAD 4
#define LINE_BYTES 64
/// Sums in flight that keep two multipliers of latency four busy.
#define BUSY_SUMS 8

/// What the tiles of one call share, and where the next of them starts.
typedef struct walk {
    vf32 bias[MAX_VECTORS];
    size_t row;
    const float* a;  ///< Without a table.
    const float* addend;
    float* to;
    size_t addend_end;
    size_t last_lanes;
    bool has_min;
    bool has_max;
    uintptr_t prefetch;  ///< The part of the upcoming panel that is still to be fetched.
    uintptr_t prefetch_end;
    size_t prefetch_step;  ///< Bytes for each step of depth.
} walk;

/// Keeps the compiler from holding what `pointer` leads to in registers, which the sums need.
#define FORGET(pointer) __asm__ volatile("" : "+r"(pointer) : : "memory")

CPU_INLINE void prefetch_next(uintptr_t* address, size_t bytes) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may run past the weights.
    __builtin_prefetch((const void*)*address, 0, 2);
    *address += bytes;
}

CPU_INLINE void multiply_step(vf32* sums, const float* const* a, size_t k, const float* b, int rows,
                              int vectors) {
    vf32 weights[MAX_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) weights[v] = vf32_load(b + v * VF32_LANES);
    UNROLLED for (int i = 0; i < rows; i++) {
        const vf32 x = vf32_splat(a[i][k]);
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[i * vectors + v] = vf32_fma(x, weights[v], sums[i * vectors + v]);
        }
    }
}

/// A tile with few sums spreads the four steps over `sets` copies of them, as it would otherwise
/// wait for each one's latency.
CPU_INLINE void multiply_quad(vf32* sums, const float* const* a, size_t k, const float* b, int rows,
                              int vectors, int sets) {
    gemm_quad quads[MAX_ROWS];
    UNROLLED for (int i = 0; i < rows; i++) quads[i] = gemm_quad_load(a[i] + k);
    UNROLLED for (int step = 0; step < QUAD; step++, b += vectors * VF32_LANES) {
        vf32 weights[MAX_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) weights[v] = vf32_load(b + v * VF32_LANES);
        UNROLLED for (int i = 0; i < rows; i++) {
            UNROLLED for (int v = 0; v < vectors; v++) {
                vf32* sum = &sums[((step % sets) * rows + i) * vectors + v];
                *sum = gemm_quad_fma(quads[i], step, weights[v], *sum);
            }
        }
    }
}

/// Adds one tap to `sums`, and returns the rest of the panel.
CPU_INLINE const float* multiply_run(vf32* sums, const float* const* a, const float* b, size_t k,
                                     size_t end, uintptr_t* prefetch, size_t pace, int rows,
                                     int vectors, int sets) {
    const size_t width = (size_t)vectors * VF32_LANES;
    if (!GEMM_QUAD_SAVES_LOADS && vectors > 1 && sets == 1) {
        // GCC unrolls this after it has given each sum one register; a quad would spill.
#pragma GCC unroll 4
        for (; k < end; k++, b += width) {
            prefetch_next(prefetch, pace);
            multiply_step(sums, a, k, b, rows, vectors);
        }
        return b;
    }
    for (; k + QUAD <= end; k += QUAD, b += QUAD * width) {
        prefetch_next(prefetch, LINE_BYTES);
        multiply_quad(sums, a, k, b, rows, vectors, sets);
    }
    for (; k < end; k++, b += width) multiply_step(sums, a, k, b, rows, vectors);
    return b;
}

/// With `whole`, every vector of the panel is full, and so is the addend if there is one.
CPU_INLINE void add_addend(const walk* at, size_t stride, vf32* sums, int rows, int vectors,
                           bool whole) {
    const float* from = at->addend;
    UNROLLED for (int i = 0; i < rows; i++, from += stride) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            const size_t column = (size_t)v * VF32_LANES;
            const vf32 x =
                whole ? vf32_load(from + column) : load_until(from, column, at->addend_end);
            sums[i * vectors + v] = vf32_add(sums[i * vectors + v], x);
        }
    }
}

CPU_INLINE void store_tile(walk* at, size_t stride, const vf32* sums, int rows, int vectors,
                           bool whole) {
    const int last = vectors - 1;
    float* to = at->to;
    UNROLLED for (int i = 0; i < rows; i++, to += stride) {
        UNROLLED for (int v = 0; v < last; v++)
            vf32_store(to + v * VF32_LANES, sums[i * vectors + v]);
        if (whole) {
            vf32_store(to + last * VF32_LANES, sums[i * vectors + last]);
        } else {
            vf32_store_first(to + last * VF32_LANES, sums[i * vectors + last], at->last_lanes);
        }
    }
    at->to = to;
}

CPU_INLINE void multiply_tile(const cpu_gemm_call* call, walk* at, int rows, int vectors,
                              bool indirect, bool whole) {
    FORGET(at);
    FORGET(call);
    const int count = rows * vectors;
    const int sets = count * 4 <= BUSY_SUMS ? 4 : count * 2 <= BUSY_SUMS ? 2 : 1;
    vf32 sums[MAX_ROWS * MAX_VECTORS];
    UNROLLED for (int i = 0; i < count * sets; i++) {
        sums[i] = i < count ? at->bias[i % vectors] : vf32_zero();
    }
    const cpu_rows* left = &call->a;
    const float* b = call->b;
    // With nothing left to fetch, the prefetches go to lines that are in the cache already.
    const bool fetching = at->prefetch < at->prefetch_end;
    uintptr_t prefetch = fetching ? at->prefetch : (uintptr_t)b;
    const size_t pace = fetching ? at->prefetch_step : LINE_BYTES / QUAD;
    const float* a[MAX_ROWS];
    if (indirect) {
        for (size_t tap = 0; tap < left->taps; tap++) {
            UNROLLED for (int i = 0; i < rows; i++) a[i] =
                left->table[tap * left->count + at->row + i];
            b = multiply_run(sums, a, b, left->offset, left->offset + left->depth, &prefetch, pace,
                             rows, vectors, sets);
        }
    } else {
        UNROLLED for (int i = 0; i < rows; i++, at->a += left->stride) a[i] = at->a;
        multiply_run(sums, a, b, 0, left->depth, &prefetch, pace, rows, vectors, sets);
    }
    FORGET(at);
    FORGET(call);
    if (fetching) at->prefetch = prefetch;
    UNROLLED for (int i = count; i < count * sets; i++) {
        sums[i % count] = vf32_add(sums[i % count], sums[i]);
    }
    const cpu_sink* sink = &call->sink;
    if (at->addend_end) {
        add_addend(at, sink->addend_stride, sums, rows, vectors, whole);
        at->addend += rows * sink->addend_stride;
    }
    sink_clamp(sink, at->has_min, at->has_max, sums, count);
    store_tile(at, sink->stride, sums, rows, vectors, whole);
    at->row += rows;
}

CPU_INLINE void multiply_tiles(const cpu_gemm_call* call, walk* at, size_t end, int rows,
                               int vectors, bool whole) {
    if (call->a.table) {
        while (at->row < end) multiply_tile(call, at, rows, vectors, true, whole);
    } else {
        while (at->row < end) multiply_tile(call, at, rows, vectors, false, whole);
    }
}

CPU_INLINE void multiply_low_tile(const cpu_gemm_call* call, walk* at, int height, int rows,
                                  int vectors) {
    if (height < rows) multiply_tile(call, at, height, vectors, call->a.table != NULL, false);
}

/// Covers the rows that full tiles leave, in one or two lower tiles.
CPU_INLINE void multiply_rest(const cpu_gemm_call* call, walk* at, int rows, int vectors) {
    while (at->row < call->a.count) {
        const size_t left = call->a.count - at->row;
        switch (left < (size_t)rows ? left : (left + 1) / 2) {
            case 1: multiply_low_tile(call, at, 1, rows, vectors); break;
            case 2: multiply_low_tile(call, at, 2, rows, vectors); break;
            case 3: multiply_low_tile(call, at, 3, rows, vectors); break;
            case 4: multiply_low_tile(call, at, 4, rows, vectors); break;
            case 5: multiply_low_tile(call, at, 5, rows, vectors); break;
            case 6: multiply_low_tile(call, at, 6, rows, vectors); break;
            default: multiply_low_tile(call, at, MAX_ROWS - 1, rows, vectors); break;
        }
    }
}

/// The fewer tiles there are, the faster each must fetch for the next panel to arrive in time.
CPU_INLINE size_t prefetch_step(size_t count, int rows, size_t width) {
    const size_t tiles = (count + rows - 1) / rows;
    size_t step = LINE_BYTES / QUAD;
    while (step < LINE_BYTES && step * tiles < width * sizeof(float)) step *= 2;
    return step;
}

CPU_INLINE void multiply_panel(const cpu_gemm_call* call, int rows, int vectors) {
    const cpu_sink* sink = &call->sink;
    const size_t width = (size_t)vectors * VF32_LANES;
    walk at;
    UNROLLED for (int v = 0; v < vectors; v++) {
        at.bias[v] = sink_bias(sink, (size_t)v * VF32_LANES, call->columns);
    }
    at.row = 0;
    at.a = call->a.table ? NULL : call->a.data + call->a.offset;
    at.addend = sink->addend;
    at.to = sink->data;
    at.addend_end = sink->addend_columns < call->columns ? sink->addend_columns : call->columns;
    at.last_lanes = call->columns + VF32_LANES - width;
    at.has_min = sink->min != -INFINITY;
    at.has_max = sink->max != INFINITY;
    at.prefetch = (uintptr_t)call->upcoming;
    at.prefetch_end = at.prefetch + call->upcoming_size * sizeof(float);
    at.prefetch_step = prefetch_step(call->a.count, rows, width);

    // Two middling tiles beat a full one and a sliver.
    const size_t remainder = call->a.count % rows;
    size_t end = call->a.count - remainder;
    if (end && remainder && remainder * vectors < BUSY_SUMS && remainder + 1 < (size_t)rows)
        end -= rows;
    if (call->columns == width && (at.addend_end == 0 || at.addend_end == width)) {
        multiply_tiles(call, &at, end, rows, vectors, true);
    } else {
        multiply_tiles(call, &at, end, rows, vectors, false);
    }
    multiply_rest(call, &at, rows, vectors);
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
