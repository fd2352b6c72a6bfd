#include "registry/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/heap.h"
#include "base/sized.h"
#include "base/thread.h"
#include "ops/versions.h"
#include "registry/dependencies.h"
#include "registry/drivers.h"
#include "registry/library.h"

static tn_status check_version(const tn_plugin* plugin, const char* name, tn_message* why) {
    if (!plugin) return tn_fail(why, TN_INVALID, "%s: tn_plugin_entry returned NULL", name);
    if (plugin->struct_size >= offsetof(tn_plugin, oldest_host_minor) &&
        plugin->abi_major != TN_ABI_MAJOR) {
        return tn_fail(why, TN_INVALID,
                       "%s was built for plugin ABI %d.%d; this runtime offers %d.%d. Rebuild it "
                       "against this SDK.",
                       name, plugin->abi_major, plugin->abi_minor, TN_ABI_MAJOR, TN_ABI_MINOR);
    }
    if (plugin->struct_size < TN_END_OF(tn_plugin, id)) {
        return tn_fail(
            why, TN_INVALID,
            "%s gives its tn_plugin a struct_size of %u. Start it with TN_PLUGIN_HEADER.", name,
            plugin->struct_size);
    }
    if (plugin->oldest_host_minor > TN_ABI_MINOR) {
        return tn_fail(
            why, TN_INVALID,
            "%s needs plugin ABI %d.%d or later; this runtime offers %d.%d. Update Tenon.", name,
            TN_ABI_MAJOR, plugin->oldest_host_minor, TN_ABI_MAJOR, TN_ABI_MINOR);
    }
    return TN_OK;
}

static bool id_is_valid(const char* id) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    if (!id) return false;
    const size_t length = strspn(id, allowed);
    return length > 0 && length < 64 && id[length] == '\0';
}

/// Copies an extension's table, and says whether the plugin has it.
static bool fetch(const tn_module* module, const char* id, void* table, size_t size) {
    const void* offered = module->plugin.extension ? module->plugin.extension(id) : NULL;
    if (module->proxy) offered = module->proxy->extension(module->proxy, id);
    tn_copy_table(table, size, offered);
    return offered != NULL;
}

/// The id of an extension that lacks a required function; NULL if all are whole.
static const char* fetch_extensions(tn_module* m) {
#define FETCH(id, member, whole) \
    if (fetch(m, id, &m->member, sizeof m->member) && !(whole)) return id
    FETCH(TN_EXTENSION_READER, reader, m->reader.recognises && m->reader.open);
    FETCH(TN_EXTENSION_CUSTOM_OP, custom_op,
          m->custom_op.names && (m->custom_op.infer || m->proxy));
    FETCH(TN_EXTENSION_GROUPING, grouping, m->grouping.group && m->grouping.create_workload);
    FETCH(TN_EXTENSION_MEMORY, memory,
          m->memory.allocate_buffer && m->memory.release_buffer && m->memory.create_transfer &&
              (!m->memory.can_import || m->memory.import_buffer));
    FETCH(TN_EXTENSION_LAYOUT, layout,
          (m->layout.choose || m->layout.choose_all) && m->layout.bytes &&
              (m->layout.to_dense || m->memory.allocate_buffer));
    FETCH(TN_EXTENSION_DEVICE_BUFFERS, device_buffers,
          m->device_buffers.create && m->device_buffers.release && m->memory.allocate_buffer);
    FETCH(TN_EXTENSION_QUEUE, queue,
          m->queue.create_queue && m->queue.destroy_queue && m->queue.submit && m->queue.wait);
    FETCH(TN_EXTENSION_TIMING, timing, m->timing.timestamp && m->queue.wait);
    FETCH(TN_EXTENSION_COST, cost, m->cost.estimate);
    FETCH(TN_EXTENSION_FORECAST, forecast, true);
    FETCH(TN_EXTENSION_TUNING, tuning, m->tuning.load && m->tuning.save);
    FETCH(TN_EXTENSION_ISOLATION, isolation, m->isolation.open && m->isolation.try_loading);
    FETCH(TN_EXTENSION_PRECISION, precision, m->precision.of_op);
#undef FETCH
    if (m->proxy) memcpy(m->precisions, m->proxy->precisions, sizeof m->precisions);
    for (tn_op op = 1; op <= TN_OP_CUSTOM && m->precision.of_op; op++)
        m->precisions[op] = m->precision.of_op(op);
    return NULL;
}

static tn_status adopt(tn_module* module, const tn_plugin* offered, const char* name,
                       tn_message* why) {
    TN_TRY(check_version(offered, name, why));
    tn_plugin* plugin = &module->plugin;
    tn_copy_table(plugin, sizeof *plugin, offered);
    if (plugin->known_minor > plugin->abi_minor) plugin->known_minor = plugin->abi_minor;
    if (!id_is_valid(plugin->id)) {
        return tn_fail(why, TN_INVALID, "%s needs an id of 1 to 63 letters, digits, '_' or '-'",
                       name);
    }
    if (!plugin->supports != !plugin->create_workload) {
        return tn_fail(why, TN_INVALID,
                       "%s has only one of supports and create_workload within its struct_size",
                       name);
    }
    const char* broken = fetch_extensions(module);
    if (broken) {
        return tn_fail(why, TN_INVALID,
                       "%s: its extension %s lacks a required function, or has a wrong struct_size",
                       name, broken);
    }
    if (!plugin->supports && !module->reader.open && !module->custom_op.names &&
        !module->isolation.open) {
        return tn_fail(why, TN_INVALID,
                       "%s offers no backend, reader or custom op within its struct_size", name);
    }
    return TN_OK;
}

/// A symbol may be missing because the plugin's last build still holds an old library.
static tn_status explain_failure(const char* path, const char* real_path, tn_message* why) {
    tn_fail(why, TN_INVALID, "%s cannot be loaded: %s", path, dlerror());
    void* earlier = dlopen(real_path, RTLD_LAZY | RTLD_NOLOAD);
    if (earlier) {
        tn_check_dependencies(earlier, path, why);
        dlclose(earlier);
    }
    return TN_INVALID;
}

static tn_status open_and_adopt(tn_module* module, const char* path, tn_message* why) {
    char real_path[PATH_MAX];
    TN_TRY(tn_library_check(path, real_path, &module->identity, why));
    module->path = tn_heap_text(module->heap, real_path);
    if (!module->path) return tn_no_memory(why);
    module->library = tn_library_open(real_path, &module->identity);
    if (!module->library) return explain_failure(path, real_path, why);
    TN_TRY(tn_check_dependencies(module->library, path, why));
    void* symbol = dlsym(module->library, "tn_plugin_entry");
    if (!symbol) {
        return tn_fail(why, TN_INVALID, "%s is no Tenon plugin: it does not export tn_plugin_entry",
                       path);
    }
    const tn_plugin* (*entry)(void) = NULL;
    memcpy(&entry, &symbol, sizeof entry);
    return adopt(module, entry(), path, why);
}

static tn_module* new_module(tn_allocator* heap) {
    tn_module* module = tn_heap_zeroed(heap, sizeof *module);
    if (!module) return NULL;
    module->references = 1;
    module->heap = heap;
    return module;
}

/// Hands out the module if all went well, and releases it otherwise.
static tn_status finish(tn_module* module, tn_status status, tn_module** out_module) {
    if (status == TN_OK) {
        *out_module = module;
    } else {
        tn_module_release(module);
    }
    return status;
}

tn_status tn_module_load(tn_allocator* heap, const char* path, tn_module** out_module,
                         tn_message* why) {
    tn_module* module = new_module(heap);
    if (!module) return tn_no_memory(why);
    return finish(module, open_and_adopt(module, path, why), out_module);
}

/// For a plugin that this process did not load from a file of its own.
static tn_status note_file(tn_module* module, const char* path, tn_message* why) {
    char real_path[PATH_MAX];
    if (stat(path, &module->identity) != 0 || !realpath(path, real_path)) return TN_OK;
    module->code_path = tn_heap_text(module->heap, real_path);
    return module->code_path ? TN_OK : tn_no_memory(why);
}

tn_status tn_module_wrap(tn_allocator* heap, const tn_plugin* plugin, tn_module** out_module,
                         tn_message* why) {
    tn_module* module = new_module(heap);
    if (!module) return tn_no_memory(why);
    tn_status status = adopt(module, plugin, "a linked-in plugin", why);
    // The table may be anywhere, but its functions are in the file that the plugin was linked into.
    const void* code = NULL;
    memcpy(&code, &module->plugin.create_workload, sizeof code);
    char path[PATH_MAX];
    if (status == TN_OK && tn_library_path(code, path)) status = note_file(module, path, why);
    return finish(module, status, out_module);
}

tn_status tn_module_behind_proxy(tn_module* isolator, tn_proxy* proxy, const char* path,
                                 tn_module** out_module, tn_message* why) {
    tn_module* module = new_module(isolator->heap);
    if (!module) {
        proxy->destroy(proxy);
        return tn_no_memory(why);
    }
    tn_reference_add(&isolator->references);
    module->isolator = isolator;
    module->proxy = proxy;
    tn_status status = note_file(module, path, why);
    if (status == TN_OK) status = adopt(module, proxy->plugin, path, why);
    return finish(module, status, out_module);
}

bool tn_survives_fork(const tn_module* module) {
    return (module->plugin.flags & (TN_BACKEND_HOST_CPU | TN_BACKEND_REFERENCE)) &&
           !module->queue.wait && !module->memory.allocate_buffer;
}

static bool is_lost_in_fork(const tn_module* module) {
    return !module->proxy && !tn_survives_fork(module);
}

bool tn_module_is_inherited(const tn_module* module) {
    return is_lost_in_fork(module) && tn_driver_is_inherited(module->plugin.id);
}

void tn_module_release(tn_module* module) {
    if (!module || !tn_reference_drop(&module->references)) return;
    // Stopping or unloading a parent's driver would wait for its threads, or free what it shares.
    const bool is_ours = !module->is_started || !tn_module_is_inherited(module);
    if (is_ours && module->has_driver && module->plugin.stop_driver)
        module->plugin.stop_driver(module->driver);
    if (module->proxy) module->proxy->destroy(module->proxy);
    tn_module_release(module->isolator);
    if (is_ours && module->library) dlclose(module->library);
    tn_heap_release(module->heap, module->path);
    tn_heap_release(module->heap, module->code_path);
    tn_heap_release(module->heap, module);
}

/// One of the two calls in which a driver starts its threads.
typedef struct driver_call {
    const tn_module* module;
    void** out_driver;  ///< For `start_driver`; the next three are for `open_device`.
    const tn_host* host;
    uint32_t index;
    tn_device** out_device;
    tn_message* why;
    tn_status status;
} driver_call;

static void* make_call(void* argument) {
    driver_call* call = argument;
    const tn_plugin* plugin = &call->module->plugin;
    call->status = call->out_driver
                       ? plugin->start_driver(call->out_driver, call->why)
                       : plugin->open_device(call->host, call->index, call->out_device, call->why);
    return NULL;
}

/// A driver's threads inherit the signal mask of the thread that calls it.
static tn_status call_driver(driver_call call) {
    if (tn_survives_fork(call.module)) {
        make_call(&call);
    } else {
        tn_call_without_signals(make_call, &call);
    }
    return call.status;
}

static tn_status start_driver(tn_module* module, tn_host* host, tn_message* why) {
    tn_status status = TN_OK;
    tn_lock_acquire(&module->driver_lock);
    if (is_lost_in_fork(module)) tn_note_driver_start(module->plugin.id);
    module->is_started = true;
    if (module->plugin.start_driver && !module->has_driver) {
        tn_fail(why, TN_DEVICE_ERROR, "its driver does not start");
        status = call_driver((driver_call){module, &module->driver, .why = why});
        module->has_driver = status == TN_OK;
    }
    host->driver = module->driver;
    tn_lock_release(&module->driver_lock);
    return status;
}

tn_status tn_module_describe_device(tn_module* module, tn_host* host, uint32_t index,
                                    tn_device_info* out_info, tn_message* why) {
    *out_info = (tn_device_info){.struct_size = sizeof *out_info};
    TN_TRY(start_driver(module, host, why));
    const tn_status none = tn_fail(why, TN_NOT_FOUND, "no device %u", index);
    tn_proxy* proxy = module->proxy;
    if (proxy || module->plugin.describe_device) {
        TN_TRY(proxy ? proxy->describe_device(proxy, host, index, out_info, why)
                     : module->plugin.describe_device(host, index, out_info, why));
        out_info->name[sizeof out_info->name - 1] = '\0';
        out_info->driver[sizeof out_info->driver - 1] = '\0';
        return TN_OK;
    }
    if (index > 0) return none;
    snprintf(out_info->name, sizeof out_info->name, "default");
    return TN_OK;
}

tn_status tn_module_open_device(const tn_module* module, const tn_host* host, uint32_t index,
                                tn_device** out_device, tn_message* why) {
    tn_proxy* proxy = module->proxy;
    if (!proxy && !module->plugin.open_device) return TN_OK;
    *out_device = NULL;
    why->text[0] = '\0';
    TN_TRY(proxy ? proxy->open_device(proxy, host, index, out_device, why)
                 : call_driver((driver_call){module, NULL, host, index, out_device, why}));
    return *out_device ? TN_OK : tn_fail(why, TN_DEVICE_ERROR, "open_device gave no device");
}

bool tn_module_defines(const tn_module* module, const char* custom_op) {
    for (const char* const* names = module->custom_op.names; names && *names; names++) {
        if (strcmp(*names, custom_op) == 0) return true;
    }
    return false;
}

tn_status tn_module_infer(const tn_module* module, const tn_node* node, tn_message* why) {
    TN_TRY(tn_check_node_version(node, module->plugin.known_minor, why));
    tn_tensor* const* outputs = (tn_tensor* const*)node->outputs;
    return module->proxy ? module->proxy->infer(module->proxy, node, outputs, why)
                         : module->custom_op.infer(node, outputs, why);
}
