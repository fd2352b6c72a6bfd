#include "base/slab.h"

#include <stdlib.h>
#include <string.h>

#include "base/heap.h"

/// Only the pages that are used become resident, so a slab wastes less than one huge page.
enum { SLAB_BYTES = 64 << 20, SMALLEST = 16 << 10, LARGEST = SLAB_BYTES / 4 };

/// It is the start of the slab's memory.
struct tn_slab {
    size_t used;
    size_t blocks;
};

void* tn_slab_allocate(tn_slab** newest, size_t bytes) {
    if (bytes < SMALLEST || bytes > LARGEST) return NULL;
    bytes = tn_align_up(bytes, TN_ALIGNMENT);
    if (!*newest || bytes > SLAB_BYTES - (*newest)->used) {
        tn_slab* fresh = aligned_alloc(TN_HUGE_PAGE, SLAB_BYTES);
        if (!fresh) return NULL;
        tn_prefer_huge_pages(fresh, SLAB_BYTES);
        *fresh = (tn_slab){.used = TN_ALIGNMENT};
        *newest = fresh;
    }
    tn_slab* slab = *newest;
    void* block = (uint8_t*)slab + slab->used;
    slab->used += bytes;
    slab->blocks++;
    tn_prefault(block, bytes);
    return memset(block, 0, bytes);
}

void tn_slab_release(tn_slab** newest, tn_slab* slab, void* block, size_t bytes) {
    if (--slab->blocks) {
        tn_give_pages_back(block, 0, bytes);
        return;
    }
    if (*newest == slab) *newest = NULL;
    free(slab);
}
