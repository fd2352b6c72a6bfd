/// The inside of a compiled model.
#ifndef TENON_CORE_COMPILED_H
#define TENON_CORE_COMPILED_H

#include "run/stage.h"

/// What a fork has done to a compiled model. See "run/inheritance.h".
typedef enum tn_inheritance { TN_INTACT, TN_STRANDED, TN_STRANDED_IN_A_CHANGE } tn_inheritance;

struct tn_compiled {
    tn_references references;
    tn_model* model;
    tn_allocator* heap;
    tn_threads* pool;  ///< NULL if the application brought its own threads.
    uint32_t flags;    ///< TN_COMPILE_ bits.
    uint32_t capacity;
    tn_compile_options options;
    const int32_t* carried_inputs;  ///< For each output, the input that it feeds or -1; or NULL.
    tn_generation generation;       ///< Of the process that `inheritance` holds for.
    tn_inheritance inheritance;
    tn_lock successor_lock;
    tn_compiled* successor;  ///< Does the work of one that is stranded; NULL until it is needed.
    /// Guards all below, and serialises the calls to each device. A run of shapes that its
    /// context has run since its memory last moved does not take it.
    pthread_mutex_t lock;
    tn_backend_set backend_set;
    tn_stage* stages;
    tn_id_set failed_guards;  ///< Has a member for each of the first failures at each node.
};

/// The model's inputs as it declares them, without data.
void tn_declare_inputs(const tn_compiled* compiled, tn_tensor* out_inputs);

/// After a run of a routine, whose graphs each pass over the pins that may be another's.
void tn_report_idle_pins(tn_compiled* compiled);

#endif
