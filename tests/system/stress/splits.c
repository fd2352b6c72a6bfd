/// test_stress_splits [FACTOR]
///
/// A random graph gives the plain reference's answer on each real backend, with rewrites and
/// without, and when its nodes are dealt out among them at random. FACTOR multiplies the graphs.
#include <stdlib.h>

#include "random_graph.h"

enum { CPU_GRAPHS = 200, GPU_GRAPHS = 1, MOST_NODES = 512 };

static uint64_t factor = 1;

static int create_runtime(void** state) {
    const tn_runtime_options options = {sizeof options, .plugin_paths = (const char*[]){NPU},
                                        .plugin_path_count = 1};
    return tn_runtime_create(&options, (tn_runtime**)state, NULL);
}

static int release_runtime(void** state) {
    tn_runtime_release(*state);
    return 0;
}

static void require_device(tn_runtime* runtime, const char* backend) {
    tn_device_info info = {sizeof info};
    tn_message why;
    if (tn_runtime_device(runtime, backend, 0, &info, &why) == TN_OK) return;
    if (getenv("CI")) fail_msg("CI needs a device for %s: %s", backend, why.text);
    skip();
}

/// Strict, so that a backend that fails is not stood in for.
static fixture graph_on(tn_runtime* runtime, uint64_t seed, const char* backends, bool rewrites) {
    fixture f = random_graph(seed);
    f.runtime = runtime;
    f.options.backends = backends;
    f.options.flags = TN_COMPILE_STRICT | (rewrites ? 0 : TN_COMPILE_NO_REWRITES);
    return f;
}

static void close_graph(fixture* f) {
    f->runtime = NULL;
    fixture_close(f);
}

static void assert_agrees_with_reference(fixture* f) {
    fixture plain = graph_on(f->runtime, f->seed, "ref", false);
    assert_same_results(f, &plain, 1e-4F);
    close_graph(&plain);
}

static uint32_t count_nodes_on(const tn_plan* plan, const char* backend) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < plan->node_count; i++)
        count += strcmp(plan->nodes[i]->backend, backend) == 0;
    return count;
}

static void compare_backend(tn_runtime* runtime, const char* backend, uint64_t graphs) {
    require_device(runtime, backend);
    char backends[64];
    snprintf(backends, sizeof backends, "%s,ref", backend);
    uint64_t nodes = 0;
    for (uint64_t i = 0; i < 2 * graphs * factor; i++) {
        fixture f = graph_on(runtime, i / 2, backends, i % 2);
        assert_agrees_with_reference(&f);
        nodes += count_nodes_on(fixture_plan(&f), backend);
        close_graph(&f);
    }
    assert_true(nodes >= 2 * graphs * factor);
}

/// Some backend that takes the node. Often it is the one before, so that groups still form.
static const char* deal(const tn_plan_node* node, const char* before, uint64_t* state) {
    const bool stays = random_below(state, 2);
    const char* chosen = node->backend;
    for (uint32_t i = 0, takers = 0; i < node->verdict_count; i++) {
        const tn_verdict* verdict = node->verdicts[i];
        if (verdict->reason) continue;
        if (stays && strcmp(verdict->backend, before) == 0) return before;
        if (random_below(state, ++takers) == 0) chosen = verdict->backend;
    }
    return chosen;
}

/// Returns the number of partitions.
static uint32_t compare_split(tn_runtime* runtime, uint64_t seed, const char* backends,
                              const char* option) {
    // The reference goes first in the survey, so that only it compiles anything.
    fixture survey = graph_on(runtime, seed, backends, seed % 3 != 1);
    fixture split = survey;
    const tn_plan* plan = fixture_plan(&survey);
    assert_true(plan->node_count <= MOST_NODES);
    tn_pin pins[MOST_NODES];
    const tn_pin* listed[MOST_NODES];
    uint64_t state = seed;
    for (uint32_t i = 0; i < plan->node_count; i++) {
        const tn_plan_node* node = plan->nodes[i];
        const char* backend = deal(node, i ? pins[i - 1].backend : "", &state);
        pins[i] = (tn_pin){sizeof pins[i], node->occurrence, node->node->name, backend};
        listed[i] = &pins[i];
    }
    split.options.pins = listed;
    split.options.pin_count = plan->node_count;
    split.options.options = &option;
    split.options.option_count = 1;
    assert_agrees_with_reference(&split);
    const tn_plan* dealt = fixture_plan(&split);
    for (uint32_t i = 0; i < plan->node_count; i++)
        assert_string_equal(dealt->nodes[i]->backend, pins[i].backend);
    const uint32_t partitions = dealt->partition_count;
    close_graph(&split);
    close_graph(&survey);
    return partitions;
}

static void compare_splits(tn_runtime* runtime, const char* backends, uint64_t graphs) {
    uint64_t partitions = 0;
    for (uint64_t seed = 0; seed < graphs * factor; seed++) {
        const char* memory = seed % 2 ? "npu.unified=1" : "npu.unified=0";
        partitions += compare_split(runtime, seed, backends, memory);
    }
    assert_true(partitions >= 3 * graphs * factor);
}

static void the_host_backend_agrees(void** state) {
    compare_backend(*state, HOST_BACKEND, CPU_GRAPHS);
}

static void the_example_npu_agrees(void** state) {
    compare_backend(*state, "npu", CPU_GRAPHS / 2);
}

static void splits_without_a_gpu_agree(void** state) {
    compare_splits(*state, "ref,npu," HOST_BACKEND, CPU_GRAPHS);
}

static void cl_agrees(void** state) {
    compare_backend(*state, "cl", GPU_GRAPHS);
}

static void vulkan_agrees(void** state) {
    compare_backend(*state, "vulkan", GPU_GRAPHS);
}

static void splits_among_all_backends_agree(void** state) {
    require_device(*state, "cl");
    require_device(*state, "vulkan");
    compare_splits(*state, "ref,npu,cl,vulkan," HOST_BACKEND, GPU_GRAPHS);
}

int main(int argc, char** argv) {
    if (argc > 1) factor = strtoull(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_host_backend_agrees),
        cmocka_unit_test(the_example_npu_agrees),
        cmocka_unit_test(splits_without_a_gpu_agree),
        cmocka_unit_test(cl_agrees),
        cmocka_unit_test(vulkan_agrees),
        cmocka_unit_test(splits_among_all_backends_agree),
    };
    return cmocka_run_group_tests(tests, create_runtime, release_runtime);
}
