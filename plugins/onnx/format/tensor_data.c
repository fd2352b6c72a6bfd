#include "tensor_data.h"

#include <tenon/build_ops.h>

#include "wire.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are used as the file has them");

/// By TensorProto.DataType.
static const struct {
    const char* name;
    tn_dtype dtype;
    reader_packing packing;
} types[] = {
    {"undefined"},
    {"float32", TN_F32},
    {"uint8", TN_U8},
    {"int8", TN_I8},
    {"uint16", TN_U16},
    {"int16", TN_I16},
    {"int32", TN_I32},
    {"int64", TN_I64},
    {"string"},
    {"bool", TN_BOOL},
    {"float16", TN_F16},
    {"float64", TN_F64},
    {"uint32", TN_U32},
    {"uint64", TN_U64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", TN_BF16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4", .packing = {4, TN_U8}},
    {"int4", .packing = {4, TN_I8}},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2", .packing = {2, TN_U8}},
    {"int2", .packing = {2, TN_I8}},
    {"float6e2m3"},
    {"float6e3m2"},
};

tn_dtype onnx_dtype(int64_t data_type) {
    return (uint64_t)data_type < TN_COUNT(types) ? types[data_type].dtype : 0;
}

reader_packing onnx_packing_of(int64_t data_type) {
    return (uint64_t)data_type < TN_COUNT(types) ? types[data_type].packing : (reader_packing){0};
}

const char* onnx_type_name(int64_t data_type) {
    return (uint64_t)data_type < TN_COUNT(types) ? types[data_type].name : "unknown";
}

static tn_status measure(const Onnx__TensorProto* tensor, size_t element_size, size_t* out_bytes,
                         tn_message* why) {
    const char* name = onnx_text(tensor->name);
    if (tensor->n_dims > TN_MAX_RANK) {
        return tn_decline(why, "tensor \"%s\" has rank %zu; at most %d is supported", name,
                          tensor->n_dims, TN_MAX_RANK);
    }
    if (tensor->segment) return tn_decline(why, "tensor \"%s\" is stored in segments", name);
    *out_bytes = element_size;
    for (size_t axis = 0; axis < tensor->n_dims; axis++) {
        const int64_t size = tensor->dims[axis];
        if (size < 0 || __builtin_mul_overflow(*out_bytes, size, out_bytes)) {
            return tn_fail(why, TN_INVALID, "tensor \"%s\" has an impossible shape", name);
        }
    }
    return TN_OK;
}

/// Elements may lie in a field of wider integers. They are closed up where they are.
static ProtobufCBinaryData narrow_in_place(void* field, size_t count, size_t field_size,
                                           size_t element_size) {
    uint8_t* bytes = field;
    for (size_t index = 0; index < count; index++) {
        memmove(bytes + index * element_size, bytes + index * field_size, element_size);
    }
    return (ProtobufCBinaryData){count * element_size, bytes};
}

static ProtobufCBinaryData stored_bytes(Onnx__TensorProto* tensor, tn_dtype dtype) {
    if (tensor->has_raw_data) return onnx_bytes_in_file(tensor);
    if (dtype == TN_F32) {
        return (ProtobufCBinaryData){tensor->n_float_data * 4, (uint8_t*)tensor->float_data};
    }
    if (dtype == TN_I64) {
        return (ProtobufCBinaryData){tensor->n_int64_data * 8, (uint8_t*)tensor->int64_data};
    }
    if (dtype == TN_F64) {
        return (ProtobufCBinaryData){tensor->n_double_data * 8, (uint8_t*)tensor->double_data};
    }
    const size_t size = tn_dtype_size(dtype);
    if (dtype == TN_U32 || dtype == TN_U64) {
        return narrow_in_place(tensor->uint64_data, tensor->n_uint64_data, 8, size);
    }
    return narrow_in_place(tensor->int32_data, tensor->n_int32_data, 4, size);
}

tn_status onnx_prepare_tensor(Onnx__TensorProto* tensor, reader_arena* arena,
                              onnx_external_files* files, tn_message* why) {
    const char* name = onnx_text(tensor->name);
    const reader_packing packing = onnx_packing_of(tensor->data_type);
    const tn_dtype dtype = packing.bits ? TN_U8 : onnx_dtype(tensor->data_type);
    size_t size = 0;
    TN_TRY(measure(tensor, tn_dtype_size(dtype), &size, why));
    if (packing.bits && size) size = (size - 1) / (size_t)(8 / packing.bits) + 1;
    if (tensor->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL) {
        const uint8_t* data = NULL;
        TN_TRY(onnx_locate_external(files, arena, tensor, size, &data, why));
        tensor->raw_data = (ProtobufCBinaryData){size, (uint8_t*)data};
    } else {
        tensor->raw_data = stored_bytes(tensor, dtype);
    }
    if (tensor->raw_data.len != size) {
        return tn_fail(why, TN_INVALID, "tensor \"%s\" holds %zu bytes, but its shape needs %zu",
                       name, tensor->raw_data.len, size);
    }
    if (dtype != TN_BOOL) return TN_OK;
    tn_model_files* reading = files->model->files;
    TN_TRY(reading->fetch(reading, tensor->raw_data.data, size, why));
    for (size_t index = 0; index < size; index++) {
        if (tensor->raw_data.data[index] > 1) {
            return tn_fail(why, TN_INVALID, "tensor \"%s\" has a bool that is not 0 or 1", name);
        }
    }
    return TN_OK;
}

tn_tensor onnx_tensor_of(const Onnx__TensorProto* tensor) {
    tn_tensor value = tn_tensor_of(onnx_dtype(tensor->data_type), tensor->n_dims, tensor->dims);
    value.name = tensor->name;
    value.data = tensor->raw_data.len ? (const void*)tensor->raw_data.data : "";
    return value;
}

const Onnx__TypeProto__Tensor* onnx_tensor_type(const Onnx__ValueInfoProto* info) {
    const bool is_tensor =
        info->type && info->type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    return is_tensor ? info->type->tensor_type : NULL;
}
