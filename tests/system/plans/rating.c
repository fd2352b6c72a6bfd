/// Default placement and a backend without estimates. The mock backends differ by sleeping.
#include <stdlib.h>
#include <tenon/kit.h>
#include <unistd.h>

#include "fixture.h"

enum { SLOW_US = 3000, ENDLESS_US = 600 * 1000 * 1000, CHAIN = 3 };

typedef struct mock {
    int unary_us;
    int binary_us;
    bool fails;
    int runs;
} mock;

static mock host;
static mock newcomer;

static tn_status work(mock* backend, const tn_node* node, const tn_execution* execution,
                      tn_message* why) {
    backend->runs++;
    if (backend->fails) return tn_fail(why, TN_DEVICE_ERROR, "it overheated");
    const int us = node->op == TN_OP_UNARY ? backend->unary_us : backend->binary_us;
    for (int left = us; left > 0; left -= 1000) {
        if (tn_cancelled(execution)) return TN_CANCELLED;
        usleep(1000);
    }
    return TN_OK;
}

#define MOCK_BACKEND(name)                                                           \
    static tn_status name##_run(const tn_node* node, const tn_execution* execution,  \
                                tn_message* why) {                                   \
        return work(&(name), node, execution, why);                                  \
    }                                                                                \
    static tn_status name##_create(tn_device* device, const tn_node* node,           \
                                   tn_workload** out_workload, tn_message* why) {    \
        static const tn_kit_op rows[] = {{TN_OP_UNARY, .run = name##_run},           \
                                         {TN_OP_BINARY, .run = name##_run}};         \
        return tn_kit_create(rows, TN_COUNT(rows), device, node, out_workload, why); \
    }
MOCK_BACKEND(host)
MOCK_BACKEND(newcomer)

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    return node->op == TN_OP_UNARY || node->op == TN_OP_BINARY ? TN_OK : tn_decline(why, "no");
}

static void sines_and_sums(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = b->input(b, 0);
    for (int i = 0; i < CHAIN; i++)
        x = tn_build_binary(b, TN_BINARY_ADD, tn_build_unary(b, TN_UNARY_SIN, x), x);
    b->output(b, 0, x);
}

static void open_model(fixture* f, uint32_t newcomer_flags) {
    const tn_plugin plugins[] = {
        {TN_PLUGIN_HEADER, .id = "newcomer", .rank = 900, .flags = newcomer_flags,
         .supports = supports, .create_workload = newcomer_create},
        {TN_PLUGIN_HEADER, .id = "host", .rank = 100, .flags = TN_BACKEND_HOST_CPU,
         .supports = supports, .create_workload = host_create},
    };
    f->build = sines_and_sums;
    if (!f->inputs[0].rank) f->inputs[0] = F32(64);
    const tn_runtime_options options = {sizeof options, TN_RUNTIME_NO_DISCOVERY};
    assert_ok(f, tn_runtime_create(&options, &f->runtime, &f->why));
    for (size_t i = 0; i < TN_COUNT(plugins); i++)
        assert_ok(f, tn_runtime_register_plugin(f->runtime, &plugins[i], &f->why));
    assert_ok(f, fixture_open(f));
}

/// The first letter of each node's backend, in the order of the chain.
static void assert_placed(fixture* f, const char* expected) {
    const tn_plan* plan = fixture_plan(f);
    char letters[2 * CHAIN + 1] = "";
    assert_int_equal(plan->node_count, 2 * CHAIN);
    for (uint32_t i = 0; i < plan->node_count; i++) letters[i] = plan->nodes[i]->backend[0];
    assert_string_equal(letters, expected);
}

static void assert_placement(mock of_host, mock of_newcomer, uint32_t flags, const char* expected) {
    host = of_host;
    newcomer = of_newcomer;
    fixture f = {0};
    open_model(&f, flags);
    assert_placed(&f, expected);
    fixture_close(&f);
}

static void a_slow_backend_gets_nothing_even_if_it_claims_to_be_a_cpu(void** state) {
    (void)state;
    assert_placement((mock){0}, (mock){SLOW_US, SLOW_US}, 0, "hhhhhh");
    assert_placement((mock){0}, (mock){SLOW_US, SLOW_US}, TN_BACKEND_HOST_CPU, "hhhhhh");
}

static void a_faster_backend_gets_the_work(void** state) {
    (void)state;
    assert_placement((mock){SLOW_US, SLOW_US}, (mock){0}, 0, "nnnnnn");
}

static void a_backend_gets_only_the_ops_that_it_is_faster_on(void** state) {
    (void)state;
    assert_placement((mock){SLOW_US, 0}, (mock){0, SLOW_US}, 0, "nhnhnh");
}

static void a_run_that_does_not_end_is_stopped_and_the_other_ops_are_still_tried(void** state) {
    (void)state;
    assert_placement((mock){0, SLOW_US}, (mock){ENDLESS_US, 0}, 0, "hnhnhn");
}

static void a_backend_that_fails_its_timing_is_left_out(void** state) {
    (void)state;
    assert_placement((mock){0}, (mock){.fails = true}, 0, "hhhhhh");
}

static void a_named_backend_is_not_timed(void** state) {
    (void)state;
    host = (mock){0};
    newcomer = (mock){SLOW_US, SLOW_US};
    fixture f = {.options.backends = "newcomer"};
    open_model(&f, 0);
    assert_placed(&f, "nnnnnn");
    assert_int_equal(newcomer.runs + host.runs, 0);
    fixture_close(&f);
}

static void place_lengths(int64_t first, int64_t last) {
    fixture f = {.inputs = {F32(-1)}};
    open_model(&f, 0);
    for (int64_t length = first; length <= last; length++) {
        const tn_tensor input = F32(length);
        assert_ok(&f, tn_context_set_input(f.context, 0, &input, &f.why));
        assert_placed(&f, "nnnnnn");
        assert_true(length == first || newcomer.runs == 0);
        newcomer.runs = 0;
    }
    fixture_close(&f);
}

static void a_timing_serves_other_shapes_and_later_runtimes(void** state) {
    (void)state;
    char folder[] = "/tmp/tenon-ratings-XXXXXX";
    assert_non_null(mkdtemp(folder));
    setenv("XDG_CACHE_HOME", folder, 1);
    host = (mock){SLOW_US, SLOW_US};
    newcomer = (mock){0};
    place_lengths(100, 140);
    assert_true(host.runs > 0);
    host.runs = 0;
    place_lengths(90, 91);
    assert_int_equal(host.runs, 0);
    // What holds for a hundred elements says little about a million.
    place_lengths(1000000, 1000001);
    assert_true(host.runs > 0);
    setenv("XDG_CACHE_HOME", TEST_CACHE, 1);
    remove_tree(folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_backend_gets_nothing_even_if_it_claims_to_be_a_cpu),
        cmocka_unit_test(a_faster_backend_gets_the_work),
        cmocka_unit_test(a_backend_gets_only_the_ops_that_it_is_faster_on),
        cmocka_unit_test(a_run_that_does_not_end_is_stopped_and_the_other_ops_are_still_tried),
        cmocka_unit_test(a_backend_that_fails_its_timing_is_left_out),
        cmocka_unit_test(a_named_backend_is_not_timed),
        cmocka_unit_test(a_timing_serves_other_shapes_and_later_runtimes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
