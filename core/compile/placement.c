/// Which backend runs each node, and telling the user where that is not the one they wanted.
#include "compile/program.h"
#include "graph/walks.h"

void tn_placement_reject(tn_program* program, const tn_vertex* vertex, const char* reason) {
    tn_verdict* verdict = &program->placements[vertex->origin].verdicts[vertex->backend];
    verdict->reason = reason ? reason : "it was handed back when its partition was grouped";
    verdict->estimated_ns = -1;
}

/// Lists the first nodes that `listed` picks, each with the reasons of the backends that it passed
/// over. Returns how many there are in all.
static uint32_t list_nodes(const tn_program* program, bool (*listed)(const tn_placement*, uint32_t),
                           tn_message* text) {
    enum { MOST_LISTED = 6 };
    uint32_t count = 0;
    text->text[0] = '\0';
    for (uint32_t at = 0; at < program->placement_count; at++) {
        const tn_placement* placement = &program->placements[at];
        if (!listed(placement, program->backend_set->count) || ++count > MOST_LISTED) continue;
        const tn_node* node = placement->info.node;
        tn_message_append(text, "\n  \"%.80s\" (%s)", node->name, node->op_name);
        if (placement->backend < program->backend_set->count) {
            tn_message_append(text, " runs on %s", placement->info.backend);
        }
        for (uint32_t i = 0; i < placement->backend; i++) {
            const tn_verdict* verdict = &placement->verdicts[i];
            if (verdict->reason)
                tn_message_append(text, "; %s: %.160s", verdict->backend, verdict->reason);
        }
    }
    if (count > MOST_LISTED) tn_message_append(text, "\n  and %u more", count - MOST_LISTED);
    return count;
}

static bool is_unplaced(const tn_placement* placement, uint32_t backend_count) {
    return placement->backend == backend_count;
}

static bool is_fallback(const tn_placement* placement, uint32_t backend_count) {
    (void)backend_count;
    return placement->info.fallback;
}

void tn_report_fallbacks(const tn_program* program) {
    tn_message nodes;
    const uint32_t count = list_nodes(program, is_fallback, &nodes);
    // New sizes are no news while as many nodes fall back.
    if (count == 0 || count == program->specialisation->reported_fallbacks) return;
    program->specialisation->reported_fallbacks = count;
    tn_log(program->dag.runtime, TN_LOG_NOTICE, "%u of %u nodes fall back to another backend:%s",
           count, program->placement_count, nodes.text);
}

/// The backend set's size if none takes it.
static uint32_t first_taker(const tn_backend_set* backend_set, const tn_placement* placement) {
    uint32_t first = 0;
    while (first < backend_set->count && placement->verdicts[first].reason) first++;
    return first;
}

bool tn_is_on_trial(const tn_program* program, const tn_placement* placement, uint32_t index) {
    const tn_backend_set* backend_set = program->backend_set;
    if (placement->info.pinned) return placement->backend == index;
    if (placement->verdicts[index].reason) return false;
    if (!(backend_set->backends[index]->module->plugin.flags & TN_BACKEND_REFERENCE)) return true;
    for (uint32_t i = 0; i < backend_set->count; i++) {
        const uint32_t kind = backend_set->backends[i]->module->plugin.flags &
                              (TN_BACKEND_HOST_CPU | TN_BACKEND_REFERENCE);
        if (kind != TN_BACKEND_HOST_CPU || placement->verdicts[i].reason) continue;
        if (placement->verdicts[i].estimated_ns <= placement->verdicts[index].estimated_ns)
            return false;
    }
    return true;
}

static void place_by_priority(tn_program* program) {
    const tn_backend_set* backend_set = program->backend_set;
    const uint32_t trial = program->request.trial;
    for (uint32_t at = 0; at < program->placement_count; at++) {
        tn_placement* placement = &program->placements[at];
        if (!placement->info.pinned) {
            const bool on_trial = trial && tn_is_on_trial(program, placement, trial - 1);
            placement->backend = on_trial ? trial - 1 : first_taker(backend_set, placement);
        } else if (placement->verdicts[placement->backend].reason) {
            const tn_verdict* verdict = &placement->verdicts[placement->backend];
            program->pin_failed = true;
            tn_build_fail(&program->dag.builder, TN_UNSUPPORTED, "cannot pin \"%s\" to %s: %s",
                          placement->info.node->name, verdict->backend, verdict->reason);
        }
    }
    tn_message nodes;
    const uint32_t unplaced = list_nodes(program, is_unplaced, &nodes);
    if (unplaced == 0) return;
    tn_build_fail(&program->dag.builder, TN_UNSUPPORTED, "no backend takes %u of the %u nodes%s:%s",
                  unplaced, program->placement_count,
                  backend_set->strict ? ", and strict placement allows no fallback" : "",
                  nodes.text);
}

static void describe_choice(const tn_backend_set* backend_set, tn_placement* placement) {
    const uint32_t index = placement->backend;
    const tn_backend* backend = backend_set->backends[index];
    const bool last_resort = (backend->module->plugin.flags & TN_BACKEND_REFERENCE) && index > 0 &&
                             first_taker(backend_set, placement) == index;
    tn_plan_node* info = &placement->info;
    info->backend = tn_backend_id(backend);
    info->estimated_ns = placement->verdicts[index].estimated_ns;
    info->fallback = !info->pinned && (backend_set->automatic ? last_resort : !backend->named);
    info->lowered = false;
}

/// Appends what `placement`'s backend runs for `vertex`.
static void expand(tn_program* program, tn_placement* placement, tn_vertex* vertex) {
    const tn_backend* backend = program->backend_set->backends[placement->backend];
    tn_message why;
    vertex->runs_lowered =
        vertex->lowering.count && !tn_ask_backend(&program->dag, backend, &vertex->node, &why);
    vertex->backend = placement->backend;
    if (!vertex->runs_lowered) {
        vertex->origin = (uint32_t)(placement - program->placements);
        tn_dag_push(&program->dag, &program->dag.vertices, vertex);
        return;
    }
    placement->info.lowered = true;
    for (uint32_t i = 0; i < vertex->lowering.count; i++) {
        expand(program, placement, vertex->lowering.items[i]);
    }
}

/// Searching again for each new size would take longer than many runs.
static bool copy_similar_placement(tn_program* program) {
    const tn_program* similar = program->request.similar;
    if (!similar || similar->placement_count != program->placement_count) return false;
    for (uint32_t at = 0; at < program->placement_count; at++) {
        const tn_placement* placement = &program->placements[at];
        const uint32_t backend = similar->placements[at].backend;
        const bool is_held = placement->info.pinned && placement->backend != backend;
        if (placement->verdicts[backend].reason || is_held) return false;
    }
    for (uint32_t at = 0; at < program->placement_count; at++) {
        program->placements[at].backend = similar->placements[at].backend;
        program->placements[at].unproven = 0;
    }
    return true;
}

void tn_place(tn_program* program) {
    tn_dag* dag = &program->dag;
    place_by_priority(program);
    if (!tn_dag_ok(dag)) return;
    const bool is_free = program->backend_set->automatic && !program->request.trial;
    tn_cost_placement(program, is_free && !copy_similar_placement(program));
    if (!tn_dag_ok(dag)) return;
    dag->vertices = (tn_list){0};
    for (uint32_t at = 0; at < program->placement_count; at++) {
        tn_placement* placement = &program->placements[at];
        describe_choice(program->backend_set, placement);
        expand(program, placement, placement->vertex);
    }
    if (tn_dag_ok(dag)) tn_dag_tidy(dag);
}
