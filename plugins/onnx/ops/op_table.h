/// The ONNX ops that are read.
#ifndef TENON_ONNX_OP_TABLE_H
#define TENON_ONNX_OP_TABLE_H

#include "op.h"

/// NULL for an op that is not in the table.
const onnx_op* onnx_find_op(const char* name);

#endif
