#include "language.h"
#include "ops/sizes.h"
#include "ops/units.h"
// After "launch.h", which says what a constant is.
#include "kernels/cache_update.h"

void gpu_write_cache_update(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* cache = node->inputs[0];
    const tn_tensor* rows = node->inputs[1];
    const tn_tensor* starts = node->inputs[2];
    const uint32_t axis = (uint32_t)node->along->axis;
    gpu_write_copy(recipe, node);
    for (uint32_t i = 0; i < recipe->launch_count; i++) recipe->launches[i].only_copies = true;

    const int64_t runs = tn_dims_product(cache, 0, axis);
    const int64_t row_bytes =
        tn_dims_product(cache, axis + 1, cache->rank) * (int64_t)tn_dtype_size(cache->dtype);
    const int64_t unit = gpu_unit_of(recipe, row_bytes);
    const struct cache_update_parameters p = {(int)cache->dims[axis], (int)(row_bytes / unit),
                                              (int)rows->dims[axis], (int)(runs / starts->dims[0])};
    // The starts are checked even if there are no rows.
    const int64_t width = gpu_max((int64_t)p.count * p.row, 1);
    gpu_launch* launch = gpu_add_unit_launch(recipe, "cache_update", unit, p.row, width, runs, 1);
    launch->slots[IN0] = gpu_operand(recipe, rows);
    launch->slots[IN1] = gpu_operand(recipe, starts);
    launch->slots[OUT0] = gpu_operand(recipe, node->outputs[0]);
    launch->slots[OUT1] = gpu_fault_flag();
    GPU_SET_PARAMETERS(launch, p);
}
