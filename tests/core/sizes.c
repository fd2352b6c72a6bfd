/// What a new shape costs: graphs, plans, workloads and memory.
#include <math.h>
#include <pthread.h>
#include <tenon/kit.h>

#include "accelerator.h"
#include "symbolic_graph.h"

enum { WIDTH = 32, LONGEST = 600 };

static float ones[LONGEST * WIDTH];

static int fill_ones(void** state) {
    (void)state;
    for (size_t i = 0; i < TN_COUNT(ones); i++) ones[i] = 1;
    return 0;
}

/// Each of x's rows becomes a sum of `WIDTH`, plus the number of rows. The second input is negated.
static void rows_and_count(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = b->input(b, 0);
    b->origin(b, "product");
    const tn_tensor* weights = tn_build_constant(b, TN_F32, 2, (int64_t[]){WIDTH, WIDTH}, ones);
    const tn_tensor* y = tn_build_matmul(b, x, weights, false);
    b->origin(b, "count");
    const tn_tensor* rows = tn_build_narrow(b, tn_build_op(b, TN_OP_SHAPE, NULL, 1, &x), 0, 0, 1);
    b->output(b, 0, tn_build_binary(b, TN_BINARY_ADD, y, tn_build_cast(b, rows, TN_F32)));
    b->origin(b, "fixed");
    b->output(b, 1, tn_build_unary(b, TN_UNARY_NEG, b->input(b, 1)));
}

static fixture rows_fixture(void) {
    fixture f = {
        .build = rows_and_count, .input_count = 2, .output_count = 2, .takes_symbols = true};
    f.inputs[0] = F32(-1, WIDTH);
    f.inputs[1] = F32(2);
    f.inputs[1].data = ones;
    return f;
}

static void run_rows(fixture* f, int64_t rows) {
    if (!f->context) assert_ok(f, fixture_open(f));
    f->inputs[0].dims[0] = rows;
    const float* y = fixture_compute(f, ones);
    assert_int_equal(tn_context_output(f->context, 0)->dims[0], rows);
    for (int64_t i = 0; i < rows * WIDTH; i++) assert_true(y[i] == (float)(WIDTH + rows));
}

static void new_lengths_build_nothing_and_pack_nothing(void** state) {
    (void)state;
    fixture f = rows_fixture();
    run_rows(&f, 7);
    const tn_compile_statistics first = fixture_statistics(&f);
    for (int64_t rows = 2; rows < 100; rows++) run_rows(&f, rows);
    const tn_compile_statistics later = fixture_statistics(&f);
    assert_int_equal(later.specialisations, 1);
    assert_int_equal(later.plans, 1);
    assert_int_equal(later.workloads, first.workloads);
    assert_int_equal(later.packs, first.packs);
    // These two are classes of their own, but of the same graph.
    run_rows(&f, 1);
    run_rows(&f, 0);
    assert_int_equal(fixture_statistics(&f).specialisations, 1);
    fixture_close(&f);
}

static void going_back_to_a_length_allocates_nothing(void** state) {
    (void)state;
    test_heap heap = test_heap_of(0);
    fixture f = rows_fixture();
    f.allocator = &heap.base;
    const int64_t lengths[] = {40, 1, 70, 9};
    for (size_t i = 0; i < TN_COUNT(lengths); i++) run_rows(&f, lengths[i]);
    const long made = heap.made;
    for (size_t i = 0; i < 3 * TN_COUNT(lengths); i++) run_rows(&f, lengths[i % TN_COUNT(lengths)]);
    assert_int_equal(heap.made, made);
    fixture_close(&f);
}

static void a_plan_shows_the_sizes_that_the_program_has_now(void** state) {
    (void)state;
    fixture f = rows_fixture();
    run_rows(&f, 300);
    const tn_plan large = *fixture_plan(&f);
    run_rows(&f, 3);
    const tn_plan* plan = fixture_plan(&f);
    assert_int_equal(fixture_statistics(&f).resizes, 1);
    assert_int_equal(plan->sources[0]->dims[0], 3);
    assert_int_equal(plan->size_tensor_count, 1);
    assert_int_equal(*(const int32_t*)plan->size_tensors[0]->data, 3);
    assert_true(plan->estimated_ns < large.estimated_ns);
    assert_true(plan->steps[plan->nodes[0]->step]->operations < 4 * 2 * WIDTH * WIDTH);
    fixture_close(&f);
}

/// A backend of ABI 1.0 that multiplies up to `MOST_ROWS` rows, and negates.
enum { MOST_ROWS = 500 };

typedef struct old_workload {
    tn_kit_workload base;
    const tn_node* node;
    int64_t count;  ///< Of the output, when it was made.
} old_workload;

static int old_products, old_negations;

static tn_status old_supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    const bool multiplies = node->op == TN_OP_MATMUL && node->inputs[0]->dims[0] <= MOST_ROWS;
    return multiplies || node->op == TN_OP_UNARY ? TN_OK : tn_decline(why, "not this one");
}

static tn_status old_execute(const tn_workload* workload, const tn_execution* execution,
                             tn_message* why) {
    const old_workload* self = (const old_workload*)workload;
    if (tn_tensor_count(self->node->outputs[0]) != self->count) {
        return tn_fail(why, TN_INVALID, "the node has changed");
    }
    const float* x = execution->inputs[0]->data;
    float* y = execution->outputs[0]->data;
    for (int64_t i = 0; i < self->count; i++) {
        y[i] = self->node->op == TN_OP_UNARY ? -x[i] : 0;
        for (int64_t k = 0; k < WIDTH && self->node->op == TN_OP_MATMUL; k++) {
            const float* weights = execution->inputs[1]->data;
            y[i] += x[i - i % WIDTH + k] * weights[k * WIDTH + i % WIDTH];
        }
    }
    return TN_OK;
}

static tn_status old_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                            tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable, old_execute, tn_kit_workload_destroy};
    if (node->op == TN_OP_MATMUL && !node->inputs[1]->data) {
        return tn_fail(why, TN_INVALID, "the weights have no data");
    }
    old_workload* self = tn_kit_workload_new(device, &vtable, sizeof *self, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    self->count = tn_tensor_count(node->outputs[0]);
    ++*(node->op == TN_OP_MATMUL ? &old_products : &old_negations);
    *out_workload = &self->base.base;
    return TN_OK;
}

static const tn_plugin old_plugin = {TN_PLUGIN_HEADER, .id = "old", .supports = old_supports,
                                     .create_workload = old_create};

static void an_old_backend_gets_workloads_only_for_nodes_that_changed(void** state) {
    (void)state;
    for (int takes_symbols = 0; takes_symbols < 2; takes_symbols++) {
        old_products = old_negations = 0;
        fixture f = rows_fixture();
        f.plugins[0] = &old_plugin;
        f.options.backends = "old";
        assert_ok(&f, fixture_open(&f));
        f.source.takes_symbols = takes_symbols;
        for (int64_t rows = 2; rows < 32; rows++) run_rows(&f, rows);
        run_rows(&f, 29);
        assert_int_equal(old_products, 30);
        assert_int_equal(old_negations, 1);
        assert_int_equal(fixture_statistics(&f).specialisations, takes_symbols ? 1 : 30);
        fixture_close(&f);
    }
}

static void a_node_moves_when_its_backend_declines_a_new_size(void** state) {
    (void)state;
    fixture f = rows_fixture();
    f.plugins[0] = &old_plugin;
    f.options.backends = "old";
    const int64_t lengths[] = {MOST_ROWS, MOST_ROWS + 1, MOST_ROWS - 1};
    for (size_t i = 0; i < TN_COUNT(lengths); i++) {
        run_rows(&f, lengths[i]);
        const bool is_on_old = strcmp(fixture_plan(&f)->nodes[0]->backend, "old") == 0;
        assert_int_equal(is_on_old, lengths[i] <= MOST_ROWS);
    }
    fixture_close(&f);
}

static void memory_does_not_grow_with_the_lengths_seen(void** state) {
    (void)state;
    const char* const backends[] = {NULL, "old"};
    for (size_t i = 0; i < TN_COUNT(backends); i++) {
        test_heap heap = test_heap_of(0);
        fixture f = rows_fixture();
        f.allocator = &heap.base;
        f.plugins[0] = backends[i] ? &old_plugin : NULL;
        f.options.backends = backends[i];
        long first_round = 0;
        for (int round = 0; round < 4; round++) {
            for (int64_t rows = 200; rows > 100; rows--) run_rows(&f, rows);
            if (round == 0) first_round = heap.live_bytes;
        }
        assert_int_equal(heap.live_bytes, first_round);
        fixture_close(&f);
        assert_int_equal(heap.live, 0);
    }
}

static void* run_many_lengths(void* user) {
    fixture* f = user;
    uint64_t state = f->seed;
    for (int run = 0; run < 200; run++) {
        const int64_t rows = f->inputs[0].dims[0] = random_below(&state, 6);
        f->inputs[0].data = ones;
        if (fixture_run(f) != TN_OK) return f;
        const float* y = tn_context_output(f->context, 0)->data;
        if (rows && y[rows * WIDTH - 1] != (float)(WIDTH + rows)) return f;
    }
    return NULL;
}

static void contexts_resize_at_once_without_disturbing_each_other(void** state) {
    (void)state;
    fixture f = rows_fixture();
    assert_ok(&f, fixture_open(&f));
    fixture each[3];
    pthread_t threads[TN_COUNT(each)];
    for (size_t i = 0; i < TN_COUNT(each); i++) {
        each[i] = f;
        each[i].seed = i;
        assert_ok(&f, tn_context_create(f.compiled, &each[i].context, &f.why));
        assert_int_equal(pthread_create(&threads[i], NULL, run_many_lengths, &each[i]), 0);
    }
    for (size_t i = 0; i < TN_COUNT(each); i++) {
        void* failed = NULL;
        pthread_join(threads[i], &failed);
        assert_null(failed);
        tn_context_release(each[i].context);
    }
    fixture_close(&f);
}

static void a_new_context_resizes_the_program_of_one_that_is_gone(void** state) {
    (void)state;
    fixture f = rows_fixture();
    for (int64_t rows = 2; rows < 10; rows++) {
        run_rows(&f, rows);
        tn_context_release(f.context);
        assert_ok(&f, tn_context_create(f.compiled, &f.context, &f.why));
    }
    assert_int_equal(fixture_statistics(&f).plans, 1);
    fixture_close(&f);
}

/// Multiplies x by its length, which it asks for as the seed says.
static void times_length(tn_builder* b, const fixture* f) {
    const tn_tensor* x = b->input(b, 0);
    b->origin(b, "needy");
    if (f->seed == 0) b->guard_tensor(b, x);
    int64_t length = x->dims[0];
    if (f->seed == 1) length = b->guard(b, length);
    if (f->seed == 2) {
        const int32_t* shape = b->value(b, tn_build_op(b, TN_OP_SHAPE, NULL, 1, &x));
        length = shape ? shape[0] : 0;
    }
    // Careless arithmetic on a handle.
    if (f->seed == 3) {
        tn_build_narrow(b, x, 0, 0, length - 1);
        length = b->guard(b, length);
    }
    b->origin(b, "innocent");
    b->output(b, 0, tn_build_binary_scalar(b, TN_BINARY_MUL, x, (double)length));
}

static void a_guard_that_keeps_failing_gives_one_notice(void** state) {
    (void)state;
    for (uint64_t way = 0; way < 4; way++) {
        fixture f = {
            .build = times_length, .inputs = {F32(-1)}, .takes_symbols = true, .seed = way};
        assert_ok(&f, fixture_open(&f));
        for (int64_t length = 2; length < 30; length++) {
            f.inputs[0].dims[0] = length;
            assert_true(fixture_compute(&f, ones)[length - 1] == (float)length);
            if (length < 5) assert_string_equal(f.notices.text, "");
        }
        assert_mentions(f.notices.text, "node \"needy\" needs a size");
        assert_ptr_equal(strchr(f.notices.text, '\n'), strrchr(f.notices.text, '\n'));
        fixture_close(&f);
    }
}

/// Rows of two, whose reshapes the rewrites remove.
static void through_pairs(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = b->input(b, 0);
    b->origin(b, "pairs");
    const tn_size dims[] = {tn_size_quotient(b, x->dims[0], 2), 2};
    const tn_tensor* back = tn_build_reshape(b, tn_build_reshape(b, x, 2, dims), 1, x->dims);
    b->output(b, 0, tn_build_unary(b, TN_UNARY_NEG, back));
}

static void a_wrong_size_is_an_error_even_at_a_node_that_was_removed(void** state) {
    (void)state;
    fixture f = {.build = through_pairs, .inputs = {F32(-1)}, .takes_symbols = true};
    assert_ok(&f, fixture_open(&f));
    f.inputs[0].dims[0] = 4;
    fixture_compute(&f, ones);
    f.inputs[0].dims[0] = 7;
    assert_int_equal(fixture_run(&f), TN_INVALID);
    assert_mentions(f.why.text, "node \"pairs\": x has 7 elements, but the new shape has 6");
    f.inputs[0].dims[0] = 8;
    assert_true(fixture_compute(&f, ones)[7] == -1);
    assert_int_equal(fixture_statistics(&f).specialisations, 1);
    fixture_close(&f);
}

/// The first `count` + 1 elements, where `count` is an input.
static void prefix(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* count = tn_build_binary_scalar(b, TN_BINARY_ADD, b->input(b, 1), 1);
    const tn_size* sizes = b->sizes(b, tn_build_cast(b, count, TN_I64));
    b->output(b, 0, tn_build_narrow(b, b->input(b, 0), 0, 0, sizes ? sizes[0] : 0));
    b->output(b, 1, count);
}

static void the_value_of_a_short_input_is_a_symbol(void** state) {
    (void)state;
    int32_t count = 0;
    fixture f = {.build = prefix,
                 .input_count = 2,
                 .output_count = 2,
                 .inputs = {F32(30), tn_tensor_of(TN_I32, 0, NULL)},
                 .takes_symbols = true};
    assert_ok(&f, fixture_open(&f));
    f.inputs[1].data = &count;
    for (count = -1; count < 29; count++) {
        fixture_compute(&f, ones);
        assert_int_equal(tn_context_output(f.context, 0)->dims[0], count + 1);
        assert_int_equal(*(const int32_t*)tn_context_output(f.context, 1)->data, count + 1);
    }
    assert_int_equal(fixture_statistics(&f).specialisations, 1);
    count = 30;
    assert_int_equal(fixture_run(&f), TN_INVALID);
    fixture_close(&f);
}

static void a_pin_holds_at_sizes_that_fold_its_node_away(void** state) {
    (void)state;
    const char* const names[] = {"count", "nowhere"};
    for (size_t i = 0; i < TN_COUNT(names); i++) {
        // Of the two nodes with this name, the first is a constant for one row.
        const tn_pin pin = {sizeof pin, 1, names[i], "ref"};
        fixture f = rows_fixture();
        f.options = (tn_compile_options){.pin_count = 1, .pins = (const tn_pin*[]){&pin}};
        assert_ok(&f, fixture_open(&f));
        f.inputs[0] = F32(1, WIDTH);
        f.inputs[0].data = ones;
        assert_int_equal(fixture_run(&f), i == 0 ? TN_OK : TN_INVALID);
        if (i == 0) {
            run_rows(&f, 5);
            assert_true(fixture_plan(&f)->nodes[2]->pinned);
        }
        fixture_close(&f);
    }
}

static void check_algebra(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = b->input(b, 0);
    const tn_size length = x->dims[0];
    const tn_size past = x->dims[1];
    const tn_size total = tn_size_sum(b, past, length);
    assert_true(tn_is_symbolic(length) && !tn_is_symbolic(length + 1));
    assert_int_equal(tn_size_difference(b, total, past), length);
    assert_int_equal(tn_size_sum(b, length, past), total);
    const tn_size heads = tn_size_product(b, tn_size_product(b, total, 576), length);
    const tn_size head = tn_size_product(b, length, tn_size_product(b, 64, total));
    assert_int_equal(tn_size_quotient(b, heads, head), 9);
    assert_int_equal(tn_size_quotient_up(b, tn_size_product(b, past, 6), 3),
                     tn_size_product(b, 2, past));
    assert_int_equal(tn_size_min(b, total, length), length);
    assert_int_equal(tn_size_quotient(b, -7, 2), -4);
    // More terms than a polynomial has room for.
    tn_size power = 1;
    for (int i = 0; i < 12; i++) power = tn_size_product(b, power, total);
    b->output(b, 0, b->size_tensor(b, 0, NULL, &power));
}

static void equal_expressions_have_one_handle(void** state) {
    (void)state;
    fixture f = {.build = check_algebra, .inputs = {F32(-1, -1)}, .takes_symbols = true};
    assert_ok(&f, fixture_open(&f));
    for (int64_t past = 2; past < 6; past++) {
        f.inputs[0] = F32(3, past);
        const void* y = fixture_compute(&f, ones);
        assert_int_equal(*(const int64_t*)y, (int64_t)pow((double)past + 3, 12));
    }
    assert_int_equal(fixture_statistics(&f).specialisations, 1);
    fixture_close(&f);
}

static tn_status run_sequence(fixture* f) {
    static const symbol_values sequence[] = {
        {3, 5, 3, 2}, {9, 7, 9, 4}, {9, 1, 9, 0}, {4, 4, 1, 4}};
    TN_TRY(fixture_open(f));
    for (size_t i = 0; i < TN_COUNT(sequence); i++) {
        set_symbol_values(f, sequence[i]);
        TN_TRY(fixture_run(f));
    }
    return TN_OK;
}

/// A resize that fails is made good by a new plan.
static void a_failed_allocation_at_a_new_size_is_no_leak(void** state) {
    (void)state;
    for (uint64_t seed = 0; seed < 2; seed++) {
        for (long fail_at = 1;; fail_at++) {
            test_heap heap = test_heap_of(fail_at);
            fixture f = symbolic_graph(seed);
            f.allocator = &heap.base;
            f.plugins[0] = &accelerator_plugin;
            f.options.backends = seed ? "accelerator" : NULL;
            const tn_status status = run_sequence(&f);
            fixture_close(&f);
            assert_int_equal(heap.live, 0);
            if (status != TN_NO_MEMORY) assert_ok(&f, status);
            if (heap.made < fail_at) break;
        }
    }
}

static void stretched(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = b->input(b, 0);
    const tn_resize_desc desc = {sizeof desc,
                                 TN_RESIZE_NEAREST,
                                 TN_COORDINATES_ASYMMETRIC,
                                 {(int32_t)tn_size_product(b, x->dims[1], 2), 1}};
    b->output(b, 0, tn_build_op(b, TN_OP_RESIZE, &desc, 1, &x));
}

/// The host backend's table of rows is refused in the resize, and again in the new plan.
static void outputs_have_the_right_shape_after_a_resize_that_failed(void** state) {
    (void)state;
    test_heap heap = test_heap_of(0);
    fixture f = {.build = stretched, .inputs = {F32(1, -1, 1, 1)}, .takes_symbols = true};
    f.allocator = &heap.base;
    assert_ok(&f, fixture_open(&f));
    heap.largest = 1 << 20;
    const int64_t heights[] = {1, 5, 1 << 20, 1, 5};
    for (size_t i = 0; i < TN_COUNT(heights); i++) {
        f.inputs[0] = F32(1, heights[i], 1, 1);
        assert_ok(&f, tn_context_set_input(f.context, 0, &f.inputs[0], &f.why));
        const tn_status status = tn_context_plan(f.context, NULL, &f.why);
        assert_int_equal(status, heights[i] > 5 ? TN_NO_MEMORY : TN_OK);
        if (status != TN_OK) continue;
        assert_int_equal(tn_context_output(f.context, 0)->dims[1], 2 * heights[i]);
    }
    fixture_close(&f);
    assert_int_equal(heap.live, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_lengths_build_nothing_and_pack_nothing),
        cmocka_unit_test(going_back_to_a_length_allocates_nothing),
        cmocka_unit_test(a_plan_shows_the_sizes_that_the_program_has_now),
        cmocka_unit_test(an_old_backend_gets_workloads_only_for_nodes_that_changed),
        cmocka_unit_test(a_node_moves_when_its_backend_declines_a_new_size),
        cmocka_unit_test(memory_does_not_grow_with_the_lengths_seen),
        cmocka_unit_test(contexts_resize_at_once_without_disturbing_each_other),
        cmocka_unit_test(a_new_context_resizes_the_program_of_one_that_is_gone),
        cmocka_unit_test(a_guard_that_keeps_failing_gives_one_notice),
        cmocka_unit_test(a_wrong_size_is_an_error_even_at_a_node_that_was_removed),
        cmocka_unit_test(the_value_of_a_short_input_is_a_symbol),
        cmocka_unit_test(a_pin_holds_at_sizes_that_fold_its_node_away),
        cmocka_unit_test(equal_expressions_have_one_handle),
        cmocka_unit_test(a_failed_allocation_at_a_new_size_is_no_leak),
        cmocka_unit_test(outputs_have_the_right_shape_after_a_resize_that_failed),
    };
    return cmocka_run_group_tests(tests, fill_ones, NULL);
}
