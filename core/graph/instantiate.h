/// A copy of a graph with numbers for its sizes, which is what backends are shown.
#ifndef TENON_CORE_INSTANTIATE_H
#define TENON_CORE_INSTANTIATE_H

#include "graph/dag.h"
#include "ops/size_fields.h"

/// A place in the copy that holds a symbolic size.
typedef struct tn_size_use {
    tn_size_field field;
    const tn_size_entry* entry;
    int64_t value;  ///< What the field has.
    bool is_dimension;
} tn_size_use;

/// All such places, in memory of the graph's heap that the caller releases.
typedef struct tn_size_uses {
    tn_size_use* items;
    size_t count;
    size_t capacity;
} tn_size_uses;

/// Fills `dag`, which is zeroed, with what is in use of `source`, at the sizes that it was last
/// evaluated for. The copy borrows the names, descriptors and constants' data. With
/// `folds_sizes`, what depends only on shapes becomes constant, so the sizes cannot change again.
void tn_dag_instantiate(tn_dag* dag, const tn_dag* source, bool folds_sizes,
                        tn_size_uses* out_uses);

/// A vertex like `vertex` that has only numbers and is connected to nothing, to ask backends about.
/// NULL on failure.
tn_vertex* tn_vertex_with_numbers(tn_dag* dag, tn_vertex* vertex);

#endif
