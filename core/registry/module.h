/// A plugin that has been loaded and checked.
#ifndef TENON_CORE_MODULE_H
#define TENON_CORE_MODULE_H

#include <sys/stat.h>
#include <tenon/plugin.h>

#include <tenon/unstable/isolation.h>
#include "base/fork.h"
#include "base/references.h"

/// Its tables are copies at this library's size. One that the plugin lacks is all zero.
typedef struct tn_module {
    tn_references references;
    tn_allocator* heap;
    void* library;               ///< NULL for a plugin that is linked in or isolated.
    char* path;                  ///< The real one of `library`.
    tn_proxy* proxy;             ///< NULL unless it is isolated.
    struct tn_module* isolator;  ///< Holds the proxy's code.
    struct stat identity;        ///< Of the file that holds its code.
    char* code_path;             ///< Of that file, where `path` is NULL; or NULL too.
    bool is_bundled;             ///< It was installed with this library.
    tn_plugin plugin;
    tn_reader_extension reader;
    tn_custom_op_extension custom_op;
    tn_grouping_extension grouping;
    tn_memory_extension memory;
    tn_layout_extension layout;
    tn_device_buffers_extension device_buffers;
    tn_queue_extension queue;
    tn_timing_extension timing;
    tn_cost_extension cost;
    tn_forecast_extension forecast;
    tn_tuning_extension tuning;
    tn_isolation_extension isolation;
    tn_precision_extension precision;
    uint32_t precisions[TN_OP_CUSTOM + 1];  ///< By op.
    tn_lock driver_lock;
    bool is_started;  ///< Its devices have been asked for.
    bool has_driver;
    void* driver;
} tn_module;

/// Messages start with `path`.
tn_status tn_module_load(tn_allocator* heap, const char* path, tn_module** out_module,
                         tn_message* why);
tn_status tn_module_wrap(tn_allocator* heap, const tn_plugin* plugin, tn_module** out_module,
                         tn_message* why);
/// It takes `proxy` over, even when it fails.
tn_status tn_module_behind_proxy(tn_module* isolator, tn_proxy* proxy, const char* path,
                                 tn_module** out_module, tn_message* why);
void tn_module_release(tn_module* module);

static inline bool tn_module_is_backend(const tn_module* module) {
    return module->plugin.supports != NULL;
}

/// Whether its devices and workloads go on working in a forked child.
bool tn_survives_fork(const tn_module* module);
/// Whether it cannot be called, because a process that this one was forked from has started it.
bool tn_module_is_inherited(const tn_module* module);

/// Fills `out_info`, or fails with `TN_NOT_FOUND` past the last device. It starts the plugin's
/// driver if need be, and sets `host->driver`.
tn_status tn_module_describe_device(tn_module* module, tn_host* host, uint32_t index,
                                    tn_device_info* out_info, tn_message* why);
/// `*out_device` stays as it is if the plugin has no devices of its own.
tn_status tn_module_open_device(const tn_module* module, const tn_host* host, uint32_t index,
                                tn_device** out_device, tn_message* why);
bool tn_module_defines(const tn_module* module, const char* custom_op);
/// The shape rule of a custom op that the plugin defines.
tn_status tn_module_infer(const tn_module* module, const tn_node* node, tn_message* why);

#endif
