/// Reductions, the positions of extremes, and softmax.
#include "ops/translation.h"

/// TOSA reduces one axis at a time.
static tosa_value reduce_axes(tosa_graph* g, tosa_op op, tosa_value x, uint32_t axes) {
    for (uint32_t axis = 0; axis < x.shape.rank; axis++) {
        if (!(axes >> axis & 1)) continue;
        x = op == TOSA_REDUCE_SUM ? tosa_sum(g, x, axis) : tosa_reduce(g, op, x, axis);
    }
    return x;
}

static tosa_value mean(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    const tn_tensor* x = node->inputs[0];
    const uint32_t axes = node->reduce->axes;
    const int64_t count = tn_tensor_count(x) / tn_tensor_count(node->outputs[0]);
    if (x->dtype == TN_F32) {
        const tosa_value total = reduce_axes(g, TOSA_REDUCE_SUM, tosa_operand(t, x), axes);
        return tosa_over(g, total, (float)count);
    }
    if (!tn_is_quantized(x) || !tn_mean_is_fixed(node, count)) {
        return tosa_refuse(g, "TOSA has no operator for this mean of integers");
    }
    const tosa_value total = reduce_axes(g, TOSA_REDUCE_SUM, tosa_centred(t, x), axes);
    return tosa_scale(g, total, tn_fixed_mean(node, count), node->outputs[0]);
}

tosa_value tosa_translate_reduce(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    const tn_tensor* x = node->inputs[0];
    const int32_t kind = node->reduce->kind;
    const uint32_t axes = node->reduce->axes;
    if (kind == TN_REDUCE_MEAN) return mean(t, node);
    if (kind == TN_REDUCE_MAX || kind == TN_REDUCE_MIN) {
        const tosa_op of_bools = kind == TN_REDUCE_MAX ? TOSA_REDUCE_ANY : TOSA_REDUCE_ALL;
        const tosa_op of_numbers = kind == TN_REDUCE_MAX ? TOSA_REDUCE_MAX : TOSA_REDUCE_MIN;
        return reduce_axes(g, x->dtype == TN_BOOL ? of_bools : of_numbers, tosa_operand(t, x),
                           axes);
    }
    if (x->dtype == TN_F32 && (kind == TN_REDUCE_SUM || kind == TN_REDUCE_PRODUCT)) {
        const tosa_op op = kind == TN_REDUCE_SUM ? TOSA_REDUCE_SUM : TOSA_REDUCE_PRODUCT;
        return reduce_axes(g, op, tosa_operand(t, x), axes);
    }
    if (kind != TN_REDUCE_SUM || tn_is_quantized(x)) {
        return tosa_refuse(g, "TOSA sums raw integers, and multiplies only floats");
    }
    return tosa_hold(g, reduce_axes(g, TOSA_REDUCE_SUM, tosa_raw(t, x), axes), x->dtype);
}

/// Values of a type that ARGMAX takes, which are largest where `x` is at its extreme.
static tosa_value scores(tosa_graph* g, tosa_value x, bool largest) {
    if (x.dtype == TN_F32) return largest ? x : tosa_negate(g, x);
    if (x.dtype == TN_I8) return largest ? x : tosa_unary(g, TOSA_BITWISE_NOT, x);
    x = tosa_cast(g, x, TN_I32);
    const tosa_value extreme = tosa_reduce(g, largest ? TOSA_REDUCE_MAX : TOSA_REDUCE_MIN, x, 1);
    return tosa_cast(g, tosa_binary(g, TOSA_EQUAL, x, extreme), TN_I8);
}

tosa_value tosa_translate_arg_min_max(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    const tn_arg_desc* desc = node->arg;
    tosa_value x = tosa_around(g, tosa_operand(t, node->inputs[0]), (uint32_t)desc->axis);
    if (desc->last) x = tosa_reverse(g, x, 1);
    x = scores(g, x, desc->largest);
    tosa_value y = tosa_any(TN_I32, TOSA_SHAPE(x.shape.dims[0], x.shape.dims[2]));
    y.range = (tn_range){0, x.shape.dims[1] - 1};
    const flat_ref attributes =
        FLAT_TABLE(&g->file, flat_scalar(1), flat_scalar(TOSA_PROPAGATE_NAN));
    y = TOSA_OPERATOR(g, TOSA_ARGMAX, attributes, y, x);
    return desc->last ? tosa_sub(g, tosa_like(g, y, (double)y.range.max), y) : y;
}

/// The element of each row whose logit, beta * x, is largest.
static tosa_value row_extreme(tosa_graph* g, const tn_softmax_desc* desc, tosa_value x) {
    const tosa_op op = desc->beta < 0 ? TOSA_REDUCE_MIN : TOSA_REDUCE_MAX;
    return tosa_reduce(g, op, x, (uint32_t)desc->axis);
}

static tosa_value softmax_of_floats(tosa_graph* g, const tn_node* node, tosa_value x) {
    const tn_softmax_desc* desc = node->softmax;
    const tosa_value logits = tosa_times(g, tosa_sub(g, x, row_extreme(g, desc, x)), desc->beta);
    const tosa_value weights = tosa_unary(g, TOSA_EXP, logits);
    const tosa_value total = tosa_sum(g, weights, (uint32_t)desc->axis);
    if (node->op == TN_OP_LOG_SOFTMAX) return tosa_sub(g, logits, tosa_unary(g, TOSA_LOG, total));
    return tosa_mul(g, weights, tosa_unary(g, TOSA_RECIPROCAL, total));
}

/// `tn_softmax_weight` of distances between codes of `dtype`.
static tosa_value look_up_weights(tosa_graph* g, tosa_value distances, tn_dtype dtype, float step) {
    const int32_t count = 1 << (8 * tn_dtype_size(dtype));
    tosa_value table = tosa_any(TN_I32, TOSA_SHAPE(1, count, 1));
    table.range = (tn_range){0, 1 << 30};
    int32_t* weights = tosa_add_constant(g, &table);
    for (int32_t i = 0; weights && i < count; i++) weights[i] = tn_softmax_weight(step, i);
    const int64_t total = tosa_count(distances.shape);
    const tosa_value indices = tosa_reshape(g, distances, TOSA_SHAPE(1, total));
    const tosa_value found =
        TOSA_OPERATOR(g, TOSA_GATHER, 0, tosa_from(table, TOSA_SHAPE(1, total, 1)), table, indices);
    return tosa_reshape(g, found, distances.shape);
}

/// The sum of the weights, rounded once to f32. It needs more than 32 bits, so each ten bits of
/// the weights are summed apart, and then regrouped into two parts that f32 holds exactly.
static tosa_value total_weight(tosa_graph* g, tosa_value weights, uint32_t axis) {
    enum { DIGIT = 10, MASK = (1 << DIGIT) - 1, LONGEST_ROW = 1 << 18 };
    if (weights.shape.dims[axis] > LONGEST_ROW) {
        return tosa_refuse(g, "a quantized softmax has rows of at most %d here", LONGEST_ROW);
    }
    tosa_value sums[3];
    for (int i = 0; i < 3; i++) {
        const tosa_value digit = i < 2 ? tosa_with(g, TOSA_BITWISE_AND, weights, MASK) : weights;
        sums[i] = tosa_sum(g, digit, axis);
        if (i > 0) {
            const tosa_value carry = tosa_with(g, TOSA_ARITHMETIC_RIGHT_SHIFT, sums[i - 1], DIGIT);
            sums[i] = tosa_add(g, sums[i], carry);
        }
        if (i < 2) weights = tosa_with(g, TOSA_ARITHMETIC_RIGHT_SHIFT, weights, DIGIT);
    }
    tosa_value low = tosa_with(g, TOSA_BITWISE_AND, sums[2], 15);
    for (int i = 1; i >= 0; i--) {
        const tosa_value digit = tosa_with(g, TOSA_BITWISE_AND, sums[i], MASK);
        low = tosa_add(g, tosa_times(g, low, 1 << DIGIT), digit);
    }
    const tosa_value high = tosa_with(g, TOSA_ARITHMETIC_RIGHT_SHIFT, sums[2], 4);
    return tosa_add(g, tosa_times(g, tosa_cast(g, high, TN_F32), 0x1p24),
                    tosa_cast(g, low, TN_F32));
}

/// The core's lowering of this needs i64.
static tosa_value softmax_of_codes(tosa_graph* g, const tn_node* node, tosa_value x) {
    const tn_softmax_desc* desc = node->softmax;
    const float step = fabsf(desc->beta) * node->inputs[0]->scale;
    const tosa_value raw = tosa_cast(g, x, TN_I32);
    const tosa_value extreme = row_extreme(g, desc, raw);
    const tosa_value distances =
        desc->beta < 0 ? tosa_sub(g, raw, extreme) : tosa_sub(g, extreme, raw);
    const tosa_value weights = look_up_weights(g, distances, x.dtype, step);
    const tosa_value total = total_weight(g, weights, (uint32_t)desc->axis);
    if (node->op == TN_OP_SOFTMAX) {
        return tosa_mul(g, tosa_cast(g, weights, TN_F32), tosa_unary(g, TOSA_RECIPROCAL, total));
    }
    const tosa_value logits = tosa_times(g, tosa_cast(g, distances, TN_F32), -step);
    return tosa_sub(g, logits, tosa_unary(g, TOSA_LOG, tosa_times(g, total, 0x1p-30)));
}

tosa_value tosa_translate_softmax(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    const tosa_value x = tosa_operand(t, node->inputs[0]);
    const tosa_value y =
        x.dtype == TN_F32 ? softmax_of_floats(g, node, x) : softmax_of_codes(g, node, x);
    return tn_is_quantized(node->outputs[0]) ? tosa_quantize(g, y, node) : y;
}
