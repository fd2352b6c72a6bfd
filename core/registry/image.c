#include "registry/image.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/fork.h"
#include "registry/library.h"

struct tn_image {
    struct tn_image* next;
    struct stat file;
    /// Maps the file, so that its inode's number, by which the loader knows it, is not used again.
    void* pin;
    uint32_t users;
    bool is_settled;  ///< It has been moved, or must stay where it is.
};

static tn_lock lock;  ///< The loader has a lock too, so it is never called with this one held.
static tn_image* images;

static size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

/// Not memcpy, as a sanitizer guards the gaps between the plugin's variables.
__attribute__((no_sanitize("address", "thread"))) static void copy_words(uint64_t* to,
                                                                         const void* from,
                                                                         size_t bytes) {
    for (size_t i = 0; i < bytes / sizeof *to; i++) to[i] = ((const volatile uint64_t*)from)[i];
}

/// Where the system forbids this, the pages stay as they were.
static void move_pages(uint8_t* start, size_t bytes, int protection) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
    void* copy = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (copy == MAP_FAILED) return;
    copy_words(copy, start, bytes);
    if (mprotect(copy, bytes, protection) != 0 ||
        mremap(copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED) {
        munmap(copy, bytes);
    }
}

static void move_segments(const struct dl_phdr_info* library) {
    const size_t page = page_size();
    // The part that is made read-only after relocation comes after the segments in the list.
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr)* segment = &library->dlpi_phdr[i];
        const size_t offset = (library->dlpi_addr + segment->p_vaddr) % page;
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        uint8_t* start = (uint8_t*)(library->dlpi_addr + segment->p_vaddr - offset);
        if (segment->p_type == PT_GNU_RELRO)
            mprotect(start, (offset + segment->p_memsz) / page * page, PROT_READ);
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_R)) continue;
        move_pages(start, (offset + segment->p_filesz + page - 1) / page * page,
                   PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                       (segment->p_flags & PF_X ? PROT_EXEC : 0));
    }
}

/// Completes `wanted`, which has its address and name.
static int find_segments(struct dl_phdr_info* library, size_t size, void* wanted) {
    (void)size;
    struct dl_phdr_info* found = wanted;
    if (library->dlpi_addr != found->dlpi_addr || library->dlpi_name != found->dlpi_name) return 0;
    found->dlpi_phdr = library->dlpi_phdr;
    found->dlpi_phnum = library->dlpi_phnum;
    return 1;
}

static struct dl_phdr_info segments_of(void* library) {
    struct link_map* map = NULL;
    dlinfo(library, RTLD_DI_LINKMAP, &map);
    struct dl_phdr_info segments = {map->l_addr, map->l_name};
    dl_iterate_phdr(find_segments, &segments);
    return segments;
}

static nlink_t count_threads(void) {
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 ? tasks.st_nlink : 0;
}

/// The loader would answer the file's inode with the old contents, so it is given a copy.
static void* open_copy(int fd, size_t size) {
    const int copy = memfd_create("tenon-plugin", MFD_CLOEXEC);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    struct stat identity;
    const bool is_whole =
        sendfile(copy, fd, NULL, size) == (ssize_t)size && fstat(copy, &identity) == 0;
    void* library = is_whole ? tn_library_open(path, &identity) : NULL;
    if (copy >= 0) close(copy);
    return library;
}

/// The image of the file's inode, with one more user; NULL when memory runs out.
static tn_image* join(int fd, const struct stat* identity, bool is_in_use) {
    tn_lock_acquire(&lock);
    tn_image* image = images;
    while (image &&
           (image->file.st_ino != identity->st_ino || image->file.st_dev != identity->st_dev))
        image = image->next;
    if (!image && (image = malloc(sizeof *image))) {
        void* pin = mmap(NULL, page_size(), PROT_NONE, MAP_PRIVATE, fd, 0);
        *image = (tn_image){images, *identity, pin, 0, is_in_use || pin == MAP_FAILED};
        images = image;
    }
    if (image) image->users++;
    tn_lock_release(&lock);
    return image;
}

static void leave(tn_image* image, bool is_still_loaded) {
    tn_lock_acquire(&lock);
    if (--image->users == 0 && !is_still_loaded) {
        tn_image** link = &images;
        while (*link != image) link = &(*link)->next;
        *link = image->next;
        if (image->pin != MAP_FAILED) munmap(image->pin, page_size());
        free(image);
    }
    tn_lock_release(&lock);
}

static void* open_and_move(const char* real_path, tn_image* image) {
    const nlink_t threads = count_threads();
    void* library = tn_library_open(real_path, &image->file);
    if (!library) return NULL;
    // A thread that the plugin has started would lose what it writes during the move.
    const bool is_idle = count_threads() <= threads;
    const struct dl_phdr_info segments = segments_of(library);
    tn_lock_acquire(&lock);
    if (!image->is_settled && is_idle) move_segments(&segments);
    image->is_settled = true;
    tn_lock_release(&lock);
    return library;
}

void* tn_image_open(const char* real_path, const struct stat* identity, tn_image** out_image) {
    const int fd = open(real_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    tn_image* image = fd < 0 ? NULL : join(fd, identity, tn_library_is_loaded(real_path, identity));
    const bool is_stale = image && !tn_is_same_file(&image->file, identity);
    void* library = !image     ? tn_library_open(real_path, identity)
                    : is_stale ? open_copy(fd, (size_t)identity->st_size)
                               : open_and_move(real_path, image);
    if (fd >= 0) close(fd);
    *out_image = library && !is_stale ? image : NULL;
    if (image && !*out_image) leave(image, is_stale);
    return library;
}

void tn_image_close(void* library, tn_image* image) {
    struct dl_phdr_info segments = {0};
    if (image) segments = segments_of(library);
    dlclose(library);
    // A library may refuse to be unloaded, as C++ ones often do.
    if (image) leave(image, dl_iterate_phdr(find_segments, &segments));
}
