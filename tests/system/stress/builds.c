/// The cache goes by the contents of the file that holds a plugin's code, however it was loaded.
#include <dlfcn.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <tenon/plugin.h>
#include <unistd.h>

#include "fixture.h"

typedef enum loading { AS_PLUGIN, ISOLATED, LINKED_INTO_LIBRARY } loading;

typedef struct place {
    char directory[32];
    char plugin[64];
    char replacement;  ///< Not 0: this build is installed once the plugin has been loaded.
} place;

/// A new file with the size and modification time of the one before, as a packager may leave it.
/// Builds differ in a byte that is never loaded, and so have one build id.
static void install(const place* at, char build) {
    unlink(at->plugin);
    const int from = open(NPU, O_RDONLY);
    const int to = creat(at->plugin, 0755);
    while (sendfile(to, from, NULL, 1 << 20) > 0) continue;
    assert_int_equal(write(to, &build, 1), 1);
    assert_int_equal(futimens(to, (struct timespec[]){{1}, {1}}) | close(from) | close(to), 0);
}

static void doubling(tn_builder* b, const fixture* f) {
    (void)f;
    b->output(b, 0, tn_build_binary(b, TN_BINARY_ADD, b->input(b, 0), b->input(b, 0)));
}

static bool hits(const place* at, loading how) {
    fixture f = {.build = doubling, .inputs = {F32(2)}};
    f.options = (tn_compile_options){
        .flags = TN_COMPILE_STRICT, .backends = "npu", .cache_directory = at->directory};
    const uint32_t flags = TN_RUNTIME_NO_DISCOVERY | (how == ISOLATED ? TN_RUNTIME_ISOLATE : 0);
    assert_ok(&f, tn_runtime_create(TN_DESC(tn_runtime_options, flags), &f.runtime, &f.why));
    void* library = how == LINKED_INTO_LIBRARY ? dlopen(at->plugin, RTLD_NOW) : NULL;
    if (how == LINKED_INTO_LIBRARY) {
        const tn_plugin* (*entry)(void) = NULL;
        *(void**)&entry = dlsym(library, "tn_plugin_entry");
        assert_non_null(entry);
        f.plugins[0] = entry();
    } else {
        assert_ok(&f, tn_runtime_load_plugin(f.runtime, at->plugin, NULL, &f.why));
    }
    if (at->replacement) install(at, at->replacement);
    assert_all_close(fixture_compute(&f, (float[]){1, 2}), (float[]){2, 4}, 2, 0);
    tn_compile_statistics statistics = {sizeof statistics};
    tn_compiled_statistics(f.compiled, &statistics);
    assert_int_equal(statistics.artifacts_made + statistics.artifact_hits, 1);
    fixture_close(&f);
    if (library) dlclose(library);
    return statistics.artifact_hits == 1;
}

static int remove_file(const char* path, const struct stat* status, int kind, struct FTW* walk) {
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static void another_build_misses_the_cache(void** state) {
    (void)state;
    place at = {"/tmp/tenon-builds-XXXXXX"};
    assert_non_null(mkdtemp(at.directory));
    snprintf(at.plugin, sizeof at.plugin, "%s/libnpu.so", at.directory);
    for (loading how = AS_PLUGIN; how <= LINKED_INTO_LIBRARY; how++) {
        for (int build = 0; build < 2; build++) {
            install(&at, (char)(2 * how + build));
            assert_false(hits(&at, how));
            install(&at, (char)(2 * how + build));
            assert_true(hits(&at, how));
        }
    }
    assert_int_equal(nftw(at.directory, remove_file, 4, FTW_DEPTH | FTW_PHYS), 0);
}

static void code_that_was_replaced_leaves_nothing_for_its_successor(void** state) {
    (void)state;
    place at = {"/tmp/tenon-builds-XXXXXX", .replacement = 2};
    assert_non_null(mkdtemp(at.directory));
    snprintf(at.plugin, sizeof at.plugin, "%s/libnpu.so", at.directory);
    install(&at, 1);
    assert_false(hits(&at, AS_PLUGIN));
    at.replacement = 0;
    assert_false(hits(&at, AS_PLUGIN));
    assert_int_equal(nftw(at.directory, remove_file, 4, FTW_DEPTH | FTW_PHYS), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_build_misses_the_cache),
        cmocka_unit_test(code_that_was_replaced_leaves_nothing_for_its_successor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
