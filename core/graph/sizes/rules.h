/// Shape rules on symbolic sizes. The rules stay on numbers: each distinct use of one is kept in
/// the table of sizes, and runs again for new inputs. The layers of a model share their uses.
#ifndef TENON_CORE_SIZES_RULES_H
#define TENON_CORE_SIZES_RULES_H

#include "graph/dag.h"

/// As `tn_infer_node`, for a node with handles. A failure is recorded in the graph.
void tn_infer_symbolic(tn_dag* dag, const tn_node* node, const tn_tensor* const* stated);

/// Runs a rule's entry on the values of those before it, and sets its outputs' entries. False if it
/// fails, or does not give what was predicted.
bool tn_check_rule(const tn_dag* dag, const tn_size_entry* entry);

#endif
