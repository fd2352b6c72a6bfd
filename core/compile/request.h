/// What a program is made from.
#ifndef TENON_CORE_REQUEST_H
#define TENON_CORE_REQUEST_H

#include "compile/ratings.h"

/// What one backend was measured to take. It is stored as it is.
typedef struct tn_timings {
    tn_overheads overheads;
    uint64_t node_count;
    double node_ns[];  ///< By placement; negative where it did not run.
} tn_timings;

/// Which inputs and outputs are in the application's device buffers. All zero for none.
typedef struct tn_buffer_spaces {
    const uint8_t* of;  ///< The space of each input, and then of each output.
    uint64_t key;       ///< A hash of that.
} tn_buffer_spaces;

/// A program borrows all of it while it is being made.
typedef struct tn_request {
    tn_source* source;
    tn_file_set* files;
    const tn_tensor* inputs;
    bool rewrites;
    const int32_t*
        carried_inputs;  ///< For each output, the input that it feeds or -1. May be NULL.
    /// For a graph of a routine: the inputs whose values are guarded from the start. Otherwise
    /// NULL.
    const bool* constant_inputs;
    uint32_t stage;  ///< As in `tn_plan_node`.
    tn_buffer_spaces spaces;
    /// One that was last evaluated for `inputs`, and holds; NULL to build one.
    struct tn_specialisation* specialisation;
    bool is_repeat;  ///< That has served other inputs, and so is likely to serve more.
    /// A program of that specialisation and of the same class of sizes, whose placement is kept
    /// where it can be. May be NULL.
    const struct tn_program* similar;
    /// Not 0: the backend set's backend `trial - 1` gets all that is on trial for it.
    uint32_t trial;
    const tn_timings* timings[TN_MOST_BACKENDS];  ///< Entries may be NULL.
    const tn_rating* ratings[TN_MOST_BACKENDS];   ///< Not NULL: in place of what is known.
    /// Not NULL: why that backend has failed, and is not to be asked about any node.
    const char* failures[TN_MOST_BACKENDS];
} tn_request;

/// Whether `status` is about the graph, and not a failure of a backend or the machine.
static inline bool tn_is_refusal(const tn_backend_set* backend_set, tn_status status) {
    return (status == TN_INVALID || status == TN_UNSUPPORTED) &&
           !backend_set->shared.failed_backend;
}

#endif
