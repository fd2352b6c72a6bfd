/// One graph of a model's routine.
#ifndef TENON_ONNX_ROUTINE_STAGE_H
#define TENON_ONNX_ROUTINE_STAGE_H

#include "schedule.h"

typedef struct onnx_stage {
    tn_statement statement;
    const onnx_schedule* schedule;
    onnx_list inputs;  ///< Wires.
    onnx_list steps;   ///< In order.
    onnx_list writes;
} onnx_stage;

/// The statement's `emit`.
void onnx_emit_stage(const tn_statement* statement, tn_builder* builder);

#endif
