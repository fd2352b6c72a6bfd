/// A device that is open in a child of its own. To the core it has buffers and a queue, whatever
/// the plugin has: so tensors lie in shared memory, and a partition is one round trip.
#ifndef TENON_ISOLATE_DEVICE_H
#define TENON_ISOLATE_DEVICE_H

#include "connection.h"

typedef struct remote_device {
    tn_device base;
    connection link;
    uint32_t features;  ///< WIRE_ bits.
    bool imports;
} remote_device;

static inline connection* link_of(tn_device* device) {
    return &((remote_device*)device)->link;
}

/// Memory that both processes have mapped.
typedef struct shared_memory {
    void* data;  ///< NULL for none.
    size_t bytes;
    uint64_t handle;
} shared_memory;

struct tn_buffer {
    uint64_t handle;
};

// device.c

/// Opens device `index` in the child that `self->link` leads to.
tn_status remote_open(remote_device* self, uint32_t index, tn_message* why);
void remote_close(tn_device* device);
tn_status remote_supports(tn_device* device, const tn_node* node, tn_message* why);
/// Starts `message` with `node`, and calls. The caller releases it, whatever happens.
tn_status remote_ask(connection* link, wire_kind kind, const tn_node* node, packet* message,
                     tn_message* why);
extern const tn_grouping_extension remote_grouping;
extern const tn_cost_extension remote_cost;
extern const tn_tuning_extension remote_tuning;

// workload.c

tn_status remote_create_node(tn_device* device, const tn_node* node, tn_workload** out_workload,
                             tn_message* why);
tn_status remote_create_group(tn_device* device, const tn_graph* group, tn_workload** out_workload,
                              tn_message* why);
tn_status remote_create_transfer(tn_device* device, tn_transfer kind, const tn_tensor* tensor,
                                 tn_workload** out_workload, tn_message* why);

// memory.c

/// `out_memory` is left without data if it fails.
tn_status shared_memory_create(connection* link, size_t bytes, shared_memory* out_memory,
                               tn_message* why);
void shared_memory_destroy(connection* link, const shared_memory* memory);
extern const tn_memory_extension remote_memory;

// queue.c

/// What is left for the parent to do about a command.
typedef struct errand {
    const tn_execution* execution;  ///< NULL for a timestamp.
    void* to;                       ///< Where its time or its download goes, if it has one.
    const void* from;
    size_t bytes;
} errand;

/// Adds a command to the partition, and gives its `binding_count` bindings to fill in; or NULL.
wire_binding* queue_add(tn_queue* queue, const wire_command* command, const errand* rest);
extern const tn_queue_extension remote_queue;
extern const tn_timing_extension remote_timing;

#endif
