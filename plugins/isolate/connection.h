/// A child with the plugin loaded, and the control channel to it. Thread: any, several at once.
#ifndef TENON_ISOLATE_CONNECTION_H
#define TENON_ISOLATE_CONNECTION_H

#include "child.h"

typedef struct connection {
    child_line control;
    child process;
    const tn_host* host;      ///< What the child's calls for services go to.
    pthread_mutex_t lock;     ///< Held for a call, and again for each call within it.
    const tn_graph* subject;  ///< Of the workload that is being created or resized, or NULL.
    bool asked_option;
} connection;

/// Starts a child and has it load `path`. `out_identity` gets the reply to `WIRE_LOAD`, and may be
/// NULL. `name` is borrowed until `connection_close`, which is due only if this succeeds.
tn_status connection_open(connection* self, const tn_host* host, const char* path, const char* name,
                          uint32_t timeout_ms, packet* out_identity, tn_message* why);
void connection_close(connection* self);

/// The same for a child that loads nothing yet, and that is killed without notice.
tn_status connection_start(connection* self, const tn_host* host, const char* name,
                           uint32_t timeout_ms, tn_message* why);
void connection_discard(connection* self);

/// As `channel_call`.
tn_status connection_call(connection* self, wire_kind kind, packet* message, tn_message* why);
/// After a reply has been read: fails, and ends the child, if there was too little of it.
tn_status connection_check(connection* self, const packet* reply, tn_message* why);
/// A call that makes an object. It releases `message`.
tn_status connection_create(connection* self, wire_kind kind, packet* message, uint64_t* out_handle,
                            tn_message* why);
/// A call whose whole reply goes to `writer`.
tn_status connection_download(connection* self, wire_kind kind, tn_writer* writer, tn_message* why);
/// A call that destroys an object.
void connection_destroy(connection* self, wire_kind kind, uint64_t handle);

/// `channel_owner.serve` for the control channel: the host's services.
tn_status services_serve(channel* base, wire_kind kind, packet* request, packet* reply,
                         tn_message* why);
/// Passes on a `WIRE_LOG`.
void services_log(const tn_host* host, packet* note);

#endif
