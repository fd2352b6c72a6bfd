/// The plugin's workloads, and each context's state of them.
#include <stdlib.h>

#include "server.h"

typedef struct served_workload {
    tn_workload own;  ///< Stands in for a transfer of a plugin that works in host memory.
    server* owner;
    wire_graph* source;
    wire_subject subject;
    tn_workload* inner;
    tn_iworkload vtable;
} served_workload;

static bool is_copy(wire_subject subject) {
    return subject == TN_TRANSFER_UPLOAD || subject == TN_TRANSFER_DOWNLOAD;
}

static tn_status transfer_in_host_memory(const tn_workload* base, const tn_execution* execution,
                                         tn_message* why) {
    (void)why;
    const served_workload* self = (const served_workload*)base;
    if (is_copy(self->subject)) {
        memcpy(execution->outputs[0]->data, execution->inputs[0]->data,
               tn_tensor_bytes(self->source->graph.inputs[0]));
    }
    return TN_OK;
}

static void destroy_nothing(tn_workload* base) {
    (void)base;
}

/// The transfer reads its size in each run.
static tn_status resize_nothing(tn_workload* base, tn_message* why) {
    (void)base;
    (void)why;
    return TN_OK;
}

static tn_status call_factory(served_workload* self, tn_message* why) {
    static const tn_iworkload own = {sizeof own, transfer_in_host_memory, destroy_nothing,
                                     .resize = resize_nothing};
    const plugin_tables* tables = &self->owner->tables;
    tn_device* device = self->owner->device;
    const tn_graph* graph = &self->source->graph;
    if (self->subject == WIRE_NODE) {
        return tables->plugin.create_workload(device, graph->nodes[0], &self->inner, why);
    }
    if (self->subject == WIRE_GROUP_OF_NODES) {
        return tables->grouping.create_workload(device, graph, &self->inner, why);
    }
    if (tables->memory.create_transfer) {
        return tables->memory.create_transfer(device, self->subject, graph->inputs[0], &self->inner,
                                              why);
    }
    self->own.vtable = &own;
    self->inner = &self->own;
    return TN_OK;
}

static tn_status call_resize(served_workload* self, tn_message* why) {
    return self->vtable.resize(self->inner, why);
}

/// Makes a call in which the plugin may use the services for factories.
static tn_status prepare(served_workload* self, tn_status (*call)(served_workload*, tn_message*),
                         tn_message* why) {
    server* owner = self->owner;
    owner->subject = self->source;
    owner->group = self->subject == WIRE_GROUP_OF_NODES ? &self->source->graph : NULL;
    const tn_status status = call(self, why);
    owner->subject = NULL;
    owner->group = NULL;
    return status;
}

static void put_description(const served_workload* self, packet* reply) {
    tn_requirements needs = {sizeof needs};
    if (self->vtable.requirements) self->vtable.requirements(self->inner, &needs);
    packet_put(reply, &needs, sizeof needs);
    packet_put_text(reply, self->vtable.name ? self->vtable.name(self->inner) : NULL);
}

static tn_status create(served_workload* self, packet* request, packet* reply, tn_message* why) {
    packet_get(request, &self->subject, sizeof self->subject);
    TN_TRY(wire_get_graph(request, &self->source, why));
    TN_TRY(prepare(self, call_factory, why));
    if (self->inner) copy_table(&self->vtable, sizeof self->vtable, self->inner->vtable);
    if (!self->vtable.execute || !self->vtable.destroy) {
        return tn_fail(why, TN_DEVICE_ERROR,
                       "the factory gave no workload with execute and destroy");
    }
    put_object(reply, self);
    packet_put_number(reply, self->vtable.resize && self->owner->known_minor >= 1);
    put_description(self, reply);
    return TN_OK;
}

static void destroy(served_workload* self) {
    if (self->vtable.destroy) self->vtable.destroy(self->inner);
    self->owner->host.base.release(&self->owner->host.base, self->source);
    free(self);
}

tn_status serve_create_workload(server* self, packet* request, packet* reply, tn_message* why) {
    served_workload* workload = calloc(1, sizeof *workload);
    if (!workload) return wire_no_memory(why);
    workload->owner = self;
    const tn_status status = create(workload, request, reply, why);
    if (workload->source) wire_graph_drop_constants(workload->source, &workload->source->constants);
    if (status != TN_OK) destroy(workload);
    return status;
}

tn_status serve_resize(server* self, packet* request, packet* reply, tn_message* why) {
    (void)self;
    served_workload* workload = get_object(request);
    wire_get_sizes(request, workload->source);
    TN_TRY(prepare(workload, call_resize, why));
    put_description(workload, reply);
    return TN_OK;
}

tn_status serve_destroy_workload(server* self, packet* request, packet* reply, tn_message* why) {
    (void)self;
    (void)reply;
    (void)why;
    destroy(get_object(request));
    return TN_OK;
}

static void forward_report(const tn_execution* execution, const tn_debug_report* report) {
    const served_state* state = (const served_state*)execution;
    packet note;
    packet_init(&note, &state->workload->owner->host.base);
    packet_put_number(&note, state->command);
    tn_debug_report whole = {0};
    copy_table(&whole, sizeof whole, report);
    packet_put(&note, &whole, sizeof whole);
    packet_put_text(&note, report->name ? report->name : "");
    wire_put_tensor(&note, report->tensor);
    tn_message unheard;
    channel_send(state->line, WIRE_DEBUG, &note, &unheard);
    packet_release(&note);
}

tn_status serve_create_state(server* self, packet* request, packet* reply, tn_message* why) {
    const served_workload* workload = get_object(request);
    const uint32_t input_count = workload->source->graph.input_count;
    const uint32_t output_count = workload->source->graph.output_count + is_copy(workload->subject);
    const size_t count = (size_t)input_count + output_count + 1;
    served_state* state = calloc(1, sizeof *state + count * (sizeof(tn_binding) + sizeof(void*)));
    if (!state) return wire_no_memory(why);
    const tn_binding** pointers = (const tn_binding**)(state->bindings + count);
    for (size_t i = 0; i < count; i++) pointers[i] = &state->bindings[i];
    state->workload = workload;
    state->execution = (tn_execution){.struct_size = sizeof state->execution,
                                      .input_count = input_count,
                                      .output_count = output_count,
                                      .inputs = pointers,
                                      .outputs = pointers + input_count,
                                      .scratch = pointers[count - 1],
                                      .threads = self->threads,
                                      .debug = forward_report};
    const tn_iworkload* vtable = &workload->vtable;
    const tn_status status =
        vtable->create_state ? vtable->create_state(workload->inner, &state->execution.state, why)
                             : TN_OK;
    put_object(reply, state);
    if (status != TN_OK) free(state);
    return status;
}

tn_status serve_destroy_state(server* self, packet* request, packet* reply, tn_message* why) {
    (void)self;
    (void)reply;
    (void)why;
    served_state* state = get_object(request);
    const served_workload* workload = state->workload;
    if (workload->vtable.create_state && workload->vtable.destroy_state) {
        workload->vtable.destroy_state(workload->inner, state->execution.state);
    }
    free(state);
    return TN_OK;
}

static tn_status bind_and_execute(served_state* state, const wire_command* command,
                                  const wire_binding* bindings, tn_message* why) {
    const served_workload* workload = state->workload;
    if (!state->is_bound || state->generation != command->generation) {
        for (uint32_t i = 0; i < command->binding_count; i++) {
            state->bindings[i] = buffer_locate(&bindings[i]);
        }
        state->execution.workload_id = command->workload_id;
        if (workload->vtable.bind) {
            TN_TRY(workload->vtable.bind(workload->inner, &state->execution, why));
        }
        state->is_bound = true;
        state->generation = command->generation;
    }
    return workload->vtable.execute(workload->inner, &state->execution, why);
}

tn_status state_execute(served_state* state, const wire_command* command,
                        const wire_binding* bindings, tn_message* why) {
    why->text[0] = '\0';
    const tn_status status = bind_and_execute(state, command, bindings, why);
    const tn_graph* graph = &state->workload->source->graph;
    if (status == TN_OK || graph->node_count == 0) return status;
    // To the core it is the partition's sync that fails, so the node is named here.
    const tn_message cause = *why;
    return tn_fail(why, status, "node \"%s\": %s", graph->nodes[0]->name,
                   cause.text[0] ? cause.text : "it gives no reason");
}
