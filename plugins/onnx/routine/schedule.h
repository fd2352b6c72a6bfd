/// A model's nodes as steps, each placed in the earliest stage that can build it.
///
/// A region is the main graph, a branch or a loop's body. Its *positions* run in order: the odd
/// ones are stages, and the even ones hold branches, loops and appends. A step whose handler reads
/// the elements of a computed operand goes to a later stage than that operand.
#ifndef TENON_ONNX_ROUTINE_SCHEDULE_H
#define TENON_ONNX_ROUTINE_SCHEDULE_H

#include <setjmp.h>
#include <tenon/routine.h>

#include "format/model.h"
#include "ops/op.h"

typedef struct onnx_list {
    void** items;
    size_t count;
    size_t capacity;
} onnx_list;

/// What a value's elements follow from. All but the last are known while its stage is built.
typedef enum onnx_origin {
    ONNX_FROM_CONSTANTS,
    ONNX_FROM_SHAPES,
    ONNX_FROM_INTEGERS,  ///< Arithmetic on a few integers that the stage is given.
    ONNX_FROM_DATA,
} onnx_origin;

typedef enum onnx_kind { ONNX_TENSOR, ONNX_SEQUENCE, ONNX_OPTIONAL } onnx_kind;

typedef struct onnx_region {
    onnx_list slots;  ///< An `onnx_slot` for each position.
    /// The latest position of what the branch or loop that is being read takes from this region.
    uint32_t latest_read;
} onnx_region;

typedef struct onnx_slot {
    onnx_list writes;    ///< Of a stage.
    onnx_list controls;  ///< Of an even position, in order.
} onnx_slot;

#define ONNX_NO_VARIABLE UINT32_MAX

/// A value of the model. One with neither a step nor an initializer is only in its variable.
typedef struct onnx_wire {
    const char* name;
    uint32_t id;
    const Onnx__TensorProto* initializer;
    struct onnx_step* step;
    onnx_region* region;
    uint32_t position;
    uint32_t variable;
    onnx_origin origin;
    onnx_kind kind;
    bool is_short;    ///< It is a shape, or is worked out from a few such numbers.
    bool needs_data;  ///< It depends on the elements of a model's input, in any stage.
    /// The form in which a sequence or an optional leaves its stage; see ops/packed_sequences.c.
    struct onnx_wire* elements;
    struct onnx_wire* table;
    const void* seen_by;  ///< The last stage that has listed it.
} onnx_wire;

/// The names of one graph, or of one call of a function.
typedef struct onnx_frame {
    const struct onnx_frame* outer;
    const Onnx__GraphProto* graph;
    onnx_names wires;
    int64_t opset;
    const onnx_function* function;
    const Onnx__NodeProto* caller;
    const struct onnx_frame* caller_frame;
} onnx_frame;

/// A name that the branches of an inlined If read from around them.
typedef struct onnx_capture {
    const char* name;
    onnx_wire* wire;
} onnx_capture;

typedef struct onnx_step {
    size_t order;
    const Onnx__NodeProto* node;
    const onnx_frame* frame;
    const onnx_op* stand_in;  ///< Does a part of the node's work; NULL for the node's own op.
    uint32_t input_count;
    uint32_t output_count;
    onnx_wire** inputs;  ///< NULL where absent.
    onnx_wire** outputs;
    onnx_list captures;
    bool is_repeated;  ///< Each stage that reads its results computes them.
    const void* seen_by;
} onnx_step;

typedef struct onnx_write {
    onnx_wire* wire;
    uint32_t variable;
} onnx_write;

typedef struct onnx_control {
    int32_t kind;  ///< A TN_STATEMENT_ value.
    const char* name;
    uint32_t input;
    uint32_t output;
    onnx_region* body;
    onnx_region* otherwise;
} onnx_control;

/// Tries whether an If can be decided while its stage is built.
typedef struct onnx_trial {
    const onnx_frame* around;
    uint32_t first_id;  ///< Of the wires inside.
    onnx_list captures;
    bool has_failed;
} onnx_trial;

typedef struct onnx_schedule {
    const onnx_model* model;
    onnx_arena arena;
    jmp_buf failure;  ///< Where any error goes, with `status` and `why` set.
    tn_status status;
    tn_message* why;
    // What is being read.
    onnx_region* region;
    onnx_frame* frame;
    const Onnx__NodeProto* node;
    onnx_trial* trial;
    uint32_t depth;

    uint32_t wire_count;
    size_t step_count;
    size_t control_count;
    onnx_list variable_names;
    bool has_stages;
    bool needs_data;  ///< A size, a branch or a loop depends on the elements of a model's input.
} onnx_schedule;

/// The message names the node that is being read.
TN_PRINTF(3)
_Noreturn void onnx_abandon(onnx_schedule* s, tn_status status, const char* format, ...);
/// A zeroed array. It does not return on failure, nor does any other function here.
void* onnx_reserve(onnx_schedule* s, size_t count, size_t size);
void onnx_push(onnx_schedule* s, onnx_list* list, void* item);

/// A tensor from data, at the start of the current region, with no variable yet.
onnx_wire* onnx_new_wire(onnx_schedule* s, const char* name);
uint32_t onnx_new_variable(onnx_schedule* s, const char* name);

/// Adds a step of the current node. `op` says what it needs, and is NULL for a custom op.
onnx_step* onnx_add_step(onnx_schedule* s, const onnx_op* op, uint32_t input_count,
                         onnx_wire* const* inputs, uint32_t output_count);
/// The same for a step that does a part of the node's work, as `op` with `variant`.
onnx_wire** onnx_add_part(onnx_schedule* s, const onnx_op* op, int32_t variant,
                          uint32_t input_count, onnx_wire* const* inputs, uint32_t output_count);
/// The inputs of `onnx_add_part`: a count, and the list.
#define ONNX_WIRES(...) \
    (uint32_t) TN_COUNT(((onnx_wire* const[]){__VA_ARGS__})), ((onnx_wire* const[]){__VA_ARGS__})

/// The stage that such a step would go to.
uint32_t onnx_stage_for(onnx_schedule* s, const onnx_op* op, uint32_t input_count,
                        onnx_wire* const* inputs);
/// Whether a step at `position` of the current region has `wire` without a variable.
bool onnx_is_at_hand(const onnx_schedule* s, const onnx_wire* wire, uint32_t position);
/// Its origin, as a step there sees it.
onnx_origin onnx_origin_at(const onnx_schedule* s, const onnx_wire* wire, uint32_t position);

/// Has the current region write `wire` to `variable`, at `earliest` or later.
void onnx_add_write(onnx_schedule* s, onnx_wire* wire, uint32_t variable, uint32_t earliest);
/// A variable that holds `wire` from its position on.
uint32_t onnx_variable_of(onnx_schedule* s, onnx_wire* wire);
/// Puts `control` after all that `latest_read` stands for, and returns its position.
uint32_t onnx_add_control(onnx_schedule* s, onnx_control control);

#endif
