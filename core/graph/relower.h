/// Giving the nodes of a lowering new sizes, in place.
#ifndef TENON_CORE_RELOWER_H
#define TENON_CORE_RELOWER_H

#include "graph/dag.h"

/// `vertex` has new sizes, and runs as its lowering. Lowers it again in `scratch`, and copies the
/// sizes from there. False, with the lowering spoilt, if more than sizes would have to change.
bool tn_relower(tn_dag* scratch, tn_vertex* vertex);

/// Whether a workload's `resize` may take a dimension from one size to the other.
static inline bool tn_may_resize(int64_t before, int64_t after) {
    return before == after || (before > 1 && after > 1);
}

#endif
