// Every vectorised map is one loop, `map_tile`, around an expression of its operands as floats.
#include <string.h>

#include "stream.h"

/// Vectors per turn of the main loop: enough to hide its overhead behind the cheapest maps.
#define UNROLL 2

typedef struct operands {
    vf32 a;
    vf32 b;
    vf32 c;
    vf32 alpha;
    vf32 beta;
    vf32 low;
    vf32 high;
} operands;

typedef vf32 expression(operands v);

/// The types of a map's operands; 0 for an input that it does not have.
typedef struct signature {
    tn_dtype y;
    tn_dtype a;
    tn_dtype b;
    tn_dtype c;
} signature;

/// A place in an input's row. One that repeats stands still, on copies of its element.
typedef struct cursor {
    const char* at;
    size_t step;  ///< Bytes per element.
} cursor;

CPU_INLINE vf32 load(tn_dtype dtype, const void* from) {
    switch (dtype) {
        case TN_F32: return vf32_load(from);
        case TN_F16: return vf32_load_f16(from);
        case TN_BF16: return vf32_from_bits(vi32_shift_left(vi32_load_u16(from), 16));
        case TN_I32: return vf32_from_i32(vi32_load(from));
        case TN_U16: return vf32_from_i32(vi32_load_u16(from));
        case TN_I16:
            return vf32_from_i32(vi32_shift_right(vi32_shift_left(vi32_load_u16(from), 16), 16));
        case TN_I8: return vf32_from_i32(vi32_load_i8(from));
        case TN_U8:
        case TN_BOOL: return vf32_from_i32(vi32_load_u8(from));
        default: return vf32_zero();
    }
}

/// The low half of each lane. Compilers make a few vector instructions of the loop.
CPU_INLINE void store_low_halves(uint16_t* to, vf32 x) {
    float lanes[VF32_LANES];
    uint32_t words[VF32_LANES];
    vf32_store(lanes, x);
    memcpy(words, lanes, sizeof words);
    uint16_t halves[VF32_LANES];
    for (size_t i = 0; i < VF32_LANES; i++) halves[i] = (uint16_t)words[i];
    memcpy(to, halves, sizeof halves);
}

/// A bool, u8 or u16 is given as the bits of its integer.
CPU_INLINE void store(tn_dtype dtype, void* to, vf32 x) {
    switch (dtype) {
        case TN_F16: vf32_store_f16(to, x); break;
        case TN_U16: store_low_halves(to, x); break;
        case TN_U8:
        case TN_BOOL: vi32_store_u8(to, vf32_bits(x)); break;
        default: vf32_store(to, x); break;
    }
}

CPU_INLINE vf32 load_first(tn_dtype dtype, const void* from, size_t count) {
    if (dtype == TN_F32) return vf32_load_first(from, count);
    float whole[VF32_LANES] = {0};
    if (dtype) memcpy(whole, from, count * tn_dtype_size(dtype));
    return load(dtype, whole);
}

CPU_INLINE void store_first(tn_dtype dtype, void* to, vf32 x, size_t count) {
    if (dtype == TN_F32) {
        vf32_store_first(to, x, count);
        return;
    }
    float whole[VF32_LANES];
    store(dtype, whole, x);
    memcpy(to, whole, count * tn_dtype_size(dtype));
}

CPU_INLINE cursor start_row(tn_dtype dtype, const cpu_map_input* input, size_t row, float* copies) {
    if (!dtype) return (cursor){(const char*)copies, 0};
    const char* at = (const char*)input->data + (ptrdiff_t)row * input->stride;
    const size_t size = tn_dtype_size(dtype);
    if (!input->repeats) return (cursor){at, size};
    int32_t word = 0;
    for (size_t i = 0; i < sizeof word; i += size) memcpy((char*)&word + i, at, size);
    for (size_t i = 0; i < UNROLL; i++) {
        vf32_store(copies + i * VF32_LANES, vf32_from_bits(vi32_splat(word)));
    }
    return (cursor){(const char*)copies, 0};
}

CPU_INLINE void map_tile(const cpu_map_tile* tile, const cpu_map_params* params, signature types,
                         expression* apply) {
    operands v = {.alpha = vf32_splat(params->alpha),
                  .beta = vf32_splat(params->beta),
                  .low = vf32_splat(params->low),
                  .high = vf32_splat(params->high)};
    float copies[CPU_MAP_MAX_INPUTS][UNROLL * VF32_LANES];
    for (size_t row = 0; row < tile->rows; row++) {
        cursor a = start_row(types.a, &tile->inputs[0], row, copies[0]);
        cursor b = start_row(types.b, &tile->inputs[1], row, copies[1]);
        cursor c = start_row(types.c, &tile->inputs[2], row, copies[2]);
        char* y = (char*)tile->output + (ptrdiff_t)row * tile->output_stride;
        size_t left = tile->count;
        for (; left >= (size_t)UNROLL * VF32_LANES; left -= (size_t)UNROLL * VF32_LANES) {
#pragma GCC unroll 2
            for (size_t i = 0; i < UNROLL; i++) {
                v.a = load(types.a, a.at + i * VF32_LANES * tn_dtype_size(types.a));
                v.b = load(types.b, b.at + i * VF32_LANES * tn_dtype_size(types.b));
                v.c = load(types.c, c.at + i * VF32_LANES * tn_dtype_size(types.c));
                store(types.y, y, apply(v));
                y += VF32_LANES * tn_dtype_size(types.y);
            }
            a.at += a.step * UNROLL * VF32_LANES;
            b.at += b.step * UNROLL * VF32_LANES;
            c.at += c.step * UNROLL * VF32_LANES;
        }
        for (size_t done = 0; done < left; done += VF32_LANES) {
            const size_t count = vf32_lanes_left(left - done);
            v.a = load_first(types.a, a.at + done * a.step, count);
            v.b = load_first(types.b, b.at + done * b.step, count);
            v.c = load_first(types.c, c.at + done * c.step, count);
            store_first(types.y, y + done * tn_dtype_size(types.y), apply(v), count);
        }
    }
}

/// Defines the map `name`, whose `result` is in terms of the operands `v`. The rest is a signature.
#define MAP(name, result, ...)                                                \
    static inline vf32 name##_of(operands v) {                                \
        return result;                                                        \
    }                                                                         \
    __attribute__((flatten)) static void name(const cpu_map_tile* tile,       \
                                              const cpu_map_params* params) { \
        map_tile(tile, params, (signature){__VA_ARGS__}, name##_of);          \
    }
#define UNARY(name, result) MAP(name, result, TN_F32, TN_F32)
#define ACTIVATION(name, kind) UNARY(name, vf32_activate(kind, v.a, v.alpha, v.beta))
#define BINARY(name, result) MAP(name, vf32_clamp(result, v.low, v.high), TN_F32, TN_F32, TN_F32)
#define COMPARE(name, mask, truth) MAP(name, as_bool(mask, truth), TN_BOOL, TN_F32, TN_F32)

CPU_INLINE vf32 as_bool(vmask mask, bool truth) {
    return vf32_select(mask, vf32_from_bits(vi32_splat(truth)), vf32_from_bits(vi32_splat(!truth)));
}

CPU_INLINE vf32 sign(vf32 x) {
    return vf32_select(vf32_less(vf32_zero(), vf32_abs(x)), vf32_with_sign(vf32_splat(1), x), x);
}

CPU_INLINE vf32 square(vf32 x) {
    return vf32_mul(x, x);
}

UNARY(f32_abs, vf32_abs(v.a))
UNARY(f32_neg, vf32_neg(v.a))
UNARY(f32_sign, sign(v.a))
UNARY(f32_ceil, vf32_ceil(v.a))
UNARY(f32_floor, vf32_floor(v.a))
UNARY(f32_round, vf32_round(v.a))
UNARY(f32_exp, vf32_exp(v.a))
UNARY(f32_log, vf32_log(v.a))
UNARY(f32_sqrt, vf32_sqrt(v.a))
UNARY(f32_rsqrt, vf32_div(vf32_splat(1), vf32_sqrt(v.a)))
UNARY(f32_reciprocal, vf32_div(vf32_splat(1), v.a))
UNARY(f32_sigmoid, vf32_sigmoid(v.a))
UNARY(f32_tanh, vf32_tanh(v.a))
UNARY(f32_erf, vf32_erf(v.a))
UNARY(f32_sin, vf32_sine(v.a, false))
UNARY(f32_cos, vf32_sine(v.a, true))
UNARY(f32_clamp, vf32_clamp(v.a, v.low, v.high))

ACTIVATION(f32_linear, TN_ACTIVATION_LINEAR)
ACTIVATION(f32_leaky_relu, TN_ACTIVATION_LEAKY_RELU)
ACTIVATION(f32_elu, TN_ACTIVATION_ELU)
ACTIVATION(f32_softplus, TN_ACTIVATION_SOFTPLUS)
ACTIVATION(f32_square, TN_ACTIVATION_SQUARE)
ACTIVATION(f32_hard_sigmoid, TN_ACTIVATION_HARD_SIGMOID)
ACTIVATION(f32_hard_swish, TN_ACTIVATION_HARD_SWISH)
ACTIVATION(f32_gelu, TN_ACTIVATION_GELU)
ACTIVATION(f32_gelu_tanh, TN_ACTIVATION_GELU_TANH)
ACTIVATION(f32_swish, TN_ACTIVATION_SWISH)

BINARY(f32_add, vf32_add(v.a, v.b))
BINARY(f32_sub, vf32_sub(v.a, v.b))
BINARY(f32_mul, vf32_mul(v.a, v.b))
BINARY(f32_div, vf32_div(v.a, v.b))
BINARY(f32_max, vf32_max(v.a, v.b))
BINARY(f32_min, vf32_min(v.a, v.b))
BINARY(f32_squared_difference, square(vf32_sub(v.a, v.b)))

COMPARE(f32_equal, vf32_equal(v.a, v.b), true)
COMPARE(f32_not_equal, vf32_equal(v.a, v.b), false)
COMPARE(f32_less, vf32_less(v.a, v.b), true)
COMPARE(f32_less_equal, vf32_less_equal(v.a, v.b), true)
COMPARE(f32_greater, vf32_less(v.b, v.a), true)
COMPARE(f32_greater_equal, vf32_less_equal(v.b, v.a), true)

MAP(f16_to_f32, v.a, TN_F32, TN_F16)
MAP(bf16_to_f32, v.a, TN_F32, TN_BF16)
MAP(i32_to_f32, v.a, TN_F32, TN_I32)
MAP(i16_to_f32, v.a, TN_F32, TN_I16)
MAP(u16_to_f32, v.a, TN_F32, TN_U16)
MAP(i8_to_f32, v.a, TN_F32, TN_I8)
MAP(u8_to_f32, v.a, TN_F32, TN_U8)
MAP(f32_to_f16, v.a, TN_F16, TN_F32)

/// The cast to u8, as the bits of an integer. Adding 2^23 leaves it in the mantissa.
CPU_INLINE vf32 whole_byte(vf32 x) {
    const vf32 anchor = vf32_splat(0x1p23F);
    x = vf32_select(vf32_less(vf32_zero(), x), vf32_at_most(x, vf32_splat(UINT8_MAX)), vf32_zero());
    return vf32_from_bits(vi32_sub(vf32_bits(vf32_add(vf32_floor(x), anchor)), vf32_bits(anchor)));
}

MAP(f32_to_u8, whole_byte(v.a), TN_U8, TN_F32)

/// `x` over the scale; 0 for NaN.
CPU_INLINE vf32 steps_of(operands v) {
    const vf32 steps = vf32_div(v.a, v.alpha);
    return vf32_select(vf32_equal(steps, steps), steps, vf32_zero());
}

/// Adding 1/2 itself would carry the float just below it up to 1.
CPU_INLINE vf32 round_away(vf32 x) {
    return vf32_with_sign(vf32_floor(vf32_add(vf32_abs(x), vf32_splat(0x1.fffffep-2F))), x);
}

/// The code of whole `steps`. Adding 1.5 * 2^23 leaves it in the low 16 bits, with either sign.
CPU_INLINE vf32 code_of(vf32 steps, operands v) {
    return vf32_add(vf32_clamp(vf32_add(steps, v.beta), v.low, v.high), vf32_splat(0x1.8p23F));
}

MAP(quantize_ties_away, code_of(round_away(steps_of(v)), v), TN_U16, TN_F32)
MAP(quantize_ties_even, code_of(vf32_round(steps_of(v)), v), TN_U16, TN_F32)
MAP(dequantize_i16, vf32_mul(vf32_sub(v.a, v.beta), v.alpha), TN_F32, TN_I16)
MAP(dequantize_u16, vf32_mul(vf32_sub(v.a, v.beta), v.alpha), TN_F32, TN_U16)

// Integers of 32 bits are carried as the bits of floats.
MAP(i32_add, vf32_from_bits(vi32_add(vf32_bits(v.a), vf32_bits(v.b))), TN_F32, TN_F32, TN_F32)
MAP(i32_sub, vf32_from_bits(vi32_sub(vf32_bits(v.a), vf32_bits(v.b))), TN_F32, TN_F32, TN_F32)

MAP(f32_prelu, vf32_activate(TN_ACTIVATION_LEAKY_RELU, v.a, v.b, v.b), TN_F32, TN_F32, TN_F32)
MAP(f32_select, vf32_select(vf32_equal(v.a, vf32_zero()), v.c, v.b), TN_F32, TN_BOOL, TN_F32,
    TN_F32)
MAP(f32_multiply_add, vf32_clamp(vf32_add(vf32_mul(v.a, v.b), v.c), v.low, v.high), TN_F32, TN_F32,
    TN_F32, TN_F32)

const cpu_map_kernels CPU_KERNEL(f32_maps) = {
    .unary =
        {
            [TN_UNARY_ABS] = f32_abs,
            [TN_UNARY_NEG] = f32_neg,
            [TN_UNARY_SIGN] = f32_sign,
            [TN_UNARY_CEIL] = f32_ceil,
            [TN_UNARY_FLOOR] = f32_floor,
            [TN_UNARY_ROUND] = f32_round,
            [TN_UNARY_EXP] = f32_exp,
            [TN_UNARY_LOG] = f32_log,
            [TN_UNARY_SQRT] = f32_sqrt,
            [TN_UNARY_RSQRT] = f32_rsqrt,
            [TN_UNARY_RECIPROCAL] = f32_reciprocal,
            [TN_UNARY_SIGMOID] = f32_sigmoid,
            [TN_UNARY_TANH] = f32_tanh,
            [TN_UNARY_ERF] = f32_erf,
            [TN_UNARY_SIN] = f32_sin,
            [TN_UNARY_COS] = f32_cos,
        },
    .activation =
        {
            [TN_ACTIVATION_LINEAR] = f32_linear,
            [TN_ACTIVATION_LEAKY_RELU] = f32_leaky_relu,
            [TN_ACTIVATION_ELU] = f32_elu,
            [TN_ACTIVATION_SOFTPLUS] = f32_softplus,
            [TN_ACTIVATION_SQUARE] = f32_square,
            [TN_ACTIVATION_HARD_SIGMOID] = f32_hard_sigmoid,
            [TN_ACTIVATION_HARD_SWISH] = f32_hard_swish,
            [TN_ACTIVATION_GELU] = f32_gelu,
            [TN_ACTIVATION_GELU_TANH] = f32_gelu_tanh,
            [TN_ACTIVATION_SWISH] = f32_swish,
        },
    .binary =
        {
            [TN_BINARY_ADD] = f32_add,
            [TN_BINARY_SUB] = f32_sub,
            [TN_BINARY_MUL] = f32_mul,
            [TN_BINARY_DIV] = f32_div,
            [TN_BINARY_MAX] = f32_max,
            [TN_BINARY_MIN] = f32_min,
            [TN_BINARY_SQUARED_DIFFERENCE] = f32_squared_difference,
        },
    .compare =
        {
            [TN_COMPARE_EQUAL] = f32_equal,
            [TN_COMPARE_NOT_EQUAL] = f32_not_equal,
            [TN_COMPARE_LESS] = f32_less,
            [TN_COMPARE_LESS_EQUAL] = f32_less_equal,
            [TN_COMPARE_GREATER] = f32_greater,
            [TN_COMPARE_GREATER_EQUAL] = f32_greater_equal,
        },
    .to_f32 =
        {
            [TN_F16] = f16_to_f32,
            [TN_BF16] = bf16_to_f32,
            [TN_I32] = i32_to_f32,
            [TN_I16] = i16_to_f32,
            [TN_U16] = u16_to_f32,
            [TN_I8] = i8_to_f32,
            [TN_U8] = u8_to_f32,
            [TN_BOOL] = u8_to_f32,
        },
    .to_u8 = f32_to_u8,
    .quantize =
        {[TN_ROUNDING_FIXED] = quantize_ties_away, [TN_ROUNDING_FLOAT_EVEN] = quantize_ties_even},
    .dequantize_i16 = dequantize_i16,
    .dequantize_u16 = dequantize_u16,
    .i32_add = i32_add,
    .i32_sub = i32_sub,
    .to_f16 = f32_to_f16,
    .clamp = f32_clamp,
    .prelu = f32_prelu,
    .select = f32_select,
    .multiply_add = f32_multiply_add,
};
