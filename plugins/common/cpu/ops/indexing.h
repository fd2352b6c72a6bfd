/// Indices are data, so each is checked before it is used. A negative one counts from the end.
#ifndef TENON_CPU_OPS_INDEXING_H
#define TENON_CPU_OPS_INDEXING_H

#include "device.h"

/// Fails unless each of the tensor's indices, which are at `data`, is inside an axis of `size`.
tn_status cpu_check_indices(const tn_tensor* indices, const void* data, size_t size,
                            tn_message* why);

static inline size_t cpu_from_start(int64_t index, size_t size) {
    return index < 0 ? (size_t)index + size : (size_t)index;
}

#endif
