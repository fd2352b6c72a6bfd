// Convolutions, products and attention against ref: random shapes, under each algorithm, with the
// neighbours that they fuse and the views that they work through.
#include <math.h>

#include "compare.h"

#ifdef EMULATED
#include <tenon/plugin.h>
extern const tn_plugin simde_plugin;
#define PLUGIN &simde_plugin
enum { CASES = 50, MAX_PRODUCTS = 1 << 18 };
#else
#define PLUGIN NULL
enum { CASES = 200, MAX_PRODUCTS = 1 << 22 };
#endif

/// The one input is a pool of values, from which operands that are not constant are cut.
enum { POOL = 1 << 17 };
/// Results are near 1. The large Winograd tiles lose about a digit.
#define TOLERANCE 1e-5F
#define LARGE_TILE_TOLERANCE 1e-4F

static value variable(tn_builder* builder, uint64_t* state, tn_tensor shape) {
    const int64_t count = tn_tensor_count(&shape);
    const int64_t start = random_below(state, (uint32_t)(POOL - count));
    const value flat = tn_build_narrow(builder, builder->input(builder, 0), 0, start, count);
    return tn_build_reshape(builder, flat, shape.rank, shape.dims);
}

/// Sometimes the middle part of a split, so that its rows are strided.
static value activations(tn_builder* builder, uint64_t* state, tn_tensor shape) {
    if (!one_in(state, 4)) return variable(builder, state, shape);
    const uint32_t last = shape.rank - 1;
    tn_tensor margin = shape;
    tn_tensor whole = shape;
    margin.dims[last] = 1;
    whole.dims[last] += 2;
    const value x = tn_build_unary(builder, TN_UNARY_NEG, variable(builder, state, whole));
    tn_node split = tn_node_of(TN_OP_SPLIT, TN_DESC(tn_axis_desc, .axis = (int32_t)last), 1, &x);
    split.output_count = 3;
    split.outputs = (value[]){&margin, &shape, &margin};
    value parts[3];
    builder->node(builder, &split, parts);
    return parts[1];
}

/// Scaled so that a sum of `depth` products stays near 1.
static value weights_of(tn_builder* builder, uint64_t* state, tn_tensor shape, int64_t depth) {
    const bool constant = !one_in(state, 4) || tn_tensor_count(&shape) > POOL / 2;
    const value raw =
        constant ? random_constant(builder, state, shape) : variable(builder, state, shape);
    return tn_build_binary_scalar(builder, TN_BINARY_DIV, raw, sqrt((double)depth + 1));
}

static value padded(tn_builder* builder, value x, uint32_t axis, int64_t before, int64_t after) {
    tn_pad_desc pad = {sizeof pad};
    pad.before[axis] = before;
    pad.after[axis] = after;
    return tn_build_op(builder, TN_OP_PAD, &pad, 1, &x);
}

static value activated(tn_builder* builder, value x, int32_t kind) {
    return tn_build_op(builder, TN_OP_ACTIVATION, TN_DESC(tn_activation_desc, kind, 0.3F, 0.4F), 1,
                       &x);
}

static value random_follower(tn_builder* builder, uint64_t* state, value y) {
    tn_tensor shape = tn_tensor_of(TN_F32, y->rank, y->dims);
    const int64_t columns = tn_tensor_channels(y);
    value addend = NULL;
    switch (random_below(state, 8)) {
        case 0: return tn_build_clamp(builder, y, -0.25F, one_in(state, 2) ? 0.5F : INFINITY);
        case 1: return activated(builder, y, 1 + (int32_t)random_below(state, TN_ACTIVATION_SWISH));
        case 2:
            return tn_build_binary(builder, TN_BINARY_MUL, y,
                                   tn_build_unary(builder, TN_UNARY_SIGMOID, y));
        case 3: return tn_build_unary(builder, TN_UNARY_TANH, y);
        case 4: addend = variable(builder, state, F32(columns)); break;
        case 5: addend = activations(builder, state, shape); break;
        case 6:
            addend = tn_build_unary(builder, TN_UNARY_ABS, variable(builder, state, shape));
            break;
        default:
            shape.dims[y->rank - 1] = random_below(state, (uint32_t)columns + 1);
            addend = padded(builder, variable(builder, state, shape), y->rank - 1, 0,
                            columns - tn_tensor_channels(&shape));
    }
    return tn_build_binary(builder, TN_BINARY_ADD, addend, y);
}

/// Makes `y` the output, after some followers and sometimes as columns of a concatenation.
static void finish(tn_builder* builder, uint64_t* state, value y) {
    for (uint32_t count = random_below(state, 4); count > 0; count--) {
        y = random_follower(builder, state, y);
    }
    if (one_in(state, 3)) {
        tn_tensor shape = tn_tensor_of(TN_F32, y->rank, y->dims);
        shape.dims[y->rank - 1] = 1;
        const value side = tn_build_unary(builder, TN_UNARY_NEG, variable(builder, state, shape));
        y = tn_build_concat(builder, 2, (value[]){y, side}, (int32_t)y->rank - 1);
        y = tn_build_unary(builder, TN_UNARY_NEG, y);
    }
    builder->output(builder, 0, y);
}

typedef struct convolution {
    tn_op op;
    tn_conv_desc desc;
    int64_t kernel[2];
    int64_t outputs;
} convolution;

static value convolve(tn_builder* builder, uint64_t* state, const convolution* conv, value x) {
    const bool depthwise = conv->op == TN_OP_DEPTHWISE_CONV2D;
    const int64_t channels = depthwise ? 1 : x->dims[3] / conv->desc.groups;
    const tn_tensor shape = F32(depthwise ? 1 : conv->outputs, conv->kernel[0], conv->kernel[1],
                                depthwise ? conv->outputs : channels);
    value inputs[] = {
        x, weights_of(builder, state, shape, conv->kernel[0] * conv->kernel[1] * channels), NULL};
    if (!one_in(state, 4)) inputs[2] = weights_of(builder, state, F32(conv->outputs), 0);
    return tn_build_op(builder, conv->op, &conv->desc, 3, inputs);
}

static convolution plain_convolution(tn_op op, int64_t size, int64_t outputs) {
    const int32_t pad = (int32_t)size / 2;
    return (convolution){op,
                         {sizeof(tn_conv_desc), 1, {1, 1}, {1, 1}, {pad, pad}, {pad, pad}},
                         {size, size},
                         outputs};
}

/// Fills in the window, and returns an input shape that it fits and whose cost is bounded.
static tn_tensor random_window(uint64_t* state, convolution* conv, int64_t channels) {
    const int32_t size = PICK(state, 1, 2, 3, 3, 3, 5, 5, 7);
    const bool usual = !one_in(state, 3);
    tn_tensor x = F32(1 + one_in(state, 4), 1, 1, channels);
    for (int axis = 0; axis < 2; axis++) {
        tn_conv_desc* desc = &conv->desc;
        conv->kernel[axis] = one_in(state, 4) ? 1 : size;
        desc->strides[axis] = usual ? PICK(state, 1, 1, 1, 2) : PICK(state, 1, 2, 3, 4);
        desc->dilations[axis] = usual ? 1 : PICK(state, 1, 2, 3);
        const uint32_t pads = usual ? (uint32_t)conv->kernel[axis] / 2 + 1 : 5;
        desc->pad_before[axis] = (int32_t)random_below(state, pads);
        desc->pad_after[axis] = (int32_t)random_below(state, pads);
        const int64_t span = (conv->kernel[axis] - 1) * desc->dilations[axis] + 1;
        const int64_t least = span - desc->pad_before[axis] - desc->pad_after[axis];
        x.dims[axis + 1] = least > 1 ? least : 1;
    }
    const int64_t taps = conv->kernel[0] * conv->kernel[1];
    for (uint32_t steps = random_below(state, 48); steps > 0; steps--) {
        const int64_t pixels = tn_dims_product(&x, 0, 3);
        if (pixels * (channels + conv->outputs) > POOL / 16) break;
        if (pixels * taps * channels / conv->desc.groups * conv->outputs > MAX_PRODUCTS) break;
        x.dims[one_in(state, 3) ? 1 : 2]++;
    }
    return x;
}

static void build_convolution(tn_builder* builder, const fixture* self) {
    uint64_t state = self->seed;
    const int32_t groups = PICK(&state, 1, 1, 1, 1, 2, 3);
    convolution conv =
        plain_convolution(TN_OP_CONV2D, 1, groups * PICK(&state, 1, 5, 8, 16, 23, 40, 70));
    conv.desc.groups = groups;
    const int64_t channels = groups * PICK(&state, 0, 1, 3, 3, 8, 16, 19, 32, 45, 100);
    value x = activations(builder, &state, random_window(&state, &conv, channels));
    if (one_in(&state, 4)) x = padded(builder, x, PICK(&state, 1, 2), 1, 2);
    finish(builder, &state, convolve(builder, &state, &conv, x));
}

static void build_depthwise(tn_builder* builder, const fixture* self) {
    uint64_t state = self->seed;
    const int32_t channels = PICK(&state, 1, 3, 8, 12, 16, 37, 72);
    convolution conv = plain_convolution(PICK(&state, TN_OP_CONV2D, TN_OP_DEPTHWISE_CONV2D), 1,
                                         channels * PICK(&state, 1, 1, 1, 1, 3));
    conv.desc.groups = channels;
    value x = activations(builder, &state, random_window(&state, &conv, channels));
    if (one_in(&state, 4)) x = padded(builder, x, PICK(&state, 1, 2), 0, 1);
    value y = convolve(builder, &state, &conv, x);
    if (one_in(&state, 2)) {
        if (one_in(&state, 2)) y = random_follower(builder, &state, y);
        const convolution pointwise = plain_convolution(TN_OP_CONV2D, 1, PICK(&state, 2, 16, 27));
        y = convolve(builder, &state, &pointwise, y);
    }
    finish(builder, &state, y);
}

/// Lines that are long enough for each phase of the dilation to fill a tile.
static void build_dilated_depthwise(tn_builder* builder, const fixture* self) {
    uint64_t state = self->seed;
    convolution conv = plain_convolution(TN_OP_DEPTHWISE_CONV2D, PICK(&state, 3, 5), 11);
    for (int axis = 0; axis < 2; axis++) {
        conv.desc.dilations[axis] = PICK(&state, 2, 3, 4);
        const uint32_t most = (uint32_t)(conv.desc.pad_before[axis] * conv.desc.dilations[axis]);
        conv.desc.pad_before[axis] =
            (int32_t)(one_in(&state, 2) ? most : random_below(&state, most + 3));
        conv.desc.pad_after[axis] =
            (int32_t)(one_in(&state, 2) ? most : random_below(&state, most + 3));
    }
    const value x = activations(builder, &state, F32(1, 17, 17 + random_below(&state, 30), 11));
    finish(builder, &state, convolve(builder, &state, &conv, x));
}

static void build_transposed(tn_builder* builder, const fixture* self) {
    uint64_t state = self->seed;
    const int32_t groups = PICK(&state, 1, 1, 2);
    convolution conv =
        plain_convolution(TN_OP_TRANSPOSE_CONV2D, 1, groups * PICK(&state, 1, 8, 19));
    conv.desc.groups = groups;
    for (int axis = 0; axis < 2; axis++) {
        conv.kernel[axis] = PICK(&state, 1, 2, 2, 3, 4, 5);
        conv.desc.strides[axis] = PICK(&state, 1, 2, 2, 3, 4);
        conv.desc.dilations[axis] = PICK(&state, 1, 1, 1, 2, 3);
        conv.desc.pad_before[axis] = PICK(&state, 0, 0, 1, -1);
        conv.desc.pad_after[axis] = PICK(&state, 0, 0, 1, -2);
    }
    tn_tensor x = F32(1 + one_in(&state, 4), 3, 3, groups);
    x.dims[2] += random_below(&state, 14);
    x.dims[3] *= PICK(&state, 1, 7, 16);
    finish(builder, &state, convolve(builder, &state, &conv, activations(builder, &state, x)));
}

/// A stack of matrices with this many leading axes, each of size 1 or as in `batch`.
static tn_tensor matrices(uint64_t* state, uint32_t leading, int64_t rows, int64_t columns,
                          bool transposed) {
    static const int64_t batch[] = {2, 3};
    tn_tensor shape = tn_tensor_of(TN_F32, leading + 2, (int64_t[]){1, 1, 1, 1});
    for (uint32_t axis = 0; axis < leading; axis++) {
        if (one_in(state, 2)) shape.dims[axis] = batch[2 - leading + axis];
    }
    shape.dims[leading + transposed] = rows;
    shape.dims[leading + !transposed] = columns;
    return shape;
}

static void build_product(tn_builder* builder, const fixture* self) {
    uint64_t state = self->seed;
    const int64_t depth = PICK(&state, 0, 1, 7, 32, 61, 1601);
    const int64_t rows = 1 + random_below(&state, depth > 100 ? 12 : PICK(&state, 3, 110));
    const int64_t columns = 1 + random_below(&state, depth > 100 ? 30 : 90);
    const bool fully_connected = one_in(&state, 4);
    tn_matmul_desc desc = {sizeof desc, !fully_connected && one_in(&state, 3), 1};
    if (!fully_connected) desc.transpose_b = one_in(&state, 2);
    const uint32_t most_leading = depth > 100 ? 2 : 3;
    const tn_tensor a =
        matrices(&state, random_below(&state, most_leading), rows, depth, desc.transpose_a);
    const uint32_t leading = fully_connected ? 0 : random_below(&state, most_leading);
    const tn_tensor b = matrices(&state, leading, depth, columns, desc.transpose_b);
    value inputs[] = {activations(builder, &state, a), NULL, NULL};
    inputs[1] = weights_of(builder, &state, b, depth);
    inputs[2] = random_constant(builder, &state, F32(columns));
    finish(builder, &state,
           fully_connected ? tn_build_op(builder, TN_OP_FULLY_CONNECTED, NULL, 3, inputs)
                           : tn_build_op(builder, TN_OP_MATMUL, &desc, 2, inputs));
}

/// A mask that broadcasts to `scores`. With `hides`, a quarter of it is minus infinity.
static value random_mask(tn_builder* builder, uint64_t* state, tn_tensor scores, bool hides) {
    for (uint32_t axis = 0; axis < 4; axis++) {
        if (one_in(state, 3)) scores.dims[axis] = 1;
    }
    const value mask = variable(builder, state, scores);
    if (!hides) return mask;
    const value hidden =
        tn_build_compare(builder, TN_COMPARE_LESS, mask, tn_build_scalar(builder, TN_F32, -0.5));
    return tn_build_select(builder, hidden, tn_build_scalar(builder, TN_F32, -INFINITY), mask);
}

static void build_attention(tn_builder* builder, const fixture* self) {
    uint64_t state = self->seed;
    const int64_t batch = PICK(&state, 1, 2);
    const int64_t key_heads = PICK(&state, 1, 2);
    const int64_t heads = key_heads * PICK(&state, 1, 2);
    const int64_t queries = PICK(&state, 1, 3, 7, 50);
    const int64_t keys = PICK(&state, 0, 1, 5, 16, 75);
    const int64_t depth = PICK(&state, 1, 8, 21);
    tn_attention_desc desc = {sizeof desc, 0.4F, (float)PICK(&state, 0, 0, 2)};
    desc.causal = one_in(&state, 2);
    desc.causal_offset = PICK(&state, 0, 4, -30);
    value inputs[4] = {variable(builder, &state, F32(batch, heads, queries, depth))};
    inputs[1] = variable(builder, &state, F32(batch, key_heads, keys, depth));
    inputs[2] = variable(builder, &state, F32(batch, key_heads, keys, PICK(&state, 1, 16, 35)));
    if (one_in(&state, 2))
        inputs[3] = random_mask(builder, &state, F32(batch, heads, queries, keys), true);
    builder->output(builder, 0, tn_build_op(builder, TN_OP_ATTENTION, &desc, 4, inputs));
}

/// Attention as a transformer's export has it.
static void build_spelt_out_attention(tn_builder* builder, const fixture* self) {
    static const int32_t heads_first[] = {0, 2, 1, 3};
    static const int32_t keys_last[] = {0, 2, 3, 1};
    uint64_t state = self->seed;
    const int64_t batch = PICK(&state, 1, 2);
    const int64_t queries = PICK(&state, 2, 30);
    const int64_t keys = PICK(&state, 3, 41);
    const int64_t depth = PICK(&state, 4, 19);
    const bool transpose_b = one_in(&state, 2);
    value q = variable(builder, &state, F32(batch, queries, 3, depth));
    value k = variable(builder, &state, F32(batch, keys, PICK(&state, 1, 3), depth));
    value v = variable(builder, &state, F32(batch, keys, 3, depth + 1));
    q = tn_build_transpose(builder, q, 4, heads_first);
    k = tn_build_transpose(builder, k, 4, transpose_b ? heads_first : keys_last);
    v = tn_build_transpose(builder, v, 4, heads_first);
    if (one_in(&state, 2)) k = tn_build_binary_scalar(builder, TN_BINARY_MUL, k, 0.7);
    value scores = tn_build_matmul(builder, q, k, transpose_b);
    if (one_in(&state, 2)) scores = tn_build_binary_scalar(builder, TN_BINARY_DIV, scores, 1.5);
    if (one_in(&state, 2)) {
        const value mask = random_mask(builder, &state, F32(batch, 3, queries, keys), false);
        scores = tn_build_binary(builder, TN_BINARY_ADD, mask, scores);
    }
    scores = tn_build_op(builder, TN_OP_SOFTMAX, TN_DESC(tn_softmax_desc, 3, 1), 1, &scores);
    builder->output(
        builder, 0,
        tn_build_transpose(builder, tn_build_matmul(builder, scores, v, false), 4, heads_first));
}

static fixture graph_of(build_function* build, uint64_t seed) {
    return (fixture){.build = build, .inputs = {F32(POOL)}, .seed = seed, .plugins = {PLUGIN}};
}

/// Fails unless some graph ran a step whose name has `expected`.
static void compare_all(build_function* build, const char* algorithm, const char* expected) {
    char text[64];
    snprintf(text, sizeof text, BACKEND ".algorithm=%s", algorithm);
    const char* option = text;
    const bool large = strcmp(algorithm, "winograd_large") == 0;
    bool seen = false;
    for (uint64_t i = 0; i < CASES; i++) {
        fixture graph = graph_of(build, i * 16 + strlen(algorithm));
        graph.options = (tn_compile_options){.options = &option,
                                             .option_count = 1,
                                             .thread_count = 1 + i % 4,
                                             .allow = large ? TN_ALLOW_FAST_MATH : 0};
        seen |= strstr(compare(graph, large ? LARGE_TILE_TOLERANCE : TOLERANCE), expected) != NULL;
    }
    if (!seen) fail_msg("no graph used %s", expected);
}

static void convolutions_match_with_every_algorithm(void** state) {
    (void)state;
    compare_all(build_convolution, "auto", "indirect_lines");
    compare_all(build_convolution, "general", "indirect f32");
    compare_all(build_convolution, "winograd", "winograd");
    compare_all(build_convolution, "winograd_large", "winograd");
}

static void depthwise_convolutions_match_alone_and_fused(void** state) {
    (void)state;
    compare_all(build_depthwise, "auto", "depthwise f32");
    compare_all(build_depthwise, "general", "depthwise_general");
    compare_all(build_depthwise, "separable", "separable");
    compare_all(build_dilated_depthwise, "auto", "depthwise_3s1");
}

static void transposed_convolutions_match(void** state) {
    (void)state;
    compare_all(build_transposed, "auto", "transposed");
}

static void products_match_packed_or_not(void** state) {
    (void)state;
    compare_all(build_product, "auto", "gemm");
    compare_all(build_product, "gemv", "gemv_transposed");
}

static void attention_matches_with_masks_that_hide_whole_rows(void** state) {
    (void)state;
    compare_all(build_attention, "general", "attention gemm");
    compare_all(build_attention, "gemv", "attention gemv");
}

static void spelt_out_attention_becomes_one_step(void** state) {
    (void)state;
    for (uint64_t seed = 0; seed < CASES / 4; seed++) {
        const char* steps = compare(graph_of(build_spelt_out_attention, seed), TOLERANCE);
        assert_mentions(steps, "attention");
        assert_null(strstr(steps, "transpose"));
        assert_null(strstr(steps, "f32_gemm"));
    }
}

/// A window, and the kernel that it must get under an algorithm.
typedef struct tiled_layer {
    tn_op op;
    int32_t kernel[2];
    int32_t stride;
    const char* option;
    const char* expected;
} tiled_layer;

#define WINOGRAD BACKEND ".algorithm=winograd"
#define AUTO BACKEND ".algorithm=auto"

static const tiled_layer tiled_layers[] = {
    {TN_OP_DEPTHWISE_CONV2D, {3, 3}, 1, AUTO, "depthwise f32_depthwise_3s1"},
    {TN_OP_DEPTHWISE_CONV2D, {3, 3}, 2, AUTO, "depthwise f32_depthwise_3s2"},
    {TN_OP_DEPTHWISE_CONV2D, {5, 5}, 1, AUTO, "depthwise f32_depthwise_5s1"},
    {TN_OP_DEPTHWISE_CONV2D, {5, 5}, 2, AUTO, "depthwise f32_depthwise_5s2"},
    {TN_OP_DEPTHWISE_CONV2D, {7, 7}, 1, AUTO, "depthwise f32_depthwise_7s1"},
    {TN_OP_CONV2D, {1, 1}, 1, AUTO, "pointwise f32_gemm"},
    {TN_OP_CONV2D, {1, 3}, 1, WINOGRAD, "f32_winograd_2_3"},
    {TN_OP_CONV2D, {5, 1}, 1, WINOGRAD, "f32_winograd_2_5"},
    {TN_OP_CONV2D, {3, 3}, 1, WINOGRAD, "f32_winograd_2x2_3x3"},
    {TN_OP_CONV2D, {3, 3}, 1, WINOGRAD "_large", "f32_winograd_4x4_3x3"},
    {TN_OP_CONV2D, {5, 5}, 1, WINOGRAD "_large", "f32_winograd_2x2_5x5"},
};

static void build_tiled_layer(tn_builder* builder, const fixture* self) {
    const tiled_layer* layer = &tiled_layers[self->seed];
    uint64_t state = self->seed;
    convolution conv = plain_convolution(layer->op, 1, 19);
    for (int axis = 0; axis < 2; axis++) {
        conv.kernel[axis] = layer->kernel[axis];
        conv.desc.strides[axis] = layer->stride;
        conv.desc.pad_before[axis] = layer->kernel[axis] / 2;
        conv.desc.pad_after[axis] = layer->kernel[axis] / 2;
    }
    const value x = activations(builder, &state, F32(1, 7, 17, 19));
    builder->output(builder, 0, convolve(builder, &state, &conv, x));
}

/// The random graphs pass just as well on the general kernels.
static void usual_windows_get_their_tiled_kernels(void** state) {
    (void)state;
    for (size_t i = 0; i < TN_COUNT(tiled_layers); i++) {
        const tiled_layer* layer = &tiled_layers[i];
        const bool large = strstr(layer->option, "large") != NULL;
        fixture graph = graph_of(build_tiled_layer, i);
        graph.options = (tn_compile_options){
            .options = &layer->option, .option_count = 1, .allow = large ? TN_ALLOW_FAST_MATH : 0};
        const char* steps = compare(graph, large ? LARGE_TILE_TOLERANCE : TOLERANCE);
        assert_mentions(steps, layer->expected);
    }
}

/// A block of BlazeFace: padding, depthwise, pointwise, a residual of fewer channels, and ReLU.
static void build_block(tn_builder* builder, const fixture* self) {
    uint64_t state = 1;
    const value x = builder->input(builder, 0);
    convolution depthwise = plain_convolution(TN_OP_DEPTHWISE_CONV2D, 3, self->inputs[0].dims[3]);
    depthwise.desc.pad_before[0] = 0;
    const convolution pointwise = plain_convolution(TN_OP_CONV2D, 1, 28);
    value inputs[] = {padded(builder, x, 1, 1, 0),
                      random_constant(builder, &state, F32(1, 3, 3, 24))};
    inputs[0] = tn_build_op(builder, depthwise.op, &depthwise.desc, 2, inputs);
    inputs[1] = random_constant(builder, &state, F32(28, 1, 1, 24));
    value y = tn_build_op(builder, pointwise.op, &pointwise.desc, 2, inputs);
    y = tn_build_binary(builder, TN_BINARY_ADD, y, padded(builder, x, 3, 0, 4));
    builder->output(builder, 0, tn_build_clamp(builder, y, 0, INFINITY));
}

static void a_separable_residual_block_becomes_one_step(void** state) {
    (void)state;
    const fixture graph = {
        .build = build_block, .inputs = {F32(1, 12, 16, 24)}, .plugins = {PLUGIN}};
    const char* steps = compare(graph, TOLERANCE);
    assert_mentions(steps, "separable");
    assert_null(strchr(steps, ','));
}

static void a_second_shape_packs_nothing(void** state) {
    (void)state;
    static const float zeros[40 * 40 * 24];
    fixture graph = {.build = build_block,
                     .inputs = {F32(1, -1, -1, 24)},
                     .plugins = {PLUGIN},
                     .options.backends = BACKEND};
    assert_ok(&graph, fixture_open(&graph));
    for (int64_t side = 1; side <= 40; side += 13) {
        tn_tensor x = F32(1, side, side, 24);
        x.data = zeros;
        assert_ok(&graph, tn_context_set_input(graph.context, 0, &x, &graph.why));
        assert_ok(&graph, tn_context_run(graph.context, &graph.why));
        tn_compile_statistics statistics = {sizeof statistics};
        tn_compiled_statistics(graph.compiled, &statistics);
        assert_int_equal(statistics.packs, 2);
    }
    fixture_close(&graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convolutions_match_with_every_algorithm),
        cmocka_unit_test(depthwise_convolutions_match_alone_and_fused),
        cmocka_unit_test(transposed_convolutions_match),
        cmocka_unit_test(products_match_packed_or_not),
        cmocka_unit_test(attention_matches_with_masks_that_hide_whole_rows),
        cmocka_unit_test(spelt_out_attention_becomes_one_step),
        cmocka_unit_test(usual_windows_get_their_tiled_kernels),
        cmocka_unit_test(a_separable_residual_block_becomes_one_step),
        cmocka_unit_test(a_second_shape_packs_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
