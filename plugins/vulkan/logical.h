/// A `VkDevice` with its queue, memory and pipelines. All of a runtime's compiled models share it,
/// so it lives on the C library's heap. Thread: any.
#ifndef TENON_VULKAN_LOGICAL_H
#define TENON_VULKAN_LOGICAL_H

#include <pthread.h>
#include <stdatomic.h>

#include "physical.h"
#include "shaders/interface.h"

enum { VULKAN_PIPELINE_BUCKETS = 1024 };

typedef struct vulkan_logical {
    const vulkan_physical* physical;
    VkDevice handle;
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    bool imports;  ///< It was seen to import the kind of memory that the core offers.
    atomic_bool is_lost;
    atomic_uint references;

    pthread_mutex_t queue_lock;
    VkQueue queue;

    pthread_mutex_t memory_lock;
    struct vulkan_block* blocks;
    uint64_t blocks_made;

    pthread_mutex_t pipeline_lock;
    gpu_pipeline* pipelines[VULKAN_PIPELINE_BUCKETS];
} vulkan_logical;

static inline VkDescriptorType vulkan_binding_type(uint32_t binding) {
    return binding < GPU_SLOTS ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
                               : VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER;
}

/// The caller gets the one reference.
tn_status vulkan_logical_create(const vulkan_physical* physical, vulkan_logical** out_logical,
                                tn_message* why);

/// Drops a reference. NULL is ignored.
void vulkan_logical_release(vulkan_logical* logical);

/// `vulkan_status`, which also notes a lost device.
tn_status vulkan_check(vulkan_logical* logical, VkResult result, const char* action,
                       tn_message* why);

/// Submits `commands`, unless the device is lost.
tn_status vulkan_logical_submit(vulkan_logical* logical, VkCommandBuffer commands, VkFence fence,
                                tn_message* why);

/// Waits for `fence` and resets it. Even after a failure the work has ended.
tn_status vulkan_logical_wait(vulkan_logical* logical, VkFence fence, tn_message* why);

#endif
