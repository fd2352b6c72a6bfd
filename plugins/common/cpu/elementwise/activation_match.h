/// Recognises activations that an exporter wrote out as arithmetic: both GELUs, swish and hard
/// swish, however their products and sums are ordered.
#ifndef TENON_CPU_ACTIVATION_MATCH_H
#define TENON_CPU_ACTIVATION_MATCH_H

#include "match.h"

typedef struct cpu_activation_match {
    int32_t kind;        ///< A TN_ACTIVATION_ kind that has no parameters.
    uint64_t nodes;      ///< Bit i is set if node i is part of it.
    const tn_tensor* y;  ///< Its result. Nothing else needs the tensors between x and y.
} cpu_activation_match;

/// Looks for an activation of the f32 tensor `x` among the first 64 `nodes`, which are in an order
/// in which they can run.
bool cpu_find_activation(const tn_node* const* nodes, size_t count, const tn_tensor* x,
                         cpu_activation_match* out_found);

/// Takes the nodes of such an activation into the group, if nothing else needs `x` either. Returns
/// its result and sets `*out_kind`; or returns NULL, with no change.
const tn_tensor* cpu_match_activation(cpu_match* match, const tn_tensor* x, int32_t* out_kind);

#endif
