/// Starting a child process.
#ifndef TENON_COMMON_SPAWN_H
#define TENON_COMMON_SPAWN_H

#include <sys/types.h>
#include <tenon/status.h>

enum { SPAWN_MOST_FILES = 3 };

typedef struct spawn_options {
    char* const* environment;  ///< NULL for this process's.
    /// In this order, the child gets our descriptor `ours` as `theirs`.
    struct {
        int ours;
        int theirs;
    } files[SPAWN_MOST_FILES];
    size_t file_count;
    bool closes_other_files;  ///< All above the standard three.
    bool leads_group;         ///< It gets a process group of its own.
    bool resets_signals;      ///< It does not ignore those that this process ignores.
} spawn_options;

/// Starts `command`, which ends with NULL, with no signal blocked. Returns 0, or the error's
/// number.
int spawn_process(const char* const* command, const spawn_options* options, pid_t* out_pid);

/// Starts the tenon-host at `path` in `mode`, behind the words of TENON_EMULATOR. `arguments` ends
/// with NULL. Fails with `TN_IO_ERROR`.
tn_status spawn_host(const char* path, const char* mode, const char* const* arguments,
                     const spawn_options* options, pid_t* out_pid, tn_message* why);

#endif
