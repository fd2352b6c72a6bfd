/// Checks that a plugin leaves each thread's floating-point mode as it found it. The worker does so
/// after every case, for its own thread in the default mode.
#include "checks.h"

void check_mode_after_loading(rig* owner, case_result* result) {
    float_mode_set(owner->loaded_mode);
    float_mode_is_kept(owner->own_mode,
                       "loading the plugin (linked with -ffast-math?) and opening its device",
                       result);
}

/// Its items run on the caller, but in the mode of a pool's thread, which outlasts them.
typedef struct watchful_pool {
    tn_threads threads;
    float_mode mode;
    case_result result;
} watchful_pool;

static void run_watchfully(const tn_threads* threads, size_t items, tn_task* task, void* user) {
    watchful_pool* self = (watchful_pool*)threads;
    const float_mode callers = float_mode_get();
    float_mode_set(self->mode);
    for (size_t i = 0; i < items; i++) {
        task(user, i, 1);
        float_mode_is_kept(self->mode, "an item of a parallel loop", &self->result);
    }
    float_mode_set(callers);
}

static bool keeps_modes(rig* owner, const answer* expected, const tn_compile_options* options,
                        trial* compiled, attempt* run, case_result* result) {
    const float_mode usual = owner->own_mode;
    tn_message why;
    tn_status status =
        trial_compile(compiled, owner, expected->trial.draft, owner->runtime, options, &why);
    if (!float_mode_is_kept(usual, "creating the workloads", result)) return false;
    if (status == TN_OK) status = attempt_open(run, compiled, expected, &why);
    if (status == TN_OK) status = attempt_run(run, &why);
    if (!float_mode_is_kept(usual, "a run", result) ||
        !expect_ok(status, "the case", &why, result) || !attempt_judge(run, result))
        return false;
    // The results are then the application's own affair, but its mode must come back.
    float_mode_set(float_mode_unusual(usual));
    const float_mode unusual = float_mode_get();
    tn_context_run(run->context, NULL);
    const bool is_kept =
        float_mode_is_kept(unusual, "a run for a caller that had chosen its own mode", result);
    float_mode_set(usual);
    return is_kept;
}

void check_float_mode(rig* owner, const test_case* sample, case_result* result) {
    watchful_pool pool = {{sizeof pool.threads, 2, run_watchfully}, owner->own_mode};
    tn_compile_options options = serial_options(owner);
    if (options.threads) options.threads = &pool.threads;
    draft* d = sample_draft(owner, sample, result);
    answer expected = {0};
    trial compiled = {0};
    attempt run = {0};
    if (answer_compute(&expected, owner, d, result))
        keeps_modes(owner, &expected, &options, &compiled, &run, result);
    attempt_release(&run);
    trial_release(&compiled);
    adopt_failure(result, &pool.result);
    answer_release(&expected);
    draft_destroy(d);
}
