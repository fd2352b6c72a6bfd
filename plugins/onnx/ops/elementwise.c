#include <math.h>

#include "float_sizes.h"
#include "handlers.h"
#include "narrow_types.h"

const tn_tensor* onnx_unary(onnx_call* call) {
    const tn_unary_desc desc = {sizeof desc, call->op->variant};
    return onnx_build(call, TN_OP_UNARY, &desc, 1, call->inputs);
}

/// The call's divisor. As in ONNX Runtime, an integer division by zero fails the run.
static const tn_tensor* checked_divisor(const onnx_call* call) {
    const tn_tensor* divisor = call->inputs[1];
    if (tn_dtype_is_float(divisor->dtype)) return divisor;
    const bool is_safe = tn_is_constant(divisor) && tn_tensor_count(divisor) == 1 &&
                         !onnx_is_scalar(call, divisor, 0);
    if (is_safe || tn_size_equals(call->builder, tn_size_of(call->builder, call->inputs[0]), 0)) {
        return divisor;
    }
    const tn_check_desc desc = {sizeof desc, TN_CHECK_DIVISOR};
    return tn_build_op(call->builder, TN_OP_CHECK, &desc, 1, &divisor);
}

const tn_tensor* onnx_binary(onnx_call* call) {
    const tn_binary_desc desc = {sizeof desc, call->op->variant};
    const tn_tensor* operands[] = {
        call->inputs[0], desc.kind == TN_BINARY_DIV ? checked_divisor(call) : call->inputs[1]};
    return onnx_build(call, TN_OP_BINARY, &desc, 2, operands);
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
    return tn_build_binary(call->builder, kind, call->inputs[0], checked_divisor(call));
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

/// An integer to a float's power. Whole exponents are taken as integers: 3^39 does not fit an f64.
static const tn_tensor* power_of_integer(const onnx_call* call, const tn_tensor* base,
                                         const tn_tensor* exponent) {
    tn_builder* builder = call->builder;
    const tn_tensor* whole =
        tn_build_unary(builder, TN_UNARY_FLOOR, tn_build_clamp(builder, exponent, 0, INT16_MAX));
    const tn_tensor* is_whole = tn_build_compare(builder, TN_COMPARE_EQUAL, whole, exponent);
    const tn_tensor* exact = power_in(builder, TN_I64, base, whole);
    if (onnx_is_scalar(call, is_whole, 1)) return exact;
    return tn_build_select(builder, is_whole, exact, power_in(builder, TN_F64, base, exponent));
}

/// A float to an integer's power. A float drops the last bit of a large one, which is the sign's.
static const tn_tensor* power_by_integer(const onnx_call* call, const tn_tensor* base,
                                         const tn_tensor* exponent) {
    tn_builder* builder = call->builder;
    if (tn_is_constant(exponent) && tn_tensor_count(exponent) == 1 &&
        fabs(onnx_float_of(call, exponent)) < 0x1p24) {
        return power_in(builder, base->dtype, base, exponent);
    }
    const tn_tensor* odd = tn_build_binary_scalar(builder, TN_BINARY_MOD, exponent, 2);
    const tn_tensor* even = tn_build_binary(builder, TN_BINARY_SUB, exponent, odd);
    return tn_build_binary(builder, TN_BINARY_MUL, power_in(builder, base->dtype, base, even),
                           power_in(builder, base->dtype, base, odd));
}

/// Base and exponent may differ in type. The result has the base's.
const tn_tensor* onnx_pow(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* base = call->inputs[0];
    const tn_tensor* exponent = call->inputs[1];
    if (onnx_is_scalar(call, exponent, 2) && exponent->rank <= base->rank) {
        return tn_build_binary(builder, TN_BINARY_MUL, base, base);
    }
    const bool real_base = tn_dtype_is_float(base->dtype);
    const bool real_exponent = tn_dtype_is_float(exponent->dtype);
    if (base->dtype == exponent->dtype || (real_base && real_exponent)) {
        return power_in(builder, base->dtype, base, exponent);
    }
    if (real_base) return power_by_integer(call, base, exponent);
    if (real_exponent) return power_of_integer(call, base, exponent);
    return power_in(builder, TN_I64, base, exponent);
}

/// The type through which a float becomes `dtype`. ONNX Runtime, like NumPy and PyTorch, converts
/// to a machine word and keeps its low bits, so that -1 gives 255 as u8.
static tn_dtype word_for(tn_dtype dtype) {
    if (dtype == TN_U32) return TN_I64;
    const bool is_narrow = dtype == TN_U8 || dtype == TN_I8 || dtype == TN_U16 || dtype == TN_I16;
    return is_narrow ? TN_I32 : dtype;
}

const tn_tensor* onnx_convert(const onnx_call* call, const tn_tensor* x, tn_dtype dtype) {
    const tn_dtype first = tn_dtype_is_float(x->dtype) ? word_for(dtype) : dtype;
    return tn_build_cast(call->builder, onnx_cast_halves(call, x, first), dtype);
}

const tn_tensor* onnx_cast(onnx_call* call) {
    const reader_packing packing =
        call->inputs[1] ? onnx_packing_of_input(call, 1) : onnx_packing_of(onnx_int(call, "to", 0));
    if (packing.bits) return onnx_cast_to_narrow(call, call->inputs[0], packing);
    const tn_dtype dtype = call->inputs[1] ? call->inputs[1]->dtype : onnx_type(call, "to", 0);
    if (!onnx_require(call, dtype, "attribute \"to\" is missing")) return NULL;
    const tn_tensor* x = call->inputs[0];
    const bool truncates = tn_dtype_is_float(x->dtype) && (dtype == TN_I32 || dtype == TN_I64);
    const tn_tensor* sizes = truncates ? onnx_truncated_sizes(call, 0) : NULL;
    return onnx_convert(call, sizes ? sizes : x, dtype);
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
    if (call->inputs[0] || !call->producers[0]) {
        return onnx_require_input(call, 0) ? call->inputs[0] : NULL;
    }
    call->sequence = call->producers[0]->sequence;
    return NULL;
}
