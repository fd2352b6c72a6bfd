#include "checks.h"
#include "precision.h"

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

/// Reverses the first input's elements, which keeps every value in its domain.
static void vary_input(draft* d) {
    uint32_t id = 0;
    while (id < d->tensor_count && d->roles[id] != ROLE_INPUT) id++;
    if (id == d->tensor_count) return;
    const tn_tensor* input = &d->tensors[id];
    const size_t size = tn_dtype_size(input->dtype);
    const size_t bytes = tn_tensor_bytes(input);
    uint8_t* reversed = draft_allocate(d, bytes);
    for (size_t at = 0; at < bytes; at += size) {
        memcpy(reversed + at, (const uint8_t*)input->data + bytes - size - at, size);
    }
    d->tensors[id].data = reversed;
}

bool fixture_open(fixture* out_fixture, rig* owner, const test_case* sample, case_result* result) {
    fixture* self = out_fixture;
    *self =
        (fixture){.drafts = {sample_draft(owner, sample, result), precision_draft(owner, sample)}};
    vary_input(self->drafts[1]);
    for (size_t i = 0; i < TN_COUNT(self->drafts); i++) {
        if (!answer_compute(&self->answers[i], owner, self->drafts[i], result)) return false;
    }
    tn_message why;
    tn_status status = trial_compile(&self->compiled, owner, self->drafts[0], owner->runtime,
                                     &owner->options, &why);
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
        draft_destroy(self->drafts[i]);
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
