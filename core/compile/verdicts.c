/// Asking every backend whether it can run each node, directly or lowered, and how fast.
#include <math.h>

#include "compile/estimates.h"
#include "compile/program.h"
#include "graph/lower.h"

/// Real lowerings are five or six deep; this only stops one that would not end.
enum { DEEPEST_LOWERING = 24 };

static bool is_host(const tn_backend* backend) {
    return backend->module->plugin.flags & (TN_BACKEND_HOST_CPU | TN_BACKEND_REFERENCE);
}

/// NaN for a backend that has no estimate, and that the core's are not meant for.
static double estimate(const tn_backend* backend, const tn_node* node) {
    const tn_module* module = backend->module;
    const double own = module->cost.estimate ? module->cost.estimate(backend->device, node) : -1;
    if (own >= 0 && isfinite(own)) return own;
    const uint32_t threads = backend->host.host.thread_count;
    if (module->plugin.flags & TN_BACKEND_REFERENCE) return tn_reference_estimate(node, threads);
    return is_host(backend) && !backend->needs_rating ? tn_host_estimate(node, threads) : NAN;
}

bool tn_ask_backend(tn_dag* dag, const tn_backend* backend, const tn_node* node, tn_message* why) {
    const tn_status status = tn_backend_supports(backend, node, why);
    if (status == TN_DEVICE_ERROR || status == TN_IO_ERROR || status == TN_NO_MEMORY) {
        if (tn_dag_ok(dag)) tn_backend_blame(backend, status, "cannot say what it supports", why);
        tn_dag_check(dag, status, why);
    }
    return status == TN_OK;
}

typedef struct inquiry {
    tn_dag* dag;
    const char* const* failures;
    const tn_backend* backend;
    double ns;
    tn_message own;      ///< The reason against the node itself.
    tn_message deepest;  ///< The reason against the node at which lowering ended.
} inquiry;

static bool inquire(inquiry* q, tn_vertex* vertex, uint32_t depth) {
    if (tn_ask_backend(q->dag, q->backend, &vertex->node, depth ? &q->deepest : &q->own)) {
        q->ns += estimate(q->backend, &vertex->node);
        return true;
    }
    const tn_list* parts = tn_vertex_lowering(q->dag, vertex);
    if (parts->count == 0 || depth == DEEPEST_LOWERING) return false;
    for (uint32_t i = 0; i < parts->count; i++) {
        if (!inquire(q, parts->items[i], depth + 1)) return false;
    }
    return true;
}

/// Whether the backend can run the vertex or all of its lowering.
static bool can_run(inquiry* q, const tn_backend* backend, tn_vertex* vertex) {
    q->backend = backend;
    q->ns = 0;
    q->deepest.text[0] = '\0';
    return inquire(q, vertex, 0);
}

bool tn_backend_can_run(tn_dag* dag, const tn_backend* backend, tn_vertex* vertex) {
    inquiry q = {dag};
    return can_run(&q, backend, vertex);
}

/// Why backend `index` is not to be asked about any node; or NULL.
static const char* absence_of(const tn_program* program, uint32_t index) {
    if (program->request.failures[index]) return program->request.failures[index];
    const tn_backend* backend = program->backend_set->backends[index];
    return backend->device ? NULL : backend->absence;
}

double tn_fastest_open_ns(tn_program* program, tn_vertex* vertex) {
    const tn_backend_set* backend_set = program->backend_set;
    inquiry q = {&program->dag};
    double ns = INFINITY;
    for (uint32_t i = 0; i < backend_set->count; i++) {
        const tn_backend* backend = backend_set->backends[i];
        if (!backend->device || program->request.failures[i] || !can_run(&q, backend, vertex))
            continue;
        const uint32_t threads = backend_set->shared.threads->count;
        ns = fmin(ns, isnan(q.ns) ? tn_host_estimate(&vertex->node, threads) : q.ns);
    }
    return ns;
}

static tn_verdict verdict_of(inquiry* q, const tn_backend* backend, const char* failure,
                             tn_vertex* vertex) {
    tn_verdict verdict = {sizeof verdict, tn_backend_id(backend), failure, -1};
    if (failure) return verdict;
    if (can_run(q, backend, vertex)) {
        verdict.estimated_ns = q->ns;
        return verdict;
    }
    if (q->deepest.text[0] && strcmp(q->own.text, q->deepest.text) != 0) {
        tn_message_append(&q->own, "; lowered: %s", q->deepest.text);
    }
    verdict.reason = tn_dag_text(q->dag, q->own.text);
    return verdict;
}

/// Negative if the node was not timed on backend `index`.
static double timing_of(const tn_program* program, uint32_t at, uint32_t index) {
    const tn_timings* timings = program->request.timings[index];
    const bool timed =
        timings && at < timings->node_count && !program->placements[at].verdicts[index].reason;
    return timed ? timings->node_ns[at] : -1;
}

/// A host backend that was not timed on the node is taken to overrun its estimate as much as one
/// that was. Otherwise a guess would beat a measurement.
static void apply_timings(const tn_program* program, uint32_t at) {
    const tn_backend_set* backend_set = program->backend_set;
    tn_verdict* verdicts = program->placements[at].verdicts;
    double overrun = 1;
    for (uint32_t i = 0; i < backend_set->count; i++) {
        const double ns = timing_of(program, at, i);
        if (ns < 0) continue;
        if (is_host(backend_set->backends[i]) && verdicts[i].estimated_ns > 0)
            overrun = fmax(overrun, ns / verdicts[i].estimated_ns);
        verdicts[i].estimated_ns = ns;
    }
    for (uint32_t i = 0; i < backend_set->count; i++) {
        if (is_host(backend_set->backends[i]) && !verdicts[i].reason &&
            timing_of(program, at, i) < 0)
            verdicts[i].estimated_ns *= overrun;
    }
}

/// A backend with no estimate or timing starts level with the fastest other one, and is unproven.
/// One that the user chose is taken to be twice as fast.
static void complete_estimates(const tn_program* program, uint32_t at) {
    const tn_backend_set* backend_set = program->backend_set;
    tn_placement* placement = &program->placements[at];
    placement->host_ns = tn_host_estimate(placement->info.node, backend_set->shared.threads->count);
    double rival_ns = NAN;
    for (uint32_t i = 0; i < backend_set->count; i++) {
        if (!placement->verdicts[i].reason)
            rival_ns = fmin(rival_ns, placement->verdicts[i].estimated_ns);
    }
    for (uint32_t i = 0; i < backend_set->count; i++) {
        tn_verdict* verdict = &placement->verdicts[i];
        if (!isnan(verdict->estimated_ns)) continue;
        const bool is_unproven = backend_set->backends[i]->needs_rating && !isnan(rival_ns);
        verdict->estimated_ns = is_unproven ? rival_ns : fmin(rival_ns, placement->host_ns) / 2;
        placement->unproven |= (uint32_t)is_unproven << i;
    }
}

/// Whether the first backend that has any use for `vertex` can run it only without its clamp.
static bool must_lose_clamp(inquiry* q, const tn_backend_set* backend_set, tn_vertex* vertex) {
    if (!vertex->node.has_clamp || vertex->node.op == TN_OP_CLAMP) return false;
    for (uint32_t i = 0; i < backend_set->count; i++) {
        if (q->failures[i]) continue;
        if (can_run(q, backend_set->backends[i], vertex)) return false;
        const tn_list* parts = &vertex->lowering;
        if (parts->count && can_run(q, backend_set->backends[i], parts->items[0])) return true;
    }
    return false;
}

/// Makes such clamps nodes of their own again, to be placed by themselves.
static void split_clamps(inquiry* q, const tn_backend_set* backend_set) {
    tn_dag* dag = q->dag;
    tn_list split = {0};
    for (uint32_t at = 0; at < dag->vertices.count; at++) {
        tn_vertex* vertex = dag->vertices.items[at];
        if (!must_lose_clamp(q, backend_set, vertex)) {
            tn_dag_push(dag, &split, vertex);
            continue;
        }
        vertex->runs_lowered = true;
        ((tn_vertex*)vertex->lowering.items[0])->absorbed = vertex->absorbed;
        for (uint32_t i = 0; i < vertex->lowering.count; i++) {
            tn_dag_push(dag, &split, vertex->lowering.items[i]);
        }
    }
    dag->vertices = split;
}

/// Why a backend is not offered a node whose shape follows a carried cache's length; or NULL.
static const char* growth_bar(const tn_program* program, uint32_t index, const tn_vertex* vertex) {
    const tn_backend_set* backend_set = program->backend_set;
    const tn_backend* backend = backend_set->backends[index];
    if (!(vertex->symbols & program->specialisation->dag.growing_symbols) || backend_set->strict ||
        backend_set->pins.count || backend->module->plugin.known_minor > 0 || is_host(backend)) {
        return NULL;
    }
    return "its shape changes in each run, and the backend takes only fixed ones";
}

void tn_gather_verdicts(tn_program* program) {
    tn_dag* dag = &program->dag;
    const tn_backend_set* backend_set = program->backend_set;
    const char* failures[TN_MOST_BACKENDS] = {0};
    for (uint32_t i = 0; i < backend_set->count; i++)
        failures[i] = tn_dag_text(dag, absence_of(program, i));
    // Without its text, a backend that has no device would be asked.
    if (!tn_dag_ok(dag)) return;
    inquiry q = {dag, failures};
    split_clamps(&q, backend_set);
    const size_t count = dag->vertices.count;
    program->placements = tn_dag_allocate(dag, count * sizeof *program->placements);
    tn_verdict* verdicts = tn_dag_allocate(dag, count * backend_set->count * sizeof *verdicts);
    const tn_verdict** pointers =
        tn_dag_allocate(dag, count * backend_set->count * sizeof *pointers);
    for (uint32_t at = 0; at < count && tn_dag_ok(dag); at++) {
        tn_vertex* vertex = dag->vertices.items[at];
        const tn_plan_node info = {.struct_size = sizeof info,
                                   .step = TN_NO_STEP,
                                   .node = &vertex->node,
                                   .verdict_count = backend_set->count,
                                   .verdicts = pointers,
                                   .absorbed_count = vertex->absorbed.count,
                                   .absorbed = (const char* const*)vertex->absorbed.items};
        program->placements[program->placement_count++] = (tn_placement){info, vertex, verdicts};
        for (uint32_t i = 0; i < backend_set->count; i++) {
            const char* bar = failures[i] ? failures[i] : growth_bar(program, i, vertex);
            *verdicts = verdict_of(&q, backend_set->backends[i], bar, vertex);
            *pointers++ = verdicts++;
        }
        apply_timings(program, at);
        complete_estimates(program, at);
    }
}
