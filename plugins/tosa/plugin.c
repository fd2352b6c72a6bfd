/// A backend that writes each partition as a TOSA 1.0 graph, and runs it on the reference model.
#include <tenon/kit/factory.h>
#include <tenon/kit/options.h>

#include "translate.h"
#include "workload.h"

/// Keeping files needs no program, so with that option there is a device without one.
static tn_status configure(const tn_host* host, tosa_device* device, tn_message* why) {
    device->keep = host->option(host, "keep");
    if (device->keep && !device->keep[0]) {
        return tn_fail(why, TN_INVALID, "option keep is empty; it takes a folder");
    }
    const tn_status status =
        tosa_find_program(host->option(host, "program"), &device->program.path, why);
    if (status != TN_NOT_FOUND || !device->keep) return status;
    device->program.path.text[0] = '\0';
    return TN_OK;
}

static tn_status describe_device(const tn_host* host, uint32_t index, tn_device_info* out_info,
                                 tn_message* why) {
    if (index > 0) return tn_fail(why, TN_NOT_FOUND, "there is one device");
    tosa_device device;
    TN_TRY(configure(host, &device, why));
    out_info->flags = TN_DEVICE_SOFTWARE;
    snprintf(out_info->name, sizeof out_info->name, "TOSA reference model");
    snprintf(out_info->driver, sizeof out_info->driver, "TOSA 1.0");
    return TN_OK;
}

static void close_device(tn_device* device) {
    device->host->release(device->host, device);
}

static tn_status open_device(const tn_host* host, uint32_t index, tn_device** out_device,
                             tn_message* why) {
    (void)index;
    tosa_device opened = {.base.host = host};
    TN_TRY(configure(host, &opened, why));
    TN_TRY(tn_kit_option_integer(host, "timeout", 1, INT32_MAX, &opened.program.timeout_s, why));
    tosa_skip_launcher(&opened.program.path);
    tosa_device* device = host->allocate(host, sizeof *device);
    if (!device) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    *device = opened;
    *out_device = &device->base;
    return TN_OK;
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    return tosa_check_node(node, why);
}

/// A node alone is a graph of one.
static tn_status create_workload(tn_device* device, const tn_node* node, tn_workload** out_workload,
                                 tn_message* why) {
    const tn_graph graph = tn_kit_graph_of(&node);
    return tosa_create_workload(device, &graph, out_workload, why);
}

static const void* extension(const char* id) {
    static const tn_grouping_extension grouping = {sizeof grouping, tosa_group,
                                                   tosa_create_workload};
    return strcmp(id, TN_EXTENSION_GROUPING) == 0 ? &grouping : NULL;
}

const tn_plugin* tn_plugin_entry(void) {
    static const tn_plugin plugin = {
        TN_PLUGIN_HEADER,
        .id = "tosa",
        .description = "Whole partitions as TOSA 1.0 graphs, on the TOSA reference model",
        .rank = 1,
        // TOSA has no correctly rounded quotient or square root, which some quantized ops need.
        .flags = TN_BACKEND_WITHIN_ONE_STEP,
        .describe_device = describe_device,
        .open_device = open_device,
        .close_device = close_device,
        .supports = supports,
        .create_workload = create_workload,
        .extension = extension,
    };
    return &plugin;
}
