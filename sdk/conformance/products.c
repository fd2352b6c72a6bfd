// The operands of convolutions and matrix products.
#include <math.h>
#include <tenon/kit/elements.h>

#include "draft.h"

tn_node draw_clamp(draft* d, tn_node node) {
    static const interval bounds[] = {{0, INFINITY}, {-INFINITY, 0.75}, {0, 6},
                                      {-1, 1},       {0.25, 1.5},       {-1.5, -0.25}};
    if (!d->quantized && !tn_dtype_is_float(d->dtype)) return node;
    uint32_t index = (uint32_t)draw_named(d, along(d, "bounds", d->node_count), 0, 3);
    // A family's first case has none, and so shows the op alone. NaN must pass through one.
    bool wanted = d->test->number % 3 == 1;
    if (d->edge) wanted = d->edge == NONFINITE || maybe(d, "clamp", 3);
    if (d->series) {
        const uint32_t kind = choose(d, "clamp", 4);
        wanted = kind >= 2;
        index = kind == 2 ? index / 3 : index + 2;
    }
    if (!wanted) return node;
    // Beside tiny values, the bounds are far outside a quantized type's range.
    const interval range = scaled(bounds[index], fmax(d->magnitude, 1));
    node.has_clamp = 1;
    node.clamp_min = (float)range.low;
    node.clamp_max = (float)range.high;
    return node;
}

static const tn_tensor* quantized_weight_type(draft* d, interval range) {
    // ONNX pairs u8 activations with i8 weights too, and lets those have a zero point.
    const bool is_signed = d->dtype != TN_U8 || every(d, "signed weights", 4, 3);
    const bool symmetric = d->dtype == TN_I16 || !every(d, "weights' zero point", 7, 5);
    const tn_tensor* type = draft_covering(d, is_signed ? TN_I8 : TN_U8, range);
    // Few distinct weights keep the multiplier large, and so make ties frequent.
    const double scale = d->edge == TIES ? power_of_two_near(range.high / 2) : type->scale;
    return draft_quantized(d, type->dtype, scale, is_signed && symmetric ? 0 : type->zero_point);
}

tn_tensor* draft_weights(draft* d, shape dims, int32_t channel_axis, int64_t terms) {
    // Uniform weights in this range keep the variance of their input.
    const interval range = within(sqrt(3.0 / (double)(terms ? terms : 1)));
    if (tn_dtype_is_float(d->dtype)) {
        return draft_parameter(d, draft_values(d, draft_plain(d, d->dtype), dims, range));
    }
    if (!d->quantized) {
        return draft_parameter(d, draft_integers(d, draft_plain(d, d->dtype), dims, -128, 255));
    }
    const tn_tensor* type = quantized_weight_type(d, range);
    const int64_t reach = d->edge == TIES ? 2 : 255;
    const tn_range codes = {type->zero_point - reach, type->zero_point + reach};
    if (d->test->type == TYPE_QI8C || (d->dtype == TN_I16 && maybe(d, "per channel", 2))) {
        type = draft_per_channel(d, type, dims, channel_axis);
    }
    return draft_parameter(d, draft_integers(d, type, dims, codes.min, codes.max));
}

/// The real value of one step of the accumulator.
static double accumulator_scale(const tn_tensor* x, const tn_tensor* weights) {
    return tn_is_quantized(x) ? (double)x->scale * tn_scale_at(weights, 0) : 1;
}

static tn_dtype choose_bias_type(draft* d) {
    return d->dtype == TN_I16 && maybe(d, "64-bit bias", 2) ? TN_I64 : TN_I32;
}

tn_tensor* draft_bias(draft* d, const tn_tensor* x, const tn_tensor* weights, int64_t channels) {
    const tn_dtype dtype = choose_bias_type(d);
    if (every(d, "no bias", 4, 2) && d->sums != SUMS_BIASED) return NULL;
    const shape dims = SHAPE(channels);
    if (tn_dtype_is_float(d->dtype)) {
        const interval range = within(d->magnitude);
        return draft_parameter(d, draft_values(d, draft_plain(d, d->dtype), dims, range));
    }
    const double real_bound = d->quantized ? d->magnitude : fmax(d->magnitude, 1000);
    const int64_t bound = llround(real_bound / accumulator_scale(x, weights));
    return draft_parameter(d, draft_integers(d, draft_plain(d, dtype), dims, -bound, bound));
}

interval choose_product_range(draft* d) {
    const bool has_accumulator = d->quantized || tn_dtype_size(d->dtype) == 1;
    const int32_t kind = choose_values(d, RANGE_KINDS + (has_accumulator ? SUMS_STYLES - 1 : 0));
    if (kind >= RANGE_KINDS) d->sums = (sum_style)(kind - RANGE_KINDS + 1);
    return range_of_kind(d, kind, SUMMED);
}

int64_t product_depth(const draft* d, int64_t usual, int64_t taps) {
    if (d->sums != SUMS_COHERENT && d->sums != SUMS_CANCELLING) return usual;
    // With a bias of a third as much, 24,000 products of 255 and 255 just fit 32 bits.
    return AMONG(draw_named(d, "terms", 0, 2), 2051, 9000, 24000) / taps;
}

/// How far codes lie inside the end that they crowd.
enum { SLACK = 6 };

/// Moves all of `x` to the end of its type that is further from its zero point; returns how far.
static int64_t push_to_far_end(draft* d, tn_tensor* x, int32_t zero_point) {
    const tn_range codes = tn_dtype_range(x->dtype);
    const bool upward = codes.max - zero_point > zero_point - codes.min;
    const int64_t low = upward ? codes.max - SLACK : codes.min;
    for (int64_t i = 0, count = tn_tensor_count(x); i < count; i++) {
        tn_set_integer(x->dtype, (void*)x->data, (size_t)i, draw(d, low, low + SLACK));
    }
    return upward ? codes.max - zero_point : zero_point - codes.min;
}

static void keep_near_zero(draft* d, tn_tensor* x, int32_t channel_axis, int64_t reach) {
    const int64_t inner = tn_dims_product(x, (uint32_t)channel_axis + 1, x->rank);
    for (int64_t i = 0, count = tn_tensor_count(x); i < count; i++) {
        const int32_t zero = tn_zero_point_at(x, i / inner % x->dims[channel_axis]);
        const int64_t code = tn_saturate(zero + draw(d, -reach, reach), tn_dtype_range(x->dtype));
        tn_set_integer(x->dtype, (void*)x->data, (size_t)i, code);
    }
}

/// Each channel's weights crowd one place: either end of their type, or somewhere between.
static void align_weights(draft* d, tn_tensor* w, int32_t channel_axis) {
    const tn_range codes = tn_dtype_range(w->dtype);
    const int64_t inner = tn_dims_product(w, (uint32_t)channel_axis + 1, w->rank);
    const int64_t span = codes.max - codes.min - SLACK;
    const int64_t turn = draw(d, 0, 2);
    for (int64_t i = 0, count = tn_tensor_count(w); i < count; i++) {
        const int64_t channel = i / inner % w->dims[channel_axis] + turn;
        const int64_t low = codes.min + AMONG(channel % 3, 0, span, channel * 37 % span);
        tn_set_integer(w->dtype, (void*)w->data, (size_t)i, draw(d, low, low + SLACK));
    }
}

/// The first half of each run of weights is large, and the second half is its negative. Returns how
/// large.
static int64_t mirror_weights(draft* d, tn_tensor* w, int32_t channel_axis, int32_t depth_axis) {
    const tn_range codes = tn_dtype_range(w->dtype);
    const int64_t inner = tn_dims_product(w, (uint32_t)channel_axis + 1, w->rank);
    const int64_t stride = tn_dims_product(w, (uint32_t)depth_axis + 1, w->rank);
    const int64_t depth = w->dims[depth_axis];
    int64_t largest = 1;
    for (int64_t i = 0, count = tn_tensor_count(w); i < count; i++) {
        const int64_t to_mirror = depth - 1 - 2 * (i / stride % depth);
        if (to_mirror < 0) continue;
        const int32_t zero = tn_zero_point_at(w, i / inner % w->dims[channel_axis]);
        const int64_t room = tn_saturate(codes.max - zero, (tn_range){0, zero - codes.min});
        const int64_t size = to_mirror ? draw(d, room > SLACK ? room - SLACK : 0, room) : 0;
        tn_set_integer(w->dtype, (void*)w->data, (size_t)i, zero + size);
        tn_set_integer(w->dtype, (void*)w->data, (size_t)(i + to_mirror * stride), zero - size);
        if (size > largest) largest = size;
    }
    return largest;
}

void draft_style_sums(draft* d, tn_tensor* x, tn_tensor* weights, weight_axes axes, int64_t terms) {
    if (d->sums == SUMS_RANDOM) return;
    // A third of what the accumulators reach.
    double size = 0;
    if (d->sums == SUMS_AMPLIFIED) {
        keep_near_zero(d, x, 0, 2);
        keep_near_zero(d, weights, axes.channel, 1);
        size = sqrt((double)terms);
    } else if (d->sums == SUMS_BIASED && axes.has_bias) {
        size = choose_bias_type(d) == TN_I64 ? 0x1p40 : 0x1p30;
    } else if (d->sums == SUMS_CANCELLING && axes.depth >= 0) {
        push_to_far_end(d, x, x->zero_point);
        const int64_t weight = mirror_weights(d, weights, axes.channel, axes.depth);
        size = 2 * (double)weight * sqrt((double)terms);
    } else {
        const int64_t reach = push_to_far_end(d, x, x->zero_point);
        align_weights(d, weights, axes.channel);
        size = (double)(terms * reach) * 60;
    }
    d->magnitude = size * accumulator_scale(x, weights);
}

/// Multipliers that differ from those of the scales, to catch a backend that derives its own.
static void state_multipliers(draft* d, tn_node* node, const tn_tensor* y, int64_t channels) {
    const tn_tensor* weights = node->inputs[1];
    const int64_t count = weights->channel_scales ? channels : 1;
    double* multipliers = draft_allocate(d, (size_t)count * sizeof *multipliers);
    for (int64_t i = 0; i < count; i++) {
        multipliers[i] = 0.875 * node->inputs[0]->scale * tn_scale_at(weights, i) / y->scale;
    }
    node->multipliers = multipliers;
    node->multiplier_count = (uint32_t)count;
    draft_note(d, "the node's multipliers are not those of its scales");
}

void draft_finish_product(draft* d, tn_node node, int64_t channels) {
    if (!d->quantized && tn_dtype_size(d->dtype) == 1) {
        draft_finish(d, node, draft_plain(d, TN_I32));
        return;
    }
    const tn_tensor* y = draft_result(d, SUMS);
    if (y && every(d, "own multipliers", 11, 4)) state_multipliers(d, &node, y, channels);
    draft_finish(d, draw_clamp(d, node), y);
}
