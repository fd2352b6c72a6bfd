/// Calling a plugin without the core in between, which would hide some faults or never provoke
/// them.
#ifndef TENON_CONFORMANCE_CONTRACT_DIRECT_H
#define TENON_CONFORMANCE_CONTRACT_DIRECT_H

#include <common/standalone_host.h>
#include <tenon/plugin.h>

#include "rig.h"

/// The plugin's table, a host of the suite's own, and the device that the user chose.
typedef struct direct {
    standalone_host host;
    rig* rig;
    void* library;
    const tn_plugin* exported;
    tn_plugin plugin;  ///< A copy, with zeros past the plugin's `struct_size`.
    bool has_driver;
    tn_device* device;
    tn_device plain_device;
} direct;

/// The device that `--device` names: by its index, or by a part of its name.
uint32_t direct_chosen_device(const rig* owner);

/// Opens the plugin and its device. `direct_close` is due whatever it returns.
bool direct_open(direct* out_direct, rig* owner, case_result* result);
void direct_close(direct* self);

/// NULL if the plugin has no such extension.
const void* direct_extension(const direct* self, const char* id);

/// A check of the plugin, or of the `table` of one of its extensions.
typedef void direct_check(direct* self, const void* table, case_result* result);

/// Runs `check` on an open device. Unless `extension` is NULL, the check is omitted without it.
void direct_run(rig* owner, const char* extension, direct_check* check, case_result* result);

/// Whether the plugin has an extension. Omits the check if not.
bool offers_extension(rig* owner, const char* extension, case_result* result);

/// Whether it has device memory or queues.
bool plugin_has_driver(rig* owner);

/// Whether its kernels run outside this process's own threads: on a device, or in isolation.
bool plugin_is_remote(rig* owner);

#endif
