#include <tenon/ops/reduction.h>

#include "stream.h"

/// Independent partial results, which hide the latency of an addition.
#define CHAINS 4
#define CHAIN_LANES ((size_t)CHAINS * VF32_LANES)

/// Columns are reduced this many rows at a time: few enough streams for the prefetcher, and short
/// enough sums that rounding errors grow slowly.
#define BAND 32

CPU_INLINE vf32 identity(int32_t kind) {
    switch (kind) {
        case TN_REDUCE_MAX: return vf32_splat(-INFINITY);
        case TN_REDUCE_MIN: return vf32_splat(INFINITY);
        case TN_REDUCE_PRODUCT: return vf32_splat(1);
        default: return vf32_zero();
    }
}

CPU_INLINE vf32 combine(int32_t kind, vf32 a, vf32 b) {
    switch (kind) {
        case TN_REDUCE_MAX: return vf32_max(a, b);
        case TN_REDUCE_MIN: return vf32_min(a, b);
        case TN_REDUCE_PRODUCT: return vf32_mul(a, b);
        default: return vf32_add(a, b);
    }
}

CPU_INLINE float combine_lanes(int32_t kind, vf32 x) {
    if (kind == TN_REDUCE_SUM) return vf32_sum_lanes(x);
    if (kind == TN_REDUCE_PRODUCT) {
        float lanes[VF32_LANES];
        vf32_store(lanes, x);
        for (size_t i = 1; i < VF32_LANES; i++) lanes[0] *= lanes[i];
        return lanes[0];
    }
    if (vmask_any(vf32_either_nan(x, x))) return NAN;
    return kind == TN_REDUCE_MAX ? vf32_max_lanes(x) : -vf32_max_lanes(vf32_neg(x));
}

CPU_INLINE void reduce_rows(int32_t kind, size_t rows, size_t count, const float* x, float scale,
                            float* y) {
    for (size_t row = 0; row < rows; row++, x += count) {
        vf32 total = identity(kind);
        size_t i = 0;
        while (i + CHAIN_LANES <= count) {
            vf32 chains[CHAINS] = {identity(kind), identity(kind), identity(kind), identity(kind)};
            for (size_t turn = 0; turn < BAND && i + CHAIN_LANES <= count; turn++) {
#pragma GCC unroll 4
                for (size_t k = 0; k < CHAINS; k++, i += VF32_LANES) {
                    chains[k] = combine(kind, chains[k], vf32_load(x + i));
                }
            }
            total = combine(kind, combine(kind, total, combine(kind, chains[0], chains[1])),
                            combine(kind, chains[2], chains[3]));
        }
        for (; i + VF32_LANES <= count; i += VF32_LANES) {
            total = combine(kind, total, vf32_load(x + i));
        }
        if (i < count) {
            total = combine(kind, total, vf32_load_padded(x + i, count - i, identity(kind)));
        }
        y[row] = combine_lanes(kind, total) * scale;
    }
}

/// Folds a band into `vectors` vectors of y, the last of which has `lanes`.
CPU_INLINE void reduce_band(int32_t kind, size_t vectors, size_t lanes, size_t rows, const float* x,
                            size_t stride, bool first, vf32 scale, float* y) {
    vf32 chains[CHAINS] = {identity(kind), identity(kind), identity(kind), identity(kind)};
    for (size_t row = 0; row < rows; row++, x += stride) {
#pragma GCC unroll 4
        for (size_t k = 0; k < vectors; k++) {
            chains[k] = combine(kind, chains[k], vf32_load_some(x + k * VF32_LANES, lanes));
        }
    }
#pragma GCC unroll 4
    for (size_t k = 0; k < vectors; k++, y += VF32_LANES) {
        if (!first) chains[k] = combine(kind, chains[k], vf32_load_some(y, lanes));
        vf32_store_some(y, vf32_mul(chains[k], scale), lanes);
    }
}

CPU_INLINE void reduce_columns(int32_t kind, size_t rows, size_t count, const float* x,
                               size_t stride, float scale, float* y) {
    for (size_t row = 0; row < rows; row += BAND) {
        const bool last = rows - row <= BAND;
        const size_t height = last ? rows - row : BAND;
        const vf32 factor = vf32_splat(last ? scale : 1);
        const float* band = x + row * stride;
        size_t i = 0;
        for (; i + CHAIN_LANES <= count; i += CHAIN_LANES) {
            reduce_band(kind, CHAINS, VF32_LANES, height, band + i, stride, !row, factor, y + i);
        }
        for (; i < count; i += VF32_LANES) {
            const size_t lanes = vf32_lanes_left(count - i);
            reduce_band(kind, 1, lanes, height, band + i, stride, !row, factor, y + i);
        }
    }
}

/// A mean that is nearer than this part of itself to its first and last terms may be that of flat
/// data. Those are often centred with it and magnified, so its last bit counts.
#define FLAT_SPREAD 0x1p-8F

/// Takes the mean of `count` terms that lie `step` apart again, in double, if they look flat or
/// their sum in f32 was not finite.
CPU_INLINE void settle_mean(size_t count, const float* x, size_t step, float* mean) {
    const float spread = fabsf(x[0] - *mean) + fabsf(x[(count - 1) * step] - *mean);
    if (isfinite(*mean) && spread >= FLAT_SPREAD * fabsf(*mean)) return;
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += x[i * step];
    *mean = (float)(sum / (double)count);
}

static void settle_column_means(size_t rows, size_t count, const float* x, size_t stride,
                                float* y) {
    for (size_t i = 0; i < count; i += VF32_LANES) {
        const size_t lanes = vf32_lanes_left(count - i);
        // The same test, with fewer terms, passes most vectors at once.
        const vf32 means = vf32_load_first(y + i, lanes);
        const vf32 spread = vf32_abs(vf32_sub(vf32_load_first(x + i, lanes), means));
        const vf32 margin = vf32_fnma(vf32_abs(means), vf32_splat(FLAT_SPREAD), spread);
        if (vmask_all(vf32_less_equal(vf32_zero(), margin))) continue;
        for (size_t k = i; k < i + lanes; k++) settle_mean(rows, x + k, stride, y + k);
    }
}

/// Calls `function` with `kind` as a constant.
#define SPECIALISE(function, kind, ...)                                          \
    switch (kind) {                                                              \
        case TN_REDUCE_MAX: function(TN_REDUCE_MAX, __VA_ARGS__); break;         \
        case TN_REDUCE_MIN: function(TN_REDUCE_MIN, __VA_ARGS__); break;         \
        case TN_REDUCE_PRODUCT: function(TN_REDUCE_PRODUCT, __VA_ARGS__); break; \
        default: function(TN_REDUCE_SUM, __VA_ARGS__); break;                    \
    }

void CPU_KERNEL(f32_reduce_rows)(int32_t kind, size_t rows, size_t count, const float* x,
                                 float scale, float* y) {
    SPECIALISE(reduce_rows, kind, rows, count, x, scale, y)
    for (size_t row = 0; kind == TN_REDUCE_MEAN && row < rows; row++) {
        settle_mean(count, x + row * count, 1, y + row);
    }
}

void CPU_KERNEL(f32_reduce_columns)(int32_t kind, size_t rows, size_t count, const float* x,
                                    size_t stride, float scale, float* y) {
    SPECIALISE(reduce_columns, kind, rows, count, x, stride, scale, y)
    if (kind == TN_REDUCE_MEAN) settle_column_means(rows, count, x, stride, y);
}
