/// The host's services, as the child calls for them. So the core keeps the options, the cache and
/// the count of who uses packed weights, as it does for any backend.
#include "connection.h"

#include "wire/graphs.h"

void services_log(const tn_host* host, packet* note) {
    while (note->read < note->size && !note->is_damaged) {
        const tn_log_level level = (tn_log_level)packet_get_number(note);
        const char* text = packet_get_text(note);
        if (text) host->log(host, level, text);
    }
}

/// What the core keeps in place of packed weights, which stay in the child.
typedef struct remote_pack {
    connection* link;
    uint64_t handle;
} remote_pack;

/// The sources of a request, as the core knows them.
typedef struct pack_sources {
    connection* link;
    bool lack_data;  ///< In the child. The core has it during `fill`.
    uint32_t count;
    const tn_tensor* tensors[];
} pack_sources;

static tn_status fill_pack(void* user, void* packed, tn_message* why) {
    const pack_sources* sources = user;
    remote_pack* pack = packed;
    pack->link = sources->link;
    packet message;
    packet_init(&message, pack->link->host);
    const tn_status status =
        sources->lack_data ? wire_put_constants(&message, sources->tensors, sources->count, why)
                           : TN_OK;
    if (status == TN_OK)
        return connection_create(pack->link, WIRE_FILL, &message, &pack->handle, why);
    packet_release(&message);
    return status;
}

static void release_pack(void* packed) {
    const remote_pack* pack = packed;
    connection_destroy(pack->link, WIRE_RELEASE_PACK, pack->handle);
}

static const tn_tensor* find_constant(const tn_graph* graph, uint64_t constant_id) {
    for (uint32_t i = 0; constant_id && i < graph->input_count; i++) {
        if (graph->inputs[i] && graph->inputs[i]->constant_id == constant_id)
            return graph->inputs[i];
    }
    return NULL;
}

/// NULL without memory. The caller releases it.
static pack_sources* read_sources(connection* self, packet* request) {
    uint64_t count = packet_get_number(request);
    request->is_damaged |= count > request->size / sizeof(uint64_t);
    if (request->is_damaged) count = 0;
    pack_sources* sources =
        self->host->allocate(self->host, sizeof *sources + count * sizeof(tn_tensor*));
    if (!sources) return NULL;
    *sources = (pack_sources){self, packet_get_number(request), (uint32_t)count};
    for (uint32_t i = 0; i < count; i++) {
        sources->tensors[i] = find_constant(self->subject, packet_get_number(request));
    }
    return sources;
}

static tn_status serve_pack(connection* self, packet* request, packet* reply, tn_message* why) {
    if (!self->host->pack || !self->subject) {
        return tn_fail(why, TN_INVALID, "pack was called outside a factory");
    }
    pack_sources* sources = read_sources(self, request);
    if (!sources) return wire_no_memory(why);
    const tn_pack_request wanted = {.struct_size = sizeof wanted,
                                    .source_count = sources->count,
                                    .sources = sources->tensors,
                                    .tag = request->data + request->read,
                                    .tag_size = request->size - request->read,
                                    .bytes = sizeof(remote_pack),
                                    .fill = fill_pack,
                                    .release = release_pack,
                                    .user = sources};
    const void* packed = NULL;
    const tn_status status = self->host->pack(self->host, &wanted, &packed, why);
    self->host->release(self->host, sources);
    if (status == TN_OK) packet_put_number(reply, ((const remote_pack*)packed)->handle);
    return status;
}

static tn_status make_artifact(void* user, tn_writer* writer, tn_message* why) {
    return connection_download(user, WIRE_MAKE, writer, why);
}

static tn_status serve_fetch(connection* self, packet* request, packet* reply, tn_message* why) {
    const tn_host* host = self->host;
    tn_artifact_request wanted = {sizeof wanted, packet_get_number(request) ? self->subject : NULL,
                                  .make = make_artifact, .user = self};
    wanted.tag = request->data + request->read;
    wanted.tag_size = request->size - request->read;
    void* data = NULL;
    size_t size = 0;
    if (!host->fetch_artifact) return tn_fail(why, TN_INVALID, "artifacts need an open device");
    TN_TRY(host->fetch_artifact(host, &wanted, &data, &size, why));
    packet_put(reply, data, size);
    host->release(host, data);
    return TN_OK;
}

/// The services that are asked about a text.
static void serve_question(connection* self, wire_kind kind, packet* request, packet* reply) {
    const tn_host* host = self->host;
    const char* text = packet_get_text(request);
    if (!text) text = "";
    if (kind == WIRE_OPTION) {
        self->asked_option = true;
        packet_put_text(reply, host->option(host, text));
    } else if (kind == WIRE_HAS_CUSTOM_OP) {
        packet_put_number(reply, host->has_custom_op(host, text));
    } else {
        double fraction = 0;
        packet_get(request, &fraction, sizeof fraction);
        packet_put_number(reply, host->may_measure(host, text, fraction));
    }
}

tn_status services_serve(channel* base, wire_kind kind, packet* request, packet* reply,
                         tn_message* why) {
    connection* self = (connection*)base;
    // A plugin may log as it hangs, but tuning and compiling prove that they are getting on.
    if (kind == WIRE_MAY_MEASURE || kind == WIRE_PACK || kind == WIRE_FETCH) {
        child_renew_patience(&self->control);
    }
    switch (kind) {
        case WIRE_LOG: services_log(self->host, request); return TN_OK;
        case WIRE_OPTION:
        case WIRE_HAS_CUSTOM_OP:
        case WIRE_MAY_MEASURE: serve_question(self, kind, request, reply); return TN_OK;
        case WIRE_PACK: return serve_pack(self, request, reply, why);
        case WIRE_FETCH: return serve_fetch(self, request, reply, why);
        default: request->is_damaged = true; return TN_OK;
    }
}
