/// Attention as exporters write it. All but the two products and the softmax may be missing:
///
///     scores  = cap(scale * (a * q) (b * k)^T)
///     weights = softmax(where(condition, scores, fill) + mask)
///     y       = where(isnan(weights), 0, weights) v
///
/// Between the products, the batch and the heads may be merged into one axis or split again.
#include <math.h>

#include "graph/patterns/match.h"

/// Axes, counted from the end.
enum { COLUMNS = 1, ROWS = 2, HEADS = 3, BATCH = 4, RANK = 4 };

/// q, k or v, as a transposition of `base`.
typedef struct operand {
    const tn_tensor* base;
    int32_t axes[RANK];  ///< Of `base` with leading axes of size 1.
    bool was_transposed;
    const tn_tensor* product;  ///< The result of the product that reads it.
} operand;

typedef struct attention {
    tn_match* match;
    tn_attention_desc desc;
    double scale;
    const tn_tensor* frame;  ///< The scores, in the shape to which the masks broadcast; or NULL.
    const tn_tensor* mask;
    const tn_tensor* condition;
    operand q;
    operand k;
    operand v;
} attention;

static const tn_node* take_product(tn_match* match, const tn_tensor* y) {
    const tn_node* node = tn_match_take(match, y, TN_OP_MATMUL, 0);
    if (!node || y->rank > RANK || node->matmul->transpose_a) return NULL;
    return node->inputs[0]->dtype == y->dtype && node->inputs[1]->dtype == y->dtype ? node : NULL;
}

/// Takes the reshapes behind `y` that keep its matrices whole.
static const tn_tensor* skip_reshapes(tn_match* match, const tn_tensor* y) {
    for (;;) {
        const uint32_t member_count = match->pattern.member_count;
        const tn_tensor* x = tn_match_take_reshape(match, y);
        if (!x || x->rank > RANK || !tn_axes_match(x, y, COLUMNS, ROWS)) {
            match->pattern.member_count = member_count;
            return y;
        }
        y = x;
    }
}

/// A larger or smaller factor stays where it is. It may be what keeps the product within f32.
static bool is_moderate(double factor) {
    return fabs(factor) >= 0x1p-16 && fabs(factor) <= 0x1p16;
}

/// Takes the scalings behind `y` that nothing else needs into `scale`.
static const tn_tensor* skip_scalings(tn_match* match, const tn_tensor* y, double* scale) {
    while (tn_match_is_read_once(match, y)) {
        const uint32_t member_count = match->pattern.member_count;
        double factor = 1;
        const tn_tensor* x = tn_match_take_scaling(match, y, &factor);
        if (!x || x->rank != y->rank || !is_moderate(factor) || !is_moderate(*scale * factor)) {
            match->pattern.member_count = member_count;
            break;
        }
        *scale *= factor;
        y = x;
    }
    return y;
}

/// Takes where(isnan(weights), 0, weights), if that is what `y` is. NULL for another choice.
static const tn_tensor* take_nan_guard(attention* self, const tn_tensor* y) {
    const tn_node* choice = tn_match_take(self->match, y, TN_OP_SELECT, 0);
    self->desc.nan_rows = choice ? TN_NAN_ROWS_ZERO_WEIGHTS : TN_NAN_ROWS_KEEP;
    if (!choice) return y;
    const tn_tensor* weights = choice->inputs[2];
    const tn_node* test =
        tn_match_take(self->match, choice->inputs[0], TN_OP_COMPARE, TN_COMPARE_NOT_EQUAL);
    const bool is_guard = test && test->inputs[0] == weights && test->inputs[1] == weights &&
                          tn_match_scalar(self->match, choice->inputs[1]) == 0;
    return is_guard ? weights : NULL;
}

/// Whether `y`, the result of masking `scores`, has their shape and that of any other such result.
static bool keeps_frame(attention* self, const tn_tensor* y, const tn_tensor* scores) {
    if (!self->frame) self->frame = y;
    return y->rank <= RANK && tn_axes_match(y, scores, COLUMNS, BATCH) &&
           tn_axes_match(y, self->frame, COLUMNS, BATCH);
}

/// Takes all from `y` back to the first product, and returns that; or NULL.
static const tn_node* take_unmasked_scores(attention* self, const tn_tensor* y) {
    tn_match* match = self->match;
    const tn_node* choice = tn_match_take(match, y = skip_reshapes(match, y), TN_OP_SELECT, 0);
    if (choice) {
        const bool fills_where_true = tn_is_constant(choice->inputs[1]);
        const tn_tensor* scores = choice->inputs[1 + fills_where_true];
        self->condition = choice->inputs[0];
        self->desc.fills_where_true = fills_where_true;
        self->desc.fill = (float)tn_match_scalar(match, choice->inputs[2 - fills_where_true]);
        if (isnan(self->desc.fill) || !keeps_frame(self, y, scores)) return NULL;
        y = skip_reshapes(match, scores);
    }
    y = skip_reshapes(match, skip_scalings(match, y, &self->scale));
    const tn_node* cap = tn_match_take(match, y, TN_OP_UNARY, TN_UNARY_TANH);
    if (cap) {
        self->desc.softcap = (float)self->scale;
        y = skip_reshapes(match, skip_scalings(match, cap->inputs[0], &self->scale));
    }
    return take_product(match, y);
}

/// The same, with an added mask if there is one.
static const tn_node* take_scores(attention* self, const tn_tensor* y) {
    tn_match* match = self->match;
    const tn_node* sum =
        tn_match_take(match, y = skip_reshapes(match, y), TN_OP_BINARY, TN_BINARY_ADD);
    if (!sum) return take_unmasked_scores(self, y);
    const attention before = *self;
    const uint32_t member_count = match->pattern.member_count;
    for (uint32_t side = 0; side < 2; side++) {
        const tn_tensor* scores = sum->inputs[side];
        self->mask = sum->inputs[!side];
        const bool fits = tn_match_is_read_once(match, scores) && keeps_frame(self, y, scores);
        const tn_node* product = fits ? take_unmasked_scores(self, scores) : NULL;
        if (product) return product;
        *self = before;
        match->pattern.member_count = member_count;
    }
    return NULL;
}

static bool is_identity(const int32_t* axes) {
    return axes[0] == 0 && axes[1] == 1 && axes[2] == 2;
}

/// Follows input `index` of `product` back through transpositions, and with `scale` through
/// scalings. They are left as they are where they need no change.
static operand trace(tn_match* match, const tn_node* product, uint32_t index, bool transposed,
                     double* scale) {
    const operand given = {product->inputs[index],
                           {0, 1, transposed ? 3 : 2, transposed ? 2 : 3},
                           .product = product->outputs[0]};
    const uint32_t member_count = match->pattern.member_count;
    bool changes = transposed || given.base->rank < RANK;
    operand found = given;
    for (;;) {
        const tn_tensor* unscaled = scale ? skip_scalings(match, found.base, scale) : found.base;
        changes |= unscaled != found.base;
        found.base = unscaled;
        if (!tn_match_is_read_once(match, unscaled)) break;
        const tn_node* node = tn_match_take(match, unscaled, TN_OP_TRANSPOSE, 0);
        if (!node) break;
        const int32_t missing = RANK - (int32_t)unscaled->rank;
        for (uint32_t i = 0; i < RANK; i++) {
            if (found.axes[i] < missing) continue;
            found.axes[i] = missing + node->transpose->axes[found.axes[i] - missing];
        }
        found.base = node->inputs[0];
        found.was_transposed = true;
    }
    if (changes) return found;
    match->pattern.member_count = member_count;
    return given;
}

/// Takes the nodes that repeat each head, as [B, G, 1, T, D] broadcast to [B, G, R, T, D] and
/// reshaped, and returns the first of those tensors; or NULL.
static const tn_tensor* take_repetition(tn_match* match, const operand* heads) {
    const tn_tensor* y = heads->base;
    if (!is_identity(heads->axes) || !tn_axes_match(y, heads->product, HEADS, BATCH)) return NULL;
    // A cache of halves is widened only after it is repeated.
    const tn_node* cast = tn_match_take(match, y, TN_OP_CAST, 0);
    const tn_tensor* repeated = tn_match_take_reshape(match, cast ? cast->inputs[0] : y);
    const tn_node* broadcast = tn_match_take(match, repeated, TN_OP_BROADCAST_TO, 0);
    if (!broadcast || repeated->rank != RANK + 1 || tn_is_quantized(repeated)) return NULL;
    const tn_tensor* x = broadcast->inputs[0];
    const bool repeats_heads =
        tn_axes_match(x, y, COLUMNS, ROWS) && tn_axes_match(x, repeated, COLUMNS, ROWS) &&
        tn_extent_is(tn_extent_of(x, 3), 1) && tn_axes_match(x, repeated, 4, 5) &&
        tn_extents_match(tn_extent_of(x, 5), tn_extent_of(y, BATCH));
    return repeats_heads ? x : NULL;
}

/// `x` as [batch, heads, its rows, its columns], by a reshape or a broadcast.
static const tn_tensor* as_heads(const attention* self, tn_op op, const tn_tensor* x,
                                 tn_extent batch, tn_extent heads) {
    const tn_extent shape[] = {batch, heads, tn_extent_of(x, ROWS), tn_extent_of(x, COLUMNS)};
    return tn_build_shaped(&self->match->dag->builder, op, x, RANK, shape);
}

static const tn_tensor* with_heads_of(const attention* self, tn_op op, const tn_tensor* x,
                                      const tn_tensor* like) {
    return as_heads(self, op, x, tn_extent_of(like, BATCH), tn_extent_of(like, HEADS));
}

static const tn_tensor* build_transposed(const attention* self, const operand* heads,
                                         const char* role) {
    tn_match_name_nodes(self->match, role);
    const tn_tensor* x = with_heads_of(self, TN_OP_RESHAPE, heads->base, heads->base);
    if (is_identity(heads->axes)) return x;
    self->match->pattern.lowers_to_more |= !heads->was_transposed;
    return tn_build_transpose(&self->match->dag->builder, x, RANK, heads->axes);
}

/// Gives `x` a matrix for each of the scores'.
static const tn_tensor* build_in_frame(const attention* self, const tn_tensor* x,
                                       const operand* heads, const char* role) {
    tn_match_name_nodes(self->match, role);
    const tn_tensor* all = with_heads_of(self, TN_OP_BROADCAST_TO, x, heads->product);
    self->match->pattern.lowers_to_more |= all != x;
    return with_heads_of(self, TN_OP_RESHAPE, all, self->frame);
}

/// Whether the heads of both products are those of the composite.
static bool is_in_frame(const attention* self) {
    return tn_axes_match(self->k.product, self->frame, HEADS, BATCH) &&
           tn_axes_match(self->v.product, self->frame, HEADS, BATCH);
}

/// [B, G, 1, T, D] as [B, G, T, D], in the composite's type.
static const tn_tensor* build_group_heads(const attention* self, const tn_tensor* x,
                                          const char* role) {
    tn_match_name_nodes(self->match, role);
    x = as_heads(self, TN_OP_RESHAPE, x, tn_extent_of(x, 5), tn_extent_of(x, 4));
    return tn_build_cast(&self->match->dag->builder, x, self->frame->dtype);
}

/// Builds keys and values with fewer heads than the queries, if the model repeats them.
static bool build_grouped(const attention* self, const tn_tensor** out_k, const tn_tensor** out_v) {
    tn_match* match = self->match;
    const uint32_t member_count = match->pattern.member_count;
    const tn_tensor* k = is_in_frame(self) ? take_repetition(match, &self->k) : NULL;
    const tn_tensor* v = k ? take_repetition(match, &self->v) : NULL;
    if (!v || !tn_axes_match(k, v, 4, 5) || !tn_match_is_closed(match)) {
        match->pattern.member_count = member_count;
        return false;
    }
    *out_k = build_group_heads(self, k, "k");
    *out_v = build_group_heads(self, v, "v");
    return true;
}

static void build_keys_and_values(const attention* self, const tn_tensor** out_k,
                                  const tn_tensor** out_v) {
    if (build_grouped(self, out_k, out_v)) return;
    const tn_tensor* k = build_transposed(self, &self->k, "k");
    const tn_tensor* v = build_transposed(self, &self->v, "v");
    // Both may have one head for all the queries' heads.
    const bool suit = is_in_frame(self) && tn_axes_match(k, v, HEADS, BATCH) &&
                      tn_axes_match(k, self->frame, BATCH, BATCH);
    *out_k = suit ? k : build_in_frame(self, k, &self->k, "k");
    *out_v = suit ? v : build_in_frame(self, v, &self->v, "v");
}

static const tn_tensor* build(attention* self, const tn_tensor* y) {
    tn_dag* dag = self->match->dag;
    const tn_tensor* inputs[] = {NULL, NULL, NULL, self->mask, self->condition};
    inputs[0] = build_in_frame(self, build_transposed(self, &self->q, "q"), &self->q, "q");
    build_keys_and_values(self, &inputs[1], &inputs[2]);
    self->desc.scale = (float)self->scale;
    tn_match_name_nodes(self->match, NULL);
    const uint32_t input_count = self->condition ? 5 : 3 + (self->mask != NULL);
    const tn_tensor* heads =
        tn_build_op(&dag->builder, TN_OP_ATTENTION, &self->desc, input_count, inputs);
    tn_extent shape[RANK];
    for (uint32_t axis = 0; axis < y->rank; axis++) shape[axis] = tn_extent_of(y, y->rank - axis);
    tn_match_name_nodes(self->match, "y");
    const tn_tensor* result = tn_build_shaped(&dag->builder, TN_OP_RESHAPE, heads, y->rank, shape);
    // A reshape parts the last product from what may fuse with it, and halves lower through casts.
    self->match->pattern.lowers_to_more |= result != heads || y->dtype != TN_F32;
    return result;
}

const tn_tensor* tn_recognise_attention(tn_match* match, const tn_tensor* y) {
    // The descriptor's numbers are f32.
    const tn_node* second = y->dtype == TN_F64 ? NULL : take_product(match, y);
    // Constant keys or values are weights, which separate products pack only once.
    if (!second || tn_is_constant(second->inputs[1])) return NULL;
    attention self = {match, {sizeof self.desc}, .scale = 1};
    const tn_tensor* weights = take_nan_guard(&self, skip_reshapes(match, second->inputs[0]));
    const tn_node* softmax = tn_match_take(match, skip_reshapes(match, weights), TN_OP_SOFTMAX, 0);
    if (!softmax || softmax->softmax->beta != 1 ||
        (uint32_t)softmax->softmax->axis != softmax->outputs[0]->rank - 1) {
        return NULL;
    }
    const tn_node* first = take_scores(&self, softmax->inputs[0]);
    if (!first || tn_is_constant(first->inputs[1]) || !tn_match_is_closed(match) ||
        !tn_axes_match(second->inputs[0], y, HEADS, BATCH) ||
        tn_extent_is(tn_extent_of_last(first->outputs[0], first->outputs[0]->rank), 0)) {
        return NULL;
    }
    // In a sum of halves, a large mask swallows scores that the composite's f32 would keep.
    if (self.mask && y->dtype != TN_F32) return NULL;
    if (!self.frame) self.frame = first->outputs[0];
    self.q = trace(match, first, 0, false, &self.scale);
    self.k = trace(match, first, 1, !first->matmul->transpose_b, &self.scale);
    self.v = trace(match, second, 1, second->matmul->transpose_b, NULL);
    return build(&self, y);
}
