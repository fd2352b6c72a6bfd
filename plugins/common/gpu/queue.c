#include "queue.h"

tn_status gpu_allocate(gpu_device* device, size_t bytes, tn_buffer** out_buffer, tn_message* why) {
    return device->api->allocate(device, gpu_whole_blocks(bytes ? bytes : 1), out_buffer, why);
}

static void destroy_queue(tn_device* base, tn_queue* queue) {
    gpu_device* device = queue->device;
    if (queue->stream) device->api->destroy_stream(queue->stream);
    if (queue->fault) device->api->release(device, queue->fault);
    base->host->release(base->host, queue);
}

static tn_status create_queue(tn_device* base, tn_queue** out_queue, tn_message* why) {
    gpu_device* device = (gpu_device*)base;
    tn_queue* queue = base->host->allocate(base->host, sizeof *queue);
    if (!queue) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    queue->device = device;
    tn_status status = device->api->create_stream(device, &queue->stream, why);
    if (status == TN_OK) status = gpu_allocate(device, sizeof(int32_t), &queue->fault, why);
    if (status == TN_OK) {
        *out_queue = queue;
    } else {
        destroy_queue(base, queue);
    }
    return status;
}

static gpu_range flag_of(const tn_queue* queue) {
    return (gpu_range){queue->fault, 0, sizeof(int32_t)};
}

tn_status gpu_queue_fault_flag(tn_queue* queue, gpu_range* out_range, tn_message* why) {
    *out_range = flag_of(queue);
    if (queue->fault_is_used) return TN_OK;
    // Cleared in every run, so that each run enqueues the same work.
    queue->fault_is_used = true;
    return queue->device->api->transfer(queue->stream, TN_TRANSFER_UPLOAD, *out_range, &queue->zero,
                                        why);
}

static tn_status submit(tn_queue* queue, tn_fence* out_fence, tn_message* why) {
    const gpu_api* api = queue->device->api;
    *out_fence = 0;
    queue->fault_seen = 0;
    tn_status status = TN_OK;
    if (queue->fault_is_used) {
        status = api->transfer(queue->stream, TN_TRANSFER_DOWNLOAD, flag_of(queue),
                               &queue->fault_seen, why);
    }
    queue->fault_is_used = false;
    tn_message later;
    const tn_status submitted = api->submit(queue->stream, status == TN_OK ? why : &later);
    if (status == TN_OK) status = submitted;
    // The core does not wait after a failure, but work that did start must not outlive the run.
    if (status != TN_OK) api->wait(queue->stream, &later);
    return status;
}

static tn_status wait(tn_queue* queue, tn_fence fence, tn_message* why) {
    (void)fence;
    TN_TRY(queue->device->api->wait(queue->stream, why));
    if (!queue->fault_seen) return TN_OK;
    return tn_fail(why, TN_INVALID,
                   "an index or a checked value is out of range; the backend ref names it");
}

static tn_status timestamp(tn_queue* queue, uint64_t* out_time, tn_message* why) {
    return queue->device->api->timestamp(queue->stream, out_time, why);
}

const tn_queue_extension gpu_queue_extension = {sizeof gpu_queue_extension, create_queue,
                                                destroy_queue, submit, wait};
const tn_timing_extension gpu_timing_extension = {sizeof gpu_timing_extension, timestamp};

tn_status gpu_setup_queue(gpu_device* device, tn_queue** out_queue, tn_message* why) {
    if (!device->setup) TN_TRY(create_queue(&device->base, &device->setup, why));
    *out_queue = device->setup;
    return TN_OK;
}

tn_status gpu_queue_finish(tn_queue* queue, tn_status status, tn_message* why) {
    tn_message later;
    tn_message* reason = status == TN_OK ? why : &later;
    tn_fence fence = 0;
    tn_status finished = submit(queue, &fence, reason);
    if (finished == TN_OK) finished = wait(queue, fence, reason);
    return status == TN_OK ? finished : status;
}

tn_status gpu_transfer_now(gpu_device* device, tn_transfer kind, tn_buffer* buffer, void* host,
                           size_t bytes, tn_message* why) {
    if (!bytes) return TN_OK;
    tn_queue* queue = NULL;
    TN_TRY(gpu_setup_queue(device, &queue, why));
    const gpu_range range = {buffer, 0, bytes};
    return gpu_queue_finish(queue, device->api->transfer(queue->stream, kind, range, host, why),
                            why);
}
