/// Vulkan's results as statuses and reasons.
#ifndef TENON_VULKAN_RESULT_H
#define TENON_VULKAN_RESULT_H

#include <tenon/status.h>
#include <vulkan/vulkan_core.h>

/// `TN_OK` for `VK_SUCCESS`. Otherwise the reason is "cannot `action`: " and the cause.
tn_status vulkan_status(VkResult result, const char* action, tn_message* why);

static inline tn_status vulkan_no_host_memory(tn_message* why) {
    tn_fail(why, TN_NO_MEMORY, "out of memory");
    return TN_NO_MEMORY;
}

#endif
