#include "run/context.h"

#include "base/sized.h"
#include "run/inheritance.h"
#include "run/inputs.h"
#include "run/programs.h"

static tn_status explained(const tn_context* context, tn_status status, tn_message* why) {
    return tn_budget_explain(&context->compiled->model->runtime->budget, status, why);
}

tn_status tn_context_create(tn_compiled* compiled, tn_context** out_context, tn_message* why) {
    *out_context = NULL;
    const size_t outputs = compiled->model->info.output_count * sizeof(tn_output);
    tn_context* context = tn_heap_zeroed(compiled->heap, sizeof *context + outputs);
    if (!context) return tn_no_memory(why);
    tn_reference_add(&compiled->references);
    context->compiled = compiled;
    context->environment.workspace.backend_set = &compiled->backend_set;
    context->recurrence = (tn_recurrence){compiled->heap, &compiled->lock};
    context->is_given = tn_heap_zeroed(compiled->heap, tn_model_of(context)->input_count);
    context->inputs = tn_declared_inputs(compiled);
    context->spans =
        tn_heap_allocate(compiled->heap, tn_model_of(context)->input_count * sizeof(tn_span));
    if (!context->inputs || !context->spans || !context->is_given) {
        tn_context_release(context);
        return tn_no_memory(why);
    }
    *out_context = context;
    return TN_OK;
}

/// Destroys the instances of spoilt programs, and all past the first `kept`. The lock is held.
static void drop_instances(tn_context* context, uint32_t kept) {
    for (tn_instance** link = &context->instances; *link;) {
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

void tn_context_release(tn_context* context) {
    if (!context) return;
    tn_compiled* compiled = context->compiled;
    if (tn_compiled_is_stranded(compiled)) {
        tn_recurrence_abandon_devices(&context->recurrence);
    } else {
        pthread_mutex_lock(&compiled->lock);
        drop_instances(context, 0);
        tn_workspace_release(&context->environment.workspace);
        pthread_mutex_unlock(&compiled->lock);
    }
    tn_recurrence_release(&context->recurrence);
    tn_failures_keep(&context->failures, &compiled->backend_set, 0);
    for (uint32_t i = 0; i < tn_model_of(context)->output_count; i++) {
        tn_heap_release(compiled->heap, context->outputs[i].own);
    }
    tn_heap_release(compiled->heap, context->inputs);
    tn_heap_release(compiled->heap, context->spans);
    tn_heap_release(compiled->heap, context->is_given);
    tn_heap_release(compiled->heap, context);
    tn_compiled_release(compiled);
}

tn_status tn_context_set_input(tn_context* context, uint32_t index, const tn_tensor* value,
                               tn_message* why) {
    const tn_model_info* model = tn_model_of(context);
    if (index >= model->input_count) {
        return tn_fail(why, TN_INVALID, "no input %u; the model has %u", index, model->input_count);
    }
    if (!value) {
        context->inputs[index].data = NULL;
        context->is_given[index] = false;
        return TN_OK;
    }
    TN_TRY(tn_check_input(model->inputs[index], tn_symbols_at(model->input_symbols, index), value,
                          why));
    memcpy(context->inputs[index].dims, value->dims, value->rank * sizeof value->dims[0]);
    context->inputs[index].data = value->data;
    context->is_given[index] = true;
    context->has_new_inputs = true;
    return TN_OK;
}

tn_status tn_context_set_output(tn_context* context, uint32_t index, void* data, size_t capacity,
                                tn_message* why) {
    const uint32_t count = tn_model_of(context)->output_count;
    if (index >= count)
        return tn_fail(why, TN_INVALID, "no output %u; the model has %u", index, count);
    if (data && tn_compiled_carried_input(context->compiled, index) >= 0) {
        return tn_fail(why, TN_INVALID, "output %u is carried, and so stays in the context", index);
    }
    context->outputs[index].given = data;
    context->outputs[index].given_capacity = capacity;
    return TN_OK;
}

static bool suits(const tn_context* context, const tn_instance* instance) {
    return tn_program_fits(instance->program, context->inputs, &context->failures);
}

static void put_first(tn_context* context, tn_instance** link) {
    tn_instance* instance = *link;
    *link = instance->older;
    instance->older = context->instances;
    context->instances = instance;
}

/// Puts the instance for the current inputs first. False if the context has none.
static bool bring_forward(tn_context* context) {
    tn_instance** link = &context->instances;
    while (*link && !suits(context, *link)) link = &(*link)->older;
    if (!*link) return false;
    put_first(context, link);
    return true;
}

/// The instance to resize, or NULL. Where that is costly, the most recent shapes each keep one.
static tn_instance** find_resizable(tn_context* context) {
    tn_instance** oldest = NULL;
    uint32_t count = 0;
    for (tn_instance** link = &context->instances; *link; link = &(*link)->older, count++) {
        const tn_program* program = (*link)->program;
        if (!tn_program_can_follow(program, context->inputs, &context->failures)) continue;
        if (!program->varying.is_costly) return link;
        oldest = link;
    }
    return count < context->compiled->capacity ? NULL : oldest;
}

static bool resize_instance(tn_context* context) {
    tn_instance** link = find_resizable(context);
    tn_resize resize;
    if (!link || !tn_program_resize((*link)->program, &resize)) return false;
    tn_instance_follow(*link, &resize);
    put_first(context, link);
    return true;
}

static tn_status add_instance(tn_context* context, tn_message* why) {
    tn_program* program = NULL;
    TN_TRY(
        tn_compiled_acquire(context->compiled, context->inputs, &context->failures, &program, why));
    tn_instance* instance = NULL;
    const tn_status status = tn_instance_create(program, &context->environment, &instance, why);
    if (status != TN_OK) {
        tn_program_release(program);
        return status;
    }
    instance->older = context->instances;
    context->instances = instance;
    return TN_OK;
}

/// Gets an instance for new inputs, and puts it first. The lock is held.
static tn_status meet_new_inputs(tn_context* context, tn_message* why) {
    if (resize_instance(context)) return TN_OK;
    const tn_status status = add_instance(context, why);
    drop_instances(context, context->compiled->capacity);
    return status;
}

static void describe_outputs(tn_context* context) {
    const tn_dag* dag = &context->instances->program->dag;
    for (uint32_t i = 0; i < dag->output_count; i++) {
        tn_tensor* tensor = &context->outputs[i].tensor;
        *tensor = dag->outputs[i]->tensor;
        tensor->name =
            tn_model_of(context)->outputs ? tn_model_of(context)->outputs[i]->name : NULL;
        tensor->data = NULL;
        tensor->constant_id = 0;
    }
}

/// The lock is held.
static tn_status reserve_workspace(tn_context* context, tn_message* why) {
    tn_environment* environment = &context->environment;
    tn_shared_resources* shared = &context->compiled->backend_set.shared;
    shared->failed_backend = NULL;
    tn_workspace_vacate(&environment->workspace, context->failures.mask);
    const tn_status status =
        tn_workspace_reserve(&environment->workspace, context->instances->program, why);
    environment->failed_backend = shared->failed_backend;
    return status;
}

/// Makes the first instance the one for the current inputs, with its memory if it is to run.
static tn_status select_instance(tn_context* context, bool to_run, tn_message* why) {
    const bool fits = context->instances && suits(context, context->instances);
    if (fits && (context->is_ready || !to_run)) return TN_OK;
    const bool is_known = bring_forward(context);
    // Going back to a shape needs no device, and so need not wait while another context compiles.
    context->is_ready = !fits && is_known && tn_instance_is_bound(context->instances);
    if (context->is_ready) {
        describe_outputs(context);
        return TN_OK;
    }
    pthread_mutex_lock(&context->compiled->lock);
    tn_status status = is_known ? TN_OK : meet_new_inputs(context, why);
    // After a failure, the first instance may be another: one whose resize failed is gone.
    if (context->instances) describe_outputs(context);
    if (status == TN_OK && to_run) {
        status = reserve_workspace(context, why);
        context->is_ready = status == TN_OK;
    }
    pthread_mutex_unlock(&context->compiled->lock);
    return status;
}

/// Moves to smaller arenas, once the runs have long needed only a small part of those it has.
static tn_status fit_workspace(tn_context* context, tn_message* why) {
    tn_workspace* workspace = &context->environment.workspace;
    const uint32_t too_large = tn_workspace_count_run(workspace, context->instances->program);
    if (!too_large) return TN_OK;
    pthread_mutex_lock(&context->compiled->lock);
    tn_workspace_trim(workspace, too_large);
    const tn_status status = reserve_workspace(context, why);
    context->is_ready = status == TN_OK;
    pthread_mutex_unlock(&context->compiled->lock);
    return status;
}

static void set_cancel(tn_context* context, bool pending) {
    __atomic_store_n(&context->environment.cancel, pending, __ATOMIC_RELAXED);
}

static tn_status check_cancel(const tn_context* context, tn_message* why) {
    const bool pending = __atomic_load_n(&context->environment.cancel, __ATOMIC_RELAXED);
    return pending ? tn_run_was_cancelled(why) : TN_OK;
}

/// Whether the last plan is asked for and cannot be found again: carried state has moved on, and
/// the data that chose the plan may be gone.
static bool last_plan_stands(const tn_context* context) {
    if (!context->compiled->carried_inputs || context->has_new_inputs || !context->instances) {
        return false;
    }
    bool is_withdrawn = false;
    for (uint32_t i = 0; i < tn_model_of(context)->input_count; i++) {
        is_withdrawn |= !context->inputs[i].data && tn_tensor_count(&context->inputs[i]);
    }
    return is_withdrawn && !context->instances->program->is_spoilt;
}

static tn_status attempt(tn_context* context, bool to_run, tn_message* why) {
    if (to_run) TN_TRY(check_cancel(context, why));
    context->has_new_inputs |= to_run;
    if (last_plan_stands(context)) return TN_OK;
    TN_TRY(tn_context_carry_inputs(context, to_run, why));
    if (!to_run) return select_instance(context, false, why);
    TN_TRY(select_instance(context, true, why));
    TN_TRY(fit_workspace(context, why));
    TN_TRY(tn_context_locate_externals(context, why));
    tn_status status = tn_instance_run(context->instances, why);
    // A cancel that the last step did not notice was meant for this run, not for the next.
    if (status == TN_OK) status = check_cancel(context, why);
    const tn_dag* dag = &context->instances->program->dag;
    if (status == TN_OK) {
        tn_recurrence_advance(&context->recurrence, dag);
        context->has_new_inputs = false;
    } else if (tn_may_overwrite_state(dag)) {
        tn_message_append(why, "; the rows of the cache that this run writes may have changed");
    }
    return status;
}

static tn_status run_with_fallback(tn_context* context, bool to_run, tn_message* why);

/// Starts again without the backend that failed with `status`. A run that fails has changed neither
/// the inputs nor the recurrent state, so nothing is lost.
static tn_status fall_back(tn_context* context, bool to_run, tn_status status, tn_message* why) {
    const tn_backend_set* backend_set = &context->compiled->backend_set;
    tn_failures* failures = &context->failures;
    const uint32_t known = failures->mask;
    const tn_status added =
        tn_failures_add(failures, backend_set, context->environment.failed_backend, why->text);
    if (added != TN_OK) return added == TN_NO_MEMORY ? tn_no_memory(why) : status;
    const uint32_t failed_backend = failures->mask & ~known;
    context->dropped[__builtin_ctz(failed_backend)] =
        (tn_fallback){sizeof(tn_fallback), TN_FALLBACK_RUN_FAILED,
                      tn_backend_id(context->environment.failed_backend),
                      failures->reasons[__builtin_ctz(failed_backend)]};
    tn_message later;
    const tn_status retried = run_with_fallback(context, to_run, &later);
    if (retried == TN_UNSUPPORTED) {
        // There is nothing better for the next run than to try the same backend again.
        tn_failures_keep(failures, backend_set, known);
        context->is_ready = false;
    } else {
        tn_failures_announce(failures, backend_set, ~failed_backend);
    }
    return tn_fallback_outcome(status, retried, &later, why);
}

/// Moves the context, with its recurrent state, to what does its compiled model's work after a
/// fork. Its instances and workspace are the parent's, and are left as they are.
static tn_status move_to_successor(tn_context* context, tn_message* why) {
    tn_compiled* stranded = context->compiled;
    TN_TRY(tn_compiled_in_this_process(stranded, &context->compiled, why));
    tn_reference_add(&context->compiled->references);
    tn_failures_keep(&context->failures, &stranded->backend_set, 0);
    context->environment.workspace = (tn_workspace){&context->compiled->backend_set};
    context->instances = NULL;
    tn_recurrence_abandon_devices(&context->recurrence);
    context->recurrence.lock = &context->compiled->lock;
    context->is_ready = false;
    tn_compiled_release(stranded);
    return TN_OK;
}

static tn_status run_with_fallback(tn_context* context, bool to_run, tn_message* why) {
    if (tn_compiled_is_stranded(context->compiled)) TN_TRY(move_to_successor(context, why));
    const tn_backend_set* backend_set = &context->compiled->backend_set;
    const uint32_t refusals = tn_heap_refusals(backend_set->shared.runtime);
    context->environment.failed_backend = NULL;
    const tn_status status = attempt(context, to_run, why);
    if (to_run) tn_context_settle_inputs(context, status == TN_OK);
    if (!tn_may_fall_back(backend_set, context->environment.failed_backend, status, refusals))
        return status;
    return fall_back(context, to_run, status, why);
}

tn_status tn_context_run(tn_context* context, tn_message* why) {
    tn_message unheard;
    const tn_status status = run_with_fallback(context, true, why ? why : &unheard);
    if (status == TN_CANCELLED) set_cancel(context, false);
    return explained(context, status, why);
}

tn_status tn_context_plan(tn_context* context, const tn_plan** out_plan, tn_message* why) {
    tn_message unheard;
    TN_TRY(explained(context, run_with_fallback(context, false, why ? why : &unheard), why));
    context->has_new_inputs = false;
    if (!out_plan) return TN_OK;
    tn_program* program = context->instances->program;
    if (program->specialisation->dag.sizes.symbols.count) {
        pthread_mutex_lock(&context->compiled->lock);
        tn_describe_sizes(program);
        pthread_mutex_unlock(&context->compiled->lock);
    }
    *out_plan = &program->plan;
    return TN_OK;
}

tn_status tn_context_serialise_step(tn_context* context, uint32_t index, tn_writer* writer,
                                    tn_message* why) {
    if (!context->instances || tn_compiled_is_stranded(context->compiled))
        return tn_fail(why, TN_INVALID, "the context has no plan yet");
    pthread_mutex_lock(&context->compiled->lock);
    const tn_status status =
        tn_program_serialise_step(context->instances->program, index, writer, why);
    pthread_mutex_unlock(&context->compiled->lock);
    return status;
}

const tn_tensor* tn_context_output(const tn_context* context, uint32_t index) {
    if (!context->instances || index >= tn_model_of(context)->output_count) return NULL;
    return &context->outputs[index].tensor;
}

const tn_fallback* tn_context_fallback(const tn_context* context, uint32_t index) {
    const tn_backend_set* backend_set = &context->compiled->backend_set;
    if (index < backend_set->unopened.count) return backend_set->unopened.items[index];
    index -= backend_set->unopened.count;
    for (uint32_t i = 0; i < backend_set->count; i++) {
        if ((context->failures.mask >> i & 1) && index-- == 0) return &context->dropped[i];
    }
    const tn_list* planned = context->instances ? &context->instances->program->fallbacks : NULL;
    return planned && index < planned->count ? planned->items[index] : NULL;
}

void tn_context_reset(tn_context* context) {
    tn_recurrence_reset(&context->recurrence);
    context->has_new_inputs = true;
    set_cancel(context, false);
}

void tn_context_cancel(tn_context* context) {
    set_cancel(context, true);
}

tn_status tn_context_observe(tn_context* context, const tn_observer* observer, tn_message* why) {
    TN_TRY(TN_CHECK_REQUEST(tn_observer, observer, why));
    tn_copy_in(&context->environment.observer, sizeof *observer, observer);
    return TN_OK;
}
