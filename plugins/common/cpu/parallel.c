#include "parallel.h"

/// A thread's share is cut into up to this many ranges, so that the others can make up for one
/// that falls behind, but only into ranges of at least `LONG_RANGE_CYCLES`.
#define RANGES_PER_THREAD 4
#define LONG_RANGE_CYCLES 100000

typedef struct split {
    cpu_range_task* task;
    const void* job;
    size_t items;
    size_t ranges;
} split;

static void run_range(void* user, size_t index, uint32_t thread) {
    const split* self = user;
    self->task(self->job, self->items * index / self->ranges,
               self->items * (index + 1) / self->ranges, thread);
}

void cpu_parallel_split(const tn_threads* threads, size_t items, size_t item_cycles,
                        cpu_range_task* task, const void* job) {
    const size_t cycles = items * item_cycles;
    const size_t busy = cpu_max(1, cpu_min(threads->count, cycles / (CPU_PARALLEL_MIN_CYCLES / 2)));
    const size_t each = cpu_min(RANGES_PER_THREAD, cpu_max(1, cycles / busy / LONG_RANGE_CYCLES));
    split self = {task, job, items, cpu_min(items, busy * each)};
    threads->parallel_for(threads, self.ranges, run_range, &self);
}
