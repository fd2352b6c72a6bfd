/// Specialisation, recurrent state, custom ops, observers and threads.
#include <math.h>
#include <pthread.h>
#include <tenon/kit.h>

#include "fixture.h"

static tn_compile_statistics statistics_of(const fixture* f) {
    tn_compile_statistics statistics = {sizeof statistics};
    tn_compiled_statistics(f->compiled, &statistics);
    return statistics;
}

static void run_with(fixture* f, tn_tensor input, const void* data) {
    input.data = data;
    assert_ok(f, tn_context_set_input(f->context, 0, &input, &f->why));
    assert_ok(f, tn_context_run(f->context, &f->why));
}

static void convolution(tn_builder* b, const fixture* f) {
    uint64_t seed = f->seed;
    b->output(b, 0, channels_first_conv(b, &seed, b->input(b, 0), 16));
}

static const float zeros[4 * 9 * 9];

static void a_known_shape_compiles_and_allocates_nothing(void** state) {
    (void)state;
    test_heap heap = test_heap_of(0);
    fixture f = {.build = convolution, .inputs = {F32(1, 4, -1, 3)}, .allocator = &heap.base};
    assert_ok(&f, fixture_open(&f));
    assert_int_equal(statistics_of(&f).specialisations, 0);
    run_with(&f, F32(1, 4, 2, 3), zeros);
    const uint64_t packed_bytes = statistics_of(&f).packed_bytes;
    run_with(&f, F32(1, 4, 3, 3), zeros);
    assert_true(packed_bytes > 0);
    assert_int_equal(statistics_of(&f).packed_bytes, packed_bytes);
    const long allocations = heap.made;
    for (int64_t height = 2; height <= 3; height++) {
        run_with(&f, F32(1, 4, height, 3), zeros);
        assert_int_equal(tn_context_output(f.context, 0)->dims[2], height);
    }
    assert_int_equal(heap.made, allocations);
    assert_int_equal(statistics_of(&f).specialisations, 2);
    fixture_close(&f);
}

static void the_cache_of_specialisations_is_bounded(void** state) {
    (void)state;
    test_heap heap = test_heap_of(0);
    fixture f = {.build = convolution, .inputs = {F32(1, 4, -1, 3)}, .allocator = &heap.base};
    f.options = (tn_compile_options){.max_specialisations = 2, .backends = "ref"};
    assert_ok(&f, fixture_open(&f));
    long live = 0;
    for (int64_t height = 1; height <= 9; height++) {
        run_with(&f, F32(1, 4, height, 3), zeros);
        if (height == 2) live = heap.live;
    }
    assert_int_equal(heap.live, live);
    run_with(&f, F32(1, 4, 1, 3), zeros);
    assert_int_equal(statistics_of(&f).specialisations, 10);
    fixture_close(&f);
}

static void a_wrong_input_is_named(void** state) {
    (void)state;
    fixture f = {.build = convolution, .inputs = {F32(1, 4, -1, 3)}};
    f.inputs[0].name = "image";
    assert_ok(&f, fixture_open(&f));
    const tn_tensor wrong = tn_tensor_of(TN_U8, 2, (int64_t[]){4, 3});
    assert_int_equal(tn_context_set_input(f.context, 0, &wrong, &f.why), TN_INVALID);
    assert_string_equal(f.why.text, "input \"image\" needs 1x4x?x3 f32; it was given 4x3 u8");
    assert_int_equal(tn_context_run(f.context, &f.why), TN_NEEDS_INPUT);
    assert_mentions(f.why.text, "\"image\" is 1x4x?x3 f32, so its shape must be given");
    fixture_close(&f);
}

/// As many ones as the sum of the input.
static void sized_by_input(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* sum = tn_build_reduce(b, TN_REDUCE_SUM, b->input(b, 0), 1, false);
    const int64_t* size = b->value(b, tn_build_cast(b, sum, TN_I64));
    if (size) b->output(b, 0, tn_build_broadcast(b, tn_build_scalar(b, TN_F32, 1), 1, size));
}

static void a_small_input_can_decide_a_shape(void** state) {
    (void)state;
    fixture f = {.build = sized_by_input, .inputs = {F32(2)}};
    float x[] = {1, 2};
    assert_all_close(fixture_compute(&f, x), (float[]){1, 1, 1}, 3, 0);
    x[1] = 4;
    assert_ok(&f, tn_context_run(f.context, &f.why));
    assert_int_equal(tn_context_output(f.context, 0)->dims[0], 5);
    fixture_close(&f);
}

static void a_data_dependent_shape_is_refused(void** state) {
    (void)state;
    fixture f = {.build = sized_by_input, .inputs = {F32(TN_SMALL_CONSTANT + 1)}};
    assert_int_equal(fixture_open(&f), TN_UNSUPPORTED);
    assert_mentions(f.why.text, "data-dependent shapes");
    fixture_close(&f);
}

/// A running total from 100 on. The index makes a run fail when the input is 9 or more.
static void accumulator(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* total = b->state(b, "total", tn_build_scalar(b, TN_F32, 100));
    const tn_tensor* sum = tn_build_reduce(b, TN_REDUCE_SUM, b->input(b, 0), 1, false);
    const tn_tensor* next = tn_build_binary(b, TN_BINARY_ADD, total, sum);
    b->update_state(b, total, next);
    const tn_tensor* copies = tn_build_broadcast(b, next, 1, (int64_t[]){9});
    b->output(b, 0, tn_build_gather(b, copies, tn_build_cast(b, sum, TN_I32), 0));
}

static float total_after(fixture* f, int64_t count, float value) {
    run_with(f, F32(count), (float[]){value, value});
    return *(const float*)tn_context_output(f->context, 0)->data;
}

static void state_outlasts_shapes_and_failures_until_it_is_reset(void** state) {
    (void)state;
    fixture f = {.build = accumulator, .inputs = {F32(-1)}};
    assert_ok(&f, fixture_open(&f));
    assert_true(total_after(&f, 1, 1) == 101);
    assert_true(total_after(&f, 2, 2) == 105);
    tn_tensor too_large = F32(1);
    too_large.data = (float[]){50};
    assert_ok(&f, tn_context_set_input(f.context, 0, &too_large, &f.why));
    assert_int_equal(tn_context_run(f.context, &f.why), TN_INVALID);
    assert_true(total_after(&f, 1, 1) == 106);
    tn_context_reset(f.context);
    assert_true(total_after(&f, 1, 3) == 103);
    fixture_close(&f);
}

typedef struct runner {
    pthread_t thread;
    tn_compiled* compiled;
    float total;
} runner;

static void* accumulate(void* argument) {
    runner* self = argument;
    tn_context* context = NULL;
    if (tn_context_create(self->compiled, &context, NULL) != TN_OK) return NULL;
    for (int64_t run = 0; run < 300; run++) {
        tn_tensor ones = F32(1 + run % 3);
        ones.data = (float[]){1, 1, 1};
        tn_context_set_input(context, 0, &ones, NULL);
        if (tn_context_run(context, NULL) != TN_OK) break;
        self->total = *(const float*)tn_context_output(context, 0)->data;
    }
    tn_context_release(context);
    return NULL;
}

static void contexts_on_several_threads_keep_their_own_state(void** state) {
    (void)state;
    fixture f = {.build = accumulator, .inputs = {F32(-1)}};
    f.options = (tn_compile_options){.thread_count = 2, .max_specialisations = 2};
    assert_ok(&f, fixture_open(&f));
    runner runners[8];
    for (size_t i = 0; i < TN_COUNT(runners); i++) {
        runners[i] = (runner){.compiled = f.compiled};
        assert_int_equal(pthread_create(&runners[i].thread, NULL, accumulate, &runners[i]), 0);
    }
    for (size_t i = 0; i < TN_COUNT(runners); i++) pthread_join(runners[i].thread, NULL);
    for (size_t i = 0; i < TN_COUNT(runners); i++) assert_true(runners[i].total == 700);
    fixture_close(&f);
}

static tn_status infer_repeat(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    if (node->custom->attribute_count != 1) return tn_fail(why, TN_INVALID, "it needs a count");
    *outputs[0] = tn_tensor_of(TN_F32, 1, node->custom->attributes[0]->values);
    return TN_OK;
}

static tn_status run_repeat(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    for (int64_t i = 0; i < node->outputs[0]->dims[0]; i++) {
        ((float*)execution->outputs[0]->data)[i] = *(const float*)execution->inputs[0]->data;
    }
    return TN_OK;
}

static const void* repeat_extension(const char* id) {
    static const char* const names[] = {"test.Repeat", NULL};
    static const tn_custom_op_extension ops = {sizeof ops, names, infer_repeat};
    return strcmp(id, TN_EXTENSION_CUSTOM_OP) == 0 ? &ops : NULL;
}

static const tn_kit_op repeat_ops[] = {{TN_OP_CUSTOM, .run = run_repeat}};
TN_KIT_BACKEND(repeat_ops, .id = "repeater", .extension = repeat_extension)

static void repeated(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_attribute* count =
        TN_DESC(tn_attribute, TN_ATTRIBUTE_INTS, "count", 1, (int64_t[]){3});
    const tn_tensor* x = b->input(b, 0);
    x = tn_build_op(b, TN_OP_CUSTOM, TN_DESC(tn_custom_desc, 1, "test.Repeat", &count), 1, &x);
    b->output(b, 0, tn_build_unary(b, TN_UNARY_NEG, x));
}

static void a_compiled_model_keeps_the_custom_ops_of_an_unloaded_plugin(void** state) {
    (void)state;
    fixture f = {.build = repeated, .inputs = {F32(-1)}, .plugins = {tn_plugin_entry()}};
    assert_ok(&f, fixture_open(&f));
    assert_ok(&f, tn_runtime_unload_plugin(f.runtime, "repeater", &f.why));
    f.inputs[0] = F32(1);
    assert_all_close(fixture_compute(&f, (float[]){4}), (float[]){-4, -4, -4}, 3, 0);
    fixture_close(&f);
}

static void a_plugin_defines_a_custom_op(void** state) {
    (void)state;
    fixture with = {.build = repeated, .inputs = {F32(1)}, .plugins = {tn_plugin_entry()}};
    assert_all_close(fixture_compute(&with, (float[]){4}), (float[]){-4, -4, -4}, 3, 0);
    fixture_close(&with);
    fixture without = {.build = repeated, .inputs = {F32(1)}};
    assert_int_equal(fixture_open(&without), TN_UNSUPPORTED);
    assert_mentions(without.why.text, "no plugin defines the op test.Repeat");
    fixture_close(&without);
}

static void debugged(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = b->input(b, 0);
    b->output(b, 0, tn_build_unary(b, TN_UNARY_NEG, tn_build_op(b, TN_OP_DEBUG, NULL, 1, &x)));
}

static void cancel_on_report(void* user, const tn_debug_report* report) {
    if (report->min == -1 && report->max == 5) tn_context_cancel(user);
}

static void count_event(void* user, const tn_profile_event* event) {
    *(int*)user += event->end_ns >= event->start_ns && event->start_ns > 0;
}

static void observers_see_a_run_and_can_cancel_it(void** state) {
    (void)state;
    fixture f = {.build = debugged, .inputs = {F32(2)}, .options.backends = "ref"};
    f.inputs[0].data = (float[]){5, -1};
    assert_ok(&f, fixture_open(&f));
    tn_context_observe(f.context,
                       TN_DESC(tn_observer, .user = f.context, .debug = cancel_on_report), NULL);
    assert_int_equal(fixture_run(&f), TN_CANCELLED);
    int events = 0;
    tn_context_observe(f.context, TN_DESC(tn_observer, .user = &events, .profile = count_event),
                       NULL);
    assert_ok(&f, fixture_run(&f));
    assert_int_equal(events, 2);
    fixture_close(&f);
}

static void a_cancel_stays_pending_until_a_run_or_a_reset(void** state) {
    (void)state;
    fixture f = {.build = accumulator, .inputs = {F32(-1)}};
    assert_ok(&f, fixture_open(&f));
    assert_true(total_after(&f, 1, 1) == 101);
    tn_context_cancel(f.context);
    tn_context_cancel(f.context);
    tn_tensor new_shape = F32(2);
    new_shape.data = (float[]){1, 1};
    assert_ok(&f, tn_context_set_input(f.context, 0, &new_shape, &f.why));
    assert_int_equal(tn_context_run(f.context, &f.why), TN_CANCELLED);
    assert_string_equal(f.why.text, "the run was cancelled");
    assert_int_equal(statistics_of(&f).specialisations, 1);

    tn_context_cancel(f.context);
    const tn_plan* plan = NULL;
    assert_ok(&f, tn_context_plan(f.context, &plan, &f.why));
    assert_int_equal(tn_context_run(f.context, &f.why), TN_CANCELLED);
    assert_true(total_after(&f, 1, 1) == 102);

    tn_context_cancel(f.context);
    tn_context_reset(f.context);
    assert_true(total_after(&f, 1, 1) == 101);
    fixture_close(&f);
}

static void cancel_on_event(void* user, const tn_profile_event* event) {
    (void)event;
    tn_context_cancel(user);
}

/// The profile is reported after the last step.
static void a_cancel_that_no_step_notices_stops_its_own_run(void** state) {
    (void)state;
    fixture f = {.build = accumulator, .inputs = {F32(1)}};
    f.inputs[0].data = (float[]){5};
    assert_ok(&f, fixture_open(&f));
    tn_context_observe(f.context,
                       TN_DESC(tn_observer, .user = f.context, .profile = cancel_on_event), NULL);
    assert_int_equal(fixture_run(&f), TN_CANCELLED);
    tn_context_observe(f.context, NULL, NULL);
    assert_true(total_after(&f, 1, 1) == 101);
    fixture_close(&f);
}

/// A running total for each element. The index makes a run fail when the sum is out of range.
static void totals(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = b->input(b, 0);
    const tn_tensor* start = tn_build_broadcast(b, tn_build_scalar(b, TN_F32, 100), 1, x->dims);
    const tn_tensor* total = b->state(b, "totals", start);
    const tn_tensor* next = tn_build_binary(b, TN_BINARY_ADD, total, x);
    b->update_state(b, total, next);
    const tn_tensor* sum = tn_build_reduce(b, TN_REDUCE_SUM, x, 1, false);
    b->output(b, 0, tn_build_gather(b, next, tn_build_cast(b, sum, TN_I32), 0));
}

static void written_state_changes_its_size_only_after_a_reset(void** state) {
    (void)state;
    fixture f = {.build = totals, .inputs = {F32(-1)}};
    assert_ok(&f, fixture_open(&f));
    tn_tensor other = F32(40);
    other.data = (float[40]){50};
    assert_ok(&f, tn_context_set_input(f.context, 0, &other, &f.why));
    assert_int_equal(tn_context_run(f.context, &f.why), TN_INVALID);
    assert_true(total_after(&f, 2, 0.25F) == 100.25F);
    for (other.dims[0] = 1; other.dims[0] <= 3; other.dims[0] += 2) {
        other.data = zeros;
        assert_ok(&f, tn_context_set_input(f.context, 0, &other, &f.why));
        assert_int_equal(tn_context_run(f.context, &f.why), TN_INVALID);
        assert_mentions(f.why.text, "the state \"totals\" holds 2 f32 from earlier runs");
        assert_mentions(f.why.text, "Reset the state first");
    }
    assert_true(total_after(&f, 2, 0.25F) == 100.5F);
    tn_context_reset(f.context);
    assert_true(total_after(&f, 1, 0.5F) == 100.5F);
    fixture_close(&f);
}

/// Adds the input to a state of its shape, which it updates if the fixture has a seed.
static void state_like_input(tn_builder* b, const fixture* f) {
    const tn_tensor* x = b->input(b, 0);
    const tn_tensor* start = tn_build_broadcast(b, tn_build_scalar(b, TN_F32, 1), x->rank, x->dims);
    const tn_tensor* total = b->state(b, "total", start);
    const tn_tensor* next = tn_build_binary(b, TN_BINARY_ADD, total, x);
    if (f->seed) b->update_state(b, total, next);
    b->output(b, 0, next);
}

static void only_state_with_something_to_lose_holds_on_to_its_shape(void** state) {
    (void)state;
    for (uint64_t updates = 0; updates < 2; updates++) {
        fixture f = {.build = state_like_input, .inputs = {F32(-1, -1)}, .seed = updates};
        assert_ok(&f, fixture_open(&f));
        run_with(&f, F32(0, 3), zeros);
        run_with(&f, F32(2, 3), zeros);
        f.inputs[0] = F32(3, 2);
        f.inputs[0].data = zeros;
        assert_int_equal(fixture_run(&f), updates ? TN_INVALID : TN_OK);
        fixture_close(&f);
    }
}

static void pass_through(tn_builder* b, const fixture* f) {
    (void)f;
    b->output(b, 0, b->input(b, 0));
}

static tn_tensor codes(float scale, int32_t zero_point) {
    tn_tensor tensor = tn_tensor_of(TN_I8, 2, (int64_t[]){2, 2});
    tensor.scale = scale;
    tensor.zero_point = zero_point;
    return tensor;
}

static tn_tensor codes_along(int32_t axis, const float* scales, const int32_t* zero_points) {
    tn_tensor tensor = codes(0, 0);
    tensor.channel_axis = axis;
    tensor.channel_scales = scales;
    tensor.channel_zero_points = zero_points;
    return tensor;
}

static void an_input_may_not_contradict_the_models_quantization(void** state) {
    (void)state;
    static const float scales[] = {0.5F, 0.25F};
    static const float halves[] = {0.5F, 0.5F};
    static const int32_t threes[] = {3, 3};
    const tn_tensor per_channel = codes_along(1, scales, NULL);
    const struct {
        tn_tensor declared;
        tn_tensor given;
        const char* refusal;
    } cases[] = {
        {codes(0.5F, 3), codes(0, 0)},
        {codes(0.5F, 3), codes(0.5F, 3)},
        {codes(0.5F, 3), codes(0, 3)},
        {codes(1 / 255.0F, 3), codes(0.00392157F, 3)},
        {codes(0.5F, 3), codes_along(0, halves, threes)},
        {codes(0.5F, 3), codes(0.25F, 3), "scale 0.5 and zero point 3; it was given 0.25 and 3"},
        {codes(0.5F, 3), codes(0.5F, 0), "it was given 0.5 and 0"},
        {codes(0.5F, 3), codes(0, 4), "it was given 0.5 and 4"},
        {codes(0.5F, 3), codes(NAN, 3), "it was given nan"},
        {codes(0.5F, 3), codes_along(0, scales, threes), "in channel 1"},
        {codes(0.5F, 3), codes_along(2, halves, threes), "has no axis 2"},
        {codes(0, 0), codes(0.5F, 0), "takes plain values"},
        {per_channel, per_channel},
        {per_channel, codes(0, 0)},
        {per_channel, codes(0.5F, 0), "in channel 1"},
        {per_channel, codes_along(0, scales, NULL), "in channel 1"},
        {per_channel, codes_along(1, scales, threes), "in channel 0"},
    };
    for (size_t i = 0; i < TN_COUNT(cases); i++) {
        fixture f = {.build = pass_through, .inputs = {cases[i].declared}};
        assert_ok(&f, fixture_open(&f));
        assert_int_equal(tn_context_set_input(f.context, 0, &cases[i].given, &f.why),
                         cases[i].refusal ? TN_INVALID : TN_OK);
        if (cases[i].refusal) assert_mentions(f.why.text, cases[i].refusal);
        fixture_close(&f);
    }
}

static void the_limit_on_specialisations_costs_no_memory(void** state) {
    (void)state;
    test_heap heap = test_heap_of(0);
    heap.largest = 1 << 20;
    fixture f = {.build = accumulator, .inputs = {F32(-1)}, .allocator = &heap.base};
    f.options.max_specialisations = UINT32_MAX;
    assert_ok(&f, fixture_open(&f));
    assert_true(total_after(&f, 1, 1) == 101);
    fixture_close(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_known_shape_compiles_and_allocates_nothing),
        cmocka_unit_test(the_cache_of_specialisations_is_bounded),
        cmocka_unit_test(a_wrong_input_is_named),
        cmocka_unit_test(a_small_input_can_decide_a_shape),
        cmocka_unit_test(a_data_dependent_shape_is_refused),
        cmocka_unit_test(state_outlasts_shapes_and_failures_until_it_is_reset),
        cmocka_unit_test(contexts_on_several_threads_keep_their_own_state),
        cmocka_unit_test(a_plugin_defines_a_custom_op),
        cmocka_unit_test(a_compiled_model_keeps_the_custom_ops_of_an_unloaded_plugin),
        cmocka_unit_test(observers_see_a_run_and_can_cancel_it),
        cmocka_unit_test(a_cancel_stays_pending_until_a_run_or_a_reset),
        cmocka_unit_test(a_cancel_that_no_step_notices_stops_its_own_run),
        cmocka_unit_test(written_state_changes_its_size_only_after_a_reset),
        cmocka_unit_test(only_state_with_something_to_lose_holds_on_to_its_shape),
        cmocka_unit_test(an_input_may_not_contradict_the_models_quantization),
        cmocka_unit_test(the_limit_on_specialisations_costs_no_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
