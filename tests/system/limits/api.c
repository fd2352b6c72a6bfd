/// The memory budget and the limits on graphs, as an application meets them.
#include "fixture.h"

enum { KIB = 1 << 10, MIB = 1 << 20, ELEMENTS = 256 * KIB };

static tn_runtime* runtime_with(tn_runtime_options options) {
    options.struct_size = sizeof options;
    tn_runtime* runtime = NULL;
    assert_int_equal(tn_runtime_create(&options, &runtime, NULL), TN_OK);
    return runtime;
}

static fixture on_ref(void (*build)(tn_builder*, const fixture*), tn_tensor input,
                      tn_runtime_options options) {
    return (fixture){.build = build,
                     .inputs = {input},
                     .options = {.backends = "ref", .thread_count = 1},
                     .runtime = runtime_with(options)};
}

static void negate(tn_builder* builder, const fixture* self) {
    (void)self;
    builder->output(builder, 0, tn_build_unary(builder, TN_UNARY_NEG, builder->input(builder, 0)));
}

/// A context takes 1 MiB, for its output.
static void contexts_share_the_budget_and_give_it_back(void** state) {
    (void)state;
    static float x[ELEMENTS] = {3};
    test_heap heap = test_heap_of(0);
    fixture f = on_ref(negate, F32(ELEMENTS),
                       (tn_runtime_options){.allocator = &heap.base, .memory_budget = 3 * MIB / 2});
    assert_true(fixture_compute(&f, x)[0] == -3);

    tn_context* second = NULL;
    assert_ok(&f, tn_context_create(f.compiled, &second, &f.why));
    assert_ok(&f, tn_context_set_input(second, 0, &f.inputs[0], &f.why));
    assert_int_equal(tn_context_run(second, &f.why), TN_NO_MEMORY);
    assert_mentions(f.why.text, "1048576 bytes of output");
    assert_mentions(f.why.text, "the memory budget is 1572864 bytes");

    tn_context_release(f.context);
    f.context = second;
    assert_true(fixture_compute(&f, x)[0] == -3);
    fixture_close(&f);
    assert_int_equal(heap.live, 0);
}

static void a_budget_too_small_for_the_runtime_is_named(void** state) {
    (void)state;
    const tn_runtime_options options = {sizeof options, .memory_budget = 1};
    tn_runtime* runtime = NULL;
    tn_message why;
    assert_int_equal(tn_runtime_create(&options, &runtime, &why), TN_NO_MEMORY);
    assert_mentions(why.text, "the memory budget is 1 bytes");
}

/// 1000, from two nodes that count as 8,000 and 16,000 operations.
static const tn_tensor* thousand(tn_builder* builder) {
    const tn_tensor* ones =
        tn_build_broadcast(builder, tn_build_scalar(builder, TN_F32, 1), 1, (int64_t[]){1000});
    return tn_build_reduce(builder, TN_REDUCE_SUM, ones, 1, false);
}

static void add_thousand(tn_builder* builder, const fixture* self) {
    (void)self;
    const tn_tensor* x = builder->input(builder, 0);
    builder->output(builder, 0, tn_build_binary(builder, TN_BINARY_ADD, x, thousand(builder)));
}

static void what_is_past_the_folding_limit_runs_with_the_model(void** state) {
    (void)state;
    const struct {
        uint64_t limit;
        uint32_t nodes;
    } cases[] = {{0, 1}, {20000, 2}, {100, 3}};
    for (size_t i = 0; i < TN_COUNT(cases); i++) {
        fixture f =
            on_ref(add_thousand, F32(1), (tn_runtime_options){.folding_limit = cases[i].limit});
        assert_true(fixture_compute(&f, (float[]){2})[0] == 1002);
        assert_int_equal(fixture_plan(&f)->node_count, cases[i].nodes);
        fixture_close(&f);
    }
}

static void ask_for_thousand(tn_builder* builder, const fixture* self) {
    builder->value(builder, thousand(builder));
    negate(builder, self);
}

static void a_value_past_the_folding_limit_is_refused(void** state) {
    (void)state;
    fixture f = on_ref(ask_for_thousand, F32(1), (tn_runtime_options){.folding_limit = 20000});
    assert_int_equal(fixture_open(&f), TN_UNSUPPORTED);
    assert_mentions(f.why.text, "limit of 20000 operations");
    fixture_close(&f);
}

/// 64 constants of 2^16 elements, each `seed` elements after the one before, and then 2^30
/// operations on a constant that no node reads.
static void weights_and_work(tn_builder* builder, const fixture* self) {
    static float weights[64 << 16];
    for (uint64_t i = 0; i < 64; i++) {
        tn_tensor constant = F32(1 << 16);
        constant.data = weights + i * self->seed;
        builder->constant(builder, &constant, true);
    }
    const tn_tensor* one = tn_build_scalar(builder, TN_F32, 1);
    if (!tn_is_constant(tn_build_broadcast(builder, one, 1, (int64_t[]){1 << 27}))) {
        tn_build_fail(builder, TN_INVALID, "it was not folded");
    }
    negate(builder, self);
}

static void only_distinct_weights_raise_the_folding_limit(void** state) {
    (void)state;
    const uint64_t steps[] = {0, 1, 1 << 16};
    for (size_t i = 0; i < TN_COUNT(steps); i++) {
        const bool overlap = steps[i] < 1 << 16;
        fixture f = on_ref(weights_and_work, F32(1), (tn_runtime_options){0});
        f.seed = steps[i];
        assert_int_equal(fixture_open(&f), overlap ? TN_INVALID : TN_OK);
        if (overlap) assert_mentions(f.why.text, "not folded");
        fixture_close(&f);
    }
}

static void quantized_tanh(tn_builder* builder, const fixture* self) {
    (void)self;
    builder->output(builder, 0, tn_build_unary(builder, TN_UNARY_TANH, builder->input(builder, 0)));
}

static void the_table_of_a_lowering_is_folded_past_the_limit(void** state) {
    (void)state;
    tn_tensor x = tn_tensor_of(TN_I16, 1, (int64_t[]){4});
    x.scale = 1.0F / 4096;
    fixture f = on_ref(quantized_tanh, x, (tn_runtime_options){.folding_limit = 1});
    f.options.options = (const char*[]){"ref.primitives=1"};
    f.options.option_count = 1;
    const tn_plan* plan = fixture_plan(&f);
    assert_true(plan->nodes[0]->lowered);
    for (uint32_t i = 0; i < plan->step_count; i++) {
        const tn_graph* graph = plan->steps[i]->graph;
        if (graph->node_count) assert_int_not_equal(graph->nodes[0]->op, TN_OP_UNARY);
    }
    fixture_close(&f);
}

/// The graph has `seed` nodes, of which only the last is needed.
static void many_nodes(tn_builder* builder, const fixture* self) {
    for (uint64_t i = 0; i < self->seed; i++) negate(builder, self);
}

static void the_limit_on_nodes_is_exact(void** state) {
    (void)state;
    for (int excess = 0; excess <= 1; excess++) {
        fixture f = on_ref(many_nodes, F32(1), (tn_runtime_options){0});
        f.seed = TN_MAX_NODES + excess;
        assert_int_equal(fixture_open(&f), excess ? TN_UNSUPPORTED : TN_OK);
        if (excess) assert_mentions(f.why.text, "limit of 262144 nodes");
        fixture_close(&f);
    }
}

static void endless_constants(tn_builder* builder, const fixture* self) {
    (void)self;
    while (builder->status == TN_OK) tn_build_constant(builder, TN_F32, 0, NULL, &(float){1});
}

static void tensors_are_limited_before_they_take_a_gibibyte(void** state) {
    (void)state;
    fixture f =
        on_ref(endless_constants, F32(1), (tn_runtime_options){.memory_budget = 1024 * MIB});
    assert_int_equal(fixture_open(&f), TN_UNSUPPORTED);
    assert_mentions(f.why.text, "limit of 2097152 tensors");
    fixture_close(&f);
}

static void the_limit_on_a_tensor_is_exact(void** state) {
    (void)state;
    for (int excess = 0; excess <= 1; excess++) {
        fixture f = on_ref(negate, F32(TN_MAX_TENSOR_BYTES / 4 + excess), (tn_runtime_options){0});
        assert_int_equal(fixture_open(&f), excess ? TN_UNSUPPORTED : TN_OK);
        if (excess) assert_mentions(f.why.text, "limit of 64 GiB");
        fixture_close(&f);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(contexts_share_the_budget_and_give_it_back),
        cmocka_unit_test(a_budget_too_small_for_the_runtime_is_named),
        cmocka_unit_test(what_is_past_the_folding_limit_runs_with_the_model),
        cmocka_unit_test(a_value_past_the_folding_limit_is_refused),
        cmocka_unit_test(only_distinct_weights_raise_the_folding_limit),
        cmocka_unit_test(the_table_of_a_lowering_is_folded_past_the_limit),
        cmocka_unit_test(the_limit_on_nodes_is_exact),
        cmocka_unit_test(tensors_are_limited_before_they_take_a_gibibyte),
        cmocka_unit_test(the_limit_on_a_tensor_is_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
