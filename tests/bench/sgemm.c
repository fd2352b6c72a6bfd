/// Times a square f32 matrix product on a backend, in turn with CLBlast's on the first OpenCL
/// device: `bench_sgemm [--alone] [SIZE [BACKEND [ID.KEY=VALUE]...]]`. `--alone` leaves CLBlast
/// out.
///
/// Tenon's time is that of a whole run, from the host's two matrices to the host's result, packing
/// included. CLBlast's matrices are on the device already, and stay there, so Tenon's time is also
/// given without the copies to and from the caller's memory.
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <tenon/tenon.h>
#include <time.h>

enum { ROUNDS = 5, RUNS_IN_A_ROUND = 5, CHECKED_RESULTS = 1000, MOST_SIZE = 16384 };

typedef struct problem {
    size_t size;
    float* a;
    float* b;
} problem;

static _Noreturn void die(const char* text) {
    fprintf(stderr, "bench_sgemm: %s\n", text);
    exit(EXIT_FAILURE);
}

static size_t bytes_of(size_t size) {
    return size * size * sizeof(float);
}

/// On a page boundary, so that any device that shares the host's memory can use it in place.
static float* new_matrix(size_t size) {
    float* matrix = aligned_alloc(4096, (bytes_of(size) + 4095) / 4096 * 4096);
    if (!matrix) die("out of memory");
    for (size_t i = 0; i < size * size; i++) matrix[i] = (float)(2 * drand48() - 1);
    return matrix;
}

/// Compares a sample of results with sums in double. Terms are below 1, and errors a random walk.
static void check(const problem* p, const float* c, const char* failure) {
    for (int i = 0; i < CHECKED_RESULTS; i++) {
        const size_t row = (size_t)lrand48() % p->size;
        const size_t column = (size_t)lrand48() % p->size;
        double sum = 0;
        for (size_t k = 0; k < p->size; k++) {
            sum += (double)p->a[row * p->size + k] * p->b[k * p->size + column];
        }
        if (!(fabs(c[row * p->size + column] - sum) <= 4 * FLT_EPSILON * (double)p->size)) {
            die(failure);
        }
    }
}

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void emit(tn_source* source, tn_builder* b) {
    (void)source;
    b->output(b, 0, tn_build_matmul(b, b->input(b, 0), b->input(b, 1), false));
}

typedef struct ours {
    tn_tensor matrix;
    const tn_tensor* declared[2];
    tn_source source;
    tn_runtime* runtime;
    tn_model* model;
    tn_compiled* compiled;
    tn_context* context;
    const tn_plan* plan;
    double copy_seconds;  ///< In the last run.
} ours;

static void note_step(void* user, const tn_profile_event* event) {
    ours* side = user;
    if (side->plan->steps[event->step]->kind != TN_STEP_COPY) return;
    side->copy_seconds += 1e-9 * (double)(event->end_ns - event->start_ns);
}

static tn_status open_ours(ours* side, const problem* p, const tn_compile_options* options,
                           float* c, tn_message* why) {
    side->matrix = tn_tensor_of(TN_F32, 2, (int64_t[]){(int64_t)p->size, (int64_t)p->size});
    side->declared[0] = side->declared[1] = &side->matrix;
    side->source =
        (tn_source){sizeof side->source, 2, 1, 0, side->declared, side->declared, .emit = emit};
    TN_TRY(tn_runtime_create(NULL, &side->runtime, why));
    TN_TRY(tn_model_create(side->runtime, &side->source, &side->model, why));
    TN_TRY(tn_compile(side->model, options, &side->compiled, why));
    TN_TRY(tn_context_create(side->compiled, &side->context, why));
    for (uint32_t i = 0; i < 2; i++) {
        tn_tensor value = side->matrix;
        value.data = i == 0 ? p->a : p->b;
        TN_TRY(tn_context_set_input(side->context, i, &value, why));
    }
    TN_TRY(tn_context_plan(side->context, &side->plan, why));
    tn_context_observe(side->context, &(tn_observer){sizeof(tn_observer), side, note_step}, NULL);
    return tn_context_set_output(side->context, 0, c, bytes_of(p->size), why);
}

static double time_ours(ours* side) {
    tn_message why;
    side->copy_seconds = 0;
    const double start = seconds_now();
    if (tn_context_run(side->context, &why) != TN_OK) die(why.text);
    return seconds_now() - start;
}

static void close_ours(const ours* side) {
    tn_context_release(side->context);
    tn_compiled_release(side->compiled);
    tn_model_release(side->model);
    tn_runtime_release(side->runtime);
}

typedef struct peer {
    size_t size;
    char device[128];
    cl_context context;
    cl_command_queue queue;
    cl_mem matrices[3];
} peer;

static void open_peer(peer* side, const problem* p, float* c) {
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) != CL_SUCCESS) {
        die("CLBlast has no OpenCL device; pass --alone to do without it");
    }
    side->size = p->size;
    clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof side->device - 1, side->device, NULL);
    side->context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    side->queue = clCreateCommandQueue(side->context, device, 0, NULL);
    float* const matrices[] = {p->a, p->b, c};
    for (size_t i = 0; i < TN_COUNT(matrices); i++) {
        side->matrices[i] = clCreateBuffer(side->context, CL_MEM_COPY_HOST_PTR, bytes_of(p->size),
                                           matrices[i], NULL);
    }
}

static double time_peer(peer* side) {
    const size_t n = side->size;
    const double start = seconds_now();
    const CLBlastStatusCode status =
        CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, n, n, n, 1,
                     side->matrices[0], 0, n, side->matrices[1], 0, n, 0, side->matrices[2], 0, n,
                     &side->queue, NULL);
    if (status != CLBlastSuccess || clFinish(side->queue) != CL_SUCCESS) die("CLBlast failed");
    return seconds_now() - start;
}

static void close_peer(const peer* side, float* out_c) {
    clEnqueueReadBuffer(side->queue, side->matrices[2], CL_TRUE, 0, bytes_of(side->size), out_c, 0,
                        NULL, NULL);
    for (size_t i = 0; i < TN_COUNT(side->matrices); i++) clReleaseMemObject(side->matrices[i]);
    clReleaseCommandQueue(side->queue);
    clReleaseContext(side->context);
}

static int compare_times(const void* a, const void* b) {
    return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

/// Prints and returns the median.
static double report(const char* name, size_t size, double* times, size_t count) {
    qsort(times, count, sizeof *times, compare_times);
    const double median = times[count / 2];
    printf("%-8s %10.2f ms %8.1f GFLOP/s\n", name, 1e3 * median,
           2e-9 * pow((double)size, 3) / median);
    return median;
}

static void race(const problem* p, const tn_compile_options* options, bool has_peer) {
    float* results[] = {new_matrix(p->size), new_matrix(p->size)};
    ours tenon = {0};
    peer clblast = {0};
    tn_message why;
    if (open_ours(&tenon, p, options, results[0], &why) != TN_OK) die(why.text);
    if (has_peer) open_peer(&clblast, p, results[1]);

    // The first round compiles, and is not counted.
    double own_times[(ROUNDS + 1) * RUNS_IN_A_ROUND];
    double resident_times[TN_COUNT(own_times)];
    double peer_times[ROUNDS + 1];
    for (int round = 0; round <= ROUNDS; round++) {
        for (int i = 0; i < RUNS_IN_A_ROUND; i++) {
            const int run = round * RUNS_IN_A_ROUND + i;
            own_times[run] = time_ours(&tenon);
            resident_times[run] = own_times[run] - tenon.copy_seconds;
        }
        if (has_peer) peer_times[round] = time_peer(&clblast);
    }
    close_ours(&tenon);
    check(p, results[0], "Tenon's result is wrong");
    const double own =
        report(options->backends, p->size, own_times + RUNS_IN_A_ROUND, ROUNDS * RUNS_IN_A_ROUND);
    const double resident =
        report("no copy", p->size, resident_times + RUNS_IN_A_ROUND, ROUNDS * RUNS_IN_A_ROUND);
    if (has_peer) {
        close_peer(&clblast, results[1]);
        check(p, results[1], "CLBlast's result is wrong");
        const double other = report("CLBlast", p->size, peer_times + 1, ROUNDS);
        printf("%s is %.1f times as fast as CLBlast on %s; without the copies, %.1f\n",
               options->backends, other / own, clblast.device, other / resident);
    }
    free(results[0]);
    free(results[1]);
}

int main(int argc, char** argv) {
    const bool is_alone = argc > 1 && strcmp(argv[1], "--alone") == 0;
    char** words = argv + 1 + is_alone;
    const int count = argc - 1 - is_alone;
    char* end = "";
    const long size = count > 0 ? strtol(words[0], &end, 10) : 1024;
    if (*end || size < 1 || size > MOST_SIZE) {
        die("usage: bench_sgemm [--alone] [SIZE [BACKEND [ID.KEY=VALUE]...]], with SIZE up to "
            "16384");
    }
    const tn_compile_options options = {
        sizeof options,
        TN_COMPILE_STRICT,
        .backends = count > 1 ? words[1] : "cl",
        .options = count > 2 ? (const char* const*)words + 2 : NULL,
        .option_count = count > 2 ? (uint32_t)count - 2 : 0,
    };
    const problem p = {(size_t)size, new_matrix((size_t)size), new_matrix((size_t)size)};
    race(&p, &options, !is_alone);
    free(p.a);
    free(p.b);
    return EXIT_SUCCESS;
}
