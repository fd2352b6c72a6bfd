/// Compute pipelines: one for each shader and specialisation, kept in memory and in the store.
#ifndef TENON_VULKAN_PIPELINE_H
#define TENON_VULKAN_PIPELINE_H

#include "backend_device.h"
#include "shaders.h"

struct gpu_pipeline {
    gpu_pipeline* next;  ///< In its bucket.
    const vulkan_shader* shader;
    int32_t specialisation[ID_COUNT];
    VkPipeline handle;
};

/// `gpu_api.compile`.
tn_status vulkan_compile(gpu_device* device, const gpu_launch* launch,
                         const gpu_pipeline** out_pipeline, tn_message* why);

void vulkan_destroy_pipelines(vulkan_logical* logical);

#endif
