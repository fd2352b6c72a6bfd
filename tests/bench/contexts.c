/// bench_contexts [--count SIZE] [OPTION]... MODEL...
///
/// The throughput of two contexts of one compiled model, each on a thread of its own, against that
/// of one. They take turns, so that whatever disturbs one disturbs the other. Symbolic axes have
/// SIZE and twice SIZE elements by turns, so that every run switches shapes. The options are those
/// of tests/system/stress/support/session.h.
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "session.h"

enum { TURNS = 15 };
static const double turn_seconds = 0.2;

typedef struct stream {
    pthread_t thread;
    session session;
    const sample* samples;
    double runs_per_second;
} stream;

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void* run_for_a_turn(void* user) {
    stream* self = user;
    const double start = seconds_now();
    double elapsed = 0;
    long runs = 0;
    while (elapsed < turn_seconds) {
        for (int i = 0; i < 2; i++, runs++)
            session_require(&self->session, session_run(&self->session, &self->samples[i]));
        elapsed = seconds_now() - start;
    }
    self->runs_per_second = (double)runs / elapsed;
    sample_check(&self->samples[1], self->session.context, self->session.path);
    return NULL;
}

static double throughput(stream* streams, int count) {
    for (int i = 0; i < count; i++) {
        if (pthread_create(&streams[i].thread, NULL, run_for_a_turn, &streams[i]) != 0)
            give_up("cannot start a thread");
    }
    double total = 0;
    for (int i = 0; i < count; i++) {
        pthread_join(streams[i].thread, NULL);
        total += streams[i].runs_per_second;
    }
    return total;
}

static int ascending(const void* left, const void* right) {
    const double difference = *(const double*)left - *(const double*)right;
    return (difference > 0) - (difference < 0);
}

static double median(double* values) {
    qsort(values, TURNS, sizeof *values, ascending);
    return values[TURNS / 2];
}

static void print_row(const settings* chosen, const char* path) {
    const int64_t size = chosen->count ? chosen->count : 1;
    stream streams[2] = {{.session = {chosen, path}}, {.session = {chosen, path}}};
    sample samples[2];
    for (int i = 0; i < 2; i++) samples[i] = session_sample(&streams[0].session, size << i);
    streams[1].session.compiled = streams[0].session.compiled;
    streams[0].samples = streams[1].samples = samples;
    throughput(streams, 2);
    double one[TURNS];
    double two[TURNS];
    double ratios[TURNS];
    for (int turn = 0; turn < TURNS; turn++) {
        one[turn] = throughput(streams, 1);
        two[turn] = throughput(streams, 2);
        ratios[turn] = two[turn] / one[turn];
    }
    const char* slash = strrchr(path, '/');
    printf("%-36s %12.1f %12.1f %6.2f\n", slash ? slash + 1 : path, median(one), median(two),
           median(ratios));
    fflush(stdout);
    for (int i = 1; i >= 0; i--) {
        session_close(&streams[i].session);
        sample_release(&samples[i]);
    }
}

int main(int argc, char** argv) {
    settings chosen;
    settings_parse(&chosen, argc, argv);
    printf("%-36s %12s %12s %6s\n", "runs a second", "one context", "two", "ratio");
    for (int i = 0; i < chosen.model_count; i++) print_row(&chosen, chosen.models[i]);
    return EXIT_SUCCESS;
}
