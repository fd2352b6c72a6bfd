/// Caches of keys and values on host memory, of which only the first rows count.
#ifndef TENON_SCALAR_CACHE_H
#define TENON_SCALAR_CACHE_H

#include <tenon/plugin.h>

/// `tn_kit_op.create` for TN_OP_CACHE_UPDATE on any type. The workload runs in place.
tn_status tn_scalar_cache_update_create(tn_device* device, const tn_node* node,
                                        tn_workload** out_workload, tn_message* why);

/// Fails unless `lengths`, the data of an attention node's lengths, are within its keys. They are
/// NULL if it has none.
tn_status tn_scalar_check_lengths(const tn_node* attention, const int32_t* lengths,
                                  tn_message* why);

/// The keys that count for one batch entry.
typedef struct tn_key_extent {
    int64_t length;
    int64_t causal_offset;  ///< The descriptor's, with what a length adds to it.
} tn_key_extent;

static inline tn_key_extent tn_key_extent_of(const tn_node* attention, const int32_t* lengths,
                                             int64_t batch) {
    const int64_t offset = attention->attention->causal_offset;
    if (!lengths) return (tn_key_extent){attention->inputs[1]->dims[2], offset};
    const int64_t length = lengths[attention->inputs[5]->dims[0] == 1 ? 0 : batch];
    return (tn_key_extent){length, offset + length - attention->inputs[0]->dims[2]};
}

#endif
