/// The functions that table.c lists.
#ifndef TENON_GPU_INTEGER_ROWS_H
#define TENON_GPU_INTEGER_ROWS_H

#include "integer/codes.h"

typedef tn_status gpu_integer_test(const gpu_device* device, const tn_node* node, tn_message* why);
typedef void gpu_integer_writer(gpu_recipe* recipe, const tn_node* node);

gpu_integer_test gpu_integer_gemm_supports, gpu_integer_depthwise_supports,
    gpu_integer_product_supports, gpu_code_convert_supports, gpu_code_table_supports,
    gpu_code_binary_supports, gpu_code_pool_supports, gpu_code_reduce_supports,
    gpu_code_resize_supports, gpu_code_softmax_supports;

gpu_integer_writer gpu_integer_gemm_write, gpu_integer_depthwise_write, gpu_integer_product_write,
    gpu_code_convert_write, gpu_code_table_write, gpu_code_binary_write, gpu_code_pool_write,
    gpu_code_reduce_write, gpu_code_resize_write, gpu_code_softmax_write;

extern const gpu_chooser gpu_integer_gemm_chooser;
extern const gpu_chooser gpu_integer_depthwise_chooser;

#endif
