/// Whether a graph holds for a set of inputs, and what its sizes are then.
#ifndef TENON_CORE_SIZES_EVALUATION_H
#define TENON_CORE_SIZES_EVALUATION_H

#include "graph/dag.h"

/// Only the inputs of a routine's graphs can differ in these.
static inline bool tn_has_type_and_rank(const tn_tensor* input, const tn_tensor* given) {
    return input->dtype == given->dtype && input->rank == given->rank &&
           input->scale == given->scale && input->zero_point == given->zero_point;
}

/// Whether `given` has the data of `input`, if the graph holds only for that. The shapes are equal.
bool tn_has_guarded_data(const tn_tensor* input, const tn_tensor* given);

/// Reads a symbol or an element from `inputs`. False if an input lacks that element.
bool tn_read_symbol(const tn_size_entry* symbol, const tn_tensor* inputs, int64_t* out_value);

/// Gives every entry of the graph's table its value for `inputs`. False if the graph does not hold
/// for them; `*out_origin` is then the node whose guard failed, or NULL where none is to blame.
bool tn_evaluate_sizes(tn_dag* dag, const tn_tensor* inputs, const char** out_origin);

#endif
