/// A model's nodes as steps, each placed in the earliest stage that can build it.
///
/// A region is the main graph, a branch or a loop's body. Its *positions* run in order: the odd
/// ones are stages, and the even ones hold branches, loops and appends. A step whose handler reads
/// the elements of a computed operand goes to a later stage than that operand.
#ifndef TENON_READING_SCHEDULE_H
#define TENON_READING_SCHEDULE_H

#include <setjmp.h>
#include <tenon/routine.h>

#include "arena.h"

typedef struct reader_list {
    void** items;
    size_t count;
    size_t capacity;
} reader_list;

/// What a value's elements follow from. All but the last are known while its stage is built.
typedef enum reader_origin {
    READER_FROM_CONSTANTS,
    READER_FROM_SHAPES,
    READER_FROM_INTEGERS,  ///< Arithmetic on a few integers that the stage is given.
    READER_FROM_DATA,
} reader_origin;

typedef enum reader_kind { READER_TENSOR, READER_SEQUENCE, READER_OPTIONAL } reader_kind;

typedef struct reader_region {
    reader_list slots;  ///< An `reader_slot` for each position.
    /// The latest position of what the branch or loop that is being read takes from this region.
    uint32_t latest_read;
} reader_region;

typedef struct reader_slot {
    reader_list writes;    ///< Of a stage.
    reader_list controls;  ///< Of an even position, in order.
} reader_slot;

#define READER_NO_VARIABLE UINT32_MAX

/// A value of the model. One with neither a step nor an initializer is only in its variable.
typedef struct reader_wire {
    const char* name;
    uint32_t id;
    const void* initializer;  ///< The format's constant.
    struct reader_step* step;
    reader_region* region;
    uint32_t position;
    uint32_t variable;
    reader_origin origin;
    reader_kind kind;
    bool is_short;    ///< It is a shape, or is worked out from a few such numbers.
    bool needs_data;  ///< It depends on the elements of a model's input, in any stage.
    /// The form in which a sequence or an optional leaves its stage.
    struct reader_wire* elements;
    struct reader_wire* table;
    const void* seen_by;  ///< The last stage that has listed it.
} reader_wire;

/// A name that the branches of an inlined If read from around them.
typedef struct reader_capture {
    const char* name;
    reader_wire* wire;
} reader_capture;

/// What decides where a step goes. All zeros stand for an op of which nothing is known.
typedef struct reader_traits {
    uint16_t value_inputs;  ///< A bit for each input whose elements its handler reads.
    bool is_pure;           ///< Its results follow from its operands alone.
    bool reads_only_shapes;
    /// Models work out shapes with it, so it has short results for short operands.
    bool is_arithmetic;
    /// The core follows a stage's integers as symbols, but not floats that are made of them.
    bool makes_floats;
    bool stays_with_readers;  ///< It dequantizes, and they may then run on the integers.
} reader_traits;

typedef struct reader_step {
    size_t order;
    void* work;  ///< What the reader needs in order to emit it.
    uint32_t input_count;
    uint32_t output_count;
    reader_wire** inputs;  ///< NULL where absent.
    reader_wire** outputs;
    reader_list captures;
    bool is_repeated;  ///< Each stage that reads its results computes them.
    const void* seen_by;
} reader_step;

typedef struct reader_write {
    reader_wire* wire;
    uint32_t variable;
} reader_write;

typedef struct reader_control {
    int32_t kind;  ///< A TN_STATEMENT_ value.
    const char* name;
    uint32_t input;
    uint32_t output;
    reader_region* body;
    reader_region* otherwise;
} reader_control;

/// Tries whether an If can be decided while its stage is built.
typedef struct reader_trial {
    const void* around;  ///< The reader's scope.
    uint32_t first_id;   ///< Of the wires inside.
    reader_list captures;
    bool has_failed;
} reader_trial;

/// A reader embeds it as the first member of a struct.
typedef struct reader_schedule {
    const tn_source* source;
    reader_arena arena;
    jmp_buf failure;  ///< Where any error goes, with `status` and `why` set.
    tn_status status;
    tn_message* why;
    /// The `emit` of each stage, whose statement is a `reader_stage`.
    void (*emit)(const tn_statement* statement, tn_builder* builder);
    // What is being read.
    reader_region* region;
    reader_trial* trial;

    uint32_t wire_count;
    size_t step_count;
    size_t control_count;
    reader_list variable_names;
    bool has_stages;
    bool needs_data;  ///< A size, a branch or a loop depends on the elements of a model's input.
} reader_schedule;

/// Ends the reading, for the reason that is in `why`.
_Noreturn void reader_give_up(reader_schedule* s, tn_status status);
/// A zeroed array. It does not return on failure, nor does any other function here.
void* reader_reserve(reader_schedule* s, size_t count, size_t size);
void reader_push(reader_schedule* s, reader_list* list, void* item);

/// A tensor from data, at the start of the current region, with no variable yet.
reader_wire* reader_new_wire(reader_schedule* s, const char* name);
uint32_t reader_new_variable(reader_schedule* s, const char* name);

/// The caller sets its `work`. Its outputs are called `name`.
reader_step* reader_add_step(reader_schedule* s, const char* name, reader_traits traits,
                             uint32_t input_count, reader_wire* const* inputs,
                             uint32_t output_count);
/// The stage that such a step would go to.
uint32_t reader_stage_for(reader_schedule* s, uint16_t value_inputs, uint32_t input_count,
                          reader_wire* const* inputs);
/// Whether a step at `position` of the current region has `wire` without a variable.
bool reader_is_at_hand(const reader_schedule* s, const reader_wire* wire, uint32_t position);
/// Its origin, as a step there sees it.
reader_origin reader_origin_at(const reader_schedule* s, const reader_wire* wire,
                               uint32_t position);

/// Has the current region write `wire` to `variable`, at `earliest` or later.
void reader_add_write(reader_schedule* s, reader_wire* wire, uint32_t variable, uint32_t earliest);
/// A variable that holds `wire` from its position on.
uint32_t reader_variable_of(reader_schedule* s, reader_wire* wire);
/// Puts `control` after all that `latest_read` stands for, and returns its position.
uint32_t reader_add_control(reader_schedule* s, reader_control control);

#endif
