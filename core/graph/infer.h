/// Applying a node's shape rule, which is the op's own or a plugin's.
#ifndef TENON_CORE_GRAPH_INFER_H
#define TENON_CORE_GRAPH_INFER_H

#include "graph/dag.h"

/// Completes and checks the outputs of `node`, which has only numbers. `stated` are the outputs as
/// the builder's caller gave them; it, and its entries, may be NULL.
tn_status tn_infer_node(const tn_dag* dag, const tn_node* node, const tn_tensor* const* stated,
                        tn_message* why);

#endif
