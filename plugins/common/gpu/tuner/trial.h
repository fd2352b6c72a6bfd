/// A candidate's recipe. It owns its packed weights: the host would keep those of every loser for
/// as long as the model.
#ifndef TENON_GPU_TUNER_TRIAL_H
#define TENON_GPU_TUNER_TRIAL_H

#include "op.h"

/// Local sizes are searched for so many of a recipe's launches. Longer recipes repeat them band by
/// band, or copy thousands of small operands.
enum { GPU_MOST_TUNED_LAUNCHES = 32 };

/// Start from zero.
typedef struct gpu_trial {
    gpu_recipe recipe;
    gpu_weights* weights;
    uint32_t suggested[GPU_MOST_TUNED_LAUNCHES][3];  ///< The local sizes as the op wrote them.
} gpu_trial;

/// Writes the recipe for `choice`, and compiles it with the local sizes that are known. Release the
/// trial after a failure too.
tn_status gpu_trial_build(gpu_device* device, const gpu_job* job, const gpu_choice* choice,
                          gpu_trial* trial, tn_message* why);
void gpu_trial_release(gpu_trial* trial);

#endif
