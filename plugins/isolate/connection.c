#include "connection.h"

#include <poll.h>

void connection_discard(connection* self) {
    child_end(&self->process);
    channel_close(&self->control.base);
    pthread_mutex_destroy(&self->lock);
}

static tn_status load(connection* self, const char* path, packet* message, tn_message* why) {
    packet_put_number(message, WIRE_VERSION);
    packet_put_text(message, path);
    return connection_call(self, WIRE_LOAD, message, why);
}

tn_status connection_start(connection* self, const tn_host* host, const char* name,
                           uint32_t timeout_ms, tn_message* why) {
    static const channel_owner owner = {services_serve, child_await, child_fail};
    *self = (connection){.control.peer = &self->process, .host = host};
    int socket = -1;
    TN_TRY(child_start(&self->process, name, timeout_ms, &socket, why));
    channel_open(&self->control.base, &owner, socket);
    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&self->lock, &recursive);
    pthread_mutexattr_destroy(&recursive);
    return TN_OK;
}

tn_status connection_open(connection* self, const tn_host* host, const char* path, const char* name,
                          uint32_t timeout_ms, packet* out_identity, tn_message* why) {
    TN_TRY(connection_start(self, host, name, timeout_ms, why));
    packet unread;
    packet_init(&unread, host);
    const tn_status status = load(self, path, out_identity ? out_identity : &unread, why);
    packet_release(&unread);
    if (status == TN_DEVICE_ERROR) tn_message_append(why, " while it was being loaded");
    if (status != TN_OK) connection_discard(self);
    return status;
}

/// For a call whose caller cannot fail. If it is the first to find the child lost, it gives a
/// notice.
static bool call_or_notify(connection* self, wire_kind kind, packet* message) {
    const bool was_known = child_fate_is_known(&self->process);
    tn_message why;
    if (connection_call(self, kind, message, &why) == TN_OK) return true;
    if (!was_known) self->host->log(self->host, TN_LOG_NOTICE, why.text);
    return false;
}

void connection_close(connection* self) {
    packet message;
    packet_init(&message, self->host);
    // It gets the time to exit, in which a driver may save its caches.
    if (call_or_notify(self, WIRE_FINISH, &message)) child_await(&self->control.base, POLLIN);
    packet_release(&message);
    connection_discard(self);
}

tn_status connection_call(connection* self, wire_kind kind, packet* message, tn_message* why) {
    pthread_mutex_lock(&self->lock);
    child_renew_patience(&self->control);
    const tn_status status = channel_call(&self->control.base, kind, message, why);
    pthread_mutex_unlock(&self->lock);
    return status;
}

tn_status connection_check(connection* self, const packet* reply, tn_message* why) {
    return reply->is_damaged ? child_fail(&self->control.base, CHANNEL_GARBLED, why) : TN_OK;
}

tn_status connection_create(connection* self, wire_kind kind, packet* message, uint64_t* out_handle,
                            tn_message* why) {
    tn_status status = connection_call(self, kind, message, why);
    if (status == TN_OK) {
        *out_handle = packet_get_number(message);
        status = connection_check(self, message, why);
    }
    packet_release(message);
    return status;
}

tn_status connection_download(connection* self, wire_kind kind, tn_writer* writer,
                              tn_message* why) {
    packet message;
    packet_init(&message, self->host);
    tn_status status = connection_call(self, kind, &message, why);
    if (status == TN_OK) status = writer->write(writer, message.data, message.size, why);
    packet_release(&message);
    return status;
}

void connection_destroy(connection* self, wire_kind kind, uint64_t handle) {
    packet message;
    packet_init(&message, self->host);
    packet_put_number(&message, handle);
    call_or_notify(self, kind, &message);
    packet_release(&message);
}
