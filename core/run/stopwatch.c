#include "run/stopwatch.h"

#include <errno.h>
#include <math.h>
#include <semaphore.h>

#include "base/clock.h"
#include "base/thread.h"
#include "run/dry_run.h"

#define SECOND_NS UINT64_C(1000000000)
/// Runs are repeated until there are `MOST_RUNS`, or `FEWEST_RUNS` have filled `WINDOW_NS`, or any
/// number has filled `PATIENCE_NS`.
enum { FEWEST_RUNS = 4, MOST_RUNS = 25 };
#define WINDOW_NS (SECOND_NS / 50)
#define PATIENCE_NS (SECOND_NS / 4)
/// A first run may compile kernels. One that was over within this time gets a second.
#define LONGEST_WARM_UP_NS (3 * SECOND_NS)

typedef struct watchdog {
    sem_t done;
    struct timespec deadline;
    int32_t* cancel;
} watchdog;

static void* watch(void* argument) {
    watchdog* dog = argument;
    while (sem_clockwait(&dog->done, CLOCK_MONOTONIC, &dog->deadline) != 0) {
        if (errno == EINTR) continue;
        __atomic_store_n(dog->cancel, 1, __ATOMIC_RELAXED);
        break;
    }
    return NULL;
}

static tn_status run_within(tn_dry_run* run, uint64_t limit_ns, tn_message* why) {
    const uint64_t end = tn_now_ns() + limit_ns;
    watchdog dog = {.deadline = {(time_t)(end / SECOND_NS), (long)(end % SECOND_NS)},
                    .cancel = &run->environment.cancel};
    sem_init(&dog.done, 0, 0);
    tn_thread thread;
    const bool is_watched = limit_ns && tn_thread_start(&thread, watch, &dog) == 0;
    const tn_status status = tn_instance_run(run->instance, why);
    sem_post(&dog.done);
    if (is_watched) tn_thread_join(&thread);
    sem_destroy(&dog.done);
    run->environment.cancel = 0;
    return status;
}

typedef struct step_time {
    bool has_run;
    double host_ns;
    double device_ns;
} step_time;

/// Takes in the run that began at `start_ns`, as far as it came.
static void keep_least(const tn_instance* instance, uint64_t start_ns, step_time* times) {
    for (uint32_t i = 0; i < instance->call_count && instance->events[i].start_ns >= start_ns;
         i++) {
        const tn_profile_event* event = &instance->events[i];
        const double host_ns =
            (double)((event->end_ns ? event->end_ns : tn_now_ns()) - event->start_ns);
        const double device_ns = event->device_end_ns > event->device_start_ns
                                     ? (double)(event->device_end_ns - event->device_start_ns)
                                     : 0;
        step_time* least = &times[event->step];
        if (!least->has_run) *least = (step_time){true, host_ns, device_ns};
        least->host_ns = fmin(least->host_ns, host_ns);
        least->device_ns = fmin(least->device_ns, device_ns);
    }
}

static bool has_enough(uint32_t runs, uint64_t elapsed_ns) {
    return runs == MOST_RUNS || elapsed_ns > (runs < FEWEST_RUNS ? PATIENCE_NS : WINDOW_NS);
}

/// Fails with `TN_CANCELLED` if the program is too slow.
static tn_status take_times(tn_dry_run* run, uint64_t limit_ns, step_time* times, tn_message* why) {
    const uint64_t first_ns = tn_now_ns();
    const tn_status first = run_within(run, limit_ns, why);
    const bool is_hopeless = tn_now_ns() - first_ns > LONGEST_WARM_UP_NS;
    if (first == TN_OK || is_hopeless) keep_least(run->instance, first_ns, times);
    if (is_hopeless || (first != TN_OK && first != TN_CANCELLED)) return first;
    const uint64_t second_ns = tn_now_ns();
    for (uint32_t runs = 0; !has_enough(runs, runs ? tn_now_ns() - second_ns : 0); runs++) {
        const uint64_t start_ns = tn_now_ns();
        const tn_status status = run_within(run, runs ? 0 : limit_ns, why);
        keep_least(run->instance, start_ns, times);
        TN_TRY(status);
    }
    return TN_OK;
}

static void book(const tn_program* program, const step_time* times, tn_lap* lap) {
    double unbooked_ns[TN_MOST_BACKENDS] = {0};
    double weights[TN_MOST_BACKENDS] = {0};
    for (uint32_t i = 0; i < program->steps.count; i++) {
        const tn_step* step = program->steps.items[i];
        lap->total_ns += times[i].host_ns;
        if (step->info.kind == TN_STEP_COPY) continue;
        unbooked_ns[step->backend] += times[i].host_ns;
        if (step->info.graph->node_count == 0) continue;
        const double ns = fmax(times[i].host_ns, times[i].device_ns);
        tn_share_step_time(program, step, ns, lap->node_ns);
        unbooked_ns[step->backend] -= ns;
    }
    for (uint32_t at = 0; at < program->placement_count; at++)
        weights[program->placements[at].backend] += tn_node_weight(&program->placements[at]);
    for (uint32_t at = 0; at < program->placement_count; at++) {
        const tn_placement* placement = &program->placements[at];
        lap->node_ns[at] += fmax(unbooked_ns[placement->backend], 0) * tn_node_weight(placement) /
                            weights[placement->backend];
    }
}

tn_status tn_time_program(tn_program* program, uint64_t limit_ns, tn_region* region,
                          tn_lap* out_lap, tn_message* why) {
    step_time* times = tn_region_allocate(region, program->steps.count * sizeof *times);
    double* node_ns = tn_region_allocate(region, program->placement_count * sizeof *node_ns);
    if (!times || !node_ns) return tn_no_memory(why);
    tn_dry_run run;
    tn_status status = tn_dry_run_open(&run, program, why);
    if (status == TN_OK) status = take_times(&run, limit_ns, times, why);
    tn_dry_run_close(&run);
    if (run.environment.failed_backend)
        program->backend_set->shared.failed_backend = run.environment.failed_backend;
    if (status != TN_OK && status != TN_CANCELLED) return status;
    *out_lap = (tn_lap){status == TN_OK, 0, node_ns};
    book(program, times, out_lap);
    return TN_OK;
}
