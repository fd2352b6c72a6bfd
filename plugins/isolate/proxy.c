/// The plugin "isolate". For a plugin file it makes a proxy, which knows what a first child found
/// there, and starts another child for each device that is opened.
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <tenon/unstable/isolation.h>
#include "device.h"
#include "trial.h"

enum { MOST_DEVICES = 32 };

/// What a child found. It is kept, since asking again would start the driver again.
typedef struct device_list {
    bool is_current;
    uint32_t count;
    tn_device_info devices[MOST_DEVICES];
    tn_message end;  ///< Why there is no further one.
} device_list;

typedef struct proxy {
    tn_proxy base;
    const tn_host* host;
    char path[PATH_MAX];  ///< Absolute.
    struct stat file;
    uint32_t timeout_ms;
    uint32_t features;
    packet identity;  ///< The texts below point into it.
    tn_plugin plugin;
    tn_custom_op_extension custom_ops;
    tn_forecast_extension forecast;

    _Atomic pid_t owner;   ///< The process that the rest belongs to; negated while it takes over.
    pthread_mutex_t lock;  ///< Guards the rest.
    device_list listed;
    bool has_inferrer;
    connection inferrer;  ///< The child for shape rules, started when the first is needed.
} proxy;

/// A forked process forgets what its parent was doing, and leaves the parent's child alone.
static void lock(proxy* self) {
    const pid_t process = getpid();
    for (pid_t seen = self->owner; seen != process; seen = self->owner) {
        if (seen == -process || !atomic_compare_exchange_strong(&self->owner, &seen, -process)) {
            sched_yield();
            continue;
        }
        pthread_mutex_init(&self->lock, NULL);
        self->listed.is_current = false;
        self->has_inferrer = false;
        self->owner = process;
    }
    pthread_mutex_lock(&self->lock);
}

/// A file that has changed may be another plugin by now, and has another key in the cache.
static tn_status start(const proxy* self, const tn_host* host, connection* out_link,
                       tn_message* why) {
    struct stat now;
    if (stat(self->path, &now) != 0 || now.st_ino != self->file.st_ino ||
        now.st_size != self->file.st_size ||
        memcmp(&now.st_mtim, &self->file.st_mtim, sizeof now.st_mtim) != 0) {
        tn_fail(why, TN_DEVICE_ERROR, "%s has changed since it was loaded. Load it again.",
                self->path);
        return TN_DEVICE_ERROR;
    }
    return connection_open(out_link, host, self->path, self->plugin.id, self->timeout_ms, NULL,
                           why);
}

static tn_status list_next(connection* link, device_list* list, tn_message* why) {
    if (list->count == MOST_DEVICES) return tn_fail(why, TN_NOT_FOUND, "no more are listed");
    packet message;
    packet_init(&message, link->host);
    packet_put_number(&message, list->count);
    tn_status status = connection_call(link, WIRE_DESCRIBE, &message, why);
    if (status == TN_OK) {
        packet_get(&message, &list->devices[list->count++], sizeof(tn_device_info));
        status = connection_check(link, &message, why);
    }
    packet_release(&message);
    return status;
}

/// The list then ends with the status that this returns.
static tn_status list_devices(proxy* self, const tn_host* host) {
    device_list* list = &self->listed;
    list->count = 0;
    connection link;
    tn_status status = start(self, host, &link, &list->end);
    if (status != TN_OK) return status;
    while (status == TN_OK) status = list_next(&link, list, &list->end);
    list->is_current = status == TN_NOT_FOUND && !link.asked_option;
    connection_close(&link);
    return status;
}

static tn_status describe_device(tn_proxy* base, const tn_host* host, uint32_t index,
                                 tn_device_info* out_info, tn_message* why) {
    proxy* self = (proxy*)base;
    lock(self);
    tn_status status = self->listed.is_current ? TN_NOT_FOUND : list_devices(self, host);
    if (index < self->listed.count) {
        *out_info = self->listed.devices[index];
        status = TN_OK;
    } else {
        *why = self->listed.end;
    }
    pthread_mutex_unlock(&self->lock);
    return status;
}

static tn_status open_device(tn_proxy* base, const tn_host* host, uint32_t index,
                             tn_device** out_device, tn_message* why) {
    const proxy* self = (const proxy*)base;
    remote_device* device = host->allocate(host, sizeof *device);
    if (!device) return wire_no_memory(why);
    device->base.host = host;
    device->features = self->features;
    tn_status status = start(self, host, &device->link, why);
    if (status != TN_OK) {
        host->release(host, device);
        return status;
    }
    status = remote_open(device, index, why);
    if (status == TN_OK) {
        *out_device = &device->base;
    } else {
        remote_close(&device->base);
    }
    return status;
}

static tn_status infer_in_child(connection* link, const tn_node* node, tn_tensor* const* outputs,
                                tn_message* why) {
    packet message;
    tn_status status = remote_ask(link, WIRE_INFER, node, &message, why);
    for (uint32_t i = 0; i < node->output_count && status == TN_OK; i++) {
        tn_tensor inferred;
        packet_get(&message, &inferred, sizeof inferred);
        outputs[i]->dtype = inferred.dtype;
        outputs[i]->rank = inferred.rank;
        memcpy(outputs[i]->dims, inferred.dims, sizeof inferred.dims);
        outputs[i]->scale = inferred.scale;
        outputs[i]->zero_point = inferred.zero_point;
        status = connection_check(link, &message, why);
    }
    packet_release(&message);
    return status;
}

static tn_status infer(tn_proxy* base, const tn_node* node, tn_tensor* const* outputs,
                       tn_message* why) {
    proxy* self = (proxy*)base;
    lock(self);
    if (self->has_inferrer && child_is_lost(&self->inferrer.process)) {
        connection_close(&self->inferrer);
        self->has_inferrer = false;
    }
    tn_status status = self->has_inferrer ? TN_OK : start(self, self->host, &self->inferrer, why);
    self->has_inferrer = status == TN_OK;
    if (status == TN_OK) status = infer_in_child(&self->inferrer, node, outputs, why);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static const void* proxy_extension(tn_proxy* base, const char* id) {
    static const struct {
        const char* id;
        uint32_t feature;
        const void* table;
    } extensions[] = {
        {TN_EXTENSION_MEMORY, WIRE_BACKEND, &remote_memory},
        {TN_EXTENSION_QUEUE, WIRE_BACKEND, &remote_queue},
        {TN_EXTENSION_COST, WIRE_BACKEND, &remote_cost},
        {TN_EXTENSION_TIMING, WIRE_TIMING, &remote_timing},
        {TN_EXTENSION_GROUPING, WIRE_GROUPING, &remote_grouping},
        {TN_EXTENSION_TUNING, WIRE_TUNING, &remote_tuning},
    };
    const proxy* self = (const proxy*)base;
    for (size_t i = 0; i < TN_COUNT(extensions); i++) {
        if (strcmp(id, extensions[i].id) != 0) continue;
        return self->features & extensions[i].feature ? extensions[i].table : NULL;
    }
    if (strcmp(id, TN_EXTENSION_FORECAST) == 0) return &self->forecast;
    const bool defines_ops = self->custom_ops.names && self->custom_ops.names[0];
    return defines_ops && strcmp(id, TN_EXTENSION_CUSTOM_OP) == 0 ? &self->custom_ops : NULL;
}

static void destroy(tn_proxy* base) {
    proxy* self = (proxy*)base;
    const tn_host* host = self->host;
    lock(self);
    if (self->has_inferrer) connection_close(&self->inferrer);
    pthread_mutex_unlock(&self->lock);
    pthread_mutex_destroy(&self->lock);
    packet_release(&self->identity);
    host->release(host, (void*)self->custom_ops.names);
    host->release(host, self);
}

static tn_status find_no_hardware(tn_message* why) {
    return tn_fail(why, TN_NOT_FOUND, "it finds no hardware");
}

static tn_status read_identity(proxy* self, tn_message* why) {
    packet* reply = &self->identity;
    wire_identity identity;
    packet_get(reply, &identity, sizeof identity);
    self->features = identity.features;
    self->base.is_reader = identity.features & WIRE_READER;
    memcpy(self->base.precisions, identity.precisions, sizeof identity.precisions);
    self->forecast = identity.forecast;
    self->forecast.struct_size = sizeof self->forecast;
    self->plugin = (tn_plugin){TN_PLUGIN_HEADER, .rank = identity.rank, .flags = identity.flags};
    self->plugin.known_minor = identity.known_minor;
    self->plugin.packs_on_demand = (identity.features & WIRE_PACKS_ON_DEMAND) != 0;
    self->plugin.id = packet_get_text(reply);
    self->plugin.description = packet_get_text(reply);
    if (identity.features & WIRE_BACKEND) {
        self->plugin.close_device = remote_close;
        self->plugin.supports = remote_supports;
        self->plugin.create_workload = remote_create_node;
    }
    if (identity.features & WIRE_NO_HARDWARE) self->plugin.probe_hardware = find_no_hardware;
    const size_t count = identity.custom_op_count < reply->size ? identity.custom_op_count : 0;
    const char** names = self->host->allocate(self->host, (count + 1) * sizeof *names);
    if (!names) return wire_no_memory(why);
    for (size_t i = 0; i < count; i++) names[i] = packet_get_text(reply);
    self->custom_ops = (tn_custom_op_extension){sizeof self->custom_ops, names};
    return TN_OK;
}

static tn_status probe(proxy* self, const char* path, tn_message* why) {
    connection link;
    TN_TRY(connection_open(&link, self->host, path, path, self->timeout_ms, &self->identity, why));
    tn_status status = read_identity(self, why);
    if (status == TN_OK) status = connection_check(&link, &self->identity, why);
    connection_close(&link);
    TN_TRY(status);
    if (realpath(path, self->path) && stat(self->path, &self->file) == 0) return TN_OK;
    return tn_fail(why, TN_IO_ERROR, "cannot resolve %s: %s", path, strerror(errno));
}

static tn_status open_proxy(const tn_host* host, const char* path, uint32_t timeout_ms,
                            tn_proxy** out_proxy, tn_message* why) {
    proxy* self = host->allocate(host, sizeof *self);
    if (!self) return wire_no_memory(why);
    self->base = (tn_proxy){.struct_size = sizeof self->base,
                            .plugin = &self->plugin,
                            .describe_device = describe_device,
                            .open_device = open_device,
                            .extension = proxy_extension,
                            .infer = infer,
                            .destroy = destroy};
    self->host = host;
    self->timeout_ms = timeout_ms;
    packet_init(&self->identity, host);
    const tn_status status = probe(self, path, why);
    if (status == TN_OK) {
        *out_proxy = &self->base;
    } else {
        destroy(&self->base);
    }
    return status;
}

static const void* extension(const char* id) {
    static const tn_isolation_extension isolation = {sizeof isolation, open_proxy, trial_load};
    return strcmp(id, TN_EXTENSION_ISOLATION) == 0 ? &isolation : NULL;
}

const tn_plugin* tn_plugin_entry(void) {
    static const tn_plugin plugin = {TN_PLUGIN_HEADER, .id = "isolate",
                                     .description = "Runs other plugins in child processes",
                                     .extension = extension};
    return &plugin;
}
