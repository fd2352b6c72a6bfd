/// Size tensors: small integer tensors whose elements are symbolic sizes, such as a shape. Nodes on
/// them fold to expressions. One that a run needs is supplied by the core, as an input is.
#ifndef TENON_CORE_SIZES_ELEMENTS_H
#define TENON_CORE_SIZES_ELEMENTS_H

#include "graph/dag.h"

/// A tensor with the type, which is i32 or i64, and the shape of `like`. It is a constant if all of
/// `sizes` are numbers. NULL on failure.
tn_value* tn_new_size_tensor(tn_dag* dag, const tn_tensor* like, const tn_size* sizes);

/// Element `index` of a constant of i32 or i64 that has its data.
static inline tn_size tn_size_element(const tn_tensor* tensor, int64_t index) {
    return tensor->dtype == TN_I32 ? ((const int32_t*)tensor->data)[index]
                                   : ((const int64_t*)tensor->data)[index];
}

/// Whether such a constant has a number that would be taken for a handle.
bool tn_has_false_handle(const tn_dag* dag, const tn_tensor* tensor);

/// Gives a model's input a symbol for each element, if it is a short tensor of i32 or i64 and
/// `data` is there. It stays an input.
void tn_symbolise_input(tn_dag* dag, uint32_t index, const void* data);

/// Makes a size tensor a constant, with guards. It does nothing to other values.
void tn_guard_elements(tn_dag* dag, tn_value* value);

/// The result of `vertex` as a size tensor or a constant; NULL if it has to run.
const tn_tensor* tn_fold_sizes(tn_dag* dag, const tn_vertex* vertex);

#endif
