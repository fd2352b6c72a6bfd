/// Starting a graph.
#ifndef TENON_CORE_GRAPH_BUILDER_H
#define TENON_CORE_GRAPH_BUILDER_H

#include "graph/dag.h"

/// Has `source` build the graph for `inputs`. The caller has set `region.heap` and the members from
/// `runtime` to `lists_names`, and zeroed the rest. `constant_inputs` may be NULL.
void tn_dag_build(tn_dag* dag, tn_source* source, const tn_tensor* inputs,
                  const bool* constant_inputs);

/// Makes `dag`, which is zeroed, an empty graph of numbers that folds as `other` does.
void tn_dag_start_like(tn_dag* dag, const tn_dag* other);

#endif
