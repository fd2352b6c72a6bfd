#include <string.h>

#include "stream.h"

/// Rows per pass over the columns: they fill a cache line of each output row.
#define BAND 16

/// Transposes `rows`, up to 4, by VF32_LANES columns. It always stores 4 elements per column, in
/// rising order of address, so that with fewer rows each store overwrites the last one's excess.
CPU_INLINE void transpose_block(size_t rows, const float* x, ptrdiff_t x_stride, float* y,
                                ptrdiff_t y_stride) {
    vf32 block[4];
#pragma GCC unroll 4
    for (size_t row = 0; row < 4; row++) {
        block[row] = vf32_load(x + (ptrdiff_t)(row < rows ? row : 0) * x_stride);
    }
    vf32_transpose_quads(block);
#pragma GCC unroll 16
    for (size_t column = 0; column < VF32_LANES; column++) {
        vf32_store_quad(y + (ptrdiff_t)column * y_stride, block[column % 4], column / 4);
    }
}

static void transpose_scalar(size_t rows, size_t columns, const float* x, ptrdiff_t x_stride,
                             float* y, ptrdiff_t y_stride) {
    for (ptrdiff_t band = 0; band < (ptrdiff_t)rows; band += 256) {
        const ptrdiff_t end = band + 256 < (ptrdiff_t)rows ? band + 256 : (ptrdiff_t)rows;
        for (ptrdiff_t column = 0; column < (ptrdiff_t)columns; column++) {
#pragma GCC unroll 4
            for (ptrdiff_t row = band; row < end; row++) {
                memcpy(y + column * y_stride + row, x + row * x_stride + column, sizeof *y);
            }
        }
    }
}

/// Fewer than 4 rows into a dense output, as when a picture's planes become pixels.
CPU_OUT_OF_LINE void interleave(size_t rows, size_t columns, const float* x, ptrdiff_t x_stride,
                                float* y) {
    size_t column = 0;
    for (; (column + VF32_LANES - 1) * rows + 4 <= columns * rows; column += VF32_LANES) {
        transpose_block(rows, x + column, x_stride, y + column * rows, (ptrdiff_t)rows);
    }
    transpose_scalar(rows, columns - column, x + column, x_stride, y + column * rows,
                     (ptrdiff_t)rows);
}

/// Four rows into a dense output, as in a shuffle of four groups of channels.
static void interleave_four(size_t columns, const float* x, ptrdiff_t x_stride, float* y) {
    const size_t last = columns - VF32_LANES;
    for (size_t column = 0; column < last; column += VF32_LANES)
        transpose_block(4, x + column, x_stride, y + 4 * column, 4);
    transpose_block(4, x + last, x_stride, y + 4 * last, 4);
}

CPU_OUT_OF_LINE void transpose_bands(size_t rows, size_t columns, const float* x,
                                     ptrdiff_t x_stride, float* y, ptrdiff_t y_stride) {
    // The last block in each direction moves back to fit, and writes some elements again.
    for (size_t band = 0; band < rows; band += BAND) {
        for (size_t left = 0; left < columns; left += VF32_LANES) {
            const ptrdiff_t column = left + VF32_LANES <= columns ? left : columns - VF32_LANES;
            for (size_t top = band; top < band + BAND && top < rows; top += 4) {
                const ptrdiff_t row = top + 4 <= rows ? top : rows - 4;
                transpose_block(4, x + row * x_stride + column, x_stride,
                                y + column * y_stride + row, y_stride);
            }
        }
    }
}

void CPU_KERNEL(x32_transpose)(size_t rows, size_t columns, const float* x, ptrdiff_t x_stride,
                               float* y, ptrdiff_t y_stride) {
    if (rows == 4 && y_stride == 4 && columns >= VF32_LANES) {
        interleave_four(columns, x, x_stride, y);
    } else if (rows < 4 && y_stride == (ptrdiff_t)rows) {
        interleave(rows, columns, x, x_stride, y);
    } else if (rows < 4 || columns < VF32_LANES) {
        transpose_scalar(rows, columns, x, x_stride, y, y_stride);
    } else {
        transpose_bands(rows, columns, x, x_stride, y, y_stride);
    }
}
