/// The orders in which kernels visit elements.
#ifndef TENON_REF_WALK_H
#define TENON_REF_WALK_H

#include "view.h"

enum {
    REF_WALK_RANK = 2 * TN_MAX_RANK,  ///< Tiling splits every axis in two.
    REF_WALK_OPERANDS = 4,
};

/// Counts through a box in row-major order, and follows it with an offset into each operand.
typedef struct ref_walk {
    uint32_t rank;
    int64_t count;  ///< The number of positions.
    int64_t offset[REF_WALK_OPERANDS];
    int64_t at[REF_WALK_RANK];
    int64_t dims[REF_WALK_RANK];
    int64_t strides[REF_WALK_RANK][REF_WALK_OPERANDS];
} ref_walk;

/// A walk of one position, at offset 0.
static inline ref_walk ref_walk_start(void) {
    return (ref_walk){.count = 1};
}

/// Adds an innermost axis, with a stride for each operand. Where it continues the axis before it in
/// every operand, the two become one.
void ref_walk_add_strides(ref_walk* walk, int64_t size, const int64_t strides[REF_WALK_OPERANDS]);

/// The same for a walk over one operand.
static inline void ref_walk_add(ref_walk* walk, int64_t size, int64_t stride) {
    ref_walk_add_strides(walk, size, (const int64_t[REF_WALK_OPERANDS]){stride});
}

/// Walks output 0 of `node`, with the offsets of its inputs as they are broadcast to it.
ref_walk ref_walk_broadcast(const tn_node* node);

/// Moves on by one position. After the last it is back at the first.
static inline void ref_walk_next(ref_walk* walk) {
    for (uint32_t axis = walk->rank; axis-- > 0;) {
        const bool wraps = ++walk->at[axis] == walk->dims[axis];
        const int64_t steps = wraps ? 1 - walk->dims[axis] : 1;
        for (int k = 0; k < REF_WALK_OPERANDS; k++) {
            walk->offset[k] += steps * walk->strides[axis][k];
        }
        if (!wraps) return;
        walk->at[axis] = 0;
    }
}

/// The elements between neighbours along `axis` of a dense tensor.
static inline int64_t ref_stride(const tn_tensor* tensor, uint32_t axis) {
    return tn_dims_product(tensor, axis + 1, tensor->rank);
}

/// A tensor as `count` lanes that run along some neighbouring axes. The elements of a lane are
/// `step` apart.
typedef struct ref_lanes {
    int64_t count;
    int64_t length;
    int64_t step;
} ref_lanes;

/// The lanes along the axes `first` to `end - 1`.
static inline ref_lanes ref_lanes_over(const tn_tensor* tensor, uint32_t first, uint32_t end) {
    const int64_t step = tn_dims_product(tensor, end, tensor->rank);
    return (ref_lanes){tn_dims_product(tensor, 0, first) * step,
                       tn_dims_product(tensor, first, end), step};
}

static inline ref_lanes ref_lanes_along(const tn_tensor* tensor, int32_t axis) {
    return ref_lanes_over(tensor, (uint32_t)axis, (uint32_t)axis + 1);
}

/// One of those lanes.
typedef struct ref_lane {
    int64_t start;
    int64_t length;
    int64_t step;
} ref_lane;

static inline ref_lane ref_lane_at(const ref_lanes* lanes, int64_t index) {
    const int64_t start = index / lanes->step * lanes->length * lanes->step + index % lanes->step;
    return (ref_lane){start, lanes->length, lanes->step};
}

/// The offset of a lane's element `k`.
static inline int64_t ref_in_lane(ref_lane lane, int64_t k) {
    return lane.start + k * lane.step;
}

/// The depth, height and width of a channels-last tensor; one of rank 4 has a depth of 1.
static inline void ref_volume(const tn_tensor* tensor, int64_t out_sizes[3]) {
    out_sizes[0] = tensor->rank == 5 ? tensor->dims[1] : 1;
    out_sizes[1] = tensor->dims[tensor->rank - 3];
    out_sizes[2] = tensor->dims[tensor->rank - 2];
}

/// A descriptor's values by spatial axis, for the same three; `flat` is what rank 4 has in depth.
static inline void ref_by_volume_axis(const tn_tensor* tensor, const int32_t* values, int64_t flat,
                                      int64_t out_values[3]) {
    const int has_depth = tensor->rank == 5;
    out_values[0] = has_depth ? values[0] : flat;
    out_values[1] = values[has_depth];
    out_values[2] = values[has_depth + 1];
}

/// Finds the position of `pixel` in a batch of volumes, and returns its index in the batch.
static inline int64_t ref_locate(int64_t pixel, const int64_t sizes[3], int64_t out_position[3]) {
    for (int axis = 2; axis >= 0; axis--) {
        out_position[axis] = pixel % sizes[axis];
        pixel /= sizes[axis];
    }
    return pixel;
}

/// The inverse of `ref_locate`.
static inline int64_t ref_pixel(int64_t batch, const int64_t sizes[3], const int64_t position[3]) {
    return ((batch * sizes[0] + position[0]) * sizes[1] + position[1]) * sizes[2] + position[2];
}

#endif
