/// One flat message is read straight from the wire, so that the command needs no ONNX schema.
#include "files/tensor_proto.h"

#include <string.h>

#include "base/allocation.h"

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };
enum {
    FIELD_DIMS = 1,
    FIELD_DATA_TYPE = 2,
    FIELD_FLOAT_DATA = 4,
    FIELD_INT32_DATA = 5,
    FIELD_INT64_DATA = 7,
    FIELD_RAW_DATA = 9,
    FIELD_DOUBLE_DATA = 10,
    FIELD_UINT64_DATA = 11,
};

/// By TensorProto.DataType: the elements, and the field that holds them if `raw_data` does not.
static const struct element_format {
    array_type type;
    unsigned field;
    unsigned wire;
    unsigned bits;  ///< Of an element that shares a byte; otherwise 0.
} formats[] = {
    [1] = {{ARRAY_FLOAT, 4}, FIELD_FLOAT_DATA, WIRE_FIXED32},
    [2] = {{ARRAY_UNSIGNED, 1}, FIELD_INT32_DATA, WIRE_VARINT},
    [3] = {{ARRAY_SIGNED, 1}, FIELD_INT32_DATA, WIRE_VARINT},
    [4] = {{ARRAY_UNSIGNED, 2}, FIELD_INT32_DATA, WIRE_VARINT},
    [5] = {{ARRAY_SIGNED, 2}, FIELD_INT32_DATA, WIRE_VARINT},
    [6] = {{ARRAY_SIGNED, 4}, FIELD_INT32_DATA, WIRE_VARINT},
    [7] = {{ARRAY_SIGNED, 8}, FIELD_INT64_DATA, WIRE_VARINT},
    [9] = {{ARRAY_BOOL, 1}, FIELD_INT32_DATA, WIRE_VARINT},
    [10] = {{ARRAY_FLOAT, 2}, FIELD_INT32_DATA, WIRE_VARINT},
    [11] = {{ARRAY_FLOAT, 8}, FIELD_DOUBLE_DATA, WIRE_FIXED64},
    [12] = {{ARRAY_UNSIGNED, 4}, FIELD_UINT64_DATA, WIRE_VARINT},
    [13] = {{ARRAY_UNSIGNED, 8}, FIELD_UINT64_DATA, WIRE_VARINT},
    [16] = {{ARRAY_BF16, 2}, FIELD_INT32_DATA, WIRE_VARINT},
    [21] = {{ARRAY_UNSIGNED, 1}, FIELD_INT32_DATA, WIRE_VARINT, 4},
    [22] = {{ARRAY_SIGNED, 1}, FIELD_INT32_DATA, WIRE_VARINT, 4},
    [25] = {{ARRAY_UNSIGNED, 1}, FIELD_INT32_DATA, WIRE_VARINT, 2},
    [26] = {{ARRAY_SIGNED, 1}, FIELD_INT32_DATA, WIRE_VARINT, 2},
};

typedef struct span {
    const uint8_t* next;
    size_t size;
} span;

static bool take_bytes(span* from, uint64_t size, span* out_bytes) {
    if (size > from->size) return false;
    *out_bytes = (span){from->next, size};
    *from = (span){from->next + size, from->size - size};
    return true;
}

static bool take_number(span* from, unsigned wire, uint64_t* out_value) {
    *out_value = 0;
    span bytes;
    if (wire == WIRE_FIXED32 || wire == WIRE_FIXED64) {
        if (!take_bytes(from, wire == WIRE_FIXED32 ? 4 : 8, &bytes)) return false;
        memcpy(out_value, bytes.next, bytes.size);
        return true;
    }
    if (wire != WIRE_VARINT) return false;
    for (unsigned shift = 0; shift < 64 && take_bytes(from, 1, &bytes); shift += 7) {
        *out_value |= (uint64_t)(*bytes.next & 0x7F) << shift;
        if (*bytes.next < 0x80) return true;
    }
    return false;
}

/// A lone number's payload is its encoding, so that it reads like a packed field of one.
static bool take_field(span* from, uint64_t* out_field, span* out_payload) {
    uint64_t key;
    uint64_t number;
    if (!take_number(from, WIRE_VARINT, &key)) return false;
    *out_field = key >> 3;
    if ((key & 7) == WIRE_BYTES) {
        return take_number(from, WIRE_VARINT, &number) && take_bytes(from, number, out_payload);
    }
    const span before = *from;
    if (!take_number(from, key & 7, &number)) return false;
    *out_payload = (span){before.next, before.size - from->size};
    return true;
}

static bool read_description(span message, stored_array* array, uint64_t* out_data_type) {
    while (message.size) {
        uint64_t field;
        span payload;
        if (!take_field(&message, &field, &payload)) return false;
        if (field == FIELD_DATA_TYPE && !take_number(&payload, WIRE_VARINT, out_data_type)) {
            return false;
        }
        while (field == FIELD_DIMS && payload.size) {
            uint64_t size;
            if (array->rank == TN_MAX_RANK || !take_number(&payload, WIRE_VARINT, &size)) {
                return false;
            }
            array->dims[array->rank++] = (int64_t)size;
        }
    }
    return true;
}

/// True if the message holds exactly `bytes` of elements.
static bool read_elements(span message, const struct element_format* format, uint8_t* data,
                          size_t bytes) {
    size_t filled = 0;
    uint64_t field;
    span payload;
    while (take_field(&message, &field, &payload)) {
        if (field == FIELD_RAW_DATA) {
            if (payload.size > bytes - filled) return false;
            memcpy(data + filled, payload.next, payload.size);
            filled += payload.size;
        }
        while (field == format->field && payload.size) {
            uint64_t value;
            if (format->type.size > bytes - filled) return false;
            if (!take_number(&payload, format->wire, &value)) return false;
            memcpy(data + filled, &value, format->type.size);
            filled += format->type.size;
        }
    }
    return filled == bytes;
}

/// Gives each of `count` packed elements a byte. It works backwards, and so in place.
static void unpack(const struct element_format* format, uint8_t* data, size_t count) {
    const unsigned per_byte = 8 / format->bits;
    const unsigned sign = format->type.kind == ARRAY_SIGNED ? 1U << (format->bits - 1) : 0;
    for (size_t i = count; i-- > 0;) {
        const unsigned code = data[i / per_byte] >> (i % per_byte * format->bits);
        data[i] = (uint8_t)(((code & ((1U << format->bits) - 1)) ^ sign) - sign);
    }
}

tn_status tensor_proto_parse(const file_contents* file, stored_array* out_array, tn_message* why) {
    *out_array = (stored_array){0};
    const span message = {file->data, file->size};
    uint64_t data_type = 0;
    if (!read_description(message, out_array, &data_type) || data_type == 0) {
        return tn_fail(why, TN_INVALID,
                       "%s is truncated, or is not an ONNX tensor of rank 0 to %d.", file->path,
                       TN_MAX_RANK);
    }
    if (data_type >= TN_COUNT(formats) || !formats[data_type].field) {
        return tn_decline(why, "%s holds ONNX data type %llu. Save floats, integers or bools.",
                          file->path, (unsigned long long)data_type);
    }
    const struct element_format* format = &formats[data_type];
    const size_t per_byte = format->bits ? 8 / format->bits : 1;
    out_array->type = format->type;
    size_t bytes = 0;
    // Each byte of the file holds few elements, which bounds the allocation.
    if (array_bytes(out_array, &bytes) && bytes / format->type.size / per_byte <= file->size) {
        out_array->data = allocate(bytes, 1);
        if (read_elements(message, format, out_array->data, (bytes + per_byte - 1) / per_byte)) {
            if (format->bits) unpack(format, out_array->data, bytes);
            return TN_OK;
        }
    }
    return tn_fail(why, TN_INVALID, "%s does not hold as many elements as its shape says.",
                   file->path);
}
