/// Offsets in a context's arenas.
#ifndef TENON_CORE_ARENA_H
#define TENON_CORE_ARENA_H

#include "memory/slot.h"

/// Gives each root slot its offset, sharing memory between those whose lives do not overlap. Sets
/// `out_bytes` for each of the first `space_count` spaces that is used. Errors go to `dag`.
void tn_lay_out_arenas(tn_dag* dag, const tn_list* slots, uint32_t space_count, size_t* out_bytes);

#endif
