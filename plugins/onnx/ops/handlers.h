/// The handlers of the op table, with their variants and what they share, by file.
#ifndef TENON_ONNX_OPS_HANDLERS_H
#define TENON_ONNX_OPS_HANDLERS_H

#include "layers.h"
#include "shapes.h"

// activation.c
onnx_handler onnx_activation, onnx_relu, onnx_clip, onnx_prelu, onnx_gelu, onnx_biased_gelu,
    onnx_swish, onnx_gated, onnx_selu, onnx_celu, onnx_mish, onnx_softsign, onnx_thresholded_relu,
    onnx_shrink;
enum { ONNX_GELU, ONNX_SWISH };

// attention.c
onnx_handler onnx_attention;
/// [B, S, heads * D] as [B, heads, S, D].
const tn_tensor* onnx_as_heads(const onnx_call* call, const tn_tensor* x, int64_t heads);
/// [B, S, H * D] to [B, H, S, D], where `attribute` gives H. Rank 4 is so already.
const tn_tensor* onnx_split_heads(const onnx_call* call, const tn_tensor* x, const char* attribute);
/// The reverse, unless the call's first input has rank 4.
const tn_tensor* onnx_join_heads(const onnx_call* call, const tn_tensor* y);

// bert.c
onnx_handler onnx_packed_attention, onnx_quantized_attention, onnx_embed_layer_norm;
onnx_handler onnx_multi_head_attention;

// group_query.c
onnx_handler onnx_group_query_attention;

// rotary.c
onnx_handler onnx_rotary, onnx_contrib_rotary;

// block_quantization.c
onnx_handler onnx_matmul_n_bits, onnx_block_gather;

// constants.c
onnx_handler onnx_constant, onnx_constant_of_shape, onnx_shape, onnx_size, onnx_range,
    onnx_eye_like;
/// A Range of data in two parts. The first gives a range of integers that is as long. The second
/// takes that, the start and the step.
onnx_handler onnx_range_bounds, onnx_bounded_range;

// control_flow.c
onnx_handler onnx_if;
enum { ONNX_LOOP, ONNX_SCAN };
/// Parts of a loop. The turns take its limit and its condition, and give the turn and whether there
/// is one. The variant of the others is the index of a body's, or a scan's, input or output.
onnx_handler onnx_first_turn, onnx_next_turn, onnx_body_input, onnx_no_rows, onnx_no_rows_like,
    onnx_as_row, onnx_scan_length, onnx_scan_element, onnx_scan_output;

// convolution.c
onnx_handler onnx_conv, onnx_conv_transpose, onnx_causal_conv;

// custom.c
onnx_handler onnx_custom;

// dynamic_quantization.c
onnx_handler onnx_matmul_integer, onnx_conv_integer, onnx_dynamic_quantize_linear,
    onnx_matmul_integer_to_float, onnx_dynamic_quantize_matmul, onnx_dynamic_quantize_lstm;

// elementwise.c
onnx_handler onnx_unary, onnx_binary, onnx_compare, onnx_where, onnx_variadic, onnx_mean, onnx_mod,
    onnx_bit_shift, onnx_pow, onnx_cast, onnx_bit_cast, onnx_is_nan, onnx_is_inf, onnx_identity;
/// `x` as the op Cast converts it.
const tn_tensor* onnx_convert(const onnx_call* call, const tn_tensor* x, tn_dtype dtype);

// fused.c
onnx_handler onnx_fused_conv, onnx_fused_gemm, onnx_nhwc_max_pool;

// grid.c
onnx_handler onnx_grid_sample, onnx_affine_grid;

// indexing.c
onnx_handler onnx_gather, onnx_scatter_nd, onnx_scatter_elements, onnx_tensor_scatter, onnx_one_hot,
    onnx_reverse_sequence;
/// GatherElements and ScatterElements. The indices of the latter broadcast to the updates.
const tn_tensor* onnx_gather_along(const onnx_call* call, const tn_tensor* x,
                                   const tn_tensor* indices, uint32_t axis);
const tn_tensor* onnx_scatter_along(const onnx_call* call, int32_t kind, const tn_tensor* x,
                                    const tn_tensor* indices, const tn_tensor* updates,
                                    uint32_t axis);

// loss.c
onnx_handler onnx_loss;

// matrix.c
onnx_handler onnx_matmul, onnx_gemm, onnx_fused_matmul, onnx_einsum;
/// NumPy's matmul. NULL on failure, or if it declines quantized operands.
const tn_tensor* onnx_matrix_product(const onnx_call* call, const tn_tensor* a, const tn_tensor* b);

// movement.c
onnx_handler onnx_concat, onnx_split, onnx_slice, onnx_expand, onnx_tile, onnx_pad,
    onnx_center_crop_pad, onnx_trilu;
/// Concatenates. As in ONNX Runtime, a part that is empty along `axis` may have any other sizes.
const tn_tensor* onnx_join(const onnx_call* call, uint32_t count, const tn_tensor* const* parts,
                           uint32_t axis);
/// Cuts `axis` into `count` parts: of the `sizes`, or without any of size `even` and then the rest.
bool onnx_cut(const onnx_call* call, const tn_tensor* x, uint32_t axis, onnx_ints sizes,
              tn_size even, int64_t count, const tn_tensor** out_parts);

// normalization.c
onnx_handler onnx_softmax, onnx_batch_norm, onnx_instance_norm, onnx_layer_norm, onnx_skip_norm,
    onnx_group_norm, onnx_mean_variance_norm, onnx_lp_norm, onnx_lrn;

// packed_sequences.c
onnx_handler onnx_pack_sequence, onnx_packed_length, onnx_packed_row, onnx_packed_item,
    onnx_packed_insert, onnx_packed_erase, onnx_rows_to_join, onnx_joined_rows;

// pooling.c
onnx_handler onnx_pool, onnx_lp_pool, onnx_global_pool, onnx_global_lp_pool, onnx_max_unpool,
    onnx_col2im;

// qdq.c
onnx_handler onnx_dequantize_linear, onnx_quantize_linear;

// qoperator.c
onnx_handler onnx_qlinear_conv, onnx_qlinear_binary, onnx_qlinear_unary, onnx_qlinear_concat,
    onnx_qlinear_where, onnx_qgemm;

// random.c
onnx_handler onnx_random, onnx_bernoulli, onnx_multinomial, onnx_dropout;

// recurrent.c
onnx_handler onnx_recurrent;
enum { ONNX_RNN, ONNX_GRU, ONNX_LSTM };
/// `rounds_hidden` is that of `tn_lstm_desc`.
const tn_tensor* onnx_recurrent_layer(onnx_call* call, bool rounds_hidden);

// reduction.c
onnx_handler onnx_reduce, onnx_arg_min_max, onnx_top_k, onnx_cumsum, onnx_cumprod;
/// Reductions that are a sum between two functions; they follow the TN_REDUCE_ kinds.
enum {
    ONNX_REDUCE_L1 = 64,
    ONNX_REDUCE_L2,
    ONNX_REDUCE_LOG_SUM,
    ONNX_REDUCE_LOG_SUM_EXP,
    ONNX_REDUCE_SUM_SQUARE
};
const tn_tensor* onnx_compound_reduction(const onnx_call* call, int32_t kind, const tn_tensor* x,
                                         uint32_t axes, bool keep_dims);
/// ArgMin or ArgMax, as i64 and without `axis`.
const tn_tensor* onnx_extreme_index(const onnx_call* call, const tn_tensor* x, uint32_t axis,
                                    bool largest, bool last);

// reshaping.c
onnx_handler onnx_reshape, onnx_flatten, onnx_squeeze, onnx_unsqueeze, onnx_transpose, onnx_depth;

// resize.c
onnx_handler onnx_resize;

// roi_align.c
onnx_handler onnx_roi_align, onnx_deform_conv;

// selection.c
onnx_handler onnx_non_zero, onnx_compress, onnx_unique, onnx_nms;
onnx_handler onnx_finish_non_zero, onnx_finish_compress, onnx_finish_unique, onnx_finish_nms;

// sequences.c
onnx_handler onnx_sequence_construct, onnx_sequence_length, onnx_sequence_at, onnx_sequence_insert,
    onnx_sequence_erase, onnx_concat_from_sequence, onnx_split_to_sequence, onnx_optional,
    onnx_has_element, onnx_optional_element;

// signal.c
onnx_handler onnx_cosine_window, onnx_dft, onnx_stft;
enum { ONNX_HANN, ONNX_HAMMING, ONNX_BLACKMAN };

#endif
