/// Graphs that test what a backend assumes when it fuses nodes or shares their weights.
#include <math.h>
#include <tenon/kit/elements.h>

#include "copies.h"
#include "graph_parts.h"

/// The nodes that others are fused into, which are the families' kinds. Each keeps the shape.
typedef enum producer {
    POINTWISE_CONV,
    DENSE_CONV,
    DEPTHWISE_CONV,
    FULLY_CONNECTED,
    MATMUL,
    SCALING,
    ADDITION,
    POOLING,
} producer;

static conv_layer layer_of(producer kind, const tn_tensor* x) {
    return (conv_layer){.size = kind == POINTWISE_CONV ? 1 : 3,
                        .channels = kind == DEPTHWISE_CONV ? 0 : x->dims[3]};
}

/// NULL for a node without any.
static tn_tensor* weights_of(draft* d, producer kind, const tn_tensor* x) {
    const int64_t channels = tn_tensor_channels(x);
    if (kind <= DEPTHWISE_CONV) return conv_weights(d, x, layer_of(kind, x));
    if (kind <= MATMUL)
        return draft_weights(d, SHAPE(channels, channels), kind == MATMUL, channels);
    return kind == POOLING ? NULL : (tn_tensor*)row_of(d, x);
}

static const tn_tensor* finish_node(draft* d, tn_node node, const tn_tensor* x) {
    return shaped(draft_apply(d, draw_clamp(d, node), draft_result(d, SUMS)), shape_of(x));
}

static const tn_tensor* binary(draft* d, int32_t kind, const tn_tensor* a, const tn_tensor* b,
                               const tn_tensor* like) {
    const tn_binary_desc* desc = TN_DESC(tn_binary_desc, .kind = kind);
    return shaped(draft_apply(d, NODE(TN_OP_BINARY, desc, a, b), draft_result(d, SUMS)),
                  shape_of(like));
}

static const tn_tensor* produce(draft* d, producer kind, const tn_tensor* x,
                                const tn_tensor* weights) {
    if (kind <= DEPTHWISE_CONV) {
        conv_layer spec = layer_of(kind, x);
        spec.weights = weights;
        return convolve(d, x, spec);
    }
    if (kind == FULLY_CONNECTED) {
        const tn_tensor* bias = draft_bias(d, x, weights, tn_tensor_channels(x));
        return finish_node(d, NODE(TN_OP_FULLY_CONNECTED, NULL, x, weights, bias), x);
    }
    if (kind == MATMUL) {
        const tn_matmul_desc* desc = TN_DESC(tn_matmul_desc, .transpose_b = 0);
        return finish_node(d, NODE(TN_OP_MATMUL, desc, x, weights), x);
    }
    if (kind == POOLING) {
        const tn_pool_desc* desc =
            TN_DESC(tn_pool_desc, .kind = CHOOSE(d, "pool", TN_POOL_MAX, TN_POOL_AVERAGE),
                    .window = {3, 3, 1}, .strides = {1, 1, 1}, .dilations = {1, 1, 1},
                    .pad_before = {1, 1}, .pad_after = {1, 1});
        return draft_apply(d, draw_clamp(d, NODE(TN_OP_POOL2D, desc, x)), NULL);
    }
    const tn_binary_desc* desc =
        TN_DESC(tn_binary_desc, .kind = kind == SCALING ? TN_BINARY_MUL : TN_BINARY_ADD);
    return finish_node(d, NODE(TN_OP_BINARY, desc, x, weights), x);
}

/// What the node after `made` combines it with.
static const tn_tensor* choose_partner(draft* d, const tn_tensor* made, const tn_tensor* x) {
    enum { ITSELF, RESIDUAL, OTHER_INPUT, ROW, NUMBER, COLUMN, FORMS };
    const uint32_t form = choose(d, "partner", FORMS);
    if (form == ITSELF || form == RESIDUAL) return form == ITSELF ? made : x;
    if (form == OTHER_INPUT) return draft_input(d, shape_of(x), ACTIVATIONS);
    if (form == ROW) return row_of(d, x);
    const shape dims = form == NUMBER ? SCALAR_SHAPE : with_channels(x, 1);
    return draft_parameter(d, draft_values(d, draft_type(d, within(1)), dims, within(1)));
}

/// A node, a binary node and an activation. A result between them may be needed elsewhere too.
static void epilogue(draft* d) {
    enum { NOWHERE, FIRST_OUTPUT, SECOND_OUTPUT, FIRST_READ, SECOND_READ };
    // A product multiplies the errors of its factors. With large values, activations saturate.
    d->condition = 4;
    if (choose_values(d, 1) == 0) {
        d->magnitude = draft_is_half(d) ? 16 : 64;
        d->condition = d->quantized ? 4 : 50;
    }
    const tn_tensor* x = picture_input(d);
    const tn_tensor* weights = weights_of(d, d->kind, x);
    const tn_tensor* first = produce(d, d->kind, x, weights);
    const tn_tensor* partner = choose_partner(d, first, x);
    const int32_t kind =
        CHOOSE(d, "operation", TN_BINARY_ADD, TN_BINARY_ADD, TN_BINARY_MUL, TN_BINARY_SUB);
    const bool swapped = maybe(d, "swapped", 2);
    const tn_tensor* second =
        binary(d, kind, swapped ? partner : first, swapped ? first : partner, x);
    const uint32_t tail = choose(d, "activation", 4);
    const tn_tensor* y = tail == 3   ? second
                         : tail == 2 ? activate(d, second)
                                     : activate_with(d, second, tail);
    const int32_t escape = CHOOSE(d, "also needed", NOWHERE, NOWHERE, FIRST_OUTPUT, SECOND_OUTPUT,
                                  FIRST_READ, SECOND_READ);
    if (escape >= FIRST_READ)
        y = binary(d, TN_BINARY_SUB, y, escape == FIRST_READ ? first : second, x);
    if (escape == FIRST_OUTPUT || escape == SECOND_OUTPUT)
        draft_output(d, escape == FIRST_OUTPUT ? first : second);
    draft_output(d, y);
}

/// A node and an activation, with the result between them needed elsewhere in some cases.
static void activated(draft* d) {
    enum { NOWHERE, OUTPUT, READ_BEFORE, READ_AFTER, PLACES };
    if (choose_values(d, 1) == 0) d->magnitude = draft_is_half(d) ? 16 : 64;
    const tn_tensor* x = picture_input(d);
    const tn_tensor* weights = weights_of(d, d->kind, x);
    const tn_tensor* made = produce(d, d->kind, x, weights);
    const uint32_t place = d->series == PAIRS ? choose(d, "also needed", PLACES) : NOWHERE;
    if (place == OUTPUT) draft_output(d, made);
    if (place == READ_BEFORE) draft_output(d, binary(d, TN_BINARY_SUB, x, made, x));
    const tn_tensor* y = activate_with(d, made, choose(d, "activation", ACTIVATION_COUNT));
    draft_output(d, place == READ_AFTER ? binary(d, TN_BINARY_SUB, y, made, x) : y);
}

enum { RESIDUAL_FORMS = 4 };

/// A node's result meets the node's own input, which nothing reads afterwards. A fused kernel may
/// write over a residual, but not over this one.
static void own_residual(draft* d) {
    const uint32_t form = d->test->number / WAY_COUNT;
    d->condition = 4;
    const tn_tensor* x = picture_input(d);
    const tn_tensor* weights = weights_of(d, d->kind, x);
    const tn_tensor* made = produce(d, d->kind, x, weights);
    const int32_t kind = AMONG(form, TN_BINARY_ADD, TN_BINARY_ADD, TN_BINARY_MUL, TN_BINARY_SUB);
    const tn_tensor* y = binary(d, kind, form % 2 ? x : made, form % 2 ? made : x, x);
    draft_output(d, one_in(d, 3) ? activate_with(d, y, 0) : y);
}

/// Moves an element far, but not out of its tensor's range.
static void change_element(draft* d, tn_tensor* x, int64_t index) {
    if (tn_dtype_is_float(x->dtype)) {
        const double value = tn_get_float(x->dtype, x->data, (size_t)index);
        draft_set(d, x, index, value > 0 ? value - 0.5 : value + 0.5);
    } else {
        ((uint8_t*)x->data)[index] ^= 0x80;
    }
}

/// Weights of the same shape as `first`, which a cache must tell from those, or may share.
static const tn_tensor* choose_sibling(draft* d, const tn_tensor* x, tn_tensor* first) {
    enum { UNRELATED, OTHER_END, OTHER_MIDDLE, OTHER_SCALE, SAME_TENSOR, RELATIONS };
    const uint32_t relation = choose(d, "relation", RELATIONS);
    if (relation == UNRELATED) return weights_of(d, d->kind, x);
    if (relation == SAME_TENSOR) return first;
    tn_tensor* copy = draft_tensor(d, first, shape_of(first));
    memcpy((void*)copy->data, first->data, tn_tensor_bytes(first));
    const int64_t count = tn_tensor_count(copy);
    if (relation != OTHER_SCALE) {
        change_element(d, copy,
                       relation == OTHER_END ? count - 1 : draw(d, count / 3, 2 * count / 3));
    } else if (first->channel_scales) {
        const tn_tensor* type = draft_quantized(d, first->dtype, first->channel_scales[0], 0);
        copy->channel_scales =
            draft_per_channel(d, type, shape_of(first), first->channel_axis)->channel_scales;
    } else if (tn_is_quantized(first)) {
        copy->scale *= 0.75F;
    }
    return draft_parameter(d, copy);
}

/// Three nodes alike, side by side or one after another.
static void siblings(draft* d) {
    const bool chained = maybe(d, "chained", 2);
    d->condition = 2;
    const tn_tensor* x = picture_input(d);
    tn_tensor* first = weights_of(d, d->kind, x);
    const tn_tensor* y = produce(d, d->kind, x, first);
    for (int i = 0; i < 2; i++) {
        if (!chained) draft_output(d, y);
        const tn_tensor* weights = choose_sibling(d, x, first);
        y = produce(d, d->kind, chained ? y : x, weights);
    }
    draft_output(d, y);
}

/// One convolution's weights under another geometry, where they may be packed for another
/// algorithm.
static void shared_filter(draft* d) {
    const tn_tensor* x = picture_input(d);
    conv_layer spec = layer_of(CHOOSE(d, "layer", POINTWISE_CONV, DENSE_CONV, DEPTHWISE_CONV), x);
    spec.weights = conv_weights(d, x, spec);
    spec.strided = maybe(d, "strided first", 2);
    draft_output(d, convolve(d, x, spec));
    spec.strided = !spec.strided;
    spec.unpadded = maybe(d, "unpadded", 2);
    const tn_tensor* other = draft_input(d, shape_of(x), (interval){-1, 2});
    draft_output(d, convolve(d, other, spec));
}

/// A language model's table is also its last layer's weights, and here is used both ways round.
static void tied_weights(draft* d) {
    const int64_t width = choose_channels(d, "width", 33, 1 << 8);
    const bool square = maybe(d, "square", 2);
    const int64_t rows = square ? width : width + draw(d, 1, 40);
    const interval range = within(sqrt(3.0 / (double)width));
    const tn_tensor* table =
        draft_parameter(d, draft_values(d, draft_type(d, range), SHAPE(rows, width), range));
    const int64_t count = choose_size(d, "tokens", 1, 9, 1 << 8);
    const tn_tensor* indices =
        draft_feed(d, draft_integers(d, draft_plain(d, TN_I32), SHAPE(count), 0, rows - 1));
    const tn_gather_desc* lookup = TN_DESC(tn_gather_desc, .axis = 0);
    const tn_tensor* found = shaped(
        draft_apply(d, NODE(TN_OP_GATHER, lookup, table, indices), NULL), SHAPE(count, width));
    const tn_tensor* offset = draft_input(d, SHAPE(count, width), ACTIVATIONS);
    const tn_tensor* x = binary(d, TN_BINARY_ADD, found, offset, offset);
    const tn_matmul_desc* transposed = TN_DESC(tn_matmul_desc, .transpose_b = 1);
    const tn_node last = maybe(d, "fully connected", 2)
                             ? NODE(TN_OP_FULLY_CONNECTED, NULL, x, table)
                             : NODE(TN_OP_MATMUL, transposed, x, table);
    draft_finish(d, last, draft_result(d, SUMS));
    const tn_tensor* weighting =
        draft_input(d, SHAPE(count, rows), within(sqrt((double)width / (double)rows)));
    const tn_matmul_desc* plain = TN_DESC(tn_matmul_desc, .transpose_b = 0);
    draft_finish(d, NODE(TN_OP_MATMUL, plain, weighting, table), draft_result(d, SUMS));
}

/// One tensor as both operands of a node.
static void self_product(draft* d) {
    const int64_t size = choose_channels(d, "size", 33, 1 << 7);
    const tn_tensor* x = draft_input(d, SHAPE(size, size), within(sqrt(3 / sqrt((double)size))));
    if (maybe(d, "computed", 2)) x = activate_with(d, x, 1);
    const tn_matmul_desc* desc = TN_DESC(tn_matmul_desc, .transpose_a = maybe(d, "transpose a", 2),
                                         .transpose_b = maybe(d, "transpose b", 2));
    const tn_tensor* y =
        shaped(draft_apply(d, NODE(TN_OP_MATMUL, desc, x, x), draft_result(d, SUMS)), shape_of(x));
    draft_output(d, binary(d, TN_BINARY_ADD, y, x, x));
}

#define TYPES (F32 | F16 | QU8 | QI8C)
#define PER_TENSOR (F32 | F16 | QU8 | QI8)
#define FUSED(name, kind, types)                              \
    {"graph",                                                 \
     name "_inner_residual",                                  \
     own_residual,                                            \
     kind,                                                    \
     types,                                                   \
     RESIDUAL_FORMS * WAY_COUNT,                              \
     NO_SERIES | IN_FULL | INNER,                             \
     LEVEL_STANDARD},                                         \
        {"graph", name "_epilogue", epilogue, kind, types}, { \
        "graph", name "_activated", activated, kind, types    \
    }
#define SIBLINGS(name, kind, types) \
    { "graph", name "_siblings", siblings, kind, types }

const family fusion_families[] = {
    FUSED("pointwise", POINTWISE_CONV, TYPES),
    FUSED("dense", DENSE_CONV, TYPES),
    FUSED("depthwise", DEPTHWISE_CONV, TYPES),
    FUSED("fully_connected", FULLY_CONNECTED, TYPES),
    FUSED("matmul", MATMUL, PER_TENSOR),
    FUSED("scaling", SCALING, PER_TENSOR),
    FUSED("addition", ADDITION, PER_TENSOR),
    FUSED("pooling", POOLING, F32),
    SIBLINGS("pointwise", POINTWISE_CONV, TYPES),
    SIBLINGS("dense", DENSE_CONV, TYPES),
    SIBLINGS("depthwise", DEPTHWISE_CONV, TYPES),
    SIBLINGS("fully_connected", FULLY_CONNECTED, TYPES),
    SIBLINGS("matmul", MATMUL, PER_TENSOR),
    SIBLINGS("scaling", SCALING, PER_TENSOR),
    {"graph", "shared_filter", shared_filter, 0, TYPES},
    {"graph", "tied_weights", tied_weights, 0, PER_TENSOR},
    {"graph", "self_product", self_product, 0, PER_TENSOR},
    {0},
};
