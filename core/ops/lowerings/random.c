/// The steps of <tenon/numerics/random.h>, on signed integers.
#include <tenon/numerics/random.h>

#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

static const tn_tensor* with(tn_builder* builder, int32_t kind, const tn_tensor* x,
                             uint64_t value) {
    return tn_binary(builder, kind, x, tn_integer(builder, x->dtype, (int64_t)value));
}

/// A logical shift of the i64 `x`.
static const tn_tensor* upper_bits(tn_builder* builder, const tn_tensor* x, uint32_t shift) {
    x = with(builder, TN_BINARY_SHIFT_RIGHT, x, shift);
    return with(builder, TN_BINARY_AND, x, UINT64_MAX >> shift);
}

static const tn_tensor* mix(tn_builder* builder, const tn_tensor* z) {
    z = tn_binary(builder, TN_BINARY_XOR, z, upper_bits(builder, z, 30));
    z = with(builder, TN_BINARY_MUL, z, TN_RANDOM_FACTOR_1);
    z = tn_binary(builder, TN_BINARY_XOR, z, upper_bits(builder, z, 27));
    z = with(builder, TN_BINARY_MUL, z, TN_RANDOM_FACTOR_2);
    return tn_binary(builder, TN_BINARY_XOR, z, upper_bits(builder, z, 31));
}

/// What `tn_random_normal` reads from a float, for the i32 `x` from 1 to 2^24: 5 bits of the
/// exponent, and the first 21 of the fraction. A device that holds f32 as f16 has no such float.
static const tn_tensor* float_code(tn_builder* builder, const tn_tensor* x) {
    const tn_tensor* exponent = tn_integer(builder, TN_I32, 23);
    for (int32_t shift = 16; shift > 0; shift /= 2) {
        const tn_tensor* limit = tn_integer(builder, TN_I32, 1 << (24 - shift));
        const tn_tensor* has_room = tn_build_compare(builder, TN_COMPARE_LESS, x, limit);
        const tn_tensor* step = tn_times(builder, tn_cast(builder, has_room, TN_I32), shift);
        x = tn_binary(builder, TN_BINARY_SHIFT_LEFT, x, step);
        exponent = tn_sub(builder, exponent, step);
    }
    x = with(builder, TN_BINARY_SHIFT_RIGHT, with(builder, TN_BINARY_AND, x, 0x7fffff), 2);
    return tn_add(builder, x, tn_times(builder, exponent, 1 << 21));
}

/// As i32, times 2^20.
static const tn_tensor* normal(tn_builder* builder, const tn_tensor* bits) {
    int32_t quantiles[TN_QUANTILE_COUNT];
    tn_random_quantiles(quantiles);
    const tn_tensor* table =
        tn_build_constant(builder, TN_I32, 1, (int64_t[]){TN_QUANTILE_COUNT}, quantiles);
    const tn_tensor* code = float_code(builder, with(builder, TN_BINARY_OR, bits, 1));
    const tn_tensor* step = with(builder, TN_BINARY_SHIFT_RIGHT, code, 16);
    const tn_tensor* z = tn_build_gather(builder, table, step, 0);
    const tn_tensor* next = tn_build_gather(builder, table, tn_plus(builder, step, 1), 0);
    const tn_tensor* fall =
        tn_mul(builder, tn_sub(builder, z, next), with(builder, TN_BINARY_AND, code, 0xffff));
    z = tn_sub(builder, z, with(builder, TN_BINARY_SHIFT_RIGHT, fall, 16));
    const tn_tensor* is_negative = with(builder, TN_BINARY_AND, bits, 1);
    return tn_mul(builder, z, tn_plus(builder, tn_times(builder, is_negative, -2), 1));
}

bool tn_lower_random(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* y = node->outputs[0];
    const tn_tensor* stream = mix(builder, TN_RESHAPE(builder, node->inputs[0], 1));
    const tn_tensor* ramp[] = {with(builder, TN_BINARY_ADD, stream, TN_RANDOM_STEP),
                               tn_integer(builder, TN_I64, (int64_t)TN_RANDOM_STEP)};
    const tn_shape_desc length = {sizeof length, 1, {tn_tensor_count(y)}};
    const tn_tensor* words = mix(builder, tn_build_op(builder, TN_OP_RANGE, &length, 2, ramp));
    const tn_tensor* bits = tn_cast(builder, upper_bits(builder, words, 40), TN_I32);
    const bool is_normal = node->random->kind == TN_RANDOM_NORMAL;
    const tn_tensor* whole = tn_cast(builder, is_normal ? normal(builder, bits) : bits, TN_F32);
    out_outputs[0] =
        tn_reshape_as(builder, tn_times(builder, whole, is_normal ? 0x1p-20 : 0x1p-24), y);
    return true;
}
