/// Workloads that stand for the child's. Executing one adds a command to its context's queue.
#include <tenon/kit/factory.h>

#include "device.h"
#include "wire/graphs.h"

typedef struct remote_workload {
    tn_kit_workload base;
    connection* link;
    uint64_t handle;
    tn_requirements needs;
    wire_subject subject;
    size_t staged_bytes;  ///< Of an upload or a download.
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

/// The child binds when it next executes the workload, which saves a round trip.
static tn_status bind(const tn_workload* base, const tn_execution* execution, tn_message* why) {
    (void)base;
    (void)why;
    ((remote_state*)execution->state)->generation++;
    return TN_OK;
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
    tn_status status =
        connection_create(self->link, WIRE_CREATE_STATE, &message, &state->handle, why);
    if (status == TN_OK && self->staged_bytes) {
        status = shared_memory_create(self->link, self->staged_bytes + self->needs.over_read,
                                      &state->staging, why);
    }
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

/// Makes the workload that `reply` describes.
static tn_status adopt(tn_device* device, wire_subject subject, packet* reply,
                       tn_workload** out_workload, tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable, execute,      destroy, name,
                                        requirements,  create_state, bind,    destroy_state};
    const uint64_t handle = packet_get_number(reply);
    tn_requirements needs;
    packet_get(reply, &needs, sizeof needs);
    const char* text = packet_get_text(reply);
    TN_TRY(connection_check(link_of(device), reply, why));
    const size_t length = text ? strlen(text) : 0;
    remote_workload* self = tn_kit_workload_new(device, &vtable, sizeof *self + length + 1, why);
    if (!self) {
        connection_destroy(link_of(device), WIRE_DESTROY_WORKLOAD, handle);
        return TN_NO_MEMORY;
    }
    self->link = link_of(device);
    self->handle = handle;
    self->needs = needs;
    self->subject = subject;
    if (text) memcpy(self->name, text, length + 1);
    *out_workload = &self->base.base;
    return TN_OK;
}

static tn_status create(tn_device* device, wire_subject subject, const tn_graph* graph,
                        tn_workload** out_workload, tn_message* why) {
    connection* link = link_of(device);
    packet message;
    packet_init(&message, device->host);
    packet_put(&message, &subject, sizeof subject);
    tn_status status = wire_put_graph(&message, graph, graph->node_count > 0, why);
    link->group = subject == WIRE_GROUP_OF_NODES ? graph : NULL;
    if (status == TN_OK) status = connection_call(link, WIRE_CREATE_WORKLOAD, &message, why);
    link->group = NULL;
    if (status == TN_OK) status = adopt(device, subject, &message, out_workload, why);
    packet_release(&message);
    return status;
}

tn_status remote_create_node(tn_device* device, const tn_node* node, tn_workload** out_workload,
                             tn_message* why) {
    const tn_graph graph = wire_graph_of(&node);
    return create(device, WIRE_NODE, &graph, out_workload, why);
}

tn_status remote_create_group(tn_device* device, const tn_graph* group, tn_workload** out_workload,
                              tn_message* why) {
    return create(device, WIRE_GROUP_OF_NODES, group, out_workload, why);
}

tn_status remote_create_transfer(tn_device* device, tn_transfer kind, const tn_tensor* tensor,
                                 tn_workload** out_workload, tn_message* why) {
    const tn_graph graph = {sizeof graph, .input_count = 1, .inputs = &tensor};
    TN_TRY(create(device, kind, &graph, out_workload, why));
    if (kind == TN_TRANSFER_UPLOAD || kind == TN_TRANSFER_DOWNLOAD) {
        ((remote_workload*)*out_workload)->staged_bytes = tn_tensor_bytes(tensor);
    }
    return TN_OK;
}
