/// A context's queue: it gathers a partition's commands, and sends them as one request to a thread
/// of the child that serves this queue alone.
#include "device.h"
#include "wire/graphs.h"

struct tn_queue {
    child_line line;
    connection* link;
    uint64_t handle;
    shared_memory signals;
    packet
        commands;    ///< Then the reply. Both keep their memory, so a second run allocates nothing.
    packet errands;  ///< An array, with one for each command.
};

static const errand* errands_of(const tn_queue* queue, size_t* out_count) {
    *out_count = queue->errands.size / sizeof(errand);
    return (const errand*)queue->errands.data;
}

wire_binding* queue_add(tn_queue* queue, const wire_command* command, const errand* rest) {
    if (rest->execution) queue->line.cancel = rest->execution->cancel;
    packet_put(&queue->errands, rest, sizeof *rest);
    queue->commands.ran_out |= queue->errands.ran_out;
    packet_put(&queue->commands, command, sizeof *command);
    return packet_extend(&queue->commands, command->binding_count * sizeof(wire_binding));
}

static void forward_report(const tn_queue* queue, packet* note) {
    size_t count = 0;
    const errand* errands = errands_of(queue, &count);
    const uint64_t index = packet_get_number(note);
    tn_debug_report report;
    packet_get(note, &report, sizeof report);
    report.name = packet_get_text(note);
    const tn_tensor* tensor = report.tensor = wire_get_tensor(note);
    note->is_damaged |= index >= count || !errands[index].execution || !report.name || !tensor;
    if (!note->is_damaged) errands[index].execution->debug(errands[index].execution, &report);
}

static tn_status serve(channel* base, wire_kind kind, packet* request, packet* reply,
                       tn_message* why) {
    (void)reply;
    (void)why;
    const tn_queue* queue = (const tn_queue*)base;
    if (kind == WIRE_LOG) {
        services_log(queue->link->host, request);
    } else if (kind == WIRE_DEBUG) {
        forward_report(queue, request);
    } else {
        request->is_damaged = true;
    }
    return TN_OK;
}

static void forget_commands(tn_queue* queue) {
    packet_clear(&queue->commands);
    packet_clear(&queue->errands);
    queue->line.cancel = NULL;
}

/// The fence says whether there is a reply to wait for.
static tn_status submit(tn_queue* queue, tn_fence* out_fence, tn_message* why) {
    *out_fence = queue->commands.size || queue->commands.ran_out;
    if (!*out_fence) return TN_OK;
    const int32_t* cancel = queue->line.cancel;
    __atomic_store_n(&queue->line.signals->cancel,
                     cancel ? __atomic_load_n(cancel, __ATOMIC_RELAXED) : 0, __ATOMIC_RELAXED);
    child_renew_patience(&queue->line);
    const tn_status status = channel_send(&queue->line.base, WIRE_RUN, &queue->commands, why);
    if (status != TN_OK) forget_commands(queue);
    return status;
}

static tn_status run_errands(tn_queue* queue, tn_message* why) {
    size_t count = 0;
    const errand* errands = errands_of(queue, &count);
    for (const errand* each = errands; each < errands + count; each++) {
        if (!each->execution) packet_get(&queue->commands, each->to, sizeof(uint64_t));
        if (each->bytes) memcpy(each->to, each->from, each->bytes);
    }
    return connection_check(queue->link, &queue->commands, why);
}

static tn_status wait_for(tn_queue* queue, tn_fence fence, tn_message* why) {
    if (!fence) return TN_OK;
    tn_status status = channel_await_reply(&queue->line.base, &queue->commands, why);
    if (status == TN_OK) status = run_errands(queue, why);
    forget_commands(queue);
    return status;
}

static void destroy_queue(tn_device* device, tn_queue* queue) {
    if (queue->handle) connection_destroy(queue->link, WIRE_DESTROY_QUEUE, queue->handle);
    if (queue->line.base.owner) channel_close(&queue->line.base);
    shared_memory_destroy(queue->link, &queue->signals);
    packet_release(&queue->commands);
    packet_release(&queue->errands);
    device->host->release(device->host, queue);
}

static tn_status connect_queue(tn_queue* queue, tn_message* why) {
    static const channel_owner owner = {serve, child_await, child_fail};
    TN_TRY(shared_memory_create(queue->link, sizeof(wire_signals), &queue->signals, why));
    queue->line.peer = &queue->link->process;
    queue->line.signals = queue->signals.data;
    int ends[2];
    TN_TRY(child_sockets(ends, why));
    channel_open(&queue->line.base, &owner, ends[0]);
    packet message;
    packet_init(&message, queue->link->host);
    message.fd = ends[1];
    packet_put_number(&message, queue->signals.handle);
    return connection_create(queue->link, WIRE_CREATE_QUEUE, &message, &queue->handle, why);
}

static tn_status create_queue(tn_device* device, tn_queue** out_queue, tn_message* why) {
    tn_queue* queue = device->host->allocate(device->host, sizeof *queue);
    if (!queue) return wire_no_memory(why);
    queue->link = link_of(device);
    packet_init(&queue->commands, device->host);
    packet_init(&queue->errands, device->host);
    const tn_status status = connect_queue(queue, why);
    if (status == TN_OK) {
        *out_queue = queue;
    } else {
        destroy_queue(device, queue);
    }
    return status;
}

const tn_queue_extension remote_queue = {sizeof remote_queue, create_queue, destroy_queue, submit,
                                         wait_for};

static tn_status timestamp(tn_queue* queue, uint64_t* out_time, tn_message* why) {
    const bool added = queue_add(queue, &(wire_command){0}, &(errand){.to = out_time});
    return added ? TN_OK : wire_no_memory(why);
}

const tn_timing_extension remote_timing = {sizeof remote_timing, timestamp};
