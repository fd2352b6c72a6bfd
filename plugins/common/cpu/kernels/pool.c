#include <tenon/ops/convolution.h>

#include "stream.h"

CPU_INLINE vf32 combine(int32_t kind, vf32 a, vf32 b) {
    return kind == TN_POOL_MAX ? vf32_max(a, b) : vf32_add(a, b);
}

CPU_INLINE vf32 combine3(int32_t kind, vf32 a, vf32 b, vf32 c) {
    return kind == TN_POOL_MAX ? vf32_max3(a, b, c) : vf32_add(vf32_add(a, b), c);
}

CPU_INLINE vf32 tap(int32_t kind, const float* x, size_t lanes) {
    const vf32 value = vf32_load_some(x, lanes);
    return kind == TN_POOL_L2 ? vf32_mul(value, value) : value;
}

CPU_INLINE vf32 pool_row(int32_t kind, size_t width, const float* x, size_t step, size_t lanes) {
    vf32 total = tap(kind, x, lanes);
    size_t i = 1;
    for (; i + 1 < width; i += 2) {
        total = combine3(kind, tap(kind, x + i * step, lanes), tap(kind, x + (i + 1) * step, lanes),
                         total);
    }
    return i < width ? combine(kind, tap(kind, x + i * step, lanes), total) : total;
}

/// One window, on `lanes` channels.
CPU_INLINE void pool_window(int32_t kind, size_t height, size_t width, const cpu_pool_run* run,
                            const float* x, size_t lanes, float* y) {
    const size_t down = run->row_step;
    const size_t step = run->column_step;
    vf32 total = height ? pool_row(kind, width, x, step, lanes)
                        : vf32_splat(kind == TN_POOL_MAX ? -INFINITY : 0);
    if (__builtin_constant_p(height) && height == 3) {
        total = combine3(kind, total, pool_row(kind, width, x + down, step, lanes),
                         pool_row(kind, width, x + 2 * down, step, lanes));
    } else {
        for (size_t row = 1; row < height; row++)
            total = combine(kind, total, pool_row(kind, width, x + row * down, step, lanes));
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
