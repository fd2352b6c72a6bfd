/// A whole `tn_host` for a program that calls a plugin itself, as tenon-host and the conformance
/// suite do. It has no options, log or cache, and shares no packed weights. Its user replaces the
/// functions that it has better ones for.
#ifndef TENON_COMMON_STANDALONE_HOST_H
#define TENON_COMMON_STANDALONE_HOST_H

#include <tenon/plugin/host.h>
#include <tenon/runtime.h>

typedef struct standalone_host {
    tn_host base;
    tn_allocator* allocator;
    tn_runtime* runtime;  ///< Set it before the plugin is called.
    struct standalone_pack* packs;
} standalone_host;

/// It borrows both.
standalone_host standalone_host_of(tn_allocator* allocator, tn_runtime* runtime);

/// Releases all that its own `pack` has made. Call it before the device closes.
void standalone_host_release_packs(standalone_host* self);

#endif
