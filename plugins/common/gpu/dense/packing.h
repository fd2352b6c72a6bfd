/// Weights and biases in the layouts that the product kernels read.
#ifndef TENON_GPU_DENSE_PACKING_H
#define TENON_GPU_DENSE_PACKING_H

#include "algorithms.h"
#include "kernels/pack_weights.h"

/// All of it is the tag of a derivation.
typedef struct dense_packing {
    struct pack_weights_parameters sizes;
    int32_t batches;
    tn_dtype type;  ///< What is stored.
} dense_packing;

/// f16 for f16 weights, and for f32 ones if the user allows it.
tn_dtype dense_packed_type(const gpu_device* device, const dense_layer* layer);

/// The layer's weights in the tile's panels, with zeros up to `terms`.
dense_packing dense_packing_of(const gpu_device* device, const dense_layer* layer, dense_tile tile,
                               int32_t terms);

/// Its elements.
double dense_packed_count(const dense_packing* packing);

/// Adds the launch that packs `source` into `result`.
void dense_add_packing(gpu_recipe* recipe, const dense_packing* packing, const tn_tensor* source,
                       gpu_view result);

/// `source`, packed once if it is a constant, and otherwise in each run. It is stored as
/// `out_type`, which is f16 also where that changes no value.
gpu_view dense_pack(gpu_recipe* recipe, const dense_packing* packing, const tn_tensor* source,
                    tn_dtype* out_type);

/// f32, with each group's part at a multiple of every vector's lanes.
typedef struct dense_bias {
    gpu_view view;
    int32_t stride;    ///< From group to group; 0 for a layer without a bias.
    int32_t zeros_at;  ///< The index of the zeros that were asked for.
} dense_bias;

dense_bias dense_bias_of(gpu_recipe* recipe, const dense_layer* layer, int32_t zeros);

#endif
