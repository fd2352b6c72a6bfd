#include "device/device_buffer.h"

#include <fcntl.h>
#include <string.h>

#include "base/sized.h"
#include "device/workload.h"
#include "registry/host.h"

static tn_status check_desc(const tn_buffer_desc* desc, tn_message* why) {
    const size_t most = (size_t)1 << 40;
    const size_t last_offset = desc->kind == TN_BUFFER_NEW ? 0 : most;
    if (!desc->bytes || desc->bytes > most || desc->offset > last_offset ||
        desc->offset % TN_BUFFER_ALIGNMENT) {
        return tn_fail(why, TN_INVALID,
                       "a buffer cannot have %zu bytes at offset %zu; it needs 1 to 2^40 bytes, at "
                       "a multiple of 256, or at 0 if it is new",
                       desc->bytes, desc->offset);
    }
    if (desc->kind != TN_BUFFER_DMA_BUF) return TN_OK;
    struct stat file;
    if (fstat(desc->fd, &file) != 0)
        return tn_fail(why, TN_INVALID, "file descriptor %d is not open", desc->fd);
    if (desc->offset + desc->bytes <= (size_t)file.st_size) return TN_OK;
    return tn_fail(why, TN_INVALID, "the dma-buf has %zu bytes, and not %zu at offset %zu",
                   (size_t)file.st_size, desc->bytes, desc->offset);
}

static tn_status ask_driver(tn_device_buffer* buffer, tn_module* module, tn_buffer_desc desc,
                            tn_message* why) {
    if (module->proxy || tn_module_is_inherited(module))
        return tn_decline(why, "it runs isolated, in another process");
    if (!module->device_buffers.create) return tn_decline(why, "it takes no device buffers");
    tn_device_info info;
    TN_TRY(tn_module_describe_device(module, &buffer->host.host, desc.device, &info, why));
    if (desc.kind == TN_BUFFER_NEW)
        desc.bytes = tn_align_up(desc.bytes + TN_OVER_READ, TN_BUFFER_ALIGNMENT);
    buffer->readable_bytes = desc.bytes;
    tn_fail(why, TN_DEVICE_ERROR, "it gives no reason");
    return module->device_buffers.create(&buffer->host.host, &desc, &buffer->memory,
                                         &buffer->handle, why);
}

static tn_status open_buffer(tn_device_buffer* buffer, const char* backend,
                             const tn_buffer_desc* desc, tn_message* why) {
    tn_modules modules;
    TN_TRY(tn_registry_snapshot(buffer->host.runtime, &modules, why));
    tn_module* module = NULL;
    tn_status status = tn_modules_find_backend(&modules, backend, strlen(backend), &module, why);
    if (status == TN_OK) {
        tn_message cause;
        status = ask_driver(buffer, module, *desc, &cause);
        if (status == TN_OK) {
            tn_reference_add(&module->references);
            buffer->module = module;
        } else {
            tn_fail(why, status, "backend %s cannot make the buffer: %s", backend, cause.text);
        }
    }
    tn_modules_release(&modules);
    return status;
}

tn_status tn_device_buffer_create(tn_runtime* runtime, const char* backend,
                                  const tn_buffer_desc* given, tn_device_buffer** out_buffer,
                                  tn_message* why) {
    *out_buffer = NULL;
    TN_TRY(TN_CHECK_REQUEST(tn_buffer_desc, given, why));
    tn_buffer_desc desc;
    tn_copy_in(&desc, sizeof desc, given);
    TN_TRY(check_desc(&desc, why));
    tn_device_buffer* buffer = tn_heap_allocate(runtime->heap, sizeof *buffer);
    if (!buffer) return tn_no_memory(why);
    tn_reference_add(&runtime->references);
    const bool is_read_only =
        desc.kind == TN_BUFFER_DMA_BUF && (fcntl(desc.fd, F_GETFL) & O_ACCMODE) == O_RDONLY;
    *buffer = (tn_device_buffer){
        1, tn_runtime_host_of(runtime), NULL, desc.device, is_read_only, desc.bytes};
    const tn_status status = open_buffer(buffer, backend, &desc, why);
    if (status == TN_OK) {
        *out_buffer = buffer;
    } else {
        tn_device_buffer_release(buffer);
    }
    return status;
}

void tn_device_buffer_release(tn_device_buffer* buffer) {
    if (!buffer || !tn_reference_drop(&buffer->references)) return;
    tn_module* module = buffer->module;
    tn_runtime* runtime = buffer->host.runtime;
    // A forked child must not call its parent's driver.
    if (module && !tn_module_is_inherited(module))
        module->device_buffers.release(&buffer->host.host, buffer->memory);
    tn_module_release(module);
    tn_heap_release(runtime->heap, buffer);
    tn_runtime_release(runtime);
}

void* tn_device_buffer_handle(const tn_device_buffer* buffer) {
    return buffer->handle;
}
