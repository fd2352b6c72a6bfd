/// Trying a discovered file in a child process before it is loaded, and remembering the result.
#ifndef TENON_CORE_SCREENING_H
#define TENON_CORE_SCREENING_H

#include "registry/registry.h"

/// Fails with `TN_INVALID` if loading the file crashes, exits or hangs. Where that cannot be found
/// out, it passes.
tn_status tn_screen_plugin(tn_runtime* runtime, const char* path, tn_message* why);

#endif
