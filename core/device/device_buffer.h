/// An application's buffer, which belongs to a backend's driver.
#ifndef TENON_CORE_DEVICE_BUFFER_H
#define TENON_CORE_DEVICE_BUFFER_H

#include <tenon/device_buffer.h>

#include "registry/registry.h"

struct tn_device_buffer {
    tn_references references;
    tn_runtime_host host;
    tn_module* module;
    uint32_t device;
    bool is_read_only;
    size_t bytes;
    size_t readable_bytes;  ///< A new buffer has room for workloads that read past its end.
    tn_buffer* memory;
    void* handle;
};

#endif
