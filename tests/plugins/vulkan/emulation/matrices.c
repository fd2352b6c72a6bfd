/// Stands in for the plugin's own file: every device has the matrices of "matrices.inc" here.
#include "matrices.h"

tn_status vulkan_find_matrices(VkInstance instance, vulkan_physical* physical, uint32_t allowed,
                               tn_message* why) {
    (void)instance, (void)allowed, (void)why;
    physical->matrices = (gpu_matrices){{16, 16, 16}, {16, 16, 32}, 32};
    physical->features |= VULKAN_MATRIX_FEATURES;
    return TN_OK;
}

VkPipelineShaderStageCreateFlags vulkan_stage_flags(uint32_t features) {
    (void)features;
    return 0;
}
