/// The time, for profiles and for the thread pool.
#ifndef TENON_CORE_CLOCK_H
#define TENON_CORE_CLOCK_H

#include <stdint.h>
#include <time.h>

/// CLOCK_MONOTONIC, in nanoseconds.
static inline uint64_t tn_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

#endif
