#include "tuner/tuner.h"

#include "tuner/foreign.h"
#include "tuner/known.h"
#include "tuner/search.h"
#include "tuner/state.h"

tn_status gpu_tuner_open(gpu_device* device, tn_message* why) {
    const tn_host* host = device->base.host;
    gpu_tuner* tuner = host->allocate(host, sizeof *tuner);
    if (!tuner) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    *tuner = (gpu_tuner){.user.host = host, .shipped.host = host, .reported.host = host};
    device->tuner = tuner;
    const char* text = device->shipped_tuning ? device->shipped_tuning : "";
    return tn_kit_tuning_parse(&tuner->shipped, "the shipped tuning data", text, strlen(text), why);
}

void gpu_tuner_close(gpu_device* device) {
    gpu_tuner* tuner = device->tuner;
    if (!tuner) return;
    gpu_forget_precedents(device);
    tn_kit_tuning_release(&tuner->user);
    tn_kit_tuning_release(&tuner->shipped);
    tn_kit_tuning_release(&tuner->reported);
    device->base.host->release(device->base.host, tuner);
    device->tuner = NULL;
}

/// `history` is NULL for a new workload.
static tn_status find_recipe(gpu_device* device, const gpu_job* job, gpu_history* history,
                             gpu_recipe* out_recipe, tn_message* why) {
    if (device->base.host->tuning_level > TN_TUNING_OFF) {
        TN_TRY(gpu_search_job(device, job, why));
    } else if (history) {
        return gpu_varying_recipe(device, job, history, out_recipe, why);
    }
    return gpu_known_recipe(device, job, out_recipe, why);
}

tn_status gpu_tuner_recipe(gpu_device* device, const gpu_job* job, gpu_history* history,
                           gpu_recipe* out_recipe, tn_message* why) {
    // A kernel that needs many registers runs only in groups below the device's limit, which is
    // known only once it is compiled. A cooperative launch cannot simply shrink, so the op writes
    // its recipe again, as for a smaller device.
    const uint32_t most_items = device->limits.most_items;
    tn_status status = find_recipe(device, job, history, out_recipe, why);
    while (status == TN_UNSUPPORTED && device->limits.most_items > 1) {
        device->limits.most_items /= 2;
        status = find_recipe(device, job, history, out_recipe, why);
    }
    device->limits.most_items = most_items;
    return status;
}

static tn_status load(tn_device* base, const void* data, size_t size, tn_message* why) {
    const gpu_device* device = (const gpu_device*)base;
    TN_TRY(tn_kit_tuning_parse(&device->tuner->user, "the tuning data", data, size, why));
    gpu_report_foreign_rows(device);
    return TN_OK;
}

static tn_status save(tn_device* base, tn_writer* writer, tn_message* why) {
    const gpu_tuner* tuner = ((const gpu_device*)base)->tuner;
    return tn_kit_tuning_write(&tuner->user, TN_KIT_TUNING_TENON, writer, NULL, why);
}

const tn_tuning_extension gpu_tuning_extension = {sizeof gpu_tuning_extension, load, save};
