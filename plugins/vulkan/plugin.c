/// The vulkan backend: the kernels of plugins/common/gpu on Vulkan 1.1 and later.
#include <tenon/kit/options.h>

#include "backend.h"
#include "driver.h"
#include "pipeline.h"
#include "presence.h"
#include "stream.h"

static tn_status allocate(gpu_device* device, size_t bytes, tn_buffer** out_buffer,
                          tn_message* why) {
    return vulkan_allocate(vulkan_memory_of(device), VULKAN_FOR_KERNELS, bytes, out_buffer, why);
}

static tn_status import(gpu_device* device, const tn_import* memory, tn_buffer** out_buffer,
                        tn_message* why) {
    return vulkan_import(vulkan_memory_of(device), memory, out_buffer, why);
}

static void release(gpu_device* device, tn_buffer* buffer) {
    vulkan_release(vulkan_memory_of(device), buffer);
}

static const gpu_api api = {
    .allocate = allocate,
    .import = import,
    .release = release,
    .compile = vulkan_compile,
    .create_stream = vulkan_create_stream,
    .destroy_stream = vulkan_destroy_stream,
    .dispatch = vulkan_dispatch,
    .transfer = vulkan_transfer,
    .timestamp = vulkan_timestamp,
    .submit = vulkan_submit,
    .wait = vulkan_wait,
    .trim = vulkan_trim,
    .create_slab = vulkan_create_slab,
    .copy = vulkan_copy,
    .flush_slab = vulkan_flush_slab,
    .await_slab = vulkan_await_slab,
};

static tn_status describe_device(const tn_host* host, uint32_t index, tn_device_info* out_info,
                                 tn_message* why) {
    const vulkan_physical* physical = NULL;
    TN_TRY(vulkan_driver_physical(host->driver, index, &physical, why));
    gpu_report_device(&physical->info, out_info);
    return TN_OK;
}

static gpu_device describe_for_kernels(const tn_host* host, const vulkan_shared* shared,
                                       bool fetches_texels) {
    const vulkan_physical* physical = shared->logical.physical;
    const VkPhysicalDeviceLimits* limits = &physical->properties.limits;
    const uint32_t* local = limits->maxComputeWorkGroupSize;
    const uint32_t items = limits->maxComputeWorkGroupInvocations;
    uint64_t range = limits->maxStorageBufferRange;
    const uint64_t texel_range = sizeof(int32_t) * (uint64_t)limits->maxTexelBufferElements;
    if (fetches_texels && texel_range < range) range = texel_range;
    return (gpu_device){
        .base = {host},
        .api = &api,
        .backend = "vulkan",
        .shipped_tuning = vulkan_shipped_tuning,
        .info = physical->info,
        .family = physical->info.flags & TN_DEVICE_SOFTWARE
                      ? GPU_CPU_LANES
                      : gpu_family_of_vendor(physical->properties.vendorID),
        .features = physical->features,
        .matrices = physical->matrices,
        .unified = shared->imports,
        .limits = {.most_local = {local[0], local[1], local[2]},
                   .most_items = items < local[0] ? items : local[0],
                   .shared_bytes = limits->maxComputeSharedMemorySize,
                   .most_lanes = 4,
                   .units = physical->units,
                   .most_range = range / 256 * 256},
    };
}

static void close_device(tn_device* base) {
    vulkan_device* device = (vulkan_device*)base;
    gpu_device_close(&device->base);
    gpu_pipeline** held = device->pipelines.items;
    for (size_t i = 0; i < device->pipelines.count; i++) {
        vulkan_drop_pipeline(&device->shared->pipelines, held[i]);
    }
    vulkan_list_release(&device->pipelines);
    vulkan_shared_release(device->shared);
    base->host->release(base->host, device);
}

static tn_status open_device(const tn_host* host, uint32_t index, tn_device** out_device,
                             tn_message* why) {
    int64_t small_storage = 1;
    TN_TRY(tn_kit_option_integer(host, "small_storage", 0, 1, &small_storage, why));
    const vulkan_physical* physical = NULL;
    TN_TRY(vulkan_driver_physical(host->driver, index, &physical, why));
    // lavapipe fetches a vector from a texel buffer some 30 times as fast as from a storage buffer.
    int64_t texels = vulkan_is_lavapipe(physical);
    TN_TRY(tn_kit_option_integer(host, "texels", 0, 1, &texels, why));
    vulkan_shared* shared = NULL;
    TN_TRY(vulkan_driver_shared(host->driver, index, &shared, why));
    vulkan_device* device = host->allocate(host, sizeof *device);
    if (!device) {
        vulkan_shared_release(shared);
        return vulkan_no_host_memory(why);
    }
    *device = (vulkan_device){describe_for_kernels(host, shared, texels),
                              shared,
                              {host, sizeof(gpu_pipeline*)},
                              small_storage && physical->small_storage,
                              texels};
    // Without small storage, shaders lose their 8-bit types.
    if (!device->small_storage) device->base.features &= ~(uint32_t)GPU_MATRIX_I8;
    const tn_status status = gpu_device_open(&device->base, why);
    if (status == TN_OK) {
        *out_device = &device->base.base;
    } else {
        close_device(&device->base.base);
    }
    return status;
}

const tn_plugin* tn_plugin_entry(void) {
    static const tn_plugin plugin = {
        TN_PLUGIN_HEADER,
        .known_minor = 1,
        .id = "vulkan",
        .description = "GPUs, through Vulkan",
        .rank = 200,
        .flags = TN_BACKEND_PREFERS_F32,
        .describe_device = describe_device,
        .open_device = open_device,
        .close_device = close_device,
        .supports = gpu_supports,
        .create_workload = gpu_create_workload,
        .extension = gpu_extension,
        .packs_on_demand = true,
        .start_driver = vulkan_start_driver,
        .stop_driver = vulkan_stop_driver,
        .probe_hardware = gpu_probe_hardware,
    };
    return &plugin;
}
