/// A command buffer, with the list of commands that it was recorded from.
#ifndef TENON_VULKAN_RECORDING_H
#define TENON_VULKAN_RECORDING_H

#include "backend_device.h"

/// Bytes of a block. It stays comparable after the block is gone.
typedef struct vulkan_span {
    uint64_t serial;  ///< The block's; 0 for none.
    VkBuffer buffer;
    VkDeviceSize offset;
    VkDeviceSize bytes;
} vulkan_span;

typedef enum vulkan_command_kind {
    VULKAN_DISPATCH,
    VULKAN_COPY,  ///< From the span IN0 to the span OUT0.
    VULKAN_TIMESTAMP,
} vulkan_command_kind;

/// It has no padding and no host address, so equal work has equal bytes.
typedef struct vulkan_command {
    uint32_t kind;
    uint32_t local[3];
    const gpu_pipeline* pipeline;
    gpu_arguments arguments;
    vulkan_span spans[GPU_SLOTS];  ///< Those from OUT0 on are written.
} vulkan_command;

typedef struct vulkan_recording {
    struct vulkan_recording* next;
    bool varies;       ///< Its sizes may change with a resize.
    uint64_t used_at;  ///< The device's `resizes` when it was last submitted.
    bool was_slow;     ///< The last wait for it took too long to poll.
    VkCommandBuffer buffer;
    VkDescriptorPool descriptors;
    VkQueryPool timestamps;  ///< One query for each such command, in order.
    uint32_t timestamp_count;
    VkBufferView* views;
    size_t view_count;
    size_t count;
    vulkan_command commands[];
} vulkan_recording;

vulkan_span vulkan_span_of(gpu_range range);

/// Whether the two have to run in order: one writes what the other touches.
bool vulkan_commands_conflict(const vulkan_command* first, const vulkan_command* second);

/// Records `commands` into a buffer from `pool`.
tn_status vulkan_record(gpu_device* device, VkCommandPool pool, const vulkan_command* commands,
                        size_t count, vulkan_recording** out_recording, tn_message* why);

void vulkan_recording_destroy(gpu_device* device, VkCommandPool pool, vulkan_recording* recording);

#endif
