#include <tenon/kit/elements.h>

#include "draft.h"

/// Indices whose innermost `count` elements run through `sizes`. Some count from the end. In a
/// long axis, most lie near its end.
static const tn_tensor* draw_indices(draft* d, shape dims, const int64_t* sizes, int64_t count) {
    const tn_tensor* type = draft_plain(d, CHOOSE(d, "index type", TN_I32, TN_I64));
    tn_tensor* indices = draft_tensor(d, type, dims);
    for (int64_t i = 0; i < tn_tensor_count(indices); i++) {
        const int64_t size = sizes[i % count];
        const int64_t first = size > 200 && i < 30 && i % 3 != 2 ? size - size / 70 : 0;
        const int64_t index = draw(d, first, size - 1);
        tn_set_integer(indices->dtype, (void*)indices->data, i,
                       one_in(d, 4) ? index - size : index);
    }
    // Indices that nearly count up, or are nearly all one, look like a slice or a broadcast.
    const int64_t total = d->theme == CUBE ? tn_tensor_count(indices) : 0;
    const int64_t odd = total ? draw(d, 0, total) : 0;
    for (int64_t i = 0; i < total; i++) {
        const int64_t index = d->test->number % 3 ? i % sizes[i % count] : 0;
        if (i != odd) tn_set_integer(indices->dtype, (void*)indices->data, i, index);
    }
    return maybe(d, "constant indices", 3) ? indices : draft_feed(d, indices);
}

/// A shape without an empty axis: in an EMPTY case, it is the indices that have none.
static shape draw_source_shape(draft* d, uint32_t min_rank) {
    shape dims = draw_shape(d, min_rank);
    for (uint32_t axis = 0; axis < dims.rank; axis++) dims.dims[axis] += dims.dims[axis] == 0;
    return dims;
}

static int64_t draw_index_count(draft* d) {
    return d->edge == EMPTY ? 0 : choose_size(d, "indices", 1, 9, 1 << 16);
}

enum { PLAIN, BATCHED };

static void gather(draft* d) {
    const shape dims = draw_source_shape(d, 2);
    const int32_t batch_dims = d->kind == BATCHED ? draw(d, 1, dims.rank > 2 ? 2 : 1) : 0;
    const int32_t axis = bulk_elements(d) ? 1 : choose_axis(d, dims);
    const tn_gather_desc* desc = TN_DESC(
        tn_gather_desc, .axis = axis > batch_dims ? axis : batch_dims, .batch_dims = batch_dims);
    draft_note(d, "axis %d, batch_dims %d", desc->axis, batch_dims);
    shape index_dims = tn_shape_desc_of(batch_dims, dims.dims);
    const int64_t count = draw_index_count(d);
    const int32_t extra = d->edge ? 1 : CHOOSE(d, "index rank", 1, 0, 2);
    if (extra || count > 9) index_dims.dims[index_dims.rank++] = count;
    if (extra == 2) index_dims.dims[index_dims.rank++] = draw(d, 1, d->series == SIZES ? 2 : 9);
    // An embedding table is a constant.
    tn_tensor* x = draft_moved(d, draft_type(d, ACTIVATIONS), dims);
    if (every(d, "constant table", 4, 3)) d->roles[x->id] = ROLE_CONSTANT;
    const tn_tensor* indices = draw_indices(d, index_dims, &dims.dims[desc->axis], 1);
    draft_finish(d, NODE(TN_OP_GATHER, desc, x, indices), NULL);
}

/// An embedding table with more rows than 16 bits count, and rows that fill a vector.
static void embedding(draft* d) {
    const shape dims = SHAPE(70001, d->test->number ? 32 : 16);
    tn_tensor* table = draft_values(d, draft_type(d, ACTIVATIONS), dims, ACTIVATIONS);
    if (d->test->number) draft_feed(d, table);
    const tn_tensor* indices = draw_indices(d, SHAPE(1, 12), dims.dims, 1);
    draft_finish(d, NODE(TN_OP_GATHER, TN_DESC(tn_gather_desc, .axis = 0), table, indices), NULL);
}

static void gather_nd(draft* d) {
    const shape dims = draw_source_shape(d, 2);
    const int32_t batch_dims = d->kind == BATCHED;
    const int64_t depth =
        choose_between(d, "depth", bulk_elements(d) ? 2 : 1, dims.rank - batch_dims);
    shape index_dims = tn_shape_desc_of(batch_dims, dims.dims);
    const int64_t count = draw_index_count(d);
    if (d->edge || !maybe(d, "one index", 4) || count > 9)
        index_dims.dims[index_dims.rank++] = count;
    index_dims.dims[index_dims.rank++] = depth;
    const tn_tensor* x = draft_moved(d, draft_type(d, ACTIVATIONS), dims);
    const tn_tensor* indices = draw_indices(d, index_dims, dims.dims + batch_dims, depth);
    const tn_gather_desc* desc = TN_DESC(tn_gather_desc, .batch_dims = batch_dims);
    draft_finish(d, NODE(TN_OP_GATHER_ND, desc, x, indices), NULL);
}

static void gather_elements(draft* d) {
    const shape dims = draw_source_shape(d, 1);
    const tn_gather_desc* desc =
        TN_DESC(tn_gather_desc, .axis = bulk_elements(d) ? 1 : choose_axis(d, dims));
    draft_note(d, "axis %d", desc->axis);
    shape index_dims = dims;
    index_dims.dims[desc->axis] = draw_index_count(d);
    // The indices need not span the other axes.
    const int32_t other = draw_axis(d, dims);
    if (d->series && maybe(d, "fewer indices", 2) && other != desc->axis)
        index_dims.dims[other] = (dims.dims[other] + 1) / 2;
    const tn_tensor* x = draft_moved(d, draft_type(d, ACTIVATIONS), dims);
    const tn_tensor* indices = draw_indices(d, index_dims, &dims.dims[desc->axis], 1);
    draft_finish(d, NODE(TN_OP_GATHER_ELEMENTS, desc, x, indices), NULL);
}

/// Indices repeat, so the order of the updates matters.
static void scatter_nd(draft* d) {
    shape dims = draw_source_shape(d, 1);
    const int64_t depth = choose_between(d, "depth", bulk_elements(d) ? 2 : 1, dims.rank);
    const int64_t count = draw_index_count(d);
    // The tolerance is for a few updates of an element.
    if (count > 9) dims.dims[0] = count;
    shape update_dims = tn_shape_desc_of(dims.rank - depth + 1, dims.dims + depth - 1);
    update_dims.dims[0] = count;
    const tn_tensor* x = draft_input(d, dims, ACTIVATIONS);
    const tn_tensor* indices = draw_indices(d, SHAPE(count, depth), dims.dims, depth);
    const tn_tensor* updates = draft_input_of(d, x, update_dims, within(1));
    const tn_scatter_desc* desc = TN_DESC(tn_scatter_desc, .kind = d->kind);
    draft_finish(d, NODE(TN_OP_SCATTER_ND, desc, x, indices, updates), NULL);
}

static void one_hot(draft* d) {
    const shape dims = draw_shape(d, 1);
    const tn_one_hot_desc* desc =
        TN_DESC(tn_one_hot_desc, .axis = choose_between(d, "axis", 0, dims.rank),
                .depth = (int32_t)choose_size(d, "depth", 1, 9, 1 << 16));
    const tn_tensor* index_type = draft_plain(d, CHOOSE(d, "index type", TN_I32, TN_I64));
    const int64_t first = desc->depth > 200 ? desc->depth - desc->depth / 10 : -1;
    const tn_tensor* indices =
        draft_feed(d, draft_integers(d, index_type, dims, first, desc->depth));
    const tn_tensor* type = draft_type(d, ACTIVATIONS);
    const tn_tensor* on = draft_parameter(d, draft_values(d, type, SCALAR_SHAPE, (interval){1, 2}));
    const tn_tensor* off = draft_parameter(d, draft_values(d, type, SCALAR_SHAPE, within(0.5)));
    draft_finish(d, NODE(TN_OP_ONE_HOT, desc, indices, on, off), NULL);
}

/// Only values that pass, since a run that fails has nothing to compare.
static void check(draft* d) {
    const tn_tensor* x = draft_input(d, draw_shape(d, 1), (interval){1, 2});
    draft_finish(d, NODE(TN_OP_CHECK, TN_DESC(tn_check_desc, .kind = d->kind), x), NULL);
}

const family indexing_families[] = {
    {"gather", "plain", gather, PLAIN, ALL_TYPES, 9, SHAPES | CROSSED | ELEMENTS_16M | BYTES_2G},
    {"gather", "batched", gather, BATCHED, F32 | F16 | QU8 | QI8 | I64, 4, 0},
    {"gather", "vocabulary", embedding, 0, F32 | F16 | QI8, 2, NO_SERIES | IN_FULL, LEVEL_STANDARD},
    {"gather_nd", "plain", gather_nd, PLAIN, ALL_TYPES, 6, SHAPES},
    {"gather_nd", "batched", gather_nd, BATCHED, F32 | F16 | QU8 | QI8 | I64, 3, 0},
    {"gather_elements", "plain", gather_elements, 0, ALL_TYPES, 6, SHAPES},
    {"scatter_nd", "update", scatter_nd, TN_SCATTER_UPDATE, ALL_TYPES, 6, SHAPES},
    {"scatter_nd", "add", scatter_nd, TN_SCATTER_ADD, NUMBERS, 3, 0},
    {"scatter_nd", "sub", scatter_nd, TN_SCATTER_SUB, REALS | INDICES, 3, 0},
    {"scatter_nd", "mul", scatter_nd, TN_SCATTER_MUL, REALS | INDICES, 3, 0},
    {"scatter_nd", "max", scatter_nd, TN_SCATTER_MAX, REALS | INDICES, 3, 0},
    {"scatter_nd", "min", scatter_nd, TN_SCATTER_MIN, REALS | INDICES, 3, 0},
    {"one_hot", "plain", one_hot, 0, ALL_TYPES, 5, SCALAR | EMPTY},
    {"check", "index", check, TN_CHECK_INDEX, INDICES, 2, SCALAR | EMPTY},
    {"check", "divisor", check, TN_CHECK_DIVISOR, F32 | QI8 | INDICES, 2, SCALAR | EMPTY},
    {0},
};
