/// Workloads that stand for the child's. Executing one adds a command to its context's queue.
#include <tenon/kit/factory.h>

#include "device.h"
#include "wire/graphs.h"

/// A name has at least this much room, for those that later sizes bring.
enum { NAME_ROOM = 128 };
/// Staging memory up to this size is kept, however little of it a transfer needs.
enum { KEPT_STAGING_BYTES = 1 << 20 };

typedef struct remote_workload {
    tn_kit_workload base;
    connection* link;
    uint64_t handle;
    tn_requirements needs;
    wire_subject subject;
    union {
        const tn_node* node;
        const tn_graph* group;
        const tn_tensor* tensor;
    } origin;             ///< What the core gave the factory, and writes new sizes into.
    size_t staged_bytes;  ///< Of an upload or a download.
    size_t name_size;
    char name[];
} remote_workload;

typedef struct remote_state {
    uint64_t handle;
    uint64_t generation;
    shared_memory staging;  ///< Takes the place of a transfer's operand in the parent's memory.
} remote_state;

static wire_binding translate(const tn_binding* binding, const remote_state* state) {
    if (binding->data) return (wire_binding){state->staging.handle, 0, binding->row_stride};
    return (wire_binding){binding->buffer ? binding->buffer->handle : 0, binding->offset,
                          binding->row_stride};
}

static tn_status execute(const tn_workload* base, const tn_execution* execution, tn_message* why) {
    const remote_workload* self = (const remote_workload*)base;
    const remote_state* state = execution->state;
    errand rest = {execution};
    if (self->subject == TN_TRANSFER_UPLOAD) {
        memcpy(state->staging.data, execution->inputs[0]->data, self->staged_bytes);
    } else if (self->subject == TN_TRANSFER_DOWNLOAD) {
        rest = (errand){execution, execution->outputs[0]->data, state->staging.data,
                        self->staged_bytes};
    }
    const wire_command command = {state->handle, execution->workload_id,
                                  execution->input_count + execution->output_count + 1,
                                  state->generation};
    wire_binding* next = queue_add(execution->queue, &command, &rest);
    if (!next) return wire_no_memory(why);
    for (uint32_t i = 0; i < execution->input_count; i++) {
        *next++ = translate(execution->inputs[i], state);
    }
    for (uint32_t i = 0; i < execution->output_count; i++) {
        *next++ = translate(execution->outputs[i], state);
    }
    *next = translate(execution->scratch, state);
    return TN_OK;
}

/// It grows by half at least, since a sequence that grows asks for a little more each time.
static tn_status fit_staging(const remote_workload* self, shared_memory* staging, tn_message* why) {
    const size_t needed = self->staged_bytes + self->needs.over_read;
    const size_t held = staging->data ? staging->bytes : 0;
    if (needed <= held && (held <= KEPT_STAGING_BYTES || needed > held / 4)) return TN_OK;
    const size_t bytes = needed > held && needed < held + held / 2 ? held + held / 2 : needed;
    shared_memory_destroy(self->link, staging);
    return shared_memory_create(self->link, bytes, staging, why);
}

/// The child binds when it next executes the workload, which saves a round trip.
static tn_status bind(const tn_workload* base, const tn_execution* execution, tn_message* why) {
    const remote_workload* self = (const remote_workload*)base;
    remote_state* state = execution->state;
    state->generation++;
    return self->staged_bytes ? fit_staging(self, &state->staging, why) : TN_OK;
}

static void destroy_state(const tn_workload* base, void* given) {
    const remote_workload* self = (const remote_workload*)base;
    remote_state* state = given;
    if (state->handle) connection_destroy(self->link, WIRE_DESTROY_STATE, state->handle);
    shared_memory_destroy(self->link, &state->staging);
    self->base.host->release(self->base.host, state);
}

static tn_status create_state(const tn_workload* base, void** out_state, tn_message* why) {
    const remote_workload* self = (const remote_workload*)base;
    remote_state* state = self->base.host->allocate(self->base.host, sizeof *state);
    if (!state) return wire_no_memory(why);
    packet message;
    packet_init(&message, self->base.host);
    packet_put_number(&message, self->handle);
    const tn_status status =
        connection_create(self->link, WIRE_CREATE_STATE, &message, &state->handle, why);
    if (status == TN_OK) {
        *out_state = state;
    } else {
        destroy_state(base, state);
    }
    return status;
}

static void destroy(tn_workload* base) {
    const remote_workload* self = (const remote_workload*)base;
    connection_destroy(self->link, WIRE_DESTROY_WORKLOAD, self->handle);
    tn_kit_workload_destroy(base);
}

static const char* name(const tn_workload* base) {
    const remote_workload* self = (const remote_workload*)base;
    return self->name[0] ? self->name : NULL;
}

static void requirements(const tn_workload* base, tn_requirements* out_requirements) {
    *out_requirements = ((const remote_workload*)base)->needs;
}

/// The graph that stands for the workload's origin. It borrows `self`.
static tn_graph graph_of(const remote_workload* self) {
    if (self->subject == WIRE_NODE) return wire_graph_of(&self->origin.node);
    if (self->subject == WIRE_GROUP_OF_NODES) return *self->origin.group;
    return (tn_graph){sizeof(tn_graph), .input_count = 1, .inputs = &self->origin.tensor};
}

/// Calls the child, which may meanwhile ask for the host's services about `graph`.
static tn_status call_about(const remote_workload* self, const tn_graph* graph, wire_kind kind,
                            packet* message, tn_message* why) {
    // The core knows a group by its address.
    self->link->subject = self->subject == WIRE_GROUP_OF_NODES ? self->origin.group : graph;
    const tn_status status = connection_call(self->link, kind, message, why);
    self->link->subject = NULL;
    return status;
}

/// Takes in what a reply says of the workload, and gives its name there.
static const char* read_description(remote_workload* self, packet* reply) {
    packet_get(reply, &self->needs, sizeof self->needs);
    if (self->subject == TN_TRANSFER_UPLOAD || self->subject == TN_TRANSFER_DOWNLOAD) {
        self->staged_bytes = tn_tensor_bytes(self->origin.tensor);
    }
    const char* text = packet_get_text(reply);
    return text ? text : "";
}

static tn_status resize(tn_workload* base, tn_message* why) {
    remote_workload* self = (remote_workload*)base;
    const tn_graph graph = graph_of(self);
    packet message;
    packet_init(&message, self->base.host);
    packet_put_number(&message, self->handle);
    wire_put_sizes(&message, &graph);
    tn_status status = call_about(self, &graph, WIRE_RESIZE, &message, why);
    if (status == TN_OK) {
        snprintf(self->name, self->name_size, "%s", read_description(self, &message));
        status = connection_check(self->link, &message, why);
    }
    packet_release(&message);
    return status;
}

#define REMOTE_CALLS \
    sizeof(tn_iworkload), execute, destroy, name, requirements, create_state, bind, destroy_state

/// Completes `draft` from `reply`, and makes the workload of it.
static tn_status adopt(tn_device* device, remote_workload* draft, packet* reply,
                       tn_workload** out_workload, tn_message* why) {
    static const tn_iworkload fixed = {REMOTE_CALLS};
    static const tn_iworkload resizable = {REMOTE_CALLS, resize};
    draft->handle = packet_get_number(reply);
    const tn_iworkload* vtable = packet_get_number(reply) ? &resizable : &fixed;
    const char* text = read_description(draft, reply);
    TN_TRY(connection_check(draft->link, reply, why));
    draft->name_size = strlen(text) < NAME_ROOM ? NAME_ROOM : strlen(text) + 1;
    remote_workload* self =
        tn_kit_workload_new(device, vtable, sizeof *self + draft->name_size, why);
    if (!self) {
        connection_destroy(draft->link, WIRE_DESTROY_WORKLOAD, draft->handle);
        return TN_NO_MEMORY;
    }
    draft->base = self->base;
    *self = *draft;
    snprintf(self->name, self->name_size, "%s", text);
    *out_workload = &self->base.base;
    return TN_OK;
}

/// `draft` has the subject and the origin.
static tn_status create(tn_device* device, remote_workload* draft, tn_workload** out_workload,
                        tn_message* why) {
    draft->link = link_of(device);
    const tn_graph graph = graph_of(draft);
    packet message;
    packet_init(&message, device->host);
    packet_put(&message, &draft->subject, sizeof draft->subject);
    tn_status status = wire_put_graph(&message, &graph, graph.node_count > 0, why);
    if (status == TN_OK) status = call_about(draft, &graph, WIRE_CREATE_WORKLOAD, &message, why);
    if (status == TN_OK) status = adopt(device, draft, &message, out_workload, why);
    packet_release(&message);
    return status;
}

tn_status remote_create_node(tn_device* device, const tn_node* node, tn_workload** out_workload,
                             tn_message* why) {
    remote_workload draft = {.subject = WIRE_NODE, .origin.node = node};
    return create(device, &draft, out_workload, why);
}

tn_status remote_create_group(tn_device* device, const tn_graph* group, tn_workload** out_workload,
                              tn_message* why) {
    remote_workload draft = {.subject = WIRE_GROUP_OF_NODES, .origin.group = group};
    return create(device, &draft, out_workload, why);
}

tn_status remote_create_transfer(tn_device* device, tn_transfer kind, const tn_tensor* tensor,
                                 tn_workload** out_workload, tn_message* why) {
    remote_workload draft = {.subject = kind, .origin.tensor = tensor};
    return create(device, &draft, out_workload, why);
}
