/// Arithmetic and guards on sizes, and what a rewrite may ask about them.
#ifndef TENON_CORE_SIZES_ALGEBRA_H
#define TENON_CORE_SIZES_ALGEBRA_H

#include "graph/dag.h"

/// The builder's `size_op` and `guard`.
tn_size tn_build_size_op(tn_builder* builder, int32_t kind, tn_size a, tn_size b);
int64_t tn_build_guard(tn_builder* builder, tn_size size);

/// The power of two that a cache of this length is given room for.
tn_size tn_size_capacity(tn_dag* dag, tn_size length);

/// Computes a polynomial, an operation or a capacity from the values of earlier entries. False for
/// an overflow or a division by 0.
bool tn_compute_entry(const tn_size_table* table, tn_size_entry* entry);

// A rewrite is optional, so these guard only a yes. A no may be wrong for other inputs.

bool tn_sizes_match(tn_dag* dag, tn_size a, tn_size b);
bool tn_dims_match(tn_dag* dag, const tn_tensor* a, const tn_tensor* b);
bool tn_size_divides(tn_dag* dag, tn_size divisor, tn_size dividend, tn_size* out_quotient);

/// Whether the axes `first` to `end - 1` are the plain number 1.
static inline bool tn_axes_are_units(const tn_tensor* tensor, uint32_t first, uint32_t end) {
    while (first < end && tensor->dims[first] == 1) first++;
    return first >= end;
}

/// Whether an axis is the plain number 0.
static inline bool tn_is_always_empty(const tn_tensor* tensor) {
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        if (tensor->dims[axis] == 0) return true;
    }
    return false;
}

/// The number of elements now, with no guard. Nothing but speed may depend on it.
int64_t tn_count_now(const tn_dag* dag, const tn_tensor* tensor);

#endif
