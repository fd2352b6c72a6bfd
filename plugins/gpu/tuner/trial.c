#include "tuner/trial.h"

#include "tuner/known.h"
#include "tuner/state.h"
#include "tuner/tuner.h"

typedef struct gpu_trial_pack {
    struct gpu_trial_pack* next;
    void (*release)(void* packed);
    _Alignas(64) uint8_t packed[];
} gpu_trial_pack;

tn_status gpu_tuner_pack(gpu_device* device, const tn_pack_request* request,
                         const void** out_packed, tn_message* why) {
    const tn_host* host = device->base.host;
    gpu_trial* trial = device->tuner->trial;
    if (!trial) return host->pack(host, request, out_packed, why);
    gpu_trial_pack* pack = host->allocate(host, sizeof *pack + request->bytes);
    if (!pack) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    const tn_status status = request->fill(request->user, pack->packed, why);
    if (status != TN_OK) {
        host->release(host, pack);
        return status;
    }
    pack->next = trial->packs;
    pack->release = request->release;
    trial->packs = pack;
    *out_packed = pack->packed;
    return TN_OK;
}

tn_status gpu_trial_build(gpu_device* device, const gpu_job* job, const gpu_choice* choice,
                          gpu_trial* trial, tn_message* why) {
    gpu_recipe* recipe = &trial->recipe;
    device->tuner->trial = trial;
    const tn_status status = gpu_recipe_write(device, job, choice, recipe, why);
    device->tuner->trial = NULL;
    TN_TRY(status);
    for (uint32_t i = 0; i < recipe->launch_count && i < GPU_MOST_TUNED_LAUNCHES; i++) {
        memcpy(trial->suggested[i], recipe->launches[i].local, sizeof trial->suggested[i]);
    }
    return gpu_compile_known(recipe, why);
}

void gpu_trial_release(gpu_trial* trial) {
    while (trial->packs) {
        const tn_host* host = trial->recipe.device->base.host;
        gpu_trial_pack* pack = trial->packs;
        trial->packs = pack->next;
        if (pack->release) pack->release(pack->packed);
        host->release(host, pack);
    }
    gpu_recipe_release(&trial->recipe);
}
