/// Walking over tensors, with broadcasting.
#ifndef TENON_KIT_INDEXING_H
#define TENON_KIT_INDEXING_H

#include <tenon/numerics/padding.h>
#include <tenon/ops/movement.h>

/// A position in a tensor, or the elements between neighbours along each axis.
typedef struct tn_index {
    int64_t at[TN_MAX_RANK];
} tn_index;

/// The strides that read a dense `tensor` as if it were broadcast to `rank` axes: 0 along each axis
/// that it lacks or that has size 1.
static inline tn_index tn_broadcast_strides(const tn_tensor* tensor, uint32_t rank) {
    tn_index strides = {{0}};
    int64_t stride = 1;
    for (uint32_t back = 1; back <= tensor->rank; back++) {
        const int64_t size = tensor->dims[tensor->rank - back];
        strides.at[rank - back] = size == 1 ? 0 : stride;
        stride *= size;
    }
    return strides;
}

static inline int64_t tn_index_offset(const tn_index* index, const tn_index* strides,
                                      uint32_t rank) {
    int64_t offset = 0;
    for (uint32_t axis = 0; axis < rank; axis++) offset += index->at[axis] * strides->at[axis];
    return offset;
}

/// Steps `index` to the next element of `tensor`, in row-major order. False after the last.
static inline bool tn_index_next(tn_index* index, const tn_tensor* tensor) {
    for (uint32_t axis = tensor->rank; axis-- > 0;) {
        if (++index->at[axis] < tensor->dims[axis]) return true;
        index->at[axis] = 0;
    }
    return false;
}

/// The element of `input` that is broadcast to element `position` of `output`.
static inline int64_t tn_broadcast_offset(const tn_tensor* input, const tn_tensor* output,
                                          int64_t position) {
    int64_t offset = 0;
    int64_t stride = 1;
    for (uint32_t back = 1; back <= input->rank; back++) {
        const int64_t size = output->dims[output->rank - back];
        if (input->dims[input->rank - back] != 1) {
            offset += position % size * stride;
            stride *= size;
        }
        position /= size;
    }
    return offset;
}

#endif
