/// Rotary position embeddings. With a and b for the halves of x's last axis, the forms are
///
///     x * cos + concat(-b, a) * sin                   Llama, GPT-NeoX
///     concat(a * cos - b * sin, b * cos + a * sin)    Gemma, AI Edge Torch
///
/// In the first, a and b may also be the even and the odd elements, as in GPT-J. The composite then
/// works on an axis of pairs.
#include "graph/patterns/match.h"

/// The node that cuts `y` from the last axis of its input, with this step; or NULL.
static const tn_node* take_columns(tn_match* match, const tn_tensor* y, int64_t step) {
    // An input in 16 bits is widened only after it is cut.
    const tn_node* cast = tn_match_take(match, y, TN_OP_CAST, 0);
    const tn_node* slice = tn_match_take(match, cast ? cast->inputs[0] : y, TN_OP_SLICE, 0);
    if (!slice || !tn_dtype_is_float(slice->inputs[0]->dtype) ||
        !tn_axes_match(slice->inputs[0], y, 2, y->rank))
        return NULL;
    for (uint32_t axis = 0; axis < y->rank; axis++) {
        if (slice->slice->step[axis] != (axis + 1 == y->rank ? step : 1)) return NULL;
    }
    return slice;
}

/// Takes the slices that make `a` and `b` of one tensor with the shape of `y`, which is twice as
/// wide as they are. Returns that tensor, or NULL.
static const tn_tensor* take_parts(tn_match* match, const tn_tensor* a, const tn_tensor* b,
                                   const tn_tensor* y, bool interleaved) {
    const tn_node* first = take_columns(match, a, 1 + interleaved);
    const tn_node* second = take_columns(match, b, 1 + interleaved);
    if (!first || !second) return NULL;
    const tn_tensor* x = first->inputs[0];
    const tn_extent gap = tn_extent_before_slice(second);
    const bool are_parts =
        second->inputs[0] == x && tn_shapes_match(x, y) && tn_shapes_match(a, b) &&
        tn_extent_is(tn_extent_before_slice(first), 0) &&
        (interleaved ? tn_extent_is(gap, 1) : tn_extents_match(gap, tn_extent_of(a, 1)));
    return are_parts ? x : NULL;
}

static const tn_tensor* take_negation(tn_match* match, const tn_tensor* y) {
    const tn_node* negation = tn_match_take(match, y, TN_OP_UNARY, TN_UNARY_NEG);
    if (negation) return negation->inputs[0];
    double factor = 0;
    const tn_tensor* x = tn_match_take_scaling(match, y, &factor);
    return factor == -1 && x->rank == y->rank ? x : NULL;
}

/// Takes a concatenation of two tensors along their last axis.
static const tn_node* take_join(tn_match* match, const tn_tensor* y) {
    const tn_node* concat = tn_match_take(match, y, TN_OP_CONCAT, 0);
    return concat && concat->input_count == 2 && (uint32_t)concat->along->axis == y->rank - 1
               ? concat
               : NULL;
}

/// Takes a reshape that adds a last axis of size 1, and returns its input; or NULL.
static const tn_tensor* take_new_axis(tn_match* match, const tn_tensor* y) {
    // Halves that are only moved are widened last.
    const tn_node* cast = y->dtype == TN_F32 ? tn_match_take(match, y, TN_OP_CAST, 0) : NULL;
    const tn_tensor* x = tn_match_take_reshape(match, cast ? cast->inputs[0] : y);
    const tn_node* before = tn_match_producer(match, x);
    if (cast && before && before->op != TN_OP_SLICE) return NULL;
    if (!x || x->rank + 1 != y->rank || !tn_extent_is(tn_extent_of(y, 1), 1)) return NULL;
    for (uint32_t back = 1; back <= x->rank; back++) {
        if (!tn_extents_match(tn_extent_of(x, back), tn_extent_of(y, back + 1))) return NULL;
    }
    return x;
}

/// Takes concat(-b, a), and returns x; or NULL. If a and b are interleaved, `*out_pairs` is that
/// concatenation, with its axis of pairs.
static const tn_tensor* take_turn(tn_match* match, const tn_tensor* y,
                                  const tn_tensor** out_pairs) {
    const tn_tensor* pairs = *out_pairs = tn_match_take_reshape(match, y);
    const tn_node* join = take_join(match, pairs ? pairs : y);
    if (!join) return NULL;
    const tn_tensor* negated = pairs ? take_new_axis(match, join->inputs[0]) : join->inputs[0];
    const tn_tensor* a = pairs ? take_new_axis(match, join->inputs[1]) : join->inputs[1];
    return take_parts(match, a, take_negation(match, negated), y, pairs != NULL);
}

static bool is_or_is_cast_from(const tn_match* match, const tn_tensor* x, const tn_tensor* source) {
    const tn_node* cast = tn_match_producer(match, x);
    return x == source || (cast && cast->op == TN_OP_CAST && cast->inputs[0] == source);
}

/// Whether `table` comes from outside the pattern, and is as wide as `part`.
static bool is_table(const tn_match* match, const tn_tensor* table, const tn_tensor* part) {
    return !tn_match_writes(match, table) && table->rank && tn_axes_match(table, part, 1, 1);
}

/// `x` with its last `dropped` axes replaced by the last `count` axes of `like`.
static const tn_tensor* build_with_last_axes(tn_match* match, const tn_tensor* x, uint32_t dropped,
                                             const tn_tensor* like, uint32_t count) {
    tn_extent shape[TN_MAX_RANK];
    uint32_t rank = 0;
    for (uint32_t back = x->rank; back > dropped; back--) shape[rank++] = tn_extent_of(x, back);
    for (uint32_t back = count; back > 0; back--) shape[rank++] = tn_extent_of(like, back);
    return tn_build_shaped(&match->dag->builder, TN_OP_RESHAPE, x, rank, shape);
}

static const char* const roles[] = {"x", "cos", "sin"};

static const tn_tensor* build(tn_match* match, const tn_tensor* const* inputs) {
    tn_match_name_nodes(match, NULL);
    // Halves lower through casts.
    match->pattern.lowers_to_more |= inputs[0]->dtype == TN_F16 || inputs[0]->dtype == TN_BF16;
    return tn_build_op(&match->dag->builder, TN_OP_ROTARY, NULL, TN_COUNT(roles), inputs);
}

static const tn_tensor* build_on_pairs(tn_match* match, const tn_tensor** inputs,
                                       const tn_tensor* pairs) {
    const tn_tensor* x = inputs[0];
    if (!is_table(match, inputs[1], x) || !is_table(match, inputs[2], x)) return NULL;
    for (size_t i = 0; i < TN_COUNT(roles); i++) {
        tn_match_name_nodes(match, roles[i]);
        inputs[i] = build_with_last_axes(match, inputs[i], 1, pairs, 2);
    }
    const tn_tensor* y = build(match, inputs);
    tn_match_name_nodes(match, "y");
    return build_with_last_axes(match, y, 2, x, 1);
}

static const tn_tensor* recognise_sum(tn_match* match, const tn_tensor* y, bool needs_pairs) {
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
        const tn_tensor* pairs = NULL;
        const tn_tensor* source = take_turn(match, across->inputs[order >> 1], &pairs);
        const bool x_is_second = is_or_is_cast_from(match, along->inputs[1], source);
        const tn_tensor* x = along->inputs[x_is_second];
        if (!source || (needs_pairs && !pairs) || !is_or_is_cast_from(match, x, source)) continue;
        const tn_tensor* inputs[] = {x, along->inputs[!x_is_second], across->inputs[!(order >> 1)]};
        if (!tn_shapes_match(x, y) || !tn_match_is_closed(match) ||
            tn_match_writes(match, inputs[1]) || tn_match_writes(match, inputs[2])) {
            return NULL;
        }
        return pairs ? build_on_pairs(match, inputs, pairs) : build(match, inputs);
    }
    return NULL;
}

/// Takes a product with `factor`, and returns the other operand; or NULL.
static const tn_tensor* take_multiple(tn_match* match, const tn_tensor* y,
                                      const tn_tensor* factor) {
    const tn_node* product = tn_match_take(match, y, TN_OP_BINARY, TN_BINARY_MUL);
    if (!product || (product->inputs[0] != factor && product->inputs[1] != factor)) return NULL;
    return product->inputs[product->inputs[0] == factor];
}

/// A result in 16 bits may be narrowed before it is joined.
static const tn_node* take_half(tn_match* match, const tn_tensor* y, int32_t kind) {
    const tn_node* cast = tn_match_take(match, y, TN_OP_CAST, 0);
    if (cast && cast->inputs[0]->dtype != TN_F32) return NULL;
    return tn_match_take(match, cast ? cast->inputs[0] : y, TN_OP_BINARY, kind);
}

static const tn_tensor* recognise_join(tn_match* match, const tn_tensor* y) {
    // Bits 0 and 1 order the operands of the difference's products, and bit 2 those of the sum.
    for (uint32_t order = 0; order < 8; order++) {
        match->pattern.member_count = 0;
        const tn_node* join = take_join(match, y);
        if (!join) return NULL;
        const tn_node* left = take_half(match, join->inputs[0], TN_BINARY_SUB);
        const tn_node* right = take_half(match, join->inputs[1], TN_BINARY_ADD);
        if (!left || !right) return NULL;
        const tn_node* along = tn_match_take(match, left->inputs[0], TN_OP_BINARY, TN_BINARY_MUL);
        const tn_node* across = tn_match_take(match, left->inputs[1], TN_OP_BINARY, TN_BINARY_MUL);
        if (!along || !across) return NULL;
        const tn_tensor* a = along->inputs[order & 1];
        const tn_tensor* b = across->inputs[order >> 1 & 1];
        const tn_tensor* inputs[] = {take_parts(match, a, b, y, false), along->inputs[!(order & 1)],
                                     across->inputs[!(order & 2)]};
        if (!inputs[0] || take_multiple(match, right->inputs[order >> 2], b) != inputs[1] ||
            take_multiple(match, right->inputs[!(order >> 2)], a) != inputs[2] ||
            !is_table(match, inputs[1], a) || !is_table(match, inputs[2], a) ||
            !tn_match_is_closed(match)) {
            continue;
        }
        tn_builder* builder = &match->dag->builder;
        for (size_t i = 0; i < TN_COUNT(roles); i++) {
            const tn_tensor* twice[] = {inputs[i], inputs[i]};
            tn_match_name_nodes(match, roles[i]);
            inputs[i] = i ? tn_build_concat(builder, 2, twice, (int32_t)inputs[i]->rank - 1)
                          : tn_build_cast(builder, inputs[i], a->dtype);
        }
        match->pattern.lowers_to_more = true;
        const tn_tensor* turned = build(match, inputs);
        tn_match_name_nodes(match, "y");
        return tn_build_cast(builder, turned, y->dtype);
    }
    return NULL;
}

const tn_tensor* tn_recognise_rotary(tn_match* match, const tn_tensor* y) {
    const bool is_joined = tn_match_producer(match, y)->op == TN_OP_CONCAT;
    return is_joined ? recognise_join(match, y) : recognise_sum(match, y, false);
}

const tn_tensor* tn_recognise_interleaved_rotary(tn_match* match, const tn_tensor* y) {
    return recognise_sum(match, y, true);
}
