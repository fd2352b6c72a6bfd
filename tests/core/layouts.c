/// A backend's own layouts between its workloads. Random graphs are in random_graphs.c and
/// random_sizes.c.
#include "blocked.h"
#include "fixture.h"

enum { ROWS = 3, CHANNELS = 5, COUNT = ROWS * CHANNELS, LARGE = 200 * 21 };

static const tn_tensor* negate(tn_builder* b, const tn_tensor* x) {
    return tn_build_unary(b, TN_UNARY_NEG, x);
}

static fixture on_blocked(fixture f) {
    f.plugins[0] = &blocked_plugin;
    f.options.backends = "blocked,ref";
    return f;
}

static uint32_t count_layouts(const tn_plan* plan) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < plan->node_count; i++)
        count += plan->nodes[i]->node->outputs[0]->layout != 0;
    return count;
}

static const float* ramp(void) {
    static float values[LARGE];
    for (int i = 0; i < LARGE; i++) values[i] = (float)i;
    return values;
}

/// Node i gives (i + 2) x.
static void multiples(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* y = b->input(b, 0);
    for (int i = 0; i < 6; i++) y = tn_build_binary(b, TN_BINARY_ADD, y, b->input(b, 0));
    b->output(b, 0, y);
}

static void check_multiple(void* user, uint32_t step, const tn_tensor* tensor) {
    (void)step;
    const int factor = 2 + (*(int*)user)++;
    assert_int_equal(tensor->layout, 0);
    for (int i = 0; i < COUNT; i++) assert_true(((const float*)tensor->data)[i] == factor * i);
}

static void an_observer_gets_dense_tensors(void** state) {
    (void)state;
    fixture f = on_blocked((fixture){.build = multiples, .inputs = {F32(ROWS, CHANNELS)}});
    assert_true(count_layouts(fixture_plan(&f)) >= 3);
    int seen = 0;
    tn_context_observe(f.context, TN_DESC(tn_observer, .user = &seen, .tensor = check_multiple),
                       NULL);
    assert_true(fixture_compute(&f, ramp())[COUNT - 1] == 7 * (COUNT - 1));
    assert_int_equal(seen, 6);
    fixture_close(&f);
}

/// Each result of the backend's is read by it too, and is an output, a state or read by ref.
static void all_leave(tn_builder* b, const fixture* f) {
    static const float zeros[COUNT];
    tn_tensor initial = f->inputs[0];
    initial.data = zeros;
    const tn_tensor* total = b->state(b, "total", b->constant(b, &initial, false));
    const tn_tensor* sum = tn_build_binary(b, TN_BINARY_ADD, total, b->input(b, 0));
    b->update_state(b, total, sum);
    const tn_tensor* negative = negate(b, sum);
    const tn_tensor* twice = tn_build_binary(b, TN_BINARY_ADD, negative, negative);
    b->output(b, 0, negative);
    b->output(b, 1,
              tn_build_binary(b, TN_BINARY_SUB, tn_build_unary(b, TN_UNARY_ABS, twice), twice));
}

static void outputs_states_and_what_another_backend_reads_stay_dense(void** state) {
    (void)state;
    fixture f = on_blocked(
        (fixture){.build = all_leave, .output_count = 2, .inputs = {F32(ROWS, CHANNELS)}});
    assert_int_equal(count_layouts(fixture_plan(&f)), 0);
    fixture_compute(&f, ramp());
    assert_true(fixture_compute(&f, ramp())[7] == -14);
    assert_true(((const float*)tn_context_output(f.context, 1)->data)[7] == 56);
    fixture_close(&f);
}

static void new_sizes_keep_the_layouts_and_get_room_for_them(void** state) {
    (void)state;
    test_heap heap = test_heap_of(0);
    fixture f = on_blocked((fixture){.build = multiples,
                                     .takes_symbols = true,
                                     .inputs = {F32(-1, -1)},
                                     .allocator = &heap.base});
    assert_ok(&f, fixture_open(&f));
    const int64_t sizes[][2] = {{3, 8}, {4, 9}, {200, 21}, {1400, 3}, {2, 2}};
    for (size_t run = 0; run < TN_COUNT(sizes); run++) {
        f.inputs[0] = F32(sizes[run][0], sizes[run][1]);
        const float* y = fixture_compute(&f, ramp());
        for (int i = 0; i < sizes[run][0] * sizes[run][1]; i++) assert_true(y[i] == 7 * i);
    }
    assert_true(count_layouts(fixture_plan(&f)) >= 3);
    assert_int_equal(fixture_statistics(&f).plans, 1);
    fixture_close(&f);
}

static void a_layout_without_bytes_is_the_backends_failure(void** state) {
    (void)state;
    fixture f = on_blocked((fixture){.build = multiples, .inputs = {F32(ROWS, CHANNELS)}});
    f.options.options = (const char*[]){"blocked.fault=4"};
    f.options.option_count = 1;
    assert_true(fixture_compute(&f, ramp())[1] == 7);
    const tn_fallback* fallback = tn_context_fallback(f.context, 0);
    assert_int_equal(fallback->kind, TN_FALLBACK_COMPILE_FAILED);
    assert_mentions(fallback->reason, "backend blocked cannot choose a layout");
    fixture_close(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_observer_gets_dense_tensors),
        cmocka_unit_test(outputs_states_and_what_another_backend_reads_stay_dense),
        cmocka_unit_test(new_sizes_keep_the_layouts_and_get_room_for_them),
        cmocka_unit_test(a_layout_without_bytes_is_the_backends_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
