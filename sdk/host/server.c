/// The control channel's loop, and the questions that leave nothing behind.
#include "server.h"

#include <stdlib.h>

typedef tn_status graph_question(server* self, const tn_graph* graph, packet* reply,
                                 tn_message* why);

static tn_status ask_support(server* self, const tn_graph* graph, packet* reply, tn_message* why) {
    (void)reply;
    return self->tables.plugin.supports(self->device, graph->nodes[0], why);
}

static tn_status ask_estimate(server* self, const tn_graph* graph, packet* reply, tn_message* why) {
    (void)why;
    const double ns = self->tables.cost.estimate(self->device, graph->nodes[0]);
    packet_put(reply, &ns, sizeof ns);
    return TN_OK;
}

static tn_status ask_groups(server* self, const tn_graph* graph, packet* reply, tn_message* why) {
    int32_t* groups = packet_extend(reply, graph->node_count * sizeof *groups);
    if (!groups) return wire_no_memory(why);
    for (uint32_t i = 0; i < graph->node_count; i++) groups[i] = TN_GROUP_ALONE;
    why->text[0] = '\0';
    TN_TRY(self->tables.grouping.group(self->device, graph, groups, why));
    packet_put_text(reply, why->text);
    return TN_OK;
}

static tn_status ask_shapes(server* self, const tn_graph* graph, packet* reply, tn_message* why) {
    const tn_node* node = graph->nodes[0];
    tn_fail(why, TN_INVALID, "%s refused the op %s", self->tables.plugin.id, node->custom->name);
    TN_TRY(self->tables.custom_op.infer(node, (tn_tensor* const*)node->outputs, why));
    for (uint32_t i = 0; i < node->output_count; i++) {
        packet_put(reply, node->outputs[i], sizeof(tn_tensor));
    }
    return TN_OK;
}

static tn_status serve_question(server* self, graph_question* ask, packet* request, packet* reply,
                                tn_message* why) {
    wire_graph* graph = NULL;
    TN_TRY(wire_get_graph(request, &graph, why));
    const tn_status status = ask(self, &graph->graph, reply, why);
    self->host.base.release(&self->host.base, graph);
    return status;
}

static tn_status serve_overheads(server* self, packet* reply) {
    tn_overheads overheads = {sizeof overheads};
    if (self->tables.cost.overheads) self->tables.cost.overheads(self->device, &overheads);
    packet_put(reply, &overheads, sizeof overheads);
    return TN_OK;
}

static tn_status dispatch(server* self, wire_kind kind, packet* request, packet* reply,
                          tn_message* why) {
    static request_handler* const handlers[] = {
        [WIRE_LOAD] = serve_load,
        [WIRE_DESCRIBE] = serve_describe,
        [WIRE_OPEN] = serve_open,
        [WIRE_FINISH] = serve_finish,
        [WIRE_CREATE_WORKLOAD] = serve_create_workload,
        [WIRE_RESIZE] = serve_resize,
        [WIRE_DESTROY_WORKLOAD] = serve_destroy_workload,
        [WIRE_CREATE_STATE] = serve_create_state,
        [WIRE_DESTROY_STATE] = serve_destroy_state,
        [WIRE_CREATE_BUFFER] = serve_create_buffer,
        [WIRE_DESTROY_BUFFER] = serve_destroy_buffer,
        [WIRE_CREATE_QUEUE] = serve_create_queue,
        [WIRE_DESTROY_QUEUE] = serve_destroy_queue,
        [WIRE_FILL] = serve_fill,
        [WIRE_RELEASE_PACK] = serve_release_pack,
        [WIRE_MAKE] = serve_make,
        [WIRE_TRY] = serve_try,
    };
    const tn_tuning_extension* tuning = &self->tables.tuning;
    if (kind < TN_COUNT(handlers) && handlers[kind])
        return handlers[kind](self, request, reply, why);
    switch (kind) {
        case WIRE_SUPPORTS: return serve_question(self, ask_support, request, reply, why);
        case WIRE_ESTIMATE: return serve_question(self, ask_estimate, request, reply, why);
        case WIRE_GROUP: return serve_question(self, ask_groups, request, reply, why);
        case WIRE_INFER: return serve_question(self, ask_shapes, request, reply, why);
        case WIRE_OVERHEADS: return serve_overheads(self, reply);
        case WIRE_LOAD_TUNING: return tuning->load(self->device, request->data, request->size, why);
        case WIRE_SAVE_TUNING: return tuning->save(self->device, &reply->writer, why);
        default: return tn_decline(why, "tenon-host does not know request %d", kind);
    }
}

static tn_status serve(channel* base, wire_kind kind, packet* request, packet* reply,
                       tn_message* why) {
    server* self = (server*)base;
    channel* outer = services_line();
    services_enter(base);
    const tn_status status = dispatch(self, kind, request, reply, why);
    services_leave(self, outer);
    return status;
}

tn_status server_fail(channel* base, channel_fault fault, tn_message* why) {
    (void)base;
    (void)fault;
    (void)why;
    // The parent has gone, or the two are out of step. Nothing more can be done for it.
    lifeline_end();
}

int server_run(void) {
    static const channel_owner owner = {serve, NULL, server_fail};
    // A driver's threads may still use the host while the process exits.
    static server self;
    channel_open(&self.control, &owner, WIRE_CONTROL_FD);
    services_start(&self);
    packet request;
    packet_init(&request, &self.host.base);
    while (!self.is_finished) {
        if (!channel_serve(&self.control, &request)) lifeline_end();
    }
    packet_release(&request);
    return EXIT_SUCCESS;
}
