/// The child's two runtimes: one with the plugin under test, and one for the reference results.
/// They are apart so that the user's options, and the plugin's id, touch only the first.
#ifndef TENON_CONFORMANCE_RIG_H
#define TENON_CONFORMANCE_RIG_H

#include <tenon/plugin.h>

#include "case.h"
#include "float_mode.h"
#include "guard.h"
#include "result.h"
#include "settings.h"

typedef struct located_backend {
    char id[64];
    char* path;
    uint32_t flags;
} located_backend;

typedef enum case_support { SUPPORT_UNKNOWN, SUPPORT_NATIVE, SUPPORT_NOT_NATIVE } case_support;

typedef struct rig {
    const conform_settings* settings;
    const catalogue* cases;
    located_backend plugin;
    uint32_t known_minor;  ///< The plugin's.
    located_backend reference;
    located_backend cpu;  ///< The best host backend, or else the reference one.
    guard_allocator allocator;
    tn_runtime* runtime;
    tn_runtime* reference_runtime;  ///< With `--bench`, it has the CPU backend too.
    tn_compile_options options;     ///< For the plugin.
    fenced* buffers;
    uint8_t* support;          ///< For each case, a `case_support`.
    struct case_facts* facts;  ///< For each case, what the contract checks choose samples by.
    long own_threads;          ///< The process's, before the plugin was loaded.
    float_mode own_mode;       ///< The thread's, before the plugin was loaded; and afterwards.
    float_mode loaded_mode;
    /// Memory or queues of its own, and so a driver. It is known to the contract checks only.
    enum { DRIVER_UNKNOWN, DRIVER_ABSENT, DRIVER_PRESENT } driver;
} rig;

/// Finds and loads the plugins, and checks that the device opens with the user's options.
/// `rig_close` is due after a failure too.
tn_status rig_open(rig* out_rig, const conform_settings* settings, const catalogue* cases,
                   tn_message* why);
void rig_close(rig* self);

/// Loads the plugin's file into this process, for `dlclose`, and gives its description.
void* rig_open_library(const rig* self, const tn_plugin** out_plugin);

/// Releases both runtimes, which unloads the plugin; and makes them anew.
void rig_unload(rig* self);
tn_status rig_load(rig* self, tn_message* why);

/// The options that make `backend` run a case as it was built, and without help.
tn_compile_options rig_plain_options(const located_backend* backend);

#endif
