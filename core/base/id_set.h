/// A set of 64-bit hashes that lives in a region. Start from zero.
#ifndef TENON_CORE_ID_SET_H
#define TENON_CORE_ID_SET_H

#include "base/region.h"

typedef struct tn_id_set {
    uint64_t* slots;  ///< 0 is a free one.
    size_t capacity;  ///< A power of two, at least twice `count`.
    size_t count;
} tn_id_set;

/// `count` grows unless `id`, which is not 0, was there already. False when memory runs out.
bool tn_id_set_add(tn_id_set* set, tn_region* region, uint64_t id);
bool tn_id_set_has(const tn_id_set* set, uint64_t id);

#endif
