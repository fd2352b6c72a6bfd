#include "launch.h"

#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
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

/// Returns 0, or the error's number.
static int spawn(char* const* command, int socket, pid_t* out_pid) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    // In a group of its own, Ctrl-C is the application's to handle and is not taken for a crash.
    posix_spawnattr_setflags(
        &attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    int error = posix_spawn_file_actions_adddup2(&actions, socket, WIRE_CONTROL_FD);
    if (!error) error = posix_spawnp(out_pid, command[0], &actions, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

tn_status launch_host(int socket, pid_t* out_pid, tn_message* why) {
    enum { MOST_WORDS = 32 };
    char host[PATH_MAX];
    TN_TRY(find_host(host, why));
    // Without binfmt, an emulated program starts another by way of the emulator.
    const char* emulator = secure_getenv("TENON_EMULATOR");
    char words[PATH_MAX];
    snprintf(words, sizeof words, "%s", emulator ? emulator : "");
    char* command[MOST_WORDS + 3] = {NULL};
    size_t count = 0;
    char* rest = NULL;
    for (char* word = strtok_r(words, " ", &rest); word && count < MOST_WORDS;
         word = strtok_r(NULL, " ", &rest)) {
        command[count++] = word;
    }
    command[count] = host;
    command[count + 1] = "isolate";
    const int error = spawn(command, socket, out_pid);
    if (error) return tn_decline(why, "cannot start %s: %s", command[0], strerror(error));
    return TN_OK;
}
