#include "backend.h"

const tn_plugin* tn_plugin_entry(void) {
    static const tn_plugin plugin = {
        CPU_BACKEND(TN_BACKEND_PREFERS_F32),
        .id = "avx",
        .description = "x86-64 CPUs, with AVX2 or AVX-512",
    };
    return &plugin;
}
