/// What isolation costs: bench_isolation MODEL BACKEND [THREADS]
///
/// One process has the model both ways, and they take turns, so that whatever disturbs one disturbs
/// the other. The model's inputs must have fixed shapes.
#include <stdlib.h>
#include <tenon/tenon.h>
#include <time.h>
#include <unistd.h>

enum { TURNS = 40, RUNS_PER_TURN = 10, RUNS = TURNS * RUNS_PER_TURN };

typedef struct contender {
    tn_context* context;
    uint32_t output_count;
    double load_ms;
    double run_ms[RUNS];
} contender;

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void check(tn_status status, const tn_message* why) {
    if (status == TN_OK) return;
    fprintf(stderr, "bench_isolation: %s\n", why->text);
    exit(EXIT_FAILURE);
}

/// Small bytes, which are ordinary numbers in every type but a float's exponent.
static const void* input_data(const tn_tensor* input) {
    static uint8_t bytes[1 << 24];
    if (tn_tensor_bytes(input) > sizeof bytes) check(TN_INVALID, &(tn_message){"a huge input"});
    for (size_t i = 0; i < tn_tensor_bytes(input); i++) bytes[i] = (uint8_t)(56 + i * 7 % 8);
    return bytes;
}

static void prepare(contender* self, uint32_t flags, const char* path,
                    const tn_compile_options* options) {
    const double start = now_ms();
    tn_message why;
    tn_runtime* runtime = NULL;
    tn_model* model = NULL;
    tn_compiled* compiled = NULL;
    check(tn_runtime_create(TN_DESC(tn_runtime_options, .flags = flags), &runtime, &why), &why);
    check(tn_model_load(runtime, path, NULL, &model, &why), &why);
    check(tn_compile(model, options, &compiled, &why), &why);
    check(tn_context_create(compiled, &self->context, &why), &why);
    const tn_model_info* info = tn_model_describe(model);
    self->output_count = info->output_count;
    for (uint32_t i = 0; i < info->input_count; i++) {
        tn_tensor input = *info->inputs[i];
        input.data = input_data(&input);
        check(tn_context_set_input(self->context, i, &input, &why), &why);
    }
    check(tn_context_run(self->context, &why), &why);
    self->load_ms = now_ms() - start;
    tn_compiled_release(compiled);
    tn_model_release(model);
    tn_runtime_release(runtime);
}

static void take_turn(contender* self, int turn) {
    // The other's threads stop spinning, and an untimed run brings this one's weights back.
    usleep(2000);
    tn_message why;
    check(tn_context_run(self->context, &why), &why);
    for (int run = 0; run < RUNS_PER_TURN; run++) {
        const double start = now_ms();
        check(tn_context_run(self->context, &why), &why);
        self->run_ms[turn * RUNS_PER_TURN + run] = now_ms() - start;
    }
}

static int ascending(const void* left, const void* right) {
    return (*(const double*)left > *(const double*)right) -
           (*(const double*)left < *(const double*)right);
}

static bool agree(const contender* a, const contender* b) {
    for (uint32_t i = 0; i < a->output_count; i++) {
        const tn_tensor* y = tn_context_output(a->context, i);
        if (memcmp(y->data, tn_context_output(b->context, i)->data, tn_tensor_bytes(y)) != 0) {
            return false;
        }
    }
    return true;
}

int main(int argc, char** argv) {
    if (argc < 3 || argc > 4) {
        fputs("Usage: bench_isolation MODEL BACKEND [THREADS]\n", stderr);
        return 2;
    }
    const tn_compile_options options = {
        sizeof options, TN_COMPILE_STRICT, .backends = argv[2],
        .thread_count = argc > 3 ? (uint32_t)strtoul(argv[3], NULL, 10) : 0};
    static contender both[2];
    prepare(&both[0], 0, argv[1], &options);
    prepare(&both[1], TN_RUNTIME_ISOLATE, argv[1], &options);
    for (int turn = 0; turn < 2 * TURNS; turn++) take_turn(&both[turn % 2], turn / 2);
    if (!agree(&both[0], &both[1])) check(TN_INVALID, &(tn_message){"the outputs differ"});
    puts("            median ms    min ms  load and first run ms");
    for (int i = 0; i < 2; i++) {
        qsort(both[i].run_ms, RUNS, sizeof(double), ascending);
        printf("%-10s %10.3f %9.3f %22.1f\n", i ? "isolated" : "in process",
               both[i].run_ms[RUNS / 2], both[i].run_ms[0], both[i].load_ms);
        tn_context_release(both[i].context);
    }
    printf("%-10s %10.3f %9.3f\n", "ratio", both[1].run_ms[RUNS / 2] / both[0].run_ms[RUNS / 2],
           both[1].run_ms[0] / both[0].run_ms[0]);
    return EXIT_SUCCESS;
}
