/// Rewrites that merge a node into the one before it.
#include <math.h>

#include "graph/constants.h"
#include "graph/rewrite.h"

/// The node whose first output is `value`, if nothing else reads that.
static tn_vertex* sole_producer(const tn_value* value) {
    if (tn_is_constant(&value->tensor) || value->tensor.use_count != 1) return NULL;
    return value->producer && tn_output_of(value->producer, 0) == value ? value->producer : NULL;
}

/// Notes, for plans, that `vertex` now does the work of `merged` too.
static void absorb(tn_dag* dag, tn_vertex* vertex, const tn_vertex* merged) {
    if (strcmp(vertex->node.name, merged->node.name) == 0) return;
    tn_dag_push(dag, &vertex->absorbed, (void*)merged->node.name);
}

/// The f32 layer with constant weights that computes `value` for one reader; or NULL.
static const tn_node* weighted_layer(const tn_value* value) {
    const tn_vertex* producer = sole_producer(value);
    if (!producer || value->tensor.dtype != TN_F32) return NULL;
    const tn_node* node = &producer->node;
    const bool weighted = node->op == TN_OP_CONV2D || node->op == TN_OP_DEPTHWISE_CONV2D ||
                          node->op == TN_OP_TRANSPOSE_CONV2D || node->op == TN_OP_CONV3D ||
                          node->op == TN_OP_FULLY_CONNECTED;
    if (!weighted || node->has_clamp) return NULL;
    for (uint32_t i = 1; i < node->input_count; i++) {
        const tn_tensor* input = node->inputs[i];
        if (input && (!tn_is_constant(input) || input->dtype != TN_F32)) return NULL;
    }
    return node;
}

/// y = (x - mean) * factor + offset, with constants [C] that may each be NULL.
typedef struct affine {
    const tn_tensor* mean;
    const tn_tensor* factor;
    const tn_tensor* offset;
} affine;

/// The largest magnitude in the f32 vector `tensor`: NaN if it has one, or is no constant. Its data
/// is kept, as a vector costs more to compute again than to hold.
static float largest_magnitude(tn_dag* dag, const tn_tensor* tensor) {
    if (!tn_dag_ok(dag) || !tn_is_constant(tensor)) return NAN;
    tn_value* value = tn_value_of(tensor);
    value->holds++;
    float largest = tn_constant_materialise(dag, value) ? 0 : NAN;
    const int64_t count = tn_tensor_count(tensor);
    for (int64_t i = 0; i < count && !isnan(largest); i++) {
        const float size = fabsf(((const float*)tensor->data)[i]);
        if (!(size <= largest)) largest = size;
    }
    return largest;
}

/// Factors far from 1 stay where they are, since they would take the layer's terms out of f32's
/// range even where its result is within. Some may be tiny, as those of dead channels are.
static bool is_moderate(tn_dag* dag, const tn_tensor* factors) {
    const float largest = largest_magnitude(dag, factors);
    return largest >= 0x1p-24F && largest <= 0x1p24F;
}

/// The sums that a larger folded bias cancels would be rounded to steps of more than 2^-11, where
/// the graph takes the mean off before it magnifies the rest.
#define LARGEST_BIAS 0x1p13F

static bool fold_into(tn_dag* dag, tn_vertex* vertex, const tn_node* layer, affine map) {
    tn_builder* builder = &dag->builder;
    const tn_tensor* weights = layer->inputs[1];
    const tn_tensor* bias = tn_node_input(layer, 2);
    const int64_t channels = tn_tensor_channels(layer->outputs[0]);
    if (map.factor && (dag->keeps_factors || !is_moderate(dag, map.factor))) return false;
    if (map.mean) {
        bias = bias ? tn_build_binary(builder, TN_BINARY_SUB, bias, map.mean)
                    : tn_build_unary(builder, TN_UNARY_NEG, map.mean);
    }
    if (map.factor) {
        // Output channels are the weights' first axis, except in a depthwise convolution.
        const int64_t dims[] = {channels, 1, 1, 1, 1};
        const uint32_t rank = layer->op == TN_OP_DEPTHWISE_CONV2D ? 1 : weights->rank;
        const tn_tensor* factor = tn_build_reshape(builder, map.factor, rank, dims);
        weights = tn_build_binary(builder, TN_BINARY_MUL, weights, factor);
        if (!tn_constant_watch(dag, tn_value_of(weights))) return false;
        if (bias) bias = tn_build_binary(builder, TN_BINARY_MUL, bias, map.factor);
    }
    if (map.offset) {
        bias = bias ? tn_build_binary(builder, TN_BINARY_ADD, bias, map.offset) : map.offset;
    }
    if (bias && !(largest_magnitude(dag, bias) <= LARGEST_BIAS)) return false;
    const tn_tensor* inputs[] = {layer->inputs[0], weights, bias};
    tn_node folded = *layer;
    folded.inputs = inputs;
    folded.input_count = bias ? 3 : 2;
    folded.has_clamp = vertex->node.has_clamp;
    folded.clamp_min = vertex->node.clamp_min;
    folded.clamp_max = vertex->node.clamp_max;
    const tn_tensor* y = tn_build_node(builder, &folded, NULL);
    tn_vertex* merged = tn_value_of(y)->producer;
    if (merged) {
        merged->absorbed = ((const tn_vertex*)layer)->absorbed;
        absorb(dag, merged, vertex);
    }
    return tn_replace_output(vertex, 0, y);
}

static bool fold_batch_norm(tn_dag* dag, tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    const tn_node* layer = weighted_layer(tn_input_of(vertex, 0));
    if (!layer || (uint32_t)node->norm->axis != node->inputs[0]->rank - 1) return false;
    for (uint32_t i = 1; i < node->input_count; i++) {
        const tn_tensor* input = node->inputs[i];
        if (input && (!tn_is_constant(input) || input->dtype != TN_F32)) return false;
    }
    tn_builder* builder = &dag->builder;
    const tn_tensor* variance =
        tn_build_binary_scalar(builder, TN_BINARY_ADD, node->inputs[2], node->norm->epsilon);
    const tn_tensor* factor = tn_build_unary(builder, TN_UNARY_RSQRT, variance);
    if (tn_node_input(node, 3)) {
        factor = tn_build_binary(builder, TN_BINARY_MUL, factor, node->inputs[3]);
    }
    return fold_into(dag, vertex, layer, (affine){node->inputs[1], factor, tn_node_input(node, 4)});
}

static bool fold_binary(tn_dag* dag, tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    const int32_t kind = node->binary->kind;
    const uint32_t side = tn_is_constant(node->inputs[0]) ? 1 : 0;
    if (kind != TN_BINARY_ADD && kind != TN_BINARY_MUL && (kind != TN_BINARY_SUB || side)) {
        return false;
    }
    const tn_node* layer = weighted_layer(tn_input_of(vertex, side));
    const tn_tensor* constant = node->inputs[1 - side];
    if (!layer || !tn_is_constant(constant)) return false;
    if (!tn_same_shape(node->inputs[side], node->outputs[0])) return false;
    const int64_t count = tn_tensor_count(constant);
    if (count != tn_tensor_channels(constant)) return false;
    const int64_t channels = tn_tensor_channels(node->outputs[0]);
    const tn_tensor* vector = tn_build_reshape(&dag->builder, constant, 1, &count);
    if (count != channels) vector = tn_build_broadcast(&dag->builder, vector, 1, &channels);
    const affine map = {kind == TN_BINARY_SUB ? vector : NULL,
                        kind == TN_BINARY_MUL ? vector : NULL,
                        kind == TN_BINARY_ADD ? vector : NULL};
    return fold_into(dag, vertex, layer, map);
}

bool tn_rule_fold_affine(tn_dag* dag, tn_vertex* vertex) {
    if (vertex->node.op == TN_OP_BATCH_NORM) return fold_batch_norm(dag, vertex);
    return vertex->node.op == TN_OP_BINARY && fold_binary(dag, vertex);
}

bool tn_rule_fuse_clamp(tn_dag* dag, tn_vertex* vertex) {
    const tn_node* clamp = &vertex->node;
    if (clamp->op != TN_OP_CLAMP || !clamp->has_clamp) return false;
    tn_value* x = tn_input_of(vertex, 0);
    tn_vertex* producer = sole_producer(x);
    if (!producer || !(producer->row->flags & TN_ROW_TAKES_CLAMP)) return false;
    tn_node* node = &producer->node;
    if (!tn_same_type(&x->tensor, clamp->outputs[0]) || x->tensor.channel_scales) return false;
    if (!tn_dtype_is_float(x->tensor.dtype) &&
        (!tn_is_quantized(&x->tensor) || node->rounding != clamp->rounding)) {
        return false;
    }
    const float min = node->has_clamp ? fmaxf(node->clamp_min, clamp->clamp_min) : clamp->clamp_min;
    const float max = node->has_clamp ? fminf(node->clamp_max, clamp->clamp_max) : clamp->clamp_max;
    if (min > max) return false;
    node->has_clamp = 1;
    node->clamp_min = min;
    node->clamp_max = max;
    absorb(dag, producer, vertex);
    x->tensor.use_count = 0;
    return tn_replace_output(vertex, 0, &x->tensor);
}
