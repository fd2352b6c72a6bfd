/// The axes over which an elementwise node's inputs broadcast.
#ifndef TENON_GPU_ELEMENTWISE_AXES_H
#define TENON_GPU_ELEMENTWISE_AXES_H

#include <tenon/plugin.h>

/// A row of the table that "kernels/broadcast.h" describes.
typedef struct gpu_axis {
    int32_t size;
    int32_t strides[3];  ///< By input: 0 for one that repeats along the axis.
} gpu_axis;

/// Writes the result's axes, innermost first, merged wherever every input runs on through both, and
/// returns how many there are: at least 1. The rest get size 1. The result is not empty.
uint32_t gpu_merge_axes(const tn_node* node, gpu_axis out_axes[TN_MAX_RANK]);

#endif
