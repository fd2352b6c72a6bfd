/// Extensions: asynchronous execution, and timing on the device.
#ifndef TENON_PLUGIN_QUEUE_H
#define TENON_PLUGIN_QUEUE_H

#include <tenon/plugin/entry.h>

#define TN_EXTENSION_QUEUE "tenon.queue"

/// A point in a queue's work. Its meaning is the backend's.
typedef uint64_t tn_fence;

/// With this extension `execute` only enqueues, and the queue runs its work in order. A partition
/// ends in a sync step, which submits and waits once. Each context has its own queue. What
/// `execute` was handed stays valid until that wait has returned.
typedef struct tn_queue_extension {
    uint32_t struct_size;
    /// Makes a queue, which the core destroys.
    tn_status (*create_queue)(tn_device* device, tn_queue** out_queue, tn_message* why);
    /// Frees a queue, which is idle by then.
    void (*destroy_queue)(tn_device* device, tn_queue* queue);
    /// Starts all that was enqueued, and gives a fence behind it. Thread: the context's.
    tn_status (*submit)(tn_queue* queue, tn_fence* out_fence, tn_message* why);
    /// Blocks until the work before `fence` has ended, and returns its first error. The queue can
    /// be used again afterwards. Thread: the context's.
    tn_status (*wait)(tn_queue* queue, tn_fence fence, tn_message* why);
} tn_queue_extension;

#define TN_EXTENSION_TIMING "tenon.timing"

/// Used while a context is profiled. It needs the queue extension. Thread: the context's.
typedef struct tn_timing_extension {
    uint32_t struct_size;
    /// Enqueues a reading of the device's clock, in nanoseconds, into `*out_time`. The value must
    /// be there when the next `wait` returns.
    tn_status (*timestamp)(tn_queue* queue, uint64_t* out_time, tn_message* why);
} tn_timing_extension;

#endif
