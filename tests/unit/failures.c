/// Running out of memory, and sources that build nonsense.
#include "accelerator.h"
#include "random_graph.h"

static void fail_each_allocation(uint64_t seed, const char* option) {
    static const float x[RANDOM_INPUT_COUNT];
    for (long fail_at = 1;; fail_at++) {
        test_heap heap = test_heap_of(fail_at);
        fixture f = random_graph(seed);
        f.allocator = &heap.base;
        f.plugins[0] = &accelerator_plugin;
        f.options = (tn_compile_options){.options = &option, .option_count = 1};
        f.inputs[0].data = x;
        tn_status status = fixture_open(&f);
        if (status == TN_OK) status = fixture_run(&f);
        fixture_close(&f);
        assert_int_equal(heap.live, 0);
        if (heap.made < fail_at) {
            assert_ok(&f, status);
            return;
        }
        if (status != TN_NO_MEMORY) fail_msg("allocation %ld: %d, %s", fail_at, status, f.why.text);
        assert_mentions(f.why.text, "memory");
    }
}

static void each_failed_allocation_is_an_error_and_no_leak(void** state) {
    (void)state;
    fail_each_allocation(1, "accelerator.group=1");
    fail_each_allocation(2, "accelerator.import=1");
    fail_each_allocation(3, "accelerator.reject=1");
}

static void nonsense(tn_builder* b, const fixture* f) {
    const tn_tensor* x = b->input(b, 0);
    b->origin(b, "culprit");
    if (f->seed == 0) x = tn_build_reshape(b, x, 1, (int64_t[]){3});
    if (f->seed == 1) x = tn_build_broadcast(b, x, 3, (int64_t[]){1 << 30, 1 << 30, 2});
    if (f->seed == 2) x = tn_build_op(b, 99, NULL, 1, &x);
    if (f->seed == 3) x = tn_build_op(b, TN_OP_UNARY, NULL, 1, &x);
    if (f->seed == 4) x = tn_build_constant(b, TN_F32, 0, NULL, NULL);
    if (f->seed == 5) b->update_state(b, x, x);
    b->origin(b, "innocent");
    if (f->seed != 6) b->output(b, 0, tn_build_unary(b, TN_UNARY_NEG, x));
}

static void the_first_error_in_a_graph_is_the_one_reported(void** state) {
    (void)state;
    static const char* const messages[] = {
        "node \"culprit\": ",
        "node \"culprit\": a tensor of 1073741824x1073741824x2 f32 is over the limit",
        "node \"culprit\": op 99 is unknown",
        "node \"culprit\": unary needs a descriptor",
        "node \"culprit\": a constant has no data",
        "node \"culprit\": update_state was given a tensor that is no state",
        "output 0 is not set",
    };
    for (uint64_t i = 0; i < TN_COUNT(messages); i++) {
        fixture f = {.build = nonsense, .inputs = {F32(2)}, .seed = i};
        assert_int_not_equal(fixture_open(&f), TN_OK);
        assert_mentions(f.why.text, messages[i]);
        fixture_close(&f);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_failed_allocation_is_an_error_and_no_leak),
        cmocka_unit_test(the_first_error_in_a_graph_is_the_one_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
