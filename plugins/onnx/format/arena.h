/// Memory that is handed out in pieces and freed all at once.
#ifndef TENON_ONNX_ARENA_H
#define TENON_ONNX_ARENA_H

#include <tenon/plugin/host.h>

/// Set `host` and zero the rest.
typedef struct onnx_arena {
    const tn_host* host;
    struct onnx_block* blocks;
    uint8_t* next;
    size_t room;
} onnx_arena;

/// A zeroed array, which may be empty; NULL on failure.
void* onnx_allocate(onnx_arena* arena, size_t count, size_t size);
void onnx_arena_release(onnx_arena* arena);

static inline tn_status onnx_no_memory(tn_message* why) {
    return tn_fail(why, TN_NO_MEMORY, "out of memory while reading the ONNX model");
}

#endif
