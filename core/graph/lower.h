/// Lowering a vertex, one level at a time.
#ifndef TENON_CORE_LOWER_H
#define TENON_CORE_LOWER_H

#include "graph/dag.h"

/// The simpler vertices that read the inputs of `vertex` and write its outputs; empty if there are
/// none. A fused clamp is split off first. The graph's own list of vertices does not change, but
/// its producers and use counts are stale until `tn_dag_tidy`.
const tn_list* tn_vertex_lowering(tn_dag* dag, tn_vertex* vertex);

#endif
