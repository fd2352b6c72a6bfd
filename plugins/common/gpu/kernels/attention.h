/// Attention. The slots IN0 to IN5 are the node's inputs.
///
/// Where the keys are split among several groups, each leaves a record of f32 for each of its rows:
/// the weighted sums of the values, the largest score, and the total of the weights, which are
/// relative to that score. The records are [B * H * S, splits], and attention_merge adds them up.
#ifndef TENON_GPU_KERNELS_ATTENTION_H
#define TENON_GPU_KERNELS_ATTENTION_H

#define ATTENTION_TYPE GPU_CONSTANT(0)
#define NAN_ROWS GPU_CONSTANT(1)
#define KEY_DEPTH GPU_CONSTANT(2)
#define VALUE_DEPTH GPU_CONSTANT(3)
#define ROW_QUADS GPU_CONSTANT(4)   ///< A group takes four times as many rows of queries,
#define VALUE_SPAN GPU_CONSTANT(5)  ///< and this many vectors of the values: a power of two.
#define MASK_TYPE GPU_CONSTANT(6)   ///< 0: there is no mask.
/// 0: there is no condition. 1 and 2: the fill is taken where it is false, and where it is true.
#define CONDITION_KIND GPU_CONSTANT(7)
#define HAS_LENGTHS GPU_CONSTANT(8)
#define HAS_SOFTCAP GPU_CONSTANT(9)
/// For few queries: the vectors of the keys or values that an item has on their way at once.
#define LOAD_BATCH GPU_CONSTANT(30)
#define QUERY_ROWS GPU_CONSTANT(31)  ///< 4 * ROW_QUADS.

/// The items in a group, and so the keys that it takes at once.
#define KEY_TILE 64
/// A group's shared memory, in vectors of four: the queries, a tile's scores, and their maxima.
#define QUERIES_SIZE(depth, quads) (((depth) + 3) / 4 * 4 * (quads))
#define ATTENTION_SHARED(depth, quads) (QUERIES_SIZE(depth, quads) + 4 * KEY_TILE + 8 * (quads))

/// As the descriptor's `nan_rows`.
#define ZERO_IF_MASKED 0
#define ZERO_WEIGHTS 2

struct attention_parameters {
    int groups;
    int heads_per_group;
    int queries;
    int keys;
    /// Query s sees the keys from s + `first_seen` to s + `last_seen`, plus any length.
    int first_seen;
    int last_seen;
    int length_stride;
    int splits;
    int leaves_records;  ///< Not 0: OUT0 takes records, and not the result.
    float scale;
    float softcap;
    float fill;
    int mask_strides[4];
    int condition_strides[4];
};

#endif
