#include "run/instance.h"

#include "base/clock.h"

/// One step that does work. Copies and syncs are workloads of the core's own, so that the loop
/// which runs them all has no branches.
typedef struct tn_call {
    tn_execution execution;
    tn_status (*execute)(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why);
    const tn_workload* workload;
    const tn_step* step;
    const tn_instance* instance;
    tn_binding* bindings;  ///< As the step's slots.
    uint64_t symbols;      ///< The step's.
    bool has_state;
    bool touches_external;
} tn_call;

static const tn_call* call_of(const tn_execution* execution) {
    return (const tn_call*)execution;
}

static const tn_backend* backend_of(const tn_call* call) {
    return tn_step_backend(call->instance->program, call->step);
}

static tn_status execute_copy(const tn_workload* workload, const tn_execution* execution,
                              tn_message* why) {
    (void)workload;
    (void)why;
    const size_t bytes = call_of(execution)->step->slots[0]->bytes;
    if (bytes) memcpy(execution->outputs[0]->data, execution->inputs[0]->data, bytes);
    return TN_OK;
}

static tn_status execute_sync(const tn_workload* workload, const tn_execution* execution,
                              tn_message* why) {
    (void)workload;
    return tn_backend_sync(backend_of(call_of(execution)), execution->queue, why);
}

static void forward_report(const tn_execution* execution, const tn_debug_report* report) {
    const tn_observer* observer = &call_of(execution)->instance->environment->observer;
    if (observer->debug) observer->debug(observer->user, report);
}

static tn_status blame(const tn_call* call, tn_status status, tn_message* why) {
    if (status == TN_OK) return TN_OK;
    if (status == TN_CANCELLED) return tn_run_was_cancelled(why);
    const tn_plan_step* info = &call->step->info;
    char doing[256];
    if (info->graph->node_count) {
        snprintf(doing, sizeof doing, "failed on node \"%.200s\"", info->graph->nodes[0]->name);
    } else {
        snprintf(doing, sizeof doing, "failed in its %s step", info->name);
    }
    call->instance->environment->failed_backend = backend_of(call);
    return tn_backend_explain(backend_of(call), status, doing, why);
}

static const tn_slot* root_of(const tn_slot* slot) {
    return slot->parent ? slot->parent : slot;
}

static tn_status add_call(tn_instance* instance, uint32_t index, tn_message* why) {
    const tn_step* step = instance->program->steps.items[index];
    const uint32_t count = tn_step_slot_count(step);
    tn_binding* bindings = tn_region_allocate(&instance->region, count * sizeof *bindings);
    const tn_binding** pointers = tn_region_allocate(&instance->region, count * sizeof *pointers);
    if (!bindings || !pointers) return tn_no_memory(why);
    tn_call* call = &instance->calls[instance->call_count++];
    *call = (tn_call){
        .execution = {.struct_size = sizeof call->execution,
                      .workload_id = index,
                      .input_count = step->input_count,
                      .output_count = step->output_count,
                      .inputs = pointers,
                      .outputs = pointers + step->input_count,
                      .scratch = &bindings[count - 1],
                      .threads = instance->program->backend_set->shared.threads,
                      .cancel = &instance->environment->cancel,
                      .debug = forward_report},
        .execute = step->work.vtable.execute,
        .workload = step->work.workload,
        .step = step,
        .instance = instance,
        .bindings = bindings,
        .symbols = step->symbols,
    };
    for (uint32_t i = 0; i < count; i++) {
        bindings[i].struct_size = sizeof bindings[i];
        pointers[i] = &bindings[i];
        call->touches_external |=
            step->slots[i] && root_of(step->slots[i])->kind == TN_SLOT_EXTERNAL;
    }
    if (step->info.kind == TN_STEP_COPY) call->execute = execute_copy;
    if (step->info.kind == TN_STEP_SYNC) call->execute = execute_sync;
    if (!step->work.vtable.create_state) return TN_OK;
    why->text[0] = '\0';
    const tn_status status =
        step->work.vtable.create_state(call->workload, &call->execution.state, why);
    call->has_state = status == TN_OK;
    return blame(call, status, why);
}

static tn_status populate(tn_instance* instance, tn_message* why) {
    const tn_program* program = instance->program;
    tn_region* region = &instance->region;
    const size_t externals = tn_external_count(&program->dag) * sizeof(void*);
    instance->externals = tn_region_allocate(region, externals);
    instance->bound_externals = tn_region_allocate(region, externals);
    instance->calls = tn_region_allocate(region, program->steps.count * sizeof(tn_call));
    instance->events = tn_region_allocate(region, program->steps.count * sizeof(tn_profile_event));
    if (!instance->externals || !instance->bound_externals || !instance->calls ||
        !instance->events) {
        return tn_no_memory(why);
    }
    for (uint32_t i = 0; i < program->steps.count; i++) {
        const tn_step* step = program->steps.items[i];
        if (step->info.kind != TN_STEP_VIEW) TN_TRY(add_call(instance, i, why));
    }
    return TN_OK;
}

tn_status tn_instance_create(tn_program* program, tn_environment* environment,
                             tn_instance** out_instance, tn_message* why) {
    tn_region region = {.heap = program->dag.region.heap};
    tn_instance* instance = tn_region_allocate(&region, sizeof *instance);
    if (!instance) return tn_no_memory(why);
    *instance = (tn_instance){.region = region, .program = program, .environment = environment};
    const tn_status status = populate(instance, why);
    if (status == TN_OK) {
        *out_instance = instance;
    } else {
        tn_instance_destroy(instance);
    }
    return status;
}

void tn_instance_destroy(tn_instance* instance) {
    for (uint32_t i = 0; i < instance->call_count; i++) {
        const tn_call* call = &instance->calls[i];
        const tn_iworkload* vtable = &call->step->work.vtable;
        if (call->has_state && vtable->destroy_state) {
            vtable->destroy_state(call->workload, call->execution.state);
        }
    }
    tn_region_release(&instance->region);
}

static tn_binding locate(const tn_call* call, const tn_slot* slot) {
    const tn_workspace* workspace = &call->instance->environment->workspace;
    const tn_slot* root = root_of(slot);
    const size_t offset = root->offset + (slot->parent ? slot->offset : 0);
    const tn_step_kind kind = call->step->info.kind;
    const bool is_copied = kind == TN_STEP_COPY ||
                           (slot->tensor && (kind == TN_STEP_UPLOAD || kind == TN_STEP_DOWNLOAD));
    const bool imported = !is_copied && backend_of(call)->imports;
    tn_binding binding = {.struct_size = sizeof binding, .row_stride = slot->row_stride};
    if (root->kind == TN_SLOT_CONSTANT) {
        binding.data = (void*)root->data;
        binding.buffer = root->buffer;
    } else if (root->kind == TN_SLOT_EXTERNAL && root->space != TN_HOST_SPACE) {
        binding.buffer = call->instance->externals[root->external];
    } else if (root->kind == TN_SLOT_EXTERNAL) {
        binding.data = (uint8_t*)call->instance->externals[root->external] + offset;
    } else if (root->space == TN_HOST_SPACE && !imported) {
        binding.data = workspace->host + offset;
    } else {
        binding.buffer = workspace->buffers[call->step->backend];
        binding.offset = offset;
    }
    return binding;
}

static tn_status bind_call(tn_call* call, bool afresh, tn_message* why) {
    const tn_step* step = call->step;
    bool changed = afresh;
    for (uint32_t i = 0; i < tn_step_slot_count(step); i++) {
        if (!step->slots[i]) continue;
        const tn_binding binding = locate(call, step->slots[i]);
        changed |=
            binding.data != call->bindings[i].data || binding.buffer != call->bindings[i].buffer;
        call->bindings[i] = binding;
    }
    call->execution.queue = call->instance->environment->workspace.queues[step->backend];
    if (!changed || !step->work.vtable.bind) return TN_OK;
    return blame(call, step->work.vtable.bind(call->workload, &call->execution, why), why);
}

bool tn_instance_is_bound(const tn_instance* instance) {
    return instance->is_bound &&
           instance->bound_generation == instance->environment->workspace.generation;
}

static tn_status bind_calls(tn_instance* instance, tn_message* why) {
    const size_t bytes = tn_external_count(&instance->program->dag) * sizeof(void*);
    const bool afresh = !tn_instance_is_bound(instance);
    const bool has_moved = memcmp(instance->externals, instance->bound_externals, bytes) != 0;
    const bool has_new_buffers = instance->has_new_buffers;
    if (!afresh && !has_moved && !has_new_buffers && !instance->resized_symbols) return TN_OK;
    instance->is_bound = false;
    for (uint32_t i = 0; i < instance->call_count; i++) {
        tn_call* call = &instance->calls[i];
        const bool is_stale = afresh || (call->symbols & instance->resized_symbols);
        if (is_stale || call->touches_external)
            TN_TRY(bind_call(call, is_stale || has_new_buffers, why));
    }
    instance->resized_symbols = 0;
    instance->has_new_buffers = false;
    memcpy(instance->bound_externals, instance->externals, bytes);
    instance->bound_generation = instance->environment->workspace.generation;
    instance->is_bound = true;
    return TN_OK;
}

/// Ends a run that failed at `call`. Work that was enqueued must not outlive the run.
static tn_status abandon(const tn_call* call, tn_status status, tn_message* why) {
    if (call->step->info.kind != TN_STEP_COPY && tn_backend_has_queue(backend_of(call))) {
        tn_message later;
        tn_backend_sync(backend_of(call), call->execution.queue, &later);
    }
    return blame(call, status, why);
}

static inline tn_status execute(const tn_call* call, tn_message* why) {
    if (tn_cancelled(&call->execution)) return TN_CANCELLED;
    why->text[0] = '\0';
    return call->execute(call->workload, &call->execution, why);
}

static tn_status execute_timed(const tn_call* call, tn_profile_event* event, tn_message* why) {
    const tn_step_kind kind = call->step->info.kind;
    const tn_timing_extension* timing = &backend_of(call)->module->timing;
    const bool on_device = timing->timestamp && kind != TN_STEP_COPY && kind != TN_STEP_SYNC;
    *event =
        (tn_profile_event){sizeof *event, call->execution.workload_id, tn_now_ns(), .turns = 1};
    if (on_device) TN_TRY(timing->timestamp(call->execution.queue, &event->device_start_ns, why));
    TN_TRY(execute(call, why));
    if (on_device) TN_TRY(timing->timestamp(call->execution.queue, &event->device_end_ns, why));
    event->end_ns = tn_now_ns();
    return TN_OK;
}

/// Shows the observer operand `index` of `call`, if that is in host memory.
static tn_status show_tensor(const tn_call* call, uint32_t index, const tn_tensor* tensor,
                             tn_message* why) {
    const tn_environment* environment = call->instance->environment;
    const tn_slot* slot = call->step->slots[index];
    if (slot->space != TN_HOST_SPACE) return TN_OK;
    const tn_binding binding = locate(call, slot);
    const uint8_t* rows =
        binding.buffer ? environment->workspace.host + binding.offset : binding.data;
    uint8_t* dense = tn_heap_allocate(call->instance->region.heap, tn_tensor_bytes(tensor));
    if (!dense) return tn_no_memory(why);
    const size_t element = tn_dtype_size(tensor->dtype);
    const size_t row = (size_t)tn_tensor_channels(tensor) * element;
    const size_t pitch = (size_t)slot->row_stride * element;
    const tn_backend* backend = backend_of(call);
    if (tensor->layout) {
        backend->module->layout.to_dense(backend->device, tensor, rows, dense);
    } else {
        for (size_t at = 0; at < slot->bytes; at += row, rows += pitch)
            memcpy(dense + at, rows, row);
    }
    tn_tensor shown = *tensor;
    shown.layout = 0;
    shown.data = dense;
    environment->observer.tensor(environment->observer.user, call->execution.workload_id, &shown);
    tn_heap_release(call->instance->region.heap, dense);
    return TN_OK;
}

/// Shows what the steps from `*next` up to `end` have made. Views have no call, but have results.
static tn_status show_steps(const tn_instance* instance, uint32_t* next, uint32_t end,
                            tn_message* why) {
    for (; *next < end; (*next)++) {
        const tn_step* step = instance->program->steps.items[*next];
        const tn_call call = {.execution.workload_id = *next, .step = step, .instance = instance};
        if (step->info.kind == TN_STEP_COPY) continue;
        if (step->info.kind == TN_STEP_MAP) TN_TRY(show_tensor(&call, 0, step->inputs[0], why));
        for (uint32_t i = 0; i < step->output_count && !backend_of(&call)->imports; i++) {
            TN_TRY(show_tensor(&call, step->input_count + i, step->outputs[i], why));
        }
    }
    return TN_OK;
}

/// Shows all that `call` has completed, unless that is still on its way from a device.
static tn_status show_results(const tn_call* call, uint32_t* unshown, tn_message* why) {
    const tn_instance* instance = call->instance;
    const tn_step_kind kind = call->step->info.kind;
    if (kind != TN_STEP_COPY && kind != TN_STEP_SYNC && tn_backend_has_queue(backend_of(call))) {
        if (tn_backend_has_buffers(backend_of(call))) return TN_OK;
        // It works in host memory, which the partition's later steps use again.
        TN_TRY(blame(call, tn_backend_sync(backend_of(call), call->execution.queue, why), why));
    }
    const bool is_last = call + 1 == instance->calls + instance->call_count;
    const uint32_t end = is_last ? instance->program->steps.count : call[1].execution.workload_id;
    return show_steps(instance, unshown, end, why);
}

static tn_status run_observed(tn_instance* instance, tn_message* why) {
    const tn_observer* observer = &instance->environment->observer;
    uint32_t unshown = 0;
    for (uint32_t i = 0; i < instance->call_count; i++) {
        const tn_call* call = &instance->calls[i];
        const tn_status status = execute_timed(call, &instance->events[i], why);
        if (status != TN_OK) return abandon(call, status, why);
        if (observer->tensor) TN_TRY(show_results(call, &unshown, why));
    }
    for (uint32_t i = 0; i < instance->call_count && observer->profile; i++) {
        observer->profile(observer->user, &instance->events[i]);
    }
    return TN_OK;
}

tn_status tn_instance_run(tn_instance* instance, tn_message* why) {
    why->text[0] = '\0';
    TN_TRY(bind_calls(instance, why));
    const tn_observer* observer = &instance->environment->observer;
    if (observer->profile || observer->tensor) return run_observed(instance, why);
    const tn_call* end = instance->calls + instance->call_count;
    for (const tn_call* call = instance->calls; call < end; call++) {
        const tn_status status = execute(call, why);
        if (status != TN_OK) return abandon(call, status, why);
    }
    return TN_OK;
}
