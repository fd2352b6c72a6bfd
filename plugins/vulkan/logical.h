/// A `VkDevice`, its queues, and the layout that all kernels have. Thread: any.
#ifndef TENON_VULKAN_LOGICAL_H
#define TENON_VULKAN_LOGICAL_H

#include <pthread.h>
#include <stdatomic.h>

#include "physical.h"
#include "shaders/interface.h"

typedef struct vulkan_queue {
    VkQueue handle;
    pthread_mutex_t lock;
    atomic_uint streams;  ///< Those that submit to it.
} vulkan_queue;

typedef struct vulkan_logical {
    const vulkan_physical* physical;
    VkDevice handle;
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    atomic_bool is_lost;
    vulkan_queue queues[VULKAN_MOST_QUEUES];
} vulkan_logical;

static inline VkDescriptorType vulkan_binding_type(uint32_t binding) {
    return binding < GPU_SLOTS ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
                               : VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER;
}

/// After a failure there is nothing to close.
tn_status vulkan_logical_open(const vulkan_physical* physical, vulkan_logical* out_logical,
                              tn_message* why);
void vulkan_logical_close(vulkan_logical* logical);

/// `vulkan_status`, which also notes a lost device.
tn_status vulkan_check(vulkan_logical* logical, VkResult result, const char* action,
                       tn_message* why);

/// The queue with the fewest streams, which it counts one more of.
vulkan_queue* vulkan_logical_join_queue(vulkan_logical* logical);

/// Submits `commands`, unless the device is lost.
tn_status vulkan_logical_submit(vulkan_logical* logical, vulkan_queue* queue,
                                const VkCommandBuffer* commands, uint32_t count, VkFence fence,
                                tn_message* why);

/// Waits for `fence` and resets it. Even after a failure the queue's work has ended. `is_slow` says
/// whether this work took too long to poll for the last time, and is updated.
tn_status vulkan_logical_wait(vulkan_logical* logical, vulkan_queue* queue, VkFence fence,
                              bool* is_slow, tn_message* why);

#endif
