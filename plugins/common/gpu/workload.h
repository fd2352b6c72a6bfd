/// A workload is a compiled recipe.
#ifndef TENON_GPU_WORKLOAD_H
#define TENON_GPU_WORKLOAD_H

#include "op.h"

tn_status gpu_workload_create(gpu_device* device, const gpu_job* job, tn_workload** out_workload,
                              tn_message* why);

#endif
