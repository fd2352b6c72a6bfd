#include "file.h"

#include <string.h>
#include <tenon/numerics/quantize.h>

/// The schema's TensorType, in order. A `dtype` of 0 has no counterpart in Tenon.
/// spectrum.c says why a complex number is an i64.
static const struct element_type {
    const char* name;
    tn_dtype dtype;
    int packed_bits;
} element_types[] = {
    {"FLOAT32", TN_F32},   {"FLOAT16", TN_F16}, {"INT32", TN_I32},     {"UINT8", TN_U8},
    {"INT64", TN_I64},     {"STRING"},          {"BOOL", TN_BOOL},     {"INT16", TN_I16},
    {"COMPLEX64", TN_I64}, {"INT8", TN_I8},     {"FLOAT64", TN_F64},   {"COMPLEX128"},
    {"UINT64", TN_U64},    {"RESOURCE"},        {"VARIANT"},           {"UINT32", TN_U32},
    {"UINT16", TN_U16},    {"INT4", TN_I8, 4},  {"BFLOAT16", TN_BF16}, {"INT2", TN_I8, 2},
    {"UINT4", TN_U8, 4},   {"FLOAT8_E4M3FN"},   {"FLOAT8_E5M2"},
};

/// How many fields the options of the supported ops have. Those that are not here have none.
static const uint8_t option_field_counts[] = {
    [OPTIONS_CONV_2D] = 7,
    [OPTIONS_DEPTHWISE] = 7,
    [OPTIONS_POOL_2D] = 6,
    [OPTIONS_SVDF] = 3,
    [OPTIONS_RNN] = 2,
    [OPTIONS_FULLY_CONNECTED] = 6,
    [OPTIONS_SOFTMAX] = 1,
    [OPTIONS_CONCATENATION] = 2,
    [OPTIONS_ADD] = 2,
    [OPTIONS_L2_NORM] = 1,
    [OPTIONS_LRN] = 4,
    [OPTIONS_LSTM] = 5,
    [OPTIONS_BILINEAR] = 4,
    [OPTIONS_RESHAPE] = 1,
    [OPTIONS_SPACE_TO_DEPTH] = 1,
    [OPTIONS_MUL] = 1,
    [OPTIONS_GATHER] = 2,
    [OPTIONS_REDUCER] = 1,
    [OPTIONS_SUB] = 2,
    [OPTIONS_DIV] = 1,
    [OPTIONS_SQUEEZE] = 1,
    [OPTIONS_SEQUENCE_RNN] = 3,
    [OPTIONS_STRIDED_SLICE] = 6,
    [OPTIONS_SPLIT] = 1,
    [OPTIONS_CAST] = 2,
    [OPTIONS_ARG_MAX] = 1,
    [OPTIONS_TRANSPOSE_CONV] = 5,
    [OPTIONS_SPARSE_TO_DENSE] = 1,
    [OPTIONS_SHAPE] = 1,
    [OPTIONS_ARG_MIN] = 1,
    [OPTIONS_FAKE_QUANT] = 4,
    [OPTIONS_PACK] = 2,
    [OPTIONS_ONE_HOT] = 1,
    [OPTIONS_UNPACK] = 2,
    [OPTIONS_BIDI_LSTM] = 6,
    [OPTIONS_BIDI_RNN] = 4,
    [OPTIONS_SEQUENCE_LSTM] = 6,
    [OPTIONS_NEAREST] = 2,
    [OPTIONS_LEAKY_RELU] = 1,
    [OPTIONS_MIRROR_PAD] = 1,
    [OPTIONS_SPLIT_V] = 1,
    [OPTIONS_UNIQUE] = 1,
    [OPTIONS_REVERSE_SEQUENCE] = 2,
    [OPTIONS_IF] = 2,
    [OPTIONS_WHILE] = 2,
    [OPTIONS_DEPTH_TO_SPACE] = 1,
    [OPTIONS_BATCH_MATMUL] = 3,
    [OPTIONS_CUMSUM] = 2,
    [OPTIONS_CALL_ONCE] = 1,
    [OPTIONS_CONV_3D] = 8,
    [OPTIONS_VAR_HANDLE] = 2,
    [OPTIONS_RANDOM] = 2,
    [OPTIONS_BUCKETIZE] = 1,
    [OPTIONS_GELU] = 1,
    [OPTIONS_COMPOSITE] = 5,
};

static struct element_type element_type_of(fb_table tensor) {
    const uint8_t type = fb_byte(tensor, TENSOR_TYPE);
    return type < TN_COUNT(element_types) ? element_types[type] : (struct element_type){"unknown"};
}

tn_status tfl_file_open(tfl_file* file, const tn_model_file* given, tn_message* why) {
    file->buffer = (fb_buffer){.data = given->data, .size = given->size, .files = given->files};
    const fb_table model = fb_root(&file->buffer);
    file->codes = fb_list(model, MODEL_OPERATOR_CODES, 4);
    file->subgraphs = fb_list(model, MODEL_SUBGRAPHS, 4);
    file->buffers = fb_list(model, MODEL_BUFFERS, 4);
    file->signatures = fb_list(model, MODEL_SIGNATURES, 4);
    const int32_t version = fb_int(model, MODEL_VERSION);
    TN_TRY(tfl_file_check(file, why));
    if (version != TFL_SCHEMA_VERSION) {
        return tn_decline(why, "the TFLite file has schema version %d; only %d is read", version,
                          TFL_SCHEMA_VERSION);
    }
    return TN_OK;
}

tn_status tfl_file_check(const tfl_file* file, tn_message* why) {
    if (file->buffer.read_status != TN_OK) {
        return tn_fail(why, file->buffer.read_status, "%s", file->buffer.read_error.text);
    }
    if (!file->buffer.damaged) return TN_OK;
    return tn_fail(why, TN_INVALID,
                   "the TFLite file is truncated or damaged: it refers to parts that its %zu bytes "
                   "do not hold. Copy or export it again.",
                   file->buffer.size);
}

tfl_subgraph tfl_subgraph_at(const tfl_file* file, int64_t index) {
    const fb_table table = fb_table_at(file->subgraphs, index);
    return (tfl_subgraph){
        .tensors = fb_list(table, SUBGRAPH_TENSORS, 4),
        .inputs = fb_list(table, SUBGRAPH_INPUTS, 4),
        .outputs = fb_list(table, SUBGRAPH_OUTPUTS, 4),
        .operators = fb_list(table, SUBGRAPH_OPERATORS, 4),
    };
}

/// Bytes in the vector `field`, or after the flatbuffer, which is how a file grows past 2 GiB.
static tfl_bytes stored_bytes(tfl_file* file, fb_table table, int field, int offset_field,
                              int size_field) {
    const uint64_t offset = fb_long(table, offset_field);
    const uint64_t size = fb_long(table, size_field);
    // The converter writes 1 as a placeholder.
    if (offset <= 1) {
        const fb_vector inside = fb_locate_list(table, field, 1);
        return (tfl_bytes){inside.data, inside.count};
    }
    if (offset > file->buffer.size || size > file->buffer.size - offset) {
        file->buffer.damaged = true;
        return (tfl_bytes){0};
    }
    return (tfl_bytes){file->buffer.data + offset, size};
}

tfl_bytes tfl_fetch(tfl_file* file, tfl_bytes bytes) {
    return fb_fetch(&file->buffer, bytes.data, bytes.size) ? bytes : (tfl_bytes){0};
}

tfl_operator tfl_operator_at(tfl_file* file, const tfl_subgraph* subgraph, uint32_t index) {
    const fb_table table = fb_table_at(subgraph->operators, index);
    const fb_table code = fb_table_at(file->codes, fb_int(table, OPERATOR_CODE));
    // Old files have only the one-byte code; in new ones it stops at 127.
    const int32_t old_code = fb_byte(code, CODE_DEPRECATED_BUILTIN);
    const int32_t new_code = fb_int(code, CODE_BUILTIN);
    tfl_operator result = {
        .code = new_code > old_code ? new_code : old_code,
        .custom_name = fb_string(code, CODE_CUSTOM),
        .inputs = fb_list(table, OPERATOR_INPUTS, 4),
        .outputs = fb_list(table, OPERATOR_OUTPUTS, 4),
        .intermediates = fb_list(table, OPERATOR_INTERMEDIATES, 4),
        .custom_options = stored_bytes(file, table, OPERATOR_CUSTOM_OPTIONS,
                                       OPERATOR_LARGE_OPTIONS_OFFSET, OPERATOR_LARGE_OPTIONS_SIZE),
    };
    result.custom_options = tfl_fetch(file, result.custom_options);
    const int second_type = fb_byte(table, OPERATOR_OPTIONS_2_TYPE);
    result.options_type =
        second_type ? OPTIONS_2 + second_type : fb_byte(table, OPERATOR_OPTIONS_TYPE);
    if (result.options_type == OPTIONS_NONE) return result;
    result.options = fb_child(table, second_type ? OPERATOR_OPTIONS_2 : OPERATOR_OPTIONS);
    return result;
}

int tfl_later_option(const tfl_operator* source) {
    const size_t type = (size_t)source->options_type;
    const int known = type < TN_COUNT(option_field_counts) ? option_field_counts[type] : 0;
    for (int field = known; field < fb_field_count(source->options); field++) {
        if (fb_has(source->options, field)) return field;
    }
    return -1;
}

const char* tfl_name_node(const tfl_subgraph* subgraph, uint32_t index, tfl_node_name* room) {
    const fb_vector outputs = fb_list(fb_table_at(subgraph->operators, index), OPERATOR_OUTPUTS, 4);
    if (outputs.count > 0) {
        const fb_table tensor = fb_table_at(subgraph->tensors, fb_int_at(outputs, 0));
        const char* name = fb_string(tensor, TENSOR_NAME);
        if (*name) return name;
    }
    snprintf(room->text, sizeof room->text, "operator %u", index);
    return room->text;
}

tfl_bytes tfl_tensor_bytes(tfl_file* file, fb_table tensor) {
    const int32_t index = fb_int(tensor, TENSOR_BUFFER);
    if (index == 0) return (tfl_bytes){0};
    const fb_table buffer = fb_table_at(file->buffers, index);
    return stored_bytes(file, buffer, BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE);
}

tfl_bytes tfl_named_buffer(tfl_file* file, const char* name) {
    const bool was_damaged = file->buffer.damaged;
    const fb_vector entries = fb_list(fb_root(&file->buffer), MODEL_METADATA, 4);
    tfl_bytes bytes = {0};
    for (uint32_t index = 0; index < entries.count && !bytes.size; index++) {
        const fb_table entry = fb_table_at(entries, index);
        if (strcmp(fb_string(entry, METADATA_NAME), name) != 0) continue;
        const fb_table buffer = fb_table_at(file->buffers, fb_int(entry, METADATA_BUFFER));
        bytes = stored_bytes(file, buffer, BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE);
    }
    file->buffer.damaged = was_damaged;
    return bytes;
}

int tfl_packed_bits(fb_table tensor) {
    return element_type_of(tensor).packed_bits;
}

bool tfl_is_blockwise(fb_table tensor) {
    const fb_table quantization = fb_child(tensor, TENSOR_QUANTIZATION);
    return fb_byte(quantization, QUANTIZATION_DETAILS_TYPE) == DETAILS_BLOCKWISE;
}

static tn_status read_shape(fb_table tensor, tn_tensor* type, tn_message* why) {
    const fb_vector shape = fb_list(tensor, TENSOR_SHAPE, 4);
    if (shape.count > TN_MAX_RANK) {
        return tn_decline(why, "tensor \"%s\" has rank %u; the limit is %d", type->name,
                          shape.count, TN_MAX_RANK);
    }
    type->rank = shape.count;
    // Empty axes count as 1, so that no partial product overflows either.
    double extent = 1;
    for (uint32_t axis = 0; axis < shape.count; axis++) {
        type->dims[axis] = fb_int_at(shape, axis);
        extent *= fmax(fabs((double)type->dims[axis]), 1);
    }
    if (extent > 0x1p48) {
        return tn_fail(why, TN_INVALID, "tensor \"%s\" has too many elements", type->name);
    }
    return TN_OK;
}

static tn_status read_quantization(fb_table tensor, tn_tensor* type, tn_message* why) {
    const fb_table quantization = fb_child(tensor, TENSOR_QUANTIZATION);
    if (tfl_is_blockwise(tensor)) return TN_OK;
    if (fb_byte(quantization, QUANTIZATION_DETAILS_TYPE) != DETAILS_NONE) {
        return tn_decline(why, "tensor \"%s\" has custom or multi-axis quantization details",
                          type->name);
    }
    const fb_vector scales = fb_list(quantization, QUANTIZATION_SCALES, 4);
    const fb_vector zero_points = fb_list(quantization, QUANTIZATION_ZERO_POINTS, 8);
    if (!tfl_is_quantizable(type->dtype) || scales.count != 1 || fb_float_at(scales, 0) == 0) {
        return TN_OK;
    }
    const float scale = fb_float_at(scales, 0);
    const int64_t zero_point = zero_points.count ? fb_int_at(zero_points, 0) : 0;
    if (!(scale > 0) || isinf(scale) ||
        tn_saturate(zero_point, tn_dtype_range(type->dtype)) != zero_point) {
        return tn_fail(why, TN_INVALID, "%s tensor \"%s\" has scale %g and zero point %lld",
                       tn_dtype_name(type->dtype), type->name, scale, (long long)zero_point);
    }
    type->scale = scale;
    type->zero_point = (int32_t)zero_point;
    return TN_OK;
}

tn_status tfl_tensor_type(fb_table tensor, tn_tensor* out_type, tn_message* why) {
    const struct element_type element = element_type_of(tensor);
    *out_type = (tn_tensor){
        .struct_size = sizeof *out_type,
        .dtype = element.dtype,
        .name = fb_string(tensor, TENSOR_NAME),
    };
    TN_TRY(read_shape(tensor, out_type, why));
    if (!element.dtype) {
        return tn_decline(why, "tensor \"%s\" has type %s, which Tenon does not support",
                          out_type->name, element.name);
    }
    if (fb_int(tensor, TENSOR_EXTERNAL_BUFFER) != 0) {
        return tn_decline(why, "tensor \"%s\" has an external_buffer; export the model as one file",
                          out_type->name);
    }
    return read_quantization(tensor, out_type, why);
}
