#include "tuner/trial.h"

#include "tuner/known.h"

tn_status gpu_trial_build(gpu_device* device, const gpu_job* job, const gpu_choice* choice,
                          gpu_trial* trial, tn_message* why) {
    gpu_recipe* recipe = &trial->recipe;
    TN_TRY(gpu_recipe_write(device, job, choice, &trial->weights, recipe, why));
    for (uint32_t i = 0; i < recipe->launch_count && i < GPU_MOST_TUNED_LAUNCHES; i++) {
        memcpy(trial->suggested[i], recipe->launches[i].local, sizeof trial->suggested[i]);
    }
    return gpu_compile_known(recipe, why);
}

void gpu_trial_release(gpu_trial* trial) {
    gpu_weights_release(&trial->weights);
    gpu_recipe_release(&trial->recipe);
}
