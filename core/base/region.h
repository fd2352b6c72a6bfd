/// Many small allocations that are freed together, and lists that live among them.
#ifndef TENON_CORE_REGION_H
#define TENON_CORE_REGION_H

#include "base/heap.h"

typedef struct tn_region {
    tn_allocator* heap;
    struct tn_chunk* chunks;
    uint8_t* next;
    size_t room;
    size_t total;
} tn_region;

/// Zeroed, aligned to 16, and followed by `TN_OVER_READ` readable bytes. NULL on failure.
void* tn_region_allocate(tn_region* region, size_t bytes);
void tn_region_release(tn_region* region);

typedef struct tn_list {
    void** items;
    uint32_t count;
    uint32_t capacity;
} tn_list;

/// False when memory runs out.
bool tn_list_push(tn_list* list, tn_region* region, void* item);

#endif
