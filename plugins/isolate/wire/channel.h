/// Requests and replies over a socket, in both directions.
#ifndef TENON_ISOLATE_CHANNEL_H
#define TENON_ISOLATE_CHANNEL_H

#include <pthread.h>

#include "wire/packet.h"

typedef enum channel_fault {
    CHANNEL_SOUND,
    CHANNEL_CLOSED,
    CHANNEL_SILENT,
    CHANNEL_GARBLED,
    CHANNEL_NO_MEMORY,  ///< A message could not be taken in.
} channel_fault;

/// Embed it as the first member of a struct. Any thread may send; one at a time receives.
typedef struct channel channel;
typedef struct channel_owner {
    /// Serves a request or a note from the other side. `why` arrives empty.
    tn_status (*serve)(channel* self, wire_kind kind, packet* request, packet* reply,
                       tn_message* why);
    /// Waits for these `poll` events. NULL waits without end.
    channel_fault (*await)(channel* self, short events);
    /// Turns a fault, after which the channel is of no use, into an error.
    tn_status (*fail)(channel* self, channel_fault fault, tn_message* why);
} channel_owner;

struct channel {
    const channel_owner* owner;
    int fd;
    pthread_mutex_t sending;
};

/// It takes `fd` over.
void channel_open(channel* self, const channel_owner* owner, int fd);
void channel_close(channel* self);

/// Sends `message`, and empties it.
tn_status channel_send(channel* self, wire_kind kind, packet* message, tn_message* why);
/// Serves the other side until a reply arrives, which it leaves in `out_reply`. Returns the reply's
/// status, or else the channel's fault.
tn_status channel_await_reply(channel* self, packet* out_reply, tn_message* why);
/// Both: the reply replaces `message`.
tn_status channel_call(channel* self, wire_kind kind, packet* message, tn_message* why);
/// Takes in one message and serves it. False after a fault.
bool channel_serve(channel* self, packet* buffer);

#endif
