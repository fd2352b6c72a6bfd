#include "common/spawn.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int set_attributes(posix_spawnattr_t* attributes, const spawn_options* options) {
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_setsigmask(attributes, &none);
    posix_spawnattr_setsigdefault(attributes, &all);
    const int flags = POSIX_SPAWN_SETSIGMASK | (options->leads_group ? POSIX_SPAWN_SETPGROUP : 0) |
                      (options->resets_signals ? POSIX_SPAWN_SETSIGDEF : 0);
    return posix_spawnattr_setflags(attributes, (short)flags);
}

static int set_files(posix_spawn_file_actions_t* actions, const spawn_options* options) {
    for (size_t i = 0; i < options->file_count; i++) {
        const int error = posix_spawn_file_actions_adddup2(actions, options->files[i].ours,
                                                           options->files[i].theirs);
        if (error) return error;
    }
    if (!options->closes_other_files) return 0;
    return posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1);
}

int spawn_process(const char* const* command, const spawn_options* options, pid_t* out_pid) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    int error = set_attributes(&attributes, options);
    if (!error) error = set_files(&actions, options);
    if (!error) {
        error = posix_spawnp(out_pid, command[0], &actions, &attributes, (char* const*)command,
                             options->environment ? options->environment : environ);
    }
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/// The words of `emulator`, then the rest, in one block for `free`; or NULL.
static const char** host_command(const char* emulator, const char* path, const char* mode,
                                 const char* const* arguments) {
    size_t count = 0;
    while (arguments[count]) count++;
    const size_t text_size = strlen(emulator) + 1;
    const size_t most_words = text_size / 2 + 2 + count + 1;
    const char** command = malloc(most_words * sizeof *command + text_size);
    if (!command) return NULL;
    char* words = memcpy(command + most_words, emulator, text_size);
    const char** next = command;
    char* rest = NULL;
    for (char* word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        *next++ = word;
    *next++ = path;
    *next++ = mode;
    memcpy(next, arguments, (count + 1) * sizeof *arguments);
    return command;
}

tn_status spawn_host(const char* path, const char* mode, const char* const* arguments,
                     const spawn_options* options, pid_t* out_pid, tn_message* why) {
    // Without binfmt, an emulated program starts another by way of the emulator.
    const char* emulator = secure_getenv("TENON_EMULATOR");
    if (!emulator) emulator = "";
    const char** command = host_command(emulator, path, mode, arguments);
    const int error = command ? spawn_process(command, options, out_pid) : ENOMEM;
    free(command);
    if (!error) return TN_OK;
    return tn_fail(why, TN_IO_ERROR, "cannot start %s%s%s: %s", path, *emulator ? " under " : "",
                   emulator, strerror(error));
}
