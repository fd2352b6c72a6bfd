/// A pointwise 8-bit convolution and the depthwise one behind it, as in an inverted residual block.
/// Where both are too small to fill a GPU, they are one dispatch.
#ifndef TENON_GPU_INTEGER_EXPANSION_H
#define TENON_GPU_INTEGER_EXPANSION_H

#include "op.h"

void gpu_group_expansions(const gpu_device* device, const tn_graph* partition, int32_t* groups);

/// Whether `group` is such a pair. If so, `*out_job` is its job, and refers to `*out_chain`, which
/// has no steps.
bool gpu_describe_expansion(const tn_graph* group, gpu_job* out_job, gpu_chain* out_chain);

#endif
