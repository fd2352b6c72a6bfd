/// Choosing a backend for every node so that the estimated time of a run is least.
#ifndef TENON_CORE_SOLVER_H
#define TENON_CORE_SOLVER_H

#include <tenon/plugin/cost.h>

#include "base/region.h"

#define TN_NO_PRODUCER UINT32_MAX

/// A tensor that is not constant.
typedef struct tn_flow {
    uint32_t producer;  ///< `TN_NO_PRODUCER` for an input.
    bool is_output;
    double bytes;
    /// Not 0: the application has this input, or wants this output, on backend `space - 1`.
    uint32_t space;
} tn_flow;

/// Nodes are in an order in which they can run. Each has at least one backend.
typedef struct tn_problem {
    uint32_t node_count;
    uint32_t backend_count;  ///< At most 31.
    uint32_t flow_count;
    const double* costs;  ///< Nanoseconds, by node and backend; infinite where it cannot run.
    const tn_overheads* overheads;  ///< By backend.
    const tn_flow* flows;
    const uint32_t*
        first_read;  ///< Node i reads the flows `reads[first_read[i]]` up to node i + 1's.
    const uint32_t* reads;
} tn_problem;

/// A problem with room to work on it.
typedef struct tn_solver {
    tn_problem problem;
    uint32_t* present;       ///< By flow: the backends that have it.
    uint32_t* levels;        ///< By node, as partitioning defines them.
    uint32_t* level_users;   ///< By level: the backends with a partition there.
    double* balances;        ///< By level and backend.
    double* crossing_bytes;  ///< By node: what is alive just before it.
    uint8_t* trail;          ///< By node and backend.
    uint8_t* trial;
    uint8_t* before;
} tn_solver;

/// False when memory runs out.
bool tn_solver_init(tn_solver* solver, const tn_problem* problem, tn_region* region);

/// The nodes' costs, each transfer that `choices` leads to, and the start of each partition.
double tn_solver_cost(tn_solver* solver, const uint8_t* choices);

/// In visits of a node.
typedef struct tn_effort {
    double enumerating;  ///< Every placement is tried if that takes no more.
    double polishing;    ///< Otherwise the work is linear in the problem's size, plus about this.
} tn_effort;

/// Fills `choices`.
void tn_solver_solve(tn_solver* solver, tn_effort effort, uint8_t* choices);

static inline double tn_transfer_ns(const tn_overheads* overheads, double bytes) {
    return overheads->transfer_ns + overheads->transfer_ns_per_byte * bytes;
}

#endif
