#include "wire/channel.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/// A plugin that writes to a descriptor which is not its own is unlikely to start with this.
#define MAGIC UINT64_C(0x657269776e6f6e74)

typedef struct header {
    uint64_t magic;
    uint32_t kind;
    tn_status status;
    uint64_t size;
} header;

typedef union attachment {
    struct cmsghdr control;
    uint8_t room[CMSG_SPACE(sizeof(int))];
} attachment;

void channel_open(channel* self, const channel_owner* owner, int fd) {
    self->owner = owner;
    self->fd = fd;
    pthread_mutex_init(&self->sending, NULL);
}

void channel_close(channel* self) {
    close(self->fd);
    pthread_mutex_destroy(&self->sending);
}

static void skip(struct msghdr* message, size_t done) {
    for (; message->msg_iovlen && done >= message->msg_iov->iov_len; message->msg_iovlen--) {
        done -= message->msg_iov++->iov_len;
    }
    if (!message->msg_iovlen) return;
    message->msg_iov->iov_base = (uint8_t*)message->msg_iov->iov_base + done;
    message->msg_iov->iov_len -= done;
}

/// After a system call that moved nothing.
static channel_fault recover(channel* self, ssize_t result, short events) {
    if (result < 0 && errno == EINTR) return CHANNEL_SOUND;
    if (result < 0 && errno == EAGAIN && self->owner->await) {
        return self->owner->await(self, events);
    }
    return CHANNEL_CLOSED;
}

static int wait_flag(const channel* self) {
    return self->owner->await ? MSG_DONTWAIT : 0;
}

static channel_fault transmit(channel* self, header head, const packet* body) {
    struct iovec parts[] = {{&head, sizeof head}, {body->data, body->size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = TN_COUNT(parts)};
    attachment extra = {.room = {0}};
    if (body->fd >= 0) {
        extra.control.cmsg_len = CMSG_LEN(sizeof(int));
        extra.control.cmsg_level = SOL_SOCKET;
        extra.control.cmsg_type = SCM_RIGHTS;
        memcpy(extra.room + CMSG_LEN(0), &body->fd, sizeof(int));
        message.msg_control = &extra;
        message.msg_controllen = sizeof extra;
    }
    channel_fault fault = CHANNEL_SOUND;
    pthread_mutex_lock(&self->sending);
    while (message.msg_iovlen && !fault) {
        const ssize_t sent = sendmsg(self->fd, &message, MSG_NOSIGNAL | wait_flag(self));
        if (sent <= 0) {
            fault = recover(self, sent, POLLOUT);
            continue;
        }
        message.msg_control = NULL;
        message.msg_controllen = 0;
        skip(&message, (size_t)sent);
    }
    pthread_mutex_unlock(&self->sending);
    return fault;
}

/// A descriptor that comes with the bytes goes to `owner`.
static channel_fault take(channel* self, void* data, size_t size, packet* owner) {
    while (size) {
        attachment extra;
        struct msghdr message = {.msg_iov = &(struct iovec){data, size},
                                 .msg_iovlen = 1,
                                 .msg_control = &extra,
                                 .msg_controllen = owner->fd < 0 ? CMSG_LEN(sizeof(int)) : 0};
        const ssize_t got = recvmsg(self->fd, &message, MSG_CMSG_CLOEXEC | wait_flag(self));
        if (got <= 0) {
            const channel_fault fault = recover(self, got, POLLIN);
            if (fault) return fault;
            continue;
        }
        if (message.msg_controllen >= CMSG_LEN(sizeof(int))) {
            memcpy(&owner->fd, extra.room + CMSG_LEN(0), sizeof(int));
        }
        data = (uint8_t*)data + got;
        size -= (size_t)got;
    }
    return CHANNEL_SOUND;
}

static channel_fault receive(channel* self, header* out_head, packet* out_body) {
    packet_clear(out_body);
    const channel_fault fault = take(self, out_head, sizeof *out_head, out_body);
    if (fault) return fault;
    if (out_head->magic != MAGIC) return CHANNEL_GARBLED;
    void* body = packet_extend(out_body, out_head->size);
    return body ? take(self, body, out_head->size, out_body) : CHANNEL_NO_MEMORY;
}

static channel_fault answer(channel* self, wire_kind kind, packet* request) {
    packet reply;
    packet_init(&reply, request->host);
    tn_message why;
    why.text[0] = '\0';
    tn_status status = self->owner->serve(self, kind, request, &reply, &why);
    if (status == TN_OK && reply.ran_out) status = wire_no_memory(&why);
    if (status != TN_OK) {
        why.text[sizeof why.text - 1] = '\0';
        packet_clear(&reply);
        packet_put_text(&reply, why.text);
    }
    channel_fault fault = request->is_damaged ? CHANNEL_GARBLED : CHANNEL_SOUND;
    if (!fault && kind > WIRE_LAST_NOTE) {
        fault = transmit(self, (header){MAGIC, WIRE_REPLY, status, reply.size}, &reply);
    }
    packet_release(&reply);
    return fault;
}

tn_status channel_send(channel* self, wire_kind kind, packet* message, tn_message* why) {
    const bool is_whole = !message->ran_out;
    const channel_fault fault =
        is_whole ? transmit(self, (header){MAGIC, kind, TN_OK, message->size}, message)
                 : CHANNEL_SOUND;
    packet_clear(message);
    if (!is_whole) return wire_no_memory(why);
    return fault ? self->owner->fail(self, fault, why) : TN_OK;
}

tn_status channel_await_reply(channel* self, packet* out_reply, tn_message* why) {
    header head;
    channel_fault fault = receive(self, &head, out_reply);
    while (!fault && head.kind != WIRE_REPLY) {
        fault = answer(self, head.kind, out_reply);
        // Even if the next message is there already, as waiting sees to hangs and cancellation.
        if (!fault && self->owner->await) fault = self->owner->await(self, POLLIN);
        if (!fault) fault = receive(self, &head, out_reply);
    }
    if (fault) return self->owner->fail(self, fault, why);
    if (head.status == TN_OK) return TN_OK;
    const char* text = packet_get_text(out_reply);
    return tn_fail(why, head.status, "%s", text ? text : "");
}

tn_status channel_call(channel* self, wire_kind kind, packet* message, tn_message* why) {
    TN_TRY(channel_send(self, kind, message, why));
    return channel_await_reply(self, message, why);
}

bool channel_serve(channel* self, packet* buffer) {
    header head;
    return !receive(self, &head, buffer) && !answer(self, head.kind, buffer);
}
