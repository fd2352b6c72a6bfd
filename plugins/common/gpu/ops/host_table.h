/// Tables of words, which the host fills for a kernel.
#ifndef TENON_GPU_OPS_HOST_TABLE_H
#define TENON_GPU_OPS_HOST_TABLE_H

#include "recipe.h"

/// `count` zeroed words of 32 bits, for `gpu_finish_table`; NULL after a failure.
static inline void* gpu_start_table(gpu_recipe* recipe, int64_t count) {
    const size_t bytes = (size_t)count * sizeof(int32_t);
    return gpu_recipe_can_reach(recipe, bytes) ? gpu_recipe_allocate(recipe, bytes) : NULL;
}

/// Puts them on the device, and releases them. `words` may be NULL.
static inline gpu_view gpu_finish_table(gpu_recipe* recipe, void* words, int64_t count) {
    if (!words) return (gpu_view){GPU_NOWHERE};
    const gpu_view table = gpu_table(recipe, words, (size_t)count * sizeof(int32_t));
    const tn_host* host = recipe->device->base.host;
    host->release(host, words);
    return table;
}

/// Declines a table of `count` words that a kernel cannot reach. `what` names its contents.
static inline tn_status gpu_require_table(const gpu_device* device, int64_t count, const char* what,
                                          tn_message* why) {
    const size_t most = gpu_most_bytes(device) / sizeof(int32_t);
    if (count <= (int64_t)most) return TN_OK;
    return tn_decline(why, "the table of %s has %lld words; a kernel reaches %zu on this device",
                      what, (long long)count, most);
}

#endif
