// Convolutions and matrix products on integers, whose bias and products share an i32 accumulator.
#include <math.h>

#include "quantized.h"

/// How far rounding may move a bias, in steps of the output. About this share of the results then
/// differ from the float graph's, by one step.
#define BIAS_TOLERANCE (1.0 / 16)

static int64_t scale_count(const tn_tensor* x) {
    return x->channel_scales ? x->dims[x->channel_axis] : 1;
}

/// The largest magnitude of an 8-bit value of `x` less its zero point.
static double reach_of(const tn_tensor* x) {
    const int32_t lowest = x->dtype == TN_U8 ? 0 : INT8_MIN;
    int32_t reach = 0;
    for (int64_t channel = 0; channel < scale_count(x); channel++) {
        const int32_t below = tn_zero_point_at(x, channel) - lowest;
        const int32_t each = below > INT8_MAX ? below : UINT8_MAX - below;
        if (each > reach) reach = each;
    }
    return reach;
}

/// The most products that one element of the result sums.
static tn_size depth_of(tn_builder* builder, tn_op op, const tn_tensor* x,
                        const tn_tensor* weights) {
    if (op == TN_OP_MATMUL) return tn_tensor_channels(x);
    return tn_size_of_axes(builder, weights, 1, op == TN_OP_DEPTHWISE_CONV2D ? 3 : weights->rank);
}

static bool has_accumulator_scale(const tn_tensor* bias, const tn_tensor* x,
                                  const tn_tensor* weights) {
    if (bias->dtype != TN_I32) return false;
    for (int64_t channel = 0; channel < bias->dims[0]; channel++) {
        const float scale = x->scale * tn_scale_at(weights, channel);
        const bool close = fabsf(tn_scale_at(bias, channel) - scale) <= 1e-6F * scale;
        if (!close || tn_zero_point_at(bias, channel) != 0) return false;
    }
    return true;
}

/// Whether the i32 `bias` is known to stay within `room` of 0.
static bool is_within(const onnx_call* call, const tn_tensor* bias, double room) {
    if (!tn_is_constant(bias)) return false;
    const int32_t* steps = call->builder->value(call->builder, bias);
    for (int64_t channel = 0; steps && channel < bias->dims[0]; channel++) {
        if (fabs((double)steps[channel]) > room) return false;
    }
    return steps != NULL;
}

/// A constant bias of floats or of another scale, rounded to the accumulator's steps. NULL if those
/// are too coarse for the output, or if it is more than `room` of them.
static const tn_tensor* rounded_bias(const onnx_call* call, const tn_tensor* bias,
                                     const tn_tensor* x, const tn_tensor* weights, double room) {
    if (tn_is_quantized(bias)) bias = onnx_dequantize(call, NULL, NULL, bias, TN_F32);
    const onnx_floats real = onnx_floats_of(call, bias);
    int32_t* steps = onnx_scratch(call, real.count, sizeof *steps);
    if (!steps || !onnx_ok(call)) return NULL;
    for (size_t channel = 0; channel < real.count; channel++) {
        const double step = (double)x->scale * tn_scale_at(weights, (int64_t)channel);
        const double rounded = nearbyint(real.at[channel] / step);
        const double error = fabs(rounded * step - real.at[channel]) / call->result_type->scale;
        if (!(fabs(rounded) <= room && error <= BIAS_TOLERANCE)) return NULL;
        steps[channel] = (int32_t)rounded;
    }
    return tn_build_constant(call->builder, TN_I32, 1, bias->dims, steps);
}

/// The bias in steps of the accumulator, where the products leave it `room`; or NULL.
static const tn_tensor* accumulator_bias(const onnx_call* call, const tn_tensor* bias,
                                         const tn_tensor* x, const tn_tensor* weights,
                                         double room) {
    call->builder->guard_tensor(call->builder, bias);
    if (bias->rank != 1 || (weights->channel_scales && bias->dims[0] != scale_count(weights))) {
        return NULL;
    }
    if (!has_accumulator_scale(bias, x, weights)) {
        return tn_is_constant(bias) ? rounded_bias(call, bias, x, weights, room) : NULL;
    }
    bias = reader_raw(call->builder, bias);
    return !call->replaces_floats || is_within(call, bias, room) ? bias : NULL;
}

/// What the accumulator is scaled by, for each of the weights' scales. NULL if f32 cannot hold one.
static const double* multipliers_of(const onnx_call* call, const tn_tensor* x,
                                    const tn_tensor* weights) {
    double* multipliers = onnx_scratch(call, scale_count(weights), sizeof *multipliers);
    for (int64_t channel = 0; multipliers && channel < scale_count(weights); channel++) {
        // In f32 and in this order, as ONNX Runtime does.
        const float multiplier =
            x->scale * tn_scale_at(weights, channel) / call->result_type->scale;
        if (!isfinite(multiplier)) return NULL;
        multipliers[channel] = multiplier;
    }
    return multipliers;
}

const tn_tensor* onnx_build_product(const onnx_call* call, tn_op op, const void* desc,
                                    const tn_tensor* x, const tn_tensor* weights,
                                    const tn_tensor* bias) {
    const tn_tensor* inputs[] = {x, weights, bias};
    tn_node node = onnx_node_of(call, op, desc, bias ? 3 : 2, inputs);
    const tn_tensor* type = call->result_type;
    if (!type || !tn_is_quantized(type)) return tn_build_node(call->builder, &node, type);
    // The worst case follows from shapes and types, so that no weight is read.
    tn_builder* builder = call->builder;
    const tn_size depth = depth_of(builder, op, x, weights);
    const double reach = reach_of(x) * reach_of(weights);
    if (call->replaces_floats && tn_size_is_less(builder, (int64_t)(INT32_MAX / reach), depth)) {
        return NULL;
    }
    if (bias) {
        const double room = INT32_MAX - (double)builder->guard(builder, depth) * reach;
        inputs[2] = accumulator_bias(call, bias, x, weights, room);
    }
    node.multipliers = multipliers_of(call, x, weights);
    node.multiplier_count = (uint32_t)scale_count(weights);
    if (!node.multipliers || (bias && !inputs[2])) return NULL;
    return tn_build_node(call->builder, &node, type);
}
