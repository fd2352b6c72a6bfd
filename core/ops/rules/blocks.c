#include "ops/rules/rules.h"

/// The codes, scales and zero points are inputs 1 to 3 of both ops.
static tn_status check_matrix(const tn_node* node, tn_message* why) {
    const tn_blocks_desc* desc = node->blocks;
    const tn_tensor* codes = node->inputs[1];
    const tn_tensor* scales = node->inputs[2];
    const tn_tensor* zero_points = tn_node_input(node, 3);
    TN_REQUIRE(desc->bits == 2 || desc->bits == 4 || desc->bits == 8,
               "codes have %d bits; they must have 2, 4 or 8", desc->bits);
    TN_TRY(tn_check_at_least("the block size", desc->block_size, 1, why));
    TN_TRY(tn_check_at_least("the depth", desc->depth, 1, why));
    TN_TRY(tn_check_class("the tensor of codes", codes, TN_CLASS_NARROW, why));
    TN_TRY(tn_check_dtype("the tensor of codes", codes, TN_U8, why));
    TN_TRY(tn_check_rank("the tensor of codes", codes, 2, 2, why));
    const int64_t row_bytes = ((int64_t)desc->depth * desc->bits + 7) / 8;
    TN_TRY(tn_check_at_least("the bytes in a row of codes", codes->dims[1], row_bytes, why));
    const int64_t blocks[] = {codes->dims[0], (desc->depth - 1) / desc->block_size + 1};
    TN_TRY(tn_check_class("the tensor of scales", scales, TN_CLASS_FLOAT, why));
    TN_REQUIRE(scales->dtype != TN_F64, "the scales are f64");
    TN_TRY(tn_check_shape("the tensor of scales", scales, 2, blocks, why));
    if (!zero_points) return TN_OK;
    const char* name = "the tensor of zero points";
    TN_TRY(tn_check_class(name, zero_points, TN_CLASS_FLOAT | TN_CLASS_NARROW, why));
    const tn_dtype integer = desc->is_signed ? TN_I8 : TN_U8;
    const bool is_float = tn_dtype_is_float(zero_points->dtype);
    TN_TRY(tn_check_dtype(name, zero_points, is_float ? scales->dtype : integer, why));
    return tn_check_shape(name, zero_points, 2, blocks, why);
}

tn_status tn_infer_block_matmul(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* bias = tn_node_input(node, 4);
    TN_TRY(check_matrix(node, why));
    TN_TRY(tn_check_class("x", x, TN_CLASS_FLOAT, why));
    TN_REQUIRE(x->dtype != TN_F64, "x is f64");
    TN_TRY(tn_check_rank("x", x, 1, TN_MAX_RANK, why));
    TN_REQUIRE(tn_tensor_channels(x) == node->blocks->depth,
               "x has %lld columns, but the weights' depth is %d", (long long)tn_tensor_channels(x),
               node->blocks->depth);
    TN_TRY(tn_check_vector("the bias", bias, node->inputs[1]->dims[0], why));
    if (bias) TN_TRY(tn_check_dtype("the bias", bias, x->dtype, why));
    tn_copy_shape(outputs[0], x);
    outputs[0]->dims[x->rank - 1] = node->inputs[1]->dims[0];
    return tn_keep_type(outputs[0], x, why);
}

tn_status tn_infer_block_gather(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* indices = node->inputs[0];
    TN_TRY(check_matrix(node, why));
    TN_TRY(tn_check_class("the index tensor", indices, TN_CLASS_WIDE, why));
    TN_TRY(tn_check_rank("the index tensor", indices, 0, TN_MAX_RANK - 1, why));
    tn_insert_axis(outputs[0], indices, indices->rank, node->blocks->depth);
    return tn_keep_type(outputs[0], node->inputs[2], why);
}
