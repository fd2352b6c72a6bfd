/// Priorities, fallback, lowering and their explanations.
#include "accelerator.h"
#include "fixture.h"

static void negate_then_exponentiate(tn_builder* b, const fixture* f) {
    (void)f;
    b->origin(b, "minus");
    const tn_tensor* x = tn_build_unary(b, TN_UNARY_NEG, b->input(b, 0));
    b->origin(b, "growth");
    b->output(b, 0, tn_build_unary(b, TN_UNARY_EXP, x));
}

static fixture with_backends(const char* backends) {
    return (fixture){.build = negate_then_exponentiate,
                     .inputs = {F32(2)},
                     .plugins = {&accelerator_plugin},
                     .options.backends = backends};
}

static void a_fallback_is_announced_with_its_node_and_reason(void** state) {
    (void)state;
    fixture f = with_backends("accelerator");
    const tn_plan* plan = fixture_plan(&f);
    assert_string_equal(plan->nodes[0]->backend, "accelerator");
    assert_false(plan->nodes[0]->fallback);
    assert_true(plan->nodes[1]->fallback);
    assert_string_equal(plan->nodes[1]->verdicts[0]->reason, "it only negates and adds");
    assert_mentions(f.notices.text, "\"growth\" (unary) runs on ");
    assert_mentions(f.notices.text, "accelerator: it only negates and adds");
    fixture_close(&f);
}

static void a_named_backend_is_no_fallback(void** state) {
    (void)state;
    fixture f = with_backends("accelerator, ref");
    f.options.flags = TN_COMPILE_STRICT;
    assert_string_equal(fixture_plan(&f)->nodes[1]->backend, "ref");
    assert_string_equal(f.notices.text, "");
    fixture_close(&f);
}

static void strict_placement_refuses_a_fallback(void** state) {
    (void)state;
    fixture f = with_backends("accelerator");
    f.options.flags = TN_COMPILE_STRICT;
    assert_int_equal(fixture_open(&f), TN_UNSUPPORTED);
    assert_mentions(f.why.text, "\"growth\" (unary); accelerator: it only negates and adds");
    fixture_close(&f);
}

static void clamped_sum(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = b->input(b, 0);
    b->output(b, 0, tn_build_clamp(b, tn_build_binary(b, TN_BINARY_ADD, x, x), 0, 6));
}

static void a_node_that_is_handed_back_keeps_the_backends_reason(void** state) {
    (void)state;
    fixture f = with_backends("accelerator");
    f.build = clamped_sum;
    f.options.options = (const char*[]){"accelerator.reject=1"};
    f.options.option_count = 1;
    assert_string_equal(fixture_plan(&f)->nodes[0]->verdicts[0]->reason, "no room for a binary op");
    fixture_close(&f);
}

static void a_backend_without_a_clamp_keeps_the_node_before_it(void** state) {
    (void)state;
    fixture f = with_backends("accelerator");
    f.build = clamped_sum;
    assert_all_close(fixture_compute(&f, (float[]){-1, 2}), (float[]){0, 4}, 2, 0);
    const tn_plan* plan = fixture_plan(&f);
    assert_int_equal(plan->node_count, 2);
    assert_string_equal(plan->nodes[0]->backend, "accelerator");
    assert_true(plan->nodes[1]->fallback);
    fixture_close(&f);
}

static void three_branches(tn_builder* b, const fixture* f) {
    (void)f;
    for (uint32_t i = 0; i < 3; i++) {
        const tn_tensor* x = tn_build_unary(b, TN_UNARY_NEG, b->input(b, 0));
        b->output(b, i, tn_build_unary(b, TN_UNARY_EXP, x));
    }
}

static void independent_nodes_of_a_backend_share_a_partition(void** state) {
    (void)state;
    fixture f = with_backends("accelerator");
    f.build = three_branches;
    f.output_count = 3;
    assert_int_equal(fixture_plan(&f)->partition_count, 2);
    fixture_close(&f);
}

static void assert_refused(tn_compile_options options, tn_status status, const char* text) {
    fixture f = with_backends(NULL);
    f.options = options;
    assert_int_equal(fixture_open(&f), status);
    assert_mentions(f.why.text, text);
    fixture_close(&f);
}

static tn_compile_options with_option(const char* const* option) {
    return (tn_compile_options){.options = option, .option_count = 1};
}

static void mistaken_options_are_named(void** state) {
    (void)state;
    assert_refused((tn_compile_options){.backends = "ref,acme"}, TN_NOT_FOUND,
                   "no backend \"acme\" is loaded; the loaded ones are: accelerator");
    assert_refused((tn_compile_options){.backends = "ref", .device = "7"}, TN_NOT_FOUND,
                   "matches \"7\"");
    assert_refused(with_option((const char*[]){"accelerator.speed=9"}), TN_INVALID,
                   "has no option \"speed\"");
    assert_refused(with_option((const char*[]){"accelerator.group=9"}), TN_INVALID, "from 0 to 1");
    assert_refused(with_option((const char*[]){"group"}), TN_INVALID, "ID.KEY=VALUE");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fallback_is_announced_with_its_node_and_reason),
        cmocka_unit_test(a_named_backend_is_no_fallback),
        cmocka_unit_test(strict_placement_refuses_a_fallback),
        cmocka_unit_test(a_node_that_is_handed_back_keeps_the_backends_reason),
        cmocka_unit_test(a_backend_without_a_clamp_keeps_the_node_before_it),
        cmocka_unit_test(independent_nodes_of_a_backend_share_a_partition),
        cmocka_unit_test(mistaken_options_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
