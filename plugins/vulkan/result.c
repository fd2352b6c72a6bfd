#include "result.h"

static const struct {
    VkResult result;
    tn_status status;
    const char* cause;
} causes[] = {
    {VK_ERROR_OUT_OF_HOST_MEMORY, TN_NO_MEMORY, "the Vulkan driver is out of host memory"},
    {VK_ERROR_OUT_OF_DEVICE_MEMORY, TN_NO_MEMORY, "the Vulkan device is out of memory"},
    {VK_ERROR_OUT_OF_POOL_MEMORY, TN_NO_MEMORY, "the Vulkan driver is out of descriptors"},
    {VK_ERROR_MEMORY_MAP_FAILED, TN_NO_MEMORY, "the Vulkan driver cannot map the memory"},
    {VK_ERROR_TOO_MANY_OBJECTS, TN_NO_MEMORY, "the Vulkan device allows no more such objects"},
    {VK_ERROR_DEVICE_LOST, TN_DEVICE_ERROR,
     "the Vulkan device was lost; compile the model again to reopen it"},
    {VK_ERROR_INCOMPATIBLE_DRIVER, TN_NOT_FOUND,
     "no Vulkan driver is installed; install the GPU's, or mesa-vulkan-drivers"},
    {VK_ERROR_INITIALIZATION_FAILED, TN_DEVICE_ERROR, "the Vulkan driver failed to initialise"},
    {VK_ERROR_LAYER_NOT_PRESENT, TN_DEVICE_ERROR, "a layer in VK_INSTANCE_LAYERS is not installed"},
    {VK_ERROR_INVALID_EXTERNAL_HANDLE, TN_DEVICE_ERROR,
     "the Vulkan driver refuses this memory; set the option vulkan.import=0"},
};

tn_status vulkan_status(VkResult result, const char* action, tn_message* why) {
    if (result == VK_SUCCESS) return TN_OK;
    for (size_t i = 0; i < TN_COUNT(causes); i++) {
        if (causes[i].result != result) continue;
        return tn_fail(why, causes[i].status, "cannot %s: %s", action, causes[i].cause);
    }
    return tn_fail(why, TN_DEVICE_ERROR, "cannot %s: the Vulkan driver returned VkResult %d",
                   action, (int)result);
}
