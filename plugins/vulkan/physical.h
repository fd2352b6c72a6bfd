/// What a physical device is and can do.
#ifndef TENON_VULKAN_PHYSICAL_H
#define TENON_VULKAN_PHYSICAL_H

#include "device.h"
#include "result.h"

#define VULKAN_HOST_HANDLE VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT
#define VULKAN_BUFFER_USAGE                                                          \
    (VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT | \
     VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT)

enum { VULKAN_MOST_EXTENSIONS = 16 };

/// Contexts on different queues overlap on the device.
enum { VULKAN_MOST_QUEUES = 4 };

typedef struct vulkan_physical {
    VkPhysicalDevice handle;
    tn_device_info info;
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceMemoryProperties memory;
    /// Zero without the extension.
    VkPhysicalDeviceFloatControlsProperties float_controls;
    VkDeviceSize most_allocation;
    uint32_t units;  ///< Multiprocessors; 0 if the device does not say.
    uint32_t queue_family;
    uint32_t queue_count;     ///< Those of that family that are used.
    uint32_t timestamp_bits;  ///< Of that family; 0 if it has no clock.
    uint32_t features;        ///< GPU_ bits.
    uint32_t subgroup_items;
    gpu_matrices matrices;
    bool small_storage;  ///< Shaders can store 8 and 16 bits.
    bool imports;        ///< It shares the host's memory, and takes pages by their address.
    const char* extensions[VULKAN_MOST_EXTENSIONS];  ///< Those that the above need.
    uint32_t extension_count;
} vulkan_physical;

/// Mesa's vendor id is also that of real GPUs without a PCI id, such as Apple's.
static inline bool vulkan_is_lavapipe(const vulkan_physical* physical) {
    return physical->properties.vendorID == VK_VENDOR_ID_MESA &&
           physical->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
}

/// Declines a device that the backend cannot use.
tn_status vulkan_physical_query(VkInstance instance, VkPhysicalDevice handle,
                                vulkan_physical* out_physical, tn_message* why);

/// Creates a device with its queues and all the abilities that were found.
VkResult vulkan_physical_open(const vulkan_physical* physical, VkDevice* out_device);

#endif
