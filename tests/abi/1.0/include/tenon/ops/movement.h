/// Ops that move elements without changing them. They take every type.
#ifndef TENON_OPS_MOVEMENT_H
#define TENON_OPS_MOVEMENT_H

#include <tenon/tensor.h>

/// TN_OP_RESHAPE: x -> y, the same bytes in another shape. y may state another quantization, or
/// another type of the same size.
///
/// TN_OP_BROADCAST_TO: x -> y of this shape. TN_OP_FILL: the same, for an x of one element.
///
/// TN_OP_TILE: x -> y; `dims` holds the number of repeats of each of x's axes.
///
/// TN_OP_RANGE: start, step (one element each) -> y[i] = start + i * step; the shape has rank 1.
typedef struct tn_shape_desc {
    uint32_t struct_size;
    uint32_t rank;
    int64_t dims[TN_MAX_RANK];
} tn_shape_desc;

/// TN_OP_TRANSPOSE: x -> y, whose axis i is x's axis `axes[i]`.
///
/// TN_OP_PERMUTE: the inverse: x's axis i becomes y's axis `axes[i]`.
typedef struct tn_transpose_desc {
    uint32_t struct_size;
    int32_t axes[TN_MAX_RANK];
} tn_transpose_desc;

/// TN_OP_SLICE: x -> y[i] = x[begin + i * step] on every axis, of shape `size`. A step may be
/// negative but not 0, and every index lies inside x.
typedef struct tn_slice_desc {
    uint32_t struct_size;
    int64_t begin[TN_MAX_RANK];
    int64_t step[TN_MAX_RANK];
    int64_t size[TN_MAX_RANK];
} tn_slice_desc;

/// With a `tn_axis_desc`:
///
/// TN_OP_CONCAT: one or more tensors of one type and quantization -> y.
///
/// TN_OP_STACK: tensors of one shape, type and quantization -> y, with a new axis.
///
/// TN_OP_SPLIT: x -> consecutive parts. Whoever builds the node gives each output's size in
/// `dims[axis]` of its stated type.

/// TN_OP_PAD: x, (value: one element of x's type, raw) -> y. The default value is real zero.
typedef struct tn_pad_desc {
    uint32_t struct_size;
    int32_t mode;
    int64_t before[TN_MAX_RANK];  ///< Not negative. Mirrors repeat where padding is wider than x.
    int64_t after[TN_MAX_RANK];
} tn_pad_desc;
enum {
    TN_PAD_CONSTANT = 0,
    TN_PAD_REFLECT = 1,    ///< c b | a b c | b a
    TN_PAD_SYMMETRIC = 2,  ///< b a | a b c | c b
    TN_PAD_EDGE = 3,       ///< a a | a b c | c c
};

/// TN_OP_REVERSE: x -> y.
typedef struct tn_reverse_desc {
    uint32_t struct_size;
    uint32_t axes;  ///< Bit i is set to reverse axis i.
} tn_reverse_desc;

/// TN_OP_CHANNEL_SHUFFLE: x -> y. Views `axis` as [groups, rest] and swaps the two.
typedef struct tn_shuffle_desc {
    uint32_t struct_size;
    int32_t axis;
    int32_t groups;
} tn_shuffle_desc;

/// TN_OP_DEPTH_TO_SPACE, TN_OP_SPACE_TO_DEPTH: x [N, H, W, C] -> y.
typedef struct tn_depth_desc {
    uint32_t struct_size;
    int32_t block;
    /// 0: the deep tensor's channels are [block, block, C]. Not 0: they are [C, block, block].
    int32_t channels_outermost;
} tn_depth_desc;

/// TN_OP_SPACE_TO_BATCH, TN_OP_BATCH_TO_SPACE: x [N, one to three spatial axes, C] -> y. The
/// batched tensor's first axis is [blocks..., N]. The first op pads with real zeros beforehand;
/// the second crops afterwards.
typedef struct tn_batch_space_desc {
    uint32_t struct_size;
    int32_t block[3];
    int32_t before[3];
    int32_t after[3];
} tn_batch_space_desc;

/// Without a descriptor:
///
/// TN_OP_CONSTANT: a constant -> a copy of it.
///
/// TN_OP_SHAPE: x -> [rank]. TN_OP_RANK: x -> a scalar. Both are i32 unless stated as i64.
///
/// TN_OP_DEBUG: x -> x, and reports x to the context's debug callback.

#endif
