/// stress_threads --mode compiled|model|runtime|nothing --count N [OPTION]... MODEL...
///
/// Eight threads each make N runs, in more shapes than are kept, and must get the answers of a
/// thread alone. The mode is what they share; they make the rest themselves, again and again.
#include <pthread.h>
#include <stdlib.h>

#include "session.h"

enum { THREADS = 8, SHAPES = 5, KEPT_SHAPES = 3, RUNS_PER_SESSION = 12 };

typedef struct worker {
    pthread_t thread;
    pthread_barrier_t* start;
    const session* shared;
    const sample* samples;
    long index;
} worker;

static bool shares(const session* shared, const char* mode) {
    return strcmp(shared->settings->mode, mode) == 0;
}

static void run_session(const worker* self, long first) {
    const session* shared = self->shared;
    session own = {shared->settings, shared->path};
    if (shares(shared, "runtime")) own.runtime = shared->runtime;
    if (shares(shared, "compiled")) own.compiled = shared->compiled;
    if (shares(shared, "model")) {
        const tn_compile_options* options = &shared->settings->compile;
        session_require(&own, tn_compile(shared->model, options, &own.compiled, &own.why));
    }
    // Two shapes by turns, and then the next two.
    for (long run = first; run < first + RUNS_PER_SESSION; run++)
        session_check(&own, &self->samples[(self->index + run % 2 + run / 6) % SHAPES]);
    tn_compile_statistics statistics = {sizeof statistics};
    tn_compiled_statistics(own.compiled, &statistics);
    if (statistics.specialisations == 0) give_up("%s: nothing was counted", own.path);
    session_close(&own);
    if (shares(shared, "model")) tn_compiled_release(own.compiled);
}

static void* work(void* user) {
    const worker* self = user;
    pthread_barrier_wait(self->start);
    for (long run = 0; run < self->shared->settings->count; run += RUNS_PER_SESSION)
        run_session(self, run);
    return NULL;
}

static void run_on_threads(const session* shared, const sample* samples) {
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, THREADS);
    worker workers[THREADS];
    for (long i = 0; i < THREADS; i++) {
        workers[i] = (worker){.start = &start, .shared = shared, .samples = samples, .index = i};
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            give_up("cannot start a thread");
    }
    for (long i = 0; i < THREADS; i++) pthread_join(workers[i].thread, NULL);
    pthread_barrier_destroy(&start);
}

int main(int argc, char** argv) {
    settings chosen;
    settings_parse(&chosen, argc, argv);
    chosen.compile.max_specialisations = KEPT_SHAPES;
    // The cache is left empty for the threads to fill.
    settings uncached = chosen;
    uncached.compile.cache_directory = NULL;
    for (int i = 0; i < chosen.model_count; i++) {
        session alone = {&uncached, chosen.models[i]};
        sample samples[SHAPES];
        for (int j = 0; j < SHAPES; j++) samples[j] = session_sample(&alone, 1 + j);
        session_close(&alone);

        session shared = {&chosen, chosen.models[i]};
        if (!shares(&shared, "nothing")) session_require(&shared, session_open(&shared));
        run_on_threads(&shared, samples);
        session_close(&shared);
        for (int j = 0; j < SHAPES; j++) sample_release(&samples[j]);
    }
    return EXIT_SUCCESS;
}
