/// Between ONNX's quantization, whose scales are operands, and Tenon's, whose tensors carry them.
#ifndef TENON_ONNX_OPS_QUANTIZED_H
#define TENON_ONNX_OPS_QUANTIZED_H

#include "shapes.h"

/// What gives integers their real values.
typedef struct onnx_scaling {
    tn_dtype dtype;  ///< Of the integers.
    const tn_tensor* scale;
    const tn_tensor* zero_point;  ///< NULL for 0.
    int64_t axis;                 ///< What several scales run along; negative from the back.
    int64_t block_size;           ///< Not 0: each scale serves this many elements of the axis.
} onnx_scaling;

/// `x` with its scaling attached. NULL if a tensor cannot carry it: it is known only at run time,
/// goes by blocks, or has a scale that is not positive. `known`, unless NULL, is `x` with some
/// scaling attached already, and is returned if that is the same.
const tn_tensor* onnx_labelled(const onnx_call* call, const tn_tensor* x,
                               const onnx_scaling* scaling, const tn_tensor* known);
/// Writes the quantization that `scaling` gives a tensor of `x`'s shape. False likewise.
bool onnx_quantized_type(const onnx_call* call, const tn_tensor* x, const onnx_scaling* scaling,
                         tn_tensor* out_type);
bool onnx_same_quantization(const tn_tensor* a, const tn_tensor* b);
/// `x` with the quantization of `model`, if that has any, whose channels are now on `axis`.
const tn_tensor* onnx_labelled_as(const onnx_call* call, const tn_tensor* x, const tn_tensor* model,
                                  uint32_t axis);

/// False if `x` is quantized per channel along another axis.
static inline bool onnx_scaled_along(const tn_tensor* x, uint32_t axis) {
    return !x->channel_scales || x->channel_axis == (int32_t)axis;
}

/// The real values of the plain integers `x`, as `dtype`. `labelled` is what `onnx_labelled` gave.
const tn_tensor* onnx_dequantize(const onnx_call* call, const tn_tensor* x,
                                 const onnx_scaling* scaling, const tn_tensor* labelled,
                                 tn_dtype dtype);
/// The integers for the real `x`, divided in `precision`; with their quantization where possible.
const tn_tensor* onnx_quantize(const onnx_call* call, const tn_tensor* x,
                               const onnx_scaling* scaling, tn_dtype precision);

/// Adds a convolution or a matrix product. With a quantized `result_type`, the bias is brought to
/// the accumulator's scale. NULL, without an error, if the accumulator cannot hold it, or if the
/// call `replaces_floats` and the sum could overflow.
const tn_tensor* onnx_build_product(const onnx_call* call, tn_op op, const void* desc,
                                    const tn_tensor* x, const tn_tensor* weights,
                                    const tn_tensor* bias);

/// The real product of two matrices of 8-bit integers, plus `bias` unless that is NULL. Each is
/// given as its values, its scale and its zero point or NULL, which need not be constants.
const tn_tensor* onnx_real_product(const onnx_call* call, const tn_tensor* const a[3],
                                   const tn_tensor* const b[3], const tn_tensor* bias);

/// Runs the op of `call` on integers, to give `type`. `quantized` has an entry for each input: its
/// labelled integers, or NULL. Returns NULL, without an error, where the op has no such form.
const tn_tensor* onnx_run_on_integers(const onnx_call* call, const tn_tensor* const* quantized,
                                      const tn_tensor* type, onnx_bounds bounds);

#endif
