/// Backends with their own memory and queue.
#include <tenon/kit.h>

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
    f.options.flags = TN_COMPILE_STRICT;
    assert_int_equal(fixture_open(&f), TN_DEVICE_ERROR);
    assert_mentions(f.why.text, "a path leaves a group and comes back to it");
    fixture_close(&f);
}

static void a_late_error_reaches_the_caller(void** state) {
    (void)state;
    fixture f = on_accelerator(three_negations, (const char*[]){"accelerator.fail=1"});
    f.options.flags = TN_COMPILE_STRICT;
    f.inputs[0].data = (float[]){1, 2};
    assert_ok(&f, fixture_open(&f));
    assert_int_equal(fixture_run(&f), TN_DEVICE_ERROR);
    assert_string_equal(f.why.text, "backend accelerator failed in its sync step: it overheated");
    fixture_close(&f);
}

static void a_factory_that_declines_after_a_yes_is_at_fault(void** state) {
    (void)state;
    fixture f = on_accelerator(three_negations, (const char*[]){"accelerator.lie=1"});
    f.options.flags = TN_COMPILE_STRICT;
    assert_int_equal(fixture_open(&f), TN_DEVICE_ERROR);
    assert_mentions(f.why.text, "backend accelerator claimed support, then declined: not today");
    fixture_close(&f);
}

static tn_status fail_to_start(const tn_host* host, uint32_t index, tn_device** out_device,
                               tn_message* why) {
    (void)host;
    (void)index;
    (void)out_device;
    return tn_fail(why, TN_INVALID, "its firmware is damaged");
}

static void a_broken_driver_spoils_only_the_runs_that_insist_on_it(void** state) {
    (void)state;
    tn_plugin broken = accelerator_plugin;
    broken.open_device = fail_to_start;
    fixture automatic = {.build = sandwich, .inputs = {F32(2)}, .plugins = {&broken}};
    assert_sandwich(&automatic);
    assert_mentions(automatic.notices.text, "its firmware is damaged");
    fixture_close(&automatic);
    fixture named = on_accelerator(sandwich, NULL);
    named.plugins[0] = &broken;
    named.options.flags = TN_COMPILE_STRICT;
    assert_int_equal(fixture_open(&named), TN_INVALID);
    fixture_close(&named);
}

static void four_doublings(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = b->input(b, 0);
    for (int i = 0; i < 4; i++) x = tn_build_binary(b, TN_BINARY_ADD, x, x);
    b->output(b, 0, x);
}

static void note_tensor(void* user, uint32_t step, const tn_tensor* tensor) {
    (void)step;
    tn_message_append(user, "%g ", *(const float*)tensor->data);
}

static tn_status double_one(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)node;
    (void)why;
    *(float*)execution->outputs[0]->data = 2 * *(const float*)execution->inputs[0]->data;
    return TN_OK;
}

static const void* queue_only(const char* id) {
    return strcmp(id, TN_EXTENSION_QUEUE) == 0 ? accelerator_plugin.extension(id) : NULL;
}

static tn_status create_doubler(tn_device* device, const tn_node* node, tn_workload** out_workload,
                                tn_message* why) {
    static const tn_kit_op row = {TN_OP_BINARY, .run = double_one};
    return tn_kit_create(&row, 1, device, node, out_workload, why);
}

static void an_observer_sees_queued_results_before_their_memory_is_used_again(void** state) {
    (void)state;
    tn_plugin in_host_memory = accelerator_plugin;
    in_host_memory.extension = queue_only;
    in_host_memory.create_workload = create_doubler;
    fixture f = on_accelerator(four_doublings, NULL);
    f.plugins[0] = &in_host_memory;
    f.inputs[0] = F32(1);
    assert_ok(&f, fixture_open(&f));
    tn_message seen = {""};
    tn_context_observe(f.context, TN_DESC(tn_observer, .user = &seen, .tensor = note_tensor), NULL);
    fixture_compute(&f, (float[]){1});
    assert_string_equal(seen.text, "2 4 8 16 ");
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
        cmocka_unit_test(a_broken_driver_spoils_only_the_runs_that_insist_on_it),
        cmocka_unit_test(an_observer_sees_queued_results_before_their_memory_is_used_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
