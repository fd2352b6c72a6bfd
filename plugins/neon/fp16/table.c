// The table of f16 microkernels, and the small ones that the others are served by.
#include "table.h"

#include "tiles.h"
#include "vector_f16.h"

void CPU_KERNEL(f16_finish_ragged)(const cpu_sink* sink, sink_strip at, vf16 sum) {
    finish_strip(sink, at, &sum, 1);
}

CPU_INLINE void gather_rows(cpu_rows a, size_t first, size_t count, uint16_t* to, size_t to_stride,
                            bool half) {
    for (size_t row = first; row < first + count; row++, to += to_stride) {
        for (size_t tap = 0; tap < a.taps; tap++) {
            const float* start =
                a.table ? a.table[tap * a.count + row] : cpu_advance(a.data, row * a.stride, half);
            const float* run = cpu_advance(start, a.offset, half);
            for (size_t k = 0; k < a.depth; k += VF16_LANES) {
                vf16_store(to + tap * a.depth + k, vf16_read_until(run, k, a.depth, half));
            }
        }
    }
}

static void f16_gather(const cpu_rows* a, size_t first, size_t count, uint16_t* to,
                       size_t to_stride) {
    if (a->half) {
        gather_rows(*a, first, count, to, to_stride, true);
    } else {
        gather_rows(*a, first, count, to, to_stride, false);
    }
}

static float f16_multiply_in_registers(size_t turns) {
    vf16 sums[CPU_PEAK_SUMS];
    UNROLLED for (int i = 0; i < CPU_PEAK_SUMS; i++) sums[i] = vdupq_n_f16((float16_t)i);
    const vf16 factor = vdupq_n_f16((float16_t)(1 / (float)turns));
    while (turns--) {
        UNROLLED for (int i = 0; i < CPU_PEAK_SUMS; i++) {
            sums[i] = vfmaq_f16(sums[i], factor, factor);
        }
    }
    UNROLLED for (int i = 1; i < CPU_PEAK_SUMS; i++) sums[0] = vaddq_f16(sums[0], sums[i]);
    return vmaxvq_f16(sums[0]);
}

#define NAME_TILE(rows, vectors, columns) TILE_OF_##vectors,
enum { HALF_GEMM_TILES(NAME_TILE) TILE_COUNT };

/// Winograd's transforms magnify rounding errors, for which f16 has no room.
static const cpu_winograd_kernel no_winograd[] = {{NULL}};

const cpu_dense_kernels CPU_KERNEL(cpu_dense_kernels) = {
    .lanes = VF16_LANES,
    .tuning = DENSE_TUNING,
    .gemm = CPU_KERNEL(cpu_gemm_kernels),
    .gemm_count = TILE_COUNT,
    .depthwise = CPU_KERNEL(cpu_depthwise_kernels),
    .winograd = no_winograd,
    .multiply_in_registers = f16_multiply_in_registers,
    .half = true,
    .gather = f16_gather,
};
