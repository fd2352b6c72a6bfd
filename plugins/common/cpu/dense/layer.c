#include "layer.h"

#include <math.h>
#include <tenon/kit.h>

static bool is_f32(const tn_node* node) {
    return tn_kit_require_type(node, TN_F32, NULL) == TN_OK;
}

static bool is_convolution(tn_op op) {
    return op == TN_OP_CONV2D || op == TN_OP_DEPTHWISE_CONV2D || op == TN_OP_TRANSPOSE_CONV2D;
}

bool cpu_is_layer(const tn_node* node) {
    const tn_op op = node->op;
    return (is_convolution(op) || op == TN_OP_MATMUL || op == TN_OP_FULLY_CONNECTED) &&
           is_f32(node);
}

void cpu_layer_take_output(cpu_layer* layer, const tn_node* node) {
    layer->y = node->outputs[0];
    if (!node->has_clamp) return;
    layer->min = node->clamp_min;
    layer->max = node->clamp_max;
}

static void read_convolution(cpu_layer* layer) {
    const tn_node* node = layer->node;
    if (!is_convolution(node->op)) return;
    layer->conv = *node->conv;
    layer->groups = node->op == TN_OP_DEPTHWISE_CONV2D ? layer->x->dims[3] : layer->conv.groups;
}

cpu_layer cpu_layer_of(const tn_node* node) {
    cpu_layer layer = {
        .node = node,
        .x = node->inputs[0],
        .weights = node->inputs[1],
        .bias = tn_node_input(node, 2),
        .min = -INFINITY,
        .max = INFINITY,
    };
    read_convolution(&layer);
    cpu_layer_take_output(&layer, node);
    return layer;
}

bool cpu_layer_is_depthwise(const cpu_layer* layer) {
    if (layer->node->op != TN_OP_CONV2D && layer->node->op != TN_OP_DEPTHWISE_CONV2D) return false;
    return layer->groups == layer->x->dims[3] && layer->groups == layer->y->dims[3];
}

/// Whether `node` pads with zeros, and only along `axes`, which has a bit for each.
static bool pads_with_zeros(const tn_node* node, uint32_t axes) {
    if (node->op != TN_OP_PAD || node->pad->mode != TN_PAD_CONSTANT || node->has_clamp)
        return false;
    const tn_tensor* value = tn_node_input(node, 1);
    if (value && (!tn_is_constant(value) || *(const float*)value->data != 0)) return false;
    for (uint32_t axis = 0; axis < node->inputs[0]->rank; axis++) {
        if (!(axes >> axis & 1) && (node->pad->before[axis] || node->pad->after[axis]))
            return false;
    }
    return true;
}

bool cpu_layer_prepend(cpu_layer* layer, const tn_node* node) {
    if (layer->node->op != TN_OP_CONV2D && layer->node->op != TN_OP_DEPTHWISE_CONV2D) return false;
    if (!pads_with_zeros(node, 1 << 1 | 1 << 2)) return false;
    tn_conv_desc conv = layer->conv;
    for (int axis = 0; axis < 2; axis++) {
        if (__builtin_add_overflow(conv.pad_before[axis], node->pad->before[axis + 1],
                                   &conv.pad_before[axis]) ||
            __builtin_add_overflow(conv.pad_after[axis], node->pad->after[axis + 1],
                                   &conv.pad_after[axis])) {
            return false;
        }
    }
    layer->conv = conv;
    layer->pad = node;
    layer->x = node->inputs[0];
    return true;
}

bool cpu_layer_turn_weights(cpu_layer* layer, const tn_node* node) {
    if (layer->node->op != TN_OP_MATMUL || node->op != TN_OP_TRANSPOSE) return false;
    const int32_t last = (int32_t)layer->weights->rank - 1;
    for (int32_t axis = 0; axis < last; axis++) {
        if (node->transpose->axes[axis] != (axis == last - 1 ? last : axis)) return false;
    }
    layer->weights = node->inputs[0];
    layer->turns_weights = true;
    return true;
}

static bool append_sum(cpu_layer* layer, const tn_node* node) {
    const bool first = node->inputs[0]->id == layer->y->id;
    const tn_tensor* other = node->inputs[first ? 1 : 0];
    if (other->id == layer->y->id || !tn_same_shape(node->outputs[0], layer->y)) return false;
    const bool is_row = cpu_is_row_of(other, layer->y);
    if (is_row && !layer->bias) {
        layer->bias = other;
        return true;
    }
    if (layer->addend || cpu_layer_is_depthwise(layer)) return false;
    if (!is_row && !tn_same_shape(other, layer->y)) return false;
    layer->addend = other;
    return true;
}

static bool is_activation(const tn_node* node) {
    if (node->op == TN_OP_ACTIVATION) return true;
    return node->op == TN_OP_UNARY &&
           (node->unary->kind == TN_UNARY_SIGMOID || node->unary->kind == TN_UNARY_TANH);
}

bool cpu_layer_append(cpu_layer* layer, const tn_node* node) {
    if (cpu_layer_activates(layer) || !is_f32(node)) return false;
    if (is_activation(node)) {
        if (node->has_clamp) return false;
        if (node->op == TN_OP_UNARY) layer->function = node->unary->kind;
        if (node->op == TN_OP_ACTIVATION) layer->activation = *node->activation;
        layer->y = node->outputs[0];
        return true;
    }
    if (layer->min != -INFINITY || layer->max != INFINITY) return false;
    const bool is_sum = node->op == TN_OP_BINARY && node->binary->kind == TN_BINARY_ADD;
    if (is_sum ? !append_sum(layer, node) : node->op != TN_OP_CLAMP) return false;
    cpu_layer_take_output(layer, node);
    return true;
}

static bool appends_zero_columns(const tn_node* node) {
    const uint32_t last = node->outputs[0]->rank - 1;
    return pads_with_zeros(node, 1U << last) && !node->pad->before[last];
}

bool cpu_layer_extend_addend(cpu_layer* layer, const tn_node* node) {
    if (layer->y->rank == 0 || !tn_same_shape(layer->addend, layer->y)) return false;
    if (!appends_zero_columns(node)) return false;
    layer->addend = node->inputs[0];
    layer->addend_pad = node;
    return true;
}

bool cpu_layer_resize(cpu_layer* layer) {
    read_convolution(layer);
    if (layer->pad && !cpu_layer_prepend(layer, layer->pad)) return false;
    if (layer->addend_pad && !appends_zero_columns(layer->addend_pad)) return false;
    return !layer->addend || !cpu_layer_is_depthwise(layer);
}

void cpu_layer_activate(const cpu_layer* layer, const cpu_map_kernels* maps, float* data,
                        size_t stride, size_t rows, size_t columns) {
    if (!cpu_layer_activates(layer)) return;
    cpu_map* map =
        layer->function ? maps->unary[layer->function] : maps->activation[layer->activation.kind];
    const cpu_map_params params = {layer->activation.alpha, layer->activation.beta};
    if (stride == columns) {
        cpu_map_row(map, &params, rows * columns, data, data);
    } else {
        const ptrdiff_t row_bytes = (ptrdiff_t)(stride * sizeof *data);
        map(&(cpu_map_tile){rows, columns, {{data, row_bytes}}, data, row_bytes}, &params);
    }
}
