#include "registry/library.h"

#include <ctype.h>
#include <dlfcn.h>
#include <elf.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/regular_file.h"

/// The ELF header of the file that this code is in, which the linker provides.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

static const char* machine_name(unsigned machine) {
    switch (machine) {
        case EM_X86_64: return "x86-64";
        case EM_386: return "32-bit x86";
        case EM_AARCH64: return "AArch64";
        case EM_ARM: return "32-bit Arm";
        case EM_RISCV: return "RISC-V";
        default: return "another CPU";
    }
}

/// dlopen maps segments without looking at the file's length, and a short file then raises SIGBUS.
static bool segments_are_whole(int fd, uint64_t size, const ElfW(Ehdr) * header) {
    ElfW(Phdr) segments[16];
    for (size_t first = 0; first < header->e_phnum; first += TN_COUNT(segments)) {
        const size_t left = header->e_phnum - first;
        const size_t count = left < TN_COUNT(segments) ? left : TN_COUNT(segments);
        const off_t offset = (off_t)(header->e_phoff + first * sizeof *segments);
        if (pread(fd, segments, count * sizeof *segments, offset) !=
            (ssize_t)(count * sizeof *segments))
            return false;
        for (const ElfW(Phdr)* each = segments; each < segments + count; each++) {
            const bool is_cut = each->p_offset > size || each->p_filesz > size - each->p_offset;
            if (each->p_type == PT_LOAD && is_cut) return false;
        }
    }
    return true;
}

static tn_status check_file(int fd, uint64_t size, const char* path, tn_message* why) {
    ElfW(Ehdr) header;
    if (pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
        return tn_fail(why, TN_INVALID, "%s is not a shared library", path);
    }
    if (header.e_machine != __ehdr_start.e_machine) {
        return tn_fail(why, TN_INVALID, "%s was built for %s; this runtime is for %s. Rebuild it.",
                       path, machine_name(header.e_machine), machine_name(__ehdr_start.e_machine));
    }
    if (!segments_are_whole(fd, size, &header)) {
        return tn_fail(why, TN_INVALID, "%s is truncated. Build or copy it again.", path);
    }
    return TN_OK;
}

/// dlopen answers a name that it has seen with the library that it has, whatever file is there now.
/// So such a name is spelt anew, with the inode's bits as "./" and ".//" before the last part.
static void spell_with_inode(char* path, ino_t inode) {
    char* base = strrchr(path, '/') + 1;
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%s", base);
    for (; inode; inode >>= 1) base = stpcpy(base, inode & 1 ? ".//" : "./");
    stpcpy(base, name);
}

/// dlopen replaces these words in a path, and would open another file than the one named.
static const char* loader_token_in(const char* path) {
    static const char* const tokens[] = {"$ORIGIN",   "$LIB",   "$PLATFORM",
                                         "${ORIGIN}", "${LIB}", "${PLATFORM}"};
    for (const char* at = strchr(path, '$'); at; at = strchr(at + 1, '$')) {
        for (size_t i = 0; i < TN_COUNT(tokens); i++) {
            const size_t length = strlen(tokens[i]);
            if (strncmp(at, tokens[i], length) != 0) continue;
            if (at[1] == '{' || !(isalnum((unsigned char)at[length]) || at[length] == '_'))
                return tokens[i];
        }
    }
    return NULL;
}

tn_status tn_library_check(const char* path, char* out_real_path, struct stat* out_identity,
                           tn_message* why) {
    int fd = -1;
    TN_TRY(tn_open_regular_file(path, &fd, out_identity, why));
    const tn_status status = check_file(fd, (uint64_t)out_identity->st_size, path, why);
    close(fd);
    TN_TRY(status);

    if (!realpath(path, out_real_path)) return tn_fail(why, TN_IO_ERROR, "cannot resolve %s", path);
    const char* token = loader_token_in(out_real_path);
    if (!token) return TN_OK;
    return tn_fail(
        why, TN_INVALID,
        "%s cannot be loaded: the dynamic loader replaces %s in a path. Rename that part.", path,
        token);
}

void* tn_library_open(const char* real_path, const struct stat* identity) {
    char name[PATH_MAX + 3 * sizeof(ino_t) * CHAR_BIT];
    stpcpy(name, real_path);
    void* earlier = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    if (earlier) {
        dlclose(earlier);
        spell_with_inode(name, identity->st_ino);
    }
    return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

bool tn_library_path(const void* address, char* out_path) {
    Dl_info symbol;
    struct link_map* library = NULL;
    if (!dladdr1(address, &symbol, (void**)&library, RTLD_DL_LINKMAP)) return false;
    // The program itself has no name here, and `dli_fname` is whatever its caller put in argv[0].
    const char* name = strrchr(library->l_name, '/');
    if (!name) return realpath("/proc/self/exe", out_path) != NULL;
    // The name may be relative to a working directory that the program has since left.
    char path[PATH_MAX + NAME_MAX + 1];
    if (dlinfo(library, RTLD_DI_ORIGIN, path) != 0) return false;
    snprintf(path + strlen(path), NAME_MAX + 2, "%s", name);
    return realpath(path, out_path) != NULL;
}
