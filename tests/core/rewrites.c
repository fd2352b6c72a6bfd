/// What the rewrites remove. That they keep the results is tested on random graphs.
#include <math.h>

#include "fixture.h"

static const tn_tensor* normalise(tn_builder* b, uint64_t* seed, const tn_tensor* x) {
    const tn_tensor* mean = random_constant(b, seed, F32(x->dims[1]));
    const tn_tensor* inputs[] = {x, mean, tn_build_unary(b, TN_UNARY_EXP, mean), mean, mean};
    return tn_build_op(b, TN_OP_BATCH_NORM, TN_DESC(tn_norm_desc, .axis = 1), 5, inputs);
}

static const tn_tensor* shuffle(tn_builder* b, const tn_tensor* x) {
    const int64_t halves[] = {1, 2, x->dims[1] / 2, x->dims[2], x->dims[3]};
    const tn_tensor* swapped =
        tn_build_transpose(b, tn_build_reshape(b, x, 5, halves), 5, (int32_t[]){0, 2, 1, 3, 4});
    return tn_build_reshape(b, swapped, 4, x->dims);
}

static void channels_first_network(tn_builder* b, const fixture* f) {
    uint64_t seed = f->seed;
    const tn_tensor* x = channels_first_conv(b, &seed, b->input(b, 0), 8);
    x = tn_build_clamp(b, normalise(b, &seed, x), 0, INFINITY);
    const tn_tensor* branch = channels_first_conv(b, &seed, x, 8);
    branch = tn_build_binary(b, TN_BINARY_ADD, branch, random_constant(b, &seed, F32(8, 1, 1)));
    const tn_tensor* parts[] = {tn_build_binary(b, TN_BINARY_ADD, x, branch), x};
    x = shuffle(b, tn_build_concat(b, 2, parts, 1));
    x = tn_build_binary(b, TN_BINARY_MUL, x, tn_build_reduce(b, TN_REDUCE_MEAN, x, 0xC, true));
    b->output(b, 0, channels_first_conv(b, &seed, x, 4));
}

static void a_cnn_keeps_one_transposition_at_each_end(void** state) {
    (void)state;
    fixture f = {.build = channels_first_network, .inputs = {F32(1, 3, 5, 6)}};
    const tn_plan* plan = fixture_plan(&f);
    assert_int_equal(count_nodes(plan, TN_OP_TRANSPOSE), 2);
    assert_int_equal(plan->nodes[0]->node->op, TN_OP_TRANSPOSE);
    assert_int_equal(plan->nodes[plan->node_count - 1]->node->op, TN_OP_TRANSPOSE);
    assert_int_equal(count_nodes(plan, TN_OP_CHANNEL_SHUFFLE), 1);
    fixture_close(&f);
}

static void batch_norm_bias_and_clamp_join_their_convolution(void** state) {
    (void)state;
    fixture f = {.build = channels_first_network, .inputs = {F32(1, 3, 5, 6)}};
    const tn_plan* plan = fixture_plan(&f);
    assert_int_equal(count_nodes(plan, TN_OP_BATCH_NORM) + count_nodes(plan, TN_OP_CLAMP), 0);
    assert_int_equal(count_nodes(plan, TN_OP_BINARY), 2);
    assert_true(plan->nodes[1]->node->has_clamp);
    fixture_close(&f);
}

static void constants_and_dead_nodes(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = b->input(b, 0);
    tn_build_unary(b, TN_UNARY_EXP, x);
    const tn_tensor* three = tn_build_unary(b, TN_UNARY_SQRT, tn_build_scalar(b, TN_F32, 9));
    b->output(b, 0, tn_build_binary(b, TN_BINARY_MUL, x, three));
}

static void constants_fold_unless_rewrites_are_off(void** state) {
    (void)state;
    for (uint32_t off = 0; off < 2; off++) {
        fixture f = {.build = constants_and_dead_nodes, .inputs = {F32(2)}};
        f.options.flags = off ? TN_COMPILE_NO_REWRITES : 0;
        assert_all_close(fixture_compute(&f, (float[]){1, 2}), (float[]){3, 6}, 2, 0);
        assert_int_equal(fixture_plan(&f)->node_count, 1 + off);
        fixture_close(&f);
    }
}

static void spelt_out_swish(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = b->input(b, 0);
    b->output(b, 0, tn_build_binary(b, TN_BINARY_MUL, x, tn_build_unary(b, TN_UNARY_SIGMOID, x)));
}

static void patterns_form_unless_rewrites_are_off(void** state) {
    (void)state;
    for (uint32_t off = 0; off < 2; off++) {
        fixture f = {.build = spelt_out_swish, .inputs = {F32(2)}};
        f.options.flags = off ? TN_COMPILE_NO_REWRITES : 0;
        assert_all_close(fixture_compute(&f, (float[]){0, 1}), (float[]){0, 0.7310586F}, 2, 1e-6F);
        assert_int_equal(count_nodes(fixture_plan(&f), TN_OP_ACTIVATION), !off);
        fixture_close(&f);
    }
}

static void long_chain_of_large_constants(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* sum =
        tn_build_broadcast(b, tn_build_scalar(b, TN_F32, 0), 1, (int64_t[]){300});
    for (int i = 0; i < 5000; i++) {
        sum = tn_build_binary(b, TN_BINARY_MAX, sum,
                              tn_build_binary_scalar(b, TN_BINARY_ADD, sum, 1));
    }
    b->output(b, 0, tn_build_binary(b, TN_BINARY_ADD, b->input(b, 0), sum));
}

static void deep_constants_fold_without_recursion_or_repetition(void** state) {
    (void)state;
    fixture f = {.build = long_chain_of_large_constants, .inputs = {F32(1)}};
    assert_true(fixture_compute(&f, (float[]){0.5F})[299] == 5000.5F);
    fixture_close(&f);
}

static void ones_like(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = b->input(b, 0);
    const tn_tensor* shape = tn_build_cast(b, tn_build_op(b, TN_OP_SHAPE, NULL, 1, &x), TN_I64);
    const int64_t* dims = b->value(b, shape);
    if (dims) b->output(b, 0, tn_build_broadcast(b, tn_build_scalar(b, TN_F32, 1), x->rank, dims));
}

static void the_shape_of_a_large_input_is_a_constant(void** state) {
    (void)state;
    fixture f = {.build = ones_like, .inputs = {F32(3, 1000)}};
    assert_int_equal(fixture_plan(&f)->node_count, 0);
    assert_true(tn_same_shape(tn_context_output(f.context, 0), &f.inputs[0]));
    fixture_close(&f);
}

static void clamps_that_do_not_overlap(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = tn_build_binary_scalar(b, TN_BINARY_MUL, b->input(b, 0), 2);
    b->output(b, 0, tn_build_clamp(b, tn_build_clamp(b, x, 0, 1), 2, 3));
}

static void clamps_apply_in_order(void** state) {
    (void)state;
    fixture f = {.build = clamps_that_do_not_overlap, .inputs = {F32(2)}};
    assert_all_close(fixture_compute(&f, (float[]){-5, 5}), (float[]){2, 2}, 2, 0);
    fixture_close(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cnn_keeps_one_transposition_at_each_end),
        cmocka_unit_test(batch_norm_bias_and_clamp_join_their_convolution),
        cmocka_unit_test(constants_fold_unless_rewrites_are_off),
        cmocka_unit_test(patterns_form_unless_rewrites_are_off),
        cmocka_unit_test(deep_constants_fold_without_recursion_or_repetition),
        cmocka_unit_test(the_shape_of_a_large_input_is_a_constant),
        cmocka_unit_test(clamps_apply_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
