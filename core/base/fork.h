/// Noticing that an object was inherited through fork(), which copies no thread but the caller.
#ifndef TENON_CORE_FORK_H
#define TENON_CORE_FORK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/// A number that differs from that of every process which this one was forked from.
uint32_t tn_process_generation(void);

/// The generation of the process in which an object was made, or last repaired.
typedef _Atomic uint32_t tn_generation;

/// True, to one thread, if the object was inherited. That thread repairs it and then calls
/// `tn_end_repair`; other callers wait for that.
bool tn_begin_repair(tn_generation* generation);
void tn_end_repair(tn_generation* generation);

/// A mutex that is open in a forked child, whichever thread held it. What it guards must be usable
/// at any moment of a change.
typedef struct tn_lock {
    pthread_mutex_t mutex;
    tn_generation generation;
} tn_lock;

/// A lock starts as zeros, and needs no destruction.
void tn_lock_acquire(tn_lock* lock);
void tn_lock_release(tn_lock* lock);

#endif
