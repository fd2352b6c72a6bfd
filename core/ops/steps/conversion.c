#include "ops/steps/steps.h"

const tn_tensor* tn_to_real(tn_builder* builder, const tn_tensor* x) {
    if (!x) return NULL;
    if (tn_is_quantized(x)) return tn_build_op(builder, TN_OP_DEQUANTIZE, NULL, 1, &x);
    return x;
}

const tn_tensor* tn_from_real(tn_builder* builder, const tn_tensor* x, const tn_tensor* y,
                              tn_rounding rounding) {
    if (!tn_is_quantized(y)) return tn_cast(builder, x, y->dtype);
    tn_node node = tn_node_of(TN_OP_QUANTIZE, NULL, 1, &x);
    node.rounding = rounding;
    return tn_build_node(builder, &node, y);
}

const tn_tensor* tn_relabel(tn_builder* builder, const tn_tensor* x, const tn_tensor* y) {
    return tn_same_type(x, y) ? x : tn_build_relabel(builder, x, y);
}

const tn_tensor* tn_to_raw(tn_builder* builder, const tn_tensor* x, tn_dtype dtype) {
    if (!x) return NULL;
    const tn_tensor plain = tn_tensor_of(x->dtype, 0, NULL);
    return tn_cast(builder, tn_relabel(builder, x, &plain), dtype);
}

/// A constant of one value for each channel of `x`, shaped to broadcast to it.
static const tn_tensor* per_channel(tn_builder* builder, const tn_tensor* x, tn_dtype dtype,
                                    const void* values) {
    const uint32_t axis = (uint32_t)x->channel_axis;
    const tn_tensor* vector = tn_build_constant(builder, dtype, 1, &x->dims[axis], values);
    return tn_along(builder, vector, axis, x->rank);
}

/// The zero points of `x` as `dtype`; NULL if it has none.
static const tn_tensor* zero_points(tn_builder* builder, const tn_tensor* x, tn_dtype dtype) {
    if (x->channel_zero_points) {
        return tn_cast(builder, per_channel(builder, x, TN_I32, x->channel_zero_points), dtype);
    }
    return x->zero_point ? tn_integer(builder, dtype, x->zero_point) : NULL;
}

const tn_tensor* tn_scales(tn_builder* builder, const tn_tensor* x) {
    if (x->channel_scales) return per_channel(builder, x, TN_F32, x->channel_scales);
    return tn_real(builder, x->scale);
}

const tn_tensor* tn_to_centred(tn_builder* builder, const tn_tensor* x, tn_dtype dtype) {
    const tn_tensor* raw = tn_to_raw(builder, x, dtype);
    const tn_tensor* zero = zero_points(builder, x, dtype);
    return zero ? tn_sub(builder, raw, zero) : raw;
}

const tn_tensor* tn_from_centred(tn_builder* builder, const tn_tensor* x, const tn_tensor* y) {
    const tn_tensor* zero = zero_points(builder, y, x->dtype);
    if (zero) {
        // Half of the range still saturates y, and leaves room to add the zero point.
        const tn_range all = tn_dtype_range(x->dtype);
        x = tn_add(builder, tn_limit(builder, x, (tn_range){all.min / 2, all.max / 2 + 1}), zero);
    }
    const tn_tensor* saturated = tn_limit(builder, x, tn_dtype_range(y->dtype));
    return tn_relabel(builder, tn_cast(builder, saturated, y->dtype), y);
}

const tn_tensor* tn_rescaled(tn_builder* builder, const tn_tensor* x, double multiplier,
                             const tn_tensor* y) {
    // A multiplier derived in f32 may have overflowed; any huge one saturates alike.
    const double finite = fmin(multiplier, 0x1p31);
    tn_node node = tn_node_of(TN_OP_RESCALE, NULL, 1, &x);
    node.multipliers = &finite;
    node.multiplier_count = 1;
    return tn_build_node(builder, &node, y);
}

const tn_tensor* tn_all_codes(tn_builder* builder, const tn_tensor* x) {
    const tn_range range = tn_dtype_range(x->dtype);
    const tn_tensor* raw = tn_iota(builder, x->dtype, range.max - range.min + 1, range.min, 1);
    return tn_relabel(builder, raw, x);
}

const tn_tensor* tn_table_of(tn_builder* builder, const tn_node* node) {
    const tn_tensor* codes = tn_all_codes(builder, node->inputs[0]);
    tn_node mapped = *node;
    mapped.inputs = &codes;
    if (node->op == TN_OP_UNARY && node->unary->kind >= TN_UNARY_FIXED_SIGMOID) {
        return tn_build_node(builder, &mapped, NULL);
    }
    // In f32, so that any host backend can fold it.
    codes = tn_to_real(builder, codes);
    const tn_tensor* values = tn_build_node(builder, &mapped, NULL);
    return tn_from_real(builder, values, node->outputs[0], node->rounding);
}

const tn_tensor* tn_look_up(tn_builder* builder, const tn_tensor* x, const tn_tensor* table) {
    return tn_build_op(builder, TN_OP_TABLE, NULL, 2, (const tn_tensor*[]){x, table});
}
