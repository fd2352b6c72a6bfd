/// The inner loop of the integer product without VNNI. Operands are widened to 16 bits, because
/// the instruction that multiplies bytes saturates.
#ifndef TENON_AVX_X86_DOT_PRODUCT_H
#define TENON_AVX_X86_DOT_PRODUCT_H

#include <string.h>

#include "integer_vector.h"

/// With 16 registers: twelve sums, two of weights, a row's operands and their products.
#define DOT_ROWS X86_TILE_ROWS
#define DOT_DEPTH 2
#define DOT_PRODUCTS_PER_CYCLE 32
#define DOT_WIDE 1
/// With `vi32_add_byte_products`: eight sums, four vectors of weights, and four for one row.
#define DOT_BYTE_ROWS 4

CPU_INLINE void dot_accumulate(size_t rows, size_t vectors, const int16_t* a, size_t stride,
                               const int16_t* b, size_t depth, vi32 sums[][2]) {
    for (const int16_t* end = a + depth; a < end; a += 2, b += 4 * (size_t)VF32_LANES) {
        const vpairs weights = vpairs_load(b);
        UNROLLED for (size_t row = 0; row < rows; row++) {
            int32_t pair;
            memcpy(&pair, a + row * stride, sizeof pair);
            UNROLLED for (size_t v = 0; v < vectors; v++) {
                sums[row][v] = vi32_add_products(sums[row][v], vi32_splat(pair), weights.halves[v]);
            }
        }
    }
}

#endif
