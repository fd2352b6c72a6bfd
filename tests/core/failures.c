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

static void quantized_along_rows(tn_builder* b, const fixture* f) {
    tn_tensor type = tn_tensor_of(TN_I8, 1, (int64_t[]){1});
    type.channel_scales = (float[]){1};
    const tn_tensor* x = b->input(b, 0);
    const tn_shape_desc shape = tn_shape_desc_of(x->rank, x->dims);
    const tn_node node =
        tn_node_of((tn_op)f->seed, f->seed == TN_OP_RESHAPE ? &shape : NULL, 1, &x);
    b->output(b, 0, tn_build_node(b, &node, &type));
}

static void too_few_channel_scales_are_refused(void** state) {
    (void)state;
    static const tn_op ops[] = {TN_OP_RESHAPE, TN_OP_QUANTIZE, TN_OP_CAST};
    for (size_t i = 0; i < TN_COUNT(ops); i++) {
        fixture f = {.build = quantized_along_rows, .inputs = {F32(1 << 20)}, .seed = ops[i]};
        if (ops[i] == TN_OP_RESHAPE) f.inputs[0].dtype = TN_I8;
        assert_int_equal(fixture_open(&f), TN_INVALID);
        assert_mentions(f.why.text, "1 scale(s) for 1048576 channels");
        fixture_close(&f);
    }
    fixture f = {.build = nonsense, .inputs = {tn_tensor_of(TN_I8, 1, (int64_t[]){-1})}};
    f.inputs[0].channel_scales = (float[]){1};
    assert_int_equal(fixture_open(&f), TN_INVALID);
    assert_mentions(f.why.text, "input 0 is quantized along an axis without a fixed size");
    fixture_close(&f);
}

static void options_without_their_size_are_refused(void** state) {
    (void)state;
    fixture f = random_graph(0);
    const tn_runtime_options for_runtime = {.flags = TN_RUNTIME_NO_DISCOVERY};
    assert_int_equal(tn_runtime_create(&for_runtime, &f.runtime, &f.why), TN_INVALID);
    assert_mentions(f.why.text, "tn_runtime_options has a struct_size of 0");
    assert_ok(&f, fixture_open(&f));
    const tn_compile_options for_model = {.backends = "ref"};
    tn_compiled* compiled = NULL;
    assert_int_equal(tn_compile(f.model, &for_model, &compiled, &f.why), TN_INVALID);
    assert_mentions(f.why.text, "tn_compile_options has a struct_size of 0");
    fixture_close(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_failed_allocation_is_an_error_and_no_leak),
        cmocka_unit_test(the_first_error_in_a_graph_is_the_one_reported),
        cmocka_unit_test(too_few_channel_scales_are_refused),
        cmocka_unit_test(options_without_their_size_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
