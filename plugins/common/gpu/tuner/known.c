#include "tuner/known.h"

#include "dispatch.h"
#include "tuner/locals.h"
#include "tuner/rows.h"

/// The key of the row for all kernels.
#define ANY_KERNEL "*"

gpu_choice gpu_default_choice(const gpu_device* device, const gpu_job* job) {
    gpu_choice choice = {0};
    if (!job->op->chooser) return choice;
    const gpu_key key = gpu_op_key(job);
    if (gpu_row_choice(device, job, gpu_find_row(device, key.text), &choice)) return choice;
    return job->op->chooser->standard(device, job->node);
}

/// A group that a small extent has left short of `items` would need a pipeline of its own.
static void fill_group(const gpu_device* device, gpu_launch launch, uint32_t items,
                       uint32_t local[3]) {
    const uint32_t whole = 1U << (31 - __builtin_clz(items));
    if (local[0] * local[1] * local[2] == whole && device->family != GPU_CPU_VECTOR) return;
    gpu_shape_varying_group(device, whole, &launch);
    memcpy(local, launch.local, sizeof launch.local);
}

/// The row's `lws`, or its `items` spread over the launch's extent. Zeros mean the default.
static tn_status local_of(const gpu_device* device, const tn_kit_tuning_row* row,
                          const gpu_launch* launch, uint32_t out_local[3], tn_message* why) {
    int32_t items = 0;
    if (tn_kit_tuning_numbers(row, "items", 1, INT32_MAX, 1, &items)) {
        if ((uint32_t)items > device->limits.most_items) {
            return tn_decline(why, "the device cannot run groups of %d", items);
        }
        gpu_shape_group(device, launch, (uint32_t)items, GPU_ALONG_X, out_local);
        if (launch->varies) fill_group(device, *launch, (uint32_t)items, out_local);
    } else if (!gpu_row_local(row, out_local)) {
        return tn_decline(why, "it has neither lws=X,Y,Z nor items=N");
    }
    if (!(out_local[0] | out_local[1] | out_local[2]) || gpu_local_fits(device, out_local)) {
        return TN_OK;
    }
    const gpu_numbers_text sizes = gpu_describe_local(out_local);
    return tn_decline(why, "the device cannot run groups of %s", sizes.text);
}

/// Leaves the launch as it was, without a pipeline, if the row is missing or of no use.
static tn_status try_row(gpu_device* device, const char* key, gpu_launch* launch, tn_message* why) {
    if (launch->pipeline || launch->cooperative) return TN_OK;
    const tn_kit_tuning_row* row = gpu_find_row(device, key);
    if (!row) return TN_OK;
    gpu_launch changed = *launch;
    tn_status status = local_of(device, row, launch, changed.local, why);
    if (status == TN_OK && !changed.local[0]) return TN_OK;
    if (status == TN_OK) status = gpu_launch_compile(device, &changed, why);
    if (status == TN_OK) *launch = changed;
    return status == TN_UNSUPPORTED ? gpu_ignore_row(device, row, why->text, why) : status;
}

tn_status gpu_compile_default(gpu_device* device, gpu_launch* launch, tn_message* why) {
    TN_TRY(try_row(device, launch->kernel, launch, why));
    if (!launch->local[0]) TN_TRY(try_row(device, ANY_KERNEL, launch, why));
    return gpu_recipe_compile(&(gpu_recipe){device, .launches = launch, .launch_count = 1}, why);
}

/// A row for this very launch was measured at these sizes, and is worth a pipeline for them.
static tn_status try_own_row(gpu_device* device, gpu_launch* launch, tn_message* why) {
    if (launch->varies && device->tuner->user.count == 0) return TN_OK;
    const gpu_key key = gpu_launch_key(device, launch);
    gpu_launch fixed = *launch;
    fixed.varies = fixed.builds_nothing = false;
    TN_TRY(try_row(device, key.text, &fixed, why));
    if (fixed.pipeline) *launch = fixed;
    return TN_OK;
}

tn_status gpu_compile_known(gpu_recipe* recipe, tn_message* why) {
    for (uint32_t i = 0; i < recipe->launch_count; i++) {
        gpu_launch* launch = &recipe->launches[i];
        TN_TRY(try_own_row(recipe->device, launch, why));
        TN_TRY(gpu_compile_default(recipe->device, launch, why));
    }
    return TN_OK;
}

static tn_status build(gpu_device* device, const gpu_job* job, const gpu_choice* choice,
                       gpu_recipe* out_recipe, tn_message* why) {
    tn_status status = gpu_recipe_write(device, job, choice, NULL, out_recipe, why);
    if (status == TN_OK) status = gpu_compile_known(out_recipe, why);
    if (status != TN_OK) gpu_recipe_release(out_recipe);
    return status;
}

static tn_status build_row(gpu_device* device, const gpu_job* job, const tn_kit_tuning_row* row,
                           gpu_recipe* out_recipe, tn_message* why) {
    gpu_choice choice;
    if (gpu_row_choice(device, job, row, &choice)) {
        return build(device, job, &choice, out_recipe, why);
    }
    return tn_decline(why, "the device cannot run the node with its algorithm and tile");
}

tn_status gpu_known_recipe(gpu_device* device, const gpu_job* job, gpu_recipe* out_recipe,
                           tn_message* why) {
    const gpu_key key = job->op->chooser ? gpu_job_key(device, job) : (gpu_key){""};
    const tn_kit_tuning_row* row = job->op->chooser ? gpu_find_row(device, key.text) : NULL;
    if (row) {
        const tn_status status = build_row(device, job, row, out_recipe, why);
        if (status == TN_OK || status == TN_NO_MEMORY) return status;
        TN_TRY(gpu_ignore_row(device, row, why->text, why));
    }
    const gpu_choice choice = gpu_default_choice(device, job);
    return build(device, job, &choice, out_recipe, why);
}
