// Fuses attention with the transposes that split and join its heads, and with broadcasts of its
// operands, which all become strides; and with the casts from and to f16.
#include "attention.h"
#include "match.h"

/// The axis of `heads.tensor` behind each of the four.
typedef struct permutation {
    uint32_t axes[4];
} permutation;

static cpu_heads permuted_heads(const tn_tensor* tensor, permutation order) {
    cpu_heads heads = {tensor};
    for (size_t axis = 0; axis < 4; axis++) heads.axes[axis] = (uint8_t)order.axes[axis];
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

/// With fewer, the copies in f32 are small or short-lived, and heads that share keys would each
/// widen them for little work.
#define FEWEST_QUERIES_FOR_CASTS 32

static bool is_cast(const tn_node* node, tn_dtype from, tn_dtype to) {
    return node && node->op == TN_OP_CAST && node->inputs[0]->dtype == from &&
           node->outputs[0]->dtype == to && tn_tensor_count(node->outputs[0]);
}

static bool repeats_whole_heads(const tn_node* node) {
    if (node->op != TN_OP_BROADCAST_TO) return false;
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    return x->rank == 4 && x->dims[2] == y->dims[2] && x->dims[3] == y->dims[3];
}

/// Follows an operand back. `any_way_round` lets its rows rather than its columns be the ones that
/// lie side by side.
static cpu_heads trace_operand(cpu_match* match, const tn_tensor* tensor, bool any_way_round,
                               bool takes_cast) {
    permutation order = {{0, 1, 2, 3}};
    const tn_node* node = NULL;
    while (tensor->use_count == 1 && (node = cpu_match_producer(match, tensor))) {
        permutation earlier = order;
        if (node->op == TN_OP_TRANSPOSE) {
            earlier = before_transpose(order, node);
        } else if (!(takes_cast && is_cast(node, TN_F16, TN_F32)) &&
                   !(repeats_whole_heads(node) && order.axes[2] >= 2 && order.axes[3] >= 2)) {
            break;
        }
        if (earlier.axes[3] != 3 && !(any_way_round && earlier.axes[2] == 3)) break;
        if (!cpu_match_take(match, node)) break;
        order = earlier;
        tensor = node->inputs[0];
    }
    return permuted_heads(tensor, order);
}

/// The output, through reshapes that lead back to its axes and a transpose that keeps its rows.
static cpu_heads trace_output(cpu_match* match, const tn_tensor* y,
                              const tn_tensor** out_reshaped) {
    const size_t size = cpu_match_size(match);
    const tn_node* node = cpu_match_only_consumer(match, y);
    while (node && node->op == TN_OP_RESHAPE && cpu_match_take(match, node)) {
        node = cpu_match_only_consumer(match, node->outputs[0]);
    }
    if (node && node->op == TN_OP_TRANSPOSE && node->inputs[0]->dtype == y->dtype &&
        cpu_has_same_axes(node->inputs[0], y)) {
        const permutation forward = before_transpose((permutation){{0, 1, 2, 3}}, node);
        permutation inverse;
        for (uint32_t axis = 0; axis < 4; axis++) inverse.axes[forward.axes[axis]] = axis;
        if (forward.axes[3] == 3 && cpu_match_take(match, node)) {
            if (node->inputs[0]->id != y->id) *out_reshaped = node->inputs[0];
            return permuted_heads(node->outputs[0], inverse);
        }
    }
    cpu_match_rewind(match, size);
    return cpu_heads_of(y);
}

static bool describe(cpu_match* match, const tn_node* node, cpu_attention* out) {
    if (node->op != TN_OP_ATTENTION || !tn_tensor_count(node->outputs[0])) return false;
    *out = cpu_attention_of(node);
    const bool casts = node->inputs[0]->dims[2] >= FEWEST_QUERIES_FOR_CASTS;
    out->q = trace_operand(match, node->inputs[0], false, casts);
    // A cast would convert a cache's whole capacity.
    const bool cache_casts = casts || tn_node_input(node, 5);
    out->k = trace_operand(match, node->inputs[1], true, cache_casts);
    out->v = trace_operand(match, node->inputs[2], true, cache_casts);
    const tn_node* next = cpu_match_only_consumer(match, node->outputs[0]);
    const bool narrows = casts && is_cast(next, TN_F32, TN_F16) && cpu_match_take(match, next);
    out->y = trace_output(match, (narrows ? next : node)->outputs[0], &out->reshaped);
    return true;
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
