#include "stream.h"

#include "buffer.h"
#include "pipeline.h"

/// A reading of the device's clock that is asked for, and known after the next wait. It is taken
/// from a kernel or a transfer next to it: OpenCL 1.2 gives a marker no times.
typedef struct reading {
    struct reading* next;
    cl_event command;  ///< NULL until the run has one.
    cl_profiling_info moment;
    uint64_t* time;
} reading;

/// Memory that the driver has pinned. It stays mapped, and transfers name it by its address.
typedef struct pinned {
    cl_mem memory;
    uint8_t* mapped;
    cl_event flushed;  ///< Of its last copy, until that has been waited for.
} pinned;

struct gpu_stream {
    const ocl_device* device;
    cl_command_queue queue;
    bool is_profiled;
    bool is_busy;
    cl_event latest;  ///< Of the latest command, or NULL if it was given none.
    reading* readings;
    uint64_t last_time;  ///< For readings in a run without commands.
    pinned slabs[GPU_SLABS];
};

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

static void release_slabs(gpu_stream* stream, uint32_t first) {
    for (pinned* slab = stream->slabs + first; slab < stream->slabs + GPU_SLABS; slab++) {
        if (!slab->memory) continue;
        clEnqueueUnmapMemObject(stream->queue, slab->memory, slab->mapped, 0, NULL, NULL);
        clFinish(stream->queue);
        clReleaseMemObject(slab->memory);
        *slab = (pinned){0};
    }
}

void ocl_trim(gpu_stream* stream) {
    release_slabs(stream, 1);
    // If this fails, the stream only stays slower.
    if (stream->is_profiled) open_queue(stream, false, NULL);
}

void ocl_destroy_stream(gpu_stream* stream) {
    release_slabs(stream, 0);
    clReleaseCommandQueue(stream->queue);
    host_of(stream)->release(host_of(stream), stream);
}

static void attach(reading* wanted, cl_event command, cl_profiling_info moment) {
    clRetainEvent(command);
    wanted->command = command;
    wanted->moment = moment;
}

/// Follows each attempt to enqueue. It takes over `event`, which may be NULL.
static void note_command(gpu_stream* stream, cl_event event) {
    stream->is_busy = true;
    if (stream->latest) clReleaseEvent(stream->latest);
    stream->latest = event;
    for (reading* at = stream->readings; event && at && !at->command; at = at->next) {
        attach(at, event, CL_PROFILING_COMMAND_START);
    }
}

static cl_int set_arguments(const gpu_launch* launch, const gpu_range slots[GPU_SLOTS]) {
    const ocl_program* program = &launch->pipeline->program;
    ocl_arguments arguments = {launch->arguments};
    for (cl_uint slot = 0; slot < GPU_SLOTS; slot++) {
        const tn_buffer* buffer = slots[slot].buffer;
        cl_mem memory = buffer ? buffer->memory : NULL;
        const cl_int error = clSetKernelArg(program->kernel, slot, sizeof memory, &memory);
        if (error != CL_SUCCESS) return error;
        arguments.offsets[slot] = (cl_uint)(slots[slot].offset / 256);
    }
    memcpy(arguments.constants, launch->constants, sizeof arguments.constants);
    const size_t size =
        program->variant.is_loose ? sizeof arguments : offsetof(ocl_arguments, constants);
    return clSetKernelArg(program->kernel, GPU_SLOTS, size, &arguments);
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
    cl_event event = NULL;
    pthread_mutex_lock(&pipeline->lock);
    cl_int error = set_arguments(launch, slots);
    if (error == CL_SUCCESS) {
        error = clEnqueueNDRangeKernel(stream->queue, pipeline->program.kernel, 3, NULL, global,
                                       local, 0, NULL, stream->is_profiled ? &event : NULL);
    }
    pthread_mutex_unlock(&pipeline->lock);
    note_command(stream, event);
    return ocl_check(error, "start a kernel", why);
}

static tn_status enqueue_transfer(gpu_stream* stream, tn_transfer kind, gpu_range range, void* host,
                                  tn_message* why) {
    cl_mem memory = range.buffer->memory;
    const bool is_upload = kind == TN_TRANSFER_UPLOAD || kind == TN_TRANSFER_UNMAP;
    cl_event event = NULL;
    const cl_int error = is_upload
                             ? clEnqueueWriteBuffer(stream->queue, memory, CL_FALSE, range.offset,
                                                    range.bytes, host, 0, NULL, &event)
                             : clEnqueueReadBuffer(stream->queue, memory, CL_FALSE, range.offset,
                                                   range.bytes, host, 0, NULL, &event);
    note_command(stream, event);
    return ocl_check(error, is_upload ? "upload a tensor" : "download a tensor", why);
}

tn_status ocl_transfer(gpu_stream* stream, tn_transfer kind, gpu_range range, void* host,
                       tn_message* why) {
    // A driver would stage the host's memory itself, but on one thread, and waiting as it does.
    // Only a small upload is faster so: it travels among the commands.
    const bool is_small_upload = kind == TN_TRANSFER_UPLOAD && range.bytes <= 32 << 10;
    if (host && stream->device->adapter->is_discrete && !is_small_upload) return TN_UNSUPPORTED;
    // OpenCL defines a transfer between an imported buffer and its own host memory as the way to
    // make the two agree. A device that uses that memory in place copies nothing.
    if (!host) host = (uint8_t*)range.buffer->imported.data + range.offset;
    return enqueue_transfer(stream, kind, range, host, why);
}

tn_status ocl_create_slab(gpu_stream* stream, uint32_t slab, size_t bytes, uint8_t** out_mapped,
                          tn_message* why) {
    static const char action[] = "allocate staging memory";
    cl_int error = CL_SUCCESS;
    cl_mem memory = clCreateBuffer(stream->device->adapter->context, CL_MEM_ALLOC_HOST_PTR, bytes,
                                   NULL, &error);
    TN_TRY(ocl_check(error, action, why));
    *out_mapped = clEnqueueMapBuffer(stream->queue, memory, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                     bytes, 0, NULL, NULL, &error);
    if (error == CL_SUCCESS) {
        stream->slabs[slab] = (pinned){memory, *out_mapped};
    } else {
        clReleaseMemObject(memory);
    }
    return ocl_check(error, action, why);
}

tn_status ocl_copy(gpu_stream* stream, tn_transfer kind, gpu_range range, uint32_t slab,
                   size_t offset, tn_message* why) {
    return enqueue_transfer(stream, kind, range, stream->slabs[slab].mapped + offset, why);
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
    *wanted = (reading){stream->readings, .time = out_time};
    stream->readings = wanted;
    if (stream->latest) attach(wanted, stream->latest, CL_PROFILING_COMMAND_END);
    return TN_OK;
}

tn_status ocl_submit(gpu_stream* stream, tn_message* why) {
    // The wait needs an event behind all the work. A download has usually left one.
    if (stream->is_busy && !stream->latest) {
        TN_TRY(ocl_check(clEnqueueMarkerWithWaitList(stream->queue, 0, NULL, &stream->latest),
                         "submit work", why));
    }
    return ocl_check(clFlush(stream->queue), "submit work", why);
}

tn_status ocl_flush_slab(gpu_stream* stream, uint32_t slab, tn_message* why) {
    TN_TRY(ocl_submit(stream, why));
    // There is none if the stream has been waited for since the slab's last copy.
    if (stream->latest) clRetainEvent(stream->latest);
    stream->slabs[slab].flushed = stream->latest;
    return TN_OK;
}

/// Releases `*event`, if there is one, after a wait that gave `error`. clFinish() may succeed
/// although a command was ended by a fault. Only events tell of that.
static cl_int conclude(cl_event* event, cl_int error) {
    if (!*event) return error;
    cl_int outcome = CL_COMPLETE;
    if (error == CL_SUCCESS) {
        error = clGetEventInfo(*event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof outcome, &outcome,
                               NULL);
    }
    clReleaseEvent(*event);
    *event = NULL;
    return outcome < 0 ? outcome : error;
}

tn_status ocl_await_slab(gpu_stream* stream, uint32_t slab, tn_message* why) {
    cl_event* flushed = &stream->slabs[slab].flushed;
    if (!*flushed) return TN_OK;
    return ocl_check(conclude(flushed, clWaitForEvents(1, flushed)), "finish the work", why);
}

static cl_int finish(gpu_stream* stream) {
    cl_int error = clFinish(stream->queue);
    stream->is_busy = false;
    for (uint32_t i = 0; i < GPU_SLABS; i++) error = conclude(&stream->slabs[i].flushed, error);
    return conclude(&stream->latest, error);
}

tn_status ocl_wait(gpu_stream* stream, tn_message* why) {
    cl_int error = finish(stream);
    while (stream->readings) {
        reading* done = stream->readings;
        stream->readings = done->next;
        *done->time = stream->last_time;
        if (done->command && error == CL_SUCCESS) {
            error = clGetEventProfilingInfo(done->command, done->moment, sizeof *done->time,
                                            done->time, NULL);
        }
        if (*done->time > stream->last_time) stream->last_time = *done->time;
        if (done->command) clReleaseEvent(done->command);
        host_of(stream)->release(host_of(stream), done);
    }
    return ocl_check(error, "finish the work", why);
}
