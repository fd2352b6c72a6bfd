/// One batch of products, as the launches of the kernels that "kernels/product.h" describes.
#ifndef TENON_GPU_DENSE_PRODUCT_H
#define TENON_GPU_DENSE_PRODUCT_H

#include "algorithms.h"

/// The most terms of one work-item. A term costs at most seven of GPU_MOST_ITERATIONS, where a
/// driver unrolls only what it is told to.
#define DENSE_MOST_TERMS 8192

typedef struct dense_product {
    struct product_parameters sizes;
    int32_t form;
    int64_t count;  ///< Products, times their phases.
    tn_dtype input_type;
    tn_dtype weight_type;
    /// Its weights are no constant and its sizes change, so these may be any number next time.
    bool terms_vary;
    bool columns_vary;
    gpu_view inputs;
    gpu_view weights;
    gpu_view side;    ///< IN2.
    gpu_view result;  ///< For plain f32 sums. Nowhere: the job's own result, through the epilogue.
} dense_product;

/// Products to be tiled.
typedef struct dense_extents {
    double count;
    double rows;
    double columns;
    double terms;
} dense_extents;

static inline dense_extents dense_extents_of(const dense_layer* layer) {
    return (dense_extents){(double)layer->batches * layer->phases, layer->sizes.rows,
                           layer->sizes.columns, layer->sizes.terms};
}

/// Whether the device has vectors of `lanes`.
bool dense_has_lanes(const gpu_device* device, int32_t lanes);

/// Whether gemm, or with a `stage` shared_gemm, can run the tile. Its `cut` is not looked at.
bool dense_tile_runs(const gpu_device* device, dense_tile tile);

/// Whether each sum of the layer can be cut into `splits` parts, and needs no more.
bool dense_can_split(const gpu_device* device, const dense_layer* layer, int32_t splits);

/// The layer's product with its inputs as they lie, and its bias or table. Weights are left to do.
dense_product dense_product_of(gpu_recipe* recipe, const dense_layer* layer, dense_tile tile);

/// Adds a launch with what all the kernels take, and no result yet.
gpu_launch* dense_add_kernel(gpu_recipe* recipe, const char* kernel, const dense_product* product,
                             dense_tile tile, int64_t x, int64_t y);

/// Binds the result of that launch, and adds the one that sums a split product.
void dense_add_result(gpu_recipe* recipe, const dense_product* product, gpu_launch* launch);

/// Adds gemm or shared_gemm, with the result.
void dense_add_product(gpu_recipe* recipe, const dense_product* product, dense_tile tile);

/// Their time, in that of one multiply-add at the whole device's rate.
double dense_product_cost(const gpu_device* device, dense_tile tile, dense_extents size);

#endif
