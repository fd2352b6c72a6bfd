// Matrix products, and the quantized arithmetic that the convolutions share with them.
#include "blocks.h"
#include "builtins.h"

/// Whether 16-bit activations are summed in 32 bits, which TFLite then scales with more precision
/// than a sum in 64. The option quantized_bias_type decides that, and the bias's own type does not.
static bool has_narrow_sums(const tfl_op* op, const tn_tensor* x) {
    enum { CONV_2D_BIAS_TYPE = 6, BIAS_TYPE = 4 };
    const int32_t type = op->source.options_type;
    const bool has_option = type == OPTIONS_CONV_2D || type == OPTIONS_TRANSPOSE_CONV ||
                            type == OPTIONS_FULLY_CONNECTED;
    const int field = type == OPTIONS_CONV_2D ? CONV_2D_BIAS_TYPE : BIAS_TYPE;
    return x->dtype == TN_I16 && has_option && fb_byte(op->source.options, field) == TFL_TYPE_INT32;
}

/// The sums of `product` as `dtype`, with these operands in place of its own.
static const tn_tensor* sums_of(tn_builder* builder, const tn_node* product, tn_dtype dtype,
                                const tn_tensor* weights, const tn_tensor* bias) {
    const tn_tensor* inputs[] = {product->inputs[0], weights, bias};
    const tn_node plain = tn_node_of(product->op, product->desc, product->input_count, inputs);
    const tn_tensor type = tn_tensor_of(dtype, 0, NULL);
    return tn_build_node(builder, &plain, &type);
}

/// Tenon's integer products have 8-bit weights, so the two bytes of wider ones take one each.
static const tn_tensor* sums_by_byte(tfl_op* op, const tn_node* product) {
    tn_builder* builder = op->builder;
    const tn_tensor* weights = product->inputs[1];
    if (weights->zero_point || weights->channel_zero_points) {
        return tfl_refuse(op, "16-bit weights have a zero point");
    }
    weights = reader_raw(builder, weights);
    const tn_tensor* high = tn_build_cast(
        builder, tn_build_binary_scalar(builder, TN_BINARY_SHIFT_RIGHT, weights, 8), TN_I8);
    const tn_tensor* low = tn_build_cast(builder, weights, TN_U8);
    const tn_tensor* coarse = sums_of(builder, product, TN_I64, high, NULL);
    const tn_tensor* fine = sums_of(builder, product, TN_I64, low, tn_node_input(product, 2));
    return tn_build_binary(builder, TN_BINARY_ADD,
                           tn_build_binary_scalar(builder, TN_BINARY_MUL, coarse, 256), fine);
}

/// Adds `product` as nodes that give its sums, in 32 bits unless the weights have 16, and one that
/// has its multipliers and clamp.
static const tn_tensor* sum_then_rescale(tfl_op* op, tn_node product, const tn_tensor* y) {
    tn_builder* builder = op->builder;
    const tn_tensor* weights = product.inputs[1];
    const tn_tensor* sums = weights->dtype == TN_I16 ? sums_by_byte(op, &product)
                                                     : sums_of(builder, &product, TN_I32, weights,
                                                               tn_node_input(&product, 2));
    tn_node rescale = product;
    rescale.op = TN_OP_RESCALE;
    rescale.desc = NULL;
    rescale.input_count = 1;
    rescale.inputs = &sums;
    return tn_build_node(builder, &rescale, y);
}

const tn_tensor* tfl_accumulate(tfl_op* op, tn_node node, bool in_double) {
    const tn_tensor* x = node.inputs[0];
    const tn_tensor* weights = node.inputs[1];
    const tn_tensor y = tfl_output_type(op, 0);
    if (tn_dtype_is_float(x->dtype)) return tn_build_node(op->builder, &node, &y);
    if (!tfl_is_quantizable(y.dtype)) {
        return tfl_refuse(op, "an %s output from integers", tn_dtype_name(y.dtype));
    }
    if (x->scale == 0 || !tn_is_quantized(weights) || y.scale == 0) {
        return tfl_reject(op, "its integer input, weights and output each need a scale");
    }
    const int64_t count = weights->channel_scales ? weights->dims[weights->channel_axis] : 1;
    double* multipliers = tfl_allocate(op->emitter, count, sizeof *multipliers);
    for (int64_t channel = 0; multipliers && channel < count; channel++) {
        const double product = (double)x->scale * tn_scale_at(weights, channel);
        multipliers[channel] = (in_double ? product : (float)product) / y.scale;
    }
    node.multipliers = multipliers;
    node.multiplier_count = (uint32_t)count;
    if (has_narrow_sums(op, x) || weights->dtype == TN_I16) return sum_then_rescale(op, node, &y);
    return tn_build_node(op->builder, &node, &y);
}

const tn_tensor* tfl_bias_for(tfl_op* op, const tn_tensor* x, uint32_t index) {
    const tn_tensor* bias = tfl_optional_weights(op, x, index);
    if (!bias || bias->rank == 1) return bias;
    const tn_size count = tn_size_of(op->builder, bias);
    return tn_build_reshape(op->builder, bias, 1, &count);
}

/// Input 1 as the packed weights of a product of `x`, or NULL.
static const reader_block_matrix* packed_weights(tfl_op* op, const tn_tensor* x,
                                                 uint32_t depth_axis) {
    if (x->dtype != TN_F32 || tfl_output_type(op, 0).dtype != TN_F32) return NULL;
    return tfl_block_matrix(op->emitter, tfl_input_value(op, 1), depth_axis);
}

const tn_tensor* tfl_fully_connected(tfl_op* op) {
    enum { ACTIVATION, WEIGHTS_FORMAT, KEEP_NUM_DIMS, QUANT_SPEC = 5 };
    const fb_table options = op->source.options;
    if (fb_byte(options, WEIGHTS_FORMAT) != 0) {
        return tfl_refuse(op, "weights_format %d is not supported; only DEFAULT is",
                          fb_byte(options, WEIGHTS_FORMAT));
    }
    if (fb_byte(options, ACTIVATION) > TFL_ACTIVATION_RELU6) {
        return tfl_refuse(op, "fused_activation_function TANH or SIGN_BIT is not supported");
    }
    if (fb_list(options, QUANT_SPEC, 1).count) return tfl_refuse(op, "quant_spec is not supported");
    const tn_tensor* x = tfl_input(op, 0);
    const reader_block_matrix* packed = packed_weights(op, x, 1);
    const tn_tensor* weights = packed ? tfl_ranked_input(op, 1, 2) : tfl_weights_for(op, x, 1, 2);
    const int64_t depth = op->builder->guard(op->builder, weights->dims[1]);
    if (!fb_byte(options, KEEP_NUM_DIMS) && depth > 0 && (x->rank != 2 || x->dims[1] != depth)) {
        const tn_size rows = tn_size_quotient(op->builder, tn_size_of(op->builder, x), depth);
        x = tn_build_reshape(op->builder, x, 2, (tn_size[]){rows, depth});
    }
    const tn_tensor* inputs[] = {x, weights, tfl_bias_for(op, x, 2)};
    tn_node node = tn_node_of(TN_OP_FULLY_CONNECTED, NULL, 3, inputs);
    tfl_fuse_activation(op, ACTIVATION, &node);
    if (!packed) return tfl_accumulate(op, node, weights->channel_scales != NULL);
    const tn_tensor* y = reader_block_product(op->builder, x, packed, inputs[2]);
    return node.has_clamp ? tn_build_clamp(op->builder, y, node.clamp_min, node.clamp_max) : y;
}

const tn_tensor* tfl_batch_matmul(tfl_op* op) {
    enum { ADJ_X, ADJ_Y };
    const fb_table options = op->source.options;
    const tn_matmul_desc desc = {sizeof desc, fb_byte(options, ADJ_X) != 0,
                                 fb_byte(options, ADJ_Y) != 0};
    const tn_tensor* a = tfl_input(op, 0);
    const bool keeps_shape = !desc.transpose_a && a->rank >= tfl_input(op, 1)->rank;
    const reader_block_matrix* packed =
        keeps_shape ? packed_weights(op, a, desc.transpose_b) : NULL;
    if (packed) return reader_block_product(op->builder, a, packed, NULL);
    const tn_tensor* inputs[] = {a, tfl_weights_for(op, a, 1, TFL_ANY_RANK)};
    const tn_tensor* b = inputs[1];
    const tn_tensor y = tfl_output_type(op, 0);
    if (!tn_dtype_is_float(a->dtype) && !tfl_is_quantizable(y.dtype)) {
        // A wide result is the product of the stored integers, zero points and all.
        inputs[0] = reader_raw(op->builder, a);
        inputs[1] = reader_raw(op->builder, b);
        const tn_node node = tn_node_of(TN_OP_MATMUL, &desc, 2, inputs);
        return tn_build_node(op->builder, &node, &y);
    }
    if (b->dtype != TN_I16 || a->scale == 0 || b->scale == 0 || y.scale == 0) {
        return tfl_accumulate(op, tn_node_of(TN_OP_MATMUL, &desc, 2, inputs), false);
    }
    // Tenon's quantized product has 8-bit weights, so two 16-bit operands go through i64.
    const double multiplier = (double)(a->scale * b->scale) / y.scale;
    inputs[0] = tn_build_cast(op->builder, tfl_centred(op->builder, a), TN_I64);
    inputs[1] = tn_build_cast(op->builder, tfl_centred(op->builder, b), TN_I64);
    const tn_tensor* sums = tn_build_op(op->builder, TN_OP_MATMUL, &desc, 2, inputs);
    return tfl_rescale(op->builder, sums, multiplier, &y);
}
