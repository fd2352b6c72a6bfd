/// Turning outputs that feed the next run into states, and caches into buffers that grow in place.
#ifndef TENON_CORE_GRAPH_CARRY_H
#define TENON_CORE_GRAPH_CARRY_H

#include "graph/dag.h"

/// `carried_inputs` has, for each output, the input that it feeds or -1. Those inputs and outputs
/// are left with only their shapes.
void tn_dag_carry(tn_dag* dag, const tn_source* source, const int32_t* carried_inputs);

#endif
