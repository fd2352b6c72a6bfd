/// Rotary position embeddings: x * cos + concat(-second half of x, first half of x) * sin.
#include "graph/patterns/match.h"

/// Takes a slice of a run of the last axis of its input, and returns its node; or NULL.
static const tn_node* take_columns(tn_match* match, const tn_tensor* y) {
    // An input in 16 bits is widened only after it is cut.
    const tn_node* cast = tn_match_take(match, y, TN_OP_CAST, 0);
    const tn_node* slice = tn_match_take(match, cast ? cast->inputs[0] : y, TN_OP_SLICE, 0);
    if (!slice || !tn_dtype_is_float(slice->inputs[0]->dtype) ||
        !tn_axes_match(slice->inputs[0], y, 2, y->rank))
        return NULL;
    for (uint32_t axis = 0; axis < y->rank; axis++) {
        if (slice->slice->step[axis] != 1) return NULL;
    }
    return slice;
}

static const tn_tensor* take_negation(tn_match* match, const tn_tensor* y) {
    const tn_node* negation = tn_match_take(match, y, TN_OP_UNARY, TN_UNARY_NEG);
    if (negation) return negation->inputs[0];
    double factor = 0;
    const tn_tensor* x = tn_match_take_scaling(match, y, &factor);
    return factor == -1 && x->rank == y->rank ? x : NULL;
}

/// Takes the concatenation of x's halves, and returns x; or NULL.
static const tn_tensor* take_turn(tn_match* match, const tn_tensor* y) {
    const tn_node* concat = tn_match_take(match, y, TN_OP_CONCAT, 0);
    if (!concat || concat->input_count != 2 || (uint32_t)concat->along->axis != y->rank - 1) {
        return NULL;
    }
    const tn_node* second = take_columns(match, take_negation(match, concat->inputs[0]));
    const tn_node* first = take_columns(match, concat->inputs[1]);
    if (!first || !second) return NULL;
    const tn_tensor* x = first->inputs[0];
    const bool are_halves =
        second->inputs[0] == x && tn_shapes_match(x, y) &&
        tn_shapes_match(first->outputs[0], second->outputs[0]) &&
        tn_extent_is(tn_extent_before_slice(first), 0) &&
        tn_extents_match(tn_extent_before_slice(second), tn_extent_of(first->outputs[0], 1));
    return are_halves ? x : NULL;
}

static bool is_or_is_cast_from(const tn_match* match, const tn_tensor* x, const tn_tensor* source) {
    const tn_node* cast = tn_match_producer(match, x);
    return x == source || (cast && cast->op == TN_OP_CAST && cast->inputs[0] == source);
}

const tn_tensor* tn_recognise_rotary(tn_match* match, const tn_tensor* y) {
    // Bit 0 orders the sum's operands, and bit 1 those of the product with the sines.
    for (uint32_t order = 0; order < 4; order++) {
        match->pattern.member_count = 0;
        const tn_node* sum = tn_match_take(match, y, TN_OP_BINARY, TN_BINARY_ADD);
        if (!sum) return NULL;
        const tn_node* along =
            tn_match_take(match, sum->inputs[order & 1], TN_OP_BINARY, TN_BINARY_MUL);
        const tn_node* across =
            tn_match_take(match, sum->inputs[!(order & 1)], TN_OP_BINARY, TN_BINARY_MUL);
        if (!along || !across) return NULL;
        const tn_tensor* source = take_turn(match, across->inputs[order >> 1]);
        const bool x_is_second = is_or_is_cast_from(match, along->inputs[1], source);
        const tn_tensor* x = along->inputs[x_is_second];
        if (!source || !is_or_is_cast_from(match, x, source)) continue;
        const tn_tensor* inputs[] = {x, along->inputs[!x_is_second], across->inputs[!(order >> 1)]};
        if (!tn_shapes_match(x, y) || !tn_match_is_closed(match) ||
            tn_match_writes(match, inputs[1]) || tn_match_writes(match, inputs[2])) {
            return NULL;
        }
        // Halves lower through casts.
        match->pattern.lowers_to_more = y->dtype == TN_F16 || y->dtype == TN_BF16;
        return tn_build_op(&match->dag->builder, TN_OP_ROTARY, NULL, TN_COUNT(inputs), inputs);
    }
    return NULL;
}
