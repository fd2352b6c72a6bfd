/// The device's memory, and the transfers to and from it.
#include "npu.h"

tn_buffer* npu_allocate(const tn_host* host, size_t bytes) {
    tn_buffer* buffer = host->allocate(host, sizeof *buffer + bytes);
    if (buffer) buffer->bytes = (uint8_t*)(buffer + 1);
    return buffer;
}

static tn_status allocate_buffer(tn_device* device, size_t bytes, tn_buffer** out_buffer,
                                 tn_message* why) {
    *out_buffer = npu_allocate(device->host, bytes);
    return *out_buffer ? TN_OK : npu_no_memory(why);
}

static bool can_import(tn_device* device) {
    return ((npu_device*)device)->unified;
}

static tn_status import_buffer(tn_device* device, const tn_import* memory, tn_buffer** out_buffer,
                               tn_message* why) {
    TN_TRY(allocate_buffer(device, 0, out_buffer, why));
    (*out_buffer)->bytes = memory->data;
    (*out_buffer)->imported = *memory;
    return TN_OK;
}

static void release_buffer(tn_device* device, tn_buffer* buffer) {
    if (buffer->imported.release) buffer->imported.release(buffer->imported.user);
    device->host->release(device->host, buffer);
}

typedef struct transfer {
    npu_workload base;
    tn_transfer kind;
    size_t bytes;
} transfer;

static void run_transfer(const npu_workload* workload, const tn_execution* execution) {
    const transfer* self = (const transfer*)workload;
    const tn_binding* from = execution->inputs[0];
    if (self->kind == TN_TRANSFER_UPLOAD) {
        memcpy(npu_address_of(execution->outputs[0]), from->data, self->bytes);
    } else if (self->kind == TN_TRANSFER_DOWNLOAD) {
        memcpy(execution->outputs[0]->data, npu_address_of(from), self->bytes);
    } else {
        // MAP and UNMAP. A chip that is not coherent would clean or invalidate its cache here.
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
    }
}

static tn_status create_transfer(tn_device* device, tn_transfer kind, const tn_tensor* tensor,
                                 tn_workload** out_workload, tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable, npu_enqueue, tn_kit_workload_destroy};
    transfer* self = tn_kit_workload_new(device, &vtable, sizeof *self, why);
    if (!self) return TN_NO_MEMORY;
    self->base.job = run_transfer;
    self->kind = kind;
    self->bytes = tn_tensor_bytes(tensor);
    *out_workload = &self->base.base.base;
    return TN_OK;
}

const tn_memory_extension npu_memory = {
    .struct_size = sizeof npu_memory,
    .allocate_buffer = allocate_buffer,
    .release_buffer = release_buffer,
    .create_transfer = create_transfer,
    .can_import = can_import,
    .import_buffer = import_buffer,
};
