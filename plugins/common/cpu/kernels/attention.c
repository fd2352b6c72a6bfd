// Attention on keys and values as a cache holds them. A few queries are dot products with each key;
// many have a lane each, so that their softmax needs no sum across lanes.
#include "attention_kernels.h"
#include "parallel.h"
#include "stream.h"

#define KEYS CPU_KEY_TILE
#define ROWS 3
#define MIXED_VECTORS 4
/// For a few queries, rows are read in this many runs side by side. On Zen 3, that brings half as
/// much again from memory as one run does, with or without prefetching.
#define RUNS KEYS
/// Values are mixed in strips of columns, so this many of each run are held in L1 at a time.
#define MIXED_KEYS 4

CPU_INLINE size_t element_bytes(bool half) {
    return half ? sizeof(uint16_t) : sizeof(float);
}

CPU_INLINE vf32 load_row(const char* from, bool half) {
    return half ? vf32_load_f16((const uint16_t*)from) : vf32_load((const float*)from);
}

/// Two tiles of two rows beat a full one and a single row.
CPU_INLINE size_t next_rows(size_t left) {
    return left == ROWS + 1 ? 2 : cpu_min(left, ROWS);
}

CPU_INLINE void score_tile(const float* q, size_t depth, const char* const* keys,
                           const size_t* places, float* scores, size_t stride, int rows,
                           bool half) {
    vf32 sums[ROWS][KEYS];
    UNROLLED for (int i = 0; i < rows * KEYS; i++) sums[i / KEYS][i % KEYS] = vf32_zero();
    for (size_t d = 0; d < depth; d += VF32_LANES) {
        vf32 x[ROWS];
        UNROLLED for (int r = 0; r < rows; r++) x[r] = vf32_load(q + r * depth + d);
        UNROLLED for (int i = 0; i < KEYS; i++) {
            const vf32 key = load_row(keys[i] + d * element_bytes(half), half);
            UNROLLED for (int r = 0; r < rows; r++) sums[r][i] = vf32_fma(x[r], key, sums[r][i]);
        }
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        float totals[KEYS];
        vf32_store_lane_sums(totals, sums[r]);
        UNROLLED for (int i = 0; i < KEYS; i++) scores[r * stride + places[i]] = totals[i];
    }
}

CPU_INLINE void score_keys(const float* q, size_t rows, const cpu_key_rows* keys, float* scores,
                           size_t stride, bool half) {
    const size_t depth = keys->width;
    const size_t run = cpu_divide_up(keys->count, RUNS);
    for (size_t key = 0; key < run; key++) {
        size_t places[RUNS];
        const char* tile[RUNS];
        UNROLLED for (size_t i = 0; i < RUNS; i++) {
            places[i] = cpu_min(i * run + key, keys->count - 1);
            tile[i] = (const char*)keys->data + places[i] * keys->stride * element_bytes(half);
        }
        for (size_t row = 0; row < rows; row += next_rows(rows - row)) {
            const float* x = q + row * depth;
            float* to = scores + row * stride;
            switch (next_rows(rows - row)) {
                case 1: score_tile(x, depth, tile, places, to, stride, 1, half); break;
                case 2: score_tile(x, depth, tile, places, to, stride, 2, half); break;
                default: score_tile(x, depth, tile, places, to, stride, ROWS, half);
            }
        }
    }
}

static void f32_attention_score(const float* q, size_t rows, const cpu_key_rows* keys,
                                float* scores, size_t stride) {
    if (keys->half) {
        score_keys(q, rows, keys, scores, stride, true);
    } else {
        score_keys(q, rows, keys, scores, stride, false);
    }
}

static cpu_softmax_part f32_attention_weigh(size_t count, float* scores) {
    const size_t rest = count % VF32_LANES;
    const size_t whole = count - rest;
    const vf32 tail = vf32_load_padded(scores + whole, rest, vf32_splat(-INFINITY));
    vf32 peaks = vf32_at_least(vf32_splat(-FLT_MAX), tail);
    for (size_t i = 0; i < whole; i += VF32_LANES) {
        peaks = vf32_at_least(peaks, vf32_load(scores + i));
    }
    const float peak = vf32_max_lanes(peaks);
    vf32 total = vf32_exp_negative(vf32_sub(tail, vf32_splat(peak)));
    vf32_store_first(scores + whole, total, rest);
    for (size_t i = 0; i < whole; i += VF32_LANES) {
        const vf32 weights = vf32_exp_negative(vf32_sub(vf32_load(scores + i), vf32_splat(peak)));
        vf32_store(scores + i, weights);
        total = vf32_add(total, weights);
    }
    return (cpu_softmax_part){peak, vf32_sum_lanes(total)};
}

/// Some columns of some values, with the weights and sums of some queries.
typedef struct strip {
    const float* weights;
    size_t weights_stride;
    const char* values;
    size_t values_step;  ///< In bytes.
    size_t count;        ///< In each run.
    size_t runs;
    size_t run_length;
    float* sums;
    size_t sums_stride;
} strip;

CPU_INLINE void mix_tile(const strip* at, int rows, int vectors, bool half) {
    vf32 sums[ROWS][MIXED_VECTORS];
    UNROLLED for (int i = 0; i < rows * vectors; i++) {
        const int r = i / vectors;
        sums[r][i % vectors] = vf32_load(at->sums + r * at->sums_stride + i % vectors * VF32_LANES);
    }
    const size_t vector_bytes = VF32_LANES * element_bytes(half);
    for (size_t first = 0; first < at->count; first++) {
        for (size_t run = 0, key = first; run < at->runs; run++, key += at->run_length) {
            const char* values = at->values + key * at->values_step;
            vf32 weights[ROWS];
            UNROLLED for (int r = 0; r < rows; r++) {
                weights[r] = vf32_splat(at->weights[r * at->weights_stride + key]);
            }
            UNROLLED for (int v = 0; v < vectors; v++) {
                const vf32 x = load_row(values + v * vector_bytes, half);
                UNROLLED for (int r = 0; r < rows; r++) {
                    sums[r][v] = vf32_fma(weights[r], x, sums[r][v]);
                }
            }
        }
    }
    UNROLLED for (int i = 0; i < rows * vectors; i++) {
        const int r = i / vectors;
        vf32_store(at->sums + r * at->sums_stride + i % vectors * VF32_LANES, sums[r][i % vectors]);
    }
}

CPU_INLINE void mix_strip(strip at, size_t rows, int vectors, bool half) {
    for (size_t count = 0; rows; rows -= count) {
        count = next_rows(rows);
        switch (count) {
            case 1: mix_tile(&at, 1, vectors, half); break;
            case 2: mix_tile(&at, 2, vectors, half); break;
            default: mix_tile(&at, ROWS, vectors, half);
        }
        at.weights += count * at.weights_stride;
        at.sums += count * at.sums_stride;
    }
}

CPU_INLINE void mix_values(const float* weights, size_t stride, size_t rows,
                           const cpu_key_rows* values, float* sums, bool half) {
    const size_t width = values->width;
    const size_t step = values->stride * element_bytes(half);
    const size_t run = values->count / RUNS;
    for (size_t first = 0; first < run + MIXED_KEYS; first += MIXED_KEYS) {
        // The last turn takes the rows that the runs leave over.
        const size_t key = first < run ? first : run * RUNS;
        strip at = {weights + key, stride, NULL, step, values->count - key, 1, run, NULL, width};
        if (first < run) {
            at.count = cpu_min(MIXED_KEYS, run - first);
            at.runs = RUNS;
        }
        for (size_t column = 0; column < width && at.count;) {
            at.values = (const char*)values->data + key * step + column * element_bytes(half);
            at.sums = sums + column;
            if (width - column >= (size_t)MIXED_VECTORS * VF32_LANES) {
                mix_strip(at, rows, MIXED_VECTORS, half);
                column += (size_t)MIXED_VECTORS * VF32_LANES;
            } else {
                mix_strip(at, rows, 1, half);
                column += VF32_LANES;
            }
        }
    }
}

static void f32_attention_mix(const float* weights, size_t stride, size_t rows,
                              const cpu_key_rows* values, float* sums) {
    for (size_t i = 0; i < rows * values->width; i += VF32_LANES) vf32_store(sums + i, vf32_zero());
    if (values->half) {
        mix_values(weights, stride, rows, values, sums, true);
    } else {
        mix_values(weights, stride, rows, values, sums, false);
    }
}

CPU_INLINE void prefetch(const char* from, size_t offset) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may run past the last row.
    __builtin_prefetch((const void*)((uintptr_t)from + offset));
}

/// The rows of a tile from `first` on. The last one stands in for those past the end.
CPU_INLINE void find_rows(const cpu_key_rows* keys, size_t first, const char** out) {
    UNROLLED for (size_t i = 0; i < KEYS; i++) {
        const size_t key = cpu_min(first + i, keys->count - 1);
        out[i] = (const char*)keys->data + key * keys->stride * sizeof(float);
    }
}

/// sums[i] = the sum over k of a[i][k * step] * b[k], where b's rows are `vectors` wide. Meanwhile
/// it fetches from `upcoming` on, `pace` bytes a step.
CPU_INLINE void multiply(vf32 (*sums)[CPU_QUERY_VECTORS], const char* const* a, size_t step,
                         const float* b, size_t count, const char* upcoming, size_t pace,
                         int vectors) {
    UNROLLED for (int i = 0; i < KEYS * vectors; i++) sums[i / vectors][i % vectors] = vf32_zero();
#pragma GCC unroll 2
    for (size_t k = 0; k < count; k++, b += vectors * VF32_LANES) {
        vf32 row[CPU_QUERY_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) row[v] = vf32_load(b + v * VF32_LANES);
        prefetch(upcoming, k * pace);
        UNROLLED for (int i = 0; i < KEYS; i++) {
            const vf32 x = vf32_splat(((const float*)a[i])[k * step]);
            UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = vf32_fma(x, row[v], sums[i][v]);
        }
    }
}

/// The block's values are fetched meanwhile.
CPU_INLINE void score_block(const cpu_query_tile* tile, const cpu_key_rows* keys,
                            const cpu_key_rows* values, int vectors) {
    const float scale = tile->softcap != 0 ? tile->scale / tile->softcap : tile->scale;
    float* to = tile->scores;
    for (size_t key = 0; key < keys->count; key += KEYS) {
        const char* rows[KEYS];
        find_rows(keys, key, rows);
        const float* upcoming = (const float*)values->data + key * values->stride;
        vf32 sums[KEYS][CPU_QUERY_VECTORS];
        multiply(sums, rows, 1, tile->queries, keys->width, (const char*)upcoming,
                 KEYS * sizeof(float), vectors);
        UNROLLED for (int i = 0; i < KEYS * vectors; i++, to += VF32_LANES) {
            vf32_store(to, vf32_mul(sums[i / vectors][i % vectors], vf32_splat(scale)));
        }
    }
}

static void adjust_scores(const cpu_query_tile* tile, size_t keys) {
    const size_t width = tile->vectors * VF32_LANES;
    float* scores = tile->scores;
    for (size_t i = 0; tile->softcap != 0 && i < keys * width; i += VF32_LANES) {
        const vf32 bounded = vf32_tanh(vf32_load(scores + i));
        vf32_store(scores + i, vf32_mul(bounded, vf32_splat(tile->softcap)));
    }
    for (size_t i = 0; tile->mask && i < keys * width; i += VF32_LANES) {
        vf32_store(scores + i, vf32_add(vf32_load(scores + i), vf32_load(tile->mask + i)));
    }
    for (size_t column = 0; tile->first && column < width; column += VF32_LANES) {
        const vf32 first = vf32_load(tile->first + column);
        const vf32 last = vf32_load(tile->last + column);
        const vf32 hidden = vf32_splat(-INFINITY);
        vf32 key = vf32_zero();
        for (float* at = scores + column; at < scores + keys * width; at += width) {
            const vf32 recent = vf32_select(vf32_less(key, first), hidden, vf32_load(at));
            vf32_store(at, vf32_select(vf32_less(last, key), hidden, recent));
            key = vf32_add(key, vf32_splat(1));
        }
    }
}

/// Turns the scores into weights. `out_decay` is what the earlier blocks' weights shrink by.
CPU_INLINE void weigh_block(const cpu_query_tile* tile, size_t keys, float* out_decay,
                            int vectors) {
    const size_t width = (size_t)vectors * VF32_LANES;
    float* const end = tile->scores + keys * width;
    vf32 peaks[CPU_QUERY_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) peaks[v] = vf32_load(tile->peaks + v * VF32_LANES);
    for (const float* at = tile->scores; at < end; at += width) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            peaks[v] = vf32_at_least(peaks[v], vf32_load(at + v * VF32_LANES));
        }
    }
    UNROLLED for (int v = 0; v < vectors; v++) {
        const size_t column = (size_t)v * VF32_LANES;
        const vf32 decay = vf32_exp_negative(vf32_sub(vf32_load(tile->peaks + column), peaks[v]));
        vf32_store(tile->peaks + column, peaks[v]);
        vf32_store(out_decay + column, decay);
        vf32 total = vf32_zero();
        for (float* at = tile->scores; at < end; at += width) {
            const vf32 weights = vf32_exp_negative(vf32_sub(vf32_load(at + column), peaks[v]));
            vf32_store(at + column, weights);
            total = vf32_add(total, weights);
        }
        vf32_store(tile->totals + column, vf32_fma(vf32_load(tile->totals + column), decay, total));
    }
}

/// The next block's keys are fetched meanwhile.
CPU_INLINE void mix_block(const cpu_query_tile* tile, const cpu_key_rows* keys,
                          const cpu_key_rows* values, const float* decay, int vectors) {
    const char* upcoming = (const char*)((const float*)keys->data + keys->count * keys->stride);
    float* to = tile->sums;
    for (size_t column = 0; column < values->width; column += KEYS) {
        const char* columns[KEYS];
        UNROLLED for (int i = 0; i < KEYS; i++) {
            columns[i] = (const char*)((const float*)values->data + column + i);
        }
        vf32 sums[KEYS][CPU_QUERY_VECTORS];
        multiply(sums, columns, values->stride, tile->scores, values->count, upcoming,
                 KEYS * sizeof(float), vectors);
        upcoming += values->count * KEYS * sizeof(float);
        UNROLLED for (int i = 0; i < KEYS * vectors; i++, to += VF32_LANES) {
            const vf32 factor = vf32_load(decay + i % vectors * VF32_LANES);
            vf32_store(to, vf32_fma(vf32_load(to), factor, sums[i / vectors][i % vectors]));
        }
    }
}

CPU_INLINE void attend(const cpu_query_tile* tile, const cpu_key_rows* keys,
                       const cpu_key_rows* values, int vectors) {
    float decay[CPU_QUERY_VECTORS * VF32_LANES];
    score_block(tile, keys, values, vectors);
    adjust_scores(tile, keys->count);
    weigh_block(tile, keys->count, decay, vectors);
    mix_block(tile, keys, values, decay, vectors);
}

static void f32_attention_attend(const cpu_query_tile* tile, const cpu_key_rows* keys,
                                 const cpu_key_rows* values) {
    switch (tile->vectors) {
        case 1: attend(tile, keys, values, 1); break;
        case 2: attend(tile, keys, values, 2); break;
        default: attend(tile, keys, values, CPU_QUERY_VECTORS);
    }
}

/// Each product is rounded, as in separate nodes.
CPU_INLINE void rotate_lanes(size_t lanes, size_t half, const float* x, const float* cosines,
                             const float* sines, float* y) {
    const vf32 a = vf32_load_some(x, lanes);
    const vf32 b = vf32_load_some(x + half, lanes);
    const vf32 low = vf32_sub(vf32_mul(a, vf32_load_some(cosines, lanes)),
                              vf32_mul(b, vf32_load_some(sines, lanes)));
    const vf32 high = vf32_add(vf32_mul(b, vf32_load_some(cosines + half, lanes)),
                               vf32_mul(a, vf32_load_some(sines + half, lanes)));
    vf32_store_some(y, low, lanes);
    vf32_store_some(y + half, high, lanes);
}

static void f32_rotate(size_t rows, size_t half, const float* x, const float* cosines,
                       const float* sines, size_t step, float* y) {
    for (; rows; rows--, x += 2 * half, y += 2 * half, cosines += step, sines += step) {
        size_t i = 0;
        for (; i + VF32_LANES <= half; i += VF32_LANES) {
            rotate_lanes(VF32_LANES, half, x + i, cosines + i, sines + i, y + i);
        }
        if (i < half) rotate_lanes(half - i, half, x + i, cosines + i, sines + i, y + i);
    }
}

const cpu_attention_kernels CPU_KERNEL(f32_attention) = {
    f32_attention_score, f32_attention_weigh, f32_attention_mix, f32_attention_attend, f32_rotate};
