/// Arithmetic on the sizes of nodes and launches.
#ifndef TENON_GPU_OPS_SIZES_H
#define TENON_GPU_OPS_SIZES_H

#include <tenon/kit.h>

#include "launch.h"

static inline int64_t gpu_round_up(int64_t count, int64_t step) {
    return gpu_steps(count, step) * step;
}

static inline bool gpu_is_within(int64_t value, int64_t least, int64_t most) {
    return value >= least && value <= most;
}

static inline int64_t gpu_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t gpu_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/// The matrix of `operand` that is broadcast to matrix `index` of a product's result `y`.
static inline int64_t gpu_matrix_of(const tn_tensor* operand, const tn_tensor* y, int64_t index) {
    tn_tensor batch = *operand;
    tn_tensor all = *y;
    batch.rank -= 2;
    all.rank -= 2;
    return tn_broadcast_offset(&batch, &all, index);
}

/// Whether a pooling node has one window, which is all of each picture.
static inline bool gpu_pool_is_global(const tn_node* node) {
    const tn_pool_desc* pool = node->pool;
    const tn_tensor* x = node->inputs[0];
    for (uint32_t axis = 0; axis < x->rank - 2; axis++) {
        if (pool->window[axis] != x->dims[axis + 1] || pool->pad_before[axis] ||
            pool->dilations[axis] != 1 || node->outputs[0]->dims[axis + 1] != 1) {
            return false;
        }
    }
    return true;
}

#endif
