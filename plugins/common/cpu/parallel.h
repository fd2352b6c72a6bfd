/// Splitting work over threads, where that is worth it.
#ifndef TENON_CPU_PARALLEL_H
#define TENON_CPU_PARALLEL_H

#include <tenon/plugin/workload.h>

/// Work of fewer cycles than this stays on the caller: handing out a loop to spinning threads and
/// moving its cache lines costs about as much as it saves.
#define CPU_PARALLEL_MIN_CYCLES 8000

/// Does the items from `begin` to `end - 1`. `thread` is below the host's `thread_count`.
typedef void cpu_range_task(const void* job, size_t begin, size_t end, uint32_t thread);

void cpu_parallel_split(const tn_threads* threads, size_t items, size_t item_cycles,
                        cpu_range_task* task, const void* job);

/// Covers `items` with calls of `task`. `item_cycles` is a rough cost of one item.
static inline void cpu_parallel(const tn_execution* execution, size_t items, size_t item_cycles,
                                cpu_range_task* task, const void* job) {
    if (items < 2 || items * item_cycles < CPU_PARALLEL_MIN_CYCLES ||
        execution->threads->count < 2) {
        task(job, 0, items, 0);
    } else {
        cpu_parallel_split(execution->threads, items, item_cycles, task, job);
    }
}

/// What a kernel returns after loops that end early on a cancellation.
static inline tn_status cpu_outcome(const tn_execution* execution, tn_message* why) {
    return tn_cancelled(execution) ? tn_fail(why, TN_CANCELLED, "the run was cancelled") : TN_OK;
}

static inline size_t cpu_min(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t cpu_max(size_t a, size_t b) {
    return a > b ? a : b;
}

static inline size_t cpu_divide_up(size_t value, size_t divisor) {
    return (value + divisor - 1) / divisor;
}

static inline size_t cpu_round_up(size_t value, size_t multiple) {
    return cpu_divide_up(value, multiple) * multiple;
}

#endif
