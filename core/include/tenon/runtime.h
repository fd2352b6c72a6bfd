/// The runtime: a registry of plugins. Two runtimes share nothing. Thread: any, several at once.
#ifndef TENON_RUNTIME_H
#define TENON_RUNTIME_H

#include <tenon/ops.h>
#include <tenon/services.h>

typedef struct tn_runtime tn_runtime;
struct tn_plugin;

/// Zero means the default throughout. `allocator`, `log` and `log_user` outlive the runtime and all
/// that is made from it; the rest is borrowed for the call.
typedef struct tn_runtime_options {
    uint32_t struct_size;
    uint32_t flags;  ///< TN_RUNTIME_ bits.
    /// Plugin files or directories. They are searched first, then those in TENON_PLUGIN_PATH, then
    /// the directory `tenon` beside libtenon. The first plugin with an id wins. A file in a
    /// directory, unless it is Tenon's own, is first tried in a child process.
    const char* const* plugin_paths;
    uint32_t plugin_path_count;
    tn_allocator* allocator;  ///< Default: the C library's.
    /// Gets the notices of the core and its plugins, on any thread. Without it they are dropped.
    void (*log)(void* user, tn_log_level level, const char* text);
    void* log_user;
    /// The most host memory, in bytes, that the runtime, its plugins and all that is made from it
    /// hold at once. Past it, calls fail with `TN_NO_MEMORY`. A driver's own memory and
    /// isolated plugins do not count. Default: no limit.
    size_t memory_budget;
    /// About how many nanoseconds of work folding one graph's constants may take; the rest is done
    /// in each run. Default: 2^28, and 512 for each element of the model's distinct constants.
    uint64_t folding_limit;
    /// How long one call into an isolated plugin may take before it is a hang. Default: 60,000.
    uint32_t isolation_timeout_ms;
} tn_runtime_options;
enum {
    TN_RUNTIME_NO_DISCOVERY = 1 << 0,  ///< Search `plugin_paths` only.
    /// Every plugin file is tried in a child process. Backends stay in children, so that a crash or
    /// a hang is a failure like any other; readers and reference backends are then loaded here.
    TN_RUNTIME_ISOLATE = 1 << 1,
    /// Since ABI 1.1. Nothing is read from or written to the user's cache: neither what is learnt
    /// about plugins, nor the artifacts of `TN_COMPILE_USER_CACHE`.
    TN_RUNTIME_NO_USER_CACHE = 1 << 2,
};

/// A plugin that was loaded, or a file that was rejected.
typedef struct tn_plugin_info {
    uint32_t struct_size;
    const char* path;       ///< NULL for a plugin that is linked in.
    const char* rejection;  ///< Why it was rejected, in which case the rest is zero; or NULL.
    const char* id;
    const char* description;
    int32_t rank;
    uint32_t flags;  ///< TN_BACKEND_ bits.
    bool is_backend;
    bool is_reader;
    bool is_isolated;
    /// Since ABI 1.1. By op, the bits of <tenon/plugin/precision.h> that it declares.
    const uint32_t* precisions;
    uint32_t precision_count;
} tn_plugin_info;

/// The library's version, such as "1.0.0". The text is static.
TN_API const char* tn_version(void);

/// "conv2d" and so on; NULL for an op that this library does not know. The text is static.
TN_API const char* tn_op_name(tn_op op);

/// Creates a runtime and loads the plugins that it finds. A bad plugin is no failure: it is listed
/// as rejected. `options` may be NULL. Fails with `TN_INVALID` for wrong options, and with
/// `TN_UNSUPPORTED` for those of a later version or if isolation is asked for and not installed.
TN_API tn_status tn_runtime_create(const tn_runtime_options* options, tn_runtime** out_runtime,
                                   tn_message* why);
/// Gives up the caller's hold. The plugins are unloaded once its models are released too.
TN_API void tn_runtime_release(tn_runtime* runtime);

/// Loads one more plugin file. `out_id` may be NULL; the id lives until the plugin is unloaded.
/// Fails with `TN_NOT_FOUND` or `TN_IO_ERROR` if the file cannot be read, and with `TN_INVALID` if
/// it is rejected or another file has its id; and for isolation as `tn_runtime_create` does.
/// Loading a file that is loaded changes nothing.
TN_API tn_status tn_runtime_load_plugin(tn_runtime* runtime, const char* path, const char** out_id,
                                        tn_message* why);
/// Registers a plugin that is linked in: what its entry function returned, which outlives the
/// runtime. Fails with `TN_INVALID` if it is rejected or its id is taken.
TN_API tn_status tn_runtime_register_plugin(tn_runtime* runtime, const struct tn_plugin* plugin,
                                            tn_message* why);
/// Removes a plugin from the registry, which frees its id. Its code stays loaded until the last
/// model that uses it is released; one that defines custom ops, until all that were compiled while
/// it was loaded are. Fails with `TN_NOT_FOUND`.
TN_API tn_status tn_runtime_unload_plugin(tn_runtime* runtime, const char* id, tn_message* why);

/// Entry `index` of the registry, in the order of discovery; NULL past the last. It lives until
/// that plugin is unloaded or the runtime is released.
TN_API const tn_plugin_info* tn_runtime_plugin(tn_runtime* runtime, uint32_t index);

/// Describes a backend's device `index`, which may start its driver. Set `out_info->struct_size`
/// first. Fails with `TN_NOT_FOUND` for an unknown id or past the last device; for index 0, `why`
/// says why there is none.
TN_API tn_status tn_runtime_device(tn_runtime* runtime, const char* id, uint32_t index,
                                   tn_device_info* out_info, tn_message* why);

#endif
