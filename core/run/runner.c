#include "run/runner.h"

#include "run/externals.h"
#include "run/programs.h"

bool tn_runner_start(tn_runner* runner, tn_session* session, uint32_t stage, uint32_t input_count,
                     uint32_t output_count, tn_region* region) {
    *runner = (tn_runner){
        .session = session,
        .stage = stage,
        .inputs = tn_region_allocate(region, input_count * sizeof *runner->inputs),
        .traits = tn_region_allocate(region, input_count * sizeof *runner->traits),
        .spans = tn_region_allocate(region, input_count * sizeof *runner->spans),
        .outputs = tn_region_allocate(region, output_count * sizeof *runner->outputs),
    };
    if (!runner->inputs || !runner->traits || !runner->spans || !runner->outputs) return false;
    runner->input_count = input_count;
    runner->output_count = output_count;
    return true;
}

void tn_runner_release_outputs(tn_runner* runner) {
    for (uint32_t i = 0; i < runner->output_count; i++) {
        tn_heap_release(runner->session->compiled->heap, runner->outputs[i].own);
    }
}

static tn_stage* stage_of(const tn_runner* runner) {
    return &runner->session->compiled->stages[runner->stage];
}

/// Destroys the instances of spoilt programs, and all past the first `kept`. The lock is held.
static void drop_instances(tn_runner* runner, uint32_t kept) {
    for (tn_instance** link = &runner->instances; *link;) {
        tn_instance* instance = *link;
        tn_program* program = instance->program;
        if (kept && !program->is_spoilt) {
            kept--;
            link = &instance->older;
            continue;
        }
        *link = instance->older;
        tn_instance_destroy(instance);
        tn_program_release(program);
    }
}

void tn_runner_drop_instances(tn_runner* runner) {
    drop_instances(runner, 0);
}

static bool suits(const tn_runner* runner, const tn_instance* instance) {
    return tn_program_fits(instance->program, runner->inputs, &runner->spaces,
                           &runner->session->failures);
}

static void put_first(tn_runner* runner, tn_instance** link) {
    tn_instance* instance = *link;
    *link = instance->older;
    instance->older = runner->instances;
    runner->instances = instance;
}

/// Puts the instance for the current inputs first. False if there is none.
static bool bring_forward(tn_runner* runner) {
    tn_instance** link = &runner->instances;
    while (*link && !suits(runner, *link)) link = &(*link)->older;
    if (!*link) return false;
    put_first(runner, link);
    return true;
}

/// The instance to resize, or NULL. Where that is costly, the most recent shapes each keep one.
static tn_instance** find_resizable(tn_runner* runner) {
    tn_instance** oldest = NULL;
    uint32_t count = 0;
    for (tn_instance** link = &runner->instances; *link; link = &(*link)->older, count++) {
        const tn_program* program = (*link)->program;
        if (!tn_program_can_follow(program, runner->inputs, &runner->spaces,
                                   &runner->session->failures))
            continue;
        if (!program->varying.is_costly) return link;
        oldest = link;
    }
    return count < runner->session->compiled->capacity ? NULL : oldest;
}

static bool resize_instance(tn_runner* runner) {
    tn_instance** link = find_resizable(runner);
    tn_resize resize;
    if (!link || !tn_program_resize((*link)->program, &resize)) return false;
    tn_instance_follow(*link, &resize);
    put_first(runner, link);
    return true;
}

static tn_status add_instance(tn_runner* runner, tn_message* why) {
    tn_program* program = NULL;
    TN_TRY(tn_compiled_acquire(runner->session->compiled, stage_of(runner), runner->inputs,
                               &runner->spaces, &runner->session->failures, &program, why));
    tn_instance* instance = NULL;
    const tn_status status =
        tn_instance_create(program, &runner->session->environment, &instance, why);
    if (status != TN_OK) {
        tn_program_release(program);
        return status;
    }
    instance->older = runner->instances;
    runner->instances = instance;
    return TN_OK;
}

/// Gets an instance for new inputs, and puts it first. The lock is held.
static tn_status meet_new_inputs(tn_runner* runner, tn_message* why) {
    if (resize_instance(runner)) return TN_OK;
    if (stage_of(runner)->statement)
        tn_stage_note_inputs(stage_of(runner), runner->inputs, runner->traits);
    const tn_status status = add_instance(runner, why);
    drop_instances(runner, runner->session->compiled->capacity);
    return status;
}

static void describe_outputs(tn_runner* runner) {
    const tn_dag* dag = &runner->instances->program->dag;
    for (uint32_t i = 0; i < dag->output_count; i++) {
        tn_tensor* tensor = &runner->outputs[i].tensor;
        const char* name = tensor->name;
        *tensor = dag->outputs[i]->tensor;
        tensor->name = name;
        tensor->data = NULL;
        tensor->constant_id = 0;
    }
}

/// Makes the first instance the one for the current inputs.
static tn_status select_instance(tn_runner* runner, tn_message* why) {
    if (runner->instances && suits(runner, runner->instances)) return TN_OK;
    // Going back to a shape needs no device, and so need not wait while another context compiles.
    const bool is_known = bring_forward(runner);
    runner->is_ready = is_known && tn_instance_is_bound(runner->instances);
    runner->ready_generation = runner->session->environment.workspace.generation;
    tn_status status = TN_OK;
    if (!is_known) {
        pthread_mutex_lock(&runner->session->compiled->lock);
        status = meet_new_inputs(runner, why);
        pthread_mutex_unlock(&runner->session->compiled->lock);
    }
    if (runner->instances) describe_outputs(runner);
    return status;
}

static tn_status reserve_workspace(tn_runner* runner, tn_message* why) {
    tn_session* session = runner->session;
    tn_workspace* workspace = &session->environment.workspace;
    if (runner->is_ready && runner->ready_generation == workspace->generation) return TN_OK;
    tn_shared_resources* shared = &session->compiled->backend_set.shared;
    pthread_mutex_lock(&session->compiled->lock);
    shared->failed_backend = NULL;
    tn_workspace_vacate(workspace, session->failures.mask);
    const tn_status status = tn_workspace_reserve(workspace, runner->instances->program, why);
    session->environment.failed_backend = shared->failed_backend;
    pthread_mutex_unlock(&session->compiled->lock);
    runner->is_ready = status == TN_OK;
    runner->ready_generation = workspace->generation;
    return status;
}

void tn_session_count_run(tn_session* session, const size_t* arena_bytes) {
    const uint32_t too_large = tn_workspace_count_run(&session->environment.workspace, arena_bytes);
    if (!too_large) return;
    pthread_mutex_lock(&session->compiled->lock);
    tn_workspace_trim(&session->environment.workspace, too_large);
    pthread_mutex_unlock(&session->compiled->lock);
}

tn_status tn_session_check_cancel(const tn_session* session, tn_message* why) {
    const bool pending = __atomic_load_n(&session->environment.cancel, __ATOMIC_RELAXED);
    return pending ? tn_run_was_cancelled(why) : TN_OK;
}

static tn_status attempt(tn_runner* runner, tn_goal goal, tn_message* why) {
    tn_session* session = runner->session;
    TN_TRY(select_instance(runner, why));
    if (goal == TN_GOAL_PLAN) return TN_OK;
    const tn_program* program = runner->instances->program;
    TN_TRY(reserve_workspace(runner, why));
    // A routine counts its whole run as one.
    if (!stage_of(runner)->statement) tn_session_count_run(session, program->arena_bytes);
    TN_TRY(reserve_workspace(runner, why));
    TN_TRY(tn_locate_externals(runner, why));
    tn_status status = tn_instance_run(runner->instances, why);
    // A cancel that the last step did not notice was meant for this run, not for the next.
    if (status == TN_OK) status = tn_session_check_cancel(session, why);
    if (status == TN_OK && goal == TN_GOAL_RUN) {
        tn_recurrence_advance(&session->recurrence, &program->dag);
    } else if (status != TN_OK && tn_may_overwrite_state(&program->dag)) {
        tn_message_append(why, "; the rows of the cache that this run writes may have changed");
    }
    return status;
}

/// Starts again without the backend that failed with `status`. A run that fails has changed neither
/// the inputs nor the recurrent state, so nothing is lost.
static tn_status fall_back(tn_runner* runner, tn_goal goal, tn_status status, tn_message* why) {
    tn_session* session = runner->session;
    const tn_backend_set* backend_set = &session->compiled->backend_set;
    tn_failures* failures = &session->failures;
    const uint32_t known = failures->mask;
    const tn_status added =
        tn_failures_add(failures, backend_set, session->environment.failed_backend, why->text);
    if (added != TN_OK) return added == TN_NO_MEMORY ? tn_no_memory(why) : status;
    const uint32_t failed_backend = failures->mask & ~known;
    session->dropped[__builtin_ctz(failed_backend)] =
        (tn_fallback){sizeof(tn_fallback), TN_FALLBACK_RUN_FAILED,
                      tn_backend_id(session->environment.failed_backend),
                      failures->reasons[__builtin_ctz(failed_backend)]};
    tn_message later;
    const tn_status retried = tn_runner_do(runner, goal, &later);
    if (retried == TN_UNSUPPORTED) {
        // There is nothing better for the next run than to try the same backend again.
        tn_failures_keep(failures, backend_set, known);
        runner->is_ready = false;
    } else {
        tn_failures_announce(failures, backend_set, ~failed_backend);
    }
    return tn_fallback_outcome(status, retried, &later, why);
}

tn_status tn_runner_do(tn_runner* runner, tn_goal goal, tn_message* why) {
    tn_environment* environment = &runner->session->environment;
    const tn_backend_set* backend_set = &runner->session->compiled->backend_set;
    const uint32_t refusals = tn_heap_refusals(backend_set->shared.runtime);
    environment->failed_backend = NULL;
    const tn_status status = attempt(runner, goal, why);
    if (!tn_may_fall_back(backend_set, environment->failed_backend, status, refusals))
        return status;
    return fall_back(runner, goal, status, why);
}
