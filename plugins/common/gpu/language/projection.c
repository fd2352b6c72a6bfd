// One product for the queries, keys and values. It reads their input once, and gives a device three
// times the work to share out.
#include <tenon/kit.h>

#include "attention_group.h"

enum { WEIGHTS, BIAS };

/// The layer that makes one of attention's inputs.
typedef struct layer {
    const tn_node* product;  ///< NULL if there is none.
    const tn_tensor* x;
    const tn_tensor* y;
    const tn_tensor* bias;  ///< May be NULL.
} layer;

static bool is_by_column(const tn_node* product) {
    return product->op == TN_OP_FULLY_CONNECTED || product->matmul->transpose_b;
}

static bool is_bias_of(const tn_tensor* tensor, const tn_node* product) {
    const int64_t columns = tn_tensor_channels(product->outputs[0]);
    return tn_is_constant(tensor) && tensor->dtype == product->inputs[1]->dtype &&
           tn_tensor_count(tensor) == columns && tn_tensor_channels(tensor) == columns;
}

static bool is_plain_product(const tn_node* node, const tn_tensor* y) {
    const bool is_product = node->op == TN_OP_FULLY_CONNECTED ||
                            (node->op == TN_OP_MATMUL && !node->matmul->transpose_a);
    return is_product && !node->has_clamp && tn_dtype_is_float(node->inputs[1]->dtype) &&
           tn_is_constant(node->inputs[1]) && node->inputs[1]->rank == 2 &&
           tn_tensor_count(node->inputs[1]) > 0 &&
           tn_tensor_channels(node->outputs[0]) == tn_tensor_channels(y);
}

static const tn_node* take_sole_producer(gpu_subgraph* subgraph, const tn_tensor* tensor) {
    return tensor->use_count == 1 ? gpu_subgraph_take_producer(subgraph, tensor) : NULL;
}

/// A layer that wants a matrix may have a reshape of its own before it.
static const tn_tensor* take_reshape(gpu_subgraph* subgraph, const tn_tensor* x) {
    const tn_node* node = take_sole_producer(subgraph, x);
    if (!node) return x;
    if (node->op == TN_OP_RESHAPE && node->inputs[0]->rank >= 2 &&
        tn_tensor_channels(node->inputs[0]) == tn_tensor_channels(x)) {
        return node->inputs[0];
    }
    subgraph->count--;
    return x;
}

/// It may take nodes even if it finds no layer.
static layer take_layer(gpu_subgraph* subgraph, const tn_tensor* y) {
    const tn_node* node = take_sole_producer(subgraph, y);
    const tn_tensor* bias = NULL;
    if (node && node->op == TN_OP_BINARY && node->binary->kind == TN_BINARY_ADD &&
        !node->has_clamp) {
        const bool is_first = tn_is_constant(node->inputs[0]);
        bias = node->inputs[!is_first];
        node = take_sole_producer(subgraph, node->inputs[is_first]);
    }
    if (!node || !is_plain_product(node, y) || (bias && tn_node_input(node, 2))) return (layer){0};
    if (!bias) bias = tn_node_input(node, 2);
    if (bias && !is_bias_of(bias, node)) return (layer){0};
    return (layer){node, take_reshape(subgraph, node->inputs[0]), y, bias};
}

static bool are_siblings(const layer* a, const layer* b) {
    return a->product && b->product && a->x == b->x &&
           a->product->inputs[1]->dtype == b->product->inputs[1]->dtype &&
           is_by_column(a->product) == is_by_column(b->product);
}

/// Fills `self` with the product of those of the three layers that are there.
static void join(const layer layers[3], const layer* first, gpu_projection* self) {
    const bool by_column = is_by_column(first->product);
    const int64_t terms = tn_tensor_channels(first->x);
    const size_t element = tn_dtype_size(first->product->inputs[1]->dtype);
    *self = (gpu_projection){.node = *first->product, .result = *first->y};
    gpu_joined* weights = &self->constants[WEIGHTS];
    gpu_joined* bias = &self->constants[BIAS];
    weights->layout.rows = by_column ? 1 : (size_t)terms;
    bias->layout.rows = 1;
    int64_t columns = 0;
    for (int i = 0; i < 3; i++) {
        if (!layers[i].product) continue;
        const int64_t own = tn_tensor_channels(layers[i].y);
        columns += own;
        // Some of the results may be stored as f16, and others not.
        if (layers[i].y->dtype == TN_F32) self->result.dtype = TN_F32;
        weights->parts[i] = layers[i].product->inputs[1];
        weights->layout.row_bytes[i] = tn_tensor_bytes(weights->parts[i]) / weights->layout.rows;
        bias->parts[i] = layers[i].bias;
        bias->layout.row_bytes[i] = (size_t)own * element;
        if (layers[i].bias) self->operands[2] = &bias->whole;
    }
    weights->whole = *first->product->inputs[1];
    weights->whole.data = NULL;
    bias->whole = weights->whole;
    weights->whole.dims[!by_column] = columns;
    bias->whole.rank = 1;
    bias->whole.dims[0] = columns;
    self->result.rank = first->x->rank;
    memcpy(self->result.dims, first->x->dims, sizeof self->result.dims);
    self->result.dims[self->result.rank - 1] = columns;

    self->operands[0] = first->x;
    self->operands[1] = &weights->whole;
    self->operands[3] = &self->result;
    self->node.input_count = self->operands[2] ? 3 : 2;
    self->node.inputs = self->operands;
    self->node.outputs = &self->operands[3];
}

/// Moves the inputs that the layers made into the joint result.
static bool move_inputs(gpu_attention* attention, const layer layers[3]) {
    gpu_heads inputs[3];
    memcpy(inputs, attention->inputs, sizeof inputs);
    int64_t column = 0;
    for (int i = 0; i < 3; i++) {
        if (!layers[i].product) continue;
        if (!gpu_heads_within(&inputs[i], &attention->projection.result, column)) return false;
        if (!gpu_heads_have_dense_rows(&inputs[i])) return false;
        column += tn_tensor_channels(layers[i].y);
    }
    memcpy(attention->inputs, inputs, sizeof inputs);
    return true;
}

void gpu_join_projections(const gpu_device* device, gpu_subgraph* subgraph,
                          gpu_attention* attention) {
    const uint32_t count = subgraph->count;
    layer layers[3];
    for (int i = 0; i < 3; i++) {
        // The model has joined them itself.
        if (attention->inputs[i].tensor == attention->inputs[(i + 1) % 3].tensor) return;
        layers[i] = take_layer(subgraph, attention->inputs[i].tensor);
        subgraph->count = count;
    }
    const bool has_queries =
        are_siblings(&layers[0], &layers[1]) || are_siblings(&layers[0], &layers[2]);
    if (!has_queries && !are_siblings(&layers[1], &layers[2])) return;
    const layer first = layers[!has_queries];
    bool is_whole = true;
    for (int i = 0; i < 3; i++) {
        if (are_siblings(&layers[i], &first)) {
            layers[i] = take_layer(subgraph, attention->inputs[i].tensor);
            is_whole &= are_siblings(&layers[i], &first);
        } else {
            layers[i].product = NULL;
        }
    }
    gpu_projection* projection = &attention->projection;
    join(layers, &first, projection);
    tn_message unheard;
    if (!is_whole || gpu_find_op(device, &projection->node, &projection->op, &unheard) != TN_OK ||
        !move_inputs(attention, layers)) {
        projection->op = NULL;
        subgraph->count = count;
    }
}
