/// Integers of fewer than 8 bits. Constant folding unpacks and packs them.
#ifndef TENON_ONNX_OPS_PACKED_H
#define TENON_ONNX_OPS_PACKED_H

#include "format/tensor_data.h"

/// The bytes of the prepared `initializer`, as a vector of u8.
const tn_tensor* onnx_build_packed_bytes(tn_builder* builder, const Onnx__TensorProto* initializer);

/// The values of the prepared `initializer`, as i8 or u8 if its type is packed.
const tn_tensor* onnx_build_initializer(tn_builder* builder, const Onnx__TensorProto* initializer);

#endif
