#include "logical.h"

#include <sched.h>
#include <time.h>

/// Waking from a wait takes some 20 us, which is 1% of this.
enum { MOST_POLL_NS = 2000 * 1000 };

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
    *out_logical = (vulkan_logical){physical, handle};
    for (uint32_t i = 0; i < physical->queue_count; i++) {
        vulkan_queue* queue = &out_logical->queues[i];
        pthread_mutex_init(&queue->lock, NULL);
        vkGetDeviceQueue(handle, physical->queue_family, i, &queue->handle);
    }
    const VkResult result = create_layouts(out_logical);
    if (result != VK_SUCCESS) vulkan_logical_close(out_logical);
    return vulkan_status(result, "open the device", why);
}

void vulkan_logical_close(vulkan_logical* logical) {
    vkDestroyPipelineLayout(logical->handle, logical->layout, NULL);
    vkDestroyDescriptorSetLayout(logical->handle, logical->set_layout, NULL);
    vkDestroyDevice(logical->handle, NULL);
}

vulkan_queue* vulkan_logical_join_queue(vulkan_logical* logical) {
    vulkan_queue* best = logical->queues;
    for (uint32_t i = 1; i < logical->physical->queue_count; i++) {
        if (logical->queues[i].streams < best->streams) best = &logical->queues[i];
    }
    best->streams++;
    return best;
}

tn_status vulkan_logical_submit(vulkan_logical* logical, vulkan_queue* queue,
                                const VkCommandBuffer* commands, uint32_t count, VkFence fence,
                                tn_message* why) {
    const VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = count,
                               .pCommandBuffers = commands};
    pthread_mutex_lock(&queue->lock);
    const VkResult result =
        logical->is_lost ? VK_ERROR_DEVICE_LOST : vkQueueSubmit(queue->handle, 1, &info, fence);
    pthread_mutex_unlock(&queue->lock);
    return vulkan_check(logical, result, "submit work", why);
}

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static VkResult poll_until(const vulkan_logical* logical, VkFence fence, uint64_t deadline) {
    VkResult result = vkGetFenceStatus(logical->handle, fence);
    while (result == VK_NOT_READY && now_ns() < deadline) {
        sched_yield();
        result = vkGetFenceStatus(logical->handle, fence);
    }
    return result;
}

tn_status vulkan_logical_wait(vulkan_logical* logical, vulkan_queue* queue, VkFence fence,
                              bool* is_slow, tn_message* why) {
    // Any other device shares its cores or its power with the host.
    const bool polls = !*is_slow && logical->physical->properties.deviceType ==
                                        VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    const uint64_t deadline = now_ns() + MOST_POLL_NS;
    VkResult result = polls ? poll_until(logical, fence, deadline) : VK_NOT_READY;
    // The longest timeout is still a timeout, which a driver rounds to one that it can measure.
    while (result == VK_NOT_READY || result == VK_TIMEOUT) {
        result = vkWaitForFences(logical->handle, 1, &fence, VK_TRUE, UINT64_MAX);
    }
    *is_slow = now_ns() > deadline;
    if (result == VK_SUCCESS) result = vkResetFences(logical->handle, 1, &fence);
    if (result != VK_SUCCESS) {
        // The work may go on, and the fence is in no known state. Only a new device is safe.
        logical->is_lost = true;
        pthread_mutex_lock(&queue->lock);
        vkQueueWaitIdle(queue->handle);
        pthread_mutex_unlock(&queue->lock);
    }
    return vulkan_status(result, "finish the run", why);
}
