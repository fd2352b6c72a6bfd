/// Rescaling, quantizing and tables. TOSA's RESCALE with double rounding is TFLite's scaling.
#include "ops/translation.h"

/// One multiplier, or one for each index of the last axis.
typedef struct scaling {
    int64_t count;
    const double* reals;
    tn_fixed_multiplier only;  ///< Where there are no `reals`.
} scaling;

static tn_fixed_multiplier multiplier_at(const scaling* by, int64_t channel) {
    return by->reals ? tn_fixed_multiplier_of(by->reals[channel]) : by->only;
}

static int64_t mantissa_of(tn_fixed_multiplier multiplier) {
    return multiplier.mantissa;
}

static int64_t shift_of(tn_fixed_multiplier multiplier) {
    enum { LONGEST_SHIFT = 62 };
    return multiplier.mantissa ? 31 - multiplier.exponent : LONGEST_SHIFT;
}

/// RESCALE is defined for values of no more bits than it shifts by.
static int64_t highest_input(tn_fixed_multiplier multiplier) {
    return tn_saturate((INT64_C(1) << (shift_of(multiplier) - 1)) - 1, tn_dtype_range(TN_I32));
}

static int64_t lowest_input(tn_fixed_multiplier multiplier) {
    return -highest_input(multiplier) - 1;
}

static tosa_value per_channel(tosa_graph* g, const scaling* by, tn_dtype dtype,
                              int64_t (*property)(tn_fixed_multiplier)) {
    tosa_value vector = tosa_any(dtype, TOSA_SHAPE(by->count));
    uint8_t* elements = tosa_add_constant(g, &vector);
    for (int64_t i = 0; elements && i < by->count; i++) {
        tosa_encode(dtype, elements + i * tn_dtype_size(dtype),
                    (double)property(multiplier_at(by, i)));
    }
    return vector;
}

/// Brings `x` into the range that RESCALE is defined on. Its ends scale to more than 2^27, so a
/// result of 8 or 16 bits saturates all the same.
static tosa_value guard(tosa_graph* g, tosa_value x, const scaling* by, tn_dtype dtype) {
    bool inside = true;
    for (int64_t i = 0; i < by->count; i++) {
        const tn_fixed_multiplier multiplier = multiplier_at(by, i);
        if (multiplier.mantissa < 0 || shift_of(multiplier) < 2) {
            return tosa_refuse(g, "TOSA's multipliers are from 0 to 2^29");
        }
        inside &=
            x.range.min >= lowest_input(multiplier) && x.range.max <= highest_input(multiplier);
    }
    if (inside) return x;
    if (dtype == TN_I32) {
        return tosa_refuse(g, "TOSA does not scale every i32 by a half or more into an i32");
    }
    x = tosa_binary(g, TOSA_MAXIMUM, x, per_channel(g, by, TN_I32, lowest_input));
    return tosa_binary(g, TOSA_MINIMUM, x, per_channel(g, by, TN_I32, highest_input));
}

/// Adds the zero point of `y` to i32 values, and saturates them to its type.
static tosa_value saturate_into(tosa_graph* g, tosa_value x, const tn_tensor* y) {
    const tn_dtype dtype = tosa_held_type(y->dtype);
    const tn_range codes = tn_dtype_range(dtype);
    const int32_t zero_point = tosa_zero_point(g, y);
    x = tosa_limit(g, x, (tn_range){codes.min - zero_point, codes.max - zero_point});
    return tosa_cast(g, tosa_plus(g, x, zero_point), dtype);
}

static tosa_value rescale(tosa_graph* g, tosa_value x, const scaling* by, const tn_tensor* y) {
    const tn_dtype dtype = y ? tosa_held_type(y->dtype) : TN_I32;
    x = guard(g, x, by, dtype);
    // RESCALE has a zero point only for 8-bit results.
    const tn_dtype direct = dtype == TN_I8 ? TN_I8 : TN_I32;
    const tosa_value mantissas = per_channel(g, by, TN_I32, mantissa_of);
    const tosa_value shifts = per_channel(g, by, TN_I8, shift_of);
    const tosa_value x_zero = tosa_scalar(g, TN_I32, 0);
    const tosa_value y_zero = tosa_scalar(g, direct, direct == TN_I8 ? tosa_zero_point(g, y) : 0);
    const flat_field scale32 = flat_scalar(true);
    const flat_ref attributes =
        FLAT_TABLE(&g->file, scale32, flat_scalar(TOSA_DOUBLE_ROUND), flat_scalar(by->count > 1));
    const tosa_value scaled = TOSA_OPERATOR(g, TOSA_RESCALE, attributes, tosa_any(direct, x.shape),
                                            x, mantissas, shifts, x_zero, y_zero);
    return y && direct == TN_I32 ? saturate_into(g, scaled, y) : scaled;
}

tosa_value tosa_scale(tosa_graph* g, tosa_value x, tn_fixed_multiplier multiplier,
                      const tn_tensor* y) {
    return rescale(g, x, &(scaling){1, NULL, multiplier}, y);
}

tosa_value tosa_requantize(tosa_graph* g, tosa_value x, const tn_node* node) {
    if (node->rounding != TN_ROUNDING_FIXED) return tosa_refuse(g, "TOSA rescales in fixed point");
    return rescale(g, x, &(scaling){node->multiplier_count, node->multipliers}, node->outputs[0]);
}

tosa_value tosa_translate_rescale(tosa_translation* t, const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    if (x->dtype == TN_I32 && x->zero_point) {
        return tosa_refuse(t->graph, "TOSA's i32 tensors have no zero point");
    }
    return tosa_requantize(t->graph, tosa_centred(t, x), node);
}

/// A term of TFLite's sum. Its multiplier is at most a half, which bounds the result.
static tosa_value summand(tosa_translation* t, const tn_tensor* x, int32_t left_shift,
                          tn_fixed_multiplier multiplier) {
    const tosa_value raised = tosa_times(t->graph, tosa_centred(t, x), 1 << left_shift);
    tosa_value term = tosa_scale(t->graph, raised, multiplier, NULL);
    term.range = (tn_range){raised.range.min / 2 - 1, raised.range.max / 2 + 1};
    term.range = tosa_range_of_both(term.range, (tn_range){0, 0});
    return term;
}

tosa_value tosa_translate_quantized_binary(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    const int32_t kind = node->binary->kind;
    if (node->rounding != TN_ROUNDING_FIXED || (kind != TN_BINARY_ADD && kind != TN_BINARY_SUB)) {
        return tosa_refuse(g, "TOSA has no operator for this on quantized values");
    }
    const tn_fixed_sum sum = tn_fixed_sum_of(node);
    const tosa_value a = summand(t, node->inputs[0], sum.left_shift, sum.a);
    const tosa_value b = summand(t, node->inputs[1], sum.left_shift, sum.b);
    const tosa_value total = kind == TN_BINARY_ADD ? tosa_add(g, a, b) : tosa_sub(g, a, b);
    return tosa_scale(g, total, sum.y, node->outputs[0]);
}

/// The float below one half is added, since a half itself would carry that float up to 1.
static tosa_value round_away(tosa_graph* g, tosa_value x) {
    const double half = 0x1.fffffep-2;
    return tosa_select(g, tosa_is_negative(g, x), tosa_unary(g, TOSA_CEIL, tosa_plus(g, x, -half)),
                       tosa_unary(g, TOSA_FLOOR, tosa_plus(g, x, half)));
}

tosa_value tosa_quantize(tosa_graph* g, tosa_value x, const tn_node* node) {
    const tn_tensor* y = node->outputs[0];
    if (y->channel_scales || tn_dtype_size(y->dtype) > 2) {
        return tosa_refuse(g, "only a tensor of 8 or 16 bits with one scale is quantized directly");
    }
    tosa_value steps = tosa_unless_nan(g, tosa_over(g, x, y->scale), tosa_like(g, x, 0));
    if (node->rounding == TN_ROUNDING_FIXED) steps = round_away(g, steps);
    return saturate_into(g, tosa_cast(g, steps, TN_I32), y);
}

tosa_value tosa_translate_quantize(tosa_translation* t, const tn_node* node) {
    return tosa_quantize(t->graph, tosa_operand(t, node->inputs[0]), node);
}

tosa_value tosa_translate_table(tosa_translation* t, const tn_node* node) {
    const tosa_value x = tosa_operand(t, node->inputs[0]);
    const tosa_value table = tosa_operand(t, node->inputs[1]);
    if (x.dtype != TN_I8 || table.dtype != TN_I8 || !tn_is_constant(node->inputs[1])) {
        return tosa_refuse(t->graph, "TOSA's exact tables are constant, from 8 bits to 8 bits");
    }
    return TOSA_OPERATOR(t->graph, TOSA_TABLE, 0, tosa_from(table, x.shape), x, table);
}
