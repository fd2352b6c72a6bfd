/// The program exports these two functions of the C library, so that they replace it everywhere.
#include "placement_clock.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <time.h>

#define EXPORTED __attribute__((visibility("default")))
#define SECOND_NS INT64_C(1000000000)
/// What Linux adds to a sleep.
#define TIMER_SLACK_NS 50000
/// No other program has run between two readings that are closer than this.
#define SHORTEST_ABSENCE_NS 20000

static bool is_own;
static _Atomic int64_t slept_ns;
static int (*real_clock)(clockid_t clock, struct timespec* out_time);

__attribute__((constructor)) static void find_real_clock(void) {
    *(void**)&real_clock = dlsym(RTLD_NEXT, "clock_gettime");
}

bool use_own_clock(void) {
    // A thread's time reaches the process's clock when it leaves its processor, so they share one.
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    is_own = sched_setaffinity(0, sizeof one, &one) == 0;
    return is_own;
}

static int64_t read_real(clockid_t clock) {
    struct timespec time = {0};
    real_clock(clock, &time);
    return time.tv_sec * SECOND_NS + time.tv_nsec;
}

/// Processor time takes a system call, which would swamp a short step. So it is read only after a
/// gap, and the wall clock fills in between.
static int64_t busy_ns(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int64_t last_wall_ns;
    static int64_t total_ns;
    pthread_mutex_lock(&lock);
    const int64_t gap_ns = read_real(CLOCK_MONOTONIC) - last_wall_ns;
    last_wall_ns += gap_ns;
    if (gap_ns < SHORTEST_ABSENCE_NS) {
        total_ns += gap_ns;
    } else {
        const int64_t used_ns = read_real(CLOCK_PROCESS_CPUTIME_ID);
        if (used_ns > total_ns) total_ns = used_ns;
    }
    const int64_t ns = total_ns;
    pthread_mutex_unlock(&lock);
    return ns;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the library's are reserved.
EXPORTED int clock_gettime(clockid_t clock, struct timespec* out_time) {
    if (!is_own || clock != CLOCK_MONOTONIC) return real_clock(clock, out_time);
    const int64_t ns = busy_ns() + slept_ns;
    *out_time = (struct timespec){ns / SECOND_NS, ns % SECOND_NS};
    return 0;
}

EXPORTED int nanosleep(const struct timespec* duration, struct timespec* out_rest) {
    if (!is_own) return clock_nanosleep(CLOCK_MONOTONIC, 0, duration, out_rest) ? -1 : 0;
    slept_ns += duration->tv_sec * SECOND_NS + duration->tv_nsec + TIMER_SLACK_NS;
    return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
