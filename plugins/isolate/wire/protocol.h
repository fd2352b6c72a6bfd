/// What the isolating plugin and tenon-host say to each other. They come from one build, so structs
/// cross as they are. A handle is a number that the child chose for one of its objects.
///
/// The control channel carries the calls to the plugin, one at a time. While it serves one, the
/// child may call back for the host's services, and those may call it again. Each queue has a
/// channel and a thread of its own, on which a partition is one request and one reply.
#ifndef TENON_ISOLATE_PROTOCOL_H
#define TENON_ISOLATE_PROTOCOL_H

#include <tenon/plugin.h>

/// Change it with anything in this file.
#define WIRE_VERSION (6 + ((uint64_t)TN_ABI_MINOR << 16) + ((uint64_t)TN_ABI_MAJOR << 32))

/// Where the child finds the control channel.
enum { WIRE_CONTROL_FD = 3 };

/// Each is followed by what it carries, and after the arrow by what its reply does. A reply with
/// another status than `TN_OK` carries only the message.
typedef enum wire_kind {
    WIRE_REPLY = 1,

    // Notes from the child, which get no reply.
    WIRE_LOG,    ///< level and text, once or more
    WIRE_DEBUG,  ///< the command's index, `tn_debug_report`, name, tensor
    WIRE_LAST_NOTE = WIRE_DEBUG,

    // From the parent.
    WIRE_LOAD,             ///< version, path -> `wire_identity`, id, description, custom ops' names
    WIRE_DESCRIBE,         ///< index -> `tn_device_info`
    WIRE_INFER,            ///< graph of a node -> a `tn_tensor` for each output
    WIRE_OPEN,             ///< `wire_opening` -> whether it imports
    WIRE_FINISH,           ///< The child closes its device, replies and exits.
    WIRE_SUPPORTS,         ///< graph of a node
    WIRE_ESTIMATE,         ///< graph of a node -> double
    WIRE_OVERHEADS,        ///< -> `tn_overheads`
    WIRE_GROUP,            ///< graph -> an int32_t for each node
    WIRE_LOAD_TUNING,      ///< the bytes
    WIRE_SAVE_TUNING,      ///< -> the bytes
    WIRE_CREATE_WORKLOAD,  ///< `wire_subject`, graph -> handle, whether it resizes,
                           ///< `tn_requirements`, name
    WIRE_RESIZE,           ///< workload, its graph's sizes -> `tn_requirements`, name
    WIRE_DESTROY_WORKLOAD,
    WIRE_CREATE_STATE,  ///< workload -> handle
    WIRE_DESTROY_STATE,
    WIRE_CREATE_BUFFER,  ///< `wire_buffer_kind`, bytes, a descriptor unless private -> handle
    WIRE_DESTROY_BUFFER,
    WIRE_CREATE_QUEUE,  ///< a shared buffer for `wire_signals`, the socket -> handle
    WIRE_DESTROY_QUEUE,
    WIRE_FILL,          ///< The pack request being served missed: the constants it lacks -> handle
    WIRE_RELEASE_PACK,  ///< handle
    WIRE_MAKE,          ///< The artifact request that is being served missed. -> the bytes
    WIRE_RUN,           ///< On a queue: `wire_command`s -> a time for each that is a timestamp

    // From the child.
    WIRE_OPTION,         ///< key -> value
    WIRE_HAS_CUSTOM_OP,  ///< name -> whether
    WIRE_MAY_MEASURE,    ///< subject, double -> whether
    WIRE_PACK,           ///< source count, whether they lack data, their ids, tag -> handle
    WIRE_FETCH,          ///< whether it is about the factory's graph, tag -> the bytes

    /// From the parent, in place of `WIRE_LOAD`: version, a path or "" -> the libraries' paths
    WIRE_TRY,
} wire_kind;

/// What the plugin offers.
enum {
    WIRE_BACKEND = 1 << 0,
    WIRE_READER = 1 << 1,
    WIRE_GROUPING = 1 << 2,
    WIRE_COST = 1 << 3,
    WIRE_TUNING = 1 << 4,
    WIRE_TIMING = 1 << 5,  ///< Also for a plugin without queues, which the child's clock times.
    WIRE_NO_HARDWARE = 1 << 6,  ///< As `probe_hardware` said when the plugin was loaded.
    WIRE_PACKS_ON_DEMAND = 1 << 7,
};

typedef struct wire_identity {
    uint32_t features;
    uint32_t known_minor;
    int32_t rank;
    uint32_t flags;
    uint32_t custom_op_count;
    uint32_t precisions[TN_OP_CUSTOM + 1];
    tn_forecast_extension forecast;  ///< All zero without one.
} wire_identity;

typedef struct wire_opening {
    uint32_t index;
    uint32_t allow;
    uint32_t thread_count;
    tn_tuning_level tuning_level;
    uint32_t keeps_artifacts;
} wire_opening;

/// What a workload is made for: one of these, or else a `tn_transfer` of the graph's one input.
typedef int32_t wire_subject;
enum { WIRE_NODE = -1, WIRE_GROUP_OF_NODES = -2 };

typedef enum wire_buffer_kind {
    WIRE_PRIVATE,   ///< The device's memory, or the child's.
    WIRE_IMPORTED,  ///< Shared with the parent, and a buffer of the device.
    WIRE_SHARED,    ///< Shared with the parent, and host memory to the plugin.
} wire_buffer_kind;

/// Shared memory beside a queue's channel, for what cannot wait for a reply.
typedef struct wire_signals {
    int32_t cancel;     ///< The parent writes it.
    uint32_t progress;  ///< The child counts commands, so that a long partition is no hang.
} wire_signals;

/// A `wire_binding` follows for each operand, and one for the scratch.
typedef struct wire_command {
    uint64_t state;  ///< 0 for a timestamp, which has no bindings.
    uint32_t workload_id;
    uint32_t binding_count;
    uint64_t generation;  ///< Changes when the workload is to be bound again.
} wire_command;

typedef struct wire_binding {
    uint64_t buffer;  ///< 0 for none.
    uint64_t offset;
    int64_t row_stride;
} wire_binding;

#endif
