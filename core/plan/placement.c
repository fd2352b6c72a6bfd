/// Which backend runs each node, directly or through its lowering.
#include "graph/lower.h"
#include "plan/program.h"

/// Real lowerings are five or six deep; this only stops one that would not end.
enum { DEEPEST_LOWERING = 24 };

/// Whether `backend` can run the vertex or all of its lowering. `why` gets the vertex's own reason,
/// and `deepest` that of the node at which lowering ended.
static bool can_run(tn_dag* dag, const tn_backend* backend, tn_vertex* vertex, uint32_t depth,
                    tn_message* why, tn_message* deepest) {
    if (tn_backend_supports(backend, &vertex->node, why) == TN_OK) return true;
    const tn_list* parts = tn_vertex_lowering(dag, vertex);
    if (parts->count == 0 || depth == DEEPEST_LOWERING) return false;
    for (uint32_t i = 0; i < parts->count; i++) {
        if (!can_run(dag, backend, parts->items[i], depth + 1, deepest, deepest)) return false;
    }
    return true;
}

/// NULL if the backend can run the vertex.
static const char* reason_against(tn_dag* dag, const tn_backend* backend, tn_vertex* vertex) {
    tn_message own;
    tn_message deepest;
    deepest.text[0] = '\0';
    if (can_run(dag, backend, vertex, 0, &own, &deepest)) return NULL;
    if (deepest.text[0] && strcmp(own.text, deepest.text) != 0) {
        const size_t used = strlen(own.text);
        snprintf(own.text + used, sizeof own.text - used, "; lowered: %s", deepest.text);
    }
    return tn_dag_text(dag, own.text);
}

/// Whether the first backend that has any use for `vertex` can run it only without its clamp.
static bool must_lose_clamp(tn_dag* dag, const tn_lineup* lineup, tn_vertex* vertex) {
    if (!vertex->node.has_clamp || vertex->node.op == TN_OP_CLAMP) return false;
    tn_message why;
    for (uint32_t i = 0; i < lineup->count; i++) {
        const tn_backend* backend = lineup->backends[i];
        if (can_run(dag, backend, vertex, 0, &why, &why)) return false;
        const tn_list* parts = &vertex->lowering;
        if (parts->count && can_run(dag, backend, parts->items[0], 1, &why, &why)) return true;
    }
    return false;
}

/// Makes such clamps nodes of their own again, to be placed by themselves.
static void split_clamps(tn_dag* dag, const tn_lineup* lineup) {
    tn_list split = {0};
    for (uint32_t at = 0; at < dag->vertices.count; at++) {
        tn_vertex* vertex = dag->vertices.items[at];
        if (!must_lose_clamp(dag, lineup, vertex)) {
            tn_dag_push(dag, &split, vertex);
            continue;
        }
        for (uint32_t i = 0; i < vertex->lowering.count; i++) {
            tn_dag_push(dag, &split, vertex->lowering.items[i]);
        }
    }
    dag->vertices = split;
}

void tn_gather_verdicts(tn_program* program) {
    tn_dag* dag = &program->dag;
    const tn_lineup* lineup = program->lineup;
    split_clamps(dag, lineup);
    const size_t count = dag->vertices.count;
    program->placements = tn_dag_allocate(dag, count * sizeof *program->placements);
    tn_verdict* verdicts = tn_dag_allocate(dag, count * lineup->count * sizeof *verdicts);
    const tn_verdict** pointers = tn_dag_allocate(dag, count * lineup->count * sizeof *pointers);
    for (uint32_t at = 0; at < count && tn_dag_ok(dag); at++) {
        tn_vertex* vertex = dag->vertices.items[at];
        const tn_plan_node info = {.struct_size = sizeof info,
                                   .step = TN_NO_STEP,
                                   .node = &vertex->node,
                                   .verdict_count = lineup->count,
                                   .verdicts = pointers};
        program->placements[program->placement_count++] = (tn_placement){info, vertex, verdicts};
        for (uint32_t i = 0; i < lineup->count; i++) {
            const tn_backend* backend = lineup->backends[i];
            *verdicts = (tn_verdict){sizeof *verdicts, tn_backend_id(backend),
                                     reason_against(dag, backend, vertex)};
            *pointers++ = verdicts++;
        }
    }
}

void tn_placement_reject(tn_program* program, const tn_vertex* vertex) {
    program->placements[vertex->origin].verdicts[vertex->backend].reason =
        "it was handed back when its partition was grouped";
}

TN_PRINTF(2) static void append(tn_message* message, const char* format, ...) {
    const size_t used = strlen(message->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message->text + used, sizeof message->text - used, format, arguments);
    va_end(arguments);
}

/// Lists the first nodes that `listed` picks, each with the reasons of the backends that it passed
/// over. Returns how many there are in all.
static uint32_t list_nodes(const tn_program* program, bool (*listed)(const tn_placement*),
                           tn_message* text) {
    enum { MOST_LISTED = 6 };
    uint32_t count = 0;
    text->text[0] = '\0';
    for (uint32_t at = 0; at < program->placement_count; at++) {
        const tn_placement* placement = &program->placements[at];
        if (!listed(placement) || ++count > MOST_LISTED) continue;
        const tn_node* node = placement->info.node;
        append(text, "\n  \"%.80s\" (%s)", node->name, node->op_name);
        if (placement->info.backend) append(text, " runs on %s", placement->info.backend);
        for (uint32_t i = 0; i < placement->backend; i++) {
            const tn_verdict* verdict = &placement->verdicts[i];
            if (verdict->reason) append(text, "; %s: %.160s", verdict->backend, verdict->reason);
        }
    }
    if (count > MOST_LISTED) append(text, "\n  and %u more", count - MOST_LISTED);
    return count;
}

static bool is_unplaced(const tn_placement* placement) {
    return placement->info.backend == NULL;
}

static bool is_fallback(const tn_placement* placement) {
    return placement->info.fallback;
}

void tn_report_fallbacks(const tn_program* program) {
    tn_message nodes;
    const uint32_t count = list_nodes(program, is_fallback, &nodes);
    if (count == 0) return;
    tn_log(program->dag.runtime, TN_LOG_NOTICE, "%u of %u nodes fall back to another backend:%s",
           count, program->placement_count, nodes.text);
}

static void assign(const tn_lineup* lineup, tn_placement* placement, uint32_t index) {
    placement->backend = index;
    placement->info.backend = NULL;
    if (index == lineup->count) return;
    const tn_backend* backend = lineup->backends[index];
    const bool is_reference = backend->module->plugin.flags & TN_BACKEND_REFERENCE;
    placement->info.backend = tn_backend_id(backend);
    placement->info.fallback = lineup->automatic ? is_reference && index > 0 : !backend->named;
}

/// Appends what `placement`'s backend runs for `vertex`, and returns its estimate of their time.
static double expand(tn_program* program, tn_placement* placement, tn_vertex* vertex) {
    const tn_backend* backend = program->lineup->backends[placement->backend];
    tn_message why;
    if (vertex->lowering.count == 0 || tn_backend_supports(backend, &vertex->node, &why) == TN_OK) {
        vertex->backend = placement->backend;
        vertex->origin = (uint32_t)(placement - program->placements);
        tn_dag_push(&program->dag, &program->dag.vertices, vertex);
        const tn_cost_extension* cost = &backend->module->cost;
        return cost->estimate ? cost->estimate(backend->device, &vertex->node) : -1;
    }
    placement->info.lowered = true;
    double total = 0;
    for (uint32_t i = 0; i < vertex->lowering.count; i++) {
        const double part = expand(program, placement, vertex->lowering.items[i]);
        total = part >= 0 && total >= 0 ? total + part : -1;
    }
    return total;
}

void tn_place(tn_program* program) {
    const tn_lineup* lineup = program->lineup;
    tn_dag* dag = &program->dag;
    for (uint32_t at = 0; at < program->placement_count; at++) {
        tn_placement* placement = &program->placements[at];
        uint32_t first = 0;
        while (first < lineup->count && placement->verdicts[first].reason) first++;
        assign(lineup, placement, first);
    }
    tn_message nodes;
    const uint32_t unplaced = list_nodes(program, is_unplaced, &nodes);
    if (unplaced) {
        tn_build_fail(&dag->builder, TN_UNSUPPORTED, "no backend takes %u of the %u nodes%s:%s",
                      unplaced, program->placement_count,
                      lineup->strict ? ", and strict placement allows no fallback" : "",
                      nodes.text);
        return;
    }
    dag->vertices = (tn_list){0};
    for (uint32_t at = 0; at < program->placement_count; at++) {
        tn_placement* placement = &program->placements[at];
        placement->info.lowered = false;
        placement->info.estimated_ns = expand(program, placement, placement->vertex);
    }
    if (tn_dag_ok(dag)) tn_dag_tidy(dag);
}
