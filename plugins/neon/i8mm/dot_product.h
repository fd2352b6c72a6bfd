/// The inner loop of the integer product with SMMLA, which multiplies two rows by two columns.
#ifndef TENON_NEON_I8MM_DOT_PRODUCT_H
#define TENON_NEON_I8MM_DOT_PRODUCT_H

#include "integer_vector.h"

#define DOT_ROWS 8
#define DOT_DEPTH 8
#define DOT_PRODUCTS_PER_CYCLE 64
#define DOT_WIDE 0
#define DOT_FLIP 0x80

/// Turns two rows of four sums into two squares of them, or back.
CPU_INLINE void swap_corners(vi32* upper, vi32* lower) {
    const int64x2_t a = vreinterpretq_s64_s32(*upper);
    const int64x2_t b = vreinterpretq_s64_s32(*lower);
    *upper = vreinterpretq_s32_s64(vzip1q_s64(a, b));
    *lower = vreinterpretq_s32_s64(vzip2q_s64(a, b));
}

CPU_INLINE void swap_all_corners(size_t rows, size_t vectors, vi32 sums[][2]) {
    UNROLLED for (size_t row = 0; row < rows; row += 2) {
        UNROLLED for (size_t v = 0; v < vectors; v++)
            swap_corners(&sums[row][v], &sums[row + 1][v]);
    }
}

/// An odd last row is paired with itself, in the spare row of `sums`.
CPU_INLINE void dot_accumulate(size_t rows, size_t vectors, const uint8_t* a, size_t stride,
                               const uint8_t* b, size_t depth, vi32 sums[][2]) {
    UNROLLED for (size_t v = 0; v < rows % 2 * vectors; v++) sums[rows][v] = sums[rows - 1][v];
    swap_all_corners(rows, vectors, sums);
    for (; depth; depth -= 8, a += 8, b += 64) {
        UNROLLED for (size_t row = 0; row < rows; row += 2) {
            const int8_t* upper = (const int8_t*)a + row * stride;
            const int8x16_t x =
                vcombine_s8(vld1_s8(upper), vld1_s8(row + 1 < rows ? upper + stride : upper));
            UNROLLED for (size_t i = 0; i < 2 * vectors; i++) {
                vi32* square = &sums[row + i % 2][i / 2];
                *square = vmmlaq_s32(*square, x, vld1q_s8((const int8_t*)b + 16 * i));
            }
        }
    }
    swap_all_corners(rows, vectors, sums);
}

#endif
