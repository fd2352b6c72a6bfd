#include "compile/program.h"

#include "compile/resize.h"
#include "graph/constants.h"
#include "graph/sizes/evaluation.h"
#include "memory/overlay.h"

static void place_and_partition(tn_program* program) {
    // Each round that fails rules out a backend for some node, so this ends.
    do {
        tn_place(program);
    } while (tn_dag_ok(&program->dag) && !tn_partition(program));
}

/// Folding such nodes, as for a model of fixed shape, is better than a fallback. But a cache's
/// length must stay an operand, or its nodes would change with each token.
static void refuse_fallbacks_on_sizes(tn_program* program) {
    if (program->request.carried_inputs) return;
    for (uint32_t at = 0; at < program->placement_count; at++) {
        const tn_placement* placement = &program->placements[at];
        if (!placement->info.fallback || !placement->vertex->reads_only_sizes) continue;
        tn_build_fail(&program->dag.builder, TN_UNSUPPORTED, "a node on sizes falls back");
    }
}

static void plan_memory(tn_program* program) {
    const tn_backend_set* backend_set = program->backend_set;
    tn_overlay(backend_set, &program->steps, &program->slots);
    tn_prepare_arenas(&program->dag, &program->slots, backend_set->count + 1, &program->arenas);
    if (tn_dag_ok(&program->dag)) tn_lay_out_arenas(&program->arenas, program->arena_bytes);
}

static void run_stages(tn_program* program) {
    static void (*const stages[])(tn_program*) = {
        tn_start_backends, tn_gather_verdicts,  tn_apply_pins,
        tn_apply_ratings,  place_and_partition, refuse_fallbacks_on_sizes,
        tn_choose_layouts, tn_create_workloads, tn_route,
        plan_memory,       tn_describe,         tn_prepare_resizing,
    };
    for (size_t i = 0; i < TN_COUNT(stages) && tn_dag_ok(&program->dag); i++) stages[i](program);
}

/// NULL without memory. Other errors are in its graph.
static tn_program* plan(tn_backend_set* backend_set, const tn_request* request) {
    tn_allocator* heap = backend_set->shared.runtime->heap;
    tn_program* program = tn_heap_zeroed(heap, sizeof *program);
    if (!program) return NULL;
    program->backend_set = backend_set;
    program->request = *request;
    program->specialisation = request->specialisation;
    program->specialisation->references++;
    program->graph_holds = 1;
    program->leases.region.heap = heap;
    program->workload_leases.region.heap = heap;
    tn_dag* dag = &program->dag;
    tn_dag_instantiate(dag, &program->specialisation->dag,
                       program->specialisation->restraints & TN_FOLD_SIZES, &program->varying.uses);
    program->varying.lowered = dag->vertices;
    run_stages(program);
    tn_constants_let_go_kept(dag);
    return program;
}

/// What another attempt should do without, if anything.
static uint32_t next_restraint(const tn_program* program) {
    const tn_dag* dag = &program->dag;
    const uint32_t untried = ~program->specialisation->restraints;
    // Large weights are first seen by the factories, too late to take a fold back.
    if (tn_dag_ok(dag)) return dag->watched_overflow ? untried & TN_KEEP_FACTORS : 0;
    // Nodes may share a name, so only a pin that fails shows that it means one inside a pattern.
    if (program->pin_failed && (untried & TN_KEEP_PINNED_NODES)) return TN_KEEP_PINNED_NODES;
    if (!program->specialisation->dag.sizes.symbols.count ||
        !tn_is_refusal(program->backend_set, dag->builder.status)) {
        return 0;
    }
    return untried & TN_FOLD_SIZES;
}

/// A plugin that knows only ABI 1.0 cannot resize, and is shown the graph that 1.0 showed it.
static uint32_t first_restraints(const tn_backend_set* backend_set, const tn_request* request) {
    for (uint32_t i = 0; i < backend_set->count && !request->carried_inputs; i++) {
        const tn_backend* backend = backend_set->backends[i];
        if (backend->named && backend->module->plugin.known_minor == 0) return TN_FOLD_SIZES;
    }
    return 0;
}

static tn_status create(tn_backend_set* backend_set, tn_request request, uint32_t restraints,
                        tn_program** out_program, tn_message* why) {
    tn_specialisation* built = NULL;
    if (!request.specialisation) {
        TN_TRY(tn_specialise(backend_set, &request, restraints, &built, why));
        request.specialisation = built;
    }
    tn_program* program = plan(backend_set, &request);
    tn_specialisation_release(built);
    if (!program) return tn_no_memory(why);
    const tn_status status = program->dag.builder.status;
    const uint32_t added = next_restraint(program);
    if (status == TN_OK && !added) {
        *out_program = program;
        return TN_OK;
    }
    *why = program->dag.why;
    restraints = program->specialisation->restraints | added;
    tn_program_destroy(program);
    request.specialisation = NULL;
    request.similar = NULL;
    return added ? create(backend_set, request, restraints, out_program, why) : status;
}

tn_status tn_program_create(tn_backend_set* backend_set, const tn_request* request,
                            tn_program** out_program, tn_message* why) {
    return create(backend_set, *request, first_restraints(backend_set, request), out_program, why);
}

static void release_own_workloads(const tn_list* steps) {
    for (uint32_t i = 0; i < steps->count; i++) {
        tn_step* step = steps->items[i];
        if (!step->shares_work) tn_work_release(&step->work);
    }
}

void tn_program_destroy(tn_program* program) {
    release_own_workloads(&program->steps);
    release_own_workloads(&program->units);
    tn_weights_end_leases(&program->backend_set->shared.workloads, &program->workload_leases);
    tn_program_drop_graph(program);
}

void tn_program_drop_graph(tn_program* program) {
    if (--program->graph_holds) return;
    tn_shared_resources* shared = &program->backend_set->shared;
    tn_weights_end_leases(&shared->weights, &program->leases);
    tn_heap_release(shared->runtime->heap, program->varying.uses.items);
    tn_dag_release(&program->dag);
    tn_specialisation_release(program->specialisation);
    tn_heap_release(shared->runtime->heap, program);
}

bool tn_program_fits(const tn_program* program, const tn_tensor* inputs,
                     const tn_buffer_spaces* spaces, const tn_failures* failures) {
    if (!tn_program_serves(program, failures->mask, spaces) || program->is_spoilt) return false;
    for (uint32_t i = 0; i < program->dag.input_count; i++) {
        const tn_tensor* input = &program->dag.inputs[i]->tensor;
        if (!tn_has_type_and_rank(input, &inputs[i]) || !tn_same_shape(input, &inputs[i]) ||
            !tn_has_guarded_data(input, &inputs[i])) {
            return false;
        }
    }
    const tn_list* symbols = &program->specialisation->dag.sizes.symbols;
    for (uint32_t i = 0; i < symbols->count; i++) {
        const tn_size_entry* symbol = symbols->items[i];
        int64_t value = 0;
        if (symbol->kind != TN_ENTRY_ELEMENT) continue;
        if (!tn_read_symbol(symbol, inputs, &value) || value != program->varying.symbol_values[i]) {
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
        slot->tensor = tensor;
        slot->symbols = kind == TN_SLOT_CONSTANT ? 0 : tn_value_of(tensor)->symbols;
        slot->bytes = tensor->layout ? tn_layout_bytes(program, tensor) : tn_tensor_bytes(tensor);
        slot->row_stride = tn_tensor_channels(tensor);
        slot->alignment = (uint32_t)tn_dtype_size(tensor->dtype);
    }
    return slot;
}
