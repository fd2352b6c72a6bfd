/// Workloads by signature. A program takes over those that another has for the same nodes, so new
/// sizes make workloads only for the nodes that changed. One lasts while any program has it, and
/// keeps the graph that it was made from. One that takes new sizes belongs to its program alone.
#ifndef TENON_CORE_WORKLOAD_CACHE_H
#define TENON_CORE_WORKLOAD_CACHE_H

#include "compile/program.h"

/// Gives `step` the workload that another program has for it. If there is none, it returns false
/// and the key for `tn_share_workload`.
bool tn_find_workload(tn_program* program, tn_step* step, uint64_t* out_key);
/// Puts the new workload of `step` in the cache.
void tn_share_workload(tn_program* program, tn_step* step, uint64_t key);

#endif
