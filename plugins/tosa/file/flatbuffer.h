/// Writes a FlatBuffer. Its offsets point forward, so it is filled from the end: children first.
#ifndef TOSA_FILE_FLATBUFFER_H
#define TOSA_FILE_FLATBUFFER_H

#include <tenon/plugin/host.h>

/// A written object: its distance from the buffer's end.
typedef uint32_t flat_ref;

typedef struct flat_buffer {
    const tn_host* host;  ///< NULL discards all that is written.
    uint8_t* memory;
    size_t capacity;
    size_t size;
    /// `TN_NO_MEMORY`, or `TN_UNSUPPORTED` past the format's 2 GiB. Later writes are discarded.
    tn_status status;
} flat_buffer;

/// A table's field: a scalar of up to 32 bits, or an object. Zeroed, it is absent.
typedef struct flat_field {
    enum { FLAT_ABSENT, FLAT_SCALAR, FLAT_OBJECT } kind;
    uint32_t value;
} flat_field;

static inline flat_field flat_scalar(int64_t value) {
    return (flat_field){FLAT_SCALAR, (uint32_t)value};
}

static inline flat_field flat_object(flat_ref object) {
    return (flat_field){object ? FLAT_OBJECT : FLAT_ABSENT, object};
}

/// A vector that is aligned to 8 bytes. Returns its zeroed elements, to be filled before the next
/// write, or NULL if they are discarded.
void* flat_vector(flat_buffer* buffer, size_t count, size_t element_size, flat_ref* out_vector);
/// The same elements, where they are now.
void* flat_elements(const flat_buffer* buffer, flat_ref vector);
flat_ref flat_int32_vector(flat_buffer* buffer, size_t count, const int64_t* values);
flat_ref flat_object_vector(flat_buffer* buffer, size_t count, const flat_ref* objects);
flat_ref flat_string(flat_buffer* buffer, const char* text);

/// `fields` are in the schema's order.
flat_ref flat_table(flat_buffer* buffer, size_t count, const flat_field* fields);
#define FLAT_TABLE(buffer, ...) \
    flat_table((buffer), TN_COUNT(((flat_field[]){__VA_ARGS__})), (flat_field[]){__VA_ARGS__})

/// Ends the buffer, and returns the first of its `size` bytes, which lie inside `memory`.
const uint8_t* flat_finish(flat_buffer* buffer, flat_ref root, const char identifier[static 4]);

#endif
