/// Deciding when a block of memory that one large run needed is given back.
#ifndef TENON_CORE_DEMAND_H
#define TENON_CORE_DEMAND_H

#include "registry/registry.h"

/// What recent runs have needed of one block. A run is lean if it leaves most of the block unused.
/// Start from zero.
typedef struct tn_demand {
    size_t peak;         ///< The most that one of the `lean_runs` needed.
    uint32_t lean_runs;  ///< In a row, up to the last.
    bool alternates;     ///< Large runs have come back after a few lean ones.
} tn_demand;

typedef enum tn_demand_advice {
    TN_KEEP_BLOCK,
    TN_DISCARD_UNUSED,  ///< Keep the block, but let the system have the pages that this run spares.
    TN_REPLACE_BLOCK,   ///< By one of `peak` bytes.
} tn_demand_advice;

/// Counts a run that needs `needed` bytes, where the block has `capacity`.
tn_demand_advice tn_demand_count(tn_demand* demand, size_t needed, size_t capacity);

/// Lets the system have the pages from `first` to `end` of a block from the runtime's heap, whose
/// contents there are lost. `free` alone would keep them. It leaves an application's allocator its
/// pages, which may be pinned for a device.
void tn_discard_pages(const tn_runtime* runtime, void* block, size_t first, size_t end);

#endif
