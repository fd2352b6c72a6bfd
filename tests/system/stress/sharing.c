/// What the contexts of one compiled model share, and what they do not wait for.
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

#include "fixture.h"

enum { CONTEXTS = 8, CHANNELS = 256, WEIGHT_BYTES = CHANNELS * CHANNELS * 9 * 4 };

static const float zeros[CHANNELS * CONTEXTS];

static tn_status run_with_height(tn_context* context, int64_t height) {
    tn_tensor x = F32(1, CHANNELS, height, 1);
    x.data = zeros;
    TN_TRY(tn_context_set_input(context, 0, &x, NULL));
    return tn_context_run(context, NULL);
}

/// Weights that stay in the application's memory, as a file's do.
static void borrowed_convolution(tn_builder* b, const fixture* f) {
    (void)f;
    static float values[WEIGHT_BYTES / 4];
    static const int32_t to_last[] = {0, 2, 3, 1};
    tn_tensor weights = F32(CHANNELS, CHANNELS, 3, 3);
    weights.data = values;
    const tn_tensor* inputs[] = {tn_build_transpose(b, b->input(b, 0), 4, to_last),
                                 tn_build_transpose(b, b->constant(b, &weights, true), 4, to_last)};
    const tn_conv_desc desc = {sizeof desc, 1, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
    b->output(b, 0, tn_build_op(b, TN_OP_CONV2D, &desc, 2, inputs));
}

static void assert_weights_are_held_once(const char* backend, bool shapes_differ) {
    test_heap heap = test_heap_of(0);
    fixture f = {.build = borrowed_convolution,
                 .inputs = {F32(1, CHANNELS, -1, 1)},
                 .options.backends = backend};
    const tn_runtime_options options = {sizeof options, .plugin_paths = (const char*[]){NPU},
                                        .plugin_path_count = 1, .allocator = &heap.base};
    assert_ok(&f, tn_runtime_create(&options, &f.runtime, &f.why));
    assert_ok(&f, fixture_open(&f));
    assert_int_equal(run_with_height(f.context, 1), TN_OK);
    const long with_one = heap.live_bytes;
    assert_true(with_one >= WEIGHT_BYTES);
    tn_context* others[CONTEXTS - 1];
    for (int64_t i = 0; i < CONTEXTS - 1; i++) {
        assert_ok(&f, tn_context_create(f.compiled, &others[i], &f.why));
        assert_int_equal(run_with_height(others[i], shapes_differ ? 2 + i : 1), TN_OK);
    }
    assert_in_range(heap.live_bytes - with_one, 1, WEIGHT_BYTES / 2);
    for (int i = 0; i < CONTEXTS - 1; i++) tn_context_release(others[i]);
    fixture_close(&f);
}

static void eight_contexts_hold_the_weights_once(void** state) {
    (void)state;
    assert_weights_are_held_once("ref", true);
    assert_weights_are_held_once(HOST_BACKEND, true);
    assert_weights_are_held_once("npu", false);
}

/// A model whose specialisation to one height waits at a gate.
enum { SLOW_HEIGHT = 3 };
typedef struct gated {
    fixture f;
    sem_t arrived;
    sem_t opened;
    bool has_timed_out;
} gated;

static void wait_at_gate(tn_builder* b, const fixture* f) {
    gated* self = (gated*)f;
    b->output(b, 0, tn_build_unary(b, TN_UNARY_NEG, b->input(b, 0)));
    if (b->input(b, 0)->dims[2] != SLOW_HEIGHT) return;
    // Only a failing test waits this out.
    const struct timespec deadline = {time(NULL) + 60};
    sem_post(&self->arrived);
    self->has_timed_out = sem_timedwait(&self->opened, &deadline) != 0;
}

static void* specialise(void* context) {
    return run_with_height(context, SLOW_HEIGHT) == TN_OK ? context : NULL;
}

static void known_shapes_run_while_another_context_compiles(void** state) {
    (void)state;
    gated g = {{.build = wait_at_gate, .inputs = {F32(1, CHANNELS, -1, 1)}}};
    g.f.options.backends = "ref";
    sem_init(&g.arrived, 0, 0);
    sem_init(&g.opened, 0, 0);
    assert_ok(&g.f, fixture_open(&g.f));
    for (int run = 0; run < 4; run++)
        assert_int_equal(run_with_height(g.f.context, 1 + run % 2), TN_OK);
    tn_context* other = NULL;
    assert_ok(&g.f, tn_context_create(g.f.compiled, &other, &g.f.why));
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, specialise, other), 0);
    sem_wait(&g.arrived);
    for (int run = 0; run < 4; run++) {
        assert_int_equal(run_with_height(g.f.context, 1 + run % 2), TN_OK);
        assert_int_equal(tn_context_output(g.f.context, 0)->dims[2], 1 + run % 2);
    }
    sem_post(&g.opened);
    void* outcome = NULL;
    pthread_join(thread, &outcome);
    assert_non_null(outcome);
    assert_false(g.has_timed_out);
    tn_context_release(other);
    fixture_close(&g.f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(eight_contexts_hold_the_weights_once),
        cmocka_unit_test(known_shapes_run_while_another_context_compiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
