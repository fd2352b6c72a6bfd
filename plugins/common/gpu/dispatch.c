#include "dispatch.h"

#include "queue.h"

/// Spreads `items`, a power of two, over the axes so that few work-items fall outside the extent.
/// Sizes go in powers of four, as each is compiled separately.
static void spread(const gpu_device* device, uint32_t items, gpu_launch* launch) {
    for (int axis = 0; axis < 3; axis++) {
        const int64_t extent = launch->arguments.extent[axis];
        uint32_t size = 1;
        while (4 * size <= items && 4 * size <= device->limits.most_local[axis] &&
               3 * gpu_steps(extent, 4 * size) * 4 * size <= 4 * extent) {
            size *= 4;
        }
        launch->local[axis] = size;
        items /= size;
    }
    // What is left goes to the longest axis: a real GPU gains nothing from a smaller group.
    if (device->family == GPU_CPU_VECTOR) return;
    int longest = 0;
    for (int axis = 1; axis < 3; axis++) {
        if (launch->arguments.extent[axis] / launch->local[axis] >
            launch->arguments.extent[longest] / launch->local[longest]) {
            longest = axis;
        }
    }
    if (launch->local[longest] * items <= device->limits.most_local[longest]) {
        launch->local[longest] *= items;
    }
}

void gpu_shape_varying_group(const gpu_device* device, uint32_t items, gpu_launch* launch) {
    spread(device, items, launch);
    if (device->family != GPU_CPU_VECTOR) return;
    // PoCL compiles a kernel again for each shape of group. This one suits rows and planes alike.
    static const uint32_t steady[3] = {8, 2, 1};
    if (items >= 16 && gpu_local_fits(device, steady)) memcpy(launch->local, steady, sizeof steady);
}

static uint32_t usual_items(const gpu_device* device, const gpu_launch* launch) {
    // A group is a loop on one core there, and all cores need some.
    if (device->family == GPU_CPU_VECTOR) {
        return !launch->varies && gpu_launch_items(launch) < 2048 ? 1 : 64;
    }
    uint32_t items = 64;
    while (items > device->limits.most_items) items /= 4;
    return items;
}

/// Groups are whole, and a kernel's positions are `int`: one that wrapped would pass for inside.
static bool positions_fit(const gpu_launch* launch) {
    for (int axis = 0; axis < 3; axis++) {
        const int64_t last = launch->arguments.extent[axis] - 1;
        if (last + launch->local[axis] - 1 > INT32_MAX) return false;
    }
    return true;
}

tn_status gpu_launch_compile(gpu_device* device, gpu_launch* launch, tn_message* why) {
    launch->features &= device->features;
    if (gpu_local_fits(device, launch->local) && positions_fit(launch)) {
        return device->api->compile(device, launch, &launch->pipeline, why);
    }
    if (launch->cooperative) {
        return tn_decline(why, "%s needs groups of %ux%ux%u, which the device cannot run",
                          launch->kernel, launch->local[0], launch->local[1], launch->local[2]);
    }
    // A kernel that needs many registers runs only in smaller groups.
    tn_status status = TN_UNSUPPORTED;
    for (uint32_t items = usual_items(device, launch); items && status == TN_UNSUPPORTED;
         items /= 4) {
        (launch->varies ? gpu_shape_varying_group : spread)(device, items, launch);
        status = device->api->compile(device, launch, &launch->pipeline, why);
    }
    return status;
}

tn_status gpu_recipe_compile(gpu_recipe* recipe, tn_message* why) {
    for (uint32_t i = 0; i < recipe->launch_count; i++) {
        gpu_launch* launch = &recipe->launches[i];
        if (launch->pipeline) continue;
        const bool was_suggested = launch->local[0] && !launch->cooperative;
        tn_status status = gpu_launch_compile(recipe->device, launch, why);
        if (status == TN_UNSUPPORTED && was_suggested) {
            launch->local[0] = 0;
            status = gpu_launch_compile(recipe->device, launch, why);
        }
        TN_TRY(status);
    }
    return TN_OK;
}

static gpu_range range_of(const gpu_view* view, const tn_execution* execution) {
    const tn_binding* binding = NULL;
    if (view->place == GPU_NOWHERE || view->bytes == 0) return (gpu_range){NULL};
    if (view->place == GPU_INPUT) binding = execution->inputs[view->index];
    if (view->place == GPU_OUTPUT) binding = execution->outputs[view->index];
    if (view->place == GPU_SCRATCH) binding = execution->scratch;
    if (!binding) return (gpu_range){view->buffer, view->offset, view->bytes};
    return (gpu_range){binding->buffer, binding->offset + view->offset, view->bytes};
}

tn_status gpu_launch_enqueue(const gpu_launch* launch, const tn_execution* execution,
                             tn_message* why) {
    tn_queue* queue = execution->queue;
    gpu_range ranges[GPU_SLOTS];
    for (int slot = 0; slot < GPU_SLOTS; slot++) {
        if (launch->slots[slot].place == GPU_FAULT) {
            TN_TRY(gpu_queue_fault_flag(queue, &ranges[slot], why));
        } else {
            ranges[slot] = range_of(&launch->slots[slot], execution);
        }
    }
    if (launch->only_copies && ranges[IN0].buffer == ranges[OUT0].buffer &&
        ranges[IN0].offset == ranges[OUT0].offset) {
        return TN_OK;
    }
    return queue->device->api->dispatch(queue->stream, launch, ranges, why);
}

tn_status gpu_recipe_enqueue(const gpu_recipe* recipe, const tn_execution* execution,
                             tn_message* why) {
    for (uint32_t i = 0; i < recipe->launch_count; i++) {
        TN_TRY(gpu_launch_enqueue(&recipe->launches[i], execution, why));
    }
    return TN_OK;
}
