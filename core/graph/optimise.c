#include "graph/optimise.h"

#include "graph/patterns/search.h"
#include "graph/rewrite.h"

/// Only after sinking, which needs to see these as transpositions.
static bool reshape_unit_transposes(tn_dag* dag, tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    if (node->op != TN_OP_TRANSPOSE) return false;
    if (!tn_moves_only_unit_axes(node->inputs[0], node->transpose->axes)) return false;
    const tn_tensor* y = node->outputs[0];
    const tn_shape_desc shape = tn_shape_desc_of(y->rank, y->dims);
    const tn_node reshape = tn_node_of(TN_OP_RESHAPE, &shape, 1, node->inputs);
    return tn_replace_output(vertex, 0, tn_build_node(&dag->builder, &reshape, y));
}

void tn_dag_optimise(tn_dag* dag, const tn_pattern_filter* filter) {
    tn_dag_rewrite(dag, tn_rule_simplify);
    // A transposition that sank through a spelt-out norm would take it off the trailing axes, and
    // one that sank into an interleaved rotary embedding would stop half way.
    tn_recognise_before_sinking(dag, filter);
    tn_dag_rewrite(dag, tn_rule_sink_transposes);
    tn_dag_rewrite(dag, reshape_unit_transposes);
    tn_dag_rewrite(dag, tn_rule_simplify);
    tn_dag_rewrite(dag, tn_rule_fold_affine);
    tn_dag_rewrite(dag, tn_rule_fuse_clamp);
    tn_recognise_patterns(dag, filter);
    // The reshapes around a composite may undo those that were there.
    tn_dag_rewrite(dag, tn_rule_simplify);
    if (dag->sizes.symbols.count) tn_merge_duplicates(dag);
}
