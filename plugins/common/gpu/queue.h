/// A context's queue: the backend's stream, its staging memory, and the flag by which kernels
/// report bad indices.
#ifndef TENON_GPU_QUEUE_H
#define TENON_GPU_QUEUE_H

#include "staging.h"

struct tn_queue {
    gpu_device* device;
    gpu_stream* stream;
    tn_buffer* fault;
    int32_t fault_seen;  ///< The flag, as last downloaded.
    int32_t zero;
    bool fault_is_used;  ///< By work since the last wait.
    gpu_staging staging;
};

extern const tn_queue_extension gpu_queue_extension;
extern const tn_timing_extension gpu_timing_extension;

/// Enqueues a transfer as `api->transfer` does, through staging memory where that declines.
tn_status gpu_queue_transfer(tn_queue* queue, tn_transfer kind, gpu_range range, void* host,
                             tn_message* why);

/// The flag, for a launch that is about to be enqueued.
tn_status gpu_queue_fault_flag(tn_queue* queue, gpu_range* out_range, tn_message* why);

/// The device's queue for work during a factory call, which is made if there is none. It is the
/// caller's until that call returns.
tn_status gpu_setup_queue(gpu_device* device, tn_queue** out_queue, tn_message* why);

/// Frees an idle queue.
void gpu_queue_destroy(tn_queue* queue);

/// Submits and waits, whatever `status` the enqueueing ended with, and returns the first failure.
tn_status gpu_queue_finish(tn_queue* queue, tn_status status, tn_message* why);

/// `api->allocate`, for any size.
tn_status gpu_allocate(gpu_device* device, size_t bytes, tn_buffer** out_buffer, tn_message* why);

/// Copies to or from the start of `buffer` on the setup queue, and waits.
tn_status gpu_transfer_now(gpu_device* device, tn_transfer kind, tn_buffer* buffer, void* host,
                           size_t bytes, tn_message* why);

#endif
