#include "flatbuffer.h"

#include <string.h>
#include <tenon/kit/half.h>

enum {
    OFFSET_BYTES = 4,
    VTABLE_ENTRY_BYTES = 2,
    VTABLE_HEADER_BYTES = 4,  // The sizes of the vtable and of the table.
};

uint64_t fb_load(const uint8_t* data, size_t width) {
    uint64_t value = 0;
    memcpy(&value, data, width);
    return value;
}

int64_t fb_load_signed(const uint8_t* data, size_t width) {
    const uint64_t sign = UINT64_C(1) << (8 * width - 1);
    return (int64_t)((fb_load(data, width) ^ sign) - sign);
}

bool fb_fetch(fb_buffer* buffer, const uint8_t* data, size_t size) {
    if (buffer->read_status == TN_OK) {
        buffer->read_status = buffer->files->fetch(buffer->files, data, size, &buffer->read_error);
    }
    return buffer->read_status == TN_OK;
}

/// After a failed read, what is missing says nothing about the file.
static void mark_damaged(fb_buffer* buffer) {
    if (buffer->read_status == TN_OK) buffer->damaged = true;
}

static bool is_inside(fb_buffer* buffer, uint64_t position, uint64_t bytes) {
    if (position <= buffer->size && bytes <= buffer->size - position) return true;
    mark_damaged(buffer);
    return false;
}

static bool holds(fb_buffer* buffer, uint64_t position, uint64_t bytes) {
    return is_inside(buffer, position, bytes) && fb_fetch(buffer, buffer->data + position, bytes);
}

/// Where the offset at `offset` leads.
static uint64_t follow(const fb_buffer* buffer, const uint8_t* offset) {
    return (uint64_t)(offset - buffer->data) + fb_load(offset, OFFSET_BYTES);
}

static fb_table table_at(fb_buffer* buffer, uint64_t position) {
    const fb_table absent = {0};
    if (!holds(buffer, position, OFFSET_BYTES)) return absent;
    const uint64_t vtable = position - fb_load_signed(buffer->data + position, OFFSET_BYTES);
    if (!holds(buffer, vtable, VTABLE_HEADER_BYTES)) return absent;
    const uint64_t vtable_bytes = fb_load(buffer->data + vtable, VTABLE_ENTRY_BYTES);
    if (!holds(buffer, vtable, vtable_bytes)) return absent;
    return (fb_table){buffer, position, vtable, vtable_bytes};
}

/// The `bytes` bytes of a field, or NULL.
static const uint8_t* field_data(fb_table table, int field, size_t bytes) {
    const size_t entry = VTABLE_HEADER_BYTES + (size_t)field * VTABLE_ENTRY_BYTES;
    if (!table.buffer || entry + VTABLE_ENTRY_BYTES > table.vtable_bytes) return NULL;
    const uint64_t offset = fb_load(table.buffer->data + table.vtable + entry, VTABLE_ENTRY_BYTES);
    if (offset == 0 || !holds(table.buffer, table.position + offset, bytes)) return NULL;
    return table.buffer->data + table.position + offset;
}

static uint64_t scalar(fb_table table, int field, size_t bytes, uint64_t fallback) {
    const uint8_t* data = field_data(table, field, bytes);
    return data ? fb_load(data, bytes) : fallback;
}

fb_table fb_root(fb_buffer* buffer) {
    if (!holds(buffer, 0, OFFSET_BYTES)) return (fb_table){0};
    return table_at(buffer, follow(buffer, buffer->data));
}

uint8_t fb_byte(fb_table table, int field) {
    return (uint8_t)scalar(table, field, 1, 0);
}

bool fb_bool_or(fb_table table, int field, bool fallback) {
    return scalar(table, field, 1, fallback) != 0;
}

int32_t fb_int_or(fb_table table, int field, int32_t fallback) {
    return (int32_t)scalar(table, field, sizeof(int32_t), (uint64_t)fallback);
}

int32_t fb_int(fb_table table, int field) {
    return fb_int_or(table, field, 0);
}

uint64_t fb_long(fb_table table, int field) {
    return scalar(table, field, sizeof(uint64_t), 0);
}

float fb_float(fb_table table, int field) {
    return tn_f32_from_bits((uint32_t)fb_int(table, field));
}

bool fb_has(fb_table table, int field) {
    return field_data(table, field, 1) != NULL;
}

int fb_field_count(fb_table table) {
    if (table.vtable_bytes < VTABLE_HEADER_BYTES) return 0;
    return (int)((table.vtable_bytes - VTABLE_HEADER_BYTES) / VTABLE_ENTRY_BYTES);
}

fb_table fb_child(fb_table table, int field) {
    const uint8_t* offset = field_data(table, field, OFFSET_BYTES);
    return offset ? table_at(table.buffer, follow(table.buffer, offset)) : (fb_table){0};
}

fb_vector fb_locate_list(fb_table table, int field, uint32_t width) {
    fb_vector vector = {.buffer = table.buffer, .width = width};
    const uint8_t* offset = field_data(table, field, OFFSET_BYTES);
    if (!offset) return vector;
    const uint64_t position = follow(table.buffer, offset);
    if (!holds(table.buffer, position, OFFSET_BYTES)) return vector;
    const uint64_t count = fb_load(table.buffer->data + position, OFFSET_BYTES);
    if (!is_inside(table.buffer, position + OFFSET_BYTES, count * width)) return vector;
    vector.data = table.buffer->data + position + OFFSET_BYTES;
    vector.count = (uint32_t)count;
    return vector;
}

fb_vector fb_list(fb_table table, int field, uint32_t width) {
    const fb_vector vector = fb_locate_list(table, field, width);
    const size_t size = (size_t)vector.count * width;
    if (size == 0 || fb_fetch(table.buffer, vector.data, size)) return vector;
    return (fb_vector){.buffer = table.buffer, .width = width};
}

const char* fb_string(fb_table table, int field) {
    const fb_vector text = fb_list(table, field, 1);
    if (!text.data) return "";
    const size_t end = (size_t)(text.data - text.buffer->data) + text.count;
    if (holds(text.buffer, end, 1) && text.buffer->data[end] == '\0') return (const char*)text.data;
    mark_damaged(text.buffer);
    return "";
}

static const uint8_t* element(fb_vector vector, int64_t index) {
    if (index >= 0 && index < vector.count) return vector.data + (size_t)index * vector.width;
    if (vector.buffer) mark_damaged(vector.buffer);
    return NULL;
}

int64_t fb_int_at(fb_vector vector, int64_t index) {
    const uint8_t* data = element(vector, index);
    return data ? fb_load_signed(data, vector.width) : 0;
}

uint64_t fb_unsigned_at(fb_vector vector, int64_t index) {
    const uint8_t* data = element(vector, index);
    return data ? fb_load(data, vector.width) : 0;
}

float fb_float_at(fb_vector vector, int64_t index) {
    return tn_f32_from_bits((uint32_t)fb_unsigned_at(vector, index));
}

fb_table fb_table_at(fb_vector vector, int64_t index) {
    const uint8_t* offset = element(vector, index);
    return offset ? table_at(vector.buffer, follow(vector.buffer, offset)) : (fb_table){0};
}
