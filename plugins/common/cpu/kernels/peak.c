// The yardstick of the microbenchmark: multiplies that wait for nothing.
#include "dense_table.h"
#include "sink.h"

float CPU_KERNEL(f32_multiply_in_registers)(size_t turns) {
    vf32 sums[CPU_PEAK_SUMS];
    UNROLLED for (int i = 0; i < CPU_PEAK_SUMS; i++) sums[i] = vf32_splat((float)i);
    const vf32 factor = vf32_splat(1 / (float)turns);
    for (size_t turn = 0; turn < turns; turn++) {
        UNROLLED for (int i = 0; i < CPU_PEAK_SUMS; i++) sums[i] =
            vf32_fma(factor, factor, sums[i]);
    }
    UNROLLED for (int i = 1; i < CPU_PEAK_SUMS; i++) sums[0] = vf32_add(sums[0], sums[i]);
    return vf32_sum_lanes(sums[0]);
}
