/// The pass at open, which refuses all that can be told without shapes.
#ifndef TENON_ONNX_CHECK_H
#define TENON_ONNX_CHECK_H

#include "format/model.h"

/// Checks every graph, and every function that is called. On the way it sorts their nodes, prepares
/// their tensors, and drops the inputs that are initializers.
tn_status onnx_check_model(onnx_model* model, tn_message* why);

#endif
