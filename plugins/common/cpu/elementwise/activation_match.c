// Each tensor that follows from x and scalar constants is written as a formula in x,
// offset(x) + factor(x) * f(argument(x)), with three polynomials and at most one function f.
// An activation is then found by its coefficients, whatever nodes led to them.
#include "elementwise/activation_match.h"

#include <math.h>

#define TERMS 4
#define MAX_FORMULAS 24
/// Exporters round their constants to f32, and some write only seven digits.
#define TOLERANCE 5e-7

typedef struct polynomial {
    double at[TERMS];  ///< By rising power.
} polynomial;

/// UNIT_CLAMP limits its argument to 0 and 1.
typedef enum function { NO_FUNCTION, ERF, TANH, SIGMOID, UNIT_CLAMP } function;

typedef struct formula {
    const tn_tensor* tensor;
    uint64_t nodes;
    polynomial offset;
    polynomial factor;
    function f;
    polynomial argument;
} formula;

typedef struct formulas {
    size_t count;
    formula known[MAX_FORMULAS];
} formulas;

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

static bool is_close(const polynomial* a, const polynomial* b) {
    for (size_t i = 0; i < TERMS; i++) {
        if (!(fabs(a->at[i] - b->at[i]) <= TOLERANCE * fabs(b->at[i]))) return false;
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

static bool apply_binary(int32_t kind, formula* a, formula b) {
    const double constant = b.offset.at[0];
    const bool is_constant = b.tensor && tn_is_constant(b.tensor);
    const formula base = *a;
    switch (kind) {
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
        case TN_OP_BINARY: return apply_binary(node->binary->kind, a, *b);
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

static const formula* find_formula(const formulas* self, const tn_tensor* tensor) {
    for (size_t i = 0; i < self->count; i++) {
        if (self->known[i].tensor->id == tensor->id) return &self->known[i];
    }
    return NULL;
}

static bool read_operand(const formulas* self, const tn_tensor* tensor, formula* out) {
    if (!tensor || tensor->dtype != TN_F32) return false;
    if (tn_is_constant(tensor) && tn_tensor_count(tensor) == 1) {
        *out = (formula){.tensor = tensor, .offset = {{*(const float*)tensor->data}}};
        return true;
    }
    const formula* known = find_formula(self, tensor);
    if (known) *out = *known;
    return known != NULL;
}

/// Records the formula of the node at `position`, if it has one.
static bool derive(formulas* self, const tn_node* node, size_t position) {
    formula a;
    formula b;
    if (self->count == MAX_FORMULAS || node->input_count == 0 ||
        !tn_same_shape(node->outputs[0], self->known[0].tensor) ||
        !read_operand(self, node->inputs[0], &a) ||
        !read_operand(self, node->inputs[node->input_count - 1], &b)) {
        return false;
    }
    const uint64_t nodes = a.nodes | b.nodes | UINT64_C(1) << position;
    if (!apply_node(node, &a, &b)) return false;
    if (node->has_clamp && !apply_clamp(&a, node->clamp_min, node->clamp_max)) return false;
    a.tensor = node->outputs[0];
    a.nodes = nodes;
    self->known[self->count++] = a;
    return true;
}

static int32_t kind_of(const formula* found) {
    for (size_t i = 0; i < TN_COUNT(activations); i++) {
        const formula* wanted = &activations[i].formula;
        if (found->f == wanted->f && is_close(&found->offset, &wanted->offset) &&
            is_close(&found->factor, &wanted->factor) &&
            is_close(&found->argument, &wanted->argument)) {
            return activations[i].kind;
        }
    }
    return 0;
}

/// Whether the nodes in `mask` are all that read the results of those before `last`.
static bool is_closed(const tn_node* const* nodes, uint64_t mask, size_t last) {
    for (size_t i = 0; i < last; i++) {
        if (!(mask >> i & 1)) continue;
        const tn_tensor* between = nodes[i]->outputs[0];
        uint32_t uses = 0;
        for (size_t k = i + 1; k <= last; k++) {
            for (uint32_t input = 0; (mask >> k & 1) && input < nodes[k]->input_count; input++) {
                uses += nodes[k]->inputs[input]->id == between->id;
            }
        }
        if (uses < between->use_count) return false;
    }
    return true;
}

static void start(formulas* self, const tn_tensor* x) {
    self->count = 1;
    self->known[0] = (formula){.tensor = x, .offset = {{0, 1}}};
}

bool cpu_find_activation(const tn_node* const* nodes, size_t count, const tn_tensor* x,
                         cpu_activation_match* out_found) {
    formulas self;
    start(&self, x);
    for (size_t i = 0; i < count && i < 64; i++) {
        if (!derive(&self, nodes[i], i)) continue;
        const formula* last = &self.known[self.count - 1];
        const int32_t kind = kind_of(last);
        if (!kind || !is_closed(nodes, last->nodes, i)) continue;
        *out_found = (cpu_activation_match){kind, last->nodes, last->tensor};
        return true;
    }
    return false;
}

const tn_tensor* cpu_match_activation(cpu_match* match, const tn_tensor* x, int32_t* out_kind) {
    formulas self;
    start(&self, x);
    // A node has a formula only once its inputs have, so they are gathered in a runnable order.
    const tn_node* nodes[MAX_FORMULAS];
    size_t count = 0;
    for (size_t i = 0; i < self.count; i++) {
        cpu_consumers consumers = cpu_match_consumers(match, self.known[i].tensor);
        for (const tn_node* node = NULL; (node = cpu_consumers_next(&consumers));) {
            if (!find_formula(&self, node->outputs[0]) && derive(&self, node, count))
                nodes[count++] = node;
        }
    }
    cpu_activation_match found;
    if (!cpu_find_activation(nodes, count, x, &found)) return NULL;
    const size_t size = cpu_match_size(match);
    bool taken = true;
    for (size_t i = 0; i < count && taken; i++) {
        if (found.nodes >> i & 1) taken = cpu_match_take(match, nodes[i]);
    }
    if (!taken || cpu_match_escapes(match, x)) {
        cpu_match_rewind(match, size);
        return NULL;
    }
    *out_kind = found.kind;
    return found.y;
}
