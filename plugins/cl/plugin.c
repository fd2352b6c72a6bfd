/// The cl backend: the kernels of plugins/common/gpu on OpenCL 1.2 and later.
#include <tenon/kit/options.h>

#include "backend.h"
#include "buffer.h"
#include "device_buffers.h"
#include "driver.h"
#include "extensions.h"
#include "pipeline.h"
#include "presence.h"
#include "sources.h"
#include "stream.h"

static const gpu_api api = {
    .allocate = ocl_allocate,
    .import = ocl_import,
    .release = ocl_release,
    .compile = ocl_compile,
    .create_stream = ocl_create_stream,
    .destroy_stream = ocl_destroy_stream,
    .dispatch = ocl_dispatch,
    .transfer = ocl_transfer,
    .timestamp = ocl_timestamp,
    .submit = ocl_submit,
    .wait = ocl_wait,
    .trim = ocl_trim,
    .create_slab = ocl_create_slab,
    .copy = ocl_copy,
    .flush_slab = ocl_flush_slab,
    .await_slab = ocl_await_slab,
};

static tn_status find_adapter(const tn_host* host, uint32_t index, ocl_adapter** out_adapter,
                              tn_message* why) {
    const ocl_driver* driver = host->driver;
    if (index >= driver->count) {
        tn_fail(why, TN_NOT_FOUND, "there is no OpenCL device %u", index);
        return TN_NOT_FOUND;
    }
    *out_adapter = &driver->adapters[index];
    return TN_OK;
}

static tn_status describe_device(const tn_host* host, uint32_t index, tn_device_info* out_info,
                                 tn_message* why) {
    ocl_adapter* adapter = NULL;
    TN_TRY(find_adapter(host, index, &adapter, why));
    gpu_report_device(&adapter->description.info, out_info);
    return TN_OK;
}

static void close_device(tn_device* device) {
    gpu_device_close((gpu_device*)device);
    ocl_drop_holds((ocl_device*)device);
    device->host->release(device->host, device);
}

static tn_status open_device(const tn_host* host, uint32_t index, tn_device** out_device,
                             tn_message* why) {
    static const char* const occasions[] = {"auto", "always", "never"};
    int32_t specialisation = OCL_WHEN_LARGE;
    TN_TRY(tn_kit_option_choice(host, "specialise", occasions, TN_COUNT(occasions), &specialisation,
                                why));
    ocl_adapter* adapter = NULL;
    TN_TRY(find_adapter(host, index, &adapter, why));
    TN_TRY(ocl_connect(adapter, why));
    ocl_device* device = host->allocate(host, sizeof *device);
    if (!device) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    *device = (ocl_device){adapter->description, adapter, (ocl_specialisation)specialisation};
    device->base.base.host = host;
    device->base.api = &api;
    device->base.backend = "cl";
    device->base.shipped_tuning = ocl_shipped_tuning;
    const tn_status status = gpu_device_open(&device->base, why);
    if (status == TN_OK) {
        *out_device = &device->base.base;
    } else {
        close_device(&device->base.base);
    }
    return status;
}

static const void* extension(const char* id) {
    if (strcmp(id, TN_EXTENSION_FORECAST) == 0) return &gpu_second_choice_forecast;
    return strcmp(id, TN_EXTENSION_DEVICE_BUFFERS) == 0 ? &ocl_device_buffers : gpu_extension(id);
}

const tn_plugin* tn_plugin_entry(void) {
    static const tn_plugin plugin = {
        TN_PLUGIN_HEADER,
        .known_minor = 1,
        .id = "cl",
        .description = "GPUs, through OpenCL",
        .rank = 210,
        .flags = TN_BACKEND_PREFERS_F32,
        .describe_device = describe_device,
        .open_device = open_device,
        .close_device = close_device,
        .supports = gpu_supports,
        .create_workload = gpu_create_workload,
        .extension = extension,
        .packs_on_demand = true,
        .start_driver = ocl_start_driver,
        .stop_driver = ocl_stop_driver,
        .probe_hardware = gpu_probe_hardware,
    };
    return &plugin;
}
