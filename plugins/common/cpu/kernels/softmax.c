// A NaN need not win the maximum here: it reaches the whole result through the sum.
#include "parallel.h"
#include "stream.h"

/// Rows shorter than this are transposed, `SHORT_BATCH` at a time, so that each lane has a row.
#define SHORT_ROW 8
#define SHORT_BATCH 64

/// With `direction` as the sign of beta, the largest of x * direction has the largest weight.
CPU_INLINE vf32 direction_of(float beta) {
    return vf32_splat(beta < 0 ? -1 : 1);
}

/// Subtracting first keeps the differences between large inputs exact.
CPU_INLINE vf32 exponent(vf32 x, vf32 peak, vf32 beta) {
    return vf32_mul(vf32_sub(x, peak), beta);
}

CPU_INLINE vf32 row_peak(const float* x, size_t count, vf32 direction) {
    vf32 even = vf32_splat(-INFINITY);
    vf32 odd = even;
    size_t i = 0;
    for (; i + 2 * (size_t)VF32_LANES <= count; i += 2 * (size_t)VF32_LANES) {
        even = vf32_at_least(even, vf32_mul(vf32_load(x + i), direction));
        odd = vf32_at_least(odd, vf32_mul(vf32_load(x + i + VF32_LANES), direction));
    }
    for (; i < count; i += VF32_LANES) {
        const size_t lanes = vf32_lanes_left(count - i);
        even = vf32_at_least(even,
                             vf32_mul(vf32_load_padded(x + i, lanes, vf32_splat(x[0])), direction));
    }
    return vf32_mul(vf32_splat(vf32_max_lanes(vf32_at_least(even, odd))), direction);
}

/// The last pass: y holds the weights, or for the logarithm their exponents.
CPU_INLINE vf32 finish(vf32 y, vf32 normaliser, bool logarithm) {
    return logarithm ? vf32_sub(y, normaliser) : vf32_mul(y, normaliser);
}

CPU_INLINE vf32 normaliser_of(vf32 total, bool logarithm) {
    return logarithm ? vf32_log(total) : vf32_div(vf32_splat(1), total);
}

/// Stores what `finish` takes, and returns the weights.
CPU_INLINE vf32 weigh(const float* x, size_t lanes, vf32 peak, vf32 beta, bool logarithm,
                      float* y) {
    const vf32 power = exponent(vf32_load_some(x, lanes), peak, beta);
    const vf32 weights = vf32_exp_negative(power);
    vf32_store_some(y, logarithm ? power : weights, lanes);
    return weights;
}

/// Weighs the vectors that lie `step` apart, up to `end`, and returns the sum of their weights.
CPU_INLINE vf32 weigh_all(const float* x, size_t end, size_t step, size_t lanes, vf32 peak,
                          float beta, bool logarithm, float* y) {
    vf32 total = vf32_zero();
    for (size_t at = 0; at < end;) {
        vf32 part = vf32_zero();
        for (const size_t stop = cpu_min(end, at + SUM_BAND * step); at < stop; at += step) {
            part = vf32_add(part, weigh(x + at, lanes, peak, vf32_splat(beta), logarithm, y + at));
        }
        total = vf32_add(total, part);
    }
    return total;
}

CPU_INLINE void softmax_row(size_t count, const float* x, float beta, bool logarithm, float* y) {
    const vf32 peak = row_peak(x, count, direction_of(beta));
    const size_t rest = count % VF32_LANES;
    const size_t whole = count - rest;
    vf32 total = weigh_all(x, whole, VF32_LANES, VF32_LANES, peak, beta, logarithm, y);
    if (rest) {
        const vf32 weights = weigh(x + whole, rest, peak, vf32_splat(beta), logarithm, y + whole);
        total = vf32_add(total, vf32_select(vmask_first(rest), weights, vf32_zero()));
    }
    const vf32 normaliser = normaliser_of(vf32_splat(vf32_sum_lanes(total)), logarithm);
#pragma GCC unroll 2
    for (size_t i = 0; i < whole; i += VF32_LANES) {
        vf32_store(y + i, finish(vf32_load(y + i), normaliser, logarithm));
    }
    if (rest) {
        vf32_store_first(y + whole, finish(vf32_load_first(y + whole, rest), normaliser, logarithm),
                         rest);
    }
}

CPU_INLINE void softmax_strip(size_t rows, size_t lanes, const float* x, size_t stride, float beta,
                              bool logarithm, float* y) {
    const vf32 direction = direction_of(beta);
    vf32 peak = vf32_splat(-INFINITY);
    for (size_t at = 0; at < rows * stride; at += stride) {
        peak = vf32_at_least(peak, vf32_mul(vf32_load_some(x + at, lanes), direction));
    }
    peak = vf32_mul(peak, direction);
    const vf32 total = weigh_all(x, rows * stride, stride, lanes, peak, beta, logarithm, y);
    const vf32 normaliser = normaliser_of(total, logarithm);
    for (size_t at = 0; at < rows * stride; at += stride) {
        vf32_store_some(y + at, finish(vf32_load_some(y + at, lanes), normaliser, logarithm),
                        lanes);
    }
}

void CPU_KERNEL(f32_softmax_columns)(size_t rows, size_t count, const float* x, size_t stride,
                                     float beta, bool logarithm, float* y) {
    size_t i = 0;
    for (; i + VF32_LANES <= count; i += VF32_LANES) {
        softmax_strip(rows, VF32_LANES, x + i, stride, beta, logarithm, y + i);
    }
    if (i < count) softmax_strip(rows, count - i, x + i, stride, beta, logarithm, y + i);
}

static void softmax_short_rows(size_t rows, size_t count, const float* x, float beta,
                               bool logarithm, float* y) {
    float turned[SHORT_ROW * SHORT_BATCH];
    for (size_t row = 0; row < rows; row += SHORT_BATCH) {
        const size_t batch = rows - row < SHORT_BATCH ? rows - row : SHORT_BATCH;
        CPU_KERNEL(x32_transpose)
        (batch, count, x + row * count, (ptrdiff_t)count, turned, SHORT_BATCH);
        CPU_KERNEL(f32_softmax_columns)(count, batch, turned, SHORT_BATCH, beta, logarithm, turned);
        CPU_KERNEL(x32_transpose)
        (count, batch, turned, SHORT_BATCH, y + row * count, (ptrdiff_t)count);
    }
}

void CPU_KERNEL(f32_softmax_rows)(size_t rows, size_t count, const float* x, float beta,
                                  bool logarithm, float* y) {
    if (count < SHORT_ROW) {
        softmax_short_rows(rows, count, x, beta, logarithm, y);
        return;
    }
    for (size_t at = 0; at < rows * count; at += count) {
        if (logarithm) {
            softmax_row(count, x + at, beta, true, y + at);
        } else {
            softmax_row(count, x + at, beta, false, y + at);
        }
    }
}
