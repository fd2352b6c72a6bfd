#include "ops/rules/rules.h"

/// A window that slides along one spatial axis.
typedef struct window {
    int64_t size;
    int64_t stride;
    int64_t dilation;
    int64_t before;
    int64_t after;
} window;

/// The number of positions from the window's first tap to its last.
static tn_status window_span(const window* axis, int64_t* out_span, tn_message* why) {
    TN_TRY(tn_check_range("the window's size", axis->size, 1, INT32_MAX, why));
    TN_TRY(tn_check_at_least("a stride", axis->stride, 1, why));
    TN_TRY(tn_check_at_least("a dilation", axis->dilation, 1, why));
    *out_span = (axis->size - 1) * axis->dilation + 1;
    return TN_OK;
}

/// Replaces `size` by the number of places where the window fits.
static tn_status slide(const window* axis, int64_t overhang, int64_t* size, tn_message* why) {
    int64_t span = 0;
    TN_TRY(window_span(axis, &span, why));
    TN_TRY(tn_check_at_least("the padding before", axis->before, 0, why));
    TN_TRY(tn_check_at_least("the padding after", axis->after, 0, why));
    TN_TRY(tn_check_at_least("the overhang", overhang, 0, why));
    const int64_t padded = tn_size_add(*size, axis->before + axis->after + overhang);
    TN_REQUIRE(span <= padded, "the window spans %lld positions, but x has only %lld with padding",
               (long long)span, (long long)padded);
    *size = padded == TN_SIZE_OVERFLOW ? padded : (padded - span) / axis->stride + 1;
    return TN_OK;
}

/// Replaces `size` by that of the transposed convolution's result.
static tn_status spread(const window* axis, int64_t* size, tn_message* why) {
    int64_t span = 0;
    TN_TRY(window_span(axis, &span, why));
    TN_TRY(tn_check_at_least("a spatial size of x", *size, 1, why));
    const int64_t full = tn_size_add(tn_size_multiply(*size - 1, axis->stride), span);
    *size = tn_size_add(full, -axis->before - axis->after);
    TN_REQUIRE(*size >= 0, "the padding crops more than the %lld positions of the full result",
               (long long)full);
    return TN_OK;
}

static tn_status check_channels(const tn_node* node, tn_message* why) {
    const tn_tensor* weights = node->inputs[1];
    const long long channels = tn_tensor_channels(node->inputs[0]);
    const long long last = tn_tensor_channels(weights);
    const long long first = weights->dims[0];
    if (node->op == TN_OP_DEPTHWISE_CONV2D) {
        TN_REQUIRE(first == 1, "the weights' first axis has size %lld; it must be 1", first);
        TN_REQUIRE(channels > 0 && last > 0 && last % channels == 0,
                   "the weights' %lld channels are no multiple of x's %lld", last, channels);
        return TN_OK;
    }
    const int32_t groups = node->conv->groups;
    TN_TRY(tn_check_at_least("groups", groups, 1, why));
    TN_REQUIRE(tn_size_multiply(last, groups) == channels,
               "x has %lld channels, but the weights take %lld in each of %d groups", channels,
               last, groups);
    TN_REQUIRE(first % groups == 0, "the weights' %lld outputs do not divide into %d groups", first,
               groups);
    return TN_OK;
}

tn_status tn_infer_conv(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_conv_desc* desc = node->conv;
    const tn_tensor* weights = node->inputs[1];
    tn_tensor* y = outputs[0];
    const uint32_t rank = node->op == TN_OP_CONV3D ? 5 : 4;
    TN_TRY(tn_check_rank("x", node->inputs[0], rank, rank, why));
    TN_TRY(tn_check_rank("the weight tensor", weights, rank, rank, why));
    TN_TRY(check_channels(node, why));
    tn_copy_shape(y, node->inputs[0]);
    for (uint32_t i = 0; i < rank - 2; i++) {
        const window axis = {weights->dims[i + 1], desc->strides[i], desc->dilations[i],
                             desc->pad_before[i], desc->pad_after[i]};
        int64_t* size = &y->dims[i + 1];
        TN_TRY(node->op == TN_OP_TRANSPOSE_CONV2D ? spread(&axis, size, why)
                                                  : slide(&axis, 0, size, why));
    }
    const uint32_t channel_axis = node->op == TN_OP_DEPTHWISE_CONV2D ? 3 : 0;
    y->dims[rank - 1] = weights->dims[channel_axis];
    TN_TRY(tn_check_vector("the bias", tn_node_input(node, 2), y->dims[rank - 1], why));
    return tn_product_type(node, channel_axis, y, why);
}

tn_status tn_infer_pool(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_pool_desc* desc = node->pool;
    const tn_tensor* x = node->inputs[0];
    const uint32_t rank = node->op == TN_OP_POOL3D ? 5 : 4;
    TN_TRY(tn_check_range("the kind", desc->kind, TN_POOL_MAX, TN_POOL_L2, why));
    TN_TRY(
        tn_check_class("x", x, desc->kind == TN_POOL_MAX ? TN_CLASS_NUMBER : TN_CLASS_REAL, why));
    TN_TRY(tn_check_rank("x", x, rank, rank, why));
    tn_copy_shape(outputs[0], x);
    int64_t taps = 1;
    for (uint32_t i = 0; i < rank - 2; i++) {
        const window axis = {desc->window[i], desc->strides[i], desc->dilations[i],
                             desc->pad_before[i], desc->pad_after[i]};
        TN_TRY(slide(&axis, desc->overhang[i], &outputs[0]->dims[i + 1], why));
        taps = tn_size_multiply(taps, axis.size);
    }
    TN_TRY(tn_check_range("the window's element count", taps, 1, INT32_MAX, why));
    return tn_keep_type(outputs[0], x, why);
}

tn_status tn_infer_resize(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_resize_desc* desc = node->resize;
    const tn_tensor* x = node->inputs[0];
    TN_TRY(tn_check_range("the kind", desc->kind, TN_RESIZE_NEAREST, TN_RESIZE_BILINEAR, why));
    TN_TRY(tn_check_range("the coordinate mode", desc->coordinates, TN_COORDINATES_ASYMMETRIC,
                          TN_COORDINATES_HALF_PIXEL, why));
    if (desc->kind == TN_RESIZE_BILINEAR) TN_TRY(tn_check_class("x", x, TN_CLASS_REAL, why));
    TN_TRY(tn_check_rank("x", x, 4, 4, why));
    tn_copy_shape(outputs[0], x);
    for (uint32_t i = 0; i < 2; i++) {
        TN_TRY(tn_check_range("a spatial size of x", x->dims[i + 1], 1, INT32_MAX, why));
        TN_TRY(tn_check_at_least("a size of the output", desc->size[i], 1, why));
        outputs[0]->dims[i + 1] = desc->size[i];
    }
    return tn_keep_type(outputs[0], x, why);
}
