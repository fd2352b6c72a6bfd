/// A workload is a compiled recipe. For new sizes, its op writes the recipe again.
#ifndef TENON_GPU_WORKLOAD_H
#define TENON_GPU_WORKLOAD_H

#include "op.h"

/// The job is copied. Without a chain it needs no graph.
tn_status gpu_workload_create(gpu_device* device, const gpu_job* job, tn_workload** out_workload,
                              tn_message* why);

#endif
