/// Layer and RMS norms over trailing axes. With d for x or x - mean(x), and r for
/// 1 / sqrt(mean(d^2) + epsilon), the forms are
///
///     d * r * gamma + beta                                PyTorch, and hand-written modules
///     d * (r * gamma) + beta                              Flax
///     x * (r * gamma) + (beta - mean(x) * (r * gamma))    Keras
///
/// The variance may also be max(mean(x^2) - mean(x)^2, 0), as in Flax.
///
/// A function that fails may leave nodes taken. The caller that tries another form drops them.
#include <float.h>
#include <math.h>

#include "graph/patterns/match.h"

typedef struct norm {
    tn_match* match;
    bool centres;
    bool is_widened;  ///< It computes in f64 from the deviations on.
    const tn_tensor* x;
    uint32_t axis_count;
    double epsilon;
    const tn_tensor* gamma;
    const tn_tensor* beta;
} norm;

/// Tries a form with `a` and `b` as the operands of its last node.
typedef bool form(norm* self, const tn_tensor* a, const tn_tensor* b);

/// Takes the binary node that computes `y` as this form: either way round, if the op commutes.
static bool take_binary(norm* self, const tn_tensor* y, int32_t kind, form* take_operands) {
    const norm before = *self;
    const uint32_t member_count = self->match->pattern.member_count;
    const uint32_t orders = kind == TN_BINARY_ADD || kind == TN_BINARY_MUL ? 2 : 1;
    for (uint32_t side = 0; side < orders; side++) {
        const tn_node* node = tn_match_take(self->match, y, TN_OP_BINARY, kind);
        if (!node) return false;
        if (take_operands(self, node->inputs[side], node->inputs[!side])) return true;
        *self = before;
        self->match->pattern.member_count = member_count;
    }
    return false;
}

static const tn_tensor* take_unary(norm* self, const tn_tensor* y, int32_t kind) {
    const tn_node* node = tn_match_take(self->match, y, TN_OP_UNARY, kind);
    return node ? node->inputs[0] : NULL;
}

/// A row's statistic may be reshaped on its way, as where a mean drops its axes.
static const tn_tensor* skip_reshapes(norm* self, const tn_tensor* y) {
    for (const tn_tensor* x = y; x; x = tn_match_take_reshape(self->match, y)) y = x;
    return y;
}

/// Whether `tensor` has the sizes of x on the normalised axes, or else on the others, and is 1 on
/// the rest.
static bool spans(const norm* self, const tn_tensor* tensor, bool normalised) {
    if (tensor->rank > self->x->rank) return false;
    for (uint32_t back = 1; back <= self->x->rank; back++) {
        const bool is_spanned = (back <= self->axis_count) == normalised;
        if (is_spanned ? !tn_axes_match(tensor, self->x, back, back)
                       : !tn_extent_is(tn_extent_of(tensor, back), 1)) {
            return false;
        }
    }
    return true;
}

static bool is_parameter(const norm* self, const tn_tensor* tensor) {
    return tn_is_constant(tensor) && spans(self, tensor, true);
}

/// Takes a mean, or a sum over its count, of the same trailing axes as any before. Returns its
/// input, or NULL.
static const tn_tensor* take_mean(norm* self, const tn_tensor* y) {
    y = skip_reshapes(self, y);
    double factor = 0;
    const tn_tensor* sum = skip_reshapes(self, tn_match_take_scaling(self->match, y, &factor));
    const tn_node* node = tn_match_take(self->match, sum ? sum : y, TN_OP_REDUCE,
                                        sum ? TN_REDUCE_SUM : TN_REDUCE_MEAN);
    if (!node || !node->reduce->axes) return NULL;
    const tn_tensor* x = node->inputs[0];
    const uint32_t first = (uint32_t)__builtin_ctz(node->reduce->axes);
    if (node->reduce->axes + (1U << first) != 1U << x->rank || x->dtype != y->dtype) return NULL;
    if (self->axis_count && self->axis_count != x->rank - first) return NULL;
    self->axis_count = x->rank - first;
    if (!sum) return x;
    const double count = round(1 / factor);
    const double tolerance = x->dtype == TN_F64 ? DBL_EPSILON : FLT_EPSILON;
    const bool is_whole = count >= 1 && count <= INT32_MAX && fabs(count * factor - 1) <= tolerance;
    return is_whole && tn_extent_is(tn_extent_of_last(x, self->axis_count), (int64_t)count) ? x
                                                                                            : NULL;
}

/// Whether `x` is the norm's input. The first that is found becomes that.
static bool is_input(norm* self, const tn_tensor* x) {
    if (!self->x) self->x = x;
    return x && x == self->x;
}

static bool x_and_mean(norm* self, const tn_tensor* x, const tn_tensor* mean) {
    return is_input(self, x) && take_mean(self, mean) == x && spans(self, mean, false);
}

/// Takes a cast between f32 and f64 that gives `dtype`, and returns its input; or NULL.
static const tn_tensor* take_cast(norm* self, const tn_tensor* y, tn_dtype dtype) {
    const tn_node* cast = tn_match_take(self->match, y, TN_OP_CAST, 0);
    const tn_dtype from = dtype == TN_F32 ? TN_F64 : TN_F32;
    return cast && y->dtype == dtype && cast->inputs[0]->dtype == from ? cast->inputs[0] : NULL;
}

static bool take_deviations(norm* self, const tn_tensor* d) {
    if (self->is_widened) d = take_cast(self, d, TN_F64);
    return self->centres ? take_binary(self, d, TN_BINARY_SUB, x_and_mean) : is_input(self, d);
}

static bool exponent_is_two(const norm* self, const tn_node* power) {
    const tn_tensor* exponent = power->inputs[1];
    return exponent->rank <= power->inputs[0]->rank && tn_match_scalar(self->match, exponent) == 2;
}

/// Tries a part of a form that ends in `y`.
typedef bool term(norm* self, const tn_tensor* y);

static bool take_square(norm* self, const tn_tensor* y, term* take_base) {
    tn_match* match = self->match;
    const tn_node* node = tn_match_take(match, y, TN_OP_BINARY, TN_BINARY_MUL);
    if (node) return take_base(self, node->inputs[0]) && take_base(self, node->inputs[1]);
    node = tn_match_take(match, y, TN_OP_BINARY, TN_BINARY_POW);
    if (node) return exponent_is_two(self, node) && take_base(self, node->inputs[0]);
    node = tn_match_take(match, y, TN_OP_ACTIVATION, TN_ACTIVATION_SQUARE);
    return node && take_base(self, node->inputs[0]);
}

static bool take_mean_of_input(norm* self, const tn_tensor* mean) {
    return is_input(self, take_mean(self, mean));
}

/// Takes a limit of at least 0, in the forms that it has before and after clamps are fused, and
/// returns the node whose result it limits; or the producer of `y`.
static const tn_node* take_floored(norm* self, const tn_tensor* y) {
    const tn_node* node = tn_match_take_any(self->match, y);
    if (!node || (node->has_clamp && (node->clamp_min != 0 || node->clamp_max != INFINITY))) {
        return NULL;
    }
    if (node->op == TN_OP_CLAMP) return take_floored(self, node->inputs[0]);
    if (node->op != TN_OP_BINARY || node->binary->kind != TN_BINARY_MAX) return node;
    const bool zero_first = tn_is_constant(node->inputs[0]);
    return tn_match_scalar(self->match, node->inputs[!zero_first]) == 0
               ? take_floored(self, node->inputs[zero_first])
               : NULL;
}

/// Takes mean(x^2) - mean(x)^2.
static bool take_moments(norm* self, const tn_tensor* y) {
    const tn_node* difference = take_floored(self, skip_reshapes(self, y));
    if (!difference || difference->op != TN_OP_BINARY ||
        difference->binary->kind != TN_BINARY_SUB) {
        return false;
    }
    return take_square(self, take_mean(self, difference->inputs[0]), is_input) &&
           take_square(self, difference->inputs[1], take_mean_of_input);
}

static bool variance_and_epsilon(norm* self, const tn_tensor* variance, const tn_tensor* epsilon) {
    self->epsilon = tn_match_scalar(self->match, epsilon);
    // An f64 model's epsilon may have more digits than a descriptor holds.
    if (!(self->epsilon >= 0 && self->epsilon <= FLT_MAX) ||
        (!self->is_widened && (float)self->epsilon != self->epsilon)) {
        return false;
    }
    const tn_tensor* squares = take_mean(self, variance);
    if (!squares) return self->centres && take_moments(self, variance);
    return (self->centres &&
            take_binary(self, squares, TN_BINARY_SQUARED_DIFFERENCE, x_and_mean)) ||
           take_square(self, squares, take_deviations);
}

static bool take_variance(norm* self, const tn_tensor* y) {
    return take_binary(self, skip_reshapes(self, y), TN_BINARY_ADD, variance_and_epsilon);
}

static bool variance_and_half(norm* self, const tn_tensor* y, const tn_tensor* exponent) {
    return tn_match_scalar(self->match, exponent) == 0.5 && take_variance(self, y);
}

static bool variance_and_minus_half(norm* self, const tn_tensor* y, const tn_tensor* exponent) {
    return tn_match_scalar(self->match, exponent) == -0.5 && take_variance(self, y);
}

static bool take_root(norm* self, const tn_tensor* y) {
    y = skip_reshapes(self, y);
    return take_binary(self, y, TN_BINARY_POW, variance_and_half) ||
           take_variance(self, take_unary(self, y, TN_UNARY_SQRT));
}

static bool one_and_root(norm* self, const tn_tensor* one, const tn_tensor* root) {
    return tn_match_scalar(self->match, one) == 1 && take_root(self, root);
}

/// Takes r.
static bool take_inverse_root(norm* self, const tn_tensor* r) {
    const tn_tensor* y = skip_reshapes(self, r);
    return (take_binary(self, y, TN_BINARY_DIV, one_and_root) ||
            take_binary(self, y, TN_BINARY_POW, variance_and_minus_half) ||
            take_root(self, take_unary(self, y, TN_UNARY_RECIPROCAL)) ||
            take_variance(self, take_unary(self, y, TN_UNARY_RSQRT))) &&
           spans(self, r, false);
}

static bool inverse_root_and_gamma(norm* self, const tn_tensor* r, const tn_tensor* gamma) {
    self->gamma = gamma;
    return tn_is_constant(gamma) && take_inverse_root(self, r) && is_parameter(self, gamma);
}

/// Takes r or r * gamma.
static bool take_factor(norm* self, const tn_tensor* y) {
    return take_binary(self, y, TN_BINARY_MUL, inverse_root_and_gamma) ||
           take_inverse_root(self, y);
}

static bool deviations_and_factor(norm* self, const tn_tensor* d, const tn_tensor* factor) {
    return take_factor(self, factor) && take_deviations(self, d);
}

static bool deviations_and_root(norm* self, const tn_tensor* d, const tn_tensor* root) {
    return take_root(self, root) && spans(self, root, false) && take_deviations(self, d);
}

static bool take_normalised(norm* self, const tn_tensor* y) {
    return take_binary(self, y, TN_BINARY_DIV, deviations_and_root) ||
           take_binary(self, y, TN_BINARY_MUL, deviations_and_factor);
}

static bool normalised_and_gamma(norm* self, const tn_tensor* y, const tn_tensor* gamma) {
    if (!tn_is_constant(gamma)) return false;
    // PyTorch's TorchScript exporter takes a norm of halves through f64, to match its scalars'
    // type.
    const tn_tensor* wide = tn_match_was_half(gamma) ? take_cast(self, y, TN_F32) : NULL;
    self->is_widened = wide != NULL;
    if (!take_normalised(self, wide ? wide : y) || self->gamma) return false;
    self->gamma = gamma;
    return is_parameter(self, gamma);
}

static bool take_scaled(norm* self, const tn_tensor* y) {
    return take_binary(self, y, TN_BINARY_MUL, normalised_and_gamma) || take_normalised(self, y);
}

static bool scaled_and_beta(norm* self, const tn_tensor* y, const tn_tensor* beta) {
    self->beta = beta;
    return tn_is_constant(beta) && take_scaled(self, y) && is_parameter(self, beta);
}

static bool x_and_factor(norm* self, const tn_tensor* x, const tn_tensor* factor) {
    return take_factor(self, factor) && is_input(self, x);
}

/// The factor must have the epsilon and gamma of the one that multiplies x.
static bool mean_and_same_factor(norm* self, const tn_tensor* mean, const tn_tensor* factor) {
    const norm first = *self;
    self->gamma = NULL;
    return x_and_mean(self, self->x, mean) && take_factor(self, factor) &&
           self->gamma == first.gamma && self->epsilon == first.epsilon;
}

static bool beta_and_scaled_mean(norm* self, const tn_tensor* beta, const tn_tensor* product) {
    const bool is_zero = beta->rank <= self->x->rank && tn_match_scalar(self->match, beta) == 0;
    self->beta = is_zero ? NULL : beta;
    return (is_zero || is_parameter(self, beta)) &&
           take_binary(self, product, TN_BINARY_MUL, mean_and_same_factor);
}

static bool product_and_offset(norm* self, const tn_tensor* product, const tn_tensor* offset) {
    return take_binary(self, product, TN_BINARY_MUL, x_and_factor) &&
           take_binary(self, offset, TN_BINARY_SUB, beta_and_scaled_mean);
}

static bool take_norm(norm* self, const tn_tensor* y) {
    self->match->pattern.member_count = 0;
    const bool has_beta =
        self->centres && (take_binary(self, y, TN_BINARY_ADD, scaled_and_beta) ||
                          take_binary(self, y, TN_BINARY_ADD, product_and_offset));
    return (has_beta || take_scaled(self, y)) && tn_match_is_closed(self->match);
}

const tn_tensor* tn_recognise_norm(tn_match* match, const tn_tensor* y) {
    norm found = {match, .centres = true};
    if (!take_norm(&found, y)) {
        found = (norm){match, .centres = false};
        if (!take_norm(&found, y)) return NULL;
    }
    const tn_norm_desc desc = {sizeof desc, (int32_t)(found.x->rank - found.axis_count),
                               (float)found.epsilon};
    const tn_tensor* inputs[] = {found.x, found.gamma, found.beta};
    const uint32_t input_count = found.beta ? 3 : 1 + (found.gamma != NULL);
    return tn_build_op(&match->dag->builder, found.centres ? TN_OP_LAYER_NORM : TN_OP_RMS_NORM,
                       &desc, input_count, inputs);
}
