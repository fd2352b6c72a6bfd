// The product of a dynamically quantized model. It has few rows and many weights, so a panel's
// first tile prefetches, and widens the weights if need be while it waits for memory.
#include "../sink.h"
#include "dynamic.h"

/// What memory delivers during its latency.
#define PREFETCH_BYTES 1024
/// One core reads memory faster in several streams than in one.
#define STREAMS 4

typedef cpu_dynamic_gemm_call gemm_call;

/// Where a tile finds its weights.
typedef enum weight_source {
    FROM_MEMORY,
    FROM_MEMORY_FOR_MORE,  ///< It also leaves them for the tiles below.
    FROM_CACHE,
    FROM_BOUNDED,
} weight_source;

CPU_INLINE void prefetch_ahead(const uint8_t* weights) {
    UNROLLED for (size_t line = 0; line < CPU_DYNAMIC_DEPTH * COLUMNS; line += 64) {
        __builtin_prefetch(weights + line + PREFETCH_BYTES);
    }
}

/// The sum of (a - za) * (w - zw) is that of a * w, less za times the sum of w, less zw times the
/// row's sum of a - za. Wide operands have no zero points, nor have bounded weights.
CPU_INLINE vi32 first_sums(weight_source source, const gemm_call* call, const dynamic_header* panel,
                           size_t row, size_t v) {
    const vi32 negated_sums = vi32_load(panel->negated_sums + v * LANES);
#if DOT_WIDE
    (void)row;
    if (source != FROM_BOUNDED) return vi32_splat(0);
    return vi32_mul(vi32_splat(call->zero_point), negated_sums);
#else
    (void)source;
    const vi32 sums = vi32_mul(vi32_splat(call->zero_point - DOT_FLIP), negated_sums);
    if (!call->row_sums) return sums;
    return vi32_add(sums, vi32_mul(vi32_splat(call->row_sums[row]),
                                   vi32_load(panel->negated_zero_points + v * LANES)));
#endif
}

/// Adds the products of `CPU_DYNAMIC_DEPTH` weights from `k` on.
CPU_INLINE void accumulate_slab(size_t rows, weight_source source, const gemm_call* call,
                                const dynamic_header* panel, size_t first, size_t k,
                                vi32 sums[][2]) {
    const uint8_t* from = (const uint8_t*)(panel + 1) + k * COLUMNS;
    prefetch_ahead(from);
#ifdef DOT_BYTE_ROWS
    if (source == FROM_BOUNDED) {
        vu8 weights[2][2];
        UNROLLED for (size_t i = 0; i < 4; i++) weights[i % 2][i / 2] = vu8_load(from + i * BYTES);
        UNROLLED for (size_t row = 0; row < rows; row++) {
            const uint8_t* x = call->x + (first + row) * call->x_stride + k;
            int32_t quads[2];
            UNROLLED for (size_t i = 0; i < 2; i++) memcpy(&quads[i], x + 4 * i, 4);
            const vu8 codes[] = {vi32_splat(quads[0]), vi32_splat(quads[1])};
            UNROLLED for (size_t v = 0; v < 2; v++) {
                sums[row][v] = vi32_add_byte_products(sums[row][v], codes, weights[v]);
            }
        }
        return;
    }
#endif
    const size_t depth = call->depth;
    const dot_operand* a = (const dot_operand*)call->a + first * depth + k;
#if DOT_WIDE
    int16_t* kept = (int16_t*)call->widening + k * COLUMNS;
    UNROLLED for (size_t step = 0; step < CPU_DYNAMIC_DEPTH; step += DOT_DEPTH) {
        int16_t widened[COLUMNS * DOT_DEPTH];
        UNROLLED for (size_t i = 0; i < TN_COUNT(widened); i += COLUMNS) {
            const vi16 codes = vi16_load_u8(from + step * COLUMNS + i);
            const vi16 centred = vi16_sub(codes, vi16_load(panel->zero_points + i));
            vi16_store(widened + i, centred);
            if (source == FROM_MEMORY_FOR_MORE) vi16_store(kept + step * COLUMNS + i, centred);
        }
        dot_accumulate(rows, 2, a + step, depth, widened, DOT_DEPTH, sums);
    }
#else
    (void)source;
    dot_accumulate(rows, 2, a, depth, from, CPU_DYNAMIC_DEPTH, sums);
#endif
}

CPU_INLINE void multiply_tile(size_t rows, weight_source source, const gemm_call* call,
                              const dynamic_header* panel, size_t first) {
    vi32 sums[DOT_ROWS][2];
    UNROLLED for (size_t row = 0; row < rows; row++) {
        UNROLLED for (size_t v = 0; v < 2; v++) {
            sums[row][v] = first_sums(source, call, panel, first + row, v);
        }
    }
    if (source == FROM_CACHE) {
        const void* weights = DOT_WIDE ? call->widening : (const void*)(panel + 1);
        dot_accumulate(rows, 2, (const dot_operand*)call->a + first * call->depth, call->depth,
                       weights, call->depth, sums);
    } else {
        // A copy, which no store can be suspected of changing.
        const gemm_call own = *call;
        for (size_t k = 0; k < own.depth; k += CPU_DYNAMIC_DEPTH) {
            accumulate_slab(rows, source, &own, panel, first, k, sums);
        }
    }
    int32_t* to = call->sums + first * COLUMNS;
    UNROLLED for (size_t row = 0; row < rows; row++) {
        UNROLLED for (size_t v = 0; v < 2; v++) {
            vi32_store(to + row * COLUMNS + v * LANES, sums[row][v]);
        }
    }
}

/// Does the rows from `first` on, in tiles of `height` and one lower one.
CPU_INLINE void multiply_rows(size_t height, weight_source source, const gemm_call* call,
                              const dynamic_header* panel, size_t first) {
    for (; first + height <= call->rows; first += height) {
        multiply_tile(height, source, call, panel, first);
    }
    const size_t left = call->rows - first;
#define TILE_OF(rows) \
    if ((rows) < height && left == (rows)) multiply_tile(rows, source, call, panel, first)
    TILE_OF(1);
    TILE_OF(2);
    TILE_OF(3);
    TILE_OF(4);
    TILE_OF(5);
    TILE_OF(6);
    TILE_OF(7);
#undef TILE_OF
}

#ifdef DOT_BYTE_ROWS

CPU_INLINE bool is_bounded(const dynamic_header* panel) {
    return panel->is_bounded;
}

CPU_INLINE void add_excess(const gemm_call* call, const dynamic_header* panel, int32_t* sums) {
    const excess_weight* excess = (const void*)((const char*)panel + panel->excess_offset);
    const size_t rows = call->rows;
    const size_t stride = call->x_stride;
    for (size_t i = 0; i < panel->excess_count; i++) {
        const excess_weight weight = excess[i];
        const uint8_t* x = call->x + weight.k;
        uint32_t* column = (uint32_t*)sums + weight.column;
        for (size_t row = 0; row < rows; row++) {
            column[row * COLUMNS] += (uint32_t)(x[row * stride] * weight.value);
        }
    }
}

#else

CPU_INLINE bool is_bounded(const dynamic_header* panel) {
    (void)panel;
    return false;
}

CPU_INLINE void add_excess(const gemm_call* call, const dynamic_header* panel,
                           const int32_t* sums) {
    (void)call, (void)panel, (void)sums;
}

#endif

CPU_OUT_OF_LINE void q8_dynamic_bounded(const gemm_call* call, const dynamic_header* panel) {
    multiply_rows(DYNAMIC_ROWS, FROM_BOUNDED, call, panel, 0);
}

CPU_OUT_OF_LINE void q8_dynamic_few_rows(const gemm_call* call, const dynamic_header* panel) {
    multiply_rows(DOT_ROWS, FROM_MEMORY, call, panel, 0);
}

CPU_OUT_OF_LINE void q8_dynamic_many_rows(const gemm_call* call, const dynamic_header* panel) {
    multiply_tile(DOT_ROWS, FROM_MEMORY_FOR_MORE, call, panel, 0);
    multiply_rows(DOT_ROWS, FROM_CACHE, call, panel, DOT_ROWS);
}

/// Finishes the first `end` columns of a panel. Each step rounds as its node does.
CPU_INLINE void store_real(const gemm_call* call, const int32_t* sums, size_t first, size_t end) {
    const cpu_sink sink = cpu_sink_at(&call->sink, 0, first);
    vf32 scales[2];
    vf32 biases[2];
    UNROLLED for (size_t v = 0; v < 2; v++) {
        scales[v] = vf32_splat(call->scale);
        if (call->scales) {
            scales[v] = vf32_mul(scales[v], load_until(call->scales + first, v * LANES, end));
        }
        // Adding -0 changes nothing.
        biases[v] = sink.bias ? sink_bias(&sink, v * LANES, end) : vf32_splat(-0.0F);
    }
    const size_t rows = call->rows;
    for (size_t row = 0; row < rows; row++, sums += COLUMNS) {
        UNROLLED for (size_t v = 0; v < 2; v++) {
            const vf32 real = vf32_mul(vf32_from_i32(vi32_load(sums + v * LANES)), scales[v]);
            if (v * LANES < end) sink_store(&sink, row, v * LANES, end, vf32_add(real, biases[v]));
        }
    }
}

CPU_INLINE const dynamic_header* panel_at(const gemm_call* call, size_t index) {
    return (const void*)(call->panels + index * call->panel_bytes);
}

CPU_OUT_OF_LINE void q8_dynamic_finish(const gemm_call* call, size_t index, int32_t* sums) {
    add_excess(call, panel_at(call, index), sums);
    const size_t first = index * COLUMNS;
    const size_t columns = cpu_min(COLUMNS, call->columns - first);
    if (!call->is_real) {
        for (size_t row = 0; row < call->rows; row++) {
            memcpy(call->sink.data + row * call->sink.stride + first, sums + row * COLUMNS,
                   columns * sizeof *sums);
        }
    } else if (columns == COLUMNS) {
        store_real(call, sums, first, COLUMNS);
    } else {
        store_real(call, sums, first, columns);
    }
}

static void multiply_panel(const gemm_call* call, size_t index) {
    const dynamic_header* panel = panel_at(call, index);
    if (is_bounded(panel)) {
        q8_dynamic_bounded(call, panel);
    } else if (call->rows <= DOT_ROWS) {
        q8_dynamic_few_rows(call, panel);
    } else {
        q8_dynamic_many_rows(call, panel);
    }
    q8_dynamic_finish(call, index, call->sums);
}

/// One row times panels of one kind that are `step` apart.
CPU_INLINE void multiply_streams(weight_source source, const gemm_call* call, size_t index,
                                 size_t step) {
    const dynamic_header* panels[STREAMS];
    // A level may pair a last row with a spare one.
    vi32 sums[STREAMS][2][2];
    UNROLLED for (size_t i = 0; i < STREAMS; i++) {
        panels[i] = panel_at(call, index + i * step);
        UNROLLED for (size_t v = 0; v < 2; v++) {
            sums[i][0][v] = first_sums(source, call, panels[i], 0, v);
        }
    }
    for (size_t k = 0; k < call->depth; k += CPU_DYNAMIC_DEPTH) {
        UNROLLED for (size_t i = 0; i < STREAMS; i++) {
            accumulate_slab(1, source, call, panels[i], 0, k, sums[i]);
        }
    }
    int32_t stored[STREAMS][COLUMNS];
    UNROLLED for (size_t i = 0; i < STREAMS; i++) {
        UNROLLED for (size_t v = 0; v < 2; v++) vi32_store(stored[i] + v * LANES, sums[i][0][v]);
    }
    for (size_t i = 0; i < STREAMS; i++) q8_dynamic_finish(call, index + i * step, stored[i]);
}

void CPU_KERNEL(q8_dynamic_gemm)(const gemm_call* call) {
    const size_t panels = cpu_divide_up(call->columns, COLUMNS);
    const size_t step = call->rows == 1 ? panels / STREAMS : 0;
    for (size_t index = 0; index < step; index++) {
        size_t bounded = 0;
        for (size_t i = 0; i < STREAMS; i++)
            bounded += is_bounded(panel_at(call, index + i * step));
        if (bounded == STREAMS) {
            multiply_streams(FROM_BOUNDED, call, index, step);
        } else if (bounded == 0) {
            multiply_streams(FROM_MEMORY, call, index, step);
        } else {
            for (size_t i = 0; i < STREAMS; i++) multiply_panel(call, index + i * step);
        }
    }
    for (size_t index = STREAMS * step; index < panels; index++) multiply_panel(call, index);
}
