/// The ops that this reader defines.
#ifndef TFLITE_BUILTINS_H
#define TFLITE_BUILTINS_H

#include "operands.h"

/// Adds the nodes of one operator. Returns the value of its first output, or NULL if it has set its
/// outputs itself or has failed.
typedef const tn_tensor* tfl_emit_op(tfl_op* op);

typedef struct tfl_builtin {
    int32_t code;  ///< The schema's BuiltinOperator.
    const char* name;
    tfl_emit_op* emit;
    int32_t options;  ///< An OPTIONS_ value: the type of the options that `emit` reads.
    int16_t kind;     ///< Tells apart the ops that share an `emit`.
    /// Whether `emit`, and all that it calls, follows <tenon/sizes.h>. If not, it sees only
    /// numbers.
    bool takes_symbols;
} tfl_builtin;

/// The kind of the first SELECT, where a vector as the condition chooses along the first axis.
enum { TFL_SELECT_ROWS = 1 };
/// The kind of the non-maximum suppression that can lower scores.
enum { TFL_SOFT = 1 };
/// The kinds of the ops that make real numbers of complex ones.
enum { TFL_REAL_PART, TFL_IMAGINARY_PART, TFL_MAGNITUDE };

/// The row of the operator's op; NULL for one that is not defined here. Options of another type
/// than the row's are taken out of `source`, since TFLite reads them as absent.
const tfl_builtin* tfl_find_builtin(tfl_operator* source);
/// "CONV_2D", or a custom op's own name; "" for a code that is newer than this reader.
const char* tfl_op_name(const tfl_operator* source);

// activation.c
tfl_emit_op tfl_unary;
tfl_emit_op tfl_activation;
tfl_emit_op tfl_relu;
tfl_emit_op tfl_prelu;
/// One part `x` of a concatenation, with the quantization of the op's output `y`.
const tn_tensor* tfl_requantize_part(tfl_op* op, const tn_tensor* x, const tn_tensor* y);

// control.c
tfl_emit_op tfl_if;
tfl_emit_op tfl_composite;
tfl_emit_op tfl_while;
tfl_emit_op tfl_call_once;
tfl_emit_op tfl_var_handle;
tfl_emit_op tfl_read_variable;
tfl_emit_op tfl_assign_variable;
/// What `subgraph` assigns becomes the variables' initial values.
void tfl_initialise(tfl_op* op, int64_t subgraph);

// conversion.c
tfl_emit_op tfl_cast;
tfl_emit_op tfl_bitcast;
tfl_emit_op tfl_quantize;
tfl_emit_op tfl_dequantize;
tfl_emit_op tfl_fake_quant;

// convolution.c
tfl_emit_op tfl_convolution;
tfl_emit_op tfl_transpose_conv;
tfl_emit_op tfl_mediapipe_transpose_conv;
tfl_emit_op tfl_transpose_conv_3d;
tfl_emit_op tfl_pool;

// custom.c
tfl_emit_op tfl_detection_post_process;
tfl_emit_op tfl_plugin_op;

// elementwise.c
tfl_emit_op tfl_binary;
tfl_emit_op tfl_bitwise;
tfl_emit_op tfl_max_min;
tfl_emit_op tfl_stablehlo_max_min;
tfl_emit_op tfl_floor_division;
tfl_emit_op tfl_add_n;
tfl_emit_op tfl_compare;
tfl_emit_op tfl_select;
tfl_emit_op tfl_bucketize;
/// The product of two quantized tensors as the op's output, with the clamp of `clamp`. The three
/// types may differ.
const tn_tensor* tfl_quantized_product(tfl_op* op, const tn_tensor* a, const tn_tensor* b,
                                       const tn_node* clamp);

// indexing.c
tfl_emit_op tfl_gather;
tfl_emit_op tfl_embedding_lookup;
tfl_emit_op tfl_one_hot;
tfl_emit_op tfl_scatter_nd;
tfl_emit_op tfl_sparse_to_dense;
tfl_emit_op tfl_segment_sum, tfl_count_segments, tfl_finish_segment_sum;
tfl_emit_op tfl_unsorted_segment;
tfl_emit_op tfl_reverse_sequence;
tfl_emit_op tfl_matrix_diag;
tfl_emit_op tfl_matrix_set_diag;
tfl_emit_op tfl_dynamic_update_slice;
/// Square matrices with the last axis of `diagonal` on their diagonals, and zeros elsewhere.
const tn_tensor* tfl_diagonal_matrix(tfl_op* op, const tn_tensor* diagonal);

// matrix.c
tfl_emit_op tfl_fully_connected;
tfl_emit_op tfl_batch_matmul;
/// Adds a node whose first two inputs are multiplied and summed. TFLite's per-channel kernels
/// derive a multiplier all in double; the others round the product of the two scales to f32 first.
const tn_tensor* tfl_accumulate(tfl_op* op, tn_node node, bool in_double);
/// Input `index` as the bias of a product of `x`; NULL if it is absent.
const tn_tensor* tfl_bias_for(tfl_op* op, const tn_tensor* x, uint32_t index);

// movement.c
tfl_emit_op tfl_transpose;
tfl_emit_op tfl_tile;
tfl_emit_op tfl_reverse;
tfl_emit_op tfl_concatenation;
tfl_emit_op tfl_pack;
tfl_emit_op tfl_split;
tfl_emit_op tfl_split_v;
tfl_emit_op tfl_unpack;
tfl_emit_op tfl_pad;
tfl_emit_op tfl_dilate;
tfl_emit_op tfl_depth_space;
tfl_emit_op tfl_batch_space;

// odml.c
tfl_emit_op tfl_attention;
tfl_emit_op tfl_update_kv_cache;
tfl_emit_op tfl_update_external_kv_cache;
/// The variable in which odml.update_kv_cache keeps its keys, or else its values. NULL on failure.
tfl_variable* tfl_kv_cache(tfl_op* op, bool holds_values);
/// Whether a composite has the name of one for `tfl_attention`.
bool tfl_is_named_attention(const tfl_operator* source);
/// Whether the composite `op` is one for `tfl_attention`.
bool tfl_is_attention_composite(tfl_op* op);
/// `cache` with `rows` written along `axis` from `start` on, which is one integer of rank 1.
const tn_tensor* tfl_update_cache(tn_builder* builder, const tn_tensor* cache,
                                  const tn_tensor* rows, int32_t axis, const tn_tensor* start);

// random.c
tfl_emit_op tfl_random;
tfl_emit_op tfl_multinomial;

// recurrent.c
tfl_emit_op tfl_lstm;
tfl_emit_op tfl_sequence_lstm;
tfl_emit_op tfl_bidirectional_lstm;
tfl_emit_op tfl_rnn;
tfl_emit_op tfl_sequence_rnn;
tfl_emit_op tfl_bidirectional_rnn;
tfl_emit_op tfl_svdf;

// reduction.c
tfl_emit_op tfl_reduce;
tfl_emit_op tfl_arg_min_max;
tfl_emit_op tfl_cumsum;
tfl_emit_op tfl_top_k;
tfl_emit_op tfl_softmax;
tfl_emit_op tfl_l2_normalization;
tfl_emit_op tfl_local_response_normalization;

// resize.c
tfl_emit_op tfl_resize;

// selection.c
tfl_emit_op tfl_where, tfl_count_where, tfl_finish_where;
tfl_emit_op tfl_unique, tfl_count_unique, tfl_finish_unique;
tfl_emit_op tfl_non_max_suppression;

// shapes.c
tfl_emit_op tfl_identity;
tfl_emit_op tfl_reshape;
tfl_emit_op tfl_squeeze;
tfl_emit_op tfl_expand_dims;
tfl_emit_op tfl_shape_or_rank;
tfl_emit_op tfl_broadcast_to;
tfl_emit_op tfl_broadcast_args;
tfl_emit_op tfl_fill;
tfl_emit_op tfl_zeros_like;
tfl_emit_op tfl_range;
/// The halves of a RANGE of floats.
tfl_emit_op tfl_count_range, tfl_finish_range;

// slicing.c
tfl_emit_op tfl_slice;
tfl_emit_op tfl_strided_slice;

// spectrum.c
tfl_emit_op tfl_rfft2d;
tfl_emit_op tfl_complex_part;
/// The f32 real parts of complex `pairs`, and the complex numbers that have only those.
const tn_tensor* tfl_real_part(tn_builder* builder, const tn_tensor* pairs);
const tn_tensor* tfl_as_complex(tn_builder* builder, const tn_tensor* real);
/// Whether the op, which may be NULL, works on COMPLEX64 tensors.
bool tfl_takes_complex(const tfl_builtin* builtin);

#endif
