/// The functions that make up the rows of `gpu_language_ops`.
#ifndef TENON_GPU_LANGUAGE_LANGUAGE_H
#define TENON_GPU_LANGUAGE_LANGUAGE_H

#include "ops/general.h"

// blocks.c
gpu_op_test gpu_supports_block_matmul;
gpu_op_writer gpu_write_block_matmul;
gpu_op_writer gpu_write_block_gather;

// attention.c
gpu_op_test gpu_supports_attention;
gpu_op_writer gpu_write_attention;
/// Whether an attention node is better left to its lowering, although the kernel could run it.
bool gpu_attention_is_better_lowered(const gpu_device* device, const tn_node* node);

// cache.c
gpu_op_writer gpu_write_cache_update;

/// The groups that keep a real GPU busy.
static inline int64_t gpu_busy_groups(const gpu_device* device) {
    return 2 * gpu_units(device);
}

#endif
