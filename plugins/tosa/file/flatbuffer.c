#include "file/flatbuffer.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are written as they are");

enum { WORD = 4, WIDEST = 8, FIRST_CAPACITY = 1 << 14 };

static bool grow(flat_buffer* buffer, size_t needed) {
    size_t capacity = buffer->capacity ? buffer->capacity : FIRST_CAPACITY;
    while (capacity < needed) capacity *= 2;
    uint8_t* memory = buffer->host->allocate(buffer->host, capacity);
    if (!memory) return false;
    if (buffer->size) {
        memcpy(memory + capacity - buffer->size, buffer->memory + buffer->capacity - buffer->size,
               buffer->size);
    }
    buffer->host->release(buffer->host, buffer->memory);
    buffer->memory = memory;
    buffer->capacity = capacity;
    return true;
}

/// Zeroed room for a header and then a body, which is aligned. NULL if it is to be discarded.
static uint8_t* prepend(flat_buffer* buffer, size_t header, size_t body, size_t alignment) {
    if (!buffer->host || buffer->status != TN_OK) return NULL;
    const size_t size = (buffer->size + body + alignment - 1) / alignment * alignment + header;
    if (body > INT32_MAX || size > INT32_MAX) {
        buffer->status = TN_UNSUPPORTED;
        return NULL;
    }
    if (size > buffer->capacity && !grow(buffer, size)) {
        buffer->status = TN_NO_MEMORY;
        return NULL;
    }
    buffer->size = size;
    return buffer->memory + buffer->capacity - size;
}

static void put_word(uint8_t* at, size_t value) {
    const uint32_t word = (uint32_t)value;
    memcpy(at, &word, sizeof word);
}

static void* start_vector(flat_buffer* buffer, size_t count, size_t bytes, size_t alignment,
                          flat_ref* out_vector) {
    uint8_t* start = prepend(buffer, WORD, bytes, alignment);
    *out_vector = start ? (flat_ref)buffer->size : 0;
    if (!start) return NULL;
    put_word(start, count);
    return start + WORD;
}

void* flat_vector(flat_buffer* buffer, size_t count, size_t element_size, flat_ref* out_vector) {
    return start_vector(buffer, count, count * element_size, WIDEST, out_vector);
}

void* flat_elements(const flat_buffer* buffer, flat_ref vector) {
    return vector ? buffer->memory + buffer->capacity - vector + WORD : NULL;
}

flat_ref flat_int32_vector(flat_buffer* buffer, size_t count, const int64_t* values) {
    flat_ref vector = 0;
    int32_t* elements = start_vector(buffer, count, count * WORD, WORD, &vector);
    for (size_t i = 0; elements && i < count; i++) elements[i] = (int32_t)values[i];
    return vector;
}

flat_ref flat_object_vector(flat_buffer* buffer, size_t count, const flat_ref* objects) {
    flat_ref vector = 0;
    uint8_t* elements = start_vector(buffer, count, count * WORD, WORD, &vector);
    for (size_t i = 0; elements && i < count; i++) {
        put_word(elements + i * WORD, vector - (i + 1) * WORD - objects[i]);
    }
    return vector;
}

flat_ref flat_string(flat_buffer* buffer, const char* text) {
    const size_t length = strlen(text);
    flat_ref string = 0;
    char* letters = start_vector(buffer, length, length + 1, WORD, &string);
    if (letters) memcpy(letters, text, length + 1);
    return string;
}

/// Every field gets a word, whose first bytes a reader of a narrower scalar sees. The table's own
/// vtable lies just before it.
flat_ref flat_table(flat_buffer* buffer, size_t count, const flat_field* fields) {
    const size_t table_size = (1 + count) * WORD;
    const size_t vtable_size = (2 + count) * sizeof(uint16_t);
    const size_t vtable_room = (vtable_size + WORD - 1) / WORD * WORD;
    uint8_t* start = prepend(buffer, vtable_room, table_size, WORD);
    if (!start) return 0;
    const flat_ref table = (flat_ref)(buffer->size - vtable_room);
    uint16_t* vtable = (uint16_t*)start;
    vtable[0] = (uint16_t)vtable_size;
    vtable[1] = (uint16_t)table_size;
    put_word(start + vtable_room, vtable_room);
    for (size_t i = 0; i < count; i++) {
        const size_t offset = (1 + i) * WORD;
        const size_t value = fields[i].value;
        vtable[2 + i] = fields[i].kind == FLAT_ABSENT ? 0 : (uint16_t)offset;
        put_word(start + vtable_room + offset,
                 fields[i].kind == FLAT_OBJECT ? table - offset - value : value);
    }
    return table;
}

const uint8_t* flat_finish(flat_buffer* buffer, flat_ref root, const char identifier[static 4]) {
    uint8_t* start = prepend(buffer, 0, 2 * WORD, WIDEST);
    if (!start) return NULL;
    put_word(start, buffer->size - root);
    memcpy(start + WORD, identifier, WORD);
    return start;
}
