#include "graph/rewrite.h"
#include "graph/sizes/algebra.h"

/// Whether `node` gives its first input back, given that the two have one shape and type.
static bool is_identity(const tn_dag* dag, const tn_node* node) {
    const uint32_t rank = node->outputs[0]->rank;
    switch (node->op) {
        case TN_OP_RESHAPE:
        case TN_OP_CAST:
        case TN_OP_BROADCAST_TO:
        case TN_OP_TILE:
        case TN_OP_PAD:
        case TN_OP_SPLIT: return true;
        case TN_OP_CONCAT:
            // A part that only happens to be empty, as a new cache is, will not stay so.
            for (uint32_t i = 1; i < node->input_count; i++) {
                if (tn_is_symbolic(node->inputs[i]->dims[node->along->axis])) return false;
            }
            return true;
        case TN_OP_SLICE:
            for (uint32_t axis = 0; axis < rank; axis++) {
                if (node->slice->begin[axis] != 0) return false;
                // Nor will a list stay full that is trimmed to a count from the data.
                const tn_size size = node->slice->size[axis];
                const tn_size_entry* entry = tn_size_entry_of(&dag->sizes, size);
                const bool is_count = entry && entry->kind == TN_ENTRY_ELEMENT;
                if (is_count && size != node->inputs[0]->dims[axis]) return false;
            }
            return true;
        default: return false;
    }
}

static bool drop_identity(tn_dag* dag, tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    const tn_tensor* x = tn_node_input(node, 0);
    if (!x || node->output_count != 1 || !tn_same_type(x, node->outputs[0])) return false;
    if (!is_identity(dag, node) || !tn_dims_match(dag, x, node->outputs[0])) return false;
    return tn_replace_output(vertex, 0, x);
}

static bool merge_reshapes(tn_dag* dag, tn_vertex* vertex) {
    const tn_vertex* first = tn_produced_by(tn_input_of(vertex, 0), TN_OP_RESHAPE);
    if (!first) return false;
    const tn_tensor* x = first->node.inputs[0];
    const tn_tensor* y = vertex->node.outputs[0];
    if (tn_same_type(x, y) && tn_dims_match(dag, x, y)) return tn_replace_output(vertex, 0, x);
    const tn_node merged = tn_node_of(TN_OP_RESHAPE, vertex->node.desc, 1, &x);
    return tn_replace_output(vertex, 0, tn_build_node(&dag->builder, &merged, y));
}

/// The first of the two neighbouring axes that `axes` swaps, if it does nothing else; or -1.
static int32_t swapped_axis(const int32_t* axes, uint32_t rank) {
    int32_t first = 0;
    while (first < (int32_t)rank && axes[first] == first) first++;
    if (first + 1 >= (int32_t)rank || axes[first] != first + 1) return -1;
    for (int32_t axis = first + 2; axis < (int32_t)rank; axis++) {
        if (axes[axis] != axis) return -1;
    }
    return first;
}

/// Split an axis, swap the halves, merge them: as one op, transpositions can sink through it.
static bool recognise_shuffle(tn_dag* dag, tn_vertex* merge) {
    const tn_vertex* swap = tn_produced_by(tn_input_of(merge, 0), TN_OP_TRANSPOSE);
    const tn_vertex* split = swap ? tn_produced_by(tn_input_of(swap, 0), TN_OP_RESHAPE) : NULL;
    if (!split) return false;
    const tn_tensor* x = split->node.inputs[0];
    const tn_tensor* halves = split->node.outputs[0];
    const tn_tensor* y = merge->node.outputs[0];
    if (!tn_same_shape(x, y) || !tn_same_type(x, y) || x->channel_scales) return false;
    const int32_t axis = swapped_axis(swap->node.transpose->axes, halves->rank);
    if (axis < 0 || (uint32_t)axis >= x->rank || tn_is_always_empty(x)) return false;
    tn_builder* builder = &dag->builder;
    const uint32_t at = (uint32_t)axis;
    if (tn_size_of_axes(builder, x, 0, at) != tn_size_of_axes(builder, halves, 0, at) ||
        x->dims[at] != tn_size_of_axes(builder, halves, at, at + 2) || x->dims[at] > INT32_MAX ||
        tn_is_symbolic(x->dims[at])) {
        return false;
    }
    const tn_shuffle_desc desc = {sizeof desc, axis, (int32_t)halves->dims[axis]};
    return tn_replace_output(merge, 0,
                             tn_build_op(&dag->builder, TN_OP_CHANNEL_SHUFFLE, &desc, 1, &x));
}

/// A value that is quantized to u16 only to be dequantized goes through i16, with the zero point
/// moved. That gives the same result, and more backends have the type.
static bool round_through_i16(tn_dag* dag, tn_vertex* vertex) {
    const tn_tensor* codes = vertex->node.inputs[0];
    const tn_vertex* quantize = tn_produced_by(tn_value_of(codes), TN_OP_QUANTIZE);
    if (!quantize || codes->dtype != TN_U16 || codes->channel_scales) return false;
    const tn_tensor type = {sizeof type, TN_I16, .scale = codes->scale,
                            .zero_point = codes->zero_point + INT16_MIN};
    const tn_tensor* signed_codes = tn_build_node(&dag->builder, &quantize->node, &type);
    const tn_node dequantize = tn_node_of(TN_OP_DEQUANTIZE, NULL, 1, &signed_codes);
    return tn_replace_output(vertex, 0,
                             tn_build_node(&dag->builder, &dequantize, vertex->node.outputs[0]));
}

/// Tied weights: a product by the transpose of a table that another node reads too. Packing reads
/// the table either way, so it need not be in memory a third time, transposed.
static bool multiply_by_tied_table(tn_dag* dag, tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    const tn_tensor* weights = node->inputs[1];
    const tn_vertex* swap = tn_value_of(weights)->producer;
    if (!tn_is_constant(weights) || weights->data || weights->dtype != TN_F32) return false;
    if (!swap || swap->node.op != TN_OP_TRANSPOSE || weights->rank != 2) return false;
    const tn_tensor* inputs[] = {node->inputs[0], swap->node.inputs[0]};
    if (swap->node.transpose->axes[0] != 1 || inputs[1]->use_count == 0) return false;
    const tn_matmul_desc desc = {sizeof desc, node->matmul->transpose_a,
                                 !node->matmul->transpose_b};
    tn_node product = *node;
    product.inputs = inputs;
    product.matmul = &desc;
    return tn_replace_output(vertex, 0, tn_build_node(&dag->builder, &product, node->outputs[0]));
}

bool tn_rule_simplify(tn_dag* dag, tn_vertex* vertex) {
    if (drop_identity(dag, vertex)) return true;
    if (vertex->node.op == TN_OP_DEQUANTIZE) return round_through_i16(dag, vertex);
    if (vertex->node.op == TN_OP_MATMUL) return multiply_by_tied_table(dag, vertex);
    if (vertex->node.op != TN_OP_RESHAPE) return false;
    return recognise_shuffle(dag, vertex) || merge_reshapes(dag, vertex);
}
