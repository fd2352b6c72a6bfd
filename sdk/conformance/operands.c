#include <tenon/kit/elements.h>

#include "draft.h"

const tn_tensor* draft_quantized(draft* d, tn_dtype dtype, double scale, int32_t zero_point) {
    tn_tensor* type = draft_allocate(d, sizeof *type);
    *type = tn_tensor_of(dtype, 0, NULL);
    type->scale = (float)scale;
    type->zero_point = zero_point;
    return type;
}

const tn_tensor* draft_plain(draft* d, tn_dtype dtype) {
    return draft_quantized(d, dtype, 0, 0);
}

static double power_of_two_near(double value) {
    return exp2(round(log2(value)));
}

const tn_tensor* draft_covering(draft* d, tn_dtype dtype, interval range) {
    // A little short of the range, so that the lowest and highest codes occur.
    const interval shrink = {0.8, 1};
    const double low = fmin(range.low, 0) * draw_real(d, shrink);
    const double high = fmax(range.high, 0) * draw_real(d, shrink);
    const tn_range codes = tn_dtype_range(dtype);
    // Formats keep 16-bit tensors symmetric.
    const bool symmetric = dtype == TN_I16;
    double scale =
        (symmetric ? 2 * fmax(-low, high) : high - low) / (double)(codes.max - codes.min);
    if (d->edge == TIES) scale = power_of_two_near(scale);
    const int64_t zero_point = symmetric ? 0 : tn_saturate(codes.min - llround(low / scale), codes);
    return draft_quantized(d, dtype, scale, (int32_t)zero_point);
}

const tn_tensor* draft_type(draft* d, interval range) {
    return d->quantized ? draft_covering(d, d->dtype, range) : draft_plain(d, d->dtype);
}

const tn_tensor* draft_result(draft* d, interval range) {
    if (!d->quantized) return NULL;
    // With steps twice those of the inputs, every other sum is a tie.
    const double stretch = d->edge == SATURATION ? 0.125 : d->edge == TIES ? 2 : 1;
    return draft_covering(d, d->dtype, (interval){range.low * stretch, range.high * stretch});
}

const tn_tensor* draft_per_channel(draft* d, const tn_tensor* type, shape dims, int32_t axis) {
    const int64_t channels = dims.dims[axis];
    float* scales = draft_allocate(d, (size_t)channels * sizeof *scales);
    int32_t* zero_points = draft_allocate(d, (size_t)channels * sizeof *zero_points);
    for (int64_t i = 0; i < channels; i++) {
        const double factor = draw_real(d, (interval){0.4, 1.2});
        scales[i] = type->scale * (float)(d->edge == TIES ? power_of_two_near(factor) : factor);
        zero_points[i] =
            (int32_t)tn_saturate(type->zero_point + draw(d, -5, 5), tn_dtype_range(type->dtype));
    }
    tn_tensor* result = draft_allocate(d, sizeof *result);
    *result = tn_tensor_of(type->dtype, dims.rank, dims.dims);
    result->channel_axis = axis;
    result->channel_scales = scales;
    result->channel_zero_points = type->zero_point ? zero_points : NULL;
    return result;
}

tn_tensor* draft_integers(draft* d, const tn_tensor* type, shape dims, int64_t low, int64_t high) {
    tn_tensor* tensor = draft_tensor(d, type, dims);
    // Negative numbers wrap into the upper half of a wide unsigned type, where signed code errs.
    const bool wraps =
        tn_dtype_is_unsigned(type->dtype) && type->dtype != TN_U8 && !tn_is_quantized(type);
    const tn_range codes = tn_dtype_range(wraps || type->dtype == TN_I64 ? TN_I32 : type->dtype);
    low = tn_saturate(low, codes);
    high = tn_saturate(high, codes);
    const int64_t count = tn_tensor_count(tensor);
    for (int64_t i = 0; i < count; i++) {
        tn_set_integer(type->dtype, (void*)tensor->data, i, draw(d, low, high));
    }
    return tensor;
}

void draft_set(draft* d, tn_tensor* tensor, int64_t index, double value) {
    if (tensor->dtype != TN_F32) {
        tn_set_float(tensor->dtype, (void*)tensor->data, (size_t)index, value);
        return;
    }
    const float real = (float)value;
    ((float*)tensor->data)[index] = d->f16_values ? tn_f16_to_f32(tn_f32_to_f16(real)) : real;
}

void draft_coarsen(draft* d, tn_tensor* tensor) {
    for (int64_t i = 0; i < tn_tensor_count(tensor); i++)
        draft_set(d, tensor, i, draw(d, -3, 3) / 2.0);
}

tn_tensor* draft_values(draft* d, const tn_tensor* type, shape dims, interval range) {
    if (type->channel_scales || type->dtype == TN_BOOL) {
        return draft_integers(d, type, dims, INT32_MIN, INT32_MAX);
    }
    if (!tn_dtype_is_float(type->dtype)) {
        const double step = tn_is_quantized(type) ? type->scale : 1.0 / 25;
        return draft_integers(d, type, dims, type->zero_point + llround(range.low / step),
                              type->zero_point + llround(range.high / step));
    }
    tn_tensor* tensor = draft_tensor(d, type, dims);
    const int64_t count = tn_tensor_count(tensor);
    for (int64_t i = 0; i < count; i++) draft_set(d, tensor, i, draw_real(d, range));
    return tensor;
}

static void add_special_values(draft* d, tn_tensor* tensor) {
    static const double reals[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0, 1,   -1,
                                   0.5, -0.5,     1.5,       2.5, 100,  -100};
    const int64_t count = tn_tensor_count(tensor);
    for (int64_t i = 0; i < count; i++) {
        if (one_in(d, 3)) continue;
        if (tn_dtype_is_float(tensor->dtype)) {
            draft_set(d, tensor, i, reals[draw(d, 0, TN_COUNT(reals) - 1)]);
            continue;
        }
        const tn_range codes = tn_dtype_range(tensor->dtype == TN_U64 ? TN_I64 : tensor->dtype);
        const int64_t integers[] = {codes.min, codes.min + 1, -1, 0, 1, codes.max - 1, codes.max};
        const int64_t value = integers[draw(d, 0, TN_COUNT(integers) - 1)];
        tn_set_integer(tensor->dtype, (void*)tensor->data, i, tn_saturate(value, codes));
    }
}

static void add_nonfinite_values(draft* d, tn_tensor* tensor) {
    static const double reals[] = {NAN, INFINITY, -INFINITY};
    for (size_t i = 0; i < TN_COUNT(reals); i++) {
        draft_set(d, tensor, draw(d, 0, tn_tensor_count(tensor) - 1), reals[i]);
    }
}

tn_tensor* draft_input_of(draft* d, const tn_tensor* type, shape dims, interval range) {
    tn_tensor* tensor = draft_values(d, type, dims, range);
    if (d->edge == SPECIAL) add_special_values(d, tensor);
    if (d->edge == NONFINITE) add_nonfinite_values(d, tensor);
    return draft_feed(d, tensor);
}

tn_tensor* draft_input(draft* d, shape dims, interval range) {
    return draft_input_of(d, draft_type(d, range), dims, range);
}

tn_tensor* draft_parameter(draft* d, tn_tensor* tensor) {
    return d->constant_weights ? tensor : draft_feed(d, tensor);
}

static const tn_tensor* quantized_weight_type(draft* d, interval range) {
    // ONNX pairs u8 activations with i8 weights too, and lets those have a zero point.
    const bool is_signed = d->dtype != TN_U8 || d->test->number % 4 == 3;
    const tn_tensor* type = draft_covering(d, is_signed ? TN_I8 : TN_U8, range);
    const bool symmetric = is_signed && (d->dtype == TN_I16 || d->test->number % 7 != 5);
    // Few distinct weights keep the multiplier large, and so make ties frequent.
    const double scale = d->edge == TIES ? power_of_two_near(range.high / 2) : type->scale;
    return draft_quantized(d, type->dtype, scale, symmetric ? 0 : type->zero_point);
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
    if (d->test->type == TYPE_QI8C || (d->dtype == TN_I16 && one_in(d, 2))) {
        type = draft_per_channel(d, type, dims, channel_axis);
    }
    return draft_parameter(d, draft_integers(d, type, dims, codes.min, codes.max));
}

tn_tensor* draft_bias(draft* d, const tn_tensor* x, const tn_tensor* weights, int64_t channels) {
    if (d->test->number % 4 == 2) return NULL;
    const shape dims = SHAPE(channels);
    if (tn_dtype_is_float(d->dtype)) {
        return draft_parameter(d, draft_values(d, draft_plain(d, d->dtype), dims, within(1)));
    }
    const tn_dtype dtype = d->dtype == TN_I16 && one_in(d, 2) ? TN_I64 : TN_I32;
    const int64_t bound = d->quantized ? llround(1.0 / (x->scale * tn_scale_at(weights, 0))) : 1000;
    return draft_parameter(d, draft_integers(d, draft_plain(d, dtype), dims, -bound, bound));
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
    if (y && d->test->number % 11 == 4) state_multipliers(d, &node, y, channels);
    draft_finish(d, draw_clamp(d, node), y);
}
