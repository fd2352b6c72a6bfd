/// What the process holds, and whether that keeps growing. Caches fill up and then stay flat, so
/// only what grows at every measurement is a leak.
#ifndef TENON_CONFORMANCE_RESOURCES_H
#define TENON_CONFORMANCE_RESOURCES_H

#include "guard.h"
#include "result.h"

enum { OPEN_FILES, THREADS, HOST_BYTES, MALLOC_BYTES, MAPPED_BYTES, RESOURCE_COUNT };
/// Sets of them.
enum {
    HANDLES = 1 << OPEN_FILES | 1 << THREADS | 1 << HOST_BYTES,
    RESOURCES = (1 << RESOURCE_COUNT) - 1,
};

typedef struct growth {
    const guard_allocator* allocator;
    uint32_t growing;  ///< The resources that have grown at each measurement so far.
    long amounts[RESOURCE_COUNT];
    long steps[RESOURCE_COUNT];  ///< Since the measurement before.
} growth;

/// Takes the first measurement of a set of resources.
growth growth_begin(const guard_allocator* allocator, uint32_t watched);
/// Takes another, and says whether anything is still growing.
bool growth_goes_on(growth* self);
/// Fails `result` if something is. `action` was done `times` times in the last step.
bool growth_report(const growth* self, const char* action, long times, case_result* result);

/// Does something `times` times. False once it has failed `result`.
typedef bool repetition(void* user, long times, case_result* result);

/// Fails `result` if one of `resources` grows in each of several rounds. Each round is twice as
/// long as the last, so that a list which doubles its room grows in every one.
bool stays_flat(const guard_allocator* allocator, uint32_t resources, repetition* repeat,
                void* user, long times, const char* action, case_result* result);

long count_threads(void);

#endif
