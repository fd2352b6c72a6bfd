#include "physical.h"

#include <stdlib.h>
#include <unistd.h>

#include "matrices.h"

/// The optional features, as a chain of those whose extensions are enabled.
typedef struct feature_chain {
    VkPhysicalDeviceFeatures2 core;
    VkPhysicalDevice16BitStorageFeatures shorts;
    VkPhysicalDevice8BitStorageFeatures bytes;
    VkPhysicalDeviceShaderFloat16Int8Features half;
    VkPhysicalDeviceShaderIntegerDotProductFeatures dot;
#ifdef VULKAN_HAS_MATRICES
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrix;
    VkPhysicalDeviceVulkanMemoryModelFeatures model;
    VkPhysicalDeviceSubgroupSizeControlFeatures subgroups;
#endif
} feature_chain;

static const char* const useful_extensions[] = {
    VK_KHR_8BIT_STORAGE_EXTENSION_NAME,
    VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME,
    VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME,
    VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME,
    VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME,
    VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME,
    VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME,
    VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME,
#ifdef VULKAN_HAS_MATRICES
    VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME,
    VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME,
    VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME,
#endif
};
_Static_assert(TN_COUNT(useful_extensions) <= VULKAN_MOST_EXTENSIONS, "a device may have all");

static bool has_extension(const vulkan_physical* physical, const char* name) {
    for (uint32_t i = 0; i < physical->extension_count; i++) {
        if (strcmp(physical->extensions[i], name) == 0) return true;
    }
    return false;
}

/// Appends a struct to a chain whose last `pNext` is at `next`.
#define LINK(next, link, type) \
    ((link).sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##type, *(next) = &(link), &(link).pNext)

static void link_features(const vulkan_physical* physical, feature_chain* chain) {
    *chain = (feature_chain){.core = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2}};
    void** next = &chain->core.pNext;
    next = LINK(next, chain->shorts, 16BIT_STORAGE_FEATURES);
    if (has_extension(physical, VK_KHR_8BIT_STORAGE_EXTENSION_NAME)) {
        next = LINK(next, chain->bytes, 8BIT_STORAGE_FEATURES);
    }
    if (has_extension(physical, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME)) {
        next = LINK(next, chain->half, SHADER_FLOAT16_INT8_FEATURES);
    }
    if (has_extension(physical, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME)) {
        next = LINK(next, chain->dot, SHADER_INTEGER_DOT_PRODUCT_FEATURES);
    }
#ifdef VULKAN_HAS_MATRICES
    if (has_extension(physical, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME) &&
        has_extension(physical, VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME) &&
        has_extension(physical, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) {
        next = LINK(next, chain->matrix, COOPERATIVE_MATRIX_FEATURES_KHR);
        next = LINK(next, chain->model, VULKAN_MEMORY_MODEL_FEATURES);
        next = LINK(next, chain->subgroups, SUBGROUP_SIZE_CONTROL_FEATURES);
    }
#endif
    *next = NULL;
}

static tn_status find_extensions(vulkan_physical* physical, tn_message* why) {
    uint32_t count = 0;
    VkResult result = vkEnumerateDeviceExtensionProperties(physical->handle, NULL, &count, NULL);
    TN_TRY(vulkan_status(result, "list extensions", why));
    VkExtensionProperties* offered = calloc(count + 1, sizeof *offered);
    if (!offered) return vulkan_no_host_memory(why);
    result = vkEnumerateDeviceExtensionProperties(physical->handle, NULL, &count, offered);
    for (size_t i = 0; i < TN_COUNT(useful_extensions); i++) {
        uint32_t k = 0;
        while (k < count && strcmp(offered[k].extensionName, useful_extensions[i]) != 0) k++;
        if (k < count) physical->extensions[physical->extension_count++] = useful_extensions[i];
    }
    free(offered);
    return vulkan_status(result, "list extensions", why);
}

/// The first family that computes, which is the most capable one, unless a later one has the clock
/// that it lacks.
static tn_status find_queue_family(vulkan_physical* physical, tn_message* why) {
    VkQueueFamilyProperties families[16];
    uint32_t count = TN_COUNT(families);
    vkGetPhysicalDeviceQueueFamilyProperties(physical->handle, &count, families);
    bool found = false;
    for (uint32_t i = 0; i < count && physical->timestamp_bits == 0; i++) {
        if (!(families[i].queueFlags & VK_QUEUE_COMPUTE_BIT)) continue;
        if (found && families[i].timestampValidBits == 0) continue;
        physical->queue_family = i;
        physical->queue_count = families[i].queueCount < VULKAN_MOST_QUEUES ? families[i].queueCount
                                                                            : VULKAN_MOST_QUEUES;
        physical->timestamp_bits = families[i].timestampValidBits;
        found = true;
    }
    return found ? TN_OK : tn_decline(why, "%s has no compute queue", physical->info.name);
}

static void name_driver(vulkan_physical* physical, const VkPhysicalDeviceDriverProperties* driver) {
    char uuid[2 * VK_UUID_SIZE + 1];
    for (size_t i = 0; i < VK_UUID_SIZE; i++) {
        snprintf(uuid + 2 * i, 3, "%02x", physical->properties.pipelineCacheUUID[i]);
    }
    snprintf(physical->info.driver, sizeof physical->info.driver, "%.64s, version %#x, %s",
             driver->driverInfo[0] ? driver->driverInfo : "Vulkan",
             physical->properties.driverVersion, uuid);
}

/// `alignment` is 0 without the extension.
static bool can_import(const vulkan_physical* physical, VkDeviceSize alignment) {
    // A discrete GPU may import too, but would then compute across the bus.
    const VkPhysicalDeviceType type = physical->properties.deviceType;
    if (type != VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU && type != VK_PHYSICAL_DEVICE_TYPE_CPU)
        return false;
    if (alignment == 0 || alignment > (VkDeviceSize)sysconf(_SC_PAGESIZE)) return false;
    const VkPhysicalDeviceExternalBufferInfo buffer = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_BUFFER_INFO, .usage = VULKAN_BUFFER_USAGE,
        .handleType = VULKAN_HOST_HANDLE};
    VkExternalBufferProperties found = {VK_STRUCTURE_TYPE_EXTERNAL_BUFFER_PROPERTIES};
    vkGetPhysicalDeviceExternalBufferProperties(physical->handle, &buffer, &found);
    const VkFlags features = found.externalMemoryProperties.externalMemoryFeatures;
    // Host memory cannot be imported as a dedicated allocation.
    return (features & VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT) &&
           !(features & VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT);
}

static void query_properties(vulkan_physical* physical) {
    VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
    VkPhysicalDeviceSubgroupProperties subgroups = {0};
    VkPhysicalDeviceMaintenance3Properties sizes = {0};
    VkPhysicalDeviceExternalMemoryHostPropertiesEXT host = {0};
    VkPhysicalDeviceDriverProperties driver = {0};
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia = {0};
    VkPhysicalDeviceShaderCorePropertiesAMD amd = {0};
    void** next = &all.pNext;
    if (has_extension(physical, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) {
        next = LINK(next, nvidia, SHADER_SM_BUILTINS_PROPERTIES_NV);
    }
    if (has_extension(physical, VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME)) {
        next = LINK(next, amd, SHADER_CORE_PROPERTIES_AMD);
    }
    next = LINK(next, subgroups, SUBGROUP_PROPERTIES);
    next = LINK(next, sizes, MAINTENANCE_3_PROPERTIES);
    if (has_extension(physical, VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME)) {
        next = LINK(next, host, EXTERNAL_MEMORY_HOST_PROPERTIES_EXT);
    }
    if (has_extension(physical, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME)) {
        next = LINK(next, driver, DRIVER_PROPERTIES);
    }
    if (has_extension(physical, VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME)) {
        next = LINK(next, physical->float_controls, FLOAT_CONTROLS_PROPERTIES);
    }
    *next = NULL;
    vkGetPhysicalDeviceProperties2(physical->handle, &all);

    name_driver(physical, &driver);
    physical->units = nvidia.shaderSMCount + amd.shaderEngineCount *
                                                 amd.shaderArraysPerEngineCount *
                                                 amd.computeUnitsPerShaderArray;
    physical->subgroup_items = subgroups.subgroupSize;
    physical->most_allocation = sizes.maxMemoryAllocationSize;
    if ((subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
        (subgroups.supportedOperations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT)) {
        physical->features |= GPU_SUBGROUPS;
    }
    physical->imports = can_import(physical, host.minImportedHostPointerAlignment);
}

/// The kinds of matrices for which the device has all the features. With the memory model on, the
/// atomics of every other kernel need its device scope.
static uint32_t allowed_matrices(const feature_chain* chain) {
    bool has_all = false;
#ifdef VULKAN_HAS_MATRICES
    has_all = chain->matrix.cooperativeMatrix && chain->model.vulkanMemoryModel &&
              chain->model.vulkanMemoryModelDeviceScope && chain->subgroups.computeFullSubgroups;
#endif
    if (!has_all) return 0;
    return (chain->half.shaderFloat16 ? GPU_MATRIX : 0) |
           (chain->half.shaderInt8 ? GPU_MATRIX_I8 : 0);
}

static tn_status query_features(VkInstance instance, vulkan_physical* physical, tn_message* why) {
    feature_chain chain;
    link_features(physical, &chain);
    vkGetPhysicalDeviceFeatures2(physical->handle, &chain.core);
    if (chain.core.features.shaderInt64) physical->features |= GPU_INT64;
    if (chain.half.shaderFloat16) physical->features |= GPU_HALF;
    if (chain.dot.shaderIntegerDotProduct) physical->features |= GPU_DOT;
    physical->small_storage =
        chain.shorts.storageBuffer16BitAccess && chain.bytes.storageBuffer8BitAccess;
    return vulkan_find_matrices(instance, physical, allowed_matrices(&chain), why);
}

static tn_status check_minimum(const vulkan_physical* physical, tn_message* why) {
    const uint32_t version = physical->properties.apiVersion;
    const uint32_t buffers = physical->properties.limits.maxPerStageDescriptorStorageBuffers;
    if (version < VK_API_VERSION_1_1) {
        return tn_decline(why, "%s has Vulkan %u.%u; 1.1 is needed", physical->info.name,
                          VK_API_VERSION_MAJOR(version), VK_API_VERSION_MINOR(version));
    }
    if (buffers < GPU_SLOTS) {
        return tn_decline(why, "%s gives a shader %u storage buffers; %d are needed",
                          physical->info.name, buffers, GPU_SLOTS);
    }
    return TN_OK;
}

tn_status vulkan_physical_query(VkInstance instance, VkPhysicalDevice handle,
                                vulkan_physical* out_physical, tn_message* why) {
    vulkan_physical* physical = out_physical;
    *physical = (vulkan_physical){handle, {sizeof(tn_device_info)}};
    vkGetPhysicalDeviceProperties(handle, &physical->properties);
    vkGetPhysicalDeviceMemoryProperties(handle, &physical->memory);
    snprintf(physical->info.name, sizeof physical->info.name, "%s",
             physical->properties.deviceName);
    if (physical->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) {
        physical->info.flags = TN_DEVICE_SOFTWARE;
    }
    TN_TRY(check_minimum(physical, why));
    TN_TRY(find_queue_family(physical, why));
    TN_TRY(find_extensions(physical, why));
    query_properties(physical);
    return query_features(instance, physical, why);
}

VkResult vulkan_physical_open(const vulkan_physical* physical, VkDevice* out_device) {
    feature_chain chain;
    link_features(physical, &chain);
    chain.core.features.shaderInt64 = (physical->features & GPU_INT64) != 0;
    chain.half.shaderFloat16 = (physical->features & GPU_HALF) != 0;
    chain.dot.shaderIntegerDotProduct = (physical->features & GPU_DOT) != 0;
#ifdef VULKAN_HAS_MATRICES
    const bool has_matrices = (physical->features & VULKAN_MATRIX_FEATURES) != 0;
    chain.half.shaderInt8 = (physical->features & GPU_MATRIX_I8) != 0;
    chain.matrix.cooperativeMatrix = has_matrices;
    chain.model.vulkanMemoryModel = chain.model.vulkanMemoryModelDeviceScope = has_matrices;
    chain.subgroups.computeFullSubgroups = has_matrices;
#endif
    chain.shorts.storageBuffer16BitAccess = physical->small_storage;
    chain.bytes.storageBuffer8BitAccess = physical->small_storage;
    float priorities[VULKAN_MOST_QUEUES];
    for (int i = 0; i < VULKAN_MOST_QUEUES; i++) priorities[i] = 1.0f;
    const VkDeviceQueueCreateInfo queue = {
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueFamilyIndex = physical->queue_family,
        .queueCount = physical->queue_count, .pQueuePriorities = priorities};
    const VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                     &chain.core,
                                     .queueCreateInfoCount = 1,
                                     .pQueueCreateInfos = &queue,
                                     .enabledExtensionCount = physical->extension_count,
                                     .ppEnabledExtensionNames = physical->extensions};
    return vkCreateDevice(physical->handle, &info, NULL, out_device);
}
