/// A device as one compiled model has opened it.
#ifndef TENON_VULKAN_BACKEND_DEVICE_H
#define TENON_VULKAN_BACKEND_DEVICE_H

#include "list.h"
#include "shared.h"

typedef struct vulkan_device {
    gpu_device base;
    vulkan_shared* shared;
    vulkan_list pipelines;  ///< Pointers to those that it holds until it closes.
    bool small_storage;     ///< As the physical device's, unless the option hides it.
    bool fetches_texels;
} vulkan_device;

static inline vulkan_logical* vulkan_logical_of(const gpu_device* device) {
    return &((const vulkan_device*)device)->shared->logical;
}

static inline vulkan_memory* vulkan_memory_of(const gpu_device* device) {
    return &((const vulkan_device*)device)->shared->memory;
}

#endif
