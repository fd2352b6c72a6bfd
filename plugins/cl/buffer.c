#include "buffer.h"

static tn_status create(gpu_device* device, size_t bytes, void* data, tn_buffer** out_buffer,
                        tn_message* why) {
    const tn_host* host = device->base.host;
    tn_buffer* buffer = host->allocate(host, sizeof *buffer);
    if (!buffer) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    const cl_mem_flags flags = CL_MEM_READ_WRITE | (data ? CL_MEM_USE_HOST_PTR : 0);
    cl_int error = CL_SUCCESS;
    buffer->memory =
        clCreateBuffer(((ocl_device*)device)->adapter->context, flags, bytes, data, &error);
    if (error != CL_SUCCESS) {
        host->release(host, buffer);
        char action[64];
        snprintf(action, sizeof action, "%s %zu bytes", data ? "import" : "allocate", bytes);
        return ocl_check(error, action, why);
    }
    *out_buffer = buffer;
    return TN_OK;
}

tn_status ocl_allocate(gpu_device* device, size_t bytes, tn_buffer** out_buffer, tn_message* why) {
    return create(device, bytes, NULL, out_buffer, why);
}

tn_status ocl_import(gpu_device* device, const tn_import* memory, tn_buffer** out_buffer,
                     tn_message* why) {
    TN_TRY(create(device, memory->bytes, memory->data, out_buffer, why));
    (*out_buffer)->imported = *memory;
    return TN_OK;
}

void ocl_release(gpu_device* device, tn_buffer* buffer) {
    clReleaseMemObject(buffer->memory);
    // All work on the buffer has been waited for, so the driver is done with the host's memory.
    if (buffer->imported.release) buffer->imported.release(buffer->imported.user);
    device->base.host->release(device->base.host, buffer);
}
