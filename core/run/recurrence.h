/// The recurrent state of one context. It goes by name, so it outlasts a change of program.
#ifndef TENON_CORE_RECURRENCE_H
#define TENON_CORE_RECURRENCE_H

#include <pthread.h>

#include "compile/program.h"
#include "run/cell.h"

typedef struct tn_recurrence {
    tn_allocator* heap;
    /// The compiled model's, which is taken around calls to a device; NULL if the caller holds it.
    pthread_mutex_t* lock;
    tn_cell** cells;
    uint32_t count;
    uint32_t capacity;
    uint32_t expected;  ///< Cells are mostly asked for in the order in which they were made.
    /// The backend that failed to hold a state, which is then still where it was; or NULL.
    const tn_backend* failed_backend;
} tn_recurrence;

/// NULL if there is none.
tn_cell* tn_recurrence_find(tn_recurrence* recurrence, const char* name);
/// Replaces a state with a copy of `value`, until `tn_recurrence_settle` keeps or undoes that.
tn_status tn_recurrence_replace(tn_recurrence* recurrence, const char* name, const tn_tensor* value,
                                tn_message* why);
void tn_recurrence_settle(tn_recurrence* recurrence, bool keeps);

/// Brings each of the program's states to where it is read, and writes the addresses or buffers.
/// One that is new or was reset has its initial value, or zeros. Fails with `TN_INVALID` if one
/// that has been written would change its shape, and with `TN_DEVICE_ERROR` if one is lost.
tn_status tn_recurrence_locate(tn_recurrence* recurrence, const tn_program* program,
                               void** out_current, void** out_next, tn_message* why);
/// After a run that succeeded.
void tn_recurrence_advance(tn_recurrence* recurrence, const tn_dag* dag);
/// Whether a run that stopped halfway may have written over a part of a state.
bool tn_may_overwrite_state(const tn_dag* dag);

tn_status tn_recurrence_truncate(tn_recurrence* recurrence, int64_t length, tn_message* why);
/// Replaces all its state with that of `from`, which is left empty. On failure neither changes.
tn_status tn_recurrence_take(tn_recurrence* recurrence, tn_recurrence* from, tn_message* why);
/// Forgets the devices' buffers without a call to them, as after a fork. Their states are lost.
void tn_recurrence_abandon_devices(tn_recurrence* recurrence);
void tn_recurrence_reset(tn_recurrence* recurrence);
/// It may be used again.
void tn_recurrence_release(tn_recurrence* recurrence);

#endif
