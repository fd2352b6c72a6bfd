/// Where the memory of an application's device buffer comes from. Since ABI 1.1.
#ifndef TENON_BUFFER_DESC_H
#define TENON_BUFFER_DESC_H

#include <tenon/status.h>

typedef int32_t tn_buffer_kind;
enum {
    TN_BUFFER_NEW = 0,      ///< The driver allocates it, and does not initialise it.
    TN_BUFFER_DMA_BUF = 1,  ///< It is part of the dma-buf `fd`.
    TN_BUFFER_NATIVE = 2,   ///< It is part of `handle`, an object of the driver's own API.
};

/// It is borrowed for the call, with `fd` and `handle`: the driver takes a reference of its own.
typedef struct tn_buffer_desc {
    uint32_t struct_size;
    tn_buffer_kind kind;
    size_t bytes;
    size_t offset;    ///< Where the bytes start in `fd` or `handle`: a multiple of 256.
    uint32_t device;  ///< The device's index, as in `tn_runtime_device`.
    int32_t fd;
    void* handle;  ///< Its type is in the backend's manual, such as `cl_mem`.
} tn_buffer_desc;

#endif
