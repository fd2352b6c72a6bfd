/// The passes over a graph, in their order.
#ifndef TENON_CORE_OPTIMISE_H
#define TENON_CORE_OPTIMISE_H

#include "graph/patterns/pattern.h"

/// Runs all the rewrites.
void tn_dag_optimise(tn_dag* dag, const tn_pattern_filter* filter);

#endif
