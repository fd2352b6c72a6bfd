/// Memory that is handed out in pieces and freed all at once.
#ifndef TENON_READING_ARENA_H
#define TENON_READING_ARENA_H

#include <tenon/plugin/host.h>

/// Set `host` and zero the rest.
typedef struct reader_arena {
    const tn_host* host;
    struct reader_block* blocks;
    uint8_t* next;
    size_t room;
} reader_arena;

/// A zeroed array, which may be empty; NULL on failure.
void* reader_allocate(reader_arena* arena, size_t count, size_t size);
void reader_arena_release(reader_arena* arena);

#endif
