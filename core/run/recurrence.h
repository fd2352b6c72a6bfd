/// The recurrent state of one context. It goes by name, so it outlasts a change of input shape.
#ifndef TENON_CORE_RECURRENCE_H
#define TENON_CORE_RECURRENCE_H

#include "graph/dag.h"

/// A run reads `current` and writes `next`, and only one that succeeds swaps them.
typedef struct tn_memory_cell {
    struct tn_memory_cell* older;
    const char* name;
    size_t bytes;
    size_t capacity;
    uint8_t* current;
    uint8_t* next;
    bool is_set;
} tn_memory_cell;

typedef struct tn_recurrence {
    tn_allocator* heap;
    tn_memory_cell* cells;
} tn_recurrence;

/// Writes the addresses of each of the graph's states, which start afresh if they are new, were
/// reset, or have changed size.
tn_status tn_recurrence_locate(tn_recurrence* recurrence, const tn_dag* dag, void** out_current,
                               void** out_next, tn_message* why);
/// After a run that succeeded.
void tn_recurrence_advance(tn_recurrence* recurrence, const tn_dag* dag);
void tn_recurrence_reset(tn_recurrence* recurrence);
void tn_recurrence_release(tn_recurrence* recurrence);

#endif
