/// Checks of what happens in the middle of a run: another context's run, another item of the same
/// loop, and a cancellation.
#include <stdlib.h>

#include "checks.h"
#include "interleaving.h"
#include "samples.h"

enum { FEW_THREADS = 3 };

static tn_compile_options options_with(const rig* owner, const interleaver* pool) {
    tn_compile_options options = owner->options;
    options.thread_count = 0;
    options.threads = &pool->threads;
    return options;
}

typedef struct intruder {
    attempt run;
    uint8_t* alone;  ///< Its outputs when it ran alone.
    case_result result;
} intruder;

static void intrude(void* user) {
    intruder* self = user;
    tn_message why;
    if (expect_ok(attempt_run(&self->run, &why), "the second run", &why, &self->result) &&
        !outputs_equal(&self->run, self->alone))
        attempt_judge(&self->run, &self->result);
}

static bool survives_intruder(fixture* setup, interleaver* pool, intruder* other,
                              case_result* result) {
    tn_message why;
    tn_status status = attempt_open(&other->run, &setup->compiled, &setup->answers[1], &why);
    if (!expect_ok(status, "making a second context", &why, result)) return false;
    if (!attempt_try(&other->run, result) || !attempt_try(&setup->first, result))
        return blame(result, SHARED_STATE, "when two contexts took turns");
    other->alone = copy_outputs(&other->run);
    case_result own = {0};
    uint8_t* alone = copy_outputs(&setup->first);
    bool right = true;
    int runs = 0;
    do {
        status = interleaver_run(pool, &setup->first, intrude, other, &why);
        right = expect_ok(status, "the run", &why, &own) &&
                (outputs_equal(&setup->first, alone) || attempt_judge(&setup->first, &own)) &&
                adopt_failure(&own, &other->result);
    } while (right && interleaver_ticks(pool, runs++));
    free(alone);
    if (right || !interleaver_is_harmless(pool, &setup->first)) return true;
    adopt_failure(result, &own);
    return blame(result, SHARED_STATE, "when a second context ran in the middle of a run");
}

void check_interleaved_contexts(rig* owner, const test_case* sample, case_result* result) {
    interleaver pool;
    interleaver_open(&pool, owner, 2);
    const tn_compile_options options = options_with(owner, &pool);
    fixture setup;
    intruder other = {0};
    if (fixture_open(&setup, owner, sample, &options, result))
        survives_intruder(&setup, &pool, &other, result);
    free(other.alone);
    attempt_release(&other.run);
    fixture_close(&setup);
    interleaver_close(&pool);
}

static void cancel(void* context) {
    tn_context_cancel(context);
}

static bool survives_cancellation(fixture* setup, interleaver* pool, case_result* result) {
    attempt* run = &setup->first;
    tn_message why;
    case_result own = {0};
    const tn_status status = interleaver_run(pool, run, cancel, run->context, &why);
    tn_context_reset(run->context);
    const bool is_sound = status == TN_CANCELLED ||
                          (expect_ok(status, "the run", &why, &own) && attempt_judge(run, &own));
    if (!is_sound && interleaver_is_harmless(pool, run)) {
        adopt_failure(result, &own);
        return blame(result, BROKEN_CONTRACT, "when it was cancelled, and did not say so");
    }
    attempt_refill(run, &setup->answers[1]);
    return attempt_try(run, result) || blame(result, STALE_SCRATCH, "after a cancelled run");
}

void check_cancelled_runs(rig* owner, const test_case* sample, case_result* result) {
    interleaver pool;
    interleaver_open(&pool, owner, 2);
    const tn_compile_options options = options_with(owner, &pool);
    fixture setup;
    if (fixture_open(&setup, owner, sample, &options, result))
        survives_cancellation(&setup, &pool, result);
    fixture_close(&setup);
    interleaver_close(&pool);
}

/// The plugin's own results with one thread, which stand in for the reference backend's while they
/// are met: that would take long on large cases.
static bool answer_on_plugin(answer* self, rig* owner, const draft* d, case_result* result) {
    tn_compile_options options = owner->options;
    options.thread_count = 1;
    tn_message why;
    tn_status status = trial_compile(&self->trial, owner, d, owner->runtime, &options, &why);
    if (status == TN_OK) status = tn_context_create(self->trial.compiled, &self->context, &why);
    for (uint32_t i = 0; i < self->trial.source.input_count && status == TN_OK; i++)
        status = tn_context_set_input(self->context, i, self->trial.inputs[i], &why);
    if (status == TN_OK) status = tn_context_plan(self->context, &self->plan, &why);
    if (status == TN_OK) status = tn_context_run(self->context, &why);
    return expect_ok(status, "the case", &why, result);
}

/// Judges `run` by the reference backend, where it differs from the answer that it has.
static bool is_right(attempt* run, const answer* own, case_result* result) {
    if (attempt_judge(run, &(case_result){0})) return true;
    answer expected = {0};
    if (answer_compute(&expected, own->trial.rig, own->trial.draft, result)) {
        run->answer = &expected;
        attempt_judge(run, result);
        run->answer = own;
    }
    answer_release(&expected);
    return result->outcome != OUTCOME_FAILED;
}

static bool survives_sharing(interleaver* pool, attempt* run, const answer* alone,
                             case_result* result) {
    tn_message why;
    const tn_status status = interleaver_run(pool, run, NULL, NULL, &why);
    bool right = expect_ok(status, "the run", &why, result) && is_right(run, alone, result);
    // The timer adds nothing that depends on the number of threads.
    if (!right || !pool->has_shared || pool->threads.count != FEW_THREADS) return right;
    uint8_t* first = copy_outputs(run);
    for (int runs = 0; right && interleaver_ticks(pool, runs); runs++) {
        right = expect_ok(interleaver_run(pool, run, NULL, NULL, &why), "the run", &why, result) &&
                (outputs_equal(run, first) || is_right(run, alone, result));
    }
    free(first);
    return right;
}

static void try_threads(rig* owner, const answer* alone, uint32_t count, case_result* result) {
    interleaver pool;
    interleaver_open(&pool, owner, count);
    const tn_compile_options options = options_with(owner, &pool);
    trial compiled = {0};
    attempt run = {0};
    case_result own = {0};
    tn_message why;
    tn_status status =
        trial_compile(&compiled, owner, alone->trial.draft, owner->runtime, &options, &why);
    if (status == TN_OK) status = attempt_open(&run, &compiled, alone, &why);
    // A plugin may decline so many threads.
    const bool right =
        status == TN_UNSUPPORTED || (expect_ok(status, "preparing the case", &why, &own) &&
                                     survives_sharing(&pool, &run, alone, &own));
    if (!right && interleaver_is_harmless(&pool, &run)) {
        char words[96];
        snprintf(words, sizeof words, "with %u threads, and items that ran in the middle of others",
                 count);
        adopt_failure(result, &own);
        blame(result, THREAD_DEPENDENCE, words);
    }
    attempt_release(&run);
    trial_release(&compiled);
    interleaver_close(&pool);
}

void check_many_threads(rig* owner, const test_case* sample, case_result* result) {
    // Past arrays for 64 and for 256 threads; and few enough to leave each thread several items.
    static const uint32_t counts[] = {67, FEW_THREADS, 261};
    draft* d = sample_draft(owner, sample, result);
    // In isolation they are real threads.
    const size_t tried = owner->settings->isolate ? 1 : draft_work(d) > SMALL_WORK ? 2 : 3;
    answer alone = {0};
    answer_on_plugin(&alone, owner, d, result);
    for (size_t i = 0; i < tried && result->outcome != OUTCOME_FAILED; i++)
        try_threads(owner, &alone, counts[i], result);
    answer_release(&alone);
    draft_destroy(d);
}
