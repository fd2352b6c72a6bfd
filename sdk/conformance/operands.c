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

double power_of_two_near(double value) {
    int exponent = 0;
    const double fraction = frexp(value, &exponent);
    return ldexp(1, exponent - (fraction < M_SQRT1_2));
}

int64_t code_of(const tn_tensor* type, double value) {
    const double step = tn_is_quantized(type) ? type->scale : 1.0 / 25;
    return type->zero_point + llround(value / step);
}

/// Whose zero point a choice is about.
typedef enum operand { FIRST_OPERAND, OTHER_OPERAND, RESULT, OPERAND_COUNT } operand;
enum { ZERO_ANYWHERE, ZERO_LOWEST, ZERO_HIGHEST, ZERO_MIDDLE, ZERO_PLACES };

static uint32_t choose_zero_place(draft* d, operand whose) {
    static const char* const names[] = {"first zero point", "other zero point", "last zero point"};
    return d->series == VALUES && d->quantized ? choose(d, names[whose], ZERO_PLACES)
                                               : ZERO_ANYWHERE;
}

/// How much wider a result's range is than its values: a multiplier is then far from the usual.
static double choose_result_stretch(draft* d) {
    static const double stretches[] = {1, 1, 0.0625, 8};
    if (d->series != VALUES || !d->quantized) return 1;
    return stretches[choose(d, "result's scale", TN_COUNT(stretches))];
}

void choose_quantization(draft* d) {
    for (operand whose = 0; whose < OPERAND_COUNT; whose++) choose_zero_place(d, whose);
    choose_result_stretch(d);
}

/// A type of the theme RELATED, which follows those of the first two operands.
static const tn_tensor* related_type(draft* d, const tn_tensor* own, operand whose) {
    enum { SAME, SAME_SCALE, SAME_ZERO, LIKE_SECOND, OWN, RELATIONS };
    static const double ratios[] = {1, 1.0 / 300, 300, 1, 1.0 / 5000, 5000, 0.5, 1.0 / 70000};
    const uint32_t number = d->test->number;
    const tn_tensor* first = d->first_types[0];
    if (!first) {
        if (one_in(d, 4)) own = draft_quantized(d, own->dtype, own->scale, 0);
        return d->first_types[0] = own;
    }
    if (first->dtype != own->dtype)
        return draft_quantized(d, own->dtype, first->scale, own->zero_point);
    if (whose != RESULT && !d->first_types[1]) {
        const uint32_t index = number % TN_COUNT(ratios);
        return d->first_types[1] = draft_quantized(d, own->dtype, first->scale * ratios[index],
                                                   (index % 6 ? own : first)->zero_point);
    }
    const uint32_t relation = number % RELATIONS;
    if (relation == LIKE_SECOND && d->first_types[1]) return d->first_types[1];
    return draft_quantized(d, own->dtype, (relation <= SAME_SCALE ? first : own)->scale,
                           (relation == SAME || relation == SAME_ZERO ? first : own)->zero_point);
}

static const tn_tensor* covering_type(draft* d, tn_dtype dtype, interval range, operand whose) {
    // A little short of the range, so that the lowest and highest codes occur.
    const interval shrink = {0.8, 1};
    double low = fmin(range.low, 0) * draw_real(d, shrink);
    double high = fmax(range.high, 0) * draw_real(d, shrink);
    const uint32_t place = choose_zero_place(d, whose);
    if (place == ZERO_LOWEST && high > 0) low = 0;
    if (place == ZERO_HIGHEST && low < 0) high = 0;
    const tn_range codes = tn_dtype_range(dtype);
    // Formats keep 16-bit tensors symmetric.
    const bool symmetric = dtype == TN_I16 || place == ZERO_MIDDLE;
    double scale =
        (symmetric ? 2 * fmax(-low, high) : high - low) / (double)(codes.max - codes.min);
    if (d->edge == TIES) scale = power_of_two_near(scale);
    const int64_t zero_point = symmetric ? (codes.min + codes.max + 1) / 2
                                         : tn_saturate(codes.min - llround(low / scale), codes);
    const tn_tensor* type = draft_quantized(d, dtype, scale, (int32_t)zero_point);
    return d->theme == RELATED ? related_type(d, type, whose) : type;
}

const tn_tensor* draft_covering(draft* d, tn_dtype dtype, interval range) {
    return covering_type(d, dtype, range, d->covering_types++ ? OTHER_OPERAND : FIRST_OPERAND);
}

const tn_tensor* draft_type(draft* d, interval range) {
    return d->quantized ? draft_covering(d, d->dtype, range) : draft_plain(d, d->dtype);
}

/// A power of two for a scale, and zero at an end or in the middle, as formats fix them for the
/// results of softmax, sigmoid and tanh.
static const tn_tensor* conventional_type(draft* d, interval range) {
    if (d->dtype == TN_I16)
        return draft_quantized(d, TN_I16, power_of_two_near(fmax(-range.low, range.high)) / 32768,
                               0);
    const tn_range codes = tn_dtype_range(d->dtype);
    const int64_t steps = codes.max - codes.min + 1;
    const int64_t zero = range.low >= 0    ? codes.min
                         : range.high <= 0 ? codes.max
                                           : codes.min + steps / 2;
    return draft_quantized(d, d->dtype, power_of_two_near(range.high - range.low) / (double)steps,
                           (int32_t)zero);
}

const tn_tensor* draft_result(draft* d, interval range) {
    if (!d->quantized) return NULL;
    if (d->theme == RELATED && !d->first_types[1] && d->test->number >= 5)
        return conventional_type(d, range);
    // With steps twice those of the inputs, every other sum is a tie.
    const double stretch = d->edge == SATURATION ? 0.125
                           : d->edge == TIES     ? 2
                                                 : choose_result_stretch(d);
    return covering_type(d, d->dtype, scaled(range, stretch * d->magnitude), RESULT);
}

const tn_tensor* draft_per_channel(draft* d, const tn_tensor* type, shape dims, int32_t axis) {
    const int64_t channels = dims.dims[axis];
    float* scales = draft_allocate(d, (size_t)channels * sizeof *scales);
    int32_t* zero_points = draft_allocate(d, (size_t)channels * sizeof *zero_points);
    for (int64_t i = 0; i < channels; i++) {
        double factor = draw_real(d, (interval){0.4, 1.2});
        // Training leaves some channels nearly dead, and their multipliers need the longest shifts.
        if (d->series == VALUES && i % 4 == 3) factor = ldexp(factor, -draw(d, 1, 30));
        scales[i] = type->scale * (float)(d->edge == TIES ? power_of_two_near(factor) : factor);
        zero_points[i] =
            (int32_t)tn_saturate(type->zero_point + draw(d, -5, 5), tn_dtype_range(type->dtype));
    }
    // The channels may all be alike but for the last.
    const bool alike = d->theme == RUNS && one_in(d, 2);
    for (int64_t i = 1; alike && i < channels - 1; i++) {
        scales[i] = scales[0];
        zero_points[i] = zero_points[0];
    }
    tn_tensor* result = draft_allocate(d, sizeof *result);
    *result = tn_tensor_of(type->dtype, dims.rank, dims.dims);
    result->channel_axis = axis;
    result->channel_scales = scales;
    result->channel_zero_points = type->zero_point ? zero_points : NULL;
    return result;
}

/// How many elements are drawn. Past 2^25, a prime number of them is repeated: that is faster, and
/// an index that wraps at a power of two still finds another value.
static int64_t count_drawn(const draft* d, const tn_tensor* tensor) {
    const int64_t count = d->is_rehearsal ? 0 : tn_tensor_count(tensor);
    return count > 1 << 25 ? 1000003 : count;
}

static tn_tensor* repeat_drawn(const draft* d, tn_tensor* tensor) {
    const size_t period = (size_t)count_drawn(d, tensor) * tn_dtype_size(tensor->dtype);
    const size_t bytes = tn_tensor_bytes(tensor);
    for (size_t at = period; period && at < bytes; at += period) {
        memcpy((char*)tensor->data + at, tensor->data, bytes - at < period ? bytes - at : period);
    }
    return tensor;
}

tn_tensor* draft_integers(draft* d, const tn_tensor* type, shape dims, int64_t low, int64_t high) {
    tn_tensor* tensor = draft_tensor(d, type, dims);
    // Negative numbers wrap into the upper half of a wide unsigned type, where signed code errs.
    const bool wraps =
        tn_dtype_is_unsigned(type->dtype) && type->dtype != TN_U8 && !tn_is_quantized(type);
    const tn_range codes = tn_dtype_range(wraps ? TN_I64 : type->dtype);
    low = tn_saturate(low, codes);
    const uint64_t span = (uint64_t)tn_saturate(high, codes) - (uint64_t)low + 1;
    const int64_t count = count_drawn(d, tensor);
    for (int64_t i = 0; i < count; i++) {
        const uint64_t bits = draw_bits(d);
        const uint64_t offset = span >> 32 ? bits % span : (bits >> 32) * span >> 32;
        tn_set_integer(type->dtype, (void*)tensor->data, i, (int64_t)((uint64_t)low + offset));
    }
    return repeat_drawn(d, tensor);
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
    const int64_t count = count_drawn(d, tensor);
    for (int64_t i = 0; i < count; i++) draft_set(d, tensor, i, draw(d, -3, 3) / 2.0);
    repeat_drawn(d, tensor);
}

tn_tensor* draft_values(draft* d, const tn_tensor* type, shape dims, interval range) {
    const bool takes_all_codes = d->theme == RELATED && tn_is_quantized(type);
    if (type->channel_scales || type->dtype == TN_BOOL || takes_all_codes) {
        return draft_integers(d, type, dims, INT32_MIN, INT32_MAX);
    }
    if (!tn_dtype_is_float(type->dtype)) {
        return draft_integers(d, type, dims, code_of(type, range.low), code_of(type, range.high));
    }
    tn_tensor* tensor = draft_tensor(d, type, dims);
    const int64_t count = count_drawn(d, tensor);
    for (int64_t i = 0; i < count; i++) draft_set(d, tensor, i, draw_real(d, range));
    return repeat_drawn(d, tensor);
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

void draft_add_nonfinite(draft* d, tn_tensor* tensor) {
    static const double reals[] = {NAN, INFINITY, -INFINITY};
    for (size_t i = 0; i < TN_COUNT(reals); i++) {
        draft_set(d, tensor, draw(d, 0, tn_tensor_count(tensor) - 1), reals[i]);
    }
}

tn_tensor* draft_input_of(draft* d, const tn_tensor* type, shape dims, interval range) {
    tn_tensor* tensor = draft_values(d, type, dims, range);
    if (d->edge == SPECIAL) add_special_values(d, tensor);
    if (d->edge == NONFINITE) draft_add_nonfinite(d, tensor);
    return draft_feed(d, tensor);
}

tn_tensor* draft_input(draft* d, shape dims, interval range) {
    return draft_input_of(d, draft_type(d, range), dims, range);
}

uint32_t choose_constancy(draft* d) {
    if (d->series) return choose(d, "run-time weights", 4);
    return d->constant_weights ? 0 : 2;
}

tn_tensor* draft_parameter(draft* d, tn_tensor* tensor) {
    const uint32_t constancy = choose_constancy(d);
    const bool is_fed = constancy == 3 ? one_in(d, 2) : constancy == 2;
    return is_fed ? draft_feed(d, tensor) : tensor;
}
