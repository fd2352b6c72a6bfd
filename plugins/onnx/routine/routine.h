/// The routine of a model in which data decides a size, or that has branches or loops.
#ifndef TENON_ONNX_ROUTINE_ROUTINE_H
#define TENON_ONNX_ROUTINE_ROUTINE_H

#include "format/model.h"

/// Sets `model->source.routine`, unless one graph will do. The model has been checked, and its
/// source has its inputs.
tn_status onnx_find_routine(onnx_model* model, tn_message* why);

#endif
