#include "memory.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/// A new block is as large as those before it together, within these bounds. A model then needs
/// few of the 4,096 allocations that a device has to allow, and wastes at most half of its bytes.
#define SMALLEST_BLOCK ((size_t)4 << 20)
#define LARGEST_BLOCK ((size_t)256 << 20)

enum {
    DEVICE_LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    HOST_VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    HOST_COHERENT = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    HOST_CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
};

/// How well a type of memory suits a use; below 0, not at all.
static int suitability(VkMemoryPropertyFlags flags, vulkan_use use) {
    // Any other property needs a feature that is not enabled, or is for images.
    if (flags & ~(VkFlags)(DEVICE_LOCAL | HOST_VISIBLE | HOST_COHERENT | HOST_CACHED)) return -1;
    if (use == VULKAN_FOR_KERNELS) return (flags & DEVICE_LOCAL) != 0;
    if (!(flags & HOST_VISIBLE)) return -1;
    // The host and the device take turns in an arena's bytes, and only tensors that cross are
    // flushed. A line that the host left dirty could later land on what the device has written.
    if (use == VULKAN_IMPORTED && !(flags & HOST_COHERENT)) return -1;
    // Reading uncached memory is very slow, and the mappable part of a GPU's own is small.
    return 4 * !!(flags & HOST_CACHED) + 2 * !(flags & DEVICE_LOCAL) + !!(flags & HOST_COHERENT);
}

/// The best of the types in `allowed` whose heap could hold `bytes`, or -1. Of equally suitable
/// ones, drivers list the faster first.
static int best_type(const vulkan_physical* physical, uint32_t allowed, vulkan_use use,
                     VkDeviceSize bytes) {
    int best = -1;
    int best_suitability = -1;
    for (uint32_t i = 0; i < physical->memory.memoryTypeCount; i++) {
        const VkMemoryType* type = &physical->memory.memoryTypes[i];
        const bool fits = bytes <= physical->memory.memoryHeaps[type->heapIndex].size;
        if ((allowed >> i & 1) && fits &&
            suitability(type->propertyFlags, use) > best_suitability) {
            best = (int)i;
            best_suitability = suitability(type->propertyFlags, use);
        }
    }
    return best;
}

static VkResult create_buffer(vulkan_logical* logical, vulkan_block* block) {
    const VkExternalMemoryBufferCreateInfo external = {
        VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = VULKAN_HOST_HANDLE};
    const VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                     block->use == VULKAN_IMPORTED ? &external : NULL,
                                     .size = block->bytes, .usage = VULKAN_BUFFER_USAGE};
    VkBuffer buffer;
    const VkResult result = vkCreateBuffer(logical->handle, &info, NULL, &buffer);
    if (result == VK_SUCCESS) block->buffer = buffer;
    return result;
}

static uint32_t importable_types(vulkan_logical* logical, const void* data) {
    const PFN_vkGetMemoryHostPointerPropertiesEXT query =
        (PFN_vkGetMemoryHostPointerPropertiesEXT)vkGetDeviceProcAddr(
            logical->handle, "vkGetMemoryHostPointerPropertiesEXT");
    VkMemoryHostPointerPropertiesEXT found = {VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
    const bool ok = query && query(logical->handle, VULKAN_HOST_HANDLE, data, &found) == VK_SUCCESS;
    return ok ? found.memoryTypeBits : 0;
}

static VkResult allocate_memory(vulkan_logical* logical, vulkan_block* block,
                                VkMemoryPropertyFlags* out_flags) {
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(logical->handle, block->buffer, &needs);
    const VkImportMemoryHostPointerInfoEXT import = {
        VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT, NULL, VULKAN_HOST_HANDLE,
        block->import.data};
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size};
    if (block->use == VULKAN_IMPORTED) {
        needs.memoryTypeBits &= importable_types(logical, block->import.data);
        if (needs.size > block->bytes || !needs.memoryTypeBits) {
            return VK_ERROR_INVALID_EXTERNAL_HANDLE;
        }
        info.pNext = &import;
        info.allocationSize = block->bytes;
    }
    // An integrated GPU's own heap may be small, and the others are the same memory.
    const vulkan_physical* physical = logical->physical;
    const bool may_spill = physical->properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
    do {
        const int type = best_type(physical, needs.memoryTypeBits, block->use, needs.size);
        if (type < 0) break;
        needs.memoryTypeBits &= ~(1u << type);
        info.memoryTypeIndex = (uint32_t)type;
        *out_flags = physical->memory.memoryTypes[type].propertyFlags;
        VkDeviceMemory memory;
        result = vkAllocateMemory(logical->handle, &info, NULL, &memory);
        if (result == VK_SUCCESS) block->memory = memory;
    } while (may_spill && result == VK_ERROR_OUT_OF_DEVICE_MEMORY);
    return result;
}

static VkResult fill_block(vulkan_logical* logical, vulkan_block* block) {
    VkMemoryPropertyFlags flags = 0;
    VkResult result = create_buffer(logical, block);
    if (result == VK_SUCCESS) result = allocate_memory(logical, block, &flags);
    if (result != VK_SUCCESS) return result;
    result = vkBindBufferMemory(logical->handle, block->buffer, block->memory, 0);
    if (result != VK_SUCCESS || !(flags & HOST_VISIBLE)) return result;
    block->is_coherent = (flags & HOST_COHERENT) != 0;
    void* mapped = NULL;
    result = vkMapMemory(logical->handle, block->memory, 0, VK_WHOLE_SIZE, 0, &mapped);
    block->mapped = mapped;
    return result;
}

static void destroy_block(vulkan_logical* logical, vulkan_block* block) {
    vkDestroyBuffer(logical->handle, block->buffer, NULL);
    vkFreeMemory(logical->handle, block->memory, NULL);
    free(block);
}

static VkResult add_block(vulkan_memory* memory, const vulkan_block* wanted) {
    const vulkan_physical* physical = memory->logical->physical;
    uint32_t count = 0;
    for (const vulkan_block* other = memory->blocks; other; other = other->next) count++;
    if (count >= physical->properties.limits.maxMemoryAllocationCount) {
        return VK_ERROR_TOO_MANY_OBJECTS;
    }
    if (wanted->bytes > physical->most_allocation) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    vulkan_block* block = malloc(sizeof *block);
    if (!block) return VK_ERROR_OUT_OF_HOST_MEMORY;
    *block = *wanted;
    const VkResult result = fill_block(memory->logical, block);
    if (result != VK_SUCCESS) {
        destroy_block(memory->logical, block);
        return result;
    }
    block->serial = ++memory->blocks_made;
    block->next = memory->blocks;
    memory->blocks = block;
    return VK_SUCCESS;
}

/// Adds a block with room for `bytes`, and for more unless memory is short.
static VkResult grow(vulkan_memory* memory, vulkan_use use, size_t bytes) {
    size_t roomy = 0;
    for (const vulkan_block* block = memory->blocks; block; block = block->next) {
        if (block->use == use) roomy += block->bytes;
    }
    if (roomy < SMALLEST_BLOCK) roomy = SMALLEST_BLOCK;
    if (roomy > LARGEST_BLOCK) roomy = LARGEST_BLOCK;
    for (; roomy > bytes; roomy /= 2) {
        const vulkan_block wanted = {.use = use, .bytes = gpu_whole_blocks(roomy)};
        const VkResult result = add_block(memory, &wanted);
        if (result != VK_ERROR_OUT_OF_DEVICE_MEMORY) return result;
    }
    return add_block(memory, &(vulkan_block){.use = use, .bytes = bytes});
}

/// Puts `piece` in the block's first gap that is large enough.
static bool place(vulkan_block* block, tn_buffer* piece) {
    size_t offset = 0;
    tn_buffer** link = &block->pieces;
    for (; *link && (*link)->offset - offset < piece->bytes; link = &(*link)->next) {
        offset = (*link)->offset + (*link)->bytes;
    }
    if (block->bytes - offset < piece->bytes) return false;
    *piece = (tn_buffer){*link, block, offset, piece->bytes};
    *link = piece;
    return true;
}

static VkResult find_room(vulkan_memory* memory, const vulkan_block* wanted, tn_buffer* piece) {
    const bool is_import = wanted->use == VULKAN_IMPORTED;
    for (vulkan_block* block = memory->blocks; block && !is_import; block = block->next) {
        if (block->use == wanted->use && place(block, piece)) return VK_SUCCESS;
    }
    const VkResult result =
        is_import ? add_block(memory, wanted) : grow(memory, wanted->use, piece->bytes);
    if (result == VK_SUCCESS) place(memory->blocks, piece);
    return result;
}

/// A buffer of `wanted->bytes`, in a block like `wanted`.
static tn_status acquire(vulkan_memory* memory, const vulkan_block* wanted, tn_buffer** out_buffer,
                         tn_message* why) {
    tn_buffer* piece = malloc(sizeof *piece);
    if (!piece) return vulkan_no_host_memory(why);
    piece->bytes = wanted->bytes;
    pthread_mutex_lock(&memory->lock);
    const VkResult result = find_room(memory, wanted, piece);
    pthread_mutex_unlock(&memory->lock);
    if (result == VK_SUCCESS) {
        *out_buffer = piece;
        return TN_OK;
    }
    free(piece);
    char action[64];
    snprintf(action, sizeof action, "%s %zu bytes",
             wanted->use == VULKAN_IMPORTED ? "import" : "allocate", wanted->bytes);
    return vulkan_check(memory->logical, result, action, why);
}

tn_status vulkan_allocate(vulkan_memory* memory, vulkan_use use, size_t bytes,
                          tn_buffer** out_buffer, tn_message* why) {
    const vulkan_block wanted = {.use = use, .bytes = bytes};
    return acquire(memory, &wanted, out_buffer, why);
}

tn_status vulkan_import(vulkan_memory* memory, const tn_import* import, tn_buffer** out_buffer,
                        tn_message* why) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const vulkan_block wanted = {.use = VULKAN_IMPORTED,
                                 .bytes = (import->bytes + page - 1) / page * page,
                                 .import = *import};
    return acquire(memory, &wanted, out_buffer, why);
}

/// One small block of each use stays, so that a series of short-lived models allocates nothing.
static bool is_worth_keeping(const vulkan_memory* memory, const vulkan_block* empty) {
    for (const vulkan_block* block = memory->blocks; block; block = block->next) {
        if (block != empty && block->use == empty->use && !block->pieces) return false;
    }
    return empty->use != VULKAN_IMPORTED && empty->bytes == SMALLEST_BLOCK;
}

void vulkan_release(vulkan_memory* memory, tn_buffer* buffer) {
    vulkan_block* block = buffer->block;
    const tn_import import = block->import;
    pthread_mutex_lock(&memory->lock);
    tn_buffer** piece = &block->pieces;
    while (*piece != buffer) piece = &(*piece)->next;
    *piece = buffer->next;
    if (!block->pieces && !is_worth_keeping(memory, block)) {
        vulkan_block** link = &memory->blocks;
        while (*link != block) link = &(*link)->next;
        *link = block->next;
        destroy_block(memory->logical, block);
    }
    pthread_mutex_unlock(&memory->lock);
    free(buffer);
    if (import.release) import.release(import.user);
}

void vulkan_free_blocks(vulkan_memory* memory) {
    while (memory->blocks) {
        vulkan_block* block = memory->blocks;
        memory->blocks = block->next;
        destroy_block(memory->logical, block);
    }
}

static tn_status synchronise(vulkan_logical* logical, gpu_range range,
                             PFN_vkFlushMappedMemoryRanges call, tn_message* why) {
    const vulkan_block* block = range.buffer->block;
    if (block->is_coherent) return TN_OK;
    const VkMappedMemoryRange mapped = {VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, NULL, block->memory,
                                        range.buffer->offset + range.offset,
                                        gpu_whole_blocks(range.bytes)};
    return vulkan_check(logical, call(logical->handle, 1, &mapped), "synchronise memory", why);
}

tn_status vulkan_flush(vulkan_logical* logical, gpu_range range, tn_message* why) {
    return synchronise(logical, range, vkFlushMappedMemoryRanges, why);
}

tn_status vulkan_invalidate(vulkan_logical* logical, gpu_range range, tn_message* why) {
    return synchronise(logical, range, vkInvalidateMappedMemoryRanges, why);
}

bool vulkan_imports_shared_pages(vulkan_memory* memory) {
    tn_import page = {sizeof page, -1, .bytes = (size_t)sysconf(_SC_PAGESIZE)};
    page.data = mmap(NULL, page.bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page.data == MAP_FAILED) return false;
    tn_buffer* buffer = NULL;
    vulkan_import(memory, &page, &buffer, NULL);
    if (buffer) vulkan_release(memory, buffer);
    munmap(page.data, page.bytes);
    return buffer != NULL;
}
