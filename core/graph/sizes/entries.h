/// Adding to a graph's table of sizes. Each entry is there once, so equal handles are equal sizes.
#ifndef TENON_CORE_SIZES_ENTRIES_H
#define TENON_CORE_SIZES_ENTRIES_H

#include "base/hash.h"
#include "graph/dag.h"

/// The kind is mixed first, because two small numbers do not give `tn_hash_word` distinct results.
static inline uint64_t tn_entry_key(tn_entry_kind kind, uint64_t word) {
    return tn_hash_word(tn_hash_word(0, kind), word);
}

/// NULL if there is none.
tn_size_entry* tn_find_entry(const tn_dag* dag, uint64_t key);
/// The entry with the key of `entry`, which is added if it is new. NULL on failure.
tn_size_entry* tn_add_entry(tn_dag* dag, tn_size_entry entry);

/// The same for a symbol, an element or a capacity, which gets its bit.
tn_size_entry* tn_add_symbol(tn_dag* dag, tn_size_entry entry);

/// Makes a symbol of each size of the inputs that `source` leaves open, unless it is 1 now. Such a
/// size mostly stays 1, and decides what broadcasts. Axes of one name and size share a symbol.
void tn_add_symbols(tn_dag* dag, const tn_source* source);

#endif
