#include "base/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/regular_file.h"

static tn_status map_descriptor(int fd, const char* path, tn_mapping* mapping, tn_message* why) {
    const size_t size = (size_t)mapping->identity.st_size;
    if (size == 0) return TN_OK;
    void* data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED) return tn_cannot_read(path, why);
    mapping->data = data;
    mapping->size = size;
    return TN_OK;
}

tn_status tn_mapping_open(const char* path, tn_mapping* out_mapping, tn_message* why) {
    *out_mapping = (tn_mapping){0};
    int fd = -1;
    TN_TRY(tn_open_regular_file(path, &fd, &out_mapping->identity, why));
    const tn_status status = map_descriptor(fd, path, out_mapping, why);
    close(fd);
    return status;
}

void tn_mapping_close(tn_mapping* mapping) {
    if (mapping->data) munmap((void*)mapping->data, mapping->size);
    mapping->data = NULL;
    mapping->size = 0;
}
