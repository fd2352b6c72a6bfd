#include "base/byte_buffer.h"

static tn_status append_bytes(tn_writer* writer, const void* data, size_t size, tn_message* why) {
    tn_byte_buffer* buffer = (tn_byte_buffer*)writer;
    if (size == 0) return TN_OK;
    if (size > PTRDIFF_MAX / 2 - buffer->size) return tn_no_memory(why);
    if (buffer->size + size > buffer->capacity) {
        const size_t capacity = 2 * buffer->size + size;
        uint8_t* grown = tn_heap_allocate(buffer->heap, capacity);
        if (!grown) return tn_no_memory(why);
        if (buffer->size) memcpy(grown, buffer->data, buffer->size);
        tn_heap_release(buffer->heap, buffer->data);
        buffer->data = grown;
        buffer->capacity = capacity;
    }
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    return TN_OK;
}

tn_byte_buffer tn_byte_buffer_of(tn_allocator* heap) {
    return (tn_byte_buffer){.writer = {sizeof(tn_writer), append_bytes}, .heap = heap};
}
