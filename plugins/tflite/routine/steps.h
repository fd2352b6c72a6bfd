/// A model's operators as the steps of a schedule.
///
/// A variable's value passes from step to step as a wire, and only the last stage makes it state.
/// So its reads and writes keep their order, and a run that fails leaves it as it was.
#ifndef TFLITE_ROUTINE_STEPS_H
#define TFLITE_ROUTINE_STEPS_H

#include "../walk.h"
#include "ops/staging.h"
#include "statements.h"

/// A variable of the model, as all stages know it.
typedef struct tfl_storage {
    enum { TFL_RESOURCE, TFL_VARIABLE_TENSOR, TFL_KEY_CACHE, TFL_VALUE_CACHE } kind;
    uint32_t subgraph;
    uint32_t index;         ///< Of its tensor, or of the operator that updates it.
    const char* container;  ///< This and `name` are a resource's.
    const char* name;
    reader_wire* latest;  ///< NULL while it has what the previous run left.
} tfl_storage;

/// One integer or bool that follows from constants.
typedef struct tfl_number {
    bool is_known;
    int32_t value;
} tfl_number;

/// What a tensor holds: a wire, or a handle. Neither is set for a constant or a variable tensor.
typedef struct tfl_link {
    reader_wire* wire;
    tfl_storage* resource;
    tfl_number number;  ///< Only in a schedule that `unrolls`.
} tfl_link;

typedef enum tfl_task {
    TFL_RUN,     ///< An operator.
    TFL_COUNT,   ///< The first of its halves, which gives the parts.
    TFL_FINISH,  ///< The second, which takes the parts before the operator's inputs.
    TFL_LOAD,    ///< Reads a constant or a variable tensor.
    TFL_STORE,   ///< Writes a tensor, which gives the value its declared type.
    TFL_READ,    ///< Only gives its variables' values.
    TFL_KEEP,    ///< Makes its variable's value state. Its one result means nothing.
} tfl_task;

/// The `work` of a step. The step's last inputs are the values of `variables`, and if it `assigns`
/// them, so are its last outputs.
typedef struct tfl_work {
    tfl_task task;
    uint32_t subgraph;
    uint32_t index;         ///< Of the operator or the tensor.
    const tfl_link* links;  ///< Of the operator's inputs.
    reader_list variables;
    bool assigns;
    /// For each variable of an IF, whether both branches leave it alone; else NULL. The loops
    /// around it do not carry such a variable.
    const bool* only_reads;
} tfl_work;

/// A variable that a trial has met.
typedef struct tfl_touch {
    tfl_storage* variable;
    reader_wire* before;
    bool is_assigned;
} tfl_touch;

typedef struct tfl_trial {
    reader_trial base;
    reader_list touches;
} tfl_trial;

/// One call of a subgraph.
typedef struct tfl_scope {
    const struct tfl_scope* caller;
    uint32_t depth;
    uint32_t index;
    tfl_subgraph subgraph;
    tfl_link* links;  ///< By tensor.
} tfl_scope;

/// The operator that is being read.
typedef struct tfl_site {
    tfl_scope* scope;
    uint32_t index;
    const char* name;
    tfl_operator source;
} tfl_site;

typedef struct tfl_schedule {
    reader_schedule base;
    tfl_file* file;
    const tfl_entry* entry;
    bool** read;  ///< By subgraph, once it is reached: as `tfl_frame.read`.
    reader_list variables;
    reader_list initialisers;  ///< The number of each subgraph that CALL_ONCE names, as int64_t.
    int64_t steps_left;  ///< Bounds the reading of calls, each of which is read where it is made.
    /// It only finds out whether the model is one graph once its loops are unrolled.
    bool unrolls;
    bool has_unrolled;
    int64_t unrolled_steps;
} tfl_schedule;

// steps.c. None of these returns on failure.
/// The message names the operator.
TN_PRINTF(4)
_Noreturn void tfl_abandon(tfl_schedule* s, const tfl_site* site, tn_status status,
                           const char* format, ...);
/// Ends the reading if the file has turned out to be damaged.
void tfl_check_file(tfl_schedule* s);
/// The variable that `like` describes, which is added if it is new.
tfl_storage* tfl_storage_of(tfl_schedule* s, tfl_storage like);
/// Tells the current trial, if there is one, that `variable` is about to be used.
void tfl_touch_variable(tfl_schedule* s, tfl_storage* variable, bool assigns);
/// Adds a step, with its variables' values after `inputs`, and returns its outputs.
reader_wire** tfl_add_step(tfl_schedule* s, const char* name, tfl_work work, reader_traits traits,
                           uint32_t input_count, reader_wire* const* inputs, uint32_t output_count);
/// What `variable` holds now.
reader_wire* tfl_value_of_variable(tfl_schedule* s, tfl_storage* variable);
/// Adds the step that runs the operator on `links`, and returns its outputs.
reader_wire** tfl_add_operator(tfl_schedule* s, const tfl_site* site, tfl_work work,
                               reader_traits traits);

// subgraphs.c
/// Adds the operators of a subgraph that `site` calls to the current region, and returns its
/// results.
tfl_link* tfl_walk_call(tfl_schedule* s, const tfl_site* site, int64_t subgraph,
                        const tfl_link* arguments, uint32_t count, uint32_t result_count);
/// The same for the entry, and the model's inputs and outputs.
reader_wire** tfl_walk_entry(tfl_schedule* s, reader_wire* const* inputs);

// regions.c. They take a value for each input of the operator, and give one for each output.
tfl_link* tfl_walk_if(tfl_schedule* s, const tfl_site* site, const tfl_link* inputs);
const tfl_link* tfl_walk_while(tfl_schedule* s, const tfl_site* site, const tfl_link* inputs);
/// These two take what the loop carries.
tfl_link tfl_walk_condition(tfl_schedule* s, const tfl_site* site, const tfl_link* values);
tfl_link* tfl_walk_body(tfl_schedule* s, const tfl_site* site, const tfl_link* values);

// short_loops.c
/// What tensor `index` holds.
tfl_number tfl_number_at(tfl_schedule* s, const tfl_scope* scope, int64_t index);
/// The operator's result, if it is of the arithmetic that loops count with.
tfl_number tfl_work_out(tfl_schedule* s, const tfl_site* site, const tfl_builtin* builtin);
/// As `tfl_walk_while`. It ends the reading, with no message, unless the loop is short.
const tfl_link* tfl_unroll_while(tfl_schedule* s, const tfl_site* site, const tfl_link* values);

// stage.c
/// The `emit` of a `reader_stage`.
void tfl_emit_stage(const tn_statement* statement, tn_builder* builder);

#endif
