/// The fallbacks of one program, as `tn_context_fallback` gives them.
#include "compile/program.h"

static void add(tn_program* program, tn_fallback fallback) {
    tn_dag* dag = &program->dag;
    fallback.struct_size = sizeof fallback;
    fallback.reason = tn_dag_text(dag, fallback.reason);
    tn_fallback* kept = tn_dag_copy(dag, &fallback, sizeof fallback);
    if (kept) tn_dag_push(dag, &program->fallbacks, kept);
}

static void add_declined_nodes(tn_program* program, uint32_t index) {
    tn_message reason;
    uint32_t count = 0;
    for (uint32_t at = 0; at < program->placement_count; at++) {
        const tn_placement* placement = &program->placements[at];
        const char* refusal = placement->verdicts[index].reason;
        if (!placement->info.fallback || index >= placement->backend || !refusal) continue;
        if (count++ > 0) continue;
        const tn_node* node = placement->info.node;
        tn_fail(&reason, TN_UNSUPPORTED, "\"%.80s\" (%s): %s", node->name, node->op_name, refusal);
    }
    if (count == 0) return;
    add(program, (tn_fallback){.kind = TN_FALLBACK_DECLINED,
                               .backend = tn_backend_id(program->backend_set->backends[index]),
                               .reason = reason.text,
                               .node_count = count});
}

tn_status tn_list_fallbacks(tn_program* program, const tn_failures* failures, uint32_t known) {
    const tn_backend_set* backend_set = program->backend_set;
    if (backend_set->folding_failure.kind) add(program, backend_set->folding_failure);
    for (uint32_t i = 0; i < backend_set->count; i++) {
        const tn_backend* backend = backend_set->backends[i];
        if (known >> i & 1) continue;
        if (backend->failed_to_open) {
            add(program, (tn_fallback){.kind = TN_FALLBACK_OPEN_FAILED,
                                       .backend = tn_backend_id(backend),
                                       .reason = backend->absence});
        } else if (failures->mask >> i & 1) {
            add(program, (tn_fallback){.kind = TN_FALLBACK_COMPILE_FAILED,
                                       .backend = tn_backend_id(backend),
                                       .reason = failures->reasons[i]});
        } else if (backend->device && (backend->named || backend_set->automatic)) {
            add_declined_nodes(program, i);
        }
    }
    return program->dag.builder.status;
}
