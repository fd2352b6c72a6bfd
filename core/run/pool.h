/// The default `tn_threads`. Workers spin briefly and then sleep, and a caller that finds the pool
/// busy runs its loop itself.
#ifndef TENON_CORE_POOL_H
#define TENON_CORE_POOL_H

#include <tenon/services.h>

/// `count` includes the calling thread; 0 means the CPUs that the process may use.
tn_status tn_pool_create(tn_allocator* heap, uint32_t count, tn_threads** out_pool,
                         tn_message* why);
void tn_pool_destroy(tn_threads* threads);

/// CLOCK_MONOTONIC, in nanoseconds.
uint64_t tn_now_ns(void);

#endif
