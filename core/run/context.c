#include "run/context.h"

#include "base/sized.h"
#include "run/buffers.h"
#include "run/externals.h"
#include "run/inheritance.h"
#include "run/inputs.h"
#include "run/observers.h"

static tn_status explained(const tn_context* context, tn_status status, tn_message* why) {
    return tn_budget_explain(&context->session.compiled->model->runtime->budget, status, why);
}

static bool populate(tn_context* context) {
    const tn_model_info* model = tn_model_of(context);
    tn_runner* runner = &context->runner;
    context->is_given = tn_region_allocate(&context->region, model->input_count);
    if (!context->is_given || !tn_runner_start(runner, &context->session, 0, model->input_count,
                                               model->output_count, &context->region)) {
        return false;
    }
    tn_declare_inputs(context->session.compiled, runner->inputs);
    for (uint32_t i = 0; model->outputs && i < model->output_count; i++) {
        runner->outputs[i].tensor.name = model->outputs[i]->name;
    }
    if (model->has_stages)
        context->interpreter = tn_interpreter_create(&context->session, &context->region);
    return context->interpreter || !model->has_stages;
}

tn_status tn_context_create(tn_compiled* compiled, tn_context** out_context, tn_message* why) {
    *out_context = NULL;
    tn_context* context = tn_heap_zeroed(compiled->heap, sizeof *context);
    if (!context) return tn_no_memory(why);
    tn_reference_add(&compiled->references);
    context->session.compiled = compiled;
    context->session.environment.workspace.backend_set = &compiled->backend_set;
    context->session.recurrence = (tn_recurrence){compiled->heap, &compiled->lock};
    context->region.heap = compiled->heap;
    context->plan_region.heap = compiled->heap;
    if (!populate(context)) {
        tn_context_release(context);
        return tn_no_memory(why);
    }
    *out_context = context;
    return TN_OK;
}

static void for_each_runner(tn_context* context, void (*visit)(tn_runner*)) {
    visit(&context->runner);
    const tn_interpreter* interpreter = context->interpreter;
    for (uint32_t i = 0; interpreter && i < interpreter->code->graphs.count; i++) {
        visit(&interpreter->graphs[i].runner);
    }
}

void tn_context_release(tn_context* context) {
    if (!context) return;
    tn_session* session = &context->session;
    tn_compiled* compiled = session->compiled;
    if (tn_compiled_is_stranded(compiled)) {
        tn_recurrence_abandon_devices(&session->recurrence);
    } else {
        pthread_mutex_lock(&compiled->lock);
        for_each_runner(context, tn_runner_drop_instances);
        tn_workspace_release(&session->environment.workspace);
        pthread_mutex_unlock(&compiled->lock);
    }
    tn_recurrence_release(&session->recurrence);
    tn_failures_keep(&session->failures, &compiled->backend_set, 0);
    tn_runner_release_outputs(&context->runner);
    context->runner.instances = NULL;
    for (uint32_t i = 0; i < context->runner.input_count + context->runner.output_count; i++)
        tn_drop_buffer(&context->runner, i);
    if (context->interpreter) tn_interpreter_release(context->interpreter);
    tn_region_release(&context->plan_region);
    tn_region_release(&context->region);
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
        context->runner.inputs[index].data = NULL;
        context->is_given[index] = false;
        tn_drop_buffer(&context->runner, index);
        return TN_OK;
    }
    TN_TRY(tn_check_input(model->inputs[index], tn_symbols_at(model->input_symbols, index), value,
                          why));
    memcpy(context->runner.inputs[index].dims, value->dims, value->rank * sizeof value->dims[0]);
    context->runner.inputs[index].data = value->data;
    tn_drop_buffer(&context->runner, index);
    context->is_given[index] = true;
    context->has_new_inputs = true;
    return TN_OK;
}

tn_status tn_context_set_output(tn_context* context, uint32_t index, void* data, size_t capacity,
                                tn_message* why) {
    const uint32_t count = tn_model_of(context)->output_count;
    if (index >= count)
        return tn_fail(why, TN_INVALID, "no output %u; the model has %u", index, count);
    if (data && tn_compiled_carried_input(context->session.compiled, index) >= 0) {
        return tn_fail(why, TN_INVALID, "output %u is carried, and so stays in the context", index);
    }
    context->runner.outputs[index].given = data;
    context->runner.outputs[index].given_capacity = capacity;
    tn_drop_buffer(&context->runner, context->runner.input_count + index);
    return TN_OK;
}

static void abandon_instances(tn_runner* runner) {
    runner->instances = NULL;
}

/// Moves the context, with its recurrent state, to what does its compiled model's work after a
/// fork. Its instances and workspace are the parent's, and are left as they are.
static tn_status move_to_successor(tn_context* context, tn_message* why) {
    tn_session* session = &context->session;
    tn_compiled* stranded = session->compiled;
    TN_TRY(tn_compiled_in_this_process(stranded, &session->compiled, why));
    tn_reference_add(&session->compiled->references);
    tn_failures_keep(&session->failures, &stranded->backend_set, 0);
    session->environment.workspace = (tn_workspace){&session->compiled->backend_set};
    for_each_runner(context, abandon_instances);
    context->has_outputs = false;
    tn_recurrence_abandon_devices(&session->recurrence);
    session->recurrence.lock = &session->compiled->lock;
    tn_compiled_release(stranded);
    return TN_OK;
}

static tn_status hand_over_results(tn_context* context, bool with_data, tn_message* why) {
    tn_runner* runner = &context->runner;
    const tn_interpreter* interpreter = context->interpreter;
    tn_spans_of(runner->inputs, runner->input_count, runner->spans);
    // All shapes come first, so that a caller whose buffer is too small can see them.
    for (uint32_t i = 0; i < runner->output_count; i++) {
        tn_tensor* output = &runner->outputs[i].tensor;
        const char* name = output->name;
        *output = interpreter->variables[interpreter->code->routine->results[i]].tensor;
        output->name = name;
        output->data = NULL;
    }
    context->has_outputs = true;
    for (uint32_t i = 0; i < runner->output_count && with_data; i++) {
        if (tn_compiled_carried_input(context->session.compiled, i) >= 0) continue;
        TN_TRY(tn_locate_output(runner, i, why));
        const tn_tensor* result =
            &interpreter->variables[interpreter->code->routine->results[i]].tensor;
        const size_t bytes = tn_tensor_bytes(result);
        if (bytes) memcpy((void*)runner->outputs[i].tensor.data, result->data, bytes);
    }
    return TN_OK;
}

static tn_status run_routine(tn_context* context, bool to_run, tn_message* why) {
    if (!to_run && context->has_outputs && !context->has_new_inputs) return TN_OK;
    context->has_outputs = false;
    context->joined_plan = NULL;
    TN_TRY(tn_interpret(context->interpreter, &context->runner, to_run ? TN_GOAL_RUN : TN_GOAL_TRY,
                        why));
    TN_TRY(hand_over_results(context, to_run, why));
    if (to_run) TN_TRY(tn_context_carry_results(context, why));
    tn_interpreter_advance_state(context->interpreter);
    return TN_OK;
}

/// Whether the last plan is asked for and cannot be found again: carried state has moved on, and
/// the data that chose the plan may be gone.
static bool last_plan_stands(const tn_context* context) {
    const tn_runner* runner = &context->runner;
    if (!context->session.compiled->carried_inputs || context->has_new_inputs ||
        !runner->instances) {
        return false;
    }
    bool is_withdrawn = false;
    for (uint32_t i = 0; i < runner->input_count; i++) {
        is_withdrawn |= !runner->inputs[i].data && tn_tensor_count(&runner->inputs[i]);
    }
    return is_withdrawn && !runner->instances->program->is_spoilt;
}

static tn_status run_or_plan(tn_context* context, bool to_run, tn_message* why) {
    if (tn_compiled_is_stranded(context->session.compiled)) TN_TRY(move_to_successor(context, why));
    if (to_run) TN_TRY(tn_session_check_cancel(&context->session, why));
    context->has_new_inputs |= to_run;
    if (last_plan_stands(context)) return TN_OK;
    TN_TRY(tn_context_carry_inputs(context, to_run, why));
    if (context->interpreter) return run_routine(context, to_run, why);
    if (context->runner.buffers) TN_TRY(tn_find_buffer_spaces(&context->runner, why));
    const tn_status status =
        tn_runner_do(&context->runner, to_run ? TN_GOAL_RUN : TN_GOAL_PLAN, why);
    context->has_outputs = context->runner.instances != NULL;
    return status;
}

static void set_cancel(tn_context* context, bool pending) {
    __atomic_store_n(&context->session.environment.cancel, pending, __ATOMIC_RELAXED);
}

static tn_status finish(tn_context* context, bool to_run, tn_message* why) {
    tn_message unheard;
    const tn_status status = run_or_plan(context, to_run, why ? why : &unheard);
    if (to_run) tn_context_settle_inputs(context, status == TN_OK);
    if (status == TN_OK && (to_run || context->interpreter)) context->has_new_inputs = false;
    if (status == TN_CANCELLED && (to_run || context->interpreter)) set_cancel(context, false);
    return explained(context, status, why);
}

tn_status tn_context_run(tn_context* context, tn_message* why) {
    return finish(context, true, why);
}

static const tn_plan* describe(tn_context* context) {
    if (!context->interpreter) {
        tn_describe_sizes(context->runner.instances->program);
        return &context->runner.instances->program->plan;
    }
    if (context->joined_plan) return context->joined_plan;
    tn_region_release(&context->plan_region);
    return context->joined_plan =
               tn_join_plans(context->interpreter, context->runner.inputs, &context->plan_region);
}

tn_status tn_context_plan(tn_context* context, const tn_plan** out_plan, tn_message* why) {
    TN_TRY(finish(context, false, why));
    if (!out_plan) return TN_OK;
    pthread_mutex_lock(&context->session.compiled->lock);
    const tn_plan* plan = describe(context);
    pthread_mutex_unlock(&context->session.compiled->lock);
    if (plan) *out_plan = plan;
    return plan ? TN_OK : explained(context, tn_no_memory(why), why);
}

/// Program `index` of those that the last run or plan used; NULL past the last.
static tn_program* program_at(const tn_context* context, uint32_t index) {
    const tn_interpreter* interpreter = context->interpreter;
    if (interpreter && interpreter->is_showing_current) {
        return index ? NULL : tn_program_of(interpreter->current);
    }
    if (!context->has_outputs || index >= (interpreter ? interpreter->reached_count : 1))
        return NULL;
    return (interpreter ? &interpreter->reached[index]->runner : &context->runner)
        ->instances->program;
}

tn_status tn_context_serialise_step(tn_context* context, uint32_t index, tn_writer* writer,
                                    tn_message* why) {
    tn_compiled* compiled = context->session.compiled;
    tn_program* program = program_at(context, 0);
    if (!program || tn_compiled_is_stranded(compiled)) {
        return tn_fail(why, TN_INVALID, "the context has no plan yet");
    }
    for (uint32_t next = 1; index >= program->steps.count && program_at(context, next); next++) {
        index -= program->steps.count;
        program = program_at(context, next);
    }
    pthread_mutex_lock(&compiled->lock);
    const tn_status status = tn_program_serialise_step(program, index, writer, why);
    pthread_mutex_unlock(&compiled->lock);
    return status;
}

const tn_tensor* tn_context_output(const tn_context* context, uint32_t index) {
    if (!context->has_outputs || index >= context->runner.output_count) return NULL;
    return &context->runner.outputs[index].tensor;
}

const tn_fallback* tn_context_fallback(const tn_context* context, uint32_t index) {
    const tn_session* session = &context->session;
    const tn_backend_set* backend_set = &session->compiled->backend_set;
    if (index < backend_set->unopened.count) return backend_set->unopened.items[index];
    index -= backend_set->unopened.count;
    for (uint32_t i = 0; i < backend_set->count; i++) {
        if ((session->failures.mask >> i & 1) && index-- == 0) return &session->dropped[i];
    }
    for (uint32_t i = 0; program_at(context, i); i++) {
        const tn_list* planned = &program_at(context, i)->fallbacks;
        if (index < planned->count) return planned->items[index];
        index -= planned->count;
    }
    return NULL;
}

void tn_context_reset(tn_context* context) {
    tn_recurrence_reset(&context->session.recurrence);
    context->has_new_inputs = true;
    set_cancel(context, false);
}

void tn_context_cancel(tn_context* context) {
    set_cancel(context, true);
}

tn_status tn_context_observe(tn_context* context, const tn_observer* observer, tn_message* why) {
    TN_TRY(TN_CHECK_REQUEST(tn_observer, observer, why));
    tn_copy_in(context->interpreter ? &context->interpreter->observer
                                    : &context->session.environment.observer,
               sizeof *observer, observer);
    return TN_OK;
}
