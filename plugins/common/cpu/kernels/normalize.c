#include <string.h>
#include <tenon/ops/reduction.h>

#include "parallel.h"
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

CPU_INLINE moments add_moments(moments a, moments b) {
    return (moments){vf32_add(a.sum, b.sum), vf32_add(a.squares, b.squares)};
}

CPU_INLINE moments moments_of_band(const float* x, size_t count, vf32 centre) {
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
    return add_moments(even, odd);
}

CPU_INLINE moments moments_about(const float* x, size_t count, vf32 centre) {
    const size_t band = (size_t)SUM_BAND * VF32_LANES;
    moments total = {vf32_zero(), vf32_zero()};
    for (size_t i = 0; i < count; i += band) {
        total = add_moments(total, moments_of_band(x + i, cpu_min(band, count - i), centre));
    }
    return total;
}

/// y = (x - mean) * scale + shift, where `mean` is rounded and `shift` makes up for that.
typedef struct scaling {
    float scale;
    float shift;
    /// False for data so flat that the rounding of the mean outweighs their deviations, and for
    /// squares that are beyond f32.
    bool suits_f32;
} scaling;

/// From the sums of the `count` deviations from the rounded mean, and of their squares.
CPU_INLINE scaling scaling_of(const cpu_norm_params* params, size_t count, float sum,
                              float squares) {
    const float excess = params->centred ? sum / (float)count : 0;
    float variance = (squares - excess * sum) * params->square_scale + params->epsilon;
    if (variance < params->floor) variance = params->floor;
    const float scale = 1 / sqrtf(variance);
    const bool in_range = variance > 0x1p-100F && variance < 0x1p120F;
    return (scaling){scale, -excess * scale, in_range && 4 * excess * sum <= squares};
}

/// Normalises `count` elements that lie `step` apart, and whose gamma and beta lie `parameter_step`
/// apart from index `first` on.
CPU_OUT_OF_LINE void normalize_in_double(size_t count, const float* x, size_t step,
                                         const cpu_norm_params* params, size_t first,
                                         size_t parameter_step, float* y) {
    double mean = 0;
    for (size_t i = 0; params->centred && i < count; i++) mean += x[i * step];
    mean /= (double)count;
    double squares = 0;
    for (size_t i = 0; i < count; i++) squares += (x[i * step] - mean) * (x[i * step] - mean);
    const double variance = squares * params->square_scale + params->epsilon;
    const double scale = 1 / sqrt(variance < params->floor ? params->floor : variance);
    for (size_t i = 0; i < count; i++) {
        double value = (x[i * step] - mean) * scale;
        if (params->gamma) value *= params->gamma[first + i * parameter_step];
        if (params->beta) value += params->beta[first + i * parameter_step];
        y[i * step] = (float)value;
    }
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
        const scaling by =
            scaling_of(params, count, vf32_sum_lanes(sums.sum), vf32_sum_lanes(sums.squares));
        if (!by.suits_f32) {
            normalize_in_double(count, x, 1, params, 0, 1, y);
            continue;
        }
        const affine map = {vf32_splat(mean), vf32_splat(by.scale), vf32_splat(by.shift),
                            params->gamma, params->beta};
        size_t i = 0;
        for (; i + VF32_LANES <= count; i += VF32_LANES) apply(&map, x, i, VF32_LANES, y);
        if (i < count) apply(&map, x, i, count - i, y);
    }
}

/// One value for each column.
typedef struct column_statistics {
    float means[CPU_NORM_COLUMNS];
    float sums[CPU_NORM_COLUMNS];
    float squares[CPU_NORM_COLUMNS];
    float scales[CPU_NORM_COLUMNS];
    float shifts[CPU_NORM_COLUMNS];
} column_statistics;

CPU_INLINE void add_column_moments(size_t rows, size_t lanes, const float* x, size_t stride,
                                   size_t at, column_statistics* of) {
    const vf32 centre = vf32_load(of->means + at);
    moments band = {vf32_zero(), vf32_zero()};
    for (size_t row = 0; row < rows; row++) {
        band = accumulate(band, vf32_sub(vf32_load_some(x + row * stride + at, lanes), centre));
    }
    vf32_store(of->sums + at, vf32_add(vf32_load(of->sums + at), band.sum));
    vf32_store(of->squares + at, vf32_add(vf32_load(of->squares + at), band.squares));
}

CPU_INLINE void apply_to_columns(const column_statistics* of, const cpu_norm_params* params,
                                 const float* x, size_t at, size_t lanes, float* y) {
    const affine map = {vf32_load(of->means + at), vf32_load(of->scales + at),
                        vf32_load(of->shifts + at), params->gamma, params->beta};
    apply(&map, x, at, lanes, y);
}

void CPU_KERNEL(f32_normalize_columns)(size_t rows, size_t count, const float* x, size_t stride,
                                       const cpu_norm_params* params, float* y) {
    enum { BAND = 64 };  // Rows that stay in L1 while their vectors take turns.
    const size_t rest = count % VF32_LANES;
    const size_t whole = count - rest;
    column_statistics of = {{0}};
    if (params->centred) {
        CPU_KERNEL(f32_reduce_columns)
        (TN_REDUCE_SUM, rows, count, x, stride, 1 / (float)rows, of.means);
    }
    for (size_t row = 0; row < rows; row += BAND) {
        const size_t height = cpu_min(BAND, rows - row);
        for (size_t i = 0; i < whole; i += VF32_LANES) {
            add_column_moments(height, VF32_LANES, x + row * stride, stride, i, &of);
        }
        if (rest) add_column_moments(height, rest, x + row * stride, stride, whole, &of);
    }
    bool suits_f32[CPU_NORM_COLUMNS];
    for (size_t i = 0; i < count; i++) {
        const scaling by = scaling_of(params, rows, of.sums[i], of.squares[i]);
        of.scales[i] = by.scale;
        of.shifts[i] = by.shift;
        suits_f32[i] = by.suits_f32;
    }
    for (size_t at = 0; at < rows * stride; at += stride) {
        for (size_t i = 0; i < whole; i += VF32_LANES) {
            apply_to_columns(&of, params, x + at, i, VF32_LANES, y + at);
        }
        if (rest) apply_to_columns(&of, params, x + at, whole, rest, y + at);
    }
    for (size_t i = 0; i < count; i++) {
        if (!suits_f32[i]) normalize_in_double(rows, x + i, stride, params, i, 0, y + i);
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
