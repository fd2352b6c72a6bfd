/// The memory of one recurrent state, on the host or on a device. Whatever may touch a device needs
/// the compiled model's lock.
#ifndef TENON_CORE_CELL_H
#define TENON_CORE_CELL_H

#include "device/backend.h"

typedef struct tn_block {
    void* memory;  ///< An address, or a `tn_buffer`; NULL for none.
    size_t capacity;
} tn_block;

/// A run reads `current` and writes `next`, and only one that succeeds swaps them. A cache that is
/// updated in place has no `next`.
typedef struct tn_cell {
    const tn_backend* backend;  ///< Whose buffers the blocks are; NULL for host memory.
    tn_block current;
    tn_block next;
    tn_tensor held;    ///< The type and shape of the state, if it is set.
    tn_tensor stored;  ///< The shape of `current`, which is as large on each axis or larger.
    int32_t axis;      ///< The one along which it has grown; -1 for none.
    bool is_set;       ///< Otherwise the state has its initial value.
    bool is_lost;      ///< With the device that had it.
    /// A run has mixed or dropped what it held, so cutting does not give an earlier state.
    bool has_forgotten;
    /// Its state was given for the run in progress, in place of `replaced`, or of none.
    bool is_provisional;
    struct tn_cell* replaced;
    char name[];
} tn_cell;

/// Puts `value` in host memory, as zeros if it has no data. On failure the cell is as it was.
tn_status tn_cell_fill(tn_allocator* heap, tn_cell* cell, const tn_tensor* value, tn_message* why);
/// Moves what it holds to `backend`, or to the host, in a tensor shaped like `stored`. On failure
/// the cell is as it was, or lost.
tn_status tn_cell_move(tn_allocator* heap, tn_cell* cell, const tn_backend* backend,
                       const tn_tensor* stored, tn_message* why);
/// Makes `next` hold `bytes`. It doubles, for a state that grows in each run.
tn_status tn_cell_reserve_next(tn_allocator* heap, tn_cell* cell, size_t bytes, tn_message* why);
/// After a run has written a state shaped like `held` in a tensor shaped like `stored`: to `next`
/// if it `swaps`, and otherwise in place.
void tn_cell_advance(tn_cell* cell, const tn_tensor* held, const tn_tensor* stored, int32_t axis,
                     bool swaps);
/// The one axis along which `after` is longer; `known` if the shapes are equal; or else -1.
int32_t tn_grown_axis(const tn_tensor* before, const tn_tensor* after, int32_t known);
/// Frees both blocks.
void tn_cell_empty(tn_allocator* heap, tn_cell* cell);

#endif
