#include "device/constant_folder.h"

#include <math.h>

#include "device/folding_cost.h"
#include "device/workload.h"

static bool is_the_same_everywhere(const tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    if (vertex->row->flags & TN_ROW_EXACT) return true;
    if (node->op != TN_OP_BINARY) return false;
    const tn_tensor* y = node->outputs[0];
    const int32_t kind = node->binary->kind;
    return (y->dtype == TN_F32 || (y->dtype == TN_U8 && !tn_is_quantized(y))) &&
           (kind == TN_BINARY_ADD || kind == TN_BINARY_SUB || kind == TN_BINARY_MUL);
}

static const tn_backend* choose(const tn_backend_folder* folder, const tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    tn_message why;
    if (folder->fast.device && tn_tensor_count(node->outputs[0]) > TN_SMALL_CONSTANT &&
        is_the_same_everywhere(vertex) && tn_backend_supports(&folder->fast, node, &why) == TN_OK) {
        return &folder->fast;
    }
    const bool exact =
        folder->exact.device && tn_backend_supports(&folder->exact, node, &why) == TN_OK;
    return exact ? &folder->exact : NULL;
}

static double folder_cost(tn_constant_folder* base, const tn_vertex* vertex) {
    const tn_backend_folder* folder = (const tn_backend_folder*)base;
    const tn_backend* backend = choose(folder, vertex);
    if (!backend) return INFINITY;
    if (tn_outputs_are_empty(vertex->node.outputs, vertex->node.output_count)) return 0;
    return backend == &folder->fast ? tn_fast_folding_cost(vertex) : tn_exact_folding_cost(vertex);
}

/// An input where the workload can read it: in place, or else copied into `region`.
static void* stage(const tn_value* value, const tn_requirements* needs, tn_region* region) {
    const void* data = value->tensor.data;
    const bool aligned = !needs->alignment || tn_is_aligned(data, needs->alignment);
    if (aligned && (!needs->over_read || data != value->borrowed)) return (void*)data;
    const size_t bytes = tn_tensor_bytes(&value->tensor);
    uint8_t* room = tn_region_allocate(region, bytes + TN_ALIGNMENT);
    return room ? memcpy(room + (-(uintptr_t)room % TN_ALIGNMENT), data, bytes) : NULL;
}

static tn_status bind_and_run(const tn_backend* backend, const tn_work* work,
                              const tn_vertex* vertex, void* const* outputs, tn_region* region,
                              tn_message* why) {
    const tn_node* node = &vertex->node;
    const uint32_t count = node->input_count + node->output_count;
    tn_binding* bindings = tn_region_allocate(region, count * sizeof *bindings);
    const tn_binding** pointers = tn_region_allocate(region, count * sizeof *pointers);
    if (!bindings || !pointers) return tn_no_memory(why);
    for (uint32_t i = 0; i < count; i++) {
        const bool is_input = i < node->input_count;
        const tn_tensor* tensor = is_input ? node->inputs[i] : node->outputs[i - node->input_count];
        bindings[i].struct_size = sizeof bindings[i];
        pointers[i] = &bindings[i];
        if (!tensor) continue;
        bindings[i].row_stride = tn_tensor_channels(tensor);
        bindings[i].data = is_input ? stage(tn_value_of(tensor), &work->needs, region)
                                    : outputs[i - node->input_count];
        if (!bindings[i].data) return tn_no_memory(why);
    }
    const tn_status status =
        tn_work_run_once(work, backend, pointers, node->input_count, node->output_count, why);
    return tn_backend_blame(backend, status, "cannot fold it", why);
}

static tn_status folder_run(tn_constant_folder* base, const tn_vertex* vertex, void* const* outputs,
                            tn_message* why) {
    if (tn_outputs_are_empty(vertex->node.outputs, vertex->node.output_count)) return TN_OK;
    const tn_backend* backend = choose((tn_backend_folder*)base, vertex);
    if (!backend) return tn_fail(why, TN_DEVICE_ERROR, "its backend no longer accepts it");
    tn_shared_resources* shared = backend->shared;
    tn_leases leases = {.region.heap = shared->runtime->heap};
    tn_leases* outer = shared->leases;
    shared->leases = &leases;
    tn_work work = {0};
    tn_workload* workload = NULL;
    why->text[0] = '\0';
    tn_status status =
        backend->module->plugin.create_workload(backend->device, &vertex->node, &workload, why);
    status = tn_work_adopt(&work, backend, status, workload, why);
    shared->leases = outer;
    if (status == TN_OK)
        status = bind_and_run(backend, &work, vertex, outputs, &leases.region, why);
    tn_work_release(&work);
    tn_weights_end_leases(&shared->weights, &leases);
    return status;
}

void tn_backend_folder_init(tn_backend_folder* folder) {
    folder->base = (tn_constant_folder){folder_cost, folder_run};
}
