// The kit is also compiled by plugins' builds, which need not define this.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#endif

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <tenon/kit/atomic_file.h>
#include <time.h>
#include <unistd.h>

#define DESCRIPTORS "/proc/self/fd"

/// The first is Linux's own limit.
enum { MOST_LINKS = 40, MOST_NAMES_TRIED = 100 };

static tn_status write_error(const char* path, tn_message* why) {
    return tn_fail(why, errno == ENOMEM ? TN_NO_MEMORY : TN_IO_ERROR, "cannot write %s: %s.", path,
                   strerror(errno));
}

/// Where a path leads. Its last part need not exist, which `realpath` would ask.
typedef struct location {
    char folder[PATH_MAX];
    char name[PATH_MAX];
    int descriptor;  ///< -1, unless the path stands for one of this process's.
} location;

/// The functions that return a bool or a descriptor set `errno` when they fail.
static bool split(const char* path, location* out_location) {
    const char* slash = strrchr(path, '/');
    const char* name = slash ? slash + 1 : path;
    char folder[PATH_MAX];
    errno = ENAMETOOLONG;
    if (snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path) >= PATH_MAX)
        return false;
    snprintf(out_location->name, sizeof out_location->name, "%s", name);
    return realpath(folder, out_location->folder);
}

static bool locate(const char* path, location* out_location) {
    char descriptors[PATH_MAX] = "";
    const bool has_descriptors = realpath(DESCRIPTORS, descriptors);
    out_location->descriptor = -1;
    if (!split(path, out_location)) return false;
    for (int links = 0; links < MOST_LINKS; links++) {
        char full[2 * PATH_MAX];
        char link[PATH_MAX] = "";
        snprintf(full, sizeof full, "%s/%s", out_location->folder, out_location->name);
        if (readlink(full, link, sizeof link - 1) < 0) return errno == EINVAL || errno == ENOENT;
        if (has_descriptors && strcmp(out_location->folder, descriptors) == 0) {
            out_location->descriptor = (int)strtol(out_location->name, NULL, 10);
            return true;
        }
        snprintf(full, sizeof full, "%s/%s", link[0] == '/' ? "" : out_location->folder, link);
        if (!split(full, out_location)) return false;
    }
    errno = ELOOP;
    return false;
}

static bool find_target(const char* path, char** out_target, int* out_descriptor) {
    location place;
    *out_target = NULL;
    if (!locate(path, &place)) return false;
    *out_descriptor = place.descriptor;
    if (place.descriptor >= 0) return true;
    struct stat old;
    if (stat(path, &old) == 0) {
        errno = EISDIR;
        // A rename would go through, even over a file that its owner has protected.
        if (S_ISDIR(old.st_mode) || access(path, W_OK) != 0) return false;
        if (!S_ISREG(old.st_mode)) return true;
    }
    if (asprintf(out_target, "%s/%s", place.folder, place.name) >= 0) return true;
    *out_target = NULL;
    return false;
}

tn_status tn_kit_atomic_resolve(const char* path, char** out_target, tn_message* why) {
    int descriptor = -1;
    return find_target(path, out_target, &descriptor) ? TN_OK : write_error(path, why);
}

static int folder_length(const tn_kit_atomic_file* file) {
    return (int)(strrchr(file->target, '/') + 1 - file->target);
}

/// Gives the temporary file `fd` a new name beside the target; or, if `fd` is -1, creates one under
/// such a name. Returns its descriptor, or -1.
static int name_temporary(tn_kit_atomic_file* file, int fd) {
    char source[64];
    snprintf(source, sizeof source, DESCRIPTORS "/%d", fd);
    for (int attempt = 0; attempt < MOST_NAMES_TRIED; attempt++) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        char* name = NULL;
        if (asprintf(&name, "%.*s.tenon-%d-%ld-%d", folder_length(file), file->target,
                     (int)gettid(), now.tv_nsec, attempt) < 0) {
            return -1;
        }
        int named = -1;
        if (fd < 0) {
            named = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        } else if (linkat(AT_FDCWD, source, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0) {
            named = fd;
        }
        if (named >= 0) {
            file->temporary = name;
            return named;
        }
        free(name);
        if (errno != EEXIST) break;
    }
    return -1;
}

static int open_temporary(tn_kit_atomic_file* file) {
    char folder[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%.*s", folder_length(file), file->target);
    // Network and FAT file systems have no unnamed files, and naming one takes /proc.
    int fd =
        access(DESCRIPTORS, X_OK) == 0 ? open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666) : -1;
    if (fd < 0) fd = name_temporary(file, -1);
    struct stat old;
    if (fd < 0 || stat(file->target, &old) != 0) return fd;
    // Only root may give a file away, and some file systems have neither owners nor modes.
    if (fchown(fd, old.st_uid, old.st_gid) != 0) (void)!fchown(fd, (uid_t)-1, old.st_gid);
    (void)fchmod(fd, old.st_mode & 0777);
    return fd;
}

tn_status tn_kit_atomic_open(const char* path, tn_kit_atomic_file* out_file, tn_message* why) {
    *out_file = (tn_kit_atomic_file){.path = strdup(path)};
    int fd = -1;
    if (!out_file->path || !find_target(path, &out_file->target, &fd))
        return write_error(path, why);
    struct stat old;
    if (out_file->target && stat(path, &old) == 0 && old.st_size == 0) {
        fd = open(path, O_WRONLY | O_CLOEXEC);
        out_file->was_empty = fd >= 0;
    } else if (out_file->target) {
        fd = open_temporary(out_file);
        if (fd < 0 && errno == EACCES) {
            return tn_fail(why, TN_IO_ERROR,
                           "cannot write %s: Permission denied in its folder, %.*s, where a new "
                           "file must be made.",
                           path, folder_length(out_file), out_file->target);
        }
    } else {
        // To open a descriptor's file anew would write over what has gone through it.
        fd = fd >= 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    }
    out_file->stream = fd < 0 ? NULL : fdopen(fd, "wb");
    if (out_file->stream) return TN_OK;
    const tn_status status = write_error(path, why);
    if (fd >= 0) close(fd);
    return status;
}

static bool store(tn_kit_atomic_file* file) {
    const int fd = fileno(file->stream);
    if (fflush(file->stream) != 0 || ferror(file->stream)) return false;
    if (!file->target || file->was_empty) return true;
    // Waiting for the disk is worth it only where a power cut could take an earlier file.
    if (access(file->target, F_OK) == 0 && fsync(fd) != 0) return false;
    return file->temporary || name_temporary(file, fd) >= 0;
}

tn_status tn_kit_atomic_finish(tn_kit_atomic_file* file, tn_message* why) {
    if (!file->stream) return TN_OK;
    if (!store(file)) return write_error(file->path, why);
    const bool is_closed = fclose(file->stream) == 0;
    file->stream = NULL;
    return is_closed ? TN_OK : write_error(file->path, why);
}

tn_status tn_kit_atomic_commit(tn_kit_atomic_file* file, tn_message* why) {
    TN_TRY(tn_kit_atomic_finish(file, why));
    if (file->temporary && rename(file->temporary, file->target) != 0) {
        return write_error(file->path, why);
    }
    free(file->temporary);
    file->temporary = NULL;
    file->was_empty = false;
    return TN_OK;
}

void tn_kit_atomic_release(tn_kit_atomic_file* file) {
    if (file->stream) fclose(file->stream);
    if (file->was_empty) (void)!truncate(file->target, 0);
    if (file->temporary) unlink(file->temporary);
    free(file->temporary);
    free(file->target);
    free(file->path);
    *file = (tn_kit_atomic_file){0};
}
