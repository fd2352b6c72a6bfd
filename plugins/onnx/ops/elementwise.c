#include <math.h>

#include "handlers.h"

const tn_tensor* onnx_unary(onnx_call* call) {
    const tn_unary_desc desc = {sizeof desc, call->op->variant};
    return onnx_build(call, TN_OP_UNARY, &desc, 1, call->inputs);
}

const tn_tensor* onnx_binary(onnx_call* call) {
    const tn_tensor* norm = onnx_spelled_out_norm(call);
    if (norm) return norm;
    const tn_binary_desc desc = {sizeof desc, call->op->variant};
    return onnx_build(call, TN_OP_BINARY, &desc, 2, call->inputs);
}

const tn_tensor* onnx_compare(onnx_call* call) {
    return tn_build_compare(call->builder, call->op->variant, call->inputs[0], call->inputs[1]);
}

const tn_tensor* onnx_where(onnx_call* call) {
    return tn_build_select(call->builder, call->inputs[0], call->inputs[1], call->inputs[2]);
}

static const tn_tensor* combine_inputs(const onnx_call* call, int32_t kind) {
    const tn_tensor* y = call->inputs[0];
    for (uint32_t index = 1; index < call->input_count; index++) {
        y = tn_build_binary(call->builder, kind, y, call->inputs[index]);
    }
    return y;
}

const tn_tensor* onnx_variadic(onnx_call* call) {
    return combine_inputs(call, call->op->variant);
}

const tn_tensor* onnx_mean(onnx_call* call) {
    const tn_tensor* sum = combine_inputs(call, TN_BINARY_ADD);
    return tn_build_binary_scalar(call->builder, TN_BINARY_DIV, sum, call->input_count);
}

const tn_tensor* onnx_mod(onnx_call* call) {
    const int32_t kind = onnx_int(call, "fmod", 0) ? TN_BINARY_MOD : TN_BINARY_FLOOR_MOD;
    return tn_build_binary(call->builder, kind, call->inputs[0], call->inputs[1]);
}

const tn_tensor* onnx_bit_shift(onnx_call* call) {
    if (!onnx_require(call, onnx_attribute(call, "direction", ONNX_ATTRIBUTE(STRING)),
                      "attribute \"direction\" is missing")) {
        return NULL;
    }
    const bool right = onnx_choice(call, "direction", "LEFT RIGHT");
    return tn_build_binary(call->builder, right ? TN_BINARY_SHIFT_RIGHT : TN_BINARY_SHIFT_LEFT,
                           call->inputs[0], call->inputs[1]);
}

static const tn_tensor* power_in(tn_builder* builder, tn_dtype dtype, const tn_tensor* base,
                                 const tn_tensor* exponent) {
    const tn_tensor* power =
        tn_build_binary(builder, TN_BINARY_POW, tn_build_cast(builder, base, dtype),
                        tn_build_cast(builder, exponent, dtype));
    return tn_build_cast(builder, power, base->dtype);
}

/// An integer to a float's power. Whole exponents are taken as integers: 7^9 does not fit an f32.
static const tn_tensor* power_of_integer(tn_builder* builder, const tn_tensor* base,
                                         const tn_tensor* exponent) {
    const tn_tensor* whole =
        tn_build_unary(builder, TN_UNARY_FLOOR, tn_build_clamp(builder, exponent, 0, INT16_MAX));
    return tn_build_select(builder, tn_build_compare(builder, TN_COMPARE_EQUAL, whole, exponent),
                           power_in(builder, TN_I64, base, whole),
                           power_in(builder, TN_F32, base, exponent));
}

/// Base and exponent may differ in type, and are then brought to one that holds both.
const tn_tensor* onnx_pow(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* base = call->inputs[0];
    const tn_tensor* exponent = call->inputs[1];
    if (onnx_is_scalar(call, exponent, 2) && exponent->rank <= base->rank) {
        return tn_build_binary(builder, TN_BINARY_MUL, base, base);
    }
    if (base->dtype == exponent->dtype) return power_in(builder, base->dtype, base, exponent);
    if (tn_dtype_is_float(base->dtype)) return power_in(builder, TN_F32, base, exponent);
    if (tn_dtype_is_float(exponent->dtype)) return power_of_integer(builder, base, exponent);
    return power_in(builder, TN_I64, base, exponent);
}

const tn_tensor* onnx_cast(onnx_call* call) {
    const tn_dtype dtype = call->inputs[1] ? call->inputs[1]->dtype : onnx_type(call, "to", 0);
    if (!onnx_require(call, dtype, "attribute \"to\" is missing")) return NULL;
    return onnx_convert(call, call->inputs[0], dtype);
}

const tn_tensor* onnx_bit_cast(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const tn_tensor type = tn_tensor_of(onnx_type(call, "to", 0), 0, NULL);
    if (!onnx_require(call, tn_dtype_size(type.dtype) == tn_dtype_size(x->dtype),
                      "attribute \"to\" must name a type as wide as %s", tn_dtype_name(x->dtype))) {
        return NULL;
    }
    if (type.dtype == TN_BOOL) return tn_build_cast(call->builder, x, TN_BOOL);
    return tn_build_relabel(call->builder, x, &type);
}

const tn_tensor* onnx_is_nan(onnx_call* call) {
    return tn_build_compare(call->builder, TN_COMPARE_NOT_EQUAL, call->inputs[0], call->inputs[0]);
}

const tn_tensor* onnx_is_inf(onnx_call* call) {
    const bool negative = onnx_int(call, "detect_negative", 1);
    const bool positive = onnx_int(call, "detect_positive", 1);
    const tn_tensor* x = call->inputs[0];
    if (!negative && !positive) return onnx_filled(call, TN_BOOL, 0, x->rank, x->dims);
    if (negative && positive) x = tn_build_unary(call->builder, TN_UNARY_ABS, x);
    return onnx_compare_scalar(call, TN_COMPARE_EQUAL, x, positive ? INFINITY : -INFINITY);
}

const tn_tensor* onnx_identity(onnx_call* call) {
    return call->inputs[0];
}

const tn_tensor* onnx_dropout(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    if (call->opset < 7) return onnx_refuse(call, "opsets before 7 are not supported");
    if (call->inputs[2] && onnx_int_of(call, call->inputs[2]) &&
        (!call->inputs[1] || onnx_float_of(call, call->inputs[1]) != 0)) {
        return onnx_refuse(call, "training_mode is not supported");
    }
    if (onnx_wants(call, 1)) {
        call->outputs[1] =
            onnx_filled(call, call->opset < 10 ? x->dtype : TN_BOOL, 1, x->rank, x->dims);
    }
    return x;
}
