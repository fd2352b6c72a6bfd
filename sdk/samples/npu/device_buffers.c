/// The application's own buffers. The simulated chip reaches a dma-buf by mapping it; a real driver
/// would hand the descriptor to its kernel module. A buffer's handle is the address of its bytes.
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "npu.h"

static tn_status map_dma_buf(const tn_buffer_desc* desc, tn_buffer* buffer, tn_message* why) {
    const bool is_read_only = (fcntl(desc->fd, F_GETFL) & O_ACCMODE) == O_RDONLY;
    const int access = is_read_only ? PROT_READ : PROT_READ | PROT_WRITE;
    void* mapping = mmap(NULL, desc->offset + desc->bytes, access, MAP_SHARED, desc->fd, 0);
    if (mapping == MAP_FAILED)
        return tn_fail(why, TN_INVALID, "the dma-buf cannot be mapped: %s", strerror(errno));
    buffer->mapping = mapping;
    buffer->mapped_bytes = desc->offset + desc->bytes;
    buffer->bytes = (uint8_t*)mapping + desc->offset;
    return TN_OK;
}

static void release(const tn_host* host, tn_buffer* buffer) {
    if (buffer->mapping) munmap(buffer->mapping, buffer->mapped_bytes);
    host->release(host, buffer);
}

static tn_status create(const tn_host* host, const tn_buffer_desc* desc, tn_buffer** out_buffer,
                        void** out_handle, tn_message* why) {
    if (desc->kind != TN_BUFFER_NEW && desc->kind != TN_BUFFER_DMA_BUF)
        return tn_decline(why, "it takes only new buffers and dma-bufs");
    tn_buffer* buffer = npu_allocate(host, desc->kind == TN_BUFFER_NEW ? desc->bytes : 0);
    if (!buffer) return npu_no_memory(why);
    const tn_status status = desc->kind == TN_BUFFER_NEW ? TN_OK : map_dma_buf(desc, buffer, why);
    if (status == TN_OK) {
        *out_buffer = buffer;
        *out_handle = buffer->bytes;
    } else {
        release(host, buffer);
    }
    return status;
}

const tn_device_buffers_extension npu_device_buffers = {sizeof npu_device_buffers, create, release};
