/// The inner loop of the integer product with SDOT, on signed bytes.
#ifndef TENON_NEON_DOT_DOT_PRODUCT_H
#define TENON_NEON_DOT_DOT_PRODUCT_H

#include "integer_vector.h"

/// Sixteen sums and eight rows of operands leave room to load the weights ahead.
#define DOT_ROWS 8
#define DOT_DEPTH 4
#define DOT_PRODUCTS_PER_CYCLE 32
#define DOT_WIDE 0
#define DOT_FLIP 0x80

/// Multiplies the weights of step `lane` by that lane of each row's `x`.
#define DOT_STEP(lane)                                                                       \
    UNROLLED for (size_t v = 0; v < vectors; v++) {                                          \
        const int8x16_t weights = vld1q_s8((const int8_t*)b + 32 * (size_t)(lane) + 16 * v); \
        UNROLLED for (size_t row = 0; row < rows; row++) {                                   \
            sums[row][v] = vdotq_laneq_s32(sums[row][v], weights, x[row], lane);             \
        }                                                                                    \
    }

CPU_INLINE void dot_accumulate(size_t rows, size_t vectors, const uint8_t* a, size_t stride,
                               const uint8_t* b, size_t depth, vi32 sums[][2]) {
    int8x16_t x[DOT_ROWS];
    for (; depth >= 16; depth -= 16, a += 16, b += 128) {
        UNROLLED for (size_t row = 0; row < rows; row++) {
            x[row] = vld1q_s8((const int8_t*)a + row * stride);
        }
        DOT_STEP(0)
        DOT_STEP(1)
        DOT_STEP(2)
        DOT_STEP(3)
    }
    for (; depth; depth -= 4, a += 4, b += 32) {
        UNROLLED for (size_t row = 0; row < rows; row++) {
            int32_t quad;
            memcpy(&quad, a + row * stride, sizeof quad);
            x[row] = vreinterpretq_s8_s32(vi32_splat(quad));
        }
        DOT_STEP(0)
    }
}

#endif
