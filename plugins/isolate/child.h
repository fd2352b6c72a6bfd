/// A child process, watched for crashes and hangs. Thread: any, several at once.
#ifndef TENON_ISOLATE_CHILD_H
#define TENON_ISOLATE_CHILD_H

#include <sys/types.h>

#include "wire/channel.h"

typedef struct child {
    const char* name;  ///< What messages call the plugin. Borrowed.
    uint32_t timeout_ms;
    pthread_mutex_t lock;  ///< Guards the rest.
    pid_t pid;             ///< 0 once it has ended.
    tn_status status;      ///< `fate` and this are what every call fails with from then on.
    tn_message fate;
    bool has_hung;
} child;

/// A channel to a child. One thread at a time uses it.
typedef struct child_line {
    channel base;
    child* peer;
    double silent_ms;       ///< Since the child last showed that the plugin is making progress.
    double counted_ms;      ///< The time up to which that has been counted.
    uint32_t progress;      ///< What `signals` said then.
    wire_signals* signals;  ///< May be NULL, and so may `cancel`.
    const int32_t* cancel;  ///< Is passed on while waiting.
} child_line;

/// Gives the parent's end of the control channel. `child_end` is due only if it succeeds.
tn_status child_start(child* self, const char* name, uint32_t timeout_ms, int* out_socket,
                      tn_message* why);
/// Kills it if it is still there, and waits for it.
void child_end(child* self);
bool child_is_lost(child* self);
/// Whether a call has already failed because it is lost.
bool child_fate_is_known(child* self);

/// Gives the child its whole timeout again.
void child_renew_patience(child_line* line);
/// `channel_owner.await` and `fail`, for a `child_line`. A fault ends the child.
channel_fault child_await(channel* base, short events);
tn_status child_fail(channel* base, channel_fault fault, tn_message* why);

/// A pair of connected sockets.
tn_status child_sockets(int out_ends[static 2], tn_message* why);

#endif
