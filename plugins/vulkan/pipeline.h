/// Making a launch's compute pipeline, with the help of the store.
#ifndef TENON_VULKAN_PIPELINE_H
#define TENON_VULKAN_PIPELINE_H

#include "backend_device.h"

/// `gpu_api.compile`. The pipeline joins those that the device holds.
tn_status vulkan_compile(gpu_device* device, const gpu_launch* launch,
                         const gpu_pipeline** out_pipeline, tn_message* why);

#endif
