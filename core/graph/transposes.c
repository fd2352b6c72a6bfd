/// Transpose sinking. Where a node reads transpose(base), it is run on `base` and the transposition
/// follows it. Consecutive transpositions merge, so those around channels-last ops cancel.
#include "graph/rewrite.h"
#include "graph/sizes/algebra.h"

/// Axis i of the transposed tensor is axis `axes[i]` of the base.
typedef struct order {
    uint32_t rank;
    int32_t axes[TN_MAX_RANK];
} order;

static order order_of(const tn_vertex* transpose) {
    order result = {transpose->node.outputs[0]->rank};
    memcpy(result.axes, transpose->node.transpose->axes, result.rank * sizeof result.axes[0]);
    return result;
}

static order inverse(order given) {
    order result = {given.rank};
    for (uint32_t i = 0; i < given.rank; i++) result.axes[given.axes[i]] = (int32_t)i;
    return result;
}

bool tn_moves_only_unit_axes(const tn_tensor* tensor, const int32_t* axes) {
    int32_t last = -1;
    for (uint32_t i = 0; i < tensor->rank; i++) {
        if (tensor->dims[axes[i]] == 1) continue;
        if (axes[i] < last) return false;
        last = axes[i];
    }
    return true;
}

static const tn_tensor* known_transposition(const tn_tensor* x, order wanted) {
    const tn_vertex* known = tn_value_of(x)->transposed_by;
    const size_t bytes = wanted.rank * sizeof wanted.axes[0];
    if (!known || memcmp(known->node.transpose->axes, wanted.axes, bytes) != 0) return NULL;
    return known->node.outputs[0];
}

/// `x` transposed, merged with the transposition before it and shared with an equal one.
static const tn_tensor* transposed(tn_dag* dag, const tn_tensor* x, order wanted) {
    if (!tn_dag_ok(dag)) return x;
    const tn_vertex* before = tn_produced_by(tn_value_of(x), TN_OP_TRANSPOSE);
    if (before) {
        x = before->node.inputs[0];
        for (uint32_t i = 0; i < wanted.rank; i++) {
            wanted.axes[i] = before->node.transpose->axes[wanted.axes[i]];
        }
    }
    uint32_t in_place = 0;
    while (in_place < wanted.rank && wanted.axes[in_place] == (int32_t)in_place) in_place++;
    if (in_place == wanted.rank) return x;
    const tn_tensor* y = known_transposition(x, wanted);
    if (y) return y;
    y = tn_build_transpose(&dag->builder, x, wanted.rank, wanted.axes);
    tn_value_of(x)->transposed_by = tn_value_of(y)->producer;
    return y;
}

/// `x` with leading axes of size 1, up to `rank`.
static tn_tensor widened(const tn_tensor* x, uint32_t rank) {
    tn_tensor wide = *x;
    wide.rank = rank;
    const uint32_t added = rank - x->rank;
    for (uint32_t i = 0; i < rank; i++) wide.dims[i] = i < added ? 1 : x->dims[i - added];
    return wide;
}

/// Brings an operand, which may broadcast, into the base's order.
static const tn_tensor* to_base(tn_dag* dag, const tn_tensor* x, order lead) {
    if (x->rank < lead.rank) {
        if (tn_axes_are_units(x, 0, x->rank)) return x;
        x = tn_build_reshape(&dag->builder, x, lead.rank, widened(x, lead.rank).dims);
    }
    return transposed(dag, x, inverse(lead));
}

/// Whether bringing `x` into the base's order adds no copy at run time.
static bool moves_for_free(const tn_tensor* x, order lead) {
    const tn_tensor wide = widened(x, lead.rank);
    const order back = inverse(lead);
    if (tn_is_constant(x) || tn_moves_only_unit_axes(&wide, back.axes)) return true;
    if (x->rank != lead.rank) return false;
    return tn_produced_by(tn_value_of(x), TN_OP_TRANSPOSE) || known_transposition(x, back);
}

/// Whether it turns a channels-last image into a channels-first one, and so is likely to be undone.
static bool is_channels_first(order given) {
    if (given.rank < 4 || given.axes[0] != 0) return false;
    for (uint32_t i = 2; i < given.rank; i++) {
        if (given.axes[i] != (int32_t)i - 1) return false;
    }
    return true;
}

static bool really_moves(const tn_vertex* transpose) {
    return !tn_moves_only_unit_axes(transpose->node.inputs[0], transpose->node.transpose->axes);
}

/// Whether `x` is a product of two run-time matrices, scaled or not, as attention's scores are. A
/// position bias is transposed like an image, but nothing behind the scores would undo that.
static bool are_scores(const tn_tensor* x) {
    const tn_vertex* scaling = tn_produced_by(tn_value_of(x), TN_OP_BINARY);
    if (scaling) x = scaling->node.inputs[tn_is_constant(scaling->node.inputs[0])];
    const tn_vertex* product = tn_produced_by(tn_value_of(x), TN_OP_MATMUL);
    return product && !tn_is_constant(product->node.inputs[0]) &&
           !tn_is_constant(product->node.inputs[1]);
}

/// Of the first `count` inputs, the transposition whose order the node should adopt; or NULL.
static const tn_vertex* choose_lead(const tn_dag* dag, const tn_vertex* vertex, uint32_t count) {
    const tn_vertex* lead = NULL;
    int64_t best = -1;
    for (uint32_t i = 0; i < count; i++) {
        const tn_value* input = tn_input_of(vertex, i);
        const tn_vertex* transpose = tn_produced_by(input, TN_OP_TRANSPOSE);
        if (!transpose || (count > 1 && input->tensor.rank != vertex->node.outputs[0]->rank)) {
            continue;
        }
        const int64_t weight = 2 * tn_count_now(dag, &input->tensor) + really_moves(transpose);
        if (weight > best) {
            best = weight;
            lead = transpose;
        }
    }
    for (uint32_t i = 0; lead && i < count; i++) {
        const tn_tensor* input = vertex->node.inputs[i];
        if (moves_for_free(input, order_of(lead))) continue;
        if (!really_moves(lead) || !is_channels_first(order_of(lead))) return NULL;
        if (tn_count_now(dag, input) > best / 2 || are_scores(input)) return NULL;
    }
    return lead;
}

/// How many of a node's first inputs share its output's layout; 0 if it cannot change layout.
static uint32_t laid_out_inputs(const tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && node->inputs[i]->channel_scales) return 0;
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]->channel_scales) return 0;
    }
    if (node->multiplier_count > 1) return 0;
    switch (node->op) {
        case TN_OP_CONCAT: return node->input_count;
        case TN_OP_TABLE:
        case TN_OP_SPLIT:
        case TN_OP_PAD:
        case TN_OP_SLICE:
        case TN_OP_TILE:
        case TN_OP_REDUCE:
        case TN_OP_ARG_MIN_MAX:
        case TN_OP_SOFTMAX:
        case TN_OP_LOG_SOFTMAX:
        case TN_OP_BATCH_NORM:
        case TN_OP_L2_NORM:
        case TN_OP_CHANNEL_SHUFFLE:
        case TN_OP_RESHAPE: return 1;
        default: return vertex->row->flags & TN_ROW_ELEMENTWISE ? node->input_count : 0;
    }
}

static void permute(int64_t* values, order lead) {
    int64_t given[TN_MAX_RANK];
    memcpy(given, values, sizeof given);
    for (uint32_t i = 0; i < lead.rank; i++) values[lead.axes[i]] = given[i];
}

/// The order that is left when the axes in the mask `gone`, of the transposed tensor, disappear.
static order without_axes(order lead, uint32_t gone) {
    order result = {0};
    for (uint32_t i = 0; i < lead.rank; i++) {
        if (gone >> i & 1) continue;
        int32_t axis = lead.axes[i];
        for (uint32_t j = 0; j < lead.rank; j++) {
            axis -= (gone >> j & 1) && lead.axes[j] < lead.axes[i];
        }
        result.axes[result.rank++] = axis;
    }
    return result;
}

/// Restates a descriptor in the base's axes, and returns the order of the node's outputs.
static order adapt(tn_op op, void* desc, order lead) {
    switch (op) {
        case TN_OP_PAD:
            permute(((tn_pad_desc*)desc)->before, lead);
            permute(((tn_pad_desc*)desc)->after, lead);
            return lead;
        case TN_OP_SLICE:
            permute(((tn_slice_desc*)desc)->begin, lead);
            permute(((tn_slice_desc*)desc)->step, lead);
            permute(((tn_slice_desc*)desc)->size, lead);
            return lead;
        case TN_OP_TILE: permute(((tn_shape_desc*)desc)->dims, lead); return lead;
        case TN_OP_REDUCE: {
            tn_reduce_desc* reduce = desc;
            const uint32_t axes = reduce->axes;
            reduce->axes = 0;
            for (uint32_t i = 0; i < lead.rank; i++)
                reduce->axes |= (axes >> i & 1) << lead.axes[i];
            return reduce->keep_dims ? lead : without_axes(lead, axes);
        }
        case TN_OP_ARG_MIN_MAX:
        case TN_OP_CONCAT:
        case TN_OP_SPLIT:
        case TN_OP_SOFTMAX:
        case TN_OP_LOG_SOFTMAX:
        case TN_OP_BATCH_NORM:
        case TN_OP_L2_NORM:
        case TN_OP_CHANNEL_SHUFFLE: {
            // All these descriptors start as tn_axis_desc does.
            int32_t* axis = (int32_t*)desc + 1;
            const uint32_t before = (uint32_t)*axis;
            *axis = lead.axes[before];
            return op == TN_OP_ARG_MIN_MAX ? without_axes(lead, 1U << before) : lead;
        }
        default: return lead;
    }
}

/// Kernels of these ops are at their best along the last axis, so they are not moved off it.
static bool would_leave_last_axis(const tn_node* node, const tn_vertex* transpose) {
    const order lead = order_of(transpose);
    if (lead.rank == 0 || lead.axes[lead.rank - 1] == (int32_t)lead.rank - 1) return false;
    if (node->op == TN_OP_SOFTMAX || node->op == TN_OP_LOG_SOFTMAX) {
        return (uint32_t)node->softmax->axis == lead.rank - 1;
    }
    return node->op == TN_OP_L2_NORM && (uint32_t)node->norm->axis == lead.rank - 1;
}

static bool sink_through(tn_dag* dag, tn_vertex* vertex, uint32_t laid_out, order lead) {
    tn_node node = vertex->node;
    const tn_tensor** inputs = tn_dag_copy(dag, node.inputs, node.input_count * sizeof *inputs);
    const tn_tensor** outputs = tn_dag_allocate(dag, node.output_count * sizeof *outputs);
    tn_tensor* types = tn_dag_allocate(dag, node.output_count * sizeof *types);
    void* desc = tn_dag_copy(dag, node.desc, vertex->row->desc_size);
    if (!inputs || !outputs || !types || !desc) return true;
    const order after = adapt(node.op, desc, lead);
    for (uint32_t i = 0; i < laid_out; i++) inputs[i] = to_base(dag, inputs[i], lead);
    for (uint32_t i = 0; i < node.output_count; i++) {
        types[i] = *node.outputs[i];
        permute(types[i].dims, after);
        outputs[i] = &types[i];
    }
    if (node.desc) node.desc = desc;
    node.inputs = inputs;
    node.outputs = outputs;
    dag->builder.node(&dag->builder, &node, outputs);
    for (uint32_t i = 0; i < node.output_count; i++) {
        tn_replace_output(vertex, i, transposed(dag, outputs[i], after));
    }
    return true;
}

/// Whether base axis `second` is the next one after `first` that is longer than 1.
static bool are_neighbours(const tn_tensor* base, int32_t first, int32_t second) {
    return first < second && tn_axes_are_units(base, (uint32_t)first + 1, (uint32_t)second);
}

/// Finds, for each axis of `y`, the base axis at which its elements start; -1 for an axis of
/// size 1. False if the reshape merges axes that are not neighbours in the base.
static bool trace_reshape(tn_dag* dag, const tn_tensor* base, order lead, const tn_tensor* y,
                          int32_t* starts) {
    uint32_t next = 0;
    tn_size taken = 1;  // Elements of the current run of merged axes that y has not yet used.
    int32_t start = -1;
    int32_t last = -1;
    for (uint32_t axis = 0; axis < y->rank; axis++) {
        starts[axis] = -1;
        if (y->dims[axis] == 1) continue;
        if (taken == 1) last = -1;
        while (!tn_size_divides(dag, y->dims[axis], taken, &taken)) {
            if (next == lead.rank) return false;
            const int32_t from = lead.axes[next++];
            if (base->dims[from] == 1) continue;
            if (last >= 0 && !are_neighbours(base, last, from)) return false;
            if (last < 0) start = from;
            last = from;
            taken = tn_size_product(&dag->builder, taken, base->dims[from]);
        }
        starts[axis] = start;
    }
    return true;
}

static bool sink_through_reshape(tn_dag* dag, tn_vertex* vertex, const tn_vertex* transpose) {
    const tn_tensor* base = transpose->node.inputs[0];
    const tn_tensor* y = vertex->node.outputs[0];
    if (tn_is_always_empty(y)) return false;
    order after = order_of(transpose);
    int32_t starts[TN_MAX_RANK] = {0};
    if (!tn_same_shape(vertex->node.inputs[0], y)) {
        if (really_moves(transpose) && !trace_reshape(dag, base, after, y, starts)) return false;
        after = (order){y->rank};
        for (uint32_t i = 0; i < y->rank; i++) {
            for (uint32_t j = 0; j < y->rank; j++) {
                after.axes[i] += starts[j] < starts[i] || (starts[j] == starts[i] && j < i);
            }
        }
    }
    tn_shape_desc shape = tn_shape_desc_of(y->rank, y->dims);
    permute(shape.dims, after);
    const tn_node reshape = tn_node_of(TN_OP_RESHAPE, &shape, 1, &base);
    const tn_tensor* reshaped = tn_build_node(&dag->builder, &reshape, y);
    return tn_replace_output(vertex, 0, transposed(dag, reshaped, after));
}

bool tn_rule_sink_transposes(tn_dag* dag, tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    if (node->op == TN_OP_TRANSPOSE || node->op == TN_OP_PERMUTE) {
        const order wanted =
            node->op == TN_OP_PERMUTE ? inverse(order_of(vertex)) : order_of(vertex);
        return tn_replace_output(vertex, 0, transposed(dag, node->inputs[0], wanted));
    }
    const uint32_t laid_out = laid_out_inputs(vertex);
    const tn_vertex* lead = choose_lead(dag, vertex, laid_out);
    if (!lead || would_leave_last_axis(node, lead)) return false;
    if (node->op == TN_OP_RESHAPE) return sink_through_reshape(dag, vertex, lead);
    for (uint32_t i = 0; i < node->output_count && laid_out > 1; i++) {
        if (node->outputs[i]->rank != node->outputs[0]->rank) return false;
    }
    return sink_through(dag, vertex, laid_out, order_of(lead));
}
