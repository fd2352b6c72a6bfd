/// Device memory, a queue that does its work when it is waited for, and a clock.
#include "faulty.h"

enum { QUEUE_LENGTH = 64 };

struct tn_queue {
    job jobs[QUEUE_LENGTH];
    size_t count;
    size_t submitted;
    uint64_t clock;
};

static void run_first(tn_queue* queue, size_t count) {
    for (size_t i = 0; i < count; i++) queue->jobs[i].run(&queue->jobs[i]);
    queue->count -= count;
    memmove(queue->jobs, queue->jobs + count, queue->count * sizeof *queue->jobs);
}

static void enqueue(tn_queue* queue, job work) {
    if (queue->count == QUEUE_LENGTH) run_first(queue, queue->count);
    queue->jobs[queue->count++] = work;
}

void dispatch(const tn_execution* execution, job work) {
    if (execution->queue) {
        enqueue(execution->queue, work);
    } else {
        work.run(&work);
    }
}

static tn_status create_queue(tn_device* device, tn_queue** out_queue, tn_message* why) {
    *out_queue = device->host->allocate(device->host, sizeof **out_queue);
    return *out_queue ? TN_OK : tn_fail(why, TN_NO_MEMORY, "out of memory");
}

static void destroy_queue(tn_device* device, tn_queue* queue) {
    device->host->release(device->host, queue);
}

static tn_status submit(tn_queue* queue, tn_fence* out_fence, tn_message* why) {
    (void)why;
    // The fault is a fence that stands before the work, not behind it.
    *out_fence = fault("missing_sync") ? queue->submitted : queue->count;
    return TN_OK;
}

static tn_status wait_for(tn_queue* queue, tn_fence fence, tn_message* why) {
    (void)why;
    run_first(queue, fence);
    queue->submitted = queue->count;
    return TN_OK;
}

const tn_queue_extension queue_extension = {sizeof queue_extension, create_queue, destroy_queue,
                                            submit, wait_for};

static void read_clock(const job* self) {
    *(uint64_t*)self->output = self->bytes;
}

static tn_status timestamp(tn_queue* queue, uint64_t* out_time, tn_message* why) {
    (void)why;
    queue->clock++;
    const size_t time = fault("backward_clock") ? 1000 - queue->clock : queue->clock;
    enqueue(queue, (job){read_clock, .output = out_time, .bytes = time});
    return TN_OK;
}

const tn_timing_extension timing_extension = {sizeof timing_extension, timestamp};

static tn_status allocate_buffer(tn_device* device, size_t bytes, tn_buffer** out_buffer,
                                 tn_message* why) {
    enum { HEADER_BYTES = 256 };
    tn_buffer* buffer = device->host->allocate(device->host, HEADER_BYTES + bytes);
    if (!buffer) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    buffer->memory = (char*)buffer + HEADER_BYTES;
    *out_buffer = buffer;
    return TN_OK;
}

static bool can_import(tn_device* device) {
    (void)device;
    return offers("import");
}

static tn_status import_buffer(tn_device* device, const tn_import* memory, tn_buffer** out_buffer,
                               tn_message* why) {
    TN_TRY(allocate_buffer(device, 0, out_buffer, why));
    **out_buffer = (tn_buffer){memory->data, *memory};
    return TN_OK;
}

static void release_buffer(tn_device* device, tn_buffer* buffer) {
    if (buffer->import.release && !fault("import_never_released"))
        buffer->import.release(buffer->import.user);
    device->host->release(device->host, buffer);
}

typedef struct transfer {
    tn_kit_workload base;
    size_t bytes;  ///< 0 for a map or an unmap, which have nothing to do.
    const tn_tensor* tensor;
} transfer;

static void copy(const job* self) {
    memcpy(self->output, self->inputs[0], self->bytes);
}

static tn_status execute_transfer(const tn_workload* workload, const tn_execution* execution,
                                  tn_message* why) {
    (void)why;
    const size_t bytes = ((const transfer*)workload)->bytes;
    if (bytes) {
        dispatch(execution, (job){copy, .inputs = {address_of(execution->inputs[0])},
                                  address_of(execution->outputs[0]), bytes});
    }
    return TN_OK;
}

static tn_status resize_transfer(tn_workload* workload, tn_message* why) {
    (void)why;
    transfer* self = (transfer*)workload;
    if (self->bytes && !fault("resize_keeps_transfer")) self->bytes = tn_tensor_bytes(self->tensor);
    return TN_OK;
}

static tn_status create_transfer(tn_device* device, tn_transfer kind, const tn_tensor* tensor,
                                 tn_workload** out_workload, tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable, execute_transfer, tn_kit_workload_destroy};
    static const tn_iworkload resizing = {sizeof vtable, execute_transfer, tn_kit_workload_destroy,
                                          .resize = resize_transfer};
    transfer* self =
        tn_kit_workload_new(device, offers(RESIZE) ? &resizing : &vtable, sizeof *self, why);
    if (!self) return TN_NO_MEMORY;
    self->tensor = tensor;
    if (kind == TN_TRANSFER_UPLOAD || kind == TN_TRANSFER_DOWNLOAD)
        self->bytes = tn_tensor_bytes(tensor);
    *out_workload = &self->base.base;
    return TN_OK;
}

const tn_memory_extension memory_extension = {
    sizeof memory_extension, allocate_buffer, release_buffer,
    create_transfer,         can_import,      import_buffer};
