/// Device memory.
#ifndef TENON_CL_BUFFER_H
#define TENON_CL_BUFFER_H

#include "adapter.h"

struct tn_buffer {
    cl_mem memory;
    tn_import imported;  ///< All zero for the device's own memory.
};

/// As in `gpu_api`.
tn_status ocl_allocate(gpu_device* device, size_t bytes, tn_buffer** out_buffer, tn_message* why);
tn_status ocl_import(gpu_device* device, const tn_import* memory, tn_buffer** out_buffer,
                     tn_message* why);
void ocl_release(gpu_device* device, tn_buffer* buffer);

#endif
