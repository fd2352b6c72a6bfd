/// Every lowering against the reference kernel of the node that it replaces. Give a number as the
/// argument to try that many nodes of each op.
#include <stdlib.h>
#include <tenon/kit/elements.h>

#include "random_node.h"

static uint64_t nodes_per_op = 250;

/// A seed has the op in its low byte, and above that which way to damage the descriptor.
enum { OP_BITS = 0xFF, DAMAGED = 1 << 8, NUMBER_SHIFT = 9 };

/// Overwrites one field with a value at which arithmetic tends to go wrong.
static void damage(drawing* d) {
    static const int32_t values[] = {0, -1, 9, 64, 1 << 16, 1 << 30, INT32_MAX, INT32_MIN};
    if (!d->node.desc) return;
    const uint32_t words = *(const uint32_t*)d->node.desc / sizeof(int32_t);
    for (int count = draw(d, 1, 3); count > 0; count--) {
        const size_t offset = sizeof(int32_t) * (size_t)draw(d, 1, words - 1);
        memcpy((char*)d->desc + offset, &values[draw(d, 0, TN_COUNT(values) - 1)], sizeof(int32_t));
    }
}

static void build(tn_builder* builder, const fixture* f) {
    drawing d = {builder, f->seed * 0x9E3779B97F4A7C15U, builder->input(builder, 0)};
    d.node = tn_node_of((tn_op)(f->seed & OP_BITS), NULL, 0, d.inputs);
    d.node.rounding = draw(&d, TN_ROUNDING_FIXED, TN_ROUNDING_FLOAT_EVEN);
    d.type = draw_type(&d);
    const tn_tensor* stated[MOST_OPERANDS];
    for (int i = 0; i < MOST_OPERANDS; i++) {
        d.stated[i] = PLAIN(0);
        stated[i] = &d.stated[i];
    }
    d.node.outputs = stated;
    draw_node(&d);
    if (f->seed & DAMAGED) damage(&d);
    const tn_tensor* outputs[MOST_OPERANDS];
    builder->node(builder, &d.node, outputs);
    for (uint32_t i = 0; i < MOST_OPERANDS; i++) {
        const tn_tensor* y = outputs[i % d.node.output_count];
        if (tn_tensor_count(y) > 100000) tn_build_fail(builder, TN_INVALID, "too slow to test");
        builder->output(builder, i, y);
    }
}

static tn_status open_node(fixture* f, tn_runtime* runtime, uint64_t seed, bool lowered) {
    static const uint8_t yes = 1;
    static const char* const primitives = "ref.primitives=1";
    *f = (fixture){.build = build, .output_count = MOST_OPERANDS, .seed = seed, .runtime = runtime};
    f->inputs[0] = PLAIN(TN_BOOL);
    f->inputs[0].data = &yes;
    f->options = (tn_compile_options){.flags = TN_COMPILE_STRICT | TN_COMPILE_NO_REWRITES,
                                      .backends = "ref",
                                      .options = &primitives,
                                      .option_count = lowered};
    return fixture_open(f);
}

static void close_node(fixture* f) {
    f->runtime = NULL;
    fixture_close(f);
}

static bool floats_agree(tn_dtype dtype, double actual, double expected) {
    if (actual == expected || (isnan(actual) && isnan(expected))) return true;
    if (dtype == TN_F64) return fabs(actual - expected) <= 1e-11 * (1 + fabs(expected));
    // A few dozen f32 roundings of values up to 10 or so, then one step of a 16-bit type.
    const float step = dtype == TN_F32 ? 0 : dtype == TN_F16 ? 0x1p-10F : 0x1p-7F;
    return fabs(actual - expected) <= 1e-4F + (1e-4F + step) * fabs(expected);
}

static void assert_same_output(uint64_t seed, const tn_tensor* actual, const tn_tensor* expected) {
    const tn_dtype dtype = expected->dtype;
    assert_true(tn_same_shape(actual, expected) && actual->dtype == dtype);
    for (size_t i = 0; i < (size_t)tn_tensor_count(expected); i++) {
        bool same = false;
        if (tn_dtype_is_float(dtype)) {
            same = floats_agree(dtype, tn_get_real(actual, actual->data, i),
                                tn_get_real(expected, expected->data, i));
        } else {
            same =
                tn_get_integer(dtype, actual->data, i) == tn_get_integer(dtype, expected->data, i);
        }
        if (same) continue;
        tn_tensor_text text;
        fail_msg("node %llu: element %zu of %s, scale %g, is %.9g lowered and %.9g direct",
                 (unsigned long long)(seed >> NUMBER_SHIFT), i, tn_tensor_describe(expected, &text),
                 expected->scale, tn_get_real(actual, actual->data, i),
                 tn_get_real(expected, expected->data, i));
    }
}

/// Returns whether the node was valid and ran.
static bool compare(tn_runtime* runtime, uint64_t seed) {
    fixture direct;
    const tn_status status = open_node(&direct, runtime, seed, false);
    if (status != TN_OK) {
        if (status != TN_INVALID) fail_msg("%s", direct.why.text);
        close_node(&direct);
        return false;
    }
    fixture lowered;
    const tn_status run = fixture_run(&direct);
    // A lowering meets a bad index as early as when it is folded.
    const tn_status planned = open_node(&lowered, runtime, seed, true);
    if ((planned == TN_OK ? fixture_run(&lowered) : planned) != run) {
        fail_msg("node %llu: direct: \"%s\"; lowered: \"%s\"",
                 (unsigned long long)(seed >> NUMBER_SHIFT), direct.why.text, lowered.why.text);
    }
    for (uint32_t i = 0; run == TN_OK && i < MOST_OPERANDS; i++) {
        assert_same_output(seed, tn_context_output(lowered.context, i),
                           tn_context_output(direct.context, i));
    }
    close_node(&lowered);
    close_node(&direct);
    return run == TN_OK;
}

/// A damaged node is refused, or planned with or without its lowering; the sanitizers watch how.
static void plan_damaged(tn_runtime* runtime, uint64_t seed) {
    fixture f;
    const tn_status status = open_node(&f, runtime, seed | DAMAGED, true);
    assert_true(status == TN_OK || f.why.text[0]);
    assert_null(strstr(f.why.text, "its lowering gives"));
    close_node(&f);
}

static void lowering_matches_the_kernel(void** state) {
    const tn_op op = *(const tn_op*)*state;
    tn_runtime* runtime = NULL;
    assert_int_equal(tn_runtime_create(NULL, &runtime, NULL), TN_OK);
    uint64_t compared = 0;
    for (uint64_t number = 0; number < nodes_per_op; number++) {
        const uint64_t seed = number << NUMBER_SHIFT | (uint64_t)op;
        compared += compare(runtime, seed);
        if (number % 2) plan_damaged(runtime, seed);
    }
    tn_runtime_release(runtime);
    assert_true(compared >= nodes_per_op / 8);
}

int main(int argc, char** argv) {
    if (argc > 1) nodes_per_op = strtoull(argv[1], NULL, 10);
    if (argc > 2) cmocka_set_test_filter(argv[2]);
    tn_op ops[TN_OP_CUSTOM];
    struct CMUnitTest tests[TN_OP_CUSTOM];
    size_t count = 0;
    for (tn_op op = 1; op < TN_OP_CUSTOM; op++) {
        if (!tn_op_name(op)) continue;
        ops[count] = op;
        tests[count] = (struct CMUnitTest){tn_op_name(op), lowering_matches_the_kernel,
                                           .initial_state = &ops[count]};
        count++;
    }
    return _cmocka_run_group_tests("lowerings", tests, count, NULL, NULL);
}
