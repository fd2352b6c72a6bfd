/// Integers of fewer than 8 bits. They are unpacked by constant folding, to a byte or more each.
#ifndef TENON_ONNX_OPS_PACKED_H
#define TENON_ONNX_OPS_PACKED_H

#include "format/tensor_data.h"

/// The codes in the u8 `bytes`, each less `offset`, as `dtype` along a new last axis. A byte holds
/// its first code in its lowest bits.
const tn_tensor* onnx_unpack_codes(tn_builder* builder, const tn_tensor* bytes,
                                   onnx_packing packing, int32_t offset, tn_dtype dtype);

/// The bytes of the prepared `initializer`, whose type is packed, as a vector of u8.
const tn_tensor* onnx_build_packed_bytes(tn_builder* builder, const Onnx__TensorProto* initializer);

/// The values of the prepared `initializer`, as i8 or u8 if its type is packed.
const tn_tensor* onnx_build_initializer(tn_builder* builder, const Onnx__TensorProto* initializer);

#endif
