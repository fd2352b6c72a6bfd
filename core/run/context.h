/// The inside of a context.
#ifndef TENON_CORE_RUN_CONTEXT_H
#define TENON_CORE_RUN_CONTEXT_H

#include "run/interpreter.h"

struct tn_context {
    tn_session session;
    tn_region region;
    /// Has the model's inputs and outputs. It runs the model too, unless that is a routine.
    tn_runner runner;
    tn_interpreter* interpreter;  ///< NULL without a routine.
    tn_region plan_region;        ///< Holds a routine's plan.
    const tn_plan*
        joined_plan;      ///< That of the interpreter's last run; NULL until it is asked for.
    bool has_outputs;     ///< A run or a plan has described them.
    bool has_new_inputs;  ///< They may not be those of the last run that succeeded.
    bool* is_given;  ///< By input: it was set, and if it is carried, no run has succeeded since.
};

static inline const tn_model_info* tn_model_of(const tn_context* context) {
    return &context->session.compiled->model->info;
}

/// Gives each carried input the shape of its state. For a run, one that was set replaces that
/// first.
tn_status tn_context_carry_inputs(tn_context* context, bool to_run, tn_message* why);
/// After an attempt to run. If that failed, the state is as before, and what was given is pending.
void tn_context_settle_inputs(tn_context* context, bool has_run);
/// Makes the results of a routine that are carried the state.
tn_status tn_context_carry_results(tn_context* context, tn_message* why);

#endif
