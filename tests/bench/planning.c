/// Times the compilation of large graphs of several shapes: `bench_planning [PLUGIN.so [SHAPE]]`.
/// With the example NPU as the plugin, each is also placed by cost.
#include <math.h>
#include <stdlib.h>
#include <tenon/tenon.h>
#include <time.h>

enum { CHANNELS = 8, SIDE = 8 };

typedef struct graph_source {
    tn_source source;
    const tn_tensor* (*build)(tn_builder* b, const tn_tensor* x, uint32_t nodes);
    uint32_t nodes;
} graph_source;

/// An addition, which the NPU takes, or an exponential, which it declines.
static const tn_tensor* varied(tn_builder* b, const tn_tensor* x, uint32_t index) {
    if (index % 5 == 4) return tn_build_unary(b, TN_UNARY_EXP, x);
    return tn_build_binary_scalar(b, TN_BINARY_ADD, x, index + 1);
}

static const tn_tensor* chain(tn_builder* b, const tn_tensor* x, uint32_t nodes) {
    for (uint32_t i = 0; i < nodes; i++) x = varied(b, x, i);
    return x;
}

/// Residual blocks of a pointwise convolution, an activation and an addition.
static const tn_tensor* residual(tn_builder* b, const tn_tensor* x, uint32_t nodes) {
    const tn_conv_desc conv = {sizeof conv, 1, {1, 1}, {1, 1}};
    for (uint32_t i = 0; i < nodes / 3; i++) {
        const float weights[CHANNELS * CHANNELS] = {(float)i};
        const int64_t dims[] = {CHANNELS, 1, 1, CHANNELS};
        const tn_tensor* inputs[] = {x, tn_build_constant(b, TN_F32, 4, dims, weights)};
        const tn_tensor* y = tn_build_op(b, TN_OP_CONV2D, &conv, 2, inputs);
        x = tn_build_binary(b, TN_BINARY_ADD, x, tn_build_unary(b, TN_UNARY_EXP, y));
    }
    return x;
}

static const tn_tensor** branch_out(tn_builder* b, const tn_tensor* x, uint32_t count) {
    const tn_tensor** branches = b->allocate(b, count * sizeof *branches);
    for (uint32_t i = 0; branches && i < count; i++)
        branches[i] = tn_build_binary_scalar(b, TN_BINARY_MUL, x, i + 2);
    return branches;
}

/// Branches of two nodes, all alive at once, into one concatenation.
static const tn_tensor* fan(tn_builder* b, const tn_tensor* x, uint32_t nodes) {
    const tn_tensor** branches = branch_out(b, x, nodes / 2);
    if (!branches) return x;
    for (uint32_t i = 0; i < nodes / 2; i++) branches[i] = varied(b, branches[i], i);
    return tn_build_concat(b, nodes / 2, branches, 3);
}

/// Branches, all alive at once, that are then summed one by one.
static const tn_tensor* comb(tn_builder* b, const tn_tensor* x, uint32_t nodes) {
    const tn_tensor** branches = branch_out(b, x, nodes / 2);
    for (uint32_t i = 0; branches && i < nodes / 2; i++)
        x = tn_build_binary(b, TN_BINARY_ADD, x, branches[i]);
    return x;
}

/// Tensors of many sizes that die in a scattered order, which fragments the arena.
static const tn_tensor* scattered(tn_builder* b, const tn_tensor* x, uint32_t nodes) {
    const uint32_t count = nodes / 3;
    const tn_tensor** parts = b->allocate(b, count * sizeof *parts);
    for (uint32_t i = 0; parts && i < count; i++)
        parts[i] = tn_build_narrow(b, x, 1, 0, 1 + i % (SIDE - 1));
    for (uint64_t i = 0; parts && i < count; i++) {
        const tn_tensor* peak = tn_build_reduce(b, TN_REDUCE_MAX, parts[i * 7919 % count], 2, true);
        x = tn_build_binary(b, TN_BINARY_ADD, x, peak);
    }
    return x;
}

/// A chain between transpositions that rewrites must sink and cancel.
static const tn_tensor* transposed(tn_builder* b, const tn_tensor* x, uint32_t nodes) {
    static const int32_t swap[] = {0, 3, 2, 1};
    for (uint32_t i = 0; i < nodes / 2; i++) x = varied(b, tn_build_transpose(b, x, 4, swap), i);
    return x;
}

static void emit(tn_source* source, tn_builder* b) {
    const graph_source* self = (const graph_source*)source;
    b->output(b, 0, self->build(b, b->input(b, 0), self->nodes));
}

/// Processor time, which other programs disturb less than they do the clock's.
static double seconds_now(void) {
    return (double)clock() / CLOCKS_PER_SEC;
}

static double time_compilation(tn_runtime* runtime, graph_source graph, const char* backends) {
    const tn_tensor input = tn_tensor_of(TN_F32, 4, (int64_t[]){1, SIDE, SIDE, CHANNELS});
    const tn_tensor* const declared[] = {&input};
    graph.source = (tn_source){sizeof graph.source, 1, 1, 0, declared, declared, .emit = emit};
    const tn_compile_options options = {sizeof options, .thread_count = 1, .backends = backends};
    tn_model* model = NULL;
    tn_compiled* compiled = NULL;
    tn_message why;
    const double start = seconds_now();
    if (tn_model_create(runtime, &graph.source, &model, &why) != TN_OK ||
        tn_compile(model, &options, &compiled, &why) != TN_OK) {
        fprintf(stderr, "%s\n", why.text);
        exit(EXIT_FAILURE);
    }
    const double seconds = seconds_now() - start;
    tn_compiled_release(compiled);
    tn_model_release(model);
    return seconds;
}

static void print_row(tn_runtime* runtime, const char* name, graph_source graph,
                      const char* backends) {
    double seconds[2];
    graph.nodes = 10000;
    for (size_t i = 0; i < TN_COUNT(seconds); i++, graph.nodes *= 10)
        seconds[i] = time_compilation(runtime, graph, backends);
    printf("%-11s %-10s %8.3f s %8.3f s %6.1f\n", name, backends ? backends : "by cost", seconds[0],
           seconds[1], seconds[1] / seconds[0]);
    fflush(stdout);
}

int main(int argc, char** argv) {
    static const struct {
        const char* name;
        const tn_tensor* (*build)(tn_builder* b, const tn_tensor* x, uint32_t nodes);
    } shapes[] = {{"chain", chain}, {"residual", residual},   {"fan", fan},
                  {"comb", comb},   {"scattered", scattered}, {"transposed", transposed}};
    tn_runtime* runtime = NULL;
    const char* id = NULL;
    tn_message why;
    if (tn_runtime_create(NULL, &runtime, &why) != TN_OK ||
        (argc > 1 && tn_runtime_load_plugin(runtime, argv[1], &id, &why) != TN_OK)) {
        fprintf(stderr, "%s\n", why.text);
        return EXIT_FAILURE;
    }
    printf("%-11s %-10s %10s %10s %6s\n", "graph", "placement", "10,000", "100,000", "ratio");
    for (size_t i = 0; i < TN_COUNT(shapes); i++) {
        if (argc > 2 && strcmp(argv[2], shapes[i].name) != 0) continue;
        const graph_source graph = {.build = shapes[i].build};
        print_row(runtime, shapes[i].name, graph, NULL);
        if (id) print_row(runtime, shapes[i].name, graph, id);
    }
    tn_runtime_release(runtime);
    return EXIT_SUCCESS;
}
