#include "store/user_cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/byte_buffer.h"
#include "store/store.h"

/// Only entries with it are evicted, as a user may give the same folder as `cache_directory`.
#define SUFFIX ".auto"

/// Each write lists the folder, so the number of entries has a bound too.
enum { DEFAULT_MEBIBYTES = 512, MOST_ENTRIES = 8192, DIGITS = 2 * sizeof(tn_digest) };

static bool locate(char* out_folder) {
    const char* base = secure_getenv("XDG_CACHE_HOME");
    // Under sudo, either variable may be that of a user who could not use or remove what is made
    // there.
    struct stat folder;
    if (base && base[0] == '/') {
        if (stat(base, &folder) == 0 && folder.st_uid != geteuid() && geteuid() == 0) return false;
        return snprintf(out_folder, PATH_MAX, "%s/tenon", base) < PATH_MAX;
    }
    const char* home = secure_getenv("HOME");
    return home && home[0] == '/' && stat(home, &folder) == 0 && folder.st_uid == geteuid() &&
           snprintf(out_folder, PATH_MAX, "%s/.cache/tenon", home) < PATH_MAX;
}

static tn_status find_folder(char* out_folder, tn_message* why) {
    if (!locate(out_folder)) return tn_fail(why, TN_NOT_FOUND, "this user has no home");
    struct stat folder;
    const bool exists = stat(out_folder, &folder) == 0;
    if (!exists && errno == ENOENT) return TN_OK;
    if (!exists || !S_ISDIR(folder.st_mode))
        return tn_fail(why, TN_NOT_FOUND, "%s is no folder", out_folder);
    if (tn_is_only_ours(&folder)) return TN_OK;
    return tn_fail(why, TN_INVALID,
                   "the cache %s is ignored, as another user can write to it. Remove it, or make "
                   "it yours alone.",
                   out_folder);
}

tn_status tn_user_cache_check(tn_message* why) {
    char folder[PATH_MAX];
    return find_folder(folder, why);
}

static tn_status find_entry(const tn_digest* key, char* out_folder, char* out_path,
                            tn_message* why) {
    TN_TRY(find_folder(out_folder, why));
    if (tn_store_path(out_path, out_folder, key, SUFFIX)) return TN_OK;
    return tn_fail(why, TN_NOT_FOUND, "the path %s is too long", out_folder);
}

tn_status tn_user_cache_get(const tn_digest* key, tn_writer* payload, tn_message* why) {
    char folder[PATH_MAX];
    char path[PATH_MAX];
    if (find_entry(key, folder, path, why) != TN_OK) return TN_NOT_FOUND;
    TN_TRY(tn_store_read(path, true, key, payload, why));
    // Few file systems keep the time of the last read.
    utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
    return TN_OK;
}

static uint64_t most_bytes(void) {
    const char* text = secure_getenv("TENON_CACHE_MB");
    const size_t digits = text ? strspn(text, "0123456789") : 0;
    const bool is_number = digits > 0 && digits < 12 && !text[digits];
    return (is_number ? strtoull(text, NULL, 10) : DEFAULT_MEBIBYTES) << 20;
}

/// What a file of this size takes on most disks.
static uint64_t footprint(uint64_t size) {
    return (size + 4095) / 4096 * 4096;
}

typedef struct listed_entry {
    double used_s;
    uint64_t bytes;
    char name[DIGITS + sizeof SUFFIX];
} listed_entry;

static int newest_first(const void* left, const void* right) {
    const double a = ((const listed_entry*)left)->used_s;
    const double b = ((const listed_entry*)right)->used_s;
    return (a < b) - (a > b);
}

/// Without memory it lists only some, and the next write evicts the rest.
static void list_entries(DIR* folder, tn_writer* list) {
    for (const struct dirent* each = readdir(folder); each; each = readdir(folder)) {
        const char* name = each->d_name;
        struct stat file;
        if (strspn(name, "0123456789abcdef") != DIGITS || strcmp(name + DIGITS, SUFFIX) != 0 ||
            fstatat(dirfd(folder), name, &file, AT_SYMLINK_NOFOLLOW) != 0) {
            continue;
        }
        listed_entry entry = {(double)file.st_mtim.tv_sec + 1e-9 * (double)file.st_mtim.tv_nsec,
                              footprint((uint64_t)file.st_size)};
        memcpy(entry.name, name, sizeof entry.name);
        if (list->write(list, &entry, sizeof entry, NULL) != TN_OK) return;
    }
}

/// Makes room for one more entry, beside `room` bytes of others. It takes no lock: a reader keeps
/// the file that it has open, and a lost entry is only made again.
static void evict(const char* path, uint64_t room) {
    DIR* folder = opendir(path);
    if (!folder) return;
    tn_byte_buffer list = tn_byte_buffer_of(NULL);
    list_entries(folder, &list.writer);
    listed_entry* entries = (listed_entry*)list.data;
    const size_t count = list.size / sizeof *entries;
    if (count) qsort(entries, count, sizeof *entries, newest_first);
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += entries[i].bytes;
        if (bytes > room || i + 1 >= MOST_ENTRIES) unlinkat(dirfd(folder), entries[i].name, 0);
    }
    tn_heap_release(NULL, list.data);
    closedir(folder);
}

tn_status tn_user_cache_put(const tn_digest* key, const void* data, size_t size, tn_message* why) {
    char folder[PATH_MAX];
    char path[PATH_MAX];
    TN_TRY(find_entry(key, folder, path, why));
    const uint64_t bound = most_bytes();
    const uint64_t bytes = footprint(size + TN_STORE_HEADER_BYTES);
    // To write past the limit on a file's size raises a signal, which the application may not
    // expect.
    struct rlimit files;
    if (bytes > bound || (getrlimit(RLIMIT_FSIZE, &files) == 0 && bytes > files.rlim_cur))
        return tn_fail(why, TN_IO_ERROR, "%zu bytes are too many for %s", size, folder);
    tn_make_parents(path, S_IRWXU);
    // Somebody else may have made the folder first.
    TN_TRY(find_folder(folder, why));
    evict(folder, bound - bytes);
    return tn_store_write(folder, path, true, key, data, size, why);
}
