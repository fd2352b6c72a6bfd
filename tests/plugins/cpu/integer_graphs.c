// Quantized ops against ref, bit for bit: random shapes, types, roundings and multipliers, with the
// neighbours that they fuse and the views that they work through.
#include <math.h>
#include <tenon/numerics/quantize.h>

#include "compare.h"
#include "level.h"

#ifdef EMULATED
#include <tenon/plugin.h>
extern const tn_plugin simde_plugin;
#define PLUGIN &simde_plugin
enum { CASES = 40, LARGE = 1 };
#else
#define PLUGIN NULL
enum { CASES = 300, LARGE = 4 };
#endif

/// The one input is a pool of values, from which operands that are not constant are cut.
enum { POOL = 1 << 16, MAX_CHANNELS = 512 };

typedef struct maker {
    tn_builder* builder;
    uint64_t state;
    tn_rounding rounding;
} maker;

static maker maker_of(tn_builder* builder, const fixture* self) {
    return (maker){builder, self->seed,
                   self->seed % 3 ? TN_ROUNDING_FIXED : TN_ROUNDING_FLOAT_EVEN};
}

static int32_t from_to(maker* self, int32_t first, int32_t last) {
    return first + (int32_t)random_below(&self->state, (uint32_t)(last - first + 1));
}

/// Near `typical`; or the power of two below it, which makes ties.
static double factor_near(maker* self, double typical) {
    if (one_in(&self->state, 3)) return ldexp(1, ilogb(typical));
    return typical * from_to(self, 500, 2000) / 1000;
}

/// The shape and type of `like`, as codes that cover about -1 to 1.
static tn_tensor codes_like(maker* self, tn_tensor like) {
    tn_tensor type = tn_tensor_of(like.dtype, like.rank, like.dims);
    type.scale = (float)factor_near(self, 1.0 / 100);
    type.zero_point = PICK(&self->state, 0, 255, 128, 128, 100, 131) - (type.dtype == TN_I8) * 128;
    return type;
}

static tn_tensor any_codes(maker* self, tn_tensor shape) {
    shape.dtype = one_in(&self->state, 2) ? TN_U8 : TN_I8;
    return codes_like(self, shape);
}

static value build(maker* self, tn_node node, const tn_tensor* type) {
    node.rounding = self->rounding;
    return tn_build_node(self->builder, &node, type);
}

static value reals(maker* self, tn_tensor shape) {
    const value pool = self->builder->input(self->builder, 0);
    const value flat =
        tn_build_narrow(self->builder, pool, 0, from_to(self, 0, 99), tn_tensor_count(&shape));
    return tn_build_reshape(self->builder, flat, shape.rank, shape.dims);
}

static value variable(maker* self, tn_tensor type) {
    const value x = reals(self, type);
    return build(self, tn_node_of(TN_OP_QUANTIZE, NULL, 1, &x), &type);
}

/// Sometimes a part of a split, so that its rows are strided.
static value activations(maker* self, tn_tensor type) {
    if (!one_in(&self->state, 4)) return variable(self, type);
    const uint32_t last = type.rank - 1;
    tn_tensor margin = type;
    tn_tensor whole = type;
    margin.dims[last] = 1;
    whole.dims[last]++;
    const value x = variable(self, whole);
    tn_node split = tn_node_of(TN_OP_SPLIT, TN_DESC(tn_axis_desc, .axis = (int32_t)last), 1, &x);
    split.output_count = 2;
    split.outputs = (value[]){&margin, &type};
    value parts[2];
    self->builder->node(self->builder, &split, parts);
    return parts[1];
}

static value constant(maker* self, tn_tensor type) {
    static uint8_t bytes[1 << 20];
    assert_true(tn_tensor_bytes(&type) <= sizeof bytes);
    for (size_t i = 0; i < tn_tensor_bytes(&type); i++) bytes[i] = (uint8_t)from_to(self, 0, 255);
    const value plain = tn_build_constant(self->builder, type.dtype, type.rank, type.dims, bytes);
    return tn_build_relabel(self->builder, plain, &type);
}

static void maybe_clamp(maker* self, tn_node* node) {
    node->has_clamp = one_in(&self->state, 2);
    node->clamp_min = one_in(&self->state, 4) ? -0.3F : 0;
    node->clamp_max = one_in(&self->state, 2) ? 0.7F : INFINITY;
}

/// The output is the raw values, which f32 holds exactly; an i32's in two halves.
static void finish(maker* self, value y) {
    tn_builder* builder = self->builder;
    if (y->dtype == TN_I32) {
        const value halves[] = {tn_build_binary_scalar(builder, TN_BINARY_SHIFT_RIGHT, y, 16),
                                tn_build_binary_scalar(builder, TN_BINARY_AND, y, 0xFFFF)};
        y = tn_build_concat(builder, 2, halves, 0);
    }
    builder->output(builder, 0, tn_build_cast(builder, y, TN_F32));
}

static value binary(maker* self, value a, value b) {
    const int32_t kind = PICK(&self->state, TN_BINARY_ADD, TN_BINARY_SUB, TN_BINARY_MUL);
    const value inputs[] = {a, b};
    const tn_binary_desc desc = {sizeof desc, kind};
    tn_node node = tn_node_of(TN_OP_BINARY, &desc, 2, inputs);
    maybe_clamp(self, &node);
    const tn_tensor type = codes_like(self, *a);
    return build(self, node, &type);
}

/// A residual op, a concatenation that makes the output's rows strided, both or neither.
static void finish_layer(maker* self, value y) {
    const bool fits = y->dtype != TN_I32 && tn_tensor_count(y) < POOL / 3;
    if (fits && one_in(&self->state, 3)) {
        const value other = activations(self, codes_like(self, *y));
        y = one_in(&self->state, 2) ? binary(self, y, other) : binary(self, other, y);
    }
    if (fits && one_in(&self->state, 4)) {
        tn_tensor margin = tn_tensor_of(y->dtype, y->rank, y->dims);
        margin.dims[y->rank - 1] = 1;
        margin.scale = y->scale;
        margin.zero_point = y->zero_point;
        // A concatenation is overlaid only if the makers of all its parts can write strided rows.
        const value inputs[] = {variable(self, margin), constant(self, any_codes(self, F32(1, 1)))};
        tn_node node = tn_node_of(TN_OP_FULLY_CONNECTED, NULL, 2, inputs);
        node.multiplier_count = 1;
        node.multipliers = &(double){0.01};
        const value parts[] = {y, build(self, node, &margin)};
        y = tn_build_concat(self->builder, 2, parts, (int32_t)y->rank - 1);
    }
    finish(self, y);
}

static value weights_of(maker* self, tn_tensor shape, int32_t channel_axis) {
    static float scales[MAX_CHANNELS];
    static int32_t zero_points[MAX_CHANNELS];
    tn_tensor type = any_codes(self, shape);
    if (one_in(&self->state, 2)) {
        for (int64_t i = 0; i < shape.dims[channel_axis]; i++) {
            scales[i] = type.scale;
            zero_points[i] = from_to(self, 120, 136) - (type.dtype == TN_I8) * 128;
        }
        type.scale = 0;
        type.zero_point = 0;
        type.channel_axis = channel_axis;
        type.channel_scales = scales;
        if (type.dtype == TN_U8 || one_in(&self->state, 2)) type.channel_zero_points = zero_points;
    }
    const bool arrives = one_in(&self->state, 5) && tn_tensor_count(&type) < POOL / 2;
    return arrives ? variable(self, type) : constant(self, type);
}

/// Completes a node that has its op and descriptor. Its output channels are `channel_axis` of
/// `weights`. A few multipliers and biases are extreme.
static void build_layer(maker* self, tn_node node, tn_tensor x, tn_tensor weights,
                        int32_t channel_axis) {
    const int64_t channels = weights.dims[channel_axis];
    const double depth = (double)tn_tensor_count(&weights) / (double)channels;
    double multipliers[MAX_CHANNELS];
    int32_t biases[MAX_CHANNELS];
    for (int64_t i = 0; i < channels; i++) {
        const bool extreme = one_in(&self->state, 40);
        multipliers[i] =
            extreme ? ldexp(factor_near(self, 1), PICK(&self->state, -40, -30, -1, 0, 9, 40))
                    : factor_near(self, 0.01 / sqrt(depth));
        biases[i] = one_in(&self->state, 50) ? PICK(&self->state, INT32_MAX, INT32_MIN, 1 << 29)
                                             : from_to(self, -3000, 3000);
    }
    value inputs[3];
    inputs[0] = activations(self, any_codes(self, x));
    inputs[1] = weights_of(self, weights, channel_axis);
    inputs[2] = tn_build_constant(self->builder, TN_I32, 1, &channels, biases);
    node.inputs = inputs;
    node.input_count = node.op == TN_OP_MATMUL || one_in(&self->state, 5) ? 2 : 3;
    tn_tensor type = tn_tensor_of(TN_I32, 0, NULL);
    if (!one_in(&self->state, 6)) {
        type = any_codes(self, type);
        node.multipliers = multipliers;
        node.multiplier_count = one_in(&self->state, 3) ? 1 : (uint32_t)channels;
        maybe_clamp(self, &node);
    }
    finish_layer(self, build(self, node, &type));
}

/// Fills in the window, and the sizes of `x` and `weights` along it.
static tn_conv_desc any_window(maker* self, tn_tensor* x, tn_tensor* weights) {
    tn_conv_desc conv = {sizeof conv, 1};
    const bool pointwise = one_in(&self->state, 4);
    for (int axis = 0; axis < 2; axis++) {
        const int32_t kernel = pointwise ? 1 : PICK(&self->state, 1, 2, 3, 3, 3, 5);
        conv.strides[axis] = pointwise ? 1 : PICK(&self->state, 1, 1, 2, 3);
        conv.dilations[axis] = PICK(&self->state, 1, 1, 1, 2);
        conv.pad_before[axis] = pointwise ? 0 : PICK(&self->state, 0, 1, 1, 2, 6);
        conv.pad_after[axis] = pointwise ? 0 : PICK(&self->state, 0, 1, 1, 2, 6);
        const int32_t span = (kernel - 1) * conv.dilations[axis] + 1;
        const int32_t least = span - conv.pad_before[axis] - conv.pad_after[axis];
        weights->dims[axis + 1] = kernel;
        x->dims[axis + 1] = (least > 1 ? least : 1) + from_to(self, 0, 3 + LARGE);
    }
    if (tn_tensor_count(x) > POOL / 2) x->dims[0] = 1;
    return conv;
}

static void build_convolution(tn_builder* builder, const fixture* graph) {
    maker self = maker_of(builder, graph);
    const int64_t groups = PICK(&self.state, 1, 1, 1, 3);
    const int64_t inputs = PICK(&self.state, 1, 3, 4, 8, 17, 16 * LARGE);
    tn_tensor x = F32(from_to(&self, 1, 2), 0, 0, groups * inputs);
    tn_tensor weights = F32(groups * from_to(&self, 1, 12 + 24 * LARGE), 0, 0, inputs);
    tn_conv_desc conv = any_window(&self, &x, &weights);
    conv.groups = (int32_t)groups;
    build_layer(&self, tn_node_of(TN_OP_CONV2D, &conv, 0, NULL), x, weights, 0);
}

static void build_depthwise(tn_builder* builder, const fixture* graph) {
    maker self = maker_of(builder, graph);
    const int64_t channels = PICK(&self.state, 1, 2, 8, 8, 16, 24, 37, 40 * LARGE);
    const int64_t outputs = channels * PICK(&self.state, 1, 1, 1, 3);
    const bool as_groups = one_in(&self.state, 4);
    tn_tensor x = F32(from_to(&self, 1, 2), 0, 0, channels);
    tn_tensor weights = as_groups ? F32(outputs, 0, 0, 1) : F32(1, 0, 0, outputs);
    tn_conv_desc conv = any_window(&self, &x, &weights);
    conv.groups = (int32_t)channels;
    const tn_op op = as_groups ? TN_OP_CONV2D : TN_OP_DEPTHWISE_CONV2D;
    build_layer(&self, tn_node_of(op, &conv, 0, NULL), x, weights, as_groups ? 0 : 3);
}

/// Long lines of so few channels that several pixels may fill a vector.
static void build_narrow_depthwise(tn_builder* builder, const fixture* graph) {
    maker self = maker_of(builder, graph);
    const int64_t channels = PICK(&self.state, 2, 3, 4, 8, 16);
    tn_tensor x = F32(1, 0, 0, channels);
    tn_tensor weights = F32(1, 0, 0, channels * PICK(&self.state, 1, 1, 2, 4));
    tn_conv_desc conv = any_window(&self, &x, &weights);
    conv.groups = (int32_t)channels;
    conv.strides[1] = PICK(&self.state, 1, 1, 1, 2);
    x.dims[2] += from_to(&self, 0, 40 * LARGE);
    build_layer(&self, tn_node_of(TN_OP_DEPTHWISE_CONV2D, &conv, 0, NULL), x, weights, 3);
}

static void build_product(tn_builder* builder, const fixture* graph) {
    maker self = maker_of(builder, graph);
    const int64_t rows = PICK(&self.state, 1, 2, 5, 7, 11, 5 * LARGE);
    const int64_t depth = PICK(&self.state, 1, 2, 7, 16, 17, 45, 64, 129, 701);
    const int64_t columns = from_to(&self, 1, 100);
    if (one_in(&self.state, 2)) {
        build_layer(&self, tn_node_of(TN_OP_FULLY_CONNECTED, NULL, 0, NULL), F32(2, rows, depth),
                    F32(columns, depth), 0);
        return;
    }
    const tn_matmul_desc desc = {sizeof desc, 0, one_in(&self.state, 2)};
    const int64_t matrices = PICK(&self.state, 1, 3);
    const tn_tensor b =
        desc.transpose_b ? F32(matrices, columns, depth) : F32(matrices, depth, columns);
    build_layer(&self, tn_node_of(TN_OP_MATMUL, &desc, 0, NULL),
                F32(from_to(&self, 1, 2), 1, rows, depth), b, desc.transpose_b ? 1 : 2);
}

static void build_elementwise(tn_builder* builder, const fixture* graph) {
    maker self = maker_of(builder, graph);
    const int64_t rows = PICK(&self.state, 1, 3, 9);
    const int64_t columns = PICK(&self.state, 1, 5, 32, 67, 1100 * LARGE);
    tn_tensor type = any_codes(&self, F32(rows, columns));
    const value a = variable(&self, type);
    type.scale = (float)factor_near(&self, 1.0 / PICK(&self.state, 10, 100, 1000));
    type.dims[0] = one_in(&self.state, 3) ? 1 : rows;
    type.dims[1] = one_in(&self.state, 3) ? 1 : columns;
    const value b = constant(&self, type);
    value y = one_in(&self.state, 2) ? binary(&self, a, b) : binary(&self, b, a);
    type = any_codes(&self, type);
    const tn_unary_desc tanh_desc = {sizeof tanh_desc, TN_UNARY_TANH};
    const value lookup[] = {y, constant(&self, any_codes(&self, F32(256)))};
    switch (from_to(&self, 0, 4)) {
        case 0: y = build(&self, tn_node_of(TN_OP_RESCALE, NULL, 1, &y), &type); break;
        case 1: y = build(&self, tn_node_of(TN_OP_UNARY, &tanh_desc, 1, &y), &type); break;
        case 2: y = build(&self, tn_node_of(TN_OP_TABLE, NULL, 2, lookup), NULL); break;
        case 3: y = build(&self, tn_node_of(TN_OP_DEQUANTIZE, NULL, 1, &y), NULL); break;
        default: break;
    }
    finish(&self, y);
}

static value picture(maker* self, int64_t channels) {
    const int64_t height = from_to(self, 1, 6);
    return variable(self, any_codes(self, F32(2, height, from_to(self, 1, 9), channels)));
}

static void build_pooling(tn_builder* builder, const fixture* graph) {
    maker self = maker_of(builder, graph);
    const value x = picture(&self, PICK(&self.state, 1, 7, 32, 75 * LARGE));
    const tn_tensor type = any_codes(&self, *x);
    if (one_in(&self.state, 3)) {
        const int32_t kind = PICK(&self.state, TN_REDUCE_MEAN, TN_REDUCE_SUM);
        const tn_reduce_desc reduce = {sizeof reduce, kind, (uint32_t)from_to(&self, 1, 15), 1};
        finish(&self, build(&self, tn_node_of(TN_OP_REDUCE, &reduce, 1, &x), &type));
        return;
    }
    tn_pool_desc pool = {sizeof pool, PICK(&self.state, TN_POOL_MAX, TN_POOL_AVERAGE)};
    pool.count_padding = one_in(&self.state, 2);
    for (int axis = 0; axis < 2; axis++) {
        pool.window[axis] = from_to(&self, 1, 4);
        pool.strides[axis] = from_to(&self, 1, 3);
        pool.dilations[axis] = from_to(&self, 1, 2);
        pool.pad_before[axis] = from_to(&self, 0, 2);
        pool.pad_after[axis] = (pool.window[axis] - 1) * pool.dilations[axis];
        pool.overhang[axis] = from_to(&self, 0, 1);
    }
    tn_node node = tn_node_of(TN_OP_POOL2D, &pool, 1, &x);
    maybe_clamp(&self, &node);
    finish(&self, build(&self, node, NULL));
}

static void build_resize(tn_builder* builder, const fixture* graph) {
    maker self = maker_of(builder, graph);
    const value x = picture(&self, PICK(&self.state, 1, 3, 8, 16, 21, 70));
    tn_resize_desc resize = {sizeof resize, TN_RESIZE_BILINEAR, from_to(&self, 0, 2)};
    for (int axis = 0; axis < 2; axis++) resize.size[axis] = from_to(&self, 1, 8 * LARGE);
    const value y = build(&self, tn_node_of(TN_OP_RESIZE, &resize, 1, &x), NULL);
    const tn_arg_desc arg = {sizeof arg, 3, 1, one_in(&self.state, 4)};
    const tn_tensor type = tn_tensor_of(PICK(&self.state, TN_I32, TN_I64), 0, NULL);
    const bool classifies = one_in(&self.state, 2);
    finish(&self, classifies ? build(&self, tn_node_of(TN_OP_ARG_MIN_MAX, &arg, 1, &y), &type) : y);
}

static void build_softmax(tn_builder* builder, const fixture* graph) {
    maker self = maker_of(builder, graph);
    const value x = picture(&self, PICK(&self.state, 1, 2, 12, 70 * LARGE));
    const tn_softmax_desc softmax = {sizeof softmax, 3, (float)PICK(&self.state, 1, 20, -5)};
    const tn_op op = one_in(&self.state, 2) ? TN_OP_SOFTMAX : TN_OP_LOG_SOFTMAX;
    const tn_tensor type = any_codes(&self, *x);
    finish(&self, build(&self, tn_node_of(op, &softmax, 1, &x), &type));
}

/// Fails unless some graph's steps have `expected` in their names.
static void compare_at(const char* level, build_function* builds, const char* expected) {
    char text[64];
    snprintf(text, sizeof text, BACKEND ".isa=%s", level);
    const char* option = text;
    bool seen = false;
    for (uint64_t i = 0; i < CASES; i++) {
        fixture graph = {.build = builds, .inputs = {F32(POOL)}, .seed = i, .plugins = {PLUGIN}};
        graph.options =
            (tn_compile_options){.options = &option, .option_count = 1, .thread_count = 1 + i % 4};
        seen |= strstr(compare(graph, 0), expected) != NULL;
    }
    if (!seen) fail_msg("no graph used %s", expected);
}

static void compare_all(build_function* builds, const char* expected) {
    for (size_t i = 0; i < cpu_level_count; i++) {
        if (cpu_levels[i].is_available()) compare_at(cpu_levels[i].name, builds, expected);
    }
}

static void convolutions_are_exact(void** state) {
    (void)state;
    compare_all(build_convolution, "q8_gemm");
}

static void depthwise_convolutions_are_exact(void** state) {
    (void)state;
    compare_all(build_depthwise, "q8_depthwise");
    compare_all(build_narrow_depthwise, "q8_depthwise");
}

static void matrix_products_are_exact(void** state) {
    (void)state;
    compare_all(build_product, "q8_gemm");
}

static void elementwise_ops_are_exact(void** state) {
    (void)state;
    compare_all(build_elementwise, "q8 binary, q8 table");
}

static void pools_and_means_are_exact(void** state) {
    (void)state;
    compare_all(build_pooling, "q8 reduce");
}

static void resizes_are_exact_alone_and_with_an_arg_max(void** state) {
    (void)state;
    compare_all(build_resize, "q8 resize and arg max");
}

static void softmax_is_exact(void** state) {
    (void)state;
    compare_all(build_softmax, "q8 softmax");
}

/// Mostly small, as trained weights are, with some at the ends of the range.
static value trained_weights(maker* self, tn_tensor type) {
    const size_t count = (size_t)tn_tensor_count(&type);
    static uint8_t codes[POOL];
    assert_true(count <= sizeof codes);
    const int32_t reach = PICK(&self->state, 20, 55, 70, 127);
    for (size_t i = 0; i < count; i++) {
        const int32_t most = one_in(&self->state, 500) ? 255 : reach;
        const int64_t code = type.zero_point + from_to(self, -most, most);
        codes[i] = (uint8_t)tn_saturate(code, tn_dtype_range(type.dtype));
    }
    type.data = codes;
    return self->builder->constant(self->builder, &type, false);
}

static void build_dynamic_product(tn_builder* builder, const fixture* graph) {
    maker self = maker_of(builder, graph);
    const int64_t rows = one_in(&self.state, 3) ? 1 : from_to(&self, 2, 19);
    const int64_t depth = from_to(&self, 1, 70 * LARGE);
    const int64_t columns = from_to(&self, 1, 170);
    const value x = reals(&self, F32(rows, depth));
    tn_node quantize = tn_node_of(TN_OP_DYNAMIC_QUANTIZE, NULL, 1, &x);
    quantize.output_count = 3;
    value inputs[3];
    builder->node(builder, &quantize, inputs);
    const value by_column = reals(&self, F32(one_in(&self.state, 2) ? columns : 1));
    const value scales = tn_build_binary(builder, TN_BINARY_MUL, inputs[1], by_column);
    inputs[1] = trained_weights(&self, any_codes(&self, F32(depth, columns)));
    value y = tn_build_op(builder, TN_OP_MATMUL_INTEGER, NULL, TN_COUNT(inputs), inputs);
    y = tn_build_binary(builder, TN_BINARY_MUL, tn_build_cast(builder, y, TN_F32), scales);
    for (int64_t i = 0, sums = from_to(&self, 0, 2); i < sums; i++) {
        y = tn_build_binary(builder, TN_BINARY_ADD, y, reals(&self, F32(i ? rows : 1, columns)));
    }
    builder->output(builder, 0, y);
}

static void dynamically_quantized_products_are_exact(void** state) {
    (void)state;
    compare_all(build_dynamic_product, "q8_dynamic_gemm");
}

/// Two layers with the same weights and different multipliers, and their sum.
static void build_residual(tn_builder* builder, const fixture* graph) {
    maker self = maker_of(builder, graph);
    const tn_tensor type = any_codes(&self, F32(20, 24));
    value inputs[2];
    inputs[0] = variable(&self, type);
    inputs[1] = constant(&self, any_codes(&self, F32(24, 24)));
    tn_node node = tn_node_of(TN_OP_FULLY_CONNECTED, NULL, 2, inputs);
    node.multiplier_count = 1;
    node.multipliers = &(double){0.001};
    const value first = build(&self, node, &type);
    node.multipliers = &(double){0.002};
    finish(&self, binary(&self, first, build(&self, node, &type)));
}

static void a_residual_op_joins_its_layer(void** state) {
    (void)state;
    const fixture graph = {
        .build = build_residual, .inputs = {F32(POOL)}, .seed = 1, .plugins = {PLUGIN}};
    const char* steps = compare(graph, 0);
    assert_mentions(steps, "q8_gemm");
    assert_null(strstr(steps, "q8 binary"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convolutions_are_exact),
        cmocka_unit_test(depthwise_convolutions_are_exact),
        cmocka_unit_test(matrix_products_are_exact),
        cmocka_unit_test(elementwise_ops_are_exact),
        cmocka_unit_test(pools_and_means_are_exact),
        cmocka_unit_test(resizes_are_exact_alone_and_with_an_arg_max),
        cmocka_unit_test(softmax_is_exact),
        cmocka_unit_test(dynamically_quantized_products_are_exact),
        cmocka_unit_test(a_residual_op_joins_its_layer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
