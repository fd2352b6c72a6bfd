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
    const bool is_integer =
        dtype == TN_U8 || dtype == TN_I8 || dtype == TN_U16 || dtype == TN_I16 || dtype == TN_I32;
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
    out_type->dims[axis] = call->builder->guard(call->builder, x->dims[axis]);
    out_type->channel_axis = (int32_t)axis;
    out_type->channel_scales = scales.at;
    out_type->channel_zero_points = channel_zero_points(call, zero_points, scales.count);
    return onnx_require(call, out_type->dims[axis] == (int64_t)scales.count,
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
    if (tn_size_equals(builder, tn_size_of(builder, parameter), 1))
        return onnx_as_scalar(call, parameter);
    if (!scaling->block_size && parameter->rank == x->rank && x->rank > 1) return parameter;
    const uint32_t axis = onnx_axis(call, scaling->axis, x->rank);
    if (!scaling->block_size) return reader_along_axis(builder, parameter, axis, x->rank);
    if (!onnx_require_size(call, "attribute \"block_size\"", scaling->block_size, 1)) return x;
    tn_tensor needed = tn_tensor_of(dtype, x->rank, x->dims);
    needed.dims[axis] = tn_size_quotient_up(builder, x->dims[axis], scaling->block_size);
    tn_tensor_text texts[2];
    onnx_require(call, tn_shapes_equal(builder, parameter, &needed),
                 "the scales or zero points are %s, where blocks of %lld need %s",
                 tn_tensor_describe(parameter, &texts[0]), (long long)scaling->block_size,
                 tn_tensor_describe(&needed, &texts[1]));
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
    onnx_guard_inputs(&integer);
    integer.result_type = type;
    integer.bounds = bounds;
    return call->op->handler(&integer);
}
