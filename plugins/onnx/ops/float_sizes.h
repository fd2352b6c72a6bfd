/// Sizes that a model computes through floats, as PyTorch exports `int(height * 0.5)`. Only integer
/// arithmetic stays symbolic in the core, so it is done again in integers where those agree.
#ifndef TENON_ONNX_OPS_FLOAT_SIZES_H
#define TENON_ONNX_OPS_FLOAT_SIZES_H

#include "call.h"

/// Whether input `index` is a few values that vary, and follow from shapes and constants alone.
bool onnx_is_from_shapes(const onnx_call* call, uint32_t index);

/// The float input `index` as i64, rounded toward zero. NULL, without an error, unless the integers
/// are sure to give the same.
const tn_tensor* onnx_truncated_sizes(const onnx_call* call, uint32_t index);
/// The same for an input that must hold whole numbers.
const tn_tensor* onnx_whole_sizes(const onnx_call* call, uint32_t index);

#endif
