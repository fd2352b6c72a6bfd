/// A program, set up to run in one context.
#ifndef TENON_CORE_INSTANCE_H
#define TENON_CORE_INSTANCE_H

#include "compile/resize.h"
#include "run/workspace.h"

/// What a context shares with its instances.
typedef struct tn_environment {
    tn_workspace workspace;
    tn_observer observer;
    int32_t cancel;  ///< Not 0 from `tn_context_cancel` until a run ends with `TN_CANCELLED`.
    const tn_backend* failed_backend;  ///< The last backend that failed one of the instances.
} tn_environment;

typedef struct tn_instance {
    tn_region region;
    tn_program* program;
    tn_environment* environment;
    void** externals;  ///< The caller sets these before each run.
    void** bound_externals;
    bool is_bound;
    bool has_new_buffers;      ///< One may have the address of a device buffer that has been freed.
    uint64_t resized_symbols;  ///< The steps that depend on these must be bound again.
    uint64_t bound_generation;
    uint32_t call_count;
    struct tn_call* calls;
    tn_profile_event* events;
    struct tn_instance* older;
} tn_instance;

static inline tn_status tn_run_was_cancelled(tn_message* why) {
    return tn_fail(why, TN_CANCELLED, "the run was cancelled");
}

/// The instance borrows the program and the environment.
tn_status tn_instance_create(tn_program* program, tn_environment* environment,
                             tn_instance** out_instance, tn_message* why);
void tn_instance_destroy(tn_instance* instance);

/// Whether the workspace is as it was when the instance last ran, and so has room for it.
bool tn_instance_is_bound(const tn_instance* instance);

/// Notes what a resize of its program has made stale.
static inline void tn_instance_follow(tn_instance* instance, const tn_resize* resize) {
    instance->resized_symbols |= resize->symbols;
    instance->is_bound &= !resize->has_moved;
}

/// Runs every step. The workspace is large enough. No queue is busy afterwards, whatever happened.
tn_status tn_instance_run(tn_instance* instance, tn_message* why);

#endif
