/// Loading the plugin, and opening and closing its device.
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "server.h"

void copy_table(void* table, size_t size, const void* offered) {
    // A pointer that the size cuts in two counts as absent, as in the core.
    const size_t given = offered ? *(const uint32_t*)offered / sizeof(void*) * sizeof(void*) : 0;
    if (given) memcpy(table, offered, given < size ? given : size);
}

static void copy_tables(plugin_tables* tables, const tn_plugin* offered) {
    copy_table(&tables->plugin, sizeof tables->plugin, offered);
    if (!tables->plugin.extension) return;
#define FETCH(id, member) \
    copy_table(&tables->member, sizeof tables->member, tables->plugin.extension(id))
    FETCH(TN_EXTENSION_CUSTOM_OP, custom_op);
    FETCH(TN_EXTENSION_GROUPING, grouping);
    FETCH(TN_EXTENSION_MEMORY, memory);
    FETCH(TN_EXTENSION_QUEUE, queue);
    FETCH(TN_EXTENSION_TIMING, timing);
    FETCH(TN_EXTENSION_COST, cost);
    FETCH(TN_EXTENSION_FORECAST, forecast);
    FETCH(TN_EXTENSION_TUNING, tuning);
#undef FETCH
}

/// A runtime loads the file first, so that it is checked, and refused in the same words as ever.
static tn_status load(server* self, const char* path, tn_message* why) {
    const tn_runtime_options options = {sizeof options, TN_RUNTIME_NO_DISCOVERY};
    TN_TRY(tn_runtime_create(&options, &self->host.runtime, why));
    TN_TRY(tn_runtime_load_plugin(self->host.runtime, path, NULL, why));
    char absolute[PATH_MAX];
    void* library = realpath(path, absolute) ? dlopen(absolute, RTLD_NOW | RTLD_NOLOAD) : NULL;
    const tn_plugin* (*entry)(void) = library ? dlsym(library, "tn_plugin_entry") : NULL;
    if (!entry) return tn_fail(why, TN_IO_ERROR, "%s was moved while it was being loaded", path);
    copy_tables(&self->tables, entry());
    self->library = library;
    return TN_OK;
}

static bool lacks_hardware(const tn_plugin* plugin) {
    tn_message why;
    return plugin->probe_hardware && plugin->probe_hardware(&why) == TN_NOT_FOUND;
}

static uint32_t features_of(const plugin_tables* tables, const tn_plugin_info* info) {
    const uint32_t reader = info->is_reader ? WIRE_READER : 0;
    if (!info->is_backend) return reader;
    return reader | WIRE_BACKEND | (tables->grouping.group ? WIRE_GROUPING : 0) |
           (tables->cost.estimate ? WIRE_COST : 0) | (tables->tuning.load ? WIRE_TUNING : 0) |
           (tables->timing.timestamp || !tables->queue.wait ? WIRE_TIMING : 0) |
           (lacks_hardware(&tables->plugin) ? WIRE_NO_HARDWARE : 0) |
           (tables->plugin.packs_on_demand ? WIRE_PACKS_ON_DEMAND : 0);
}

static tn_status check_version(packet* request, tn_message* why) {
    if (packet_get_number(request) == WIRE_VERSION) return TN_OK;
    return tn_decline(why, "tenon-host is of another version than the plugins. Reinstall Tenon.");
}

static int put_library(struct dl_phdr_info* library, size_t size, void* reply) {
    (void)size;
    packet_put(reply, library->dlpi_name, strlen(library->dlpi_name) + 1);
    return 0;
}

/// It does all that an application does to a plugin whose devices it does not use. Fails
/// with `TN_INVALID` for a library that is no plugin.
tn_status serve_try(server* self, packet* request, packet* reply, tn_message* why) {
    TN_TRY(check_version(request, why));
    const char* path = packet_get_text(request);
    if (!*path) return TN_OK;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) return tn_decline(why, "%s", dlerror());
    const tn_status status = load(self, path, why);
    if (status == TN_INVALID && !dlsym(library, "tn_plugin_entry")) return status;
    if (status == TN_OK) {
        lacks_hardware(&self->tables.plugin);
        dlclose(self->library);
    }
    dl_iterate_phdr(put_library, reply);
    tn_runtime_release(self->host.runtime);
    dlclose(library);
    return TN_OK;
}

tn_status serve_load(server* self, packet* request, packet* reply, tn_message* why) {
    TN_TRY(check_version(request, why));
    TN_TRY(load(self, packet_get_text(request), why));
    const tn_plugin_info* info = tn_runtime_plugin(self->host.runtime, 0);
    const char* const* names = self->tables.custom_op.names;
    const tn_plugin* plugin = &self->tables.plugin;
    self->known_minor =
        plugin->known_minor < plugin->abi_minor ? plugin->known_minor : plugin->abi_minor;
    wire_identity identity = {features_of(&self->tables, info), self->known_minor, info->rank,
                              info->flags};
    memcpy(identity.precisions, info->precisions, sizeof identity.precisions);
    identity.forecast = self->tables.forecast;
    while (names && names[identity.custom_op_count]) identity.custom_op_count++;
    packet_put(reply, &identity, sizeof identity);
    packet_put_text(reply, info->id);
    packet_put_text(reply, info->description);
    for (uint32_t i = 0; i < identity.custom_op_count; i++) packet_put_text(reply, names[i]);
    return TN_OK;
}

static tn_status start_driver(server* self, tn_message* why) {
    if (self->has_driver || !self->tables.plugin.start_driver) return TN_OK;
    TN_TRY(self->tables.plugin.start_driver(&self->host.base.driver, why));
    self->has_driver = true;
    return TN_OK;
}

static tn_status describe(server* self, uint32_t index, tn_device_info* out_info, tn_message* why) {
    const tn_plugin* plugin = &self->tables.plugin;
    *out_info = (tn_device_info){.struct_size = sizeof *out_info};
    TN_TRY(start_driver(self, why));
    const tn_status none = tn_fail(why, TN_NOT_FOUND, "no device %u", index);
    if (plugin->describe_device)
        return plugin->describe_device(&self->host.base, index, out_info, why);
    snprintf(out_info->name, sizeof out_info->name, "default");
    return index == 0 ? TN_OK : none;
}

tn_status serve_describe(server* self, packet* request, packet* reply, tn_message* why) {
    tn_device_info info;
    TN_TRY(describe(self, (uint32_t)packet_get_number(request), &info, why));
    packet_put(reply, &info, sizeof info);
    return TN_OK;
}

tn_status serve_open(server* self, packet* request, packet* reply, tn_message* why) {
    const plugin_tables* tables = &self->tables;
    wire_opening opening;
    packet_get(request, &opening, sizeof opening);
    self->host.base.allow = opening.allow;
    self->host.base.thread_count = opening.thread_count;
    self->host.base.tuning_level = opening.tuning_level;
    self->host.base.keeps_artifacts = opening.keeps_artifacts;
    TN_TRY(tn_threads_create(NULL, opening.thread_count, &self->threads, why));
    // A plugin may count on having described a device, as the core always has it do.
    tn_device_info info;
    TN_TRY(describe(self, opening.index, &info, why));
    why->text[0] = '\0';
    tn_device* device = tables->plugin.open_device ? NULL : &self->plain_device;
    if (!device) TN_TRY(tables->plugin.open_device(&self->host.base, opening.index, &device, why));
    if (!device) return tn_fail(why, TN_DEVICE_ERROR, "open_device gave no device");
    device->host = &self->host.base;
    self->device = device;
    const bool imports = tables->memory.can_import && tables->memory.can_import(device);
    packet_put_number(reply, imports || !tables->memory.allocate_buffer);
    return TN_OK;
}

tn_status serve_finish(server* self, packet* request, packet* reply, tn_message* why) {
    (void)request;
    (void)reply;
    (void)why;
    const tn_plugin* plugin = &self->tables.plugin;
    if (self->device && plugin->open_device && plugin->close_device) {
        plugin->close_device(self->device);
    }
    if (self->has_driver && plugin->stop_driver) plugin->stop_driver(self->host.base.driver);
    tn_threads_release(self->threads);
    tn_runtime_release(self->host.runtime);
    self->is_finished = true;
    return TN_OK;
}
