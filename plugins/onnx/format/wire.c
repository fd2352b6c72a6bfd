// protobuf-c copies every byte string and recurses without a bound. So it is never given the file,
// but an outline of it: the same messages, checked, with a reference in place of each tensor's
// data.
#include "wire.h"

#include <string.h>

enum {
    MAX_NESTING = 128,       // A subgraph takes three levels.
    MAX_MESSAGES = 1 << 22,  // Two bytes in the file can unpack to 200.
    MAX_OUTLINE_BYTES = INT32_MAX,
    // Lengths are written padded, so that they can be filled in afterwards.
    LENGTH_BYTES = 5,
    MAX_HEADER_BYTES = 20,  // A field starts with two varints at most.
    MODEL_IR_VERSION = 1,
    TENSOR_FLOAT_DATA = 4,
    TENSOR_RAW_DATA = 9,
};

typedef struct cursor {
    const uint8_t* at;
    const uint8_t* end;
} cursor;

typedef struct field {
    const uint8_t* start;
    uint32_t number;
    uint32_t wire_type;
    uint64_t value;  ///< Of a varint.
    cursor payload;
} field;

typedef struct outline {
    const tn_model_file* file;
    uint8_t* bytes;  ///< NULL while the size is measured.
    size_t size;
    size_t message_count;
    tn_message* why;
} outline;

static bool read_varint(cursor* from, uint64_t* out_value) {
    *out_value = 0;
    for (unsigned shift = 0; shift < 64 && from->at < from->end; shift += 7) {
        const uint8_t byte = *from->at++;
        *out_value |= (uint64_t)(byte & 0x7FU) << shift;
        if (byte < 0x80U) return true;
    }
    return false;
}

static bool read_field(cursor* from, field* out_field) {
    *out_field = (field){.start = from->at};
    uint64_t key = 0;
    if (!read_varint(from, &key) || key < 8 || key > UINT32_MAX) return false;
    out_field->number = (uint32_t)(key >> 3);
    out_field->wire_type = key & 7U;
    uint64_t length = 0;
    switch (out_field->wire_type) {
        case PROTOBUF_C_WIRE_TYPE_VARINT:
            if (!read_varint(from, &out_field->value)) return false;
            break;
        case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
            if (!read_varint(from, &length)) return false;
            break;
        case PROTOBUF_C_WIRE_TYPE_32BIT: length = 4; break;
        case PROTOBUF_C_WIRE_TYPE_64BIT: length = 8; break;
        default: return false;
    }
    if (length > (uint64_t)(from->end - from->at)) return false;
    out_field->payload = (cursor){from->at, from->at + length};
    from->at += length;
    return true;
}

bool onnx_recognises(const tn_model_file* file) {
    if (file->size == 0) return false;
    cursor from = {file->data, (const uint8_t*)file->data + file->size};
    field first;
    if (!read_field(&from, &first) || first.number != MODEL_IR_VERSION) return false;
    if (first.value == 0 || first.value > 127) return false;
    uint64_t key = 0;
    if (!read_varint(&from, &key)) return true;
    const ProtobufCFieldDescriptor* second =
        protobuf_c_message_descriptor_get_field(&onnx__model_proto__descriptor, key >> 3);
    if (!second) return false;
    return (key & 7U) == (second->type == PROTOBUF_C_TYPE_INT64
                              ? PROTOBUF_C_WIRE_TYPE_VARINT
                              : PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
}

static tn_status fetch(const outline* to, const uint8_t* start, const uint8_t* end) {
    return to->file->files->fetch(to->file->files, start, (size_t)(end - start), to->why);
}

static tn_status damaged(const outline* to, const field* at, const char* problem) {
    return tn_fail(to->why, TN_INVALID,
                   "the ONNX model is truncated or damaged: the field at byte %td %s. Download or "
                   "export it again",
                   at->start - (const uint8_t*)to->file->data, problem);
}

/// Its payload is not fetched.
static tn_status next_field(const outline* to, cursor* from, field* out_field) {
    const bool is_short = from->end - from->at < MAX_HEADER_BYTES;
    TN_TRY(fetch(to, from->at, is_short ? from->end : from->at + MAX_HEADER_BYTES));
    return read_field(from, out_field) ? TN_OK
                                       : damaged(to, out_field, "is cut short or malformed");
}

static void append(outline* to, const void* bytes, size_t size) {
    if (to->bytes) memcpy(to->bytes + to->size, bytes, size);
    to->size += size;
}

/// Starts a length-prefixed field, and returns where its payload begins.
static size_t open_field(outline* to, uint32_t number) {
    const uint32_t key = number << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    // Every field number of the schema fits two bytes.
    const uint8_t bytes[] = {(uint8_t)(key | 0x80U), (uint8_t)(key >> 7)};
    append(to, bytes, sizeof bytes);
    to->size += LENGTH_BYTES;
    return to->size;
}

static void close_field(outline* to, size_t start) {
    if (!to->bytes) return;
    const size_t length = to->size - start;
    for (size_t index = 0; index < LENGTH_BYTES; index++) {
        const uint8_t more = index + 1 < LENGTH_BYTES ? 0x80U : 0;
        to->bytes[start - LENGTH_BYTES + index] = ((length >> 7 * index) & 0x7FU) | more;
    }
}

static void append_reference(outline* to, cursor data) {
    const ProtobufCBinaryData reference = {(size_t)(data.end - data.at), (uint8_t*)data.at};
    const size_t start = open_field(to, TENSOR_RAW_DATA);
    append(to, &reference, sizeof reference);
    close_field(to, start);
}

ProtobufCBinaryData onnx_bytes_in_file(const Onnx__TensorProto* tensor) {
    ProtobufCBinaryData reference;
    memcpy(&reference, tensor->raw_data.data, sizeof reference);
    return reference;
}

/// The field whose payload is the whole of a tensor's data. Floats in one packed run are laid out
/// as raw data is.
static uint32_t data_field_of(const outline* to, cursor tensor) {
    size_t runs = 0;
    bool packed = false;
    field next;
    while (tensor.at < tensor.end && next_field(to, &tensor, &next) == TN_OK) {
        if (next.number == TENSOR_RAW_DATA) return TENSOR_RAW_DATA;
        if (next.number != TENSOR_FLOAT_DATA) continue;
        runs++;
        packed = next.wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    }
    return runs == 1 && packed ? TENSOR_FLOAT_DATA : TENSOR_RAW_DATA;
}

static bool is_needed(const ProtobufCFieldDescriptor* schema) {
    return schema && strcmp(schema->name, "doc_string") != 0 &&
           strcmp(schema->name, "training_info") != 0;
}

static tn_status outline_message(outline* to, const ProtobufCMessageDescriptor* type, cursor from,
                                 uint32_t depth) {
    if (depth > MAX_NESTING) {
        return tn_decline(to->why, "the ONNX model nests more than %d levels deep", MAX_NESTING);
    }
    if (++to->message_count > MAX_MESSAGES) {
        return tn_decline(to->why, "the ONNX model has more than %d messages", MAX_MESSAGES);
    }
    const uint32_t data_field =
        type == &onnx__tensor_proto__descriptor ? data_field_of(to, from) : 0;
    uint64_t seen = 0;
    while (from.at < from.end) {
        field next;
        TN_TRY(next_field(to, &from, &next));
        const ProtobufCFieldDescriptor* schema =
            protobuf_c_message_descriptor_get_field(type, next.number);
        if (!is_needed(schema)) continue;
        if (schema->type != PROTOBUF_C_TYPE_MESSAGE && next.number != data_field) {
            TN_TRY(fetch(to, next.start, from.at));
            append(to, next.start, (size_t)(from.at - next.start));
            continue;
        }
        if (next.wire_type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
            return damaged(to, &next, "has the wrong type");
        }
        if (next.number == data_field) {
            append_reference(to, next.payload);
            continue;
        }
        // protobuf-c would merge the two, in quadratic time. No writer of models splits a message.
        const uint64_t bit = UINT64_C(1) << (schema - type->fields);
        if (schema->label != PROTOBUF_C_LABEL_REPEATED && (seen & bit)) {
            return damaged(to, &next, "is repeated");
        }
        seen |= bit;
        const size_t start = open_field(to, next.number);
        TN_TRY(outline_message(to, schema->descriptor, next.payload, depth + 1));
        close_field(to, start);
    }
    return TN_OK;
}

typedef struct unpacker {
    reader_arena* arena;
    bool out_of_memory;
} unpacker;

static void* unpacker_allocate(void* user, size_t bytes) {
    unpacker* self = user;
    void* memory = reader_allocate(self->arena, bytes, 1);
    if (!memory) self->out_of_memory = true;
    return memory;
}

static void unpacker_free(void* user, void* memory) {
    (void)user;
    (void)memory;
}

static tn_status unpack_outline(const outline* from, reader_arena* arena,
                                Onnx__ModelProto** out_model) {
    unpacker state = {.arena = arena};
    ProtobufCAllocator allocator = {unpacker_allocate, unpacker_free, &state};
    *out_model = onnx__model_proto__unpack(&allocator, from->size, from->bytes);
    if (state.out_of_memory) return onnx_no_memory(from->why);
    if (*out_model) return TN_OK;
    return tn_fail(from->why, TN_INVALID,
                   "the ONNX model is damaged: a field does not hold what the format says. "
                   "Download or export it again");
}

tn_status onnx_unpack(const tn_model_file* file, reader_arena* arena, Onnx__ModelProto** out_model,
                      tn_message* why) {
    const cursor whole = {file->data, (const uint8_t*)file->data + file->size};
    outline measured = {.file = file, .why = why};
    TN_TRY(outline_message(&measured, &onnx__model_proto__descriptor, whole, 0));
    if (measured.size > MAX_OUTLINE_BYTES) {
        return tn_decline(why, "the ONNX model is over 2 GiB without its raw tensor data");
    }
    outline written = {.file = file, .why = why};
    written.bytes = arena->host->allocate(arena->host, measured.size + 1);
    if (!written.bytes) return onnx_no_memory(why);
    tn_status status = outline_message(&written, &onnx__model_proto__descriptor, whole, 0);
    if (status == TN_OK) status = unpack_outline(&written, arena, out_model);
    arena->host->release(arena->host, written.bytes);
    return status;
}
