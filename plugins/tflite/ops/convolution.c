// The ops that slide a window: convolutions and pooling.
#include "builtins.h"
#include "layers.h"

/// Where an op's options keep the geometry of its window. Arrays go outermost axis first, and 0
/// means that there is no such field: field 0 is always the padding.
typedef struct window_fields {
    uint32_t axes;
    int strides[3];
    int dilations[3];
    int activation;
} window_fields;

static const window_fields conv_2d_fields = {2, {2, 1}, {5, 4}, 3};
static const window_fields depthwise_fields = {2, {2, 1}, {6, 5}, 4};
static const window_fields conv_3d_fields = {3, {1, 3, 2}, {5, 7, 6}, 4};
static const window_fields transpose_conv_fields = {2, {2, 1}, {0}, 3};
static const window_fields pool_fields = {2, {2, 1}, {0}, 5};
enum { WINDOW_PADDING = 0, POOL_WIDTH = 3, POOL_HEIGHT = 4 };

static tn_conv_desc read_steps(tfl_op* op, const window_fields* fields) {
    tn_conv_desc desc = {sizeof desc, 1, {1, 1, 1}, {1, 1, 1}};
    for (uint32_t axis = 0; axis < fields->axes; axis++) {
        desc.strides[axis] = fb_int(op->source.options, fields->strides[axis]);
        if (fields->dilations[axis]) {
            desc.dilations[axis] = fb_int_or(op->source.options, fields->dilations[axis], 1);
        }
    }
    return desc;
}

/// The extent of a dilated window.
static int64_t reach(const tn_conv_desc* desc, uint32_t axis, int64_t window) {
    return (window - 1) * desc->dilations[axis] + 1;
}

/// An odd total leaves more at the end.
static void pad_to_same(tn_builder* builder, tn_conv_desc* desc, uint32_t axis, tn_size size,
                        int64_t window) {
    const tn_size total =
        reader_same_padding(builder, size, desc->strides[axis], reach(desc, axis, window));
    const tn_size before = tn_size_quotient(builder, total, 2);
    desc->pad_before[axis] = (int32_t)before;
    desc->pad_after[axis] = (int32_t)tn_size_difference(builder, total, before);
}

/// Input 1, whose sizes are numbers.
static const tn_tensor* filter_for(tfl_op* op, const tn_tensor* x) {
    const tn_tensor* filter = tfl_weights_for(op, x, 1, x->rank);
    op->builder->guard_tensor(op->builder, filter);
    return filter;
}

/// Sets the padding of `axes` spatial axes of these sizes.
static void pad_window(tfl_op* op, int padding, uint32_t axes, const int64_t* sizes,
                       const int64_t* window, tn_conv_desc* desc) {
    if (padding != TFL_PADDING_SAME && padding != TFL_PADDING_VALID) {
        tfl_reject(op, "padding %d is neither SAME nor VALID", padding);
    }
    for (uint32_t axis = 0; axis < axes && !tfl_failed(op); axis++) {
        const int64_t stride = desc->strides[axis];
        if (stride < 1 || desc->dilations[axis] < 1 || window[axis] < 1 ||
            tn_size_is_less(op->builder, sizes[axis], 0) ||
            window[axis] > INT32_MAX / desc->dilations[axis]) {
            tfl_reject(op, "a window of %lld has stride %lld and dilation %d over a size of %lld",
                       (long long)window[axis], (long long)stride, desc->dilations[axis],
                       (long long)sizes[axis]);
        } else if (padding == TFL_PADDING_SAME && sizes[axis] != 0) {
            pad_to_same(op->builder, desc, axis, sizes[axis], window[axis]);
        }
    }
}

const tn_tensor* tfl_convolution(tfl_op* op) {
    const bool is_depthwise = op->kind == TN_OP_DEPTHWISE_CONV2D;
    const window_fields* fields = is_depthwise ? &depthwise_fields : &conv_2d_fields;
    if (op->kind == TN_OP_CONV3D) fields = &conv_3d_fields;
    const uint32_t rank = fields->axes + 2;
    const tn_tensor* x = tfl_ranked_input(op, 0, rank);
    const tn_tensor* weights = filter_for(op, x);
    if (op->kind == TN_OP_CONV3D) {
        weights = tn_build_transpose(op->builder, weights, rank, (const int32_t[]){4, 0, 1, 2, 3});
    }
    tn_conv_desc desc = read_steps(op, fields);
    pad_window(op, fb_byte(op->source.options, WINDOW_PADDING), fields->axes, x->dims + 1,
               weights->dims + 1, &desc);
    if (!is_depthwise && tn_tensor_channels(weights) > 0) {
        const int64_t channels = op->builder->guard(op->builder, tn_tensor_channels(x));
        desc.groups = (int32_t)(channels / tn_tensor_channels(weights));
    }
    const tn_tensor* inputs[] = {x, weights, tfl_bias_for(op, x, 2)};
    tn_node node = tn_node_of(op->kind, &desc, 3, inputs);
    tfl_fuse_activation(op, fields->activation, &node);
    return tfl_accumulate(op, node, x->dtype != TN_U8);
}

/// Sets what a transposed convolution crops from its full result to give `sizes`. It starts where
/// the forward convolution of that result would.
static void crop_to(tfl_op* op, int padding, const tn_tensor* x, const int64_t* sizes,
                    const int64_t* window, tn_conv_desc* desc) {
    tn_builder* builder = op->builder;
    const uint32_t axes = x->rank - 2;
    if (tfl_failed(op)) return;
    pad_window(op, padding, axes, sizes, window, desc);
    for (uint32_t axis = 0; axis < axes && !tfl_failed(op); axis++) {
        const tn_size last = tn_size_difference(builder, x->dims[axis + 1], 1);
        const tn_size full =
            tn_size_sum(builder, tn_size_product(builder, last, desc->strides[axis]),
                        reach(desc, axis, window[axis]));
        const tn_size end = tn_size_sum(builder, desc->pad_before[axis], sizes[axis]);
        const tn_size after = tn_size_difference(builder, full, end);
        if (tn_size_is_less(builder, INT32_MAX, after) ||
            tn_size_is_less(builder, after, -INT32_MAX)) {
            tfl_reject(op, "output size %lld does not fit the input", (long long)sizes[axis]);
            return;
        }
        desc->pad_after[axis] = (int32_t)after;
    }
}

const tn_tensor* tfl_transpose_conv(tfl_op* op) {
    const tfl_ints shape = tfl_input_sizes(op, 0, 4);
    const tn_tensor* x = tfl_ranked_input(op, 2, 4);
    const tn_tensor* weights = filter_for(op, x);
    tn_conv_desc desc = read_steps(op, &transpose_conv_fields);
    if (tfl_failed(op)) return NULL;
    crop_to(op, fb_byte(op->source.options, WINDOW_PADDING), x, shape.at + 1, weights->dims + 1,
            &desc);
    const tn_tensor* inputs[] = {x, weights, tfl_bias_for(op, x, 3)};
    tn_node node = tn_node_of(TN_OP_TRANSPOSE_CONV2D, &desc, 3, inputs);
    tfl_fuse_activation(op, transpose_conv_fields.activation, &node);
    return tfl_accumulate(op, node, x->dtype != TN_U8);
}

const tn_tensor* tfl_mediapipe_transpose_conv(tfl_op* op) {
    // The options are a C struct, whose padding counts from 1.
    struct {
        int32_t padding;
        int32_t stride_w;
        int32_t stride_h;
    } options;
    if (op->source.custom_options.size < sizeof options) {
        return tfl_reject(op, "its options lack the padding and strides");
    }
    memcpy(&options, op->source.custom_options.data, sizeof options);
    const tn_tensor* x = tfl_ranked_input(op, 0, 4);
    const tn_tensor* weights = filter_for(op, x);
    tn_conv_desc desc = {sizeof desc, 1, {options.stride_h, options.stride_w, 1}, {1, 1, 1}};
    if (options.padding != 1 + TFL_PADDING_SAME && options.padding != 1 + TFL_PADDING_VALID) {
        return tfl_reject(op, "padding %d is neither SAME nor VALID", options.padding);
    }
    for (uint32_t axis = 0; axis < 2 && options.padding == 1 + TFL_PADDING_SAME; axis++) {
        if (desc.strides[axis] < 1) return tfl_reject(op, "stride %d", desc.strides[axis]);
        pad_to_same(op->builder, &desc, axis, x->dims[axis + 1], weights->dims[axis + 1]);
    }
    const tn_tensor* inputs[] = {x, weights, tfl_bias_for(op, x, 2)};
    return tfl_accumulate(op, tn_node_of(TN_OP_TRANSPOSE_CONV2D, &desc, 3, inputs), true);
}

const tn_tensor* tfl_transpose_conv_3d(tfl_op* op) {
    tn_builder* builder = op->builder;
    const tfl_ints shape = tfl_input_sizes(op, 0, 5);
    const tn_tensor* filter = tfl_ranked_input(op, 1, 5);
    builder->guard_tensor(builder, filter);
    const tn_tensor* x = tfl_ranked_input(op, 2, 5);
    if (!tn_dtype_is_float(x->dtype)) return tfl_refuse(op, "integer inputs are not supported");
    tn_conv_desc desc = read_steps(op, &conv_3d_fields);
    if (tfl_failed(op)) return NULL;
    crop_to(op, fb_byte(op->source.options, WINDOW_PADDING), x, shape.at + 1, filter->dims, &desc);
    filter = tn_build_transpose(builder, filter, 5, (const int32_t[]){3, 0, 1, 2, 4});
    const tn_tensor* y = reader_transpose_conv3d(builder, &desc, x, filter, tfl_bias_for(op, x, 3));
    tn_node relu = tn_node_of(TN_OP_CLAMP, NULL, 1, &y);
    tfl_fuse_activation(op, conv_3d_fields.activation, &relu);
    return relu.has_clamp ? tn_build_node(builder, &relu, NULL) : y;
}

const tn_tensor* tfl_pool(tfl_op* op) {
    const fb_table options = op->source.options;
    const tn_tensor type = tfl_output_type(op, 0);
    const tn_tensor* x = tfl_ranked_input(op, 0, 4);
    // The kernels work on raw values, and take the activation's bounds from the output.
    if (x->dtype == type.dtype) x = tfl_relabel(op->builder, x, &type);
    x = tfl_as_quantized(op->builder, x);
    const int64_t window[] = {fb_int(options, POOL_HEIGHT), fb_int(options, POOL_WIDTH)};
    tn_conv_desc steps = read_steps(op, &pool_fields);
    pad_window(op, fb_byte(options, WINDOW_PADDING), 2, x->dims + 1, window, &steps);
    tn_pool_desc desc = {sizeof desc, op->kind, {(int32_t)window[0], (int32_t)window[1], 1}};
    memcpy(desc.strides, steps.strides, sizeof desc.strides);
    memcpy(desc.dilations, steps.dilations, sizeof desc.dilations);
    memcpy(desc.pad_before, steps.pad_before, sizeof desc.pad_before);
    memcpy(desc.pad_after, steps.pad_after, sizeof desc.pad_after);
    tn_node node = tn_node_of(TN_OP_POOL2D, &desc, 1, &x);
    tfl_fuse_activation(op, pool_fields.activation, &node);
    return tn_build_node(op->builder, &node, NULL);
}
