/// stress_endurance --mode cycles|runs --count N [OPTION]... MODEL
///
/// Prints, as JSON, by how much the process grows over N rounds, after a tenth as many to warm up.
/// A cycle loads each `--plugin`, runs the model and unloads them all. Runs go through three
/// shapes; now and then one has a shape that must be compiled again, or a new context.
#include <stdlib.h>

#include "resources.h"
#include "session.h"

/// More than a compiled model keeps.
enum { SHAPES = 16 };

typedef struct workout {
    session session;
    sample samples[SHAPES];
} workout;

/// The isolator, which is found first, stays: it loads the others.
static void unload_plugins(session* s) {
    const uint32_t first = s->settings->runtime.flags & TN_RUNTIME_ISOLATE ? 1 : 0;
    for (const tn_plugin_info* plugin; (plugin = tn_runtime_plugin(s->runtime, first));)
        session_require(s, tn_runtime_unload_plugin(s->runtime, plugin->id, &s->why));
}

/// Every other cycle unloads the plugins while the model still needs them.
static void cycle(workout* w, long round) {
    session* s = &w->session;
    const tn_runtime_options* options = &s->settings->runtime;
    for (uint32_t i = 0; i < options->plugin_path_count; i++) {
        const char* path = options->plugin_paths[i];
        session_require(s, tn_runtime_load_plugin(s->runtime, path, NULL, &s->why));
    }
    session_require(s, session_open(s));
    if (round % 2) unload_plugins(s);
    session_check(s, &w->samples[round % 3]);
    session_close(s);
    unload_plugins(s);
    for (uint32_t i = 0; i < options->plugin_path_count && round % 100 < 2; i++) {
        if (is_mapped(options->plugin_paths[i])) give_up("%s stays", options->plugin_paths[i]);
    }
}

/// Repeats itself every 1,000 rounds, so that both measurements see the same shapes kept.
static void run(workout* w, long round) {
    session* s = &w->session;
    round %= 1000;
    if (round == 0) {
        tn_context_release(s->context);
        s->context = NULL;
    }
    session_check(s, &w->samples[round % 64 == 63 ? round / 64 + 1 : round / 2 % 3]);
}

int main(int argc, char** argv) {
    settings chosen;
    settings_parse(&chosen, argc, argv);
    const bool cycles = strcmp(chosen.mode, "cycles") == 0;
    workout w = {{&chosen, chosen.models[0]}};
    session* s = &w.session;
    session_require(s, tn_runtime_create(&chosen.runtime, &s->runtime, &s->why));
    for (int i = 0; i < (cycles ? 3 : SHAPES); i++) w.samples[i] = session_sample(s, 1 + i);
    session_close(s);

    resources before = resources_now();
    const long warm_up = chosen.count / 10;
    for (long round = 0; round < warm_up + chosen.count; round++) {
        if (round == warm_up) before = resources_now();
        (cycles ? cycle : run)(&w, round);
    }
    const resources after = resources_now();
    printf(
        "{\"resident_kib\": %ld, \"address_kib\": %ld, \"malloc_bytes\": %ld, \"mappings\": %ld, "
        "\"descriptors\": %ld, \"threads\": %ld}\n",
        after.resident_kib - before.resident_kib, after.address_kib - before.address_kib,
        after.malloc_bytes - before.malloc_bytes, after.mappings - before.mappings,
        after.descriptors - before.descriptors, after.threads - before.threads);

    session_close(s);
    tn_runtime_release(s->runtime);
    for (int i = 0; i < SHAPES; i++) sample_release(&w.samples[i]);
    return EXIT_SUCCESS;
}
