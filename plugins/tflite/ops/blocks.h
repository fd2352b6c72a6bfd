/// Quantized constants as operands of the block ops, which keep them packed. One scale for a tensor
/// or for a channel is a block too.
#ifndef TFLITE_BLOCKS_H
#define TFLITE_BLOCKS_H

#include "emitter.h"
#include "packed_weights.h"

/// The value of the file's `tensor`, which has been emitted as `constant`. That of a blockwise one
/// is its real numbers, as f32.
tfl_value tfl_constant_value(tfl_emitter* emitter, const tfl_frame* frame, fb_table tensor,
                             const tn_tensor* type, const tn_tensor* constant);

/// `value` as a matrix whose rows run along `depth_axis`, 0 or 1. NULL unless it is a quantized
/// constant matrix that gains from staying packed. Axes of size 1 may come before its two.
const reader_block_matrix* tfl_block_matrix(tfl_emitter* emitter, tfl_value value,
                                            uint32_t depth_axis);

#endif
