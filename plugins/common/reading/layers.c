#include "layers.h"

#include <math.h>

#include "axes.h"

tn_size reader_same_padding(tn_builder* builder, tn_size size, int64_t stride, int64_t extent) {
    const tn_size windows = tn_size_quotient_up(builder, size, stride);
    const tn_size spare =
        tn_size_difference(builder, tn_size_product(builder, windows, stride), size);
    const tn_size needed = tn_size_sum(builder, spare, extent - stride);
    if (extent >= stride) return needed;
    return extent > 1 ? reader_positive_part(builder, needed) : 0;
}

/// It is the plain convolution of the spread-out input with the mirrored kernel.
const tn_tensor* reader_transpose_conv3d(tn_builder* builder, const tn_conv_desc* desc,
                                         const tn_tensor* x, const tn_tensor* weights,
                                         const tn_tensor* bias) {
    enum { SPATIAL_AXES = 0xE };
    tn_conv_desc plain = {sizeof plain, desc->groups, {1, 1, 1}};
    for (uint32_t axis = 0; axis < 3 && builder->status == TN_OK; axis++) {
        const int64_t margin =
            (builder->guard(builder, weights->dims[axis + 1]) - 1) * desc->dilations[axis];
        x = reader_spread(builder, x, axis + 1, desc->strides[axis], NULL);
        x = reader_pad_axis(builder, x, axis + 1,
                            tn_size_difference(builder, margin, desc->pad_before[axis]),
                            tn_size_difference(builder, margin, desc->pad_after[axis]), NULL);
        plain.dilations[axis] = desc->dilations[axis];
    }
    const tn_reverse_desc mirror = {sizeof mirror, SPATIAL_AXES};
    const tn_tensor* inputs[] = {x, tn_build_op(builder, TN_OP_REVERSE, &mirror, 1, &weights),
                                 bias};
    return tn_build_op(builder, TN_OP_CONV3D, &plain, 3, inputs);
}

static const tn_tensor* dense(tn_builder* builder, const tn_tensor* x, const tn_tensor* weights,
                              const tn_tensor* bias) {
    const tn_tensor* inputs[] = {x, weights, bias};
    return tn_build_op(builder, TN_OP_FULLY_CONNECTED, NULL, 3, inputs);
}

static const tn_tensor* take_step(tn_builder* builder, const reader_rnn* rnn,
                                  const tn_tensor* driven, const tn_tensor* hidden) {
    const tn_tensor* y = tn_build_binary(builder, TN_BINARY_ADD, driven,
                                         dense(builder, hidden, rnn->recurrent_weights, NULL));
    if (isfinite(rnn->min) || isfinite(rnn->max))
        y = tn_build_clamp(builder, y, rnn->min, rnn->max);
    return tn_build_cell_function(builder, y, rnn->function, rnn->alpha, rnn->beta);
}

const tn_tensor* reader_unroll_rnn(tn_builder* builder, const reader_rnn* rnn, const tn_tensor* x,
                                   const tn_tensor** hidden) {
    const int64_t steps = builder->guard(builder, x->dims[rnn->time_axis]);
    if (steps > READER_MAX_STEPS) {
        tn_build_fail(builder, TN_UNSUPPORTED, "an RNN is unrolled, which is limited to %d steps",
                      READER_MAX_STEPS);
    }
    // The input's share of every step is one product.
    const tn_tensor* driven = dense(builder, x, rnn->weights, rnn->bias);
    if (steps == 0 || builder->status != TN_OK) return driven;
    const tn_tensor** states = builder->allocate(builder, (size_t)steps * sizeof *states);
    if (!states) return driven;
    for (int64_t done = 0; done < steps; done++) {
        const int64_t step = rnn->reverse ? steps - 1 - done : done;
        *hidden =
            take_step(builder, rnn, reader_pick(builder, driven, rnn->time_axis, step), *hidden);
        states[step] = *hidden;
    }
    return reader_stack(builder, steps, states, rnn->time_axis);
}
