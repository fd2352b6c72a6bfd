/// A device's cooperative matrices. VULKAN_HAS_MATRICES is defined if the build has them.
#ifndef TENON_VULKAN_MATRICES_H
#define TENON_VULKAN_MATRICES_H

#include "physical.h"

#define VULKAN_MATRIX_FEATURES (GPU_MATRIX | GPU_MATRIX_I8)

/// Sets `physical->matrices`, and adds to its features those of `allowed` that it has sizes for.
tn_status vulkan_find_matrices(VkInstance instance, vulkan_physical* physical, uint32_t allowed,
                               tn_message* why);

/// For a cooperative launch of a shader with these GPU_ bits.
VkPipelineShaderStageCreateFlags vulkan_stage_flags(uint32_t features);

#endif
