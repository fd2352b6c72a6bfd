/// A writer that gathers its bytes on the heap.
#ifndef TENON_CORE_BYTE_BUFFER_H
#define TENON_CORE_BYTE_BUFFER_H

#include "base/heap.h"

/// The owner releases `data`.
typedef struct tn_byte_buffer {
    tn_writer writer;
    tn_allocator* heap;
    uint8_t* data;
    size_t size;
    size_t capacity;
} tn_byte_buffer;

tn_byte_buffer tn_byte_buffer_of(tn_allocator* heap);

#endif
