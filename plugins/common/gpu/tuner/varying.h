/// The recipes of a workload whose sizes change. Its first resize builds all the kernels that it
/// will need: those that fit the sizes of that moment, and general ones. Later sizes get fitted
/// kernels where the device has them, and the general ones otherwise.
///
/// Several plans may each have a workload for one node. The first to be resized sets a precedent,
/// which the others follow, so that they build nothing.
#ifndef TENON_GPU_TUNER_VARYING_H
#define TENON_GPU_TUNER_VARYING_H

#include "op.h"

/// The operands that an algorithm is chosen by: two inputs, and the output.
enum { GPU_TELLING_OPERANDS = 3 };

/// What a workload remembers from one size to the next.
typedef struct gpu_history {
    int64_t first_dims[GPU_TELLING_OPERANDS][TN_MAX_RANK];
    bool is_prepared;  ///< The general kernels for `choice` are built.
    /// One for all sizes, so that no new size packs the weights again.
    gpu_choice choice;
} gpu_history;

/// The history of a new workload.
gpu_history gpu_history_of(const gpu_job* job);

/// Writes and compiles the recipe for the job's present sizes. After a failure there is nothing to
/// release.
tn_status gpu_varying_recipe(gpu_device* device, const gpu_job* job, gpu_history* history,
                             gpu_recipe* out_recipe, tn_message* why);

/// For a device that closes.
void gpu_forget_precedents(gpu_device* device);

#endif
