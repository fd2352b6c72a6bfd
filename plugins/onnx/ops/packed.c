#include "packed.h"

const tn_tensor* onnx_build_packed_bytes(tn_builder* builder,
                                         const Onnx__TensorProto* initializer) {
    const int64_t byte_count = (int64_t)initializer->raw_data.len;
    tn_tensor bytes = tn_tensor_of(TN_U8, 1, &byte_count);
    bytes.name = initializer->name;
    bytes.data = onnx_tensor_of(initializer).data;
    return builder->constant(builder, &bytes, true);
}

const tn_tensor* onnx_build_initializer(tn_builder* builder, const Onnx__TensorProto* initializer) {
    const tn_tensor type = onnx_tensor_of(initializer);
    const reader_packing packing = onnx_packing_of(initializer->data_type);
    if (!packing.bits) return builder->constant(builder, &type, true);
    return reader_unpack_tensor(builder, onnx_build_packed_bytes(builder, initializer), packing,
                                type.rank, type.dims);
}
