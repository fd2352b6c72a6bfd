#include "graph_parts.h"

#include <math.h>

const tn_tensor* shaped(const tn_tensor* result, shape dims) {
    tn_tensor* tensor = (tn_tensor*)result;
    tensor->rank = dims.rank;
    memcpy(tensor->dims, dims.dims, sizeof dims.dims);
    return tensor;
}

shape shape_of(const tn_tensor* x) {
    return tn_shape_desc_of(x->rank, x->dims);
}

shape with_channels(const tn_tensor* x, int64_t channels) {
    shape dims = shape_of(x);
    dims.dims[dims.rank - 1] = channels;
    return dims;
}

const tn_tensor* maybe_output(draft* d, const tn_tensor* x) {
    if (d->test->number % 4 == 3 && d->output_count < 2 && one_in(d, 2)) draft_output(d, x);
    return x;
}

const tn_tensor* picture_input(draft* d) {
    const shape dims = SHAPE(choose_size(d, "batch", 1, 2, 1 << 4),
                             widen(d, "height", draw_named(d, "height", 3, 7), 1 << 7),
                             widen(d, "width", draw_named(d, "width", 3, 9), 1 << 8),
                             choose_channels(d, "channels", 17, 1 << 7));
    choose_constancy(d);
    return draft_input(d, d->edge == LARGE ? SHAPE(1, 29, 27, 16) : dims, within(2 * d->magnitude));
}

int64_t draw_width(draft* d) {
    return d->edge == LARGE ? 40 : draw_channels(d, 33);
}

tn_tensor* conv_weights(draft* d, const tn_tensor* x, conv_layer spec) {
    const int64_t depth = x->dims[3];
    const int64_t area = (int64_t)spec.size * spec.size;
    if (!spec.channels) return draft_weights(d, SHAPE(1, spec.size, spec.size, depth), 3, area);
    return draft_weights(d, SHAPE(spec.channels, spec.size, spec.size, depth), 0, area * depth);
}

const tn_tensor* convolve(draft* d, const tn_tensor* x, conv_layer spec) {
    const int32_t padding = spec.unpadded ? 0 : spec.size / 2;
    const int32_t stride = spec.strided ? 2 : 1;
    const tn_conv_desc* desc =
        TN_DESC(tn_conv_desc, .groups = 1, .strides = {stride, stride, 1}, .dilations = {1, 1, 1},
                .pad_before = {padding, padding}, .pad_after = {padding, padding});
    const tn_tensor* weights = spec.weights ? spec.weights : conv_weights(d, x, spec);
    shape dims = with_channels(x, spec.channels ? spec.channels : x->dims[3]);
    for (int axis = 1; axis <= 2; axis++) {
        dims.dims[axis] = (dims.dims[axis] + 2 * padding - spec.size) / stride + 1;
    }
    const tn_tensor* bias = draft_bias(d, x, weights, dims.dims[3]);
    const tn_op op = spec.channels ? TN_OP_CONV2D : TN_OP_DEPTHWISE_CONV2D;
    const tn_tensor* type = spec.type ? spec.type : draft_result(d, SUMS);
    return maybe_output(
        d, shaped(draft_apply(d, draw_clamp(d, NODE(op, desc, x, weights, bias)), type), dims));
}

const tn_tensor* combine(draft* d, int32_t kind, const tn_tensor* a, const tn_tensor* b) {
    const tn_binary_desc* desc = TN_DESC(tn_binary_desc, .kind = kind);
    const bool swapped = (kind == TN_BINARY_ADD || kind == TN_BINARY_MUL) && one_in(d, 3);
    const tn_node node = NODE(TN_OP_BINARY, desc, swapped ? b : a, swapped ? a : b);
    return maybe_output(d, shaped(draft_apply(d, node, draft_result(d, SUMS)), shape_of(a)));
}

const tn_tensor* combine_scalar(draft* d, int32_t kind, const tn_tensor* a, double value) {
    tn_tensor* scalar = draft_tensor(d, draft_plain(d, d->dtype), SCALAR_SHAPE);
    draft_set(d, scalar, 0, value);
    return combine(d, kind, a, scalar);
}

const tn_tensor* row_of(draft* d, const tn_tensor* x) {
    const shape dims = SHAPE(tn_tensor_channels(x));
    return draft_parameter(d, draft_values(d, draft_type(d, within(1)), dims, within(1)));
}

const tn_tensor* map_elements(draft* d, tn_op op, const void* desc, const tn_tensor* x) {
    return shaped(draft_apply(d, NODE(op, desc, x), draft_result(d, SUMS)), shape_of(x));
}

const tn_tensor* apply_sigmoid(draft* d, const tn_tensor* x) {
    return map_elements(d, TN_OP_UNARY, TN_DESC(tn_unary_desc, .kind = TN_UNARY_SIGMOID), x);
}

const tn_tensor* activate_with(draft* d, const tn_tensor* x, uint32_t index) {
    static const int32_t kinds[] = {TN_ACTIVATION_LEAKY_RELU, TN_ACTIVATION_HARD_SWISH,
                                    TN_ACTIVATION_GELU,       TN_ACTIVATION_GELU_TANH,
                                    TN_ACTIVATION_SWISH,      TN_ACTIVATION_HARD_SIGMOID};
    switch (index) {
        case 0: return tn_build_clamp(&d->builder, x, 0, INFINITY);
        case 1: return tn_build_clamp(&d->builder, x, -0.5F, 1);
        case 2: return apply_sigmoid(d, x);
        case 3: {
            const tn_tensor* slope = row_of(d, x);
            const tn_node node = NODE(TN_OP_PRELU, NULL, x, slope);
            return shaped(draft_apply(d, node, draft_result(d, SUMS)), shape_of(x));
        }
        default:
            return map_elements(
                d, TN_OP_ACTIVATION,
                TN_DESC(tn_activation_desc, .kind = kinds[index - 4], .alpha = 0.25F, .beta = 0.5F),
                x);
    }
}

const tn_tensor* activate(draft* d, const tn_tensor* x) {
    return activate_with(d, x, (uint32_t)draw(d, 0, ACTIVATION_COUNT - 1));
}
