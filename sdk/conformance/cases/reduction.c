#include <math.h>

#include "draft.h"

enum { ANY_AXES = 0, LAST_AXIS = 1 << 8, SPATIAL_AXES = 1 << 9, ALL_AXES = 1 << 10 };

static uint32_t draw_reduced_axes(draft* d, shape dims) {
    const uint32_t all = (1U << dims.rank) - 1;
    if (d->kind & LAST_AXIS) return 1U << (dims.rank - 1);
    if (d->kind & SPATIAL_AXES) return 1U << 1 | 1U << 2;
    return d->kind & ALL_AXES || !all ? all : (uint32_t)draw(d, 1, all);
}

static void reduce(draft* d) {
    const int32_t kind = d->kind & 0xFF;
    shape dims = draw_shape(d, d->kind & SPATIAL_AXES ? 4 : 1);
    // Few factors, so that no order of them overflows or underflows f16.
    if (kind == TN_REDUCE_PRODUCT && !d->edge)
        dims = SHAPE(draw(d, 1, 3), draw(d, 1, 2), draw(d, 1, 5));
    const uint32_t axes = draw_reduced_axes(d, dims);
    double terms = 1;
    for (uint32_t axis = 0; axis < dims.rank; axis++) {
        if (axes >> axis & 1) terms *= fmax((double)dims.dims[axis], 1);
    }
    const tn_reduce_desc* desc =
        TN_DESC(tn_reduce_desc, .kind = kind, .axes = axes, .keep_dims = one_in(d, 2));
    draft_note(d, "axes 0x%x", axes);
    const bool factors = kind == TN_REDUCE_PRODUCT && d->dtype != TN_BOOL;
    const tn_tensor* x = draft_input(d, dims, factors ? (interval){0.75, 1.25} : ACTIVATIONS);
    const tn_tensor* y = NULL;
    if (kind == TN_REDUCE_SUM) y = draft_result(d, within(3 * sqrt(terms)));
    if (kind == TN_REDUCE_MEAN && !one_in(d, 3)) y = draft_result(d, within(1));
    if (kind == TN_REDUCE_PRODUCT) y = draft_result(d, (interval){0, 2});
    draft_finish(d, NODE(TN_OP_REDUCE, desc, x), y);
}

/// An input to rank along `*out_axis`, which is not empty. In every other case it is full of ties.
static const tn_tensor* ranked_input(draft* d, int32_t* out_axis) {
    shape dims = draw_shape(d, 2);
    *out_axis = d->test->number % 3 == 0 ? (int32_t)dims.rank - 1 : draw_axis(d, dims);
    if (dims.dims[*out_axis] == 0) *out_axis = *out_axis ? 0 : 1;
    draft_note(d, "axis %d", *out_axis);
    const bool ties = d->test->number % 2;
    const interval range = ties ? within(d->dtype == TN_I16 ? 2e-4 : 0.05) : ACTIVATIONS;
    tn_tensor* x = draft_input_of(d, draft_type(d, ACTIVATIONS), dims, range);
    if (ties && tn_dtype_is_float(d->dtype)) draft_coarsen(d, x);
    return x;
}

static const tn_tensor* draw_index_type(draft* d) {
    return one_in(d, 2) ? draft_plain(d, TN_I64) : NULL;
}

enum { SMALLEST = 0, LARGEST = 1, LAST_WINS = 2 };

static void arg_min_max(draft* d) {
    tn_arg_desc* desc =
        TN_DESC(tn_arg_desc, .largest = d->kind & LARGEST, .last = (d->kind & LAST_WINS) != 0);
    const tn_tensor* x = ranked_input(d, &desc->axis);
    draft_finish(d, NODE(TN_OP_ARG_MIN_MAX, desc, x), draw_index_type(d));
}

static void top_k(draft* d) {
    tn_top_k_desc* desc = TN_DESC(tn_top_k_desc, .largest = d->kind);
    const tn_tensor* x = ranked_input(d, &desc->axis);
    desc->k = draw(d, 1, x->dims[desc->axis]);
    const tn_tensor* types[] = {NULL, draw_index_type(d)};
    draft_finish_all(d, NODE(TN_OP_TOP_K, desc, x), TN_COUNT(types), types);
}

enum { EXCLUSIVE = 1, REVERSED = 2 };

static void cumsum(draft* d) {
    const shape dims = draw_shape(d, 1);
    const tn_cumsum_desc* desc =
        TN_DESC(tn_cumsum_desc, .axis = draw_axis(d, dims), .exclusive = d->kind & EXCLUSIVE,
                .reverse = (d->kind & REVERSED) != 0);
    draft_note(d, "axis %d", desc->axis);
    const tn_tensor* x = draft_input(d, dims, ACTIVATIONS);
    draft_finish(d, NODE(TN_OP_CUMSUM, desc, x), draft_result(d, within(8)));
}

const family reduction_families[] = {
    {"mean", "any_axes", reduce, TN_REDUCE_MEAN, REALS | INDICES, 12,
     SHAPES | NONFINITE | ROUNDINGS},
    {"mean", "last_axis", reduce, TN_REDUCE_MEAN | LAST_AXIS, REALS, 6, LARGE},
    {"mean", "spatial", reduce, TN_REDUCE_MEAN | SPATIAL_AXES, REALS, 8, LARGE | TIES},
    {"mean", "all_axes", reduce, TN_REDUCE_MEAN | ALL_AXES, REALS, 2, SCALAR | EMPTY | LARGE},
    {"reduce", "sum", reduce, TN_REDUCE_SUM, NUMBERS, 8, SHAPES | NONFINITE | ROUNDINGS},
    {"reduce", "sum_last_axis", reduce, TN_REDUCE_SUM | LAST_AXIS, REALS, 4, LARGE},
    {"reduce", "sum_all_axes", reduce, TN_REDUCE_SUM | ALL_AXES, REALS | I32, 2,
     SCALAR | EMPTY | LARGE},
    {"reduce", "mean", reduce, TN_REDUCE_MEAN, NUMBERS, 3, 0},
    {"reduce", "max", reduce, TN_REDUCE_MAX, ALL_TYPES, 6, SHAPES | NONFINITE},
    {"reduce", "max_all_axes", reduce, TN_REDUCE_MAX | ALL_AXES, REALS, 2, EMPTY | LARGE},
    {"reduce", "min", reduce, TN_REDUCE_MIN, ALL_TYPES, 6, SHAPES | NONFINITE},
    {"reduce", "product", reduce, TN_REDUCE_PRODUCT, NUMBERS, 5, SCALAR},
    {"arg_min_max", "max", arg_min_max, LARGEST, NUMBERS, 8, SHAPES | SPECIAL},
    {"arg_min_max", "min", arg_min_max, SMALLEST, NUMBERS, 6, NONFINITE},
    {"arg_min_max", "last_max", arg_min_max, LARGEST | LAST_WINS, REALS | I32, 4, SPECIAL},
    {"arg_min_max", "last_min", arg_min_max, LAST_WINS, REALS | I32, 4, 0},
    {"top_k", "largest", top_k, LARGEST, NUMBERS, 6, EMPTY | RANK8 | SPECIAL},
    {"top_k", "smallest", top_k, SMALLEST, NUMBERS, 4, NONFINITE},
    {"cumsum", "plain", cumsum, 0, NUMBERS, 4, SHAPES | NONFINITE},
    {"cumsum", "exclusive", cumsum, EXCLUSIVE, REALS | I32, 2, 0},
    {"cumsum", "reverse", cumsum, REVERSED, REALS | I32, 2, 0},
    {"cumsum", "exclusive_reverse", cumsum, EXCLUSIVE | REVERSED, REALS | I32, 2, 0},
    {0},
};
