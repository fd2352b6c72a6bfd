/// Measuring, against a clock that only the mock backends' work and its own readings advance.
#include <math.h>
#include <tenon/kit.h>
#include <time.h>

#include "fixture.h"

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define READING_NS 300

typedef struct mock {
    int64_t node_ns;
    int64_t quiet_runs;  ///< So many of its first nodes take half the time.
    bool declines_exp;
    int64_t runs;
} mock;

static mock reference;
static mock other;
static int64_t clock_ns;

/// It is exported, so that libtenon gets it in place of the C library's.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the library's are reserved.
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec* time) {
    (void)clock;
    clock_ns += READING_NS;
    *time = (struct timespec){clock_ns / SECOND, clock_ns % SECOND};
    return 0;
}

static tn_status pass_time(mock* backend) {
    clock_ns += backend->runs++ < backend->quiet_runs ? backend->node_ns / 2 : backend->node_ns;
    return TN_OK;
}

static tn_status run_reference(const tn_node* node, const tn_execution* execution,
                               tn_message* why) {
    (void)node;
    (void)execution;
    (void)why;
    return pass_time(&reference);
}

static tn_status run_other(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)node;
    (void)execution;
    (void)why;
    return pass_time(&other);
}

static tn_status create_reference(tn_device* device, const tn_node* node,
                                  tn_workload** out_workload, tn_message* why) {
    static const tn_kit_op row = {TN_OP_UNARY, .run = run_reference};
    return tn_kit_create(&row, 1, device, node, out_workload, why);
}

static tn_status create_other(tn_device* device, const tn_node* node, tn_workload** out_workload,
                              tn_message* why) {
    static const tn_kit_op row = {TN_OP_UNARY, .run = run_other};
    return tn_kit_create(&row, 1, device, node, out_workload, why);
}

static tn_status reference_supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    return node->op == TN_OP_UNARY ? TN_OK : tn_decline(why, "not unary");
}

static tn_status other_supports(tn_device* device, const tn_node* node, tn_message* why) {
    TN_TRY(reference_supports(device, node, why));
    const bool declined = other.declines_exp && node->unary->kind == TN_UNARY_EXP;
    return declined ? tn_decline(why, "no exp") : TN_OK;
}

static void three_nodes(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = tn_build_unary(b, TN_UNARY_SIN, b->input(b, 0));
    b->output(b, 0, tn_build_unary(b, TN_UNARY_COS, tn_build_unary(b, TN_UNARY_EXP, x)));
}

/// The estimated time of the measured plan.
static double measure(uint32_t other_flags) {
    const tn_plugin plugins[] = {
        {TN_PLUGIN_HEADER, .id = "other", .rank = 1, .flags = other_flags,
         .supports = other_supports, .create_workload = create_other},
        {TN_PLUGIN_HEADER, .id = "plain", .flags = TN_BACKEND_REFERENCE | TN_BACKEND_HOST_CPU,
         .supports = reference_supports, .create_workload = create_reference},
    };
    fixture f = {.build = three_nodes, .inputs = {F32(4)}};
    f.options = (tn_compile_options){.flags = TN_COMPILE_MEASURE, .thread_count = 1};
    const tn_runtime_options options = {sizeof options, TN_RUNTIME_NO_DISCOVERY};
    assert_ok(&f, tn_runtime_create(&options, &f.runtime, &f.why));
    for (size_t i = 0; i < TN_COUNT(plugins); i++)
        assert_ok(&f, tn_runtime_register_plugin(f.runtime, &plugins[i], &f.why));
    const double ns = fixture_plan(&f)->estimated_ns;
    fixture_close(&f);
    return ns;
}

static void reading_the_clock_is_no_part_of_a_step(void** state) {
    (void)state;
    reference = (mock){0};
    other = (mock){MICROSECOND};
    assert_int_equal(llround(measure(TN_BACKEND_HOST_CPU)), 3 * MICROSECOND);
}

static void a_quiet_moment_does_not_set_the_estimate(void** state) {
    (void)state;
    reference = (mock){0};
    other = (mock){100 * MICROSECOND, .quiet_runs = 90};
    assert_int_equal(llround(measure(TN_BACKEND_HOST_CPU)), 300 * MICROSECOND);
}

static void a_slow_backend_runs_only_twice(void** state) {
    (void)state;
    reference = (mock){MILLISECOND};
    other = (mock){SECOND};
    measure(0);
    assert_int_equal(other.runs, 2 * 3);
}

static void the_reference_is_timed_where_it_is_the_only_host(void** state) {
    (void)state;
    reference = (mock){MILLISECOND};
    other = (mock){2 * MILLISECOND};
    assert_int_equal(llround(measure(0)), 3 * MILLISECOND);
}

/// Were it timed on the other two nodes as well, it would get them.
static void the_reference_is_timed_only_on_what_the_fast_host_declines(void** state) {
    (void)state;
    reference = (mock){MICROSECOND};
    other = (mock){2 * MICROSECOND, .declines_exp = true};
    assert_int_equal(llround(measure(TN_BACKEND_HOST_CPU)), 5 * MICROSECOND);
}

static void an_untimed_reference_does_not_beat_a_timed_host(void** state) {
    (void)state;
    reference = (mock){SECOND};
    other = (mock){MILLISECOND};
    assert_int_equal(llround(measure(TN_BACKEND_HOST_CPU)), 3 * MILLISECOND);
    assert_int_equal(reference.runs, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_the_clock_is_no_part_of_a_step),
        cmocka_unit_test(a_quiet_moment_does_not_set_the_estimate),
        cmocka_unit_test(a_slow_backend_runs_only_twice),
        cmocka_unit_test(the_reference_is_timed_where_it_is_the_only_host),
        cmocka_unit_test(the_reference_is_timed_only_on_what_the_fast_host_declines),
        cmocka_unit_test(an_untimed_reference_does_not_beat_a_timed_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
