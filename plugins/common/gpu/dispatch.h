/// Compiling and enqueueing a recipe's launches.
#ifndef TENON_GPU_DISPATCH_H
#define TENON_GPU_DISPATCH_H

#include "recipe.h"

/// Compiles one launch for its local size. If it has none, or one past the device's limits, it gets
/// the default. Declines a size that the compiled kernel cannot run.
tn_status gpu_launch_compile(gpu_device* device, gpu_launch* launch, tn_message* why);

/// Gives a launch that varies a local size of about `items`, whose pipeline serves every extent.
void gpu_shape_varying_group(const gpu_device* device, uint32_t items, gpu_launch* launch);

/// Compiles every launch that has no pipeline yet.
tn_status gpu_recipe_compile(gpu_recipe* recipe, tn_message* why);

/// Enqueues one launch, on the queue, operands and scratch of `execution`.
tn_status gpu_launch_enqueue(const gpu_launch* launch, const tn_execution* execution,
                             tn_message* why);
tn_status gpu_recipe_enqueue(const gpu_recipe* recipe, const tn_execution* execution,
                             tn_message* why);

#endif
