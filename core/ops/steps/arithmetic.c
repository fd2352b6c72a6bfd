#include "ops/steps/steps.h"

const tn_tensor* tn_unary(tn_builder* builder, int32_t kind, const tn_tensor* x) {
    return tn_build_unary(builder, kind, x);
}

const tn_tensor* tn_binary(tn_builder* builder, int32_t kind, const tn_tensor* a,
                           const tn_tensor* b) {
    return tn_build_binary(builder, kind, a, b);
}

const tn_tensor* tn_add(tn_builder* builder, const tn_tensor* a, const tn_tensor* b) {
    return b ? tn_binary(builder, TN_BINARY_ADD, a, b) : a;
}

const tn_tensor* tn_mul(tn_builder* builder, const tn_tensor* a, const tn_tensor* b) {
    return b ? tn_binary(builder, TN_BINARY_MUL, a, b) : a;
}

const tn_tensor* tn_sub(tn_builder* builder, const tn_tensor* a, const tn_tensor* b) {
    return tn_binary(builder, TN_BINARY_SUB, a, b);
}

const tn_tensor* tn_div(tn_builder* builder, const tn_tensor* a, const tn_tensor* b) {
    return tn_binary(builder, TN_BINARY_DIV, a, b);
}

const tn_tensor* tn_plus(tn_builder* builder, const tn_tensor* x, double value) {
    return value == 0 ? x : tn_add(builder, x, tn_like(builder, x, value));
}

const tn_tensor* tn_times(tn_builder* builder, const tn_tensor* x, double value) {
    return value == 1 ? x : tn_mul(builder, x, tn_like(builder, x, value));
}

const tn_tensor* tn_over(tn_builder* builder, const tn_tensor* x, double value) {
    return value == 1 ? x : tn_div(builder, x, tn_like(builder, x, value));
}

const tn_tensor* tn_cast(tn_builder* builder, const tn_tensor* x, tn_dtype dtype) {
    return tn_build_cast(builder, x, dtype);
}

const tn_tensor* tn_reduce(tn_builder* builder, int32_t kind, const tn_tensor* x, uint32_t axes) {
    return axes ? tn_build_reduce(builder, kind, x, axes, true) : x;
}

const tn_tensor* tn_limit(tn_builder* builder, const tn_tensor* x, tn_range range) {
    const tn_dtype dtype = x->dtype;
    const tn_range all = tn_dtype_range(dtype);
    if (range.min > all.min) {
        x = tn_binary(builder, TN_BINARY_MAX, x, tn_integer(builder, dtype, range.min));
    }
    if (range.max < all.max) {
        x = tn_binary(builder, TN_BINARY_MIN, x, tn_integer(builder, dtype, range.max));
    }
    return x;
}

const tn_tensor* tn_rounded(tn_builder* builder, const tn_tensor* x, tn_rounding rounding) {
    if (rounding == TN_ROUNDING_FLOAT_EVEN) return tn_unary(builder, TN_UNARY_ROUND, x);
    // The float below one half: adding a half itself would carry that float up to 1.
    const tn_tensor* raised = tn_plus(builder, tn_unary(builder, TN_UNARY_ABS, x), 0x1.fffffep-2F);
    const tn_tensor* magnitude = tn_unary(builder, TN_UNARY_FLOOR, raised);
    return tn_mul(builder, magnitude, tn_unary(builder, TN_UNARY_SIGN, x));
}

/// `(|x| + halves) >> shifts`, with the sign of `x`.
static const tn_tensor* shift_magnitude(tn_builder* builder, const tn_tensor* x,
                                        const tn_tensor* halves, const tn_tensor* shifts) {
    const tn_tensor* raised = tn_add(builder, tn_unary(builder, TN_UNARY_ABS, x), halves);
    const tn_tensor* magnitude = tn_binary(builder, TN_BINARY_SHIFT_RIGHT, raised, shifts);
    return tn_mul(builder, magnitude, tn_unary(builder, TN_UNARY_SIGN, x));
}

const tn_tensor* tn_shifted(tn_builder* builder, const tn_tensor* x, int32_t shift) {
    const tn_tensor* half = tn_integer(builder, x->dtype, (INT64_C(1) << shift) >> 1);
    return shift_magnitude(builder, x, half, tn_integer(builder, x->dtype, shift));
}

const tn_tensor* tn_fixed_product(tn_builder* builder, const tn_tensor* x,
                                  const tn_fixed_multiplier* multipliers, int64_t count) {
    enum { GAIN, MANTISSA, HALF, SHIFT, ROWS };
    int64_t* table = tn_table_room(builder, ROWS, count, sizeof *table);
    if (!table) return x;
    bool amplifies = false;
    for (int64_t i = 0; i < count; i++) {
        const int32_t exponent = multipliers[i].exponent;
        const int32_t right = exponent < 0 ? -exponent : 0;
        amplifies |= exponent > 0;
        table[GAIN * count + i] = INT64_C(1) << (exponent + right);
        table[MANTISSA * count + i] = multipliers[i].mantissa;
        table[HALF * count + i] = (INT64_C(1) << right) >> 1;
        table[SHIFT * count + i] = right;
    }
    const tn_tensor* rows[ROWS];
    for (int row = 0; row < ROWS; row++) {
        rows[row] = tn_integers(builder, TN_I64, count > 1, &count, table + row * count);
    }
    if (amplifies) x = tn_limit(builder, tn_mul(builder, x, rows[GAIN]), tn_dtype_range(TN_I32));
    const tn_tensor* product = tn_plus(builder, tn_mul(builder, x, rows[MANTISSA]), 0x1p30);
    const tn_tensor* high =
        tn_binary(builder, TN_BINARY_SHIFT_RIGHT, product, tn_integer(builder, TN_I64, 31));
    return shift_magnitude(builder, high, rows[HALF], rows[SHIFT]);
}

const tn_tensor* tn_dense(tn_builder* builder, const tn_tensor* x, const tn_tensor* weights,
                          const tn_tensor* bias) {
    const tn_tensor* inputs[] = {x, weights, bias};
    const tn_node node = tn_node_of(TN_OP_FULLY_CONNECTED, NULL, bias ? 3 : 2, inputs);
    const tn_tensor type = tn_tensor_of(tn_dtype_is_float(x->dtype) ? x->dtype : TN_I32, 0, NULL);
    return tn_build_node(builder, &node, &type);
}
