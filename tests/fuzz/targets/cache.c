/// Cache entries, of the kind that the core reads itself: the timings of a measured plan. Whatever
/// the entry holds, the model computes the right answer, or compiling it fails with a reason.
///
/// The first byte says what the rest is: damage to the entry, which must never fail a compilation;
/// or a payload, which gets a sound checksum, at its own length or at that of the true one.
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "models.h"
#include "store/store.h"

enum { DAMAGE, PAYLOAD, FITTED_PAYLOAD, KINDS };
enum { COUNT = 16, HEADER_SIZE = 8 + sizeof(tn_digest), MOST_BYTES = 1024 };

static tn_model* model;
static char directory[] = "/dev/shm/tenon-fuzz-XXXXXX";
static char entry_path[PATH_MAX];
static tn_digest key;
static uint8_t true_entry[MOST_BYTES];
static size_t true_size;

/// y = -(x * x + x)
static void emit(tn_source* source, tn_builder* builder) {
    (void)source;
    const tn_tensor* x = builder->input(builder, 0);
    const tn_tensor* square = tn_build_binary(builder, TN_BINARY_MUL, x, x);
    const tn_tensor* sum = tn_build_binary(builder, TN_BINARY_ADD, square, x);
    builder->output(builder, 0, tn_build_unary(builder, TN_UNARY_NEG, sum));
}

static void require_right_answer(tn_compiled* compiled) {
    float x[COUNT];
    for (int i = 0; i < COUNT; i++) x[i] = (float)i;
    tn_tensor input = *tn_model_describe(model)->inputs[0];
    input.data = x;
    tn_context* context = NULL;
    FUZZ_REQUIRE(tn_context_create(compiled, &context, NULL) == TN_OK);
    FUZZ_REQUIRE(tn_context_set_input(context, 0, &input, NULL) == TN_OK);
    FUZZ_REQUIRE(tn_context_run(context, NULL) == TN_OK);
    const float* y = tn_context_output(context, 0)->data;
    for (int i = 0; i < COUNT; i++) FUZZ_REQUIRE(y[i] == (float)-(i * i + i));
    tn_context_release(context);
}

static bool compile_and_run(void) {
    const tn_compile_options options = {sizeof options, TN_COMPILE_MEASURE, .thread_count = 1,
                                        .cache_directory = directory};
    tn_compiled* compiled = NULL;
    tn_message why = {""};
    if (!fuzz_succeeded(tn_compile(model, &options, &compiled, &why), &why)) return false;
    require_right_answer(compiled);
    tn_compiled_release(compiled);
    return true;
}

/// Calls `visit` with the path of each entry.
static void visit_entries(int (*visit)(const char* path)) {
    char pattern[sizeof directory + 2];
    snprintf(pattern, sizeof pattern, "%s/*", directory);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) visit(found.gl_pathv[i]);
    globfree(&found);
}

static void remove_directory(void) {
    visit_entries(unlink);
    rmdir(directory);
}

static int note_entry(const char* path) {
    snprintf(entry_path, sizeof entry_path, "%s", path);
    const char* name = strrchr(path, '/') + 1;
    for (size_t i = 0; i < sizeof key; i++)
        key.bytes[i] = (uint8_t)strtoul((char[]){name[2 * i], name[2 * i + 1], 0}, NULL, 16);
    FILE* stream = fopen(path, "rb");
    FUZZ_REQUIRE(stream);
    true_size = fread(true_entry, 1, sizeof true_entry, stream);
    return fclose(stream);
}

void fuzz_start(void) {
    static tn_tensor declared;
    static const tn_tensor* tensors[] = {&declared};
    static tn_source source = {sizeof source, 1, 1, 0, tensors, tensors, NULL, emit};
    declared = tn_tensor_of(TN_F32, 1, (int64_t[]){COUNT});
    FUZZ_REQUIRE(tn_model_create(fuzz_runtime(), &source, &model, NULL) == TN_OK);
    FUZZ_REQUIRE(mkdtemp(directory) && atexit(remove_directory) == 0);
    FUZZ_REQUIRE(compile_and_run());
    visit_entries(note_entry);
    FUZZ_REQUIRE(true_size > HEADER_SIZE && true_size < MOST_BYTES);
}

static void write_damaged(uint8_t* changes, size_t size) {
    for (size_t i = 0; i < size; i++) changes[i] ^= true_entry[i];
    FILE* stream = fopen(entry_path, "wb");
    FUZZ_REQUIRE(stream && fwrite(changes, 1, size, stream) == size && fclose(stream) == 0);
}

void fuzz_try(const uint8_t* data, size_t size) {
    if (size == 0 || size > MOST_BYTES) return;
    uint8_t bytes[MOST_BYTES] = {0};
    memcpy(bytes, data + 1, --size);
    const int kind = data[0] % KINDS;
    if (kind == DAMAGE) {
        write_damaged(bytes, size);
    } else {
        const size_t length = kind == PAYLOAD ? size : true_size - HEADER_SIZE;
        FUZZ_REQUIRE(tn_store_put(directory, &key, bytes, length, NULL) == TN_OK);
    }
    FUZZ_REQUIRE(compile_and_run() || kind != DAMAGE);
}
