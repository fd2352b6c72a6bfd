/// When a backend's driver is started, and when `probe_hardware` spares that.
#include <tenon/plugin.h>

#include "accelerator.h"
#include "fixture.h"

static tn_status answer;
static int starts;

static tn_status probe_hardware(tn_message* why) {
    return answer == TN_OK ? TN_OK : tn_fail(why, answer, "the slot is empty");
}

static tn_status start_driver(void** out_driver, tn_message* why) {
    (void)why;
    *out_driver = &starts;
    starts++;
    return TN_OK;
}

static void negate(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = b->input(b, 0);
    tn_node node = tn_node_of(TN_OP_UNARY, TN_DESC(tn_unary_desc, TN_UNARY_NEG), 1, &x);
    node.name = "y";
    b->output(b, 0, tn_build_node(b, &node, NULL));
}

/// Runs a model beside a backend whose probe gives `status`, and returns the notices.
static tn_message run_with(tn_status status, tn_compile_options options) {
    tn_plugin plugin = accelerator_plugin;
    plugin.id = "slow";
    plugin.rank = 500;
    plugin.start_driver = start_driver;
    plugin.probe_hardware = probe_hardware;
    answer = status;
    starts = 0;
    fixture f = {.build = negate, .inputs = {F32(1)}, .plugins = {&plugin}, .options = options};
    assert_float_equal(*fixture_compute(&f, (float[]){2}), -2, 0);
    fixture_close(&f);
    return f.notices;
}

static void a_driver_without_hardware_is_quietly_left_unstarted(void** state) {
    (void)state;
    assert_string_equal(run_with(TN_NOT_FOUND, (tn_compile_options){0}).text, "");
    assert_int_equal(starts, 0);
    run_with(TN_OK, (tn_compile_options){0});
    assert_int_equal(starts, 1);
}

static void a_user_who_expects_the_device_has_it_started_all_the_same(void** state) {
    (void)state;
    const tn_pin* pin = TN_DESC(tn_pin, .name = "y", .backend = "slow");
    const tn_compile_options* const wishes[] = {
        &(tn_compile_options){.backends = "slow"},
        &(tn_compile_options){.device = "0"},
        &(tn_compile_options){.options = (const char*[]){"slow.import=1"}, .option_count = 1},
        &(tn_compile_options){.pins = &pin, .pin_count = 1},
    };
    for (size_t i = 0; i < TN_COUNT(wishes); i++) {
        run_with(TN_NOT_FOUND, *wishes[i]);
        assert_int_equal(starts, 1);
    }
}

static void a_probe_that_fails_leaves_the_question_to_the_driver(void** state) {
    (void)state;
    assert_string_equal(run_with(TN_DEVICE_ERROR, (tn_compile_options){0}).text, "");
    assert_int_equal(starts, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_driver_without_hardware_is_quietly_left_unstarted),
        cmocka_unit_test(a_user_who_expects_the_device_has_it_started_all_the_same),
        cmocka_unit_test(a_probe_that_fails_leaves_the_question_to_the_driver),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
