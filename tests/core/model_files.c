/// Models in files that are too large to be read whole: a serialised graph, and a format whose
/// reader was written for ABI 1.0.
#include <stdlib.h>
#include <tenon/kit.h>
#include <unistd.h>

#include "fixture.h"

enum { COUNT = 100000 };
static const char trailer[] = "ADDENDS";

static float addends[COUNT];
static float x[COUNT];
static char path[64];

static const tn_tensor* vector(void) {
    static tn_tensor tensor;
    tensor = tn_tensor_of(TN_F32, 1, (int64_t[]){COUNT});
    return &tensor;
}

static void add(tn_builder* builder, const void* data) {
    tn_tensor constant = *vector();
    constant.data = data;
    builder->output(builder, 0,
                    tn_build_binary(builder, TN_BINARY_ADD, builder->input(builder, 0),
                                    builder->constant(builder, &constant, true)));
}

// The format is the addends and then the trailer, so its reader looks at the end of each file.
static struct {
    tn_source source;
    const tn_tensor* end;
    const void* data;
} opened;

static bool recognises(const tn_model_file* file) {
    return strcmp((const char*)file->data + file->size - sizeof trailer, trailer) == 0;
}

static void emit(tn_source* source, tn_builder* builder) {
    (void)source;
    add(builder, opened.data);
}

static tn_status open_model(const tn_host* host, const tn_model_file* file, tn_source** out_source,
                            tn_message* why) {
    (void)host;
    (void)why;
    opened.end = vector();
    opened.data = file->data;
    opened.source =
        (tn_source){sizeof opened.source, 1, 1, 0, &opened.end, &opened.end, NULL, emit};
    *out_source = &opened.source;
    return TN_OK;
}

static const void* extension(const char* id) {
    static const tn_reader_extension reader = {offsetof(tn_reader_extension, reads_on_demand),
                                               recognises, open_model};
    return strcmp(id, TN_EXTENSION_READER) == 0 ? &reader : NULL;
}

static const tn_plugin old_reader = {TN_PLUGIN_HEADER, .id = "addends", .extension = extension};

static FILE* stream;

static tn_status write_to_stream(tn_writer* writer, const void* data, size_t size,
                                 tn_message* why) {
    (void)writer;
    (void)why;
    assert_int_equal(fwrite(data, 1, size, stream), size);
    return TN_OK;
}

static void build_sum(tn_builder* builder, const fixture* self) {
    (void)self;
    add(builder, addends);
}

static void save_as_graph(void) {
    fixture f = {.build = build_sum, .inputs = {*vector()}, .options.backends = "ref"};
    fixture_plan(&f);
    stream = fopen(path, "wb");
    tn_writer writer = {sizeof writer, write_to_stream};
    assert_ok(&f, tn_context_serialise_step(f.context, 0, &writer, &f.why));
    fclose(stream);
    fixture_close(&f);
}

static void save_with_trailer(void) {
    stream = fopen(path, "wb");
    write_to_stream(NULL, addends, sizeof addends, NULL);
    write_to_stream(NULL, trailer, sizeof trailer, NULL);
    fclose(stream);
}

static void load(fixture* f) {
    *f = (fixture){.inputs = {*vector()}, .options.backends = "ref"};
    assert_ok(f, tn_runtime_create(NULL, &f->runtime, &f->why));
    assert_ok(f, tn_runtime_register_plugin(f->runtime, &old_reader, &f->why));
    assert_ok(f, tn_model_load(f->runtime, path, NULL, &f->model, &f->why));
}

static void assert_adds(fixture* f) {
    const float* y = fixture_compute(f, x);
    for (int i = 0; i < COUNT; i++) assert_true(y[i] == x[i] + addends[i]);
}

static void a_reader_of_1_0_keeps_the_whole_file(void** state) {
    (void)state;
    save_with_trailer();
    fixture f;
    load(&f);
    assert_int_equal(truncate(path, 0), 0);
    assert_adds(&f);
    fixture_close(&f);
}

static void a_compiled_graph_keeps_its_answers_and_another_compilation_fails(void** state) {
    (void)state;
    save_as_graph();
    fixture f;
    load(&f);
    assert_ok(&f, fixture_open(&f));
    assert_int_equal(truncate(path, 0), 0);
    assert_adds(&f);
    tn_compiled* again = NULL;
    assert_int_equal(tn_compile(f.model, &f.options, &again, &f.why), TN_IO_ERROR);
    assert_mentions(f.why.text, "has changed since the model was loaded");
    fixture_close(&f);
}

static uint64_t fingerprint_of_a_new_graph(void) {
    save_as_graph();
    fixture f;
    load(&f);
    const tn_model_info* info = tn_model_describe(f.model);
    assert_int_equal(info->file_count, 1);
    assert_mentions(info->files[0], strrchr(path, '/'));
    const uint64_t fingerprint = info->fingerprint;
    fixture_close(&f);
    return fingerprint;
}

static void the_fingerprint_follows_the_contents(void** state) {
    (void)state;
    const uint64_t first = fingerprint_of_a_new_graph();
    assert_int_equal(fingerprint_of_a_new_graph(), first);
    for (int i = 50000; i < 50016; i++) {
        addends[i] = -addends[i];
        assert_int_not_equal(fingerprint_of_a_new_graph(), first);
        addends[i] = -addends[i];
    }
}

int main(void) {
    uint64_t seed = 1;
    fill_randomly(&seed, addends, COUNT);
    fill_randomly(&seed, x, COUNT);
    snprintf(path, sizeof path, "/tmp/tenon-model-XXXXXX");
    close(mkstemp(path));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_of_1_0_keeps_the_whole_file),
        cmocka_unit_test(a_compiled_graph_keeps_its_answers_and_another_compilation_fails),
        cmocka_unit_test(the_fingerprint_follows_the_contents),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    return failures;
}
