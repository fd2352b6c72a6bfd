#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

bool tn_lower_batch_norm(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    enum { X, MEAN, VARIANCE, GAMMA, BETA, INPUTS };
    const uint32_t rank = node->inputs[X]->rank;
    const tn_tensor* inputs[INPUTS];
    for (uint32_t i = 0; i < INPUTS; i++) {
        inputs[i] = tn_to_real(builder, tn_node_input(node, i));
        if (i != X) inputs[i] = tn_along(builder, inputs[i], (uint32_t)node->norm->axis, rank);
    }
    const tn_tensor* variance = tn_plus(builder, inputs[VARIANCE], node->norm->epsilon);
    const tn_tensor* gamma = inputs[GAMMA] ? inputs[GAMMA] : tn_like(builder, variance, 1);
    const tn_tensor* factor = tn_div(builder, gamma, tn_unary(builder, TN_UNARY_SQRT, variance));
    const tn_tensor* y = tn_mul(builder, tn_sub(builder, inputs[X], inputs[MEAN]), factor);
    y = tn_add(builder, y, inputs[BETA]);
    out_outputs[0] = tn_from_real(builder, y, node->outputs[0], node->rounding);
    return true;
}

/// How the instance, layer, RMS and L2 norms differ.
typedef struct statistics {
    uint32_t axes;
    double count;
    bool centres;
    bool is_l2;
    float epsilon;
} statistics;

static statistics statistics_of(const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    const bool is_instance = node->op == TN_OP_INSTANCE_NORM;
    const bool is_l2 = node->op == TN_OP_L2_NORM;
    const uint32_t first = is_instance ? 1 : (uint32_t)node->norm->axis;
    const uint32_t end = is_l2 ? first + 1 : x->rank - is_instance;
    return (statistics){.axes = (1U << end) - (1U << first),
                        .count = (double)tn_dims_product(x, first, end),
                        .centres = is_instance || node->op == TN_OP_LAYER_NORM,
                        .is_l2 = is_l2,
                        .epsilon = node->norm->epsilon};
}

/// The root of a mean or, for the L2 norm, a sum of squares, kept from 0 by epsilon.
static const tn_tensor* spread(tn_builder* builder, const statistics* norm,
                               const tn_tensor* squares) {
    squares = norm->is_l2 ? tn_build_clamp(builder, squares, norm->epsilon, INFINITY)
                          : tn_plus(builder, squares, norm->epsilon);
    return tn_unary(builder, TN_UNARY_SQRT, squares);
}

/// x less the middle of its range, which leaves flat data exactly 0 and cannot overflow. Its
/// largest magnitude is `*out_reach`.
static const tn_tensor* from_midrange(tn_builder* builder, const tn_tensor* x, uint32_t axes,
                                      const tn_tensor** out_reach) {
    const tn_tensor* high = tn_times(builder, tn_reduce(builder, TN_REDUCE_MAX, x, axes), 0.5);
    const tn_tensor* low = tn_times(builder, tn_reduce(builder, TN_REDUCE_MIN, x, axes), 0.5);
    *out_reach = tn_sub(builder, high, low);
    return tn_sub(builder, x, tn_add(builder, high, low));
}

/// The statistics are those of x in units of its own size, so that its squares stay in range.
static const tn_tensor* normalize_float(tn_builder* builder, const statistics* norm,
                                        const tn_tensor* x) {
    const tn_tensor* unit = NULL;
    if (norm->centres) {
        x = from_midrange(builder, x, norm->axes, &unit);
    } else {
        unit = tn_reduce(builder, TN_REDUCE_MAX, tn_unary(builder, TN_UNARY_ABS, x), norm->axes);
    }
    const float least = fmaxf(sqrtf(norm->epsilon), 0x1p-100F);
    unit = tn_build_clamp(builder, unit, least, 0x1p100F);
    x = tn_div(builder, x, unit);
    if (norm->centres) x = tn_sub(builder, x, tn_reduce(builder, TN_REDUCE_MEAN, x, norm->axes));
    const int32_t kind = norm->is_l2 ? TN_REDUCE_SUM : TN_REDUCE_MEAN;
    const tn_tensor* squares = tn_reduce(builder, kind, tn_mul(builder, x, x), norm->axes);
    const tn_tensor* epsilon =
        tn_div(builder, tn_div(builder, tn_like(builder, x, norm->epsilon), unit), unit);
    squares = tn_binary(builder, norm->is_l2 ? TN_BINARY_MAX : TN_BINARY_ADD, squares, epsilon);
    return tn_div(builder, x, tn_unary(builder, TN_UNARY_SQRT, squares));
}

static const tn_tensor* normalize_quantized(tn_builder* builder, const statistics* norm,
                                            const tn_tensor* x) {
    const double largest_square = x->dtype == TN_I16 ? 0x1p32 : 0x1p16;
    const tn_dtype dtype = largest_square * norm->count <= INT32_MAX ? TN_I32 : TN_I64;
    const tn_tensor* values = tn_to_centred(builder, x, dtype);
    const tn_tensor* fraction = NULL;
    if (norm->centres) {
        // The mean's whole part is taken off in integers, and the rest in f32.
        const tn_tensor* sum = tn_reduce(builder, TN_REDUCE_SUM, values, norm->axes);
        const tn_tensor* whole = tn_over(builder, sum, norm->count);
        const tn_tensor* rest = tn_sub(builder, sum, tn_times(builder, whole, norm->count));
        fraction = tn_over(builder, tn_cast(builder, rest, TN_F32), norm->count);
        values = tn_sub(builder, values, whole);
    }
    const tn_tensor* squares = tn_mul(builder, values, values);
    squares = tn_cast(builder, tn_reduce(builder, TN_REDUCE_SUM, squares, norm->axes), TN_F32);
    if (!norm->is_l2) squares = tn_over(builder, squares, norm->count);
    values = tn_cast(builder, values, TN_F32);
    if (fraction) {
        squares = tn_sub(builder, squares, tn_mul(builder, fraction, fraction));
        squares = tn_build_clamp(builder, squares, 0, INFINITY);
        values = tn_sub(builder, values, fraction);
    }
    const tn_tensor* root = spread(builder, norm, tn_times(builder, squares, x->scale * x->scale));
    return tn_mul(builder, values, tn_div(builder, tn_real(builder, x->scale), root));
}

bool tn_lower_norm(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const statistics norm = statistics_of(node);
    const tn_tensor* y = NULL;
    if (tn_is_quantized(x)) {
        y = normalize_quantized(builder, &norm, x);
    } else if (tn_node_input(node, 1) || tn_node_input(node, 2)) {
        // A backend may lack only the way in which gamma and beta broadcast, as in a group norm.
        y = tn_build_op(builder, node->op, node->norm, 1, &x);
    } else {
        y = normalize_float(builder, &norm, x);
    }
    y = tn_mul(builder, y, tn_to_real(builder, tn_node_input(node, 1)));
    y = tn_add(builder, y, tn_to_real(builder, tn_node_input(node, 2)));
    out_outputs[0] = tn_from_real(builder, y, node->outputs[0], node->rounding);
    return true;
}

/// Sums the window around each element along `axis`, of which there are `size`.
static const tn_tensor* sum_around(tn_builder* builder, const tn_lrn_desc* desc, const tn_tensor* x,
                                   uint32_t axis, int64_t size) {
    const int64_t before = desc->before < size ? desc->before : size - 1;
    const int64_t after = desc->after < size ? desc->after : size - 1;
    const tn_sliding window = {size, before + 1 + after, 1, 1, before};
    return tn_reduce_windows(builder, TN_REDUCE_SUM, x, axis, window, NULL);
}

/// `tn_power_by_roots`.
static const tn_tensor* power_by_roots(tn_builder* builder, const tn_tensor* base, float exponent) {
    const int64_t bits = tn_power_exponent(exponent);
    const tn_tensor* power = NULL;
    const tn_tensor* square = base;
    for (int bit = TN_POWER_BITS; bits >> bit; bit++) {
        if (bits >> bit & 1) power = tn_mul(builder, square, power);
        square = tn_mul(builder, square, square);
    }
    const tn_tensor* root = base;
    for (int bit = TN_POWER_BITS - 1; bit >= 0 && bits % (INT64_C(2) << bit); bit--) {
        root = tn_unary(builder, TN_UNARY_SQRT, root);
        if (bits >> bit & 1) power = tn_mul(builder, root, power);
    }
    if (!power) return tn_real(builder, 1);
    return exponent < 0 ? tn_div(builder, tn_real(builder, 1), power) : power;
}

bool tn_lower_local_response_norm(tn_builder* builder, const tn_node* node,
                                  const tn_tensor** out_outputs) {
    const tn_lrn_desc* desc = node->lrn;
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* sums = tn_is_quantized(x) ? tn_to_centred(builder, x, TN_I64) : x;
    sums = tn_mul(builder, sums, sums);
    if (desc->within_channel) {
        sums = sum_around(builder, desc, sums, 1, x->dims[1]);
        sums = sum_around(builder, desc, sums, 2, x->dims[2]);
    } else {
        const int64_t channels = tn_tensor_channels(x);
        sums = TN_RESHAPE(builder, sums, tn_tensor_count(x) / channels, channels);
        sums = tn_reshape_as(builder, sum_around(builder, desc, sums, 1, channels), x);
    }
    if (tn_is_quantized(x)) {
        sums = tn_times(builder, tn_cast(builder, sums, TN_F32), x->scale * x->scale);
    }
    const tn_tensor* base = tn_plus(builder, tn_times(builder, sums, desc->alpha), desc->bias);
    const tn_tensor* power = tn_is_quantized(x) ? power_by_roots(builder, base, desc->beta)
                                                : tn_binary(builder, TN_BINARY_POW, base,
                                                            tn_like(builder, base, desc->beta));
    const tn_tensor* y = tn_div(builder, tn_to_real(builder, x), power);
    out_outputs[0] = tn_from_real(builder, y, node->outputs[0], node->rounding);
    return true;
}
