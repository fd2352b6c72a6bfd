/// Device memory, cut from a few large allocations. Offsets and sizes are multiples of 256, which
/// is the most that a device may ask for descriptors and for flushes. Thread: any.
#ifndef TENON_VULKAN_MEMORY_H
#define TENON_VULKAN_MEMORY_H

#include "logical.h"

typedef enum vulkan_use {
    VULKAN_FOR_KERNELS,
    VULKAN_FOR_STAGING,
    VULKAN_IMPORTED,
} vulkan_use;

/// One allocation, with a `VkBuffer` over all of it.
typedef struct vulkan_block {
    struct vulkan_block* next;
    uint64_t serial;  ///< Unlike a handle or an address, it is never used again.
    vulkan_use use;
    VkDeviceMemory memory;
    VkBuffer buffer;
    size_t bytes;
    uint8_t* mapped;  ///< NULL if the host does not reach it.
    bool is_coherent;
    tn_buffer* pieces;  ///< In the order of their offsets.
    tn_import import;
} vulkan_block;

struct tn_buffer {
    tn_buffer* next;
    vulkan_block* block;
    size_t offset;
    size_t bytes;
};

typedef struct vulkan_memory {
    vulkan_logical* logical;
    pthread_mutex_t lock;
    vulkan_block* blocks;
    uint64_t blocks_made;
} vulkan_memory;

/// `bytes` is a multiple of 256, and not 0. Staging memory is always mapped.
tn_status vulkan_allocate(vulkan_memory* memory, vulkan_use use, size_t bytes,
                          tn_buffer** out_buffer, tn_message* why);
tn_status vulkan_import(vulkan_memory* memory, const tn_import* import, tn_buffer** out_buffer,
                        tn_message* why);
void vulkan_release(vulkan_memory* memory, tn_buffer* buffer);

/// Makes the host's writes to a mapped range available to the next submission.
tn_status vulkan_flush(vulkan_logical* logical, gpu_range range, tn_message* why);
/// Makes finished work's writes to a mapped range visible to the host.
tn_status vulkan_invalidate(vulkan_logical* logical, gpu_range range, tn_message* why);

/// Tries it: some drivers have the extension, but take only anonymous memory.
bool vulkan_imports_shared_pages(vulkan_memory* memory);

/// Frees the spare blocks, after the last buffer.
void vulkan_free_blocks(vulkan_memory* memory);

#endif
