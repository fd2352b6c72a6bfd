#include "compile/solver.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"

#define ON_HOST (UINT32_C(1) << 31)
enum { LONGEST_RUN = 16 };

bool tn_solver_init(tn_solver* s, const tn_problem* problem, tn_region* region) {
    const size_t nodes = (size_t)problem->node_count + 1;
    const size_t pairs = nodes * problem->backend_count;
    *s = (tn_solver){
        .problem = *problem,
        .present = tn_region_allocate(region, problem->flow_count * sizeof *s->present),
        .levels = tn_region_allocate(region, nodes * sizeof *s->levels),
        .level_users = tn_region_allocate(region, nodes * sizeof *s->level_users),
        .balances = tn_region_allocate(region, pairs * sizeof *s->balances),
        .crossing_bytes = tn_region_allocate(region, nodes * sizeof *s->crossing_bytes),
        .trail = tn_region_allocate(region, pairs),
        .trial = tn_region_allocate(region, nodes),
        .before = tn_region_allocate(region, nodes),
    };
    return s->present && s->levels && s->level_users && s->balances && s->crossing_bytes &&
           s->trail && s->trial && s->before;
}

static double node_cost(const tn_problem* p, uint32_t node, uint32_t backend) {
    return p->costs[(size_t)node * p->backend_count + backend];
}

/// The running account of the partition that `node` is in.
static double* balance_of(const tn_solver* s, const uint8_t* choices, uint32_t node) {
    return &s->balances[(size_t)s->levels[node] * s->problem.backend_count + choices[node]];
}

/// Books a transfer of a flow by the backend of `node` to that node's partition.
static double charge(const tn_solver* s, const uint8_t* choices, uint32_t node,
                     const tn_flow* flow) {
    const double ns = tn_transfer_ns(&s->problem.overheads[choices[node]], flow->bytes);
    *balance_of(s, choices, node) += ns;
    return ns;
}

/// The transfer from or to the application's device buffer, if the flow has one.
static double buffer_transfer(const tn_problem* p, const tn_flow* flow) {
    return flow->space ? tn_transfer_ns(&p->overheads[flow->space - 1], flow->bytes) : 0;
}

static double bring_to_host(const tn_solver* s, const uint8_t* choices, uint32_t index) {
    const tn_flow* flow = &s->problem.flows[index];
    if (s->present[index] & ON_HOST) return 0;
    s->present[index] |= ON_HOST;
    if (flow->producer == TN_NO_PRODUCER) return buffer_transfer(&s->problem, flow);
    return charge(s, choices, flow->producer, flow);
}

/// 1 + the backend that has the flow first; 0 for an input on the host.
static uint32_t source_of(const tn_flow* flow, const uint8_t* choices) {
    return flow->producer == TN_NO_PRODUCER ? flow->space : choices[flow->producer] + 1U;
}

static double fetch_inputs(const tn_solver* s, const uint8_t* choices, uint32_t node) {
    const tn_problem* p = &s->problem;
    const uint32_t bit = UINT32_C(1) << choices[node];
    double ns = 0;
    for (uint32_t read = p->first_read[node]; read < p->first_read[node + 1]; read++) {
        const uint32_t index = p->reads[read];
        const tn_flow* flow = &p->flows[index];
        if (source_of(flow, choices) == choices[node] + 1U || (s->present[index] & bit)) continue;
        s->present[index] |= bit;
        ns += bring_to_host(s, choices, index) + charge(s, choices, node, flow);
    }
    return ns;
}

static uint32_t level_of(const tn_solver* s, const uint8_t* choices, uint32_t node) {
    const tn_problem* p = &s->problem;
    uint32_t level = 0;
    for (uint32_t read = p->first_read[node]; read < p->first_read[node + 1]; read++) {
        const uint32_t producer = p->flows[p->reads[read]].producer;
        if (producer == TN_NO_PRODUCER) continue;
        const uint32_t through = s->levels[producer] + (choices[producer] != choices[node]);
        if (through > level) level = through;
    }
    return level;
}

/// Partitions run by level and then by backend, and neighbours of one backend merge.
static double partition_starts(const tn_solver* s, uint32_t level_count) {
    const tn_problem* p = &s->problem;
    double ns = 0;
    uint32_t running = p->backend_count;
    for (uint32_t level = 0; level < level_count; level++) {
        for (uint32_t backend = 0; backend < p->backend_count; backend++) {
            if (!(s->level_users[level] >> backend & 1) || backend == running) continue;
            running = backend;
            ns += p->overheads[backend].partition_ns;
            s->balances[(size_t)level * p->backend_count + backend] +=
                p->overheads[backend].partition_ns;
        }
    }
    return ns;
}

/// It leaves the levels, and each partition's overheads in `balances`.
double tn_solver_cost(tn_solver* s, const uint8_t* choices) {
    const tn_problem* p = &s->problem;
    memset(s->present, 0, p->flow_count * sizeof *s->present);
    double ns = 0;
    uint32_t level_count = 0;
    for (uint32_t node = 0; node < p->node_count; node++) {
        const uint32_t level = s->levels[node] = level_of(s, choices, node);
        if (level == level_count) {
            s->level_users[level_count++] = 0;
            memset(&s->balances[(size_t)level * p->backend_count], 0,
                   p->backend_count * sizeof(double));
        }
        s->level_users[level] |= UINT32_C(1) << choices[node];
        ns += node_cost(p, node, choices[node]) + fetch_inputs(s, choices, node);
    }
    for (uint32_t i = 0; i < p->flow_count; i++) {
        const tn_flow* flow = &p->flows[i];
        if (flow->is_output && source_of(flow, choices) != flow->space)
            ns += bring_to_host(s, choices, i) + buffer_transfer(p, flow);
    }
    return ns + partition_starts(s, level_count);
}

static bool is_free_to_reach(const tn_overheads* overheads) {
    return overheads->partition_ns == 0 && tn_transfer_ns(overheads, 1) == 0;
}

/// The node's cheapest backend, of all or of those that are free to reach; `backend_count` if none.
static uint32_t cheapest(const tn_problem* p, uint32_t node, bool free_only) {
    uint32_t best = p->backend_count;
    double least = INFINITY;
    for (uint32_t backend = 0; backend < p->backend_count; backend++) {
        if (free_only && !is_free_to_reach(&p->overheads[backend])) continue;
        if (node_cost(p, node, backend) >= least) continue;
        least = node_cost(p, node, backend);
        best = backend;
    }
    return best;
}

/// Of the backends that are free to reach, only the cheapest is worth a try.
static bool is_candidate(const tn_problem* p, uint32_t node, uint32_t backend) {
    if (is_free_to_reach(&p->overheads[backend])) return backend == cheapest(p, node, true);
    return isfinite(node_cost(p, node, backend));
}

static uint32_t next_candidate(const tn_problem* p, uint32_t node, uint32_t from) {
    while (from < p->backend_count && !is_candidate(p, node, from)) from++;
    return from;
}

typedef struct search {
    tn_solver* solver;
    uint8_t* best;
    double least;
} search;

/// Keeps the solver's `trial` if it is the best so far, and returns its cost.
static double consider(search* state) {
    const double cost = tn_solver_cost(state->solver, state->solver->trial);
    if (cost < state->least) {
        state->least = cost;
        memcpy(state->best, state->solver->trial, state->solver->problem.node_count);
    }
    return cost;
}

static void try_all(search* state) {
    const tn_problem* p = &state->solver->problem;
    uint8_t* trial = state->solver->trial;
    for (uint32_t node = 0; node < p->node_count; node++)
        trial[node] = (uint8_t)next_candidate(p, node, 0);
    for (uint32_t node = 0; node < p->node_count;) {
        consider(state);
        for (node = 0; node < p->node_count; node++) {
            trial[node] = (uint8_t)next_candidate(p, node, trial[node] + 1U);
            if (trial[node] < p->backend_count) break;
            trial[node] = (uint8_t)next_candidate(p, node, 0);
        }
    }
}

/// Moves to the host each partition that costs more to reach than it saves, for a few rounds.
static void consider_without_islands(search* state) {
    enum { ROUNDS = 4 };
    tn_solver* s = state->solver;
    const tn_problem* p = &s->problem;
    consider(state);
    for (int round = 0; round < ROUNDS; round++) {
        memcpy(s->before, s->trial, p->node_count);
        for (uint32_t node = 0; node < p->node_count; node++) {
            const uint32_t host = cheapest(p, node, true);
            const double there = host < p->backend_count ? node_cost(p, node, host) : INFINITY;
            *balance_of(s, s->before, node) -= there - node_cost(p, node, s->before[node]);
        }
        for (uint32_t node = 0; node < p->node_count; node++) {
            if (*balance_of(s, s->before, node) > 0)
                s->trial[node] = (uint8_t)cheapest(p, node, true);
        }
        if (memcmp(s->before, s->trial, p->node_count) == 0) return;
        consider(state);
    }
}

static void measure_cuts(tn_solver* s) {
    const tn_problem* p = &s->problem;
    uint32_t* last_reader = memset(s->present, 0, p->flow_count * sizeof *s->present);
    memset(s->crossing_bytes, 0, (p->node_count + 1) * sizeof(double));
    for (uint32_t node = 0; node < p->node_count; node++) {
        for (uint32_t read = p->first_read[node]; read < p->first_read[node + 1]; read++) {
            last_reader[p->reads[read]] = node + 1;
        }
    }
    for (uint32_t i = 0; i < p->flow_count; i++) {
        const uint32_t first = p->flows[i].producer + 1;  // 0 for an input.
        if (last_reader[i] <= first) continue;
        s->crossing_bytes[first] += p->flows[i].bytes;
        s->crossing_bytes[last_reader[i]] -= p->flows[i].bytes;
    }
    for (uint32_t node = 1; node < p->node_count; node++)
        s->crossing_bytes[node] += s->crossing_bytes[node - 1];
}

/// The best placement if the nodes were a chain, in which a change of backend moves all that is
/// alive.
static void solve_as_chain(tn_solver* s) {
    const tn_problem* p = &s->problem;
    const uint32_t count = p->backend_count;
    measure_cuts(s);
    double so_far[32] = {0};
    for (uint32_t node = 0; node < p->node_count; node++) {
        const double bytes = s->crossing_bytes[node];
        double next[32];
        for (uint32_t to = 0; to < count; to++) {
            const double entry =
                p->overheads[to].partition_ns + tn_transfer_ns(&p->overheads[to], bytes);
            uint32_t best = to;
            next[to] = node ? so_far[to] : entry;
            for (uint32_t from = 0; from < count && node; from++) {
                const double through =
                    so_far[from] + tn_transfer_ns(&p->overheads[from], bytes) + entry;
                if (through >= next[to]) continue;
                next[to] = through;
                best = from;
            }
            next[to] += node_cost(p, node, to);
            s->trail[(size_t)node * count + to] = (uint8_t)best;
        }
        memcpy(so_far, next, count * sizeof(double));
    }
    uint32_t last = 0;
    for (uint32_t backend = 1; backend < count; backend++) {
        if (so_far[backend] < so_far[last]) last = backend;
    }
    for (uint32_t node = p->node_count; node-- > 0; last = s->trail[(size_t)node * count + last]) {
        s->trial[node] = (uint8_t)last;
    }
}

/// Tries moving each run of up to `longest` nodes to each backend. False if none was better.
static bool polish(search* state, uint32_t longest, double* effort) {
    const tn_problem* p = &state->solver->problem;
    uint8_t* trial = state->solver->trial;
    const double before = state->least;
    for (uint32_t first = 0; first < p->node_count; first++) {
        if (*effort <= 0) break;
        for (uint32_t backend = 0; backend < p->backend_count; backend++) {
            if (backend == state->best[first] || !is_candidate(p, first, backend)) continue;
            memcpy(trial, state->best, p->node_count);
            for (uint32_t node = first; node < p->node_count && node < first + longest; node++) {
                if (trial[node] == backend || !is_candidate(p, node, backend)) continue;
                trial[node] = (uint8_t)backend;
                consider(state);
                *effort -= p->node_count;
            }
        }
    }
    return state->least < before;
}

/// Leaves a local minimum: moves most of a run of nodes, together or apart, and polishes from
/// there. The choices are a hash of `round`, so that a model always gets the same plan.
static void kick(search* state, uint32_t round, double* effort) {
    tn_solver* s = state->solver;
    const tn_problem* p = &s->problem;
    const uint32_t first = (uint32_t)((tn_hash_word(1, round) >> 32) * p->node_count >> 32);
    memcpy(s->trial, state->best, p->node_count);
    for (uint32_t i = 0; i < LONGEST_RUN && i < p->node_count; i++) {
        const uint32_t node = (first + i) % p->node_count;
        const uint32_t luck = (uint32_t)(tn_hash_word(round + 2, i) >> 32);
        const uint32_t backend = (round % 2 ? luck / 8 : round / 2) % p->backend_count;
        if (luck % 8 < 5 && is_candidate(p, node, backend)) s->trial[node] = (uint8_t)backend;
    }
    search local = {s, s->before, INFINITY};
    consider(&local);
    while (polish(&local, 1, effort)) {
    }
    memcpy(s->trial, local.best, p->node_count);
    consider(state);
}

static void refine(search* state, double effort) {
    enum { KICKS = 256 };
    while (polish(state, 1, &effort) || polish(state, LONGEST_RUN, &effort)) {
    }
    for (uint32_t round = 0; round < KICKS && effort > 0; round++) kick(state, round, &effort);
}

void tn_solver_solve(tn_solver* s, tn_effort effort, uint8_t* choices) {
    const tn_problem* p = &s->problem;
    search state = {s, choices, INFINITY};
    double placements = 1;
    for (uint32_t node = 0; node < p->node_count; node++) {
        uint32_t candidates = 0;
        for (uint32_t b = 0; b < p->backend_count; b++) candidates += is_candidate(p, node, b);
        placements *= candidates;
        choices[node] = (uint8_t)cheapest(p, node, false);
    }
    if (placements == 1) return;
    if (placements * p->node_count <= effort.enumerating) {
        try_all(&state);
        return;
    }
    memcpy(s->trial, choices, p->node_count);
    consider_without_islands(&state);
    solve_as_chain(s);
    consider_without_islands(&state);
    for (uint32_t backend = 0; backend < p->backend_count; backend++) {
        for (uint32_t node = 0; node < p->node_count; node++) {
            const uint32_t host = cheapest(p, node, true);
            const uint32_t other = host < p->backend_count ? host : cheapest(p, node, false);
            s->trial[node] = (uint8_t)(isfinite(node_cost(p, node, backend)) ? backend : other);
        }
        consider_without_islands(&state);
    }
    refine(&state, effort.polishing);
}
