#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

static tn_sliding window_of(const tn_node* node, uint32_t spatial_axis) {
    const tn_conv_desc* desc = node->conv;
    return (tn_sliding){.places = node->outputs[0]->dims[spatial_axis + 1],
                        .taps = node->inputs[1]->dims[spatial_axis + 1],
                        .stride = desc->strides[spatial_axis],
                        .dilation = desc->dilations[spatial_axis],
                        .before = desc->pad_before[spatial_axis]};
}

/// A TN_OP_CONV2D with the bias, rounding, multipliers and output type of `node`.
static const tn_tensor* convolve(tn_builder* builder, const tn_node* node, const tn_conv_desc* desc,
                                 const tn_tensor* x, const tn_tensor* weights) {
    const tn_tensor* inputs[] = {x, weights, tn_node_input(node, 2)};
    tn_node conv = *node;
    conv.op = TN_OP_CONV2D;
    conv.conv = desc;
    conv.inputs = inputs;
    return tn_build_node(builder, &conv, node->outputs[0]);
}

/// Adds the node's bias to sums that have the type of its output.
static const tn_tensor* add_bias(tn_builder* builder, const tn_node* node, const tn_tensor* sums) {
    return tn_add(builder, sums, tn_to_raw(builder, tn_node_input(node, 2), sums->dtype));
}

/// A matrix product, for each group, of the weights and the patches of x.
bool tn_lower_conv2d(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* y = node->outputs[0];
    if (tn_is_quantized(y)) return tn_lower_through_accumulator(builder, node, out_outputs);
    const int64_t* kernel = node->inputs[1]->dims;
    const int64_t groups = node->conv->groups;
    const int64_t pixels = tn_dims_product(y, 0, 3);
    const int64_t depth = tn_dims_product(node->inputs[1], 1, 4);

    const tn_tensor* patches = tn_windows(builder, node->inputs[0], 2, window_of(node, 1), NULL);
    patches = tn_windows(builder, patches, 1, window_of(node, 0), NULL);
    patches = TN_RESHAPE(builder, patches, y->dims[0] * y->dims[1], kernel[1], y->dims[2],
                         kernel[2], groups, kernel[3]);
    patches = TN_TRANSPOSE(builder, patches, 4, 0, 2, 1, 3, 5);
    patches = TN_RESHAPE(builder, patches, groups, pixels, depth);

    // Groups would split a channel axis, so only ungrouped integer weights keep their type.
    const tn_tensor* weights = node->inputs[1];
    if (groups > 1 && weights->channel_scales) {
        weights = tn_to_centred(builder, weights, y->dtype);
        patches = tn_to_centred(builder, patches, y->dtype);
    }
    weights = groups > 1 ? TN_RESHAPE(builder, weights, groups, kernel[0] / groups, depth)
                         : TN_RESHAPE(builder, weights, kernel[0], depth);
    const tn_matmul_desc desc = {sizeof desc, 0, 1};
    const tn_tensor* inputs[] = {patches, weights};
    const tn_node product = tn_node_of(TN_OP_MATMUL, &desc, 2, inputs);
    const tn_tensor* sums = TN_TRANSPOSE(builder, tn_build_node(builder, &product, y), 1, 0, 2);
    out_outputs[0] = add_bias(builder, node, tn_reshape_as(builder, sums, y));
    return true;
}

bool tn_lower_depthwise_conv2d(tn_builder* builder, const tn_node* node,
                               const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    if (x->dims[3] > INT32_MAX) return false;
    tn_conv_desc desc = *node->conv;
    desc.groups = (int32_t)x->dims[3];
    const tn_tensor* weights = TN_TRANSPOSE(builder, node->inputs[1], 3, 1, 2, 0);
    out_outputs[0] = convolve(builder, node, &desc, x, weights);
    return true;
}

/// One 2-D convolution, with the taps along the depth as further channels of each group.
bool tn_lower_conv3d(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    const int64_t* kernel = node->inputs[1]->dims;
    const int64_t slabs = y->dims[0] * y->dims[1];
    const tn_tensor* stacked = tn_windows(builder, x, 1, window_of(node, 0), NULL);
    stacked = TN_RESHAPE(builder, stacked, slabs, kernel[1], x->dims[2], x->dims[3],
                         node->conv->groups, kernel[4]);
    stacked = TN_TRANSPOSE(builder, stacked, 0, 2, 3, 4, 1, 5);
    stacked = TN_RESHAPE(builder, stacked, slabs, x->dims[2], x->dims[3],
                         tn_size_multiply(kernel[1], x->dims[4]));
    const tn_tensor* weights = TN_TRANSPOSE(builder, node->inputs[1], 0, 2, 3, 1, 4);
    weights = TN_RESHAPE(builder, weights, kernel[0], kernel[2], kernel[3], kernel[1] * kernel[4]);

    tn_conv_desc desc = {sizeof desc, node->conv->groups};
    for (int axis = 0; axis < 2; axis++) {
        desc.strides[axis] = node->conv->strides[axis + 1];
        desc.dilations[axis] = node->conv->dilations[axis + 1];
        desc.pad_before[axis] = node->conv->pad_before[axis + 1];
        desc.pad_after[axis] = node->conv->pad_after[axis + 1];
    }
    out_outputs[0] = tn_reshape_as(builder, convolve(builder, node, &desc, stacked, weights), y);
    return true;
}

/// Weights [O, KH, KW, C] as those of a pointwise convolution with O * KH * KW outputs.
static const tn_tensor* taps_as_outputs(tn_builder* builder, const tn_tensor* weights) {
    const int64_t taps = weights->dims[1] * weights->dims[2];
    const int64_t dims[] = {weights->dims[0] * taps, 1, 1, weights->dims[3]};
    tn_tensor type = tn_tensor_of(weights->dtype, 4, dims);
    tn_copy_type(&type, weights);
    if (weights->channel_scales) {
        float* scales = tn_table_room(builder, dims[0], 1, sizeof *scales);
        int32_t* zero_points = tn_table_room(builder, dims[0], 1, sizeof *zero_points);
        for (int64_t i = 0; scales && zero_points && i < dims[0]; i++) {
            scales[i] = weights->channel_scales[i / taps];
            zero_points[i] = tn_zero_point_at(weights, i / taps);
        }
        type.channel_scales = scales;
        if (type.channel_zero_points) type.channel_zero_points = zero_points;
    }
    const tn_shape_desc shape = tn_shape_desc_of(4, dims);
    const tn_node reshape = tn_node_of(TN_OP_RESHAPE, &shape, 1, &weights);
    return tn_build_node(builder, &reshape, &type);
}

/// Lists, for each output position, the (input, tap) pairs that land on it, and returns the longest
/// list's length. `out_pairs` may be NULL; its rows have `width` entries.
static int64_t list_overlaps(tn_sliding window, int64_t inputs, int64_t width, int64_t* out_pairs) {
    int64_t longest = 1;
    for (int64_t place = 0; place < window.places; place++) {
        int64_t count = 0;
        for (int64_t tap = 0; tap < window.taps; tap++) {
            const int64_t offset = place + window.before - tap * window.dilation;
            const int64_t input = offset / window.stride;
            if (offset < 0 || offset % window.stride || input >= inputs) continue;
            if (out_pairs) out_pairs[place * width + count] = input * window.taps + tap;
            count++;
        }
        if (count > longest) longest = count;
        while (out_pairs && count < width)
            out_pairs[place * width + count++] = inputs * window.taps;
    }
    return longest;
}

/// Sums the (input, tap) pairs along `axis` into the output positions that they land on.
static const tn_tensor* overlap_add(tn_builder* builder, const tn_node* node,
                                    const tn_tensor* products, uint32_t axis) {
    const tn_sliding window = window_of(node, axis - 1);
    const int64_t inputs = node->inputs[0]->dims[axis];
    int64_t* pairs = tn_table_room(builder, window.places, window.taps, sizeof *pairs);
    if (!pairs) return products;
    const int64_t dims[] = {window.places, list_overlaps(window, inputs, 0, NULL)};
    list_overlaps(window, inputs, dims[1], pairs);
    if (dims[1] == 1) return tn_pick(builder, products, axis, 1, dims, pairs, NULL);
    const tn_tensor* terms = tn_pick(builder, products, axis, 2, dims, pairs, NULL);
    return tn_build_reduce(builder, TN_REDUCE_SUM, terms, 1U << (axis + 1), false);
}

/// Multiplies each pixel by every tap once, then adds the products up where they overlap.
bool tn_lower_transpose_conv2d(tn_builder* builder, const tn_node* node,
                               const tn_tensor** out_outputs) {
    const tn_tensor* y = node->outputs[0];
    if (tn_is_quantized(y)) return tn_lower_through_accumulator(builder, node, out_outputs);
    const int64_t* in = node->inputs[0]->dims;
    const int64_t* kernel = node->inputs[1]->dims;
    const tn_conv_desc pointwise = {sizeof pointwise, node->conv->groups, {1, 1}, {1, 1}};
    tn_node unbiased = *node;
    unbiased.input_count = 2;
    const tn_tensor* weights = taps_as_outputs(builder, node->inputs[1]);
    const tn_tensor* sums = convolve(builder, &unbiased, &pointwise, node->inputs[0], weights);
    sums = TN_RESHAPE(builder, sums, in[0], in[1], in[2], kernel[0], kernel[1], kernel[2]);
    sums = TN_TRANSPOSE(builder, sums, 0, 1, 4, 2, 5, 3);
    sums = TN_RESHAPE(builder, sums, in[0], tn_size_multiply(in[1], kernel[1]),
                      tn_size_multiply(in[2], kernel[2]), kernel[0]);
    for (uint32_t axis = 1; axis <= 2; axis++) sums = overlap_add(builder, node, sums, axis);
    out_outputs[0] = add_bias(builder, node, sums);
    return true;
}
