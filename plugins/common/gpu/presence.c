#include "presence.h"

#include <glob.h>
#include <limits.h>

/// A GPU is reached through its kernel driver's file.
static const char* const signs[] = {
    "/dev/dri/renderD*",  // Mesa's, Intel's and AMD's drivers. A mere display has no render node.
    "/dev/nvidiactl",
    "/proc/driver/nvidia",  // NVIDIA's files may be made only when a program first needs them.
    "/dev/nvgpu",           // Jetson.
    "/dev/nvhost-gpu",      // Older Jetsons.
    "/dev/kfd",             // ROCm.
    "/dev/dxg",             // WSL.
    "/dev/mali0",
    "/dev/kgsl-3d0",  // Adreno.
    "/dev/galcore",   // Vivante.
    "/dev/pvr_sync",  // PowerVR.
};

tn_status gpu_probe_tree(const char* root, tn_message* why) {
    for (size_t i = 0; i < TN_COUNT(signs); i++) {
        char pattern[PATH_MAX];
        snprintf(pattern, sizeof pattern, "%s%s", root, signs[i]);
        glob_t found;
        const int result = glob(pattern, GLOB_NOSORT, NULL, &found);
        globfree(&found);
        if (result != GLOB_NOMATCH) return TN_OK;
    }
    return tn_fail(why, TN_NOT_FOUND, "/dev shows no GPU; name the backend to start its driver");
}

tn_status gpu_probe_hardware(tn_message* why) {
    return gpu_probe_tree("", why);
}
