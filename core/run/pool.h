/// The default `tn_threads`. Workers spin briefly and then sleep, and a caller that finds the pool
/// busy runs its loop itself.
#ifndef TENON_CORE_POOL_H
#define TENON_CORE_POOL_H

#include <tenon/compiled.h>

/// CLOCK_MONOTONIC, in nanoseconds.
uint64_t tn_now_ns(void);

#endif
