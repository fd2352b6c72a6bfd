/// Buffers in the child, and memory that is shared with it.
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "device.h"

/// It takes `fd` over.
static tn_status create_in_child(connection* link, wire_buffer_kind kind, size_t bytes, int fd,
                                 uint64_t* out_handle, tn_message* why) {
    packet message;
    packet_init(&message, link->host);
    message.fd = fd;
    packet_put_number(&message, kind);
    packet_put_number(&message, bytes);
    return connection_create(link, WIRE_CREATE_BUFFER, &message, out_handle, why);
}

tn_status shared_memory_create(connection* link, size_t bytes, shared_memory* out_memory,
                               tn_message* why) {
    *out_memory = (shared_memory){.bytes = bytes};
    // Sealed, since a plugin that shortened it would crash the parent.
    const int fd = memfd_create("tenon-shared", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    const bool exists =
        fd >= 0 && ftruncate(fd, (off_t)bytes) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0;
    void* data = exists ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    if (data == MAP_FAILED) {
        tn_fail(why, TN_NO_MEMORY, "cannot get %zu bytes of shared memory: %s", bytes,
                strerror(errno));
        if (fd >= 0) close(fd);
        return TN_NO_MEMORY;
    }
    const tn_status status =
        create_in_child(link, WIRE_SHARED, bytes, fd, &out_memory->handle, why);
    if (status == TN_OK) {
        out_memory->data = data;
    } else {
        munmap(data, bytes);
    }
    return status;
}

void shared_memory_destroy(connection* link, const shared_memory* memory) {
    if (!memory->data) return;
    connection_destroy(link, WIRE_DESTROY_BUFFER, memory->handle);
    munmap(memory->data, memory->bytes);
}

static void release_buffer(tn_device* device, tn_buffer* buffer) {
    connection_destroy(link_of(device), WIRE_DESTROY_BUFFER, buffer->handle);
    device->host->release(device->host, buffer);
}

/// It takes `fd` over.
static tn_status create_buffer(tn_device* device, wire_buffer_kind kind, size_t bytes, int fd,
                               tn_buffer** out_buffer, tn_message* why) {
    uint64_t handle = 0;
    TN_TRY(create_in_child(link_of(device), kind, bytes, fd, &handle, why));
    *out_buffer = device->host->allocate(device->host, sizeof **out_buffer);
    if (!*out_buffer) {
        connection_destroy(link_of(device), WIRE_DESTROY_BUFFER, handle);
        return wire_no_memory(why);
    }
    (*out_buffer)->handle = handle;
    return TN_OK;
}

static tn_status allocate_buffer(tn_device* device, size_t bytes, tn_buffer** out_buffer,
                                 tn_message* why) {
    return create_buffer(device, WIRE_PRIVATE, bytes, -1, out_buffer, why);
}

static bool can_import(tn_device* device) {
    return ((remote_device*)device)->imports;
}

static tn_status import_buffer(tn_device* device, const tn_import* memory, tn_buffer** out_buffer,
                               tn_message* why) {
    const int fd = fcntl(memory->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0) return tn_fail(why, TN_IO_ERROR, "cannot share memory: %s", strerror(errno));
    TN_TRY(create_buffer(device, WIRE_IMPORTED, memory->bytes, fd, out_buffer, why));
    // The child's mapping keeps the pages alive.
    memory->release(memory->user);
    return TN_OK;
}

const tn_memory_extension remote_memory = {sizeof remote_memory,   allocate_buffer, release_buffer,
                                           remote_create_transfer, can_import,      import_buffer};
