// Preparing the rows of a block-quantized product.
#include "blocks.h"

/// The order in which a word's planes hold 16 neighbouring codes, for 2, 4 and 8 bits.
static const uint8_t plane_orders[3][16] = {
    {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15},
    {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15},
    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
};

/// A NaN or an infinity makes the sum NaN, and so every product with the run.
CPU_INLINE cpu_run_terms round_run(const float* x, const uint8_t* order, float zero_point,
                                   uint8_t* bytes, size_t run) {
    const size_t count = run / LANES;
    vf32 values[LONGEST_RUN / LANES];
    // From here up, 127 divided by the largest is finite.
    vf32 largest = vf32_splat(0x1p-119F);
    UNROLLED for (size_t v = 0; v < count; v++) {
        values[v] = vf32_load(x + v * LANES);
        largest = vf32_at_least(vf32_abs(values[v]), largest);
    }
    const float range = vf32_max_lanes(largest);
    const vf32 inverse = vf32_splat(127 / range);
    vf32 sums = vf32_zero();
    UNROLLED for (size_t v = 0; v < count; v++) {
        values[v] = vf32_round(vf32_mul(values[v], inverse));
        sums = v ? vf32_add(sums, values[v]) : values[v];
    }
    UNROLLED for (size_t first = 0; first < count; first += 4) {
        vi32 whole[4];
        UNROLLED for (size_t i = 0; i < 4; i++) whole[i] = vi32_round(values[(first + i) % count]);
        const vu8 narrow = vu8_xor(vu8_narrow(whole, vi16_splat(128), false), vu8_splat(0x80));
        vu8_store(bytes + first * LANES, vu8_shuffle_16(narrow, order));
    }
    const float scale = range * (1.0F / 127);
    const float sum = vf32_sum_lanes(sums);
    return (cpu_run_terms){scale, sum, -zero_point * sum * scale};
}

CPU_INLINE void place_run(uint8_t* tile, size_t row, size_t height, const uint8_t* bytes,
                          size_t run) {
#ifdef BYTE_SQUARES
    if (height > 1) {
        UNROLLED for (size_t k = 0; k < run; k += 8) {
            memcpy(tile + row / 2 * 2 * run + 2 * k + row % 2 * 8, bytes + k, 8);
        }
        return;
    }
#endif
    (void)height;
    memcpy(tile + row * run, bytes, run);
}

CPU_INLINE void round_rows(const cpu_block_format* format, const cpu_block_rows* x, uint8_t* to,
                           size_t run) {
    const uint8_t* order = plane_orders[format->bits / 4];
    const float zero_point = (float)((1 << (format->bits - 1)) - code_flip(format->bits));
    const size_t runs = format->runs;
    for (size_t first = 0, height = 0; first < x->count; first += height) {
        height = tile_height(x->count, x->count - first);
        const size_t step = height * rounded_run_bytes(run);
        for (size_t row = 0; row < height; row++) {
            const float* from = x->data + cpu_min(first + row, x->count - 1) * x->stride;
            for (uint8_t* tile = to; tile < to + runs * step; tile += step, from += run) {
                uint8_t bytes[BYTES > LONGEST_RUN ? BYTES : LONGEST_RUN];
                cpu_run_terms* terms = (cpu_run_terms*)(tile + height * run);
                terms[row] = round_run(from, order, zero_point, bytes, run);
                place_run(tile, row, height, bytes, run);
            }
        }
        to += runs * step;
    }
}

void CPU_KERNEL(block_round)(const cpu_block_format* format, const cpu_block_rows* x,
                             void* prepared) {
    if (format->run == 16) {
        round_rows(format, x, prepared, 16);
    } else {
        round_rows(format, x, prepared, 32);
    }
}

/// The product masks each code where it lies in its 16 bits, so each element is divided to match.
bool CPU_KERNEL(block_prepare_f32)(const cpu_block_format* format, const cpu_block_rows* x,
                                   void* prepared) {
    float factors[LANES > 8 ? LANES : 8];
    for (size_t k = 0; k < TN_COUNT(factors); k++) {
        factors[k] = 1 / (float)(1 << k * format->bits % 16);
    }
    const size_t run = format->run;
    const float zero_point = (float)(1 << (format->bits - 1));
    vf32 magnitudes = vf32_zero();
    float* to = prepared;
    for (size_t row = 0; row < x->count; row++) {
        const float* from = x->data + row * x->stride;
        for (size_t i = 0; i < format->runs; i++, from += run) {
            vf32 sums = vf32_zero();
            for (size_t k = 0; k < run; k += LANES) {
                const vf32 values = vf32_load(from + k);
                vf32_store(to + k, vf32_mul(values, vf32_load(factors + k % TN_COUNT(factors))));
                sums = vf32_add(sums, values);
                magnitudes = vf32_add(magnitudes, vf32_abs(values));
            }
            const float sum = vf32_sum_lanes(sums);
            *(cpu_run_terms*)(to + run) = (cpu_run_terms){1, sum, -zero_point * sum};
            to += f32_run_bytes(run) / sizeof *to;
        }
    }
    return vf32_sum_lanes(magnitudes) < 0x1p118F;
}
