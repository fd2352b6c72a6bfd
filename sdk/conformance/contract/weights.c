/// Checks that a node computes with its own weights, and with those of the current run.
#include "company.h"

static const struct {
    reordering which;
    const char* words;
} changes[] = {
    {LATE_ELEMENTS, "has constants that differ only near their ends"},
    {ALL_ELEMENTS, "has constants of the same shapes and other values"},
};

/// NULL if nothing would change.
static draft* with_other_constants(const draft* d, reordering which) {
    draft* variant = variant_of(d);
    bool changed = false;
    for (uint32_t id = 0; id < d->tensor_count; id++) {
        if (d->roles[id] == ROLE_CONSTANT) changed |= variant_reorder(variant, id, which);
    }
    if (changed) return variant;
    draft_destroy(variant);
    return NULL;
}

/// A compiled model, with a context.
typedef struct tenant {
    trial compiled;
    attempt run;
} tenant;

static bool tenant_runs(tenant* self, const answer* expected, case_result* result) {
    rig* owner = expected->trial.rig;
    const tn_compile_options options = serial_options(owner);
    tn_message why;
    tn_status status = trial_compile(&self->compiled, owner, expected->trial.draft, owner->runtime,
                                     &options, &why);
    // Support may depend on a constant's values.
    if (status == TN_UNSUPPORTED) return true;
    if (status == TN_OK) status = attempt_open(&self->run, &self->compiled, expected, &why);
    return expect_ok(status, "preparing the case", &why, result) && attempt_try(&self->run, result);
}

static void tenant_release(tenant* self) {
    attempt_release(&self->run);
    trial_release(&self->compiled);
}

static bool models_stay_apart(tenant* models, const answer* answers, case_result* result) {
    if (!tenant_runs(&models[0], &answers[0], result)) return false;
    // Nothing is allocated in between, so the new constants get the addresses of the old.
    tenant_release(&models[0]);
    if (!tenant_runs(&models[0], &answers[1], result))
        return blame(result, STALE_WEIGHTS, "after a model with other constants was released");
    if (!models[0].run.context) return true;
    if (!tenant_runs(&models[1], &answers[0], result) || !attempt_try(&models[0].run, result))
        return blame(result, STALE_WEIGHTS, "beside a model with other constants");
    tenant_release(&models[1]);
    return attempt_try(&models[0].run, result) ||
           blame(result, SHARED_STATE, "after a model with other constants was released");
}

static bool try_in_two_models(rig* owner, const draft* d, const draft* other, case_result* result) {
    answer answers[2] = {0};
    tenant models[2] = {0};
    if (answer_compute(&answers[0], owner, d, result) &&
        answer_is_alike(&answers[1], other, &answers[0]))
        models_stay_apart(models, answers, result);
    for (size_t i = 0; i < TN_COUNT(models); i++) tenant_release(&models[i]);
    for (size_t i = 0; i < TN_COUNT(answers); i++) answer_release(&answers[i]);
    return result->outcome != OUTCOME_FAILED;
}

void check_distinct_weights(rig* owner, const test_case* sample, case_result* result) {
    draft* d = sample_draft(owner, sample, result);
    sibling siblings[TN_COUNT(changes)];
    size_t count = 0;
    for (size_t i = 0; i < TN_COUNT(changes); i++) {
        siblings[count] = (sibling){with_other_constants(d, changes[i].which), changes[i].words};
        count += siblings[count].variant != NULL;
    }
    if (count && !try_in_two_models(owner, d, siblings[0].variant, result)) {
        while (count) draft_destroy(siblings[--count].variant);
    }
    try_siblings(owner, d, siblings, count, STALE_WEIGHTS, result);
    draft_destroy(d);
}

/// Writes other data over input `id` alone, and runs.
static bool follows_change(attempt* run, const answer* first, uint32_t id, reordering which,
                           case_result* result) {
    draft* variant = variant_of(first->trial.draft);
    answer other = {0};
    if (variant_reorder(variant, id, which) && answer_is_alike(&other, variant, first)) {
        attempt_refill(run, &other);
        attempt_try(run, result);
        run->answer = first;
    }
    answer_release(&other);
    draft_destroy(variant);
    return result->outcome != OUTCOME_FAILED;
}

/// Makes the constants of `d` from `first` on inputs, and changes the first and last of them.
static void try_as_inputs(rig* owner, const draft* d, uint32_t first, uint32_t last,
                          case_result* result) {
    draft* fed = variant_of(d);
    for (uint32_t id = first; id <= last; id++) {
        if (d->roles[id] == ROLE_CONSTANT) fed->roles[id] = ROLE_INPUT;
    }
    answer expected = {0};
    tenant model = {0};
    if (answer_compute(&expected, owner, fed, &(case_result){0}) &&
        tenant_runs(&model, &expected, result) && model.run.context) {
        const bool follows = follows_change(&model.run, &expected, first, LATE_ELEMENTS, result) &&
                             follows_change(&model.run, &expected, last, ALL_ELEMENTS, result);
        if (!follows) {
            blame(result, STALE_WEIGHTS,
                  "with constants as inputs, after one of them was changed in its buffer");
        }
    }
    tenant_release(&model);
    answer_release(&expected);
    draft_destroy(fed);
}

void check_changing_weights(rig* owner, const test_case* sample, case_result* result) {
    draft* d = sample_draft(owner, sample, result);
    uint32_t first = d->tensor_count;
    uint32_t last = 0;
    for (uint32_t id = 0; id < d->tensor_count; id++) {
        if (d->roles[id] != ROLE_CONSTANT || tn_tensor_count(&d->tensors[id]) < 2) continue;
        if (id < first) first = id;
        last = id;
    }
    try_as_inputs(owner, d, first, last, result);
    // A bias that arrives at run time may be packed with weights that do not.
    if (first != last && result->outcome != OUTCOME_FAILED)
        try_as_inputs(owner, d, last, last, result);
    draft_destroy(d);
}
