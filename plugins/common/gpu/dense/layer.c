#include "layer.h"

#include <math.h>

#include "ops/host_table.h"

/// Kernels add coordinates as `int`, and reach a tile's length past the last result.
#define MOST_REACH 0x1p30
#define TILE_REACH 64

static tn_status check_window(const tn_node* node, tn_message* why) {
    const tn_conv_desc* conv = node->conv;
    for (int axis = 0; axis < 2; axis++) {
        const double input = (double)node->inputs[0]->dims[axis + 1];
        const double taps = (double)node->inputs[1]->dims[axis + 1];
        const double output = (double)node->outputs[0]->dims[axis + 1];
        const double reach = input + (output + TILE_REACH) * conv->strides[axis] +
                             taps * conv->dilations[axis] + fabs((double)conv->pad_before[axis]);
        if (reach >= MOST_REACH) {
            return tn_decline(why, "windows that reach %.0f pixels; the limit is 2^30", reach);
        }
    }
    return TN_OK;
}

tn_status dense_check_node(const gpu_device* device, const tn_node* node, tn_message* why) {
    TN_TRY(gpu_require_floats(device, node, why));
    const tn_tensor* bias = tn_node_input(node, 2);
    if (node->inputs[0]->dtype == TN_BF16 || node->inputs[1]->dtype == TN_BF16 ||
        (bias && bias->dtype == TN_BF16)) {
        return tn_decline(why, "%s of bf16", node->op_name);
    }
    const bool is_matrix = node->op == TN_OP_MATMUL || node->op == TN_OP_FULLY_CONNECTED;
    return is_matrix ? TN_OK : check_window(node, why);
}

static void read_fully_connected(dense_layer* layer) {
    const tn_tensor* y = layer->node->outputs[0];
    layer->sizes.rows = (int)tn_dims_product(y, 0, y->rank - 1);
    layer->sizes.terms = (int)layer->weights->dims[1];
    layer->sizes.row_stride = layer->sizes.terms;
}

static void read_matmul(dense_layer* layer) {
    const tn_tensor* x = layer->x;
    const tn_tensor* y = layer->node->outputs[0];
    struct product_parameters* sizes = &layer->sizes;
    const bool transposes = layer->node->matmul->transpose_a != 0;
    sizes->rows = (int)y->dims[y->rank - 2];
    sizes->terms = (int)x->dims[x->rank - (transposes ? 2 : 1)];
    sizes->batch_stride = sizes->rows * sizes->terms;
    sizes->row_stride = transposes ? 1 : sizes->terms;
    sizes->term_stride = transposes ? sizes->rows : 1;
    layer->weights_by_column = layer->node->matmul->transpose_b != 0;
    layer->batches = (int32_t)tn_dims_product(y, 0, y->rank - 2);
    layer->input_batches = (int32_t)tn_dims_product(x, 0, x->rank - 2);
    layer->weight_batches = (int32_t)tn_dims_product(layer->weights, 0, layer->weights->rank - 2);
    // Matrices that share their weights are one tall matrix.
    if (layer->weight_batches == 1 && !transposes) {
        sizes->rows *= layer->batches;
        layer->batches = layer->input_batches = 1;
    }
    sizes->broadcasts =
        layer->input_batches != layer->batches || layer->weight_batches != layer->batches;
}

static void read_window(const tn_node* node, struct product_parameters* sizes) {
    const tn_conv_desc* conv = node->conv;
    sizes->depth = (int)node->inputs[1]->dims[3];
    sizes->taps_x = (int)node->inputs[1]->dims[2];
    sizes->height = (int)node->inputs[0]->dims[1];
    sizes->width = (int)node->inputs[0]->dims[2];
    sizes->result_height = (int)node->outputs[0]->dims[1];
    sizes->result_width = (int)node->outputs[0]->dims[2];
    sizes->stride_y = conv->strides[0];
    sizes->stride_x = conv->strides[1];
    sizes->dilation_y = conv->dilations[0];
    sizes->dilation_x = conv->dilations[1];
    sizes->before_y = conv->pad_before[0];
    sizes->before_x = conv->pad_before[1];
}

static bool is_pointwise(const dense_layer* layer) {
    const struct product_parameters* sizes = &layer->sizes;
    return layer->taps_y == 1 && sizes->taps_x == 1 && sizes->stride_y == 1 &&
           sizes->stride_x == 1 && sizes->before_y == 0 && sizes->before_x == 0 &&
           sizes->result_height == sizes->height && sizes->result_width == sizes->width;
}

static void read_convolution(dense_layer* layer) {
    const tn_node* node = layer->node;
    struct product_parameters* sizes = &layer->sizes;
    read_window(node, sizes);
    layer->taps_y = (int32_t)layer->weights->dims[1];
    layer->batches = layer->input_batches = layer->weight_batches = node->conv->groups;
    sizes->groups = node->conv->groups;
    sizes->columns /= sizes->groups;
    sizes->terms = (int)tn_dims_product(layer->weights, 1, 4);
    sizes->batch_stride = sizes->depth;
    sizes->row_stride = sizes->groups * sizes->depth;
    sizes->rows = (int)tn_dims_product(node->outputs[0], 0, 3);
    if (is_pointwise(layer)) return;
    layer->form = node->op == TN_OP_CONV2D ? ROWS_OF_WINDOWS : ROWS_OF_PHASES;
    if (layer->form == ROWS_OF_WINDOWS) return;
    layer->phases = (int32_t)(gpu_min(sizes->stride_y, sizes->result_height) *
                              gpu_min(sizes->stride_x, sizes->result_width));
    sizes->rows = (int)(layer->x->dims[0] * gpu_steps(sizes->result_height, sizes->stride_y) *
                        gpu_steps(sizes->result_width, sizes->stride_x));
}

dense_layer dense_layer_of(const tn_node* node) {
    dense_layer layer = {
        .node = node,
        .x = node->inputs[0],
        .weights = node->inputs[1],
        .bias = tn_node_input(node, 2),
        .form = ROWS_OF_MATRIX,
        .sizes = {.columns = (int)tn_tensor_channels(node->outputs[0]),
                  .groups = 1,
                  .term_stride = 1},
        .phases = 1,
        .batches = 1,
        .input_batches = 1,
        .weight_batches = 1,
        .weights_by_column = true,
    };
    if (node->op == TN_OP_FULLY_CONNECTED) {
        read_fully_connected(&layer);
    } else if (node->op == TN_OP_MATMUL) {
        read_matmul(&layer);
    } else {
        read_convolution(&layer);
    }
    return layer;
}

gpu_view dense_broadcast_table(gpu_recipe* recipe, const dense_layer* layer) {
    const tn_tensor* y = layer->node->outputs[0];
    const int64_t count = 2 * (int64_t)layer->batches;
    int32_t* indices = gpu_start_table(recipe, count);
    for (int64_t batch = 0; indices && batch < layer->batches; batch++) {
        indices[2 * batch] = (int32_t)gpu_matrix_of(layer->x, y, batch);
        indices[2 * batch + 1] = (int32_t)gpu_matrix_of(layer->weights, y, batch);
    }
    return gpu_finish_table(recipe, indices, count);
}
