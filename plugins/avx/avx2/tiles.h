/// The tiles and blocks of dense f32 work on AVX2.
#ifndef TENON_AVX_AVX2_TILES_H
#define TENON_AVX_AVX2_TILES_H

#include "broadcast_quad.h"

/// Rows, vectors, columns. Twelve sums and their operands fill the 16 registers; eight row pointers
/// are as many as the general registers hold.
#define GEMM_TILES(TILE) TILE(8, 1, 8) TILE(6, 2, 16) TILE(4, 3, 24)

/// Measured on Zen 3.
#define DENSE_TUNING                                                                       \
    {                                                                                      \
        .panel_vectors = 2, .row_multiple = 12, .depth_block = 1024, .l1_bytes = 32 << 10, \
        .l2_bytes = 512 << 10                                                              \
    }

#endif
