/// Variants of a case, and graphs that hold several of them.
#ifndef TENON_CONFORMANCE_CONTRACT_VARIANT_H
#define TENON_CONFORMANCE_CONTRACT_VARIANT_H

#include "draft.h"

/// A copy of `d` to be changed. It borrows `d`, and the caller destroys it. Its nodes name their
/// operands by id, so one with other types or nodes is run only as a part of a merged graph.
draft* variant_of(const draft* d);

typedef enum reordering {
    ALL_ELEMENTS,
    LATE_ELEMENTS,  ///< A few near the end, which a key made from a prefix or a sum does not see.
} reordering;

/// Gives tensor `id` other data by reversing or negating elements, which keeps each value in its
/// domain. False if that changed nothing.
bool variant_reorder(draft* variant, uint32_t id, reordering which);

/// A graph that is put together from variants of one case.
typedef struct merger {
    draft* graph;  ///< The caller destroys it.
    const draft* original;
    const tn_tensor* shared[DRAFT_MAX_TENSORS];  ///< By id: the original's operands in `graph`.
} merger;

merger merger_begin(const draft* original);

/// Whether there is room for `variant`, and for `spare` more tensors and nodes.
bool merger_has_room(const merger* self, const draft* variant, uint32_t spare);

/// The graph's input or constant for operand `id` of `variant`. Those that are as in the original
/// are shared.
const tn_tensor* merger_operand(merger* self, const draft* variant, uint32_t id);

/// Adds the nodes of `variant`. `tensors` has, by id, the graph's tensor for each operand that the
/// caller chooses, and gets the rest.
void merger_add_nodes(merger* self, const draft* variant, const tn_tensor** tensors);

/// Adds its nodes and its outputs.
void merger_add(merger* self, const draft* variant);

#endif
