/// Arithmetic on sizes, for a source that sets `takes_symbols`. Since ABI 1.1.
///
/// Such a source builds one graph for many shapes. A size that varies is a handle: an implausible
/// negative number that stands for an expression over the inputs' sizes. A handle may be copied,
/// and two equal handles are equal sizes. Anything else goes through these functions, which also
/// take plain numbers. Those that return a number or a truth record a guard: the graph is used only
/// while the answer stays the same, and is built again otherwise.
///
/// A handle may stand in the `dims` of a tensor that is not constant, and in these fields:
///
/// | descriptor | fields |
/// | --- | --- |
/// | `tn_shape_desc`, `tn_random_desc` | `dims` |
/// | `tn_slice_desc` | `begin`, `step`, `size` |
/// | `tn_pad_desc` | `before`, `after` |
/// | `tn_conv_desc` | `pad_before`, `pad_after` |
/// | `tn_pool_desc` | `window`, `strides`, `pad_before`, `pad_after`, `overhang` |
/// | `tn_batch_space_desc` | `before`, `after` |
/// | `tn_resize_desc` | `size` |
/// | `tn_attention_desc` | `causal_offset` |
/// | `tn_top_k_desc` | `k` |
/// | `tn_one_hot_desc` | `depth` |
/// | `tn_suppression_desc` | `max_per_class` |
///
/// `tn_tensor_count` and `tn_dims_product` are wrong for a tensor with a handle. If a graph with
/// handles fails, it is built again with numbers alone, and any error is reported from there.
#ifndef TENON_SIZES_H
#define TENON_SIZES_H

#include <tenon/builder.h>

/// Handles are `TN_FIRST_HANDLE` and every `TN_HANDLE_STEP` from there to -2^30. So one fits a
/// field of 32 bits, and careless arithmetic on it gives an error instead of another handle.
#define TN_FIRST_HANDLE (INT32_MIN + 613)
#define TN_HANDLE_STEP 1021

static inline bool tn_is_symbolic(tn_size size) {
    return size >= TN_FIRST_HANDLE && size < INT32_MIN / 2 &&
           (size - TN_FIRST_HANDLE) % TN_HANDLE_STEP == 0;
}

static inline bool tn_has_symbolic_shape(const tn_tensor* tensor) {
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        if (tn_is_symbolic(tensor->dims[axis])) return true;
    }
    return false;
}

static inline tn_size tn_size_sum(tn_builder* builder, tn_size a, tn_size b) {
    return builder->size_op(builder, TN_SIZE_ADD, a, b);
}

static inline tn_size tn_size_difference(tn_builder* builder, tn_size a, tn_size b) {
    return builder->size_op(builder, TN_SIZE_SUB, a, b);
}

static inline tn_size tn_size_product(tn_builder* builder, tn_size a, tn_size b) {
    return builder->size_op(builder, TN_SIZE_MUL, a, b);
}

/// Rounds down.
static inline tn_size tn_size_quotient(tn_builder* builder, tn_size a, tn_size b) {
    return builder->size_op(builder, TN_SIZE_FLOOR_DIV, a, b);
}

/// Rounds up, for a positive `b`.
static inline tn_size tn_size_quotient_up(tn_builder* builder, tn_size a, tn_size b) {
    const tn_size last = tn_size_difference(builder, b, 1);
    return tn_size_quotient(builder, tn_size_sum(builder, a, last), b);
}

/// It has the sign of `b`.
static inline tn_size tn_size_remainder(tn_builder* builder, tn_size a, tn_size b) {
    const tn_size whole = tn_size_product(builder, tn_size_quotient(builder, a, b), b);
    return tn_size_difference(builder, a, whole);
}

/// Against a number, this and `tn_size_max` record a guard on which of the two is taken.
static inline tn_size tn_size_min(tn_builder* builder, tn_size a, tn_size b) {
    return builder->size_op(builder, TN_SIZE_MIN, a, b);
}

static inline tn_size tn_size_max(tn_builder* builder, tn_size a, tn_size b) {
    return builder->size_op(builder, TN_SIZE_MAX, a, b);
}

/// The product of the dimensions `first` to `end - 1`.
static inline tn_size tn_size_of_axes(tn_builder* builder, const tn_tensor* tensor, uint32_t first,
                                      uint32_t end) {
    tn_size product = 1;
    for (uint32_t axis = first; axis < end; axis++) {
        product = tn_size_product(builder, product, tensor->dims[axis]);
    }
    return product;
}

/// The number of elements.
static inline tn_size tn_size_of(tn_builder* builder, const tn_tensor* tensor) {
    return tn_size_of_axes(builder, tensor, 0, tensor->rank);
}

/// With a guard.
static inline bool tn_size_equals(tn_builder* builder, tn_size a, tn_size b) {
    return builder->guard(builder, builder->size_op(builder, TN_SIZE_EQUAL, a, b)) != 0;
}

/// With a guard.
static inline bool tn_size_is_less(tn_builder* builder, tn_size a, tn_size b) {
    return builder->guard(builder, builder->size_op(builder, TN_SIZE_LESS, a, b)) != 0;
}

/// With guards.
static inline bool tn_shapes_equal(tn_builder* builder, const tn_tensor* a, const tn_tensor* b) {
    if (a->rank != b->rank) return false;
    for (uint32_t axis = 0; axis < a->rank; axis++) {
        if (!tn_size_equals(builder, a->dims[axis], b->dims[axis])) return false;
    }
    return true;
}

#endif
