/// Each tensor that follows from x and scalar constants is written as a formula in x,
/// offset(x) + factor(x) * f(argument(x)), with three polynomials and at most one function f.
/// An activation is then found by its coefficients, whatever nodes led to them.
#include <math.h>

#include "graph/patterns/match.h"

enum { TERMS = 4, MOST_TENSORS = 24, MOST_STEPS = 64 };

/// Exporters round their constants to f32, and some write only seven digits.
#define TOLERANCE 5e-7
/// What rounding to f16 does to the constants inside GELU's erf or tanh.
#define HALF_TOLERANCE 2.5e-4

typedef struct polynomial {
    double at[TERMS];  ///< By rising power.
} polynomial;

/// UNIT_CLAMP limits its argument to 0 and 1.
typedef enum function { NO_FUNCTION, ERF, TANH, SIGMOID, UNIT_CLAMP } function;

typedef struct formula {
    polynomial offset;
    polynomial factor;
    function f;
    polynomial argument;
} formula;

typedef struct derivation {
    tn_match* match;
    const tn_tensor* x;
    uint32_t steps;
    bool has_halves;  ///< The model gave a constant in 16 bits.
} derivation;

/// sqrt(2 / pi), as in the tanh form of GELU.
#define GELU_SLOPE (M_2_SQRTPI * M_SQRT1_2)

static const struct {
    int32_t kind;
    formula formula;
} activations[] = {
    {TN_ACTIVATION_GELU,
     {.offset = {{0, 0.5}}, .factor = {{0, 0.5}}, .f = ERF, .argument = {{0, M_SQRT1_2}}}},
    {TN_ACTIVATION_GELU_TANH,
     {.offset = {{0, 0.5}},
      .factor = {{0, 0.5}},
      .f = TANH,
      .argument = {{0, GELU_SLOPE, 0, (GELU_SLOPE)*0.044715}}}},
    {TN_ACTIVATION_SWISH, {.factor = {{0, 1}}, .f = SIGMOID, .argument = {{0, 1}}}},
    {TN_ACTIVATION_HARD_SWISH, {.factor = {{0, 1}}, .f = UNIT_CLAMP, .argument = {{0.5, 1.0 / 6}}}},
};

static bool is_close(const polynomial* a, const polynomial* b, double tolerance) {
    for (size_t i = 0; i < TERMS; i++) {
        if (!(fabs(a->at[i] - b->at[i]) <= tolerance * fabs(b->at[i]))) return false;
    }
    return true;
}

/// False if the product's degree is too high.
static bool multiply(polynomial* a, const polynomial* b) {
    polynomial product = {{0}};
    for (size_t i = 0; i < TERMS; i++) {
        for (size_t k = 0; k < TERMS; k++) {
            if (a->at[i] == 0 || b->at[k] == 0) continue;
            if (i + k >= TERMS) return false;
            product.at[i + k] += a->at[i] * b->at[k];
        }
    }
    *a = product;
    return true;
}

static bool scale(formula* a, polynomial by) {
    return multiply(&a->offset, &by) && multiply(&a->factor, &by);
}

/// Both of these leave their result in `a`, and need one of the two to have no function.
static bool add(formula* a, const formula* b) {
    if (a->f && b->f) return false;
    polynomial sum = a->offset;
    for (size_t i = 0; i < TERMS; i++) sum.at[i] += b->offset.at[i];
    if (b->f) *a = *b;
    a->offset = sum;
    return true;
}

static bool product(formula* a, const formula* b) {
    if (a->f && b->f) return false;
    const polynomial by = b->f ? a->offset : b->offset;
    if (b->f) *a = *b;
    return scale(a, by);
}

static bool apply(formula* a, function f) {
    if (a->f) return false;
    *a = (formula){.factor = {{1}}, .f = f, .argument = a->offset};
    return true;
}

/// A clamp from 0 to `high` is `high` times the unit clamp of a / high.
static bool apply_clamp(formula* a, double low, double high) {
    return low == 0 && high > 0 && isfinite(high) && scale(a, (polynomial){{1 / high}}) &&
           apply(a, UNIT_CLAMP) && scale(a, (polynomial){{high}});
}

static bool apply_binary(const tn_node* node, formula* a, formula b) {
    const double constant = b.offset.at[0];
    const bool is_constant = tn_is_constant(node->inputs[1]);
    const formula base = *a;
    switch (node->binary->kind) {
        case TN_BINARY_ADD: return add(a, &b);
        case TN_BINARY_SUB: return scale(&b, (polynomial){{-1}}) && add(a, &b);
        case TN_BINARY_MUL: return product(a, &b);
        case TN_BINARY_DIV:
            return is_constant && constant != 0 && scale(a, (polynomial){{1 / constant}});
        case TN_BINARY_POW:
            return is_constant && (constant == 2 || constant == 3) && product(a, &base) &&
                   (constant == 2 || product(a, &base));
        default: return false;
    }
}

static bool apply_node(const tn_node* node, formula* a, const formula* b) {
    switch (node->op) {
        case TN_OP_CLAMP: return true;
        case TN_OP_BINARY: return apply_binary(node, a, *b);
        case TN_OP_UNARY:
            if (node->unary->kind == TN_UNARY_ERF) return apply(a, ERF);
            if (node->unary->kind == TN_UNARY_TANH) return apply(a, TANH);
            return node->unary->kind == TN_UNARY_SIGMOID && apply(a, SIGMOID);
        case TN_OP_ACTIVATION:
            if (node->activation->kind == TN_ACTIVATION_SQUARE) return product(a, b);
            return node->activation->kind == TN_ACTIVATION_HARD_SIGMOID &&
                   scale(a, (polynomial){{node->activation->alpha}}) &&
                   add(a, &(formula){.offset = {{node->activation->beta}}}) && apply(a, UNIT_CLAMP);
        default: return false;
    }
}

/// The node that computes `tensor`, if it is one that a formula may have.
static const tn_node* step_to(const tn_match* match, const tn_tensor* tensor) {
    const tn_node* node = tn_match_producer(match, tensor);
    if (!node) return NULL;
    const tn_op op = node->op;
    return op == TN_OP_BINARY || op == TN_OP_UNARY || op == TN_OP_ACTIVATION || op == TN_OP_CLAMP
               ? node
               : NULL;
}

/// Takes the nodes between x and `y`.
static bool derive(derivation* self, const tn_tensor* y, formula* out) {
    if (y == self->x) {
        *out = (formula){.offset = {{0, 1}}};
        return true;
    }
    if (tn_is_constant(y)) {
        *out = (formula){.offset = {{tn_match_scalar(self->match, y)}}};
        self->has_halves |= tn_match_was_half(y);
        return isfinite(out->offset.at[0]);
    }
    const tn_node* node = step_to(self->match, y);
    if (!node || ++self->steps > MOST_STEPS || !tn_match_take_any(self->match, y) ||
        !derive(self, node->inputs[0], out)) {
        return false;
    }
    formula other = *out;
    if (node->input_count == 2 && !derive(self, node->inputs[1], &other)) return false;
    return apply_node(node, out, &other) &&
           (!node->has_clamp || apply_clamp(out, node->clamp_min, node->clamp_max));
}

/// The kind of activation that `y` is of `x`, or 0.
static int32_t take_activation(tn_match* match, const tn_tensor* x, const tn_tensor* y) {
    match->pattern.member_count = 0;
    derivation self = {match, x};
    formula found;
    if (!derive(&self, y, &found)) return 0;
    const bool is_rounded = self.has_halves && (found.f == ERF || found.f == TANH);
    for (size_t i = 0; i < TN_COUNT(activations); i++) {
        const formula* wanted = &activations[i].formula;
        if (found.f == wanted->f && is_close(&found.offset, &wanted->offset, TOLERANCE) &&
            is_close(&found.factor, &wanted->factor, TOLERANCE) &&
            is_close(&found.argument, &wanted->argument, is_rounded ? HALF_TOLERANCE : TOLERANCE)) {
            return activations[i].kind;
        }
    }
    return 0;
}

/// Lists `tensors[0]` and the nearest of the tensors behind it that x could be, and counts them.
static uint32_t list_ancestors(const tn_match* match, const tn_tensor** tensors) {
    uint32_t count = 1;
    for (uint32_t at = 0; at < count; at++) {
        const tn_node* node = step_to(match, tensors[at]);
        for (uint32_t i = 0; node && i < node->input_count && count < MOST_TENSORS; i++) {
            uint32_t place = 0;
            while (place < count && tensors[place] != node->inputs[i]) place++;
            if (place == count && !tn_is_constant(node->inputs[i]))
                tensors[count++] = node->inputs[i];
        }
    }
    return count;
}

const tn_tensor* tn_recognise_activation(tn_match* match, const tn_tensor* y) {
    // The tolerances are too wide for f64.
    if (y->dtype == TN_F64) return NULL;
    const tn_tensor* ancestors[MOST_TENSORS] = {y};
    const uint32_t count = list_ancestors(match, ancestors);
    for (uint32_t i = 1; i < count; i++) {
        const tn_tensor* x = ancestors[i];
        // Each of these activations reads x at least twice.
        if (tn_match_is_read_once(match, x) || x->rank != y->rank) continue;
        const tn_activation_desc desc = {sizeof desc, take_activation(match, x, y)};
        if (desc.kind && tn_match_is_closed(match)) {
            return tn_build_op(&match->dag->builder, TN_OP_ACTIVATION, &desc, 1, &x);
        }
    }
    return NULL;
}
