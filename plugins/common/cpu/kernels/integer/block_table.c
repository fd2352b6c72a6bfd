#include "blocks.h"

CPU_INLINE void dequantize_runs(const cpu_block_format* format, run_cursor cursor, size_t count,
                                size_t vectors, float* to, size_t bits, size_t run) {
    const size_t fields = 32 / bits;
    const vi32 mask = vi32_splat((1 << bits) - 1);
    for (; count; count--, to += run * vectors * LANES) {
        for (size_t v = 0; v < vectors; v++) {
            const vf32 scales = load_scales(format->scale_type, cursor.header, v);
            const vf32 zero_points = load_zero_points(format, cursor.header, v);
            for (size_t k = 0; k < run; k += fields) {
                const vi32 words =
                    vi32_load((const int32_t*)cursor.codes + k / fields * COLUMNS + v * LANES);
                UNROLLED for (size_t i = 0; i < fields; i++) {
                    const vf32 codes =
                        vf32_from_i32(vi32_shift_right(words, (int)(i * bits)) & mask);
                    vf32_store(to + ((k + i) * vectors + v) * LANES,
                               vf32_mul(vf32_sub(codes, zero_points), scales));
                }
            }
        }
        cursor_advance(format, &cursor, run_code_bytes(bits, run));
    }
}

static void dequantize(const cpu_block_format* format, const uint8_t* panel, size_t first,
                       size_t count, size_t vectors, float* weights) {
    const run_cursor cursor = cursor_at(format, panel, first);
    WITH_BITS_AND_RUN(format, dequantize_runs, format, cursor, count, vectors, weights)
}

static void multiply_rounded(const cpu_block_call* call) {
    if (call->rows <= CPU_BLOCK_FEW_ROWS) {
        CPU_KERNEL(block_gemv_rounded)(call);
    } else {
        CPU_KERNEL(block_gemm)(call);
    }
}

const cpu_block_kernels CPU_KERNEL(cpu_block_kernels) = {
    .rounded_name = KERNEL_NAME("q8_block_gemm"),
    .f32_name = KERNEL_NAME("f32_block_gemm"),
    .columns = COLUMNS,
    .tile_rows = BYTE_TILE_ROWS,
    .products_per_cycle = BYTE_PRODUCTS_PER_CYCLE,
    .round = CPU_KERNEL(block_round),
    .multiply_rounded = multiply_rounded,
    .prepare_f32 = CPU_KERNEL(block_prepare_f32),
    .multiply_f32 = CPU_KERNEL(block_gemv_f32),
    .dequantize = dequantize,
};
