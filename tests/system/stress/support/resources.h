/// What the process holds, as the kernel and malloc see it.
#ifndef TENON_TESTS_RESOURCES_H
#define TENON_TESTS_RESOURCES_H

#include <stdbool.h>

typedef struct resources {
    long resident_kib;  ///< Without the pages of mapped files, which the kernel may drop.
    long address_kib;
    long malloc_bytes;
    long mappings;
    long descriptors;
    long threads;
} resources;

resources resources_now(void);

/// The most that the process has had in memory, mapped files included.
long peak_resident_kib(void);

bool is_mapped(const char* path);

#endif
