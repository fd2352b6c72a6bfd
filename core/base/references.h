/// Counts the owners of an object that threads share.
#ifndef TENON_CORE_REFERENCES_H
#define TENON_CORE_REFERENCES_H

#include <stdatomic.h>
#include <stdbool.h>

typedef atomic_uint tn_references;

static inline void tn_reference_add(tn_references* references) {
    atomic_fetch_add_explicit(references, 1, memory_order_relaxed);
}

/// True when that was the last owner.
static inline bool tn_reference_drop(tn_references* references) {
    return atomic_fetch_sub_explicit(references, 1, memory_order_acq_rel) == 1;
}

#endif
