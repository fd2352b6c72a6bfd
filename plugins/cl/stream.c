#include "stream.h"

#include "buffer.h"
#include "program.h"

/// A reading of the device's clock that is asked for, and known after the next wait.
typedef struct reading {
    struct reading* next;
    cl_event marker;
    uint64_t* time;
} reading;

struct gpu_stream {
    const ocl_device* device;
    cl_command_queue queue;
    bool is_profiled;
    bool is_busy;
    reading* readings;
};

/// As `kernel_arguments` in "dialect.inc".
typedef struct ocl_arguments {
    gpu_arguments given;
    cl_uint offsets[GPU_SLOTS];  ///< In blocks of 256 bytes.
    cl_int constants[GPU_CONSTANTS];
} ocl_arguments;

static const tn_host* host_of(const gpu_stream* stream) {
    return stream->device->base.base.host;
}

static tn_status open_queue(gpu_stream* stream, bool profiled, tn_message* why) {
    const ocl_adapter* adapter = stream->device->adapter;
    cl_int error = CL_SUCCESS;
    cl_command_queue queue = clCreateCommandQueue(adapter->context, adapter->id,
                                                  profiled ? CL_QUEUE_PROFILING_ENABLE : 0, &error);
    TN_TRY(ocl_check(error, "create a queue", why));
    if (stream->queue) clReleaseCommandQueue(stream->queue);
    stream->queue = queue;
    stream->is_profiled = profiled;
    return TN_OK;
}

tn_status ocl_create_stream(gpu_device* device, gpu_stream** out_stream, tn_message* why) {
    const tn_host* host = device->base.host;
    gpu_stream* stream = host->allocate(host, sizeof *stream);
    if (!stream) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    stream->device = (const ocl_device*)device;
    const tn_status status = open_queue(stream, false, why);
    if (status == TN_OK) {
        *out_stream = stream;
    } else {
        host->release(host, stream);
    }
    return status;
}

void ocl_destroy_stream(gpu_stream* stream) {
    clReleaseCommandQueue(stream->queue);
    host_of(stream)->release(host_of(stream), stream);
}

static cl_int set_arguments(const gpu_launch* launch, const gpu_range slots[GPU_SLOTS]) {
    const gpu_pipeline* pipeline = launch->pipeline;
    ocl_arguments arguments = {launch->arguments};
    for (cl_uint slot = 0; slot < GPU_SLOTS; slot++) {
        const tn_buffer* buffer = slots[slot].buffer;
        cl_mem memory = buffer ? buffer->memory : NULL;
        const cl_int error = clSetKernelArg(pipeline->kernel, slot, sizeof memory, &memory);
        if (error != CL_SUCCESS) return error;
        arguments.offsets[slot] = (cl_uint)(slots[slot].offset / 256);
    }
    memcpy(arguments.constants, launch->constants, sizeof arguments.constants);
    const size_t size =
        pipeline->variant.is_loose ? sizeof arguments : offsetof(ocl_arguments, constants);
    return clSetKernelArg(pipeline->kernel, GPU_SLOTS, size, &arguments);
}

tn_status ocl_dispatch(gpu_stream* stream, const gpu_launch* launch,
                       const gpu_range slots[GPU_SLOTS], tn_message* why) {
    size_t global[3];
    size_t local[3];
    for (int axis = 0; axis < 3; axis++) {
        local[axis] = launch->local[axis];
        global[axis] =
            (size_t)gpu_steps(launch->arguments.extent[axis], launch->local[axis]) * local[axis];
    }
    gpu_pipeline* pipeline = (gpu_pipeline*)launch->pipeline;
    stream->is_busy = true;
    pthread_mutex_lock(&pipeline->lock);
    cl_int error = set_arguments(launch, slots);
    if (error == CL_SUCCESS) {
        error = clEnqueueNDRangeKernel(stream->queue, pipeline->kernel, 3, NULL, global, local, 0,
                                       NULL, NULL);
    }
    pthread_mutex_unlock(&pipeline->lock);
    return ocl_check(error, "start a kernel", why);
}

tn_status ocl_transfer(gpu_stream* stream, tn_transfer kind, gpu_range range, void* host,
                       tn_message* why) {
    // OpenCL defines a transfer between an imported buffer and its own host memory as the way to
    // make the two agree. A device that uses that memory in place copies nothing.
    if (!host) host = (uint8_t*)range.buffer->imported.data + range.offset;
    cl_mem memory = range.buffer->memory;
    stream->is_busy = true;
    if (kind == TN_TRANSFER_UPLOAD || kind == TN_TRANSFER_UNMAP) {
        return ocl_check(clEnqueueWriteBuffer(stream->queue, memory, CL_FALSE, range.offset,
                                              range.bytes, host, 0, NULL, NULL),
                         "upload a tensor", why);
    }
    return ocl_check(clEnqueueReadBuffer(stream->queue, memory, CL_FALSE, range.offset, range.bytes,
                                         host, 0, NULL, NULL),
                     "download a tensor", why);
}

tn_status ocl_timestamp(gpu_stream* stream, uint64_t* out_time, tn_message* why) {
    // Profiling slows some drivers down, so a queue gets it only once it is wanted.
    if (!stream->is_profiled) {
        if (stream->is_busy) TN_TRY(ocl_wait(stream, why));
        TN_TRY(open_queue(stream, true, why));
    }
    const tn_host* host = host_of(stream);
    reading* wanted = host->allocate(host, sizeof *wanted);
    if (!wanted) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    *wanted = (reading){stream->readings, NULL, out_time};
    stream->readings = wanted;
    return ocl_check(clEnqueueMarkerWithWaitList(stream->queue, 0, NULL, &wanted->marker),
                     "read the device's clock", why);
}

tn_status ocl_submit(gpu_stream* stream, tn_message* why) {
    return ocl_check(clFlush(stream->queue), "submit work", why);
}

tn_status ocl_wait(gpu_stream* stream, tn_message* why) {
    cl_int error = clFinish(stream->queue);
    stream->is_busy = false;
    while (stream->readings) {
        reading* done = stream->readings;
        stream->readings = done->next;
        if (done->marker && error == CL_SUCCESS) {
            error = clGetEventProfilingInfo(done->marker, CL_PROFILING_COMMAND_END,
                                            sizeof *done->time, done->time, NULL);
        }
        if (done->marker) clReleaseEvent(done->marker);
        host_of(stream)->release(host_of(stream), done);
    }
    return ocl_check(error, "finish the work", why);
}
