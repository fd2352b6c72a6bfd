/// What `tn_context_plan` shows of a program.
#include "compile/estimates.h"
#include "compile/program.h"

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
    const bool has_name = info->kind == TN_STEP_COMPUTE && work->vtable.name;
    info->name = has_name ? work->vtable.name(work->workload) : NULL;
    if (!info->name && info->graph->node_count == 1) info->name = info->graph->nodes[0]->op_name;
    if (!info->name) info->name = names[info->kind];
    if (info->kind == TN_STEP_UPLOAD || info->kind == TN_STEP_DOWNLOAD) {
        program->plan.transfer_bytes += tn_tensor_bytes(step->inputs[0]);
    }
    info->operations = 0;
    for (uint32_t i = 0; i < info->graph->node_count; i++) {
        const tn_node* node = info->graph->nodes[i];
        program->placements[((const tn_vertex*)node)->origin].info.step = index;
        if (info->kind == TN_STEP_COMPUTE) info->operations += tn_node_operations(node);
    }
}

/// After a resize, each estimate is taken to have grown as the core's own has.
static void scale_estimates(tn_program* program, tn_placement* placement) {
    const tn_backend_set* backend_set = program->backend_set;
    const double host_ns =
        tn_host_estimate(placement->info.node, backend_set->shared.threads->count);
    const double growth = host_ns / placement->host_ns;
    placement->host_ns = host_ns;
    for (uint32_t i = 0; i < backend_set->count; i++) {
        if (!placement->verdicts[i].reason) placement->verdicts[i].estimated_ns *= growth;
    }
    program->plan.estimated_ns += placement->info.estimated_ns * (growth - 1);
    placement->info.estimated_ns *= growth;
}

void tn_describe_sizes(tn_program* program) {
    if (program->is_described) return;
    program->is_described = true;
    tn_plan* plan = &program->plan;
    plan->transfer_bytes = 0;
    plan->arena_bytes = 0;
    for (uint32_t i = 0; i < program->steps.count; i++) describe_step(program, i);
    for (uint32_t i = 0; i < TN_SPACE_COUNT; i++) plan->arena_bytes += program->arena_bytes[i];
    for (uint32_t at = 0; at < program->placement_count; at++) {
        tn_placement* placement = &program->placements[at];
        if (placement->vertex->symbols) scale_estimates(program, placement);
    }
}

static void describe_sources(tn_program* program) {
    tn_dag* dag = &program->dag;
    const uint32_t count = tn_dag_source_count(dag);
    const tn_tensor** tensors =
        tn_dag_allocate(dag, ((size_t)count + dag->states.count) * sizeof *tensors);
    if (!tensors) return;
    for (uint32_t i = 0; i < count; i++) tensors[i] = &tn_dag_source(dag, i)->tensor;
    for (uint32_t i = 0; i < dag->states.count; i++) {
        const tn_value* initial = ((const tn_state*)dag->states.items[i])->initial;
        tensors[count + i] = initial ? &initial->tensor : NULL;
    }
    program->plan.tensor_id_limit = dag->values.count;
    program->plan.source_count = count;
    program->plan.sources = tensors;
    program->plan.initial_states = tensors + count;
    program->plan.size_tensor_count = dag->size_tensors.count;
    program->plan.size_tensors = (const tn_tensor* const*)dag->size_tensors.items;
}

void tn_describe(tn_program* program) {
    tn_plan* plan = &program->plan;
    const tn_plan_node** nodes =
        tn_dag_allocate(&program->dag, program->placement_count * sizeof *nodes);
    if (!nodes) return;
    for (uint32_t i = 0; i < program->placement_count; i++) {
        program->placements[i].info.stage = program->request.stage;
        nodes[i] = &program->placements[i].info;
    }
    plan->struct_size = sizeof *plan;
    plan->node_count = program->placement_count;
    plan->nodes = nodes;
    plan->step_count = program->steps.count;
    plan->steps = (const tn_plan_step* const*)program->steps.items;
    describe_sources(program);
    tn_describe_sizes(program);
}
