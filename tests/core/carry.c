/// Outputs that are carried to inputs, and caches that grow in place.
#include <math.h>
#include <tenon/sizes.h>

#include "accelerator.h"
#include "fixture.h"

enum { WIDTH = 8, HEADS = 2, LONGEST = 300 };

static tn_tensor named(tn_tensor tensor, const char* name) {
    tensor.name = name;
    return tensor;
}

static void give(fixture* f, uint32_t index, tn_tensor value, const void* data) {
    value.data = data;
    assert_ok(f, tn_context_set_input(f->context, index, &value, &f->why));
}

static const tn_carry old_to_new = {sizeof old_to_new, "new.*", "old.*"};
static const tn_carry* const carries[] = {&old_to_new};

/// Gives minus the sum of all inputs so far.
static void running_sum(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* sum = tn_build_binary(b, TN_BINARY_ADD, b->input(b, 0), b->input(b, 1));
    b->output(b, 0, tn_build_unary(b, TN_UNARY_NEG, sum));
    b->output(b, 1, sum);
}

static fixture sum_fixture(const char* backends, const char* const* option) {
    return (fixture){.build = running_sum,
                     .input_count = 2,
                     .output_count = 2,
                     .inputs = {named(F32(WIDTH), "x"), named(F32(WIDTH), "old.sum")},
                     .output_names = {"y", "new.sum"},
                     .plugins = {backends ? &accelerator_plugin : NULL},
                     .options = {.backends = backends,
                                 .options = option,
                                 .option_count = option != NULL,
                                 .carries = carries,
                                 .carry_count = 1}};
}

static tn_status try_adding(fixture* f, float x) {
    const float values[WIDTH] = {[WIDTH - 1] = x};
    give(f, 0, F32(WIDTH), values);
    return tn_context_run(f->context, &f->why);
}

static float add(fixture* f, float x) {
    assert_ok(f, try_adding(f, x));
    return -((const float*)tn_context_output(f->context, 0)->data)[WIDTH - 1];
}

static void a_carried_input_starts_as_zeros_and_can_be_replaced(void** state) {
    (void)state;
    static const char* const imports = "accelerator.import=1";
    fixture each[] = {sum_fixture(NULL, NULL), sum_fixture("accelerator", NULL),
                      sum_fixture("accelerator", &imports)};
    for (fixture* f = each; f < each + TN_COUNT(each); f++) {
        assert_ok(f, fixture_open(f));
        assert_int_equal(tn_compiled_carried_input(f->compiled, 0), -1);
        assert_int_equal(tn_compiled_carried_input(f->compiled, 1), 1);
        assert_true(add(f, 1) == 1 && add(f, 2) == 3 && add(f, 4) == 7);
        assert_null(tn_context_output(f->context, 1)->data);
        assert_int_equal(tn_context_output(f->context, 1)->dims[0], WIDTH);
        float hundred[WIDTH] = {[WIDTH - 1] = 100};
        give(f, 1, F32(WIDTH), hundred);
        assert_true(add(f, 1) == 101);
        hundred[WIDTH - 1] = 0;
        assert_true(add(f, 1) == 102);
        tn_context_reset(f->context);
        assert_true(add(f, 5) == 5);
        assert_int_equal(tn_context_set_output(f->context, 1, hundred, sizeof hundred, &f->why),
                         TN_INVALID);
        assert_int_equal(tn_context_truncate(f->context, 1, &f->why), TN_INVALID);
        fixture_close(f);
    }
}

static void state_stays_on_the_device_that_uses_it(void** state) {
    (void)state;
    fixture f = sum_fixture("accelerator", NULL);
    const tn_plan* plan = fixture_plan(&f);
    assert_int_equal(plan->transfer_bytes, 2 * sizeof(float[WIDTH]));
    assert_int_equal(count_steps(plan, TN_STEP_SYNC), 1);
    fixture_close(&f);
}

static void a_device_that_fails_once_gives_the_state_to_the_next_backend(void** state) {
    (void)state;
    fixture f = sum_fixture("accelerator", NULL);
    assert_ok(&f, fixture_open(&f));
    assert_true(add(&f, 1) == 1 && add(&f, 2) == 3);
    accelerator_failing_waits = 1;
    assert_true(add(&f, 4) == 7 && add(&f, 8) == 15);
    assert_int_equal(tn_context_fallback(f.context, 0)->kind, TN_FALLBACK_RUN_FAILED);
    fixture_close(&f);
}

static void state_that_is_lost_with_its_device_is_an_error_until_a_reset(void** state) {
    (void)state;
    fixture f = sum_fixture("accelerator", NULL);
    assert_ok(&f, fixture_open(&f));
    assert_true(add(&f, 1) == 1);
    accelerator_failing_waits = INT32_MAX;
    for (int run = 0; run < 2; run++) {
        assert_int_equal(try_adding(&f, 2), TN_DEVICE_ERROR);
        assert_mentions(f.why.text, "the state \"old.sum\" was lost with its device");
    }
    accelerator_failing_waits = 0;
    tn_context_reset(f.context);
    assert_true(add(&f, 4) == 4);
    fixture_close(&f);
}

static void one_context_takes_the_state_of_another(void** state) {
    (void)state;
    fixture first = sum_fixture("accelerator", NULL);
    fixture second = sum_fixture(NULL, NULL);
    assert_ok(&first, fixture_open(&first));
    assert_ok(&second, fixture_open(&second));
    assert_true(add(&first, 1) == 1 && add(&second, 50) == 50);
    assert_ok(&second, tn_context_take_state(second.context, first.context, &second.why));
    assert_true(add(&second, 2) == 3 && add(&first, 4) == 4);
    fixture_close(&first);
    assert_true(add(&second, 2) == 5);
    fixture_close(&second);
}

static void wrong_carries_are_named(void** state) {
    (void)state;
    static const char* const cases[][3] = {
        {"nothing", "old.sum", "the model has no such output"},
        {"new.*", "older.*", "cannot carry \"new.sum\": no input matches \"older.*\""},
        {"new.*", "old.sum", "both need one *, or none"},
        {"*.*", "*.*", "both need one *, or none"},
        {"y", "old.sum", "one is carried already"},
        {"new.sum", "x", "one is carried already"},
    };
    for (size_t i = 0; i < TN_COUNT(cases); i++) {
        const tn_carry wrong = {sizeof wrong, cases[i][0], cases[i][1]};
        fixture f = sum_fixture(NULL, NULL);
        f.options.carries = (const tn_carry*[]){&old_to_new, &wrong};
        f.options.carry_count = 2;
        assert_int_equal(fixture_open(&f), TN_INVALID);
        assert_mentions(f.why.text, cases[i][2]);
        fixture_close(&f);
    }
    fixture f = sum_fixture(NULL, NULL);
    f.inputs[1] = named(F32(1), "old.sum");
    assert_int_equal(fixture_open(&f), TN_INVALID);
    assert_mentions(f.why.text, "\"new.sum\" cannot be carried to input \"old.sum\": it is 8 f32");
    fixture_close(&f);
}

/// How the decoder below reads its cache.
enum { BY_ATTENTION, BY_SUM };

/// x [1, HEADS, S, WIDTH] attends to the earlier x and itself, under an added mask [T].
static void decoder(tn_builder* b, const fixture* f) {
    const tn_tensor* x = b->input(b, 0);
    const tn_tensor* new_rows[] = {x, tn_build_unary(b, TN_UNARY_TANH, x)};
    const tn_tensor* caches[2];
    for (uint32_t i = 0; i < 2; i++) {
        const tn_tensor* parts[] = {b->input(b, i + 2), new_rows[i]};
        caches[i] = tn_build_concat(b, 2, parts, 2);
        b->output(b, i + 1, caches[i]);
    }
    if (f->seed == BY_SUM) {
        const tn_tensor* both = tn_build_binary(b, TN_BINARY_SUB, caches[0], caches[1]);
        const tn_tensor* sum = tn_build_reduce(b, TN_REDUCE_SUM, both, 1 << 2, true);
        b->output(b, 0, tn_build_binary(b, TN_BINARY_ADD, x, sum));
        return;
    }
    const tn_tensor* scores =
        tn_build_binary(b, TN_BINARY_ADD, tn_build_matmul(b, x, caches[0], true), b->input(b, 1));
    const tn_tensor* weights =
        tn_build_op(b, TN_OP_SOFTMAX, TN_DESC(tn_softmax_desc, 3, 1), 1, &scores);
    b->output(b, 0, tn_build_matmul(b, weights, caches[1], false));
}

static fixture decoder_fixture(uint64_t reader, bool carried) {
    return (fixture){.build = decoder,
                     .input_count = 4,
                     .output_count = 3,
                     .inputs = {named(F32(1, HEADS, -1, WIDTH), "x"), named(F32(-1), "mask"),
                                named(F32(1, HEADS, -1, WIDTH), "old.k"),
                                named(F32(1, HEADS, -1, WIDTH), "old.v")},
                     .output_names = {"y", "new.k", "new.v"},
                     .takes_symbols = true,
                     .seed = reader,
                     .options = {.carries = carries, .carry_count = carried}};
}

/// The same decoder with a carry, and on the reference backend with its caches fed back.
typedef struct pair {
    fixture carried;
    fixture fed;
    int64_t length;
    uint64_t random;
    float caches[2][HEADS][LONGEST][WIDTH];
    float mask[LONGEST];
    float x[HEADS * LONGEST * WIDTH];
} pair;

static void open_pair(pair* p, fixture carried) {
    memset(p, 0, sizeof *p);
    p->carried = carried;
    p->fed = decoder_fixture(carried.seed, false);
    p->fed.options = (tn_compile_options){.flags = TN_COMPILE_NO_REWRITES, .backends = "ref"};
    assert_ok(&p->carried, fixture_open(&p->carried));
    assert_ok(&p->fed, fixture_open(&p->fed));
    fill_randomly(&p->random, p->mask, LONGEST);
    for (uint32_t i = 2; i < 4; i++) give(&p->carried, i, F32(1, HEADS, 0, WIDTH), NULL);
}

static void give_tokens(pair* p, fixture* f, int64_t count) {
    give(f, 0, F32(1, HEADS, count, WIDTH), p->x);
    give(f, 1, F32(p->length + count), p->mask);
}

static void run_fed(pair* p, int64_t count) {
    static float dense[2][HEADS * LONGEST * WIDTH];
    const size_t before = (size_t)p->length * WIDTH;
    const size_t after = before + (size_t)count * WIDTH;
    for (uint32_t i = 0; i < 2; i++) {
        for (size_t head = 0; head < HEADS; head++) {
            memcpy(dense[i] + head * before, p->caches[i][head], before * sizeof(float));
        }
        give(&p->fed, i + 2, F32(1, HEADS, p->length, WIDTH), dense[i]);
    }
    give_tokens(p, &p->fed, count);
    assert_ok(&p->fed, tn_context_run(p->fed.context, &p->fed.why));
    for (uint32_t i = 0; i < 2 * HEADS; i++) {
        const float* present = tn_context_output(p->fed.context, i / HEADS + 1)->data;
        memcpy(p->caches[i / HEADS][i % HEADS], present + i % HEADS * after, after * sizeof(float));
    }
}

static void decode(pair* p, int64_t count) {
    fill_randomly(&p->random, p->x, HEADS * count * WIDTH);
    run_fed(p, count);
    give_tokens(p, &p->carried, count);
    assert_ok(&p->carried, tn_context_run(p->carried.context, &p->carried.why));
    p->length += count;
    assert_int_equal(tn_context_output(p->carried.context, 1)->dims[2], p->length);
    assert_all_close(tn_context_output(p->carried.context, 0)->data,
                     tn_context_output(p->fed.context, 0)->data, HEADS * count * WIDTH, 1e-4F);
}

static void cut(pair* p, int64_t length) {
    assert_ok(&p->carried, tn_context_truncate(p->carried.context, length, &p->carried.why));
    p->length = length;
}

static void close_pair(pair* p) {
    fixture_close(&p->carried);
    fixture_close(&p->fed);
}

static pair decoders;

static void a_cache_grows_and_is_cut_as_one_that_is_fed_back(void** state) {
    (void)state;
    static const char* const primitives = "ref.primitives=1";
    const tn_compile_options* const ways[] = {
        &(tn_compile_options){0},
        &(tn_compile_options){.backends = "ref"},
        &(tn_compile_options){.backends = "ref", .options = &primitives, .option_count = 1},
        &(tn_compile_options){.flags = TN_COMPILE_NO_REWRITES},
        &(tn_compile_options){.backends = "accelerator"},
    };
    for (size_t way = 0; way < 2 * TN_COUNT(ways); way++) {
        fixture f = decoder_fixture(way % 2, true);
        f.options = *ways[way / 2];
        f.options.carries = carries;
        f.options.carry_count = 1;
        f.plugins[0] = way / 2 + 1 == TN_COUNT(ways) ? &accelerator_plugin : NULL;
        pair* p = &decoders;
        open_pair(p, f);
        const int64_t counts[] = {5, 1, 1, 119, 1, 1, 1, 1, 140, 1};
        for (size_t i = 0; i < TN_COUNT(counts); i++) decode(p, counts[i]);
        const int64_t lengths[] = {260, 127, 1, 0};
        for (size_t i = 0; i < TN_COUNT(lengths); i++) {
            cut(p, lengths[i]);
            decode(p, 1);
            decode(p, 2);
        }
        assert_int_equal(tn_context_truncate(p->carried.context, 4, &f.why), TN_INVALID);
        assert_mentions(f.why.text, "cannot cut \"old.k\" to a length of 4: it has 3");
        close_pair(p);
    }
}

static void a_token_copies_no_cache_and_allocates_nothing(void** state) {
    (void)state;
    test_heap heap = test_heap_of(0);
    fixture f = decoder_fixture(BY_ATTENTION, true);
    f.allocator = &heap.base;
    pair* p = &decoders;
    open_pair(p, f);
    decode(p, 140);
    decode(p, 1);
    const long made = heap.made;
    while (p->length < 256) decode(p, 1);
    assert_int_equal(heap.made, made);
    const tn_plan* plan = fixture_plan(&p->carried);
    assert_int_equal(count_nodes(plan, TN_OP_CACHE_UPDATE), 2);
    assert_int_equal(count_nodes(plan, TN_OP_SLICE) + count_nodes(plan, TN_OP_CONCAT), 0);
    for (uint32_t i = 0; i < plan->step_count; i++) {
        const tn_plan_step* step = plan->steps[i];
        assert_true(step->kind != TN_STEP_COPY || tn_tensor_count(step->graph->inputs[0]) <= 256);
    }
    assert_int_equal(fixture_statistics(&p->carried).specialisations, 1);
    close_pair(p);
    assert_int_equal(heap.live, 0);
}

static void cancel_at_first_tensor(void* user, uint32_t step, const tn_tensor* tensor) {
    (void)step;
    if (tn_tensor_count(tensor) >= (int64_t)HEADS * 128 * WIDTH) tn_context_cancel(user);
}

static void a_step_that_is_cancelled_after_its_update_takes_the_length_back(void** state) {
    (void)state;
    pair* p = &decoders;
    open_pair(p, decoder_fixture(BY_ATTENTION, true));
    decode(p, 6);
    tn_context* context = p->carried.context;
    const tn_observer observer = {sizeof observer, context, .tensor = cancel_at_first_tensor};
    tn_context_observe(context, &observer, NULL);
    for (size_t i = 0; i < TN_COUNT(p->x); i++) p->x[i] = NAN;
    give_tokens(p, &p->carried, 3);
    assert_int_equal(tn_context_run(context, &p->carried.why), TN_CANCELLED);
    assert_string_equal(p->carried.why.text, "the run was cancelled");
    tn_context_observe(context, NULL, NULL);
    decode(p, 1);
    close_pair(p);
}

static void a_carried_input_without_a_fixed_shape_must_be_given(void** state) {
    (void)state;
    pair* p = &decoders;
    open_pair(p, decoder_fixture(BY_ATTENTION, true));
    decode(p, 2);
    tn_context_reset(p->carried.context);
    assert_int_equal(tn_context_run(p->carried.context, &p->carried.why), TN_NEEDS_INPUT);
    assert_mentions(p->carried.why.text, "the carried input \"old.k\" is 1x2x?x8 f32");
    close_pair(p);
}

static void a_run_without_memory_loses_no_state(void** state) {
    (void)state;
    for (long skipped = 1;; skipped++) {
        test_heap heap = test_heap_of(0);
        fixture f = decoder_fixture(BY_ATTENTION, true);
        f.allocator = &heap.base;
        pair* p = &decoders;
        open_pair(p, f);
        decode(p, 128);
        heap.fail_at = heap.made + skipped;
        give_tokens(p, &p->carried, 2);
        const tn_status status = tn_context_run(p->carried.context, &f.why);
        const bool has_failed = heap.made >= heap.fail_at;
        heap.fail_at = 0;
        assert_true(status == TN_OK || status == TN_NO_MEMORY);
        if (status == TN_OK) cut(p, 128);
        decode(p, 1);
        close_pair(p);
        assert_int_equal(heap.live, 0);
        if (!has_failed) break;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_carried_input_starts_as_zeros_and_can_be_replaced),
        cmocka_unit_test(state_stays_on_the_device_that_uses_it),
        cmocka_unit_test(a_device_that_fails_once_gives_the_state_to_the_next_backend),
        cmocka_unit_test(state_that_is_lost_with_its_device_is_an_error_until_a_reset),
        cmocka_unit_test(one_context_takes_the_state_of_another),
        cmocka_unit_test(wrong_carries_are_named),
        cmocka_unit_test(a_cache_grows_and_is_cut_as_one_that_is_fed_back),
        cmocka_unit_test(a_token_copies_no_cache_and_allocates_nothing),
        cmocka_unit_test(a_step_that_is_cancelled_after_its_update_takes_the_length_back),
        cmocka_unit_test(a_carried_input_without_a_fixed_shape_must_be_given),
        cmocka_unit_test(a_run_without_memory_loses_no_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
