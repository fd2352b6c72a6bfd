#include "fixture.h"

#include <ftw.h>
#include <math.h>
#include <stdlib.h>

static void emit(tn_source* source, tn_builder* builder) {
    const fixture* f = (const fixture*)source;
    f->build(builder, f);
}

static void keep_notice(void* user, tn_log_level level, const char* text) {
    tn_message* notices = user;
    const size_t used = strlen(notices->text);
    if (level != TN_LOG_NOTICE) return;
    snprintf(notices->text + used, sizeof notices->text - used, "%s\n", text);
}

static tn_status create_model(fixture* f) {
    for (int i = 0; i < MOST_OPERANDS; i++) {
        f->outputs[i] = (tn_tensor){sizeof(tn_tensor), .name = f->output_names[i]};
        f->declared_outputs[i] = &f->outputs[i];
        f->first_inputs[i] = f->inputs[i];
        f->declared[i] = f->takes_symbols ? &f->first_inputs[i] : &f->inputs[i];
    }
    f->source = (tn_source){.struct_size = sizeof f->source,
                            .input_count = f->input_count ? f->input_count : 1,
                            .output_count = f->output_count ? f->output_count : 1,
                            .inputs = f->declared,
                            .outputs = f->declared_outputs,
                            .emit = emit,
                            .takes_symbols = f->takes_symbols};
    return tn_model_create(f->runtime, &f->source, &f->model, &f->why);
}

tn_status fixture_start(fixture* f) {
    const tn_runtime_options options = {sizeof options, .allocator = f->allocator,
                                        .log = keep_notice, .log_user = &f->notices,
                                        .memory_budget = f->memory_budget};
    return f->runtime ? TN_OK : tn_runtime_create(&options, &f->runtime, &f->why);
}

tn_status fixture_open(fixture* f) {
    TN_TRY(fixture_start(f));
    for (size_t i = 0; i < TN_COUNT(f->plugins) && f->plugins[i]; i++) {
        TN_TRY(tn_runtime_register_plugin(f->runtime, f->plugins[i], &f->why));
    }
    if (!f->model) TN_TRY(create_model(f));
    f->options.struct_size = sizeof f->options;
    if (!f->options.thread_count) f->options.thread_count = 1;
    TN_TRY(tn_compile(f->model, &f->options, &f->compiled, &f->why));
    return tn_context_create(f->compiled, &f->context, &f->why);
}

/// In the order of creation, since each object must keep alive what it needs.
void fixture_close(fixture* f) {
    tn_runtime_release(f->runtime);
    tn_model_release(f->model);
    tn_compiled_release(f->compiled);
    tn_context_release(f->context);
}

tn_status fixture_run(fixture* f) {
    for (uint32_t i = 0; i < tn_model_describe(f->model)->input_count; i++) {
        TN_TRY(tn_context_set_input(f->context, i, &f->inputs[i], &f->why));
    }
    return tn_context_run(f->context, &f->why);
}

const float* fixture_compute(fixture* f, const float* x) {
    if (!f->context) assert_ok(f, fixture_open(f));
    f->inputs[0].data = x;
    assert_ok(f, fixture_run(f));
    return tn_context_output(f->context, 0)->data;
}

const tn_plan* fixture_plan(fixture* f) {
    if (!f->context) assert_ok(f, fixture_open(f));
    const tn_plan* plan = NULL;
    assert_ok(f, tn_context_plan(f->context, &plan, &f->why));
    return plan;
}

tn_compile_statistics fixture_statistics(const fixture* f) {
    tn_compile_statistics statistics = {sizeof statistics};
    tn_compiled_statistics(f->compiled, &statistics);
    return statistics;
}

/// For a test that is started by hand: nothing is remembered in the user's home.
__attribute__((constructor)) static void do_without_a_cache(void) {
    setenv("XDG_CACHE_HOME", TEST_CACHE, 1);
}

static int remove_entry(const char* path, const struct stat* file, int kind, struct FTW* place) {
    (void)file;
    (void)kind;
    (void)place;
    return remove(path);
}

void remove_tree(const char* folder) {
    assert_int_equal(nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}

uint32_t count_nodes(const tn_plan* plan, tn_op op) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < plan->node_count; i++) count += plan->nodes[i]->node->op == op;
    return count;
}

uint32_t count_steps(const tn_plan* plan, tn_step_kind kind) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < plan->step_count; i++) count += plan->steps[i]->kind == kind;
    return count;
}

uint32_t random_below(uint64_t* state, uint32_t limit) {
    // Knuth's 64-bit linear congruential generator.
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*state >> 32) * limit >> 32);
}

void fill_randomly(uint64_t* state, float* values, int64_t count) {
    for (int64_t i = 0; i < count; i++) values[i] = (float)random_below(state, 2001) / 1000 - 1;
}

const tn_tensor* random_constant(tn_builder* builder, uint64_t* state, tn_tensor like) {
    float* values = malloc(tn_tensor_bytes(&like) + 1);
    fill_randomly(state, values, tn_tensor_count(&like));
    like.data = values;
    const tn_tensor* constant = builder->constant(builder, &like, false);
    free(values);
    return constant;
}

const tn_tensor* channels_first_conv(tn_builder* builder, uint64_t* state, const tn_tensor* x,
                                     int64_t channels) {
    static const int32_t to_last[] = {0, 2, 3, 1};
    static const int32_t to_first[] = {0, 3, 1, 2};
    const tn_tensor* weights = random_constant(builder, state, F32(channels, x->dims[1], 3, 3));
    weights = tn_build_binary_scalar(builder, TN_BINARY_DIV, weights, 2.0 * (double)x->dims[1]);
    const tn_tensor* inputs[] = {tn_build_transpose(builder, x, 4, to_last),
                                 tn_build_transpose(builder, weights, 4, to_last)};
    const tn_conv_desc desc = {sizeof desc, 1, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
    const tn_tensor* y = tn_build_op(builder, TN_OP_CONV2D, &desc, 2, inputs);
    return tn_build_transpose(builder, y, 4, to_first);
}

enum { GUARD = 64, POISON = 0xFF };

static void* heap_allocate(tn_allocator* allocator, size_t bytes, size_t alignment) {
    test_heap* heap = (test_heap*)allocator;
    assert_true(alignment <= GUARD);
    if (heap->largest && bytes > heap->largest) return NULL;
    void* block = NULL;
    if (++heap->made == heap->fail_at || posix_memalign(&block, GUARD, bytes + 2 * GUARD))
        return NULL;
    heap->live++;
    heap->live_bytes += (long)bytes;
    memset(block, POISON, bytes + 2 * GUARD);
    *(size_t*)block = bytes;
    return (uint8_t*)block + GUARD;
}

static void heap_release(tn_allocator* allocator, void* memory) {
    uint8_t* block = (uint8_t*)memory - GUARD;
    const size_t bytes = *(size_t*)block;
    for (size_t i = 0; i < GUARD; i++) assert_int_equal(block[GUARD + bytes + i], POISON);
    ((test_heap*)allocator)->live--;
    ((test_heap*)allocator)->live_bytes -= (long)bytes;
    free(block);
}

test_heap test_heap_of(long fail_at) {
    return (test_heap){{sizeof(tn_allocator), heap_allocate, heap_release}, fail_at};
}

void assert_all_close(const float* actual, const float* expected, int64_t count, float tolerance) {
    for (int64_t i = 0; i < count; i++) {
        if (fabsf(actual[i] - expected[i]) <= tolerance * (1 + fabsf(expected[i]))) continue;
        fail_msg("element %ld is %g, not %g", (long)i, actual[i], expected[i]);
    }
}
