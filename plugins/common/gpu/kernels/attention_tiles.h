/// Attention for many queries, in tiles of scores. IN0 to IN2 are the tensors in which the queries,
/// keys and values lie, and IN3 to IN5 the node's other inputs. Y is a head, and Z a batch entry.
#ifndef TENON_GPU_KERNELS_ATTENTION_TILES_H
#define TENON_GPU_KERNELS_ATTENTION_TILES_H

#include "attention.h"

/// ATTENTION_TYPE is that of the result.
#define QUERY_TYPE GPU_CONSTANT(10)
#define KEY_TYPE GPU_CONSTANT(11)
#define VALUE_TYPE GPU_CONSTANT(12)
/// Not 0: the rows of all four are made of aligned vectors of four.
#define ALIGNED_ROWS GPU_CONSTANT(13)
#define ALIGNED_MASK GPU_CONSTANT(14)  ///< The same for the mask.
/// The axes of the scores that the mask and the condition have, as ALONG_ bits.
#define MASK_AXES GPU_CONSTANT(15)
#define CONDITION_AXES GPU_CONSTANT(16)
#define IS_CAUSAL GPU_CONSTANT(17)
#define LENGTH_STRIDE GPU_CONSTANT(18)

#define ALONG_BATCH 1
#define ALONG_HEADS 2
#define ALONG_QUERIES 4
#define ALONG_KEYS 8

/// attention_tiles: a group is TEAMS teams of TEAM_ITEMS, and a team has ITEM_ROWS queries.
#define ITEM_ROWS GPU_CONSTANT(19)
#define TEAM_ITEMS GPU_CONSTANT(20)
#define TEAMS GPU_CONSTANT(21)
/// Vectors of results in an item, for all its rows. attention_keys has it too.
#define ITEM_SUMS GPU_CONSTANT(22)
#define ITEM_LOADS GPU_CONSTANT(23)  ///< Its vectors of a tile of keys or values.
/// Shared memory, in vectors. The queries are at 0, and the weights may take their place.
#define WEIGHTS_AT GPU_CONSTANT(24)
#define KEYS_AT GPU_CONSTANT(25)
#define MAXIMA_AT GPU_CONSTANT(26)
#define SHARED_VECTORS GPU_CONSTANT(27)

/// attention_matrix, which has ITEM_LOADS, MAXIMA_AT and SHARED_VECTORS too.
#define STAGED_KEYS GPU_CONSTANT(19)
#define SUBGROUPS GPU_CONSTANT(20)
#define ITEM_SCORES GPU_CONSTANT(21)     ///< Its vectors of a tile's scores.
#define ALIGNED_CHUNKS GPU_CONSTANT(22)  ///< As ALIGNED_ROWS, for vectors of eight.

/// attention_lanes: the keys, or the columns of the result, whose sums are in registers at once.
#define BLOCK_SUMS GPU_CONSTANT(19)
#define LANES_TILE_KEYS 32

/// The numbers that place an operand, in elements.
#define HEADS_START 0
#define BATCH_STRIDE 1
#define HEAD_STRIDE 2
#define ROW_STRIDE 3

struct attention_tiles_parameters {
    int query_place[4];
    int key_place[4];
    int value_place[4];
    int result_strides[3];  ///< It starts at 0.
    int heads;
    int heads_per_group;
    int queries;
    int keys;
    int first_seen;
    int last_seen;
    float scale;
    float softcap;
    float fill;
};

#endif
