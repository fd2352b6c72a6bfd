/// A bounds-checked reader of FlatBuffers tables, for little-endian hosts.
///
/// No call fails. One that would leave the buffer marks it as damaged, and returns what an absent
/// field does: the default, a table without fields, or an empty vector. So does one whose bytes
/// cannot be read from the file, which sets `read_status` instead.
#ifndef TFLITE_FLATBUFFER_H
#define TFLITE_FLATBUFFER_H

#include <tenon/plugin/reader.h>

typedef struct fb_buffer {
    const uint8_t* data;
    size_t size;
    tn_model_files* files;
    bool damaged;
    tn_status read_status;
    tn_message read_error;
} fb_buffer;

/// All zero for an absent table.
typedef struct fb_table {
    fb_buffer* buffer;
    size_t position;
    size_t vtable;
    size_t vtable_bytes;
} fb_table;

/// All of its elements lie inside the buffer. They may be misaligned.
typedef struct fb_vector {
    fb_buffer* buffer;
    const uint8_t* data;
    uint32_t count;
    uint32_t width;  ///< Bytes per element.
} fb_vector;

/// The unsigned little-endian integer of `width` bytes, 1 to 8, at `data`.
uint64_t fb_load(const uint8_t* data, size_t width);
/// The same, signed.
int64_t fb_load_signed(const uint8_t* data, size_t width);

/// Makes these bytes of the buffer readable.
bool fb_fetch(fb_buffer* buffer, const uint8_t* data, size_t size);

fb_table fb_root(fb_buffer* buffer);

/// A byte, bool or enum field, whose default is 0.
uint8_t fb_byte(fb_table table, int field);
bool fb_bool_or(fb_table table, int field, bool fallback);
int32_t fb_int_or(fb_table table, int field, int32_t fallback);
int32_t fb_int(fb_table table, int field);
uint64_t fb_long(fb_table table, int field);
float fb_float(fb_table table, int field);
bool fb_has(fb_table table, int field);
/// No field from this number on is there.
int fb_field_count(fb_table table);
fb_table fb_child(fb_table table, int field);
/// A vector of elements of `width` bytes; tables take 4.
fb_vector fb_list(fb_table table, int field, uint32_t width);
/// The same, but its elements are not fetched.
fb_vector fb_locate_list(fb_table table, int field, uint32_t width);
/// "" if absent.
const char* fb_string(fb_table table, int field);

/// An index outside the vector is damage too.
int64_t fb_int_at(fb_vector vector, int64_t index);
uint64_t fb_unsigned_at(fb_vector vector, int64_t index);
float fb_float_at(fb_vector vector, int64_t index);
fb_table fb_table_at(fb_vector vector, int64_t index);

#endif
