/// The size of an axis, as a recogniser may know it. No other file of this folder reads `dims`.
#ifndef TENON_CORE_EXTENT_H
#define TENON_CORE_EXTENT_H

#include <tenon/builder.h>

typedef struct tn_extent {
    struct tn_dag* private_dag;
    tn_size private_size;
} tn_extent;

/// Axis `back` from the end, where 1 is the last. As in broadcasting, a missing axis has size 1.
tn_extent tn_extent_of(const tn_tensor* tensor, uint32_t back);
/// The number of elements in the last `count` axes.
tn_extent tn_extent_of_last(const tn_tensor* tensor, uint32_t count);
/// How many elements of the last axis a TN_OP_SLICE starts after.
tn_extent tn_extent_before_slice(const tn_node* slice);

/// A yes is guarded. A no may be wrong for other inputs, but for the answer about a size of 0.
bool tn_extents_match(tn_extent a, tn_extent b);
bool tn_extent_is(tn_extent extent, int64_t size);

/// Whether two tensors have the same sizes from axis `first_back` to `last_back`, from the end.
bool tn_axes_match(const tn_tensor* a, const tn_tensor* b, uint32_t first_back, uint32_t last_back);
/// Whether they have the same rank and sizes.
bool tn_shapes_match(const tn_tensor* a, const tn_tensor* b);

/// A TN_OP_RESHAPE or TN_OP_BROADCAST_TO of `x`, or `x` if it has this shape.
const tn_tensor* tn_build_shaped(tn_builder* builder, tn_op op, const tn_tensor* x, uint32_t rank,
                                 const tn_extent* extents);

#endif
