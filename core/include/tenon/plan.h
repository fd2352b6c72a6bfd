/// The compute plan: where each node runs, and why. Thread: the context's.
#ifndef TENON_PLAN_H
#define TENON_PLAN_H

#include <tenon/context.h>

/// One backend's answer about a node.
typedef struct tn_verdict {
    uint32_t struct_size;
    const char* backend;
    const char* reason;   ///< Why it declined; NULL if it can run the node, directly or lowered.
    double estimated_ns;  ///< Negative if it declined.
} tn_verdict;

/// A node of the graph after the rewrites.
typedef struct tn_plan_node {
    uint32_t struct_size;
    uint32_t step;  ///< The last step that runs a part of it; `TN_NO_STEP` if none is needed.
    const tn_node* node;
    const char* backend;
    bool lowered;  ///< It runs as the simpler nodes that it was lowered to.
    /// The backends that the user named declined it; with none named, all but the reference one.
    bool fallback;
    double estimated_ns;  ///< On its backend, without transfers.
    uint32_t verdict_count;
    const tn_verdict* const* verdicts;  ///< Of each backend that was considered.
    bool pinned;
    uint32_t occurrence;  ///< How many nodes before it have its name. Pins go by both.
    uint32_t absorbed_count;
    const char* const* absorbed;  ///< The names of other source nodes that were merged into it.
    /// Since ABI 1.1. Which of a routine's graphs it is in, counting from 1; 0 without stages.
    uint32_t stage;
} tn_plan_node;
#define TN_NO_STEP UINT32_MAX

typedef int32_t tn_step_kind;
enum {
    TN_STEP_COMPUTE = 1,
    TN_STEP_VIEW = 2,  ///< Needs no work, as its operands are overlaid or its outputs are empty.
    TN_STEP_COPY = 3,  ///< Within host memory: to or from the caller's buffers.
    TN_STEP_UPLOAD = 4,
    TN_STEP_DOWNLOAD = 5,
    TN_STEP_UNMAP = 6,
    TN_STEP_MAP = 7,
    TN_STEP_SYNC = 8,
};

/// A workload, or a transfer that the planner inserted.
typedef struct tn_plan_step {
    uint32_t struct_size;
    tn_step_kind kind;
    uint32_t partition;
    const char* backend;    ///< NULL for a copy, which the core does.
    const char* name;       ///< The workload's name for itself, or else its op's.
    const tn_graph* graph;  ///< The nodes that it runs, none for a transfer, and its operands.
    /// Two for each multiply-add of a convolution or product; one for each element of other nodes.
    double operations;
} tn_plan_step;

/// The op that would help a backend most, of those that it declined.
typedef struct tn_missing_op {
    uint32_t struct_size;
    const char* backend;
    tn_op op;
    uint32_t node_count;
    double cost_ns;  ///< What those nodes take elsewhere, and the transfers and waits around them.
} tn_missing_op;

/// It belongs to the context, as does all that it points to.
typedef struct tn_plan {
    uint32_t struct_size;
    uint32_t node_count;
    uint32_t step_count;
    uint32_t partition_count;
    const tn_plan_node* const* nodes;
    const tn_plan_step* const* steps;  ///< In the order in which they run.
    size_t arena_bytes;     ///< Activations and scratch of one context, devices included.
    size_t transfer_bytes;  ///< Uploaded and downloaded in one run.
    double estimated_ns;    ///< Of one run: the nodes, the transfers, and starting each partition.
    uint32_t missing_op_count;
    const tn_missing_op* const* missing_ops;  ///< One for each backend that declined a node.
    uint32_t tensor_id_limit;                 ///< Every tensor's `id` is below this.
    uint32_t source_count;
    const tn_tensor* const* sources;         ///< The model's inputs, then its recurrent states.
    const tn_tensor* const* initial_states;  ///< For each state, a constant; NULL if it is carried.
    /// Since ABI 1.1. The tensors that steps read and the core computes from the inputs' shapes,
    /// with their data.
    uint32_t size_tensor_count;
    const tn_tensor* const* size_tensors;
    /// Since ABI 1.1. Of a model that `has_stages`, the plan of each graph that the run reached, as
    /// it was in its last turn. This plan has their nodes and steps one after another. Tensor ids
    /// and occurrences are each graph's own.
    uint32_t stage_count;
    const struct tn_plan* const* stages;
} tn_plan;

/// Specialises the model to the context's inputs without running it. An input that is not set has
/// its declared shape; `TN_NEEDS_INPUT` says that this is not enough. The plan is valid until the
/// context next runs or plans with other shapes or shape-deciding values, falls back after a
/// failure, or is released. It fails as `tn_compile` does. Since 1.1, `out_plan` may be NULL.
/// A model that `has_stages` is run, with its state left as it is, unless no input was set since
/// its last run. It needs its inputs' data, and its plan is valid until the next run.
TN_API tn_status tn_context_plan(tn_context* context, const tn_plan** out_plan, tn_message* why);

/// Writes what step `index` of the context's last plan or run computes, as `tn_graph_serialise`
/// does. Loaded again, it is a model whose inputs are those of the step's graph that are not
/// constant. Fails with `TN_INVALID` for a step without nodes.
TN_API tn_status tn_context_serialise_step(tn_context* context, uint32_t index, tn_writer* writer,
                                           tn_message* why);

#endif
