/// Running a model's routine in one context.
#ifndef TENON_CORE_INTERPRETER_H
#define TENON_CORE_INTERPRETER_H

#include "run/runner.h"

/// Its data is a model's input, a graph's output or a list's memory.
typedef struct tn_variable {
    tn_tensor tensor;
    tn_traits traits;
    uint64_t run;  ///< The last in which it was written.
} tn_variable;

/// A step's times, added up over the turns of a loop.
typedef struct tn_step_total {
    uint64_t key;  ///< Finds the step again if the graph is built anew between turns.
    tn_profile_event event;
} tn_step_total;

/// One of the routine's graphs.
typedef struct tn_graph_run {
    tn_runner runner;
    /// By output. One that is an input too is written to these and its own memory in turn.
    tn_output* spares;
    const tn_tensor** shown_inputs;  ///< Point to the runner's.
    uint64_t run;                    ///< The last that reached it.
    uint64_t turns;                  ///< In that run.
    /// The first are those of the last turn's steps, and the rest of steps that only earlier ones
    /// had.
    tn_step_total* totals;
    uint32_t timed_steps;
    uint32_t total_count;
    uint32_t total_capacity;
    const tn_specialisation* timed_form;  ///< Only compared.
} tn_graph_run;

/// The memory of a variable that is appended to.
typedef struct tn_list_memory {
    tn_block block;
    size_t most_bytes;  ///< In the last run.
    tn_demand demand;
} tn_list_memory;

typedef struct tn_interpreter {
    tn_session* session;
    const tn_bytecode* code;
    tn_region* region;
    const tn_runner* model_runner;  ///< Has the model's inputs.
    tn_observer observer;           ///< The application's.
    uint64_t run;                   ///< Counts from 1.
    tn_variable* variables;
    tn_graph_run* graphs;
    tn_list_memory* lists;
    void* zeros;  ///< Stand for the inputs without data, while a plan is made.
    /// The graphs that the last run reached, in the order in which it first did.
    tn_graph_run** reached;
    uint32_t reached_count;
    tn_graph_run* current;
    bool is_showing_current;  ///< To the application's `stage` observer.
    /// Has written the next state, which is not yet the state. May be NULL.
    tn_graph_run* unsettled;
    size_t arena_bytes[TN_SPACE_COUNT];  ///< The most that a graph of this run has needed.
} tn_interpreter;

/// In `region`. NULL without memory.
tn_interpreter* tn_interpreter_create(tn_session* session, tn_region* region);
/// After its runners have dropped their instances.
void tn_interpreter_release(tn_interpreter* interpreter);

/// Runs the routine on the inputs of `runner`. The results are in the variables until the next
/// call.
tn_status tn_interpret(tn_interpreter* interpreter, const tn_runner* runner, tn_goal goal,
                       tn_message* why);
/// Once nothing more can fail: makes what the last graph with a state wrote the state.
void tn_interpreter_advance_state(tn_interpreter* interpreter);

static inline tn_program* tn_program_of(const tn_graph_run* graph) {
    return graph->runner.instances->program;
}

#endif
