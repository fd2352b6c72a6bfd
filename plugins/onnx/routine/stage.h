/// One graph of a model's routine.
#ifndef TENON_ONNX_ROUTINE_STAGE_H
#define TENON_ONNX_ROUTINE_STAGE_H

#include "statements.h"

/// The `emit` of a `reader_stage`.
void onnx_emit_stage(const tn_statement* statement, tn_builder* builder);

#endif
