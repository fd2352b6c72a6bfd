/// Backends with a forecast: their drivers start only for graphs that could repay that, and only
/// one for the same hardware.
#include <stdlib.h>
#include <sys/wait.h>
#include <tenon/plugin.h>
#include <unistd.h>

#include "accelerator.h"
#include "fixture.h"

/// A host takes about 1 us for the first number of negations, and over 100 us for the second. The
/// start needs a saving of 30 us in each run.
enum { SMALL = 1 << 10, LARGE = 1 << 20 };

typedef struct driver {
    tn_status status;
    uint32_t device_flags;
    bool cannot_compile;
    int starts;
    tn_forecast_extension forecast;
    tn_plugin plugin;
} driver;

/// The better one has the lower rank.
static driver better;
static driver worse;
static float zeros[LARGE];

static tn_status start(driver* self, void** out_driver, tn_message* why) {
    self->starts++;
    *out_driver = self;
    return self->status == TN_OK ? TN_OK : tn_fail(why, self->status, "the slot is empty");
}

static tn_status start_better(void** out_driver, tn_message* why) {
    return start(&better, out_driver, why);
}

static tn_status start_worse(void** out_driver, tn_message* why) {
    return start(&worse, out_driver, why);
}

static tn_status describe_device(const tn_host* host, uint32_t index, tn_device_info* out_info,
                                 tn_message* why) {
    out_info->flags = ((const driver*)host->driver)->device_flags;
    return index ? tn_fail(why, TN_NOT_FOUND, "there is one device") : TN_OK;
}

static tn_status create_workload(tn_device* device, const tn_node* node, tn_workload** out_workload,
                                 tn_message* why) {
    if (((const driver*)device->host->driver)->cannot_compile)
        return tn_fail(why, TN_DEVICE_ERROR, "the compiler is broken");
    return accelerator_plugin.create_workload(device, node, out_workload, why);
}

static double estimate(tn_device* device, const tn_node* node) {
    (void)device;
    (void)node;
    return 10e3;
}

static tn_status load_tuning(tn_device* device, const void* data, size_t size, tn_message* why) {
    (void)device;
    (void)data;
    return size ? TN_OK : tn_fail(why, TN_INVALID, "the file is empty");
}

static tn_status save_tuning(tn_device* device, tn_writer* writer, tn_message* why) {
    (void)device;
    (void)writer;
    (void)why;
    return TN_OK;
}

static const void* extension_of(const driver* self, const char* id) {
    static const tn_tuning_extension tuning = {sizeof tuning, load_tuning, save_tuning};
    if (strcmp(id, TN_EXTENSION_TUNING) == 0) return &tuning;
    static const tn_cost_extension cost = {sizeof cost, estimate};
    if (strcmp(id, TN_EXTENSION_FORECAST) == 0) return &self->forecast;
    return strcmp(id, TN_EXTENSION_COST) == 0 ? &cost : accelerator_plugin.extension(id);
}

static const void* better_extension(const char* id) {
    return extension_of(&better, id);
}

static const void* worse_extension(const char* id) {
    return extension_of(&worse, id);
}

static int reset(void** state) {
    (void)state;
    better = (driver){.forecast = {sizeof better.forecast, 1, "card", .start_ns = 300e6},
                      .plugin = accelerator_plugin};
    better.plugin.describe_device = describe_device;
    better.plugin.create_workload = create_workload;
    worse = better;
    better.plugin.id = "better";
    better.plugin.start_driver = start_better;
    better.plugin.extension = better_extension;
    worse.plugin.id = "worse";
    worse.plugin.rank++;
    worse.plugin.start_driver = start_worse;
    worse.plugin.extension = worse_extension;
    worse.forecast.preference = 0;
    return 0;
}

static void negate(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = b->input(b, 0);
    tn_node node = tn_node_of(TN_OP_UNARY, TN_DESC(tn_unary_desc, TN_UNARY_NEG), 1, &x);
    node.name = "y";
    b->output(b, 0, tn_build_node(b, &node, NULL));
}

static fixture negating(int64_t count) {
    return (fixture){
        .build = negate, .inputs = {F32(count)}, .plugins = {&better.plugin, &worse.plugin}};
}

/// Runs the model, and returns the id of the node's backend.
static const char* run(fixture* f) {
    zeros[0] = 2;
    assert_float_equal(*fixture_compute(f, zeros), -2, 0);
    return fixture_plan(f)->nodes[0]->backend;
}

#define assert_starts(of_better, of_worse)            \
    do {                                              \
        assert_int_equal(better.starts, (of_better)); \
        assert_int_equal(worse.starts, (of_worse));   \
    } while (0)

static void a_small_model_starts_no_driver_and_its_plan_says_why(void** state) {
    (void)state;
    fixture f = negating(SMALL);
    run(&f);
    assert_starts(0, 0);
    const tn_plan* plan = fixture_plan(&f);
    assert_mentions(plan->nodes[0]->verdicts[0]->reason, "another backend is preferred");
    assert_mentions(plan->nodes[0]->verdicts[1]->reason, "too small");
    assert_int_equal(plan->missing_op_count, 0);
    assert_null(tn_context_fallback(f.context, 0));
    assert_string_equal(f.notices.text, "");
    assert_int_equal(tn_compiled_save_tuning(f.compiled, "better", NULL, &f.why), TN_NOT_FOUND);
    fixture_close(&f);
}

static void a_large_model_starts_only_the_preferred_driver(void** state) {
    (void)state;
    fixture f = negating(LARGE);
    assert_string_equal(run(&f), "better");
    assert_starts(1, 0);
    fixture_close(&f);
}

static void each_cost_in_the_forecast_can_keep_the_driver_from_starting(void** state) {
    double* const costs[] = {
        &better.forecast.start_ns,         &better.forecast.partition_ns,
        &better.forecast.node_ns,          &better.forecast.ns_per_byte,
        &better.forecast.ns_per_operation, &better.forecast.transfer_ns_per_byte};
    const double prohibitive[] = {1e12, 1e8, 1e8, 100, 100, 100};
    for (size_t i = 0; i < TN_COUNT(costs); i++) {
        reset(state);
        *costs[i] = prohibitive[i];
        fixture f = negating(LARGE);
        run(&f);
        assert_starts(0, 0);
        fixture_close(&f);
    }
}

static void a_later_and_larger_shape_starts_the_driver(void** state) {
    (void)state;
    fixture f = negating(-1);
    f.takes_symbols = true;
    assert_ok(&f, fixture_open(&f));
    for (int64_t count = 2; count <= SMALL; count *= 2) {
        f.inputs[0] = F32(count);
        run(&f);
    }
    assert_starts(0, 0);
    f.inputs[0] = F32(LARGE);
    assert_string_equal(run(&f), "better");
    f.inputs[0] = F32(3);
    assert_string_not_equal(run(&f), "better");
    assert_starts(1, 0);
    assert_int_equal(fixture_statistics(&f).specialisations, 1);
    fixture_close(&f);
}

static void the_next_driver_has_its_turn_where_the_first_has_no_real_device(void** state) {
    for (int is_software = 0; is_software < 2; is_software++) {
        reset(state);
        better.status = is_software ? TN_OK : TN_NOT_FOUND;
        better.device_flags = TN_DEVICE_SOFTWARE;
        fixture f = negating(LARGE);
        assert_string_equal(run(&f), "worse");
        assert_starts(1, 1);
        assert_string_equal(f.notices.text, "");
        assert_null(tn_context_fallback(f.context, 0));
        fixture_close(&f);
    }
}

static void a_driver_that_fails_late_is_a_fallback_and_is_not_tried_again(void** state) {
    (void)state;
    better.status = TN_DEVICE_ERROR;
    fixture f = negating(LARGE);
    assert_string_equal(run(&f), "worse");
    assert_mentions(f.notices.text, "the slot is empty");
    f.inputs[0] = F32(LARGE / 2);
    assert_string_equal(run(&f), "worse");
    assert_starts(1, 1);
    const tn_fallback* fallback = tn_context_fallback(f.context, 0);
    assert_int_equal(fallback->kind, TN_FALLBACK_OPEN_FAILED);
    assert_string_equal(fallback->backend, "better");
    assert_null(tn_context_fallback(f.context, 1));
    fixture_close(&f);
}

static void strict_placement_makes_that_an_error(void** state) {
    (void)state;
    better.status = TN_DEVICE_ERROR;
    fixture f = negating(LARGE);
    f.options.flags = TN_COMPILE_STRICT;
    assert_int_equal(fixture_open(&f), TN_DEVICE_ERROR);
    assert_mentions(f.why.text, "the slot is empty");
    assert_starts(1, 0);
    fixture_close(&f);
}

static void the_next_driver_takes_over_from_one_that_cannot_compile(void** state) {
    (void)state;
    better.cannot_compile = true;
    fixture f = negating(LARGE);
    assert_string_equal(run(&f), "worse");
    assert_mentions(f.notices.text, "the compiler is broken");
    fixture_close(&f);
}

static void a_backend_that_is_asked_for_starts_at_once_and_keeps_the_other_out(void** state) {
    const tn_pin* pin = TN_DESC(tn_pin, .name = "y", .backend = "worse");
    const tn_compile_options* const wishes[] = {
        &(tn_compile_options){.backends = "worse"},
        &(tn_compile_options){.device = "0"},
        &(tn_compile_options){.options = (const char*[]){"worse.import=1"}, .option_count = 1},
        &(tn_compile_options){.pins = &pin, .pin_count = 1},
    };
    for (size_t i = 0; i < 2 * TN_COUNT(wishes); i++) {
        reset(state);
        fixture f = negating(i % 2 ? LARGE : SMALL);
        f.options = *wishes[i / 2];
        run(&f);
        assert_starts(0, 1);
        fixture_close(&f);
    }
}

static void both_start_if_both_are_named_or_their_hardware_differs(void** state) {
    fixture f = negating(SMALL);
    f.options.backends = "better,worse";
    run(&f);
    assert_starts(1, 1);
    fixture_close(&f);
    reset(state);
    strcpy(worse.forecast.hardware, "stick");
    // Faster than the other's estimate, or there would be nothing left to save.
    better.forecast.start_ns = worse.forecast.start_ns = 1;
    f = negating(LARGE);
    run(&f);
    assert_starts(1, 1);
    fixture_close(&f);
}

/// Otherwise the other API could get the nodes, and run them untuned.
static void a_tuning_file_starts_only_the_backends_that_it_may_have_rows_for(void** state) {
    const struct {
        const char* text;
        int better_starts, worse_starts;
    } files[] = {
        {"tenon-tuning 1\nbetter card worsened measured lws=1,1,1\n", 1, 0},
        {"tenon-tuning 1\n\t\"worse\" card unbetter measured lws=1,1,1", 0, 1},
        {"tenon-tuning 1\nnpu card key measured burst=8\n", 0, 0},
        {"tenon-tuning 1\n@cltuner \"\" key measured lws=1,1,1\n", 1, 1},
        {"key;1;1;1\n", 1, 1},
    };
    for (size_t i = 0; i < TN_COUNT(files); i++) {
        reset(state);
        fixture f = negating(SMALL);
        f.options.tuning_data = files[i].text;
        f.options.tuning_size = strlen(files[i].text);
        run(&f);
        assert_starts(files[i].better_starts, files[i].worse_starts);
        fixture_close(&f);
    }
}

static void a_program_that_tunes_can_save_any_backends_tuning(void** state) {
    (void)state;
    fixture f = negating(LARGE);
    f.options.tuning_level = TN_TUNING_RAPID;
    assert_string_equal(run(&f), "worse");
    assert_ok(&f, tn_compiled_save_tuning(f.compiled, "worse", NULL, &f.why));
    assert_ok(&f, tn_compiled_save_tuning(f.compiled, "better", NULL, &f.why));
    fixture_close(&f);
}

static void measuring_starts_one_driver_for_any_model(void** state) {
    (void)state;
    fixture f = negating(SMALL);
    f.options.flags = TN_COMPILE_MEASURE;
    run(&f);
    assert_starts(1, 0);
    fixture_close(&f);
}

static void a_model_whose_drivers_wait_is_not_compiled_again_after_a_fork(void** state) {
    (void)state;
    fixture f = negating(-1);
    f.takes_symbols = true;
    assert_ok(&f, fixture_open(&f));
    f.inputs[0] = F32(SMALL);
    run(&f);
    const pid_t child = fork();
    if (child == 0) _exit(fixture_statistics(&f).plans != 1);
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    fixture_close(&f);
}

static void a_lack_of_memory_at_any_point_of_a_late_start_leaks_nothing(void** state) {
    tn_status status = TN_NO_MEMORY;
    for (long fail_at = 1; status != TN_OK; fail_at++) {
        reset(state);
        better.status = TN_DEVICE_ERROR;
        test_heap heap = test_heap_of(fail_at);
        fixture f = negating(LARGE);
        f.allocator = &heap.base;
        status = fixture_open(&f);
        assert_true(status == TN_OK || status == TN_NO_MEMORY);
        if (heap.made >= fail_at) status = TN_NO_MEMORY;
        fixture_close(&f);
        assert_int_equal(heap.live, 0);
    }
    assert_starts(1, 1);
}

#define TEST(name) cmocka_unit_test_setup(name, reset)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_small_model_starts_no_driver_and_its_plan_says_why),
        TEST(a_large_model_starts_only_the_preferred_driver),
        TEST(each_cost_in_the_forecast_can_keep_the_driver_from_starting),
        TEST(a_later_and_larger_shape_starts_the_driver),
        TEST(the_next_driver_has_its_turn_where_the_first_has_no_real_device),
        TEST(a_driver_that_fails_late_is_a_fallback_and_is_not_tried_again),
        TEST(strict_placement_makes_that_an_error),
        TEST(the_next_driver_takes_over_from_one_that_cannot_compile),
        TEST(a_backend_that_is_asked_for_starts_at_once_and_keeps_the_other_out),
        TEST(both_start_if_both_are_named_or_their_hardware_differs),
        TEST(a_tuning_file_starts_only_the_backends_that_it_may_have_rows_for),
        TEST(a_program_that_tunes_can_save_any_backends_tuning),
        TEST(measuring_starts_one_driver_for_any_model),
        TEST(a_model_whose_drivers_wait_is_not_compiled_again_after_a_fork),
        TEST(a_lack_of_memory_at_any_point_of_a_late_start_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
