#include "dense_table.h"

#include "tiles.h"

#define NAME_TILE(rows, vectors, columns) TILE_OF_##vectors,
enum { GEMM_TILES(NAME_TILE) TILE_COUNT };

const cpu_dense_kernels CPU_KERNEL(cpu_dense_kernels) = {
    .lanes = VF32_LANES,
    .tuning = DENSE_TUNING,
    .gemm = CPU_KERNEL(cpu_gemm_kernels),
    .gemm_count = TILE_COUNT,
    .depthwise = CPU_KERNEL(cpu_depthwise_kernels),
    .winograd = CPU_KERNEL(cpu_winograd_kernels),
    .gemv = CPU_KERNEL(f32_gemv),
    .gemv_transposed = CPU_KERNEL(f32_gemv_transposed),
    .gemv_packed = CPU_KERNEL(f32_gemv_packed),
    .multiply_in_registers = CPU_KERNEL(f32_multiply_in_registers),
};
