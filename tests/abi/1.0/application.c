/// An application written against ABI 1.0, which calls every function of libtenon.
/// Usage: application PLUGIN.so MODEL CACHE. It prints results, and logs to standard error.
#include <stdlib.h>
#include <tenon/plugin.h>
#include <tenon/tenon.h>

static tn_message why;

static void check(tn_status status) {
    if (status == TN_OK) return;
    fprintf(stderr, "failed with %d: %s\n", status, why.text);
    exit(1);
}

static void log_line(void* user, tn_log_level level, const char* text) {
    fprintf(user, "%s: %s\n", level == TN_LOG_DETAIL ? "called" : "notice", text);
}

static void* allocate(tn_allocator* allocator, size_t bytes, size_t alignment) {
    (void)allocator;
    return aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
}

static void release(tn_allocator* allocator, void* memory) {
    (void)allocator;
    free(memory);
}

static tn_allocator heap = {sizeof heap, allocate, release};

typedef struct bytes {
    tn_writer writer;
    size_t size;
    char data[4096];
} bytes;

static tn_status keep(tn_writer* writer, const void* data, size_t size, tn_message* message) {
    bytes* kept = (bytes*)writer;
    if (size > sizeof kept->data - kept->size) return tn_fail(message, TN_IO_ERROR, "no room");
    memcpy(kept->data + kept->size, data, size);
    kept->size += size;
    return TN_OK;
}

static void count_timed(void* user, const tn_profile_event* event) {
    *(int*)user += event->device_end_ns > event->device_start_ns;
}

static tn_context* open_context(tn_model* model, const tn_compile_options* options) {
    tn_compiled* compiled = NULL;
    tn_context* context = NULL;
    check(tn_compile(model, options, &compiled, &why));
    check(tn_context_create(compiled, &context, &why));
    tn_tensor input = *tn_model_describe(model)->inputs[0];
    static const float tens[] = {10, 20, 30, 40};
    input.data = tens;
    check(tn_context_set_input(context, 0, &input, &why));
    if (options->tuning_size) {
        bytes tuning = {{sizeof(tn_writer), keep}};
        tn_compile_statistics statistics = {sizeof statistics};
        check(tn_compiled_save_tuning(compiled, "frozen", &tuning.writer, &why));
        tn_compiled_statistics(compiled, &statistics);
        printf("%s, %d packed\n", tuning.data, (int)statistics.packs);
    }
    tn_compiled_release(compiled);
    tn_model_release(model);
    return context;
}

static void run(const char* label, tn_context* context) {
    check(tn_context_run(context, &why));
    const tn_tensor* output = tn_context_output(context, 0);
    const float* y = output->data;
    tn_tensor_text text;
    printf("%s: %s %g %g %g %g\n", label, tn_tensor_describe(output, &text), y[0], y[1], y[2],
           y[3]);
}

/// Prints the plan's computing step, and loads it again from each of the two ways to write it.
static void replay(tn_runtime* runtime, tn_context* context) {
    const tn_plan* plan = NULL;
    check(tn_context_plan(context, &plan, &why));
    const tn_plan_node* node = plan->nodes[0];
    const tn_plan_step* step = plan->steps[node->step];
    printf("%s is a %s on %s, in %s with %u nodes\n", node->node->name, tn_op_name(node->node->op),
           node->backend, step->name, step->graph->node_count);
    static bytes graphs[2] = {{{sizeof(tn_writer), keep}}, {{sizeof(tn_writer), keep}}};
    check(tn_context_serialise_step(context, node->step, &graphs[0].writer, &why));
    check(tn_graph_serialise(runtime, step->graph, &graphs[1].writer, &why));
    for (int i = 0; i < 2; i++) {
        const char* const import[] = {"frozen.import=1"};
        const tn_compile_options options = {sizeof options, .backends = "frozen", .options = import,
                                            .option_count = i};
        tn_model* model = NULL;
        check(tn_model_load_memory(runtime, graphs[i].data, graphs[i].size, NULL, &model, &why));
        tn_context* again = open_context(model, &options);
        run("again", again);
        tn_context_release(again);
    }
}

static void run_file(tn_runtime* runtime, const char* path, const char* cache) {
    tn_threads* threads = NULL;
    tn_model* model = NULL;
    check(tn_threads_create(&heap, 2, &threads, &why));
    check(tn_model_load(runtime, path, NULL, &model, &why));
    const tn_compile_options options = {
        sizeof options,           TN_COMPILE_STRICT,      .backends = "frozen", .threads = threads,
        .cache_directory = cache, .tuning_data = "tuned", .tuning_size = 5};
    tn_context* context = open_context(model, &options);
    int timed = 0;
    float own[4];
    check(tn_context_observe(context, &(tn_observer){sizeof(tn_observer), &timed, count_timed},
                             &why));
    check(tn_context_set_output(context, 0, own, sizeof own, &why));
    run("file", context);
    printf("own buffer: %g, %s\n", own[3], timed ? "timed" : "not timed");
    replay(runtime, context);
    tn_context_release(context);
    tn_threads_release(threads);
}

/// A running total of x, less 1: the last addition is one that the plugin takes.
static void emit_total(tn_source* source, tn_builder* builder) {
    (void)source;
    const tn_tensor* x = builder->input(builder, 0);
    const tn_tensor* zeros = tn_build_constant(builder, TN_F32, 1, x->dims, (float[4]){0});
    const tn_tensor* ones =
        tn_build_constant(builder, TN_F32, 1, x->dims, (float[]){-1, -1, -1, -1});
    const tn_tensor* total = builder->state(builder, "total", zeros);
    builder->origin(builder, "sum");
    const tn_tensor* next = tn_build_binary(builder, TN_BINARY_ADD, total, x);
    builder->update_state(builder, total, next);
    builder->origin(builder, "less");
    builder->output(builder, 0, tn_build_binary(builder, TN_BINARY_ADD, next, ones));
}

static void run_built(tn_runtime* runtime) {
    static const tn_tensor four = {sizeof four, TN_F32, 1, .dims = {4}};
    static const tn_tensor* const operands[] = {&four};
    static tn_source source = {sizeof source, 1, 1, 0, operands, operands, NULL, emit_total};
    const tn_pin pin = {sizeof pin, 0, "less", "frozen"};
    const tn_compile_options options = {sizeof options, .pin_count = 1,
                                        .pins = &(const tn_pin*){&pin}};
    tn_model* model = NULL;
    check(tn_model_create(runtime, &source, &model, &why));
    tn_context* context = open_context(model, &options);
    run("once", context);
    run("twice", context);
    tn_context_cancel(context);
    printf("cancelled: %s\n", tn_context_run(context, NULL) == TN_CANCELLED ? "yes" : "no");
    tn_context_reset(context);
    run("reset", context);
    tn_context_release(context);
}

static tn_status decline(tn_device* device, const tn_node* node, tn_message* message) {
    (void)device;
    return tn_decline(message, "no %s", node->op_name);
}

static tn_status create_nothing(tn_device* device, const tn_node* node, tn_workload** out_workload,
                                tn_message* message) {
    (void)out_workload;
    return decline(device, node, message);
}

int main(int argc, char** argv) {
    if (argc != 4) return 2;
    static const tn_plugin idle = {TN_PLUGIN_HEADER, .id = "idle", .supports = decline,
                                   .create_workload = create_nothing};
    const tn_runtime_options options = {sizeof options, .allocator = &heap, .log = log_line,
                                        .log_user = stderr};
    tn_runtime* runtime = NULL;
    const char* id = NULL;
    tn_device_info device = {sizeof device};
    check(tn_runtime_create(&options, &runtime, &why));
    check(tn_runtime_register_plugin(runtime, &idle, &why));
    check(tn_runtime_load_plugin(runtime, argv[1], &id, &why));
    check(tn_runtime_device(runtime, id, 0, &device, &why));
    for (uint32_t i = 0; tn_runtime_plugin(runtime, i); i++) {
        const tn_plugin_info* plugin = tn_runtime_plugin(runtime, i);
        if (plugin->is_backend && plugin->is_reader) printf("%s has %s\n", plugin->id, device.name);
    }
    run_file(runtime, argv[2], argv[3]);
    run_built(runtime);
    check(tn_runtime_unload_plugin(runtime, "frozen", &why));
    tn_runtime_release(runtime);
    return strncmp(tn_version(), "1.", 2) != 0;
}
