// Attention as decoders have it, against ref: lengths, windows, masks that hide whole blocks, and
// rows that are not finite.
#include <float.h>
#include <math.h>

#include "compare.h"

#ifdef EMULATED
#include <tenon/plugin.h>
extern const tn_plugin simde_plugin;
#define PLUGIN &simde_plugin
enum { CASES = 30 };
#else
#define PLUGIN NULL
enum { CASES = 200 };
#endif

enum { Q, K, V, MASK, CONDITION, LENGTHS, OPERANDS };
/// The one input is a pool of values, from which the operands are cut.
enum { POOL = 1 << 18 };

static value variable(tn_builder* builder, uint64_t* state, tn_tensor shape) {
    const int64_t count = tn_tensor_count(&shape);
    const int64_t start = random_below(state, (uint32_t)(POOL - count));
    const value flat = tn_build_narrow(builder, builder->input(builder, 0), 0, start, count);
    return tn_build_reshape(builder, flat, shape.rank, shape.dims);
}

/// `x` with NaN in its rows from `first[batch]` on, or with `only` just in that row.
static value with_nan_rows(tn_builder* builder, value x, const int32_t* first, bool only) {
    const tn_tensor shape = F32(x->dims[0], 1, x->dims[2], 1);
    float* terms = builder->allocate(builder, tn_tensor_bytes(&shape));
    for (int64_t i = 0; i < tn_tensor_count(&shape); i++) {
        const int64_t past = i % x->dims[2] - first[i / x->dims[2]];
        terms[i] = past == 0 || (past > 0 && !only) ? NAN : 0;
    }
    return tn_build_binary(builder, TN_BINARY_ADD, x,
                           tn_build_constant(builder, TN_F32, 4, shape.dims, terms));
}

/// Hides the future as exporters do, and sometimes some padding on the left, and so whole rows.
static value causal_mask(tn_builder* builder, uint64_t* state, int64_t queries, int64_t keys,
                         float hidden) {
    const int64_t padding = PICK(state, 0, 0, 3, 70);
    float* mask = builder->allocate(builder, (size_t)(queries * keys) * sizeof *mask);
    for (int64_t i = 0; i < queries * keys; i++) {
        const bool seen = i % keys >= padding && i % keys <= i / keys + keys - queries;
        mask[i] = seen ? (float)random_below(state, 3) : hidden;
    }
    return tn_build_constant(builder, TN_F32, 2, (int64_t[]){queries, keys}, mask);
}

static void build_attention(tn_builder* builder, const fixture* self) {
    uint64_t state = self->seed;
    const int64_t batch = PICK(&state, 1, 1, 2);
    const int64_t groups = PICK(&state, 1, 2);
    const int64_t heads = groups * PICK(&state, 1, 2, 3, 4, 7);
    const int64_t queries = PICK(&state, 1, 1, 2, 5, 19, 90);
    const int64_t keys =
        queries + (queries < 5 ? PICK(&state, 0, 6, 130, 1030) : PICK(&state, 0, 9, 70));
    const int64_t depth = PICK(&state, 16, 32);
    tn_attention_desc desc = {sizeof desc, 0.4F, (float)PICK(&state, 0, 0, 2)};
    desc.causal = one_in(&state, 2);
    desc.window = desc.causal ? PICK(&state, 0, 0, 1, 20, 600) : 0;
    desc.nan_rows = PICK(&state, 0, TN_NAN_ROWS_KEEP, TN_NAN_ROWS_ZERO_WEIGHTS);
    value inputs[OPERANDS] = {variable(builder, &state, F32(batch, heads, queries, depth))};
    inputs[K] = variable(builder, &state, F32(batch, groups, keys, depth));
    inputs[V] = variable(builder, &state, F32(batch, groups, keys, PICK(&state, 16, 48)));
    int32_t rows[2];
    for (size_t i = 0; i < TN_COUNT(rows); i++) {
        rows[i] = (int32_t)(keys - random_below(&state, (uint32_t)keys + 1) / PICK(&state, 1, 8));
    }
    if (one_in(&state, 2)) {
        inputs[LENGTHS] = tn_build_constant(builder, TN_I32, 1, &batch, rows);
        for (int i = K; i <= V; i++) inputs[i] = with_nan_rows(builder, inputs[i], rows, false);
        if (one_in(&state, 3)) {
            for (int i = K; i <= V; i++) {
                inputs[i] =
                    tn_build_cast(builder, tn_build_cast(builder, inputs[i], TN_F16), TN_F32);
            }
        }
    } else if (desc.causal) {
        desc.causal_offset = (int32_t)(keys - queries) - PICK(&state, 0, 0, 3);
    } else if (one_in(&state, 2)) {
        const int spoilt = PICK(&state, K, V);
        inputs[spoilt] = with_nan_rows(builder, inputs[spoilt], rows, true);
    }
    if (!desc.causal || one_in(&state, 3)) {
        // Only these rules round a score plus its mask to f32.
        const float hidden = desc.nan_rows && one_in(&state, 2) ? -FLT_MAX : -INFINITY;
        inputs[MASK] = causal_mask(builder, &state, queries, keys, hidden);
    }
    if (one_in(&state, 6)) {
        desc.fill = -2;
        inputs[CONDITION] = tn_build_compare(builder, TN_COMPARE_LESS,
                                             variable(builder, &state, F32(queries, keys)),
                                             tn_build_scalar(builder, TN_F32, 0.5));
    }
    const value y = tn_build_op(builder, TN_OP_ATTENTION, &desc, OPERANDS, inputs);
    // A number that no result comes near stands for NaN, which is equal to nothing.
    const value is_nan = tn_build_compare(builder, TN_COMPARE_NOT_EQUAL, y, y);
    builder->output(builder, 0,
                    tn_build_select(builder, is_nan, tn_build_scalar(builder, TN_F32, 99), y));
}

static void every_algorithm_matches_with_lengths_windows_and_masks(void** state) {
    (void)state;
    static const char* const expected[] = {"attention stream", "attention tiles", "attention gemm"};
    static const char* const general = BACKEND ".algorithm=general";
    int seen[TN_COUNT(expected)] = {0};
    for (uint64_t seed = 0; seed < CASES; seed++) {
        fixture graph = {
            .build = build_attention, .inputs = {F32(POOL)}, .seed = seed, .plugins = {PLUGIN}};
        graph.options = (tn_compile_options){
            .options = &general, .option_count = seed % 5 == 0, .thread_count = 1 + seed % 4};
        const char* steps = compare(graph, 1e-5F);
        for (size_t i = 0; i < TN_COUNT(expected); i++)
            seen[i] += strstr(steps, expected[i]) != NULL;
    }
    for (size_t i = 0; i < TN_COUNT(expected); i++) assert_true(seen[i] >= CASES / 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_algorithm_matches_with_lengths_windows_and_masks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
