#include <math.h>

#include "draft.h"

enum { ANY_AXES = 0, LAST_AXIS = 1 << 8, SPATIAL_AXES = 1 << 9, ALL_AXES = 1 << 10 };

static uint32_t draw_reduced_axes(draft* d, shape dims) {
    const uint32_t all = (1U << dims.rank) - 1;
    if (d->kind & LAST_AXIS) return 1U << (dims.rank - 1);
    if (d->kind & SPATIAL_AXES) return 1U << 1 | 1U << 2;
    if (d->kind & ALL_AXES || !all) return all;
    if (d->theme == AXES) return all & 0x55U << d->test->number % 2;
    if (d->theme == RUNS) return 1U << longest_axis(dims);
    // Every set of four axes; any further ones are left to chance.
    if (d->series == PAIRS) return (1 + choose(d, "axes", 15)) | ((uint32_t)draw(d, 0, all) & ~15U);
    const uint32_t some = (uint32_t)draw(d, 1, all);
    if (!d->series) return some;
    const uint32_t axis = 1U << choose_axis(d, dims);
    return maybe(d, "several axes", 2) ? axis | some : axis;
}

static bool selects(int32_t kind) {
    return kind == TN_REDUCE_MAX || kind == TN_REDUCE_MIN;
}

static shape draw_reduced_shape(draft* d, int32_t kind) {
    // Few factors, so that no order of them overflows or underflows f16.
    if (kind == TN_REDUCE_PRODUCT && !d->edge) {
        return SHAPE(draw_named(d, "first", 1, 3), draw_named(d, "second", 1, 2), 1, draw(d, 1, 5));
    }
    const bool any_axes = !(d->kind & (LAST_AXIS | SPATIAL_AXES | ALL_AXES));
    return draw_shape(d, d->kind & SPATIAL_AXES || (any_axes && d->series == PAIRS) ? 4 : 1);
}

static interval choose_terms(draft* d, int32_t kind) {
    if (kind == TN_REDUCE_PRODUCT) return (interval){0.75, 1.25};
    // Terms of one sign fill an accumulator, and make each of them count in a mean.
    const bool long_sum = d->series == SIZES && !selects(kind);
    if (long_sum && maybe(d, "positive", 2) && (kind == TN_REDUCE_MEAN || !draft_is_half(d)))
        return (interval){0, 3};
    return choose_range(d, selects(kind) ? SELECTED : SUMMED);
}

/// An extreme that lies near the end of a long axis.
static tn_tensor* peaked_input(draft* d, shape dims, int32_t axis, interval range) {
    const tn_tensor* type = draft_type(d, range);
    tn_tensor* x = draft_input_of(d, type, dims, scaled(range, 0.5));
    if (x->dtype != TN_BOOL) {
        draft_plant_peaks(d, x, axis, scaled(range, 0.75));
        return x;
    }
    // "Any" and "all" then hang on one element.
    const int64_t count = tn_tensor_count(x);
    const bool usual = (d->kind & 0xFF) == TN_REDUCE_MIN;
    memset((void*)x->data, usual, (size_t)count);
    ((uint8_t*)x->data)[count - 1] = !usual;
    return x;
}

static bool is_long(draft* d) {
    return d->series == SIZES || bulk_elements(d);
}

static void reduce(draft* d) {
    const int32_t kind = d->kind & 0xFF;
    const shape dims = draw_reduced_shape(d, kind);
    const uint32_t axes = draw_reduced_axes(d, dims);
    double terms = 1;
    for (uint32_t axis = 0; axis < dims.rank; axis++) {
        if (axes >> axis & 1) terms *= fmax((double)dims.dims[axis], 1);
    }
    const tn_reduce_desc* desc =
        TN_DESC(tn_reduce_desc, .kind = kind, .axes = axes, .keep_dims = maybe(d, "keep dims", 2));
    const interval range = choose_terms(d, kind);
    tn_tensor* x = selects(kind) && is_long(d) ? peaked_input(d, dims, longest_axis(dims), range)
                                               : draft_input(d, dims, range);
    if (selects(kind) && d->series == VALUES && d->magnitude == 1)
        draft_sprinkle(d, x, kind == TN_REDUCE_MAX ? -INFINITY : INFINITY, 5);
    const double mean = fabs(range.low + range.high) / 2 / d->magnitude;
    const tn_tensor* y = NULL;
    if (kind == TN_REDUCE_SUM) y = draft_result(d, within(1.3 * mean * terms + 3 * sqrt(terms)));
    if (kind == TN_REDUCE_MEAN && !maybe(d, "result like x", 3))
        y = draft_result(d, within(mean + 1));
    if (kind == TN_REDUCE_PRODUCT) y = draft_result(d, (interval){0, 2});
    draft_finish(d, NODE(TN_OP_REDUCE, desc, x), y);
}

/// An input to rank along `*out_axis`, which is not empty. In every other case it is full of ties.
static const tn_tensor* ranked_input(draft* d, shape dims, int32_t* out_axis) {
    enum { NEIGHBOURS = RANGE_KINDS, KINDS };
    const bool last = !d->series && !d->theme && d->test->number % 3 == 0;
    *out_axis = last ? (int32_t)dims.rank - 1 : choose_axis(d, dims);
    if (dims.dims[*out_axis] == 0) *out_axis = *out_axis ? 0 : 1;
    draft_note(d, "axis %d", *out_axis);
    const int32_t values = choose_values(d, KINDS);
    if (values >= 0) {
        tn_tensor* x = draft_input(d, dims, range_of_kind(d, values, SELECTED));
        if (values == NEIGHBOURS) draft_crowd(d, x);
        return x;
    }
    const bool ties = every(d, "ties", 2, 1);
    if (is_long(d) && !ties) return peaked_input(d, dims, *out_axis, ACTIVATIONS);
    const interval range = ties ? within(d->dtype == TN_I16 ? 2e-4 : 0.05) : ACTIVATIONS;
    tn_tensor* x = draft_input_of(d, draft_type(d, ACTIVATIONS), dims, range);
    if (ties && tn_dtype_is_float(d->dtype)) draft_coarsen(d, x);
    return x;
}

static const tn_tensor* draw_index_type(draft* d) {
    return maybe(d, "64-bit indices", 2) ? draft_plain(d, TN_I64) : NULL;
}

enum { SMALLEST = 0, LARGEST = 1, LAST_WINS = 2 };

static void arg_min_max(draft* d) {
    tn_arg_desc* desc =
        TN_DESC(tn_arg_desc, .largest = d->kind & LARGEST, .last = (d->kind & LAST_WINS) != 0);
    // In bulk it is one row, whose indices an f32 may not hold.
    const shape dims = bulk_elements(d) ? enlarge(d, SHAPE(1, 1), 1) : draw_shape(d, 2);
    const tn_tensor* x = ranked_input(d, dims, &desc->axis);
    draft_finish(d, NODE(TN_OP_ARG_MIN_MAX, desc, x), draw_index_type(d));
}

/// Rows that are long enough to be searched in chunks, each of which holds the extreme.
static void long_ties(draft* d) {
    const uint32_t number = d->test->number;
    const tn_arg_desc* desc = TN_DESC(tn_arg_desc, .axis = 1, .largest = number & LARGEST,
                                      .last = (number & LAST_WINS) != 0);
    tn_tensor* x = draft_input(d, number < 4 ? SHAPE(1, 70001) : SHAPE(3, 20011), ACTIVATIONS);
    if (!d->quantized) draft_coarsen(d, x);
    draft_finish(d, NODE(TN_OP_ARG_MIN_MAX, desc, x), draw_index_type(d));
}

static void top_k(draft* d) {
    tn_top_k_desc* desc = TN_DESC(tn_top_k_desc, .largest = d->kind);
    const tn_tensor* x = ranked_input(d, draw_shape(d, 2), &desc->axis);
    // Detectors keep up to a few thousand of their candidates.
    const int64_t length = x->dims[desc->axis];
    desc->k = choose_between(d, "k", 1, length < 2100 ? length : length < 20000 ? 2100 : 300);
    const tn_tensor* types[] = {NULL, draw_index_type(d)};
    draft_finish_all(d, NODE(TN_OP_TOP_K, desc, x), TN_COUNT(types), types);
}

enum { EXCLUSIVE = 1, REVERSED = 2 };

static void cumsum(draft* d) {
    const shape dims = draw_shape(d, 1);
    const tn_cumsum_desc* desc =
        TN_DESC(tn_cumsum_desc, .axis = choose_axis(d, dims), .exclusive = d->kind & EXCLUSIVE,
                .reverse = (d->kind & REVERSED) != 0);
    draft_note(d, "axis %d", desc->axis);
    const tn_tensor* x = draft_input(d, dims, choose_range(d, SUMMED));
    const double reach = fmax(8, 2 * sqrt((double)dims.dims[desc->axis]));
    draft_finish(d, NODE(TN_OP_CUMSUM, desc, x), draft_result(d, within(reach)));
}

const family reduction_families[] = {
    {"mean", "any_axes", reduce, TN_REDUCE_MEAN, REALS | INDICES, 12,
     SHAPES | NONFINITE | ROUNDINGS | CROSSED},
    {"mean", "last_axis", reduce, TN_REDUCE_MEAN | LAST_AXIS, REALS, 6, LARGE},
    {"mean", "spatial", reduce, TN_REDUCE_MEAN | SPATIAL_AXES, REALS, 8, LARGE | TIES},
    {"mean", "all_axes", reduce, TN_REDUCE_MEAN | ALL_AXES, REALS, 2, SCALAR | EMPTY | LARGE},
    {"reduce", "sum", reduce, TN_REDUCE_SUM, NUMBERS, 8, SHAPES | NONFINITE | ROUNDINGS | CROSSED},
    {"reduce", "sum_last_axis", reduce, TN_REDUCE_SUM | LAST_AXIS, REALS, 4, LARGE | BYTES_2G},
    {"reduce", "sum_all_axes", reduce, TN_REDUCE_SUM | ALL_AXES, REALS | I32, 2,
     SCALAR | EMPTY | LARGE},
    {"reduce", "mean", reduce, TN_REDUCE_MEAN, NUMBERS, 3, 0},
    {"reduce", "max", reduce, TN_REDUCE_MAX, ALL_TYPES, 6, SHAPES | NONFINITE | CROSSED},
    {"reduce", "max_all_axes", reduce, TN_REDUCE_MAX | ALL_AXES, REALS, 2,
     EMPTY | LARGE | ELEMENTS_16M | BYTES_2G},
    {"reduce", "min", reduce, TN_REDUCE_MIN, ALL_TYPES, 6, SHAPES | NONFINITE | CROSSED},
    {"reduce", "product", reduce, TN_REDUCE_PRODUCT, NUMBERS, 5, SCALAR},
    {"arg_min_max", "max", arg_min_max, LARGEST, NUMBERS, 8,
     SHAPES | SPECIAL | CROSSED | ELEMENTS_16M},
    {"arg_min_max", "min", arg_min_max, SMALLEST, NUMBERS, 6, NONFINITE | CROSSED},
    {"arg_min_max", "last_max", arg_min_max, LARGEST | LAST_WINS, REALS | I32, 4, SPECIAL},
    {"arg_min_max", "last_min", arg_min_max, LAST_WINS, REALS | I32, 4, 0},
    {"arg_min_max", "long_ties", long_ties, 0, F32 | F16 | QU8 | QI8, 8, NO_SERIES | IN_FULL,
     LEVEL_STANDARD},
    {"top_k", "largest", top_k, LARGEST, NUMBERS, 6, EMPTY | RANK8 | SPECIAL | CROSSED},
    {"top_k", "smallest", top_k, SMALLEST, NUMBERS, 4, NONFINITE},
    {"cumsum", "plain", cumsum, 0, NUMBERS, 4, SHAPES | NONFINITE | CROSSED},
    {"cumsum", "exclusive", cumsum, EXCLUSIVE, REALS | I32, 2, 0},
    {"cumsum", "reverse", cumsum, REVERSED, REALS | I32, 2, 0},
    {"cumsum", "exclusive_reverse", cumsum, EXCLUSIVE | REVERSED, REALS | I32, 2, 0},
    {0},
};
