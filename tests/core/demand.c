/// Memory that follows the work, on the host and on a device.
#include <stdlib.h>

#include "accelerator.h"
#include "fixture.h"

enum { LARGE = 1 << 19, SMALL = 100, LARGE_BYTES = LARGE * sizeof(float), PATIENCE = 16 };

static float ramp[LARGE];

/// -|-x|: the accelerator, the host, the accelerator.
static void sandwich(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = tn_build_unary(b, TN_UNARY_NEG, b->input(b, 0));
    b->output(b, 0, tn_build_unary(b, TN_UNARY_NEG, tn_build_unary(b, TN_UNARY_ABS, x)));
}

/// The test's state is the accelerator's option, or NULL to do without the accelerator.
static void open_on(fixture* f, void** state, test_heap* heap) {
    *f = (fixture){.build = sandwich,
                   .inputs = {F32(-1)},
                   .allocator = &heap->base,
                   .plugins = {&accelerator_plugin},
                   .options = {.backends = *state ? "accelerator,ref" : "ref",
                               .options = (const char* const*)state,
                               .option_count = *state != NULL}};
    assert_ok(f, fixture_open(f));
}

static tn_status try_length(fixture* f, int64_t length) {
    tn_tensor x = F32(length);
    x.data = ramp;
    assert_ok(f, tn_context_set_input(f->context, 0, &x, &f->why));
    TN_TRY(tn_context_run(f->context, &f->why));
    const float* y = tn_context_output(f->context, 0)->data;
    for (int64_t i = 0; i < length; i += 1 + length / 64) assert_true(y[i] == -ramp[i]);
    return TN_OK;
}

static void run_length(fixture* f, int64_t length, int times) {
    for (int i = 0; i < times; i++) assert_ok(f, try_length(f, length));
}

static void one_large_run_is_given_back(void** state) {
    test_heap heap = test_heap_of(0);
    fixture f;
    open_on(&f, state, &heap);
    run_length(&f, SMALL, 1);
    const long before = heap.live_bytes;
    for (int round = 0; round < 2; round++) {
        run_length(&f, LARGE, 1);
        assert_true(heap.live_bytes > before + LARGE_BYTES);
        run_length(&f, SMALL, PATIENCE);
        assert_true(heap.live_bytes < before + LARGE_BYTES / 8);
    }
    const long made = heap.made;
    run_length(&f, SMALL, 3 * PATIENCE);
    assert_int_equal(heap.made, made);
    fixture_close(&f);
    assert_int_equal(heap.live, 0);
}

static void sizes_that_alternate_allocate_nothing(void** state) {
    test_heap heap = test_heap_of(0);
    fixture f;
    open_on(&f, state, &heap);
    run_length(&f, LARGE, 1);
    run_length(&f, SMALL, 1);
    const long made = heap.made;
    for (int round = 0; round < 4; round++) {
        run_length(&f, LARGE, 1);
        run_length(&f, SMALL, round % 2 ? 1 : PATIENCE - 1);
    }
    assert_int_equal(heap.made, made);
    fixture_close(&f);
}

static void the_smaller_memory_fits_all_recent_runs(void** state) {
    test_heap heap = test_heap_of(0);
    fixture f;
    open_on(&f, state, &heap);
    run_length(&f, LARGE, 1);
    run_length(&f, 10000, 1);
    run_length(&f, SMALL, PATIENCE - 1);
    const long made = heap.made;
    run_length(&f, 10000, 1);
    assert_int_equal(heap.made, made);
    fixture_close(&f);
}

static void a_context_outlives_a_failure_to_get_the_smaller_memory(void** state) {
    test_heap heap = test_heap_of(0);
    fixture f;
    open_on(&f, state, &heap);
    run_length(&f, LARGE, 1);
    run_length(&f, SMALL, PATIENCE - 1);
    heap.fail_at = heap.made + 1;
    assert_int_equal(try_length(&f, SMALL), TN_NO_MEMORY);
    run_length(&f, SMALL, 1);
    run_length(&f, LARGE, 1);
    fixture_close(&f);
    assert_int_equal(heap.live, 0);
}

static void an_output_that_went_to_the_caller_gives_its_own_memory_back(void** state) {
    test_heap heap = test_heap_of(0);
    fixture f;
    open_on(&f, state, &heap);
    run_length(&f, LARGE, 1);
    const long before = heap.live_bytes;
    static float result[LARGE];
    assert_ok(&f, tn_context_set_output(f.context, 0, result, sizeof result, &f.why));
    run_length(&f, LARGE, PATIENCE);
    assert_true(heap.live_bytes <= before - LARGE_BYTES);
    fixture_close(&f);
}

static void thousands_of_lengths_leave_memory_flat(void** state) {
    test_heap heap = test_heap_of(0);
    fixture f;
    open_on(&f, state, &heap);
    enum { LENGTHS = 3000, WARM_UP = 20 };
    long warm = 0;
    for (int length = LENGTHS; length > 0; length--) {
        run_length(&f, length, 1);
        if (length == LENGTHS - WARM_UP) warm = heap.live_bytes;
        if (warm) assert_true(heap.live_bytes <= warm);
    }
    fixture_close(&f);
}

#define ON_HOST_AND_DEVICES(test)                                        \
    cmocka_unit_test(test), cmocka_unit_test_prestate(test, own_memory), \
        cmocka_unit_test_prestate(test, imported_memory)

int main(void) {
    static char own_memory[] = "accelerator.import=0";
    static char imported_memory[] = "accelerator.import=1";
    for (int i = 0; i < LARGE; i++) ramp[i] = (float)(i + 1);
    const struct CMUnitTest tests[] = {
        ON_HOST_AND_DEVICES(one_large_run_is_given_back),
        ON_HOST_AND_DEVICES(sizes_that_alternate_allocate_nothing),
        ON_HOST_AND_DEVICES(the_smaller_memory_fits_all_recent_runs),
        ON_HOST_AND_DEVICES(a_context_outlives_a_failure_to_get_the_smaller_memory),
        ON_HOST_AND_DEVICES(thousands_of_lengths_leave_memory_flat),
        cmocka_unit_test(an_output_that_went_to_the_caller_gives_its_own_memory_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
