// Fusion, tiling, threads and views, on graphs large enough to need them, against ref.
#include <math.h>
#include <stdlib.h>

#include "compare.h"

static tn_tensor random_shape(uint64_t* state) {
    static const int64_t channels[] = {1, 2, 3, 4, 12, 33, 64, 1100};
    const int64_t depth = channels[random_below(state, TN_COUNT(channels))];
    const uint32_t side = depth > 100 ? 4 : depth > 20 ? 24 : 48;
    const int64_t batch = 1 + random_below(state, 2);
    const int64_t height = 1 + random_below(state, side);
    return F32(batch, height, 1 + random_below(state, side), depth);
}

static void compare_random_graphs(build_function* build, uint32_t output_count, uint64_t count) {
    for (uint64_t seed = 0; seed < count; seed++) {
        uint64_t state = ~seed;
        compare((fixture){.build = build,
                          .inputs = {random_shape(&state)},
                          .output_count = output_count,
                          .seed = seed},
                2e-5F);
    }
}

/// A constant, or a reduction of `x`, that broadcasts to `x`.
static value smaller(tn_builder* builder, uint64_t* state, value x) {
    const uint32_t axes = random_below(state, 16);
    if (random_below(state, 2)) return tn_build_reduce(builder, TN_REDUCE_MEAN, x, axes, true);
    tn_tensor shape = tn_tensor_of(TN_F32, x->rank, x->dims);
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        if (axes >> axis & 1) shape.dims[axis] = 1;
    }
    return random_constant(builder, state, shape);
}

/// Results are continuous in a and b and stay near -1 to 1. Only the input `x` meets a threshold.
static value random_map(tn_builder* builder, uint64_t* state, value x, value a, value b) {
    static const tn_dtype types[] = {TN_F16, TN_BF16, TN_I64, TN_I16, TN_U8, TN_BOOL};
    switch (random_below(state, 9)) {
        case 0: return tn_build_unary(builder, TN_UNARY_TANH, a);
        case 1: return tn_build_binary(builder, TN_BINARY_MUL, a, b);
        case 2: return tn_build_binary(builder, TN_BINARY_MAX, smaller(builder, state, b), a);
        case 3:
            return tn_build_clamp(builder, tn_build_binary(builder, TN_BINARY_ADD, a, b), -1, 1);
        case 4: return tn_build_broadcast(builder, smaller(builder, state, a), x->rank, x->dims);
        case 5: return tn_build_unary(builder, TN_UNARY_SIN, a);
        case 6: {
            const value product =
                tn_build_binary(builder, TN_BINARY_MUL, a, smaller(builder, state, x));
            return tn_build_clamp(builder, tn_build_binary(builder, TN_BINARY_ADD, b, product), -1,
                                  1);
        }
        case 7: {
            const value bound = tn_build_scalar(builder, TN_F32, 0.25);
            return tn_build_select(builder, tn_build_compare(builder, TN_COMPARE_LESS, x, bound), a,
                                   b);
        }
        default: {
            const value doubled = tn_build_binary(builder, TN_BINARY_ADD, x, x);
            const value other =
                tn_build_cast(builder, doubled, types[random_below(state, TN_COUNT(types))]);
            return tn_build_clamp(
                builder,
                tn_build_binary(builder, TN_BINARY_SUB, tn_build_cast(builder, other, TN_F32), a),
                -1, 1);
        }
    }
}

static void build_chains(tn_builder* builder, const fixture* self) {
    uint64_t state = self->seed;
    value values[24] = {builder->input(builder, 0)};
    const uint32_t count = 3 + random_below(&state, TN_COUNT(values) - 2);
    for (uint32_t i = 1; i < count; i++) {
        const value a = values[i - 1 - random_below(&state, i < 2 ? i : 2)];
        const value b = values[random_below(&state, i)];
        values[i] = random_map(builder, &state, values[0], a, b);
    }
    builder->output(builder, 0, values[random_below(&state, count)]);
    const value joined = tn_build_concat(builder, 2, values + count - 2, 3);
    builder->output(builder, 1, tn_build_unary(builder, TN_UNARY_NEG, joined));
}

static void random_elementwise_graphs_match(void** state) {
    (void)state;
    compare_random_graphs(build_chains, 2, 300);
}

static value random_slice(tn_builder* builder, uint64_t* state, value x) {
    tn_slice_desc slice = {sizeof slice};
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        static const int64_t steps[] = {1, 1, 1, 2, -1};
        const int64_t skipped = x->dims[axis] > 1 && random_below(state, 3) == 0;
        slice.step[axis] = steps[random_below(state, TN_COUNT(steps))];
        slice.begin[axis] = slice.step[axis] < 0 ? x->dims[axis] - 1 : skipped;
        slice.size[axis] = (x->dims[axis] - skipped - 1) / llabs(slice.step[axis]) + 1;
    }
    return tn_build_op(builder, TN_OP_SLICE, &slice, 1, &x);
}

static value random_move(tn_builder* builder, uint64_t* state, value x) {
    int32_t order[] = {0, 1, 2, 3};
    tn_pad_desc pad = {sizeof pad, (int32_t)random_below(state, 4)};
    for (uint32_t axis = 0; axis < 4; axis++) {
        const uint32_t other = random_below(state, axis + 1);
        order[axis] = order[other];
        order[other] = (int32_t)axis;
        pad.before[axis] = random_below(state, 4) / 3;
        pad.after[axis] = random_below(state, 4) / 2;
    }
    const tn_shuffle_desc shuffle = {sizeof shuffle, 3,
                                     x->dims[3] % 3 ? 2 - (int32_t)(x->dims[3] % 2) : 3};
    const tn_depth_desc depth = {sizeof depth, 2, order[0] % 2};
    switch (random_below(state, 6)) {
        case 0: return random_slice(builder, state, x);
        case 1: return tn_build_op(builder, TN_OP_PAD, &pad, 1, &x);
        case 2: return tn_build_op(builder, TN_OP_CHANNEL_SHUFFLE, &shuffle, 1, &x);
        case 3: return tn_build_concat(builder, 2, (value[]){x, x}, order[0]);
        case 4:
            return x->dims[3] % 4 ? x : tn_build_op(builder, TN_OP_DEPTH_TO_SPACE, &depth, 1, &x);
        default: return tn_build_transpose(builder, x, 4, order);
    }
}

static void build_moves(tn_builder* builder, const fixture* self) {
    static const tn_dtype types[] = {TN_F32, TN_F32, TN_I8, TN_F16, TN_I64};
    uint64_t state = self->seed;
    value x = tn_build_binary_scalar(builder, TN_BINARY_MUL, builder->input(builder, 0), 100);
    x = tn_build_cast(builder, x, types[random_below(&state, TN_COUNT(types))]);
    for (int i = 0; i < 3; i++) x = random_move(builder, &state, x);
    builder->output(builder, 0, tn_build_cast(builder, x, TN_F32));
}

static void random_movement_matches(void** state) {
    (void)state;
    compare_random_graphs(build_moves, 1, 300);
}

/// A pooling or a resizing, both of which keep the height and width.
static value random_filter(tn_builder* builder, uint64_t* state, value x) {
    const int32_t kind = 1 + (int32_t)random_below(state, 3);
    const int32_t side = 2 + (int32_t)random_below(state, 3);
    if (random_below(state, 3)) {
        const tn_pool_desc pool = {sizeof pool, kind,   {side, 3},     {1, 1},
                                   {1, 1},      {1, 1}, {side - 2, 1}, .count_padding = side % 2};
        return tn_build_op(builder, TN_OP_POOL2D, &pool, 1, &x);
    }
    tn_resize_desc resize = {sizeof resize, 1 + kind % 2, side - 2, {5, 7}};
    const value small = tn_build_op(builder, TN_OP_RESIZE, &resize, 1, &x);
    for (int i = 0; i < 2; i++) resize.size[i] = (int32_t)x->dims[i + 1];
    return tn_build_op(builder, TN_OP_RESIZE, &resize, 1, &small);
}

/// The two halves are columns of their concatenation, both where they are written and read.
static void build_columns(tn_builder* builder, const fixture* self) {
    uint64_t state = self->seed;
    const value x = builder->input(builder, 0);
    value halves[2];
    halves[0] = random_filter(builder, &state, x);
    halves[1] = random_filter(builder, &state, halves[0]);
    const value joined = tn_build_concat(builder, 2, halves, 3);
    const tn_pool_desc whole = {
        sizeof whole, TN_POOL_AVERAGE, {(int32_t)x->dims[1], (int32_t)x->dims[2]}, {1, 1}, {1, 1}};
    builder->output(builder, 0, tn_build_op(builder, TN_OP_POOL2D, &whole, 1, &halves[1]));
    builder->output(
        builder, 1,
        tn_build_reduce(builder, TN_REDUCE_MEAN, joined, random_below(&state, 16), false));
    const tn_softmax_desc softmax = {sizeof softmax, (int32_t)random_below(&state, 4), 1};
    builder->output(builder, 2, tn_build_op(builder, TN_OP_LOG_SOFTMAX, &softmax, 1, &joined));
}

static void filters_read_and_write_columns_of_a_concatenation(void** state) {
    (void)state;
    compare_random_graphs(build_columns, 3, 100);
}

#define OP(kind, a, b) tn_build_binary(builder, TN_BINARY_##kind, a, b)
#define BY(kind, a, scalar) tn_build_binary_scalar(builder, TN_BINARY_##kind, a, scalar)
#define OF(kind, x) tn_build_unary(builder, TN_UNARY_##kind, x)
#define ALONG_ROWS(kind, x) tn_build_reduce(builder, TN_REDUCE_##kind, x, 2, true)

enum {
    GELU,
    GELU_TANH,
    GELU_POWER,
    SWISH,
    HARD_SWISH,
    NEARLY_GELU,
    LAYER_NORM,
    RMS_NORM,
    SOFTMAX,
    SPELLINGS
};

static value spell(tn_builder* builder, uint64_t spelling, value x) {
    uint64_t state = 1;
    const value gamma = random_constant(builder, &state, F32(x->dims[1]));
    const value centred = OP(SUB, x, ALONG_ROWS(MEAN, x));
    const value cubic = spelling == GELU_POWER ? BY(MUL, BY(POW, x, 3), 0.044715)
                                               : OP(MUL, x, OP(MUL, x, BY(MUL, x, 0.044715)));
    const value weights = OF(EXP, OP(SUB, x, ALONG_ROWS(MAX, x)));
    switch (spelling) {
        case GELU: return BY(MUL, OP(MUL, x, BY(ADD, OF(ERF, BY(DIV, x, M_SQRT2)), 1)), 0.5);
        case NEARLY_GELU: return BY(MUL, OP(MUL, x, BY(ADD, OF(ERF, BY(DIV, x, 1.414)), 1)), 0.5);
        case SWISH: return OP(MUL, OF(SIGMOID, x), x);
        case HARD_SWISH:
            return BY(DIV, OP(MUL, x, tn_build_clamp(builder, BY(ADD, x, 3), 0, 6)), 6);
        case LAYER_NORM: {
            const value deviation = OF(SQRT, BY(ADD, ALONG_ROWS(MEAN, BY(POW, centred, 2)), 0.01));
            return OP(ADD, OP(MUL, OP(DIV, centred, deviation), gamma),
                      random_constant(builder, &state, F32(1, x->dims[1])));
        }
        case RMS_NORM:
            return OP(MUL, gamma,
                      OP(MUL, x,
                         OF(RECIPROCAL, OF(SQRT, BY(ADD, ALONG_ROWS(MEAN, OP(MUL, x, x)), 0.01)))));
        case SOFTMAX: return OP(DIV, weights, ALONG_ROWS(SUM, weights));
        default:
            return OP(MUL, BY(MUL, x, 0.5),
                      BY(ADD, OF(TANH, BY(MUL, OP(ADD, x, cubic), sqrt(2 / M_PI))), 1));
    }
}

static void build_spelling(tn_builder* builder, const fixture* self) {
    builder->output(builder, 0, spell(builder, self->seed, builder->input(builder, 0)));
}

static void spelt_out_ops_become_their_one_kernel(void** state) {
    (void)state;
    static const char* const kernels[SPELLINGS] = {[NEARLY_GELU] = "map chain",
                                                   [LAYER_NORM] = "norm",
                                                   [RMS_NORM] = "norm",
                                                   [SOFTMAX] = "softmax"};
    for (uint64_t spelling = 0; spelling < SPELLINGS; spelling++) {
        const fixture graph = {.build = build_spelling, .inputs = {F32(70, 100)}, .seed = spelling};
        assert_string_equal(compare(graph, 2e-6F), kernels[spelling] ? kernels[spelling] : "map");
    }
}

static void build_exposed_middle(tn_builder* builder, const fixture* self) {
    const value x = builder->input(builder, 0);
    const value middle = self->seed ? OF(SIGMOID, x) : OP(SUB, x, ALONG_ROWS(MEAN, x));
    const value scale =
        self->seed ? x : OF(RSQRT, BY(ADD, ALONG_ROWS(MEAN, OP(MUL, middle, middle)), 0.01));
    builder->output(builder, 0, OP(MUL, middle, scale));
    builder->output(builder, 1, middle);
}

static void build_exposed_product(tn_builder* builder, const fixture* self) {
    uint64_t state = self->seed;
    const value x = tn_build_matmul(builder, builder->input(builder, 0),
                                    random_constant(builder, &state, F32(8, 8)), false);
    builder->output(builder, 0, spell(builder, SWISH, x));
    builder->output(builder, 1, x);
}

static void an_activation_does_not_overwrite_a_product_that_is_needed(void** state) {
    (void)state;
    const fixture graph = {
        .build = build_exposed_product, .inputs = {F32(9, 8)}, .output_count = 2};
    assert_mentions(compare(graph, 2e-6F), ", map");
}

static void a_tensor_inside_a_pattern_is_still_written_if_it_is_needed(void** state) {
    (void)state;
    fixture graph = {.build = build_exposed_middle, .inputs = {F32(70, 100)}, .output_count = 2};
    assert_string_equal(compare(graph, 2e-6F), "reduce, map, norm");
    graph.seed = 1;
    assert_string_equal(compare(graph, 2e-6F), "map chain");
}

static void build_product_and_sum(tn_builder* builder, const fixture* self) {
    (void)self;
    const value x = builder->input(builder, 0);
    builder->output(builder, 0, BY(ADD, BY(MUL, x, 1.7), 0.3));
}

static void a_fused_product_and_sum_still_round_twice(void** state) {
    (void)state;
    const fixture graph = {.build = build_product_and_sum, .inputs = {F32(70, 100)}};
    assert_string_equal(compare(graph, 0), "map");
}

/// Bit 0 of the seed makes keys repeat, and bit 1 makes a weight infinite. Some indices are no key.
static void build_one_hot_product(tn_builder* builder, const fixture* self) {
    enum { KEYS = 300, WIDTH = 5 };
    int32_t keys[KEYS];
    float weights[KEYS * WIDTH];
    uint64_t state = 1;
    fill_randomly(&state, weights, TN_COUNT(weights));
    for (int32_t i = 0; i < KEYS; i++) keys[i] = self->seed & 1 ? 100 - i / 2 : i;
    if (self->seed & 2) weights[7] = INFINITY;
    const value indices = tn_build_cast(builder, BY(MUL, builder->input(builder, 0), 400), TN_I32);
    const value hits = tn_build_compare(
        builder, TN_COMPARE_EQUAL,
        tn_build_broadcast(builder, indices, 2, (int64_t[]){indices->dims[0], KEYS}),
        tn_build_constant(builder, TN_I32, 1, (int64_t[]){KEYS}, keys));
    const value y = tn_build_matmul(
        builder, tn_build_cast(builder, hits, TN_F32),
        tn_build_constant(builder, TN_F32, 2, (int64_t[]){KEYS, WIDTH}, weights), false);
    const value finite =
        tn_build_compare(builder, TN_COMPARE_LESS, y, tn_build_scalar(builder, TN_F32, 9));
    builder->output(builder, 0,
                    tn_build_select(builder, finite, y, tn_build_scalar(builder, TN_F32, 9)));
}

static void a_one_hot_product_becomes_a_look_up(void** state) {
    (void)state;
    for (uint64_t seed = 0; seed < 4; seed++) {
        const fixture graph = {
            .build = build_one_hot_product, .inputs = {F32(200, 1)}, .seed = seed};
        assert_string_equal(compare(graph, 1e-6F), "map chain, embedding, map chain");
    }
}

/// The seed picks the two factors and the coordinates. The sum is a column of a concatenation.
static void build_pyramid(tn_builder* builder, const fixture* self) {
    uint64_t state = self->seed;
    const value x = builder->input(builder, 0);
    const tn_resize_desc resize = {sizeof resize,
                                   TN_RESIZE_NEAREST,
                                   (int32_t)(self->seed / 9),
                                   {(int32_t)(x->dims[1] * (1 + self->seed % 3)),
                                    (int32_t)(x->dims[2] * (2 + self->seed / 3 % 3))}};
    const value zoomed = tn_build_op(builder, TN_OP_RESIZE, &resize, 1, &x);
    const value lateral = random_constant(builder, &state, tn_tensor_of(TN_F32, 4, zoomed->dims));
    const value sum =
        OF(TANH, OP(SUB, OP(SUB, zoomed, lateral), smaller(builder, &state, lateral)));
    const value halves[] = {sum, OF(NEG, sum)};
    builder->output(builder, 0, self->seed % 2 ? tn_build_concat(builder, 2, halves, 3) : sum);
}

static void a_chain_reads_through_a_resize_by_whole_factors(void** state) {
    (void)state;
    for (uint64_t seed = 0; seed < 27; seed++) {
        const fixture graph = {
            .build = build_pyramid, .inputs = {F32(2, 1 + seed % 4, 19, 20)}, .seed = seed};
        const bool aligns_corners = seed / 9 == TN_COORDINATES_ALIGN_CORNERS;
        assert_int_equal(strstr(compare(graph, 1e-6F), "resize") != NULL, aligns_corners);
    }
}

static void an_unknown_level_is_refused_with_the_known_ones(void** state) {
    (void)state;
    const char* option = BACKEND ".isa=mmx";
    fixture graph = {.build = build_spelling,
                     .inputs = {F32(2, 2)},
                     .options = {.backends = BACKEND, .options = &option, .option_count = 1}};
    assert_int_equal(fixture_open(&graph), TN_INVALID);
    assert_mentions(graph.why.text, "option isa is \"mmx\"; it takes a");
    fixture_close(&graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_elementwise_graphs_match),
        cmocka_unit_test(random_movement_matches),
        cmocka_unit_test(filters_read_and_write_columns_of_a_concatenation),
        cmocka_unit_test(spelt_out_ops_become_their_one_kernel),
        cmocka_unit_test(an_activation_does_not_overwrite_a_product_that_is_needed),
        cmocka_unit_test(a_tensor_inside_a_pattern_is_still_written_if_it_is_needed),
        cmocka_unit_test(a_fused_product_and_sum_still_round_twice),
        cmocka_unit_test(a_one_hot_product_becomes_a_look_up),
        cmocka_unit_test(a_chain_reads_through_a_resize_by_whole_factors),
        cmocka_unit_test(an_unknown_level_is_refused_with_the_known_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
