#include "base/region.h"

#include <string.h>

/// With TN_UNPOOLED, each piece is an allocation that a test can fail and a sanitizer can guard.
#ifdef TN_UNPOOLED
enum { SMALLEST_CHUNK = 1 };
#else
enum { SMALLEST_CHUNK = 8 << 10 };
#endif
enum { LARGEST_CHUNK = 256 << 10, CHUNK_HEADER = TN_ALIGNMENT };

struct tn_chunk {
    struct tn_chunk* older;
};

static uint8_t* add_chunk(tn_region* region, size_t bytes) {
    struct tn_chunk* chunk = tn_heap_zeroed(region->heap, CHUNK_HEADER + bytes + TN_OVER_READ);
    if (!chunk) return NULL;
    chunk->older = region->chunks;
    region->chunks = chunk;
    region->total += bytes;
    return (uint8_t*)chunk + CHUNK_HEADER;
}

void* tn_region_allocate(tn_region* region, size_t bytes) {
    if (bytes > PTRDIFF_MAX) return NULL;
    bytes = tn_align_up(bytes ? bytes : 1, 16);
    if (bytes > region->room) {
        if (bytes >= SMALLEST_CHUNK) return add_chunk(region, bytes);
        const size_t wanted = SMALLEST_CHUNK + tn_align_up(region->total / 4, 16);
        const size_t size = wanted < LARGEST_CHUNK ? wanted : LARGEST_CHUNK;
        uint8_t* memory = add_chunk(region, size);
        if (!memory) return NULL;
        region->next = memory;
        region->room = size;
    }
    void* memory = region->next;
    region->next += bytes;
    region->room -= bytes;
    return memory;
}

void tn_region_release(tn_region* region) {
    // The region may itself live in one of its chunks.
    tn_allocator* heap = region->heap;
    struct tn_chunk* chunk = region->chunks;
    *region = (tn_region){.heap = heap};
    while (chunk) {
        struct tn_chunk* older = chunk->older;
        tn_heap_release(heap, chunk);
        chunk = older;
    }
}

bool tn_list_push(tn_list* list, tn_region* region, void* item) {
    if (list->count == list->capacity) {
        if (list->capacity > UINT32_MAX / 4) return false;
        const uint32_t capacity = list->capacity ? 2 * list->capacity : 4;
        void** items = tn_region_allocate(region, capacity * sizeof *items);
        if (!items) return false;
        if (list->count) memcpy(items, list->items, list->count * sizeof *items);
        list->items = items;
        list->capacity = capacity;
    }
    list->items[list->count++] = item;
    return true;
}
