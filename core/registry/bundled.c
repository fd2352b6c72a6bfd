#include "registry/bundled.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "registry/library.h"

bool tn_bundle_folder(char* out_path) {
    static const char anchor = 0;
    if (!tn_library_path(&anchor, out_path)) return false;
    char* name = strrchr(out_path, '/') + 1;
    if (name + sizeof "tenon" > out_path + PATH_MAX) return false;
    stpcpy(name, "tenon");
    struct stat found;
    return stat(out_path, &found) == 0 && S_ISDIR(found.st_mode);
}

/// Linkers put notes straight after the program headers, so that core dumps include them.
bool tn_has_bundle_mark(const char* path) {
    static const tn_bundle_mark mark = TN_BUNDLE_MARK;
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return false;
    char start[4096];
    const ssize_t size = read(fd, start, sizeof start);
    close(fd);
    return size > 0 && memmem(start, (size_t)size, &mark, sizeof mark);
}
