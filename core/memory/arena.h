/// Offsets in one arena for each space, shared among slots whose lifetimes do not overlap.
#ifndef TENON_CORE_ARENA_H
#define TENON_CORE_ARENA_H

#include "memory/slot.h"

/// The roots of one space.
typedef struct tn_arena_slots {
    tn_slot** born;  ///< By first use; NULL if the space is not used.
    tn_slot** dying;
    size_t count;
    size_t granule;
} tn_arena_slots;

/// What does not change with the sizes.
typedef struct tn_arenas {
    tn_arena_slots spaces[TN_SPACE_COUNT];
    struct tn_gap* gaps;
} tn_arenas;

/// Its memory is the graph's.
void tn_prepare_arenas(tn_dag* dag, const tn_list* slots, uint32_t space_count,
                       tn_arenas* out_arenas);
/// Sets the roots' offsets, and the entry of `out_bytes` for each space that is used.
void tn_lay_out_arenas(const tn_arenas* arenas, size_t* out_bytes);

/// Gives a slot a new size, and says whether the arenas have to be laid out again for it.
bool tn_slot_resize(tn_slot* slot, size_t bytes);

#endif
