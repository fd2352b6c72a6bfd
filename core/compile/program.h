/// A program: a specialisation at one set of sizes, planned down to steps and memory offsets. It
/// changes only when its one user resizes it. The stages record their errors in the program's
/// graph.
#ifndef TENON_CORE_PROGRAM_H
#define TENON_CORE_PROGRAM_H

#include <tenon/plan.h>

#include "compile/solver.h"
#include "compile/specialisation.h"
#include "device/failures.h"
#include "graph/instantiate.h"
#include "memory/arena.h"

/// A node of the rewritten graph, and where it goes.
typedef struct tn_placement {
    tn_plan_node info;
    tn_vertex* vertex;
    tn_verdict* verdicts;  ///< One for each backend of the backend set.
    uint32_t backend;
    /// Bit i: backend i has no estimate, and has not been shown to beat another that takes the
    /// node.
    uint32_t unproven;
    double host_ns;  ///< The core's own estimate.
} tn_placement;

static inline bool tn_awaits_rating(const tn_placement* placement, uint32_t index) {
    return (placement->unproven >> index & 1) && !placement->info.pinned;
}

/// What in a program depends on symbols. See "compile/resize.h".
typedef struct tn_varying {
    int64_t* symbol_values;  ///< Those that the program has now, in the order of the table.
    tn_size_uses uses;
    tn_list lowered;  ///< The vertices that run as their lowerings; until then, all of them.
    tn_list slots;
    tn_list steps;           ///< Those whose workloads run.
    uint64_t fixed_symbols;  ///< A change of these needs another program.
    bool has_choice;         ///< Other sizes might be placed otherwise.
    bool is_costly;          ///< A resize allocates, or is the work of a device's driver.
} tn_varying;

typedef struct tn_program {
    tn_dag dag;
    tn_request request;
    tn_backend_set* backend_set;
    tn_specialisation* specialisation;
    uint32_t graph_holds;  ///< Its own, and one for each cached workload that it made.
    bool is_cached;
    uint32_t references;       ///< Guarded by the compiled model's lock.
    struct tn_program* older;  ///< The next in that model's cache; guarded likewise.
    uint32_t avoided;          ///< It serves the contexts that have this mask of failed backends.
    uint32_t unrated;          ///< The backends that need a rating for it, and have none.
    bool pin_failed;           ///< The graph's error is that a pin does not hold.
    bool is_spoilt;            ///< A resize has failed halfway.
    bool is_described;         ///< `plan` shows its sizes as they are.
    uint32_t used_backends;
    tn_leases leases;
    tn_leases workload_leases;
    tn_id_set signatures;
    uint32_t placement_count;
    tn_placement* placements;
    tn_list units;  ///< The compute steps, in order.
    tn_list steps;  ///< All steps, in order.
    tn_list slots;
    tn_slot** buffer_slots;  ///< As `request.spaces`: those of the application's device buffers.
    tn_list fallbacks;       ///< See `tn_list_fallbacks`.
    tn_varying varying;
    tn_arenas arenas;
    size_t arena_bytes[TN_SPACE_COUNT];
    tn_plan plan;
} tn_program;

/// Externals are numbered: the inputs, the states as they are, the outputs, the states to come.
static inline uint32_t tn_external_count(const tn_dag* dag) {
    return tn_dag_source_count(dag) + tn_dag_result_count(dag);
}

/// The inputs, then the outputs.
static inline tn_value* tn_dag_operand(const tn_dag* dag, uint32_t index) {
    return index < dag->input_count ? dag->inputs[index] : dag->outputs[index - dag->input_count];
}

static inline tn_backend* tn_step_backend(const tn_program* program, const tn_step* step) {
    return program->backend_set->backends[step->backend];
}

/// Plans the request's specialisation, after building one if it has none or that will not do.
tn_status tn_program_create(tn_backend_set* backend_set, const tn_request* request,
                            tn_program** out_program, tn_message* why);
void tn_program_destroy(tn_program* program);
/// Takes one from `graph_holds`, and frees the graph and its packed weights with the last.
void tn_program_drop_graph(tn_program* program);

/// Whether the program is to do without the mask of backends `avoided`, and for these buffers.
static inline bool tn_program_serves(const tn_program* program, uint32_t avoided,
                                     const tn_buffer_spaces* spaces) {
    return program->avoided == avoided && program->request.spaces.key == spaces->key;
}

/// Whether it serves them, and is for these shapes, and for these values where they decide one.
bool tn_program_fits(const tn_program* program, const tn_tensor* inputs,
                     const tn_buffer_spaces* spaces, const tn_failures* failures);

/// Whether `backend` takes `node` as it stands. A backend that fails to answer is an error.
bool tn_ask_backend(tn_dag* dag, const tn_backend* backend, const tn_node* node, tn_message* why);
/// Whether it takes the vertex or all of its lowering.
bool tn_backend_can_run(tn_dag* dag, const tn_backend* backend, tn_vertex* vertex);
/// The least estimate of the open backends that can run the vertex; infinite if there is none.
double tn_fastest_open_ns(tn_program* program, tn_vertex* vertex);

// The stages, in order.

/// Opens the deferred backends whose start the graph could repay.
void tn_start_backends(tn_program* program);
/// Asks every backend about every node.
void tn_gather_verdicts(tn_program* program);
/// Numbers the nodes that share a name, and marks those that are pinned.
void tn_apply_pins(tn_program* program);
/// Lets backends without estimates have the ops that they are known to be faster on.
void tn_apply_ratings(tn_program* program);
/// A rating without shares, for the nodes on which backend `index` is unproven.
tn_rating tn_rating_subject(const tn_program* program, uint32_t index);
/// Gives each node a backend, and makes the graph's vertices those that will run: lowered where
/// need be. It may be repeated after `tn_placement_reject`.
void tn_place(tn_program* program);
void tn_placement_reject(tn_program* program, const tn_vertex* vertex, const char* reason);
/// Whether measuring times the node on backend `index`. The reference backend is slow, and is timed
/// only where it is estimated to be the best that the host has.
bool tn_is_on_trial(const tn_program* program, const tn_placement* placement, uint32_t index);
/// Part of `tn_place`: estimates the placement, after replacing it with the fastest if `optimise`.
void tn_cost_placement(tn_program* program, bool optimise);
/// Sorts the vertices into partitions and groups, as `units`. False if a backend rejected nodes.
bool tn_partition(tn_program* program);
/// Tells the application's log about nodes that did not get the backend that was wanted.
void tn_report_fallbacks(const tn_program* program);
/// Fills `fallbacks`: the backends in `failures` but not in the mask `known`, which failed to
/// compile this program, and those that declined nodes. Fails with `TN_NO_MEMORY`.
tn_status tn_list_fallbacks(tn_program* program, const tn_failures* failures, uint32_t known);
/// Sets the layout of each tensor that only passes between the workloads of one backend.
void tn_choose_layouts(tn_program* program);
/// Calls the factories, and finds a home for each constant that a workload reads when it runs.
void tn_create_workloads(tn_program* program);
/// Makes `steps`: the units, with copies, transfers and syncs around them, and all their slots.
void tn_route(tn_program* program);
/// Completes `plan`.
void tn_describe(tn_program* program);
/// Brings `plan` up to date after a resize.
void tn_describe_sizes(tn_program* program);

/// Calls the workload's `resize`, and asks what it needs now.
tn_status tn_resize_workload(tn_program* program, tn_step* step, tn_message* why);

/// What a tensor with a layout takes; 0 if its backend's answer is out of range.
size_t tn_layout_bytes(const tn_program* program, const tn_tensor* tensor);

/// A slot for `tensor`, or for scratch if that is NULL. NULL on failure.
tn_slot* tn_new_slot(tn_program* program, const tn_tensor* tensor, tn_slot_kind kind,
                     uint32_t space);

/// The slot of a constant, for `backend`; for the core itself if that is NULL.
tn_slot* tn_constant_slot(tn_program* program, tn_value* value, const tn_backend* backend,
                          const tn_requirements* needs);

/// Writes the graph of step `index`, with its constants computed again where they were dropped.
tn_status tn_program_serialise_step(tn_program* program, uint32_t index, tn_writer* writer,
                                    tn_message* why);

/// A workload that transfers `tensor`.
bool tn_create_transfer(tn_program* program, const tn_backend* backend, tn_transfer kind,
                        const tn_tensor* tensor, tn_work* out_work);

#endif
