#include "base/regular_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <tenon/limits.h>
#include <unistd.h>

tn_status tn_cannot_read(const char* path, tn_message* why) {
    const tn_status status = errno == ENOENT ? TN_NOT_FOUND : TN_IO_ERROR;
    return tn_fail(why, status, "cannot read %s: %s", path, strerror(errno));
}

bool tn_is_same_file(const struct stat* a, const struct stat* b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static tn_status check(int descriptor, const char* path, struct stat* identity, tn_message* why) {
    if (fstat(descriptor, identity) != 0) return tn_cannot_read(path, why);
    if (!S_ISREG(identity->st_mode)) {
        return tn_fail(why, TN_INVALID, "cannot read %s: it is %s", path,
                       S_ISDIR(identity->st_mode) ? "a directory" : "not a regular file");
    }
    return tn_check_file_size(path, (uint64_t)identity->st_size, why);
}

tn_status tn_open_regular_file(const char* path, int* out_descriptor, struct stat* out_identity,
                               tn_message* why) {
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    *out_descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (*out_descriptor < 0) return tn_cannot_read(path, why);
    const tn_status status = check(*out_descriptor, path, out_identity, why);
    if (status != TN_OK) {
        close(*out_descriptor);
        *out_descriptor = -1;
    }
    return status;
}
