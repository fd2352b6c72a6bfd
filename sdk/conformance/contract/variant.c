#include "variant.h"

#include <tenon/kit/elements.h>

#include "result.h"

draft* variant_of(const draft* d) {
    draft* copy = must_allocate(sizeof *copy);
    *copy = *d;
    copy->blocks = NULL;
    return copy;
}

typedef enum freedom { MAY_MOVE, MAY_CHANGE_SIGN, MUST_STAY } freedom;

/// The tolerance of a block product counts on rows of norm 1, and on outliers that meet a scale of
/// 0. Other codes keep the norm only in a long row.
static freedom block_operand_freedom(const tn_node* node, uint32_t input) {
    enum { X, CODES, SCALES, ZERO_POINTS, LONG_ROW = 64 };
    if (input == X || input == SCALES) return MAY_CHANGE_SIGN;
    const bool is_short = node->blocks->depth < LONG_ROW;
    return input == ZERO_POINTS || (input == CODES && is_short) ? MUST_STAY : MAY_MOVE;
}

static freedom freedom_of(const draft* d, uint32_t id) {
    for (const tn_node* node = d->nodes; node < d->nodes + d->node_count; node++) {
        for (uint32_t i = 0; i < node->input_count; i++) {
            if (!node->inputs[i] || node->inputs[i]->id != id) continue;
            // Reordered coordinates could meet, and then the order of the updates would matter.
            if (node->op == TN_OP_SCATTER_ND && i == 1) return MUST_STAY;
            if (node->op == TN_OP_BLOCK_MATMUL) return block_operand_freedom(node, i);
        }
    }
    return MAY_MOVE;
}

bool variant_reorder(draft* variant, uint32_t id, reordering which) {
    tn_tensor* tensor = &variant->tensors[id];
    const size_t size = tn_dtype_size(tensor->dtype);
    const size_t count = (size_t)tn_tensor_count(tensor);
    const freedom allowed = freedom_of(variant, id);
    if (count < 2 || allowed == MUST_STAY) return false;
    const size_t first = which == ALL_ELEMENTS ? 0 : count - 1 - count / 4;
    const size_t end = which == ALL_ELEMENTS ? count : count - 1;
    const uint8_t* before = tensor->data;
    uint8_t* after = memcpy(draft_allocate(variant, count * size), before, count * size);
    for (size_t i = first; i < end; i++) {
        if (allowed == MAY_CHANGE_SIGN) {
            tn_set_float(tensor->dtype, after, i, -tn_get_real(tensor, before, i));
        } else {
            memcpy(after + i * size, before + (first + end - 1 - i) * size, size);
        }
    }
    if (memcmp(after, before, count * size) == 0) return false;
    tensor->data = after;
    return true;
}

merger merger_begin(const draft* original) {
    draft* graph = draft_begin(original->test, 0, original->f16_values ? TN_ALLOW_FP16 : 0);
    graph->condition = original->condition;
    draft_note(graph, "%s", original->note);
    return (merger){graph, original};
}

bool merger_has_room(const merger* self, const draft* variant, uint32_t spare) {
    const draft* graph = self->graph;
    return graph->tensor_count + variant->tensor_count + spare <= DRAFT_MAX_TENSORS &&
           graph->node_count + variant->node_count + spare <= DRAFT_MAX_NODES &&
           graph->output_count + variant->output_count <= DRAFT_MAX_OUTPUTS;
}

static bool is_as_in_original(const merger* self, const draft* variant, uint32_t id) {
    const tn_tensor* a = &variant->tensors[id];
    const tn_tensor* b = &self->original->tensors[id];
    return id < self->original->tensor_count && variant->roles[id] == self->original->roles[id] &&
           a->data == b->data && a->scale == b->scale && a->zero_point == b->zero_point &&
           tn_same_shape(a, b);
}

const tn_tensor* merger_operand(merger* self, const draft* variant, uint32_t id) {
    const bool is_shared = is_as_in_original(self, variant, id);
    if (is_shared && self->shared[id]) return self->shared[id];
    const tn_tensor* like = &variant->tensors[id];
    tn_tensor* copy = draft_tensor(self->graph, like, SCALAR_SHAPE);
    const uint32_t new_id = copy->id;
    *copy = *like;
    copy->id = new_id;
    if (is_shared) self->shared[id] = copy;
    return variant->roles[id] == ROLE_INPUT ? draft_feed(self->graph, copy) : copy;
}

static void add_node(merger* self, const draft* variant, tn_node node, const tn_tensor** tensors) {
    const tn_tensor* inputs[DRAFT_MAX_TENSORS] = {0};
    const tn_tensor* types[DRAFT_MAX_TENSORS] = {0};
    const tn_tensor* results[DRAFT_MAX_TENSORS];
    for (uint32_t i = 0; i < node.input_count; i++) {
        if (!node.inputs[i]) continue;
        const uint32_t id = node.inputs[i]->id;
        if (!tensors[id]) tensors[id] = merger_operand(self, variant, id);
        inputs[i] = tensors[id];
    }
    const tn_tensor* const* outputs = node.outputs;
    for (uint32_t i = 0; i < node.output_count; i++) {
        const uint32_t id = outputs[i]->id;
        if (variant->roles[id] == ROLE_STATED_RESULT) types[i] = &variant->tensors[id];
    }
    node.inputs = inputs;
    node.outputs = types;
    self->graph->rounding = node.rounding;
    self->graph->builder.node(&self->graph->builder, &node, results);
    for (uint32_t i = 0; i < node.output_count; i++) tensors[outputs[i]->id] = results[i];
}

void merger_add_nodes(merger* self, const draft* variant, const tn_tensor** tensors) {
    for (uint32_t i = 0; i < variant->node_count; i++)
        add_node(self, variant, variant->nodes[i], tensors);
    for (uint32_t i = 0; i < variant->output_count; i++) {
        const uint32_t id = variant->outputs[i]->id;
        if (!tensors[id]) tensors[id] = merger_operand(self, variant, id);
    }
}

void merger_add(merger* self, const draft* variant) {
    const tn_tensor* tensors[DRAFT_MAX_TENSORS] = {0};
    merger_add_nodes(self, variant, tensors);
    for (uint32_t i = 0; i < variant->output_count; i++)
        draft_output(self->graph, tensors[variant->outputs[i]->id]);
}
