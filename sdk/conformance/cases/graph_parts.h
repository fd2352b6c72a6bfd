/// The layers that the cases of several nodes are made of.
#ifndef TENON_CONFORMANCE_CASES_GRAPH_PARTS_H
#define TENON_CONFORMANCE_CASES_GRAPH_PARTS_H

#include "draft.h"

/// A draft infers no shapes, so these cases keep track of them. Returns `result`.
const tn_tensor* shaped(const tn_tensor* result, shape dims);
shape shape_of(const tn_tensor* x);
shape with_channels(const tn_tensor* x, int64_t channels);

/// Makes `x` an output too in some cases, and returns it.
const tn_tensor* maybe_output(draft* d, const tn_tensor* x);

/// An input [N, H, W, C], with values of the draft's `magnitude`.
const tn_tensor* picture_input(draft* d);
/// The channels of a layer's output.
int64_t draw_width(draft* d);
/// A parameter with a value for each channel of `x`.
const tn_tensor* row_of(draft* d, const tn_tensor* x);

typedef struct conv_layer {
    int32_t size;
    int64_t channels;  ///< 0 for a depthwise convolution.
    bool strided;
    bool unpadded;
    const tn_tensor* type;     ///< NULL for one of its own.
    const tn_tensor* weights;  ///< Likewise.
} conv_layer;

tn_tensor* conv_weights(draft* d, const tn_tensor* x, conv_layer spec);
const tn_tensor* convolve(draft* d, const tn_tensor* x, conv_layer spec);

/// A binary node, whose operands change places in some cases where that changes nothing. `a` has
/// the result's shape.
const tn_tensor* combine(draft* d, int32_t kind, const tn_tensor* a, const tn_tensor* b);
const tn_tensor* combine_scalar(draft* d, int32_t kind, const tn_tensor* a, double value);

/// A node of one input, whose result has that input's shape.
const tn_tensor* map_elements(draft* d, tn_op op, const void* desc, const tn_tensor* x);
const tn_tensor* apply_sigmoid(draft* d, const tn_tensor* x);
/// One of the activations that backends fuse.
enum { ACTIVATION_COUNT = 10 };
const tn_tensor* activate_with(draft* d, const tn_tensor* x, uint32_t index);
/// Any of them.
const tn_tensor* activate(draft* d, const tn_tensor* x);

#endif
