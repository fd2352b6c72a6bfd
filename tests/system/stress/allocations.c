/// stress_allocations [OPTION]... MODEL...
///
/// Fails each allocation in turn, from loading a model to running it in two shapes. Each must give
/// `TN_NO_MEMORY`, and leak nothing; and making the failed call again must give the right answer.
/// With `--mode runtime`, each attempt also creates the runtime. With `--mode cold`, each finds the
/// cache empty. Prints how many allocations each model has, or why it does not run.
#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "fixture.h"
#include "resources.h"
#include "session.h"

typedef struct trial {
    session session;
    test_heap* heap;
    sample samples[2];
    long doomed;
} trial;

static void empty_directory(const char* path) {
    DIR* listing = opendir(path);
    if (!listing) return;
    for (const struct dirent* entry = readdir(listing); entry; entry = readdir(listing))
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
}

static tn_status run_samples(trial* t) {
    char subject[512];
    snprintf(subject, sizeof subject, "%s, allocation %ld", t->session.path, t->doomed);
    for (size_t i = 0; i < TN_COUNT(t->samples); i++) {
        TN_TRY(session_run(&t->session, &t->samples[i]));
        sample_check(&t->samples[i], t->session.context, subject);
    }
    return TN_OK;
}

static void require(const trial* t, bool holds, const char* fault) {
    if (holds) return;
    give_up("%s, allocation %ld: %s (%s)", t->session.path, t->doomed, fault, t->session.why.text);
}

/// False if there are fewer allocations than `doomed`.
static bool attempt(trial* t, bool tries_again) {
    const settings* chosen = t->session.settings;
    if (strcmp(chosen->mode, "cold") == 0) empty_directory(chosen->compile.cache_directory);
    const long live = t->heap->live;
    t->heap->made = 0;
    t->heap->fail_at = t->doomed;
    const tn_status status = run_samples(t);
    const bool has_failed = t->heap->made >= t->doomed;
    t->heap->fail_at = 0;
    require(t, status == (has_failed ? TN_NO_MEMORY : TN_OK), "the status is wrong");
    require(t, !has_failed || strstr(t->session.why.text, "memory"), "the cause is not named");
    if (has_failed && tries_again) require(t, run_samples(t) == TN_OK, "it does not recover");
    session_close(&t->session);
    require(t, t->heap->live == live, "memory leaks");
    return has_failed;
}

/// False if the model does not run even with memory.
static bool record_samples(trial* t) {
    tn_status status = session_open(&t->session);
    for (size_t i = 0; i < TN_COUNT(t->samples) && status == TN_OK; i++) {
        t->samples[i] = sample_for(t->session.model, 2 + (int64_t)i);
        status = session_run(&t->session, &t->samples[i]);
        if (status == TN_OK) sample_record(&t->samples[i], t->session.context);
    }
    if (status != TN_OK) printf("refused %s: %s\n", t->session.path, t->session.why.text);
    session_close(&t->session);
    return status == TN_OK;
}

static void fail_each_allocation(trial* t) {
    const long descriptors = resources_now().descriptors;
    for (t->doomed = 1; attempt(t, false); t->doomed++) attempt(t, true);
    require(t, resources_now().descriptors == descriptors, "a file is left open");
    printf("%ld allocations %s\n", t->doomed - 1, t->session.path);
}

int main(int argc, char** argv) {
    test_heap heap = test_heap_of(0);
    settings chosen;
    settings_parse(&chosen, argc, argv);
    chosen.runtime.allocator = &heap.base;
    // Where it is not lent, it still keeps the plugins' files loaded, which saves time.
    tn_runtime* runtime = NULL;
    tn_message why;
    if (tn_runtime_create(&chosen.runtime, &runtime, &why) != TN_OK) give_up("%s", why.text);
    const bool lends = strcmp(chosen.mode, "runtime") != 0;
    for (int i = 0; i < chosen.model_count; i++) {
        trial t = {{&chosen, chosen.models[i], lends ? runtime : NULL}, &heap};
        if (record_samples(&t)) fail_each_allocation(&t);
        for (size_t j = 0; j < TN_COUNT(t.samples); j++) sample_release(&t.samples[j]);
    }
    tn_runtime_release(runtime);
    if (heap.live) give_up("the runtime leaks");
    return EXIT_SUCCESS;
}
