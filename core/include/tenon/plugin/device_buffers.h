/// Extension: inputs and outputs in an application's device buffers. Since ABI 1.1.
#ifndef TENON_PLUGIN_DEVICE_BUFFERS_H
#define TENON_PLUGIN_DEVICE_BUFFERS_H

#include <tenon/buffer_desc.h>
#include <tenon/plugin/entry.h>

#define TN_EXTENSION_DEVICE_BUFFERS "tenon.device_buffers"

/// It needs the memory extension. These buffers belong to `host->driver`, not to an open device:
/// the core binds one, at offset 0, to the workloads and transfers of any `tn_device` that is
/// opened with its index. It is not mapped or unmapped. Thread: any, several at once.
typedef struct tn_device_buffers_extension {
    uint32_t struct_size;
    /// Allocates or imports a buffer, on a device that has been described. Declines a kind that it
    /// does not take. `*out_handle` arrives NULL, and gets the buffer's object in the driver's own
    /// API, if there is one. `host` has no options, and lives as long as the buffer.
    tn_status (*create)(const tn_host* host, const tn_buffer_desc* desc, tn_buffer** out_buffer,
                        void** out_handle, tn_message* why);
    /// Frees a buffer, which no enqueued work uses any more.
    void (*release)(const tn_host* host, tn_buffer* buffer);
} tn_device_buffers_extension;

#endif
