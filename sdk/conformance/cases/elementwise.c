#include <math.h>

#include "draft.h"

/// Where a function is tried, and where its results then lie.
typedef struct domain {
    interval x;
    interval y;
} domain;

static domain unary_domain(int32_t kind) {
    switch (kind) {
        case TN_UNARY_EXP:
        case TN_UNARY_EXPM1:
        case TN_UNARY_SINH:
        case TN_UNARY_COSH: return (domain){within(4), within(30)};
        case TN_UNARY_LOG:
        case TN_UNARY_SQRT:
        case TN_UNARY_RSQRT:
        case TN_UNARY_RECIPROCAL: return (domain){{0.01, 9}, within(3)};
        case TN_UNARY_SIGMOID: return (domain){within(10), {0, 1.2}};
        case TN_UNARY_TANH:
        case TN_UNARY_ERF:
        case TN_UNARY_SIN:
        case TN_UNARY_COS: return (domain){within(6), within(1.2)};
        case TN_UNARY_TAN: return (domain){within(1.4), within(6)};
        case TN_UNARY_ASIN:
        case TN_UNARY_ACOS:
        case TN_UNARY_ATANH: return (domain){within(0.98), within(3)};
        case TN_UNARY_ACOSH: return (domain){{1.01, 9}, {0, 3}};
        case TN_UNARY_LOG1P: return (domain){{-0.9, 4}, within(2)};
        default: return (domain){within(4), within(4)};
    }
}

static void unary(draft* d) {
    const domain range = unary_domain(d->kind);
    const tn_tensor* x = draft_input(d, draw_shape(d, 0), range.x);
    const tn_unary_desc* desc = TN_DESC(tn_unary_desc, .kind = d->kind);
    draft_finish(d, NODE(TN_OP_UNARY, desc, x), draft_result(d, range.y));
}

/// The integer LSTMs' sigmoid and tanh.
static void fixed_unary(draft* d) {
    const tn_tensor* type =
        draft_quantized(d, TN_I16, ldexp(1, -9 - (int)(d->test->number % 7)), 0);
    const tn_tensor* x = draft_input_of(d, type, SHAPE(3, 67), within(64));
    const tn_unary_desc* desc = TN_DESC(tn_unary_desc, .kind = d->kind);
    draft_finish(d, NODE(TN_OP_UNARY, desc, x), draft_quantized(d, TN_I16, 0x1p-15, 0));
}

static void activation(draft* d) {
    const tn_activation_desc* desc = TN_DESC(tn_activation_desc, .kind = d->kind,
                                             .alpha = (float)draw_real(d, (interval){0.1, 1.5}),
                                             .beta = (float)draw_real(d, within(0.6)));
    draft_note(d, "alpha %g, beta %g", desc->alpha, desc->beta);
    const tn_tensor* x = draft_input(d, draw_shape(d, 0), within(6));
    draft_finish(d, NODE(TN_OP_ACTIVATION, desc, x), draft_result(d, (interval){-3, 6}));
}

enum { RELU, BOUNDED_RELU };

static void clamp(draft* d) {
    const tn_tensor* x = draft_input(d, draw_shape(d, 0), within(8));
    const float min = d->kind == RELU ? 0 : (float)draw(d, -2, 1);
    const float max = d->kind == RELU ? INFINITY : (float)draw(d, 2, 6);
    draft_output(d, tn_build_clamp(&d->builder, x, min, max));
}

typedef struct shape_pair {
    shape a;
    shape b;
} shape_pair;

/// Goes through the forms of broadcasting that kernels tell apart. The first is none.
static shape_pair draw_pair(draft* d) {
    const shape full = draw_shape(d, 0);
    if (d->edge & (SCALAR | SPECIAL | ROUNDINGS)) return (shape_pair){full, full};
    const shape row = SHAPE(full.dims[full.rank - 1]);
    shape column = full;
    column.dims[full.rank - 1] = 1;
    switch (d->edge ? (uint32_t)draw(d, 0, 7) : d->test->number % 8) {
        case 1: return (shape_pair){draw_broadcast(d, full), draw_broadcast(d, full)};
        case 2: return (shape_pair){full, row};
        case 3: return (shape_pair){SCALAR_SHAPE, full};
        case 4: return (shape_pair){full, SHAPE(1)};
        case 5: return (shape_pair){full, column};
        case 6: return (shape_pair){row, full};
        default: return (shape_pair){full, full};
    }
}

static bool divides(int32_t kind) {
    return kind == TN_BINARY_DIV || kind == TN_BINARY_FLOOR_DIV || kind == TN_BINARY_MOD ||
           kind == TN_BINARY_FLOOR_MOD;
}

static tn_tensor* second_operand(draft* d, shape dims) {
    const bool integer = case_type_in(d->test->type, INTEGERS);
    if (d->kind == TN_BINARY_SHIFT_LEFT || d->kind == TN_BINARY_SHIFT_RIGHT) {
        const int64_t width = 8 * (int64_t)tn_dtype_size(d->dtype);
        return draft_integers(d, draft_plain(d, d->dtype), dims, -1, width + 1);
    }
    if (integer && d->kind == TN_BINARY_POW) {
        return draft_integers(d, draft_plain(d, d->dtype), dims, 0, 4);
    }
    interval range = ACTIVATIONS;
    if (divides(d->kind) && !integer)
        range = one_in(d, 2) ? (interval){0.5, 3} : (interval){-3, -0.5};
    if (!d->edge && one_in(d, 3)) return draft_values(d, draft_type(d, range), dims, range);
    return draft_input(d, dims, range);
}

static void binary(draft* d) {
    const shape_pair dims = draw_pair(d);
    const tn_tensor* a =
        draft_input(d, dims.a, d->kind == TN_BINARY_POW ? (interval){0.25, 3} : ACTIVATIONS);
    const tn_tensor* b = second_operand(d, dims.b);
    const tn_binary_desc* desc = TN_DESC(tn_binary_desc, .kind = d->kind);
    const tn_tensor* y = draft_result(d, SUMS);
    draft_finish(d, draw_clamp(d, NODE(TN_OP_BINARY, desc, a, b)), y);
}

static void comparison(draft* d) {
    const shape_pair dims = draw_pair(d);
    const interval range = within(0.1);
    const tn_tensor* type = draft_type(d, ACTIVATIONS);
    tn_tensor* a = draft_input_of(d, type, dims.a, d->dtype == TN_I16 ? within(2e-4) : range);
    if (one_in(d, 3)) type = draft_type(d, ACTIVATIONS);
    tn_tensor* b = draft_input_of(d, type, dims.b, d->dtype == TN_I16 ? within(2e-4) : range);
    if (tn_dtype_is_float(d->dtype) && d->edge != SPECIAL) {
        draft_coarsen(d, a);
        draft_coarsen(d, b);
    }
    draft_output(d, tn_build_compare(&d->builder, d->kind, a, b));
}

static void selection(draft* d) {
    const shape_pair dims = draw_pair(d);
    const shape mask_dims = one_in(d, 2) ? dims.a : draw_broadcast(d, dims.b);
    tn_tensor* mask = draft_feed(d, draft_integers(d, draft_plain(d, TN_BOOL), mask_dims, 0, 1));
    const tn_tensor* type = draft_type(d, ACTIVATIONS);
    const tn_tensor* a = draft_input_of(d, type, dims.a, ACTIVATIONS);
    const tn_tensor* b = draft_input_of(d, type, dims.b, ACTIVATIONS);
    draft_output(d, tn_build_select(&d->builder, mask, a, b));
}

static const tn_tensor* coefficients(draft* d, shape dims) {
    return draft_parameter(d, draft_values(d, draft_type(d, within(1)), dims, within(1)));
}

/// One value for each channel; in some cases, any shape that broadcasts.
static shape draw_coefficient_shape(draft* d, shape dims) {
    return dims.rank && !one_in(d, 3) ? SHAPE(dims.dims[dims.rank - 1]) : draw_broadcast(d, dims);
}

static void prelu(draft* d) {
    const shape dims = draw_shape(d, 0);
    const tn_tensor* x = draft_input(d, dims, ACTIVATIONS);
    const tn_tensor* slope = coefficients(d, draw_coefficient_shape(d, dims));
    draft_finish(d, NODE(TN_OP_PRELU, NULL, x, slope), draft_result(d, ACTIVATIONS));
}

/// The kind is the number of outputs.
static void add_mul_add(draft* d) {
    const shape dims = draw_shape(d, 0);
    const shape row = draw_coefficient_shape(d, dims);
    const tn_tensor* a = draft_input(d, dims, ACTIVATIONS);
    const tn_tensor* b = draft_input(d, dims, ACTIVATIONS);
    const tn_tensor* mul = coefficients(d, row);
    const tn_tensor* add = coefficients(d, row);
    const tn_tensor* types[] = {draft_result(d, SUMS), draft_result(d, SUMS)};
    draft_finish_all(d, draw_clamp(d, NODE(TN_OP_ADD_MUL_ADD, NULL, a, b, mul, add)), d->kind,
                     types);
}

#define UNARY(name, kind, types) \
    { "elementwise_unary", name, unary, TN_UNARY_##kind, types, 2, POINTWISE }
#define RARE_UNARY(name, kind) \
    { "elementwise_unary", name, unary, TN_UNARY_##kind, FLOATS | QI8, 1, SPECIAL }
#define ACTIVATION(name, kind) \
    { "activation", name, activation, TN_ACTIVATION_##kind, REALS, 3, POINTWISE }
#define BINARY(name, kind, types, count, edges) \
    { "elementwise_binary", name, binary, TN_BINARY_##kind, types, count, edges }
#define COMPARISON(name, kind, types) \
    { "comparison", name, comparison, TN_COMPARE_##kind, types, 4, POINTWISE }
#define ARITHMETIC (POINTWISE | RANK8 | ROUNDINGS)

const family elementwise_families[] = {
    {"activation", "sigmoid", unary, TN_UNARY_SIGMOID, REALS, 4, POINTWISE},
    {"activation", "tanh", unary, TN_UNARY_TANH, REALS, 4, POINTWISE},
    {"activation", "abs", unary, TN_UNARY_ABS, REALS, 2, SPECIAL},
    {"activation", "sqrt", unary, TN_UNARY_SQRT, REALS, 2, SPECIAL},
    {"activation", "relu", clamp, RELU, NUMBERS & ~U64, 4, POINTWISE},
    {"activation", "bounded_relu", clamp, BOUNDED_RELU, NUMBERS & ~U64, 4, POINTWISE},
    {"activation", "fixed_sigmoid", fixed_unary, TN_UNARY_FIXED_SIGMOID, QI16, 7, 0},
    {"activation", "fixed_tanh", fixed_unary, TN_UNARY_FIXED_TANH, QI16, 7, 0},
    ACTIVATION("linear", LINEAR),
    ACTIVATION("leaky_relu", LEAKY_RELU),
    ACTIVATION("elu", ELU),
    ACTIVATION("softplus", SOFTPLUS),
    ACTIVATION("square", SQUARE),
    ACTIVATION("hard_sigmoid", HARD_SIGMOID),
    ACTIVATION("hard_swish", HARD_SWISH),
    ACTIVATION("gelu", GELU),
    ACTIVATION("gelu_tanh", GELU_TANH),
    ACTIVATION("swish", SWISH),

    UNARY("abs", ABS, NUMBERS),
    UNARY("neg", NEG, NUMBERS),
    UNARY("sign", SIGN, NUMBERS),
    UNARY("ceil", CEIL, REALS),
    UNARY("round", ROUND, REALS),
    UNARY("exp", EXP, REALS),
    UNARY("log", LOG, REALS),
    UNARY("sqrt", SQRT, REALS),
    UNARY("rsqrt", RSQRT, REALS),
    UNARY("reciprocal", RECIPROCAL, REALS),
    UNARY("erf", ERF, REALS),
    UNARY("sin", SIN, REALS),
    UNARY("cos", COS, REALS),
    UNARY("bitwise_not", NOT, INTEGERS),
    RARE_UNARY("tan", TAN),
    RARE_UNARY("asin", ASIN),
    RARE_UNARY("acos", ACOS),
    RARE_UNARY("atan", ATAN),
    RARE_UNARY("sinh", SINH),
    RARE_UNARY("cosh", COSH),
    RARE_UNARY("asinh", ASINH),
    RARE_UNARY("acosh", ACOSH),
    RARE_UNARY("atanh", ATANH),
    RARE_UNARY("expm1", EXPM1),
    RARE_UNARY("log1p", LOG1P),
    {"floor", "plain", unary, TN_UNARY_FLOOR, REALS, 4, POINTWISE | RANK8},
    {"logical_unary", "not", unary, TN_UNARY_NOT, BOOL, 8, SCALAR | SHAPES},

    BINARY("add", ADD, NUMBERS, 24, ARITHMETIC),
    BINARY("sub", SUB, NUMBERS, 16, ARITHMETIC),
    BINARY("mul", MUL, NUMBERS, 16, ARITHMETIC),
    BINARY("div", DIV, NUMBERS, 8, POINTWISE),
    BINARY("max", MAX, NUMBERS, 8, POINTWISE),
    BINARY("min", MIN, NUMBERS, 8, POINTWISE),
    BINARY("squared_difference", SQUARED_DIFFERENCE, NUMBERS, 7, POINTWISE),
    BINARY("floor_div", FLOOR_DIV, NUMBERS, 4, SPECIAL),
    BINARY("mod", MOD, FLOATS | INTEGERS, 4, SPECIAL),
    BINARY("floor_mod", FLOOR_MOD, FLOATS | INTEGERS, 4, SPECIAL),
    BINARY("pow", POW, NUMBERS, 5, SPECIAL),
    BINARY("atan2", ATAN2, FLOATS, 4, SPECIAL),
    BINARY("bitwise_and", AND, INTEGERS, 2, 0),
    BINARY("bitwise_or", OR, INTEGERS, 2, 0),
    BINARY("bitwise_xor", XOR, INTEGERS, 2, 0),
    BINARY("shift_left", SHIFT_LEFT, INTEGERS, 2, SPECIAL),
    BINARY("shift_right", SHIFT_RIGHT, INTEGERS, 2, SPECIAL),
    {"logical_binary", "and", binary, TN_BINARY_AND, BOOL, 8, SCALAR | SHAPES},
    {"logical_binary", "or", binary, TN_BINARY_OR, BOOL, 8, SCALAR | SHAPES},
    {"logical_binary", "xor", binary, TN_BINARY_XOR, BOOL, 8, SCALAR | SHAPES},

    COMPARISON("equal", EQUAL, ALL_TYPES),
    COMPARISON("not_equal", NOT_EQUAL, ALL_TYPES),
    COMPARISON("less", LESS, NUMBERS),
    COMPARISON("less_equal", LESS_EQUAL, NUMBERS),
    COMPARISON("greater", GREATER, NUMBERS),
    COMPARISON("greater_equal", GREATER_EQUAL, NUMBERS),

    {"select", "plain", selection, 0, ALL_TYPES, 8, POINTWISE | RANK8},
    {"prelu", "plain", prelu, 0, REALS, 10, ARITHMETIC},
    {"fused", "one_output", add_mul_add, 1, REALS, 8, SHAPES | NONFINITE | ROUNDINGS},
    {"fused", "with_sum", add_mul_add, 2, REALS, 8, SHAPES | NONFINITE | ROUNDINGS},
    {0},
};
