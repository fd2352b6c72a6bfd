/// The runtime's inside: its plugins, its memory and its log.
#ifndef TENON_CORE_REGISTRY_H
#define TENON_CORE_REGISTRY_H

#include <tenon/runtime.h>

#include "base/budget.h"
#include "base/heap.h"
#include "registry/module.h"

/// A host without options, packing or artifacts: what readers get, and what a device's starts as.
typedef struct tn_runtime_host {
    tn_host host;
    tn_runtime* runtime;
} tn_runtime_host;

struct tn_runtime {
    tn_references references;
    tn_allocator* heap;  ///< `watched`, which is in front of the budget.
    tn_watched_heap watched;
    tn_budget budget;  ///< In front of the application's heap, which the runtime itself is on.
    uint64_t folding_limit;
    void (*log)(void* user, tn_log_level level, const char* text);
    void* log_user;
    bool isolates;
    bool has_user_cache;  ///< It is allowed to use it.
    uint32_t isolation_timeout_ms;
    tn_runtime_host isolation_host;
    tn_lock lock;  ///< Guards `entries`.
    struct tn_entry* entries;
};

/// How often the host's allocator has failed. A backend reports that as it does a full device.
static inline uint32_t tn_heap_refusals(const tn_runtime* runtime) {
    return runtime->watched.refusals;
}

/// Enters `module` and drops the caller's reference. Meeting the same file again changes nothing.
tn_status tn_registry_enter(tn_runtime* runtime, const char* path, tn_module* module,
                            const char** out_id, tn_message* why);
/// Lists a file that could not be loaded.
tn_status tn_registry_reject(tn_runtime* runtime, const char* path, const char* reason,
                             tn_message* why);

/// The loaded plugins at one moment, by falling rank. It keeps them loaded.
typedef struct tn_modules {
    tn_allocator* heap;
    uint32_t count;
    tn_module** items;
} tn_modules;

tn_status tn_registry_snapshot(tn_runtime* runtime, tn_modules* out_modules, tn_message* why);
void tn_modules_release(tn_modules* modules);
/// Lets go of those that define no custom op.
void tn_modules_keep_custom_ops(tn_modules* modules);

/// The backend whose id is the first `length` bytes of `id`. The message lists those that exist.
tn_status tn_modules_find_backend(const tn_modules* modules, const char* id, size_t length,
                                  tn_module** out_module, tn_message* why);

/// Whether a plugin has been loaded from this file.
bool tn_registry_holds(tn_runtime* runtime, const struct stat* file);
bool tn_registry_defines(tn_runtime* runtime, const char* custom_op);

TN_PRINTF(3) void tn_log(const tn_runtime* runtime, tn_log_level level, const char* format, ...);

#endif
