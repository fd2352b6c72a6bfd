/// Formulas that backends recognise and replace: as they are usually written, and with one
/// constant, operand or axis changed, or with an inner result that something else needs too.
#include <math.h>

#include "graph_parts.h"

/// No formula has more inner results than INNER_RESULTS.
enum { DEPARTURES = 8, INNER_RESULTS = 9 };

/// Counts a formula's parts as it is built.
typedef struct formula {
    draft* d;
    const tn_tensor* x;
    uint32_t changed;  ///< The part that departs from the usual, counted from 1; or 0.
    uint32_t parts;
} formula;

static bool departs(formula* f) {
    return ++f->parts == f->changed;
}

static const tn_tensor* with_number(formula* f, int32_t kind, const tn_tensor* a, double usual) {
    return combine_scalar(f->d, kind, a, departs(f) ? usual * 0.875 : usual);
}

/// x, where the formula uses it once more.
static const tn_tensor* x_again(formula* f) {
    return departs(f) ? draft_input(f->d, shape_of(f->x), ACTIVATIONS) : f->x;
}

static const tn_tensor* unary(formula* f, int32_t kind, const tn_tensor* a) {
    return map_elements(f->d, TN_OP_UNARY, TN_DESC(tn_unary_desc, .kind = kind), a);
}

/// The result's recorded shape is a's, which it broadcasts to.
static const tn_tensor* along_rows(formula* f, int32_t kind, const tn_tensor* a) {
    return tn_build_reduce(&f->d->builder, kind, a, departs(f) ? 1 << 1 : 1 << 2, true);
}

static const tn_tensor* swish(formula* f) {
    const tn_tensor* gate = x_again(f);
    if (departs(f)) gate = combine_scalar(f->d, TN_BINARY_MUL, gate, 1.702);
    gate = unary(f, departs(f) ? TN_UNARY_TANH : TN_UNARY_SIGMOID, gate);
    return combine(f->d, departs(f) ? TN_BINARY_ADD : TN_BINARY_MUL, f->x, gate);
}

static const tn_tensor* hard_swish(formula* f) {
    const tn_tensor* y = with_number(f, TN_BINARY_ADD, x_again(f), 3);
    const float low = departs(f) ? 1.5F : 0;
    y = tn_build_clamp(&f->d->builder, y, low, departs(f) ? 4 : 6);
    return with_number(f, TN_BINARY_DIV, combine(f->d, TN_BINARY_MUL, f->x, y), 6);
}

static const tn_tensor* gelu(formula* f) {
    const tn_tensor* y = with_number(f, TN_BINARY_DIV, x_again(f), M_SQRT2);
    y = unary(f, departs(f) ? TN_UNARY_TANH : TN_UNARY_ERF, y);
    y = combine(f->d, TN_BINARY_MUL, f->x, with_number(f, TN_BINARY_ADD, y, 1));
    return with_number(f, TN_BINARY_MUL, y, 0.5);
}

static const tn_tensor* leaky_relu(formula* f) {
    const tn_tensor* x = x_again(f);
    const double slope = departs(f) ? 1.5 : 0.25;
    const tn_tensor* y = combine_scalar(f->d, TN_BINARY_MUL, x, departs(f) ? -slope : slope);
    return combine(f->d, departs(f) ? TN_BINARY_MIN : TN_BINARY_MAX, f->x, y);
}

static const tn_tensor* divide_by_norm(formula* f, const tn_tensor* x) {
    draft* d = f->d;
    const tn_tensor* squares = combine(d, TN_BINARY_MUL, x, x);
    const tn_tensor* y = along_rows(f, departs(f) ? TN_REDUCE_SUM : TN_REDUCE_MEAN, squares);
    y = unary(f, TN_UNARY_SQRT, with_number(f, TN_BINARY_ADD, y, 0.25));
    y = combine(d, TN_BINARY_DIV, departs(f) ? f->x : x, y);
    const shape dims = departs(f) ? SHAPE(x->dims[1], 1) : SHAPE(x->dims[2]);
    return combine(d, TN_BINARY_MUL, y, draft_values(d, draft_plain(d, d->dtype), dims, within(1)));
}

static const tn_tensor* rms_norm(formula* f) {
    return divide_by_norm(f, x_again(f));
}

static const tn_tensor* layer_norm(formula* f) {
    const tn_tensor* mean = along_rows(f, TN_REDUCE_MEAN, x_again(f));
    return divide_by_norm(f, combine(f->d, TN_BINARY_SUB, f->x, mean));
}

static const tn_tensor* softmax(formula* f) {
    const tn_tensor* peak = along_rows(f, TN_REDUCE_MAX, x_again(f));
    const tn_tensor* powers = unary(f, TN_UNARY_EXP, combine(f->d, TN_BINARY_SUB, f->x, peak));
    const tn_tensor* sum = along_rows(f, departs(f) ? TN_REDUCE_MEAN : TN_REDUCE_SUM, powers);
    return combine(f->d, TN_BINARY_DIV, powers, sum);
}

static const tn_tensor* attention(formula* f) {
    draft* d = f->d;
    const tn_tensor* k = draft_input(d, shape_of(f->x), within(0.5));
    const tn_tensor* v = draft_input(d, shape_of(f->x), within(1));
    const tn_tensor* y = tn_build_matmul(&d->builder, f->x, k, !departs(f));
    if (departs(f)) y = combine(d, TN_BINARY_ADD, y, row_of(d, y));
    y = with_number(f, TN_BINARY_MUL, y, 1 / sqrt((double)k->dims[2]));
    const tn_tensor* mask = row_of(d, y);
    y = combine(d, departs(f) ? TN_BINARY_SUB : TN_BINARY_ADD, y, mask);
    tn_softmax_desc* desc = TN_DESC(tn_softmax_desc, .axis = departs(f) ? 1 : 2);
    desc->beta = departs(f) ? 0.5F : 1;
    y = map_elements(d, TN_OP_SOFTMAX, desc, y);
    return tn_build_matmul(&d->builder, y, v, departs(f));
}

static const tn_tensor* (*const formulas[])(formula*) = {
    swish, hard_swish, gelu, leaky_relu, rms_norm, layer_norm, softmax, attention,
};

static void write_formula(draft* d, uint32_t index, uint32_t changed) {
    // With equal sizes, another axis gives the same shapes.
    const int32_t side = PICK(d, 5, 8, 16);
    d->condition = 2;
    formula f = {d, draft_input(d, SHAPE(2, side, side), ACTIVATIONS), changed};
    draft_output(d, formulas[index](&f));
}

static void lookalike(draft* d) {
    write_formula(d, d->test->number / (3 * DEPARTURES), d->test->number % DEPARTURES);
}

/// Each inner result in turn is an output too, and then has a second reader.
static void tapped_formula(draft* d) {
    const uint32_t number = d->test->number;
    write_formula(d, number / (2 * INNER_RESULTS), 0);
    const tn_tensor* inner = d->nodes[number / 2 % INNER_RESULTS % (d->node_count - 1)].outputs[0];
    draft_output(d, number % 2 ? tn_build_unary(&d->builder, TN_UNARY_NEG, inner) : inner);
}

const family lookalike_families[] = {
    {"graph", "lookalike", lookalike, 0, F32 | F16, 3 * DEPARTURES* TN_COUNT(formulas),
     NO_SERIES | IN_FULL, LEVEL_STANDARD},
    {"graph", "tapped_formula", tapped_formula, 0, F32 | F16, 2 * INNER_RESULTS* TN_COUNT(formulas),
     NO_SERIES | IN_FULL, LEVEL_STANDARD},
    {0},
};
