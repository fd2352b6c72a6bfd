/// Ops that run along axes.
#ifndef TENON_OPS_REDUCTION_H
#define TENON_OPS_REDUCTION_H

#include <tenon/tensor.h>

/// The descriptor of ops that need only an axis.
typedef struct tn_axis_desc {
    uint32_t struct_size;
    int32_t axis;
} tn_axis_desc;

/// TN_OP_REDUCE: x -> y. Over no elements it gives the identity, and MEAN gives NaN (0 on
/// integers). On bool, MAX is "any" and MIN is "all". MAX and MIN keep x's quantization. A
/// quantized MEAN with `TN_ROUNDING_FIXED` is TFLite's.
typedef struct tn_reduce_desc {
    uint32_t struct_size;
    int32_t kind;
    uint32_t axes;      ///< Bit i is set to reduce axis i.
    int32_t keep_dims;  ///< Not 0: reduced axes stay, with size 1.
} tn_reduce_desc;
enum {
    TN_REDUCE_SUM = 1,
    TN_REDUCE_MEAN = 2,
    TN_REDUCE_MAX = 3,  ///< NaN if any element is; so is MIN.
    TN_REDUCE_MIN = 4,
    TN_REDUCE_PRODUCT = 5,
};

/// TN_OP_ARG_MIN_MAX: x -> indices (i32 unless stated as i64), without `axis`. NaN is the extreme.
typedef struct tn_arg_desc {
    uint32_t struct_size;
    int32_t axis;
    int32_t largest;  ///< Not 0: the maximum.
    int32_t last;     ///< Not 0: the last of equal elements wins.
} tn_arg_desc;

/// TN_OP_CUMSUM: x -> y.
typedef struct tn_cumsum_desc {
    uint32_t struct_size;
    int32_t axis;
    int32_t exclusive;
    int32_t reverse;
} tn_cumsum_desc;

/// TN_OP_TOP_K: x -> values, indices (i32 unless stated as i64), best first. Of equal elements the
/// earlier comes first. NaN is above everything.
typedef struct tn_top_k_desc {
    uint32_t struct_size;
    int32_t axis;
    int32_t k;
    int32_t largest;
} tn_top_k_desc;

#endif
