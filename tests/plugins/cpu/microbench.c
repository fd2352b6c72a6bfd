// Times each level's dense and 8-bit microkernels on data in cache, and a whole SGEMM of 1024 on
// one thread, against the rate of f32 multiplies in registers. The exit status is 1 if an SGEMM
// misses its target.
#include <math.h>
#include <time.h>

#include "dense_kernels.h"
#include "fixture.h"
#include "integer_kernels.h"

#define SGEMM_TARGET 0.8
enum { SIDE = 1024, CHANNELS = 64, ROWS = 24, DEPTH = 128, WIDTH = 280, PEAK_TURNS = 1 << 16 };

enum { TAPS = 9 };

static _Alignas(64) char packed[1 << 16];
static _Alignas(64) float left[SIDE * SIDE];
static _Alignas(64) float right[SIDE * SIDE];
static _Alignas(64) float result[SIDE * SIDE];

/// Does some work, and returns its number of floating-point operations.
typedef double work_function(const cpu_dense_kernels* kernels, const void* subject);

/// The thread's own time, so that other programs disturb it less.
static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/// The best GFLOP/s of several turns, each long enough to hide the clock's cost.
static double rate(work_function* work, const cpu_dense_kernels* kernels, const void* subject) {
    double best = 0;
    for (int turn = 0; turn < 20; turn++) {
        const double start = seconds();
        double operations = 0;
        while (operations < 2e7) operations += work(kernels, subject);
        best = fmax(best, operations / (seconds() - start) * 1e-9);
    }
    return best;
}

static cpu_sink plain_sink(size_t stride) {
    return (cpu_sink){result, stride, .min = -INFINITY, .max = INFINITY};
}

static double peak_work(const cpu_dense_kernels* kernels, const void* subject) {
    (void)subject;
    result[0] = kernels->multiply_in_registers(PEAK_TURNS);
    return 2.0 * PEAK_TURNS * CPU_PEAK_SUMS * kernels->lanes;
}

static double gemm_work(const cpu_dense_kernels* kernels, const void* subject) {
    const cpu_gemm_kernel* kernel = subject;
    const size_t width = (size_t)kernel->vectors * kernels->lanes;
    kernel->run(&(cpu_gemm_call){{ROWS, DEPTH, 1, left, DEPTH}, right, width, plain_sink(width)});
    return 2.0 * ROWS * DEPTH * (double)width;
}

static double gemv_work(const cpu_dense_kernels* kernels, const void* subject) {
    (void)kernels;
    cpu_gemv* const* gemv = subject;
    const cpu_sink sink = plain_sink(DEPTH);
    (*gemv)(left, DEPTH, right, DEPTH, DEPTH, &sink);
    return 2.0 * DEPTH * DEPTH;
}

static double depthwise_work(const cpu_dense_kernels* kernels, const void* subject) {
    const cpu_depthwise_kernel* kernel = subject;
    const size_t taps = kernel->kernel_width ? kernel->kernel_width : 3;
    const int64_t stride = kernel->stride ? kernel->stride : 1;
    const size_t channels = 2 * (size_t)kernels->lanes;
    kernel->run(&(cpu_depthwise_call){
        .input = left,
        .lines = taps,
        .line_step = WIDTH * stride * channels,
        .input_stride = channels,
        .input_width = WIDTH * stride,
        .output_width = WIDTH,
        .kernel_width = (int64_t)taps,
        .stride = stride,
        .dilation = 1,
        .pad = (int64_t)taps / 2,
        .channels = channels,
        .weights = right,
        .weights_step = taps * taps * kernels->lanes,
        .sink = plain_sink(channels),
    });
    return 2.0 * WIDTH * (double)(channels * taps * taps);
}

/// Both transforms, counted as the products of one input and output channel that they serve.
static double winograd_work(const cpu_dense_kernels* kernels, const void* subject) {
    (void)kernels;
    const cpu_winograd_kernel* kernel = subject;
    const void* table[36];
    for (size_t i = 0; i < TN_COUNT(table); i++) table[i] = left + i * CHANNELS;
    const cpu_winograd_planes planes = {result + SIDE, CHANNELS, CHANNELS, 1};
    const cpu_winograd_place place = {0, kernel->axes == 2 ? kernel->outputs : 1, kernel->outputs};
    const cpu_sink sink = plain_sink(CHANNELS);
    kernel->transform_input(table, &planes);
    kernel->transform_output(&planes, &place, kernel->outputs, CHANNELS, &sink, NULL);
    return 2.0 * CHANNELS * pow(kernel->outputs * kernel->taps, kernel->axes);
}

static double integer_gemm_work(const cpu_dense_kernels* kernels, const void* subject) {
    (void)kernels;
    const cpu_integer_kernels* integer = subject;
    integer->gemm(&(cpu_integer_gemm_call){.rows = ROWS,
                                           .depth = DEPTH,
                                           .columns = integer->columns,
                                           .a = left,
                                           .a_stride = DEPTH,
                                           .panel = packed,
                                           .y = (uint8_t*)result,
                                           .y_stride = integer->columns});
    return 2.0 * ROWS * DEPTH * (double)integer->columns;
}

static double integer_depthwise_work(const cpu_dense_kernels* kernels, const void* subject) {
    (void)kernels;
    const cpu_integer_kernels* integer = subject;
    const int16_t* taps[TAPS + 1];
    for (size_t tap = 0; tap <= TAPS; tap++) {
        taps[tap] = (const int16_t*)left + (tap / 3 % 3 * (WIDTH + 2) + tap % 3) * integer->columns;
    }
    integer->depthwise(&(cpu_integer_depthwise_call){.pixels = WIDTH,
                                                     .channels = integer->columns,
                                                     .tap_pairs = TN_COUNT(taps) / 2,
                                                     .taps = taps,
                                                     .x_step = integer->columns,
                                                     .blocks = packed,
                                                     .y = (uint8_t*)result,
                                                     .y_stride = integer->columns});
    return 2.0 * WIDTH * TAPS * (double)integer->columns;
}

/// With seed 1, b arrives with each run, and packing it is part of the time.
static void build_sgemm(tn_builder* builder, const fixture* self) {
    const tn_tensor* a = builder->input(builder, 0);
    const tn_tensor* b = self->seed ? a : tn_build_constant(builder, TN_F32, 2, a->dims, right);
    builder->output(builder, 0, tn_build_matmul(builder, a, b, false));
}

static double sgemm_work(const cpu_dense_kernels* kernels, const void* subject) {
    (void)kernels;
    fixture_compute((fixture*)subject, left);
    return 2.0 * SIDE * SIDE * SIDE;
}

/// Prints a row, and returns its share of the peak, which is measured again beside it.
static double report(const char* name, work_function* work, const cpu_dense_kernels* kernels,
                     const void* subject) {
    const double before = rate(peak_work, kernels, NULL);
    const double measured = rate(work, kernels, subject);
    const double peak = fmax(before, rate(peak_work, kernels, NULL));
    printf("%-36s%8.1f%8.1f%8.0f%%\n", name, measured, peak, 100 * measured / peak);
    return measured / peak;
}

static void report_integers(const cpu_level* level) {
    static const char* const scalings[] = {"i32", "float", "fixed", "rectified"};
    const cpu_integer_kernels* integer = level->integer;
    printf("%-36s%8s%8s%9s\n", level->name, "GOP/s", "peak", "of peak");
    for (size_t scaling = 0; scaling < TN_COUNT(scalings); scaling++) {
        cpu_filters filters = {.weights = (const uint8_t*)right,
                               .count = integer->columns,
                               .repeats = 1,
                               .depth = DEPTH,
                               .column_stride = DEPTH,
                               .depth_stride = 1,
                               .scaling = (cpu_scaling)scaling,
                               .widened = true};
        char name[64];
        snprintf(name, sizeof name, "%s, %s", integer->gemm_name, scalings[scaling]);
        integer->pack_panel(&filters, packed);
        report(name, integer_gemm_work, level->dense, integer);
        if (scaling == CPU_SCALING_NONE) continue;
        filters.depth = TAPS;
        snprintf(name, sizeof name, "%s, %s", integer->depthwise_name, scalings[scaling]);
        integer->pack_depthwise(&filters, packed);
        report(name, integer_depthwise_work, level->dense, integer);
    }
}

static void report_kernels(const cpu_level* level) {
    const cpu_dense_kernels* kernels = level->dense;
    printf("%-36s%8s%8s%9s\n", level->name, "GFLOP/s", "peak", "of peak");
    for (const cpu_gemm_kernel* each = kernels->gemm; each->name; each++) {
        report(each->name, gemm_work, kernels, each);
    }
    if (!kernels->half) {
        report("f32_gemv", gemv_work, kernels, &kernels->gemv);
        report("f32_gemv_transposed", gemv_work, kernels, &kernels->gemv_transposed);
    }
    for (const cpu_depthwise_kernel* each = kernels->depthwise; each->name; each++) {
        report(each->name, depthwise_work, kernels, each);
    }
    for (const cpu_winograd_kernel* each = kernels->winograd; each->name; each++) {
        report(each->name, winograd_work, kernels, each);
    }
}

static bool report_level(const cpu_level* level) {
    const cpu_dense_kernels* kernels = level->dense;
    if (level->half && level->half->is_available()) report_kernels(level->half);
    report_kernels(level);
    char text[64];
    snprintf(text, sizeof text, BACKEND ".isa=%s", level->name);
    const char* option = text;
    bool reached = true;
    for (uint64_t seed = 0; seed < 2; seed++) {
        fixture graph = {.build = build_sgemm, .inputs = {F32(SIDE, SIDE)}, .seed = seed};
        graph.options = (tn_compile_options){
            .backends = BACKEND, .thread_count = 1, .options = &option, .option_count = 1};
        const char* name = seed ? "SGEMM 1024, packing included" : "SGEMM 1024, constant weights";
        reached &= report(name, sgemm_work, kernels, &graph) >= SGEMM_TARGET;
        fixture_close(&graph);
    }
    return reached;
}

int main(void) {
    uint64_t state = 1;
    fill_randomly(&state, left, TN_COUNT(left));
    fill_randomly(&state, right, TN_COUNT(right));
    bool reached = true;
    for (const cpu_level* level = cpu_levels; level < cpu_levels + cpu_level_count; level++) {
        if (level->is_available()) {
            if (level == cpu_levels || level->dense != level[-1].dense)
                reached &= report_level(level);
            report_integers(level);
        } else {
            printf("%s is skipped: it needs %s\n", level->name, level->instructions);
        }
    }
    return reached ? 0 : 1;
}
