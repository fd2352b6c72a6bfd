/// The arena and its views.
#include "fixture.h"

static void chain(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = b->input(b, 0);
    for (int i = 0; i < 50; i++) x = tn_build_unary(b, TN_UNARY_NEG, x);
    b->output(b, 0, x);
}

static void a_chain_needs_two_tensors_of_memory(void** state) {
    (void)state;
    fixture f = {.build = chain, .inputs = {F32(1024)}, .options.backends = "ref"};
    const tn_plan* plan = fixture_plan(&f);
    assert_in_range(plan->arena_bytes, 4096, 2 * 4096 + 256);
    assert_int_equal(count_steps(plan, TN_STEP_COPY), 0);
    fixture_close(&f);
}

static void joined_and_reshaped(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = b->input(b, 0);
    const tn_tensor* parts[] = {tn_build_unary(b, TN_UNARY_NEG, x),
                                tn_build_unary(b, TN_UNARY_ABS, x)};
    b->output(b, 0, tn_build_reshape(b, tn_build_concat(b, 2, parts, 0), 2, (int64_t[]){2, 2}));
}

static void concatenation_and_reshape_are_views(void** state) {
    (void)state;
    fixture f = {.build = joined_and_reshaped, .inputs = {F32(2)}, .options.backends = "ref"};
    assert_all_close(fixture_compute(&f, (float[]){1, -2}), (float[]){-1, 2, 1, 2}, 4, 0);
    assert_int_equal(count_steps(fixture_plan(&f), TN_STEP_VIEW), 2);
    assert_int_equal(fixture_plan(&f)->arena_bytes, 0);
    fixture_close(&f);
}

static void awkward_outputs(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* negated = tn_build_unary(b, TN_UNARY_NEG, b->input(b, 0));
    b->output(b, 0, b->input(b, 0));
    b->output(b, 1, negated);
    b->output(b, 2, negated);
    b->output(b, 3, tn_build_scalar(b, TN_F32, 7));
}

static void an_input_a_constant_and_a_repeat_can_be_outputs(void** state) {
    (void)state;
    fixture f = {.build = awkward_outputs, .output_count = 4, .inputs = {F32(1)}};
    assert_ok(&f, fixture_open(&f));
    float results[4] = {0};
    for (uint32_t i = 0; i < 4; i++) {
        assert_ok(&f, tn_context_set_output(f.context, i, &results[i], sizeof(float), &f.why));
    }
    fixture_compute(&f, (float[]){3});
    assert_all_close(results, (float[]){3, -3, -3, 7}, 4, 0);
    fixture_close(&f);
}

static void empty_tensors_run(void** state) {
    (void)state;
    fixture f = {.build = chain, .inputs = {F32(3, 0)}};
    fixture_compute(&f, NULL);
    assert_true(tn_same_shape(tn_context_output(f.context, 0), &f.inputs[0]));
    fixture_close(&f);
}

static void an_output_buffer_that_is_too_small_is_refused(void** state) {
    (void)state;
    fixture f = {.build = chain, .inputs = {F32(2)}};
    fixture_compute(&f, (float[]){1, 2});
    float small = 0;
    assert_ok(&f, tn_context_set_output(f.context, 0, &small, sizeof small, &f.why));
    assert_int_equal(fixture_run(&f), TN_INVALID);
    assert_mentions(f.why.text, "needs 8 aligned bytes; its buffer has 4");
    fixture_close(&f);
}

static void an_output_that_overlaps_an_input_is_refused(void** state) {
    (void)state;
    fixture f = {.build = chain, .inputs = {F32(2)}};
    f.inputs[0].name = "x";
    f.inputs[0].data = fixture_compute(&f, (float[]){1, 2});
    assert_int_equal(fixture_run(&f), TN_INVALID);
    assert_mentions(f.why.text, "input \"x\" overlaps the memory of output 0");
    float both[] = {1, 2, 0, 0};
    f.inputs[0].data = both;
    assert_ok(&f, tn_context_set_output(f.context, 0, both + 1, sizeof(float[2]), &f.why));
    assert_int_equal(fixture_run(&f), TN_INVALID);
    assert_ok(&f, tn_context_set_output(f.context, 0, both + 2, sizeof(float[2]), &f.why));
    assert_all_close(fixture_compute(&f, both), (float[]){1, 2}, 2, 0);
    fixture_close(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_needs_two_tensors_of_memory),
        cmocka_unit_test(concatenation_and_reshape_are_views),
        cmocka_unit_test(an_input_a_constant_and_a_repeat_can_be_outputs),
        cmocka_unit_test(empty_tensors_run),
        cmocka_unit_test(an_output_buffer_that_is_too_small_is_refused),
        cmocka_unit_test(an_output_that_overlaps_an_input_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
