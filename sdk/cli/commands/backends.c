/// `tenon backends`: what the registry found.
#include "base/json.h"
#include "base/report.h"
#include "commands.h"
#include "conform/precisions.h"
#include "session.h"

/// Seconds. Nothing is compiled here, but a driver may be slow to start.
enum { PROBE_TIMEOUT = 20 };

static json_t* describe_plugin(const tn_plugin_info* plugin) {
    return json_pack("{s:o, s:o, s:o}", "id", json_text(plugin->id), "description",
                     json_text(plugin->description), "path", json_text(plugin->path));
}

static json_t* describe_backend(tn_runtime* runtime, const tn_plugin_info* plugin) {
    json_t* devices = json_array();
    tn_device_info device = {sizeof device};
    tn_message why = {""};
    for (uint32_t i = 0; tn_runtime_device(runtime, plugin->id, i, &device, &why) == TN_OK; i++) {
        json_array_append_new(devices, json_pack("{s:o, s:o, s:b}", "name", json_text(device.name),
                                                 "driver", json_text(device.driver), "software",
                                                 (device.flags & TN_DEVICE_SOFTWARE) != 0));
    }
    json_t* backend = describe_plugin(plugin);
    json_object_set_new(backend, "rank", json_integer(plugin->rank));
    json_object_set_new(backend, "devices", devices);
    json_object_set_new(backend, "precisions",
                        json_precisions(plugin->precisions, plugin->precision_count));
    if (!json_array_size(devices)) json_object_set_new(backend, "reason", json_text(why.text));
    return backend;
}

static json_t* describe_registry(tn_runtime* runtime) {
    json_t* backends = json_array();
    json_t* readers = json_array();
    json_t* rejected = json_array();
    const tn_plugin_info* plugin;
    for (uint32_t i = 0; (plugin = tn_runtime_plugin(runtime, i)); i++) {
        if (plugin->is_backend) json_array_append_new(backends, describe_backend(runtime, plugin));
        if (plugin->is_reader) json_array_append_new(readers, describe_plugin(plugin));
        if (plugin->rejection) {
            json_array_append_new(rejected, json_pack("{s:o, s:o}", "path", json_text(plugin->path),
                                                      "reason", json_text(plugin->rejection)));
        }
    }
    return json_pack("{s:o, s:o, s:o}", "backends", backends, "readers", readers, "rejected",
                     rejected);
}

static void print_plugins(const char* title, const json_t* plugins) {
    print_line(stdout, "%s:%s", title, json_array_size(plugins) ? "" : " none");
    for (size_t i = 0; i < json_array_size(plugins); i++) {
        const json_t* plugin = json_array_get(plugins, i);
        print_line(stdout, "  %-10s %s", member_text(plugin, "id"),
                   member_text(plugin, "description"));
        const json_t* devices = json_object_get(plugin, "devices");
        for (size_t index = 0; index < json_array_size(devices); index++) {
            const json_t* device = json_array_get(devices, index);
            const bool software = json_is_true(json_object_get(device, "software"));
            print_line(stdout, "%13sdevice %zu: %s%s", "", index, member_text(device, "name"),
                       software ? " (software; used only when named)" : "");
        }
        if (devices && !json_array_size(devices)) {
            print_line(stdout, "%13sno device: %s", "", member_text(plugin, "reason"));
        }
        print_precisions(json_object_get(plugin, "precisions"), "             precision of ");
    }
}

static void print_registry(const json_t* registry) {
    print_plugins("Backends", json_object_get(registry, "backends"));
    print_plugins("Readers", json_object_get(registry, "readers"));
    const json_t* rejected = json_object_get(registry, "rejected");
    if (json_array_size(rejected)) puts("Rejected:");
    for (size_t i = 0; i < json_array_size(rejected); i++) {
        const json_t* file = json_array_get(rejected, i);
        print_line(stdout, "  %s", member_text(file, "path"));
        print_line(stdout, "%13s%s", "", member_text(file, "reason"));
    }
}

tn_status command_backends(cli_parser* parser, tn_message* why) {
    // This is where a user turns when a plugin is broken, so that must not break the listing.
    cli_session session = {.isolate = true, .isolate_timeout = PROBE_TIMEOUT};
    bool json = false;
    session_add_plugin_option(&session, parser);
    session_add_timeout_option(&session, parser);
    parser_add_json(parser, &json);
    parser_run(parser, 0, 0);

    TN_TRY(session_start(&session, why));
    json_t* registry = describe_registry(session.runtime);
    session_close(&session);
    if (json) {
        print_json(registry);
    } else {
        print_registry(registry);
        json_decref(registry);
    }
    return TN_OK;
}
