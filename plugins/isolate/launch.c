#include "launch.h"

#include <common/spawn.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "wire/protocol.h"

/// Whether `way`, from the folder of `file`, leads to a folder with tenon-host.
static bool look_from(const char* file, const char* way, char out_path[static PATH_MAX]) {
    char real[PATH_MAX];
    if (!file || !strchr(file, '/') || !realpath(file, real)) return false;
    *strrchr(real, '/') = '\0';
    return snprintf(out_path, PATH_MAX, "%s/%s/tenon-host", real, way) < PATH_MAX &&
           access(out_path, X_OK) == 0;
}

static tn_status find_host(char out_path[static PATH_MAX], tn_message* why) {
    static const char anchor = 0;
    const char* chosen = secure_getenv("TENON_HOST");
    if (chosen && *chosen) {
        snprintf(out_path, PATH_MAX, "%s%s", strchr(chosen, '/') ? "" : "./", chosen);
        return TN_OK;
    }
    Dl_info plugin = {0};
    dladdr(&anchor, &plugin);
    // Installed, in a build tree, and linked into a program.
    if (look_from(plugin.dli_fname, TO_PROGRAMS, out_path)) return TN_OK;
    if (look_from(plugin.dli_fname, "../../bin", out_path)) return TN_OK;
    if (look_from("/proc/self/exe", ".", out_path)) return TN_OK;
    return tn_decline(why,
                      "isolation needs the program tenon-host, which is neither installed with the "
                      "plugins nor beside this program. Set TENON_HOST to its path.");
}

tn_status launch_host(int socket, pid_t* out_pid, tn_message* why) {
    char host[PATH_MAX];
    TN_TRY(find_host(host, why));
    // In a group of its own, Ctrl-C is the application's to handle and is not taken for a crash.
    const spawn_options options = {.files = {{socket, WIRE_CONTROL_FD}},
                                   .file_count = 1,
                                   .leads_group = true,
                                   .resets_signals = true};
    const tn_status status =
        spawn_host(host, "isolate", (const char*[]){NULL}, &options, out_pid, why);
    return status == TN_OK ? TN_OK : TN_UNSUPPORTED;
}
