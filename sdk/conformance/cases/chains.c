/// Short chains of nodes, in which each kind follows each other. Whatever a backend folds into a
/// neighbour, it meets here with attributes that allow that and with some that do not.
#include <math.h>

#include "graph_parts.h"

/// The families' ranges rely on this order.
typedef enum link_kind {
    PAD_ZEROS,
    PAD_VALUE,
    PAD_MIRROR,
    PAD_ANY_AXIS,
    MAX_POOL,
    AVERAGE_POOL,
    DEPTHWISE,
    DENSE,
    POINTWISE_CONV,
    TRANSPOSED,
    FULLY_CONNECTED,
    MATMUL,
    SCALE,
    SHIFT,
    BATCH_NORM,
    RESIDUAL,
    CLAMP,
    ACTIVATION,
    CONVERSION,
    TRANSPOSE,
    RESHAPE,
    SLICE,
    CONCAT,
    RESIZE,
    REDUCE,
    SOFTMAX,
    LINK_KINDS,
} link_kind;

/// Every tensor along it has rank 4.
typedef struct chain {
    draft* d;
    const tn_tensor* x;
    const tn_tensor* previous;  ///< What the last link took.
    bool is_exact;              ///< So far, every backend has the same bits.
} chain;

static tn_node sometimes_clamped(draft* d, tn_node node, int32_t chances) {
    static const interval bounds[] = {{0, INFINITY}, {0, INFINITY}, {0, 6},       {-INFINITY, 0.75},
                                      {-1, 1},       {0.25, 1.5},   {-1.5, -0.25}};
    if (!one_in(d, chances)) return node;
    const interval range = bounds[draw(d, 0, TN_COUNT(bounds) - 1)];
    node.has_clamp = 1;
    node.clamp_min = (float)range.low;
    node.clamp_max = (float)range.high;
    return node;
}

/// A node whose result has a quantization of its own.
static const tn_tensor* compute(draft* d, tn_node node, shape dims) {
    const tn_tensor* type = draft_result(d, SUMS);
    return shaped(draft_apply(d, sometimes_clamped(d, node, 4), type), dims);
}

static const tn_tensor* keep_type(draft* d, tn_node node, shape dims) {
    return shaped(draft_apply(d, node, NULL), dims);
}

static const tn_tensor* pad(draft* d, const tn_tensor* x, link_kind kind) {
    tn_pad_desc* desc = TN_DESC(tn_pad_desc, .mode = TN_PAD_CONSTANT);
    if (kind == PAD_MIRROR) desc->mode = PICK(d, TN_PAD_REFLECT, TN_PAD_SYMMETRIC, TN_PAD_EDGE);
    const bool even = one_in(d, 2);
    const int32_t further = kind == PAD_ANY_AXIS ? PICK(d, 0, 3, 3) : 1;
    shape dims = shape_of(x);
    for (int32_t axis = 0; axis < 4; axis++) {
        if (axis != 1 && axis != 2 && axis != further) continue;
        desc->before[axis] = even ? 1 : draw(d, 0, 2);
        desc->after[axis] = even ? 1 : draw(d, 0, 2);
        dims.dims[axis] += desc->before[axis] + desc->after[axis];
    }
    const tn_tensor* value = NULL;
    if (kind == PAD_VALUE) {
        const double real = PICK(d, -3, -1, 0, 1);
        value = draft_parameter(d, draft_values(d, x, SCALAR_SHAPE, (interval){real, real}));
    }
    return keep_type(d, NODE(TN_OP_PAD, desc, x, value), dims);
}

/// A square window that fits `dims`, which become the result's.
static tn_conv_desc slide(draft* d, int32_t size, shape* dims) {
    const int32_t stride = PICK(d, 1, 1, 2);
    const bool padded = one_in(d, 2);
    tn_conv_desc desc = {sizeof desc, 1, {stride, stride, 1}, {1, 1, 1}};
    for (int axis = 0; axis < 2; axis++) {
        int64_t* length = &dims->dims[axis + 1];
        const int32_t padding = padded || *length < size ? size / 2 : 0;
        desc.pad_before[axis] = desc.pad_after[axis] = padding;
        *length = (*length + 2 * (int64_t)padding - size) / stride + 1;
    }
    return desc;
}

static const tn_tensor* pool(draft* d, const tn_tensor* x, int32_t kind) {
    const int32_t size = PICK(d, 2, 3, 3);
    shape dims = shape_of(x);
    const tn_conv_desc place = slide(d, size, &dims);
    tn_pool_desc* desc =
        TN_DESC(tn_pool_desc, .kind = kind, .window = {size, size, 1}, .dilations = {1, 1, 1},
                .count_padding = kind != TN_POOL_MAX && one_in(d, 2));
    memcpy(desc->strides, place.strides, sizeof desc->strides);
    memcpy(desc->pad_before, place.pad_before, sizeof desc->pad_before);
    memcpy(desc->pad_after, place.pad_after, sizeof desc->pad_after);
    return keep_type(d, sometimes_clamped(d, NODE(TN_OP_POOL2D, desc, x), 6), dims);
}

static const tn_tensor* convolution(draft* d, const tn_tensor* x, link_kind kind) {
    const int64_t channels = kind == DEPTHWISE || one_in(d, 2) ? x->dims[3] : draw_channels(d, 9);
    const conv_layer spec = {kind == POINTWISE_CONV ? 1 : 3, kind == DEPTHWISE ? 0 : channels};
    shape dims = with_channels(x, channels);
    tn_conv_desc desc = {sizeof desc, 1, {1, 2, 1}, {1, 1, 1}, {1, 1}, {1, 0}};
    if (kind == TRANSPOSED) {
        dims.dims[2] *= 2;
    } else {
        desc = slide(d, spec.size, &dims);
    }
    const tn_tensor* weights = conv_weights(d, x, spec);
    const tn_tensor* bias = draft_bias(d, x, weights, channels);
    const tn_op op = kind == DEPTHWISE    ? TN_OP_DEPTHWISE_CONV2D
                     : kind == TRANSPOSED ? TN_OP_TRANSPOSE_CONV2D
                                          : TN_OP_CONV2D;
    return compute(d, NODE(op, &desc, x, weights, bias), dims);
}

static const tn_tensor* fully_connected(draft* d, const tn_tensor* x) {
    const int64_t channels = one_in(d, 2) ? x->dims[3] : draw_channels(d, 9);
    const tn_tensor* weights = draft_weights(d, SHAPE(channels, x->dims[3]), 0, x->dims[3]);
    const tn_tensor* bias = draft_bias(d, x, weights, channels);
    return compute(d, NODE(TN_OP_FULLY_CONNECTED, NULL, x, weights, bias),
                   with_channels(x, channels));
}

/// x is either operand, and either may be transposed.
static const tn_tensor* matmul(draft* d, const tn_tensor* x) {
    tn_matmul_desc* desc = TN_DESC(tn_matmul_desc, .transpose_a = one_in(d, 3));
    desc->transpose_b = one_in(d, 3);
    const bool is_right = one_in(d, 3);
    const int summed = (is_right ? !desc->transpose_b : desc->transpose_a) ? 2 : 3;
    const int64_t depth = x->dims[summed];
    shape dims = shape_of(x);
    dims.dims[is_right ? 3 : 2] = x->dims[5 - summed];
    dims.dims[is_right ? 2 : 3] = depth;
    if (!is_right) {
        const tn_tensor* b = draft_weights(d, SHAPE(depth, depth), !desc->transpose_b, depth);
        return compute(d, NODE(TN_OP_MATMUL, desc, x, b), dims);
    }
    const tn_tensor* a = draft_input(d, SHAPE(depth, depth), within(sqrt(3.0 / (double)depth)));
    return compute(d, NODE(TN_OP_MATMUL, desc, a, x), dims);
}

/// One number, one for each channel, or one for each index of another axis.
static shape draw_coefficient_shape(draft* d, const tn_tensor* x) {
    const int32_t axis = PICK(d, -1, -1, 3, 3, 3, 2, 1, 0);
    if (axis < 0) return SCALAR_SHAPE;
    shape dims = SHAPE(1, 1, 1, 1);
    dims.dims[axis] = x->dims[axis];
    return axis == 3 && one_in(d, 2) ? SHAPE(x->dims[3]) : dims;
}

static const tn_tensor* binary(draft* d, int32_t kind, const tn_tensor* x, const tn_tensor* other) {
    const bool swapped = kind != TN_BINARY_DIV && one_in(d, 3);
    const tn_binary_desc* desc = TN_DESC(tn_binary_desc, .kind = kind);
    return compute(d, NODE(TN_OP_BINARY, desc, swapped ? other : x, swapped ? x : other),
                   shape_of(x));
}

static const tn_tensor* affine(draft* d, const tn_tensor* x, int32_t kind) {
    interval range = within(1.25);
    if (kind == TN_BINARY_DIV || one_in(d, 2))
        range = one_in(d, 2) ? (interval){0.75, 1.5} : (interval){-1.5, -0.75};
    const shape dims = draw_coefficient_shape(d, x);
    const tn_tensor* type = draft_type(d, range);
    return binary(d, kind, x, draft_parameter(d, draft_values(d, type, dims, range)));
}

static const tn_tensor* residual(const chain* self) {
    draft* d = self->d;
    const tn_tensor* x = self->x;
    const tn_tensor* other = self->previous;
    if (memcmp(other->dims, x->dims, 4 * sizeof *x->dims) != 0 || one_in(d, 2)) {
        const shape dims = one_in(d, 3) ? shape_of(x) : draw_broadcast(d, shape_of(x));
        other = draft_input(d, dims, within(1));
    }
    const int32_t kind = PICK(d, TN_BINARY_ADD, TN_BINARY_ADD, TN_BINARY_SUB, TN_BINARY_MAX);
    return binary(d, kind, x, other);
}

static const tn_tensor* batch_norm(draft* d, const tn_tensor* x) {
    static const interval ranges[] = {{-1, 1}, {0.75, 2}, {-1.25, 1.25}, {-1, 1}};
    const tn_norm_desc* desc =
        TN_DESC(tn_norm_desc, .axis = PICK(d, 3, 3, 3, 2, 1), .epsilon = 0.125F);
    const tn_tensor* type = draft_plain(d, d->quantized ? TN_F32 : d->dtype);
    const tn_tensor* inputs[5] = {x};
    for (size_t i = 0; i < TN_COUNT(ranges); i++)
        inputs[i + 1] = draft_values(d, type, SHAPE(x->dims[desc->axis]), ranges[i]);
    return compute(d, tn_node_of(TN_OP_BATCH_NORM, desc, 5, inputs), shape_of(x));
}

/// There and back through a coarser type, which loses something.
static const tn_tensor* conversion(const chain* self) {
    draft* d = self->d;
    const tn_tensor* x = self->x;
    const shape dims = shape_of(x);
    const interval range = within(PICK(d, 1, 3, 12));
    const bool other_way = one_in(d, 2);
    if (d->quantized && other_way) {
        x = shaped(draft_apply(d, NODE(TN_OP_RESCALE, NULL, x), draft_type(d, range)), dims);
        return compute(d, NODE(TN_OP_RESCALE, NULL, x), dims);
    }
    if (d->quantized) {
        x = shaped(draft_apply(d, NODE(TN_OP_DEQUANTIZE, NULL, x), draft_plain(d, TN_F32)), dims);
        return shaped(draft_apply(d, NODE(TN_OP_QUANTIZE, NULL, x), draft_type(d, range)), dims);
    }
    // Rounding would turn an error that is allowed into a whole step.
    if (!self->is_exact)
        return map_elements(d, TN_OP_UNARY, TN_DESC(tn_unary_desc, .kind = TN_UNARY_NEG), x);
    const tn_tensor* coarse =
        other_way ? draft_plain(d, PICK(d, TN_BF16, TN_I32, d->dtype == TN_F16 ? TN_I8 : TN_F16))
                  : draft_covering(d, TN_I8, range);
    x = shaped(draft_apply(d, NODE(other_way ? TN_OP_CAST : TN_OP_QUANTIZE, NULL, x), coarse),
               dims);
    const tn_node back = NODE(other_way ? TN_OP_CAST : TN_OP_DEQUANTIZE, NULL, x);
    return shaped(draft_apply(d, back, draft_plain(d, d->dtype)), dims);
}

static const tn_tensor* transpose(draft* d, const tn_tensor* x) {
    static const int32_t orders[][4] = {{0, 1, 3, 2}, {0, 1, 3, 2}, {0, 2, 1, 3}, {0, 3, 1, 2},
                                        {0, 2, 3, 1}, {1, 0, 3, 2}, {0, 3, 2, 1}};
    const int32_t* order = orders[draw(d, 0, TN_COUNT(orders) - 1)];
    shape dims = shape_of(x);
    for (int axis = 0; axis < 4; axis++) dims.dims[axis] = x->dims[order[axis]];
    return shaped(tn_build_transpose(&d->builder, x, 4, order), dims);
}

static const tn_tensor* reshape(draft* d, const tn_tensor* x) {
    const int32_t axis = draw(d, 1, 2);
    shape dims = shape_of(x);
    dims.dims[axis] = x->dims[axis + 1];
    dims.dims[axis + 1] = x->dims[axis];
    return keep_type(d, NODE(TN_OP_RESHAPE, &dims, x), dims);
}

static const tn_tensor* slice(draft* d, const tn_tensor* x) {
    tn_slice_desc* desc = TN_DESC(tn_slice_desc, .step = {1, 1, 1, 1});
    const int32_t axis = draw(d, 1, 3);
    const int64_t last = x->dims[axis] - 1;
    const int64_t step = desc->step[axis] = PICK(d, 1, 1, 2, -1);
    const int64_t cut = last > 0 && one_in(d, 2);
    shape dims = shape_of(x);
    desc->begin[axis] = step < 0 ? last - cut : cut;
    dims.dims[axis] = step == 1 && last ? last : (last - cut) / (step < 0 ? 1 : step) + 1;
    memcpy(desc->size, dims.dims, sizeof desc->size);
    return keep_type(d, NODE(TN_OP_SLICE, desc, x), dims);
}

static const tn_tensor* concat(draft* d, const tn_tensor* x) {
    const int32_t axis = PICK(d, 3, 3, 2, 1, 0);
    shape dims = shape_of(x);
    dims.dims[axis] = draw(d, 1, 3);
    const tn_tensor* parts[] = {x, x};
    const int32_t other = draw(d, 0, 1);
    parts[other] = draft_input_of(d, x, dims, ACTIVATIONS);
    dims.dims[axis] += x->dims[axis];
    return shaped(tn_build_concat(&d->builder, 2, parts, axis), dims);
}

static const tn_tensor* resize(draft* d, const tn_tensor* x) {
    tn_resize_desc* desc = TN_DESC(tn_resize_desc, .coordinates = draw(d, 0, 2));
    desc->kind = PICK(d, TN_RESIZE_NEAREST, TN_RESIZE_BILINEAR);
    shape dims = shape_of(x);
    for (int axis = 0; axis < 2; axis++) desc->size[axis] = (int32_t)(dims.dims[axis + 1] *= 2);
    return keep_type(d, NODE(TN_OP_RESIZE, desc, x), dims);
}

static const tn_tensor* reduce(draft* d, const tn_tensor* x) {
    tn_reduce_desc* desc = TN_DESC(tn_reduce_desc, .axes = PICK(d, 6, 6, 8, 2), .keep_dims = 1);
    desc->kind = PICK(d, TN_REDUCE_MEAN, TN_REDUCE_MEAN, TN_REDUCE_MAX);
    shape dims = shape_of(x);
    for (int axis = 0; axis < 4; axis++)
        dims.dims[axis] = desc->axes >> axis & 1 ? 1 : x->dims[axis];
    return keep_type(d, NODE(TN_OP_REDUCE, desc, x), dims);
}

static const tn_tensor* apply_link(const chain* self, link_kind kind) {
    draft* d = self->d;
    const tn_tensor* x = self->x;
    if (kind <= PAD_ANY_AXIS) return pad(d, x, kind);
    if (kind <= AVERAGE_POOL) return pool(d, x, kind == MAX_POOL ? TN_POOL_MAX : TN_POOL_AVERAGE);
    if (kind <= TRANSPOSED) return convolution(d, x, kind);
    switch (kind) {
        case FULLY_CONNECTED: return fully_connected(d, x);
        case MATMUL: return matmul(d, x);
        case SCALE: return affine(d, x, PICK(d, TN_BINARY_MUL, TN_BINARY_MUL, TN_BINARY_DIV));
        case SHIFT: return affine(d, x, PICK(d, TN_BINARY_ADD, TN_BINARY_SUB));
        case BATCH_NORM: return batch_norm(d, x);
        case RESIDUAL: return residual(self);
        case CLAMP:
            return draft_apply(d, sometimes_clamped(d, NODE(TN_OP_CLAMP, NULL, x), 1), NULL);
        case ACTIVATION: return activate_with(d, x, (uint32_t)draw(d, 2, ACTIVATION_COUNT - 1));
        case CONVERSION: return conversion(self);
        case TRANSPOSE: return transpose(d, x);
        case RESHAPE: return reshape(d, x);
        case SLICE: return slice(d, x);
        case CONCAT: return concat(d, x);
        case RESIZE: return resize(d, x);
        case REDUCE: return reduce(d, x);
        default:
            return map_elements(d, TN_OP_SOFTMAX,
                                TN_DESC(tn_softmax_desc, .axis = PICK(d, 3, 3, 1), .beta = 1), x);
    }
}

static void extend(chain* self, link_kind kind) {
    const tn_tensor* y = apply_link(self, kind);
    self->previous = self->x;
    self->x = y;
    self->is_exact &= kind <= MAX_POOL || kind == CLAMP || (kind >= TRANSPOSE && kind <= CONCAT);
}

/// A family's kind holds the first and last kind of link, for each of the two places.
#define LINKS(first, last) ((first) | (last) << 8)
#define LINK_COUNT(links) (((links) >> 8 & 0xFF) - ((links)&0xFF) + 1)

static void linked(draft* d) {
    const int32_t seconds = d->kind >> 16;
    const int32_t number = (int32_t)d->test->number;
    const int32_t repeats =
        (int32_t)d->test->family->count / (LINK_COUNT(d->kind) * LINK_COUNT(seconds));
    const int32_t pair = number / repeats;
    // Products, softmax and scales above 1 magnify the errors before them.
    d->condition = 4;
    d->constant_weights = !one_in(d, 8);
    // Where sizes are equal, a coefficient for another axis looks like one for the channels.
    const int32_t side = PICK(d, 4, 5, 8);
    shape dims = SHAPE(PICK(d, 1, 1, 2), side, side, side);
    if (one_in(d, 2)) {
        dims.dims[1] = draw(d, 3, 6);
        dims.dims[3] = draw_channels(d, 17);
    }
    const tn_tensor* x = draft_input(d, dims, ACTIVATIONS);
    chain self = {d, x, x, true};
    const bool is_longer = number % repeats > 0;
    if (is_longer && one_in(d, 3)) extend(&self, (link_kind)draw(d, 0, LINK_KINDS - 1));
    extend(&self, (link_kind)((d->kind & 0xFF) + pair / LINK_COUNT(seconds)));
    if (is_longer && one_in(d, 6)) draft_output(d, self.x);
    extend(&self, (link_kind)((seconds & 0xFF) + pair % LINK_COUNT(seconds)));
    if (is_longer && one_in(d, 2)) extend(&self, (link_kind)draw(d, MAX_POOL, TRANSPOSE));
    draft_output(d, self.x);
}

#define CHAINS_WITH(edges, name, firsts, seconds, types, repeats)                                \
    {                                                                                            \
        "graph", name, linked, (firsts) | (seconds) << 16, types,                                \
            LINK_COUNT(firsts) * LINK_COUNT(seconds) * (repeats), NO_SERIES | IN_FULL | (edges), \
            LEVEL_STANDARD                                                                       \
    }
#define CHAINS(...) CHAINS_WITH(0, __VA_ARGS__)
#define ANY LINKS(0, LINK_KINDS - 1)
#define PRODUCTS LINKS(DEPTHWISE, MATMUL)
#define ARITHMETIC LINKS(SCALE, CLAMP)
#define TYPES (F32 | QU8 | QI8C)

const family chain_families[] = {
    CHAINS("chain", ANY, ANY, F32 | QI8C, 3),
    CHAINS("pair", ANY, ANY, F16 | QU8, 1),
    CHAINS_WITH(INNER, "inner_pair", ANY, ANY, F32 | QI8C, 1),
    CHAINS("pad_chain", LINKS(PAD_ZEROS, PAD_ANY_AXIS), LINKS(MAX_POOL, POINTWISE_CONV), TYPES, 9),
    CHAINS("product_chain", PRODUCTS, ARITHMETIC, F32 | QI8C, 15),
    CHAINS("scaled_chain", LINKS(SCALE, BATCH_NORM), LINKS(MAX_POOL, MATMUL), F32, 9),
    CHAINS("arithmetic_chain", ARITHMETIC, ARITHMETIC, F32 | QI8, 11),
    CHAINS("clamp_chain", LINKS(CLAMP, CLAMP), LINKS(CLAMP, CONVERSION), TYPES, 23),
    CHAINS("transpose_chain", LINKS(TRANSPOSE, TRANSPOSE), LINKS(MATMUL, TRANSPOSE), F32 | QI8, 23),
    {0},
};
