/// A lane is the thread that runs one context's partitions.
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>

#include "server.h"

typedef struct lane {
    channel line;
    server* owner;
    wire_signals* signals;
    tn_queue* queue;  ///< The plugin's, if it has queues.
    pthread_t thread;
} lane;

static tn_status take_time(const lane* self, uint64_t* out_time, tn_message* why) {
    const tn_timing_extension* timing = &self->owner->tables.timing;
    if (timing->timestamp) return timing->timestamp(self->queue, out_time, why);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *out_time = (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
    return TN_OK;
}

/// NULL after the last.
static const wire_command* next_command(packet* request, const wire_binding** out_bindings) {
    if (request->read == request->size) return NULL;
    const wire_command* command = packet_view(request, sizeof *command);
    *out_bindings = packet_view(request, command->binding_count * sizeof **out_bindings);
    return command;
}

static size_t count_timestamps(packet* request) {
    size_t count = 0;
    const wire_binding* bindings = NULL;
    for (const wire_command* each; (each = next_command(request, &bindings));)
        count += !each->state;
    request->read = 0;
    return count;
}

static tn_status run_commands(lane* self, packet* request, packet* reply, tn_message* why) {
    // A device writes its times later, so they must not move.
    uint64_t* times = packet_extend(reply, count_timestamps(request) * sizeof *times);
    if (!times) return wire_no_memory(why);
    const wire_binding* bindings = NULL;
    uint64_t index = 0;
    for (const wire_command* command; (command = next_command(request, &bindings)); index++) {
        __atomic_fetch_add(&self->signals->progress, 1, __ATOMIC_RELAXED);
        served_state* state = object_of(command->state);
        if (!state) {
            TN_TRY(take_time(self, times++, why));
            continue;
        }
        state->line = &self->line;
        state->command = index;
        state->execution.queue = self->queue;
        state->execution.cancel = &self->signals->cancel;
        if (tn_cancelled(&state->execution)) return TN_CANCELLED;
        TN_TRY(state_execute(state, command, bindings, why));
    }
    return TN_OK;
}

static tn_status drain(const lane* self, tn_message* why) {
    const tn_queue_extension* queues = &self->owner->tables.queue;
    if (!queues->wait) return TN_OK;
    tn_fence fence = 0;
    TN_TRY(queues->submit(self->queue, &fence, why));
    return queues->wait(self->queue, fence, why);
}

static tn_status serve_run(channel* base, wire_kind kind, packet* request, packet* reply,
                           tn_message* why) {
    (void)kind;
    lane* self = (lane*)base;
    services_enter(base);
    const tn_status status = run_commands(self, request, reply, why);
    // Work that was enqueued must not outlive a partition that failed.
    tn_message later;
    const tn_status drained = drain(self, status == TN_OK ? why : &later);
    services_leave(self->owner, NULL);
    return status == TN_OK ? drained : status;
}

static void* work(void* argument) {
    lane* self = argument;
    packet request;
    packet_init(&request, &self->owner->host.base);
    while (channel_serve(&self->line, &request)) {
    }
    packet_release(&request);
    shutdown(self->line.fd, SHUT_RDWR);
    return NULL;
}

static void destroy(lane* self) {
    const tn_queue_extension* queues = &self->owner->tables.queue;
    if (queues->wait) queues->destroy_queue(self->owner->device, self->queue);
    channel_close(&self->line);
    free(self);
}

tn_status serve_create_queue(server* self, packet* request, packet* reply, tn_message* why) {
    static const channel_owner owner = {serve_run, NULL, server_fail};
    if (request->fd < 0) return tn_fail(why, TN_IO_ERROR, "tenon-host has too many open files");
    lane* made = calloc(1, sizeof *made);
    if (!made) return wire_no_memory(why);
    const tn_queue_extension* queues = &self->tables.queue;
    const tn_status status =
        queues->wait ? queues->create_queue(self->device, &made->queue, why) : TN_OK;
    if (status != TN_OK) {
        free(made);
        return status;
    }
    made->owner = self;
    made->signals = buffer_locate(&(wire_binding){packet_get_number(request)}).data;
    channel_open(&made->line, &owner, request->fd);
    request->fd = -1;
    put_object(reply, made);
    const int error = pthread_create(&made->thread, NULL, work, made);
    if (!error) return TN_OK;
    destroy(made);
    return tn_fail(why, TN_NO_MEMORY, "tenon-host cannot start a thread: %s", strerror(error));
}

tn_status serve_destroy_queue(server* self, packet* request, packet* reply, tn_message* why) {
    (void)self;
    (void)reply;
    (void)why;
    lane* made = get_object(request);
    shutdown(made->line.fd, SHUT_RDWR);
    pthread_join(made->thread, NULL);
    destroy(made);
    return TN_OK;
}
