/// Preloaded between the plugin and the Vulkan loader. It appends calls to the file SPY_LOG, and
/// misbehaves as SPY_FAULT says:
///
///     FUNCTION N RESULT   the Nth call of FUNCTION, from 1, returns the VkResult RESULT
///     budget BYTES        allocations fail beyond this total
///     no_barriers         barriers are dropped
///     discrete [FAULT]    a discrete GPU with several queues, whose mappings really are not
///                         coherent; another fault may follow
///     modest              such a GPU with one queue, small limits and no optional ability
///     slow                no fence is signalled before a wait, which takes 5 ms or more
///     incoherent          no memory claims to be coherent
///     other_device        the device has another id
///     old                 the device has Vulkan 1.0
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan_core.h>

/// The loader's function. The plugin's libraries are not in the scope that RTLD_NEXT searches.
#define REAL(name) ((PFN_##name)dlsym(dlopen("libvulkan.so.1", RTLD_NOW), #name))

static bool has_queues(void) {
    const char* text = getenv("SPY_FAULT");
    return text && strncmp(text, "discrete", strlen("discrete")) == 0;
}

static const char* fault(void) {
    const char* text = getenv("SPY_FAULT");
    if (!text) return "";
    return has_queues() && strchr(text, ' ') ? strchr(text, ' ') + 1 : text;
}

static bool is_modest(void) {
    return strcmp(fault(), "modest") == 0;
}

static bool is_discrete(void) {
    return is_modest() || has_queues();
}

static void write_line(const char* line) {
    const char* path = getenv("SPY_LOG");
    FILE* log = path ? fopen(path, "a") : NULL;
    if (!log) return;
    fprintf(log, "%s\n", line);
    fclose(log);
}

#define NOTE(...)                                 \
    do {                                          \
        char line[256];                           \
        snprintf(line, sizeof line, __VA_ARGS__); \
        write_line(line);                         \
    } while (0)

static VkResult planted_result(const char* function, long* calls) {
    const size_t length = strlen(function);
    NOTE("%s", function);
    ++*calls;
    if (strncmp(fault(), function, length) != 0 || fault()[length] != ' ') return VK_SUCCESS;
    char* rest;
    const long victim = strtol(fault() + length, &rest, 10);
    return victim == *calls ? (VkResult)strtol(rest, NULL, 10) : VK_SUCCESS;
}

#define MAYBE_FAIL()                                               \
    do {                                                           \
        static long calls;                                         \
        const VkResult planted = planted_result(__func__, &calls); \
        if (planted != VK_SUCCESS) return planted;                 \
    } while (0)

// NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
#define WATCH(name, parameters, arguments) \
    VkResult name parameters {             \
        MAYBE_FAIL();                      \
        return REAL(name) arguments;       \
    }
#define WATCH_CREATION(kind)                                                                      \
    WATCH(                                                                                        \
        vkCreate##kind,                                                                           \
        (VkDevice a, const Vk##kind##CreateInfo* b, const VkAllocationCallbacks* c, Vk##kind* d), \
        (a, b, c, d))

WATCH_CREATION(Buffer)
WATCH_CREATION(BufferView)
WATCH_CREATION(CommandPool)
WATCH_CREATION(DescriptorPool)
WATCH_CREATION(DescriptorSetLayout)
WATCH_CREATION(Fence)
WATCH_CREATION(PipelineLayout)
WATCH(vkAllocateDescriptorSets,
      (VkDevice a, const VkDescriptorSetAllocateInfo* b, VkDescriptorSet* c), (a, b, c))
WATCH(vkBindBufferMemory, (VkDevice a, VkBuffer b, VkDeviceMemory c, VkDeviceSize d), (a, b, c, d))
WATCH(vkBeginCommandBuffer, (VkCommandBuffer a, const VkCommandBufferBeginInfo* b), (a, b))
WATCH(vkEndCommandBuffer, (VkCommandBuffer a), (a))
WATCH(vkDeviceWaitIdle, (VkDevice a), (a))

VkResult vkWaitForFences(VkDevice device, uint32_t count, const VkFence* fences, VkBool32 all,
                         uint64_t timeout) {
    MAYBE_FAIL();
    if (strcmp(fault(), "slow") == 0) usleep(5000);
    return REAL(vkWaitForFences)(device, count, fences, all, timeout);
}

/// It waits, so that a poll is one call however busy the machine is.
VkResult vkGetFenceStatus(VkDevice device, VkFence fence) {
    MAYBE_FAIL();
    if (strcmp(fault(), "slow") == 0) return VK_NOT_READY;
    return REAL(vkWaitForFences)(device, 1, &fence, VK_TRUE, UINT64_MAX);
}

/// A discrete GPU's queues are addresses of these, and all stand for the driver's first.
typedef struct planted_queue {
    VkQueue real;
    uint32_t index;
} planted_queue;

static planted_queue queues[4096];
static atomic_size_t queues_given;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;

static VkQueue real_queue(VkQueue queue) {
    return has_queues() ? ((planted_queue*)queue)->real : queue;
}

void vkGetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice physical, uint32_t* count,
                                              VkQueueFamilyProperties* out) {
    REAL(vkGetPhysicalDeviceQueueFamilyProperties)(physical, count, out);
    for (uint32_t i = 0; out && i < *count; i++) {
        if (is_discrete()) out[i].queueCount = has_queues() ? 16 : 1;
    }
}

VkResult vkCreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                        const VkAllocationCallbacks* heap, VkDevice* out) {
    MAYBE_FAIL();
    VkDeviceCreateInfo passed = *info;
    VkDeviceQueueCreateInfo one = *info->pQueueCreateInfos;
    one.queueCount = 1;
    if (has_queues()) passed.pQueueCreateInfos = &one;
    return REAL(vkCreateDevice)(physical, &passed, heap, out);
}

void vkGetDeviceQueue(VkDevice device, uint32_t family, uint32_t index, VkQueue* out) {
    REAL(vkGetDeviceQueue)(device, family, has_queues() ? 0 : index, out);
    if (!has_queues()) return;
    planted_queue* queue = &queues[queues_given++ % (sizeof queues / sizeof *queues)];
    *queue = (planted_queue){*out, index};
    *out = (VkQueue)queue;
}

VkResult vkQueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo* infos, VkFence fence) {
    MAYBE_FAIL();
    if (!has_queues()) return REAL(vkQueueSubmit)(queue, count, infos, fence);
    NOTE("on queue %u", ((planted_queue*)queue)->index);
    pthread_mutex_lock(&queue_lock);
    const VkResult result = REAL(vkQueueSubmit)(real_queue(queue), count, infos, fence);
    pthread_mutex_unlock(&queue_lock);
    return result;
}

VkResult vkQueueWaitIdle(VkQueue queue) {
    MAYBE_FAIL();
    return REAL(vkQueueWaitIdle)(real_queue(queue));
}

VkResult vkCreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                  const VkComputePipelineCreateInfo* infos,
                                  const VkAllocationCallbacks* heap, VkPipeline* out) {
    *out = VK_NULL_HANDLE;
    MAYBE_FAIL();
    return REAL(vkCreateComputePipelines)(device, cache, count, infos, heap, out);
}

void vkDestroyPipeline(VkDevice device, VkPipeline pipeline, const VkAllocationCallbacks* heap) {
    if (pipeline) NOTE("vkDestroyPipeline");
    REAL(vkDestroyPipeline)(device, pipeline, heap);
}

VkResult vkCreatePipelineCache(VkDevice device, const VkPipelineCacheCreateInfo* info,
                               const VkAllocationCallbacks* heap, VkPipelineCache* out) {
    MAYBE_FAIL();
    NOTE("cache %zu", info->initialDataSize);
    return REAL(vkCreatePipelineCache)(device, info, heap, out);
}

VkResult vkCreateShaderModule(VkDevice device, const VkShaderModuleCreateInfo* info,
                              const VkAllocationCallbacks* heap, VkShaderModule* out) {
    MAYBE_FAIL();
    const char* name = memmem(info->pCode, info->codeSize, "tenon_", strlen("tenon_"));
    NOTE("kernel %s %zu", name ? name + strlen("tenon_") : "?", info->codeSize);
    // The header has 5 words, and each OpCapability 2.
    for (const uint32_t* at = info->pCode + 5; at[0] == (2 << 16 | 17); at += 2)
        NOTE("capability %u", at[1]);
    return REAL(vkCreateShaderModule)(device, info, heap, out);
}

void vkCmdDispatch(VkCommandBuffer buffer, uint32_t x, uint32_t y, uint32_t z) {
    NOTE("dispatch %u %u %u", x, y, z);
    REAL(vkCmdDispatch)(buffer, x, y, z);
}

void vkCmdCopyBuffer(VkCommandBuffer buffer, VkBuffer from, VkBuffer to, uint32_t count,
                     const VkBufferCopy* regions) {
    NOTE("copy %zu", (size_t)regions->size);
    REAL(vkCmdCopyBuffer)(buffer, from, to, count, regions);
}

void vkCmdPipelineBarrier(VkCommandBuffer buffer, VkPipelineStageFlags before,
                          VkPipelineStageFlags after, VkDependencyFlags flags, uint32_t count,
                          const VkMemoryBarrier* barriers, uint32_t buffer_count,
                          const VkBufferMemoryBarrier* buffers, uint32_t image_count,
                          const VkImageMemoryBarrier* images) {
    NOTE("barrier%s",
         (before | after) == VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT ? " of shaders" : "");
    if (strcmp(fault(), "no_barriers") == 0) return;
    REAL(vkCmdPipelineBarrier)
    (buffer, before, after, flags, count, barriers, buffer_count, buffers, image_count, images);
}

void vkGetPhysicalDeviceProperties(VkPhysicalDevice physical, VkPhysicalDeviceProperties* out) {
    REAL(vkGetPhysicalDeviceProperties)(physical, out);
    if (strcmp(fault(), "old") == 0) out->apiVersion = VK_API_VERSION_1_0;
    if (strcmp(fault(), "other_device") == 0) out->deviceID++;
    if (is_discrete()) out->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    if (!is_modest()) return;
    VkPhysicalDeviceLimits* limits = &out->limits;
    limits->maxStorageBufferRange = 1 << 20;
    limits->maxMemoryAllocationCount = 6;
    limits->maxComputeWorkGroupInvocations = 128;
    limits->maxComputeSharedMemorySize = 16384;
    for (int axis = 0; axis < 3; axis++) {
        limits->maxComputeWorkGroupSize[axis] = axis < 2 ? 128 : 64;
        limits->maxComputeWorkGroupCount[axis] = 3;
    }
}

void vkGetPhysicalDeviceFeatures2(VkPhysicalDevice physical, VkPhysicalDeviceFeatures2* out) {
    if (!is_modest()) REAL(vkGetPhysicalDeviceFeatures2)(physical, out);
}

VkResult vkEnumerateDeviceExtensionProperties(VkPhysicalDevice physical, const char* layer,
                                              uint32_t* count, VkExtensionProperties* out) {
    if (!is_modest())
        return REAL(vkEnumerateDeviceExtensionProperties)(physical, layer, count, out);
    *count = 0;
    return VK_SUCCESS;
}

void vkGetPhysicalDeviceMemoryProperties(VkPhysicalDevice physical,
                                         VkPhysicalDeviceMemoryProperties* out) {
    REAL(vkGetPhysicalDeviceMemoryProperties)(physical, out);
    for (uint32_t i = 0; i < out->memoryTypeCount && strcmp(fault(), "incoherent") == 0; i++) {
        out->memoryTypes[i].propertyFlags &= ~(VkFlags)VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    }
    if (!is_discrete()) return;
    out->memoryTypeCount = 2;
    out->memoryTypes[0] =
        (VkMemoryType){VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT};
    out->memoryTypes[1] = (VkMemoryType){VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
}

void vkGetBufferMemoryRequirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements* out) {
    REAL(vkGetBufferMemoryRequirements)(device, buffer, out);
    if (is_discrete()) out->memoryTypeBits = 3;
}

typedef struct allocation {
    VkDeviceMemory memory;
    size_t bytes;
    uint32_t type;
    char* real;
    char* shadow;  ///< What the host sees of a discrete device's memory.
} allocation;

static allocation allocations[256];

static allocation* find(VkDeviceMemory memory) {
    allocation* found = allocations;
    while (found->memory != memory) found++;
    return found;
}

static void note_staging_bytes(void) {
    size_t total = 0;
    for (size_t i = 0; i < sizeof allocations / sizeof *allocations; i++) {
        if (allocations[i].shadow) total += allocations[i].bytes;
    }
    NOTE("staging %zu", total);
}

VkResult vkAllocateMemory(VkDevice device, const VkMemoryAllocateInfo* info,
                          const VkAllocationCallbacks* heap, VkDeviceMemory* out) {
    MAYBE_FAIL();
    size_t total = info->allocationSize;
    for (size_t i = 0; i < sizeof allocations / sizeof *allocations; i++)
        total += allocations[i].bytes;
    if (strncmp(fault(), "budget ", 7) == 0 && total > strtoul(fault() + 7, NULL, 10)) {
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    VkMemoryAllocateInfo passed = *info;
    if (is_discrete()) passed.memoryTypeIndex = 0;
    const VkResult result = REAL(vkAllocateMemory)(device, &passed, heap, out);
    if (result != VK_SUCCESS) return result;
    *find(VK_NULL_HANDLE) = (allocation){*out, info->allocationSize, info->memoryTypeIndex};
    return VK_SUCCESS;
}

void vkFreeMemory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* heap) {
    allocation* freed = find(memory);
    free(freed->shadow);
    *freed = (allocation){0};
    if (is_discrete()) note_staging_bytes();
    REAL(vkFreeMemory)(device, memory, heap);
}

VkResult vkMapMemory(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                     VkMemoryMapFlags flags, void** out) {
    MAYBE_FAIL();
    allocation* mapped = find(memory);
    if (is_discrete() && mapped->type != 0) return VK_ERROR_MEMORY_MAP_FAILED;
    const VkResult result = REAL(vkMapMemory)(device, memory, offset, size, flags, out);
    if (result != VK_SUCCESS || !is_discrete()) return result;
    mapped->real = *out;
    *out = mapped->shadow = calloc(mapped->bytes, 1);
    note_staging_bytes();
    return VK_SUCCESS;
}

VkResult vkFlushMappedMemoryRanges(VkDevice device, uint32_t count,
                                   const VkMappedMemoryRange* ranges) {
    for (uint32_t i = 0; i < count && is_discrete(); i++) {
        const allocation* it = find(ranges[i].memory);
        memcpy(it->real + ranges[i].offset, it->shadow + ranges[i].offset, ranges[i].size);
    }
    return REAL(vkFlushMappedMemoryRanges)(device, count, ranges);
}

VkResult vkInvalidateMappedMemoryRanges(VkDevice device, uint32_t count,
                                        const VkMappedMemoryRange* ranges) {
    const VkResult result = REAL(vkInvalidateMappedMemoryRanges)(device, count, ranges);
    for (uint32_t i = 0; i < count && is_discrete(); i++) {
        const allocation* it = find(ranges[i].memory);
        memcpy(it->shadow + ranges[i].offset, it->real + ranges[i].offset, ranges[i].size);
    }
    return result;
}
// NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
