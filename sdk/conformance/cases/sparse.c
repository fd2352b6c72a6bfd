/// Ops that read a few rows of a table past 4 GiB. The other rows are never touched, so they take
/// neither memory nor time.
#include <tenon/kit/elements.h>

#include "draft.h"

enum { WIDTH = 4128, READ_ROWS = 6, BLOCK_SIZE = 32 };

/// Past 2^32 bytes and 2^31 elements.
static int64_t count_rows(const tn_tensor* type) {
    const int64_t elements = INT64_C(1) << (tn_dtype_size(type->dtype) == 1 ? 32 : 31);
    return (elements / WIDTH / READ_ROWS + 50) * READ_ROWS;
}

/// The rows that are read are evenly spaced, and end with the last.
static int64_t row_at(int64_t rows, int64_t index) {
    return (index + 1) * (rows / READ_ROWS) - 1;
}

static tn_tensor* sparse_table(draft* d, const tn_tensor* type, int64_t rows, int64_t width,
                               interval range) {
    const tn_tensor* values = draft_values(d, type, SHAPE(READ_ROWS, width), range);
    tn_tensor* table = draft_sparse_tensor(d, type, SHAPE(rows, width));
    const size_t bytes = (size_t)width * tn_dtype_size(type->dtype);
    for (int64_t i = 0; i < READ_ROWS; i++) {
        memcpy((char*)table->data + (size_t)row_at(rows, i) * bytes,
               (const char*)values->data + (size_t)i * bytes, bytes);
    }
    return draft_feed(d, table);
}

static const tn_tensor* row_indices(draft* d, int64_t rows, shape dims) {
    tn_tensor* indices = draft_tensor(d, draft_plain(d, d->test->number ? TN_I64 : TN_I32), dims);
    for (int64_t i = 0; i < READ_ROWS; i++)
        tn_set_integer(indices->dtype, (void*)indices->data, (size_t)i, row_at(rows, i));
    return draft_feed(d, indices);
}

/// The kind is the op.
static void gather(draft* d) {
    const tn_tensor* type = draft_type(d, ACTIVATIONS);
    const int64_t rows = count_rows(type);
    const tn_tensor* table = sparse_table(d, type, rows, WIDTH, ACTIVATIONS);
    // An embedding table is a constant. Compiling reads those through, so one case has to do.
    if (d->test->number == 0 && d->kind == TN_OP_GATHER && d->dtype == TN_F16)
        d->roles[table->id] = ROLE_CONSTANT;
    const tn_tensor* indices = row_indices(d, rows, SHAPE(READ_ROWS, 1));
    draft_finish(d, NODE(d->kind, TN_DESC(tn_gather_desc, .axis = 0), table, indices), NULL);
}

/// The kind says whether it takes all the rows that have values, or only the last.
static void slice(draft* d) {
    const tn_tensor* type = draft_type(d, ACTIVATIONS);
    const int64_t rows = count_rows(type);
    const tn_tensor* table = sparse_table(d, type, rows, WIDTH, ACTIVATIONS);
    const tn_slice_desc* desc = TN_DESC(
        tn_slice_desc, .begin = {d->kind ? row_at(rows, 0) : rows - 2, 1},
        .step = {d->kind ? rows / READ_ROWS : 1, 1}, .size = {d->kind ? READ_ROWS : 2, WIDTH - 1});
    draft_finish(d, NODE(TN_OP_SLICE, desc, table), NULL);
}

static void block_gather(draft* d) {
    const int32_t bits = d->test->number ? 8 : 4;
    const tn_blocks_desc desc = {sizeof desc, bits, BLOCK_SIZE, WIDTH * 8 / bits};
    const tn_tensor* bytes = draft_plain(d, TN_U8);
    const tn_tensor* real = draft_plain(d, d->dtype);
    const int64_t rows = count_rows(bytes);
    const tn_tensor* codes = sparse_table(d, bytes, rows, WIDTH, (interval){0, 11});
    const tn_tensor* scales =
        sparse_table(d, real, rows, desc.depth / BLOCK_SIZE, (interval){0.004, 0.008});
    const tn_tensor* indices = row_indices(d, rows, SHAPE(READ_ROWS));
    draft_finish(d, NODE(TN_OP_BLOCK_GATHER, &desc, indices, codes, scales), real);
}

#define TABLE(layer, build, kind, types, count) \
    { layer, "4gib", build, kind, types, count, NO_SERIES | IN_FULL | VAST, LEVEL_STANDARD }

const family sparse_families[] = {
    TABLE("gather", gather, TN_OP_GATHER, F32 | F16 | QU8 | QI8, 2),
    TABLE("gather_nd", gather, TN_OP_GATHER_ND, F32 | F16 | QI8, 2),
    TABLE("slice", slice, false, F32 | F16 | QI8, 1),
    TABLE("strided_slice", slice, true, F32 | F16 | QI8, 1),
    TABLE("block_gather", block_gather, 0, F32 | F16, 2),
    {0},
};
