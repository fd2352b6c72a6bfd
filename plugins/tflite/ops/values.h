/// What a subgraph's tensors and the model's variables hold.
#ifndef TFLITE_VALUES_H
#define TFLITE_VALUES_H

#include "emitter.h"

enum { TFL_MAX_VARIABLES = 4096 };  // They are found by a linear search.

/// The declared type of tensor `index`, with all of its quantization.
tn_tensor tfl_declared_type(tfl_emitter* emitter, const tfl_frame* frame, int64_t index);
/// What tensor `index` holds. A constant or a variable tensor is made on its first use.
tfl_value tfl_load(tfl_emitter* emitter, tfl_frame* frame, int64_t index);
/// Writes tensor `index`, whose declared quantization replaces the value's, as in TFLite.
/// A value is saturated to a type of fewer than 8 bits.
void tfl_store(tfl_emitter* emitter, tfl_frame* frame, int64_t index, tfl_value value);
/// The elements of a value: for a variable, its latest.
const tn_tensor* tfl_read(tfl_emitter* emitter, tfl_value value);

/// The variable with this name, which is added if it is new. NULL on failure.
tfl_variable* tfl_find_variable(tfl_emitter* emitter, const char* scope, const char* name);
/// Makes zeros of `type` the initial value of a variable that has none, so that it is state.
void tfl_start_at_zero(tfl_emitter* emitter, tfl_variable* variable, const tn_tensor* type);
void tfl_assign(tfl_emitter* emitter, tfl_variable* variable, const tn_tensor* tensor);
/// Leaves the latest value of a variable that is state to the next run.
void tfl_keep(tfl_emitter* emitter, const tfl_variable* variable);

/// `x`'s bytes with the type and quantization of `type`; `x` itself if it has them.
const tn_tensor* tfl_relabel(tn_builder* builder, const tn_tensor* x, const tn_tensor* type);
/// A tensor of the shape, type and quantization of `type`, whose elements all hold `raw`.
const tn_tensor* tfl_filled(tn_builder* builder, const tn_tensor* type, double raw);

#endif
