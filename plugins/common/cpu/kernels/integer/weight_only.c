// f32 rows times rows of 8-bit weights, which are read where they lie.
#include "kernels.h"

/// Twelve sums, three rows and a vector of weights fill AVX2's registers.
#define TILE_ROWS 3
#define TILE_COLUMNS 4
/// What memory delivers during its latency.
#define PREFETCH_BYTES 1024

typedef struct tile_shape {
    size_t rows;
    size_t columns;
    int32_t flip;
    size_t step;  ///< From one of its columns to the next.
} tile_shape;

/// The scale goes into x, which is the smaller, and so sums overflow no sooner than they should.
CPU_INLINE void accumulate(tile_shape shape, const cpu_weight_only_call* call, const float* x,
                           const uint8_t* weights, size_t count, vf32 sums[][TILE_COLUMNS]) {
    vf32 scaled[TILE_ROWS];
    UNROLLED for (size_t row = 0; row < shape.rows; row++) {
        const float* from = x + row * call->depth;
        scaled[row] = vf32_mul(count == LANES ? vf32_load(from) : vf32_load_first(from, count),
                               vf32_splat(call->scale));
    }
    UNROLLED for (size_t column = 0; column < shape.columns; column++) {
        const uint8_t* from = weights + column * shape.step * call->depth;
        if (shape.rows == 1) __builtin_prefetch(from + PREFETCH_BYTES);
        const vi32 codes = load_codes(from, shape.flip);
        const vf32 centred = vf32_from_i32(vi32_sub(codes, vi32_splat(call->zero_point)));
        UNROLLED for (size_t row = 0; row < shape.rows; row++) {
            sums[row][column] = vf32_fma(scaled[row], centred, sums[row][column]);
        }
    }
}

CPU_INLINE void multiply_tile(tile_shape shape, const cpu_weight_only_call* call, size_t first_row,
                              size_t first_column) {
    const float* x = call->x + first_row * call->depth;
    const uint8_t* weights = call->weights + first_column * call->depth;
    vf32 sums[TILE_ROWS][TILE_COLUMNS];
    UNROLLED for (size_t row = 0; row < shape.rows; row++) {
        UNROLLED for (size_t i = 0; i < shape.columns; i++) sums[row][i] = vf32_zero();
    }
    size_t k = 0;
    for (; k + LANES <= call->depth; k += LANES) {
        if (shape.rows > 1) __builtin_prefetch(weights + (call->depth + k) * shape.columns);
        accumulate(shape, call, x + k, weights + k, LANES, sums);
    }
    if (k < call->depth) accumulate(shape, call, x + k, weights + k, call->depth - k, sums);
    UNROLLED for (size_t row = 0; row < shape.rows; row++) {
        float* y = call->y + (first_row + row) * call->y_stride + first_column;
        UNROLLED for (size_t i = 0; i < shape.columns; i++) y[i * shape.step] =
            vf32_sum_lanes(sums[row][i]);
    }
}

CPU_INLINE void multiply_columns(size_t columns, int32_t flip, const cpu_weight_only_call* call,
                                 size_t column) {
    size_t row = 0;
    for (; row + TILE_ROWS <= call->rows; row += TILE_ROWS) {
        multiply_tile((tile_shape){TILE_ROWS, columns, flip, 1}, call, row, column);
    }
    for (; row < call->rows; row++)
        multiply_tile((tile_shape){1, columns, flip, 1}, call, row, column);
}

CPU_INLINE void multiply(int32_t flip, const cpu_weight_only_call* call) {
    // One core reads memory faster in several streams than in one.
    const size_t step = call->rows == 1 ? call->columns / TILE_COLUMNS : 0;
    for (size_t i = 0; i < step; i++) {
        multiply_tile((tile_shape){1, TILE_COLUMNS, flip, step}, call, 0, i);
    }
    size_t column = step * TILE_COLUMNS;
    for (; column + TILE_COLUMNS <= call->columns; column += TILE_COLUMNS) {
        multiply_columns(TILE_COLUMNS, flip, call, column);
    }
    for (; column < call->columns; column++) multiply_columns(1, flip, call, column);
}

void CPU_KERNEL(q8_weight_only)(const cpu_weight_only_call* call) {
    // A copy, which no store can be suspected of changing.
    const cpu_weight_only_call own = *call;
    if (own.is_signed) {
        multiply(0x80, &own);
    } else {
        multiply(0, &own);
    }
}
