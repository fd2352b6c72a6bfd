/// A model described by a function, taken as far as a context.
#ifndef TENON_TESTS_FIXTURE_H
#define TENON_TESTS_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <tenon/tenon.h>

enum { MOST_OPERANDS = 4 };

/// An f32 tensor description: `F32(2, 3)`.
#define F32(...) \
    tn_tensor_of(TN_F32, TN_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})

/// A test sets the first part and leaves the rest zero.
typedef struct fixture {
    tn_source source;
    void (*build)(tn_builder* builder, const struct fixture* self);
    uint32_t input_count;   ///< 0 means 1.
    uint32_t output_count;  ///< 0 means 1.
    tn_tensor inputs[MOST_OPERANDS];
    const char* output_names[MOST_OPERANDS];
    bool takes_symbols;  ///< The inputs are declared as they are when the model is made.
    uint64_t seed;
    tn_compile_options options;
    tn_allocator* allocator;
    size_t memory_budget;
    const struct tn_plugin* plugins[2];  ///< Registered beside those that are discovered.

    tn_runtime* runtime;  ///< Made by `fixture_open` unless set.
    tn_model* model;      ///< Likewise.
    tn_compiled* compiled;
    tn_context* context;
    tn_message why;
    tn_message notices;
    const tn_tensor* declared[MOST_OPERANDS];
    tn_tensor first_inputs[MOST_OPERANDS];
    tn_tensor outputs[MOST_OPERANDS];
    const tn_tensor* declared_outputs[MOST_OPERANDS];
} fixture;

/// Makes only the runtime.
tn_status fixture_start(fixture* f);
tn_status fixture_open(fixture* f);
void fixture_close(fixture* f);

/// Runs with the fixture's `inputs`, which then need their data.
tn_status fixture_run(fixture* f);
/// Opens if need be, runs with `x` as the first input, and returns the first output.
const float* fixture_compute(fixture* f, const float* x);
const tn_plan* fixture_plan(fixture* f);

tn_compile_statistics fixture_statistics(const fixture* f);

uint32_t count_nodes(const tn_plan* plan, tn_op op);
uint32_t count_steps(const tn_plan* plan, tn_step_kind kind);

/// A number below `limit`, from a seeded sequence.
uint32_t random_below(uint64_t* state, uint32_t limit);
/// Seeded values from -1 to 1.
void fill_randomly(uint64_t* state, float* values, int64_t count);
const tn_tensor* random_constant(tn_builder* builder, uint64_t* state, tn_tensor like);

/// A 3x3 convolution of the same size, on a channels-first tensor, as the ONNX reader builds it.
const tn_tensor* channels_first_conv(tn_builder* builder, uint64_t* state, const tn_tensor* x,
                                     int64_t channels);

void remove_tree(const char* folder);

/// Counts, poisons and guards the allocations, and fails the one numbered `fail_at` (from 1).
typedef struct test_heap {
    tn_allocator base;
    long fail_at;
    _Atomic long made;
    _Atomic long live;
    _Atomic long live_bytes;
    size_t largest;  ///< Not 0: larger allocations fail.
} test_heap;

test_heap test_heap_of(long fail_at);

#define assert_ok(f, call)                                  \
    do {                                                    \
        if ((call) != TN_OK) fail_msg("%s", (f)->why.text); \
    } while (0)

#define assert_mentions(text, part)                                               \
    do {                                                                          \
        if (!strstr((text), (part))) fail_msg("\"%s\" lacks \"%s\"", text, part); \
    } while (0)

void assert_all_close(const float* actual, const float* expected, int64_t count, float tolerance);

#endif
