/// Loading plugins behind proxies, which another plugin supplies: the isolator.
#ifndef TENON_CORE_ISOLATION_H
#define TENON_CORE_ISOLATION_H

#include "registry/registry.h"

/// The isolator is known by its file's name, since any other way to tell would run each file's
/// code.
#define TN_ISOLATOR_FILE "libtenon-isolate.so"

bool tn_is_isolator_file(const char* path);

/// The runtime's isolator, or else the one beside this library. The caller releases it. Fails with
/// `TN_UNSUPPORTED` if there is none.
tn_status tn_open_isolator(tn_runtime* runtime, tn_module** out_isolator, tn_message* why);

/// Puts the file that `module` was loaded from behind a proxy, if it is unchanged.
tn_status tn_isolate_module(tn_runtime* runtime, const tn_module* module, tn_module** out_module,
                            tn_message* why);

/// As `tn_module_load`, but a child process tries the file first, and runs it where that can be
/// done. Fails with `TN_UNSUPPORTED` if nothing can be isolated.
tn_status tn_load_isolated(tn_runtime* runtime, const char* path, tn_module** out_module,
                           tn_message* why);

/// What to open devices of `module` with: itself, or the same file behind a proxy if its driver is
/// inherited. The caller releases it. Fails with `TN_DEVICE_ERROR` if there is neither.
tn_status tn_usable_module(tn_runtime* runtime, tn_module* module, tn_module** out_module,
                           tn_message* why);

#endif
