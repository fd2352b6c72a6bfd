/// Inputs and outputs in an application's buffers on the example NPU, whose handles are addresses.
/// A memfd stands in for each dma-buf.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <tenon/plugin.h>
#include <tenon/routine.h>
#include <unistd.h>

#include "random_graph.h"

static fixture with_npu(fixture f, uint32_t flags) {
    const tn_runtime_options options = {sizeof options, flags, .allocator = f.allocator,
                                        .plugin_paths = (const char*[]){NPU},
                                        .plugin_path_count = 1};
    assert_ok(&f, tn_runtime_create(&options, &f.runtime, &f.why));
    return f;
}

static tn_device_buffer* new_buffer(fixture* f, const void* data, size_t bytes) {
    tn_device_buffer* buffer = NULL;
    assert_ok(f, tn_device_buffer_create(f->runtime, "npu", TN_DESC(tn_buffer_desc, .bytes = bytes),
                                         &buffer, &f->why));
    if (data) memcpy(tn_device_buffer_handle(buffer), data, bytes);
    return buffer;
}

/// These leave the buffer to the context, and return the address of its elements.
static const float* give_input(fixture* f, const float* x) {
    tn_device_buffer* buffer = new_buffer(f, x, tn_tensor_bytes(&f->inputs[0]));
    assert_ok(f, tn_context_set_input_buffer(f->context, 0, &f->inputs[0], buffer, &f->why));
    const float* elements = tn_device_buffer_handle(buffer);
    tn_device_buffer_release(buffer);
    return elements;
}

static const float* give_output(fixture* f, uint32_t index, size_t bytes) {
    tn_device_buffer* buffer = new_buffer(f, NULL, bytes);
    assert_ok(f, tn_context_set_output_buffer(f->context, index, buffer, &f->why));
    const float* elements = tn_device_buffer_handle(buffer);
    tn_device_buffer_release(buffer);
    return elements;
}

static void doubling(tn_builder* b, const fixture* f) {
    (void)f;
    b->output(b, 0, tn_build_binary(b, TN_BINARY_ADD, b->input(b, 0), b->input(b, 0)));
}

static void open_doubling(fixture* f, const char* backends) {
    *f = with_npu((fixture){.build = doubling, .inputs = {F32(2)}, .output_names = {"y"}}, 0);
    f->inputs[0].name = "x";
    f->options.backends = backends;
    assert_ok(f, fixture_open(f));
}

static void a_model_on_the_buffers_device_copies_nothing(void** state) {
    (void)state;
    for (int unified = 0; unified < 2; unified++) {
        test_heap heap = test_heap_of(0);
        fixture f =
            with_npu((fixture){.build = doubling, .inputs = {F32(2)}, .allocator = &heap.base}, 0);
        f.options = (tn_compile_options){
            .backends = "npu",
            .options = (const char*[]){unified ? "npu.unified=1" : "npu.unified=0"},
            .option_count = 1};
        assert_ok(&f, fixture_open(&f));
        give_input(&f, (float[]){1, 2});
        const float* y = give_output(&f, 0, 8);
        assert_ok(&f, tn_context_run(f.context, &f.why));
        assert_all_close(y, (float[]){2, 4}, 2, 0);
        assert_null(tn_context_output(f.context, 0)->data);
        const tn_plan* plan = fixture_plan(&f);
        assert_int_equal(count_steps(plan, TN_STEP_COMPUTE) + count_steps(plan, TN_STEP_SYNC),
                         plan->step_count);
        give_input(&f, (float[]){3, 4});
        const long allocations = heap.made;
        assert_ok(&f, tn_context_run(f.context, &f.why));
        assert_int_equal(heap.made, allocations);
        assert_all_close(y, (float[]){6, 8}, 2, 0);
        assert_ok(&f, tn_context_set_output(f.context, 0, NULL, 0, &f.why));
        assert_all_close(fixture_compute(&f, (float[]){5, 6}), (float[]){10, 12}, 2, 0);
        fixture_close(&f);
        assert_int_equal(heap.live, 0);
    }
}

/// Bit 0 of `buffered` stands for the input, and the others for the outputs.
static void compare_run(fixture* f, const fixture* plain, const float* x, uint32_t buffered) {
    const float* results[RANDOM_OUTPUTS] = {0};
    f->inputs[0].data = x;
    assert_ok(f, tn_context_set_input(f->context, 0, &f->inputs[0], &f->why));
    const float* input = buffered & 1 ? give_input(f, x) : x;
    for (uint32_t i = 0; i < RANDOM_OUTPUTS; i++) {
        assert_ok(f, tn_context_set_output_buffer(f->context, i, NULL, &f->why));
        if (buffered >> (i + 1) & 1)
            results[i] = give_output(f, i, tn_tensor_bytes(tn_context_output(plain->context, i)));
    }
    assert_ok(f, tn_context_run(f->context, &f->why));
    assert_memory_equal(input, x, RANDOM_INPUT_COUNT * sizeof *x);
    for (uint32_t i = 0; i < RANDOM_OUTPUTS; i++) {
        const tn_tensor* expected = tn_context_output(plain->context, i);
        assert_all_close(results[i] ? results[i] : tn_context_output(f->context, i)->data,
                         expected->data, tn_tensor_count(expected), 1e-4F);
    }
}

static void any_operands_may_be_in_buffers_wherever_the_nodes_run(void** state) {
    (void)state;
    static const char* const placements[] = {"npu", "ref,npu", NULL};
    const fixture shared = with_npu((fixture){0}, 0);
    for (uint64_t seed = 0; seed < 90; seed++) {
        fixture plain = random_graph(seed);
        fixture f = random_graph(seed);
        plain.runtime = f.runtime = shared.runtime;
        plain.options.backends = "ref";
        const char* options[] = {seed % 2 ? "npu.unified=1" : "npu.unified=0",
                                 "npu.instructions=1"};
        f.options = (tn_compile_options){
            .backends = placements[seed % 3], .options = options, .option_count = 1 + seed / 45};
        uint64_t random = seed;
        float x[RANDOM_INPUT_COUNT];
        fill_randomly(&random, x, RANDOM_INPUT_COUNT);
        fixture_compute(&plain, x);
        assert_ok(&f, fixture_open(&f));
        compare_run(&f, &plain, x, 15);
        for (int run = 0; run < 3; run++) compare_run(&f, &plain, x, random_below(&random, 16));
        plain.runtime = f.runtime = NULL;
        fixture_close(&plain);
        fixture_close(&f);
    }
    tn_runtime_release(shared.runtime);
}

static void unusual_outputs(tn_builder* b, const fixture* f) {
    tn_tensor constant = f->inputs[0];
    constant.data = (float[]){7, 8};
    doubling(b, f);
    b->output(b, 1, tn_build_binary(b, TN_BINARY_ADD, b->input(b, 0), b->input(b, 0)));
    b->output(b, 2, b->input(b, 0));
    b->output(b, 3, b->constant(b, &constant, false));
}

static void a_repeated_output_an_input_and_a_constant_reach_their_buffers(void** state) {
    (void)state;
    fixture f =
        with_npu((fixture){.build = unusual_outputs, .output_count = 4, .inputs = {F32(2)}}, 0);
    f.options.backends = "npu";
    assert_ok(&f, fixture_open(&f));
    give_input(&f, (float[]){1, 2});
    const float* results[4];
    for (uint32_t i = 0; i < 4; i++) results[i] = give_output(&f, i, 8);
    assert_ok(&f, tn_context_run(f.context, &f.why));
    const float expected[4][2] = {{2, 4}, {2, 4}, {1, 2}, {7, 8}};
    for (uint32_t i = 0; i < 4; i++) assert_all_close(results[i], expected[i], 2, 0);
    fixture_close(&f);
}

static void a_dma_buf_passes_from_one_model_to_another_at_any_size(void** state) {
    (void)state;
    fixture first =
        with_npu((fixture){.build = doubling, .takes_symbols = true, .inputs = {F32(-1)}}, 0);
    first.options.backends = "npu";
    fixture second = first;
    second.options.backends = "ref,npu";
    assert_ok(&first, fixture_open(&first));
    assert_ok(&second, fixture_open(&second));
    const int file = memfd_create("frame", 0);
    assert_int_equal(ftruncate(file, 1024), 0);
    const tn_buffer_desc desc = {sizeof desc, TN_BUFFER_DMA_BUF, 16, 512, .fd = file};
    tn_device_buffer* buffer = NULL;
    assert_ok(&first, tn_device_buffer_create(first.runtime, "npu", &desc, &buffer, &first.why));
    assert_ok(&first, tn_context_set_output_buffer(first.context, 0, buffer, &first.why));
    for (int64_t size = 2; size <= 4; size++) {
        first.inputs[0] = F32(size);
        fixture_compute(&first, (float[]){1, 2, 3, 4});
        float written[4];
        assert_int_equal(pread(file, written, sizeof written, 512), sizeof written);
        assert_all_close(written, (float[]){2, 4, 6, 8}, size, 0);
        assert_ok(&second, tn_context_set_input_buffer(second.context, 0, &first.inputs[0], buffer,
                                                       &second.why));
        assert_ok(&second, tn_context_run(second.context, &second.why));
        assert_all_close(tn_context_output(second.context, 0)->data, (float[]){4, 8, 12, 16}, size,
                         0);
    }
    first.inputs[0] = F32(5);
    first.inputs[0].data = (float[5]){0};
    assert_int_equal(fixture_run(&first), TN_INVALID);
    assert_mentions(first.why.text, "it has 16 bytes, and 5 f32 needs 20");
    close(file);
    second.runtime = NULL;
    fixture_close(&first);
    fixture_close(&second);
    tn_device_buffer_release(buffer);
}

#define assert_refused(f, call, status, words) \
    do {                                       \
        assert_int_equal(call, status);        \
        assert_mentions((f).why.text, words);  \
    } while (0)

static tn_status try_create(fixture* f, const char* backend, tn_buffer_desc desc) {
    tn_device_buffer* buffer = NULL;
    desc.struct_size = sizeof desc;
    const tn_status status = tn_device_buffer_create(f->runtime, backend, &desc, &buffer, &f->why);
    tn_device_buffer_release(buffer);
    return status;
}

static void a_buffer_that_cannot_be_made_says_why(void** state) {
    (void)state;
    typedef tn_buffer_desc desc;
    fixture f = with_npu((fixture){0}, 0);
    const int file = memfd_create("frame", 0);
    assert_int_equal(ftruncate(file, 1024), 0);
    assert_refused(f, try_create(&f, "acme", (desc){.bytes = 8}), TN_NOT_FOUND, "acme");
    assert_refused(f, try_create(&f, "ref", (desc){.bytes = 8}), TN_UNSUPPORTED,
                   "backend ref cannot make the buffer: it takes no device buffers");
    assert_refused(f, try_create(&f, "npu", (desc){.bytes = 8, .device = 1}), TN_NOT_FOUND,
                   "there is one device");
    assert_refused(f, try_create(&f, "npu", (desc){0}), TN_INVALID, "0 bytes");
    assert_refused(f, try_create(&f, "npu", (desc){.bytes = SIZE_MAX}), TN_INVALID, "2^40");
    assert_refused(f, try_create(&f, "npu", (desc){0, TN_BUFFER_NATIVE, 8}), TN_UNSUPPORTED,
                   "only new buffers and dma-bufs");
    assert_refused(f, try_create(&f, "npu", (desc){0, TN_BUFFER_DMA_BUF, 8, 4, .fd = file}),
                   TN_INVALID, "multiple of 256");
    assert_refused(f, try_create(&f, "npu", (desc){0, TN_BUFFER_DMA_BUF, 1000, 256, .fd = file}),
                   TN_INVALID, "the dma-buf has 1024 bytes");
    assert_refused(f, try_create(&f, "npu", (desc){0, TN_BUFFER_DMA_BUF, 8, .fd = -1}), TN_INVALID,
                   "not open");
    close(file);
    fixture_close(&f);
    f = with_npu((fixture){0}, TN_RUNTIME_ISOLATE);
    assert_refused(f, try_create(&f, "npu", (desc){.bytes = 8}), TN_UNSUPPORTED, "isolated");
    fixture_close(&f);
}

static void a_buffer_that_cannot_serve_is_refused(void** state) {
    (void)state;
    fixture f;
    fixture other;
    open_doubling(&f, "npu");
    open_doubling(&other, "npu");
    tn_device_buffer* buffer = new_buffer(&f, (float[]){1, 2}, 8);
    assert_refused(other, tn_context_set_output_buffer(other.context, 0, buffer, &other.why),
                   TN_INVALID, "\"y\" cannot use its buffer: it is on device 0 of backend npu");
    fixture_close(&other);
    open_doubling(&other, "ref");
    tn_device_buffer* unused = new_buffer(&other, NULL, 8);
    assert_refused(other, tn_context_set_output_buffer(other.context, 0, unused, &other.why),
                   TN_INVALID, "not compiled for that device");
    tn_device_buffer_release(unused);
    fixture_close(&other);

    assert_refused(f, tn_context_set_output_buffer(f.context, 1, buffer, &f.why), TN_INVALID,
                   "no output 1");
    const tn_tensor longer = F32(3);
    assert_refused(f, tn_context_set_input_buffer(f.context, 0, &longer, buffer, &f.why),
                   TN_INVALID, "needs 2 f32");
    assert_ok(&f, tn_context_set_input_buffer(f.context, 0, &f.inputs[0], buffer, &f.why));
    assert_ok(&f, tn_context_set_output_buffer(f.context, 0, buffer, &f.why));
    assert_refused(f, tn_context_run(f.context, &f.why), TN_INVALID, "has it too");
    give_output(&f, 0, 4);
    assert_refused(f, tn_context_run(f.context, &f.why), TN_INVALID, "it has 4 bytes");
    const float* y = give_output(&f, 0, 8);
    assert_ok(&f, tn_context_run(f.context, &f.why));
    assert_all_close(y, (float[]){2, 4}, 2, 0);
    tn_device_buffer_release(buffer);
    fixture_close(&f);
}

static void a_read_only_dma_buf_is_only_an_input(void** state) {
    (void)state;
    fixture f;
    open_doubling(&f, "npu");
    const int file = memfd_create("frame", 0);
    assert_int_equal(write(file, (float[]){1, 2}, 8), 8);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    const tn_buffer_desc desc = {sizeof desc, TN_BUFFER_DMA_BUF, 8, .fd = open(path, O_RDONLY)};
    tn_device_buffer* buffer = NULL;
    assert_ok(&f, tn_device_buffer_create(f.runtime, "npu", &desc, &buffer, &f.why));
    assert_int_equal(close(file) | close(desc.fd), 0);
    assert_refused(f, tn_context_set_output_buffer(f.context, 0, buffer, &f.why), TN_INVALID,
                   "read-only");
    assert_ok(&f, tn_context_set_input_buffer(f.context, 0, &f.inputs[0], buffer, &f.why));
    assert_ok(&f, tn_context_run(f.context, &f.why));
    assert_all_close(tn_context_output(f.context, 0)->data, (float[]){2, 4}, 2, 0);
    tn_device_buffer_release(buffer);
    fixture_close(&f);
}

static void a_carried_tensor_takes_no_buffer(void** state) {
    (void)state;
    fixture f =
        with_npu((fixture){.build = doubling, .inputs = {F32(2)}, .output_names = {"y"}}, 0);
    f.inputs[0].name = "x";
    const tn_carry* carry = TN_DESC(tn_carry, "y", "x");
    f.options = (tn_compile_options){.backends = "npu", .carries = &carry, .carry_count = 1};
    assert_ok(&f, fixture_open(&f));
    tn_device_buffer* buffer = new_buffer(&f, NULL, 8);
    assert_refused(f, tn_context_set_input_buffer(f.context, 0, &f.inputs[0], buffer, &f.why),
                   TN_INVALID, "carried");
    assert_refused(f, tn_context_set_output_buffer(f.context, 0, buffer, &f.why), TN_INVALID,
                   "carried");
    tn_device_buffer_release(buffer);
    fixture_close(&f);
}

static void accumulate(tn_builder* b, const fixture* f) {
    tn_tensor initial = f->inputs[0];
    initial.data = (float[]){10, 20};
    const tn_tensor* total = b->state(b, "total", b->constant(b, &initial, false));
    const tn_tensor* sum = tn_build_binary(b, TN_BINARY_ADD, total, b->input(b, 0));
    b->update_state(b, total, sum);
    b->output(b, 0, sum);
}

static void an_output_in_a_buffer_may_be_the_next_state(void** state) {
    (void)state;
    fixture f = with_npu((fixture){.build = accumulate, .inputs = {F32(2)}}, 0);
    f.options.backends = "npu";
    assert_ok(&f, fixture_open(&f));
    give_input(&f, (float[]){1, 2});
    for (int run = 1; run <= 3; run++) {
        const float* y = give_output(&f, 0, 8);
        assert_ok(&f, tn_context_run(f.context, &f.why));
        assert_all_close(y, (float[]){10 + (float)run, 20 + 2 * (float)run}, 2, 0);
    }
    fixture_close(&f);
}

static void reshape_by_input(tn_builder* b, const fixture* f) {
    const int64_t* dims = b->value(b, b->input(b, 0));
    const tn_tensor* x = b->input(b, 0);
    (void)f;
    b->output(b, 0, dims ? tn_build_reshape(b, x, 2, dims) : x);
}

static void an_input_that_decides_a_shape_must_be_on_the_host(void** state) {
    (void)state;
    const tn_tensor target = tn_tensor_of(TN_I64, 1, (int64_t[]){2});
    fixture f = with_npu((fixture){.build = reshape_by_input, .inputs = {target}}, 0);
    f.options.backends = "npu";
    assert_ok(&f, fixture_open(&f));
    tn_device_buffer* buffer = new_buffer(&f, (int64_t[]){1, 2}, 16);
    assert_ok(&f, tn_context_set_input_buffer(f.context, 0, &target, buffer, &f.why));
    assert_refused(f, tn_context_run(f.context, &f.why), TN_NEEDS_INPUT, "decides a shape");
    tn_device_buffer_release(buffer);
    fixture_close(&f);
}

static void emit_doubling(const tn_statement* statement, tn_builder* b) {
    (void)statement;
    doubling(b, NULL);
}

static void a_model_with_stages_reads_an_input_in_place(void** state) {
    (void)state;
    enum { X, CONDITION, Y };
    const tn_statement graph = {sizeof graph,    TN_STATEMENT_GRAPH, "graph",      1, 1,
                                (uint32_t[]){X}, (uint32_t[]){Y},    emit_doubling};
    const tn_statement branch = {sizeof branch,
                                 TN_STATEMENT_IF,
                                 "branch",
                                 1,
                                 .inputs = (uint32_t[]){CONDITION},
                                 .body = (const tn_statement*[]){&graph, NULL}};
    const tn_routine routine = {sizeof routine, 3, NULL, (const tn_statement*[]){&branch, NULL},
                                (uint32_t[]){Y}};
    fixture f = with_npu((fixture){.inputs = {F32(2), tn_tensor_of(TN_BOOL, 0, NULL)}}, 0);
    const tn_tensor* declared[] = {&f.inputs[0], &f.inputs[1]};
    f.source = (tn_source){sizeof f.source,    2, 1, .inputs = declared, .outputs = declared,
                           .routine = &routine};
    f.options.backends = "npu";
    assert_ok(&f, tn_model_create(f.runtime, &f.source, &f.model, &f.why));
    f.inputs[CONDITION].data = &(bool){true};
    assert_all_close(fixture_compute(&f, (float[]){5, 6}), (float[]){10, 12}, 2, 0);
    for (int run = 1; run <= 2; run++) {
        give_input(&f, (float[]){(float)run, 3});
        assert_ok(&f, tn_context_run(f.context, &f.why));
        assert_all_close(tn_context_output(f.context, 0)->data, (float[]){2 * (float)run, 6}, 2, 0);
        assert_int_equal(count_steps(fixture_plan(&f), TN_STEP_UPLOAD), 0);
    }
    assert_all_close(fixture_compute(&f, (float[]){7, 8}), (float[]){14, 16}, 2, 0);
    tn_device_buffer* buffer = new_buffer(&f, NULL, 8);
    assert_refused(f, tn_context_set_output_buffer(f.context, 0, buffer, &f.why), TN_UNSUPPORTED,
                   "has stages");
    assert_refused(
        f, tn_context_set_input_buffer(f.context, CONDITION, &f.inputs[CONDITION], buffer, &f.why),
        TN_UNSUPPORTED, "has stages");
    tn_device_buffer_release(buffer);
    fixture_close(&f);
}

static tn_status use_buffers(fixture* f, tn_device_buffer** buffers) {
    for (int i = 0; i < 2; i++) {
        TN_TRY(tn_device_buffer_create(f->runtime, "npu", TN_DESC(tn_buffer_desc, .bytes = 8),
                                       &buffers[i], &f->why));
    }
    TN_TRY(tn_context_set_input_buffer(f->context, 0, &f->inputs[0], buffers[0], &f->why));
    TN_TRY(tn_context_set_output_buffer(f->context, 0, buffers[1], &f->why));
    return tn_context_run(f->context, &f->why);
}

static void any_allocation_may_fail(void** state) {
    (void)state;
    tn_status status = TN_NO_MEMORY;
    for (long failing = 1; status != TN_OK; failing++) {
        test_heap heap = test_heap_of(0);
        fixture f =
            with_npu((fixture){.build = doubling, .inputs = {F32(2)}, .allocator = &heap.base}, 0);
        f.options.backends = "ref,npu";
        assert_ok(&f, fixture_open(&f));
        heap.fail_at = heap.made + failing;
        tn_device_buffer* buffers[2] = {0};
        status = use_buffers(&f, buffers);
        assert_true(status == TN_NO_MEMORY || (status == TN_OK && failing > 4));
        fixture_close(&f);
        tn_device_buffer_release(buffers[0]);
        tn_device_buffer_release(buffers[1]);
        assert_int_equal(heap.live, 0);
    }
}

static void a_forked_child_cannot_use_its_parents_buffer(void** state) {
    (void)state;
    fixture f;
    open_doubling(&f, "npu");
    give_input(&f, (float[]){1, 2});
    const pid_t child = fork();
    if (child == 0) {
        const bool is_refused =
            tn_context_run(f.context, &f.why) == TN_INVALID && strstr(f.why.text, "forked from");
        fixture_close(&f);
        _exit(!is_refused);
    }
    int status = 1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_ok(&f, tn_context_run(f.context, &f.why));
    fixture_close(&f);
}

static void measuring_runs_without_the_buffers(void** state) {
    (void)state;
    fixture f =
        with_npu((fixture){.build = doubling, .takes_symbols = true, .inputs = {F32(-1)}}, 0);
    f.options.flags = TN_COMPILE_MEASURE;
    assert_ok(&f, fixture_open(&f));
    f.inputs[0] = F32(2);
    give_input(&f, (float[]){1, 2});
    const float* y = give_output(&f, 0, 8);
    assert_ok(&f, tn_context_run(f.context, &f.why));
    assert_all_close(y, (float[]){2, 4}, 2, 0);
    fixture_close(&f);
}

static double free_of_charge(tn_device* device, const tn_node* node) {
    (void)device;
    (void)node;
    return 1;
}

static void slow_bus(tn_device* device, tn_overheads* out_overheads) {
    (void)device;
    out_overheads->transfer_ns = 1e9;
}

static const tn_plugin* npu;

static const void* with_slow_bus(const char* id) {
    static const tn_cost_extension cost = {sizeof cost, free_of_charge, slow_bus};
    return strcmp(id, TN_EXTENSION_COST) == 0 ? &cost : npu->extension(id);
}

static void* open_npu(void) {
    void* library = dlopen(NPU, RTLD_NOW);
    const tn_plugin* (*entry)(void) = NULL;
    *(void**)&entry = dlsym(library, "tn_plugin_entry");
    npu = entry();
    return library;
}

static void default_placement_counts_the_transfers_that_buffers_save(void** state) {
    (void)state;
    void* library = open_npu();
    tn_plugin distant = *npu;
    distant.extension = with_slow_bus;
    fixture f = {.build = doubling, .inputs = {F32(2)}, .plugins = {&distant}};
    assert_string_not_equal(fixture_plan(&f)->nodes[0]->backend, "npu");
    give_input(&f, (float[]){1, 2});
    give_output(&f, 0, 8);
    assert_string_equal(fixture_plan(&f)->nodes[0]->backend, "npu");
    fixture_close(&f);
    dlclose(library);
}

static const void* with_slow_start(const char* id) {
    static const tn_forecast_extension forecast = {sizeof forecast, .start_ns = 1e15};
    return strcmp(id, TN_EXTENSION_FORECAST) == 0 ? &forecast : with_slow_bus(id);
}

static void a_buffer_opens_a_backend_that_the_model_alone_would_not_repay(void** state) {
    (void)state;
    void* library = open_npu();
    tn_plugin slow = *npu;
    slow.extension = with_slow_start;
    fixture f = {.build = doubling, .inputs = {F32(2)}, .plugins = {&slow}};
    assert_mentions(fixture_plan(&f)->nodes[0]->verdicts[0]->reason, "not started");
    give_input(&f, (float[]){1, 2});
    const float* y = give_output(&f, 0, 8);
    assert_ok(&f, tn_context_run(f.context, &f.why));
    assert_all_close(y, (float[]){2, 4}, 2, 0);
    assert_string_equal(fixture_plan(&f)->nodes[0]->backend, "npu");
    fixture_close(&f);
    dlclose(library);
}

static int binds;

static tn_status count_bind(const tn_workload* workload, const tn_execution* execution,
                            tn_message* why) {
    (void)workload;
    (void)execution;
    (void)why;
    binds++;
    return TN_OK;
}

static void read_past_the_end(const tn_workload* workload, tn_requirements* out_requirements) {
    (void)workload;
    out_requirements->over_read = 16;
}

static tn_status create_demanding(tn_device* device, const tn_node* node,
                                  tn_workload** out_workload, tn_message* why) {
    static tn_iworkload vtable;
    TN_TRY(npu->create_workload(device, node, out_workload, why));
    vtable = *(*out_workload)->vtable;
    vtable.requirements = read_past_the_end;
    vtable.bind = count_bind;
    (*out_workload)->vtable = &vtable;
    return TN_OK;
}

static const void* without_grouping(const char* id) {
    return strcmp(id, TN_EXTENSION_GROUPING) == 0 ? NULL : npu->extension(id);
}

static void a_workload_gets_room_to_over_read_and_is_told_of_each_buffer(void** state) {
    (void)state;
    void* library = open_npu();
    tn_plugin demanding = *npu;
    demanding.create_workload = create_demanding;
    demanding.extension = without_grouping;
    fixture f = {.build = doubling, .inputs = {F32(2)}, .plugins = {&demanding}};
    f.options.backends = "npu";
    assert_ok(&f, fixture_open(&f));
    for (int run = 1; run <= 3; run++) {
        // The next buffer may get the address of the one before.
        assert_ok(&f, tn_context_set_input(f.context, 0, NULL, &f.why));
        give_input(&f, (float[]){1, 2});
        assert_ok(&f, tn_context_run(f.context, &f.why));
        assert_ok(&f, tn_context_run(f.context, &f.why));
        assert_int_equal(binds, run);
    }
    const tn_buffer_desc desc = {sizeof desc, TN_BUFFER_DMA_BUF, 8, .fd = memfd_create("frame", 0)};
    assert_int_equal(ftruncate(desc.fd, 8), 0);
    tn_device_buffer* exact = NULL;
    assert_ok(&f, tn_device_buffer_create(f.runtime, "npu", &desc, &exact, &f.why));
    assert_ok(&f, tn_context_set_input_buffer(f.context, 0, &f.inputs[0], exact, &f.why));
    assert_refused(f, tn_context_run(f.context, &f.why), TN_INVALID, "16 more");
    tn_device_buffer_release(exact);
    close(desc.fd);
    fixture_close(&f);
    dlclose(library);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_on_the_buffers_device_copies_nothing),
        cmocka_unit_test(any_operands_may_be_in_buffers_wherever_the_nodes_run),
        cmocka_unit_test(a_repeated_output_an_input_and_a_constant_reach_their_buffers),
        cmocka_unit_test(a_dma_buf_passes_from_one_model_to_another_at_any_size),
        cmocka_unit_test(a_buffer_that_cannot_be_made_says_why),
        cmocka_unit_test(a_buffer_that_cannot_serve_is_refused),
        cmocka_unit_test(a_read_only_dma_buf_is_only_an_input),
        cmocka_unit_test(a_carried_tensor_takes_no_buffer),
        cmocka_unit_test(an_output_in_a_buffer_may_be_the_next_state),
        cmocka_unit_test(an_input_that_decides_a_shape_must_be_on_the_host),
        cmocka_unit_test(a_model_with_stages_reads_an_input_in_place),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(a_forked_child_cannot_use_its_parents_buffer),
        cmocka_unit_test(measuring_runs_without_the_buffers),
        cmocka_unit_test(default_placement_counts_the_transfers_that_buffers_save),
        cmocka_unit_test(a_buffer_opens_a_backend_that_the_model_alone_would_not_repay),
        cmocka_unit_test(a_workload_gets_room_to_over_read_and_is_told_of_each_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
