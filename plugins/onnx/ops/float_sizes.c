#include "float_sizes.h"

#include <math.h>

#include "handlers.h"

/// What the core folds, and how far the search for a value's origin goes.
enum { MAX_ELEMENTS = 2 * TN_MAX_RANK, MAX_VISITS = 64 };
/// With both terms below this, f32 holds a fraction over a power of two exactly. It rounds any
/// other, but not onto or past an integer.
enum { MAX_TERM = 1 << 23 };
/// Of a constant. A finer one is a rounded decimal, whose products are rounded too.
enum { MAX_DENOMINATOR = 256 };

typedef struct fraction {
    const tn_tensor* numerators;  ///< Of i64. NULL where no fraction is known.
    tn_size denominator;          ///< Positive. A power of two, unless the float is rounded.
    bool is_rounded;
} fraction;

static bool is_small(const tn_tensor* x) {
    return x && !tn_has_symbolic_shape(x) && tn_tensor_count(x) <= MAX_ELEMENTS;
}

static bool moves_elements(const onnx_op* op) {
    return op->halves == ONNX_EXACT &&
           (op->integer_form == ONNX_MOVING || op->integer_form == ONNX_JOINING);
}

static bool follows_shapes(const onnx_call* call, uint32_t index, int* visits) {
    const onnx_call* producer = call->producers[index];
    if (!is_small(call->inputs[index])) return false;
    if (tn_is_constant(call->inputs[index])) return true;
    if (!producer || ++*visits > MAX_VISITS) return false;
    onnx_handler* handler = producer->op->handler;
    if (handler == onnx_shape || handler == onnx_size) return true;
    bool follows = moves_elements(producer->op) || handler == onnx_cast || handler == onnx_unary ||
                   handler == onnx_binary || handler == onnx_variadic || handler == onnx_mod ||
                   handler == onnx_reduce;
    for (uint32_t each = 0; follows && each < producer->input_count; each++) {
        follows = !producer->inputs[each] || follows_shapes(producer, each, visits);
    }
    return follows;
}

bool onnx_is_from_shapes(const onnx_call* call, uint32_t index) {
    int visits = 0;
    return !tn_is_constant(call->inputs[index]) && follows_shapes(call, index, &visits);
}

static fraction of_constant(const onnx_call* call, const tn_tensor* x) {
    tn_builder* builder = call->builder;
    const double* values = builder->value(builder, tn_build_cast(builder, x, TN_F64));
    for (int64_t denominator = 1; values && denominator <= MAX_DENOMINATOR; denominator *= 2) {
        int64_t numerators[MAX_ELEMENTS];
        bool is_exact = true;
        for (int64_t index = 0; is_exact && index < tn_tensor_count(x); index++) {
            const double numerator = values[index] * (double)denominator;
            is_exact = fabs(numerator) < MAX_TERM && numerator == floor(numerator);
            numerators[index] = is_exact ? (int64_t)numerator : 0;
        }
        if (!is_exact) continue;
        return (fraction){tn_build_constant(builder, TN_I64, x->rank, x->dims, numerators),
                          denominator};
    }
    return (fraction){0};
}

static fraction fraction_of(const onnx_call* call, uint32_t index);

static fraction of_rounding(const onnx_call* call) {
    const int32_t kind = call->op->variant;
    if (kind != TN_UNARY_FLOOR && kind != TN_UNARY_CEIL) return (fraction){0};
    fraction x = fraction_of(call, 0);
    if (!x.numerators) return x;
    if (kind == TN_UNARY_CEIL) {
        x.numerators = onnx_binary_size(call, TN_BINARY_ADD, x.numerators,
                                        tn_size_difference(call->builder, x.denominator, 1));
    }
    return (fraction){onnx_binary_size(call, TN_BINARY_FLOOR_DIV, x.numerators, x.denominator), 1};
}

/// `dividends` over `denominator`, divided by the one element of `divisor`.
static fraction quotient(const onnx_call* call, const tn_tensor* dividends, tn_size denominator,
                         const tn_tensor* divisor) {
    if (tn_tensor_count(divisor) != 1 || divisor->rank > dividends->rank) return (fraction){0};
    const tn_size by = onnx_size_of(call, divisor);
    if (!tn_size_is_less(call->builder, 0, by)) return (fraction){0};
    return (fraction){dividends, tn_size_product(call->builder, denominator, by),
                      tn_is_symbolic(by) || (by & (by - 1)) != 0};
}

static fraction of_arithmetic(const onnx_call* call, int32_t kind) {
    tn_builder* builder = call->builder;
    const fraction a = fraction_of(call, 0);
    const fraction b = fraction_of(call, 1);
    if (!a.numerators || !b.numerators || a.is_rounded || b.is_rounded) return (fraction){0};
    const tn_size common = a.denominator * b.denominator;
    if (kind == TN_BINARY_MUL) {
        return (fraction){tn_build_binary(builder, kind, a.numerators, b.numerators), common};
    }
    const tn_tensor* left = onnx_binary_size(call, TN_BINARY_MUL, a.numerators, b.denominator);
    if (kind == TN_BINARY_DIV) return quotient(call, left, a.denominator, b.numerators);
    if (kind != TN_BINARY_ADD && kind != TN_BINARY_SUB) return (fraction){0};
    const tn_tensor* right = onnx_binary_size(call, TN_BINARY_MUL, b.numerators, a.denominator);
    return (fraction){tn_build_binary(builder, kind, left, right), common};
}

/// The op is run again, on the numerators.
static fraction of_movement(const onnx_call* call) {
    onnx_call integer = *call;
    if (!onnx_renew_operands(&integer, call->input_count)) return (fraction){0};
    memcpy(integer.inputs, call->inputs, call->input_count * sizeof *integer.inputs);
    fraction all = {0};
    const uint32_t count = call->op->integer_form == ONNX_JOINING ? call->input_count : 1;
    for (uint32_t index = 0; index < count; index++) {
        const fraction part = fraction_of(call, index);
        if (!part.numerators || (index && part.denominator != all.denominator))
            return (fraction){0};
        all = (fraction){NULL, part.denominator, all.is_rounded || part.is_rounded};
        integer.inputs[index] = part.numerators;
    }
    all.numerators = call->op->handler(&integer);
    return all;
}

static fraction of_result(const onnx_call* producer) {
    const onnx_op* op = producer->op;
    if (op->handler == onnx_cast) return fraction_of(producer, 0);
    if (op->handler == onnx_unary) return of_rounding(producer);
    if (op->handler == onnx_binary) return of_arithmetic(producer, op->variant);
    return moves_elements(op) ? of_movement(producer) : (fraction){0};
}

static bool has_small_terms(const onnx_call* call, fraction x) {
    tn_builder* builder = call->builder;
    if (!x.numerators || !tn_size_is_less(builder, x.denominator, MAX_TERM)) return false;
    const onnx_ints numerators = onnx_sizes_of(call, x.numerators);
    for (size_t index = 0; index < numerators.count; index++) {
        if (!tn_size_is_less(builder, -MAX_TERM, numerators.at[index]) ||
            !tn_size_is_less(builder, numerators.at[index], MAX_TERM)) {
            return false;
        }
    }
    return onnx_ok(call);
}

/// Input `index` is a constant, or is from shapes.
static fraction fraction_of(const onnx_call* call, uint32_t index) {
    const tn_tensor* x = call->inputs[index];
    const tn_dtype dtype = call->declared[index]->dtype;
    fraction result = {0};
    if (dtype == TN_I32 || dtype == TN_I64) {
        result = (fraction){tn_build_cast(call->builder, x, TN_I64), 1};
    } else if (dtype == TN_F32 || dtype == TN_F64) {
        result = tn_is_constant(x) ? of_constant(call, x) : of_result(call->producers[index]);
    }
    return has_small_terms(call, result) ? result : (fraction){0};
}

const tn_tensor* onnx_truncated_sizes(const onnx_call* call, uint32_t index) {
    if (!onnx_is_from_shapes(call, index)) return NULL;
    const fraction x = fraction_of(call, index);
    return x.numerators ? onnx_binary_size(call, TN_BINARY_DIV, x.numerators, x.denominator) : NULL;
}

const tn_tensor* onnx_whole_sizes(const onnx_call* call, uint32_t index) {
    int visits = 0;
    if (!follows_shapes(call, index, &visits)) return NULL;
    const fraction x = fraction_of(call, index);
    return x.denominator == 1 ? x.numerators : NULL;
}
