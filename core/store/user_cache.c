#include "store/user_cache.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_own_folder(const char* path, mode_t forbidden) {
    struct stat folder;
    return stat(path, &folder) == 0 && S_ISDIR(folder.st_mode) && folder.st_uid == geteuid() &&
           !(folder.st_mode & forbidden);
}

static bool locate(char* out_path) {
    const char* base = secure_getenv("XDG_CACHE_HOME");
    if (base && base[0] == '/') return snprintf(out_path, PATH_MAX, "%s/tenon", base) < PATH_MAX;
    // Under sudo, HOME may be that of a user who could not use or remove what is made there.
    const char* home = secure_getenv("HOME");
    return home && home[0] == '/' && is_own_folder(home, 0) &&
           snprintf(out_path, PATH_MAX, "%s/.cache/tenon", home) < PATH_MAX;
}

bool tn_user_cache(char* out_path) {
    if (!locate(out_path)) return false;
    if (access(out_path, F_OK) != 0) {
        for (char* slash = strchr(out_path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
            *slash = '\0';
            mkdir(out_path, S_IRWXU);
            *slash = '/';
        }
        mkdir(out_path, S_IRWXU);
    }
    return is_own_folder(out_path, S_IWGRP | S_IWOTH);
}
