/// Drivers and forks. A driver's threads are not copied by fork(), and a call that waits for one
/// never returns. So a child process never calls a backend that an ancestor has started, unless it
/// runs on the calling threads.
#ifndef TENON_CORE_DRIVERS_H
#define TENON_CORE_DRIVERS_H

#include "registry/registry.h"

/// Whether its devices and workloads go on working in a forked child.
bool tn_survives_fork(const tn_module* module);

/// Call it before the backend's first call that may start a driver.
void tn_note_driver_start(const tn_module* module);
/// Whether a process that this one was forked from has started the backend, in any runtime.
bool tn_driver_is_inherited(const tn_module* module);

/// What to open devices of `module` with: itself, or the same file behind a proxy if its driver is
/// inherited. The caller releases it. Fails with `TN_DEVICE_ERROR` if there is neither.
tn_status tn_usable_module(tn_runtime* runtime, tn_module* module, tn_module** out_module,
                           tn_message* why);

#endif
