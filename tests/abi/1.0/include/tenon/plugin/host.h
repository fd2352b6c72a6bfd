/// The functions that the core offers to a plugin, which does not link it.
#ifndef TENON_PLUGIN_HOST_H
#define TENON_PLUGIN_HOST_H

#include <tenon/node.h>
#include <tenon/services.h>

/// Asks for weights in a backend's own layout. Requests for the same constants with the same tag
/// get the same memory, so that every shape and context of a compiled model shares it.
typedef struct tn_pack_request {
    uint32_t struct_size;
    uint32_t source_count;
    const tn_tensor* const* sources;  ///< The constants it is made from; entries may be NULL.
    const void* tag;                  ///< Bytes that cover all else that the result depends on.
    size_t tag_size;
    size_t bytes;  ///< The size of the result.
    /// Writes the result to `packed`, which is zeroed and aligned to 64. Called on a miss only.
    tn_status (*fill)(void* user, void* packed, tn_message* why);
    /// Frees what `packed` refers to, such as device memory, before the device closes. May be NULL.
    void (*release)(void* packed);
    void* user;
} tn_pack_request;

/// Asks for bytes that are slow to make, such as a compiled program, from the on-disk cache. The
/// key covers the graph with its weights, the tag, the options, the device, its driver and the
/// plugin's build. Without a cache, or where the entry is missing or damaged, they are made anew.
typedef struct tn_artifact_request {
    uint32_t struct_size;
    const tn_graph* graph;  ///< The group being compiled; may be NULL.
    const void* tag;
    size_t tag_size;
    /// Writes the bytes. Called on a miss only.
    tn_status (*make)(void* user, tn_writer* writer, tn_message* why);
    void* user;
} tn_artifact_request;

/// A host lives as long as the device or source that it was given for. Thread: any, unless stated.
typedef struct tn_host tn_host;
struct tn_host {
    uint32_t struct_size;
    uint16_t abi_major;
    uint16_t abi_minor;
    uint32_t allow;         ///< TN_ALLOW_ bits.
    uint32_t thread_count;  ///< The `count` of the threads that `execute` will be handed.
    tn_tuning_level tuning_level;
    /// Zeroed memory, aligned to 64; NULL on failure.
    void* (*allocate)(const tn_host* host, size_t bytes);
    /// Frees what `allocate` or `fetch_artifact` gave. NULL is ignored.
    void (*release)(const tn_host* host, void* memory);
    /// Hands one line, without a line break, to the application.
    void (*log)(const tn_host* host, tn_log_level level, const char* text);
    /// The value of the user's option ID.`key`, or NULL. Ask in `open_device` for every key that
    /// the backend knows: an option that was not asked for by then is reported as a mistake. The
    /// text lives as long as the host. Only on a thread on which the core has called the plugin.
    const char* (*option)(const tn_host* host, const char* key);
    /// The result lives as long as the workload being created. Only during a factory call, on its
    /// thread. Fails with `TN_INVALID` if a source is no constant, or as `fill` does.
    tn_status (*pack)(const tn_host* host, const tn_pack_request* request, const void** out_packed,
                      tn_message* why);
    /// The caller releases `*out_data`. Only during `open_device` or a factory call, on its thread.
    /// Fails as `make` does.
    tn_status (*fetch_artifact)(const tn_host* host, const tn_artifact_request* request,
                                void** out_data, size_t* out_size, tn_message* why);
    /// Writes `graph` as `tn_graph_serialise` does. Only during a factory call.
    tn_status (*serialise)(const tn_host* host, const tn_graph* graph, tn_writer* writer,
                           tn_message* why);
    /// Whether a loaded plugin defines the custom op `name`. Only during a reader's `open` or a
    /// device's function, on its thread.
    bool (*has_custom_op)(const tn_host* host, const char* name);
    void* driver;          ///< What the plugin's `start_driver` made, or NULL.
    bool keeps_artifacts;  ///< There is a cache behind `fetch_artifact`.
    /// Ask before each measurement for tuning. It shows the user what is being tuned, and the
    /// share of this factory call's measuring that is done, from 0 to 1. False: settle for the best
    /// so far. Only during a factory call, on its thread.
    bool (*may_measure)(const tn_host* host, const char* subject, double fraction);
};

#endif
