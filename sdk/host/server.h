/// The child's side of isolation: it plays the core to one plugin, at the parent's word. The parent
/// is trusted, and a handle is the address of an object here.
#ifndef TENON_HOST_SERVER_H
#define TENON_HOST_SERVER_H

#include <common/standalone_host.h>
#include <tenon/tenon.h>
#include <wire/channel.h>
#include <wire/graphs.h>

/// A plugin's tables, copied at this build's size. One that it lacks is all zero.
typedef struct plugin_tables {
    tn_plugin plugin;
    tn_custom_op_extension custom_op;
    tn_grouping_extension grouping;
    tn_memory_extension memory;
    tn_queue_extension queue;
    tn_timing_extension timing;
    tn_cost_extension cost;
    tn_forecast_extension forecast;
    tn_tuning_extension tuning;
} plugin_tables;

typedef struct server {
    channel control;
    standalone_host host;
    void* library;  ///< Keeps the plugin's code there for a driver's threads, until the exit.
    plugin_tables tables;
    uint32_t known_minor;
    bool has_driver;
    tn_device* device;
    tn_device plain_device;
    tn_threads* threads;
    bool is_finished;

    // What the calls that are under way are about.
    wire_graph* subject;    ///< Of the workload that is being created or resized.
    const tn_graph* group;  ///< The same, if that is a group.
    const tn_pack_request* packing;
    const tn_artifact_request* fetching;

    pthread_mutex_t lock;  ///< Guards the rest.
    struct known_option* options;
    packet unsent_logs;
} server;

/// Serves one kind of request.
typedef tn_status request_handler(server* self, packet* request, packet* reply, tn_message* why);

static inline void* object_of(uint64_t handle) {
    return (void*)(uintptr_t)handle;  // NOLINT(performance-no-int-to-ptr)
}

static inline void put_object(packet* reply, void* object) {
    packet_put(reply, &(uint64_t){(uintptr_t)object}, sizeof(uint64_t));
}

static inline void* get_object(packet* request) {
    return object_of(packet_get_number(request));
}

// lifeline.c

/// Makes this process end when its parent does. False if it has no control channel.
bool lifeline_attach(void);
/// Ends this process with its group, which holds whatever the plugin has started.
_Noreturn void lifeline_end(void);

// server.c

/// Serves the parent until it says to finish. Returns the exit status.
int server_run(void);
/// `channel_owner.fail` for this side.
tn_status server_fail(channel* base, channel_fault fault, tn_message* why);

// loader.c

/// Copies as much of a plugin's table as its `struct_size` gives into one that is zeroed.
void copy_table(void* table, size_t size, const void* offered);
request_handler serve_try, serve_load, serve_describe, serve_open, serve_finish;

// services.c

/// Sets up `host`, and what its functions need.
void services_start(server* self);
/// The calling thread is now serving a request from `line`, where its logs can go at once.
void services_enter(channel* line);
/// It is about to reply. This sends what threads of the plugin's own have logged meanwhile.
void services_leave(server* self, channel* outer);
channel* services_line(void);
request_handler serve_fill, serve_release_pack, serve_make;

// buffers.c

/// Where the operands at `binding` are, for the plugin.
tn_binding buffer_locate(const wire_binding* binding);
request_handler serve_create_buffer, serve_destroy_buffer;

// workloads.c

/// A workload, as one context runs it.
typedef struct served_state {
    tn_execution execution;
    const struct served_workload* workload;
    bool is_bound;
    uint64_t generation;
    channel* line;  ///< Where debug reports go, and the index of the command that they are about.
    uint64_t command;
    tn_binding bindings[];
} served_state;

/// Binds the workload if need be, and executes it. The caller has set the execution's queue and
/// cancel flag.
tn_status state_execute(served_state* state, const wire_command* command,
                        const wire_binding* bindings, tn_message* why);
request_handler serve_create_workload, serve_resize, serve_destroy_workload, serve_create_state,
    serve_destroy_state;

// lanes.c
request_handler serve_create_queue, serve_destroy_queue;

#endif
