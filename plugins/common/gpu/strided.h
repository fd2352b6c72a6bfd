/// A tensor as it is read from another's memory.
#ifndef TENON_GPU_STRIDED_H
#define TENON_GPU_STRIDED_H

#include <tenon/plugin.h>

/// In bytes or in elements. Axes go outermost first.
typedef struct gpu_strided {
    uint32_t rank;
    int64_t start;
    /// Tiling splits each axis in two, and the bytes of an element are one more.
    int64_t sizes[2 * TN_MAX_RANK + 1];
    int64_t strides[2 * TN_MAX_RANK + 1];
} gpu_strided;

/// Adds an axis, as part of the one before if it continues that.
static inline void gpu_add_axis(gpu_strided* view, int64_t size, int64_t stride) {
    if (size == 1) return;
    if (view->rank > 0 && view->strides[view->rank - 1] == size * stride) {
        size *= view->sizes[--view->rank];
    }
    view->sizes[view->rank] = size;
    view->strides[view->rank++] = stride;
}

#endif
