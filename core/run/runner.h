/// A runner: one stage in one context, with its operands and the instances of its programs.
#ifndef TENON_CORE_RUNNER_H
#define TENON_CORE_RUNNER_H

#include "run/compiled.h"
#include "run/instance.h"
#include "run/recurrence.h"
#include "run/spans.h"

/// What the runners of a context share.
typedef struct tn_session {
    tn_compiled* compiled;
    tn_environment environment;
    tn_recurrence recurrence;
    tn_failures failures;  ///< The backends that have failed this context.
    /// Describes those in `failures`, by their index in the set.
    tn_fallback dropped[TN_MOST_BACKENDS];
} tn_session;

typedef struct tn_output {
    tn_tensor tensor;
    void* given;  ///< The caller's memory, or NULL.
    size_t given_capacity;
    void* own;
    size_t own_capacity;
    tn_demand demand;
} tn_output;

typedef struct tn_runner {
    tn_session* session;
    uint32_t stage;
    uint32_t input_count;
    uint32_t output_count;
    tn_tensor* inputs;
    tn_traits* traits;  ///< Of a statement's inputs.
    tn_span* spans;
    tn_output* outputs;                 ///< Their names are set beforehand, and stay.
    struct tn_device_buffer** buffers;  ///< See "run/buffers.h". NULL until the first is set.
    tn_buffer_spaces spaces;
    tn_instance* instances;  ///< The most recently used first.
    /// The outputs are the first instance's, and the workspace had room for it at this generation.
    bool is_ready;
    uint64_t ready_generation;
} tn_runner;

/// The operands are in `region`. False without memory.
bool tn_runner_start(tn_runner* runner, tn_session* session, uint32_t stage, uint32_t input_count,
                     uint32_t output_count, tn_region* region);
/// Destroys the instances. The compiled model's lock is held.
void tn_runner_drop_instances(tn_runner* runner);
void tn_runner_release_outputs(tn_runner* runner);

typedef enum tn_goal {
    TN_GOAL_PLAN,  ///< Only finds the program for the inputs.
    TN_GOAL_TRY,   ///< Runs it, and leaves the state as it is.
    TN_GOAL_RUN,
} tn_goal;

/// Starts again without each backend that fails.
tn_status tn_runner_do(tn_runner* runner, tn_goal goal, tn_message* why);

/// Counts a run that needs `arena_bytes`, and gives back arenas that have long been too large.
void tn_session_count_run(tn_session* session, const size_t* arena_bytes);
tn_status tn_session_check_cancel(const tn_session* session, tn_message* why);

static inline const char* tn_name_of(const tn_tensor* tensor) {
    return tensor->name ? tensor->name : "";
}

#endif
