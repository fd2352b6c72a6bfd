/// The functions that make up the rows of `gpu_general_ops`.
#ifndef TENON_GPU_OPS_GENERAL_H
#define TENON_GPU_OPS_GENERAL_H

#include "op.h"

typedef tn_status gpu_op_test(const gpu_device* device, const tn_node* node, tn_message* why);
typedef void gpu_op_writer(gpu_recipe* recipe, const tn_node* node);

// movement.c
gpu_op_test gpu_supports_view;
gpu_op_writer gpu_write_view;
gpu_op_writer gpu_write_copy;
gpu_op_writer gpu_write_parts;
gpu_op_writer gpu_write_shape;
/// Appends the launch that fills `target` from the start of `source`.
void gpu_add_copy(gpu_recipe* recipe, gpu_view source, gpu_view target);

// check.c
gpu_op_test gpu_supports_check;
gpu_op_writer gpu_write_check;

// range.c
gpu_op_test gpu_supports_range;
gpu_op_writer gpu_write_range;

// pad.c
gpu_op_writer gpu_write_pad;

// indexing.c
gpu_op_writer gpu_write_gather;
gpu_op_test gpu_supports_scatter;
gpu_op_writer gpu_write_scatter;

// reduction.c
gpu_op_test gpu_supports_reduce;
gpu_op_writer gpu_write_reduce;
gpu_op_test gpu_supports_cumsum;
gpu_op_writer gpu_write_cumsum;

// ranking.c
gpu_op_writer gpu_write_arg_min_max;
gpu_op_test gpu_supports_top_k;
gpu_op_writer gpu_write_top_k;

// normalization.c
gpu_op_test gpu_supports_norm;
gpu_op_test gpu_supports_norm_with_epilogue;
gpu_op_writer gpu_write_norm;

// local_response.c
gpu_op_test gpu_supports_local_response;
gpu_op_writer gpu_write_local_response;

// pooling.c
gpu_op_test gpu_supports_global_pool;
gpu_op_writer gpu_write_global_pool;
gpu_op_test gpu_supports_float_pool;
gpu_op_writer gpu_write_float_pool;
gpu_op_test gpu_supports_integer_pool;
gpu_op_writer gpu_write_integer_pool;

// resize.c
gpu_op_test gpu_supports_nearest;
gpu_op_writer gpu_write_nearest;
gpu_op_test gpu_supports_bilinear;
gpu_op_writer gpu_write_bilinear;

#endif
