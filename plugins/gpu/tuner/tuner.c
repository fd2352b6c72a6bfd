#include "tuner/tuner.h"

tn_status gpu_tuner_open(gpu_device* device, tn_message* why) {
    (void)device;
    (void)why;
    return TN_OK;
}

void gpu_tuner_close(gpu_device* device) {
    (void)device;
}

tn_status gpu_tuner_recipe(gpu_device* device, const gpu_job* job, gpu_recipe* out_recipe,
                           tn_message* why) {
    const gpu_chooser* chooser = job->op->chooser;
    const gpu_choice choice = chooser ? chooser->standard(device, job->node) : (gpu_choice){0};
    tn_status status = gpu_recipe_write(device, job, &choice, out_recipe, why);
    if (status == TN_OK) status = gpu_recipe_compile(out_recipe, why);
    if (status != TN_OK) gpu_recipe_release(out_recipe);
    return status;
}
