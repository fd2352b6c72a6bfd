/// The questions that the core asks of a device, each forwarded as one call.
#include "device.h"

#include "wire/graphs.h"

/// A rough figure for waking the child's thread and then the parent's.
#define ROUND_TRIP_NS 20000.0

tn_status remote_open(remote_device* self, uint32_t index, tn_message* why) {
    const tn_host* host = self->base.host;
    const wire_opening opening = {index, host->allow, host->thread_count, host->tuning_level,
                                  host->keeps_artifacts};
    packet message;
    packet_init(&message, host);
    packet_put(&message, &opening, sizeof opening);
    uint64_t imports = 0;
    TN_TRY(connection_create(&self->link, WIRE_OPEN, &message, &imports, why));
    self->imports = imports;
    return TN_OK;
}

void remote_close(tn_device* device) {
    connection_close(link_of(device));
    device->host->release(device->host, device);
}

tn_status remote_ask(connection* link, wire_kind kind, const tn_node* node, packet* message,
                     tn_message* why) {
    const tn_graph graph = wire_graph_of(&node);
    packet_init(message, link->host);
    TN_TRY(wire_put_graph(message, &graph, false, why));
    return connection_call(link, kind, message, why);
}

tn_status remote_supports(tn_device* device, const tn_node* node, tn_message* why) {
    packet message;
    const tn_status status = remote_ask(link_of(device), WIRE_SUPPORTS, node, &message, why);
    packet_release(&message);
    return status;
}

static tn_status group(tn_device* device, const tn_graph* partition, int32_t* groups,
                       tn_message* why) {
    packet message;
    packet_init(&message, device->host);
    tn_status status = wire_put_graph(&message, partition, false, why);
    if (status == TN_OK) status = connection_call(link_of(device), WIRE_GROUP, &message, why);
    if (status == TN_OK) {
        packet_get(&message, groups, partition->node_count * sizeof *groups);
        tn_decline(why, "%s", packet_get_text(&message));
        status = connection_check(link_of(device), &message, why);
    }
    packet_release(&message);
    return status;
}

const tn_grouping_extension remote_grouping = {sizeof remote_grouping, group, remote_create_group};

/// These two cannot fail. If the child is lost, the next call says so.
static double estimate(tn_device* device, const tn_node* node) {
    if (!(((remote_device*)device)->features & WIRE_COST)) return -1;
    packet message;
    tn_message unheard;
    double ns = -1;
    if (remote_ask(link_of(device), WIRE_ESTIMATE, node, &message, &unheard) == TN_OK) {
        packet_get(&message, &ns, sizeof ns);
    }
    packet_release(&message);
    return ns;
}

static void overheads(tn_device* device, tn_overheads* out_overheads) {
    packet message;
    packet_init(&message, device->host);
    tn_message unheard;
    if (connection_call(link_of(device), WIRE_OVERHEADS, &message, &unheard) == TN_OK) {
        packet_get(&message, out_overheads, sizeof *out_overheads);
    }
    packet_release(&message);
    out_overheads->partition_ns += ROUND_TRIP_NS;
}

const tn_cost_extension remote_cost = {sizeof remote_cost, estimate, overheads};

static tn_status load_tuning(tn_device* device, const void* data, size_t size, tn_message* why) {
    packet message;
    packet_init(&message, device->host);
    packet_put(&message, data, size);
    const tn_status status = connection_call(link_of(device), WIRE_LOAD_TUNING, &message, why);
    packet_release(&message);
    return status;
}

static tn_status save_tuning(tn_device* device, tn_writer* writer, tn_message* why) {
    return connection_download(link_of(device), WIRE_SAVE_TUNING, writer, why);
}

const tn_tuning_extension remote_tuning = {sizeof remote_tuning, load_tuning, save_tuning};
