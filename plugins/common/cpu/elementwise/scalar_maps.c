// Elements are widened to 64 bits a block at a time, so that the choice of type is made once for a
// block and each op is written once for all types. A float travels as its bits.
#include <tenon/kit.h>
#include <tenon/kit/arithmetic.h>

#include "elementwise/scalar_maps.h"
#include "level.h"
#include "parallel.h"

#define BLOCK 64

typedef struct block {
    size_t count;
    int64_t a[BLOCK];  ///< The first input, and then the result.
    int64_t b[BLOCK];
    int64_t c[BLOCK];
} block;

typedef void block_function(block* values, const cpu_map_params* params);

/// The integer type that carries `dtype`.
static tn_dtype carrier(tn_dtype dtype) {
    if (dtype == TN_F64 || dtype == TN_U64) return TN_I64;
    if (!tn_dtype_is_float(dtype)) return dtype;
    return dtype == TN_F32 ? TN_I32 : TN_I16;
}

CPU_INLINE void widen_as(tn_dtype dtype, const void* from, size_t count, int64_t* to) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) to[i] = tn_get_integer(dtype, from, i);
}

static void widen(tn_dtype dtype, const cpu_map_input* input, size_t row, size_t first,
                  size_t count, int64_t* to) {
    const char* from = (const char*)input->data + (ptrdiff_t)row * input->stride;
    if (input->repeats) {
        const int64_t value = tn_get_integer(carrier(dtype), from, 0);
        for (size_t i = 0; i < count; i++) to[i] = value;
        return;
    }
    from += first * tn_dtype_size(dtype);
    switch (carrier(dtype)) {
        case TN_I64: widen_as(TN_I64, from, count, to); break;
        case TN_I32: widen_as(TN_I32, from, count, to); break;
        case TN_U32: widen_as(TN_U32, from, count, to); break;
        case TN_U16: widen_as(TN_U16, from, count, to); break;
        case TN_I16: widen_as(TN_I16, from, count, to); break;
        case TN_I8: widen_as(TN_I8, from, count, to); break;
        case TN_BOOL: widen_as(TN_BOOL, from, count, to); break;
        default: widen_as(TN_U8, from, count, to); break;
    }
}

CPU_INLINE void narrow_as(tn_dtype dtype, const int64_t* from, size_t count, void* to) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) tn_set_integer(dtype, to, i, tn_wrap(from[i], dtype));
}

static void narrow(tn_dtype dtype, const int64_t* from, size_t count, void* to) {
    switch (carrier(dtype)) {
        case TN_I64: narrow_as(TN_I64, from, count, to); break;
        case TN_U32:
        case TN_I32: narrow_as(TN_I32, from, count, to); break;
        case TN_U16:
        case TN_I16: narrow_as(TN_I16, from, count, to); break;
        case TN_BOOL: narrow_as(TN_BOOL, from, count, to); break;
        default: narrow_as(TN_U8, from, count, to); break;
    }
}

/// Inputs have the type `from`, but for the two values of a selection, which have the output's.
static void map_blocks(const cpu_map_tile* tile, const cpu_map_params* params, size_t input_count,
                       block_function* function) {
    block values;
    int64_t* const inputs[] = {values.a, values.b, values.c};
    for (size_t row = 0; row < tile->rows; row++) {
        char* y = (char*)tile->output + (ptrdiff_t)row * tile->output_stride;
        for (size_t first = 0; first < tile->count; first += BLOCK) {
            values.count = cpu_min(BLOCK, tile->count - first);
            for (size_t i = 0; i < input_count; i++) {
                const tn_dtype dtype = i > 0 && input_count == 3 ? params->to : params->from;
                widen(dtype, &tile->inputs[i], row, first, values.count, inputs[i]);
            }
            function(&values, params);
            narrow(params->to, values.a, values.count, y + first * tn_dtype_size(params->to));
        }
    }
}

CPU_INLINE double real_of(int64_t bits, tn_dtype dtype) {
    if (dtype == TN_F32) return tn_f32_from_bits((uint32_t)bits);
    if (dtype == TN_F16) return tn_f16_to_f32((uint16_t)bits);
    if (dtype == TN_BF16) return tn_bf16_to_f32((uint16_t)bits);
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/// `value` as a cast gives it in `dtype`.
CPU_INLINE int64_t bits_of(double value, tn_dtype dtype) {
    if (dtype == TN_F32) return tn_f32_bits((float)value);
    if (dtype == TN_F16 || dtype == TN_BF16) return tn_round_to_half(value, dtype);
    if (dtype != TN_F64) return tn_truncate_to(value, dtype);
    int64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static void float_unary(block* values, const cpu_map_params* params) {
    const tn_dtype dtype = params->from == TN_F64 ? TN_F64 : TN_F32;
    for (size_t i = 0; i < values->count; i++) {
        values->a[i] = bits_of(tn_unary_value(params->kind, real_of(values->a[i], dtype)), dtype);
    }
}

static void float_binary(block* values, const cpu_map_params* params) {
    const tn_dtype dtype = params->from == TN_F64 ? TN_F64 : TN_F32;
    for (size_t i = 0; i < values->count; i++) {
        const double a = real_of(values->a[i], dtype);
        const double y = tn_binary_real_of(params->kind, dtype, a, real_of(values->b[i], dtype));
        values->a[i] = bits_of(tn_clamp(y, params->low, params->high), dtype);
    }
}

static void f64_compare(block* values, const cpu_map_params* params) {
    for (size_t i = 0; i < values->count; i++) {
        const double a = real_of(values->a[i], TN_F64);
        values->a[i] = tn_compare_holds(params->kind, a, real_of(values->b[i], TN_F64));
    }
}

static void f64_clamp(block* values, const cpu_map_params* params) {
    for (size_t i = 0; i < values->count; i++) {
        const double x = real_of(values->a[i], TN_F64);
        values->a[i] = bits_of(tn_clamp(x, params->low, params->high), TN_F64);
    }
}

static void integer_unary(block* values, const cpu_map_params* params) {
    for (size_t i = 0; i < values->count; i++) {
        values->a[i] = tn_unary_integer(params->kind, params->from, values->a[i]);
    }
}

static void integer_clamp(block* values, const cpu_map_params* params) {
    const tn_range range = {params->integer_low, params->integer_high};
    for (size_t i = 0; i < values->count; i++) {
        values->a[i] = tn_saturate(tn_wrap(values->a[i], params->to), range);
    }
}

CPU_INLINE void combine(int32_t kind, block* values) {
    const size_t count = values->count;
    for (size_t i = 0; i < count; i++)
        values->a[i] = tn_binary_integer(kind, values->a[i], values->b[i]);
}

/// Flattened, so that the usual kinds are loops without a choice in them.
__attribute__((flatten)) static void integer_binary(block* values, const cpu_map_params* params) {
    switch (params->kind) {
        case TN_BINARY_ADD: combine(TN_BINARY_ADD, values); break;
        case TN_BINARY_SUB: combine(TN_BINARY_SUB, values); break;
        case TN_BINARY_MUL: combine(TN_BINARY_MUL, values); break;
        case TN_BINARY_MAX: combine(TN_BINARY_MAX, values); break;
        case TN_BINARY_MIN: combine(TN_BINARY_MIN, values); break;
        default: combine(params->kind, values); break;
    }
    if (params->integer_low > INT64_MIN || params->integer_high < INT64_MAX)
        integer_clamp(values, params);
}

static void u64_binary(block* values, const cpu_map_params* params) {
    for (size_t i = 0; i < values->count; i++) {
        values->a[i] = tn_binary_integer_of(params->kind, TN_U64, values->a[i], values->b[i]);
    }
}

static void integer_compare(block* values, const cpu_map_params* params) {
    const size_t count = values->count;
    const bool if_less = tn_compare_holds(params->kind, 0, 1);
    const bool if_equal = tn_compare_holds(params->kind, 0, 0);
    const bool if_greater = tn_compare_holds(params->kind, 1, 0);
    const bool by_order[] = {if_less, if_equal, if_greater};
    const int64_t flip = tn_integer_key(0, params->from);
    for (size_t i = 0; i < count; i++) {
        const int64_t a = values->a[i] ^ flip;
        const int64_t b = values->b[i] ^ flip;
        values->a[i] = by_order[(a >= b) + (a > b)];
    }
}

CPU_INLINE void cast_as(tn_dtype from, tn_dtype to, block* values) {
    const size_t count = values->count;
    for (size_t i = 0; i < count; i++) {
        const int64_t x = values->a[i];
        const bool is_float = tn_dtype_is_float(from);
        values->a[i] = bits_of(is_float ? real_of(x, from) : tn_integer_to_real(x, from, to), to);
    }
}

/// Between integers, narrowing is the whole cast.
static void cast(block* values, const cpu_map_params* params) {
    const tn_dtype from = params->from;
    const tn_dtype to = params->to;
    if (from == TN_F32 && to == TN_F64) {
        cast_as(TN_F32, TN_F64, values);
    } else if (from == TN_F64 && to == TN_F32) {
        cast_as(TN_F64, TN_F32, values);
    } else if (from != to && (tn_dtype_is_float(from) || tn_dtype_is_float(to))) {
        cast_as(from, to, values);
    }
}

static void choose(block* values, const cpu_map_params* params) {
    (void)params;
    for (size_t i = 0; i < values->count; i++)
        values->a[i] = values->a[i] ? values->b[i] : values->c[i];
}

#define SCALAR_MAP(name, input_count, function)                         \
    void name(const cpu_map_tile* tile, const cpu_map_params* params) { \
        map_blocks(tile, params, input_count, function);                \
    }

SCALAR_MAP(cpu_float_unary, 1, float_unary)
SCALAR_MAP(cpu_float_binary, 2, float_binary)
SCALAR_MAP(cpu_f64_compare, 2, f64_compare)
SCALAR_MAP(cpu_f64_clamp, 1, f64_clamp)
SCALAR_MAP(cpu_integer_unary, 1, integer_unary)
SCALAR_MAP(cpu_integer_binary, 2, params->from == TN_U64 ? u64_binary : integer_binary)
SCALAR_MAP(cpu_integer_compare, 2, integer_compare)
SCALAR_MAP(cpu_integer_clamp, 1, integer_clamp)
SCALAR_MAP(cpu_scalar_cast, 1, cast)
SCALAR_MAP(cpu_scalar_select, 3, choose)
