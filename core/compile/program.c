#include "compile/program.h"

#include <tenon/numerics/work.h>

#include "compile/pattern_filter.h"
#include "graph/constants.h"
#include "graph/optimise.h"
#include "memory/arena.h"
#include "memory/overlay.h"

static void describe_step(tn_program* program, uint32_t index) {
    static const char* const names[] = {
        [TN_STEP_COMPUTE] = "group",     [TN_STEP_VIEW] = "view",   [TN_STEP_COPY] = "copy",
        [TN_STEP_UPLOAD] = "upload",     [TN_STEP_UNMAP] = "unmap", [TN_STEP_MAP] = "map",
        [TN_STEP_DOWNLOAD] = "download", [TN_STEP_SYNC] = "sync",
    };
    tn_step* step = program->steps.items[index];
    tn_plan_step* info = &step->info;
    const tn_work* work = &step->work;
    info->struct_size = sizeof *info;
    if (info->kind != TN_STEP_COPY) info->backend = tn_backend_id(tn_step_backend(program, step));
    if (info->kind == TN_STEP_COMPUTE && work->vtable.name) {
        info->name = work->vtable.name(work->workload);
    }
    if (!info->name && info->graph->node_count == 1) info->name = info->graph->nodes[0]->op_name;
    if (!info->name) info->name = names[info->kind];
    if (info->kind == TN_STEP_UPLOAD || info->kind == TN_STEP_DOWNLOAD) {
        program->plan.transfer_bytes += tn_tensor_bytes(step->inputs[0]);
    }
    for (uint32_t i = 0; i < info->graph->node_count; i++) {
        const tn_node* node = info->graph->nodes[i];
        program->placements[((const tn_vertex*)node)->origin].info.step = index;
        if (info->kind == TN_STEP_COMPUTE) info->operations += tn_node_operations(node);
    }
}

static void describe_sources(tn_program* program) {
    tn_dag* dag = &program->dag;
    const uint32_t count = tn_dag_source_count(dag);
    const tn_tensor** tensors =
        tn_dag_allocate(dag, ((size_t)count + dag->states.count) * sizeof *tensors);
    if (!tensors) return;
    for (uint32_t i = 0; i < count; i++) tensors[i] = &tn_dag_source(dag, i)->tensor;
    for (uint32_t i = 0; i < dag->states.count; i++)
        tensors[count + i] = &((const tn_state*)dag->states.items[i])->initial->tensor;
    program->plan.tensor_id_limit = dag->values.count;
    program->plan.source_count = count;
    program->plan.sources = tensors;
    program->plan.initial_states = tensors + count;
}

/// Completes what `tn_context_plan` shows.
static void describe(tn_program* program) {
    tn_plan* plan = &program->plan;
    const tn_plan_node** nodes =
        tn_dag_allocate(&program->dag, program->placement_count * sizeof *nodes);
    if (!nodes) return;
    for (uint32_t i = 0; i < program->placement_count; i++) nodes[i] = &program->placements[i].info;
    for (uint32_t i = 0; i < program->steps.count; i++) describe_step(program, i);
    for (uint32_t i = 0; i < TN_SPACE_COUNT; i++) plan->arena_bytes += program->arena_bytes[i];
    plan->struct_size = sizeof *plan;
    plan->node_count = program->placement_count;
    plan->nodes = nodes;
    plan->step_count = program->steps.count;
    plan->steps = (const tn_plan_step* const*)program->steps.items;
    describe_sources(program);
}

static void place_and_partition(tn_program* program) {
    // Each round that fails rules out a backend for some node, so this ends.
    do {
        tn_place(program);
    } while (tn_dag_ok(&program->dag) && !tn_partition(program));
}

static void plan_memory(tn_program* program) {
    const tn_backend_set* backend_set = program->backend_set;
    tn_overlay(backend_set, &program->steps, &program->slots);
    tn_lay_out_arenas(&program->dag, &program->slots, backend_set->count + 1, program->arena_bytes);
}

static void run_stages(tn_program* program) {
    static void (*const stages[])(tn_program*) = {
        tn_gather_verdicts,  tn_apply_pins, tn_apply_ratings, place_and_partition,
        tn_create_workloads, tn_route,      plan_memory,      describe,
    };
    for (size_t i = 0; i < TN_COUNT(stages) && tn_dag_ok(&program->dag); i++) stages[i](program);
}

/// Rewrites that an earlier attempt has shown to be in the way.
typedef struct restraints {
    bool keeps_factors;
    bool keeps_pinned_nodes;
} restraints;

/// Adds to `kept` what another attempt should do without.
static tn_status create(tn_backend_set* backend_set, const tn_request* request, restraints* kept,
                        tn_program** out_program, tn_message* why) {
    tn_runtime* runtime = backend_set->shared.runtime;
    tn_program* program = tn_heap_zeroed(runtime->heap, sizeof *program);
    if (!program) return tn_no_memory(why);
    program->backend_set = backend_set;
    program->request = *request;
    program->leases.region.heap = runtime->heap;
    tn_dag* dag = &program->dag;
    dag->region.heap = runtime->heap;
    dag->runtime = runtime;
    dag->definers = &backend_set->definers;
    dag->folder = &backend_set->folder.base;
    dag->files = request->files;
    dag->allow = backend_set->allow;
    dag->folding = request->rewrites;
    dag->keeps_factors = kept->keeps_factors;
    tn_dag_build(dag, request->source, request->inputs);
    const tn_placement_filter filter = tn_placement_filter_of(program, kept->keeps_pinned_nodes);
    if (request->rewrites) tn_dag_optimise(dag, &filter.base);
    run_stages(program);
    // Nodes may share a name, so only a pin that fails shows that it means one inside a pattern.
    kept->keeps_pinned_nodes |= program->pin_failed;
    // Large weights are first seen by the factories, too late to take a fold back.
    kept->keeps_factors |= dag->watched_overflow && tn_dag_ok(dag);
    tn_constants_let_go_kept(dag);
    const tn_status status = dag->builder.status;
    if (status != TN_OK) {
        *why = dag->why;
        tn_program_destroy(program);
        return status;
    }
    *out_program = program;
    return TN_OK;
}

tn_status tn_program_create(tn_backend_set* backend_set, const tn_request* request,
                            tn_program** out_program, tn_message* why) {
    restraints kept = {0};
    tn_program* program = NULL;
    tn_status status = create(backend_set, request, &kept, &program, why);
    if (status != TN_OK && kept.keeps_pinned_nodes) {
        status = create(backend_set, request, &kept, &program, why);
    }
    if (status == TN_OK && kept.keeps_factors) {
        tn_program_destroy(program);
        status = create(backend_set, request, &kept, &program, why);
    }
    if (status == TN_OK) *out_program = program;
    return status;
}

void tn_program_destroy(tn_program* program) {
    for (uint32_t i = 0; i < program->steps.count; i++) {
        tn_work_release(&((tn_step*)program->steps.items[i])->work);
    }
    for (uint32_t i = 0; i < program->units.count; i++) {
        tn_work_release(&((tn_step*)program->units.items[i])->work);
    }
    tn_shared_resources* shared = &program->backend_set->shared;
    tn_weights_end_leases(&shared->weights, &program->leases);
    tn_dag_release(&program->dag);
    tn_heap_release(shared->runtime->heap, program);
}

bool tn_program_fits(const tn_program* program, const tn_tensor* inputs,
                     const tn_failures* failures) {
    if (program->avoided != failures->mask) return false;
    for (uint32_t i = 0; i < program->dag.input_count; i++) {
        const tn_tensor* made_for = &program->dag.inputs[i]->tensor;
        if (!tn_same_shape(made_for, &inputs[i])) return false;
        const size_t bytes = tn_is_constant(made_for) ? tn_tensor_bytes(made_for) : 0;
        if (bytes && (!inputs[i].data || memcmp(made_for->data, inputs[i].data, bytes) != 0)) {
            return false;
        }
    }
    return true;
}

tn_status tn_program_serialise_step(tn_program* program, uint32_t index, tn_writer* writer,
                                    tn_message* why) {
    const tn_graph* graph = index < program->steps.count ? program->plan.steps[index]->graph : NULL;
    if (!graph || graph->node_count == 0)
        return tn_fail(why, TN_INVALID, "step %u has no nodes", index);
    tn_dag* dag = &program->dag;
    for (uint32_t i = 0; i < graph->input_count; i++) {
        if (!tn_is_constant(graph->inputs[i])) continue;
        tn_value_of(graph->inputs[i])->holds++;
        tn_constant_materialise(dag, tn_value_of(graph->inputs[i]));
    }
    const tn_status status = tn_dag_ok(dag)
                                 ? tn_graph_serialise(dag->runtime, graph, writer, why)
                                 : tn_fail(why, dag->builder.status, "%s", dag->why.text);
    for (uint32_t i = 0; i < graph->input_count; i++) {
        if (tn_is_constant(graph->inputs[i]))
            tn_constant_let_go(dag, tn_value_of(graph->inputs[i]));
    }
    tn_constants_let_go_kept(dag);
    dag->builder.status = TN_OK;
    return status;
}

tn_slot* tn_new_slot(tn_program* program, const tn_tensor* tensor, tn_slot_kind kind,
                     uint32_t space) {
    tn_slot* slot = tn_dag_allocate(&program->dag, sizeof *slot);
    if (!slot || !tn_dag_push(&program->dag, &program->slots, slot)) return NULL;
    *slot = (tn_slot){.kind = kind, .space = space, .first = UINT32_MAX, .alignment = 1};
    if (tensor) {
        slot->bytes = tn_tensor_bytes(tensor);
        slot->row_stride = tn_tensor_channels(tensor);
        slot->alignment = (uint32_t)tn_dtype_size(tensor->dtype);
    }
    return slot;
}
