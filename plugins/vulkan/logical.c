#include "logical.h"

tn_status vulkan_check(vulkan_logical* logical, VkResult result, const char* action,
                       tn_message* why) {
    if (result == VK_ERROR_DEVICE_LOST) logical->is_lost = true;
    return vulkan_status(result, action, why);
}

static VkResult create_layouts(vulkan_logical* logical) {
    VkDescriptorSetLayoutBinding bindings[BINDING_COUNT];
    for (uint32_t i = 0; i < BINDING_COUNT; i++) {
        bindings[i] = (VkDescriptorSetLayoutBinding){i, vulkan_binding_type(i), 1,
                                                     VK_SHADER_STAGE_COMPUTE_BIT};
    }
    const VkDescriptorSetLayoutCreateInfo set = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = TN_COUNT(bindings),
        .pBindings = bindings};
    VkDescriptorSetLayout set_layout;
    VkResult result = vkCreateDescriptorSetLayout(logical->handle, &set, NULL, &set_layout);
    if (result != VK_SUCCESS) return result;
    logical->set_layout = set_layout;

    const VkPushConstantRange arguments = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(gpu_arguments)};
    const VkPipelineLayoutCreateInfo info = {
        VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1,
        .pSetLayouts = &set_layout, .pushConstantRangeCount = 1, .pPushConstantRanges = &arguments};
    VkPipelineLayout layout;
    result = vkCreatePipelineLayout(logical->handle, &info, NULL, &layout);
    if (result == VK_SUCCESS) logical->layout = layout;
    return result;
}

tn_status vulkan_logical_open(const vulkan_physical* physical, vulkan_logical* out_logical,
                              tn_message* why) {
    VkDevice handle;
    TN_TRY(vulkan_status(vulkan_physical_open(physical, &handle), "open the device", why));
    *out_logical = (vulkan_logical){physical, handle, .queue_lock = PTHREAD_MUTEX_INITIALIZER};
    vkGetDeviceQueue(handle, physical->queue_family, 0, &out_logical->queue);
    const VkResult result = create_layouts(out_logical);
    if (result != VK_SUCCESS) vulkan_logical_close(out_logical);
    return vulkan_status(result, "open the device", why);
}

void vulkan_logical_close(vulkan_logical* logical) {
    vkDestroyPipelineLayout(logical->handle, logical->layout, NULL);
    vkDestroyDescriptorSetLayout(logical->handle, logical->set_layout, NULL);
    vkDestroyDevice(logical->handle, NULL);
}

tn_status vulkan_logical_submit(vulkan_logical* logical, const VkCommandBuffer* commands,
                                uint32_t count, VkFence fence, tn_message* why) {
    const VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = count,
                               .pCommandBuffers = commands};
    pthread_mutex_lock(&logical->queue_lock);
    const VkResult result =
        logical->is_lost ? VK_ERROR_DEVICE_LOST : vkQueueSubmit(logical->queue, 1, &info, fence);
    pthread_mutex_unlock(&logical->queue_lock);
    return vulkan_check(logical, result, "submit work", why);
}

tn_status vulkan_logical_wait(vulkan_logical* logical, VkFence fence, tn_message* why) {
    // The longest timeout is still a timeout, which a driver rounds to one that it can measure.
    VkResult result = VK_TIMEOUT;
    while (result == VK_TIMEOUT) {
        result = vkWaitForFences(logical->handle, 1, &fence, VK_TRUE, UINT64_MAX);
    }
    if (result == VK_SUCCESS) result = vkResetFences(logical->handle, 1, &fence);
    if (result != VK_SUCCESS) {
        // The work may go on, and the fence is in no known state. Only a new device is safe.
        logical->is_lost = true;
        pthread_mutex_lock(&logical->queue_lock);
        vkQueueWaitIdle(logical->queue);
        pthread_mutex_unlock(&logical->queue_lock);
    }
    return vulkan_status(result, "finish the run", why);
}
