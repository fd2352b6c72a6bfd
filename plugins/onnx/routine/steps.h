/// A model's nodes as the steps of a schedule.
#ifndef TENON_ONNX_ROUTINE_STEPS_H
#define TENON_ONNX_ROUTINE_STEPS_H

#include "format/model.h"
#include "ops/op.h"
#include "regions.h"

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

/// The `work` of a step.
typedef struct onnx_work {
    const Onnx__NodeProto* node;
    const onnx_frame* frame;
    const onnx_op* stand_in;  ///< Does a part of the node's work; NULL for the node's own op.
} onnx_work;

#define ONNX_ROUNDED TN_F32

typedef struct onnx_schedule {
    reader_schedule base;
    const onnx_model* model;
    reader_list rounded;  ///< Wires whose variables are appended to, or are appended.
    /// For each variable: the type of the half whose f32 form a stage has written to it, or 0, or
    /// `ONNX_ROUNDED`. A model's types are static, so all stages that set an entry agree.
    _Atomic(tn_dtype)* halves;
    // What is being read.
    onnx_frame* frame;
    const Onnx__NodeProto* node;
    uint32_t depth;
} onnx_schedule;

/// The message names the node that is being read.
TN_PRINTF(3)
_Noreturn void onnx_abandon(onnx_schedule* s, tn_status status, const char* format, ...);

/// Adds a step of the current node. `op` says what it needs, and is NULL for a custom op.
reader_step* onnx_add_step(onnx_schedule* s, const onnx_op* op, uint32_t input_count,
                           reader_wire* const* inputs, uint32_t output_count);
/// The same for a step that does a part of the node's work, as `op` with `variant`.
reader_wire** onnx_add_part(onnx_schedule* s, const onnx_op* op, int32_t variant,
                            uint32_t input_count, reader_wire* const* inputs,
                            uint32_t output_count);
/// The inputs of `onnx_add_part`: a count, and the list.
#define ONNX_WIRES(...)                                         \
    (uint32_t) TN_COUNT(((reader_wire* const[]){__VA_ARGS__})), \
        ((reader_wire* const[]){__VA_ARGS__})

/// As `reader_add_control`, for the current node.
uint32_t onnx_add_control(onnx_schedule* s, reader_control control);

#endif
