#include <math.h>
#include <tenon/kit/elements.h>

#include "draft.h"

/// Where a function is tried, and where its results then lie.
typedef struct domain {
    interval x;
    interval y;
} domain;

static bool is_exponential(int32_t kind) {
    return kind == TN_UNARY_EXP || kind == TN_UNARY_EXPM1 || kind == TN_UNARY_SINH ||
           kind == TN_UNARY_COSH;
}

static domain unary_domain(int32_t kind) {
    if (is_exponential(kind)) return (domain){within(4), within(30)};
    switch (kind) {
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

static bool is_periodic(int32_t kind) {
    return kind == TN_UNARY_SIN || kind == TN_UNARY_COS || kind == TN_UNARY_TAN;
}

static void unary(draft* d) {
    const domain range = unary_domain(d->kind);
    const shape dims = draw_shape(d, 0);
    // The angles of rotary embeddings are as large as a position.
    const tn_tensor* x = draft_argument(d, NULL, dims, range.x, is_periodic(d->kind) ? 17 : 100);
    // A change of base rounds the exponent, by a part of its size.
    if (d->series == VALUES && is_exponential(d->kind)) d->condition = 4;
    const tn_unary_desc* desc = TN_DESC(tn_unary_desc, .kind = d->kind);
    draft_finish(d, NODE(TN_OP_UNARY, desc, x), draft_result(d, range.y));
}

/// The integer LSTMs' sigmoid and tanh.
static void fixed_unary(draft* d) {
    const tn_tensor* type =
        draft_quantized(d, TN_I16, ldexp(1, -9 - (int)in_turn(d, "scale", 7)), 0);
    const tn_tensor* x = draft_input_of(d, type, SHAPE(3, d->series ? 2001 : 67), within(64));
    const tn_unary_desc* desc = TN_DESC(tn_unary_desc, .kind = d->kind);
    draft_finish(d, NODE(TN_OP_UNARY, desc, x), draft_quantized(d, TN_I16, 0x1p-15, 0));
}

/// Exporters' favourites, which kernels are tempted to assume, and others.
static float choose_factor(draft* d, const char* name, float usual, interval others) {
    const float other = (float)draw_real(d, others);
    const float factors[] = {other, usual, -other, other + 1};
    return d->series ? factors[choose(d, name, TN_COUNT(factors))] : other;
}

static void activation(draft* d) {
    tn_activation_desc* desc = TN_DESC(tn_activation_desc, .kind = d->kind);
    const bool has_beta = d->kind == TN_ACTIVATION_LINEAR || d->kind == TN_ACTIVATION_HARD_SIGMOID;
    const bool has_alpha =
        has_beta || d->kind == TN_ACTIVATION_LEAKY_RELU || d->kind == TN_ACTIVATION_ELU;
    // A kind must ignore those that it lacks.
    desc->alpha = desc->beta = 0.375F;
    if (has_alpha) desc->alpha = choose_factor(d, "alpha", 1, (interval){0.1, 1.5});
    if (has_beta) desc->beta = choose_factor(d, "beta", 0, within(0.6));
    draft_note(d, "alpha %g, beta %g", desc->alpha, desc->beta);
    const shape dims = draw_shape(d, 0);
    const tn_tensor* x = draft_argument(d, NULL, dims, within(6), 100);
    // A quantized result's range follows its input's.
    const double growth = d->series == VALUES && d->quantized && one_in(d, 2) ? x->scale * 20 : 1;
    const interval results = scaled((interval){-3, 6}, d->dtype == TN_I16 ? 1 : growth);
    draft_finish(d, NODE(TN_OP_ACTIVATION, desc, x), draft_result(d, results));
}

enum { RELU, BOUNDED_RELU };

static void clamp(draft* d) {
    const shape dims = draw_shape(d, 0);
    const tn_tensor* x = draft_argument(d, NULL, dims, within(8), 126);
    interval bounds = {0, INFINITY};
    if (d->kind == BOUNDED_RELU) {
        const double part = case_type_in(d->test->type, INTEGERS) ? 0 : 0.25;
        const interval any = {draw_named(d, "min", -2, 1), draw_named(d, "max", 2, 6)};
        const interval forms[] = {any, {0, 6}, {-INFINITY, any.high + part}, {-3 - part, -1}};
        bounds = forms[d->series ? choose(d, "bounds", TN_COUNT(forms)) : 0];
    }
    draft_output(d, tn_build_clamp(&d->builder, x, (float)bounds.low, (float)bounds.high));
}

typedef struct shape_pair {
    shape a;
    shape b;
} shape_pair;

/// Along each of four axes of one size, a or b or neither is broadcast.
static shape_pair cube_pair(draft* d) {
    const int64_t side = PICK(d, 3, 4, 4, 8);
    shape_pair pair = {SHAPE(side, side, side, side), SHAPE(side, side, side, side)};
    int32_t code =
        (int32_t)d->test->number * 7 + (d->test->family->edges & CROSSED ? 0 : draw(d, 0, 80));
    for (uint32_t axis = 0; axis < 4; axis++, code /= 3) {
        if (code % 3) (code % 3 == 1 ? &pair.a : &pair.b)->dims[axis] = 1;
    }
    shape* shorter = one_in(d, 2) ? &pair.a : &pair.b;
    while (shorter->rank && shorter->dims[0] == 1 && !one_in(d, 4))
        *shorter = tn_shape_desc_of(shorter->rank - 1, shorter->dims + 1);
    return pair;
}

/// Goes through the forms of broadcasting that kernels tell apart. The first is none.
static shape_pair draw_pair(draft* d) {
    if (d->theme == CUBE) return cube_pair(d);
    const shape full = draw_shape(d, 0);
    if (d->theme == RELATED) return (shape_pair){full, one_in(d, 4) ? SHAPE(full.dims[3]) : full};
    if (d->theme == AXES) {
        const uint32_t number = d->test->number;
        return (shape_pair){number % 4 == 2 ? full : alternate_axes(full, number),
                            number % 4 == 3 ? full : alternate_axes(full, number + 1)};
    }
    if (d->edge & (SCALAR | SPECIAL | ROUNDINGS)) return (shape_pair){full, full};
    const shape some = draw_broadcast(d, full);
    // These series have many other choices to meet.
    if (d->series & (SIZES | VALUES)) {
        const shape other = one_in(d, 2) ? some : SHAPE(full.dims[full.rank - 1]);
        const shape_pair forms[] = {{full, full}, {full, other}, {other, full}, {full, SHAPE(1)}};
        return forms[choose(d, "broadcast", TN_COUNT(forms))];
    }
    const shape row = SHAPE(full.dims[full.rank - 1]);
    shape column = full;
    column.dims[full.rank - 1] = 1;
    switch (d->edge ? (uint32_t)draw(d, 0, 7) : in_turn(d, "broadcast", 8)) {
        case 1: return (shape_pair){bulk_elements(d) ? full : some, draw_broadcast(d, full)};
        case 2: return (shape_pair){full, row};
        case 3: return (shape_pair){SCALAR_SHAPE, full};
        case 4: return (shape_pair){full, SHAPE(1)};
        case 5: return (shape_pair){full, column};
        case 6: return (shape_pair){row, full};
        case 7: return (shape_pair){column, bulk_elements(d) ? full : row};
        default: return (shape_pair){full, full};
    }
}

static bool divides(int32_t kind) {
    return kind == TN_BINARY_DIV || kind == TN_BINARY_FLOOR_DIV || kind == TN_BINARY_MOD ||
           kind == TN_BINARY_FLOOR_MOD;
}

/// Beside those of `range_of_kind`.
enum { UNEQUAL = RANGE_KINDS, SPREAD, BINARY_KINDS };

typedef struct range_pair {
    interval a;
    interval b;
} range_pair;

/// Whether the result scales with b as it does with a.
static bool is_homogeneous(int32_t kind) {
    return kind == TN_BINARY_ADD || kind == TN_BINARY_SUB || kind == TN_BINARY_MAX ||
           kind == TN_BINARY_MIN;
}

static range_pair choose_ranges(draft* d, int32_t values) {
    range_pair ranges = {ACTIVATIONS, ACTIVATIONS};
    if (d->kind == TN_BINARY_POW) return (range_pair){{0.25, 3}, ACTIVATIONS};
    const bool scales = is_homogeneous(d->kind) || d->kind == TN_BINARY_MUL ||
                        d->kind == TN_BINARY_DIV || case_type_in(d->test->type, INTEGERS);
    if (scales) ranges.a = range_of_kind(d, values, SUMMED);
    if (is_homogeneous(d->kind)) ranges.b = within(2 * d->magnitude);
    if (divides(d->kind) && !case_type_in(d->test->type, INTEGERS))
        ranges.b = maybe(d, "positive divisor", 2) ? (interval){0.5, 3} : (interval){-3, -0.5};
    if (values == UNEQUAL && !divides(d->kind)) {
        interval* smaller = one_in(d, 2) ? &ranges.a : &ranges.b;
        *smaller = scaled(*smaller, 0.01);
        if (d->kind == TN_BINARY_MUL) d->magnitude = 0.01;
    }
    return ranges;
}

static tn_tensor* second_operand(draft* d, const tn_tensor* a, shape dims, interval range) {
    if (d->kind == TN_BINARY_SHIFT_LEFT || d->kind == TN_BINARY_SHIFT_RIGHT) {
        const int64_t width = 8 * (int64_t)tn_dtype_size(d->dtype);
        return draft_integers(d, draft_plain(d, d->dtype), dims, -1, width + 1);
    }
    if (case_type_in(d->test->type, INTEGERS) && d->kind == TN_BINARY_POW) {
        return draft_integers(d, draft_plain(d, d->dtype), dims, 0, d->series ? 40 : 4);
    }
    const bool alike = d->series == PAIRS && d->quantized && maybe(d, "one quantization", 2);
    const tn_tensor* type = alike && !divides(d->kind) ? a : draft_type(d, range);
    if (!d->edge && maybe(d, "constant", 3)) return draft_values(d, type, dims, range);
    return draft_input_of(d, type, dims, range);
}

/// Operands of either sign and of many sizes.
static void spread_operands(draft* d, tn_tensor* a, tn_tensor* b) {
    const bool is_float = tn_dtype_is_float(d->dtype);
    if (d->quantized) return;
    if (d->kind == TN_BINARY_POW && is_float) {
        // A negative base has only whole powers, and the exponent magnifies a logarithm's error.
        draft_spread(d, a, -4, draft_is_half(d) ? 1 : 6);
        for (int64_t i = 0; i < tn_tensor_count(b); i++) draft_set(d, b, i, draw(d, -6, 14) / 2.0);
        d->condition = 4;
        return;
    }
    // A remainder of a vast quotient takes long, and no model has one.
    const int32_t most = divides(d->kind) && d->kind != TN_BINARY_DIV ? 4
                         : draft_is_half(d)                           ? 6
                                                                      : 30;
    draft_spread(d, a, -most, most);
    const bool counts = d->kind == TN_BINARY_POW || d->kind >= TN_BINARY_SHIFT_LEFT;
    if (!counts) draft_spread(d, b, -most, most);
}

static void binary(draft* d) {
    const shape_pair dims = draw_pair(d);
    const int32_t values = d->dtype == TN_BOOL ? -1 : choose_values(d, BINARY_KINDS);
    const range_pair ranges = choose_ranges(d, values);
    tn_tensor* a = draft_input(d, dims.a, ranges.a);
    tn_tensor* b = second_operand(d, a, dims.b, ranges.b);
    if (values == SPREAD) spread_operands(d, a, b);
    const tn_binary_desc* desc = TN_DESC(tn_binary_desc, .kind = d->kind);
    const bool alike = d->series == PAIRS && d->quantized && maybe(d, "result like a", 2);
    const tn_tensor* y =
        alike ? draft_quantized(d, d->dtype, a->scale, a->zero_point) : draft_result(d, SUMS);
    draft_finish(d, draw_clamp(d, NODE(TN_OP_BINARY, desc, a, b)), y);
}

/// Constants for which kernels and compilers have shortcuts.
static const double round_numbers[] = {2, 1, 0.5, -1, 3, 0, -0.5, 4, -2, 1.5, 8, -4};
enum { CONSTANT_FORMS = 3 };

/// The constant is b, or a, or a row of b whose last element is another.
static void binary_with_constant(draft* d) {
    const uint32_t form = d->test->number % CONSTANT_FORMS;
    const bool is_integer = case_type_in(d->test->type, INTEGERS);
    double value = round_numbers[d->test->number / CONSTANT_FORMS];
    if (is_integer && value != floor(value)) value *= 32;
    if (value == 0 && divides(d->kind)) value = 7;
    const shape dims = SHAPE(3, draw(d, 17, 40));
    const bool is_divisor = form == 1 && divides(d->kind);
    const tn_tensor* x = draft_input(d, dims, is_divisor ? (interval){0.5, 3} : within(3));
    const tn_tensor* type =
        d->quantized ? draft_quantized(d, d->dtype, 0.5, d->dtype == TN_U8 ? 16 : 0) : x;
    tn_tensor* number = draft_tensor(d, type, form == 2 ? SHAPE(dims.dims[1]) : SCALAR_SHAPE);
    for (int64_t i = 0; i < tn_tensor_count(number); i++) {
        const double real = i == dims.dims[1] - 1 ? 5 : value;
        if (tn_dtype_is_float(d->dtype)) {
            draft_set(d, number, i, real);
        } else {
            tn_set_integer(d->dtype, (void*)number->data, (size_t)i,
                           is_integer ? (int64_t)real : code_of(type, real));
        }
    }
    const tn_binary_desc* desc = TN_DESC(tn_binary_desc, .kind = d->kind);
    const tn_node node = NODE(TN_OP_BINARY, desc, form == 1 ? number : x, form == 1 ? x : number);
    draft_finish(d, node, draft_result(d, SUMS));
}

static void comparison(draft* d) {
    enum { NEIGHBOURS, ANY_SIZE, TINY, KINDS };
    const shape_pair dims = draw_pair(d);
    const interval range = within(d->dtype == TN_I16 ? 2e-4 : 0.1);
    const tn_tensor* type = draft_type(d, ACTIVATIONS);
    tn_tensor* operands[2];
    const int32_t values = choose_values(d, KINDS);
    for (size_t i = 0; i < TN_COUNT(operands); i++) {
        if (i && d->quantized && (d->theme == RELATED || maybe(d, "two quantizations", 3)))
            type = draft_type(d, ACTIVATIONS);
        tn_tensor* x = operands[i] = draft_input_of(d, type, i ? dims.b : dims.a, range);
        if (tn_dtype_is_float(d->dtype) && d->edge != SPECIAL) draft_coarsen(d, x);
        if (values == NEIGHBOURS) draft_crowd(d, x);
        if (values > NEIGHBOURS) draft_spread(d, x, -100, values == TINY ? -18 : 126);
    }
    draft_output(d, tn_build_compare(&d->builder, d->kind, operands[0], operands[1]));
}

static void selection(draft* d) {
    const shape_pair dims = draw_pair(d);
    const shape mask_dims = maybe(d, "whole mask", 2) ? dims.a : draw_broadcast(d, dims.b);
    tn_tensor* mask = draft_feed(d, draft_integers(d, draft_plain(d, TN_BOOL), mask_dims, 0, 1));
    const tn_tensor* type = draft_type(d, ACTIVATIONS);
    const tn_tensor* a = draft_moved(d, type, dims.a);
    const tn_tensor* b = draft_moved(d, type, dims.b);
    draft_output(d, tn_build_select(&d->builder, mask, a, b));
}

static const tn_tensor* coefficients(draft* d, shape dims, interval range) {
    return draft_parameter(d, draft_values(d, draft_type(d, range), dims, range));
}

/// One value for each channel; in some cases, any shape that broadcasts.
static shape draw_coefficient_shape(draft* d, shape dims) {
    if (d->theme & (AXES | CUBE)) return draw_broadcast(d, dims);
    return !maybe(d, "any broadcast", 3) && dims.rank ? SHAPE(dims.dims[dims.rank - 1])
                                                      : draw_broadcast(d, dims);
}

static void prelu(draft* d) {
    const shape dims = draw_shape(d, 0);
    const tn_tensor* x = draft_input(d, dims, choose_range(d, SUMMED));
    // Above 1, the result is no longer the larger of x and its multiple.
    const double steepest = maybe(d, "steep", 3) ? 3 : 1;
    const tn_tensor* slope = coefficients(d, draw_coefficient_shape(d, dims), within(steepest));
    draft_finish(d, NODE(TN_OP_PRELU, NULL, x, slope), draft_result(d, ACTIVATIONS));
}

/// The kind is the number of outputs.
static void add_mul_add(draft* d) {
    const shape dims = draw_shape(d, 0);
    const shape row = draw_coefficient_shape(d, dims);
    const tn_tensor* a = draft_input(d, dims, choose_range(d, SUMMED));
    const tn_tensor* b = draft_input(d, dims, within(2 * d->magnitude));
    const tn_tensor* mul = coefficients(d, row, within(1));
    const tn_tensor* add = coefficients(d, row, within(d->magnitude));
    const tn_tensor* types[2];
    for (size_t i = 0; i < TN_COUNT(types); i++) types[i] = draft_result(d, SUMS);
    draft_finish_all(d, draw_clamp(d, NODE(TN_OP_ADD_MUL_ADD, NULL, a, b, mul, add)), d->kind,
                     types);
}

/// A value for each channel of each picture, as squeeze-and-excite has, in whole vectors.
static void per_picture(draft* d) {
    const uint32_t number = d->test->number;
    const int64_t batch = draw(d, 2, 3);
    const int64_t channels = PICK(d, 16, 32, 64);
    const tn_tensor* x = draft_input(d, SHAPE(batch, 3, 5, channels), ACTIVATIONS);
    const tn_tensor* gate = draft_input(d, SHAPE(batch, 1, 1, channels), within(1));
    const tn_binary_desc* desc = TN_DESC(
        tn_binary_desc, .kind = AMONG(number / 4, TN_BINARY_ADD, TN_BINARY_MUL, TN_BINARY_SUB));
    const bool swapped = number / 2 % 2;
    draft_finish(d, NODE(TN_OP_BINARY, desc, swapped ? gate : x, swapped ? x : gate),
                 draft_result(d, SUMS));
}

#define UNARY(name, kind, types) \
    { "elementwise_unary", name, unary, TN_UNARY_##kind, types, 2, POINTWISE }
#define RARE_UNARY(name, kind) \
    { "elementwise_unary", name, unary, TN_UNARY_##kind, FLOATS | QI8, 1, SPECIAL }
#define ACTIVATION(name, kind) \
    { "activation", name, activation, TN_ACTIVATION_##kind, REALS, 3, POINTWISE }
#define BINARY(name, kind, types, count, edges) \
    { "elementwise_binary", name, binary, TN_BINARY_##kind, types, count, edges }
#define WITH_CONSTANT(name, kind, types)                                                       \
    {                                                                                          \
        "elementwise_binary", name "_constant", binary_with_constant, TN_BINARY_##kind, types, \
            CONSTANT_FORMS *TN_COUNT(round_numbers), NO_SERIES | IN_FULL, LEVEL_STANDARD       \
    }
#define COMPARISON(name, kind, types) \
    { "comparison", name, comparison, TN_COMPARE_##kind, types, 4, POINTWISE }
#define ARITHMETIC (POINTWISE | RANK8 | ROUNDINGS | CROSSED)

const family elementwise_families[] = {
    {"activation", "sigmoid", unary, TN_UNARY_SIGMOID, REALS, 4, POINTWISE | CROSSED},
    {"activation", "tanh", unary, TN_UNARY_TANH, REALS, 4, POINTWISE},
    {"activation", "abs", unary, TN_UNARY_ABS, REALS, 2, SPECIAL},
    {"activation", "sqrt", unary, TN_UNARY_SQRT, REALS, 2, SPECIAL},
    {"activation", "relu", clamp, RELU, NUMBERS & ~U64, 4,
     POINTWISE | CROSSED | ELEMENTS_16M | BYTES_2G},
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

    BINARY("add", ADD, NUMBERS, 24, ARITHMETIC | ELEMENTS_16M | BYTES_2G),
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
    WITH_CONSTANT("add", ADD, F32 | F16 | QU8 | QI8),
    WITH_CONSTANT("sub", SUB, F32 | F16 | QU8 | QI8),
    WITH_CONSTANT("mul", MUL, F32 | F16 | QU8 | QI8 | INDICES),
    WITH_CONSTANT("div", DIV, F32 | F16 | QI8 | INDICES),
    WITH_CONSTANT("max", MAX, F32 | QI8),
    WITH_CONSTANT("floor_div", FLOOR_DIV, INDICES),
    WITH_CONSTANT("mod", MOD, INDICES),
    WITH_CONSTANT("floor_mod", FLOOR_MOD, INDICES),
    WITH_CONSTANT("pow", POW, F32 | F16),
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
    {"elementwise_binary", "per_picture", per_picture, 0, F32 | F16 | QUANTIZED, 12,
     NO_SERIES | IN_FULL, LEVEL_STANDARD},
    {0},
};
