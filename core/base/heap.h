/// Host memory, through the application's allocator or the C library's.
#ifndef TENON_CORE_HEAP_H
#define TENON_CORE_HEAP_H

#include <tenon/services.h>

enum {
    TN_ALIGNMENT = 64,   ///< A cache line, and the widest vector.
    TN_OVER_READ = 128,  ///< The most that a workload may read past an input.
    TN_HUGE_PAGE = 2 << 20,
};

/// Aligned to `TN_ALIGNMENT` and not initialised. A NULL `heap` is the C library's.
void* tn_heap_allocate(tn_allocator* heap, size_t bytes);
/// The same, prefaulted.
void* tn_heap_resident(tn_allocator* heap, size_t bytes);
void* tn_heap_zeroed(tn_allocator* heap, size_t bytes);
char* tn_heap_text(tn_allocator* heap, const char* text);
void tn_heap_release(tn_allocator* heap, void* memory);

/// Asks for the pages of memory that is about to be written whole. Faults on fresh pages are a
/// third of a small model's start, and one call for all of them takes half as long.
void tn_prefault(void* memory, size_t bytes);

/// Only for pages that lie wholly inside the block, so that little more becomes resident than is
/// used.
void tn_prefer_huge_pages(void* memory, size_t bytes);
/// Lets the system have the whole pages from `first` to `end` of a block. Their contents are lost.
void tn_give_pages_back(void* block, size_t first, size_t end);

/// An allocator in front of another, which counts the allocations that fail.
typedef struct tn_watched_heap {
    tn_allocator base;
    tn_allocator* inner;
    _Atomic uint32_t refusals;
} tn_watched_heap;

void tn_watched_heap_init(tn_watched_heap* heap, tn_allocator* inner);

static inline tn_status tn_no_memory(tn_message* why) {
    tn_fail(why, TN_NO_MEMORY, "out of memory");
    return TN_NO_MEMORY;
}

static inline size_t tn_align_up(size_t bytes, size_t alignment) {
    return (bytes + alignment - 1) & ~(alignment - 1);
}

/// `alignment` is a power of two.
static inline bool tn_is_aligned(const void* data, size_t alignment) {
    return ((uintptr_t)data & (alignment - 1)) == 0;
}

#endif
