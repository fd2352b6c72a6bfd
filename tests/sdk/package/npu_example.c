/// The example NPU, through each of its extensions.
#include <math.h>
#include <stdlib.h>

#include "random_graph.h"

static fixture on_npu(fixture f) {
    const tn_runtime_options options = {sizeof options, .plugin_paths = (const char*[]){NPU},
                                        .plugin_path_count = 1};
    assert_ok(&f, tn_runtime_create(&options, &f.runtime, &f.why));
    f.options.backends = "npu";
    return f;
}

static void random_graphs_match_the_reference_in_both_kinds_of_memory(void** state) {
    (void)state;
    for (uint64_t seed = 0; seed < 60; seed++) {
        fixture plain = random_graph(seed);
        plain.options.backends = "ref";
        fixture npu = on_npu(random_graph(seed));
        npu.options.options = (const char*[]){seed % 2 ? "npu.unified=1" : "npu.unified=0"};
        npu.options.option_count = 1;
        assert_same_results(&npu, &plain, 1e-4F);
        fixture_close(&plain);
        fixture_close(&npu);
    }
}

static void random_graphs_match_the_reference_with_padded_channels(void** state) {
    (void)state;
    uint32_t padded = 0;
    for (uint64_t seed = 0; seed < 120; seed++) {
        fixture plain = random_graph(seed);
        plain.options.backends = "ref";
        fixture npu = on_npu(random_graph(seed));
        npu.options.options =
            (const char*[]){"npu.instructions=1", seed % 2 ? "npu.unified=1" : "npu.unified=0"};
        npu.options.option_count = 2;
        npu.options.tuning_level = seed % 3 ? TN_TUNING_OFF : TN_TUNING_RAPID;
        assert_same_results(&npu, &plain, 1e-4F);
        const tn_plan* plan = fixture_plan(&npu);
        for (uint32_t i = 0; i < plan->node_count; i++)
            padded += plan->nodes[i]->node->outputs[0]->layout != 0;
        fixture_close(&plain);
        fixture_close(&npu);
    }
    assert_true(padded > 30);
}

/// Its nodes are the same whether or not the first one's result is an output too.
static void two_steps(tn_builder* b, const fixture* f) {
    const tn_tensor* twice = tn_build_binary(b, TN_BINARY_ADD, b->input(b, 0), b->input(b, 0));
    b->output(b, 0, tn_build_binary(b, TN_BINARY_MUL, twice, twice));
    if (f->output_count == 2) b->output(b, 1, twice);
}

static void a_cached_program_serves_only_its_own_layouts(void** state) {
    (void)state;
    char cache[] = "/tmp/tenon-npu-XXXXXX";
    assert_non_null(mkdtemp(cache));
    for (uint32_t run = 0; run < 4; run++) {
        fixture f = on_npu((fixture){
            .build = two_steps, .output_count = 1 + run % 2, .inputs = {F32(1, 1, 2, 2)}});
        f.options.options = (const char*[]){"npu.instructions=1"};
        f.options.option_count = 1;
        f.options.cache_directory = cache;
        assert_all_close(fixture_compute(&f, (float[]){1, 2, 3, 4}), (float[]){4, 16, 36, 64}, 4,
                         0);
        assert_int_equal(fixture_statistics(&f).artifact_hits, run < 2 ? 0 : 2);
        fixture_close(&f);
    }
    remove_tree(cache);
}

static void soft_clip(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_attribute* limit =
        TN_DESC(tn_attribute, TN_ATTRIBUTE_FLOATS, "limit", 1, (float[]){2});
    const tn_tensor* x = tn_build_binary_scalar(b, TN_BINARY_MUL, b->input(b, 0), 2);
    b->output(
        b, 0,
        tn_build_op(b, TN_OP_CUSTOM, TN_DESC(tn_custom_desc, 1, "npu.SoftClip", &limit), 1, &x));
}

static void keep_device_time(void* user, const tn_profile_event* event) {
    *(int*)user += event->device_start_ns > 0 && event->device_end_ns >= event->device_start_ns;
}

static void the_custom_op_runs_in_one_program_with_device_times(void** state) {
    (void)state;
    fixture f = on_npu((fixture){.build = soft_clip, .inputs = {F32(2)}});
    const tn_plan* plan = fixture_plan(&f);
    assert_int_equal(count_steps(plan, TN_STEP_COMPUTE), 1);
    int timed = 0;
    tn_context_observe(f.context, TN_DESC(tn_observer, .user = &timed, .profile = keep_device_time),
                       NULL);
    const float expected[] = {2 * tanhf(1), -2};
    assert_all_close(fixture_compute(&f, (float[]){1, -100}), expected, 2, 1e-6F);
    assert_int_equal(timed, 3);
    fixture_close(&f);
}

static void convolution(tn_builder* b, const fixture* f) {
    uint64_t seed = f->seed;
    b->output(b, 0, channels_first_conv(b, &seed, b->input(b, 0), 8));
}

typedef struct text_writer {
    tn_writer base;
    tn_message text;
} text_writer;

static tn_status append_text(tn_writer* writer, const void* data, size_t size, tn_message* why) {
    (void)why;
    tn_message_append(&((text_writer*)writer)->text, "%.*s", (int)size, (const char*)data);
    return TN_OK;
}

/// What the backend saves after it was given `data`; or why it refused that.
static tn_message tuned_from(const char* data) {
    fixture f = on_npu((fixture){.build = convolution, .inputs = {F32(1, 3, 5, 6)}});
    f.options.tuning_level = TN_TUNING_RAPID;
    f.options.tuning_data = data;
    f.options.tuning_size = strlen(data);
    text_writer saved = {{sizeof saved.base, append_text}};
    if (fixture_open(&f) == TN_OK) {
        assert_ok(&f, tn_compiled_save_tuning(f.compiled, "npu", &saved.base, &f.why));
    } else {
        saved.text = f.why;
    }
    fixture_close(&f);
    return saved.text;
}

static void tuning_data_is_measured_kept_and_checked(void** state) {
    (void)state;
    tn_message result = tuned_from("");
    assert_mentions(result.text, "npu \"Simulated NPU\" conv_5x6x8_3x3x3_g1 measured burst=");
    // A burst of 3 is never measured, so it shows that the user's data was used.
    const char* file =
        "tenon-tuning 1\n"
        "other \"Simulated NPU\" conv_5x6x8_3x3x3_g1 unmeasured tile=9\n"
        "npu \"Simulated NPU\" conv_5x6x8_3x3x3_g1 measured burst=3 unknown=kept\n";
    result = tuned_from(file);
    assert_string_equal(result.text, file);
    result = tuned_from("a;1;1;1\nb;9\n");
    assert_mentions(result.text, "the tuning data, line 2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs_match_the_reference_in_both_kinds_of_memory),
        cmocka_unit_test(random_graphs_match_the_reference_with_padded_channels),
        cmocka_unit_test(a_cached_program_serves_only_its_own_layouts),
        cmocka_unit_test(the_custom_op_runs_in_one_program_with_device_times),
        cmocka_unit_test(tuning_data_is_measured_kept_and_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
