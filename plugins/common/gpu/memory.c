/// The memory extension: buffers, and the transfers at a partition's edges.
#include <tenon/kit/factory.h>

#include "extensions.h"
#include "queue.h"

static tn_status allocate_buffer(tn_device* device, size_t bytes, tn_buffer** out_buffer,
                                 tn_message* why) {
    return gpu_allocate((gpu_device*)device, bytes, out_buffer, why);
}

static void release_buffer(tn_device* base, tn_buffer* buffer) {
    gpu_device* device = (gpu_device*)base;
    device->api->release(device, buffer);
}

static bool can_import(tn_device* device) {
    return ((gpu_device*)device)->unified;
}

static tn_status import_buffer(tn_device* base, const tn_import* memory, tn_buffer** out_buffer,
                               tn_message* why) {
    gpu_device* device = (gpu_device*)base;
    return device->api->import(device, memory, out_buffer, why);
}

typedef struct transfer {
    tn_kit_workload base;
    tn_transfer kind;
    const tn_tensor* tensor;
    size_t bytes;
} transfer;

static tn_status enqueue_transfer(const tn_workload* workload, const tn_execution* execution,
                                  tn_message* why) {
    const transfer* self = (const transfer*)workload;
    const tn_binding* on_device = execution->inputs[0];
    void* host = NULL;
    if (self->kind == TN_TRANSFER_UPLOAD) {
        host = execution->inputs[0]->data;
        on_device = execution->outputs[0];
    } else if (self->kind == TN_TRANSFER_DOWNLOAD) {
        host = execution->outputs[0]->data;
    }
    tn_queue* queue = execution->queue;
    // A software device needs the cores for itself.
    queue->staging.threads = gpu_is_cpu(queue->device) ? NULL : execution->threads;
    const gpu_range range = {on_device->buffer, on_device->offset, self->bytes};
    return gpu_queue_transfer(queue, self->kind, range, host, why);
}

static tn_status resize_transfer(tn_workload* workload, tn_message* why) {
    (void)why;
    transfer* self = (transfer*)workload;
    self->bytes = tn_tensor_bytes(self->tensor);
    return TN_OK;
}

static tn_status create_transfer(tn_device* device, tn_transfer kind, const tn_tensor* tensor,
                                 tn_workload** out_workload, tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable, enqueue_transfer, tn_kit_workload_destroy,
                                        .resize = resize_transfer};
    if (kind < TN_TRANSFER_UPLOAD || kind > TN_TRANSFER_MAP) {
        return tn_decline(why, "transfer %d is unknown", kind);
    }
    transfer* self = tn_kit_workload_new(device, &vtable, sizeof *self, why);
    if (!self) return TN_NO_MEMORY;
    self->kind = kind;
    self->tensor = tensor;
    self->bytes = tn_tensor_bytes(tensor);
    *out_workload = &self->base.base;
    return TN_OK;
}

const tn_memory_extension gpu_memory_extension = {
    .struct_size = sizeof gpu_memory_extension,
    .allocate_buffer = allocate_buffer,
    .release_buffer = release_buffer,
    .create_transfer = create_transfer,
    .can_import = can_import,
    .import_buffer = import_buffer,
};
