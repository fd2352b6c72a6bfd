#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/mapping.h"

typedef struct header {
    char magic[8];
    tn_digest check;
} header;

static header header_of(const tn_digest* key, const void* data, size_t size) {
    tn_sha256 hash = tn_sha256_start();
    tn_sha256_add(&hash, key, sizeof *key);
    tn_sha256_add(&hash, data, size);
    return (header){{'T', 'N', 'S', 'T', 'O', 'R', 'E', 1}, tn_sha256_finish(&hash)};
}

/// `path` has room for PATH_MAX bytes. False if they are too few.
static bool entry_path(char* path, const char* directory, const tn_digest* key,
                       const char* suffix) {
    char name[2 * sizeof *key + 1];
    for (size_t i = 0; i < sizeof *key; i++) snprintf(name + 2 * i, 3, "%02x", key->bytes[i]);
    return snprintf(path, PATH_MAX, "%s/%s%s", directory, name, suffix) < PATH_MAX;
}

tn_status tn_store_get(const char* directory, const tn_digest* key, tn_writer* payload,
                       tn_message* why) {
    char path[PATH_MAX];
    tn_mapping file;
    if (!entry_path(path, directory, key, "") || tn_mapping_open(path, &file, why) != TN_OK) {
        return tn_fail(why, TN_NOT_FOUND, "no entry %s", path);
    }
    tn_status status = tn_fail(why, TN_NOT_FOUND, "%s is damaged", path);
    if (file.size >= sizeof(header)) {
        const uint8_t* data = file.data + sizeof(header);
        const size_t size = file.size - sizeof(header);
        const header expected = header_of(key, data, size);
        if (memcmp(file.data, &expected, sizeof expected) == 0) {
            status = payload->write(payload, data, size, why);
        }
    }
    tn_mapping_close(&file);
    return status;
}

/// Failures show when the entry is created.
static void make_parents(char* path) {
    for (char* slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

static bool write_all(int fd, const void* data, size_t size) {
    for (const uint8_t* next = data; size;) {
        const ssize_t written = write(fd, next, size);
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) return false;
        next += written;
        size -= (size_t)written;
    }
    return true;
}

tn_status tn_store_put(const char* directory, const tn_digest* key, const void* data, size_t size,
                       tn_message* why) {
    char path[PATH_MAX];
    char partial[PATH_MAX];
    if (!entry_path(path, directory, key, "") || !entry_path(partial, directory, key, ".XXXXXX")) {
        return tn_fail(why, TN_IO_ERROR, "cannot write to %s: the path is too long", directory);
    }
    make_parents(partial);
    const int fd = mkostemp(partial, O_CLOEXEC);
    const header head = header_of(key, data, size);
    const bool stored = fd >= 0 && write_all(fd, &head, sizeof head) && write_all(fd, data, size) &&
                        fsync(fd) == 0 && rename(partial, path) == 0;
    const int error = errno;
    if (fd >= 0) close(fd);
    if (stored) return TN_OK;
    if (fd >= 0) unlink(partial);
    return tn_fail(why, TN_IO_ERROR, "cannot write to %s: %s", directory, strerror(error));
}
