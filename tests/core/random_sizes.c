/// One compiled model, run through a random sequence of shapes, gives what the reference backend
/// gives for each when the graph is built afresh with numbers and no rewrites.
#include "accelerator.h"
#include "blocked.h"
#include "symbolic_graph.h"

enum { GRAPHS = 150, RUNS = 20 };

static void compare_run(fixture* actual, symbol_values values) {
    fixture fresh = symbolic_graph(actual->seed);
    fresh.runtime = actual->runtime;
    fresh.options = (tn_compile_options){.flags = TN_COMPILE_NO_REWRITES, .backends = "ref"};
    assert_ok(&fresh, fixture_open(&fresh));
    set_symbol_values(&fresh, values);
    set_symbol_values(actual, values);
    assert_ok(&fresh, fixture_run(&fresh));
    assert_ok(actual, fixture_run(actual));
    for (uint32_t i = 0; i < SYMBOLIC_OUTPUTS; i++) {
        const tn_tensor* expected = tn_context_output(fresh.context, i);
        const tn_tensor* y = tn_context_output(actual->context, i);
        assert_true(tn_same_shape(y, expected));
        assert_all_close(y->data, expected->data, tn_tensor_count(y), 1e-4F);
    }
    fresh.runtime = NULL;
    fixture_close(&fresh);
}

static tn_compile_statistics compare_sequences(tn_compile_options options, uint64_t first_seed) {
    tn_runtime* runtime = NULL;
    test_heap heap = test_heap_of(0);
    const tn_runtime_options settings = {sizeof settings, .allocator = &heap.base};
    assert_int_equal(tn_runtime_create(&settings, &runtime, NULL), TN_OK);
    assert_int_equal(tn_runtime_register_plugin(runtime, &accelerator_plugin, NULL), TN_OK);
    if (options.backends && strcmp(options.backends, "blocked") == 0)
        assert_int_equal(tn_runtime_register_plugin(runtime, &blocked_plugin, NULL), TN_OK);
    tn_compile_statistics total = {0};
    for (uint64_t seed = first_seed; seed < first_seed + GRAPHS; seed++) {
        fixture f = symbolic_graph(seed);
        f.runtime = runtime;
        f.options = options;
        assert_ok(&f, fixture_open(&f));
        uint64_t state = seed;
        symbol_values history[RUNS + 1] = {{3, 5, 3, 2}};
        for (uint32_t run = 1; run <= RUNS; run++) {
            const bool returns = random_below(&state, 6) == 0;
            history[run] = returns ? history[random_below(&state, run)]
                                   : random_symbol_values(&state, history[run - 1]);
            compare_run(&f, history[run]);
        }
        const tn_compile_statistics statistics = fixture_statistics(&f);
        total.specialisations += statistics.specialisations;
        total.plans += statistics.plans;
        total.resizes += statistics.resizes;
        f.runtime = NULL;
        fixture_close(&f);
    }
    tn_runtime_release(runtime);
    assert_int_equal(heap.live, 0);
    // Otherwise this would only compare graphs that were built afresh.
    assert_true(total.specialisations < GRAPHS * RUNS / 2);
    print_message("%llu graphs, %llu plans, %llu resizes\n",
                  (unsigned long long)total.specialisations, (unsigned long long)total.plans,
                  (unsigned long long)total.resizes);
    return total;
}

static void default_placement_follows_any_sequence_of_shapes(void** state) {
    (void)state;
    assert_true(compare_sequences((tn_compile_options){.thread_count = 2}, 0).resizes > GRAPHS);
}

static void the_reference_backend_does(void** state) {
    (void)state;
    assert_true(compare_sequences((tn_compile_options){.backends = "ref"}, 1000).resizes > GRAPHS);
}

static void lowerings_do(void** state) {
    (void)state;
    const tn_compile_options options = {.backends = "ref",
                                        .options = (const char*[]){"ref.primitives=1"},
                                        .option_count = 1,
                                        .max_specialisations = 2};
    assert_true(compare_sequences(options, 2000).resizes > GRAPHS);
}

static void a_backend_without_resize_does(void** state) {
    (void)state;
    const tn_compile_options options = {.backends = "accelerator",
                                        .options = (const char*[]){"accelerator.group=1"},
                                        .option_count = 1};
    const tn_compile_statistics total = compare_sequences(options, 3000);
    assert_true(total.plans > 2 * total.specialisations);
}

static void a_backend_with_its_own_layouts_does(void** state) {
    (void)state;
    const tn_compile_options options = {.backends = "blocked"};
    assert_true(compare_sequences(options, 4000).resizes > GRAPHS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(default_placement_follows_any_sequence_of_shapes),
        cmocka_unit_test(the_reference_backend_does),
        cmocka_unit_test(lowerings_do),
        cmocka_unit_test(a_backend_without_resize_does),
        cmocka_unit_test(a_backend_with_its_own_layouts_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
