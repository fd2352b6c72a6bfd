/// Tuning files on disk. The new contents are drafted in PATH.partial and renamed into place. The
/// draft is also the writers' lock, so a writer that was killed leaves only a file that the next
/// one takes over.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "internal.h"

static tn_status system_error(const char* action, const char* path, tn_message* why) {
    return tn_fail(why, errno == ENOENT ? TN_NOT_FOUND : TN_IO_ERROR, "cannot %s %s: %s.", action,
                   path, strerror(errno));
}

/// Stops a little past the limit, which the parser then reports. The caller frees `*out_data`.
static tn_status read_stream(const tn_kit_tuning* table, FILE* stream, char** out_data,
                             size_t* out_size, tn_message* why) {
    for (size_t capacity = 1 << 16;; capacity *= 2) {
        char* data = table_allocate(table, capacity);
        if (!data) return no_memory(why);
        if (*out_data) memcpy(data, *out_data, *out_size);
        table_free(table, *out_data);
        *out_data = data;
        *out_size += fread(data + *out_size, 1, capacity - *out_size, stream);
        if (*out_size < capacity || *out_size > TN_KIT_TUNING_MAX_BYTES) return TN_OK;
    }
}

tn_status tn_kit_tuning_read(tn_kit_tuning* table, const char* path, tn_message* why) {
    FILE* stream = fopen(path, "rbe");
    if (!stream) return system_error("read", path, why);
    char* data = NULL;
    size_t size = 0;
    tn_status status = read_stream(table, stream, &data, &size, why);
    if (status == TN_OK && ferror(stream)) status = system_error("read", path, why);
    fclose(stream);
    if (status == TN_OK) status = tn_kit_tuning_parse(table, path, data, size, why);
    table_free(table, data);
    return status;
}

typedef struct draft {
    tn_writer writer;
    const char* name;       ///< As the user gave it.
    char target[PATH_MAX];  ///< With links followed, so that they stay links.
    char path[PATH_MAX];
    FILE* stream;
    size_t size;
} draft;

static tn_status write_error(const draft* d, tn_message* why) {
    system_error("write", d->name, why);
    return TN_IO_ERROR;
}

static tn_status append(tn_writer* writer, const void* data, size_t size, tn_message* why) {
    draft* d = (draft*)writer;
    if (size > TN_KIT_TUNING_MAX_BYTES - d->size) {
        return tn_fail(why, TN_INVALID, "cannot write %s: a tuning file has %d MiB at most.",
                       d->name, TN_KIT_TUNING_MAX_BYTES >> 20);
    }
    d->size += size;
    return fwrite(data, 1, size, d->stream) == size ? TN_OK : write_error(d, why);
}

static tn_status name_files(draft* d, tn_message* why) {
    struct stat old;
    const bool exists = stat(d->name, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        return tn_fail(why, TN_IO_ERROR, "cannot write %s: it is no regular file.", d->name);
    }
    // A rename would go through, even over a file that its owner has protected.
    if (exists && access(d->name, W_OK) != 0) return write_error(d, why);
    if (!realpath(d->name, d->target)) snprintf(d->target, sizeof d->target, "%s", d->name);
    if (snprintf(d->path, sizeof d->path, "%s.partial", d->target) < PATH_MAX) return TN_OK;
    errno = ENAMETOOLONG;
    return write_error(d, why);
}

/// Whether `fd` is still the file at `path`: the lock's last holder has renamed or removed it.
static bool is_current(int fd, const char* path) {
    struct stat held;
    struct stat named;
    return fstat(fd, &held) == 0 && lstat(path, &named) == 0 && held.st_dev == named.st_dev &&
           held.st_ino == named.st_ino;
}

static tn_status lock_draft(draft* d, tn_message* why) {
    while (!d->stream) {
        const int fd = open(d->path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (fd < 0) return write_error(d, why);
        const bool locked = flock(fd, LOCK_EX) == 0;
        const bool again = locked ? !is_current(fd, d->path) : errno == EINTR;
        if (locked && !again) d->stream = fdopen(fd, "wb");
        if (d->stream) break;
        const tn_status status = again ? TN_OK : write_error(d, why);
        close(fd);
        TN_TRY(status);
    }
    return TN_OK;
}

static tn_status commit(const draft* d, tn_message* why) {
    const int fd = fileno(d->stream);
    struct stat old;
    // Some file systems have no permissions to keep, and refuse this.
    if (stat(d->target, &old) == 0) (void)fchmod(fd, old.st_mode & 0777);
    const bool done = fflush(d->stream) == 0 && ftruncate(fd, (off_t)d->size) == 0 &&
                      fsync(fd) == 0 && rename(d->path, d->target) == 0;
    return done ? TN_OK : write_error(d, why);
}

tn_status tn_kit_tuning_replace(const char* path,
                                tn_status (*write)(void* user, tn_writer* writer, tn_message* why),
                                void* user, tn_message* why) {
    draft d = {{sizeof d.writer, append}, path};
    TN_TRY(name_files(&d, why));
    TN_TRY(lock_draft(&d, why));
    tn_status status = write(user, &d.writer, why);
    if (status == TN_OK) status = commit(&d, why);
    if (status != TN_OK) unlink(d.path);
    fclose(d.stream);
    return status;
}
