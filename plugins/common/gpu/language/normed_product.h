/// An RMS norm with the block-quantized product that reads it, or with both products of a gated
/// unit: `chain(gate) * other`. For one row, as when a token is decoded, all that is one dispatch.
#ifndef TENON_GPU_LANGUAGE_NORMED_PRODUCT_H
#define TENON_GPU_LANGUAGE_NORMED_PRODUCT_H

#include "op.h"

/// Joins such norms to the groups of their products, once those have their chains.
void gpu_group_normed_products(const gpu_device* device, const tn_graph* partition,
                               int32_t* groups);

/// Whether `group` is such a group. If so, `*out_job` is its job, and refers to `*out_chain`.
bool gpu_describe_normed_product(const tn_graph* group, gpu_job* out_job, gpu_chain* out_chain);

// blocks.c
/// Adds the one launch, unless the sizes do not suit it. The job's node is the product, and its
/// chain stops before the multiplication by `other`, which may be NULL.
bool gpu_add_normed_gemv(gpu_recipe* recipe, const tn_node* norm, const tn_node* other);

/// Whether two products have constant weights of one form and size, and no bias.
bool gpu_blocks_are_alike(const tn_node* a, const tn_node* b);

#endif
