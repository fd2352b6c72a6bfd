#include "profile.h"

#include <common/fnv.h>
#include <stdlib.h>
#include <string.h>

#include "base/allocation.h"
#include "base/json.h"
#include "base/report.h"
#include "base/timing.h"
#include "files/claims.h"
#include "files/writing.h"
#include "steps.h"

enum {
    MAX_EVENTS = 1 << 22,  // 160 MiB; later runs are not recorded.
    MAX_TRACED_RUNS = 20,  // More would only make the trace slow to open.
    HOST_TRACK = 1,
    DEVICE_TRACK = 2,
    RUN_TRACK = 3,
};

void profile_add_option(cli_profile* profile, cli_parser* parser) {
    const cli_option option = {"profile", "FILE",
                               "Write a Chrome trace, and print each step's time",
                               .text = &profile->path};
    parser_add(parser, &option, 1);
}

tn_status profile_claim(const cli_profile* profile, tn_message* why) {
    return claim_output(profile->path, &(file_kind){"a profile"}, why);
}

static void record(void* user, const tn_profile_event* event) {
    cli_profile* profile = user;
    profiled_run* run = &profile->current;
    // The events come once the run is over, so recording them is no part of it.
    if (!run->end_ns) *run = (profiled_run){run->start_ns, event->start_ns, clock_ns()};
    run->steps_ns += event->end_ns - event->start_ns;
    if (profile->count == MAX_EVENTS) return;
    if (profile->count == profile->capacity) {
        profile->capacity = profile->capacity ? profile->capacity * 2 : 1024;
        profile->events = reallocate(profile->events, profile->capacity, sizeof *event);
    }
    profile->events[profile->count++] = *event;
}

tn_status profile_run(cli_profile* profile, tn_context* context, tn_message* why) {
    if (!profile->path) return tn_context_run(context, why);
    const tn_observer observer = {sizeof observer, profile, record};
    TN_TRY(tn_context_observe(context, &observer, why));
    profile->current = (profiled_run){clock_ns()};
    TN_TRY(tn_context_run(context, why));
    if (!profile->current.end_ns) profile->current.end_ns = clock_ns();
    const size_t count = profile->run_count;
    if (count == MAX_EVENTS) return TN_OK;
    if ((count & (count - 1)) == 0) {
        profile->runs = reallocate(profile->runs, count ? 2 * count : 1, sizeof *profile->runs);
    }
    profile->runs[profile->run_count++] = profile->current;
    return TN_OK;
}

void profile_forget_steps(cli_profile* profile) {
    profile->count = 0;
    profile->earlier_count = 0;
}

static double outside_ns(const profiled_run* run) {
    return (double)(run->end_ns - run->start_ns - run->steps_ns);
}

/// A model with stages has a new plan after each run, though mostly of the same steps.
static uint64_t hash_steps(const tn_plan* plan) {
    uint64_t hash = FNV64_START;
    for (uint32_t i = 0; i < plan->step_count; i++) {
        hash = fnv64_add(hash, (const void*)&plan->steps[i]->graph, sizeof(tn_graph*));
    }
    return hash;
}

tn_status profile_follow_plan(cli_profile* profile, tn_context* context, tn_message* why) {
    if (!profile->path) return TN_OK;
    const tn_plan* plan = NULL;
    TN_TRY(tn_context_plan(context, &plan, why));
    const uint64_t hash = hash_steps(plan);
    if (hash != profile->plan_hash && profile->earlier_count) {
        profile->count -= profile->earlier_count;
        memmove(profile->events, profile->events + profile->earlier_count,
                profile->count * sizeof *profile->events);
    }
    profile->plan_hash = hash;
    profile->earlier_count = profile->count;
    return TN_OK;
}

static json_t* track_name(int track, const char* name) {
    return json_pack("{s:s, s:s, s:i, s:i, s:{s:s}}", "name", "thread_name", "ph", "M", "pid", 1,
                     "tid", track, "args", "name", name);
}

/// A step in a loop is as long as all its turns, and so pushes those after it on: `free_ns` is
/// where the track's last slice ended.
static json_t* trace_slice(const tn_plan* plan, const tn_profile_event* event, int track,
                           int64_t start_ns, uint64_t duration_ns, int64_t* free_ns) {
    const uint32_t index = event->step;
    if (plan->stage_count && start_ns < *free_ns) start_ns = *free_ns;
    *free_ns = start_ns + (int64_t)duration_ns;
    const tn_plan_step* step = plan->steps[index];
    char* shapes = step_shapes(step);
    json_t* details = json_pack("{s:i, s:o, s:s}", "step", (int)index, "node",
                                json_text(step_origin(step)), "shapes", shapes);
    free(shapes);
    if (event->turns > 1)
        json_object_set_new(details, "turns", json_integer((json_int_t)event->turns));
    return json_pack("{s:o, s:o, s:s, s:f, s:f, s:i, s:i, s:o}", "name", json_text(step->name),
                     "cat", json_text(step_backend(step)), "ph", "X", "ts", (double)start_ns / 1e3,
                     "dur", (double)duration_ns / 1e3, "pid", 1, "tid", track, "args", details);
}

/// As a pair of events, so that the complete events of a trace are its steps alone.
static json_t* run_edge(const cli_profile* profile, const char* name, const char* phase,
                        uint64_t time_ns, json_t* details) {
    return json_pack("{s:s, s:s, s:f, s:i, s:i, s:o}", "name", name, "ph", phase, "ts",
                     (double)(time_ns - profile->runs[0].start_ns) / 1e3, "pid", 1, "tid",
                     RUN_TRACK, "args", details ? details : json_object());
}

/// Adds the runs that had started by `last_ns`.
static void trace_runs(const cli_profile* profile, uint64_t last_ns, json_t* events) {
    static const char before[] = "outside kernels";
    json_array_append_new(events, track_name(RUN_TRACK, "runs"));
    for (size_t i = 0; i < profile->run_count && profile->runs[i].start_ns <= last_ns; i++) {
        const profiled_run* run = &profile->runs[i];
        const uint64_t first_step_ns = run->first_step_ns ? run->first_step_ns : run->end_ns;
        json_t* details = json_pack("{s:f}", "outside_kernels_us", outside_ns(run) / 1e3);
        json_array_append_new(events, run_edge(profile, "run", "B", run->start_ns, details));
        json_array_append_new(events, run_edge(profile, before, "B", run->start_ns, NULL));
        json_array_append_new(events, run_edge(profile, before, "E", first_step_ns, NULL));
        json_array_append_new(events, run_edge(profile, "run", "E", run->end_ns, NULL));
    }
}

/// The device's clock has no known origin, so its first event is drawn where it was enqueued.
static json_t* trace_events(const cli_profile* profile, const tn_plan* plan) {
    json_t* events = json_pack("[o]", track_name(HOST_TRACK, "host"));
    uint64_t device_origin = 0;
    bool has_device = false;
    int64_t host_free_ns = 0;
    int64_t device_free_ns = 0;
    unsigned runs = 1;
    uint64_t last_ns = profile->runs[0].start_ns;
    for (size_t i = 0; i < profile->count; i++) {
        const tn_profile_event* event = &profile->events[i];
        if (i && event->step <= event[-1].step && ++runs > MAX_TRACED_RUNS) break;
        last_ns = event->start_ns;
        const uint64_t start = event->start_ns - profile->runs[0].start_ns;
        json_array_append_new(events, trace_slice(plan, event, HOST_TRACK, (int64_t)start,
                                                  event->end_ns - event->start_ns, &host_free_ns));
        if (!event->device_end_ns) continue;
        if (!has_device) {
            has_device = true;
            device_origin = event->device_start_ns - start;
            json_array_append_new(events, track_name(DEVICE_TRACK, "device"));
        }
        json_array_append_new(
            events, trace_slice(plan, event, DEVICE_TRACK,
                                (int64_t)(event->device_start_ns - device_origin),
                                event->device_end_ns - event->device_start_ns, &device_free_ns));
    }
    trace_runs(profile, last_ns, events);
    return events;
}

static tn_status write_trace(const cli_profile* profile, const tn_plan* plan, tn_message* why) {
    FILE* stream = NULL;
    TN_TRY(file_create(profile->path, &stream, why));
    json_t* trace = json_pack("{s:o}", "traceEvents", trace_events(profile, plan));
    write_json(trace, JSON_COMPACT | JSON_REAL_PRECISION(15), stream);
    return file_finish(why);
}

/// On the device's clock if there is one. A sync waits for work that is on that clock already, so
/// it counts only what is left over; `unawaited_ns` adds that work up.
static double own_time(const tn_plan* plan, const tn_profile_event* event, double* unawaited_ns) {
    if (event->device_end_ns) {
        const double device_ns = (double)(event->device_end_ns - event->device_start_ns);
        *unawaited_ns += device_ns;
        return device_ns;
    }
    const double host_ns = (double)(event->end_ns - event->start_ns);
    if (plan->steps[event->step]->kind != TN_STEP_SYNC) return host_ns;
    const double rest_ns = host_ns > *unawaited_ns ? host_ns - *unawaited_ns : 0;
    *unawaited_ns = 0;
    return rest_ns;
}

/// Each step's median in nanoseconds; -1 if it never ran.
static double* step_medians(const cli_profile* profile, const tn_plan* plan) {
    const uint32_t step_count = plan->step_count;
    // A counting sort by step, after which `ends[step]` is where that step's times end.
    size_t* ends = allocate(step_count + 1UL, sizeof *ends);
    for (size_t i = 0; i < profile->count; i++) ends[profile->events[i].step + 1]++;
    for (uint32_t step = 0; step < step_count; step++) ends[step + 1] += ends[step];
    double* times = allocate(profile->count, sizeof *times);
    double unawaited_ns = 0;
    for (size_t i = 0; i < profile->count; i++) {
        const tn_profile_event* event = &profile->events[i];
        times[ends[event->step]++] = own_time(plan, event, &unawaited_ns);
    }
    double* medians = allocate(step_count, sizeof *medians);
    for (uint32_t step = 0; step < step_count; step++) {
        const size_t start = step ? ends[step - 1] : 0;
        const size_t count = ends[step] - start;
        sort_values(times + start, count);
        medians[step] = count ? quantile(times + start, count, 0.5) : -1;
    }
    free(times);
    free(ends);
    return medians;
}

static double per(double amount, double whole) {
    return whole > 0 ? amount / whole : 0;
}

/// How often each step ran in the last run.
static double* step_turns(const cli_profile* profile, const tn_plan* plan) {
    double* turns = allocate(plan->step_count, sizeof *turns);
    for (size_t i = 0; i < profile->count; i++)
        turns[profile->events[i].step] = (double)profile->events[i].turns;
    return turns;
}

static void print_table(const tn_plan* plan, const double* medians, const double* turns) {
    double total_ns = 0;
    double operations = 0;
    int width = (int)strlen("workload");
    for (uint32_t i = 0; i < plan->step_count; i++) {
        if (medians[i] < 0) continue;
        total_ns += medians[i];
        operations += plan->steps[i]->operations * turns[i];
        const int length = (int)strlen(plan->steps[i]->name);
        if (length > width) width = length;
    }
    fprintf(stderr, "%5s %11s %6s %8s %7s  %-8s %-*s  %s\n", "step", "median us", "%", "GFLOP/s",
            "GB/s", "backend", width, "workload", "shapes, node");
    for (uint32_t i = 0; i < plan->step_count; i++) {
        if (medians[i] < 0) continue;
        const tn_plan_step* step = plan->steps[i];
        char* shapes = step_shapes(step);
        char repeats[48] = "";
        if (turns[i] > 1) snprintf(repeats, sizeof repeats, " (%.0f turns)", turns[i]);
        print_line(stderr, "%5u %11.1f %6.1f %8.1f %7.1f  %-8s %-*s  %s  %s%s", i, medians[i] / 1e3,
                   100 * per(medians[i], total_ns), per(step->operations * turns[i], medians[i]),
                   per((double)step_bytes(step) * turns[i], medians[i]), step_backend(step), width,
                   step->name, shapes, step_origin(step), repeats);
        free(shapes);
    }
    fprintf(stderr, "total %11.1f %6.1f %8.1f\n", total_ns / 1e3, 100.0, per(operations, total_ns));
}

/// The first run stands apart, as only it compiles a new shape and sets up memory.
static void print_time_outside(const cli_profile* profile) {
    const profiled_run* first = profile->runs;
    fprintf(stderr, "outside kernels: %.1f us of the first run's %.1f us", outside_ns(first) / 1e3,
            (double)(first->end_ns - first->start_ns) / 1e3);
    const size_t later = profile->run_count - 1;
    double* times = allocate(later, sizeof *times);
    for (size_t i = 0; i < later; i++) times[i] = outside_ns(&profile->runs[i + 1]);
    sort_values(times, later);
    if (later) {
        fprintf(stderr, "; in later runs, a median of %.1f us and at most %.1f us",
                quantile(times, later, 0.5) / 1e3, times[later - 1] / 1e3);
    }
    fputc('\n', stderr);
    free(times);
}

tn_status profile_report(const cli_profile* profile, tn_context* context, tn_message* why) {
    if (!profile->path) return TN_OK;
    const tn_plan* plan = NULL;
    TN_TRY(tn_context_plan(context, &plan, why));
    TN_TRY(write_trace(profile, plan, why));
    double* medians = step_medians(profile, plan);
    double* turns = step_turns(profile, plan);
    print_table(plan, medians, turns);
    print_time_outside(profile);
    free(turns);
    free(medians);
    return TN_OK;
}

void profile_release(cli_profile* profile) {
    free(profile->events);
    free(profile->runs);
}
