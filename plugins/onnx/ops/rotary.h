/// Rotary position embeddings, as several ops apply them.
#ifndef TENON_ONNX_OPS_ROTARY_H
#define TENON_ONNX_OPS_ROTARY_H

#include "call.h"

typedef struct onnx_rotation {
    /// The cosines and sines, of any float type: [N, pairs], or [B, S, pairs] without `positions`.
    const tn_tensor* tables[2];
    const tn_tensor* positions;  ///< [B, S] or [1, S]. May be NULL.
    bool interleaved;
} onnx_rotation;

/// Rotates the first `2 * pairs` columns of `x`, which is [B, H, S, D]. NULL on failure.
const tn_tensor* onnx_rotate(const onnx_call* call, const onnx_rotation* rotation,
                             const tn_tensor* x);

/// The positions that the operand `ids` gives for `count` tokens: itself, or with `only_first`
/// those from its first element on. A negative one fails the run.
const tn_tensor* onnx_position_ids(const onnx_call* call, const tn_tensor* ids, tn_size count,
                                   bool only_first);

#endif
