#include "handlers.h"
#include "quantized.h"
#include "window.h"

static tn_conv_desc conv_desc_of(const onnx_window* window, int64_t groups) {
    const onnx_window planar = onnx_planar_window(window);
    tn_conv_desc desc = {sizeof desc, (int32_t)groups, {1, 1, 1}, {1, 1, 1}};
    for (uint32_t index = 0; index < planar.rank; index++) {
        desc.strides[index] = (int32_t)planar.axes[index].stride;
        desc.dilations[index] = (int32_t)planar.axes[index].dilation;
        desc.pad_before[index] = (int32_t)planar.axes[index].before;
        desc.pad_after[index] = (int32_t)planar.axes[index].after;
    }
    return desc;
}

const tn_tensor* onnx_convolve(const onnx_call* call, const onnx_window* window, int64_t groups,
                               const tn_tensor* x, const tn_tensor* weights,
                               const tn_tensor* bias) {
    if (!onnx_require_rank(call, weights, x->rank, x->rank) ||
        !onnx_require_size(call, "attribute \"group\"", groups, 1) ||
        !onnx_scaled_along(weights, 0)) {
        return NULL;
    }
    call->builder->guard_tensor(call->builder, weights);
    const bool depthwise = window->rank < 3 && groups > 1 && weights->dims[1] == 1 &&
                           tn_size_equals(call->builder, x->dims[1], groups);
    const tn_tensor* filters = onnx_enter_spatial(call, reader_raw(call->builder, weights));
    if (depthwise) filters = tn_build_transpose(call->builder, filters, ONNX_AXES(3, 1, 2, 0));
    filters = onnx_labelled_as(call, filters, weights, depthwise ? 3 : 0);
    const tn_conv_desc desc = conv_desc_of(window, groups);
    const tn_op op = depthwise           ? TN_OP_DEPTHWISE_CONV2D
                     : window->rank == 3 ? TN_OP_CONV3D
                                         : TN_OP_CONV2D;
    const tn_tensor* y =
        onnx_build_product(call, op, &desc, onnx_enter_spatial(call, x), filters, bias);
    return y ? onnx_leave_spatial(call, y, window->rank) : NULL;
}

const tn_tensor* onnx_conv(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const tn_tensor* weights = call->inputs[1];
    onnx_window window;
    if (!onnx_window_over(call, x, weights->dims + 2, &window)) return NULL;
    return onnx_convolve(call, &window, onnx_int(call, "group", 1), x, weights, call->inputs[2]);
}

/// Turns the pads into what is cropped from the full result: after it, less than nothing.
static bool crop_to_output(const onnx_call* call, onnx_window* window) {
    tn_builder* builder = call->builder;
    const int32_t auto_pad = onnx_auto_pad(call);
    const onnx_ints extra = onnx_int_list(call, "output_padding");
    const onnx_ints shape = onnx_int_list(call, "output_shape");
    const uint32_t rank = window->rank;
    const bool sound = (extra.count == 0 || extra.count == rank) &&
                       (shape.count == 0 || shape.count == rank || shape.count == rank + 2);
    if (!onnx_require(call, sound, "output_padding or output_shape has the wrong length")) {
        return false;
    }
    for (uint32_t index = 0; index < rank; index++) {
        onnx_window_axis* axis = &window->axes[index];
        const tn_size spread = tn_size_product(builder, axis->input, axis->stride);
        const tn_size full = tn_size_sum(builder, spread, onnx_extent(axis) - axis->stride);
        const int64_t added = extra.count ? extra.at[index] : 0;
        const int64_t stated = shape.count ? shape.at[shape.count - rank + index] : 0;
        if (!onnx_require_range(call, "the uncropped size", full, 0) ||
            !onnx_require_size(call, "output_padding", added, 0) ||
            !onnx_require_size(call, "an output size", stated, 0)) {
            return false;
        }
        const bool derived = shape.count || auto_pad >= ONNX_PAD_SAME_UPPER;
        axis->output =
            shape.count ? stated : tn_size_sum(builder, full, added - axis->before - axis->after);
        // SAME only crops: a kernel under the stride gives less than the input times the stride.
        if (derived && !shape.count) axis->output = tn_size_min(builder, axis->output, spread);
        if (!onnx_require_range(call, "an output size", axis->output, 0)) return false;
        const tn_size cropped = tn_size_difference(builder, full, axis->output);
        if (derived) {
            const tn_size total = tn_size_max(builder, tn_size_sum(builder, cropped, added), 0);
            axis->before = auto_pad == ONNX_PAD_SAME_UPPER ? tn_size_quotient(builder, total, 2)
                                                           : tn_size_quotient_up(builder, total, 2);
        }
        axis->after = tn_size_difference(builder, cropped, axis->before);
    }
    return true;
}

/// [C, O / groups, kernel...] to [O, C / groups, kernel...].
static const tn_tensor* swap_channels(const onnx_call* call, const tn_tensor* weights,
                                      int64_t groups) {
    tn_builder* builder = call->builder;
    tn_tensor shape = *weights;
    shape.dims[0] = weights->dims[1] * groups;
    shape.dims[1] = weights->dims[0] / groups;
    const tn_tensor* split =
        tn_build_reshape(builder, weights,
                         ONNX_DIMS(groups, shape.dims[1], weights->dims[1],
                                   tn_dims_product(weights, 2, weights->rank)));
    return onnx_reshape_like(call, tn_build_transpose(builder, split, ONNX_AXES(0, 2, 1, 3)),
                             &shape);
}

const tn_tensor* onnx_conv_transpose(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const tn_tensor* weights = call->inputs[1];
    const int64_t groups = onnx_int(call, "group", 1);
    call->builder->guard_tensor(call->builder, weights);
    onnx_window window;
    if (!onnx_require_rank(call, x, 3, 5) || !onnx_require_rank(call, weights, x->rank, x->rank) ||
        !onnx_require(call,
                      groups > 0 && groups <= weights->dims[0] && weights->dims[0] % groups == 0,
                      "attribute \"group\" does not divide the weights") ||
        !onnx_read_window(call, x->rank - 2, x->dims + 2, weights->dims + 2, &window) ||
        !crop_to_output(call, &window)) {
        return NULL;
    }
    const bool scales_fit = groups == 1 ? onnx_scaled_along(weights, 1) : !weights->channel_scales;
    if (!scales_fit || (call->result_type && window.rank == 3)) return NULL;
    const tn_tensor* filters = swap_channels(call, reader_raw(call->builder, weights), groups);
    filters = onnx_labelled_as(call, onnx_enter_spatial(call, filters), weights, 0);
    x = onnx_enter_spatial(call, x);
    const tn_tensor* bias = call->inputs[2];
    const tn_conv_desc desc = conv_desc_of(&window, groups);
    const tn_tensor* y =
        window.rank == 3
            ? reader_transpose_conv3d(call->builder, &desc, x, filters, bias)
            : onnx_build_product(call, TN_OP_TRANSPOSE_CONV2D, &desc, x, filters, bias);
    return y ? onnx_leave_spatial(call, y, window.rank) : NULL;
}

const tn_tensor* onnx_causal_conv(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* x = call->inputs[0];
    const tn_tensor* weights = call->inputs[1];
    builder->guard_tensor(builder, weights);
    const onnx_window_axis axis = {
        .kernel = weights->dims[2], .stride = 1, .dilation = onnx_int(call, "dilation", 1)};
    if (!onnx_require_rank(call, x, 3, 3) ||
        !onnx_require_size(call, "the kernel", axis.kernel, 1) ||
        !onnx_require_size(call, "attribute \"dilation\"", axis.dilation, 1)) {
        return NULL;
    }
    const int64_t history = onnx_extent(&axis) - 1;
    const tn_tensor* parts[] = {call->inputs[3], x};
    const tn_tensor* whole = parts[0] ? tn_build_concat(builder, 2, parts, 2)
                                      : reader_pad_axis(builder, x, 2, history, 0, NULL);
    const tn_size given = tn_size_difference(builder, whole->dims[2], x->dims[2]);
    if (!onnx_require(call, tn_size_equals(builder, given, history), "the state needs %lld steps",
                      (long long)history)) {
        return NULL;
    }
    call->outputs[1] = tn_build_narrow(builder, whole, 2, history ? x->dims[2] : 0, history);
    if (tn_size_equals(builder, x->dims[2], 0)) return x;
    const onnx_window window = {1, {axis}};
    const int64_t groups = builder->guard(builder, x->dims[1]);
    const tn_tensor* y = onnx_convolve(call, &window, groups, whole, weights, call->inputs[2]);
    if (!y || !onnx_choice(call, "activation", "none silu swish")) return y;
    return tn_build_op(builder, TN_OP_ACTIVATION,
                       TN_DESC(tn_activation_desc, .kind = TN_ACTIVATION_SWISH), 1, &y);
}
