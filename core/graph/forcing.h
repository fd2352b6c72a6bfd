/// Making a value constant because the source needs its elements.
#ifndef TENON_CORE_FORCING_H
#define TENON_CORE_FORCING_H

#include "graph/dag.h"

/// Such an op needs no input's value, and is lowered to a constant.
static inline bool tn_reads_only_shapes(const tn_vertex* vertex) {
    return vertex->node.op == TN_OP_SHAPE || vertex->node.op == TN_OP_RANK;
}

/// Folds all that `value` depends on, after specialising the graph to the inputs among that. Where
/// it cannot, the graph fails with the reason.
void tn_force_constant(tn_dag* dag, tn_value* value);

/// Gives `value` its elements as sizes, if arithmetic leads to it from short integer inputs, whose
/// elements become symbols. Otherwise it stays as it is.
void tn_trace_sizes(tn_dag* dag, tn_value* value);

#endif
