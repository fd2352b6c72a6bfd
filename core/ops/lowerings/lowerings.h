/// Every op's lowering.
///
/// A lowering gets a node with at least one output that is not empty. Unless the op only moves
/// elements, its floats are all f32 or all f64, and unless it is a product, nothing is quantized
/// per channel but what is quantized or dequantized. Once the builder has failed, it returns
/// scalars in place of tensors, so sizes are safe to divide by only where they come from the node.
#ifndef TENON_CORE_OPS_LOWERINGS_H
#define TENON_CORE_OPS_LOWERINGS_H

#include "ops/op_table.h"

tn_lowering tn_lower_unary, tn_lower_binary, tn_lower_clamp, tn_lower_activation, tn_lower_check,
    tn_lower_prelu, tn_lower_add_mul_add;
tn_lowering tn_lower_quantize, tn_lower_dequantize, tn_lower_rescale, tn_lower_table,
    tn_lower_fake_quantize, tn_lower_dynamic_quantize;
tn_lowering tn_lower_matmul, tn_lower_fully_connected, tn_lower_einsum;
tn_lowering tn_lower_attention, tn_lower_cache_update;
tn_lowering tn_lower_rotary, tn_lower_matmul_integer;
tn_lowering tn_lower_nonzero;
tn_lowering tn_lower_block_matmul, tn_lower_block_gather;
tn_lowering tn_lower_conv2d, tn_lower_depthwise_conv2d, tn_lower_transpose_conv2d, tn_lower_conv3d;
tn_lowering tn_lower_pool2d, tn_lower_pool3d, tn_lower_resize;
tn_lowering tn_lower_reduce, tn_lower_arg_min_max, tn_lower_cumsum;
tn_lowering tn_lower_softmax, tn_lower_batch_norm, tn_lower_norm, tn_lower_local_response_norm;
tn_lowering tn_lower_pad, tn_lower_permute, tn_lower_split, tn_lower_stack, tn_lower_tile,
    tn_lower_reverse, tn_lower_channel_shuffle, tn_lower_depth_space, tn_lower_batch_to_space,
    tn_lower_space_to_batch, tn_lower_constant, tn_lower_fill, tn_lower_shape, tn_lower_range;
tn_lowering tn_lower_gather, tn_lower_gather_nd, tn_lower_gather_elements, tn_lower_one_hot;
tn_lowering tn_lower_lstm, tn_lower_quantized_lstm, tn_lower_gru;
tn_lowering tn_lower_random, tn_lower_roi_align;

/// The lowerings that go by a node's types, and keep its op.
///
/// The same op with all its floats of type `dtype`, between casts. Quantized operands stay, so
/// that the op keeps its quantized arithmetic.
bool tn_lower_through_floats(tn_builder* builder, const tn_node* node, tn_dtype dtype,
                             const tn_tensor** out_outputs);
/// The same op on f32 operands, between conversions from and to quantized values.
tn_lowering tn_lower_through_real_values;
/// The same op on plain integers that have the operands' bits.
tn_lowering tn_lower_through_bits;
/// A product with a quantized output, as one that gives its accumulator and a rescale.
tn_lowering tn_lower_through_accumulator;

#endif
