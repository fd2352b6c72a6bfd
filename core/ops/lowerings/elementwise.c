#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

static bool lower_to_table(tn_builder* builder, const tn_node* node,
                           const tn_tensor** out_outputs) {
    out_outputs[0] = tn_look_up(builder, node->inputs[0], tn_table_of(builder, node));
    return true;
}

bool tn_lower_unary(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const int32_t kind = node->unary->kind;
    if (tn_is_quantized(x)) return lower_to_table(builder, node, out_outputs);
    if (kind != TN_UNARY_RSQRT && kind != TN_UNARY_RECIPROCAL) return false;
    if (kind == TN_UNARY_RSQRT) x = tn_unary(builder, TN_UNARY_SQRT, x);
    out_outputs[0] = tn_div(builder, tn_like(builder, x, 1), x);
    return true;
}

static const tn_tensor* fixed_sum(tn_builder* builder, const tn_node* node) {
    const tn_fixed_sum sum = tn_fixed_sum_of(node);
    const tn_fixed_multiplier multipliers[] = {sum.a, sum.b, sum.y};
    double reals[3];
    for (int i = 0; i < 3; i++) {
        reals[i] = ldexp(multipliers[i].mantissa, multipliers[i].exponent - 31);
    }
    const tn_tensor* terms[2];
    for (int i = 0; i < 2; i++) {
        const tn_tensor* centred = tn_to_centred(builder, node->inputs[i], TN_I32);
        const tn_tensor* widened = tn_times(builder, centred, 1 << sum.left_shift);
        terms[i] = tn_rescaled(builder, widened, reals[i], NULL);
    }
    const tn_tensor* total = tn_binary(builder, node->binary->kind, terms[0], terms[1]);
    return tn_rescaled(builder, total, reals[2], node->outputs[0]);
}

static const tn_tensor* fixed_product(tn_builder* builder, const tn_node* node) {
    const tn_tensor* a = node->inputs[0];
    const tn_tensor* b = node->inputs[1];
    // Only i16 operands with a zero point have products beyond 32 bits.
    const tn_dtype dtype = a->dtype == TN_I16 && (a->zero_point || b->zero_point) ? TN_I64 : TN_I32;
    const tn_tensor* product =
        tn_mul(builder, tn_to_centred(builder, a, dtype), tn_to_centred(builder, b, dtype));
    product = tn_cast(builder, tn_limit(builder, product, tn_dtype_range(TN_I32)), TN_I32);
    return tn_rescaled(builder, product, node->multipliers[0], node->outputs[0]);
}

/// Looks each pair of 8-bit codes up, for the functions whose last bit differs between devices.
static const tn_tensor* look_up_pairs(tn_builder* builder, const tn_node* node) {
    const tn_tensor* a = node->inputs[0];
    const tn_tensor* b = node->inputs[1];
    const tn_tensor* rows = tn_along(builder, tn_to_real(builder, tn_all_codes(builder, a)), 0, 2);
    const tn_tensor* columns = tn_to_real(builder, tn_all_codes(builder, b));
    const tn_tensor* table = tn_binary(builder, node->binary->kind, rows, columns);
    table = tn_from_real(builder, table, node->outputs[0], node->rounding);

    const tn_tensor* pairs = tn_times(builder, tn_to_raw(builder, a, TN_I32), 256);
    pairs = tn_add(builder, pairs, tn_to_raw(builder, b, TN_I32));
    pairs = tn_plus(builder, pairs, -257.0 * (double)tn_dtype_range(a->dtype).min);
    return tn_build_gather(builder, TN_RESHAPE(builder, table, 65536), pairs, 0);
}

bool tn_lower_binary(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* a = node->inputs[0];
    const tn_tensor* b = node->inputs[1];
    const int32_t kind = node->binary->kind;
    const bool is_transcendental = kind == TN_BINARY_POW || kind == TN_BINARY_ATAN2;
    if (tn_is_quantized(a) && is_transcendental && a->dtype != TN_I16) {
        out_outputs[0] = look_up_pairs(builder, node);
    } else if (tn_is_quantized(a)) {
        if (node->rounding != TN_ROUNDING_FIXED || kind > TN_BINARY_MUL) return false;
        out_outputs[0] =
            kind == TN_BINARY_MUL ? fixed_product(builder, node) : fixed_sum(builder, node);
    } else if (kind == TN_BINARY_SQUARED_DIFFERENCE) {
        const tn_tensor* difference = tn_sub(builder, a, b);
        out_outputs[0] = tn_mul(builder, difference, difference);
    } else if (kind == TN_BINARY_FLOOR_DIV && tn_dtype_is_float(a->dtype)) {
        out_outputs[0] = tn_unary(builder, TN_UNARY_FLOOR, tn_div(builder, a, b));
    } else {
        return false;
    }
    return true;
}

bool tn_lower_clamp(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    if (!tn_dtype_is_float(x->dtype)) {
        const tn_tensor* raw = tn_to_raw(builder, x, x->dtype);
        out_outputs[0] = tn_relabel(builder, tn_limit(builder, raw, tn_output_range(node)), x);
        return true;
    }
    if (!isinf(node->clamp_min)) {
        x = tn_binary(builder, TN_BINARY_MAX, x, tn_like(builder, x, node->clamp_min));
    }
    if (!isinf(node->clamp_max)) {
        x = tn_binary(builder, TN_BINARY_MIN, x, tn_like(builder, x, node->clamp_max));
    }
    out_outputs[0] = x;
    return true;
}

/// `x < 0 ? negative : x`.
static const tn_tensor* where_negative(tn_builder* builder, const tn_tensor* x,
                                       const tn_tensor* negative) {
    const tn_tensor* below = tn_build_compare(builder, TN_COMPARE_LESS, x, tn_like(builder, x, 0));
    return tn_build_select(builder, below, negative, x);
}

/// max(x, 0) + log(1 + exp(-|x|)), in which nothing overflows.
static const tn_tensor* softplus(tn_builder* builder, const tn_tensor* x) {
    const tn_tensor* magnitude = tn_unary(builder, TN_UNARY_ABS, x);
    const tn_tensor* tail =
        tn_unary(builder, TN_UNARY_EXP, tn_unary(builder, TN_UNARY_NEG, magnitude));
    const tn_tensor* ramp = tn_build_clamp(builder, x, 0, INFINITY);
    return tn_add(builder, ramp, tn_unary(builder, TN_UNARY_LOG1P, tail));
}

/// What the activations of the form x * gate(x) multiply by.
static const tn_tensor* gate(tn_builder* builder, int32_t kind, const tn_tensor* x) {
    if (kind == TN_ACTIVATION_HARD_SWISH) {
        return tn_build_clamp(builder, tn_over(builder, tn_plus(builder, x, 3), 6), 0, 1);
    }
    if (kind == TN_ACTIVATION_GELU) {
        const tn_tensor* error = tn_unary(builder, TN_UNARY_ERF, tn_times(builder, x, M_SQRT1_2));
        return tn_times(builder, tn_plus(builder, error, 1), 0.5);
    }
    if (kind == TN_ACTIVATION_GELU_TANH) {
        // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel below zero.
        const double slope = 2 * sqrt(M_2_PI);
        const tn_tensor* curve = tn_times(builder, tn_mul(builder, x, x), 0.044715 * slope);
        x = tn_mul(builder, x, tn_plus(builder, curve, slope));
    }
    return tn_unary(builder, TN_UNARY_SIGMOID, x);
}

static const tn_tensor* activate(tn_builder* builder, const tn_activation_desc* desc,
                                 const tn_tensor* x) {
    switch (desc->kind) {
        case TN_ACTIVATION_LINEAR:
        case TN_ACTIVATION_HARD_SIGMOID:
            x = tn_plus(builder, tn_times(builder, x, desc->alpha), desc->beta);
            return desc->kind == TN_ACTIVATION_LINEAR ? x : tn_build_clamp(builder, x, 0, 1);
        case TN_ACTIVATION_LEAKY_RELU:
            return where_negative(builder, x, tn_times(builder, x, desc->alpha));
        case TN_ACTIVATION_ELU: {
            const tn_tensor* curve = tn_unary(builder, TN_UNARY_EXPM1, x);
            return where_negative(builder, x, tn_times(builder, curve, desc->alpha));
        }
        case TN_ACTIVATION_SOFTPLUS: return softplus(builder, x);
        case TN_ACTIVATION_SQUARE: return tn_mul(builder, x, x);
        default: return tn_mul(builder, x, gate(builder, desc->kind, x));
    }
}

bool tn_lower_activation(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    if (tn_is_quantized(node->inputs[0])) return lower_to_table(builder, node, out_outputs);
    out_outputs[0] = activate(builder, node->activation, node->inputs[0]);
    return true;
}

bool tn_lower_prelu(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    if (tn_is_quantized(x)) return false;
    out_outputs[0] = where_negative(builder, x, tn_mul(builder, x, node->inputs[1]));
    return true;
}

bool tn_lower_add_mul_add(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    // The steps are spelt out for quantized operands too: a fused f32 op might round less often.
    const bool quantized = tn_is_quantized(node->inputs[0]);
    const tn_tensor* inputs[4];
    for (uint32_t i = 0; i < TN_COUNT(inputs); i++) {
        inputs[i] = quantized ? tn_to_real(builder, node->inputs[i]) : node->inputs[i];
    }
    const tn_tensor* sum = tn_add(builder, inputs[0], inputs[1]);
    const tn_tensor* y = tn_add(builder, tn_mul(builder, sum, inputs[2]), inputs[3]);
    for (uint32_t i = 0; i < node->output_count; i++) {
        out_outputs[i] = tn_from_real(builder, i ? sum : y, node->outputs[i], node->rounding);
    }
    return true;
}

/// A gather is the primitive that can fail a run: a forbidden element looks past a table of one
/// zero. The result is subtracted so that it has a reader.
bool tn_lower_check(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const int32_t test = node->check->kind == TN_CHECK_DIVISOR ? TN_COMPARE_EQUAL : TN_COMPARE_LESS;
    const tn_tensor* raw = tn_is_quantized(x) ? tn_to_raw(builder, x, x->dtype) : x;
    const tn_tensor* forbidden =
        tn_build_compare(builder, test, raw, tn_like(builder, raw, x->zero_point));
    const tn_tensor* table = TN_RESHAPE(builder, tn_like(builder, raw, 0), 1);
    const tn_tensor* zeros =
        tn_build_gather(builder, table, tn_cast(builder, forbidden, TN_I32), 0);
    out_outputs[0] = tn_relabel(builder, tn_sub(builder, raw, zeros), x);
    return true;
}
