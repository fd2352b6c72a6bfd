#include "base/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <tenon/limits.h>
#include <unistd.h>

#include "base/heap.h"

static tn_status system_error(const char* path, tn_message* why) {
    const tn_status status = errno == ENOENT ? TN_NOT_FOUND : TN_IO_ERROR;
    return tn_fail(why, status, "cannot read %s: %s", path, strerror(errno));
}

static tn_status map_descriptor(int fd, const char* path, tn_mapping* mapping, tn_message* why) {
    if (fstat(fd, &mapping->identity) != 0) return system_error(path, why);
    if (!S_ISREG(mapping->identity.st_mode)) {
        return tn_fail(why, TN_INVALID, "cannot read %s: it is %s", path,
                       S_ISDIR(mapping->identity.st_mode) ? "a directory" : "not a regular file");
    }
    const size_t size = (size_t)mapping->identity.st_size;
    if (size == 0) return TN_OK;
    TN_TRY(tn_check_file_size(path, size, why));
    void* data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED) return system_error(path, why);
    mapping->data = data;
    mapping->size = size;
    return TN_OK;
}

tn_status tn_mapping_open(const char* path, tn_mapping* out_mapping, tn_message* why) {
    *out_mapping = (tn_mapping){0};
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return system_error(path, why);
    const tn_status status = map_descriptor(fd, path, out_mapping, why);
    close(fd);
    return status;
}

void tn_mapping_close(tn_mapping* mapping) {
    if (mapping->data) munmap((void*)mapping->data, mapping->size);
    mapping->data = NULL;
    mapping->size = 0;
}

bool tn_mapping_holds(const tn_mapping* mapping, const void* data, size_t size) {
    const uintptr_t offset = (uintptr_t)data - (uintptr_t)mapping->data;
    return offset < mapping->size && size <= mapping->size - offset;
}

void tn_mapping_page_out(const tn_mapping* mapping, const void* data, size_t size) {
    // Below this, the system call costs more than the pages are worth.
    enum { SMALLEST = 32 << 10 };
    if (size < SMALLEST || !tn_mapping_holds(mapping, data, size)) return;
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t offset = (size_t)((const uint8_t*)data - mapping->data);
    const size_t first = offset / page * page;
    madvise((void*)(mapping->data + first), offset + size - first, MADV_DONTNEED);
}
