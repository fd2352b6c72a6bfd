#include <tenon/ops/convolution.h>

#include "stream.h"

CPU_INLINE vf32 accumulate(int32_t kind, vf32 total, vf32 x) {
    switch (kind) {
        case TN_POOL_MAX: return vf32_max(total, x);
        case TN_POOL_AVERAGE: return vf32_add(total, x);
        default: return vf32_fma(x, x, total);
    }
}

/// One window, on `lanes` channels.
CPU_INLINE void pool_window(int32_t kind, size_t height, size_t width, const cpu_pool_run* run,
                            const float* x, size_t lanes, float* y) {
    vf32 total = vf32_splat(kind == TN_POOL_MAX ? -INFINITY : 0);
#pragma GCC unroll 3
    for (size_t row = 0; row < height; row++, x += run->row_step) {
        vf32 across = vf32_load_some(x, lanes);
        if (kind == TN_POOL_L2) across = vf32_mul(across, across);
#pragma GCC unroll 2
        for (size_t column = 1; column < width; column++) {
            across = accumulate(kind, across, vf32_load_some(x + column * run->column_step, lanes));
        }
        total =
            row ? accumulate(kind == TN_POOL_L2 ? TN_POOL_AVERAGE : kind, total, across) : across;
    }
    if (kind != TN_POOL_MAX) total = vf32_mul(total, vf32_splat(run->scale));
    if (kind == TN_POOL_L2) total = vf32_sqrt(total);
    vf32_store_some(y, vf32_clamp(total, vf32_splat(run->low), vf32_splat(run->high)), lanes);
}

/// `run` is a copy, so that stores to y cannot be thought to change it.
CPU_INLINE void pool_pixels(int32_t kind, size_t height, size_t width, cpu_pool_run run) {
    for (size_t pixel = 0; pixel < run.pixels; pixel++) {
        const float* x = run.x + pixel * run.x_step;
        float* y = run.y + pixel * run.y_step;
        size_t i = 0;
        for (; i + VF32_LANES <= run.channels; i += VF32_LANES) {
            pool_window(kind, height, width, &run, x + i, VF32_LANES, y + i);
        }
        if (i < run.channels)
            pool_window(kind, height, width, &run, x + i, run.channels - i, y + i);
    }
}

/// The two usual windows get straight-line code.
CPU_INLINE void pool_kind(int32_t kind, const cpu_pool_run* run) {
    if (kind != TN_POOL_L2 && run->height == 2 && run->width == 2) {
        pool_pixels(kind, 2, 2, *run);
    } else if (kind != TN_POOL_L2 && run->height == 3 && run->width == 3) {
        pool_pixels(kind, 3, 3, *run);
    } else {
        pool_pixels(kind, run->width ? run->height : 0, run->width, *run);
    }
}

void CPU_KERNEL(f32_pool)(int32_t kind, const cpu_pool_run* run) {
    switch (kind) {
        case TN_POOL_MAX: pool_kind(TN_POOL_MAX, run); break;
        case TN_POOL_AVERAGE: pool_kind(TN_POOL_AVERAGE, run); break;
        default: pool_kind(TN_POOL_L2, run); break;
    }
}
