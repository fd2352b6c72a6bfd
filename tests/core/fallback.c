/// Backends that fail: when they open, compile, set up a context or run.
#include <tenon/kit.h>

#include "accelerator.h"
#include "fixture.h"

typedef enum stage {
    DESCRIBE,
    OPEN,
    SUPPORTS,
    GROUP,
    FACTORY,
    TRANSFER,
    CONSTANT_BUFFER,
    STATE,
    QUEUE,
    ARENA,
    BIND,
    EXECUTE,
    SUBMIT,
    WAIT,
    STAGE_COUNT,
} stage;

/// The accelerator, behind functions that fail at one stage. Tests run one at a time.
static struct {
    stage stage;
    tn_status status;
    int successes;  ///< Calls of that stage that succeed first.
    int failures;
    int buffers;
    tn_plugin plugin;
    tn_memory_extension memory;
    tn_queue_extension queue;
    tn_grouping_extension grouping;
    tn_iworkload sound_vtable;
} flaky;

static tn_status reach(stage now, tn_message* why) {
    if (now != flaky.stage || flaky.successes-- > 0) return TN_OK;
    flaky.failures++;
    return tn_fail(why, flaky.status, "a fuse blew");
}

static const tn_memory_extension* sound_memory(void) {
    return accelerator_plugin.extension(TN_EXTENSION_MEMORY);
}

static const tn_queue_extension* sound_queue(void) {
    return accelerator_plugin.extension(TN_EXTENSION_QUEUE);
}

static tn_status describe(const tn_host* host, uint32_t index, tn_device_info* out_info,
                          tn_message* why) {
    (void)host;
    snprintf(out_info->name, sizeof out_info->name, "only");
    return index ? tn_fail(why, TN_NOT_FOUND, "no more") : reach(DESCRIBE, why);
}

static tn_status open_device(const tn_host* host, uint32_t index, tn_device** out_device,
                             tn_message* why) {
    TN_TRY(reach(OPEN, why));
    return accelerator_plugin.open_device(host, index, out_device, why);
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    TN_TRY(reach(SUPPORTS, why));
    return accelerator_plugin.supports(device, node, why);
}

static tn_status group(tn_device* device, const tn_graph* partition, int32_t* groups,
                       tn_message* why) {
    (void)device;
    (void)partition;
    (void)groups;
    return reach(GROUP, why);
}

static tn_status create_state(const tn_workload* workload, void** out_state, tn_message* why) {
    (void)workload;
    *out_state = NULL;
    return reach(STATE, why);
}

static tn_status bind(const tn_workload* workload, const tn_execution* execution, tn_message* why) {
    (void)workload;
    (void)execution;
    return reach(BIND, why);
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    TN_TRY(reach(EXECUTE, why));
    return flaky.sound_vtable.execute(workload, execution, why);
}

static tn_status create_workload(tn_device* device, const tn_node* node, tn_workload** out_workload,
                                 tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable, execute, tn_kit_workload_destroy,
                                        .create_state = create_state, .bind = bind};
    TN_TRY(reach(FACTORY, why));
    TN_TRY(accelerator_plugin.create_workload(device, node, out_workload, why));
    flaky.sound_vtable = *(*out_workload)->vtable;
    (*out_workload)->vtable = &vtable;
    return TN_OK;
}

static tn_status create_transfer(tn_device* device, tn_transfer kind, const tn_tensor* tensor,
                                 tn_workload** out_workload, tn_message* why) {
    if (!tn_is_constant(tensor)) TN_TRY(reach(TRANSFER, why));
    return sound_memory()->create_transfer(device, kind, tensor, out_workload, why);
}

/// The model's one constant takes the first buffer.
static tn_status allocate_buffer(tn_device* device, size_t bytes, tn_buffer** out_buffer,
                                 tn_message* why) {
    TN_TRY(reach(flaky.buffers++ ? ARENA : CONSTANT_BUFFER, why));
    return sound_memory()->allocate_buffer(device, bytes, out_buffer, why);
}

static tn_status create_queue(tn_device* device, tn_queue** out_queue, tn_message* why) {
    TN_TRY(reach(QUEUE, why));
    return sound_queue()->create_queue(device, out_queue, why);
}

static tn_status submit(tn_queue* queue, tn_fence* out_fence, tn_message* why) {
    TN_TRY(sound_queue()->submit(queue, out_fence, why));
    const tn_status status = reach(SUBMIT, why);
    if (status != TN_OK) sound_queue()->wait(queue, 0, why);
    return status;
}

static tn_status wait_for(tn_queue* queue, tn_fence fence, tn_message* why) {
    TN_TRY(sound_queue()->wait(queue, fence, why));
    return reach(WAIT, why);
}

static const void* extension(const char* id) {
    if (strcmp(id, TN_EXTENSION_MEMORY) == 0) return &flaky.memory;
    if (strcmp(id, TN_EXTENSION_QUEUE) == 0) return &flaky.queue;
    return strcmp(id, TN_EXTENSION_GROUPING) == 0 ? &flaky.grouping : NULL;
}

/// A running total of 10 - x.
static void accumulate(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* total = b->state(b, "total", tn_build_scalar(b, TN_F32, 100));
    const tn_tensor* x = tn_build_unary(b, TN_UNARY_NEG, b->input(b, 0));
    x = tn_build_binary(b, TN_BINARY_ADD, x, tn_build_scalar(b, TN_F32, 10));
    const tn_tensor* next = tn_build_binary(b, TN_BINARY_ADD, total, x);
    b->update_state(b, total, next);
    b->output(b, 0, next);
}

static fixture failing_at(stage when, tn_status status) {
    static const float one = 1;
    flaky.stage = when;
    flaky.status = status;
    // Uploading the constant uses a queue too.
    flaky.successes = when == QUEUE || when >= SUBMIT;
    flaky.failures = flaky.buffers = 0;
    flaky.plugin = (tn_plugin){TN_PLUGIN_HEADER,
                               .id = "flaky",
                               .rank = 500,
                               .describe_device = describe,
                               .open_device = open_device,
                               .close_device = accelerator_plugin.close_device,
                               .supports = supports,
                               .create_workload = create_workload,
                               .extension = extension};
    flaky.memory = (tn_memory_extension){sizeof flaky.memory, allocate_buffer,
                                         sound_memory()->release_buffer, create_transfer};
    flaky.queue = (tn_queue_extension){sizeof flaky.queue, create_queue,
                                       sound_queue()->destroy_queue, submit, wait_for};
    flaky.grouping =
        *(const tn_grouping_extension*)accelerator_plugin.extension(TN_EXTENSION_GROUPING);
    flaky.grouping.group = group;
    fixture f = {.build = accumulate,
                 .inputs = {tn_tensor_of(TN_F32, 0, NULL)},
                 .plugins = {&flaky.plugin},
                 .options.backends = "flaky"};
    f.inputs[0].data = &one;
    return f;
}

static float next_total(fixture* f) {
    return *fixture_compute(f, f->inputs[0].data);
}

static void assert_one_notice(const fixture* f) {
    assert_mentions(f->notices.text, "falling back: ");
    assert_mentions(f->notices.text, "backend flaky ");
    assert_mentions(f->notices.text, "a fuse blew\n");
    assert_string_equal(strchr(f->notices.text, '\n'), "\n");
}

static void a_failure_at_any_stage_gives_a_notice_and_the_right_answer(void** state) {
    (void)state;
    for (int i = 0; i < 4 * STAGE_COUNT; i++) {
        test_heap heap = test_heap_of(0);
        fixture f = failing_at(i / 4, i % 2 ? TN_NO_MEMORY : TN_DEVICE_ERROR);
        if (i % 4 >= 2) f.options.backends = NULL;
        f.allocator = &heap.base;
        assert_float_equal(next_total(&f), 109, 0);
        const int failures = flaky.failures;
        assert_float_equal(next_total(&f), 118, 0);
        assert_int_equal(flaky.failures, failures);
        assert_one_notice(&f);
        assert_string_not_equal(fixture_plan(&f)->nodes[0]->backend, "flaky");
        fixture_close(&f);
        assert_int_equal(heap.live, 0);
    }
}

static void a_program_can_ask_which_backend_failed_when_and_why(void** state) {
    (void)state;
    for (stage when = 0; when < STAGE_COUNT; when++) {
        fixture f = failing_at(when, TN_DEVICE_ERROR);
        const tn_fallback_kind kind = when <= OPEN   ? TN_FALLBACK_OPEN_FAILED
                                      : when < STATE ? TN_FALLBACK_COMPILE_FAILED
                                                     : TN_FALLBACK_RUN_FAILED;
        for (int run = 0; run < 2; run++) {
            next_total(&f);
            const tn_fallback* fallback = tn_context_fallback(f.context, 0);
            assert_non_null(fallback);
            assert_int_equal(fallback->kind, kind);
            assert_string_equal(fallback->backend, "flaky");
            assert_mentions(fallback->reason, "a fuse blew");
            assert_null(tn_context_fallback(f.context, 1));
        }
        fixture_close(&f);
    }
}

static void a_program_can_ask_which_nodes_were_declined(void** state) {
    (void)state;
    fixture f = failing_at(SUPPORTS, TN_UNSUPPORTED);
    next_total(&f);
    const tn_fallback* fallback = tn_context_fallback(f.context, 0);
    assert_non_null(fallback);
    assert_int_equal(fallback->kind, TN_FALLBACK_DECLINED);
    assert_string_equal(fallback->backend, "flaky");
    assert_mentions(fallback->reason, "a fuse blew");
    assert_int_equal(fallback->node_count, 3);
    assert_null(tn_context_fallback(f.context, 1));
    fixture_close(&f);
}

static tn_status open_and_run(fixture* f) {
    TN_TRY(fixture_open(f));
    return fixture_run(f);
}

static void with_strict_a_failure_at_any_stage_is_an_error(void** state) {
    (void)state;
    for (int i = 0; i < 2 * STAGE_COUNT; i++) {
        fixture f = failing_at(i / 2, TN_DEVICE_ERROR);
        f.options = (tn_compile_options){.flags = TN_COMPILE_STRICT};
        if (i % 2) f.options.backends = "flaky,ref";
        assert_int_equal(open_and_run(&f), TN_DEVICE_ERROR);
        assert_mentions(f.why.text, "backend flaky ");
        assert_mentions(f.why.text, "a fuse blew");
        assert_string_equal(f.notices.text, "");
        fixture_close(&f);
    }
}

static void a_named_backend_without_a_device_gives_way(void** state) {
    (void)state;
    fixture f = failing_at(DESCRIBE, TN_NOT_FOUND);
    f.options.device = "only";
    assert_float_equal(next_total(&f), 109, 0);
    assert_one_notice(&f);
    fixture_close(&f);
}

static void a_backend_that_fails_as_it_is_measured_gives_way(void** state) {
    (void)state;
    fixture f = failing_at(EXECUTE, TN_DEVICE_ERROR);
    f.options = (tn_compile_options){.flags = TN_COMPILE_MEASURE};
    assert_float_equal(next_total(&f), 109, 0);
    assert_one_notice(&f);
    fixture_close(&f);
}

static void state_survives_a_backend_that_is_lost_between_runs(void** state) {
    (void)state;
    fixture f = failing_at(WAIT, TN_DEVICE_ERROR);
    flaky.successes += 2;
    assert_float_equal(next_total(&f), 109, 0);
    assert_float_equal(next_total(&f), 118, 0);
    assert_string_equal(f.notices.text, "");
    assert_float_equal(next_total(&f), 127, 0);
    assert_one_notice(&f);
    assert_mentions(fixture_plan(&f)->nodes[0]->verdicts[0]->reason, "a fuse blew");
    assert_true(fixture_plan(&f)->nodes[0]->fallback);
    fixture_close(&f);
}

static void a_context_that_finds_no_room_leaves_the_device_to_the_others(void** state) {
    (void)state;
    fixture f = failing_at(ARENA, TN_NO_MEMORY);
    flaky.successes = 1;
    assert_float_equal(next_total(&f), 109, 0);
    tn_context* first = f.context;
    assert_ok(&f, tn_context_create(f.compiled, &f.context, &f.why));
    assert_float_equal(next_total(&f), 109, 0);
    assert_one_notice(&f);
    tn_context_release(f.context);
    f.context = first;
    assert_float_equal(next_total(&f), 118, 0);
    assert_string_equal(fixture_plan(&f)->nodes[0]->backend, "flaky");
    assert_null(tn_context_fallback(f.context, 0));
    fixture_close(&f);
}

static void bad_input_and_cancellation_are_no_failures_of_the_backend(void** state) {
    (void)state;
    static const tn_status statuses[] = {TN_INVALID, TN_CANCELLED};
    for (size_t i = 0; i < TN_COUNT(statuses); i++) {
        fixture f = failing_at(WAIT, statuses[i]);
        assert_int_equal(open_and_run(&f), statuses[i]);
        flaky.stage = STAGE_COUNT;
        assert_float_equal(next_total(&f), 109, 0);
        assert_string_equal(fixture_plan(&f)->nodes[0]->backend, "flaky");
        assert_string_equal(f.notices.text, "");
        fixture_close(&f);
    }
}

static void without_another_backend_the_failure_is_the_error(void** state) {
    (void)state;
    static const stage stages[] = {FACTORY, WAIT};
    for (size_t i = 0; i < TN_COUNT(stages); i++) {
        fixture f = failing_at(stages[i], TN_DEVICE_ERROR);
        const tn_runtime_options alone = {sizeof alone, TN_RUNTIME_NO_DISCOVERY};
        assert_ok(&f, tn_runtime_create(&alone, &f.runtime, &f.why));
        assert_int_equal(open_and_run(&f), TN_DEVICE_ERROR);
        assert_mentions(f.why.text, "a fuse blew; no other backend can take over");
        flaky.stage = STAGE_COUNT;
        if (f.context) assert_float_equal(next_total(&f), 109, 0);
        fixture_close(&f);
    }
}

static void of_too_many_backends_the_last_resorts_are_kept(void** state) {
    (void)state;
    enum { COUNT = 20 };
    char ids[COUNT][16];
    for (int strict = 0; strict < 2; strict++) {
        fixture f = failing_at(STAGE_COUNT, TN_OK);
        f.options = (tn_compile_options){.flags = strict ? TN_COMPILE_STRICT : 0};
        assert_ok(&f, tn_runtime_create(NULL, &f.runtime, &f.why));
        for (int i = 0; i < COUNT; i++) {
            tn_plugin copy = accelerator_plugin;
            snprintf(ids[i], sizeof ids[i], "copy%d", i);
            copy.id = ids[i];
            assert_ok(&f, tn_runtime_register_plugin(f.runtime, &copy, &f.why));
        }
        if (strict) {
            assert_int_equal(fixture_open(&f), TN_INVALID);
            assert_mentions(f.why.text, "16 backends at most");
        } else {
            assert_float_equal(next_total(&f), 109, 0);
            assert_string_equal(fixture_plan(&f)->nodes[0]->verdicts[15]->backend, "ref");
        }
        fixture_close(&f);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_at_any_stage_gives_a_notice_and_the_right_answer),
        cmocka_unit_test(a_program_can_ask_which_backend_failed_when_and_why),
        cmocka_unit_test(a_program_can_ask_which_nodes_were_declined),
        cmocka_unit_test(with_strict_a_failure_at_any_stage_is_an_error),
        cmocka_unit_test(a_named_backend_without_a_device_gives_way),
        cmocka_unit_test(a_backend_that_fails_as_it_is_measured_gives_way),
        cmocka_unit_test(state_survives_a_backend_that_is_lost_between_runs),
        cmocka_unit_test(a_context_that_finds_no_room_leaves_the_device_to_the_others),
        cmocka_unit_test(bad_input_and_cancellation_are_no_failures_of_the_backend),
        cmocka_unit_test(without_another_backend_the_failure_is_the_error),
        cmocka_unit_test(of_too_many_backends_the_last_resorts_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
