#include "shared.h"

#include <stdlib.h>

tn_status vulkan_shared_create(const vulkan_physical* physical, vulkan_shared** out_shared,
                               tn_message* why) {
    vulkan_shared* shared = malloc(sizeof *shared);
    if (!shared) return vulkan_no_host_memory(why);
    *shared = (vulkan_shared){.memory = {&shared->logical, PTHREAD_MUTEX_INITIALIZER},
                              .pipelines = {&shared->logical, PTHREAD_MUTEX_INITIALIZER},
                              .references = 1};
    const tn_status status = vulkan_logical_open(physical, &shared->logical, why);
    if (status != TN_OK) {
        free(shared);
        return status;
    }
    shared->imports = physical->imports && vulkan_imports_shared_pages(&shared->memory);
    *out_shared = shared;
    return TN_OK;
}

void vulkan_shared_release(vulkan_shared* shared) {
    if (!shared || --shared->references > 0) return;
    vulkan_destroy_pipelines(&shared->pipelines);
    vulkan_free_blocks(&shared->memory);
    vulkan_logical_close(&shared->logical);
    free(shared);
}
