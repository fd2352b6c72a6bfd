/// Running a model's routine in one context.
#ifndef TENON_CORE_INTERPRETER_H
#define TENON_CORE_INTERPRETER_H

#include "run/runner.h"

/// Its data is a model's input, a graph's output or an append's block.
typedef struct tn_variable {
    tn_tensor tensor;
    tn_traits traits;
    uint64_t run;  ///< The last in which it was written.
} tn_variable;

/// One of the routine's graphs.
typedef struct tn_graph_run {
    tn_runner runner;
    /// By output. One that is an input too is written to these and its own memory in turn.
    tn_output* spares;
    uint64_t run;         ///< The last that reached it.
    uint32_t first_step;  ///< The steps of the graphs that this run had reached before.
    uint32_t event_capacity;
    tn_profile_event* events;  ///< By step: its first start, and the time of all turns after that.
} tn_graph_run;

typedef struct tn_interpreter {
    tn_session* session;
    const tn_bytecode* code;
    tn_observer observer;  ///< The application's.
    uint64_t run;          ///< Counts from 1.
    tn_variable* variables;
    tn_graph_run* graphs;
    tn_block* appended;  ///< By append.
    void* zeros;         ///< Stand for the inputs without data, while a plan is made.
    /// The graphs that the last run reached, in the order in which it first did.
    tn_graph_run** reached;
    uint32_t reached_count;
    uint32_t step_count;
    tn_graph_run* current;
    size_t arena_bytes[TN_SPACE_COUNT];  ///< The most that a graph of this run has needed.
} tn_interpreter;

/// In `region`. NULL without memory.
tn_interpreter* tn_interpreter_create(tn_session* session, tn_region* region);
/// After its runners have dropped their instances.
void tn_interpreter_release(tn_interpreter* interpreter);

/// Runs the routine on the model's `inputs`. The results are in the variables until the next call.
tn_status tn_interpret(tn_interpreter* interpreter, const tn_tensor* inputs, tn_goal goal,
                       tn_message* why);

#endif
