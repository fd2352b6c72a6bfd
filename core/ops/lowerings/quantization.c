#include <math.h>

#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

/// The f32 `x`, rounded, as the centred values of `y`.
static const tn_tensor* round_into(tn_builder* builder, const tn_tensor* x, const tn_tensor* y,
                                   tn_rounding rounding) {
    // The cast saturates, and makes NaN 0. Rounding is defined to saturate at 2^62.
    const tn_dtype dtype = tn_dtype_size(y->dtype) < 4 ? TN_I32 : TN_I64;
    const tn_tensor* whole = tn_cast(builder, tn_rounded(builder, x, rounding), dtype);
    if (y->dtype == TN_I64) {
        whole = tn_limit(builder, whole, (tn_range){-(INT64_C(1) << 62), INT64_C(1) << 62});
    }
    return tn_from_centred(builder, whole, y);
}

bool tn_lower_quantize(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* y = node->outputs[0];
    const tn_tensor* steps = tn_div(builder, node->inputs[0], tn_scales(builder, y));
    out_outputs[0] = round_into(builder, steps, y, node->rounding);
    return true;
}

/// The values of `x` less its zero point, in the narrowest type in which that cannot wrap.
static const tn_tensor* centred(tn_builder* builder, const tn_tensor* x) {
    const bool shifted = x->zero_point || x->channel_zero_points;
    const bool wide = x->dtype == TN_I64 || (x->dtype == TN_I32 && shifted);
    return tn_to_centred(builder, x, wide ? TN_I64 : TN_I32);
}

bool tn_lower_dequantize(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* steps = tn_cast(builder, centred(builder, x), TN_F32);
    out_outputs[0] = tn_mul(builder, steps, tn_scales(builder, x));
    return true;
}

/// `tn_fixed_multiply_wide` of the i64 `x`.
static const tn_tensor* wide_product(tn_builder* builder, const tn_tensor* x,
                                     const tn_fixed_multiplier* multipliers, int64_t count) {
    enum { MANTISSA, HALF, SHIFT, LOWEST, HIGHEST, GAIN, ROWS };
    const tn_range bits48 = {-(INT64_C(1) << 47), (INT64_C(1) << 47) - 1};
    int64_t* table = tn_table_room(builder, ROWS, count, sizeof *table);
    if (!table) return x;
    bool amplifies = false;
    for (int64_t i = 0; i < count; i++) {
        const int64_t mantissa = (multipliers[i].mantissa + INT64_C(0x8000)) >> 16;
        const int32_t left = multipliers[i].exponent - 15;
        const int32_t right = left < 0 ? -left : 0;
        amplifies |= !right;
        table[MANTISSA * count + i] = tn_saturate(mantissa, tn_dtype_range(TN_I16));
        table[HALF * count + i] = (INT64_C(1) << right) >> 1;
        table[SHIFT * count + i] = right;
        table[LOWEST * count + i] = right ? INT64_MIN : bits48.min;
        table[HIGHEST * count + i] = right ? INT64_MAX : bits48.max;
        table[GAIN * count + i] = INT64_C(1) << (left + right);
    }
    static const int32_t operations[ROWS] = {TN_BINARY_MUL, TN_BINARY_ADD, TN_BINARY_SHIFT_RIGHT,
                                             TN_BINARY_MAX, TN_BINARY_MIN, TN_BINARY_MUL};
    x = tn_limit(builder, x, bits48);
    for (int row = 0; row < (amplifies ? ROWS : LOWEST); row++) {
        const tn_tensor* values =
            tn_integers(builder, TN_I64, count > 1, &count, table + row * count);
        x = tn_binary(builder, operations[row], x, values);
    }
    return x;
}

static const tn_tensor* rescale_fixed(tn_builder* builder, const tn_node* node,
                                      const tn_tensor* values) {
    const int64_t count = node->multiplier_count;
    tn_fixed_multiplier* multipliers = tn_table_room(builder, count, 1, sizeof *multipliers);
    if (!multipliers) return values;
    for (int64_t i = 0; i < count; i++) {
        multipliers[i] = tn_fixed_multiplier_of(node->multipliers[i]);
    }
    values = tn_cast(builder, values, TN_I64);
    values = node->inputs[0]->dtype == TN_I64
                 ? wide_product(builder, values, multipliers, count)
                 : tn_fixed_product(builder, values, multipliers, count);
    return tn_from_centred(builder, values, node->outputs[0]);
}

static const tn_tensor* rescale_in_f32(tn_builder* builder, const tn_node* node,
                                       const tn_tensor* values) {
    const int64_t count = node->multiplier_count;
    float* multipliers = tn_table_room(builder, count, 1, sizeof *multipliers);
    for (int64_t i = 0; multipliers && i < count; i++) multipliers[i] = (float)node->multipliers[i];
    const tn_tensor* factors = tn_build_constant(builder, TN_F32, count > 1, &count, multipliers);
    const tn_tensor* scaled = tn_mul(builder, tn_cast(builder, values, TN_F32), factors);
    return round_into(builder, scaled, node->outputs[0], node->rounding);
}

bool tn_lower_rescale(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* values = centred(builder, x);
    if (x->dtype != TN_I64) values = tn_limit(builder, values, tn_dtype_range(TN_I32));
    out_outputs[0] = node->rounding == TN_ROUNDING_FIXED ? rescale_fixed(builder, node, values)
                                                         : rescale_in_f32(builder, node, values);
    return true;
}

bool tn_lower_table(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const double lowest = (double)tn_dtype_range(x->dtype).min;
    const tn_tensor* indices = tn_plus(builder, tn_to_raw(builder, x, TN_I32), -lowest);
    out_outputs[0] = tn_build_gather(builder, node->inputs[1], indices, 0);
    return true;
}

bool tn_lower_fake_quantize(tn_builder* builder, const tn_node* node,
                            const tn_tensor** out_outputs) {
    const tn_fake_quantize_desc* desc = node->fake_quantize;
    const tn_tensor* x = node->inputs[0];
    const float low = desc->narrow_range ? 1 : 0;
    const float high = (float)((1 << desc->bits) - 1);
    const float scale = (desc->max - desc->min) / (high - low);
    if (desc->output_codes) {
        const float zero = low + truncf(-desc->min * (high - low) / (desc->max - desc->min));
        const tn_tensor* steps = tn_rounded(builder, tn_over(builder, x, scale), TN_ROUNDING_FIXED);
        out_outputs[0] = tn_build_clamp(builder, tn_plus(builder, steps, zero), low, high);
        return true;
    }
    const float zero = roundf(fminf(fmaxf(low - desc->min / scale, low), high));
    const float min = (low - zero) * scale;
    x = tn_plus(builder, tn_build_clamp(builder, x, min, (high - zero) * scale), -min);
    x = tn_rounded(builder, tn_times(builder, x, 1 / scale), TN_ROUNDING_FIXED);
    out_outputs[0] = tn_plus(builder, tn_times(builder, x, scale), min);
    return true;
}

bool tn_lower_dynamic_quantize(tn_builder* builder, const tn_node* node,
                               const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const uint32_t all = (1U << x->rank) - 1;
    const tn_tensor* min = tn_build_reduce(builder, TN_REDUCE_MIN, x, all, false);
    min = tn_build_clamp(builder, min, -INFINITY, 0);
    const tn_tensor* max = tn_build_reduce(builder, TN_REDUCE_MAX, x, all, false);
    max = tn_build_clamp(builder, max, 0, INFINITY);
    const tn_tensor* span = tn_sub(builder, max, min);
    const tn_tensor* step = tn_div(builder, span, tn_real(builder, UINT8_MAX));
    const tn_tensor* is_flat =
        tn_build_compare(builder, TN_COMPARE_EQUAL, step, tn_real(builder, 0));
    const tn_tensor* scale = tn_build_select(builder, is_flat, tn_real(builder, 1), step);
    const tn_tensor* depth = tn_div(builder, tn_unary(builder, TN_UNARY_NEG, min), scale);
    const tn_tensor* zero_point = tn_cast(builder, tn_unary(builder, TN_UNARY_ROUND, depth), TN_U8);
    const tn_tensor* steps = tn_unary(builder, TN_UNARY_ROUND, tn_div(builder, x, scale));
    steps = tn_add(builder, steps, tn_cast(builder, zero_point, TN_F32));
    out_outputs[0] = tn_cast(builder, steps, TN_U8);
    out_outputs[1] = scale;
    out_outputs[2] = zero_point;
    return true;
}
