/// The ids of constants, and computing them late.
#include "fixture.h"

/// The middle one of three parts of `whole`, of which the first has `before` elements.
static const tn_tensor* middle_part(tn_builder* b, const tn_tensor* whole, int64_t before) {
    const tn_tensor sizes[] = {F32(before), F32(2), F32(whole->dims[0] - 2 - before)};
    const tn_tensor* parts[] = {&sizes[0], &sizes[1], &sizes[2]};
    tn_node node = tn_node_of(TN_OP_SPLIT, TN_DESC(tn_axis_desc, .axis = 0), 1, &whole);
    node.output_count = 3;
    node.outputs = parts;
    b->node(b, &node, parts);
    return parts[1];
}

static void split_twice(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* whole =
        tn_build_constant(b, TN_F32, 1, (int64_t[]){6}, (float[]){1, 2, 3, 40, 50, 60});
    const tn_tensor* x =
        tn_build_binary(b, TN_BINARY_ADD, b->input(b, 0), middle_part(b, whole, 1));
    b->output(b, 0, tn_build_binary(b, TN_BINARY_ADD, x, middle_part(b, whole, 3)));
}

static void like_parts_of_different_splits_are_different_constants(void** state) {
    (void)state;
    fixture f = {.build = split_twice, .inputs = {F32(2)}, .options.backends = "ref"};
    assert_all_close(fixture_compute(&f, (float[]){0, 0}), (float[]){42, 53}, 2, 0);
    fixture_close(&f);
}

/// `seed` layers of three large constants, each the product of all three in the layer before.
static void densely_derived(tn_builder* b, const fixture* f) {
    const tn_tensor* ones =
        tn_build_broadcast(b, tn_build_scalar(b, TN_F32, 1), 2, (int64_t[]){1, 300});
    const tn_tensor* layer[] = {ones, ones, ones};
    for (uint64_t depth = 0; depth < f->seed; depth++) {
        const tn_tensor* before[] = {layer[0], layer[1], layer[2]};
        for (int i = 0; i < 3; i++) {
            layer[i] =
                tn_build_op(b, TN_OP_EINSUM, TN_DESC(tn_einsum_desc, "ab,ab,ab->ab"), 3, before);
        }
    }
    b->output(b, 0, tn_build_binary(b, TN_BINARY_ADD, b->input(b, 0), layer[0]));
}

static long allocations_for(uint64_t depth) {
    test_heap heap = test_heap_of(0);
    fixture f = {.build = densely_derived, .inputs = {F32(1)}, .seed = depth};
    f.allocator = &heap.base;
    f.options.backends = "ref";
    assert_true(fixture_compute(&f, (float[]){1})[299] == 2);
    fixture_close(&f);
    assert_int_equal(heap.live, 0);
    return heap.made;
}

static void a_constant_with_many_readers_is_not_computed_for_each(void** state) {
    (void)state;
    assert_in_range(allocations_for(7), 0, 3 * allocations_for(4));
}

/// Adds the negation of each of the `seed` rows of a constant, which one node splits.
static void split_into_rows(tn_builder* b, const fixture* f) {
    const tn_tensor* whole =
        tn_build_broadcast(b, tn_build_scalar(b, TN_F32, 1), 2, (int64_t[]){(int64_t)f->seed, 300});
    const tn_tensor row = F32(1, 300);
    const tn_tensor** rows = b->allocate(b, f->seed * sizeof *rows);
    for (uint64_t i = 0; i < f->seed; i++) rows[i] = &row;
    tn_node node = tn_node_of(TN_OP_SPLIT, TN_DESC(tn_axis_desc, .axis = 0), 1, &whole);
    node.output_count = (uint32_t)f->seed;
    node.outputs = rows;
    b->node(b, &node, rows);
    const tn_tensor* x = b->input(b, 0);
    for (uint64_t i = 0; i < f->seed; i++) {
        x = tn_build_binary(b, TN_BINARY_ADD, x, tn_build_unary(b, TN_UNARY_NEG, rows[i]));
    }
    b->output(b, 0, x);
}

static void a_split_is_not_computed_for_each_of_its_parts(void** state) {
    (void)state;
    test_heap heap = test_heap_of(0);
    fixture f = {.build = split_into_rows, .inputs = {F32(1)}, .seed = 200};
    f.allocator = &heap.base;
    f.options.backends = "ref";
    assert_true(fixture_compute(&f, (float[]){1})[299] == -199);
    fixture_close(&f);
    assert_int_equal(heap.live, 0);
    assert_in_range(heap.made, 0, 200 * 200 / 2);
}

static void gathered_out_of_range(tn_builder* b, const fixture* f) {
    uint64_t seed = f->seed;
    b->origin(b, "culprit");
    const tn_tensor* row = tn_build_gather(b, random_constant(b, &seed, F32(2, 300)),
                                           tn_build_scalar(b, TN_I32, 5), 0);
    b->origin(b, "innocent");
    b->output(b, 0, tn_build_binary(b, TN_BINARY_ADD, b->input(b, 0), row));
}

static void a_constant_that_fails_late_names_its_own_node(void** state) {
    (void)state;
    fixture f = {.build = gathered_out_of_range, .inputs = {F32(1)}};
    assert_int_equal(fixture_open(&f), TN_INVALID);
    assert_mentions(f.why.text, "node \"culprit\"");
    fixture_close(&f);
}

/// Reshapes its input to a size that it computes from the input's shape.
static void debugged_and_flattened(tn_builder* b, const fixture* f) {
    const tn_tensor* x = b->input(b, 0);
    if (f->seed) x = tn_build_op(b, TN_OP_DEBUG, NULL, 1, &x);
    const tn_tensor* shape = f->seed ? tn_build_constant(b, TN_I64, 1, (int64_t[]){2}, x->dims)
                                     : tn_build_op(b, TN_OP_SHAPE, NULL, 1, &x);
    shape = tn_build_cast(b, shape, TN_I64);
    const int64_t* count = b->value(b, tn_build_reduce(b, TN_REDUCE_PRODUCT, shape, 1, true));
    if (count) b->output(b, 0, tn_build_reshape(b, x, 1, count));
}

static void a_value_needs_only_the_data_that_it_depends_on(void** state) {
    (void)state;
    for (uint64_t debugged = 0; debugged < 2; debugged++) {
        fixture f = {.build = debugged_and_flattened, .inputs = {F32(20, 30)}, .seed = debugged};
        f.options.flags = TN_COMPILE_NO_REWRITES;
        fixture_plan(&f);
        assert_int_equal(tn_context_output(f.context, 0)->dims[0], 600);
        fixture_close(&f);
    }
}

static void reshaped_by_several_ways(tn_builder* b, const fixture* f) {
    (void)f;
    static const float data[2][600];
    tn_tensor cube = F32(10, 2, 30);
    cube.data = data[0];
    const tn_tensor* first = b->constant(b, &cube, true);
    cube.data = data[1];
    const tn_tensor* second = b->constant(b, &cube, true);
    const int64_t dims[] = {10, 60};
    const tn_tensor* matrix = tn_build_reshape(b, first, 2, dims);
    const tn_tensor* flat = tn_build_reshape(b, first, 1, (int64_t[]){600});
    assert_int_equal(tn_build_reshape(b, flat, 2, dims)->constant_id, matrix->constant_id);
    assert_int_not_equal(tn_build_reshape(b, second, 2, dims)->constant_id, matrix->constant_id);
    assert_int_not_equal(flat->constant_id, matrix->constant_id);
    const tn_tensor* derived = tn_build_unary(b, TN_UNARY_NEG, matrix);
    assert_int_equal(tn_build_reshape(b, derived, 2, dims)->constant_id, derived->constant_id);
    b->output(b, 0, tn_build_binary(b, TN_BINARY_ADD, b->input(b, 0), derived));
}

static void reshapes_of_the_same_bytes_to_one_shape_are_one_constant(void** state) {
    (void)state;
    fixture f = {.build = reshaped_by_several_ways, .inputs = {F32(1)}, .options.backends = "ref"};
    assert_true(fixture_compute(&f, (float[]){1})[599] == 1);
    fixture_close(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(like_parts_of_different_splits_are_different_constants),
        cmocka_unit_test(reshapes_of_the_same_bytes_to_one_shape_are_one_constant),
        cmocka_unit_test(a_constant_with_many_readers_is_not_computed_for_each),
        cmocka_unit_test(a_split_is_not_computed_for_each_of_its_parts),
        cmocka_unit_test(a_constant_that_fails_late_names_its_own_node),
        cmocka_unit_test(a_value_needs_only_the_data_that_it_depends_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
