/// The recurrent state of one context. It goes by name, so it outlasts a change of input shape.
#ifndef TENON_CORE_RECURRENCE_H
#define TENON_CORE_RECURRENCE_H

#include "graph/dag.h"

/// A run reads `current` and writes `next`, and only one that succeeds swaps them.
typedef struct tn_memory_cell {
    struct tn_memory_cell* older;
    const char* name;
    tn_tensor held;  ///< The type and shape of `current`, if it is set.
    size_t capacity;
    uint8_t* current;
    uint8_t* next;
    bool is_set;  ///< Otherwise the state has its initial value.
} tn_memory_cell;

typedef struct tn_recurrence {
    tn_allocator* heap;
    tn_memory_cell* cells;
} tn_recurrence;

/// Writes the addresses of each of the graph's states, which have their initial values if they are
/// new or were reset. Fails with `TN_INVALID` if one that has been written would change its shape.
tn_status tn_recurrence_locate(tn_recurrence* recurrence, const tn_dag* dag, void** out_current,
                               void** out_next, tn_message* why);
/// After a run that succeeded.
void tn_recurrence_advance(tn_recurrence* recurrence, const tn_dag* dag);
void tn_recurrence_reset(tn_recurrence* recurrence);
void tn_recurrence_release(tn_recurrence* recurrence);

#endif
