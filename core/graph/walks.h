/// Walks over a graph's vertices.
#ifndef TENON_CORE_WALKS_H
#define TENON_CORE_WALKS_H

#include "graph/dag.h"

/// Counts a use of `value` in the walk with `stamp`. The first one forgets those of other walks.
void tn_count_use(tn_value* value, uint32_t stamp);

/// Drops from `vertices` those that no debug node and no value with `stamp` depends on. Of the
/// rest, it counts what they read, and makes each the `producer` of its outputs.
void tn_prune_vertices(tn_list* vertices, uint32_t stamp);

/// Drops dead nodes, and sets the `producer` and `use_count` of all that is left.
void tn_dag_tidy(tn_dag* dag);

/// What a plugin sees of these vertices. Use counts must be current. NULL on failure.
const tn_graph* tn_dag_view(tn_dag* dag, tn_vertex* const* vertices, uint32_t count);

#endif
