/// The inner loop of the integer product on ARMv8.0: widening multiplications of i16 by a lane.
#ifndef TENON_NEON_ARMV8_DOT_PRODUCT_H
#define TENON_NEON_ARMV8_DOT_PRODUCT_H

#include "integer_vector.h"

#define DOT_ROWS 8
#define DOT_DEPTH 1
#define DOT_PRODUCTS_PER_CYCLE 4
#define DOT_WIDE 1

/// Multiplies the weights of step `lane` by that lane of each row's `x`.
#define DOT_STEP(lane)                                                                             \
    UNROLLED for (size_t row = 0; row < rows; row++) {                                             \
        const vi16 weights = vi16_load(b + 8 * (size_t)(lane));                                    \
        sums[row][0] = vmlal_lane_s16(sums[row][0], vget_low_s16(weights), x[row], lane);          \
        if (vectors == 2) sums[row][1] = vmlal_high_lane_s16(sums[row][1], weights, x[row], lane); \
    }

CPU_INLINE void dot_accumulate(size_t rows, size_t vectors, const int16_t* a, size_t stride,
                               const int16_t* b, size_t depth, vi32 sums[][2]) {
    int16x4_t x[DOT_ROWS];
    for (; depth >= 4; depth -= 4, a += 4, b += 32) {
        UNROLLED for (size_t row = 0; row < rows; row++) x[row] = vld1_s16(a + row * stride);
        DOT_STEP(0)
        DOT_STEP(1)
        DOT_STEP(2)
        DOT_STEP(3)
    }
    for (; depth; depth--, a++, b += 8) {
        UNROLLED for (size_t row = 0; row < rows; row++) x[row] = vld1_dup_s16(a + row * stride);
        DOT_STEP(0)
    }
}

#endif
