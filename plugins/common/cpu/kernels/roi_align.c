#include <tenon/ops/roi_align.h>

#include "stream.h"

/// Enough sums to hide the latency of a multiply-add.
enum { VECTORS = 8 };

/// `vectors` vectors of channels from `channel` on. Each has `lanes` lanes.
CPU_INLINE void pool_channels(const cpu_roi_bin* bin, bool averages, size_t channel, size_t vectors,
                              size_t lanes) {
    float* y = bin->y + channel;
    vf32 totals[VECTORS];
#pragma GCC unroll 8
    for (size_t v = 0; v < vectors; v++) {
        totals[v] =
            bin->continues ? vf32_load_some(y + v * VF32_LANES, lanes) : vf32_splat(bin->initial);
    }
    for (size_t i = 0; i < bin->rows->count; i++) {
        const float* row = bin->x + bin->rows->offsets[i] + channel;
        for (size_t k = 0; k < bin->columns->count; k++) {
            const float* pixel = row + bin->columns->offsets[k];
            const vf32 weight = vf32_splat(bin->rows->weights[i] * bin->columns->weights[k]);
#pragma GCC unroll 8
            for (size_t v = 0; v < vectors; v++) {
                const vf32 x = vf32_load_some(pixel + v * VF32_LANES, lanes);
                totals[v] = averages ? vf32_fma(x, weight, totals[v])
                                     : vf32_max(totals[v], vf32_mul(x, weight));
            }
        }
    }
#pragma GCC unroll 8
    for (size_t v = 0; v < vectors; v++) vf32_store_some(y + v * VF32_LANES, totals[v], lanes);
}

CPU_INLINE void pool_bin(const cpu_roi_bin* bin, bool averages) {
    const size_t block = (size_t)VECTORS * VF32_LANES;
    size_t at = 0;
    for (; at + block <= bin->channels; at += block) {
        pool_channels(bin, averages, at, VECTORS, VF32_LANES);
    }
    for (; at + VF32_LANES <= bin->channels; at += VF32_LANES) {
        pool_channels(bin, averages, at, 1, VF32_LANES);
    }
    if (at < bin->channels) pool_channels(bin, averages, at, 1, bin->channels - at);
}

void CPU_KERNEL(f32_roi_bin)(int32_t kind, const cpu_roi_bin* bin) {
    if (kind == TN_ROI_AVERAGE) {
        pool_bin(bin, true);
    } else {
        pool_bin(bin, false);
    }
}
