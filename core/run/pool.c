/// The default `tn_threads`. Workers spin briefly and then sleep, and a caller that finds the pool
/// busy runs its loop itself. In a forked child, the first loop starts new workers.
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>
#include <tenon/compiled.h>

#include "base/clock.h"
#include "base/cpus.h"
#include "base/fork.h"
#include "base/heap.h"
#include "base/thread.h"

enum {
    MOST_THREADS = 1024,
    /// Waking a sleeper takes some 50 us, as long as a small layer. A worker therefore spins
    /// through the serial steps of a model, and only sleeps between runs.
    SPIN_NS = 1000 * 1000,
    /// Spins between looks at the clock, after each of which the thread offers its CPU to others.
    SPINS_PER_LOOK = 512,
};

/// The gate counts the workers that are inside a loop, below `GATE_OPEN`, and loops above it. A
/// caller waits only for workers that came in, so one that is asleep or descheduled delays nobody.
#define GATE_OPEN (UINT64_C(1) << 16)
#define GATE_LOOP (UINT64_C(1) << 17)

/// Each thread starts on a run of items of its own, so that neighbouring layers tend to give a core
/// the same rows, and then helps with the others'.
typedef struct worker {
    alignas(TN_ALIGNMENT) atomic_size_t next;
    size_t end;
    struct pool* pool;
    tn_thread thread;
} worker;

typedef struct pool {
    tn_threads threads;
    tn_allocator* heap;
    tn_generation generation;
    uint32_t started;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    alignas(TN_ALIGNMENT) atomic_bool busy;
    atomic_uint sleepers;
    alignas(TN_ALIGNMENT) _Atomic uint64_t gate;
    atomic_bool stopping;
    tn_task* task;
    void* user;
    worker workers[];
} pool;

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void run_items(pool* self, uint32_t thread) {
    const uint32_t count = self->threads.count;
    for (uint32_t i = 0; i < count; i++) {
        worker* owner = &self->workers[(thread + i) % count];
        while (atomic_load_explicit(&owner->next, memory_order_relaxed) < owner->end) {
            const size_t index = atomic_fetch_add_explicit(&owner->next, 1, memory_order_relaxed);
            if (index < owner->end) self->task(self->user, index, thread);
        }
    }
}

static bool has_news(pool* self, uint64_t last_loop) {
    return atomic_load(&self->gate) / GATE_LOOP != last_loop || atomic_load(&self->stopping);
}

static void wait_for_news(pool* self, uint64_t last_loop) {
    for (uint64_t deadline = 0;;) {
        for (int spin = 0; spin < SPINS_PER_LOOK; spin++) {
            if (has_news(self, last_loop)) return;
            relax();
        }
        const uint64_t now = tn_now_ns();
        if (deadline == 0) deadline = now + SPIN_NS;
        if (now > deadline) break;
        sched_yield();
    }
    pthread_mutex_lock(&self->lock);
    atomic_fetch_add(&self->sleepers, 1);
    while (!has_news(self, last_loop)) pthread_cond_wait(&self->wake, &self->lock);
    atomic_fetch_sub(&self->sleepers, 1);
    pthread_mutex_unlock(&self->lock);
}

static void* work(void* argument) {
    worker* me = argument;
    pool* self = me->pool;
    for (uint64_t last_loop = 0; !atomic_load(&self->stopping);) {
        wait_for_news(self, last_loop);
        uint64_t gate = atomic_load(&self->gate);
        while ((gate & GATE_OPEN) && !atomic_compare_exchange_weak(&self->gate, &gate, gate + 1)) {
        }
        last_loop = gate / GATE_LOOP;
        if (!(gate & GATE_OPEN)) continue;
        run_items(self, (uint32_t)(me - self->workers));
        atomic_fetch_sub(&self->gate, 1);
    }
    return NULL;
}

static void wake_sleepers(pool* self) {
    pthread_mutex_lock(&self->lock);
    pthread_cond_broadcast(&self->wake);
    pthread_mutex_unlock(&self->lock);
}

/// Starts from nothing, as a fork may have caught the pool in any state. Returns an error number.
static int start_workers(pool* self) {
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->wake, NULL);
    self->busy = false;
    self->sleepers = 0;
    self->gate = 0;
    for (self->started = 0; self->started + 1 < self->threads.count; self->started++) {
        worker* next = &self->workers[self->started + 1];
        next->pool = self;
        const int error = tn_thread_start(&next->thread, work, next);
        if (error) return error;
    }
    return 0;
}

/// False if another caller has the workers.
static bool reserve(pool* self) {
    if (tn_begin_repair(&self->generation)) {
        // The others take the share of a worker that does not start.
        start_workers(self);
        tn_end_repair(&self->generation);
    }
    return !atomic_exchange_explicit(&self->busy, true, memory_order_acquire);
}

static void parallel_for(const tn_threads* threads, size_t items, tn_task* task, void* user) {
    pool* self = (pool*)threads;
    const uint32_t count = threads->count;
    if (count == 1 || items < 2 || !reserve(self)) {
        for (size_t index = 0; index < items; index++) task(user, index, 0);
        return;
    }
    self->task = task;
    self->user = user;
    for (size_t i = 0, begin = 0; i < count; i++) {
        atomic_store_explicit(&self->workers[i].next, begin, memory_order_relaxed);
        begin += items / count + (i < items % count);
        self->workers[i].end = begin;
    }
    atomic_fetch_add(&self->gate, GATE_LOOP + GATE_OPEN);
    if (atomic_load(&self->sleepers)) wake_sleepers(self);
    run_items(self, 0);
    atomic_fetch_sub(&self->gate, GATE_OPEN);
    for (unsigned spin = 1; atomic_load(&self->gate) % GATE_OPEN; spin++) {
        if (spin % SPINS_PER_LOOK == 0) sched_yield();
        relax();
    }
    atomic_store_explicit(&self->busy, false, memory_order_release);
}

tn_status tn_threads_create(tn_allocator* allocator, uint32_t count, tn_threads** out_threads,
                            tn_message* why) {
    *out_threads = NULL;
    if (count == 0) count = tn_usable_cpus();
    if (count > MOST_THREADS) {
        return tn_fail(why, TN_INVALID, "%u threads; the most is %d", count, MOST_THREADS);
    }
    pool* self = tn_heap_zeroed(allocator, sizeof *self + count * sizeof(worker));
    if (!self) return tn_no_memory(why);
    self->threads = (tn_threads){sizeof self->threads, count, parallel_for};
    self->heap = allocator;
    self->generation = tn_process_generation();
    const int error = start_workers(self);
    if (error) {
        tn_threads_release(&self->threads);
        return tn_fail(why, TN_NO_MEMORY, "cannot start %u threads: %s", count, strerror(error));
    }
    *out_threads = &self->threads;
    return TN_OK;
}

static void stop_workers(pool* self) {
    atomic_store(&self->stopping, true);
    wake_sleepers(self);
    for (uint32_t i = 1; i <= self->started; i++) tn_thread_join(&self->workers[i].thread);
    pthread_cond_destroy(&self->wake);
    pthread_mutex_destroy(&self->lock);
}

void tn_threads_release(tn_threads* threads) {
    if (!threads) return;
    pool* self = (pool*)threads;
    if (self->generation == tn_process_generation()) stop_workers(self);
    tn_heap_release(self->heap, self);
}
