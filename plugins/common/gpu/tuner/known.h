/// Applying what is known, without measuring. A row that cannot be used is passed over.
#ifndef TENON_GPU_TUNER_KNOWN_H
#define TENON_GPU_TUNER_KNOWN_H

#include "op.h"

/// The choice without a row for this very job: that of a row for its op, or the op's own.
gpu_choice gpu_default_choice(const gpu_device* device, const gpu_job* job);

/// Compiles `launch` with the local size that it has without a row for this very launch: that of a
/// row for its kernel, its author's, that of the row for all kernels, or the device's.
tn_status gpu_compile_default(gpu_device* device, gpu_launch* launch, tn_message* why);

/// Compiles each launch with the local size of its row, or else the default.
tn_status gpu_compile_known(gpu_recipe* recipe, tn_message* why);

/// Writes and compiles the recipe of the job's row, or else the default. After a failure there is
/// nothing to release.
tn_status gpu_known_recipe(gpu_device* device, const gpu_job* job, gpu_recipe* out_recipe,
                           tn_message* why);

#endif
