#include <float.h>
#include <math.h>

#include "handlers.h"

static const tn_tensor* activate(const onnx_call* call, const tn_tensor* x, int32_t kind,
                                 float alpha, float beta) {
    const tn_activation_desc desc = {sizeof desc, kind, alpha, beta};
    return onnx_build(call, TN_OP_ACTIVATION, &desc, 1, &x);
}

static const tn_tensor* times(const onnx_call* call, const tn_tensor* x, double factor) {
    return factor == 1 ? x : tn_build_binary_scalar(call->builder, TN_BINARY_MUL, x, factor);
}

const tn_tensor* onnx_activation(onnx_call* call) {
    const int32_t kind = call->op->variant;
    float alpha = 0;
    float beta = 0;
    if (kind == TN_ACTIVATION_ELU) alpha = onnx_float(call, "alpha", 1);
    if (kind == TN_ACTIVATION_LEAKY_RELU) alpha = onnx_float(call, "alpha", 0.01F);
    if (kind == TN_ACTIVATION_HARD_SIGMOID) {
        alpha = onnx_float(call, "alpha", 0.2F);
        beta = onnx_float(call, "beta", 0.5F);
    }
    return activate(call, call->inputs[0], kind, alpha, beta);
}

static const tn_tensor* clamp(onnx_call* call, float min, float max) {
    call->bounds = (onnx_bounds){true, min, max};
    if (call->result_type) return onnx_build(call, TN_OP_CLAMP, NULL, 1, call->inputs);
    return tn_build_clamp(call->builder, call->inputs[0], min, max);
}

const tn_tensor* onnx_relu(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    if (tn_dtype_is_float(x->dtype) || tn_is_quantized(x)) return clamp(call, 0, INFINITY);
    return tn_build_binary_scalar(call->builder, TN_BINARY_MAX, x, 0);
}

static double largest_float(tn_dtype dtype) {
    switch (dtype) {
        case TN_F16: return 0x1.FFCp15;
        case TN_BF16: return 0x1.FEp127;
        case TN_F64: return DBL_MAX;
        default: return FLT_MAX;
    }
}

/// Clip's constant bound at input `index`, or in the attribute `name`. NaN bounds nothing.
static float fixed_bound(const onnx_call* call, uint32_t index, const char* name, float open) {
    const tn_tensor* given = call->inputs[index];
    const float bound = given ? (float)onnx_float_of(call, given) : onnx_float(call, name, open);
    return isnan(bound) ? copysignf(INFINITY, open) : bound;
}

/// `x` after a MAX or MIN with a bound that may be computed, and may be NaN.
static const tn_tensor* bounded(const onnx_call* call, int32_t kind, const tn_tensor* x,
                                const tn_tensor* bound) {
    tn_builder* builder = call->builder;
    bound = onnx_as_scalar(call, bound);
    if (tn_dtype_is_float(x->dtype)) {
        const double open = kind == TN_BINARY_MAX ? -INFINITY : INFINITY;
        bound = tn_build_select(builder, tn_build_compare(builder, TN_COMPARE_EQUAL, bound, bound),
                                bound, tn_build_scalar(builder, x->dtype, open));
    }
    return tn_build_binary(builder, kind, x, bound);
}

/// A float's bound that is left out is the type's largest finite value.
const tn_tensor* onnx_clip(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* x = call->inputs[0];
    const tn_tensor* low = call->inputs[1];
    const tn_tensor* high = call->inputs[2];
    const bool is_float = tn_dtype_is_float(x->dtype);
    const double open = largest_float(x->dtype);
    const bool fixed = (!low || tn_is_constant(low)) && (!high || tn_is_constant(high));
    // A clamp's bounds are f32, as are the attributes of the old opsets.
    if (fixed && is_float && (x->dtype != TN_F64 || call->opset < 11)) {
        const float min = fixed_bound(call, 1, "min", (float)-fmin(open, FLT_MAX));
        const float max = fixed_bound(call, 2, "max", (float)fmin(open, FLT_MAX));
        // Where the bounds cross, the upper one wins.
        return clamp(call, min > max ? max : min, max);
    }
    if (!onnx_require(call, call->opset >= 11, "before opset 11 it takes one float")) return NULL;
    if (is_float && !low) low = tn_build_scalar(builder, x->dtype, -open);
    if (is_float && !high) high = tn_build_scalar(builder, x->dtype, open);
    if (low) x = bounded(call, TN_BINARY_MAX, x, low);
    if (high) x = bounded(call, TN_BINARY_MIN, x, high);
    return x;
}

const tn_tensor* onnx_prelu(onnx_call* call) {
    // Until then, a slope of rank 1 ran along the channels.
    if (call->opset < 7) return onnx_refuse(call, "opsets before 7 are not supported");
    return tn_build_op(call->builder, TN_OP_PRELU, NULL, 2, call->inputs);
}

static const tn_tensor* gelu(const onnx_call* call, const tn_tensor* x) {
    const bool approximate = onnx_choice(call, "approximate", "none tanh");
    return activate(call, x, approximate ? TN_ACTIVATION_GELU_TANH : TN_ACTIVATION_GELU, 0, 0);
}

const tn_tensor* onnx_gelu(onnx_call* call) {
    return gelu(call, call->inputs[0]);
}

const tn_tensor* onnx_biased_gelu(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    if (call->inputs[1]) x = tn_build_binary(call->builder, TN_BINARY_ADD, x, call->inputs[1]);
    return activate(call, x, call->op->variant, 0, 0);
}

static const tn_tensor* swish(const onnx_call* call, const tn_tensor* x, float alpha) {
    if (alpha == 1) return activate(call, x, TN_ACTIVATION_SWISH, 0, 0);
    const tn_tensor* gate = tn_build_unary(call->builder, TN_UNARY_SIGMOID, times(call, x, alpha));
    return tn_build_binary(call->builder, TN_BINARY_MUL, x, gate);
}

const tn_tensor* onnx_swish(onnx_call* call) {
    const bool is_quick_gelu = call->op->variant;
    return swish(call, call->inputs[0], onnx_float(call, "alpha", is_quick_gelu ? 1.702F : 1));
}

const tn_tensor* onnx_gated(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const tn_tensor* gate = call->op->variant == ONNX_GELU
                                ? gelu(call, x)
                                : swish(call, x, onnx_float(call, "alpha", 1));
    const tn_tensor* value = call->inputs[1];
    return tn_build_binary(call->builder, TN_BINARY_MUL, gate, value);
}

const tn_tensor* onnx_selu(onnx_call* call) {
    const float alpha = onnx_float(call, "alpha", 1.67326319217681884765625F);
    const float gamma = onnx_float(call, "gamma", 1.05070102214813232421875F);
    const tn_tensor* x = call->inputs[0];
    return times(call, activate(call, x, TN_ACTIVATION_ELU, alpha, 0), gamma);
}

const tn_tensor* onnx_celu(onnx_call* call) {
    tn_builder* builder = call->builder;
    const float alpha = onnx_float(call, "alpha", 1);
    const tn_tensor* x = call->inputs[0];
    const tn_tensor* scaled = tn_build_binary_scalar(builder, TN_BINARY_DIV, x, alpha);
    const tn_tensor* curve = times(call, tn_build_unary(builder, TN_UNARY_EXPM1, scaled), alpha);
    const tn_tensor* positive = onnx_compare_scalar(call, TN_COMPARE_GREATER, x, 0);
    return tn_build_select(builder, positive, x, curve);
}

const tn_tensor* onnx_mish(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const tn_tensor* soft = activate(call, x, TN_ACTIVATION_SOFTPLUS, 0, 0);
    const tn_tensor* gate = tn_build_unary(call->builder, TN_UNARY_TANH, soft);
    return tn_build_binary(call->builder, TN_BINARY_MUL, x, gate);
}

const tn_tensor* onnx_softsign(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* x = call->inputs[0];
    const tn_tensor* magnitude = tn_build_unary(builder, TN_UNARY_ABS, x);
    const tn_tensor* divisor = tn_build_binary_scalar(builder, TN_BINARY_ADD, magnitude, 1);
    return tn_build_binary(builder, TN_BINARY_DIV, x, divisor);
}

const tn_tensor* onnx_thresholded_relu(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const tn_tensor* above =
        onnx_compare_scalar(call, TN_COMPARE_GREATER, x, onnx_float(call, "alpha", 1));
    return tn_build_select(call->builder, above, x, tn_build_scalar(call->builder, x->dtype, 0));
}

const tn_tensor* onnx_shrink(onnx_call* call) {
    tn_builder* builder = call->builder;
    const float bias = onnx_float(call, "bias", 0);
    const float lambda = onnx_float(call, "lambd", 0.5F);
    const tn_tensor* real = onnx_as_real(call, call->inputs[0]);
    // No float holds every 64-bit integer.
    const bool is_exact = tn_dtype_size(call->inputs[0]->dtype) == 8 && bias == floorf(bias);
    const tn_tensor* x = is_exact ? call->inputs[0] : real;
    const tn_tensor* upper =
        tn_build_select(builder, onnx_compare_scalar(call, TN_COMPARE_GREATER, real, lambda),
                        tn_build_binary_scalar(builder, TN_BINARY_SUB, x, bias),
                        tn_build_scalar(builder, x->dtype, 0));
    const tn_tensor* below = onnx_compare_scalar(call, TN_COMPARE_LESS, real, -lambda);
    const tn_tensor* lower = tn_build_binary_scalar(builder, TN_BINARY_ADD, x, bias);
    return onnx_convert(call, tn_build_select(builder, below, lower, upper),
                        call->inputs[0]->dtype);
}
