#include "base/fork.h"

#include <sched.h>

/// It is even. One more than it marks an object that is being repaired.
static uint32_t current;

static void count_fork(void) {
    current += 2;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, count_fork);
}

uint32_t tn_process_generation(void) {
    return current;
}

bool tn_begin_repair(tn_generation* generation) {
    for (uint32_t seen = *generation; seen != current; seen = *generation) {
        if (seen != current + 1 && atomic_compare_exchange_strong(generation, &seen, current + 1))
            return true;
        sched_yield();
    }
    return false;
}

void tn_end_repair(tn_generation* generation) {
    *generation = current;
}

void tn_lock_acquire(tn_lock* lock) {
    if (tn_begin_repair(&lock->generation)) {
        pthread_mutex_init(&lock->mutex, NULL);
        tn_end_repair(&lock->generation);
    }
    pthread_mutex_lock(&lock->mutex);
}

void tn_lock_release(tn_lock* lock) {
    pthread_mutex_unlock(&lock->mutex);
}
