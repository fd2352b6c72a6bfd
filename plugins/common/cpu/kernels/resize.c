#include "stream.h"

/// The four neighbours of an output pixel.
typedef struct corners {
    const float* at[4];
    vf32 weights[4];
} corners;

CPU_INLINE void blend(const corners* from, size_t channel, size_t lanes, float* y) {
    vf32 sum = vf32_mul(vf32_load_some(from->at[0] + channel, lanes), from->weights[0]);
#pragma GCC unroll 3
    for (size_t i = 1; i < 4; i++) {
        sum = vf32_fma(vf32_load_some(from->at[i] + channel, lanes), from->weights[i], sum);
    }
    vf32_store_some(y + channel, sum, lanes);
}

void CPU_KERNEL(f32_bilinear)(const cpu_bilinear_row* row) {
    const size_t channels = row->channels;
    const vf32 down = vf32_splat(row->weight);
    const vf32 up = vf32_splat(1 - row->weight);
    for (size_t pixel = 0; pixel < row->pixels; pixel++) {
        const cpu_resize_tap tap = row->taps[pixel];
        const size_t first = (size_t)tap.first * row->x_step;
        const size_t second = (size_t)tap.second * row->x_step;
        const vf32 right = vf32_splat(tap.weight);
        const vf32 left = vf32_splat(1 - tap.weight);
        const corners from = {
            {row->top + first, row->top + second, row->bottom + first, row->bottom + second},
            {vf32_mul(up, left), vf32_mul(up, right), vf32_mul(down, left), vf32_mul(down, right)},
        };
        float* y = row->y + pixel * row->y_step;
        size_t i = 0;
        for (; i + VF32_LANES <= channels; i += VF32_LANES) blend(&from, i, VF32_LANES, y);
        if (i < channels) blend(&from, i, channels - i, y);
    }
}
