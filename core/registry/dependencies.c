#include "registry/dependencies.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "registry/library.h"

enum { MOST_LIBRARIES = 256 };

/// A plugin, and then all that it links.
typedef struct closure {
    uint32_t count;
    const struct link_map* libraries[MOST_LIBRARIES];
} closure;

static void add(closure* self, void* library) {
    const struct link_map* map = NULL;
    if (dlinfo(library, RTLD_DI_LINKMAP, (void*)&map) != 0) return;
    for (uint32_t i = 0; i < self->count; i++) {
        if (self->libraries[i] == map) return;
    }
    if (self->count < MOST_LIBRARIES) self->libraries[self->count++] = map;
}

/// An update of the system replaces these under every running program, and no plugin minds.
static bool is_language_runtime(const char* name) {
    return fnmatch("@(ld-*|lib@(c|m|mvec|dl|rt|pthread|gcc_s|stdc++).so*)", name, FNM_EXTMATCH) ==
           0;
}

static void add_needed(closure* self, const struct link_map* map) {
    uintptr_t strings = 0;
    for (const ElfW(Dyn)* entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
    }
    // The loader relocates this entry on most CPUs, but not on all.
    if (strings < map->l_addr) strings += map->l_addr;
    for (const ElfW(Dyn)* entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        const char* name = (const char*)(strings + entry->d_un.d_val);
        if (entry->d_tag != DT_NEEDED || is_language_runtime(name)) continue;
        void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
        if (!library) continue;
        add(self, library);
        dlclose(library);
    }
}

/// Whether a line of /proc/self/maps has `map`, from another file than the one that `out_path`,
/// the library's own, names now. A library whose file is simply gone has no newer copy.
static bool is_replaced(char* line, const struct link_map* map, char* out_path) {
    char* rest = NULL;
    const uintptr_t begin = strtoul(line, &rest, 16);
    const uintptr_t end = strtoul(rest + 1, &rest, 16);
    const char* mapped_path = strchr(rest, '/');
    struct stat mapped;
    struct stat present;
    if ((uintptr_t)map->l_ld - begin >= end - begin || !mapped_path ||
        !tn_library_path(map->l_ld, out_path) || stat(out_path, &present) != 0)
        return false;
    // The line's own device and inode are those of a lower layer in an overlay file system.
    if (stat(mapped_path, &mapped) != 0) return strstr(mapped_path, " (deleted)") != NULL;
    return mapped.st_ino != present.st_ino || mapped.st_dev != present.st_dev;
}

/// Whether the library's file starts as its loaded copy does, with a build id. That is far quicker
/// to learn than which file a large process has mapped.
static bool has_same_build_id(const struct link_map* map) {
    static const struct {
        uint32_t type;
        char owner[4];
    } note = {NT_GNU_BUILD_ID, "GNU"};
    enum { ID_BYTES = 20 };
    uint8_t start[1024];
    Dl_info loaded;
    const int file = open(map->l_name, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    const bool is_read = read(file, start, sizeof start) == sizeof start;
    close(file);
    return is_read && memmem(start, sizeof start - ID_BYTES, &note, sizeof note) &&
           dladdr(map->l_ld, &loaded) && memcmp(start, loaded.dli_fbase, sizeof start) == 0;
}

tn_status tn_check_dependencies(void* library, const char* path, tn_message* why) {
    closure all = {0};
    add(&all, library);
    for (uint32_t i = 0; i < all.count; i++) add_needed(&all, all.libraries[i]);
    uint32_t same = 1;
    while (same < all.count && has_same_build_id(all.libraries[same])) same++;
    FILE* maps = same < all.count ? fopen("/proc/self/maps", "re") : NULL;
    if (!maps) return TN_OK;
    char line[PATH_MAX + 128];
    char stale[PATH_MAX];
    bool found = false;
    while (!found && fgets(line, sizeof line, maps)) {
        line[strcspn(line, "\n")] = '\0';
        for (uint32_t i = 1; i < all.count && !found; i++)
            found = is_replaced(line, all.libraries[i], stale);
    }
    fclose(maps);
    if (!found) return TN_OK;
    return tn_fail(why, TN_INVALID,
                   "%s links %s, which was replaced after this process loaded it. Release all that "
                   "uses the old copy, isolate the plugin, or restart.",
                   path, stale);
}
