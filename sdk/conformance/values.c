// The values of the series VALUES, and those that show faults along a long axis. They come from
// exact operations alone, as the functions of libm differ from one library to the next.
#include <math.h>
#include <tenon/kit/elements.h>

#include "draft.h"

bool draft_is_half(const draft* d) {
    return d->dtype == TN_F16 || (d->f16_values && tn_dtype_is_float(d->dtype));
}

interval scaled(interval range, double factor) {
    return (interval){range.low * factor, range.high * factor};
}

int32_t width_of(tn_dtype dtype) {
    const int32_t bits = 8 * (int32_t)tn_dtype_size(dtype);
    return bits > 8 ? bits : 8;
}

typedef struct exponents {
    int32_t tiny, large, vast;
} exponents;

/// Large is past what f16 holds, and vast is as far as the type has room for the op's results.
static exponents exponents_for(const draft* d, value_use use) {
    if (d->quantized) return (exponents){-20, 8, 13};
    if (!tn_dtype_is_float(d->dtype))
        return (exponents){-3, width_of(d->dtype) / 2 - 2, width_of(d->dtype) - 8};
    if (draft_is_half(d)) return (exponents){-9, use == SUMMED ? 4 : 8, AMONG(use, 14, 4, 10)};
    return (exponents){-40, 17, AMONG(use, 125, 104, 50)};
}

interval range_of_kind(draft* d, int32_t kind, value_use use) {
    if (kind < 0 || kind >= RANGE_KINDS || d->dtype == TN_BOOL) return ACTIVATIONS;
    const exponents of = exponents_for(d, use);
    const struct {
        interval range;
        int32_t exponent;
    } kinds[RANGE_KINDS] = {
        {{0, 3}, 0},       {{-3, -0.25}, 0},    {ACTIVATIONS, of.large},
        {{1, 3}, of.vast}, {{-3, -1}, of.vast}, {ACTIVATIONS, of.tiny},
    };
    d->magnitude = ldexp(1, kinds[kind].exponent);
    return scaled(kinds[kind].range, d->magnitude);
}

interval choose_range(draft* d, value_use use) {
    return range_of_kind(d, choose_values(d, RANGE_KINDS), use);
}

static void set_raw(tn_tensor* x, int64_t index, int64_t value) {
    tn_set_integer(x->dtype, (void*)x->data, (size_t)index, value);
}

void draft_spread(draft* d, tn_tensor* x, int32_t least, int32_t most) {
    const bool is_float = tn_dtype_is_float(x->dtype);
    if (x->dtype == TN_F16 || d->f16_values) {
        least = least > -20 ? least : -20;
        most = most < 14 ? most : 14;
    }
    const int64_t count = x->dtype == TN_BOOL ? 0 : tn_tensor_count(x);
    for (int64_t i = 0; i < count; i++) {
        const bool negative = one_in(d, 2);
        if (is_float) {
            const double fraction = draw_real(d, (interval){1, 2});
            draft_set(d, x, i, ldexp(negative ? -fraction : fraction, draw(d, least, most)));
        } else {
            const uint64_t bits = draw_bits(d);
            const uint64_t value = bits >> (64 - draw(d, 1, width_of(x->dtype) - 1));
            set_raw(x, i, (int64_t)(negative ? ~value : value));
        }
    }
}

tn_tensor* draft_moved(draft* d, const tn_tensor* type, shape dims) {
    tn_tensor* x = draft_input_of(d, type, dims, ACTIVATIONS);
    if (d->quantized || choose_values(d, 1) < 0) return x;
    draft_spread(d, x, -126, 126);
    if (tn_dtype_is_float(x->dtype) && tn_tensor_count(x) > 3) draft_add_nonfinite(d, x);
    return x;
}

/// The distance from 1 to the next number of a float tensor.
static double step_of(const draft* d, const tn_tensor* x) {
    if (x->dtype == TN_F32) return d->f16_values ? 0x1p-10 : 0x1p-23;
    return x->dtype == TN_F64 ? 0x1p-52 : x->dtype == TN_F16 ? 0x1p-10 : 0x1p-7;
}

/// The powers of two where a type ends, a fraction is lost or a function changes its formula, and
/// their neighbours.
static void fill_with_boundaries(draft* d, tn_tensor* x, int32_t most) {
    if (x->dtype == TN_F16 || d->f16_values) most = most < 15 ? most : 15;
    const int64_t count = x->dtype == TN_BOOL ? 0 : tn_tensor_count(x);
    for (int64_t i = 0; i < count; i++) {
        int32_t exponent = PICK(d, -1, 0, 1, 7, 8, 11, 15, 16, 22, 23, 24, 31, 32, 52, 53, 63, 64);
        const int32_t sign = PICK(d, -1, 1);
        const int32_t steps = draw(d, -2, 2);
        if (!tn_dtype_is_float(x->dtype)) {
            const uint64_t power = UINT64_C(1) << (exponent + 64) % width_of(x->dtype);
            set_raw(x, i, (int64_t)(power * (uint64_t)sign + (uint64_t)steps));
            continue;
        }
        if (exponent > most) exponent = draw(d, -1, most);
        const double power = ldexp(1, exponent);
        const double step = one_in(d, 2) ? 0.5 : power * step_of(d, x) / 2;
        draft_set(d, x, i, sign * (power + steps * step));
    }
}

tn_tensor* draft_argument(draft* d, const tn_tensor* type, shape dims, interval range,
                          int32_t most_exponent) {
    enum { MODERATE, OVERFLOWING, ANY_EXPONENT, NEAR_ZERO, BOUNDARIES, KINDS };
    const int32_t kind = choose_values(d, KINDS);
    if (kind < 0) return draft_input_of(d, type ? type : draft_type(d, range), dims, range);
    // The exponential overflows f32 at 88.7, and its square at 44.4.
    static const double factors[KINDS] = {4, 30, 1000, 0.0625, 1};
    range = scaled(range, factors[kind]);
    if (!type) type = draft_type(d, range);
    if (tn_is_quantized(type)) return draft_input_of(d, type, dims, range);
    tn_tensor* x = draft_input_of(d, type, dims, within(kind == MODERATE ? 20 : 120));
    if (kind == ANY_EXPONENT) draft_spread(d, x, -100, most_exponent);
    if (kind == NEAR_ZERO) draft_spread(d, x, -24, 3);
    if (kind == BOUNDARIES) fill_with_boundaries(d, x, most_exponent);
    return x;
}

void draft_crowd(draft* d, tn_tensor* x) {
    const int32_t sign = tn_dtype_is_unsigned(x->dtype) || draw_named(d, "sign", 0, 1) ? 1 : -1;
    const int64_t base = sign * (INT64_C(1) << (width_of(x->dtype) - 2));
    const int64_t count = x->dtype == TN_BOOL ? 0 : tn_tensor_count(x);
    for (int64_t i = 0; i < count; i++) {
        const int32_t steps = draw(d, 0, 9);
        if (tn_dtype_is_float(x->dtype)) {
            draft_set(d, x, i, sign * (1 + steps * step_of(d, x)));
        } else {
            set_raw(x, i, base + steps);
        }
    }
}

void draft_sprinkle(draft* d, tn_tensor* x, double value, int32_t chances) {
    const int64_t count = tn_dtype_is_float(x->dtype) ? tn_tensor_count(x) : 0;
    for (int64_t i = 0; i < count; i++) {
        if (!one_in(d, chances)) draft_set(d, x, i, value);
    }
}

static void set_real(draft* d, tn_tensor* x, int64_t index, double value) {
    if (tn_dtype_is_float(x->dtype)) {
        draft_set(d, x, index, value);
    } else {
        set_raw(x, index, tn_saturate(code_of(x, value), tn_dtype_range(x->dtype)));
    }
}

void draft_plant_peaks(draft* d, tn_tensor* x, int32_t axis, interval peaks) {
    const int64_t length = x->dims[axis];
    if (length < 64 || x->dtype == TN_BOOL) return;
    const int64_t inner = tn_dims_product(x, (uint32_t)axis + 1, x->rank);
    const int64_t lanes = tn_tensor_count(x) / length;
    for (int64_t i = 0; i < 2 * lanes; i++) {
        const int64_t lane = i / 2;
        if (lane && one_in(d, 4)) continue;
        const int64_t reach = one_in(d, 2) ? 2 : length / 70 + 2;
        const int64_t at = length - 1 - draw(d, 0, reach);
        set_real(d, x, (lane / inner * length + at) * inner + lane % inner,
                 i % 2 ? peaks.high : peaks.low);
    }
}
