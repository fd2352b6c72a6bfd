/// ONNX's element types, and the several ways in which a TensorProto holds its elements.
#ifndef TENON_ONNX_TENSOR_DATA_H
#define TENON_ONNX_TENSOR_DATA_H

#include "external_data.h"
#include "packed_weights.h"

/// Tenon's type for a TensorProto.DataType; 0 if it has none.
tn_dtype onnx_dtype(int64_t data_type);
reader_packing onnx_packing_of(int64_t data_type);
static inline int32_t reader_packed_min(reader_packing packing) {
    return packing.dtype == TN_I8 ? -(1 << (packing.bits - 1)) : 0;
}
static inline int32_t onnx_packed_max(reader_packing packing) {
    return reader_packed_min(packing) + (1 << packing.bits) - 1;
}

/// As `onnx_dtype`, but for a packed type it gives the type that holds each element in a byte.
static inline tn_dtype onnx_unpacked_dtype(int64_t data_type) {
    const reader_packing packing = onnx_packing_of(data_type);
    return packing.bits ? packing.dtype : onnx_dtype(data_type);
}

/// "float64" and so on.
const char* onnx_type_name(int64_t data_type);
/// NULL unless `info` declares a tensor.
const Onnx__TypeProto__Tensor* onnx_tensor_type(const Onnx__ValueInfoProto* info);

/// Checks a parsed tensor of a supported or packed type, and points its `raw_data` at its elements,
/// wherever they were stored. Call it once for each tensor.
tn_status onnx_prepare_tensor(Onnx__TensorProto* tensor, reader_arena* arena,
                              onnx_external_files* files, tn_message* why);
/// The type, shape, name and data of a prepared tensor. The data is for the builder's `constant`,
/// and cannot be read here.
tn_tensor onnx_tensor_of(const Onnx__TensorProto* tensor);

#endif
