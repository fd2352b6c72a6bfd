#include "resources.h"

#include <dirent.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

static long count_entries(const char* path) {
    long count = 0;
    DIR* directory = opendir(path);
    while (directory && readdir(directory)) count++;
    if (directory) closedir(directory);
    return count;
}

long count_threads(void) {
    return count_entries("/proc/self/task");
}

/// glibc counts the small blocks in a thread's cache as in use, so a leak that drains the cache
/// would not show. A full cache always has the same size.
static void fill_malloc_cache(void) {
    enum { BLOCKS_PER_SIZE = 7, SIZE_STEP = 16, LARGEST_SIZE = 1032, MOST_TRIES = 4096 };
    for (size_t size = 24; size <= LARGEST_SIZE; size += SIZE_STEP) {
        void** blocks = NULL;
        // Some blocks are a step larger than was asked, and go to the next list.
        for (int exact = 0, tries = 0; exact < BLOCKS_PER_SIZE && tries < MOST_TRIES; tries++) {
            void** block = malloc(size);
            if (!block) break;
            exact += malloc_usable_size((void*)block) < size + SIZE_STEP;
            *block = (void*)blocks;
            blocks = block;
        }
        while (blocks) {
            void** next = (void**)*blocks;
            free((void*)blocks);
            blocks = next;
        }
    }
}

static long count_mapped_bytes(void) {
    char pages[32] = "";
    FILE* file = fopen("/proc/self/statm", "re");
    if (!file) return 0;
    const bool is_read = fgets(pages, sizeof pages, file) != NULL;
    fclose(file);
    return is_read ? strtol(pages, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

static void measure(const growth* self, long out_amounts[static RESOURCE_COUNT]) {
    if (self->growing >> OPEN_FILES & 1) out_amounts[OPEN_FILES] = count_entries("/proc/self/fd");
    if (self->growing >> THREADS & 1) out_amounts[THREADS] = count_threads();
    out_amounts[HOST_BYTES] = self->allocator->live_bytes;
    if (!(self->growing & ~(uint32_t)HANDLES)) return;
    const long mapped = count_mapped_bytes();
    fill_malloc_cache();
    const struct mallinfo2 heap = mallinfo2();
    out_amounts[MALLOC_BYTES] = (long)(heap.uordblks + heap.hblkhd);
    // A sanitizer's malloc reports nothing, and keeps mapping memory for its quarantine.
    if (heap.arena) out_amounts[MAPPED_BYTES] = mapped - (long)(heap.arena + heap.hblkhd);
}

growth growth_begin(const guard_allocator* allocator, uint32_t watched) {
    growth self = {allocator, watched};
    measure(&self, self.amounts);
    return self;
}

bool growth_goes_on(growth* self) {
    long amounts[RESOURCE_COUNT] = {0};
    measure(self, amounts);
    for (int kind = 0; kind < RESOURCE_COUNT; kind++) {
        self->steps[kind] = amounts[kind] - self->amounts[kind];
        self->amounts[kind] = amounts[kind];
        if (self->steps[kind] <= 0) self->growing &= ~(1U << kind);
    }
    return self->growing != 0;
}

bool growth_report(const growth* self, const char* action, long times, case_result* result) {
    static const char* const names[] = {"open files", "threads", "bytes from the host",
                                        "bytes from malloc", "bytes of mappings"};
    if (!self->growing) return true;
    const int kind = __builtin_ctz(self->growing);
    return result_fail(result, LEAK, "%s left %.6g more %s", action,
                       (double)self->steps[kind] / (double)times, names[kind]);
}

bool stays_flat(const guard_allocator* allocator, uint32_t resources, repetition* repeat,
                void* user, long times, const char* action, case_result* result) {
    enum { ROUNDS = 5 };
    growth held = growth_begin(allocator, resources);
    for (int round = 0; round < ROUNDS; round++) {
        if (!repeat(user, times << round, result)) return false;
        if (!growth_goes_on(&held)) return true;
        report_progress(result);
    }
    return growth_report(&held, action, times << (ROUNDS - 1), result);
}
