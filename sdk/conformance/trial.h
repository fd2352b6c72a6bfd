/// The steps from a draft to a verdict, which numeric cases and contract checks put together.
///
/// A function that returns bool gives false once it has failed `result`. Each object starts from
/// zero, and its release function is due whatever happened.
#ifndef TENON_CONFORMANCE_TRIAL_H
#define TENON_CONFORMANCE_TRIAL_H

#include "draft.h"
#include "rig.h"

/// A draft, compiled on one backend.
typedef struct trial {
    tn_source source;
    rig* rig;
    const draft* draft;
    const tn_tensor* inputs[DRAFT_MAX_TENSORS];
    const tn_tensor* outputs[DRAFT_MAX_OUTPUTS];
    tn_tensor declared_output;
    fenced* constants[DRAFT_MAX_TENSORS];  ///< By id. Only the plugin under test gets fences.
    tn_compiled* compiled;
} trial;

/// Compiles `d` in one of the rig's runtimes.
tn_status trial_compile(trial* self, rig* owner, const draft* d, tn_runtime* runtime,
                        const tn_compile_options* options, tn_message* why);
void trial_release(trial* self);

/// A draft's results on the reference backend.
typedef struct answer {
    trial trial;
    tn_context* context;  ///< Holds the outputs.
    const tn_plan* plan;  ///< Has the complete nodes.
} answer;

/// Gives the plan, but computes nothing.
bool answer_plan(answer* self, rig* owner, const draft* d, case_result* result);
bool answer_compute(answer* self, rig* owner, const draft* d, case_result* result);
void answer_release(answer* self);

/// A context of the plugin's, with guarded operands.
typedef struct attempt {
    const trial* trial;
    const answer* answer;
    tn_context* context;
    fenced* inputs[DRAFT_MAX_TENSORS];
    fenced* outputs[DRAFT_MAX_OUTPUTS];
} attempt;

/// Makes a context, and binds it.
tn_status attempt_open(attempt* self, const trial* compiled, const answer* expected,
                       tn_message* why);
/// Binds new buffers, with the inputs of `expected`, whose draft differs at most in their values.
/// The old buffers are gone afterwards.
tn_status attempt_bind(attempt* self, const answer* expected, tn_message* why);
/// Writes the inputs of `expected` over those in the buffers.
void attempt_refill(attempt* self, const answer* expected);
void attempt_poison(attempt* self);
/// Poisons the outputs, and runs.
tn_status attempt_run(attempt* self, tn_message* why);
/// Checks the guards, the inputs, the constants and the outputs.
bool attempt_judge(const attempt* self, case_result* result);
/// `attempt_run` and `attempt_judge`.
bool attempt_try(attempt* self, case_result* result);
void attempt_release(attempt* self);

/// Whether `status`, which the plugin's `action` gave, is `TN_OK`.
bool expect_ok(tn_status status, const char* action, const tn_message* why, case_result* result);

/// What a compiled model's plan says of the plugin's part in it.
typedef struct involvement {
    bool lowered;
    bool computes;  ///< The plugin has a workload to execute.
} involvement;
involvement involvement_of(tn_context* context);

/// The plugin's host memory at some moment.
typedef struct memory_mark {
    long blocks;
    long bytes;
} memory_mark;
memory_mark memory_mark_now(const rig* owner);
/// Checks that all that was allocated since `mark` was released, with its guards intact.
bool memory_is_restored(rig* owner, memory_mark mark, case_result* result);

#endif
