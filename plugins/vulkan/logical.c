#include "logical.h"

#include <stdlib.h>

#include "memory.h"
#include "pipeline.h"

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

tn_status vulkan_logical_create(const vulkan_physical* physical, vulkan_logical** out_logical,
                                tn_message* why) {
    VkDevice handle;
    TN_TRY(vulkan_status(vulkan_physical_open(physical, &handle), "open the device", why));
    vulkan_logical* logical = malloc(sizeof *logical);
    if (!logical) {
        vkDestroyDevice(handle, NULL);
        return vulkan_no_host_memory(why);
    }
    *logical = (vulkan_logical){physical,
                                handle,
                                .references = 1,
                                .queue_lock = PTHREAD_MUTEX_INITIALIZER,
                                .memory_lock = PTHREAD_MUTEX_INITIALIZER,
                                .pipeline_lock = PTHREAD_MUTEX_INITIALIZER};
    vkGetDeviceQueue(handle, physical->queue_family, 0, &logical->queue);
    const tn_status status = vulkan_status(create_layouts(logical), "open the device", why);
    if (status != TN_OK) {
        vulkan_logical_release(logical);
        return status;
    }
    logical->imports = physical->imports && vulkan_imports_shared_pages(logical);
    *out_logical = logical;
    return TN_OK;
}

void vulkan_logical_release(vulkan_logical* logical) {
    if (!logical || --logical->references > 0) return;
    vulkan_destroy_pipelines(logical);
    vulkan_free_blocks(logical);
    vkDestroyPipelineLayout(logical->handle, logical->layout, NULL);
    vkDestroyDescriptorSetLayout(logical->handle, logical->set_layout, NULL);
    vkDestroyDevice(logical->handle, NULL);
    free(logical);
}

tn_status vulkan_logical_submit(vulkan_logical* logical, VkCommandBuffer commands, VkFence fence,
                                tn_message* why) {
    const VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                               .pCommandBuffers = &commands};
    pthread_mutex_lock(&logical->queue_lock);
    const VkResult result =
        logical->is_lost ? VK_ERROR_DEVICE_LOST : vkQueueSubmit(logical->queue, 1, &info, fence);
    pthread_mutex_unlock(&logical->queue_lock);
    return vulkan_check(logical, result, "submit work", why);
}

tn_status vulkan_logical_wait(vulkan_logical* logical, VkFence fence, tn_message* why) {
    VkResult result = vkWaitForFences(logical->handle, 1, &fence, VK_TRUE, UINT64_MAX);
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
