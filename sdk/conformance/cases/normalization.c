#include <math.h>

#include "draft.h"

enum {
    ANY_AXIS = 1 << 0,
    OFFSET = 1 << 1,  ///< Far from zero, where the textbook formula overflows or cancels.
    LOGARITHM = 1 << 2,
    BARE = 1 << 3,  ///< Without gamma and beta.
    WITHIN_CHANNEL = 1 << 4,
    FAR = 1 << 5,   ///< So far that f32's mean of the squares has nothing left of the variance.
    FLAT = 1 << 6,  ///< There, and without any variance.
    VOCABULARY = 1 << 7,   ///< Rows as long as a language model's logits.
    OVERFLOWING = 1 << 8,  ///< The sum of the squares is past the range of f16, or even the sum.
};

static int32_t draw_main_axis(draft* d, shape dims) {
    const int32_t axis = d->kind & ANY_AXIS ? choose_axis(d, dims) : (int32_t)dims.rank - 1;
    draft_note(d, "axis %d", axis);
    return axis;
}

/// Rounding `beta * x`, or an exponent's change of base, errs by a part of x.
static const tn_tensor* extreme_logits(draft* d, shape dims, const tn_softmax_desc* desc,
                                       int32_t kind) {
    const int32_t axis = desc->axis;
    const bool rounds = power_of_two_near(fabsf(desc->beta)) != fabsf(desc->beta);
    const double far = draft_is_half(d) || rounds ? 1e4 : 1e30;
    const interval ranges[] = {{-212, -200},      {200, 212},          within(60), within(1e4),
                               {-1e4 - 16, -1e4}, {-1.01 * far, -far}, within(4),  within(4)};
    const interval range = d->quantized && kind > 3 ? within(kind == 4 ? 0.05 : 16) : ranges[kind];
    d->condition = fmin(fmax(fmax(-range.low, range.high) / 32, 1), 400);
    tn_tensor* x = draft_input(d, dims, range);
    if (d->quantized || kind < 6) return x;
    // Most of each row is masked, but for its last element.
    const int64_t inner = tn_dims_product(x, (uint32_t)axis + 1, x->rank);
    draft_sprinkle(d, x, kind == 6 ? -far : -INFINITY, 3);
    for (int64_t i = 0; i < tn_tensor_count(x); i++) {
        if (i / inner % x->dims[axis] == x->dims[axis] - 1) draft_set(d, x, i, 1);
    }
    return x;
}

/// A long row's probabilities would all round to 0, so a few stand out at its end. In floats they
/// overflow unless they were found.
static const tn_tensor* long_logits(draft* d, shape dims, int32_t axis) {
    const interval peaks = within(d->quantized ? 13 : 120);
    tn_tensor* x = draft_input_of(d, draft_type(d, within(16)), dims, within(3));
    if (!d->quantized && !maybe(d, "peaks", 2)) return x;
    draft_plant_peaks(d, x, axis, peaks);
    d->condition = 4;
    return x;
}

static const tn_tensor* logits(draft* d, shape dims, const tn_softmax_desc* desc) {
    if (d->kind & OFFSET) return draft_input(d, dims, (interval){92, 100});
    if (d->series == SIZES || d->kind & VOCABULARY) return long_logits(d, dims, desc->axis);
    const int32_t kind = choose_values(d, 8);
    return kind < 0 ? draft_input(d, dims, within(4)) : extreme_logits(d, dims, desc, kind);
}

static void softmax(draft* d) {
    const shape dims = d->kind & VOCABULARY ? SHAPE(1 + d->test->number, 262147) : draw_shape(d, 1);
    const bool is_scaled = d->kind & ANY_AXIS || d->series;
    const tn_softmax_desc* desc =
        TN_DESC(tn_softmax_desc, .axis = draw_main_axis(d, dims),
                .beta = is_scaled ? (float)CHOOSE(d, "beta", 2, 2, 1, 3, -2) / 2 : 1);
    draft_note(d, "beta %g", desc->beta);
    const tn_tensor* x = logits(d, dims, desc);
    const bool logarithm = d->kind & LOGARITHM;
    const tn_tensor* y = draft_result(d, logarithm ? (interval){-12, 0} : (interval){0, 1.1});
    draft_finish(d, NODE(logarithm ? TN_OP_LOG_SOFTMAX : TN_OP_SOFTMAX, desc, x), y);
}

static const tn_tensor* norm_parameter(draft* d, shape dims, interval range) {
    const tn_tensor* type = draft_plain(d, d->quantized ? TN_F32 : d->dtype);
    return draft_parameter(d, draft_values(d, type, dims, range));
}

static const tn_tensor* gamma_of(draft* d, shape dims) {
    if (d->kind & BARE) return NULL;
    enum { POSITIVE, SIGNED, ABSENT, FORMS };
    const uint32_t form = d->series ? choose(d, "gamma", FORMS) : POSITIVE;
    choose_constancy(d);
    if (form == ABSENT) return NULL;
    return norm_parameter(d, dims, form == SIGNED ? within(1.5) : (interval){0.5, 1.5});
}

static const tn_tensor* beta_of(draft* d, shape dims) {
    return d->kind & BARE || maybe(d, "no beta", 5) ? NULL : norm_parameter(d, dims, within(1));
}

static tn_norm_desc draw_norm(draft* d, int32_t axis) {
    // Large enough in some cases that leaving it out shows.
    static const float epsilons[] = {0.125F, 1e-3F, 1e-5F, 1e-12F};
    const bool any = d->series && !(d->kind & (FAR | FLAT));
    const float epsilon = epsilons[choose(d, "epsilon", any ? TN_COUNT(epsilons) : 2)];
    draft_note(d, "epsilon %g", epsilon);
    return (tn_norm_desc){.struct_size = sizeof(tn_norm_desc), .axis = axis, .epsilon = epsilon};
}

/// A norm undoes the size of its input.
static const tn_tensor* norm_input(draft* d, shape dims) {
    enum { NEAR_EPSILON = RANGE_KINDS, ZEROS, KINDS };
    if (d->kind & OFFSET) return draft_input(d, dims, (interval){6, 10});
    if (d->kind & OVERFLOWING && !d->f16_values) {
        d->condition = 4;
        const interval range = d->test->number / 2 % 2 ? within(3) : (interval){1, 3};
        return draft_input(d, dims, scaled(range, d->test->number % 2 ? 0x1p14 : 0x1p6));
    }
    const int32_t kind = choose_values(d, KINDS);
    const interval range = kind == NEAR_EPSILON ? within(0x1p-8) : range_of_kind(d, kind, SQUARED);
    d->magnitude = 1;
    // The ranges of one sign have a mean of several deviations.
    if (range.low >= 0 || range.high <= 0) d->condition = 4;
    const tn_tensor* type = draft_type(d, range);
    return draft_input_of(d, type, dims, kind == ZEROS ? within(0) : range);
}

/// A mean in f32 is off by a part of its own size, which the norm then divides by the deviation.
/// The tolerance grows by that ratio; the error of a variance from raw squares grows by its square.
static const tn_tensor* distant_input(draft* d, shape dims, float epsilon) {
    const double mean = draw_real(d, (interval){2000, 4000}) * CHOOSE(d, "sign", 1, -1);
    const double reach = d->kind & FLAT ? 0 : 2;
    d->condition = fabs(mean) / sqrt(reach * reach / 3 + epsilon);
    return draft_input(d, dims, (interval){mean - reach, mean + reach});
}

/// A shape whose axis `axis`, counted from the end, has enough elements for a sound variance.
static shape draw_norm_shape(draft* d, uint32_t min_rank, uint32_t back) {
    shape dims = draw_shape(d, min_rank);
    int64_t* size = &dims.dims[dims.rank - back];
    if (*size == 0 || *size >= 7) return dims;
    *size += 6;
    // That must not multiply a long case's work.
    int64_t* longest = &dims.dims[longest_axis(dims)];
    if (d->series == SIZES && *longest > 1 << 13) *longest = *longest / 8 + 1;
    return dims;
}

static void batch_norm(draft* d) {
    const shape dims = draw_shape(d, 1);
    const tn_norm_desc desc = draw_norm(d, draw_main_axis(d, dims));
    const shape channels = SHAPE(dims.dims[desc.axis]);
    // Trained statistics span many sizes. Folded into one factor and one term, a far mean cancels.
    static const double deviations[] = {1, 0x1p-8, 64, 1};
    const int32_t kind = choose_values(d, TN_COUNT(deviations) - 1) + 1;
    const double deviation = deviations[kind];
    const double centre = kind == 3 ? 100 : 0;
    d->condition = fmax(centre, 1);
    const tn_tensor* x =
        draft_input(d, dims, scaled((interval){centre - 2, centre + 2}, deviation));
    const tn_tensor* mean =
        norm_parameter(d, channels, scaled((interval){centre - 1, centre + 1}, deviation));
    const tn_tensor* variance =
        norm_parameter(d, channels, scaled((interval){0.5, 2}, deviation * deviation));
    const tn_tensor* gamma = gamma_of(d, channels);
    const tn_tensor* beta = beta_of(d, channels);
    const tn_tensor* y = draft_result(d, SUMS);
    draft_finish(d, draw_clamp(d, NODE(TN_OP_BATCH_NORM, &desc, x, mean, variance, gamma, beta)),
                 y);
}

static void finish_norm(draft* d, tn_op op, shape dims, int32_t axis, shape parameters) {
    const tn_norm_desc desc = draw_norm(d, axis);
    const tn_tensor* x =
        d->kind & (FAR | FLAT) ? distant_input(d, dims, desc.epsilon) : norm_input(d, dims);
    const tn_tensor* gamma = gamma_of(d, parameters);
    const tn_tensor* beta = op == TN_OP_RMS_NORM ? NULL : beta_of(d, parameters);
    const tn_tensor* inputs[] = {x, gamma, beta};
    draft_finish(d, tn_node_of(op, &desc, beta ? 3 : 2, inputs), draft_result(d, SUMS));
}

static void instance_norm(draft* d) {
    const shape dims = draw_norm_shape(d, 3, 2);
    finish_norm(d, TN_OP_INSTANCE_NORM, dims, 0, SHAPE(dims.dims[dims.rank - 1]));
}

static void finish_row_norm(draft* d, tn_op op) {
    const shape dims = draw_norm_shape(d, 1, 1);
    const int32_t axis = draw_main_axis(d, dims);
    const shape row = tn_shape_desc_of(dims.rank - axis, dims.dims + axis);
    const bool broadcasts = d->kind & ANY_AXIS && maybe(d, "any broadcast", 2);
    finish_norm(d, op, dims, axis, broadcasts ? draw_broadcast(d, dims) : row);
}

static void layer_norm(draft* d) {
    finish_row_norm(d, TN_OP_LAYER_NORM);
}

static void rms_norm(draft* d) {
    finish_row_norm(d, TN_OP_RMS_NORM);
}

static void l2_norm(draft* d) {
    const shape dims = draw_shape(d, 1);
    const tn_norm_desc desc = draw_norm(d, draw_main_axis(d, dims));
    const tn_tensor* x = norm_input(d, dims);
    draft_finish(d, NODE(TN_OP_L2_NORM, &desc, x), draft_result(d, within(1.1)));
}

static void local_response(draft* d) {
    const bool within_channel = d->kind & WITHIN_CHANNEL;
    shape dims =
        SHAPE(draw_batch(d), choose_size(d, "height", 1, 6, 1 << 9),
              choose_size(d, "width", 1, 7, 1 << 9), choose_channels(d, "channels", 33, 1 << 11));
    if (d->edge == LARGE) dims = SHAPE(1, 13, 15, 67);
    dims = enlarge(d, dims, 1);
    const int32_t radius = widen(d, "radius", 0, within_channel ? 1 << 3 : 1 << 6);
    if (radius) dims.dims[within_channel ? 2 : 3] += 2 * radius;
    const tn_lrn_desc* desc = TN_DESC(tn_lrn_desc, .within_channel = within_channel,
                                      .before = radius + choose_between(d, "before", 0, 2),
                                      .after = radius + choose_between(d, "after", 0, 3),
                                      .bias = (float)CHOOSE(d, "bias", 1, 2),
                                      .alpha = (float)draw_real(d, (interval){0.01, 0.3}),
                                      .beta = (float)CHOOSE(d, "beta", 4, 6, 8, 5) / 8);
    draft_note(d, "window -%d to %d, bias %g, alpha %g, beta %g", desc->before, desc->after,
               desc->bias, desc->alpha, desc->beta);
    const tn_tensor* x = norm_input(d, dims);
    draft_finish(d, NODE(TN_OP_LOCAL_RESPONSE_NORM, desc, x), draft_result(d, ACTIVATIONS));
}

#define OVERFLOW(layer, build) \
    { layer, "overflow", build, OVERFLOWING, F16, 12, NO_SERIES | IN_FULL, LEVEL_STANDARD }

const family normalization_families[] = {
    {"softmax", "last_axis", softmax, 0, REALS, 12, SHAPES | NONFINITE | CROSSED},
    {"softmax", "any_axis", softmax, ANY_AXIS, REALS, 10, SHAPES | CROSSED},
    {"softmax", "vocabulary", softmax, VOCABULARY, F32 | F16 | QI8, 2, NO_SERIES, LEVEL_STANDARD},
    {"softmax", "offset", softmax, OFFSET, FLOATS, 3, NO_SERIES},
    {"log_softmax", "last_axis", softmax, LOGARITHM, REALS, 6, SHAPES | NONFINITE},
    {"log_softmax", "any_axis", softmax, LOGARITHM | ANY_AXIS, REALS, 6, CROSSED},
    {"log_softmax", "offset", softmax, LOGARITHM | OFFSET, FLOATS, 3, NO_SERIES},
    {"batch_normalization", "last_axis", batch_norm, 0, REALS, 8, SHAPES | NONFINITE | SATURATION},
    {"batch_normalization", "any_axis", batch_norm, ANY_AXIS, REALS, 5, 0},
    {"batch_normalization", "bare", batch_norm, BARE, REALS, 2, 0},
    {"instance_normalization", "plain", instance_norm, 0, REALS, 8, SHAPES | NONFINITE | CROSSED},
    {"instance_normalization", "bare", instance_norm, BARE, REALS, 2, 0},
    {"instance_normalization", "offset", instance_norm, OFFSET, REALS, 2, NO_SERIES},
    {"instance_normalization", "far", instance_norm, FAR, F32, 4, NO_SERIES},
    {"instance_normalization", "flat", instance_norm, FLAT, F32, 4, NO_SERIES},
    {"layer_norm", "last_axis", layer_norm, 0, REALS, 10,
     SHAPES | NONFINITE | SATURATION | CROSSED},
    {"layer_norm", "any_axis", layer_norm, ANY_AXIS, REALS, 5, 0},
    {"layer_norm", "bare", layer_norm, BARE, REALS, 2, 0},
    {"layer_norm", "offset", layer_norm, OFFSET, REALS, 2, NO_SERIES},
    {"layer_norm", "far", layer_norm, FAR, F32, 4, NO_SERIES},
    {"layer_norm", "flat", layer_norm, FLAT, F32, 4, NO_SERIES},
    {"rms_norm", "last_axis", rms_norm, 0, REALS, 6, SHAPES | NONFINITE | CROSSED},
    {"rms_norm", "any_axis", rms_norm, ANY_AXIS, REALS, 4, 0},
    {"rms_norm", "bare", rms_norm, BARE, REALS, 2, 0},
    {"l2_normalization", "last_axis", l2_norm, 0, REALS, 8, SHAPES},
    {"l2_normalization", "any_axis", l2_norm, ANY_AXIS, REALS, 6, CROSSED},
    {"normalization", "across_channels", local_response, 0, REALS, 8, EMPTY | LARGE},
    {"normalization", "within_channel", local_response, WITHIN_CHANNEL, REALS, 6, 0},
    OVERFLOW("instance_normalization", instance_norm),
    OVERFLOW("layer_norm", layer_norm),
    OVERFLOW("rms_norm", rms_norm),
    OVERFLOW("l2_normalization", l2_norm),
    {0},
};
