/// Creating workloads, with their constants in memory for just as long as that takes.
#include "base/hash.h"
#include "compile/workload_cache.h"
#include "device/listener.h"
#include "graph/constants.h"

static tn_value* constant_input(const tn_step* step, uint32_t index) {
    const tn_tensor* input = step->inputs[index];
    return input && tn_is_constant(input) ? tn_value_of(input) : NULL;
}

static const tn_weight* find_shared(tn_program* program, uint64_t key) {
    const tn_weight* known = NULL;
    tn_message why;
    tn_weights* weights = &program->backend_set->shared.weights;
    tn_dag_check(&program->dag, tn_weights_find(weights, key, &program->leases, &known, &why),
                 &why);
    return known;
}

static bool share(tn_program* program, tn_weight weight) {
    tn_message why;
    tn_weights* weights = &program->backend_set->shared.weights;
    return tn_dag_check(&program->dag, tn_weights_add(weights, weight, &program->leases, &why),
                        &why);
}

/// Gives a constant its data, from another program if that kept it.
static bool materialise(tn_program* program, tn_value* value) {
    const tn_weight* kept =
        value->tensor.data ? NULL : find_shared(program, value->tensor.constant_id);
    if (kept) value->tensor.data = kept->data;
    return tn_constant_materialise(&program->dag, value);
}

static tn_status materialise_sources(void* user, const tn_pack_request* request, tn_message* why) {
    tn_program* program = user;
    tn_dag* dag = &program->dag;
    for (uint32_t i = 0; i < request->source_count; i++) {
        const tn_tensor* source = request->sources[i];
        if (source && tn_dag_owns(dag, source) && !materialise(program, tn_value_of(source))) {
            return tn_fail(why, dag->builder.status, "%s", dag->why.text);
        }
    }
    return TN_OK;
}

/// The constant's bytes, in memory that lasts and that suits `needs`.
static const void* keep_on_host(tn_program* program, tn_value* value,
                                const tn_requirements* needs) {
    tn_dag* dag = &program->dag;
    tn_tensor* tensor = &value->tensor;
    if (!materialise(program, value)) return NULL;
    if (!value->owned && tn_constant_suits(dag, value, needs->alignment, needs->over_read)) {
        return tensor->data;
    }
    const tn_weight* kept = find_shared(program, tensor->constant_id);
    if (kept) return kept->data;
    tn_weight weight = {tensor->constant_id, .data = value->owned,
                        .bytes = tn_tensor_bytes(tensor)};
    if (!weight.data) {
        weight.data = tn_heap_allocate(dag->region.heap, weight.bytes + TN_OVER_READ);
        if (!weight.data) {
            tn_build_fail(&dag->builder, TN_NO_MEMORY, "out of memory");
            return NULL;
        }
        memcpy(weight.data, tensor->data, weight.bytes);
    }
    value->owned = NULL;
    return share(program, weight) ? weight.data : NULL;
}

bool tn_create_transfer(tn_program* program, const tn_backend* backend, tn_transfer kind,
                        const tn_tensor* tensor, tn_work* out_work) {
    tn_message why;
    why.text[0] = '\0';
    tn_workload* workload = NULL;
    const tn_status status =
        backend->module->memory.create_transfer(backend->device, kind, tensor, &workload, &why);
    return tn_dag_check(&program->dag, tn_work_adopt(out_work, backend, status, workload, &why),
                        &why);
}

typedef struct device_constant {
    const tn_backend* backend;
    tn_buffer* buffer;
} device_constant;

static void release_device_constant(void* data) {
    const device_constant* constant = data;
    const tn_backend* backend = constant->backend;
    if (constant->buffer) backend->module->memory.release_buffer(backend->device, constant->buffer);
}

static void upload(tn_program* program, const tn_tensor* tensor, device_constant* constant) {
    const tn_backend* backend = constant->backend;
    const size_t bytes = tn_align_up(tn_tensor_bytes(tensor) + TN_OVER_READ, TN_BUFFER_ALIGNMENT);
    tn_message why;
    why.text[0] = '\0';
    tn_buffer* buffer = NULL;
    tn_status status =
        backend->module->memory.allocate_buffer(backend->device, bytes, &buffer, &why);
    if (status == TN_OK) {
        constant->buffer = buffer;
        status = tn_transfer_once(backend, TN_TRANSFER_UPLOAD, tensor, (void*)tensor->data, buffer,
                                  &why);
    }
    tn_dag_check(&program->dag, tn_backend_blame(backend, status, "cannot take a constant", &why),
                 &why);
}

static tn_buffer* keep_on_device(tn_program* program, tn_value* value, const tn_backend* backend) {
    const uint64_t key = tn_hash_word((uintptr_t)backend, value->tensor.constant_id);
    const tn_weight* kept = find_shared(program, key);
    if (kept) return ((const device_constant*)kept->data)->buffer;
    if (!materialise(program, value)) return NULL;
    device_constant* constant = tn_heap_allocate(program->dag.region.heap, sizeof *constant);
    if (!constant) {
        tn_build_fail(&program->dag.builder, TN_NO_MEMORY, "out of memory");
        return NULL;
    }
    *constant = (device_constant){backend, NULL};
    const tn_weight weight = {key, .data = constant, .bytes = tn_tensor_bytes(&value->tensor),
                              .release = release_device_constant};
    if (!share(program, weight)) return NULL;
    upload(program, &value->tensor, constant);
    return constant->buffer;
}

tn_slot* tn_constant_slot(tn_program* program, tn_value* value, const tn_backend* backend,
                          const tn_requirements* needs) {
    tn_slot* slot = tn_new_slot(program, &value->tensor, TN_SLOT_CONSTANT, TN_HOST_SPACE);
    if (!slot || !tn_dag_ok(&program->dag)) return NULL;
    if (backend && tn_backend_has_buffers(backend)) {
        slot->buffer = keep_on_device(program, value, backend);
    } else {
        slot->data = keep_on_host(program, value, needs);
    }
    return slot;
}

/// Lets the backend pack weights for `program`, or for nobody if that is NULL.
static void lend_weights(const tn_backend* backend, tn_program* program) {
    backend->shared->leases = program ? &program->leases : NULL;
    backend->shared->materialise = program ? materialise_sources : NULL;
    backend->shared->materialise_user = program;
}

static void call_factory(tn_program* program, tn_step* step) {
    const tn_backend* backend = tn_step_backend(program, step);
    const tn_module* module = backend->module;
    const tn_graph* graph = step->info.graph;
    tn_message why;
    why.text[0] = '\0';
    tn_workload* workload = NULL;
    lend_weights(backend, program);
    backend->shared->statistics.workloads++;
    const tn_status status =
        step->is_group
            ? module->grouping.create_workload(backend->device, graph, &workload, &why)
            : module->plugin.create_workload(backend->device, graph->nodes[0], &workload, &why);
    lend_weights(backend, NULL);
    // A weight that cannot be had is not the backend's fault.
    if (status != TN_OK && !tn_dag_ok(&program->dag)) return;
    tn_dag_check(&program->dag, tn_work_adopt(&step->work, backend, status, workload, &why), &why);
}

/// A factory that reads all its constants needs them again for each new size, so they are kept.
static bool supply_constants(tn_program* program, const tn_step* step) {
    const tn_requirements no_needs = {0};
    for (uint32_t i = 0; i < step->input_count; i++) {
        tn_value* constant = constant_input(step, i);
        if (!constant) continue;
        if (!materialise(program, constant)) return false;
        if (step->symbols && program->request.is_repeat) keep_on_host(program, constant, &no_needs);
    }
    return tn_dag_ok(&program->dag);
}

static void create_workload(tn_program* program, tn_step* step, uint32_t position) {
    uint64_t key = 0;
    if (tn_find_workload(program, step, &key) || !tn_dag_ok(&program->dag)) return;
    const tn_backend* backend = tn_step_backend(program, step);
    const bool on_demand =
        backend->module->plugin.packs_on_demand && backend->host.host.tuning_level == TN_TUNING_OFF;
    if (!on_demand && !supply_constants(program, step)) return;
    tn_tuning_listener* listener = &program->backend_set->shared.listener;
    listener->workloads_done = position;
    listener->workload_count = program->units.count;
    call_factory(program, step);
    tn_message why;
    if (tn_dag_ok(&program->dag) &&
        tn_dag_check(&program->dag, tn_report_tuned(backend, &why), &why)) {
        tn_share_workload(program, step, key);
    }
}

static void find_constant_slots(tn_program* program, tn_step* step) {
    const tn_requirements* needs = &step->work.needs;
    for (uint32_t i = 0; i < step->input_count && tn_dag_ok(&program->dag); i++) {
        tn_value* constant = constant_input(step, i);
        if (!constant || tn_mask_has(needs->packed_inputs, i)) continue;
        step->slots[i] = tn_constant_slot(program, constant, tn_step_backend(program, step), needs);
    }
}

static void let_constants_go(tn_dag* dag, const tn_step* step) {
    for (uint32_t i = 0; i < step->input_count; i++) {
        if (constant_input(step, i)) tn_constant_let_go(dag, constant_input(step, i));
    }
}

static void hold_constants(const tn_step* step) {
    for (uint32_t i = 0; i < step->input_count; i++) {
        if (constant_input(step, i)) constant_input(step, i)->holds++;
    }
}

tn_status tn_resize_workload(tn_program* program, tn_step* step, tn_message* why) {
    const tn_backend* backend = tn_step_backend(program, step);
    tn_compile_statistics* statistics = &backend->shared->statistics;
    const uint64_t packs = statistics->packs;
    lend_weights(backend, program);
    const tn_status status = tn_work_resize(&step->work, why);
    lend_weights(backend, NULL);
    if (statistics->packs != packs) {
        hold_constants(step);
        let_constants_go(&program->dag, step);
        tn_constants_let_go_kept(&program->dag);
    }
    return status;
}

void tn_create_workloads(tn_program* program) {
    tn_dag* dag = &program->dag;
    for (uint32_t at = 0; at < program->units.count; at++) hold_constants(program->units.items[at]);
    for (uint32_t at = 0; at < program->units.count && tn_dag_ok(dag); at++) {
        tn_step* step = program->units.items[at];
        dag->origin = step->info.graph->nodes[0]->name;
        if (step->output_count && tn_outputs_are_empty(step->outputs, step->output_count)) {
            step->info.kind = TN_STEP_VIEW;
        } else {
            create_workload(program, step, at);
            find_constant_slots(program, step);
        }
        let_constants_go(dag, step);
    }
    dag->origin = NULL;
}
