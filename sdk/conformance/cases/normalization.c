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
};

static int32_t draw_main_axis(draft* d, shape dims) {
    const int32_t axis = d->kind & ANY_AXIS ? draw_axis(d, dims) : (int32_t)dims.rank - 1;
    draft_note(d, "axis %d", axis);
    return axis;
}

static void softmax(draft* d) {
    const shape dims = draw_shape(d, 1);
    const bool scaled = (d->kind & ANY_AXIS) && one_in(d, 2);
    const tn_softmax_desc* desc = TN_DESC(tn_softmax_desc, .axis = draw_main_axis(d, dims),
                                          .beta = scaled ? (float)PICK(d, 1, 3, -2) / 2 : 1);
    draft_note(d, "beta %g", desc->beta);
    const tn_tensor* x = draft_input(d, dims, d->kind & OFFSET ? (interval){92, 100} : within(4));
    const bool logarithm = d->kind & LOGARITHM;
    const tn_tensor* y = draft_result(d, logarithm ? (interval){-12, 0} : (interval){0, 1.1});
    draft_finish(d, NODE(logarithm ? TN_OP_LOG_SOFTMAX : TN_OP_SOFTMAX, desc, x), y);
}

static const tn_tensor* norm_parameter(draft* d, shape dims, interval range) {
    const tn_tensor* type = draft_plain(d, d->quantized ? TN_F32 : d->dtype);
    return draft_parameter(d, draft_values(d, type, dims, range));
}

static const tn_tensor* gamma_of(draft* d, shape dims) {
    return d->kind & BARE ? NULL : norm_parameter(d, dims, (interval){0.5, 1.5});
}

static const tn_tensor* beta_of(draft* d, shape dims) {
    return d->kind & BARE || one_in(d, 5) ? NULL : norm_parameter(d, dims, within(1));
}

static tn_norm_desc draw_norm(draft* d, int32_t axis) {
    // Large enough in some cases that leaving it out shows.
    const float epsilon = one_in(d, 2) ? 0.125F : 1e-3F;
    draft_note(d, "epsilon %g", epsilon);
    return (tn_norm_desc){.struct_size = sizeof(tn_norm_desc), .axis = axis, .epsilon = epsilon};
}

static const tn_tensor* norm_input(draft* d, shape dims) {
    return draft_input(d, dims, d->kind & OFFSET ? (interval){6, 10} : ACTIVATIONS);
}

/// A mean in f32 is off by a part of its own size, which the norm then divides by the deviation.
/// The tolerance grows by that ratio; the error of a variance from raw squares grows by its square.
static const tn_tensor* distant_input(draft* d, shape dims, float epsilon) {
    const double mean = draw_real(d, (interval){2000, 4000}) * (one_in(d, 2) ? 1 : -1);
    const double reach = d->kind & FLAT ? 0 : 2;
    d->condition = fabs(mean) / sqrt(reach * reach / 3 + epsilon);
    return draft_input(d, dims, (interval){mean - reach, mean + reach});
}

/// A shape whose axis `axis`, counted from the end, has enough elements for a sound variance.
static shape draw_norm_shape(draft* d, uint32_t min_rank, uint32_t back) {
    shape dims = draw_shape(d, min_rank);
    int64_t* size = &dims.dims[dims.rank - back];
    if (*size > 0 && *size < 7) *size += 6;
    return dims;
}

static void batch_norm(draft* d) {
    const shape dims = draw_shape(d, 1);
    const tn_norm_desc desc = draw_norm(d, draw_main_axis(d, dims));
    const shape channels = SHAPE(dims.dims[desc.axis]);
    const tn_tensor* x = norm_input(d, dims);
    const tn_tensor* mean = norm_parameter(d, channels, within(1));
    const tn_tensor* variance = norm_parameter(d, channels, (interval){0.5, 2});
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
    finish_norm(d, op, dims, axis,
                d->kind & ANY_AXIS && one_in(d, 2) ? draw_broadcast(d, dims) : row);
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
    const shape dims =
        d->edge == LARGE ? SHAPE(1, 13, 15, 67)
                         : SHAPE(draw_batch(d), draw(d, 1, 6), draw(d, 1, 7), draw_channels(d, 33));
    const tn_lrn_desc* desc = TN_DESC(
        tn_lrn_desc, .within_channel = (d->kind & WITHIN_CHANNEL) != 0, .before = draw(d, 0, 2),
        .after = draw(d, 0, 3), .bias = (float)draw(d, 1, 2),
        .alpha = (float)draw_real(d, (interval){0.01, 0.3}), .beta = (float)draw(d, 2, 4) / 4);
    draft_note(d, "window -%d to %d, bias %g, alpha %g, beta %g", desc->before, desc->after,
               desc->bias, desc->alpha, desc->beta);
    const tn_tensor* x = norm_input(d, dims);
    draft_finish(d, NODE(TN_OP_LOCAL_RESPONSE_NORM, desc, x), draft_result(d, ACTIVATIONS));
}

const family normalization_families[] = {
    {"softmax", "last_axis", softmax, 0, REALS, 12, SHAPES | NONFINITE},
    {"softmax", "any_axis", softmax, ANY_AXIS, REALS, 10, SHAPES},
    {"softmax", "offset", softmax, OFFSET, FLOATS, 3, 0},
    {"log_softmax", "last_axis", softmax, LOGARITHM, REALS, 6, SHAPES | NONFINITE},
    {"log_softmax", "any_axis", softmax, LOGARITHM | ANY_AXIS, REALS, 6, 0},
    {"log_softmax", "offset", softmax, LOGARITHM | OFFSET, FLOATS, 3, 0},
    {"batch_normalization", "last_axis", batch_norm, 0, REALS, 8, SHAPES | NONFINITE | SATURATION},
    {"batch_normalization", "any_axis", batch_norm, ANY_AXIS, REALS, 5, 0},
    {"batch_normalization", "bare", batch_norm, BARE, REALS, 2, 0},
    {"instance_normalization", "plain", instance_norm, 0, REALS, 8, SHAPES | NONFINITE},
    {"instance_normalization", "bare", instance_norm, BARE, REALS, 2, 0},
    {"instance_normalization", "offset", instance_norm, OFFSET, REALS, 2, 0},
    {"instance_normalization", "far", instance_norm, FAR, F32, 4, 0},
    {"instance_normalization", "flat", instance_norm, FLAT, F32, 4, 0},
    {"layer_norm", "last_axis", layer_norm, 0, REALS, 10, SHAPES | NONFINITE | SATURATION},
    {"layer_norm", "any_axis", layer_norm, ANY_AXIS, REALS, 5, 0},
    {"layer_norm", "bare", layer_norm, BARE, REALS, 2, 0},
    {"layer_norm", "offset", layer_norm, OFFSET, REALS, 2, 0},
    {"layer_norm", "far", layer_norm, FAR, F32, 4, 0},
    {"layer_norm", "flat", layer_norm, FLAT, F32, 4, 0},
    {"rms_norm", "last_axis", rms_norm, 0, REALS, 6, SHAPES | NONFINITE},
    {"rms_norm", "any_axis", rms_norm, ANY_AXIS, REALS, 4, 0},
    {"rms_norm", "bare", rms_norm, BARE, REALS, 2, 0},
    {"l2_normalization", "last_axis", l2_norm, 0, REALS, 8, SHAPES},
    {"l2_normalization", "any_axis", l2_norm, ANY_AXIS, REALS, 6, 0},
    {"normalization", "across_channels", local_response, 0, REALS, 8, EMPTY | LARGE},
    {"normalization", "within_channel", local_response, WITHIN_CHANNEL, REALS, 6, 0},
    {0},
};
