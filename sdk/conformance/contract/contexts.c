/// Checks that a workload stays right over many runs, bindings, contexts and threads.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "checks.h"

uint8_t* copy_outputs(const attempt* run) {
    size_t bytes = 0;
    for (uint32_t i = 0; i < run->trial->source.output_count; i++) bytes += run->outputs[i]->bytes;
    uint8_t* copy = must_allocate(bytes);
    uint8_t* end = copy;
    for (uint32_t i = 0; i < run->trial->source.output_count; i++) {
        end = mempcpy(end, run->outputs[i]->data, run->outputs[i]->bytes);
    }
    return copy;
}

bool outputs_equal(const attempt* run, const uint8_t* copy) {
    for (uint32_t i = 0; i < run->trial->source.output_count; i++) {
        if (memcmp(copy, run->outputs[i]->data, run->outputs[i]->bytes) != 0) return false;
        copy += run->outputs[i]->bytes;
    }
    return true;
}

static bool repeats(attempt* run, case_result* result) {
    uint8_t* first = copy_outputs(run);
    bool same = true;
    for (int i = 0; i < 2 && same; i++) {
        same = attempt_try(run, result) &&
               (outputs_equal(run, first) ||
                result_fail(result, NOT_REPEATABLE,
                            "the results are within tolerance, but their bits differ"));
    }
    free(first);
    return same || blame(result, NOT_REPEATABLE, "when the same inputs were run again");
}

void check_repeatable(rig* owner, const test_case* sample, case_result* result) {
    fixture setup;
    if (fixture_open(&setup, owner, sample, &owner->options, result)) repeats(&setup.first, result);
    fixture_close(&setup);
}

/// `retired` keeps the old buffers alive, so that a plugin that still uses them is told so.
static bool follows_bindings(fixture* setup, attempt* retired, case_result* result) {
    tn_message why;
    attempt* run = &setup->first;
    attempt_refill(run, &setup->answers[1]);
    if (!attempt_try(run, result)) {
        return blame(result, STALE_BINDING, "after the inputs were changed in their buffers");
    }
    *retired = *run;
    retired->context = NULL;
    *run = (attempt){.trial = run->trial, .context = run->context};
    if (!expect_ok(attempt_bind(run, &setup->answers[0], &why), "binding", &why, result))
        return false;
    return attempt_try(run, result) ||
           blame(result, STALE_BINDING, "after other buffers were bound");
}

void check_rebinding(rig* owner, const test_case* sample, case_result* result) {
    fixture setup;
    attempt retired = {0};
    const tn_compile_options options = serial_options(owner);
    if (fixture_open(&setup, owner, sample, &options, result))
        follows_bindings(&setup, &retired, result);
    attempt_release(&retired);
    fixture_close(&setup);
}

/// A context that runs beside another.
typedef struct lane {
    attempt* run;
    uint8_t* serial;  ///< Its outputs when it ran alone.
    atomic_int runs;
    atomic_bool stopped;
    case_result result;
} lane;

static bool lane_is_right(lane* self, tn_status status, const tn_message* why) {
    return expect_ok(status, "the run", why, &self->result) &&
           (outputs_equal(self->run, self->serial) || attempt_judge(self->run, &self->result));
}

/// Sleeps between runs: where the lanes share a core, waking up interrupts the other's kernel.
static void* run_intruder(void* user) {
    lane* self = user;
    tn_message why;
    while (!self->stopped) {
        usleep(20);
        const tn_status status = tn_context_run(self->run->context, &why);
        self->runs++;
        if (!lane_is_right(self, status, &why)) self->stopped = true;
    }
    return NULL;
}

/// Runs until the intruder has ended enough runs in the middle of this lane's, however busy the
/// machine is. Long kernels need few such overlaps, as hardly any falls outside the kernel.
static void run_steadily(lane* self, const lane* intruder) {
    enum { FEW_OVERLAPS = 4, MANY_OVERLAPS = 24 };
    const double start = monotonic_seconds();
    tn_message why;
    for (int overlaps = 0; overlaps < MANY_OVERLAPS && !intruder->stopped;) {
        const int before = intruder->runs;
        const tn_status status = tn_context_run(self->run->context, &why);
        overlaps += intruder->runs != before;
        const double patience = overlaps < FEW_OVERLAPS ? 2 : 0.01;
        if (!lane_is_right(self, status, &why) || monotonic_seconds() - start > patience) return;
    }
}

static bool runs_in_parallel(attempt* first, attempt* second, case_result* result) {
    lane lanes[] = {{first, copy_outputs(first)}, {second, copy_outputs(second)}};
    pthread_t other;
    if (pthread_create(&other, NULL, run_intruder, &lanes[1]) != 0)
        give_up("cannot start a thread");
    run_steadily(&lanes[0], &lanes[1]);
    lanes[1].stopped = true;
    pthread_join(other, NULL);
    for (size_t i = 0; i < TN_COUNT(lanes); i++) {
        adopt_failure(result, &lanes[i].result);
        free(lanes[i].serial);
    }
    return result->outcome != OUTCOME_FAILED;
}

static bool contexts_stay_apart(fixture* setup, attempt* second, case_result* result) {
    tn_message why;
    attempt* first = &setup->first;
    const tn_status status = attempt_open(second, &setup->compiled, &setup->answers[1], &why);
    if (!expect_ok(status, "making a second context", &why, result)) return false;
    if (!attempt_try(second, result) || !attempt_try(first, result) ||
        !attempt_try(second, result)) {
        return blame(result, SHARED_STATE, "when two contexts took turns");
    }
    if (!runs_in_parallel(first, second, result)) {
        return blame(result, SHARED_STATE, "when two contexts ran at once");
    }
    attempt_release(second);
    return attempt_try(first, result) ||
           blame(result, SHARED_STATE, "after another context was released");
}

void check_concurrent(rig* owner, const test_case* sample, case_result* result) {
    fixture setup;
    attempt second = {0};
    if (fixture_open(&setup, owner, sample, &owner->options, result))
        contexts_stay_apart(&setup, &second, result);
    attempt_release(&second);
    fixture_close(&setup);
}

void check_thread_counts(rig* owner, const test_case* sample, case_result* result) {
    tn_compile_options options = owner->options;
    options.thread_count = 1;
    if (!sample_passes(owner, sample, &options, result)) return;
    const tn_threads backwards = {sizeof backwards, 7, run_backwards};
    options.thread_count = 0;
    options.threads = &backwards;
    if (!sample_passes(owner, sample, &options, result)) {
        blame(result, THREAD_DEPENDENCE, "with 7 threads, and the items of each loop in reverse");
    }
}
