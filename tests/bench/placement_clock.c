/// The program exports these two functions of the C library, so that they replace it everywhere.
#include "placement_clock.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdint.h>
#include <time.h>

#define EXPORTED __attribute__((visibility("default")))
#define SECOND_NS INT64_C(1000000000)
/// What Linux adds to a sleep.
#define TIMER_SLACK_NS 50000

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

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the library's are reserved.
EXPORTED int clock_gettime(clockid_t clock, struct timespec* out_time) {
    if (!is_own || clock != CLOCK_MONOTONIC) return real_clock(clock, out_time);
    if (real_clock(CLOCK_PROCESS_CPUTIME_ID, out_time) != 0) return -1;
    const int64_t ns = out_time->tv_sec * SECOND_NS + out_time->tv_nsec + slept_ns;
    *out_time = (struct timespec){ns / SECOND_NS, ns % SECOND_NS};
    return 0;
}

EXPORTED int nanosleep(const struct timespec* duration, struct timespec* out_rest) {
    if (!is_own) return clock_nanosleep(CLOCK_MONOTONIC, 0, duration, out_rest) ? -1 : 0;
    slept_ns += duration->tv_sec * SECOND_NS + duration->tv_nsec + TIMER_SLACK_NS;
    return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
