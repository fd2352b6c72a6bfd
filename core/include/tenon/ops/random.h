/// Pseudo-random numbers, as a function of a key. Since ABI 1.1.
#ifndef TENON_OPS_RANDOM_H
#define TENON_OPS_RANDOM_H

#include <tenon/tensor.h>

/// TN_OP_RANDOM: key (i64, one element) -> y (f32) of this shape. An element depends only on the
/// key and its index, and has the same bits on every backend: see <tenon/numerics/random.h>. Keys
/// that differ by 1 give unrelated numbers, so a source counts its runs in a state.
typedef struct tn_random_desc {
    uint32_t struct_size;
    int32_t kind;
    uint32_t rank;
    int64_t dims[TN_MAX_RANK];
} tn_random_desc;
enum {
    TN_RANDOM_UNIFORM = 1,  ///< At least 0 and less than 1.
    TN_RANDOM_NORMAL = 2,   ///< With mean 0 and variance 1.
};

#endif
