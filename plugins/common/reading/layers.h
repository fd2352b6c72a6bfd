/// Layers that both formats have, and for which Tenon has no op. They take symbolic sizes.
#ifndef TENON_READING_LAYERS_H
#define TENON_READING_LAYERS_H

#include <tenon/build_ops.h>

/// The most steps of a loop or a recurrent layer that a reader unrolls.
#define READER_MAX_STEPS 16384

/// The padding, of both ends together, that gives an axis of `size` one window for each `stride`
/// of its elements. `extent` is the distance that a window spans.
tn_size reader_same_padding(tn_builder* builder, tn_size size, int64_t stride, int64_t extent);

/// What TN_OP_TRANSPOSE_CONV2D is, over three spatial axes and for floats. `desc` has positive
/// strides, and its dilated kernel spans at most `INT32_MAX`. `bias` may be NULL.
const tn_tensor* reader_transpose_conv3d(tn_builder* builder, const tn_conv_desc* desc,
                                         const tn_tensor* x, const tn_tensor* weights,
                                         const tn_tensor* bias);

/// A plain RNN: hidden = function(clamp(x weights^T + hidden recurrent_weights^T + bias)).
typedef struct reader_rnn {
    const tn_tensor* weights;
    const tn_tensor* recurrent_weights;
    const tn_tensor* bias;  ///< May be NULL.
    uint32_t time_axis;     ///< 0 or 1; the other is the batch.
    bool reverse;
    float min;  ///< The clamp's bounds, which may be infinite.
    float max;
    int32_t function;  ///< A TN_CELL_ value.
    float alpha;
    float beta;
} reader_rnn;

/// Unrolls `rnn` over `x`, of rank 3. Returns every step's state; `*hidden` goes from the state
/// before the first step to that after the last. The number of steps is guarded.
const tn_tensor* reader_unroll_rnn(tn_builder* builder, const reader_rnn* rnn, const tn_tensor* x,
                                   const tn_tensor** hidden);

#endif
