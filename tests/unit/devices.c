/// Backends with their own memory and queue.
#include "accelerator.h"
#include "fixture.h"

/// -(|-x + (10, 20)|): the accelerator, the host, the accelerator.
static void sandwich(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* offsets = tn_build_constant(b, TN_F32, 1, (int64_t[]){2}, (float[]){10, 20});
    const tn_tensor* x = tn_build_unary(b, TN_UNARY_NEG, b->input(b, 0));
    x = tn_build_unary(b, TN_UNARY_ABS, tn_build_binary(b, TN_BINARY_ADD, x, offsets));
    b->output(b, 0, tn_build_unary(b, TN_UNARY_NEG, x));
}

static void three_negations(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = b->input(b, 0);
    for (int i = 0; i < 3; i++) x = tn_build_unary(b, TN_UNARY_NEG, x);
    b->output(b, 0, x);
}

static fixture on_accelerator(void (*build)(tn_builder*, const fixture*),
                              const char* const* option) {
    return (fixture){
        .build = build,
        .inputs = {F32(2)},
        .plugins = {&accelerator_plugin},
        .options = {.backends = "accelerator", .options = option, .option_count = option != NULL}};
}

static void assert_sandwich(fixture* f) {
    assert_all_close(fixture_compute(f, (float[]){1, 50}), (float[]){-9, -30}, 2, 0);
    assert_all_close(fixture_compute(f, (float[]){2, 21}), (float[]){-8, -1}, 2, 0);
}

static void each_partition_uploads_downloads_and_waits_once(void** state) {
    (void)state;
    fixture f = on_accelerator(sandwich, NULL);
    assert_sandwich(&f);
    const tn_plan* plan = fixture_plan(&f);
    assert_int_equal(plan->partition_count, 3);
    assert_int_equal(count_steps(plan, TN_STEP_UPLOAD), 2);
    assert_int_equal(count_steps(plan, TN_STEP_DOWNLOAD), 2);
    assert_int_equal(count_steps(plan, TN_STEP_SYNC), 2);
    assert_int_equal(plan->transfer_bytes, 4 * sizeof(float[2]));
    fixture_close(&f);
}

static void shared_memory_is_mapped_and_not_copied(void** state) {
    (void)state;
    fixture f = on_accelerator(sandwich, (const char*[]){"accelerator.import=1"});
    assert_sandwich(&f);
    const tn_plan* plan = fixture_plan(&f);
    assert_int_equal(count_steps(plan, TN_STEP_UNMAP), 2);
    assert_int_equal(count_steps(plan, TN_STEP_MAP), 2);
    assert_int_equal(plan->transfer_bytes, 0);
    fixture_close(&f);
}

static void a_group_is_one_step_that_shows_its_nodes(void** state) {
    (void)state;
    fixture f = on_accelerator(three_negations, (const char*[]){"accelerator.group=1"});
    assert_all_close(fixture_compute(&f, (float[]){1, 2}), (float[]){-1, -2}, 2, 0);
    const tn_plan* plan = fixture_plan(&f);
    assert_int_equal(count_steps(plan, TN_STEP_COMPUTE), 1);
    assert_int_equal(plan->steps[plan->nodes[0]->step]->graph->node_count, 3);
    fixture_close(&f);
}

static void a_group_with_a_path_around_it_is_refused(void** state) {
    (void)state;
    fixture f = on_accelerator(three_negations, (const char*[]){"accelerator.cycle=1"});
    assert_int_equal(fixture_open(&f), TN_DEVICE_ERROR);
    assert_mentions(f.why.text, "leaves and comes back");
    fixture_close(&f);
}

static void a_late_error_reaches_the_caller(void** state) {
    (void)state;
    fixture f = on_accelerator(three_negations, (const char*[]){"accelerator.fail=1"});
    f.inputs[0].data = (float[]){1, 2};
    assert_ok(&f, fixture_open(&f));
    assert_int_equal(fixture_run(&f), TN_DEVICE_ERROR);
    assert_string_equal(f.why.text, "backend accelerator failed in its sync step: it overheated");
    fixture_close(&f);
}

static void a_factory_that_declines_after_a_yes_is_at_fault(void** state) {
    (void)state;
    fixture f = on_accelerator(three_negations, (const char*[]){"accelerator.lie=1"});
    assert_int_equal(fixture_open(&f), TN_DEVICE_ERROR);
    assert_mentions(f.why.text, "backend accelerator claimed support, then declined: not today");
    fixture_close(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_partition_uploads_downloads_and_waits_once),
        cmocka_unit_test(shared_memory_is_mapped_and_not_copied),
        cmocka_unit_test(a_group_is_one_step_that_shows_its_nodes),
        cmocka_unit_test(a_group_with_a_path_around_it_is_refused),
        cmocka_unit_test(a_late_error_reaches_the_caller),
        cmocka_unit_test(a_factory_that_declines_after_a_yes_is_at_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
