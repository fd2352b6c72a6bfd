/// The inside of a context.
#ifndef TENON_CORE_RUN_CONTEXT_H
#define TENON_CORE_RUN_CONTEXT_H

#include "run/compiled.h"
#include "run/instance.h"
#include "run/recurrence.h"
#include "run/spans.h"

typedef struct tn_output {
    tn_tensor tensor;
    void* given;  ///< The caller's memory, or NULL.
    size_t given_capacity;
    void* own;
    size_t own_capacity;
    tn_demand demand;
} tn_output;

struct tn_context {
    tn_compiled* compiled;
    tn_environment environment;
    tn_recurrence recurrence;
    tn_failures failures;  ///< The backends that have failed this context.
    /// Describes those in `failures`, by their index in the set.
    tn_fallback dropped[TN_MOST_BACKENDS];
    tn_instance* instances;  ///< The most recently used first.
    bool is_ready;           ///< The workspace and the outputs are those of the first instance.
    bool has_new_inputs;     ///< They may not be those of the last run or plan that succeeded.
    tn_tensor* inputs;
    bool* is_given;  ///< By input: it was set, and if it is carried, no run has succeeded since.
    tn_span* spans;
    tn_output outputs[];
};

static inline const tn_model_info* tn_model_of(const tn_context* context) {
    return &context->compiled->model->info;
}

static inline const char* tn_name_of(const tn_tensor* tensor) {
    return tensor->name ? tensor->name : "";
}

/// Gives each carried input the shape of its state. For a run, one that was set replaces that
/// first.
tn_status tn_context_carry_inputs(tn_context* context, bool to_run, tn_message* why);
/// After an attempt to run. If that failed, the state is as before, and what was given is pending.
void tn_context_settle_inputs(tn_context* context, bool has_run);
/// Finds the memory of the first instance's inputs, states and outputs.
tn_status tn_context_locate_externals(tn_context* context, tn_message* why);

#endif
