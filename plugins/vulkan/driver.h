/// The `VkInstance` and its devices, one for each runtime. Thread: any.
#ifndef TENON_VULKAN_DRIVER_H
#define TENON_VULKAN_DRIVER_H

#include "shared.h"

typedef struct vulkan_driver vulkan_driver;

/// As in `tn_plugin`. With no usable device it fails, and says why.
tn_status vulkan_start_driver(void** out_driver, tn_message* why);
void vulkan_stop_driver(void* opaque);

/// Device `index`, where discrete GPUs come first and CPUs last. `TN_NOT_FOUND` past the end.
tn_status vulkan_driver_physical(const vulkan_driver* driver, uint32_t index,
                                 const vulkan_physical** out_physical, tn_message* why);

/// A reference to what models share of that device, which is made anew if it was lost.
tn_status vulkan_driver_shared(vulkan_driver* driver, uint32_t index, vulkan_shared** out_shared,
                               tn_message* why);

#endif
