/// Discovery, rejection, and unloading.
#include <elf.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fixture.h"

#define PLUGIN(variant) PLUGINS "/libtenon-test-" variant ".so"

/// Replaces the file `to` with the first `limit` bytes of `from`; a `machine` changes its CPU.
static void install(const char* from, const char* to, size_t limit, uint16_t machine) {
    static uint8_t bytes[1 << 22];
    FILE* source = fopen(from, "rb");
    assert_non_null(source);
    const size_t size = fread(bytes, 1, limit ? limit : sizeof bytes, source);
    fclose(source);
    if (machine) memcpy(bytes + offsetof(Elf64_Ehdr, e_machine), &machine, sizeof machine);
    unlink(to);
    FILE* copy = fopen(to, "wb");
    assert_int_equal(fwrite(bytes, 1, size, copy), size);
    assert_int_equal(fclose(copy), 0);
}

static tn_runtime* runtime_with(const char* const* paths, uint32_t count, uint32_t flags) {
    const tn_runtime_options options = {sizeof options, flags, paths, count};
    tn_runtime* runtime = NULL;
    assert_int_equal(tn_runtime_create(&options, &runtime, NULL), TN_OK);
    return runtime;
}

static void each_bad_plugin_gets_its_reason_and_stops_no_other(void** state) {
    (void)state;
    install(PLUGIN("first"), PLUGINS "/hidden/foreign.so", 0, EM_RISCV);
    install(PLUGIN("first"), PLUGINS "/hidden/truncated.so", 2000, 0);
    install(PLUGIN("first"), PLUGINS "/hidden/$LIB.so", 0, 0);
    static const char* const cases[][2] = {
        {PLUGINS "/missing.so", "No such file"},
        {PLUGINS "/../cmake_install.cmake", "is not a shared library"},
        {PLUGINS "/hidden/foreign.so", "was built for RISC-V"},
        {PLUGINS "/hidden/truncated.so", "is truncated"},
        {PLUGINS "/hidden/$LIB.so", "the dynamic loader replaces $LIB"},
        {PLUGIN("no_entry"), "does not export tn_plugin_entry"},
        {PLUGIN("other_major"), "was built for plugin ABI 2."},
        {PLUGIN("newer_minor"), "or later; this runtime offers"},
        {PLUGIN("short_struct"), "struct_size of 8"},
        {PLUGIN("needs_library"), "libtenon-test-absent.so: cannot open"},
        {PLUGIN("first"), NULL},
        {PLUGIN("second"), "repeats the id \"offset\" of " PLUGIN("first")},
    };
    const char* paths[TN_COUNT(cases)];
    for (size_t i = 0; i < TN_COUNT(cases); i++) paths[i] = cases[i][0];
    tn_runtime* runtime = runtime_with(paths, TN_COUNT(paths), TN_RUNTIME_NO_DISCOVERY);
    for (uint32_t i = 0; i < TN_COUNT(cases); i++) {
        const tn_plugin_info* info = tn_runtime_plugin(runtime, i);
        assert_string_equal(info->path, paths[i]);
        if (cases[i][1]) {
            assert_mentions(info->rejection, paths[i]);
            assert_mentions(info->rejection, cases[i][1]);
        } else {
            assert_string_equal(info->id, "offset");
        }
    }
    assert_null(tn_runtime_plugin(runtime, TN_COUNT(cases)));
    tn_runtime_release(runtime);
}

static void given_paths_come_before_the_environment_and_the_working_directory_is_left_out(
    void** state) {
    (void)state;
    assert_int_equal(chdir(PLUGINS), 0);
    setenv("TENON_PLUGIN_PATH", ":" PLUGIN("first") "::" PLUGIN("second") ":", 1);
    tn_runtime* runtime = runtime_with((const char*[]){PLUGIN("second")}, 1, 0);
    unsetenv("TENON_PLUGIN_PATH");
    assert_string_equal(tn_runtime_plugin(runtime, 0)->path, PLUGIN("second"));
    assert_mentions(tn_runtime_plugin(runtime, 1)->rejection, "repeats the id");
    assert_non_null(tn_runtime_plugin(runtime, 2));
    for (uint32_t i = 2; tn_runtime_plugin(runtime, i); i++) {
        assert_mentions(tn_runtime_plugin(runtime, i)->path, "/lib/tenon/");
    }
    tn_runtime_release(runtime);
}

static void loading_a_file_again_gives_the_id_that_is_registered(void** state) {
    (void)state;
    for (uint32_t isolate = 0; isolate <= TN_RUNTIME_ISOLATE; isolate += TN_RUNTIME_ISOLATE) {
        tn_runtime* runtime = runtime_with(NULL, 0, TN_RUNTIME_NO_DISCOVERY | isolate);
        const char* ids[2];
        for (int i = 0; i < 2; i++) {
            assert_int_equal(tn_runtime_load_plugin(runtime, PLUGIN("first"), &ids[i], NULL),
                             TN_OK);
        }
        assert_ptr_equal(ids[1], ids[0]);
        tn_runtime_release(runtime);
    }
}

static void negation(tn_builder* b, const fixture* f) {
    (void)f;
    b->output(b, 0, tn_build_unary(b, TN_UNARY_NEG, b->input(b, 0)));
}

static void a_rebuilt_plugin_loads_while_a_model_uses_the_old_one(void** state) {
    (void)state;
    const char* path = PLUGINS "/hidden/live.so";
    tn_runtime* runtime = runtime_with(NULL, 0, TN_RUNTIME_NO_DISCOVERY);
    fixture models[3];
    for (int i = 0; i < 3; i++) {
        install(i == 1 ? PLUGIN("second") : PLUGIN("first"), path, 0, 0);
        fixture* f = &models[i];
        *f = (fixture){.build = negation,
                       .inputs = {F32(1)},
                       .runtime = runtime,
                       .options.backends = "offset"};
        assert_ok(f, tn_runtime_load_plugin(runtime, path, NULL, &f->why));
        assert_ok(f, fixture_open(f));
        assert_ok(f, tn_runtime_unload_plugin(runtime, "offset", &f->why));
        f->runtime = NULL;
    }
    assert_int_equal(tn_runtime_unload_plugin(runtime, "offset", NULL), TN_NOT_FOUND);
    tn_runtime_release(runtime);
    for (int i = 0; i < 3; i++) {
        assert_true(*fixture_compute(&models[i], (float[]){10}) == (i == 1 ? 12 : 11));
        fixture_close(&models[i]);
    }
}

/// The second time, the old library is not deleted but moved away.
static void a_reloaded_plugin_never_keeps_a_replaced_library(void** state) {
    (void)state;
    const char* path = PLUGINS "/hidden/driver/live.so";
    const char* driver = PLUGINS "/hidden/driver/libtenon-test-absent.so";
    mkdir(PLUGINS "/hidden/driver", 0777);
    tn_runtime* runtime = runtime_with(NULL, 0, TN_RUNTIME_NO_DISCOVERY);
    install(PLUGINS "/hidden/libtenon-test-absent.so", driver, 0, 0);
    for (int round = 0; round < 3; round++) {
        install(PLUGIN("with_driver"), path, 0, 0);
        fixture f = {.build = negation,
                     .inputs = {F32(1)},
                     .runtime = runtime,
                     .options.backends = "offset"};
        assert_ok(&f, tn_runtime_load_plugin(runtime, path, NULL, &f.why));
        assert_ok(&f, fixture_open(&f));
        assert_ok(&f, tn_runtime_unload_plugin(runtime, "offset", &f.why));
        f.runtime = NULL;
        // A library that is still the same is no obstacle.
        assert_ok(&f, tn_runtime_load_plugin(runtime, path, NULL, &f.why));
        assert_ok(&f, tn_runtime_unload_plugin(runtime, "offset", &f.why));

        if (round == 1) assert_int_equal(rename(driver, PLUGINS "/hidden/driver/old"), 0);
        install(round == 1 ? PLUGINS "/hidden/libtenon-test-absent.so"
                           : PLUGINS "/hidden/libtenon-test-rebuilt.so",
                driver, 0, 0);
        if (round == 0) install(PLUGIN("with_driver"), path, 0, 0);
        assert_int_equal(tn_runtime_load_plugin(runtime, path, NULL, &f.why), TN_INVALID);
        assert_non_null(strstr(f.why.text, "driver/libtenon-test-absent.so, which was replaced"));
        assert_true(*fixture_compute(&f, (float[]){10}) == (round == 1 ? 14 : 13));
        fixture_close(&f);
    }
    tn_runtime_release(runtime);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_bad_plugin_gets_its_reason_and_stops_no_other),
        cmocka_unit_test(
            given_paths_come_before_the_environment_and_the_working_directory_is_left_out),
        cmocka_unit_test(loading_a_file_again_gives_the_id_that_is_registered),
        cmocka_unit_test(a_rebuilt_plugin_loads_while_a_model_uses_the_old_one),
        cmocka_unit_test(a_reloaded_plugin_never_keeps_a_replaced_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
