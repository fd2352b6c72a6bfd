/// The tiles and blocks of dense f32 work on NEON.
#ifndef TENON_NEON_ARMV8_TILES_H
#define TENON_NEON_ARMV8_TILES_H

// The tiles fill the registers, which GCC's early scheduler and regional allocator cannot cope
// with: they leave spills and moves in the inner loops.
#ifndef __clang__
#pragma GCC optimize("no-schedule-insns", "ira-region=one")
#endif

#include "vector.h"

/// Rows, vectors, columns. Each row takes a register besides its sums, as does each vector.
#define GEMM_TILES(TILE) TILE(8, 1, 4) TILE(8, 2, 8) TILE(6, 3, 12) TILE(4, 4, 16)

/// From the caches of Neoverse N1 and Cortex-A76, not from measurement.
#define DENSE_TUNING                                                                       \
    {                                                                                      \
        .panel_vectors = 3, .row_multiple = 12, .depth_block = 1024, .l1_bytes = 64 << 10, \
        .l2_bytes = 512 << 10                                                              \
    }

/// Four neighbouring floats of a product's left operand: one load serves four steps of depth.
typedef float32x4_t gemm_quad;
#define GEMM_QUAD_SAVES_LOADS true

CPU_INLINE gemm_quad gemm_quad_load(const float* from) {
    return vld1q_f32(from);
}

CPU_INLINE vf32 gemm_quad_fma(gemm_quad quad, int index, vf32 weights, vf32 sum) {
    switch (index) {
        case 0: return vfmaq_laneq_f32(sum, weights, quad, 0);
        case 1: return vfmaq_laneq_f32(sum, weights, quad, 1);
        case 2: return vfmaq_laneq_f32(sum, weights, quad, 2);
        default: return vfmaq_laneq_f32(sum, weights, quad, 3);
    }
}

#endif
