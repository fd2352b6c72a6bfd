/// What folding a node counts against the limit, in operations of about a nanosecond. Unlike the
/// planner's estimates, these must hold for the worst shapes too.
#ifndef TENON_CORE_FOLDING_COST_H
#define TENON_CORE_FOLDING_COST_H

#include "graph/dag.h"

/// On the reference backend.
double tn_exact_folding_cost(const tn_vertex* vertex);

/// On a vectorised backend, for a node that only moves, converts or scales elements.
double tn_fast_folding_cost(const tn_vertex* vertex);

#endif
