/// Checks that nothing of one run, or of one model, is left over for the next.
#include <math.h>
#include <stdlib.h>

#include "checks.h"
#include "resources.h"
#include "samples.h"

typedef struct marathon {
    fixture setup;
    uint8_t* outputs[2];  ///< Of the first run with each set of inputs.
    long runs;
    double announced;
} marathon;

static bool run_again(marathon* self, case_result* result) {
    enum { RUNS_PER_BINDING = 128 };
    attempt* run = &self->setup.first;
    // This sequence has no period, which a ring of buffers could fall in with.
    const int set = __builtin_parityl((unsigned long)self->runs);
    tn_message why;
    if (self->runs % RUNS_PER_BINDING == 0) {
        if (!expect_ok(attempt_bind(run, &self->setup.answers[set], &why), "binding", &why, result))
            return false;
    } else if (run->answer != &self->setup.answers[set]) {
        attempt_refill(run, &self->setup.answers[set]);
    }
    if (!expect_ok(attempt_run(run, &why), "the run", &why, result)) return false;
    if (self->outputs[set] && outputs_equal(run, self->outputs[set])) return true;
    if (!attempt_judge(run, result)) return false;
    if (!self->outputs[set]) self->outputs[set] = copy_outputs(run);
    return true;
}

static bool run_often(void* user, long times, case_result* result) {
    marathon* self = user;
    for (long i = 0; i < times; i++) {
        if (!run_again(self, result)) {
            char when[48];
            snprintf(when, sizeof when, "in run %ld of one context", self->runs + 1);
            return blame(result, NOT_REPEATABLE, when);
        }
        self->runs++;
        if (monotonic_seconds() - self->announced < 0.5) continue;
        self->announced = monotonic_seconds();
        report_progress(result);
    }
    return true;
}

/// Past a counter of 8 bits; for tiny cases past one of 10, and at the deep level past one of 16.
static long count_runs(rig* owner, const draft* d) {
    const double work = draft_work(d);
    const bool is_deep = owner->settings->level == LEVEL_DEEP;
    const bool is_cheap = !plugin_is_remote(owner) && d->test->number == 0;
    if (work > SMALL_WORK && !is_deep) return (long)fmax(8, 300 * (SMALL_WORK / work));
    if (is_cheap && is_deep && work < SMALL_WORK / 100.0) return 66000;
    return is_cheap || is_deep ? 1100 : 300;
}

void check_many_runs(rig* owner, const test_case* sample, case_result* result) {
    const tn_compile_options options = serial_options(owner);
    marathon self = {.runs = 1, .announced = monotonic_seconds()};
    if (fixture_open(&self.setup, owner, sample, &options, result) && run_often(&self, 4, result)) {
        stays_flat(&owner->allocator, RESOURCES, run_often, &self,
                   count_runs(owner, self.setup.drafts[0]), "each run", result);
    }
    for (size_t i = 0; i < TN_COUNT(self.outputs); i++) free(self.outputs[i]);
    fixture_close(&self.setup);
}

/// Makes a context and runs it. Returns its arena, which has the scratch; or NULL if that is on a
/// device, or cannot be told from another block by its size.
static void* open_and_find_arena(fixture* setup, attempt* run, size_t bytes, case_result* result) {
    rig* owner = setup->compiled.rig;
    guard_allocator* allocator = &owner->allocator;
    const bool is_in_reach = bytes && !plugin_is_remote(owner);
    tn_message why;
    allocator->watched_count = 0;
    allocator->watched_bytes = bytes;
    const tn_status status = attempt_open(run, &setup->compiled, &setup->answers[0], &why);
    const bool ran =
        expect_ok(status, "making a context", &why, result) && attempt_try(run, result);
    allocator->watched_bytes = 0;
    return ran && is_in_reach && allocator->watched_count == 1 ? allocator->watched : NULL;
}

static bool survives_other_workloads(fixture* setup, attempt* run, case_result* result) {
    // NaN spoils a sum, and a large number a maximum.
    static const uint8_t garbage[] = {POISON_BYTE, 0x7B};
    const tn_plan* plan = NULL;
    tn_message why;
    if (!expect_ok(tn_context_plan(setup->first.context, &plan, &why), "planning", &why, result))
        return false;
    void* arena = open_and_find_arena(setup, run, plan->arena_bytes, result);
    for (size_t i = 0; arena && i < TN_COUNT(garbage); i++) {
        memset(arena, garbage[i], plan->arena_bytes);
        if (attempt_try(run, result)) continue;
        return blame(result, STALE_SCRATCH,
                     "after its scratch was overwritten between runs, as other workloads do");
    }
    return result->outcome != OUTCOME_FAILED;
}

/// What a kernel keeps and later multiplies by zero does no harm, until it is NaN.
static bool survives_nan(fixture* setup, case_result* result) {
    attempt* run = &setup->first;
    const trial* reference = &setup->answers[0].trial;
    if (reference->source.input_count && tn_dtype_is_float(reference->inputs[0]->dtype)) {
        memset(run->inputs[0]->data, POISON_BYTE, run->inputs[0]->bytes);
        attempt_run(run, NULL);
    }
    attempt_refill(run, &setup->answers[1]);
    return attempt_try(run, result) ||
           blame(result, STALE_SCRATCH, "after a run with other inputs, NaN if they are floats");
}

void check_stale_scratch(rig* owner, const test_case* sample, case_result* result) {
    const tn_compile_options options = serial_options(owner);
    fixture setup;
    attempt second = {0};
    if (fixture_open(&setup, owner, sample, &options, result) &&
        survives_other_workloads(&setup, &second, result))
        survives_nan(&setup, result);
    attempt_release(&second);
    fixture_close(&setup);
}

static tn_status run_unguarded(const trial* compiled, tn_message* why) {
    tn_context* context = NULL;
    tn_status status = tn_context_create(compiled->compiled, &context, why);
    for (uint32_t i = 0; i < compiled->source.input_count && status == TN_OK; i++)
        status = tn_context_set_input(context, i, compiled->inputs[i], why);
    if (status == TN_OK) status = tn_context_run(context, why);
    tn_context_release(context);
    return status;
}

typedef struct cycle {
    rig* rig;
    const draft* draft;
    const trial* kept;  ///< If this is set, only contexts come and go.
} cycle;

static bool go_through_cycles(void* user, long times, case_result* result) {
    const cycle* self = user;
    const tn_compile_options options = serial_options(self->rig);
    tn_message why;
    tn_status status = TN_OK;
    for (long i = 0; i < times && status == TN_OK; i++) {
        trial own = {0};
        if (!self->kept)
            status =
                trial_compile(&own, self->rig, self->draft, self->rig->runtime, &options, &why);
        if (status == TN_OK) status = run_unguarded(self->kept ? self->kept : &own, &why);
        trial_release(&own);
    }
    return expect_ok(status, "running the case again", &why, result);
}

void check_model_cycles(rig* owner, const test_case* sample, case_result* result) {
    draft* d = sample_draft(owner, sample, result);
    const tn_compile_options options = serial_options(owner);
    trial compiled = {0};
    cycle models = {owner, d};
    cycle contexts = {owner, d, &compiled};
    tn_message why;
    const tn_status status = trial_compile(&compiled, owner, d, owner->runtime, &options, &why);
    // Drivers keep memory for the programs that they have built.
    const uint32_t counted = plugin_has_driver(owner) ? HANDLES : RESOURCES;
    if (expect_ok(status, "compiling the case again", &why, result) &&
        go_through_cycles(&contexts, 1, result) &&
        stays_flat(&owner->allocator, RESOURCES, go_through_cycles, &contexts, 1,
                   "each context that was made, run and released", result)) {
        stays_flat(&owner->allocator, counted, go_through_cycles, &models, 1,
                   "each model that was compiled, run and released", result);
    }
    trial_release(&compiled);
    draft_destroy(d);
}
