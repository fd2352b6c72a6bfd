#include "base/heap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void* tn_heap_allocate(tn_allocator* heap, size_t bytes) {
    if (bytes > PTRDIFF_MAX) return NULL;
    if (bytes == 0) bytes = 1;
    if (heap) return heap->allocate(heap, bytes, TN_ALIGNMENT);
    void* memory = NULL;
    return posix_memalign(&memory, TN_ALIGNMENT, bytes) == 0 ? memory : NULL;
}

void tn_prefault(void* memory, size_t bytes) {
    enum {
        SMALLEST = 16 << 10,  // Below this, the system call costs as much as the faults.
        POPULATE_WRITE = 23,  // Linux 5.14 has it, but glibc names it only from 2.35.
    };
    if (bytes < SMALLEST) return;
    const size_t lead = (uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE);
    madvise((uint8_t*)memory - lead, lead + bytes, POPULATE_WRITE);
}

void tn_prefer_huge_pages(void* memory, size_t bytes) {
    const size_t lead = -(uintptr_t)memory % TN_HUGE_PAGE;
    if (bytes < lead + TN_HUGE_PAGE) return;
    madvise((uint8_t*)memory + lead, (bytes - lead) / TN_HUGE_PAGE * TN_HUGE_PAGE, MADV_HUGEPAGE);
}

void tn_give_pages_back(void* block, size_t first, size_t end) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t lead = (uintptr_t)block % page;
    const size_t from = tn_align_up(lead + first, page);
    const size_t to = (lead + end) / page * page;
    if (from < to) madvise((uint8_t*)block + (from - lead), to - from, MADV_DONTNEED);
}

void* tn_heap_resident(tn_allocator* heap, size_t bytes) {
    void* memory = tn_heap_allocate(heap, bytes);
    if (!memory) return NULL;
    tn_prefer_huge_pages(memory, bytes);
    tn_prefault(memory, bytes);
    return memory;
}

void* tn_heap_zeroed(tn_allocator* heap, size_t bytes) {
    void* memory = tn_heap_resident(heap, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

char* tn_heap_text(tn_allocator* heap, const char* text) {
    const size_t size = strlen(text) + 1;
    char* copy = tn_heap_allocate(heap, size);
    return copy ? memcpy(copy, text, size) : NULL;
}

void tn_heap_release(tn_allocator* heap, void* memory) {
    if (!heap) {
        free(memory);
    } else if (memory) {
        heap->release(heap, memory);
    }
}

static void* watched_allocate(tn_allocator* base, size_t bytes, size_t alignment) {
    (void)alignment;
    tn_watched_heap* heap = (tn_watched_heap*)base;
    void* memory = tn_heap_allocate(heap->inner, bytes);
    if (!memory) heap->refusals++;
    return memory;
}

static void watched_release(tn_allocator* base, void* memory) {
    tn_heap_release(((tn_watched_heap*)base)->inner, memory);
}

void tn_watched_heap_init(tn_watched_heap* heap, tn_allocator* inner) {
    *heap = (tn_watched_heap){{sizeof heap->base, watched_allocate, watched_release}, inner};
}
