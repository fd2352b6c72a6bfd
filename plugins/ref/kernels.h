/// The kernels, by the file that holds them. Each takes every type that its op's check allows.
#ifndef TENON_REF_KERNELS_H
#define TENON_REF_KERNELS_H

#include "walk.h"

/// `tn_kit_op.run`.
typedef tn_status ref_kernel(const tn_node* node, const tn_execution* execution, tn_message* why);
/// The bytes of scratch that a kernel needs.
typedef size_t ref_scratch_size(const tn_node* node);

static inline tn_status ref_check_cancel(const tn_execution* execution, tn_message* why) {
    return tn_cancelled(execution) ? tn_fail(why, TN_CANCELLED, "the run was cancelled") : TN_OK;
}

// elementwise.c
ref_kernel ref_map, ref_clamp, ref_select, ref_prelu, ref_add_mul_add;

// binary.c
ref_kernel ref_binary, ref_compare;

// conversion.c
ref_kernel ref_cast, ref_convert, ref_rescale, ref_table, ref_fake_quantize;

// convolution.c, matmul.c, einsum.c, attention.c
ref_kernel ref_convolution, ref_matmul, ref_einsum, ref_attention, ref_rotary;
ref_scratch_size ref_convolution_scratch, ref_matmul_scratch, ref_attention_scratch;

// dynamic_quantization.c
ref_kernel ref_dynamic_quantize, ref_matmul_integer;

// blocks.c
ref_kernel ref_block_matmul, ref_block_gather;
ref_scratch_size ref_blocks_scratch;

// pool.c, resize.c
ref_kernel ref_pool, ref_resize;

// reduction.c, ordering.c
ref_kernel ref_reduce, ref_cumsum, ref_arg_min_max, ref_top_k;
ref_scratch_size ref_top_k_scratch;

// selection.c
ref_kernel ref_nonzero;

// softmax.c, normalization.c
ref_kernel ref_softmax, ref_batch_norm, ref_norm, ref_local_response_norm;

// rearrange.c
ref_kernel ref_transpose, ref_slice, ref_broadcast, ref_tile, ref_reverse, ref_channel_shuffle,
    ref_depth_to_space, ref_space_to_depth;

// movement.c
ref_kernel ref_copy, ref_parts, ref_pad, ref_batch_space, ref_shape, ref_rank;

// indexing.c
ref_kernel ref_gather, ref_gather_nd, ref_gather_elements, ref_scatter_nd, ref_one_hot;
ref_scratch_size ref_scatter_nd_scratch;
/// Reads element `i` of `indices` as a position along `axis` of `x`.
tn_status ref_read_index(const ref_view* indices, int64_t i, const tn_tensor* x, uint32_t axis,
                         int64_t* out_position, tn_message* why);

// random.c
ref_kernel ref_random;

// recurrent.c, integer_lstm.c
ref_kernel ref_lstm, ref_gru, ref_quantized_lstm;
ref_scratch_size ref_lstm_scratch, ref_gru_scratch;

#endif
