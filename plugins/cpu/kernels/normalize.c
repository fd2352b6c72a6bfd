#include <string.h>
#include <tenon/ops/reduction.h>

#include "stream.h"

/// The sums of x - centre and of its square.
typedef struct moments {
    vf32 sum;
    vf32 squares;
} moments;

CPU_INLINE moments accumulate(moments so_far, vf32 deviation) {
    return (moments){vf32_add(so_far.sum, deviation),
                     vf32_fma(deviation, deviation, so_far.squares)};
}

CPU_INLINE moments moments_about(const float* x, size_t count, vf32 centre) {
    moments even = {vf32_zero(), vf32_zero()};
    moments odd = even;
    size_t i = 0;
    for (; i + 2 * (size_t)VF32_LANES <= count; i += 2 * (size_t)VF32_LANES) {
        even = accumulate(even, vf32_sub(vf32_load(x + i), centre));
        odd = accumulate(odd, vf32_sub(vf32_load(x + i + VF32_LANES), centre));
    }
    for (; i < count; i += VF32_LANES) {
        const size_t lanes = vf32_lanes_left(count - i);
        even = accumulate(even, vf32_sub(vf32_load_padded(x + i, lanes, centre), centre));
    }
    return (moments){vf32_add(even.sum, odd.sum), vf32_add(even.squares, odd.squares)};
}

/// y = ((x - centre) * scale + shift) * gamma + beta.
typedef struct affine {
    vf32 centre;
    vf32 scale;
    vf32 shift;
    const float* gamma;
    const float* beta;
} affine;

CPU_INLINE void apply(const affine* map, const float* x, size_t at, size_t lanes, float* y) {
    vf32 value = vf32_sub(vf32_load_some(x + at, lanes), map->centre);
    value = vf32_fma(value, map->scale, map->shift);
    if (map->gamma) value = vf32_mul(value, vf32_load_some(map->gamma + at, lanes));
    if (map->beta) value = vf32_add(value, vf32_load_some(map->beta + at, lanes));
    vf32_store_some(y + at, value, lanes);
}

void CPU_KERNEL(f32_normalize)(size_t rows, size_t count, const float* x,
                               const cpu_norm_params* params, float* y) {
    const float share = 1 / (float)count;
    for (size_t row = 0; row < rows; row++, x += count, y += count) {
        float mean = 0;
        if (params->centred) CPU_KERNEL(f32_reduce_rows)(TN_REDUCE_SUM, 1, count, x, share, &mean);
        const moments sums = moments_about(x, count, vf32_splat(mean));
        // What rounding left of the mean, which matters where the mean dwarfs the deviations.
        const float excess = params->centred ? vf32_sum_lanes(sums.sum) : 0;
        const float squares = vf32_sum_lanes(sums.squares) - excess * share * excess;
        const float variance = squares * params->square_scale + params->epsilon;
        const float scale = 1 / sqrtf(variance < params->floor ? params->floor : variance);
        const affine map = {vf32_splat(mean), vf32_splat(scale),
                            vf32_splat(-excess * share * scale), params->gamma, params->beta};
        size_t i = 0;
        for (; i + VF32_LANES <= count; i += VF32_LANES) apply(&map, x, i, VF32_LANES, y);
        if (i < count) apply(&map, x, i, count - i, y);
    }
}

/// base^-beta. The usual beta needs only square roots.
CPU_INLINE vf32 inverse_power(vf32 base, float beta) {
    if (beta != 0.75F) return vf32_exp(vf32_mul(vf32_log(base), vf32_splat(-beta)));
    const vf32 root = vf32_sqrt(base);
    return vf32_div(vf32_splat(1), vf32_mul(root, vf32_sqrt(root)));
}

void CPU_KERNEL(f32_local_response)(size_t rows, size_t count, const float* x,
                                    const tn_lrn_desc* desc, float* squares, float* y) {
    const size_t reach = (size_t)desc->before + (size_t)desc->after;
    memset(squares, 0, (count + reach) * sizeof *squares);
    for (size_t row = 0; row < rows; row++, x += count, y += count) {
        for (size_t i = 0; i < count; i += VF32_LANES) {
            const vf32 value = vf32_load_first(x + i, vf32_lanes_left(count - i));
            vf32_store_first(squares + desc->before + i, vf32_mul(value, value),
                             vf32_lanes_left(count - i));
        }
        for (size_t i = 0; i < count; i += VF32_LANES) {
            const size_t lanes = vf32_lanes_left(count - i);
            vf32 sum = vf32_zero();
            for (size_t k = 0; k <= reach; k++)
                sum = vf32_add(sum, vf32_load_first(squares + i + k, lanes));
            const vf32 base = vf32_fma(sum, vf32_splat(desc->alpha), vf32_splat(desc->bias));
            vf32_store_first(
                y + i, vf32_mul(vf32_load_first(x + i, lanes), inverse_power(base, desc->beta)),
                lanes);
        }
    }
}
