#include "store/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/mapping.h"

#define DRAFT_SUFFIX ".partial"

typedef struct header {
    char magic[8];
    tn_digest check;
} header;
_Static_assert(sizeof(header) == TN_STORE_HEADER_BYTES, "the header has no padding");

static header header_of(const tn_digest* key, const void* data, size_t size) {
    tn_sha256 hash = tn_sha256_start();
    tn_sha256_add(&hash, key, sizeof *key);
    tn_sha256_add(&hash, data, size);
    return (header){{'T', 'N', 'S', 'T', 'O', 'R', 'E', 1}, tn_sha256_finish(&hash)};
}

bool tn_store_path(char* path, const char* directory, const tn_digest* key, const char* suffix) {
    char name[2 * sizeof *key + 1];
    for (size_t i = 0; i < sizeof *key; i++) snprintf(name + 2 * i, 3, "%02x", key->bytes[i]);
    return snprintf(path, PATH_MAX, "%s/%s%s", directory, name, suffix) < PATH_MAX;
}

tn_status tn_store_read(const char* path, bool is_private, const tn_digest* key, tn_writer* payload,
                        tn_message* why) {
    tn_mapping file;
    if (tn_mapping_open(path, &file, why) != TN_OK)
        return tn_fail(why, TN_NOT_FOUND, "no entry %s", path);
    tn_status status = tn_fail(why, TN_NOT_FOUND, "%s is damaged", path);
    if (file.size >= sizeof(header) && (!is_private || tn_is_only_ours(&file.identity))) {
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

tn_status tn_store_get(const char* directory, const tn_digest* key, tn_writer* payload,
                       tn_message* why) {
    char path[PATH_MAX];
    if (!tn_store_path(path, directory, key, ""))
        return tn_fail(why, TN_NOT_FOUND, "no entry %s", path);
    return tn_store_read(path, false, key, payload, why);
}

void tn_make_parents(char* path, mode_t mode) {
    for (char* slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, mode);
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

/// The directory may hold other files, which are not ours to remove.
static bool is_draft(const char* name) {
    const size_t digits = strspn(name, "0123456789abcdef");
    if (digits != 2 * sizeof(tn_digest) || name[digits] != '.') return false;
    const char* rest = name + digits + 1;
    return strcmp(rest + strspn(rest, "0123456789-"), DRAFT_SUFFIX) == 0;
}

/// A writer holds a lock on its draft, so one that can be locked is that of a writer that died.
static void remove_abandoned_drafts(const char* directory) {
    DIR* listing = opendir(directory);
    if (!listing) return;
    for (const struct dirent* entry = readdir(listing); entry; entry = readdir(listing)) {
        if (!is_draft(entry->d_name)) continue;
        const int fd =
            openat(dirfd(listing), entry->d_name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
        if (fd < 0) continue;
        if (flock(fd, LOCK_SH | LOCK_NB) == 0) unlinkat(dirfd(listing), entry->d_name, 0);
        close(fd);
    }
    closedir(listing);
}

/// False if another writer took the new draft for an abandoned one. Where the file system has no
/// locks, none can.
static bool lock_draft(int fd) {
    if (flock(fd, LOCK_EX | LOCK_NB) != 0) return errno != EWOULDBLOCK;
    struct stat draft;
    return fstat(fd, &draft) != 0 || draft.st_nlink > 0;
}

/// A locked file that goes with a writer that is killed. -1 where the file system has none such, or
/// there is no /proc through which to name it.
static int open_unnamed(const char* directory, mode_t mode) {
    if (access("/proc/self/fd", X_OK) != 0) return -1;
    const int fd = open(directory, O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
    if (fd >= 0) flock(fd, LOCK_EX);
    return fd;
}

/// The same as `open` with O_EXCL, but for a file that is there already and has no name.
static int link_unnamed(int unnamed, const char* path) {
    char source[32];
    snprintf(source, sizeof source, "/proc/self/fd/%d", unnamed);
    if (linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) != 0) return -1;
    return fcntl(unnamed, F_DUPFD_CLOEXEC, 0);
}

/// A locked file with a name that is not used again: `unnamed`, or a new one if that is -1. Returns
/// a new descriptor; or -1, with `errno`.
static int open_draft(char* path, const char* directory, const tn_digest* key, mode_t mode,
                      int unnamed) {
    enum { ATTEMPTS = 100 };
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        char suffix[96];
        snprintf(suffix, sizeof suffix, ".%d-%lld-%ld-%d" DRAFT_SUFFIX, (int)gettid(),
                 (long long)now.tv_sec, now.tv_nsec, attempt);
        if (!tn_store_path(path, directory, key, suffix)) {
            errno = ENAMETOOLONG;
            return -1;
        }
        const int fd = unnamed < 0 ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)
                                   : link_unnamed(unnamed, path);
        if (fd < 0 && errno == EEXIST) continue;
        if (fd < 0 || lock_draft(fd)) return fd;
        close(fd);
    }
    errno = EBUSY;
    return -1;
}

tn_status tn_store_write(const char* directory, const char* path, bool is_private,
                         const tn_digest* key, const void* data, size_t size, tn_message* why) {
    // A shared entry follows the umask, so that one user can fill a cache for another.
    const mode_t mode = is_private ? 0600 : 0666;
    char draft[PATH_MAX];
    const header head = header_of(key, data, size);
    remove_abandoned_drafts(directory);
    const int unnamed = open_unnamed(directory, mode);
    int fd = unnamed < 0 ? open_draft(draft, directory, key, mode, -1) : -1;
    const int written = unnamed < 0 ? fd : unnamed;
    const bool is_whole = written >= 0 && write_all(written, &head, sizeof head) &&
                          write_all(written, data, size) && (is_private || fsync(written) == 0);
    if (is_whole && unnamed >= 0) fd = open_draft(draft, directory, key, mode, unnamed);
    const bool stored = is_whole && fd >= 0 && rename(draft, path) == 0;
    const int error = errno;
    if (unnamed >= 0) close(unnamed);
    if (fd >= 0 && !stored) unlink(draft);
    if (fd >= 0) close(fd);
    if (stored) return TN_OK;
    return tn_fail(why, TN_IO_ERROR, "cannot write to %s: %s", directory, strerror(error));
}

tn_status tn_store_put(const char* directory, const tn_digest* key, const void* data, size_t size,
                       tn_message* why) {
    char path[PATH_MAX];
    if (!tn_store_path(path, directory, key, "")) {
        return tn_fail(why, TN_IO_ERROR, "cannot write to %s: the path is too long", directory);
    }
    tn_make_parents(path, 0777);
    return tn_store_write(directory, path, false, key, data, size, why);
}
