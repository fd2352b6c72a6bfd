/// What the programs of a compiled model share: packed weights, derived constants, constants in
/// device memory, and workloads. An entry lasts while some program has a lease on it.
#ifndef TENON_CORE_WEIGHTS_H
#define TENON_CORE_WEIGHTS_H

#include <tenon/plugin.h>

#include "base/id_set.h"
#include "base/slab.h"

typedef struct tn_weight {
    uint64_t key;
    uint32_t leases;
    void* data;  ///< On the heap, or in `slab`.
    size_t bytes;
    void (*release)(void* data);  ///< Called before `data` is freed; may be NULL.
    struct tn_weight* next;
    tn_slab* slab;
} tn_weight;

typedef struct tn_weights {
    tn_allocator* heap;
    tn_weight** buckets;
    size_t bucket_count;
    size_t count;
    size_t bytes;
    bool may_use_slabs;  ///< The heap is the C library's, and has no budget.
    tn_slab* newest_slab;
} tn_weights;

/// The leases of one owner.
typedef struct tn_leases {
    tn_region region;
    tn_list weights;
    tn_id_set keys;  ///< Of those, so that asking again and again takes one lease.
} tn_leases;

/// Gives `weight` zeroed `data` for its `bytes`, or returns false.
bool tn_weights_allocate(tn_weights* weights, tn_weight* weight);
/// Frees the data of a weight that is not added after all.
void tn_weights_free(tn_weights* weights, const tn_weight* weight);

/// Leases the entry with this key into `*out_weight`, which is NULL if there is none.
tn_status tn_weights_find(tn_weights* weights, uint64_t key, tn_leases* leases,
                          const tn_weight** out_weight, tn_message* why);

/// Adds and leases an entry like `weight`, whose data it takes over even when it fails.
tn_status tn_weights_add(tn_weights* weights, tn_weight weight, tn_leases* leases, tn_message* why);

void tn_weights_end_leases(tn_weights* weights, tn_leases* leases);

/// After the last lease has ended.
void tn_weights_release(tn_weights* weights);

#endif
