// Gathered rows times one panel, in tiles of up to DOT_ROWS rows and two vectors.
#include "tile.h"

CPU_INLINE void store_sums(tile_shape shape, vi32 sums[][2], size_t columns, uint8_t* y,
                           size_t stride) {
    int32_t spare[DOT_ROWS][COLUMNS];
    const bool whole = columns == shape.vectors * LANES;
    UNROLLED for (size_t row = 0; row < shape.rows; row++) {
        int32_t* to = whole ? (int32_t*)(y + row * stride) : spare[row];
        UNROLLED for (size_t v = 0; v < shape.vectors; v++) {
            vi32_store(to + v * LANES, sums[row][v]);
        }
    }
    for (size_t row = 0; !whole && row < shape.rows; row++) {
        memcpy(y + row * stride, spare[row], columns * sizeof(int32_t));
    }
}

CPU_INLINE void multiply_tile(tile_shape shape, const cpu_integer_gemm_call* call,
                              const dot_operand* weights, const vcodes* codes, size_t first) {
    const column_header* header = call->panel;
    vi32 sums[DOT_ROWS][2];
    UNROLLED for (size_t row = 0; row < shape.rows; row++) {
        UNROLLED for (size_t v = 0; v < shape.vectors; v++) {
            sums[row][v] = vi32_load(header->bias[v]);
            if (DOT_WIDE || !call->row_sums) continue;
            const vi32 correction = vi32_mul(vi32_splat(call->row_sums[first + row]),
                                             vi32_load(header->zero_points.negated[v]));
            sums[row][v] = vi32_add(sums[row][v], correction);
        }
    }
    dot_accumulate(shape.rows, shape.vectors, (const dot_operand*)call->a + first * call->a_stride,
                   call->a_stride, weights, call->depth, sums);
    uint8_t* y = call->y + first * call->y_stride;
    if (shape.scaling == CPU_SCALING_NONE) {
        store_sums(shape, sums, call->columns, y, call->y_stride);
    } else {
        store_tile(shape, sums, header, codes, call->columns, y, call->y_stride);
    }
}

/// Does as many whole tiles as there are from row `first` on, and returns the next row.
CPU_INLINE size_t multiply_tiles(tile_shape shape, const cpu_integer_gemm_call* call,
                                 const dot_operand* weights, const vcodes* codes, size_t first) {
    for (; first + shape.rows <= call->rows; first += shape.rows) {
        multiply_tile(shape, call, weights, codes, first);
    }
    return first;
}

CPU_INLINE size_t multiply_scaled(size_t rows, size_t vectors, const cpu_integer_gemm_call* call,
                                  const dot_operand* weights, const vcodes* codes, size_t first) {
#define CASE(scaling) \
    case scaling:     \
        return multiply_tiles((tile_shape){rows, vectors, scaling}, call, weights, codes, first)
    switch (((const column_header*)call->panel)->scaling) {
        CASE(CPU_SCALING_NONE);
        CASE(CPU_SCALING_FLOAT);
        CASE(CPU_SCALING_FIXED);
        default: CASE(CPU_SCALING_RECTIFIED);
    }
#undef CASE
}

#define DEFINE_TILES(name, rows, vectors)                                                      \
    CPU_OUT_OF_LINE size_t name(const cpu_integer_gemm_call* call, const dot_operand* weights, \
                                const vcodes* codes, size_t first) {                           \
        return multiply_scaled(rows, vectors, call, weights, codes, first);                    \
    }

DEFINE_TILES(q8_gemm_full, DOT_ROWS, 2)
DEFINE_TILES(q8_gemm_three_rows, 3, 2)
DEFINE_TILES(q8_gemm_one_row, 1, 2)
DEFINE_TILES(q8_gemm_half, DOT_ROWS, 1)

static const dot_operand* weights_of(const cpu_integer_gemm_call* call) {
    const column_header* header = call->panel;
#if DOT_WIDE
    if (call->widening) {
        const uint8_t* from = (const uint8_t*)(header + 1);
        int16_t* to = call->widening;
        vi16 zero_points[DOT_DEPTH];
        UNROLLED for (size_t i = 0; i < DOT_DEPTH; i++) {
            zero_points[i] = vi16_load(header->zero_points.codes + i * COLUMNS);
        }
        for (const uint8_t* end = from + call->depth * COLUMNS; from < end;) {
            UNROLLED for (size_t i = 0; i < DOT_DEPTH; i++, from += COLUMNS, to += COLUMNS) {
                vi16_store(to, vi16_sub(vi16_load_u8(from), zero_points[i]));
            }
        }
        return call->widening;
    }
#endif
    return (const dot_operand*)(header + 1);
}

void CPU_KERNEL(q8_gemm)(const cpu_integer_gemm_call* call) {
    const dot_operand* weights = weights_of(call);
    const vcodes codes = vcodes_of(&call->codes);
    size_t row = call->columns > LANES ? q8_gemm_full(call, weights, &codes, 0)
                                       : q8_gemm_half(call, weights, &codes, 0);
    if (row + 3 <= call->rows) row = q8_gemm_three_rows(call, weights, &codes, row);
    if (row < call->rows) q8_gemm_one_row(call, weights, &codes, row);
}
