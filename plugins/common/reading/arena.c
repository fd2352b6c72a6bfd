#include "arena.h"

/// With TN_UNPOOLED, each piece is an allocation that a test can fail and a sanitizer can guard.
#ifdef TN_UNPOOLED
enum { BLOCK_BYTES = 1 };
#else
enum { BLOCK_BYTES = 64 * 1024 };
#endif
enum { ALIGNMENT = 8 };

struct reader_block {
    struct reader_block* previous;
    _Alignas(ALIGNMENT) uint8_t bytes[];
};

static uint8_t* add_block(reader_arena* arena, size_t bytes) {
    struct reader_block* block = arena->host->allocate(arena->host, sizeof *block + bytes);
    if (!block) return NULL;
    block->previous = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

void* reader_allocate(reader_arena* arena, size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2) return NULL;
    bytes = bytes ? (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT : ALIGNMENT;
    // A large piece gets a block of its own, so that the current one is not abandoned half used.
    if (bytes > BLOCK_BYTES / 8) return add_block(arena, bytes);
    if (bytes > arena->room) {
        uint8_t* fresh = add_block(arena, BLOCK_BYTES);
        if (!fresh) return NULL;
        arena->next = fresh;
        arena->room = BLOCK_BYTES;
    }
    void* piece = arena->next;
    arena->next += bytes;
    arena->room -= bytes;
    return piece;
}

void reader_arena_release(reader_arena* arena) {
    struct reader_block* block = arena->blocks;
    while (block) {
        struct reader_block* previous = block->previous;
        arena->host->release(arena->host, block);
        block = previous;
    }
    *arena = (reader_arena){.host = arena->host};
}
