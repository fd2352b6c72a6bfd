/// Small graphs of the shapes that backends fuse, overlay or compute in place. In some cases a
/// tensor in the middle is an output too, which a fused kernel must not lose.
#include <math.h>

#include "graph_parts.h"

static const tn_tensor* pad(draft* d, const tn_tensor* x, const tn_pad_desc* desc,
                            const tn_tensor* value) {
    shape dims = shape_of(x);
    for (uint32_t axis = 0; axis < dims.rank; axis++)
        dims.dims[axis] += desc->before[axis] + desc->after[axis];
    return maybe_output(d, shaped(draft_apply(d, NODE(TN_OP_PAD, desc, x, value), NULL), dims));
}

static void conv_activation(draft* d) {
    const tn_tensor* x = picture_input(d);
    const conv_layer spec = {.size = CHOOSE(d, "size", 1, 3),
                             .channels = maybe(d, "depthwise", 3) ? 0 : draw_width(d)};
    const tn_tensor* y = convolve(d, x, spec);
    draft_output(d, activate_with(d, y, choose(d, "activation", ACTIVATION_COUNT)));
}

static void conv_residual(draft* d) {
    const tn_tensor* x = picture_input(d);
    const tn_tensor* inner = convolve(d, x, (conv_layer){.size = 1, .channels = draw_width(d)});
    const tn_tensor* y =
        convolve(d, inner, (conv_layer){.size = CHOOSE(d, "size", 1, 3), .channels = x->dims[3]});
    y = combine(d, TN_BINARY_ADD, y, maybe(d, "row", 4) ? row_of(d, y) : x);
    draft_output(d, maybe(d, "bare", 3) ? y : activate(d, y));
}

/// The residual has fewer channels than the convolution, and is padded to match.
static void conv_padded_residual(draft* d) {
    const tn_tensor* x = picture_input(d);
    const int64_t extra = draw(d, 1, 9);
    const tn_tensor* y = convolve(d, x, (conv_layer){.size = 1, .channels = x->dims[3] + extra});
    const tn_tensor* residual = pad(d, x, TN_DESC(tn_pad_desc, .after = {0, 0, 0, extra}), NULL);
    draft_output(d, activate(d, combine(d, TN_BINARY_ADD, y, residual)));
}

/// Only padding with zeros may become the convolution's own.
static void pad_conv(draft* d) {
    const uint32_t filling = in_turn(d, "filling", 3);
    const tn_pad_desc* desc =
        TN_DESC(tn_pad_desc, .mode = filling == 2 ? TN_PAD_EDGE : TN_PAD_CONSTANT,
                .before = {0, CHOOSE(d, "top", 0, 1, 2), CHOOSE(d, "left", 0, 1, 2)},
                .after = {0, CHOOSE(d, "bottom", 0, 1, 2), 1, maybe(d, "pads channels", 5)});
    const tn_tensor* x = picture_input(d);
    const bool has_value = d->series && filling == 1;
    x = pad(d, x, desc, has_value ? draft_values(d, x, SCALAR_SHAPE, (interval){0.5, 1}) : NULL);
    const conv_layer spec = {.size = 3,
                             .channels = maybe(d, "depthwise", 2) ? 0 : draw_width(d),
                             .strided = maybe(d, "strided", 2),
                             .unpadded = !maybe(d, "padded", 3)};
    draft_output(d, activate(d, convolve(d, x, spec)));
}

static void separable(draft* d) {
    const tn_tensor* x = picture_input(d);
    x = convolve(
        d, x, (conv_layer){.size = CHOOSE(d, "size", 3, 3, 5), .strided = maybe(d, "strided", 2)});
    draft_output(d,
                 activate(d, convolve(d, x, (conv_layer){.size = 1, .channels = draw_width(d)})));
}

static void inverted_residual(draft* d) {
    const tn_tensor* x = picture_input(d);
    const tn_tensor* y = convolve(d, x, (conv_layer){.size = 1, .channels = 3 * x->dims[3]});
    y = convolve(d, y, (conv_layer){.size = 3});
    y = convolve(d, y, (conv_layer){.size = 1, .channels = x->dims[3]});
    draft_output(d, activate(d, combine(d, TN_BINARY_ADD, y, x)));
}

static void squeeze_excite(draft* d) {
    const tn_tensor* x = picture_input(d);
    const tn_tensor* mean =
        tn_build_reduce(&d->builder, TN_REDUCE_MEAN, x, 1U << 1 | 1U << 2, true);
    mean = shaped(mean, SHAPE(x->dims[0], 1, 1, x->dims[3]));
    const tn_tensor* gate =
        apply_sigmoid(d, convolve(d, mean, (conv_layer){.size = 1, .channels = x->dims[3]}));
    draft_output(d, activate(d, combine(d, TN_BINARY_MUL, x, gate)));
}

static const tn_tensor* join(draft* d, const tn_tensor* a, const tn_tensor* b) {
    const tn_tensor* parts[] = {a, b};
    const shape dims = with_channels(a, a->dims[3] + b->dims[3]);
    return maybe_output(d, shaped(tn_build_concat(&d->builder, 2, parts, 3), dims));
}

static void conv_concat(draft* d) {
    const tn_tensor* x = picture_input(d);
    const tn_tensor* type = draft_type(d, SUMS);
    const tn_tensor* a =
        convolve(d, x, (conv_layer){.size = 1, .channels = draw_width(d), .type = type});
    const tn_tensor* b = convolve(
        d, x,
        (conv_layer){
            .size = 3, .channels = maybe(d, "depthwise", 2) ? 0 : draw_width(d), .type = type});
    draft_output(d,
                 activate(d, convolve(d, join(d, a, b), (conv_layer){.size = 1, .channels = 8})));
}

/// ShuffleNet's unit: one half goes through convolutions, the other past them.
static void split_conv(draft* d) {
    const tn_tensor* x = picture_input(d);
    const int64_t sizes[] = {choose_channels(d, "first half", 17, 1 << 7), draw_channels(d, 17)};
    x = convolve(d, x, (conv_layer){.size = 1, .channels = sizes[0] + sizes[1]});
    tn_tensor halves[] = {*x, *x};
    for (size_t i = 0; i < TN_COUNT(halves); i++) halves[i].dims[3] = sizes[i];
    tn_node node = NODE(TN_OP_SPLIT, TN_DESC(tn_axis_desc, .axis = 3), x);
    node.output_count = TN_COUNT(halves);
    node.outputs = (const tn_tensor*[]){&halves[0], &halves[1]};
    const tn_tensor* parts[TN_COUNT(halves)];
    d->builder.node(&d->builder, &node, parts);
    const conv_layer spec = {.size = CHOOSE(d, "size", 1, 3),
                             .channels = maybe(d, "depthwise", 2) ? 0 : draw_width(d),
                             .type = x};
    draft_output(d, activate(d, join(d, parts[0], convolve(d, parts[1], spec))));
}

/// Each step may read an earlier tensor again, which must not have been overwritten.
static void elementwise_chain(draft* d) {
    const shape dims = draw_shape(d, 1);
    choose_constancy(d);
    const tn_tensor* earlier = draft_input(d, dims, ACTIVATIONS);
    const tn_tensor* x = draft_input(d, dims, within(1));
    x = combine(d, TN_BINARY_ADD, x, earlier);
    for (int32_t steps = draw(d, 1, 4); steps > 0; steps--) {
        const tn_tensor* previous = x;
        switch (draw(d, 0, 3)) {
            case 0: x = activate(d, x); break;
            case 1: x = combine(d, TN_BINARY_MUL, x, row_of(d, x)); break;
            case 2: x = combine(d, TN_BINARY_ADD, x, row_of(d, x)); break;
            default: x = combine(d, PICK(d, TN_BINARY_SUB, TN_BINARY_MAX), x, earlier); break;
        }
        if (one_in(d, 2)) earlier = previous;
    }
    draft_output(d, activate(d, x));
}

/// For backends with little else: a sum that is used twice.
static void additions(draft* d) {
    const shape dims = draw_shape(d, 1);
    const tn_tensor* a = draft_input(d, dims, within(1));
    const tn_tensor* sum = combine(d, TN_BINARY_ADD, a, draft_input(d, dims, within(1)));
    const tn_tensor* more = combine(d, TN_BINARY_ADD, sum, a);
    const tn_node node =
        NODE(TN_OP_BINARY, TN_DESC(tn_binary_desc, .kind = TN_BINARY_ADD), more, sum);
    draft_finish(d, node, draft_result(d, SUMS));
}

static void add_mul_add(draft* d) {
    const shape dims = draw_shape(d, 1);
    const tn_tensor* x = draft_input(d, dims, ACTIVATIONS);
    x = combine(d, TN_BINARY_ADD, x, draft_input(d, dims, ACTIVATIONS));
    x = combine(d, TN_BINARY_MUL, x, row_of(d, x));
    x = combine(d, TN_BINARY_ADD, x, row_of(d, x));
    draft_output(d, tn_build_clamp(&d->builder, x, 0, INFINITY));
}

/// A reshape is a view of memory that its neighbours may want to write in place.
static void views(draft* d) {
    const tn_tensor* x = activate(d, picture_input(d));
    const shape flat = SHAPE(tn_dims_product(x, 0, 3), x->dims[3]);
    const tn_tensor* y = shaped(tn_build_reshape(&d->builder, x, flat.rank, flat.dims), flat);
    y = combine(d, TN_BINARY_MUL, y, row_of(d, y));
    y = shaped(tn_build_reshape(&d->builder, y, x->rank, x->dims), shape_of(x));
    draft_output(d, activate(d, combine(d, TN_BINARY_SUB, y, x)));
}

static const tn_tensor* tokens(draft* d) {
    const shape dims = d->edge == LARGE ? SHAPE(1, 67, 96)
                                        : SHAPE(choose_size(d, "batch", 1, 2, 1 << 4),
                                                choose_size(d, "tokens", 1, 9, 1 << 8),
                                                widen(d, "width", draw(d, 8, 40), 1 << 8));
    return draft_input(d, dims, within(2 * d->magnitude));
}

static const tn_tensor* row_mean(draft* d, const tn_tensor* x) {
    const tn_tensor* mean =
        tn_build_reduce(&d->builder, TN_REDUCE_MEAN, x, 1U << (x->rank - 1), true);
    return maybe_output(d, shaped(mean, with_channels(x, 1)));
}

static void layer_norm(draft* d) {
    const tn_tensor* x = tokens(d);
    const tn_tensor* centred = combine(d, TN_BINARY_SUB, x, row_mean(d, x));
    const tn_tensor* variance = row_mean(d, combine(d, TN_BINARY_MUL, centred, centred));
    const tn_tensor* deviation = tn_build_unary(&d->builder, TN_UNARY_SQRT,
                                                combine_scalar(d, TN_BINARY_ADD, variance, 0.01));
    const tn_tensor* y = combine(d, TN_BINARY_DIV, centred, deviation);
    y = combine(d, TN_BINARY_MUL, y, row_of(d, y));
    draft_output(d, tn_build_binary(&d->builder, TN_BINARY_ADD, y, row_of(d, y)));
}

/// In some cases the constant is not GELU's, and a matcher must notice.
static const tn_tensor* spelled_gelu(draft* d, const tn_tensor* x) {
    const double divisor = every(d, "near miss", 3, 2) ? 1.5 : M_SQRT2;
    const tn_tensor* y = combine_scalar(d, TN_BINARY_DIV, x, divisor);
    y = combine_scalar(d, TN_BINARY_ADD, tn_build_unary(&d->builder, TN_UNARY_ERF, y), 1);
    if (maybe(d, "halved last", 2))
        return combine_scalar(d, TN_BINARY_MUL, combine(d, TN_BINARY_MUL, x, y), 0.5);
    return combine(d, TN_BINARY_MUL, combine_scalar(d, TN_BINARY_MUL, x, 0.5), y);
}

static void gelu(draft* d) {
    if (choose_values(d, 1) == 0) d->magnitude = 60;
    draft_output(d, spelled_gelu(d, tokens(d)));
}

static void swish(draft* d) {
    const tn_tensor* x = picture_input(d);
    x = convolve(d, x, (conv_layer){.size = 1, .channels = draw_width(d)});
    const tn_tensor* gate = NULL;
    if (d->quantized || maybe(d, "sigmoid", 2)) {
        gate = apply_sigmoid(d, x);
    } else {
        gate = tn_build_clamp(&d->builder, combine_scalar(d, TN_BINARY_ADD, x, 3), 0, 6);
        gate = combine_scalar(d, TN_BINARY_DIV, gate, 6);
    }
    draft_output(d, combine(d, TN_BINARY_MUL, x, gate));
}

static const tn_tensor* project(draft* d, const tn_tensor* x, int64_t width) {
    const tn_tensor* weights = draft_weights(d, SHAPE(x->dims[2], width), 1, x->dims[2]);
    const tn_tensor* y =
        shaped(tn_build_matmul(&d->builder, x, weights, false), with_channels(x, width));
    maybe_output(d, y);
    return combine(d, TN_BINARY_ADD, y, row_of(d, y));
}

static void feed_forward(draft* d) {
    const tn_tensor* x = tokens(d);
    const tn_tensor* y = spelled_gelu(d, project(d, x, 2 * x->dims[2]));
    draft_output(d, tn_build_binary(&d->builder, TN_BINARY_ADD, project(d, y, x->dims[2]), x));
}

static void attention(draft* d) {
    tn_builder* builder = &d->builder;
    const int64_t length = d->edge == LARGE ? 77 : widen(d, "length", draw(d, 1, 19), 1 << 8);
    const shape dims =
        SHAPE(choose_size(d, "batch", 1, 2, 1 << 4), length, choose_size(d, "heads", 1, 3, 1 << 5),
              CHOOSE(d, "depth", 5, 8, 16, 32));
    const int32_t heads_first[] = {0, 2, 1, 3};
    const int32_t keys_last[] = {0, 2, 3, 1};
    const bool transposed = maybe(d, "transposed", 2);
    const tn_tensor* q =
        tn_build_transpose(builder, draft_input(d, dims, ACTIVATIONS), 4, heads_first);
    const tn_tensor* k = tn_build_transpose(builder, draft_input(d, dims, ACTIVATIONS), 4,
                                            transposed ? heads_first : keys_last);
    const tn_tensor* v =
        tn_build_transpose(builder, draft_input(d, dims, ACTIVATIONS), 4, heads_first);
    const double root = sqrt((double)dims.dims[3]);
    const tn_tensor* scores = tn_build_matmul(builder, q, k, transposed);
    scores = maybe(d, "divided", 2) ? combine_scalar(d, TN_BINARY_DIV, scores, root)
                                    : combine_scalar(d, TN_BINARY_MUL, scores, 1 / root);
    if (in_turn(d, "masked", 2)) {
        scores = combine(d, TN_BINARY_ADD, scores,
                         draft_input(d, SHAPE(dims.dims[0], 1, 1, length), ACTIVATIONS));
    }
    scores = map_elements(d, TN_OP_SOFTMAX, TN_DESC(tn_softmax_desc, .axis = 3, .beta = 1), scores);
    const tn_tensor* y = tn_build_matmul(builder, maybe_output(d, scores), v, false);
    draft_output(d, tn_build_transpose(builder, y, 4, heads_first));
}

#define TYPES (F32 | F16 | QU8 | QI8C)

const family graph_families[] = {
    {"graph", "conv_activation", conv_activation, 0, TYPES, 16, LARGE},
    {"graph", "conv_residual", conv_residual, 0, TYPES, 16, LARGE},
    {"graph", "conv_padded_residual", conv_padded_residual, 0, TYPES, 4, 0},
    {"graph", "pad_conv", pad_conv, 0, TYPES, 12, 0},
    {"graph", "separable", separable, 0, TYPES, 12, LARGE},
    {"graph", "inverted_residual", inverted_residual, 0, TYPES, 8, LARGE},
    {"graph", "squeeze_excite", squeeze_excite, 0, TYPES, 4, 0},
    {"graph", "conv_concat", conv_concat, 0, TYPES, 12, LARGE},
    {"graph", "split_conv", split_conv, 0, TYPES, 12, LARGE},
    {"graph", "swish", swish, 0, TYPES, 8, 0},
    {"graph", "elementwise_chain", elementwise_chain, 0, F32 | F16 | QU8 | QI8, 24, SHAPES},
    {"graph", "additions", additions, 0, F32 | F16 | QU8 | QI8, 4, LARGE},
    {"graph", "add_mul_add", add_mul_add, 0, F32 | F16 | QU8 | QI8, 8, LARGE},
    {"graph", "views", views, 0, F32 | F16 | QU8 | QI8, 8, 0},
    {"graph", "layer_norm", layer_norm, 0, F32 | F16, 8, LARGE},
    {"graph", "gelu", gelu, 0, F32 | F16, 8, LARGE},
    {"graph", "feed_forward", feed_forward, 0, F32 | F16, 8, LARGE},
    {"graph", "attention", attention, 0, F32 | F16, 16, LARGE},
    {0},
};
