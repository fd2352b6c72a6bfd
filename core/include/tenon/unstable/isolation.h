/// Extension: running other plugins outside this process. It joins libtenon to the isolate plugin
/// of the same release, is no part of the ABI, and may change in any release.
#ifndef TENON_UNSTABLE_ISOLATION_H
#define TENON_UNSTABLE_ISOLATION_H

#include <tenon/plugin/entry.h>

#define TN_EXTENSION_ISOLATION "tenon.unstable.isolation"

/// Stands in for a plugin that runs elsewhere. Embed it as the first member of a struct. Its
/// functions replace those of the plugin that get no device, and so could not tell two proxies
/// apart. Thread: any, several at once.
typedef struct tn_proxy tn_proxy;
struct tn_proxy {
    uint32_t struct_size;
    bool is_reader;           ///< The plugin reads models too, which a proxy cannot do.
    const tn_plugin* plugin;  ///< Its identity, and the functions that get a device.
    uint32_t precisions[TN_OP_CUSTOM + 1];  ///< What its `TN_EXTENSION_PRECISION` says, by op.
    tn_status (*describe_device)(tn_proxy* proxy, const tn_host* host, uint32_t index,
                                 tn_device_info* out_info, tn_message* why);
    tn_status (*open_device)(tn_proxy* proxy, const tn_host* host, uint32_t index,
                             tn_device** out_device, tn_message* why);
    /// The table of `TN_EXTENSION_CUSTOM_OP` has only the names, and `infer` is the shape rule.
    const void* (*extension)(tn_proxy* proxy, const char* id);
    tn_status (*infer)(tn_proxy* proxy, const tn_node* node, tn_tensor* const* outputs,
                       tn_message* why);
    /// Called after its last device is closed.
    void (*destroy)(tn_proxy* proxy);
};

/// What loading a file did to a child process.
typedef int32_t tn_load_outcome;
enum {
    TN_LOAD_SURVIVED = 0,  ///< Whether or not it is a sound plugin.
    TN_LOAD_DIED = 1,
    TN_LOAD_HUNG = 2,
    TN_LOAD_NO_PLUGIN = 3,  ///< It has no entry function.
};

typedef struct tn_isolation_extension {
    uint32_t struct_size;
    /// Makes a proxy for the plugin file at `path`, which is borrowed for the call. A call into the
    /// plugin that takes more than `timeout_ms` is a hang. Fails with `TN_UNSUPPORTED` if it can
    /// isolate no plugin at all. `host` outlives the proxy. Thread: any, several at once.
    tn_status (*open)(const tn_host* host, const char* path, uint32_t timeout_ms,
                      tn_proxy** out_proxy, tn_message* why);
    /// Loads and unloads the file in a child. `texts` gets the paths of the libraries that were
    /// loaded with it, or else the reason for its end, each with its terminating zero. Fails with
    /// `TN_UNSUPPORTED` if no child starts, or if the dynamic loader refuses the file there.
    tn_status (*try_loading)(const tn_host* host, const char* path, uint32_t timeout_ms,
                             tn_load_outcome* out_outcome, tn_writer* texts, tn_message* why);
} tn_isolation_extension;

#endif
