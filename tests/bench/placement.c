/// Times automatic placement against each single backend, and a measured plan's estimate against
/// its runs: `bench_placement [--busy] CORPUS PAIRING [WORD]`. It fails if a target is missed.
///
/// A machine's speed drifts, so all contenders live in one process and take turns, and each figure
/// is the median of ratios between times that were taken next to each other.
#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>
#include <time.h>

#include "base/timing.h"
#include "files/npy.h"
#include "placement_clock.h"

#define MOST_SLOWDOWN 1.10
#define MOST_ERROR 0.25

enum { MOST_INPUTS = 8, PATH_SIZE = 4096 };
/// A set measures the model several times, as `SET_NS` allows, and follows each with rounds of
/// turns. A row that misses a target gets more sets, and is judged on all of them together.
enum { MEASUREMENTS = 4, FEWEST_ROUNDS = 3, MOST_ROUNDS = 40, MOST_SETS = 4 };
enum { MOST_TURNS = MOST_SETS * MEASUREMENTS * MOST_ROUNDS };
#define ROUNDS_NS 60e6
#define SET_NS 3e9
#define TURN_NS 0.5e6
/// A single backend that is this many times slower than the other takes no more turns.
#define HOPELESS 3
/// A model whose run on the host is estimated to take longer is left out. Only `ref` is so slow.
#define LONGEST_RUN_NS 0.4e9

static const int latencies_us[] = {0, 200, 2000};

typedef struct pairing {
    const char* name;
    const char* host;
    const char* chip;
} pairing;

static const pairing pairings[] = {
    {"example", FAST_HOST, EXAMPLE_NPU},
    {"paced", FAST_HOST, PACED_NPU},
    {"ref", "ref", EXAMPLE_NPU},
};

typedef struct subject {
    const char* name;
    tn_model* model;
    tn_tensor inputs[MOST_INPUTS];
    uint32_t input_count;
    bool npu_is_hopeless;  ///< A longer latency will not change that.
} subject;

enum { HOST, NPU, AUTOMATIC, MEASURED, CONTENDERS };

typedef struct contender {
    tn_context* context;  ///< NULL if it takes no part.
    const tn_plan* plan;
    double ns[MOST_TURNS];  ///< By round.
} contender;

typedef struct row {
    contender contenders[CONTENDERS];
    size_t rounds;
    size_t measurements;
    double
        estimates[MOST_SETS * MEASUREMENTS];  ///< Each over the time of the runs that followed it.
} row;

typedef struct extremes {
    double automatic;
    double measured;
    double lowest_estimate;
    double highest_estimate;
    int rows;
    int split_rows;
    int misses;
} extremes;

static tn_message why;

static void check(tn_status status) {
    if (status == TN_OK) return;
    fprintf(stderr, "bench_placement: %s\n", why.text);
    exit(EXIT_FAILURE);
}

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double median(const double* values, size_t count) {
    double sorted[MOST_TURNS];
    memcpy(sorted, values, count * sizeof *values);
    sort_values(sorted, count);
    return quantile(sorted, count, 0.5);
}

static void read_inputs(subject* s, const char* corpus) {
    const tn_model_info* info = tn_model_describe(s->model);
    if (info->input_count > MOST_INPUTS) check(tn_fail(&why, TN_INVALID, "too many inputs"));
    for (s->input_count = 0; s->input_count < info->input_count; s->input_count++) {
        char path[PATH_SIZE];
        snprintf(path, sizeof path, "%s/expected/%s/input_%u.npy", corpus, s->name, s->input_count);
        file_contents file;
        stored_array array;
        check(file_read(path, &file, &why));
        check(npy_parse(&file, &array, &why));
        s->inputs[s->input_count] = *info->inputs[s->input_count];
        check(
            array_to_input(&array, path, tn_symbols_at(NULL, 0), &s->inputs[s->input_count], &why));
        free(array.data);
        free(file.data);
    }
}

static void enter(contender* c, const subject* s, const char* backends, uint32_t flags,
                  int latency_us) {
    char latency[32];
    snprintf(latency, sizeof latency, "npu.latency_us=%d", latency_us);
    const char* const settings[] = {latency};
    const tn_compile_options options = {sizeof options,      flags,
                                        .thread_count = 1,   .backends = backends,
                                        .options = settings, .option_count = 1};
    tn_compiled* compiled = NULL;
    tn_context_release(c->context);
    check(tn_compile(s->model, &options, &compiled, &why));
    check(tn_context_create(compiled, &c->context, &why));
    tn_compiled_release(compiled);
    for (uint32_t i = 0; i < s->input_count; i++)
        check(tn_context_set_input(c->context, i, &s->inputs[i], &why));
    check(tn_context_plan(c->context, &c->plan, &why));
}

/// The time of the last run of a turn, by when the caches hold this contender's data.
static double take_turn(const contender* c) {
    const double warm_enough_ns = 20e6;
    const double start = now_ns();
    for (int run = 0;; run++) {
        const double before = now_ns();
        check(tn_context_run(c->context, &why));
        const double after = now_ns();
        if (after - start >= (run ? TURN_NS : warm_enough_ns)) return after - before;
    }
}

static void withdraw(contender* c) {
    tn_context_release(c->context);
    c->context = NULL;
}

static bool npu_is_hopeless(const row* r) {
    const contender* host = &r->contenders[HOST];
    const contender* npu = &r->contenders[NPU];
    const double npu_ns = take_turn(npu);
    const double limit_ns = HOPELESS * fmax(take_turn(host), take_turn(host));
    // Page faults or a disturbance can make one run look hopeless.
    return npu_ns > limit_ns &&
           (npu_ns > SET_NS / MEASUREMENTS + limit_ns || take_turn(npu) > limit_ns);
}

/// Each round starts with another contender.
static void play_rounds(row* r) {
    // A context's first run pays for its page faults.
    for (int i = 0; i < CONTENDERS; i++) {
        if (r->contenders[i].context) check(tn_context_run(r->contenders[i].context, &why));
    }
    const double start = now_ns();
    for (int round = 0; round < MOST_ROUNDS; round++, r->rounds++) {
        if (round >= FEWEST_ROUNDS && now_ns() - start > ROUNDS_NS) return;
        for (int turn = 0; turn < CONTENDERS; turn++) {
            contender* c = &r->contenders[(r->rounds + (size_t)turn) % CONTENDERS];
            c->ns[r->rounds] = c->context ? take_turn(c) : INFINITY;
        }
    }
}

/// Each measurement has fresh contenders, since where a context's memory lies changes its speed.
static void play_set(row* r, subject* s, const pairing* pair, int latency_us) {
    contender* measured = &r->contenders[MEASURED];
    const size_t last = r->measurements + MEASUREMENTS;
    const double start = now_ns();
    do {
        const size_t first = r->rounds;
        enter(&r->contenders[HOST], s, pair->host, 0, latency_us);
        enter(&r->contenders[AUTOMATIC], s, NULL, 0, latency_us);
        if (!s->npu_is_hopeless) enter(&r->contenders[NPU], s, "npu", 0, latency_us);
        if (!s->npu_is_hopeless && first == 0) s->npu_is_hopeless = npu_is_hopeless(r);
        if (s->npu_is_hopeless) withdraw(&r->contenders[NPU]);
        enter(measured, s, NULL, TN_COMPILE_MEASURE, latency_us);
        play_rounds(r);
        r->estimates[r->measurements++] =
            measured->plan->estimated_ns / median(measured->ns + first, r->rounds - first);
    } while (r->measurements < last && now_ns() - start < SET_NS);
}

static double paired_ratio(const row* r, int over, int under) {
    double ratios[MOST_TURNS];
    for (size_t i = 0; i < r->rounds; i++)
        ratios[i] = r->contenders[over].ns[i] / r->contenders[under].ns[i];
    return median(ratios, r->rounds);
}

static double slowdown(const row* r, int index) {
    return fmax(paired_ratio(r, index, HOST), paired_ratio(r, index, NPU));
}

static bool misses(const row* r) {
    return fmax(slowdown(r, AUTOMATIC), slowdown(r, MEASURED)) > MOST_SLOWDOWN ||
           fabs(median(r->estimates, r->measurements) - 1) > MOST_ERROR;
}

static double milliseconds(const row* r, int index) {
    return r->contenders[index].context ? median(r->contenders[index].ns, r->rounds) / 1e6 : NAN;
}

static uint32_t nodes_on_npu(const contender* c) {
    const tn_plan* plan = c->plan;
    uint32_t count = 0;
    for (uint32_t i = 0; i < plan->node_count; i++)
        count += strcmp(plan->nodes[i]->backend, "npu") == 0;
    return count;
}

static void report(const row* r, const char* name, int latency_us, extremes* worst) {
    const double automatic = slowdown(r, AUTOMATIC);
    const double measured = slowdown(r, MEASURED);
    const double estimate = median(r->estimates, r->measurements);
    const bool missed = misses(r);
    const tn_plan* plan = r->contenders[MEASURED].plan;
    printf("%-34s %7d %9.3f %9.3f %6.2f %8.2f %8.2f %4u %4u %5u%s\n", name, latency_us,
           milliseconds(r, HOST), milliseconds(r, NPU), automatic, measured, estimate,
           nodes_on_npu(&r->contenders[AUTOMATIC]), nodes_on_npu(&r->contenders[MEASURED]),
           plan->node_count, missed ? "  missed" : "");
    fflush(stdout);
    worst->automatic = fmax(worst->automatic, automatic);
    worst->measured = fmax(worst->measured, measured);
    worst->lowest_estimate = fmin(worst->lowest_estimate, estimate);
    worst->highest_estimate = fmax(worst->highest_estimate, estimate);
    worst->rows++;
    worst->split_rows += nodes_on_npu(&r->contenders[MEASURED]) && plan->partition_count > 1;
    worst->misses += missed;
}

/// The rows that a model gets. Latency means nothing to one of which the NPU takes no node.
static size_t count_rows(const subject* s, const pairing* pair) {
    contender probe = {0};
    enter(&probe, s, pair->host, 0, 0);
    const bool too_slow = probe.plan->estimated_ns > LONGEST_RUN_NS;
    enter(&probe, s, "npu", 0, 0);
    const bool uses_npu = nodes_on_npu(&probe) > 0;
    withdraw(&probe);
    if (too_slow) return 0;
    return uses_npu ? TN_COUNT(latencies_us) : 1;
}

static void compare(subject* s, const pairing* pair, extremes* worst) {
    const size_t rows = count_rows(s, pair);
    if (rows == 0) printf("%-34s left out: too slow on %s\n", s->name, pair->host);
    for (size_t i = 0; i < rows; i++) {
        row r = {0};
        for (int set = 0; set == 0 || (set < MOST_SETS && misses(&r)); set++)
            play_set(&r, s, pair, latencies_us[i]);
        report(&r, s->name, latencies_us[i], worst);
        for (int c = 0; c < CONTENDERS; c++) withdraw(&r.contenders[c]);
    }
}

static tn_runtime* open_runtime(const pairing* pair) {
    const tn_runtime_options options = {sizeof options, TN_RUNTIME_NO_DISCOVERY};
    const char* const ids[] = {"onnx", "tflite", "ref", pair->host};
    tn_runtime* runtime = NULL;
    check(tn_runtime_create(&options, &runtime, &why));
    for (size_t i = 0; i < TN_COUNT(ids) - (strcmp(pair->host, "ref") == 0); i++) {
        char path[PATH_SIZE];
        snprintf(path, sizeof path, PLUGINS "/libtenon-%s.so", ids[i]);
        check(tn_runtime_load_plugin(runtime, path, NULL, &why));
    }
    check(tn_runtime_load_plugin(runtime, pair->chip, NULL, &why));
    return runtime;
}

static extremes compare_all(const char* corpus, const pairing* pair, const char* word) {
    char pattern[PATH_SIZE];
    snprintf(pattern, sizeof pattern, "%s/models/*%s*", corpus, word);
    glob_t paths;
    if (glob(pattern, 0, NULL, &paths) != 0)
        check(tn_fail(&why, TN_NOT_FOUND, "no model matches %s", pattern));
    tn_runtime* runtime = open_runtime(pair);
    extremes worst = {.lowest_estimate = INFINITY};
    printf("%-34s %7s %9s %9s %6s %8s %8s %9s %5s\n", "model", "latency", "host ms", "npu ms",
           "auto", "measured", "estimate", "on npu", "nodes");
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        subject s = {strrchr(paths.gl_pathv[i], '/') + 1};
        check(tn_model_load(runtime, paths.gl_pathv[i], NULL, &s.model, &why));
        read_inputs(&s, corpus);
        compare(&s, pair, &worst);
        for (uint32_t input = 0; input < s.input_count; input++) free((void*)s.inputs[input].data);
        tn_model_release(s.model);
    }
    tn_runtime_release(runtime);
    globfree(&paths);
    return worst;
}

int main(int argc, char** argv) {
    if (argc > 1 && strcmp(argv[1], "--busy") == 0) {
        if (!use_own_clock()) check(tn_fail(&why, TN_IO_ERROR, "cannot keep to one processor"));
        argc--;
        argv++;
    }
    const pairing* pair = NULL;
    for (size_t i = 0; i < TN_COUNT(pairings) && (argc == 3 || argc == 4); i++) {
        if (strcmp(argv[2], pairings[i].name) == 0) pair = &pairings[i];
    }
    if (!pair) {
        fputs("usage: bench_placement [--busy] CORPUS example|paced|ref [PART_OF_A_NAME]\n",
              stderr);
        return 2;
    }
    const extremes worst = compare_all(argv[1], pair, argc == 4 ? argv[3] : "");
    printf("worst: auto %.2f, measured %.2f, estimate %.2f to %.2f; ", worst.automatic,
           worst.measured, worst.lowest_estimate, worst.highest_estimate);
    printf("of %d rows, %d split and %d missed\n", worst.rows, worst.split_rows, worst.misses);
    return worst.misses ? EXIT_FAILURE : EXIT_SUCCESS;
}
