/// f16 and bf16 values are computed in f32, and stay in f32 from node to node, as on ONNX Runtime's
/// CPU provider. Models that its converter wrote rely on that: their sums overflow f16.
///
/// A name always stands for a tensor of the type that the model gives it. Beside such a half, the
/// emitter keeps its f32 form. Each reader takes one of the two, and the core drops what is unread.
#ifndef TENON_ONNX_OPS_HALVES_H
#define TENON_ONNX_OPS_HALVES_H

#include "call.h"

static inline bool onnx_is_half(tn_dtype dtype) {
    return dtype == TN_F16 || dtype == TN_BF16;
}

/// The f32 result that the half `x` is the rounding of; or NULL.
const tn_tensor* onnx_unrounded(const onnx_call* call, const tn_tensor* x);
/// The reverse, if `y` is f32 and `dtype` a half's. Otherwise `y`.
const tn_tensor* onnx_as_half(const onnx_call* call, const tn_tensor* y, tn_dtype dtype);

/// `x` as f32 if it is a half, without its rounding where that is known. Otherwise `x`.
const tn_tensor* onnx_widen(const onnx_call* call, const tn_tensor* x);

/// Replaces the call's half inputs with their f32 forms, if its op wants those.
void onnx_widen_inputs(onnx_call* call);
/// The call's required input `index`, as a half if it only is that half widened. Weights that are
/// cut up first and then widened are never all in memory as f32.
const tn_tensor* onnx_weights_to_cut(const onnx_call* call, uint32_t index);
/// The call's output `index`, with the type that the model gives it.
const tn_tensor* onnx_declared_output(const onnx_call* call, uint32_t index);

/// The model's own Cast. One to f16 rounds, except for the arithmetic that reads it directly.
const tn_tensor* onnx_cast_halves(const onnx_call* call, const tn_tensor* x, tn_dtype dtype);

#endif
