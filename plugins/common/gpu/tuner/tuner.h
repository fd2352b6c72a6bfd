/// Picking each job's algorithm, tile and local sizes: from the user's tuning file, the shipped
/// one, or by measuring.
#ifndef TENON_GPU_TUNER_H
#define TENON_GPU_TUNER_H

#include "tuner/varying.h"

tn_status gpu_tuner_open(gpu_device* device, tn_message* why);
/// Also for a device whose tuner failed to open, or never did.
void gpu_tuner_close(gpu_device* device);

/// Writes and compiles the best recipe known for `job`. If the host asks for tuning and none is
/// known, it measures first. After a failure there is nothing to release. `history` is NULL for a
/// new workload, and otherwise that of one whose sizes have changed.
tn_status gpu_tuner_recipe(gpu_device* device, const gpu_job* job, gpu_history* history,
                           gpu_recipe* out_recipe, tn_message* why);

extern const tn_tuning_extension gpu_tuning_extension;

#endif
