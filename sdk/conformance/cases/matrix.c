#include <tenon/numerics/quantize.h>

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
    NETWORK = 1 << 7,   ///< Large along two axes or all, as in a transformer.
    ANY_FORM = 1 << 8,  ///< Transposed and batched in some cases.
};

static gemm draw_gemm(draft* d) {
    static const gemm blocked[] = {{13, 35, 1157}, {7, 1061, 37}, {531, 19, 29}, {1, 203, 2311}};
    static const gemm network[] = {{197, 392, 520}, {1, 1000, 2048},  {1030, 1100, 24},
                                   {5, 32003, 40},  {1031, 10, 1050}, {64, 256, 1024}};
    const uint32_t number = d->test->number;
    if (d->kind & BLOCKED) return blocked[number % TN_COUNT(blocked)];
    if (d->kind & NETWORK) return network[number % TN_COUNT(network)];
    if (d->kind & LONG_SUM) return number % 2 ? (gemm){3, 5, 70001} : (gemm){1, 3, 270004};
    if (d->kind & NO_TERMS) return (gemm){3, 5, 0};
    // The weights are what is large.
    const int64_t bulk = bulk_elements(d);
    if (bulk) return (gemm){d->kind & VECTOR ? 1 : 2, bulk / 1000 + 3, 1009};
    if (d->edge == LARGE) {
        return (gemm){draw_named(d, "rows", 97, 103), draw_named(d, "columns", 130, 140),
                      draw_named(d, "depth", 131, 139)};
    }
    if (d->theme == AXES) return (gemm){2, 3, 5};
    if (d->edge & (NONFINITE | ROUNDINGS)) return (gemm){13, 35, 7};
    const int32_t limit = d->sums != SUMS_RANDOM ? 17 : d->kind & (BATCHED | ANY_FORM) ? 33 : 129;
    const int64_t rows =
        d->kind & VECTOR ? 1 : choose_size(d, "rows", 1, d->sums ? 7 : 19, 1 << 16);
    return (gemm){d->edge == EMPTY ? 0 : rows, choose_channels(d, "columns", limit, 1 << 16),
                  product_depth(d, choose_channels(d, "depth", limit, 1 << 16), 1)};
}

/// A family of any form has both answers.
static bool has_form(draft* d, int32_t bit, const char* name) {
    return d->kind & ANY_FORM ? maybe(d, name, 2) : d->kind & bit;
}

/// The leading axes of a and of b.
static void choose_batches(draft* d, shape* out_a, shape* out_b) {
    enum { BOTH, SHARED_B, SHARED_A, ANY, NONE, FORMS };
    *out_a = *out_b = SCALAR_SHAPE;
    if (!(d->kind & (BATCHED | ANY_FORM))) return;
    const int64_t outer = d->sums ? 1 : 2;
    shape batch = SHAPE(d->series == SIZES ? 1 : outer, choose_size(d, "batch", 1, 3, 1 << 9));
    if (d->edge == RANK8) batch = SHAPE(2, 1, 2, 1, 1, 2);
    if (d->theme == AXES) {
        batch = SHAPE(2, 2, 3, 2, 2, 2);
        *out_a = d->test->number % 4 == 2 ? batch : alternate_axes(batch, d->test->number);
        *out_b = alternate_axes(batch, d->test->number + 1);
        return;
    }
    const uint32_t form = choose(d, "broadcast", d->kind & BATCHED ? NONE : FORMS);
    if (form == NONE) return;
    *out_a = form == ANY ? draw_broadcast(d, batch) : form == SHARED_A ? SCALAR_SHAPE : batch;
    *out_b = form == ANY ? draw_broadcast(d, batch) : form == SHARED_B ? SCALAR_SHAPE : batch;
}

static shape with_matrix(shape batch, int64_t rows, int64_t columns, bool transposed) {
    batch.dims[batch.rank++] = transposed ? columns : rows;
    batch.dims[batch.rank++] = transposed ? rows : columns;
    return batch;
}

static void matmul(draft* d) {
    const interval range = choose_product_range(d);
    const gemm size = draw_gemm(d);
    const tn_matmul_desc* desc =
        TN_DESC(tn_matmul_desc, .transpose_a = has_form(d, TRANSPOSE_A, "transpose a"),
                .transpose_b = has_form(d, TRANSPOSE_B, "transpose b"));
    shape batch_a;
    shape batch_b;
    choose_batches(d, &batch_a, &batch_b);
    tn_tensor* a = draft_input(d, with_matrix(batch_a, size.m, size.k, desc->transpose_a), range);
    // In attention both operands are activations.
    if (d->kind & BATCHED) d->constant_weights = one_in(d, 3);
    const shape dims = with_matrix(batch_b, size.k, size.n, desc->transpose_b);
    const int32_t last = (int32_t)dims.rank - 1;
    const weight_axes axes = {last - desc->transpose_b, last - !desc->transpose_b};
    tn_tensor* b = draft_weights(d, dims, axes.channel, size.k);
    draft_style_sums(d, a, b, axes, size.k);
    draft_finish_product(d, NODE(TN_OP_MATMUL, desc, a, b), size.n);
}

/// In most cases nearly all weights are near their zero point, as trained ones are.
static void matmul_integer(draft* d) {
    if (choose_values(d, 1) == 0) d->sums = CHOOSE(d, "sums", SUMS_COHERENT, SUMS_CANCELLING);
    const gemm size = draw_gemm(d);
    const tn_tensor* codes = draft_plain(d, d->dtype);
    const shape dims = d->kind & BATCHED ? SHAPE(2, size.m, size.k) : SHAPE(size.m, size.k);
    tn_tensor* a = draft_feed(d, draft_integers(d, codes, dims, -128, 255));
    const tn_tensor* type = draft_covering(d, CHOOSE(d, "weights", TN_U8, TN_I8), within(1));
    const int32_t zero_point = type->zero_point;
    const int32_t reach = CHOOSE(d, "reach", 30, 55, 65, 255);
    if (maybe(d, "per channel", 3)) type = draft_per_channel(d, type, SHAPE(size.k, size.n), 1);
    tn_tensor* b =
        draft_integers(d, type, SHAPE(size.k, size.n), zero_point - reach, zero_point + reach);
    draft_style_sums(d, a, b, (weight_axes){1, 0}, size.k);
    const tn_range limits = tn_dtype_range(d->dtype);
    const int32_t place = choose_between(d, "zero point", limits.min, limits.max);
    const tn_tensor* zero = draft_feed(d, draft_integers(d, codes, SCALAR_SHAPE, place, place));
    draft_parameter(d, b);
    draft_finish(d, NODE(TN_OP_MATMUL_INTEGER, NULL, a, b, zero), draft_plain(d, TN_I32));
}

static void fully_connected(draft* d) {
    const interval range = choose_product_range(d);
    const gemm size = draw_gemm(d);
    shape dims = d->kind & BATCHED ? SHAPE(2, size.m, size.k) : SHAPE(size.m, size.k);
    if ((d->kind & VECTOR) && maybe(d, "rank 1", 2)) dims = SHAPE(size.k);
    tn_tensor* x = draft_input(d, dims, range);
    tn_tensor* weights = draft_weights(d, SHAPE(size.n, size.k), 0, size.k);
    draft_style_sums(d, x, weights, (weight_axes){0, 1, true}, size.k);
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
             equations[in_turn(d, "equation", TN_COUNT(equations))]);
    draft_note(d, "%s", desc->equation);
    int64_t sizes['z' - 'a' + 1];
    for (size_t i = 0; i < TN_COUNT(sizes); i++) sizes[i] = draw(d, 1, 7);
    const char* letters = desc->equation + strspn(desc->equation, ".");
    for (uint32_t i = 0; i < 2; i++) {
        const int32_t length = widen(d, along(d, "letter", i), 0, 1 << 8);
        if (length) sizes[letters[letters[i] == ',' ? 0 : i] - 'a'] = length;
    }
    const tn_tensor* operands[3];
    uint32_t count = 0;
    const char* cursor = desc->equation;
    do {
        operands[count++] = draft_input(d, einsum_operand(&cursor, sizes), within(1));
    } while (*cursor++ == ',');
    draft_finish(d, tn_node_of(TN_OP_EINSUM, desc, count, operands), NULL);
}

#define GEMM_EDGES (EMPTY | LARGE | NONFINITE | ROUNDINGS)

const family matrix_families[] = {
    {"batch_mat_mul", "plain", matmul, 0, WEIGHTED | INDICES | I8 | U8, 12, GEMM_EDGES},
    {"batch_mat_mul", "transpose_a", matmul, TRANSPOSE_A, WEIGHTED, 5, 0},
    {"batch_mat_mul", "transpose_b", matmul, TRANSPOSE_B, WEIGHTED, 6, LARGE},
    {"batch_mat_mul", "transpose_both", matmul, TRANSPOSE_A | TRANSPOSE_B | BATCHED, REALS, 4, 0},
    {"batch_mat_mul", "broadcast", matmul, BATCHED, REALS | (INTEGERS & ~I16), 10, RANK8},
    {"batch_mat_mul", "vector", matmul, VECTOR, WEIGHTED, 4, 0},
    {"batch_mat_mul", "blocked", matmul, BLOCKED, F32 | QI8, 4, NO_SERIES},
    {"batch_mat_mul", "long_sum", matmul, LONG_SUM, F32, 2, NO_SERIES},
    {"batch_mat_mul", "no_terms", matmul, NO_TERMS, F32 | QI8, 1, NO_SERIES},
    {"batch_mat_mul", "any", matmul, ANY_FORM, REALS | I8 | U8 | I32, 0, CROSSED},
    {"batch_mat_mul", "network", matmul, NETWORK, F32 | QI8, 6, NO_SERIES, LEVEL_STANDARD},
    {"batch_mat_mul", "network_transposed", matmul, NETWORK | TRANSPOSE_A | TRANSPOSE_B, F32, 6,
     NO_SERIES, LEVEL_STANDARD},
    {"fully_connected", "plain", fully_connected, 0, WEIGHTED | I8 | U8, 20, GEMM_EDGES | CROSSED},
    {"fully_connected", "vector", fully_connected, VECTOR, WEIGHTED, 8,
     CROSSED | ELEMENTS_16M | BYTES_2G},
    {"fully_connected", "network", fully_connected, NETWORK, F32 | QU8 | QI8C, 6, NO_SERIES,
     LEVEL_STANDARD},
    {"fully_connected", "batched", fully_connected, BATCHED, WEIGHTED, 5, 0},
    {"fully_connected", "blocked", fully_connected, BLOCKED, F32 | QU8 | QI8C, 4, NO_SERIES},
    {"fully_connected", "long_sum", fully_connected, LONG_SUM, F32, 2, NO_SERIES},
    {"fully_connected", "no_terms", fully_connected, NO_TERMS, F32 | QI8, 1, NO_SERIES},
    {"einsum", "plain", einsum, 0, FLOATS | INDICES, 2 * TN_COUNT(equations), 0},
    {"matmul_integer", "plain", matmul_integer, 0, U8 | I8, 24, EMPTY | LARGE | CROSSED},
    {"matmul_integer", "vector", matmul_integer, VECTOR, U8 | I8, 16, 0},
    {"matmul_integer", "batched", matmul_integer, BATCHED, U8 | I8, 4, 0},
    {"matmul_integer", "blocked", matmul_integer, BLOCKED, U8, 8, NO_SERIES},
    {"matmul_integer", "long_sum", matmul_integer, LONG_SUM, U8, 2, NO_SERIES},
    {"matmul_integer", "no_terms", matmul_integer, NO_TERMS, U8, 1, NO_SERIES},
    {0},
};
