/// A workload is a compiled recipe. For new sizes, its op writes the recipe again.
#ifndef TENON_GPU_WORKLOAD_H
#define TENON_GPU_WORKLOAD_H

#include "op.h"

/// The job is copied. A node that stands alone needs no graph, and a group around an attention node
/// nothing else.
tn_status gpu_workload_create(gpu_device* device, const gpu_job* job, tn_workload** out_workload,
                              tn_message* why);

/// Makes the workload of `graph` through `gpu_workload_create`.
typedef tn_status (*gpu_factory)(gpu_device* device, const tn_graph* graph,
                                 tn_workload** out_workload, tn_message* why);

/// Calls `factory` with the core's graph, in which each tensor has the type that it is stored in.
tn_status gpu_create_as_stored(gpu_device* device, const tn_graph* graph, gpu_factory factory,
                               tn_workload** out_workload, tn_message* why);

#endif
