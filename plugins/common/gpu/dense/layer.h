/// A float matrix product or convolution, seen as a batch of products of rows and weights.
#ifndef TENON_GPU_DENSE_LAYER_H
#define TENON_GPU_DENSE_LAYER_H

#include "kernels/product.h"
#include "op.h"
#include "ops/sizes.h"

typedef struct dense_layer {
    const tn_node* node;
    const tn_tensor* x;
    const tn_tensor* weights;
    const tn_tensor* bias;  ///< May be NULL.
    int32_t form;           ///< A ROWS_OF_ value.
    /// With the inputs as they lie, and nothing yet of splits, tiles or the bias.
    struct product_parameters sizes;
    int32_t taps_y;
    int32_t phases;
    int32_t batches;        ///< Groups, or the matrices of the result.
    int32_t input_batches;  ///< Fewer than `batches` where they are broadcast.
    int32_t weight_batches;
    bool weights_by_column;  ///< They are [columns, terms], not [terms, columns].
    bool varies;             ///< Its sizes change, and the layout of its weights must not.
} dense_layer;

/// Declines types other than f32 and f16, and windows whose coordinates would overflow.
tn_status dense_check_node(const gpu_device* device, const tn_node* node, tn_message* why);

/// For a node that has passed that check, and whose output is not empty.
dense_layer dense_layer_of(const tn_node* node);

/// For a layer that broadcasts: each product's index among the inputs, and among the weights.
gpu_view dense_broadcast_table(gpu_recipe* recipe, const dense_layer* layer);

/// Whether one slot reaches `count` elements. Sizes are multiplied as reals, which cannot overflow.
static inline bool dense_fits(const gpu_device* device, double count, tn_dtype type) {
    return count * (double)tn_dtype_size(type) <= (double)gpu_most_bytes(device);
}

#endif
