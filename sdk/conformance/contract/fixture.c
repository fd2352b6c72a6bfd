#include "checks.h"
#include "precision.h"
#include "variant.h"

static const test_case* first_native(rig* owner, const char* filter) {
    for (const test_case* test = owner->cases->cases; test->family; test++) {
        if (case_matches(test, filter) && numeric_is_native(owner, test)) return test;
    }
    return NULL;
}

const test_case* choose_sample(rig* owner, const char* preferred, case_result* result) {
    const test_case* sample = first_native(owner, preferred);
    if (!sample) sample = first_native(owner, NULL);
    if (!sample) result->outcome = OUTCOME_OMITTED;
    return sample;
}

draft* sample_draft(rig* owner, const test_case* sample, case_result* result) {
    draft* d = precision_draft(owner, sample);
    const size_t used = (size_t)snprintf(result->graph, sizeof result->graph, "%s: ", sample->name);
    draft_describe(d, result->graph + used, sizeof result->graph - used);
    report_progress(result);
    return d;
}

bool sample_passes(rig* owner, const test_case* sample, const tn_compile_options* options,
                   case_result* result) {
    draft* d = sample_draft(owner, sample, result);
    case_result own = {0};
    const bool passed = numeric_try(owner, d, options, &own);
    draft_destroy(d);
    if (own.outcome == OUTCOME_UNSUPPORTED) {
        return result_fail(result, NOT_REPEATABLE,
                           "the plugin took this case before, and now declines it: %s",
                           own.message);
    }
    return passed || result_fail(result, own.diagnosis, "%s", own.message);
}

tn_compile_options serial_options(const rig* owner) {
    static const tn_threads three = {sizeof three, 3, run_backwards};
    tn_compile_options options = owner->options;
    // In isolation the count would start real threads.
    options.thread_count = owner->settings->isolate;
    options.threads = owner->settings->isolate ? NULL : &three;
    return options;
}

void run_backwards(const tn_threads* threads, size_t items, tn_task* task, void* user) {
    for (size_t i = items; i-- > 0;)
        task(user, i, threads->count - 1 - (uint32_t)(i % threads->count));
}

bool answer_is_alike(answer* self, const draft* d, const answer* other) {
    if (!answer_compute(self, other->trial.rig, d, &(case_result){0})) return false;
    for (uint32_t i = 0; i < d->output_count; i++) {
        if (!tn_same_shape(tn_context_output(self->context, i),
                           tn_context_output(other->context, i)))
            return false;
    }
    return true;
}

/// Other values in all inputs, or else in the first alone, or else in none: some inputs decide a
/// shape, and some must fit others.
static bool answer_other_inputs(fixture* self, case_result* result) {
    const draft* d = self->drafts[0];
    for (uint32_t most = DRAFT_MAX_TENSORS;; most = most > 1) {
        draft* other = self->drafts[1] = variant_of(d);
        for (uint32_t id = 0, count = 0; id < d->tensor_count && count < most; id++) {
            if (d->roles[id] != ROLE_INPUT) continue;
            variant_reorder(other, id, ALL_ELEMENTS);
            count++;
        }
        if (answer_is_alike(&self->answers[1], other, &self->answers[0])) return true;
        if (!most) return result_fail(result, NO_REFERENCE, "the reference backend is not steady");
        answer_release(&self->answers[1]);
        draft_destroy(other);
    }
}

bool fixture_open(fixture* out_fixture, rig* owner, const test_case* sample,
                  const tn_compile_options* options, case_result* result) {
    fixture* self = out_fixture;
    *self = (fixture){.drafts = {sample_draft(owner, sample, result)}};
    if (!answer_compute(&self->answers[0], owner, self->drafts[0], result) ||
        !answer_other_inputs(self, result))
        return false;
    tn_message why;
    tn_status status =
        trial_compile(&self->compiled, owner, self->drafts[0], owner->runtime, options, &why);
    if (status == TN_OK)
        status = attempt_open(&self->first, &self->compiled, &self->answers[0], &why);
    return expect_ok(status, "preparing the case again", &why, result) &&
           attempt_try(&self->first, result);
}

void fixture_close(fixture* self) {
    attempt_release(&self->first);
    trial_release(&self->compiled);
    for (size_t i = 0; i < TN_COUNT(self->drafts); i++) {
        answer_release(&self->answers[i]);
        if (self->drafts[i]) draft_destroy(self->drafts[i]);
    }
}

bool blame(case_result* result, diagnosis kind, const char* circumstances) {
    const diagnosis found = result->diagnosis;
    if (found == WRONG_VALUE || found == WRONG_ROUNDING || found == WRONG_NONFINITE ||
        found == UNWRITTEN_OUTPUT) {
        result->diagnosis = kind;
    }
    return result_explain(result, "%s", circumstances);
}

bool adopt_failure(case_result* result, const case_result* own) {
    return own->outcome != OUTCOME_FAILED ||
           result_fail(result, own->diagnosis, "%s", own->message);
}
