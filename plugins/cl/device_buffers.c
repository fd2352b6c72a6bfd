#include "device_buffers.h"

#include "buffer.h"
#include "driver.h"

static tn_status check_foreign(cl_mem memory, cl_context own, const tn_buffer_desc* desc,
                               tn_message* why) {
    cl_context context = NULL;
    size_t size = 0;
    if (!memory ||
        clGetMemObjectInfo(memory, CL_MEM_CONTEXT, sizeof context, &context, NULL) != CL_SUCCESS ||
        clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof size, &size, NULL) != CL_SUCCESS ||
        context != own) {
        return tn_fail(why, TN_INVALID,
                       "the handle is no cl_mem of the backend's context; get that context from "
                       "the handle of a new buffer");
    }
    // Kernels work on whole blocks: see `gpu_range`.
    if (desc->bytes % 256 == 0 && desc->offset + desc->bytes <= size) return TN_OK;
    return tn_fail(why, TN_INVALID,
                   "%zu bytes at offset %zu must be a multiple of 256, and within the %zu of the "
                   "cl_mem",
                   desc->bytes, desc->offset, size);
}

static tn_status obtain(cl_context context, const tn_buffer_desc* desc, cl_mem* out_memory,
                        tn_message* why) {
    cl_int error = CL_SUCCESS;
    if (desc->kind == TN_BUFFER_NEW) {
        *out_memory = clCreateBuffer(context, CL_MEM_READ_WRITE, desc->bytes, NULL, &error);
        return ocl_check(error, "allocate a buffer", why);
    }
    if (desc->kind != TN_BUFFER_NATIVE) {
        return tn_decline(why,
                          "it takes only new buffers and a cl_mem; import a dma-buf as a cl_mem "
                          "with the driver's own extension");
    }
    TN_TRY(check_foreign(desc->handle, context, desc, why));
    if (desc->offset == 0) {
        *out_memory = desc->handle;
        return ocl_check(clRetainMemObject(desc->handle), "hold a buffer", why);
    }
    const cl_buffer_region region = {desc->offset, desc->bytes};
    *out_memory = clCreateSubBuffer(desc->handle, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &error);
    return ocl_check(error, "use a buffer from that offset", why);
}

static tn_status create(const tn_host* host, const tn_buffer_desc* desc, tn_buffer** out_buffer,
                        void** out_handle, tn_message* why) {
    ocl_adapter* adapter = &((const ocl_driver*)host->driver)->adapters[desc->device];
    TN_TRY(ocl_connect(adapter, why));
    tn_buffer* buffer = host->allocate(host, sizeof *buffer);
    if (!buffer) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    const tn_status status = obtain(adapter->context, desc, &buffer->memory, why);
    if (status == TN_OK) {
        *out_buffer = buffer;
        *out_handle = buffer->memory;
    } else {
        host->release(host, buffer);
    }
    return status;
}

static void release(const tn_host* host, tn_buffer* buffer) {
    clReleaseMemObject(buffer->memory);
    host->release(host, buffer);
}

const tn_device_buffers_extension ocl_device_buffers = {sizeof ocl_device_buffers, create, release};
