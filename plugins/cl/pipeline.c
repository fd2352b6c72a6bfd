#include "pipeline.h"

#include <stdlib.h>
#include <tenon/kit/options.h>

enum {
    /// Below this many work-items a compilation costs more than it could save in 10,000 runs.
    LARGE_LAUNCH = 2048,
    /// Pipelines that no open device holds: those of several large models.
    MOST_IDLE = 256,
};

typedef struct ocl_hold {
    struct ocl_hold* next;
    gpu_pipeline* pipeline;
} ocl_hold;

static bool passes_constants(const ocl_device* device, const gpu_launch* launch) {
    // The embedded profile promises 256 bytes, which are enough only without the constants.
    const size_t bytes = GPU_SLOTS * sizeof(cl_ulong) + sizeof(ocl_arguments);
    if (!launch->loose || bytes > device->adapter->argument_bytes) return false;
    if (device->specialisation == OCL_WHEN_LARGE) {
        return !launch->varies && gpu_launch_items(launch) < LARGE_LAUNCH;
    }
    return device->specialisation == OCL_NEVER;
}

static ocl_variant variant_of(const ocl_device* device, const gpu_launch* launch) {
    ocl_variant variant = {.width = launch->width,
                           .features = launch->features,
                           .is_loose = passes_constants(device, launch)};
    snprintf(variant.kernel, sizeof variant.kernel, "%s", launch->kernel);
    if (!variant.is_loose) memcpy(variant.constants, launch->constants, sizeof variant.constants);
    if (launch->cooperative) memcpy(variant.local, launch->local, sizeof variant.local);
    return variant;
}

static bool is_for(const gpu_pipeline* pipeline, const ocl_variant* variant) {
    return memcmp(&pipeline->program.variant, variant, sizeof *variant) == 0;
}

/// Makes the pipeline for `variant` the adapter's first. It is unbuilt if it is new, and NULL
/// without memory. It outlives every host, so no host allocates it.
static gpu_pipeline* bring_to_front(ocl_adapter* adapter, const ocl_variant* variant) {
    gpu_pipeline** link = &adapter->pipelines;
    while (*link && !is_for(*link, variant)) link = &(*link)->next;
    gpu_pipeline* pipeline = *link;
    if (pipeline) {
        *link = pipeline->next;
    } else {
        pipeline = calloc(1, sizeof *pipeline);
        if (!pipeline) return NULL;
        pipeline->program.variant = *variant;
        pthread_mutex_init(&pipeline->lock, NULL);
    }
    pipeline->next = adapter->pipelines;
    adapter->pipelines = pipeline;
    return pipeline;
}

/// Builds the pipeline for `variant` if need be, and counts one more holder.
static tn_status acquire(const ocl_device* device, const ocl_variant* variant,
                         gpu_pipeline** out_pipeline, tn_message* why) {
    pthread_mutex_lock(&device->adapter->lock);
    gpu_pipeline* pipeline = bring_to_front(device->adapter, variant);
    const tn_status status =
        pipeline ? ocl_program_build(device, &pipeline->program, why) : TN_NO_MEMORY;
    if (status == TN_OK) pipeline->holders++;
    pthread_mutex_unlock(&device->adapter->lock);
    if (!pipeline) tn_fail(why, TN_NO_MEMORY, "out of memory");
    *out_pipeline = pipeline;
    return status;
}

/// The pipeline for `variant`, which the device holds until it closes.
static tn_status hold_pipeline(ocl_device* device, const ocl_variant* variant, bool may_build,
                               const gpu_pipeline** out_pipeline, tn_message* why) {
    for (const ocl_hold* held = device->holds; held; held = held->next) {
        *out_pipeline = held->pipeline;
        if (is_for(held->pipeline, variant)) return TN_OK;
    }
    if (!may_build) return TN_NOT_FOUND;
    const tn_host* host = device->base.base.host;
    ocl_hold* hold = host->allocate(host, sizeof *hold);
    if (!hold) {
        tn_fail(why, TN_NO_MEMORY, "out of memory");
        return TN_NO_MEMORY;
    }
    const tn_status status = acquire(device, variant, &hold->pipeline, why);
    if (status != TN_OK) {
        host->release(host, hold);
        return status;
    }
    hold->next = device->holds;
    device->holds = hold;
    *out_pipeline = hold->pipeline;
    return TN_OK;
}

/// Drivers spell the dot product and subgroups in several ways, and every kernel can do without. So
/// if a compiler refuses them, the device loses them.
static tn_status hold_any_form(ocl_device* device, const gpu_launch* launch,
                               const gpu_pipeline** out_pipeline, tn_message* why) {
    ocl_variant variant = variant_of(device, launch);
    const tn_status status =
        hold_pipeline(device, &variant, !launch->builds_nothing, out_pipeline, why);
    const uint32_t doubted = variant.features & (GPU_DOT | GPU_SUBGROUPS);
    if (status != TN_DEVICE_ERROR || !doubted) return status;
    const tn_message refusal = *why;
    variant.features &= ~doubted;
    TN_TRY(hold_pipeline(device, &variant, true, out_pipeline, why));
    device->base.features &= ~doubted;
    tn_kit_log(device->base.base.host, TN_LOG_NOTICE, "cl does without %s: %s",
               doubted & GPU_DOT ? "the dot product" : "subgroups", refusal.text);
    return TN_OK;
}

/// What only the compiled kernel can tell.
static tn_status check_fit(const gpu_device* device, const gpu_launch* launch,
                           const ocl_program* program, tn_message* why) {
    const size_t items = (size_t)launch->local[0] * launch->local[1] * launch->local[2];
    if (items > program->most_items) {
        return tn_decline(why, "%s runs in groups of at most %zu, not %zu", launch->kernel,
                          program->most_items, items);
    }
    if (launch->cooperative && program->shared_bytes > device->limits.shared_bytes) {
        return tn_decline(why, "%s needs %llu bytes of local memory; the device has %u",
                          launch->kernel, (unsigned long long)program->shared_bytes,
                          device->limits.shared_bytes);
    }
    return TN_OK;
}

tn_status ocl_compile(gpu_device* device, const gpu_launch* launch,
                      const gpu_pipeline** out_pipeline, tn_message* why) {
    const gpu_pipeline* pipeline = NULL;
    TN_TRY(hold_any_form((ocl_device*)device, launch, &pipeline, why));
    TN_TRY(check_fit(device, launch, &pipeline->program, why));
    *out_pipeline = pipeline;
    return TN_OK;
}

static void release_idle(ocl_adapter* adapter, uint32_t kept) {
    uint32_t idle = 0;
    for (gpu_pipeline** link = &adapter->pipelines; *link;) {
        gpu_pipeline* pipeline = *link;
        if (pipeline->holders || idle++ < kept) {
            link = &pipeline->next;
            continue;
        }
        *link = pipeline->next;
        ocl_program_release(&pipeline->program);
        pthread_mutex_destroy(&pipeline->lock);
        free(pipeline);
    }
}

void ocl_drop_holds(ocl_device* device) {
    const tn_host* host = device->base.base.host;
    pthread_mutex_lock(&device->adapter->lock);
    while (device->holds) {
        ocl_hold* hold = device->holds;
        device->holds = hold->next;
        hold->pipeline->holders--;
        host->release(host, hold);
    }
    release_idle(device->adapter, MOST_IDLE);
    pthread_mutex_unlock(&device->adapter->lock);
}

void ocl_release_pipelines(ocl_adapter* adapter) {
    release_idle(adapter, 0);
}
