/// Products whose groups stage their operands in shared memory: the kernel shared_gemm.
#ifndef TENON_GPU_DENSE_SHARED_H
#define TENON_GPU_DENSE_SHARED_H

#include "product.h"

/// Whether the device can run the tile, whose work-item's part has been checked.
bool dense_can_stage(const gpu_device* device, dense_tile tile);

/// Adds the launch, with `x` work-items along the columns and no result yet.
gpu_launch* dense_add_staged(gpu_recipe* recipe, const dense_product* product, dense_tile tile,
                             int64_t x);

/// As `dense_product_cost`, with the launch.
double dense_staged_cost(const gpu_device* device, dense_tile tile, dense_extents size);

#endif
