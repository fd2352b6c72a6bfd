#include <math.h>

#include "draft.h"

/// A product of an M by K and a K by N matrix.
typedef struct gemm {
    int64_t m, n, k;
} gemm;

enum {
    TRANSPOSE_A = 1 << 0,
    TRANSPOSE_B = 1 << 1,
    BATCHED = 1 << 2,
    VECTOR = 1 << 3,   ///< One row.
    BLOCKED = 1 << 4,  ///< Long along one axis or another, to cross a cache block.
    NO_TERMS = 1 << 5,
    LONG_SUM = 1 << 6,  ///< More terms than a GPU's work-item may loop over.
};

static gemm draw_gemm(draft* d) {
    static const gemm blocked[] = {{13, 35, 1157}, {7, 1061, 37}, {531, 19, 29}, {1, 203, 2311}};
    if (d->kind & BLOCKED) return blocked[d->test->number % TN_COUNT(blocked)];
    if (d->kind & LONG_SUM) return d->test->number % 2 ? (gemm){3, 5, 70001} : (gemm){1, 3, 270004};
    if (d->kind & NO_TERMS) return (gemm){3, 5, 0};
    if (d->edge == LARGE) return (gemm){draw(d, 97, 103), draw(d, 130, 140), draw(d, 131, 139)};
    if (d->edge & (NONFINITE | ROUNDINGS)) return (gemm){13, 35, 7};
    const int64_t rows = d->kind & VECTOR ? 1 : draw(d, 1, 19);
    const int32_t limit = d->kind & BATCHED ? 33 : 129;
    return (gemm){d->edge == EMPTY ? 0 : rows, draw_channels(d, limit), draw_channels(d, limit)};
}

static shape with_matrix(shape batch, int64_t rows, int64_t columns, bool transposed) {
    batch.dims[batch.rank++] = transposed ? columns : rows;
    batch.dims[batch.rank++] = transposed ? rows : columns;
    return batch;
}

static void matmul(draft* d) {
    const gemm size = draw_gemm(d);
    const tn_matmul_desc* desc = TN_DESC(tn_matmul_desc, .transpose_a = d->kind & TRANSPOSE_A,
                                         .transpose_b = (d->kind & TRANSPOSE_B) != 0);
    shape batch = SCALAR_SHAPE;
    if (d->kind & BATCHED)
        batch = d->edge == RANK8 ? SHAPE(2, 1, 2, 1, 1, 2) : SHAPE(2, draw(d, 1, 3));
    const shape batch_a = one_in(d, 3) ? draw_broadcast(d, batch) : batch;
    const shape batch_b = one_in(d, 2) ? draw_broadcast(d, batch) : batch;
    const tn_tensor* a =
        draft_input(d, with_matrix(batch_a, size.m, size.k, desc->transpose_a), ACTIVATIONS);
    // In attention both operands are activations.
    if (d->kind & BATCHED) d->constant_weights = one_in(d, 3);
    const shape dims = with_matrix(batch_b, size.k, size.n, desc->transpose_b);
    const int32_t channel_axis = (int32_t)dims.rank - (desc->transpose_b ? 2 : 1);
    const tn_tensor* b = draft_weights(d, dims, channel_axis, size.k);
    draft_finish_product(d, NODE(TN_OP_MATMUL, desc, a, b), size.n);
}

/// In most cases nearly all weights are near their zero point, as trained ones are.
static void matmul_integer(draft* d) {
    const gemm size = draw_gemm(d);
    const tn_tensor* codes = draft_plain(d, d->dtype);
    const shape dims = d->kind & BATCHED ? SHAPE(2, size.m, size.k) : SHAPE(size.m, size.k);
    const tn_tensor* a = draft_feed(d, draft_integers(d, codes, dims, -128, 255));
    const tn_tensor* type = draft_covering(d, PICK(d, TN_U8, TN_I8), within(1));
    const int32_t zero_point = type->zero_point;
    const int32_t reach = PICK(d, 30, 55, 65, 255);
    if (one_in(d, 3)) type = draft_per_channel(d, type, SHAPE(size.k, size.n), 1);
    tn_tensor* b =
        draft_integers(d, type, SHAPE(size.k, size.n), zero_point - reach, zero_point + reach);
    const tn_tensor* zero = draft_feed(d, draft_integers(d, codes, SCALAR_SHAPE, -128, 255));
    draft_finish(d, NODE(TN_OP_MATMUL_INTEGER, NULL, a, draft_parameter(d, b), zero),
                 draft_plain(d, TN_I32));
}

static void fully_connected(draft* d) {
    const gemm size = draw_gemm(d);
    shape dims = d->kind & BATCHED ? SHAPE(2, size.m, size.k) : SHAPE(size.m, size.k);
    if ((d->kind & VECTOR) && one_in(d, 2)) dims = SHAPE(size.k);
    const tn_tensor* x = draft_input(d, dims, ACTIVATIONS);
    const tn_tensor* weights = draft_weights(d, SHAPE(size.n, size.k), 0, size.k);
    const tn_tensor* bias = draft_bias(d, x, weights, size.n);
    draft_finish_product(d, NODE(TN_OP_FULLY_CONNECTED, NULL, x, weights, bias), size.n);
}

static const char* const equations[] = {
    "ij,jk->ik",
    "bij,bkj->bik",
    "bhsd,bhtd->bhst",
    "ij->ji",
    "ij->i",
    "ii->i",
    "ii",
    "i,j->ij",
    "i,i",
    "ij,jk,kl->il",
    "ij,ij->ij",
    "ij,kj",
    "...ij,...jk->...ik",
    "abc,cd->dba",
};

/// The shape of the operand that `*cursor` points to; moves the cursor past it.
static shape einsum_operand(const char** cursor, const int64_t* sizes) {
    shape dims = SCALAR_SHAPE;
    for (; **cursor && **cursor != ',' && **cursor != '-'; ++*cursor) {
        // An ellipsis stands for three axes here, one for each dot.
        dims.dims[dims.rank++] = **cursor == '.' ? 2 : sizes[**cursor - 'a'];
    }
    return dims;
}

static void einsum(draft* d) {
    tn_einsum_desc* desc = TN_DESC(tn_einsum_desc, .equation = "");
    snprintf(desc->equation, sizeof desc->equation, "%s",
             equations[d->test->number % TN_COUNT(equations)]);
    draft_note(d, "%s", desc->equation);
    int64_t sizes['z' - 'a' + 1];
    for (size_t i = 0; i < TN_COUNT(sizes); i++) sizes[i] = draw(d, 1, 7);
    const tn_tensor* operands[3];
    uint32_t count = 0;
    const char* cursor = desc->equation;
    do {
        operands[count++] = draft_input(d, einsum_operand(&cursor, sizes), within(1));
    } while (*cursor++ == ',');
    draft_finish(d, tn_node_of(TN_OP_EINSUM, desc, count, operands), NULL);
}

enum { PLAIN, MASKED, CAUSAL, GROUPED, CAPPED, FILLED };

static const tn_tensor* attention_mask(draft* d, shape scores) {
    shape dims = one_in(d, 2) ? scores : SHAPE(scores.dims[0], 1, 1, scores.dims[3]);
    if (one_in(d, 4)) dims = SHAPE(scores.dims[2], scores.dims[3]);
    tn_tensor* mask = draft_values(d, draft_plain(d, d->dtype), dims, within(1));
    // Where there are several rows, the first has no key left.
    const int64_t count = tn_tensor_count(mask);
    const int64_t hidden = count > scores.dims[3] ? scores.dims[3] : 0;
    for (int64_t i = 0; i < count; i++) {
        if (i < hidden || one_in(d, 4)) draft_set(d, mask, i, -INFINITY);
    }
    return draft_feed(d, mask);
}

/// Some conditions hold for whole rows.
static const tn_tensor* attention_condition(draft* d, shape scores) {
    if (one_in(d, 2)) scores.dims[1] = 1;
    if (one_in(d, 3)) scores.dims[PICK(d, 2, 3)] = 1;
    return draft_feed(d, draft_integers(d, draft_plain(d, TN_BOOL), scores, 0, 1));
}

static void attention(draft* d) {
    const bool large = d->edge == LARGE;
    const int64_t batch = large ? 1 : draw_batch(d);
    const int64_t key_heads = draw(d, 1, 2);
    const int64_t heads = key_heads * (d->kind == GROUPED ? draw(d, 2, 3) : 1);
    const int64_t queries = large ? 70 : draw(d, 1, 13);
    const int64_t keys = large ? 141 : draw_channels(d, 33);
    const int64_t depth = draw_channels(d, 33);
    const int64_t value_depth = one_in(d, 2) ? depth : draw_channels(d, 33);
    tn_attention_desc desc = {
        sizeof desc, .scale = 1 / sqrtf((float)depth), .softcap = d->kind == CAPPED ? 1.5F : 0,
        .causal = d->kind == CAUSAL,
        .causal_offset = d->kind == CAUSAL ? PICK(d, 0, (int32_t)(keys - queries)) : 0};
    if (desc.causal) draft_note(d, "causal offset %d", desc.causal_offset);
    if (d->kind == FILLED) {
        desc.nan_rows = (int32_t)draw(d, 0, TN_NAN_ROWS_ZERO_WEIGHTS);
        desc.fill = one_in(d, 2) ? -INFINITY : -2;
        desc.fills_where_true = one_in(d, 2);
        draft_note(d, "nan_rows %d, fill %g", desc.nan_rows, desc.fill);
    }
    const tn_tensor* q = draft_input(d, SHAPE(batch, heads, queries, depth), ACTIVATIONS);
    const tn_tensor* k = draft_input(d, SHAPE(batch, key_heads, keys, depth), ACTIVATIONS);
    const tn_tensor* v = draft_input(d, SHAPE(batch, key_heads, keys, value_depth), ACTIVATIONS);
    const shape scores = SHAPE(batch, heads, queries, keys);
    const bool masked = d->kind == MASKED || (d->kind == FILLED && one_in(d, 2));
    const tn_tensor* mask = masked ? attention_mask(d, scores) : NULL;
    if (d->kind == FILLED) {
        const tn_tensor* condition = attention_condition(d, scores);
        draft_finish(d, NODE(TN_OP_ATTENTION, &desc, q, k, v, mask, condition), NULL);
    } else {
        draft_finish(d, NODE(TN_OP_ATTENTION, &desc, q, k, v, mask), NULL);
    }
}

static void rotary(draft* d) {
    const int64_t batch = draw_batch(d);
    const int64_t tokens = d->edge == LARGE ? 301 : draw(d, 1, 9);
    const int64_t width = 2 * draw_channels(d, 33);
    const bool heads_first = one_in(d, 2);
    const shape dims =
        heads_first ? SHAPE(batch, 3, tokens, width) : SHAPE(batch, tokens, 3, width);
    const shape angles = heads_first ? SHAPE(tokens, width) : SHAPE(batch, tokens, 1, width);
    const tn_tensor* x = draft_input(d, dims, ACTIVATIONS);
    const tn_tensor* cosines = draft_input(d, angles, within(1));
    const tn_tensor* sines = draft_input(d, angles, within(1));
    draft_finish(d, NODE(TN_OP_ROTARY, NULL, x, cosines, sines), NULL);
}

#define GEMM_EDGES (EMPTY | LARGE | NONFINITE | ROUNDINGS)

const family matrix_families[] = {
    {"batch_mat_mul", "plain", matmul, 0, WEIGHTED | INDICES | I8 | U8, 12, GEMM_EDGES},
    {"batch_mat_mul", "transpose_a", matmul, TRANSPOSE_A, WEIGHTED, 5, 0},
    {"batch_mat_mul", "transpose_b", matmul, TRANSPOSE_B, WEIGHTED, 6, LARGE},
    {"batch_mat_mul", "transpose_both", matmul, TRANSPOSE_A | TRANSPOSE_B | BATCHED, REALS, 4, 0},
    {"batch_mat_mul", "broadcast", matmul, BATCHED, REALS | (INTEGERS & ~I16), 10, RANK8},
    {"batch_mat_mul", "vector", matmul, VECTOR, WEIGHTED, 4, 0},
    {"batch_mat_mul", "blocked", matmul, BLOCKED, F32 | QI8, 4, 0},
    {"batch_mat_mul", "long_sum", matmul, LONG_SUM, F32, 2, 0},
    {"batch_mat_mul", "no_terms", matmul, NO_TERMS, F32 | QI8, 1, 0},
    {"fully_connected", "plain", fully_connected, 0, WEIGHTED | I8 | U8, 20, GEMM_EDGES},
    {"fully_connected", "vector", fully_connected, VECTOR, WEIGHTED, 8, 0},
    {"fully_connected", "batched", fully_connected, BATCHED, WEIGHTED, 5, 0},
    {"fully_connected", "blocked", fully_connected, BLOCKED, F32 | QU8 | QI8C, 4, 0},
    {"fully_connected", "long_sum", fully_connected, LONG_SUM, F32, 2, 0},
    {"fully_connected", "no_terms", fully_connected, NO_TERMS, F32 | QI8, 1, 0},
    {"einsum", "plain", einsum, 0, FLOATS | INDICES, 2 * TN_COUNT(equations), 0},
    {"attention", "plain", attention, PLAIN, FLOATS, 8, EMPTY | LARGE},
    {"attention", "masked", attention, MASKED, FLOATS, 8, LARGE},
    {"attention", "causal", attention, CAUSAL, FLOATS, 8, LARGE},
    {"attention", "grouped", attention, GROUPED, FLOATS, 4, 0},
    {"attention", "capped", attention, CAPPED, FLOATS, 4, 0},
    {"attention", "filled", attention, FILLED, FLOATS, 16, LARGE},
    {"matmul_integer", "plain", matmul_integer, 0, U8 | I8, 24, EMPTY | LARGE},
    {"matmul_integer", "vector", matmul_integer, VECTOR, U8 | I8, 16, 0},
    {"matmul_integer", "batched", matmul_integer, BATCHED, U8 | I8, 4, 0},
    {"matmul_integer", "blocked", matmul_integer, BLOCKED, U8, 8, 0},
    {"matmul_integer", "long_sum", matmul_integer, LONG_SUM, U8, 2, 0},
    {"matmul_integer", "no_terms", matmul_integer, NO_TERMS, U8, 1, 0},
    {"rotary", "plain", rotary, 0, FLOATS, 8, EMPTY | LARGE},
    {0},
};
