/// Ops that move elements.
#include <stdlib.h>

#include "ops/translation.h"

tosa_value tosa_translate_reshape(tosa_translation* t, const tn_node* node) {
    const tn_dtype from = node->inputs[0]->dtype;
    const tn_dtype to = node->outputs[0]->dtype;
    if (tosa_held_type(from) != tosa_held_type(to)) {
        return tosa_refuse(t->graph, "TOSA cannot read the bits of %s as %s", tn_dtype_name(from),
                           tn_dtype_name(to));
    }
    const tosa_value y = tosa_operand_as(t, node->inputs[0], tosa_shape_of(node->outputs[0]));
    return from == to ? y : tosa_flip_sign(t->graph, y);
}

tosa_value tosa_translate_transpose(tosa_translation* t, const tn_node* node) {
    const tosa_value x = tosa_operand(t, node->inputs[0]);
    return node->inputs[0]->rank ? tosa_transpose(t->graph, x, node->transpose->axes) : x;
}

tosa_value tosa_translate_broadcast(tosa_translation* t, const tn_node* node) {
    const tosa_value x = tosa_operand(t, node->inputs[0]);
    return tosa_broadcast(t->graph, x, tosa_shape_of(node->outputs[0]));
}

tosa_value tosa_translate_concat(tosa_translation* t, const tn_node* node) {
    tosa_joiner parts = {(uint32_t)node->along->axis};
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (tn_tensor_count(node->inputs[i]) == 0) continue;
        tosa_join(t->graph, &parts, tosa_operand(t, node->inputs[i]));
    }
    return tosa_joined(t->graph, &parts);
}

/// Every `step`th element along `axis`, the first and the last among them: the first of each run.
static tosa_value thin_out(tosa_graph* g, tosa_value x, uint32_t axis, int64_t step) {
    tosa_shape shape = x.shape;
    shape.dims[axis] = (shape.dims[axis] - 1) / step + 1;
    x = tosa_around(g, x, axis);
    const tosa_shape runs = TOSA_SHAPE(x.shape.dims[0], shape.dims[axis], step, x.shape.dims[2]);
    x = tosa_pad(g, x, (const int64_t[3]){0}, (const int64_t[]){0, step - 1, 0},
                 tosa_scalar(g, x.dtype, 0));
    return tosa_reshape(g, tosa_narrow(g, tosa_reshape(g, x, runs), 2, 0, 1), shape);
}

tosa_value tosa_translate_slice(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    const tn_slice_desc* desc = node->slice;
    const uint32_t rank = node->inputs[0]->rank;
    tosa_value x = tosa_operand(t, node->inputs[0]);
    tosa_shape span = x.shape;
    int64_t first[TOSA_MAX_RANK] = {0};
    for (uint32_t axis = 0; axis < rank; axis++) {
        const int64_t reach = (desc->size[axis] - 1) * desc->step[axis];
        first[axis] = desc->begin[axis] + (reach < 0 ? reach : 0);
        span.dims[axis] = llabs(reach) + 1;
    }
    x = tosa_slice(g, x, first, span);
    for (uint32_t axis = 0; axis < rank; axis++) {
        if (desc->size[axis] == 1) continue;
        if (llabs(desc->step[axis]) > 1) x = thin_out(g, x, axis, llabs(desc->step[axis]));
        if (desc->step[axis] < 0) x = tosa_reverse(g, x, axis);
    }
    return x;
}

tosa_value tosa_translate_pad(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    const tn_pad_desc* desc = node->pad;
    if (desc->mode != TN_PAD_CONSTANT) return tosa_refuse(g, "TOSA pads with a constant");
    const tosa_value x = tosa_operand(t, node->inputs[0]);
    if (node->inputs[0]->rank == 0) return x;
    const tn_tensor* stated = tn_node_input(node, 1);
    const tosa_value value = stated ? tosa_operand_as(t, stated, TOSA_SHAPE(1))
                                    : tosa_scalar(g, x.dtype, tosa_zero_point(g, node->inputs[0]));
    if (!stated || tn_is_constant(stated)) return tosa_pad(g, x, desc->before, desc->after, value);
    // PAD takes only a constant, so one that comes from data is selected in afterwards.
    tosa_value inside = tosa_broadcast(g, tosa_scalar(g, TN_BOOL, true), x.shape);
    inside = tosa_pad(g, inside, desc->before, desc->after, tosa_scalar(g, TN_BOOL, false));
    const tosa_value padded = tosa_pad(g, x, desc->before, desc->after, tosa_scalar(g, x.dtype, 0));
    return tosa_select(g, inside, padded, value);
}

/// Counts negative indices from the end. TOSA leaves one that is outside its axis undefined, so it
/// is moved inside, and the graph reports that this happened.
static tosa_value checked_indices(tosa_translation* t, tosa_value indices, int64_t size) {
    tosa_graph* g = t->graph;
    const tn_range valid = {-size, size - 1};
    tosa_value inside = tosa_limit(g, indices, valid);
    if (!tosa_range_within(indices.range, valid)) {
        const tosa_value fit =
            tosa_reduce(g, TOSA_REDUCE_ALL, tosa_binary(g, TOSA_EQUAL, inside, indices), 1);
        t->indices_fit =
            t->indices_fit.dtype ? tosa_binary(g, TOSA_LOGICAL_AND, t->indices_fit, fit) : fit;
    }
    if (inside.range.min >= 0) return inside;
    const tosa_value turn =
        tosa_select(g, tosa_is_negative(g, inside), tosa_like(g, inside, (double)size),
                    tosa_like(g, inside, 0));
    return tosa_add(g, inside, turn);
}

tosa_value tosa_translate_gather(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    if (node->gather->batch_dims) return tosa_refuse(g, "batches are gathered as one axis");
    tosa_value x = tosa_around(g, tosa_operand(t, node->inputs[0]), (uint32_t)node->gather->axis);
    const tn_dtype dtype = x.dtype;
    if (dtype == TN_BOOL) x = tosa_cast(g, x, TN_I8);
    const int64_t count = tn_tensor_count(node->inputs[1]);
    tosa_value indices = tosa_operand_as(t, node->inputs[1], TOSA_SHAPE(1, count));
    indices = checked_indices(t, indices, x.shape.dims[1]);
    indices = tosa_broadcast(g, indices, TOSA_SHAPE(x.shape.dims[0], count));
    const tosa_value y = tosa_from(x, TOSA_SHAPE(x.shape.dims[0], count, x.shape.dims[2]));
    return tosa_cast(g, TOSA_OPERATOR(g, TOSA_GATHER, 0, y, x, indices), dtype);
}
