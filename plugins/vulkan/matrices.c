#include "matrices.h"

#include <stdlib.h>

VkPipelineShaderStageCreateFlags vulkan_stage_flags(uint32_t features) {
    // Subgroups then have the device's own size, and no idle member.
    return features & VULKAN_MATRIX_FEATURES
               ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT
               : 0;
}

#ifdef VULKAN_HAS_MATRICES

static bool is_usable_size(uint32_t size) {
    return size == 8 || size == 16 || size == 32;
}

static bool is_usable(const vulkan_physical* physical, const VkCooperativeMatrixPropertiesKHR* kind,
                      VkComponentTypeKHR operand, VkComponentTypeKHR sum) {
    return kind->scope == VK_SCOPE_SUBGROUP_KHR && !kind->saturatingAccumulation &&
           kind->AType == operand && kind->BType == operand && kind->CType == sum &&
           kind->ResultType == sum && is_usable_size(kind->MSize) && is_usable_size(kind->NSize) &&
           is_usable_size(kind->KSize) && kind->MSize * kind->NSize >= physical->subgroup_items;
}

/// The closest to 16 by 16 results, and of those the one with the most terms. Zeros without any.
static gpu_matrix_shape best_shape(const vulkan_physical* physical,
                                   const VkCooperativeMatrixPropertiesKHR* kinds, uint32_t count,
                                   VkComponentTypeKHR operand, VkComponentTypeKHR sum) {
    gpu_matrix_shape best = {0};
    int32_t best_score = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!is_usable(physical, &kinds[i], operand, sum)) continue;
        const gpu_matrix_shape shape = {(int32_t)kinds[i].MSize, (int32_t)kinds[i].NSize,
                                        (int32_t)kinds[i].KSize};
        const int32_t score = 64 * ((shape.rows == 16) + (shape.columns == 16)) + shape.terms;
        if (score <= best_score) continue;
        best = shape;
        best_score = score;
    }
    return best;
}

static bool computes_with_matrices(const vulkan_physical* physical) {
    VkPhysicalDeviceCooperativeMatrixPropertiesKHR matrix = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
    VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &matrix};
    vkGetPhysicalDeviceProperties2(physical->handle, &all);
    return (matrix.cooperativeMatrixSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
}

tn_status vulkan_find_matrices(VkInstance instance, vulkan_physical* physical, uint32_t allowed,
                               tn_message* why) {
    if (!allowed || !computes_with_matrices(physical)) return TN_OK;
    const PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR list =
        (PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)vkGetInstanceProcAddr(
            instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
    uint32_t count = 0;
    if (!list || list(physical->handle, &count, NULL) != VK_SUCCESS) return TN_OK;
    VkCooperativeMatrixPropertiesKHR* kinds = calloc(count + 1, sizeof *kinds);
    if (!kinds) return vulkan_no_host_memory(why);
    for (uint32_t i = 0; i < count; i++) {
        kinds[i].sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR;
    }
    if (list(physical->handle, &count, kinds) != VK_SUCCESS) count = 0;
    physical->matrices = (gpu_matrices){
        best_shape(physical, kinds, count, VK_COMPONENT_TYPE_FLOAT16_KHR,
                   VK_COMPONENT_TYPE_FLOAT32_KHR),
        best_shape(physical, kinds, count, VK_COMPONENT_TYPE_SINT8_KHR,
                   VK_COMPONENT_TYPE_SINT32_KHR),
        (int32_t)physical->subgroup_items,
    };
    free(kinds);
    if (physical->matrices.f16.rows) physical->features |= allowed & GPU_MATRIX;
    if (physical->matrices.i8.rows) physical->features |= allowed & GPU_MATRIX_I8;
    return TN_OK;
}

#else

tn_status vulkan_find_matrices(VkInstance instance, vulkan_physical* physical, uint32_t allowed,
                               tn_message* why) {
    (void)instance, (void)physical, (void)allowed, (void)why;
    return TN_OK;
}

#endif
