/// An application's buffers, which are mappings.
#include <sys/mman.h>

#include "faulty.h"

static tn_status create(const tn_host* host, const tn_buffer_desc* desc, tn_buffer** out_buffer,
                        void** out_handle, tn_message* why) {
    (void)out_handle;
    if (desc->kind > TN_BUFFER_DMA_BUF) return tn_decline(why, "no such kind");
    tn_buffer* buffer = host->allocate(host, sizeof *buffer);
    if (!buffer) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    const bool is_new = desc->kind == TN_BUFFER_NEW;
    const off_t offset = fault("lost_file_offset") ? 0 : (off_t)desc->offset;
    const int sharing = fault("private_mapping") ? MAP_PRIVATE : MAP_SHARED;
    buffer->import.bytes = desc->bytes;
    buffer->memory = mmap(NULL, desc->bytes, PROT_READ | PROT_WRITE,
                          sharing | (is_new ? MAP_ANONYMOUS : 0), is_new ? -1 : desc->fd, offset);
    if (buffer->memory == MAP_FAILED) abort();
    *out_buffer = buffer;
    return TN_OK;
}

static void release(const tn_host* host, tn_buffer* buffer) {
    munmap(buffer->memory, buffer->import.bytes);
    if (!fault("buffer_never_released")) host->release(host, buffer);
}

const tn_device_buffers_extension device_buffers_extension = {sizeof device_buffers_extension,
                                                              create, release};
