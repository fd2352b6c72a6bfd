#include "op_table.h"

#include <stdlib.h>
#include <string.h>

#include "handlers.h"

#define N_BITS "K N accuracy_level bits block_size weight_prepacked"
#define BLOCKS "bits block_size gather_axis quantize_axis"
#define CONV "auto_pad dilations group kernel_shape pads strides"
#define CONV_TRANSPOSE CONV " output_padding output_shape"
#define POOL "auto_pad ceil_mode dilations kernel_shape pads strides"
#define AVERAGE POOL " count_include_pad"
#define REDUCE "axes keepdims noop_with_empty_axes"
#define NORM "axis epsilon stash_type"
#define SKIP "epsilon"
#define EMBED "epsilon mask_index_type"
#define HEADS "do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional"
#define PACKED_ATTENTION HEADS " qkv_hidden_sizes rotary_embedding_dim"
#define MULTI_HEAD "mask_filter_value num_heads scale unidirectional"
#define GROUP_QUERY                                                                            \
    "causal do_rotary k_norm_epsilon k_quant_type kv_cache_bit_width kv_num_heads "            \
    "local_window_size num_heads q_norm_epsilon qk_norm_epsilon qk_output rotary_interleaved " \
    "scale sliding_window_cache smooth_softmax softcap v_quant_type"
#define CONTRIB_ROTARY "interleaved is_packed_batching num_heads rotary_embedding_dim scale"
#define FUSED_CONV CONV " activation activation_params"
#define FUSED_GEMM \
    "activation activation_alpha activation_beta activation_gamma alpha beta transA transB"
#define LSTM RECURRENT " input_forget"
#define WINDOW "output_datatype periodic"
#define QUANTIZE "axis block_size output_dtype precision saturate"
#define FUSED_MATMUL "alpha transA transB transBatchA transBatchB"
#define RECURRENT "activation_alpha activation_beta activations clip direction hidden_size layout"
#define ATTENTION                                                                               \
    "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision " \
    "left_window_size right_window_size"
#define RESIZE                                                                     \
    "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside " \
    "extrapolation_value keep_aspect_ratio_policy mode nearest_mode"
#define SCAN                                                                       \
    "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes " \
    "scan_output_directions"
#define VALUES "value value_float value_floats value_int value_ints"
#define DEQUANTIZE "axis block_size output_dtype"
#define LINE "alpha beta"
#define QUANTIZED_AVERAGE AVERAGE " channels_last"
#define NORMAL "dtype mean scale seed"
#define UNIFORM "dtype high low seed"
#define DEFORM "dilations group kernel_shape offset_group pads strides"
#define ROI \
    "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale"
#define RMS TN_OP_RMS_NORM
#define EXACT .halves = ONNX_EXACT
#define DECLARED .halves = ONNX_DECLARED
/// The inputs whose elements are read while the graph is built.
#define AT(index) .value_inputs = (1 << (index))
#define AT_BOTH(a, b) .value_inputs = (1 << (a) | 1 << (b))
#define FROM(first, last) .value_inputs = ((2 << (last)) - (1 << (first)))
#define SHAPES .reads_only_shapes = true
#define THEN(name, count) .finish = onnx_finish_##name, .parts = (count)
#define SYM .takes_symbols = true
#define RANDOM .is_random = true

/// In the order of `strcmp`, one row a line: docs/reader-ops.md is generated from them.
static const onnx_op ops[] = {
    {"Abs", onnx_unary, TN_UNARY_ABS, 1, 1, "", ONNX_MAPPING, SYM},
    {"Acos", onnx_unary, TN_UNARY_ACOS, 1, 1, "", SYM},
    {"Acosh", onnx_unary, TN_UNARY_ACOSH, 1, 1, "", SYM},
    {"Add", onnx_binary, TN_BINARY_ADD, 2, 2, "", ONNX_ARITHMETIC, SYM},
    {"AffineGrid", onnx_affine_grid, 0, 2, 2, "align_corners", AT(1), SYM},
    {"And", onnx_binary, TN_BINARY_AND, 2, 2, "", SYM},
    {"ArgMax", onnx_arg_min_max, 1, 1, 1, "axis keepdims select_last_index", SYM},
    {"ArgMin", onnx_arg_min_max, 0, 1, 1, "axis keepdims select_last_index", SYM},
    {"Asin", onnx_unary, TN_UNARY_ASIN, 1, 1, "", SYM},
    {"Asinh", onnx_unary, TN_UNARY_ASINH, 1, 1, "", SYM},
    {"Atan", onnx_unary, TN_UNARY_ATAN, 1, 1, "", SYM},
    {"Atanh", onnx_unary, TN_UNARY_ATANH, 1, 1, "", SYM},
    {"Attention", onnx_attention, 0, 3, 7, ATTENTION, SYM},
    {"AveragePool", onnx_pool, TN_POOL_AVERAGE, 1, 1, AVERAGE, ONNX_MOVING, SYM},
    {"BatchNormalization", onnx_batch_norm, 0, 5, 5, "epsilon momentum spatial training_mode", SYM},
    {"Bernoulli", onnx_bernoulli, 0, 1, 1, "dtype seed", DECLARED, SYM, RANDOM},
    {"BitCast", onnx_bit_cast, 0, 1, 1, "to", DECLARED, SYM},
    {"BitShift", onnx_bit_shift, 0, 2, 2, "direction", SYM},
    {"BitwiseAnd", onnx_binary, TN_BINARY_AND, 2, 2, "", SYM},
    {"BitwiseNot", onnx_unary, TN_UNARY_NOT, 1, 1, "", SYM},
    {"BitwiseOr", onnx_binary, TN_BINARY_OR, 2, 2, "", SYM},
    {"BitwiseXor", onnx_binary, TN_BINARY_XOR, 2, 2, "", SYM},
    {"BlackmanWindow", onnx_cosine_window, ONNX_BLACKMAN, 1, 1, WINDOW, AT(0)},
    {"Cast", onnx_cast, 0, 1, 1, "to saturate round_mode", DECLARED, SYM},
    {"CastLike", onnx_cast, 0, 2, 2, "saturate round_mode", DECLARED, SYM},
    {"CausalConvWithState", onnx_causal_conv, 0, 2, 4, "activation dilation", SYM},
    {"Ceil", onnx_unary, TN_UNARY_CEIL, 1, 1, "", SYM},
    {"Celu", onnx_celu, 0, 1, 1, "alpha", SYM},
    {"CenterCropPad", onnx_center_crop_pad, 0, 2, 2, "axes", AT(1), SYM},
    {"Clip", onnx_clip, 0, 1, 3, "min max", EXACT, SYM},
    {"Col2Im", onnx_col2im, 0, 3, 3, "dilations pads strides", FROM(1, 2), SYM},
    {"Compress", onnx_compress, 0, 2, 2, "axis", EXACT, THEN(compress, 3), SYM},
    {"Concat", onnx_concat, 0, 1, ONNX_ANY, "axis", ONNX_JOINING, EXACT, SYM},
    {"ConcatFromSequence", onnx_concat_from_sequence, 0, 0, 1, "axis new_axis", SYM},
    {"Constant", onnx_constant, 0, 0, 0, VALUES, SYM},
    {"ConstantOfShape", onnx_constant_of_shape, 0, 1, 1, "value", AT(0), SYM},
    {"Conv", onnx_conv, 0, 2, 3, CONV, ONNX_PRODUCT, SYM},
    {"ConvInteger", onnx_conv_integer, 0, 2, 4, CONV, SYM},
    {"ConvTranspose", onnx_conv_transpose, 0, 2, 3, CONV_TRANSPOSE, ONNX_PRODUCT, SYM},
    {"Cos", onnx_unary, TN_UNARY_COS, 1, 1, "", SYM},
    {"Cosh", onnx_unary, TN_UNARY_COSH, 1, 1, "", SYM},
    {"CumProd", onnx_cumprod, 0, 2, 2, "exclusive reverse", AT(1), SYM},
    {"CumSum", onnx_cumsum, 0, 2, 2, "exclusive reverse", AT(1), SYM},
    {"DFT", onnx_dft, 0, 1, 3, "axis inverse onesided", FROM(1, 2), SYM},
    {"DeformConv", onnx_deform_conv, 0, 3, 5, DEFORM, SYM},
    {"DepthToSpace", onnx_depth, TN_OP_DEPTH_TO_SPACE, 1, 1, "blocksize mode", ONNX_MOVING, SYM},
    {"DequantizeLinear", onnx_dequantize_linear, 0, 2, 3, DEQUANTIZE, DECLARED, SYM},
    {"Div", onnx_binary, TN_BINARY_DIV, 2, 2, "", SYM},
    {"Dropout", onnx_dropout, 0, 1, 3, "ratio seed", EXACT, SYM, RANDOM},
    {"DynamicQuantizeLinear", onnx_dynamic_quantize_linear, 0, 1, 1, "", SYM},
    {"Einsum", onnx_einsum, 0, 1, ONNX_ANY, "equation", SYM},
    {"Elu", onnx_activation, TN_ACTIVATION_ELU, 1, 1, "alpha", ONNX_MAPPING, SYM},
    {"Equal", onnx_compare, TN_COMPARE_EQUAL, 2, 2, "", SYM},
    {"Erf", onnx_unary, TN_UNARY_ERF, 1, 1, "", ONNX_MAPPING, SYM},
    {"Exp", onnx_unary, TN_UNARY_EXP, 1, 1, "", ONNX_MAPPING, SYM},
    {"Expand", onnx_expand, 0, 2, 2, "", ONNX_MOVING, EXACT, AT(1), SYM},
    {"Expm1", onnx_unary, TN_UNARY_EXPM1, 1, 1, "", SYM},
    {"EyeLike", onnx_eye_like, 0, 1, 1, "dtype k", DECLARED, SYM},
    {"Flatten", onnx_flatten, 0, 1, 1, "axis", ONNX_MOVING, EXACT, SYM},
    {"Floor", onnx_unary, TN_UNARY_FLOOR, 1, 1, "", SYM},
    {"GRU", onnx_recurrent, ONNX_GRU, 3, 6, RECURRENT " linear_before_reset", AT(4), SYM},
    {"Gather", onnx_gather, TN_OP_GATHER, 2, 2, "axis", ONNX_MOVING, EXACT, SYM},
    {"GatherElements", onnx_gather, TN_OP_GATHER_ELEMENTS, 2, 2, "axis", EXACT, SYM},
    {"GatherND", onnx_gather, TN_OP_GATHER_ND, 2, 2, "batch_dims", EXACT, SYM},
    {"GeGLU", onnx_gated, ONNX_GELU, 2, 2, "approximate", SYM},
    {"Gelu", onnx_gelu, 0, 1, 1, "approximate", ONNX_MAPPING, SYM},
    {"Gemm", onnx_gemm, 0, 2, 3, "alpha beta transA transB", ONNX_PRODUCT, SYM},
    {"GlobalAveragePool", onnx_global_pool, TN_REDUCE_MEAN, 1, 1, "", ONNX_MAPPING, SYM},
    {"GlobalLpPool", onnx_global_lp_pool, 0, 1, 1, "p", SYM},
    {"GlobalMaxPool", onnx_global_pool, TN_REDUCE_MAX, 1, 1, "", ONNX_MOVING, SYM},
    {"Greater", onnx_compare, TN_COMPARE_GREATER, 2, 2, "", SYM},
    {"GreaterOrEqual", onnx_compare, TN_COMPARE_GREATER_EQUAL, 2, 2, "", SYM},
    {"GridSample", onnx_grid_sample, 0, 2, 2, "align_corners mode padding_mode", SYM},
    {"GroupNormalization", onnx_group_norm, 0, 3, 3, "epsilon num_groups stash_type", SYM},
    {"HammingWindow", onnx_cosine_window, ONNX_HAMMING, 1, 1, WINDOW " alpha beta", AT(0)},
    {"HannWindow", onnx_cosine_window, ONNX_HANN, 1, 1, WINDOW, AT(0)},
    {"HardSigmoid", onnx_activation, TN_ACTIVATION_HARD_SIGMOID, 1, 1, LINE, ONNX_MAPPING, SYM},
    {"HardSwish", onnx_activation, TN_ACTIVATION_HARD_SWISH, 1, 1, "", ONNX_MAPPING, SYM},
    {"Hardmax", onnx_softmax, TN_OP_ARG_MIN_MAX, 1, 1, "axis", SYM},
    {"Identity", onnx_identity, 0, 0, 1, "", ONNX_MOVING, EXACT, SYM},
    {"If", onnx_if, 0, 1, 1, "then_branch else_branch", SYM},
    {"InstanceNormalization", onnx_instance_norm, 0, 3, 3, "epsilon", SYM},
    {"IsInf", onnx_is_inf, 0, 1, 1, "detect_negative detect_positive", DECLARED, SYM},
    {"IsNaN", onnx_is_nan, 0, 1, 1, "", SYM},
    {"LRN", onnx_lrn, 0, 1, 1, "alpha beta bias size", SYM},
    {"LSTM", onnx_recurrent, ONNX_LSTM, 3, 8, LSTM, AT(4), SYM},
    {"LayerNormalization", onnx_layer_norm, TN_OP_LAYER_NORM, 2, 3, NORM, SYM},
    {"LeakyRelu", onnx_activation, TN_ACTIVATION_LEAKY_RELU, 1, 1, "alpha", ONNX_MAPPING, SYM},
    {"Less", onnx_compare, TN_COMPARE_LESS, 2, 2, "", SYM},
    {"LessOrEqual", onnx_compare, TN_COMPARE_LESS_EQUAL, 2, 2, "", SYM},
    {"Log", onnx_unary, TN_UNARY_LOG, 1, 1, "", SYM},
    {"Log1p", onnx_unary, TN_UNARY_LOG1P, 1, 1, "", SYM},
    {"LogSoftmax", onnx_softmax, TN_OP_LOG_SOFTMAX, 1, 1, "axis", SYM},
    {"Loop", NULL, ONNX_LOOP, 0, ONNX_ANY_OPTIONAL, "body", DECLARED, SYM},
    {"LpNormalization", onnx_lp_norm, 0, 1, 1, "axis p", SYM},
    {"LpPool", onnx_lp_pool, 0, 1, 1, POOL " p", SYM},
    {"MatMul", onnx_matmul, 0, 2, 2, "", ONNX_PRODUCT, SYM},
    {"MatMulInteger", onnx_matmul_integer, 0, 2, 4, "", SYM},
    {"Max", onnx_variadic, TN_BINARY_MAX, 1, ONNX_ANY, "", EXACT, SYM},
    {"MaxPool", onnx_pool, TN_POOL_MAX, 1, 1, POOL " storage_order", ONNX_MOVING, SYM},
    {"MaxUnpool", onnx_max_unpool, 0, 2, 3, "kernel_shape pads strides", AT(2), SYM},
    {"Mean", onnx_mean, 0, 1, ONNX_ANY, "", SYM},
    {"MeanVarianceNormalization", onnx_mean_variance_norm, 0, 1, 1, "axes epsilon", SYM},
    {"Min", onnx_variadic, TN_BINARY_MIN, 1, ONNX_ANY, "", EXACT, SYM},
    {"Mish", onnx_mish, 0, 1, 1, "", SYM},
    {"Mod", onnx_mod, 0, 2, 2, "fmod", EXACT, SYM},
    {"Mul", onnx_binary, TN_BINARY_MUL, 2, 2, "", ONNX_ARITHMETIC, SYM},
    {"Multinomial", onnx_multinomial, 0, 1, 1, "dtype sample_size seed", SYM, RANDOM},
    {"Neg", onnx_unary, TN_UNARY_NEG, 1, 1, "", ONNX_MAPPING, SYM},
    {"NegativeLogLikelihoodLoss", onnx_loss, 0, 2, 3, "ignore_index reduction", SYM},
    {"NonMaxSuppression", onnx_nms, 0, 2, 5, "center_point_box", AT(2), THEN(nms, 2), SYM},
    {"NonZero", onnx_non_zero, 0, 1, 1, "", DECLARED, THEN(non_zero, 4), SYM},
    {"Not", onnx_unary, TN_UNARY_NOT, 1, 1, "", SYM},
    {"OneHot", onnx_one_hot, 0, 3, 3, "axis", DECLARED, AT(1), SYM},
    {"Optional", onnx_optional, 0, 0, 1, "type", DECLARED, SYM},
    {"OptionalGetElement", onnx_optional_element, 0, 0, 1, "", DECLARED, SYM},
    {"OptionalHasElement", onnx_has_element, 0, 0, 1, "", DECLARED, SYM},
    {"Or", onnx_binary, TN_BINARY_OR, 2, 2, "", SYM},
    {"PRelu", onnx_prelu, 0, 2, 2, "", SYM},
    {"Pad", onnx_pad, 0, 1, 4, "mode pads value", AT_BOTH(1, 3), SYM},
    {"Pow", onnx_pow, 0, 2, 2, "", SYM},
    {"QLinearConv", onnx_qlinear_conv, 0, 8, 9, CONV, SYM},
    {"QLinearMatMul", onnx_qlinear_binary, 0, 8, 8, "", SYM},
    {"QuantizeLinear", onnx_quantize_linear, 0, 2, 3, QUANTIZE, DECLARED, SYM},
    {"RMSNormalization", onnx_layer_norm, TN_OP_RMS_NORM, 2, 2, NORM, SYM},
    {"RNN", onnx_recurrent, ONNX_RNN, 3, 6, RECURRENT, AT(4), SYM},
    {"RandomNormal", onnx_random, TN_RANDOM_NORMAL, 0, 0, NORMAL " shape", SYM, RANDOM},
    {"RandomNormalLike", onnx_random, TN_RANDOM_NORMAL, 1, 1, NORMAL, DECLARED, SYM, RANDOM},
    {"RandomUniform", onnx_random, TN_RANDOM_UNIFORM, 0, 0, UNIFORM " shape", SYM, RANDOM},
    {"RandomUniformLike", onnx_random, TN_RANDOM_UNIFORM, 1, 1, UNIFORM, DECLARED, SYM, RANDOM},
    {"Range", onnx_range, 0, 3, 3, "stash_type", FROM(0, 2), SYM},
    {"Reciprocal", onnx_unary, TN_UNARY_RECIPROCAL, 1, 1, "", SYM},
    {"ReduceL1", onnx_reduce, ONNX_REDUCE_L1, 1, 2, REDUCE, AT(1), SYM},
    {"ReduceL2", onnx_reduce, ONNX_REDUCE_L2, 1, 2, REDUCE, AT(1), SYM},
    {"ReduceLogSum", onnx_reduce, ONNX_REDUCE_LOG_SUM, 1, 2, REDUCE, AT(1), SYM},
    {"ReduceLogSumExp", onnx_reduce, ONNX_REDUCE_LOG_SUM_EXP, 1, 2, REDUCE, AT(1), SYM},
    {"ReduceMax", onnx_reduce, TN_REDUCE_MAX, 1, 2, REDUCE, ONNX_MOVING, AT(1), SYM},
    {"ReduceMean", onnx_reduce, TN_REDUCE_MEAN, 1, 2, REDUCE, ONNX_MAPPING, AT(1), SYM},
    {"ReduceMin", onnx_reduce, TN_REDUCE_MIN, 1, 2, REDUCE, ONNX_MOVING, AT(1), SYM},
    {"ReduceProd", onnx_reduce, TN_REDUCE_PRODUCT, 1, 2, REDUCE, AT(1), SYM},
    {"ReduceSum", onnx_reduce, TN_REDUCE_SUM, 1, 2, REDUCE, AT(1), SYM},
    {"ReduceSumSquare", onnx_reduce, ONNX_REDUCE_SUM_SQUARE, 1, 2, REDUCE, AT(1), SYM},
    {"Relu", onnx_relu, 0, 1, 1, "", ONNX_MOVING, SYM},
    {"Reshape", onnx_reshape, 0, 2, 2, "allowzero", ONNX_MOVING, EXACT, AT(1), SYM},
    {"Resize", onnx_resize, 0, 1, 4, RESIZE, ONNX_MOVING, FROM(1, 3), SYM},
    {"ReverseSequence", onnx_reverse_sequence, 0, 2, 2, "batch_axis time_axis", EXACT, SYM},
    {"RoiAlign", onnx_roi_align, 0, 3, 3, ROI, SYM},
    {"RotaryEmbedding", onnx_rotary, 0, 3, 4, "interleaved num_heads rotary_embedding_dim", SYM},
    {"Round", onnx_unary, TN_UNARY_ROUND, 1, 1, "", EXACT, SYM},
    {"STFT", onnx_stft, 0, 2, 4, "onesided", AT_BOTH(1, 3), SYM},
    {"Scan", NULL, ONNX_SCAN, 0, ONNX_ANY_OPTIONAL, SCAN, DECLARED, SYM},
    {"Scatter", onnx_scatter_elements, 0, 3, 3, "axis", EXACT, SYM},
    {"ScatterElements", onnx_scatter_elements, 0, 3, 3, "axis reduction", EXACT, SYM},
    {"ScatterND", onnx_scatter_nd, 0, 3, 3, "reduction", EXACT, SYM},
    {"Selu", onnx_selu, 0, 1, 1, "alpha gamma", SYM},
    {"SequenceAt", onnx_sequence_at, 0, 0, 2, "", AT(1), SYM},
    {"SequenceConstruct", onnx_sequence_construct, 0, 1, ONNX_ANY, "", DECLARED, SYM},
    {"SequenceEmpty", onnx_sequence_construct, 0, 0, 0, "dtype", SYM},
    {"SequenceErase", onnx_sequence_erase, 0, 0, 2, "", AT(1), SYM},
    {"SequenceInsert", onnx_sequence_insert, 0, 0, 3, "", DECLARED, AT(2), SYM},
    {"SequenceLength", onnx_sequence_length, 0, 0, 1, "", SHAPES, SYM},
    {"Shape", onnx_shape, 0, 1, 1, "start end", DECLARED, SHAPES, SYM},
    {"Shrink", onnx_shrink, 0, 1, 1, "bias lambd", SYM},
    {"Sigmoid", onnx_unary, TN_UNARY_SIGMOID, 1, 1, "", ONNX_MAPPING, SYM},
    {"Sign", onnx_unary, TN_UNARY_SIGN, 1, 1, "", EXACT, SYM},
    {"SimplifiedLayerNormalization", onnx_layer_norm, TN_OP_RMS_NORM, 2, 2, NORM, SYM},
    {"Sin", onnx_unary, TN_UNARY_SIN, 1, 1, "", SYM},
    {"Sinh", onnx_unary, TN_UNARY_SINH, 1, 1, "", SYM},
    {"Size", onnx_size, 0, 1, 1, "", DECLARED, SHAPES, SYM},
    {"Slice", onnx_slice, 0, 1, 5, "axes ends starts", ONNX_MOVING, EXACT, FROM(1, 4), SYM},
    {"Softmax", onnx_softmax, TN_OP_SOFTMAX, 1, 1, "axis", ONNX_MAPPING, SYM},
    {"SoftmaxCrossEntropyLoss", onnx_loss, 1, 2, 3, "ignore_index reduction", SYM},
    {"Softplus", onnx_activation, TN_ACTIVATION_SOFTPLUS, 1, 1, "", ONNX_MAPPING, SYM},
    {"Softsign", onnx_softsign, 0, 1, 1, "", SYM},
    {"SpaceToDepth", onnx_depth, TN_OP_SPACE_TO_DEPTH, 1, 1, "blocksize mode", ONNX_MOVING, SYM},
    {"Split", onnx_split, 0, 1, 2, "axis num_outputs split", EXACT, AT(1), SYM},
    {"SplitToSequence", onnx_split_to_sequence, 0, 1, 2, "axis keepdims", DECLARED, AT(1), SYM},
    {"Sqrt", onnx_unary, TN_UNARY_SQRT, 1, 1, "", SYM},
    {"Squeeze", onnx_squeeze, 0, 1, 2, "axes", ONNX_MOVING, EXACT, AT(1), SYM},
    {"Sub", onnx_binary, TN_BINARY_SUB, 2, 2, "", ONNX_ARITHMETIC, SYM},
    {"Sum", onnx_variadic, TN_BINARY_ADD, 1, ONNX_ANY, "", SYM},
    {"SwiGLU", onnx_gated, ONNX_SWISH, 2, 2, "alpha", SYM},
    {"Swish", onnx_swish, 0, 1, 1, "alpha", SYM},
    {"Tan", onnx_unary, TN_UNARY_TAN, 1, 1, "", SYM},
    {"Tanh", onnx_unary, TN_UNARY_TANH, 1, 1, "", ONNX_MAPPING, SYM},
    {"TensorScatter", onnx_tensor_scatter, 0, 2, 3, "axis mode", EXACT, SYM},
    {"ThresholdedRelu", onnx_thresholded_relu, 0, 1, 1, "alpha", SYM},
    {"Tile", onnx_tile, 0, 2, 2, "", ONNX_MOVING, AT(1), SYM},
    {"TopK", onnx_top_k, 0, 1, 2, "axis k largest sorted", AT(1), SYM},
    {"Transpose", onnx_transpose, 0, 1, 1, "perm", ONNX_MOVING, EXACT, SYM},
    {"Trilu", onnx_trilu, 0, 1, 2, "upper", SYM},
    {"Unique", onnx_unique, 0, 1, 1, "axis sorted", EXACT, THEN(unique, 5), SYM},
    {"Unsqueeze", onnx_unsqueeze, 0, 1, 2, "axes", ONNX_MOVING, EXACT, AT(1), SYM},
    {"Upsample", onnx_resize, 1, 1, 2, "mode scales", ONNX_MOVING, AT(1), SYM},
    {"Where", onnx_where, 0, 3, 3, "", SYM},
    {"Xor", onnx_binary, TN_BINARY_XOR, 2, 2, "", SYM},
    {"com.microsoft.Attention", onnx_packed_attention, 0, 2, 7, PACKED_ATTENTION, SYM},
    {"com.microsoft.BiasGelu", onnx_biased_gelu, TN_ACTIVATION_GELU, 2, 2, "", SYM},
    {"com.microsoft.DequantizeLinear", onnx_dequantize_linear, 0, 2, 3, "axis", DECLARED, SYM},
    {"com.microsoft.DynamicQuantizeLSTM", onnx_dynamic_quantize_lstm, ONNX_LSTM, 3, 12, LSTM, AT(4),
     SYM},
    {"com.microsoft.DynamicQuantizeMatMul", onnx_dynamic_quantize_matmul, 0, 3, 5, "", SYM},
    {"com.microsoft.EmbedLayerNormalization", onnx_embed_layer_norm, 0, 1, 9, EMBED, SYM},
    {"com.microsoft.FastGelu", onnx_biased_gelu, TN_ACTIVATION_GELU_TANH, 1, 2, "", SYM},
    {"com.microsoft.FusedConv", onnx_fused_conv, 0, 2, 4, FUSED_CONV, SYM},
    {"com.microsoft.FusedGemm", onnx_fused_gemm, 0, 2, 3, FUSED_GEMM, SYM},
    {"com.microsoft.FusedMatMul", onnx_fused_matmul, 0, 2, 2, FUSED_MATMUL, SYM},
    {"com.microsoft.GatherBlockQuantized", onnx_block_gather, 0, 3, 4, BLOCKS, DECLARED, SYM},
    {"com.microsoft.Gelu", onnx_gelu, 0, 1, 1, "", ONNX_MAPPING, SYM},
    {"com.microsoft.GroupQueryAttention", onnx_group_query_attention, 0, 1, 17, GROUP_QUERY,
     DECLARED, AT(6), SYM},
    {"com.microsoft.MatMulIntegerToFloat", onnx_matmul_integer_to_float, 0, 4, 7, "", SYM},
    {"com.microsoft.MatMulNBits", onnx_matmul_n_bits, 0, 3, 6, N_BITS, SYM},
    {"com.microsoft.MultiHeadAttention", onnx_multi_head_attention, 0, 1, 10, MULTI_HEAD, SYM},
    {"com.microsoft.NhwcMaxPool", onnx_nhwc_max_pool, TN_POOL_MAX, 1, 1, POOL, SYM},
    {"com.microsoft.QAttention", onnx_quantized_attention, 0, 5, 9, HEADS, SYM},
    {"com.microsoft.QEmbedLayerNormalization", onnx_embed_layer_norm, 1, 1, 18, "epsilon", SYM},
    {"com.microsoft.QGemm", onnx_qgemm, 0, 6, 9, "alpha transA transB", SYM},
    {"com.microsoft.QLinearAdd", onnx_qlinear_binary, 0, 2, 8, "", SYM},
    {"com.microsoft.QLinearAveragePool", onnx_qlinear_unary, 0, 2, 5, QUANTIZED_AVERAGE, SYM},
    {"com.microsoft.QLinearConcat", onnx_qlinear_concat, 0, 5, ONNX_ANY, "axis", SYM},
    {"com.microsoft.QLinearConv", onnx_qlinear_conv, 0, 8, 9, CONV " channels_last", SYM},
    {"com.microsoft.QLinearGlobalAveragePool", onnx_qlinear_unary, 0, 5, 5, "channels_last", SYM},
    {"com.microsoft.QLinearLeakyRelu", onnx_qlinear_unary, 0, 2, 5, "alpha", SYM},
    {"com.microsoft.QLinearMul", onnx_qlinear_binary, 0, 2, 8, "", SYM},
    {"com.microsoft.QLinearReduceMean", onnx_qlinear_unary, 0, 2, 5, "axes keepdims", SYM},
    {"com.microsoft.QLinearSigmoid", onnx_qlinear_unary, 0, 2, 5, "", SYM},
    {"com.microsoft.QLinearSoftmax", onnx_qlinear_unary, 0, 2, 5, "axis opset", SYM},
    {"com.microsoft.QLinearWhere", onnx_qlinear_where, 0, 9, 9, "", SYM},
    {"com.microsoft.QuantizeLinear", onnx_quantize_linear, 0, 2, 3, "axis", DECLARED, SYM},
    {"com.microsoft.QuickGelu", onnx_swish, 1, 1, 1, "alpha", SYM},
    {"com.microsoft.RotaryEmbedding", onnx_contrib_rotary, 0, 4, 4, CONTRIB_ROTARY, SYM},
    {"com.microsoft.SkipLayerNormalization", onnx_skip_norm, TN_OP_LAYER_NORM, 3, 5, SKIP, SYM},
    {"com.microsoft.SkipSimplifiedLayerNormalization", onnx_skip_norm, RMS, 3, 4, SKIP, SYM},
    {"com.microsoft.TransposeMatMul", onnx_fused_matmul, 0, 2, 2, "alpha transA transB", SYM},
};

static int compare_name(const void* name, const void* op) {
    return strcmp(name, ((const onnx_op*)op)->name);
}

const onnx_op* onnx_find_op(const char* name) {
    return bsearch(name, ops, TN_COUNT(ops), sizeof *ops, compare_name);
}
