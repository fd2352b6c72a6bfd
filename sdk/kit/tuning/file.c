/// Tuning files on disk. Writers take turns by a lock on the empty file PATH.partial, so one that
/// was killed leaves only a file that the next one takes over.

// The kit is also compiled by plugins' builds, which need not define this.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#endif

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <tenon/kit/atomic_file.h>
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

typedef struct replacement {
    tn_writer writer;
    tn_kit_atomic_file file;
    size_t size;
} replacement;

static tn_status write_error(const char* path, tn_message* why) {
    system_error("write", path, why);
    return TN_IO_ERROR;
}

static tn_status append(tn_writer* writer, const void* data, size_t size, tn_message* why) {
    replacement* self = (replacement*)writer;
    if (size > TN_KIT_TUNING_MAX_BYTES - self->size) {
        return tn_fail(why, TN_INVALID, "cannot write %s: a tuning file has %d MiB at most.",
                       self->file.path, TN_KIT_TUNING_MAX_BYTES >> 20);
    }
    self->size += size;
    if (fwrite(data, 1, size, self->file.stream) == size) return TN_OK;
    return write_error(self->file.path, why);
}

static tn_status name_lock(const char* path, char lock_path[static PATH_MAX], tn_message* why) {
    char* target = NULL;
    TN_TRY(tn_kit_atomic_resolve(path, &target, why));
    if (!target) return tn_fail(why, TN_IO_ERROR, "cannot write %s: it is no regular file.", path);
    const bool fits = snprintf(lock_path, PATH_MAX, "%s.partial", target) < PATH_MAX;
    free(target);
    errno = ENAMETOOLONG;
    return fits ? TN_OK : write_error(path, why);
}

/// Whether `fd` is still the file at `path`: the lock's last holder has removed it.
static bool is_current(int fd, const char* path) {
    struct stat held;
    struct stat named;
    return fstat(fd, &held) == 0 && lstat(path, &named) == 0 && held.st_dev == named.st_dev &&
           held.st_ino == named.st_ino;
}

/// The descriptor that holds the lock; or -1, with `errno`.
static int take_lock(const char* lock_path) {
    for (;;) {
        const int fd = open(lock_path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (fd < 0) return -1;
        const bool locked = TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) == 0;
        if (locked && is_current(fd, lock_path)) return fd;
        close(fd);
        if (!locked) return -1;
    }
}

/// A file of that name with something in it is the user's.
static void release_lock(int fd, const char* lock_path) {
    if (lseek(fd, 0, SEEK_END) == 0) unlink(lock_path);
    close(fd);
}

tn_status tn_kit_tuning_replace(const char* path,
                                tn_status (*write)(void* user, tn_writer* writer, tn_message* why),
                                void* user, tn_message* why) {
    // A descriptor such as /dev/stdout stands for the file that it is open on.
    char real_path[PATH_MAX];
    if (strncmp(path, "/dev/", 5) == 0 && realpath(path, real_path)) path = real_path;
    char lock_path[PATH_MAX];
    TN_TRY(name_lock(path, lock_path, why));
    const int lock = take_lock(lock_path);
    if (lock < 0) return write_error(path, why);
    replacement self = {{sizeof self.writer, append}};
    tn_status status = tn_kit_atomic_open(path, &self.file, why);
    if (status == TN_OK) status = write(user, &self.writer, why);
    if (status == TN_OK) status = tn_kit_atomic_commit(&self.file, why);
    tn_kit_atomic_release(&self.file);
    release_lock(lock, lock_path);
    return status;
}
