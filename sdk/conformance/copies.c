#include "copies.h"

#include <math.h>

const tn_tensor* copy_by(draft* graph, const tn_tensor* x, int way) {
    if (way == BY_REVERSAL)
        return draft_apply(graph, NODE(TN_OP_REVERSE, TN_DESC(tn_reverse_desc, .axes = 0), x),
                           NULL);
    if (way == BY_CLAMP) return tn_build_clamp(&graph->builder, x, -INFINITY, INFINITY);
    if (way == BY_PADDING)
        return draft_apply(graph, NODE(TN_OP_PAD, TN_DESC(tn_pad_desc, .mode = 0), x), NULL);
    if (way == BY_MAXIMUM) return tn_build_binary(&graph->builder, TN_BINARY_MAX, x, x);
    tn_tensor* neutral = draft_tensor(graph, x, tn_shape_desc_of(x->rank, x->dims));
    const int64_t count = tn_tensor_count(x);
    for (int64_t i = 0; i < count && way == BY_PRODUCT; i++) draft_set(graph, neutral, i, 1);
    return tn_build_binary(&graph->builder, way == BY_PRODUCT ? TN_BINARY_MUL : TN_BINARY_ADD, x,
                           neutral);
}

/// Gives the nodes that read input `x` a copy of it, whose node comes first.
static void copy_input(draft* d, const tn_tensor* x, int way) {
    const tn_tensor* copy = copy_by(d, x, way);
    const tn_node copying = d->nodes[d->node_count - 1];
    for (uint32_t at = d->node_count - 1; at > 0; at--) {
        d->nodes[at] = d->nodes[at - 1];
        const tn_tensor** inputs = (const tn_tensor**)d->nodes[at].inputs;
        for (uint32_t i = 0; i < d->nodes[at].input_count; i++) {
            if (inputs[i] == x) inputs[i] = copy;
        }
    }
    d->nodes[0] = copying;
}

void draft_enclose(draft* d) {
    // The core writes only over what the same backend has made, so the cases take each way in turn.
    const int turn = (int)(d->test->number + d->test->number / WAY_COUNT);
    for (uint32_t id = 0, count = d->tensor_count; id < count; id++) {
        const tn_tensor* x = &d->tensors[id];
        if (d->roles[id] == ROLE_INPUT && x->dtype == d->dtype && x->rank && !x->channel_scales &&
            d->node_count + d->output_count < DRAFT_MAX_NODES)
            copy_input(d, x, turn % count_ways_to_copy(x));
    }
    for (uint32_t i = 0; i < d->output_count && d->node_count < DRAFT_MAX_NODES; i++)
        d->outputs[i] = copy_by(d, d->outputs[i], BY_REVERSAL);
}
