/// Plausible mistakes with the C API are errors that name the mistake.
#include <tenon/kit.h>

#include "fixture.h"

static void use_a_copy(tn_builder* b, const fixture* f) {
    const tn_tensor* x = b->input(b, 0);
    const tn_tensor copy = *x;
    if (f->seed == 0) x = tn_build_unary(b, TN_UNARY_NEG, &copy);
    if (f->seed == 1) x = tn_build_unary(b, TN_UNARY_NEG, f->source.inputs[0]);
    if (f->seed == 2) b->value(b, &copy);
    if (f->seed == 3) b->state(b, "state", &copy);
    if (f->seed == 4) b->update_state(b, &copy, x);
    b->output(b, 0, f->seed == 5 ? &copy : x);
}

static void the_builder_takes_only_its_own_tensors(void** state) {
    (void)state;
    for (uint64_t mistake = 0; mistake <= 5; mistake++) {
        fixture f = {
            .build = use_a_copy, .inputs = {F32(1)}, .seed = mistake, .options.backends = "ref"};
        assert_int_equal(fixture_open(&f), TN_INVALID);
        assert_mentions(f.why.text, "not one that this builder returned");
        fixture_close(&f);
    }
}

typedef struct bytes {
    tn_writer writer;
    size_t size;
    char data[1024];
} bytes;

static tn_status keep(tn_writer* writer, const void* data, size_t size, tn_message* why) {
    bytes* kept = (bytes*)writer;
    if (size > sizeof kept->data - kept->size) return tn_fail(why, TN_IO_ERROR, "no room");
    memcpy(kept->data + kept->size, data, size);
    kept->size += size;
    return TN_OK;
}

static void a_lone_node_with_an_absent_and_a_repeated_input_is_serialised(void** state) {
    (void)state;
    fixture f = {.inputs = {F32(2)}, .options.backends = "ref"};
    assert_ok(&f, tn_runtime_create(NULL, &f.runtime, &f.why));
    const tn_tensor x = F32(2);
    tn_tensor y = x;
    const tn_tensor* operands[] = {&x, NULL, &x, &y};
    const tn_norm_desc desc = {sizeof desc, 0, 0};
    tn_node norm = tn_node_of(TN_OP_LAYER_NORM, &desc, 3, operands);
    norm.outputs = operands + 3;
    const tn_node* node = &norm;
    tn_graph graph = tn_kit_graph_of(&node);
    bytes file = {{sizeof(tn_writer), keep}};
    assert_int_equal(tn_graph_serialise(f.runtime, &graph, &file.writer, &f.why), TN_INVALID);
    assert_mentions(f.why.text, "two tensors have one id");

    y.id = 1;
    graph = tn_kit_graph_of(&node);
    file.size = 0;
    assert_ok(&f, tn_graph_serialise(f.runtime, &graph, &file.writer, &f.why));
    assert_ok(&f, tn_model_load_memory(f.runtime, file.data, file.size, NULL, &f.model, &f.why));
    assert_int_equal(tn_model_describe(f.model)->input_count, 1);
    assert_all_close(fixture_compute(&f, (float[]){3, 5}), (float[]){3 - 1, 5 + 1}, 2, 1e-6F);
    fixture_close(&f);
}

static int mistake;

static tn_status row_supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    (void)node;
    return mistake == 0 ? tn_fail(why, TN_DEVICE_ERROR, "the chip is gone") : TN_OK;
}

static tn_status row_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                            tn_message* why) {
    (void)node;
    (void)out_workload;
    const tn_host* host = device->host;
    const tn_pack_request pack = {mistake == 1 ? 0 : sizeof pack};
    const tn_artifact_request artifact = {mistake == 3 ? 0 : sizeof artifact};
    const void* packed = NULL;
    void* data = NULL;
    size_t size = 0;
    return mistake < 3 ? host->pack(host, &pack, &packed, why)
                       : host->fetch_artifact(host, &artifact, &data, &size, why);
}

static const tn_kit_op ops[] = {{TN_OP_UNARY, row_supports, .create = row_create}};
TN_KIT_BACKEND(ops, .id = "careless")

static void negation(tn_builder* b, const fixture* f) {
    (void)f;
    b->output(b, 0, tn_build_unary(b, TN_UNARY_NEG, b->input(b, 0)));
}

static void a_backends_failure_or_incomplete_request_is_reported(void** state) {
    (void)state;
    const char* const causes[] = {"cannot say what it supports: the chip is gone",
                                  "tn_pack_request has a struct_size of 0", "needs its fill",
                                  "tn_artifact_request has a struct_size of 0", "needs its make"};
    for (mistake = 0; mistake < (int)TN_COUNT(causes); mistake++) {
        fixture f = {.build = negation, .inputs = {F32(1)}, .plugins = {tn_plugin_entry()}};
        f.options = (tn_compile_options){.flags = TN_COMPILE_STRICT, .backends = "careless"};
        assert_int_not_equal(fixture_open(&f), TN_OK);
        assert_mentions(f.why.text, causes[mistake]);
        fixture_close(&f);
    }
}

static void an_observer_needs_its_size(void** state) {
    (void)state;
    fixture f = {.build = negation, .inputs = {F32(1)}, .options.backends = "ref"};
    assert_ok(&f, fixture_open(&f));
    assert_int_equal(tn_context_observe(f.context, &(tn_observer){0}, &f.why), TN_INVALID);
    assert_mentions(f.why.text, "tn_observer has a struct_size of 0");
    fixture_close(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_builder_takes_only_its_own_tensors),
        cmocka_unit_test(a_lone_node_with_an_absent_and_a_repeated_input_is_serialised),
        cmocka_unit_test(a_backends_failure_or_incomplete_request_is_reported),
        cmocka_unit_test(an_observer_needs_its_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
