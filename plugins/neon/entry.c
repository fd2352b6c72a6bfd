#include "backend.h"

const tn_plugin* tn_plugin_entry(void) {
    static const tn_plugin plugin = {
        CPU_BACKEND(0),
        .id = "neon",
        .description = "AArch64 CPUs, with NEON",
    };
    return &plugin;
}
