#include "registry/isolation.h"

#include <limits.h>

#include "base/heap.h"
#include "base/regular_file.h"
#include "registry/bundled.h"
#include "registry/library.h"

enum { DEFAULT_TIMEOUT_MS = 60 * 1000 };

bool tn_is_isolator_file(const char* path) {
    const char* slash = strrchr(path, '/');
    return strcmp(slash ? slash + 1 : path, TN_ISOLATOR_FILE) == 0;
}

/// The caller releases it.
static tn_status find_isolator(tn_runtime* runtime, tn_module** out_isolator, tn_message* why) {
    tn_modules modules;
    TN_TRY(tn_registry_snapshot(runtime, &modules, why));
    for (uint32_t i = 0; i < modules.count && !*out_isolator; i++) {
        if (!modules.items[i]->isolation.open) continue;
        *out_isolator = modules.items[i];
        tn_reference_add(&modules.items[i]->references);
    }
    tn_modules_release(&modules);
    if (*out_isolator) return TN_OK;
    tn_decline(why, "isolation needs the plugin %s, which was not found", TN_ISOLATOR_FILE);
    return TN_UNSUPPORTED;
}

tn_status tn_open_isolator(tn_runtime* runtime, tn_module** out_isolator, tn_message* why) {
    tn_status status = find_isolator(runtime, out_isolator, why);
    char path[PATH_MAX + sizeof "/" TN_ISOLATOR_FILE];
    if (status != TN_UNSUPPORTED || !tn_bundle_folder(path)) return status;
    stpcpy(path + strlen(path), "/" TN_ISOLATOR_FILE);
    if (!tn_has_bundle_mark(path)) return status;
    status = tn_module_load(runtime->heap, path, out_isolator, why);
    return status == TN_OK || status == TN_NO_MEMORY ? status : TN_UNSUPPORTED;
}

static tn_status open_proxy(tn_runtime* runtime, const tn_module* isolator, const char* path,
                            tn_proxy** out_proxy, tn_message* why) {
    const uint32_t timeout_ms =
        runtime->isolation_timeout_ms ? runtime->isolation_timeout_ms : DEFAULT_TIMEOUT_MS;
    return isolator->isolation.open(&runtime->isolation_host.host, path, timeout_ms, out_proxy,
                                    why);
}

tn_status tn_isolate_module(tn_runtime* runtime, const tn_module* module, tn_module** out_module,
                            tn_message* why) {
    const char* path = module->path;
    if (!path) return tn_decline(why, "it is linked into the program");
    struct stat now;
    if (stat(path, &now) != 0 || !tn_is_same_file(&now, &module->identity))
        return tn_decline(why, "%s has changed since it was loaded", path);
    tn_module* isolator = NULL;
    TN_TRY(tn_open_isolator(runtime, &isolator, why));
    tn_proxy* proxy = NULL;
    tn_status status = open_proxy(runtime, isolator, path, &proxy, why);
    if (status == TN_OK) status = tn_module_behind_proxy(isolator, proxy, path, out_module, why);
    tn_module_release(isolator);
    return status;
}

/// A reader calls back for every node that it builds, and the reference backend folds constants and
/// is what all else falls back to.
static bool must_be_in_process(const tn_proxy* proxy) {
    const tn_plugin* plugin = proxy->plugin;
    return plugin->supports ? plugin->flags & TN_BACKEND_REFERENCE : proxy->is_reader;
}

static tn_status load_behind(tn_runtime* runtime, tn_module* isolator, const char* path,
                             tn_module** out_module, tn_message* why) {
    tn_proxy* proxy = NULL;
    TN_TRY(open_proxy(runtime, isolator, path, &proxy, why));
    if (must_be_in_process(proxy)) {
        proxy->destroy(proxy);
        return tn_module_load(runtime->heap, path, out_module, why);
    }
    if (proxy->is_reader) {
        tn_log(runtime, TN_LOG_NOTICE, "%s is isolated, so its model reader cannot be used", path);
    }
    return tn_module_behind_proxy(isolator, proxy, path, out_module, why);
}

tn_status tn_load_isolated(tn_runtime* runtime, const char* path, tn_module** out_module,
                           tn_message* why) {
    tn_module* isolator = NULL;
    TN_TRY(find_isolator(runtime, &isolator, why));
    const tn_status status = load_behind(runtime, isolator, path, out_module, why);
    tn_module_release(isolator);
    return status;
}

/// One that has no way to keep anything between calls is unlikely to have threads.
static bool is_only_kernels(const tn_module* module) {
    return !module->plugin.start_driver && !module->plugin.open_device && !module->queue.wait &&
           !module->memory.allocate_buffer;
}

tn_status tn_usable_module(tn_runtime* runtime, tn_module* module, tn_module** out_module,
                           tn_message* why) {
    if (tn_module_is_inherited(module)) {
        tn_message cause;
        const tn_status status = tn_isolate_module(runtime, module, out_module, &cause);
        if (status == TN_OK) return TN_OK;
        if (status == TN_NO_MEMORY) return tn_no_memory(why);
        if (!is_only_kernels(module)) {
            tn_fail(why, TN_DEVICE_ERROR,
                    "it was started before this process was forked, and cannot be started again in "
                    "a child process: %s",
                    cause.text);
            return TN_DEVICE_ERROR;
        }
    }
    tn_reference_add(&module->references);
    *out_module = module;
    return TN_OK;
}
