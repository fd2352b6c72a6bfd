/// Constant tensors, in each form that a file stores them: plain, packed or sparse.
#ifndef TFLITE_WEIGHTS_H
#define TFLITE_WEIGHTS_H

#include "emitter.h"

/// Adds the tensor's per-channel quantization to `type`, if it has one.
void tfl_read_channel_quantization(tfl_emitter* emitter, fb_table tensor, tn_tensor* type);

/// The tensor as a constant of `type`; NULL on failure. Unless it is sparse, it stays in the file.
const tn_tensor* tfl_emit_constant(tfl_emitter* emitter, fb_table tensor, const tn_tensor* type);
/// The bytes of a tensor that is not sparse, and that `tfl_emit_constant` has accepted, as u8.
const tn_tensor* tfl_emit_bytes(tfl_emitter* emitter, fb_table tensor, const tn_tensor* type);

#endif
