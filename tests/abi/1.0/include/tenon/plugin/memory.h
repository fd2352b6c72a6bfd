/// Extension: memory that the host cannot simply address.
#ifndef TENON_PLUGIN_MEMORY_H
#define TENON_PLUGIN_MEMORY_H

#include <tenon/plugin/entry.h>

#define TN_EXTENSION_MEMORY "tenon.memory"

/// The workloads that the planner puts at a partition's edges.
typedef int32_t tn_transfer;
enum {
    TN_TRANSFER_UPLOAD = 1,    ///< Copies input 0, in host memory, to output 0, in a buffer.
    TN_TRANSFER_DOWNLOAD = 2,  ///< Copies input 0, in a buffer, to output 0, in host memory.
    TN_TRANSFER_UNMAP = 3,  ///< Makes the host's writes to imported input 0 visible to the device.
    TN_TRANSFER_MAP = 4,    ///< Makes the device's writes to imported input 0 visible to the host.
};

/// Host memory that a device may use in place, by address or by file descriptor.
typedef struct tn_import {
    uint32_t struct_size;
    int32_t fd;  ///< Maps the same bytes; valid until `release`.
    void* data;  ///< Aligned to a page.
    size_t bytes;
    /// After a successful import, the backend calls this once, when it has finished with the memory
    /// and no later than `release_buffer`.
    void (*release)(void* user);
    void* user;
} tn_import;

/// With this extension, every operand and the scratch of the backend's workloads is bound as a
/// buffer and an offset that is a multiple of 256. Thread: any, but one call at a time per device.
typedef struct tn_memory_extension {
    uint32_t struct_size;
    /// A buffer that is not initialised. Fails with `TN_NO_MEMORY` when the device is full.
    tn_status (*allocate_buffer)(tn_device* device, size_t bytes, tn_buffer** out_buffer,
                                 tn_message* why);
    /// Frees an allocated or imported buffer, which no enqueued work uses any more.
    void (*release_buffer)(tn_device* device, tn_buffer* buffer);
    /// A workload that transfers `tensor`, which outlives it. The core destroys it.
    tn_status (*create_transfer)(tn_device* device, tn_transfer kind, const tn_tensor* tensor,
                                 tn_workload** out_workload, tn_message* why);
    /// Whether this device shares memory with the host. If so, a context imports its arena, and
    /// tensors cross by UNMAP and MAP without a copy. NULL means no.
    bool (*can_import)(tn_device* device);
    /// A buffer over `memory`. Required if `can_import` is there.
    tn_status (*import_buffer)(tn_device* device, const tn_import* memory, tn_buffer** out_buffer,
                               tn_message* why);
} tn_memory_extension;

#endif
