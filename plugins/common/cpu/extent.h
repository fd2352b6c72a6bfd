/// What a pool's window covers of its input.
#ifndef TENON_CPU_EXTENT_H
#define TENON_CPU_EXTENT_H

#include <tenon/numerics/quantize.h>

/// One axis of one window.
typedef struct cpu_extent {
    size_t first;    ///< The first input that it reads.
    size_t inside;   ///< Taps in the input.
    size_t counted;  ///< Taps that an average divides by.
} cpu_extent;

/// How many of a window's taps lie less than `distance` past its start.
static inline size_t cpu_taps_before(const tn_pool_desc* pool, int axis, int64_t distance) {
    const int64_t dilation = pool->dilations[axis];
    return (size_t)tn_saturate((distance + dilation - 1) / dilation,
                               (tn_range){0, pool->window[axis]});
}

/// The window of position `output` along the spatial `axis` of a TN_OP_POOL2D.
static inline cpu_extent cpu_extent_at(const tn_node* node, int axis, size_t output) {
    const tn_pool_desc* pool = node->pool;
    const int64_t size = node->inputs[0]->dims[axis + 1];
    const int64_t start = (int64_t)output * pool->strides[axis] - pool->pad_before[axis];
    const size_t skipped = cpu_taps_before(pool, axis, -start);
    const size_t inside = cpu_taps_before(pool, axis, size - start) - skipped;
    cpu_extent extent = {.inside = inside, .counted = inside};
    if (inside) extent.first = (size_t)(start + (int64_t)skipped * pool->dilations[axis]);
    if (pool->count_padding) {
        extent.counted = cpu_taps_before(pool, axis, size + pool->pad_after[axis] - start);
    }
    return extent;
}

#endif
