/// Nodes that only copy. Neither the caller's buffers nor constants are written over, or laid into
/// other tensors, so a node gets such memory only between copies.
#ifndef TENON_CONFORMANCE_COPIES_H
#define TENON_CONFORMANCE_COPIES_H

#include "draft.h"

enum { BY_REVERSAL, BY_CLAMP, BY_PADDING, BY_MAXIMUM, BY_ADDITION, BY_PRODUCT, WAY_COUNT };

/// How many of those suit `x`. Arithmetic on types other than floats may round.
static inline int count_ways_to_copy(const tn_tensor* x) {
    return tn_dtype_is_float(x->dtype) ? WAY_COUNT : BY_MAXIMUM;
}

const tn_tensor* copy_by(draft* graph, const tn_tensor* x, int way);

/// Puts a copy behind the inputs of a finished draft and before its outputs, while there is room.
void draft_enclose(draft* d);

#endif
