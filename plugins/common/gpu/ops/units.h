/// The widths in which kernels go through memory.
#ifndef TENON_GPU_OPS_UNITS_H
#define TENON_GPU_OPS_UNITS_H

#include "kernels/units.h"
#include "recipe.h"

/// The lanes for rows of `width` elements. Narrow rows would waste most of a wide vector, which is
/// worth another compilation once the tensor's `count` is large.
static inline uint32_t gpu_row_lanes(const gpu_recipe* recipe, int64_t width, int64_t count) {
    const uint32_t lanes = gpu_stream_lanes(recipe->device);
    if (gpu_is_general(recipe)) return lanes;
    return width < lanes && (width <= 4 || width % 4 == 0) && count >= 4096 ? 4 : lanes;
}

/// The widest unit, in bytes, for sizes and offsets whose bitwise or is `bytes`. Of sizes that
/// vary, it is known only that they are whole elements of the job's result.
static inline int64_t gpu_unit_of(const gpu_recipe* recipe, int64_t bytes) {
    const tn_dtype type = recipe->job->node->outputs[0]->dtype;
    if (gpu_is_general(recipe)) bytes |= (int64_t)tn_dtype_size(type);
    return bytes & 1 ? 1 : bytes & 2 ? 2 : 4;
}

/// Appends a launch that uses "units.inc", with a work-item for each vector in a row of `width`
/// units. `offsets` is the bitwise or of all else, in units, that a run's start depends on; it is 1
/// if runs are not dense.
gpu_launch* gpu_add_unit_launch(gpu_recipe* recipe, const char* kernel, int64_t unit,
                                int64_t offsets, int64_t width, int64_t y, int64_t z);

#endif
