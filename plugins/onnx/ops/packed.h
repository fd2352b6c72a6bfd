/// Integers of fewer than 8 bits. Constant folding unpacks and packs them.
#ifndef TENON_ONNX_OPS_PACKED_H
#define TENON_ONNX_OPS_PACKED_H

#include "format/tensor_data.h"

/// The codes in the u8 `bytes`, along a new last axis. A byte holds its first code in its lowest
/// bits.
const tn_tensor* onnx_unpack_codes(tn_builder* builder, const tn_tensor* bytes,
                                   onnx_packing packing);
/// As many of them as fill this shape.
const tn_tensor* onnx_unpack_tensor(tn_builder* builder, const tn_tensor* bytes,
                                    onnx_packing packing, uint32_t rank, const int64_t* dims);
/// The u8 matrix `codes`, with the neighbours along `axis` packed into bytes.
const tn_tensor* onnx_pack_codes(tn_builder* builder, const tn_tensor* codes, int32_t bits,
                                 uint32_t axis);

/// The bytes of the prepared `initializer`, as a vector of u8.
const tn_tensor* onnx_build_packed_bytes(tn_builder* builder, const Onnx__TensorProto* initializer);

/// The values of the prepared `initializer`, as i8 or u8 if its type is packed.
const tn_tensor* onnx_build_initializer(tn_builder* builder, const Onnx__TensorProto* initializer);

#endif
