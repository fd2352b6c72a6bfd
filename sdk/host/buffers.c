/// The memory behind the parent's buffers.
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "server.h"

typedef struct served_buffer {
    tn_buffer* on_device;  ///< NULL where the plugin uses `data`.
    uint8_t* data;
    size_t mapped_bytes;  ///< 0 where `data` is from the host.
    int fd;               ///< Kept open for a device that has imported it; otherwise -1.
} served_buffer;

tn_binding buffer_locate(const wire_binding* binding) {
    const served_buffer* buffer = object_of(binding->buffer);
    tn_binding located = {sizeof located, .row_stride = binding->row_stride};
    if (buffer && buffer->on_device) {
        located.buffer = buffer->on_device;
        located.offset = binding->offset;
    } else if (buffer) {
        located.data = buffer->data + binding->offset;
    }
    return located;
}

static void destroy(server* self, served_buffer* buffer) {
    if (buffer->on_device) self->tables.memory.release_buffer(self->device, buffer->on_device);
    if (buffer->fd >= 0) close(buffer->fd);
    if (buffer->mapped_bytes) {
        munmap(buffer->data, buffer->mapped_bytes);
    } else {
        self->host.base.release(&self->host.base, buffer->data);
    }
    free(buffer);
}

/// The mapping goes with the buffer, which is as late as the plugin may finish with it.
static void keep_mapping(void* user) {
    (void)user;
}

static tn_status map(server* self, served_buffer* buffer, wire_buffer_kind kind, size_t bytes,
                     packet* request, tn_message* why) {
    void* data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, request->fd, 0);
    if (data == MAP_FAILED) {
        return tn_fail(why, TN_NO_MEMORY, "cannot map %zu bytes of shared memory: %s", bytes,
                       strerror(errno));
    }
    buffer->data = data;
    buffer->mapped_bytes = bytes;
    if (kind != WIRE_IMPORTED || !self->tables.memory.import_buffer) return TN_OK;
    buffer->fd = request->fd;
    request->fd = -1;
    const tn_import memory = {sizeof memory, buffer->fd, data, bytes, keep_mapping};
    tn_buffer* imported = NULL;
    TN_TRY(self->tables.memory.import_buffer(self->device, &memory, &imported, why));
    buffer->on_device = imported;
    return TN_OK;
}

static tn_status allocate(server* self, served_buffer* buffer, size_t bytes, tn_message* why) {
    if (self->tables.memory.allocate_buffer) {
        tn_buffer* allocated = NULL;
        TN_TRY(self->tables.memory.allocate_buffer(self->device, bytes, &allocated, why));
        buffer->on_device = allocated;
        return TN_OK;
    }
    buffer->data = self->host.base.allocate(&self->host.base, bytes);
    return buffer->data ? TN_OK : wire_no_memory(why);
}

tn_status serve_create_buffer(server* self, packet* request, packet* reply, tn_message* why) {
    const wire_buffer_kind kind = (wire_buffer_kind)packet_get_number(request);
    const size_t bytes = packet_get_number(request);
    served_buffer* buffer = malloc(sizeof *buffer);
    if (!buffer) return wire_no_memory(why);
    *buffer = (served_buffer){.fd = -1};
    const tn_status status = kind == WIRE_PRIVATE ? allocate(self, buffer, bytes, why)
                                                  : map(self, buffer, kind, bytes, request, why);
    put_object(reply, buffer);
    if (status != TN_OK) destroy(self, buffer);
    return status;
}

tn_status serve_destroy_buffer(server* self, packet* request, packet* reply, tn_message* why) {
    (void)reply;
    (void)why;
    destroy(self, get_object(request));
    return TN_OK;
}
