/// Serialised graphs, and the artifact cache that is keyed by them.
#include <dirent.h>
#include <stdlib.h>
#include <tenon/kit.h>
#include <unistd.h>

#include "random_graph.h"

/// The last graph that the backend "recorder" was asked to compile, and what its driver is called.
static struct {
    tn_writer writer;
    size_t size;
    uint8_t bytes[1 << 20];
} recording;
static const char* driver = "1.0";
static bool leaves_alone;  ///< It makes no groups.

static tn_status record(tn_writer* writer, const void* data, size_t size, tn_message* why) {
    (void)writer;
    if (size > sizeof recording.bytes - recording.size) return tn_fail(why, TN_IO_ERROR, "full");
    memcpy(recording.bytes + recording.size, data, size);
    recording.size += size;
    return TN_OK;
}

static tn_status make_artifact(void* user, tn_writer* writer, tn_message* why) {
    (void)user;
    return writer->write(writer, "compiled", sizeof "compiled", why);
}

static tn_status refuse_to_run(const tn_workload* workload, const tn_execution* execution,
                               tn_message* why) {
    (void)workload;
    (void)execution;
    return tn_fail(why, TN_DEVICE_ERROR, "the recorder runs nothing");
}

static tn_status compile_group(tn_device* device, const tn_graph* group, tn_workload** out_workload,
                               tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable, refuse_to_run, tn_kit_workload_destroy};
    const tn_host* host = device->host;
    recording.writer = (tn_writer){sizeof recording.writer, record};
    recording.size = 0;
    TN_TRY(host->serialise(host, group, &recording.writer, why));
    void* artifact = NULL;
    size_t size = 0;
    TN_TRY(host->fetch_artifact(host, TN_DESC(tn_artifact_request, group, .make = make_artifact),
                                &artifact, &size, why));
    assert_int_equal(size, sizeof "compiled");
    assert_string_equal(artifact, "compiled");
    host->release(host, artifact);
    *out_workload = tn_kit_workload_new(device, &vtable, sizeof(tn_kit_workload), why);
    return *out_workload ? TN_OK : TN_NO_MEMORY;
}

static tn_status group_all(tn_device* device, const tn_graph* partition, int32_t* groups,
                           tn_message* why) {
    (void)device;
    (void)why;
    if (!leaves_alone) memset(groups, 0, partition->node_count * sizeof *groups);
    return TN_OK;
}

static const void* extension(const char* id) {
    static const tn_grouping_extension grouping = {sizeof grouping, group_all, compile_group};
    return strcmp(id, TN_EXTENSION_GROUPING) == 0 ? &grouping : NULL;
}

static tn_status describe(const tn_host* host, uint32_t index, tn_device_info* out_info,
                          tn_message* why) {
    (void)host;
    snprintf(out_info->driver, sizeof out_info->driver, "%s", driver);
    return index ? tn_fail(why, TN_NOT_FOUND, "there is one device") : TN_OK;
}

static tn_status accept_all(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    (void)node;
    (void)why;
    return TN_OK;
}

static tn_status compile_node(tn_device* device, const tn_node* node, tn_workload** out_workload,
                              tn_message* why) {
    const tn_graph graph = tn_kit_graph_of(&node);
    return compile_group(device, &graph, out_workload, why);
}

static const tn_plugin recorder = {TN_PLUGIN_HEADER,       .known_minor = 1,
                                   .id = "recorder",       .describe_device = describe,
                                   .supports = accept_all, .create_workload = compile_node,
                                   .extension = extension};

/// A convolution between quantization and a clamp, with weights that depend on the seed.
static void network(tn_builder* b, const fixture* f) {
    uint64_t seed = f->seed;
    const tn_tensor* x = channels_first_conv(b, &seed, b->input(b, 0), 16);
    tn_tensor codes = *x;
    codes.dtype = TN_I8;
    codes.channel_axis = 2;
    codes.channel_scales = (float[]){0.1F, 0.2F, 0.3F, 0.4F};
    codes.channel_zero_points = (int32_t[]){1, 2, 3, 4};
    const tn_node quantize = tn_node_of(TN_OP_QUANTIZE, NULL, 1, &x);
    x = tn_build_node(b, &quantize, &codes);
    x = tn_build_op(b, TN_OP_DEQUANTIZE, NULL, 1, &x);
    const tn_tensor* offset = tn_build_scalar(b, TN_F64, 0x1p40 + 0.25);
    const tn_tensor* mask = tn_build_constant(b, TN_U64, 0, NULL, &(uint64_t){UINT64_MAX - 1});
    const tn_tensor* wide = tn_build_binary(b, TN_BINARY_ADD, tn_build_cast(b, x, TN_F64), offset);
    wide = tn_build_binary(b, TN_BINARY_AND, tn_build_cast(b, wide, TN_U64), mask);
    wide = tn_build_cast(b, tn_build_cast(b, wide, TN_U32), TN_U16);
    x = tn_build_binary(b, TN_BINARY_SUB, x, tn_build_cast(b, wide, TN_F32));
    b->output(b, 0, tn_build_clamp(b, tn_build_narrow(b, x, 1, 1, 9), -0.3F, 0.5F));
}

static fixture network_on(const char* backend, uint64_t seed) {
    return (fixture){.build = network,
                     .inputs = {F32(1, 4, 4, 6)},
                     .seed = seed,
                     .plugins = {&recorder},
                     .options.backends = backend};
}

/// Compiles on the recorder, and returns how many artifacts that made.
static uint64_t artifacts_made(uint64_t seed, const char* cache, uint32_t allow) {
    fixture f = network_on("recorder", seed);
    f.options.cache_directory = cache;
    f.options.allow = allow;
    assert_ok(&f, fixture_open(&f));
    tn_compile_statistics statistics = {sizeof statistics};
    tn_compiled_statistics(f.compiled, &statistics);
    assert_int_equal(statistics.artifacts_made + statistics.artifact_hits, 1);
    fixture_close(&f);
    return statistics.artifacts_made;
}

static void a_program_has_the_users_cache_only_if_it_asks(void** state) {
    (void)state;
    char folder[] = "/tmp/tenon-user-XXXXXX";
    assert_non_null(mkdtemp(folder));
    setenv("XDG_CACHE_HOME", folder, 1);
    const uint32_t flags[] = {0, TN_COMPILE_USER_CACHE, TN_COMPILE_USER_CACHE, 0};
    for (size_t i = 0; i < TN_COUNT(flags); i++) {
        fixture f = network_on("recorder", 1);
        f.options.flags |= flags[i];
        assert_ok(&f, fixture_open(&f));
        assert_int_equal(fixture_statistics(&f).artifact_hits, i == 2);
        fixture_close(&f);
    }
    setenv("XDG_CACHE_HOME", TEST_CACHE, 1);
    remove_tree(folder);
}

static void a_serialised_graph_computes_the_same(void** state) {
    (void)state;
    artifacts_made(1, NULL, 0);
    fixture original = network_on("ref", 1);
    fixture copy = network_on("ref", 1);
    assert_ok(&copy, tn_runtime_create(NULL, &copy.runtime, &copy.why));
    assert_ok(&copy, tn_model_load_memory(copy.runtime, recording.bytes, recording.size, NULL,
                                          &copy.model, &copy.why));
    assert_same_results(&copy, &original, 0);
    fixture_close(&original);
    fixture_close(&copy);
}

/// Loads and compiles a copy that ends where the sanitizers can see it.
static tn_status try_compiling(tn_runtime* runtime, size_t size, size_t flipped, tn_message* why) {
    uint8_t* bytes = malloc(size);
    memcpy(bytes, recording.bytes, size);
    if (flipped < size) bytes[flipped] ^= 0x81;
    tn_model* model = NULL;
    tn_compiled* compiled = NULL;
    const tn_compile_options options = {sizeof options, .thread_count = 1, .backends = "ref"};
    tn_status status = tn_model_load_memory(runtime, bytes, size, NULL, &model, why);
    if (status == TN_OK) status = tn_compile(model, &options, &compiled, why);
    tn_compiled_release(compiled);
    tn_model_release(model);
    free(bytes);
    return status;
}

static void a_truncated_or_damaged_graph_is_refused_with_a_reason(void** state) {
    (void)state;
    artifacts_made(1, NULL, 0);
    tn_runtime* runtime = NULL;
    assert_int_equal(tn_runtime_create(NULL, &runtime, NULL), TN_OK);
    for (size_t at = 8; at < recording.size; at++) {
        tn_message why = {""};
        assert_int_equal(try_compiling(runtime, at, SIZE_MAX, &why), TN_INVALID);
        assert_mentions(why.text, "truncated or damaged");
        why.text[0] = '\0';
        assert_true(try_compiling(runtime, recording.size, at, &why) == TN_OK || why.text[0]);
    }
    tn_runtime_release(runtime);
}

/// Cuts short, or removes, every file in a directory.
static void spoil_files(const char* directory, bool remove_them) {
    DIR* listing = opendir(directory);
    assert_non_null(listing);
    for (const struct dirent* entry = readdir(listing); entry; entry = readdir(listing)) {
        char path[512];
        snprintf(path, sizeof path, "%s/%s", directory, entry->d_name);
        if (entry->d_name[0] != '.')
            assert_int_equal(remove_them ? unlink(path) : truncate(path, 44), 0);
    }
    closedir(listing);
}

static void the_cache_misses_when_anything_in_its_key_changes(void** state) {
    (void)state;
    char cache[] = "/tmp/tenon-cache-XXXXXX";
    assert_non_null(mkdtemp(cache));
    assert_int_equal(artifacts_made(1, cache, 0), 1);
    assert_int_equal(artifacts_made(1, cache, 0), 0);
    assert_int_equal(artifacts_made(2, cache, 0), 1);
    assert_int_equal(artifacts_made(1, cache, TN_ALLOW_FAST_MATH), 1);
    driver = "1.1";
    assert_int_equal(artifacts_made(1, cache, 0), 1);
    spoil_files(cache, false);
    assert_int_equal(artifacts_made(1, cache, 0), 1);
    assert_int_equal(artifacts_made(1, cache, 0), 0);
    spoil_files(cache, true);
    assert_int_equal(rmdir(cache), 0);
}

static void double_it(tn_builder* b, const fixture* f) {
    (void)f;
    b->output(b, 0, tn_build_binary(b, TN_BINARY_ADD, b->input(b, 0), b->input(b, 0)));
}

/// Alone, x + x has two bindings of x; as a group it has one.
static void a_lone_node_does_not_get_the_artifact_of_its_group(void** state) {
    (void)state;
    char cache[] = "/tmp/tenon-cache-XXXXXX";
    assert_non_null(mkdtemp(cache));
    for (int i = 0; i < 4; i++) {
        leaves_alone = i % 2 == 0;
        fixture f = network_on("recorder", 1);
        f.build = double_it;
        f.options.cache_directory = cache;
        assert_ok(&f, fixture_open(&f));
        tn_compile_statistics statistics = {sizeof statistics};
        tn_compiled_statistics(f.compiled, &statistics);
        assert_int_equal(statistics.artifact_hits, i >= 2);
        fixture_close(&f);
    }
    spoil_files(cache, true);
    assert_int_equal(rmdir(cache), 0);
}

static void a_cache_that_cannot_be_written_gives_a_notice(void** state) {
    (void)state;
    fixture f = network_on("recorder", 1);
    f.options.cache_directory = "/dev/null/cache";
    assert_ok(&f, fixture_open(&f));
    assert_mentions(f.notices.text, "not cached: cannot write to /dev/null/cache");
    fixture_close(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_serialised_graph_computes_the_same),
        cmocka_unit_test(a_program_has_the_users_cache_only_if_it_asks),
        cmocka_unit_test(a_truncated_or_damaged_graph_is_refused_with_a_reason),
        cmocka_unit_test(the_cache_misses_when_anything_in_its_key_changes),
        cmocka_unit_test(a_lone_node_does_not_get_the_artifact_of_its_group),
        cmocka_unit_test(a_cache_that_cannot_be_written_gives_a_notice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
