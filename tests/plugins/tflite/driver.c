// Does for the Python tests what the command line cannot.
//
// steps MODEL SCRIPT    Runs one context: each 'r' of SCRIPT is a run, and each 'z' a reset. Raw
//                       inputs come from standard input, and raw outputs go to standard output.
// damage COUNT MODEL... Loads and runs COUNT truncations and COUNT mutations of each model, and
//                       prints how many ran and how many were refused.
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>

enum {
    MAX_INPUTS = 64,
    MAX_FILE_BYTES = 1 << 20,
    // A damaged size that is still consistent would otherwise make a long run.
    MAX_ALLOCATION_BYTES = 1 << 21,
};

typedef struct session {
    tn_model* model;
    tn_compiled* compiled;
    tn_context* context;
    void* inputs[MAX_INPUTS];
} session;

static void close_session(session* self) {
    tn_context_release(self->context);
    tn_compiled_release(self->compiled);
    tn_model_release(self->model);
    for (size_t index = 0; index < MAX_INPUTS; index++) free(self->inputs[index]);
}

/// Makes a context for the session's model, with inputs of zeros. A symbolic size is 1.
static tn_status start(session* self, tn_message* why) {
    const tn_compile_options options = {sizeof options, .thread_count = 1, .backends = "ref"};
    TN_TRY(tn_compile(self->model, &options, &self->compiled, why));
    TN_TRY(tn_context_create(self->compiled, &self->context, why));
    const tn_model_info* info = tn_model_describe(self->model);
    for (uint32_t index = 0; index < info->input_count; index++) {
        tn_tensor input = *info->inputs[index];
        for (uint32_t axis = 0; axis < input.rank; axis++)
            input.dims[axis] = llabs(input.dims[axis]);
        if (index == MAX_INPUTS || tn_tensor_bytes(&input) > MAX_ALLOCATION_BYTES) {
            return tn_fail(why, TN_NO_MEMORY, "the inputs are too large for this test");
        }
        self->inputs[index] = calloc(tn_tensor_bytes(&input) + 1, 1);
        input.data = self->inputs[index];
        TN_TRY(tn_context_set_input(self->context, index, &input, why));
    }
    return TN_OK;
}

static tn_status run_step(session* self, tn_message* why) {
    const tn_model_info* info = tn_model_describe(self->model);
    for (uint32_t index = 0; index < info->input_count; index++) {
        const size_t bytes = tn_tensor_bytes(info->inputs[index]);
        if (fread(self->inputs[index], 1, bytes, stdin) != bytes) {
            return tn_fail(why, TN_IO_ERROR, "standard input ended early");
        }
    }
    TN_TRY(tn_context_run(self->context, why));
    for (uint32_t index = 0; index < info->output_count; index++) {
        const tn_tensor* output = tn_context_output(self->context, index);
        fwrite(output->data, 1, tn_tensor_bytes(output), stdout);
    }
    return TN_OK;
}

static tn_status run_script(tn_runtime* runtime, const char* path, const char* script,
                            tn_message* why) {
    session self = {0};
    tn_status status = tn_model_load(runtime, path, NULL, &self.model, why);
    if (status == TN_OK) status = start(&self, why);
    for (; *script && status == TN_OK; script++) {
        if (*script == 'z') tn_context_reset(self.context);
        if (*script == 'r') status = run_step(&self, why);
    }
    close_session(&self);
    return status;
}

typedef struct tally {
    uint64_t random;
    unsigned ran;
    unsigned refused;
} tally;

static size_t random_below(tally* self, size_t limit) {
    // Knuth's MMIX generator.
    self->random = self->random * 6364136223846793005U + 1442695040888963407U;
    return (self->random >> 33) % limit;
}

/// Damage can make a loop endless.
static void cancel_long_loop(void* context, const tn_stage_report* report) {
    enum { MOST_TURNS = 1000 };
    if (report->turn == MOST_TURNS) tn_context_cancel(context);
}

/// Tries the first `size` bytes with `changes` of them changed. The copy has no spare bytes, so
/// that a sanitizer sees every read past its end. Fails only if a refusal has no message.
static tn_status try_damaged(tn_runtime* runtime, const uint8_t* file, size_t size, size_t changes,
                             tally* counts, tn_message* why) {
    static const uint8_t extremes[] = {0, 1, 2, 4, 0x7F, 0x80, 0xFF};
    uint8_t* copy = malloc(size);
    if (!copy) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    memcpy(copy, file, size);
    for (size_t change = 0; change < changes; change++) {
        const size_t choice = random_below(counts, 2 * TN_COUNT(extremes));
        const uint8_t any = (uint8_t)random_below(counts, 256);
        copy[random_below(counts, size)] = choice < TN_COUNT(extremes) ? extremes[choice] : any;
    }
    session self = {0};
    tn_message reason = {""};
    tn_status status = tn_model_load_memory(runtime, copy, size, NULL, &self.model, &reason);
    if (status == TN_OK) status = start(&self, &reason);
    const tn_observer observer = {sizeof observer, self.context, .stage = cancel_long_loop};
    if (status == TN_OK) status = tn_context_observe(self.context, &observer, &reason);
    if (status == TN_OK) status = tn_context_run(self.context, &reason);
    close_session(&self);
    free(copy);
    ++*(status == TN_OK ? &counts->ran : &counts->refused);
    if (status == TN_OK || *reason.text) return TN_OK;
    return tn_fail(why, TN_INVALID, "status %d came without a message", status);
}

static tn_status damage(tn_runtime* runtime, const char* path, size_t count, tally* counts,
                        tn_message* why) {
    static uint8_t file[MAX_FILE_BYTES];
    FILE* stream = fopen(path, "rb");
    if (!stream) return tn_fail(why, TN_IO_ERROR, "cannot open %s", path);
    const size_t size = fread(file, 1, sizeof file, stream);
    fclose(stream);
    for (size_t round = 0; round < count && size > 1; round++) {
        TN_TRY(try_damaged(runtime, file, 1 + random_below(counts, size - 1), 0, counts, why));
        TN_TRY(try_damaged(runtime, file, size, 1 + round % 3, counts, why));
    }
    return TN_OK;
}

static void* allocate_small(tn_allocator* allocator, size_t bytes, size_t alignment) {
    (void)allocator;
    void* memory = NULL;
    if (bytes > MAX_ALLOCATION_BYTES) return NULL;
    if (alignment < sizeof memory) alignment = sizeof memory;
    return posix_memalign(&memory, alignment, bytes) == 0 ? memory : NULL;
}

static void release(tn_allocator* allocator, void* memory) {
    (void)allocator;
    free(memory);
}

int main(int count, char** arguments) {
    if (count < 4) return 2;
    tn_allocator allocator = {sizeof allocator, allocate_small, release};
    const tn_runtime_options options = {sizeof options, .allocator = &allocator};
    tn_runtime* runtime = NULL;
    tn_message why;
    tn_status status = tn_runtime_create(&options, &runtime, &why);
    if (status == TN_OK && strcmp(arguments[1], "steps") == 0) {
        status = run_script(runtime, arguments[2], arguments[3], &why);
    } else {
        tally counts = {0};
        for (int index = 3; index < count && status == TN_OK; index++) {
            const size_t rounds = strtoul(arguments[2], NULL, 10);
            status = damage(runtime, arguments[index], rounds, &counts, &why);
        }
        printf("%u %u\n", counts.ran, counts.refused);
    }
    if (status != TN_OK) fprintf(stderr, "%s\n", why.text);
    tn_runtime_release(runtime);
    return status != TN_OK;
}
