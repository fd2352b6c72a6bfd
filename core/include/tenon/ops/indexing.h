/// Ops whose indices (i32 or i64) are data. A negative index counts from the end; one that is
/// still outside its axis fails the run with `TN_INVALID`.
#ifndef TENON_OPS_INDEXING_H
#define TENON_OPS_INDEXING_H

#include <tenon/tensor.h>

/// TN_OP_GATHER: x, indices -> y of shape x[:axis] + indices[batch_dims:] + x[axis + 1:].
///
/// TN_OP_GATHER_ND: x, indices [..., K] -> y of shape indices[:-1] + x[batch_dims + K:]. `axis` is
/// unused.
///
/// TN_OP_GATHER_ELEMENTS: x, indices of x's rank -> y of the indices' shape, each element taken
/// from its own position with `axis` replaced. `batch_dims` is 0.
typedef struct tn_gather_desc {
    uint32_t struct_size;
    int32_t axis;
    int32_t batch_dims;
} tn_gather_desc;

/// TN_OP_SCATTER_ND: x, indices [..., K], updates of shape indices[:-1] + x[K:] -> y: x with the
/// updates applied in order.
typedef struct tn_scatter_desc {
    uint32_t struct_size;
    int32_t kind;
} tn_scatter_desc;
enum {
    TN_SCATTER_UPDATE = 0,
    TN_SCATTER_ADD = 1,
    TN_SCATTER_SUB = 2,
    TN_SCATTER_MUL = 3,
    TN_SCATTER_MAX = 4,
    TN_SCATTER_MIN = 5,
};

/// TN_OP_CACHE_UPDATE (ABI 1.1), with a `tn_axis_desc`: cache, rows, starts -> y: the cache with
/// `rows` written along the axis from a start on. The rows have the cache's type, and its shape but
/// for that axis. The starts are i32 [1], or one for each index of axis 0 if the axis is another.
/// One that is negative, or leaves no room for the rows, fails the run with `TN_INVALID`. A
/// workload that allows input 0 in place writes only those rows, and the cache is then never
/// copied.

/// TN_OP_ONE_HOT: indices, on, off (one element each) -> y of their type, with a new `axis` of
/// size `depth`. Here an index outside 0 to depth - 1 is no error: it gives only `off`.
typedef struct tn_one_hot_desc {
    uint32_t struct_size;
    int32_t axis;
    int32_t depth;
} tn_one_hot_desc;

#endif
