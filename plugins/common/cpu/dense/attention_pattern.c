// Finds attention as exporters write it: a product, a scale, a mask, a softmax and a product, with
// the transposes that split and join the heads, which become strides.
#include <math.h>

#include "attention.h"
#include "layer.h"
#include "match.h"

static bool is_product(const tn_node* node) {
    return node && node->op == TN_OP_MATMUL && cpu_is_layer(node) && !node->has_clamp &&
           !node->matmul->transpose_a && node->outputs[0]->rank <= 4;
}

/// The node that makes the only use of `tensor`, if it has no clamp.
static const tn_node* only_reader(const cpu_match* match, const tn_tensor* tensor) {
    const tn_node* node = tensor->use_count == 1 ? cpu_match_only_consumer(match, tensor) : NULL;
    return node && !node->has_clamp ? node : NULL;
}

/// A larger or smaller factor stays where it is. It may be what keeps the product within f32.
static bool is_moderate(float factor) {
    return fabsf(factor) >= 0x1p-16F && fabsf(factor) <= 0x1p16F;
}

/// If `node` multiplies or divides a tensor by a constant scalar, takes it into the group and
/// `scale`, and returns that tensor.
static const tn_tensor* take_scale(cpu_match* match, const tn_node* node, float* scale) {
    if (!node || node->op != TN_OP_BINARY || node->has_clamp) return NULL;
    const bool divides = node->binary->kind == TN_BINARY_DIV;
    if (!divides && node->binary->kind != TN_BINARY_MUL) return NULL;
    const bool scalar_first = !divides && !tn_is_constant(node->inputs[1]);
    const tn_tensor* scalar = node->inputs[scalar_first ? 0 : 1];
    const tn_tensor* x = node->inputs[scalar_first ? 1 : 0];
    if (!tn_is_constant(scalar) || tn_tensor_count(scalar) != 1) return NULL;
    const float factor = *(const float*)scalar->data;
    const float scaled = divides ? *scale / factor : *scale * factor;
    if (!is_moderate(factor) || !is_moderate(scaled)) return NULL;
    if (!tn_same_shape(x, node->outputs[0])) return NULL;
    if (!cpu_match_take(match, node)) return NULL;
    *scale = scaled;
    return x;
}

/// The axis of `heads.tensor` behind each of the four.
typedef struct permutation {
    uint32_t axes[4];
} permutation;

static cpu_heads permuted_heads(const tn_tensor* tensor, permutation order) {
    const cpu_heads plain = cpu_heads_of(tensor);
    cpu_heads heads = plain;
    for (size_t axis = 0; axis < 4; axis++) heads.strides[axis] = plain.strides[order.axes[axis]];
    return heads;
}

/// The permutation of a transpose's input that `order` is of its output.
static permutation before_transpose(permutation order, const tn_node* transpose) {
    const uint32_t missing = 4 - transpose->inputs[0]->rank;
    for (size_t i = 0; i < 4; i++) {
        if (order.axes[i] < missing) continue;
        order.axes[i] = missing + (uint32_t)transpose->transpose->axes[order.axes[i] - missing];
    }
    return order;
}

/// Follows an operand back through transposes, and with `scale` through scalings. `any_way_round`
/// lets its rows rather than its columns be the ones that lie side by side.
static cpu_heads trace_operand(cpu_match* match, const tn_tensor* tensor, bool transposed,
                               bool any_way_round, float* scale) {
    permutation order = {{0, 1, transposed ? 3 : 2, transposed ? 2 : 3}};
    const tn_node* node = NULL;
    while (tensor->use_count == 1 && (node = cpu_match_producer(match, tensor))) {
        const tn_tensor* unscaled = scale ? take_scale(match, node, scale) : NULL;
        if (unscaled) {
            tensor = unscaled;
            continue;
        }
        if (node->op != TN_OP_TRANSPOSE || node->has_clamp) break;
        const permutation earlier = before_transpose(order, node);
        if (earlier.axes[3] != 3 && !(any_way_round && earlier.axes[2] == 3)) break;
        if (!cpu_match_take(match, node)) break;
        order = earlier;
        tensor = node->inputs[0];
    }
    return permuted_heads(tensor, order);
}

/// The output, through a transpose that keeps its rows whole.
static cpu_heads trace_output(cpu_match* match, const tn_tensor* y) {
    const tn_node* node = only_reader(match, y);
    if (!node || node->op != TN_OP_TRANSPOSE) return cpu_heads_of(y);
    const permutation forward = before_transpose((permutation){{0, 1, 2, 3}}, node);
    if (forward.axes[3] != 3 || !cpu_match_take(match, node)) return cpu_heads_of(y);
    permutation inverse;
    for (uint32_t axis = 0; axis < 4; axis++) inverse.axes[forward.axes[axis]] = axis;
    return permuted_heads(node->outputs[0], inverse);
}

/// Takes the nodes from the scores to the probabilities, and returns those; or NULL.
static const tn_tensor* take_softmax(cpu_match* match, const tn_tensor* scores,
                                     cpu_attention* attention) {
    const tn_node* node = only_reader(match, scores);
    while (take_scale(match, node, &attention->desc.scale)) {
        scores = node->outputs[0];
        node = only_reader(match, scores);
    }
    if (node && node->op == TN_OP_BINARY && node->binary->kind == TN_BINARY_ADD) {
        if (!tn_same_shape(node->outputs[0], scores) || !cpu_match_take(match, node)) return NULL;
        attention->mask = cpu_heads_of(node->inputs[node->inputs[0]->id == scores->id ? 1 : 0]);
        scores = node->outputs[0];
        node = only_reader(match, scores);
    }
    if (!node || node->op != TN_OP_SOFTMAX || node->softmax->beta != 1) return NULL;
    if (node->softmax->axis != (int32_t)scores->rank - 1) return NULL;
    return cpu_match_take(match, node) ? node->outputs[0] : NULL;
}

static bool is_variable(const cpu_heads* heads) {
    return heads->tensor && !tn_is_constant(heads->tensor);
}

static bool describe(cpu_match* match, const tn_node* first, cpu_attention* out) {
    if (!is_product(first)) return false;
    *out = (cpu_attention){.heads_per_key = 1, .desc.scale = 1};
    const tn_tensor* scores = first->outputs[0];
    const tn_tensor* weights = take_softmax(match, scores, out);
    const tn_node* second = weights ? only_reader(match, weights) : NULL;
    if (!is_product(second) || second->inputs[0]->id != weights->id) return false;
    const tn_tensor* y = second->outputs[0];
    const uint32_t rank = scores->rank;
    if (y->rank != rank || !tn_tensor_count(scores) ||
        tn_dims_product(y, 0, rank - 1) != tn_dims_product(scores, 0, rank - 1) ||
        !cpu_match_take(match, second)) {
        return false;
    }
    out->batches = rank > 3 ? (size_t)y->dims[0] : 1;
    out->heads = rank > 2 ? (size_t)y->dims[rank - 3] : 1;
    out->queries = (size_t)y->dims[rank - 2];
    out->keys = (size_t)tn_tensor_channels(scores);
    out->depth = (size_t)tn_tensor_channels(first->inputs[0]);
    out->value_depth = (size_t)tn_tensor_channels(y);
    out->q = trace_operand(match, first->inputs[0], false, false, &out->desc.scale);
    out->k =
        trace_operand(match, first->inputs[1], !first->matmul->transpose_b, true, &out->desc.scale);
    out->v = trace_operand(match, second->inputs[1], second->matmul->transpose_b, true, NULL);
    out->y = trace_output(match, y);
    // Constant keys or values are weights, which separate products pack only once.
    return is_variable(&out->k) && is_variable(&out->v);
}

static bool match_attention(tn_device* device, cpu_match* match, const tn_node* seed) {
    (void)device;
    cpu_attention attention;
    return describe(match, seed, &attention);
}

static tn_status create_attention(tn_device* device, cpu_match* match, const tn_node* seed,
                                  const tn_graph* group, tn_workload** out_workload,
                                  tn_message* why) {
    cpu_attention attention;
    if (!describe(match, seed, &attention)) return tn_decline(why, "the group is no attention");
    return cpu_attention_new(device, &attention, group, out_workload, why);
}

const cpu_pattern cpu_attention_pattern = {match_attention, .create_by_matching = create_attention};
