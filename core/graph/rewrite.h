/// Rewrites that suit every backend.
#ifndef TENON_CORE_REWRITE_H
#define TENON_CORE_REWRITE_H

#include "graph/dag.h"

/// Either returns false, or builds what stands in for `vertex` and replaces each of its outputs.
/// The vertex's inputs are already the rewritten ones.
typedef bool tn_rule(tn_dag* dag, tn_vertex* vertex);

/// Offers each vertex to `rule`, in order, and drops those that nothing needs afterwards.
void tn_dag_rewrite(tn_dag* dag, tn_rule* rule);

/// Makes all that reads output `index` of `vertex` read `replacement`. Returns true.
static inline bool tn_replace_output(tn_vertex* vertex, uint32_t index,
                                     const tn_tensor* replacement) {
    tn_value* output = tn_output_of(vertex, index);
    output->replacement = tn_value_of(replacement);
    output->replacement->tensor.use_count += output->tensor.use_count;
    return true;
}

/// The vertex with this op that computes `value` at run time, or NULL.
static inline tn_vertex* tn_produced_by(const tn_value* value, tn_op op) {
    tn_vertex* producer = tn_is_constant(&value->tensor) ? NULL : value->producer;
    return producer && producer->node.op == op ? producer : NULL;
}

/// Whether a transposition of `tensor` leaves its bytes as they are.
bool tn_moves_only_unit_axes(const tn_tensor* tensor, const int32_t* axes);

/// Drops nodes that do nothing, merges reshapes, recognises channel shuffles, rounds through i16 in
/// place of u16, and has a product read a tied table as it is.
tn_rule tn_rule_simplify;
/// Moves transpositions towards the outputs, where they meet their inverses and cancel.
tn_rule tn_rule_sink_transposes;
/// Folds batch norms and constant per-channel factors and offsets into weights and biases.
tn_rule tn_rule_fold_affine;
/// Makes a clamp part of the node before it.
tn_rule tn_rule_fuse_clamp;

/// Computes equal nodes once.
void tn_merge_duplicates(tn_dag* dag);

#endif
