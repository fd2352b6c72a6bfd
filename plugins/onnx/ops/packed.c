#include "packed.h"

#include <tenon/build_ops.h>

enum { BYTE_VALUES = 256, MAX_CODES_PER_BYTE = 4 };

const tn_tensor* onnx_unpack_codes(tn_builder* builder, const tn_tensor* bytes,
                                   onnx_packing packing, int32_t offset, tn_dtype dtype) {
    const int32_t per_byte = 8 / packing.bits;
    const int32_t mask = (1 << packing.bits) - 1;
    const int32_t sign = -onnx_packed_min(packing);
    int32_t codes[BYTE_VALUES * MAX_CODES_PER_BYTE];
    for (int32_t i = 0; i < BYTE_VALUES * per_byte; i++) {
        const int32_t code = (i / per_byte) >> (i % per_byte * packing.bits) & mask;
        codes[i] = (code ^ sign) - sign - offset;
    }
    const tn_tensor* table =
        tn_build_constant(builder, TN_I32, 2, (int64_t[]){BYTE_VALUES, per_byte}, codes);
    return tn_build_gather(builder, tn_build_cast(builder, table, dtype),
                           tn_build_cast(builder, bytes, TN_I32), 0);
}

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
    const onnx_packing packing = onnx_packing_of(initializer->data_type);
    if (!packing.bits) return builder->constant(builder, &type, true);
    const tn_tensor* codes = onnx_unpack_codes(
        builder, onnx_build_packed_bytes(builder, initializer), packing, 0, packing.dtype);
    codes = tn_build_reshape(builder, codes, 1, (int64_t[]){tn_tensor_count(codes)});
    codes = tn_build_narrow(builder, codes, 0, 0, tn_tensor_count(&type));
    return tn_build_reshape(builder, codes, type.rank, type.dims);
}
