/// The tiles of f16 arithmetic, and what its files of microkernels give their table.
#ifndef TENON_NEON_FP16_TABLE_H
#define TENON_NEON_FP16_TABLE_H

#include "dense_kernels.h"

/// Rows, vectors, columns. The registers are shared out as in the f32 tiles.
#define HALF_GEMM_TILES(TILE) TILE(8, 1, 8) TILE(8, 2, 16) TILE(6, 3, 24) TILE(4, 4, 32)

extern const cpu_gemm_kernel CPU_KERNEL(cpu_gemm_kernels)[];
extern const cpu_depthwise_kernel CPU_KERNEL(cpu_depthwise_kernels)[];

#endif
