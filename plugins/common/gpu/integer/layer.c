#include "integer/layer.h"

static bool is_convolution(const tn_node* node) {
    return node->op == TN_OP_CONV2D || node->op == TN_OP_DEPTHWISE_CONV2D;
}

tn_status gpu_integer_layer_supports(const tn_node* node, tn_message* why) {
    if (tn_dtype_is_float(node->inputs[0]->dtype)) {
        return tn_decline(why, "no kernel for this %s of floats", node->op_name);
    }
    if (node->op == TN_OP_MATMUL && node->matmul->transpose_a) {
        return tn_decline(why, "a transposed first operand of integers");
    }
    if (!is_convolution(node)) return TN_OK;
    const tn_conv_desc* conv = node->conv;
    return gpu_require_near_window(node->inputs[0], conv->pad_before, conv->pad_after,
                                   conv->strides, conv->dilations, why);
}

tn_status gpu_byte_layer_supports(const tn_node* node, tn_message* why) {
    TN_TRY(gpu_integer_layer_supports(node, why));
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    if (!gpu_is_bytes(x) || !(gpu_is_bytes(y) || y->dtype == TN_I32)) {
        return tn_decline(why, "a product from %s to %s; the tiled kernels take 8 bits",
                          tn_dtype_name(x->dtype), tn_dtype_name(y->dtype));
    }
    if (!tn_tensor_count(x) || !tn_tensor_count(node->inputs[1])) {
        return tn_decline(why, "an empty operand");
    }
    return TN_OK;
}

static gpu_integer_layer convolution_layer(const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* weights = node->inputs[1];
    const tn_tensor* y = node->outputs[0];
    const bool depthwise = node->op == TN_OP_DEPTHWISE_CONV2D;
    const int64_t groups = depthwise ? x->dims[3] : node->conv->groups;
    gpu_integer_layer layer = {
        .node = node,
        .groups = groups,
        .filters = groups,
        .rows = tn_dims_product(y, 0, 3),
        .columns = y->dims[3] / groups,
        .depth = x->dims[3] / groups,
        .taps = tn_dims_product(weights, 1, 3),
        .x_pitch = x->dims[3],
        .y_pitch = y->dims[3],
        .column_stride = depthwise ? 1 : tn_dims_product(weights, 1, 4),
        .tap_stride = weights->dims[3],
        .depth_stride = 1,
    };
    layer.filter_stride = layer.columns * layer.column_stride;
    layer.filter_channels = layer.columns;
    for (int axis = 0; axis < 2; axis++) {
        layer.window[WINDOW_INPUT + axis] = (int32_t)x->dims[axis + 1];
        layer.window[WINDOW_OUTPUT + axis] = (int32_t)y->dims[axis + 1];
        layer.window[WINDOW_TAPS + axis] = (int32_t)weights->dims[axis + 1];
        layer.window[WINDOW_STRIDE + axis] = node->conv->strides[axis];
        layer.window[WINDOW_DILATION + axis] = node->conv->dilations[axis];
        layer.window[WINDOW_BEFORE + axis] = node->conv->pad_before[axis];
    }
    return layer;
}

static gpu_integer_layer matrix_layer(const tn_node* node) {
    const tn_tensor* weights = node->inputs[1];
    const tn_tensor* y = node->outputs[0];
    const bool by_column = node->op == TN_OP_FULLY_CONNECTED || node->matmul->transpose_b;
    const int64_t filters = tn_dims_product(weights, 0, weights->rank - 2);
    // Matrices that share their weights are further rows of one.
    const uint32_t row_axis = filters == 1 ? 0 : y->rank - 2;
    const int32_t rows = (int32_t)tn_dims_product(y, row_axis, y->rank - 1);
    const int64_t depth = tn_tensor_channels(node->inputs[0]);
    const int64_t columns = tn_tensor_channels(y);
    return (gpu_integer_layer){
        .node = node,
        .window = {1, rows, 1, rows, 1, 1, 1, 1, 1, 1},
        .groups = tn_dims_product(y, 0, row_axis),
        .filters = filters,
        .rows = rows,
        .columns = columns,
        .depth = depth,
        .taps = 1,
        .x_pitch = depth,
        .y_pitch = columns,
        .filter_stride = columns * depth,
        .column_stride = by_column ? depth : 1,
        .depth_stride = by_column ? 1 : columns,
    };
}

gpu_integer_layer gpu_integer_layer_of(const tn_node* node) {
    return is_convolution(node) ? convolution_layer(node) : matrix_layer(node);
}

int32_t gpu_layer_scaling(const gpu_device* device, const tn_node* node) {
    if (!tn_is_quantized(node->outputs[0])) return SCALING_NONE;
    return gpu_allows(device, TN_ALLOW_FAST_MATH) ? SCALING_FLOAT : gpu_scaling_of(node);
}

bool gpu_layer_specialises(const gpu_device* device, const gpu_integer_layer* layer) {
    // A CPU's driver takes up to a second for a kernel, and this many outputs take microseconds.
    const int64_t few_outputs = 4096;
    const int64_t outputs = layer->groups * layer->rows * layer->columns;
    return !gpu_is_cpu(device) || outputs > few_outputs ||
           outputs * layer->taps * layer->depth > 64 * few_outputs;
}

gpu_view gpu_group_table(gpu_recipe* recipe, const gpu_integer_layer* layer, int64_t filter_pitch,
                         int64_t channel_pitch) {
    const tn_node* node = layer->node;
    const tn_tensor* y = node->outputs[0];
    const bool batched = node->op == TN_OP_MATMUL && layer->groups > 1;
    int32_t* words = gpu_start_table(recipe, 4 * layer->groups);
    for (int64_t group = 0; words && group < layer->groups; group++) {
        const int64_t x = batched ? gpu_matrix_of(node->inputs[0], y, group) * layer->rows : group;
        const int64_t filter = batched ? gpu_matrix_of(node->inputs[1], y, group) : group;
        words[4 * group] = (int32_t)(x * layer->depth);
        words[4 * group + 1] = (int32_t)(group * (batched ? layer->rows : 1) * layer->columns);
        words[4 * group + 2] = (int32_t)(filter * filter_pitch);
        words[4 * group + 3] = (int32_t)(filter * channel_pitch);
    }
    return gpu_finish_table(recipe, words, 4 * layer->groups);
}

gpu_view gpu_weight_zero_table(gpu_recipe* recipe, const tn_node* node) {
    const int64_t channels = tn_tensor_channels(node->outputs[0]);
    int32_t* words = gpu_start_table(recipe, channels);
    for (int64_t i = 0; words && i < channels; i++) words[i] = tn_zero_point_at(node->inputs[1], i);
    return gpu_finish_table(recipe, words, channels);
}

gpu_view gpu_channel_table(gpu_recipe* recipe, const tn_node* node, gpu_channel_layout layout) {
    const int64_t count = layout.runs * layout.padded_columns * CHANNEL_ROWS;
    const int64_t lanes = layout.lanes;
    int32_t* words = gpu_start_table(recipe, count + layout.tail_words);
    for (int64_t i = 0; words && i < layout.tail_words; i++) words[count + i] = layout.tail[i];
    for (int64_t channel = 0; words && channel < layout.runs * layout.columns; channel++) {
        const int64_t place =
            channel / layout.columns * layout.padded_columns + channel % layout.columns;
        int32_t* entry = words + place / lanes * lanes * CHANNEL_ROWS + place % lanes;
        entry[CHANNEL_WEIGHT_ZERO * lanes] =
            tn_zero_point_at(node->inputs[1], channel) + layout.zero_shift;
        if (layout.scaling == SCALING_NONE) continue;
        const gpu_multiplier multiplier =
            gpu_multiplier_of(tn_multiplier_at(node, channel), layout.scaling);
        entry[CHANNEL_MULTIPLIER * lanes] = multiplier.word;
        entry[CHANNEL_EXPONENT * lanes] = multiplier.exponent;
    }
    return gpu_finish_table(recipe, words, count + layout.tail_words);
}

gpu_offers gpu_start_offers(const gpu_chooser* chooser, const gpu_device* device,
                            const tn_node* node, tn_tuning_level level, gpu_choice* out_choices,
                            uint32_t capacity) {
    const uint32_t most = level == TN_TUNING_RAPID ? 3 : level == TN_TUNING_NORMAL ? 6 : capacity;
    gpu_offers offers = {device, node, chooser->accepts, out_choices,
                         (uint32_t)gpu_min(most, capacity)};
    gpu_offer(&offers, chooser->standard(device, node));
    return offers;
}
