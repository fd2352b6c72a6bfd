/// What convolutions and matrix products share: sums of products of inputs and weights.
#ifndef TENON_REF_PRODUCT_H
#define TENON_REF_PRODUCT_H

#include "kernels.h"

/// An accumulator. A product on floats uses the first member, and one on integers the second.
typedef struct ref_sum {
    double real;
    int64_t integer;
} ref_sum;

/// The operands of such a node. Its first two inputs are widened to one type, less their zero
/// points, so that the inner loop is a plain dot product.
typedef struct ref_product {
    const tn_node* node;
    const tn_execution* execution;
    tn_dtype dtype;  ///< Of the factors: f32, f64, i32 or i64.
    const void* factors[2];
    const tn_fixed_multiplier* multipliers;  ///< The node's, in fixed point.
    ref_view bias;
    ref_view y;
} ref_product;

/// `transposed` says, for each factor, whether its last two axes are to be swapped.
size_t ref_product_scratch(const tn_node* node, const bool transposed[2]);
ref_product ref_product_prepare(const tn_node* node, const tn_execution* execution,
                                const bool transposed[2]);

/// Adds the dot product of `length` elements of each factor, from offsets `x` and `w`, to `sum`.
void ref_product_add(const ref_product* product, int64_t x, int64_t w, int64_t length,
                     ref_sum* sum);

/// Adds the bias of output `channel`, and stores the result as element `i` of y.
void ref_product_store(const ref_product* product, int64_t i, int64_t channel, ref_sum sum);

/// Calls `task` with `user` for each of `items`, on several threads if the product has enough
/// `multiplications` to be worth it. Tasks return early once the run is cancelled.
tn_status ref_product_run(const ref_product* product, int64_t items, double multiplications,
                          tn_task* task, void* user, tn_message* why);

#endif
