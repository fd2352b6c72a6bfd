#include "queue.h"

tn_status gpu_allocate(gpu_device* device, size_t bytes, tn_buffer** out_buffer, tn_message* why) {
    return device->api->allocate(device, gpu_whole_blocks(bytes ? bytes : 1), out_buffer, why);
}

void gpu_queue_destroy(tn_queue* queue) {
    gpu_device* device = queue->device;
    if (queue->stream) device->api->destroy_stream(queue->stream);
    if (queue->fault) device->api->release(device, queue->fault);
    device->base.host->release(device->base.host, queue);
}

tn_status gpu_setup_queue(gpu_device* device, tn_queue** out_queue, tn_message* why) {
    *out_queue = device->setup;
    if (device->setup) return TN_OK;
    tn_queue* queue = device->base.host->allocate(device->base.host, sizeof *queue);
    if (!queue) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    queue->device = device;
    tn_status status = device->api->create_stream(device, &queue->stream, why);
    if (status == TN_OK) status = gpu_allocate(device, sizeof(int32_t), &queue->fault, why);
    if (status != TN_OK) {
        gpu_queue_destroy(queue);
        return status;
    }
    queue->staging = (gpu_staging){device, queue->stream, .most_slabs = 1};
    *out_queue = device->setup = queue;
    return TN_OK;
}

/// The core takes a queue for each constant that it uploads, and a slab is slow to make. So the
/// setup queue is lent out, and in the end it is the first context's, with the weights' slab.
static tn_status create_queue(tn_device* base, tn_queue** out_queue, tn_message* why) {
    gpu_device* device = (gpu_device*)base;
    TN_TRY(gpu_setup_queue(device, out_queue, why));
    gpu_staging_reset(&device->setup->staging, GPU_SLABS);
    device->setup = NULL;
    return TN_OK;
}

static void destroy_queue(tn_device* base, tn_queue* queue) {
    gpu_device* device = (gpu_device*)base;
    if (device->setup) {
        gpu_queue_destroy(queue);
    } else {
        gpu_staging_reset(&queue->staging, 1);
        device->setup = queue;
    }
}

tn_status gpu_queue_transfer(tn_queue* queue, tn_transfer kind, gpu_range range, void* host,
                             tn_message* why) {
    if (range.bytes == 0) return TN_OK;
    const tn_status status = queue->device->api->transfer(queue->stream, kind, range, host, why);
    if (status != TN_UNSUPPORTED) return status;
    return gpu_staging_transfer(&queue->staging, kind, range, host, why);
}

static gpu_range flag_of(const tn_queue* queue) {
    return (gpu_range){queue->fault, 0, sizeof(int32_t)};
}

tn_status gpu_queue_fault_flag(tn_queue* queue, gpu_range* out_range, tn_message* why) {
    *out_range = flag_of(queue);
    if (queue->fault_is_used) return TN_OK;
    // Cleared in every run, so that each run enqueues the same work.
    queue->fault_is_used = true;
    return gpu_queue_transfer(queue, TN_TRANSFER_UPLOAD, *out_range, &queue->zero, why);
}

static tn_status submit(tn_queue* queue, tn_fence* out_fence, tn_message* why) {
    const gpu_api* api = queue->device->api;
    *out_fence = 0;
    queue->fault_seen = 0;
    tn_status status = TN_OK;
    if (queue->fault_is_used) {
        status = gpu_queue_transfer(queue, TN_TRANSFER_DOWNLOAD, flag_of(queue), &queue->fault_seen,
                                    why);
    }
    queue->fault_is_used = false;
    tn_message later;
    const tn_status submitted = api->submit(queue->stream, status == TN_OK ? why : &later);
    if (status == TN_OK) status = submitted;
    // The core does not wait after a failure, but work that did start must not outlive the run.
    return status == TN_OK ? TN_OK : gpu_staging_wait(&queue->staging, status, why);
}

static tn_status wait(tn_queue* queue, tn_fence fence, tn_message* why) {
    (void)fence;
    TN_TRY(gpu_staging_wait(&queue->staging, TN_OK, why));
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
    return gpu_queue_finish(queue, gpu_queue_transfer(queue, kind, range, host, why), why);
}
