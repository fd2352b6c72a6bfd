#include "numeric.h"

#include <math.h>

#include "contract/direct.h"
#include "precision.h"

/// What the TN_OP_DEBUG nodes of a run reported.
typedef struct debug_log {
    uint32_t count;
    double min;
    double max;
    bool has_data;
} debug_log;

static void log_report(void* user, const tn_debug_report* report) {
    debug_log* log = user;
    *log = (debug_log){log->count + 1, report->min, report->max,
                       report->tensor && report->tensor->data};
}

static debug_log run_observed(tn_context* context) {
    debug_log log = {0};
    tn_context_observe(
        context,
        &(tn_observer){.struct_size = sizeof(tn_observer), .user = &log, .debug = log_report},
        NULL);
    if (tn_context_run(context, NULL) != TN_OK) log.count = 0;
    tn_context_observe(context, NULL, NULL);
    return log;
}

static bool same_real(double a, double b) {
    return (float)a == (float)b || (isnan(a) && isnan(b));
}

static bool check_debug_report(const attempt* run, case_result* result) {
    const debug_log wanted = run_observed(run->answer->context);
    const debug_log got = run_observed(run->context);
    if (got.count == wanted.count && got.has_data && same_real(got.min, wanted.min) &&
        same_real(got.max, wanted.max)) {
        return true;
    }
    return result_fail(
        result, WRONG_VALUE,
        "%u debug reports %s data, from %g to %g; there should be %u with data, from %g to %g",
        got.count, got.has_data ? "with" : "without", got.min, got.max, wanted.count, wanted.min,
        wanted.max);
}

/// The shortest of several runs, in nanoseconds; 0 if one fails.
static double time_runs(tn_context* context, const case_result* result) {
    // A long run varies little, and must not make a slow backend miss the time limit.
    const double deadline = monotonic_seconds() + 0.05;
    report_progress(result);
    double best = INFINITY;
    for (int i = 0; i < 7 && (i == 0 || monotonic_seconds() < deadline); i++) {
        const double start = monotonic_seconds();
        if (tn_context_run(context, NULL) != TN_OK) return 0;
        best = fmin(best, monotonic_seconds() - start);
    }
    return best * 1e9;
}

static void bench(const attempt* run, case_result* result) {
    rig* owner = run->trial->rig;
    tn_compile_options options = rig_plain_options(&owner->cpu);
    options.allow = owner->settings->allow;
    options.thread_count = owner->settings->threads;
    trial peer = {0};
    attempt peer_run = {0};
    if (trial_compile(&peer, owner, run->trial->draft, owner->reference_runtime, &options, NULL) ==
            TN_OK &&
        attempt_open(&peer_run, &peer, run->answer, NULL) == TN_OK) {
        result->plugin_ns = time_runs(run->context, result);
        // The plugin has had its first run, which touches all memory.
        if (tn_context_run(peer_run.context, NULL) == TN_OK)
            result->cpu_ns = time_runs(peer_run.context, result);
    }
    attempt_release(&peer_run);
    trial_release(&peer);
}

static bool run_and_judge(const trial* compiled, const answer* expected, case_result* result) {
    tn_message why;
    attempt run = {0};
    bool right =
        expect_ok(attempt_open(&run, compiled, expected, &why), "making a context", &why, result);
    right = right && attempt_try(&run, result);
    if (right && compiled->draft->nodes[0].op == TN_OP_DEBUG)
        right = check_debug_report(&run, result);
    const involvement part = run.context ? involvement_of(run.context) : (involvement){0};
    result->lowered = part.lowered;
    result->idle = !part.computes;
    if (right && part.computes && compiled->rig->settings->bench) bench(&run, result);
    attempt_release(&run);
    return right;
}

static bool plugin_has_work(const trial* compiled) {
    tn_context* context = NULL;
    const tn_plan* plan = NULL;
    bool found = false;
    if (tn_context_create(compiled->compiled, &context, NULL) == TN_OK &&
        tn_context_plan(context, &plan, NULL) == TN_OK) {
        for (uint32_t i = 0; i < plan->step_count; i++) {
            const tn_plan_step* step = plan->steps[i];
            found |=
                step->kind == TN_STEP_COMPUTE && !strcmp(step->backend, compiled->rig->plugin.id);
        }
    }
    tn_context_release(context);
    return found;
}

/// Gives the nodes of a graph that the plugin declines to the reference backend, so that a plugin
/// with few ops is still tested on those that it fuses. `why` is kept if it gets no node.
static tn_status compile_with_help(trial* compiled, rig* owner, const draft* d,
                                   tn_compile_options options, tn_message* why) {
    char backends[2 * sizeof owner->plugin.id];
    snprintf(backends, sizeof backends, "%s,%s", owner->plugin.id, owner->reference.id);
    options.backends = backends;
    tn_message reason;
    trial_release(compiled);
    const tn_status status = trial_compile(compiled, owner, d, owner->runtime, &options, &reason);
    if (status == TN_OK) return plugin_has_work(compiled) ? TN_OK : TN_UNSUPPORTED;
    *why = reason;
    return status;
}

bool numeric_try(rig* owner, const draft* d, const tn_compile_options* options,
                 case_result* result) {
    draft_describe(d, result->graph, sizeof result->graph);
    report_progress(result);
    const memory_mark mark = memory_mark_now(owner);
    tn_message why;
    trial compiled = {0};
    answer expected = {0};
    tn_status status = trial_compile(&compiled, owner, d, owner->runtime, options, &why);
    if (status == TN_UNSUPPORTED && d->node_count > 1 &&
        strcmp(owner->plugin.id, owner->reference.id) != 0) {
        status = compile_with_help(&compiled, owner, d, *options, &why);
    }
    if (status == TN_UNSUPPORTED) {
        result->outcome = OUTCOME_UNSUPPORTED;
        snprintf(result->message, sizeof result->message, "%s", why.text);
    } else if (answer_compute(&expected, owner, d, result)) {
        if (status != TN_OK) result_fail(result, FALSE_CLAIM, "%s", why.text);
        if (status == TN_OK && run_and_judge(&compiled, &expected, result))
            result->outcome = OUTCOME_PASSED;
    }
    answer_release(&expected);
    trial_release(&compiled);
    memory_is_restored(owner, mark, result);
    return result->outcome == OUTCOME_PASSED;
}

static bool compiles_natively(rig* owner, const test_case* test) {
    draft* d = draft_create(test, owner->settings->seed, owner->settings->allow);
    trial compiled = {0};
    tn_context* context = NULL;
    involvement part = {0};
    if (trial_compile(&compiled, owner, d, owner->runtime, &owner->options, NULL) == TN_OK &&
        tn_context_create(compiled.compiled, &context, NULL) == TN_OK) {
        part = involvement_of(context);
    }
    tn_context_release(context);
    trial_release(&compiled);
    draft_destroy(d);
    return part.computes && !part.lowered;
}

bool numeric_is_native(rig* owner, const test_case* test) {
    // These make no samples for the contract, which would then take as long as they do.
    if (test->edge & (SERIES | BULK | THEMES) || test->family->level > LEVEL_QUICK) return false;
    return numeric_is_taken(owner, test);
}

bool numeric_is_taken(rig* owner, const test_case* test) {
    uint8_t* support = &owner->support[test - owner->cases->cases];
    if (*support == SUPPORT_UNKNOWN) {
        case_result searching = {0};
        snprintf(searching.graph, sizeof searching.graph, "compiling %s", test->name);
        report_progress(&searching);
        *support = compiles_natively(owner, test) ? SUPPORT_NATIVE : SUPPORT_NOT_NATIVE;
    }
    return *support == SUPPORT_NATIVE;
}

bool numeric_runs_anything(rig* owner) {
    if (memchr(owner->support, SUPPORT_NATIVE, owner->cases->count)) return true;
    for (const test_case* test = owner->cases->cases; test->family; test++) {
        if (numeric_is_native(owner, test)) return true;
    }
    return false;
}

static void run_case(rig* owner, const test_case* test, case_result* result) {
    draft* d = precision_draft(owner, test);
    if (d->node_count == 1) result->op = d->nodes[0].op;
    if (draft_abi_minor(d) <= owner->known_minor) {
        numeric_try(owner, d, &owner->options, result);
    } else {
        result->outcome = OUTCOME_OMITTED;
    }
    draft_destroy(d);
    // A graph may have passed with the reference backend's help.
    if (result->outcome != OUTCOME_FAILED && result->op) {
        const bool native = result->outcome == OUTCOME_PASSED && !result->idle && !result->lowered;
        owner->support[test - owner->cases->cases] = native ? SUPPORT_NATIVE : SUPPORT_NOT_NATIVE;
    }
    // The core answers some cases alone, which is no merit of a plugin that does nothing.
    if (result->outcome == OUTCOME_PASSED && result->idle && !numeric_runs_anything(owner)) {
        result->outcome = OUTCOME_UNSUPPORTED;
    }
}

void numeric_run(rig* owner, const test_case* test, case_result* result) {
    if (!(test->family->edges & VAST)) {
        run_case(owner, test, result);
        return;
    }
    // The case is left out wherever the whole table would be copied: to a device or another
    // process, or to be packed, converted or aligned.
    if (plugin_is_remote(owner) || !draft_has_room_for_sparse()) return;
    owner->allocator.largest_bytes = (size_t)1 << 26;
    run_case(owner, test, result);
    owner->allocator.largest_bytes = 0;
    if (atomic_exchange(&owner->allocator.has_refused, false)) *result = (case_result){0};
}
