#include "npu.h"

static tn_status describe_device(const tn_host* host, uint32_t index, tn_device_info* out_info,
                                 tn_message* why) {
    (void)host;
    if (index > 0) return tn_fail(why, TN_NOT_FOUND, "there is one device");
    snprintf(out_info->name, sizeof out_info->name, NPU_DEVICE_NAME);
    snprintf(out_info->driver, sizeof out_info->driver, "1");
    return TN_OK;
}

static tn_status open_device(const tn_host* host, uint32_t index, tn_device** out_device,
                             tn_message* why) {
    (void)index;
    npu_device opened = {.base.host = host, .instructions = INT32_MAX, .tuning.host = host};
    TN_TRY(tn_kit_option_integer(host, "unified", 0, 1, &opened.unified, why));
    TN_TRY(tn_kit_option_integer(host, "latency_us", 0, 999999, &opened.latency_us, why));
    TN_TRY(tn_kit_option_integer(host, "instructions", 1, INT32_MAX, &opened.instructions, why));
    npu_device* device = host->allocate(host, sizeof *device);
    if (!device) return npu_no_memory(why);
    *device = opened;
    *out_device = &device->base;
    return TN_OK;
}

static void close_device(tn_device* device) {
    tn_kit_tuning_release(&((npu_device*)device)->tuning);
    device->host->release(device->host, device);
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    npu_instruction instruction;
    return npu_select(node, &instruction, why);
}

static const void* extension(const char* id) {
    static const struct {
        const char* id;
        const void* table;
    } extensions[] = {
        {TN_EXTENSION_MEMORY, &npu_memory},
        {TN_EXTENSION_QUEUE, &npu_queue},
        {TN_EXTENSION_TIMING, &npu_timing},
        {TN_EXTENSION_GROUPING, &npu_grouping},
        {TN_EXTENSION_COST, &npu_cost},
        {TN_EXTENSION_CUSTOM_OP, &npu_custom_ops},
        {TN_EXTENSION_TUNING, &npu_tuning},
        {TN_EXTENSION_LAYOUT, &npu_layout},
        {TN_EXTENSION_DEVICE_BUFFERS, &npu_device_buffers},
    };
    for (size_t i = 0; i < TN_COUNT(extensions); i++) {
        if (strcmp(id, extensions[i].id) == 0) return extensions[i].table;
    }
    return NULL;
}

const tn_plugin* tn_plugin_entry(void) {
    static const tn_plugin plugin = {
        TN_PLUGIN_HEADER,
        .id = "npu",
        .description = "An example in the shape of an accelerator, on a simulated chip",
        .rank = 300,
        .describe_device = describe_device,
        .open_device = open_device,
        .close_device = close_device,
        .supports = supports,
        .create_workload = npu_create_workload,
        .extension = extension,
    };
    return &plugin;
}
