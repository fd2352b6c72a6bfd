#include "quantized.h"

#include <math.h>

static bool is_fixed(const onnx_scaling* scaling) {
    const tn_tensor* zero_point = scaling->zero_point;
    if (scaling->block_size || scaling->scale->rank > 1 || !tn_is_constant(scaling->scale)) {
        return false;
    }
    return !zero_point || tn_is_constant(zero_point);
}

static bool all_positive(onnx_floats scales) {
    for (size_t index = 0; index < scales.count; index++) {
        if (!isnormal(scales.at[index]) || scales.at[index] < 0) return false;
    }
    return scales.count > 0;
}

/// NULL if they are all 0.
static const int32_t* channel_zero_points(const onnx_call* call, onnx_ints given, size_t channels) {
    int32_t* zero_points = given.count ? onnx_scratch(call, channels, sizeof *zero_points) : NULL;
    bool any = false;
    for (size_t index = 0; zero_points && index < channels; index++) {
        zero_points[index] = (int32_t)given.at[given.count > 1 ? index : 0];
        any |= zero_points[index] != 0;
    }
    return any ? zero_points : NULL;
}

bool onnx_quantized_type(const onnx_call* call, const tn_tensor* x, const onnx_scaling* scaling,
                         tn_tensor* out_type) {
    const tn_dtype dtype = scaling->dtype;
    const bool is_integer = dtype == TN_U8 || dtype == TN_I8 || dtype == TN_I16 || dtype == TN_I32;
    const bool typed = is_integer && (!scaling->zero_point || scaling->zero_point->dtype == dtype);
    if (!onnx_require(call, typed, "quantized values and their zero point need one integer type") ||
        !is_fixed(scaling)) {
        return false;
    }
    const onnx_floats scales = onnx_floats_of(call, scaling->scale);
    const onnx_ints zero_points = onnx_ints_of(call, scaling->zero_point);
    if (!all_positive(scales) || (zero_points.count > 1 && zero_points.count != scales.count)) {
        return false;
    }
    *out_type = tn_tensor_of(dtype, x->rank, x->dims);
    if (scales.count == 1) {
        out_type->scale = scales.at[0];
        out_type->zero_point = zero_points.count ? (int32_t)zero_points.at[0] : 0;
        return onnx_ok(call);
    }
    const uint32_t axis = onnx_axis(call, scaling->axis, x->rank);
    out_type->channel_axis = (int32_t)axis;
    out_type->channel_scales = scales.at;
    out_type->channel_zero_points = channel_zero_points(call, zero_points, scales.count);
    return onnx_require(call, x->dims[axis] == (int64_t)scales.count,
                        "it has %zu scales for an axis of %lld", scales.count,
                        (long long)x->dims[axis]);
}

bool onnx_same_quantization(const tn_tensor* a, const tn_tensor* b) {
    return a->dtype == b->dtype && !a->channel_scales && !b->channel_scales &&
           a->scale == b->scale && a->zero_point == b->zero_point;
}

const tn_tensor* onnx_labelled(const onnx_call* call, const tn_tensor* x,
                               const onnx_scaling* scaling, const tn_tensor* known) {
    tn_tensor type;
    if (!onnx_quantized_type(call, x, scaling, &type)) return NULL;
    if (known && onnx_same_quantization(known, &type)) return known;
    return tn_build_relabel(call->builder, x, &type);
}

const tn_tensor* onnx_labelled_as(const onnx_call* call, const tn_tensor* x, const tn_tensor* model,
                                  uint32_t axis) {
    if (!tn_is_quantized(model)) return x;
    tn_tensor type = tn_tensor_of(model->dtype, x->rank, x->dims);
    type.scale = model->scale;
    type.zero_point = model->zero_point;
    type.channel_scales = model->channel_scales;
    type.channel_zero_points = model->channel_zero_points;
    if (type.channel_scales) type.channel_axis = (int32_t)axis;
    return tn_build_relabel(call->builder, x, &type);
}

/// A scale or a zero point as `dtype`, in a shape that broadcasts to `x`.
static const tn_tensor* spread_over(const onnx_call* call, const tn_tensor* parameter,
                                    const onnx_scaling* scaling, const tn_tensor* x,
                                    tn_dtype dtype) {
    tn_builder* builder = call->builder;
    parameter = tn_build_cast(builder, parameter, dtype);
    if (tn_tensor_count(parameter) == 1) return onnx_as_scalar(call, parameter);
    if (!scaling->block_size && parameter->rank == x->rank && x->rank > 1) return parameter;
    const uint32_t axis = onnx_axis(call, scaling->axis, x->rank);
    if (!scaling->block_size) return reader_along_axis(builder, parameter, axis, x->rank);
    onnx_require_size(call, "attribute \"block_size\"", scaling->block_size, 1);
    const tn_tensor* blocks = tn_build_binary_scalar(
        builder, TN_BINARY_DIV, onnx_ramp(call, x->dims[axis], 0, 1), (double)scaling->block_size);
    return tn_build_gather(builder, parameter, blocks, (int32_t)axis);
}

const tn_tensor* onnx_dequantize(const onnx_call* call, const tn_tensor* x,
                                 const onnx_scaling* scaling, const tn_tensor* labelled,
                                 tn_dtype dtype) {
    tn_builder* builder = call->builder;
    if (labelled) {
        const tn_tensor type = tn_tensor_of(dtype, 0, NULL);
        const tn_node node = tn_node_of(TN_OP_DEQUANTIZE, NULL, 1, &labelled);
        return tn_build_node(builder, &node, &type);
    }
    const tn_tensor* y = tn_build_cast(builder, x, TN_F32);
    if (scaling->zero_point) {
        y = tn_build_binary(builder, TN_BINARY_SUB, y,
                            spread_over(call, scaling->zero_point, scaling, x, TN_F32));
    }
    y = tn_build_binary(builder, TN_BINARY_MUL, y,
                        spread_over(call, scaling->scale, scaling, x, TN_F32));
    return tn_build_cast(builder, y, dtype);
}

const tn_tensor* onnx_quantize(const onnx_call* call, const tn_tensor* x,
                               const onnx_scaling* scaling, tn_dtype precision) {
    tn_builder* builder = call->builder;
    const tn_tensor* real = tn_build_cast(builder, x, precision);
    tn_tensor type;
    if (onnx_quantized_type(call, x, scaling, &type) && precision == TN_F32) {
        tn_node node = tn_node_of(TN_OP_QUANTIZE, NULL, 1, &real);
        node.rounding = TN_ROUNDING_FLOAT_EVEN;
        return tn_build_node(builder, &node, &type);
    }
    const tn_tensor* y = tn_build_binary(builder, TN_BINARY_DIV, real,
                                         spread_over(call, scaling->scale, scaling, x, precision));
    y = tn_build_unary(builder, TN_UNARY_ROUND, onnx_widen(call, y));
    if (scaling->zero_point) {
        y = tn_build_binary(builder, TN_BINARY_ADD, y,
                            spread_over(call, scaling->zero_point, scaling, x, TN_F32));
    }
    return tn_build_cast(builder, y, scaling->dtype);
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

/// The bias in steps of the accumulator. A plain i32 one is so already; a float one, which some
/// quantizers leave, is rounded to them.
static const tn_tensor* accumulator_bias(const onnx_call* call, const tn_tensor* bias,
                                         const tn_tensor* x, const tn_tensor* weights) {
    const int64_t count = bias->dims[0];
    if (bias->rank != 1 ||
        (weights->channel_scales && count != weights->dims[weights->channel_axis])) {
        return NULL;
    }
    if (bias->dtype == TN_I32 && !tn_is_quantized(bias)) return bias;
    if (has_accumulator_scale(bias, x, weights)) return reader_raw(call->builder, bias);
    if (!tn_is_constant(bias)) return NULL;
    if (tn_is_quantized(bias)) bias = onnx_dequantize(call, NULL, NULL, bias, TN_F32);
    const onnx_floats real = onnx_floats_of(call, bias);
    int32_t* steps = onnx_scratch(call, real.count, sizeof *steps);
    if (!steps || !onnx_ok(call)) return NULL;
    for (size_t channel = 0; channel < real.count; channel++) {
        const double step = (double)x->scale * tn_scale_at(weights, (int64_t)channel);
        const double rounded = nearbyint(real.at[channel] / step);
        // Half the accumulator's range is left for the products.
        if (!(fabs(rounded) < 0x1p30)) return NULL;
        steps[channel] = (int32_t)rounded;
    }
    return tn_build_constant(call->builder, TN_I32, 1, &count, steps);
}

const tn_tensor* onnx_build_product(const onnx_call* call, tn_op op, const void* desc,
                                    const tn_tensor* x, const tn_tensor* weights,
                                    const tn_tensor* bias) {
    const tn_tensor* inputs[] = {x, weights, bias};
    tn_node node = onnx_node_of(call, op, desc, bias ? 3 : 2, inputs);
    const tn_tensor* type = call->result_type;
    if (!type || !tn_is_quantized(type)) return tn_build_node(call->builder, &node, type);
    if (bias) inputs[2] = accumulator_bias(call, bias, x, weights);
    const int64_t count = weights->channel_scales ? weights->dims[weights->channel_axis] : 1;
    double* multipliers = onnx_scratch(call, count, sizeof *multipliers);
    if (!multipliers || (bias && !inputs[2])) return NULL;
    for (int64_t channel = 0; channel < count; channel++) {
        // In f32 and in this order, as ONNX Runtime does.
        multipliers[channel] = x->scale * tn_scale_at(weights, channel) / type->scale;
    }
    node.multipliers = multipliers;
    node.multiplier_count = (uint32_t)count;
    return tn_build_node(call->builder, &node, type);
}

static bool is_byte(const tn_tensor* x) {
    return x && (x->dtype == TN_U8 || x->dtype == TN_I8);
}

/// Whether the integer kernels take `x` as input `index` of an op with this form and result.
static bool fits(onnx_integer_form form, uint32_t index, const tn_tensor* x,
                 const tn_tensor* type) {
    if (!is_byte(x)) return false;
    if (form == ONNX_PRODUCT && index == 1) return true;
    if (form == ONNX_MOVING || form == ONNX_JOINING) return onnx_same_quantization(x, type);
    return !x->channel_scales && x->dtype == type->dtype;
}

const tn_tensor* onnx_run_on_integers(const onnx_call* call, const tn_tensor* const* quantized,
                                      const tn_tensor* type, onnx_bounds bounds) {
    const onnx_integer_form form = call->op->integer_form;
    const bool takes_clamp = form == ONNX_PRODUCT || form == ONNX_ARITHMETIC;
    if (form == ONNX_FLOAT_ONLY || !is_byte(type) || type->channel_scales ||
        (bounds.given && !takes_clamp)) {
        return NULL;
    }
    const uint32_t needed = form == ONNX_JOINING ? call->input_count : takes_clamp ? 2 : 1;
    for (uint32_t index = 0; index < needed; index++) {
        if (!fits(form, index, quantized[index], type)) return NULL;
    }
    onnx_call integer = *call;
    if (!onnx_renew_operands(&integer, call->input_count)) return NULL;
    for (uint32_t index = 0; index < call->input_count; index++) {
        const bool is_data = index < needed || form == ONNX_PRODUCT;
        integer.inputs[index] =
            is_data && quantized[index] ? quantized[index] : call->inputs[index];
    }
    integer.result_type = type;
    integer.bounds = bounds;
    return call->op->handler(&integer);
}
