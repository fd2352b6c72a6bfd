#include "recipe.h"

#include <math.h>

#include "shared_tables.h"

void gpu_recipe_fail(gpu_recipe* recipe, tn_status status, const char* format, ...) {
    if (recipe->status != TN_OK) return;
    recipe->status = status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(recipe->why->text, sizeof recipe->why->text, format, arguments);
    va_end(arguments);
}

void gpu_recipe_name(gpu_recipe* recipe, const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(recipe->name, sizeof recipe->name, format, arguments);
    va_end(arguments);
}

void* gpu_recipe_allocate(gpu_recipe* recipe, size_t bytes) {
    if (recipe->status != TN_OK) return NULL;
    const tn_host* host = recipe->device->base.host;
    void* memory = host->allocate(host, bytes);
    if (!memory) gpu_recipe_fail(recipe, TN_NO_MEMORY, "out of memory");
    return memory;
}

static bool make_room(gpu_recipe* recipe) {
    if (recipe->launch_count < recipe->launch_capacity) return recipe->status == TN_OK;
    const uint32_t capacity = recipe->launch_capacity ? 2 * recipe->launch_capacity : 1;
    gpu_launch* launches = gpu_recipe_allocate(recipe, capacity * sizeof *launches);
    if (!launches) return false;
    if (recipe->launches) {
        memcpy(launches, recipe->launches, recipe->launch_count * sizeof *launches);
    }
    const tn_host* host = recipe->device->base.host;
    host->release(host, recipe->launches);
    recipe->launches = launches;
    recipe->launch_capacity = capacity;
    return true;
}

gpu_launch* gpu_add_launch(gpu_recipe* recipe, const char* kernel, int64_t x, int64_t y,
                           int64_t z) {
    if (x > INT32_MAX || y > INT32_MAX || z > INT32_MAX) {
        gpu_recipe_fail(recipe, TN_DEVICE_ERROR, "%s needs too many work-items", kernel);
    }
    const bool is_kept = x > 0 && y > 0 && z > 0 && make_room(recipe);
    gpu_launch* launch = is_kept ? &recipe->launches[recipe->launch_count++] : recipe->spare;
    *launch = (gpu_launch){
        .kernel = kernel,
        .arguments = {.extent = {(int32_t)x, (int32_t)y, (int32_t)z},
                      .clamp = {-INFINITY, INFINITY}},
        .width = 4,
        .varies = recipe->job->fit != GPU_FIXED,
    };
    return launch;
}

gpu_view gpu_operand(gpu_recipe* recipe, const tn_tensor* tensor) {
    if (!tensor) return (gpu_view){GPU_NOWHERE};
    for (size_t i = 0; i < TN_COUNT(recipe->inner); i++) {
        if (tensor == recipe->inner[i]) return recipe->inner_views[i];
    }
    if (gpu_joined_of(recipe->job, tensor)) return gpu_constant_copy(recipe, tensor);
    const tn_graph* graph = recipe->job->graph;
    const size_t bytes = tn_tensor_bytes(tensor);
    // Operands are mostly asked for in order, and a concatenation may have thousands.
    const uint32_t count = graph->input_count + graph->output_count;
    for (uint32_t tried = 0; tried < count; tried++) {
        const uint32_t i = (recipe->last_operand + tried) % count;
        const bool is_input = i < graph->input_count;
        const uint32_t index = is_input ? i : i - graph->input_count;
        if ((is_input ? graph->inputs : graph->outputs)[index] != tensor) continue;
        if (is_input) recipe->last_operand = i;
        if (is_input && index < 64 && recipe->job->unbound_inputs >> index & 1) {
            return gpu_constant_copy(recipe, tensor);
        }
        return (gpu_view){is_input ? GPU_INPUT : GPU_OUTPUT, index, .bytes = bytes};
    }
    gpu_recipe_fail(recipe, TN_DEVICE_ERROR, "a kernel wants a tensor that is fused away");
    return (gpu_view){GPU_NOWHERE};
}

bool gpu_recipe_can_reach(gpu_recipe* recipe, size_t bytes) {
    if (bytes > gpu_most_bytes(recipe->device)) {
        gpu_recipe_fail(recipe, TN_DEVICE_ERROR,
                        "it needs %zu bytes in one piece; a kernel reaches %zu on this device",
                        bytes, gpu_most_bytes(recipe->device));
    }
    return recipe->status == TN_OK;
}

gpu_view gpu_scratch(gpu_recipe* recipe, size_t bytes) {
    if (!gpu_recipe_can_reach(recipe, bytes)) return (gpu_view){GPU_NOWHERE};
    const gpu_view view = {GPU_SCRATCH, .offset = recipe->scratch_bytes, .bytes = bytes};
    recipe->scratch_bytes += gpu_whole_blocks(bytes);
    return view;
}

void gpu_recipe_release(gpu_recipe* recipe) {
    gpu_drop_tables(recipe);
    if (!recipe->launches) return;
    const tn_host* host = recipe->device->base.host;
    host->release(host, recipe->launches);
    recipe->launches = NULL;
    recipe->launch_count = 0;
}
