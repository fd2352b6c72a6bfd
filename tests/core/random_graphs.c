/// A graph gives the same answer with rewrites on and off, and on every backend and split.
#include "accelerator.h"
#include "blocked.h"
#include "random_graph.h"

enum { GRAPHS = 400 };

static void compare_with_plain_reference(const char* backends, const char* option) {
    tn_runtime* runtime = NULL;
    test_heap heap = test_heap_of(0);
    const tn_runtime_options options = {sizeof options, .allocator = &heap.base};
    assert_int_equal(tn_runtime_create(&options, &runtime, NULL), TN_OK);
    assert_int_equal(tn_runtime_register_plugin(runtime, &accelerator_plugin, NULL), TN_OK);
    if (backends && strcmp(backends, "blocked") == 0)
        assert_int_equal(tn_runtime_register_plugin(runtime, &blocked_plugin, NULL), TN_OK);
    for (uint64_t seed = 0; seed < GRAPHS; seed++) {
        fixture plain = random_graph(seed);
        fixture other = random_graph(seed);
        plain.runtime = other.runtime = runtime;
        plain.options = (tn_compile_options){.flags = TN_COMPILE_NO_REWRITES, .backends = "ref"};
        other.options = (tn_compile_options){
            .backends = backends, .options = &option, .option_count = option != NULL};
        assert_same_results(&other, &plain, 1e-4F);
        plain.runtime = other.runtime = NULL;
        fixture_close(&plain);
        fixture_close(&other);
    }
    tn_runtime_release(runtime);
    assert_int_equal(heap.live, 0);
}

static void rewrites_change_no_result(void** state) {
    (void)state;
    compare_with_plain_reference("ref", NULL);
}

static void lowering_changes_no_result(void** state) {
    (void)state;
    compare_with_plain_reference("ref", "ref.primitives=1");
}

static void automatic_placement_changes_no_result(void** state) {
    (void)state;
    compare_with_plain_reference(NULL, NULL);
}

static void imported_memory_changes_no_result(void** state) {
    (void)state;
    compare_with_plain_reference("accelerator", "accelerator.import=1");
}

static void groups_change_no_result(void** state) {
    (void)state;
    compare_with_plain_reference("accelerator,ref", "accelerator.group=1");
}

static void rejected_nodes_change_no_result(void** state) {
    (void)state;
    compare_with_plain_reference("accelerator", "accelerator.reject=1");
}

static void blocked_layouts_change_no_result(void** state) {
    (void)state;
    compare_with_plain_reference("blocked", NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rewrites_change_no_result),
        cmocka_unit_test(lowering_changes_no_result),
        cmocka_unit_test(automatic_placement_changes_no_result),
        cmocka_unit_test(imported_memory_changes_no_result),
        cmocka_unit_test(groups_change_no_result),
        cmocka_unit_test(rejected_nodes_change_no_result),
        cmocka_unit_test(blocked_layouts_change_no_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
