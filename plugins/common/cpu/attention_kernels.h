/// The microkernels of attention that read keys and values where they lie, with nothing packed.
#ifndef TENON_CPU_ATTENTION_KERNELS_H
#define TENON_CPU_ATTENTION_KERNELS_H

#include "level.h"

/// Some keys or values, a dense row for each. There is at least one.
typedef struct cpu_key_rows {
    const void* data;
    size_t count;
    size_t width;   ///< A whole number of vectors.
    size_t stride;  ///< In elements.
    bool half;
} cpu_key_rows;

/// The keys that are multiplied at once.
#define CPU_KEY_TILE 4

/// What a softmax needs to know about some of its scores.
typedef struct cpu_softmax_part {
    float peak;   ///< The largest, or the lowest finite float.
    float total;  ///< The sum of exp(score - peak).
} cpu_softmax_part;

/// A tile of queries is at most this many vectors wide. With `CPU_KEY_TILE` rows, its sums and
/// their operands fill AVX2's registers.
#define CPU_QUERY_VECTORS 3
/// The most keys that a tile takes at once. Their scores and values stay in L1.
#define CPU_KEY_BLOCK 64

/// Attention in progress, with a lane for each query. The matrices have a column for each.
typedef struct cpu_query_tile {
    size_t vectors;
    float scale;
    float softcap;
    const float* queries;  ///< A row for each column of the keys.
    float* sums;           ///< A row for each column of the values, not yet divided by `totals`.
    float* peaks;          ///< These two are those of `cpu_softmax_part`.
    float* totals;
    float* scores;      ///< Room for `CPU_KEY_BLOCK` rows.
    const float* mask;  ///< A row for each key of the block. May be NULL.
    /// The first and the last key of the block that each query sees; NULL if all see all.
    const float* first;
    const float* last;
} cpu_query_tile;

typedef struct cpu_attention_kernels {
    /// scores[row][key] = q[row] . keys[key], where both are dense matrices of `rows`.
    void (*score)(const float* q, size_t rows, const cpu_key_rows* keys, float* scores,
                  size_t stride);
    /// Replaces each score with exp(score - peak).
    cpu_softmax_part (*weigh)(size_t count, float* scores);
    /// sums[row] = the sum over the keys of weights[row][key] * values[key].
    void (*mix)(const float* weights, size_t stride, size_t rows, const cpu_key_rows* values,
                float* sums);
    /// Takes a block of f32 keys and values into the tile.
    void (*attend)(const cpu_query_tile* tile, const cpu_key_rows* keys,
                   const cpu_key_rows* values);
    /// TN_OP_ROTARY on dense rows of `2 * half`. The rows of the tables are `step` apart.
    void (*rotate)(size_t rows, size_t half, const float* x, const float* cosines,
                   const float* sines, size_t step, float* y);
} cpu_attention_kernels;

#endif
