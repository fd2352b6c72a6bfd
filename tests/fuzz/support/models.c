#include "models.h"

#include <math.h>
#include <stdlib.h>

#include "base/elements.h"

enum {
    MEMORY_BUDGET = 4 << 20,
    MOST_INPUT_BYTES = 256 << 10,
    MOST_OPERATIONS = 100000,  ///< Some tens of milliseconds on ref, under the sanitizers.
    FOLDING_LIMIT = 16 * MOST_OPERATIONS,  ///< Folding counts 16 for a step of arithmetic.
    MOST_COMBINATIONS = 3000000,
    RUNS_OF_STAGES = 3,
    MOST_STAGES = 100,  ///< In one run. Each may have to be built and placed.
};

tn_runtime* fuzz_runtime(void) {
    static tn_runtime* runtime;
    if (runtime) return runtime;
    const tn_runtime_options options = {sizeof options, .memory_budget = MEMORY_BUDGET,
                                        .folding_limit = FOLDING_LIMIT};
    FUZZ_REQUIRE(tn_runtime_create(&options, &runtime, NULL) == TN_OK);
    const tn_plugin_info* plugin;
    for (uint32_t i = 0; (plugin = tn_runtime_plugin(runtime, i));) {
        if (plugin->is_backend && !(plugin->flags & (TN_BACKEND_HOST_CPU | TN_BACKEND_REFERENCE))) {
            FUZZ_REQUIRE(tn_runtime_unload_plugin(runtime, plugin->id, NULL) == TN_OK);
        } else {
            i++;
        }
    }
    return runtime;
}

const char* fuzz_host_backend(void) {
    const tn_plugin_info* plugin;
    for (uint32_t i = 0; (plugin = tn_runtime_plugin(fuzz_runtime(), i)); i++) {
        const uint32_t kind = plugin->flags & (TN_BACKEND_HOST_CPU | TN_BACKEND_REFERENCE);
        if (kind == TN_BACKEND_HOST_CPU) return plugin->id;
    }
    return "ref";
}

/// Steps that a plan's count of operations leaves out: each output may look at every tap of a
/// window, and an einsum may combine all elements.
static double combinations_of(const tn_node* node) {
    if (node->op == TN_OP_CONV2D || node->op == TN_OP_CONV3D ||
        node->op == TN_OP_TRANSPOSE_CONV2D) {
        const tn_tensor* weights = node->inputs[1];
        return (double)tn_tensor_count(node->outputs[0]) *
               (double)tn_dims_product(weights, 1, weights->rank - 1);
    }
    const bool has_window = node->op == TN_OP_POOL2D || node->op == TN_OP_POOL3D ||
                            node->op == TN_OP_LOCAL_RESPONSE_NORM;
    if (!has_window && node->op != TN_OP_EINSUM) return 0;
    double combinations = has_window ? (double)tn_tensor_count(node->outputs[0]) : 1;
    for (uint32_t i = 0; i < node->input_count; i++)
        combinations *= (double)tn_tensor_count(node->inputs[i]);
    return combinations;
}

/// Infinite if a node alone is too much work.
static double operations_of(const tn_plan* plan) {
    for (uint32_t i = 0; i < plan->node_count; i++) {
        if (combinations_of(plan->nodes[i]->node) > MOST_COMBINATIONS) return INFINITY;
    }
    double operations = 0;
    for (uint32_t i = 0; i < plan->step_count; i++) operations += plan->steps[i]->operations;
    return operations;
}

bool fuzz_is_brief(const tn_plan* plan) {
    return operations_of(plan) <= MOST_OPERATIONS;
}

static uint32_t next_random(uint64_t* state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 32);
}

/// Small numbers, which make sense as sizes and indices, or else any bits at all.
static void fill(tn_tensor* input, uint8_t seed) {
    uint64_t state = seed;
    const size_t count = (size_t)tn_tensor_count(input);
    if (seed % 4 == 3 && input->dtype != TN_BOOL) {
        for (size_t i = 0; i < tn_tensor_bytes(input); i++)
            ((uint8_t*)input->data)[i] = (uint8_t)next_random(&state);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        const int32_t number = (int32_t)(next_random(&state) % 8);
        const int32_t value = seed % 4 == 2 && input->dtype != TN_BOOL ? number - 3 : number % 2;
        element_set_raw(input, (int64_t)i, value);
    }
}

/// Gives `input` a size for each symbolic axis. False if it is too large to try.
static bool choose_shape(tn_tensor* input, uint8_t seed) {
    for (uint32_t axis = 0; axis < input->rank; axis++) {
        if (input->dims[axis] < 0) input->dims[axis] = 1 + seed / 4 % 4;
    }
    return tensor_extent(input) <= MOST_INPUT_BYTES;
}

/// One that is too large is left unset, so that planning still meets its shape.
static void bind_input(tn_context* context, uint32_t index, tn_tensor input, uint8_t seed,
                       void** out_data) {
    if (!choose_shape(&input, seed)) return;
    *out_data = malloc(tn_tensor_bytes(&input) ? tn_tensor_bytes(&input) : 1);
    FUZZ_REQUIRE(*out_data);
    input.data = *out_data;
    fill(&input, seed);
    tn_message why = {""};
    fuzz_succeeded(tn_context_set_input(context, index, &input, &why), &why);
}

/// `out_data` has an entry for each input, which the context may borrow until it is released.
static void bind_inputs(tn_context* context, const tn_model_info* info, uint8_t seed,
                        void** out_data) {
    for (uint32_t i = 0; i < info->input_count; i++)
        bind_input(context, i, *info->inputs[i], seed, &out_data[i]);
}

/// The sanitizer checks that each output has the memory that its shape claims.
static void read_outputs(const tn_context* context, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const tn_tensor* output = tn_context_output(context, i);
        FUZZ_REQUIRE(output);
        const size_t bytes = tn_tensor_bytes(output);
        if (bytes) (void)((const volatile uint8_t*)output->data)[bytes - 1];
    }
}

static void plan_and_run(tn_context* context, const tn_model_info* info) {
    tn_message why = {""};
    const tn_plan* plan = NULL;
    if (!fuzz_succeeded(tn_context_plan(context, &plan, &why), &why) || !fuzz_is_brief(plan))
        return;
    const int runs = plan->source_count > info->input_count ? 2 : 1;
    for (int run = 0; run < runs && fuzz_succeeded(tn_context_run(context, &why), &why); run++)
        read_outputs(context, info->output_count);
}

/// The work that a run in stages has done.
typedef struct allowance {
    tn_context* context;
    uint32_t stages;
    double operations;
} allowance;

static void cancel_when_spent(void* user, const tn_stage_report* report) {
    allowance* spent = user;
    spent->operations += operations_of(report->plan);
    if (++spent->stages <= MOST_STAGES && spent->operations <= MOST_OPERATIONS) return;
    tn_context_cancel(spent->context);
}

/// No plan tells its work beforehand, and a loop may never end. It meets several values, as they
/// decide its sizes and branches, and a failed run must leave the context fit for the next.
static void run_stages(tn_context* context, const tn_model_info* info, uint8_t seed, void** data) {
    enum { OTHER_SIZES_AND_VALUES = 5 };
    allowance spent = {context};
    const tn_observer observer = {sizeof observer, &spent, .stage = cancel_when_spent};
    FUZZ_REQUIRE(tn_context_observe(context, &observer, NULL) == TN_OK);
    tn_message why = {""};
    for (size_t run = 0; run < RUNS_OF_STAGES; run++) {
        spent = (allowance){context};
        bind_inputs(context, info, (uint8_t)(seed + run * OTHER_SIZES_AND_VALUES),
                    data + run * info->input_count);
        if (!fuzz_succeeded(tn_context_run(context, &why), &why)) continue;
        fuzz_note("ran in stages");
        read_outputs(context, info->output_count);
        // Straight after a run, this does not run the model again.
        const tn_plan* plan = NULL;
        if (fuzz_succeeded(tn_context_plan(context, &plan, &why), &why))
            FUZZ_REQUIRE(plan->stage_count <= spent.stages);
    }
    FUZZ_REQUIRE(tn_context_observe(context, NULL, NULL) == TN_OK);
}

void fuzz_exercise(tn_model* model, const char* backend, uint32_t flags, uint32_t allow,
                   uint8_t seed) {
    const tn_model_info* info = tn_model_describe(model);
    const tn_compile_options options = {sizeof options, flags, allow, 1, backend};
    tn_message why = {""};
    tn_compiled* compiled = NULL;
    tn_context* context = NULL;
    const size_t input_count = (size_t)RUNS_OF_STAGES * info->input_count;
    void** inputs = calloc(input_count + 1, sizeof *inputs);
    FUZZ_REQUIRE(inputs);
    if (fuzz_succeeded(tn_compile(model, &options, &compiled, &why), &why) &&
        fuzz_succeeded(tn_context_create(compiled, &context, &why), &why)) {
        if (info->has_stages) {
            run_stages(context, info, seed, inputs);
        } else {
            bind_inputs(context, info, seed, inputs);
            plan_and_run(context, info);
        }
    }
    tn_context_release(context);
    tn_compiled_release(compiled);
    for (size_t i = 0; i < input_count; i++) free(inputs[i]);
    free(inputs);
}

/// What `tenon info` reads.
static void read_description(const tn_model_info* info) {
    tn_message words = {""};
    for (uint32_t i = 0; i < info->input_count + info->output_count; i++) {
        const tn_tensor* tensor =
            i < info->input_count ? info->inputs[i] : info->outputs[i - info->input_count];
        FUZZ_REQUIRE(tensor->rank <= TN_MAX_RANK);
        tn_tensor_text text;
        tn_fail(&words, TN_OK, "%s %s", tensor->name ? tensor->name : "",
                tn_tensor_describe(tensor, &text));
    }
    for (uint32_t i = 0; i < info->op_count; i++) tn_fail(&words, TN_OK, "%s", info->ops[i]);
}

void fuzz_reader(const char* format, const uint8_t* data, size_t size) {
    tn_message why = {""};
    tn_model* model = NULL;
    if (!fuzz_succeeded(tn_model_load_memory(fuzz_runtime(), data, size, NULL, &model, &why), &why))
        return;
    const tn_model_info* info = tn_model_describe(model);
    read_description(info);
    if (strcmp(info->format, format) == 0) fuzz_exercise(model, "ref", 0, 0, (uint8_t)size);
    tn_model_release(model);
}
