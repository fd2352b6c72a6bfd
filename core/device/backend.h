/// A backend of a compiled model, and its device.
#ifndef TENON_CORE_BACKEND_H
#define TENON_CORE_BACKEND_H

#include <tenon/compiled.h>

#include "device/weights.h"
#include "registry/registry.h"

/// One of the user's "ID.KEY=VALUE".
typedef struct tn_option {
    const char* id;
    const char* key;
    const char* value;
    bool asked;
} tn_option;

/// The application's `on_tuning`, and how far compilation has come.
typedef struct tn_tuning_listener {
    tn_tuning_answer (*call)(void* user, const tn_tuning_progress* progress);  ///< May be NULL.
    void* user;
    uint32_t workloads_done;  ///< Of the specialisation that is being compiled.
    uint32_t workload_count;
} tn_tuning_listener;

/// What the backends of one compiled model share. Its user serialises all calls.
typedef struct tn_shared_resources {
    tn_runtime* runtime;
    tn_list options;
    const char* cache_directory;
    bool uses_user_cache;  ///< For artifacts, as there is no `cache_directory`.
    const tn_threads* threads;
    tn_weights weights;
    tn_weights workloads;  ///< See "compile/workload_cache.h".
    tn_leases* leases;     ///< Of whoever is calling a factory; NULL otherwise.
    /// Gives the sources of a factory's request their data. NULL where they have it.
    tn_status (*materialise)(void* user, const tn_pack_request* request, tn_message* why);
    void* materialise_user;
    tn_compile_statistics statistics;
    const struct tn_backend*
        failed_backend;  ///< The first that was blamed since this was set to NULL.
    tn_tuning_listener listener;
} tn_shared_resources;

typedef struct tn_backend {
    tn_runtime_host host;
    tn_shared_resources* shared;
    tn_module* module;
    tn_device* device;  ///< NULL while it is deferred, and for good if it then does not open.
    /// It is opened when a graph could repay that. This may be read without the lock: once it is
    /// false, `module`, `device` and `device_index` stay as they are.
    _Atomic bool is_deferred;
    const tn_module* deferred_module;  ///< What `module` is until then.
    const char* absence;               ///< Why it has no device.
    bool failed_to_open;  ///< After it was deferred, and for more than the lack of a device.
    tn_device plain_device;
    tn_device_info info;
    uint32_t device_index;
    uint64_t build_hash;   ///< Of the plugin's file; 0 until an artifact's key needs it.
    uint64_t tuning_hash;  ///< Of the tuning data that it was given; 0 without.
    bool takes_options;
    bool has_devices;
    bool named;  ///< The user asked for it.
    /// Where it has no estimate, default placement goes by its rating. See "compile/ratings.h".
    bool needs_rating;
    bool imports;  ///< Its buffers are imported host memory.
} tn_backend;

static inline const char* tn_backend_id(const tn_backend* backend) {
    return backend->module->plugin.id;
}

static inline bool tn_backend_has_buffers(const tn_backend* backend) {
    return backend->module->memory.allocate_buffer != NULL;
}

static inline bool tn_backend_has_queue(const tn_backend* backend) {
    return backend->module->queue.wait != NULL;
}

void tn_backend_close(tn_backend* backend);

/// The backend's answer about one node as it stands, with a reason for a no. It is no for a
/// declared precision that the user did not allow.
tn_status tn_backend_supports(const tn_backend* backend, const tn_node* node, tn_message* why);

/// Puts the backend's id, and what it was doing, before the message of a call that failed.
tn_status tn_backend_explain(const tn_backend* backend, tn_status status, const char* doing,
                             tn_message* why);
/// The same, and makes it the shared `failed_backend`. So a run, which holds no lock, cannot use
/// it.
tn_status tn_backend_blame(const tn_backend* backend, tn_status status, const char* doing,
                           tn_message* why);

/// Submits what is in `queue`, and waits for it.
tn_status tn_backend_sync(const tn_backend* backend, tn_queue* queue, tn_message* why);

#endif
