/// Cases for the ops that convert between types.
#include <tenon/numerics/quantize.h>

#include "draft.h"

/// The kind is the type to convert to.
static void cast(draft* d) {
    // Past the range of the 8-bit types, so that floats saturate and integers wrap.
    const interval range = within(tn_dtype_is_float(d->dtype) ? 300 : 3000);
    const tn_tensor* x = draft_argument(d, NULL, draw_shape(d, 0), range, 126);
    draft_finish(d, NODE(TN_OP_CAST, NULL, x), draft_plain(d, d->kind));
}

/// Values half way between neighbours of f16, from its subnormals up to its overflow.
static void round_to_half(draft* d) {
    tn_tensor* x = draft_input(d, SHAPE(5, 131), ACTIVATIONS);
    for (int64_t i = 0; i < tn_tensor_count(x); i++) {
        const double halfway = draw(d, -2048, 2047) + 0.5;
        draft_set(d, x, i, ldexp(halfway, draw(d, -24, 6)));
    }
    draft_finish(d, NODE(TN_OP_CAST, NULL, x), draft_plain(d, TN_F16));
}

enum { PER_TENSOR, PER_CHANNEL, WITH_F16, WITH_SPECIAL_VALUES };

static const tn_tensor* draw_codes_type(draft* d, shape dims, interval range) {
    const tn_tensor* type = draft_type(d, d->edge == SATURATION ? within(0.25) : range);
    if (d->kind != PER_CHANNEL) return type;
    return draft_per_channel(d, type, dims, choose_axis(d, dims));
}

static void quantize(draft* d) {
    if (d->kind == WITH_SPECIAL_VALUES) d->edge = SPECIAL;
    const shape dims = draw_shape(d, 0);
    const tn_tensor* y = draw_codes_type(d, dims, ACTIVATIONS);
    const tn_tensor* real = draft_plain(d, d->kind == WITH_F16 ? TN_F16 : TN_F32);
    tn_tensor* x = draft_argument(d, real, dims, ACTIVATIONS, 126);
    for (int64_t i = 0; d->edge == TIES && i < tn_tensor_count(x); i++) {
        draft_set(d, x, i, (draw(d, -100, 100) + 0.5) * tn_scale_at(y, 0));
    }
    draft_finish(d, NODE(TN_OP_QUANTIZE, NULL, x), y);
}

static void dequantize(draft* d) {
    const shape dims = draw_shape(d, 0);
    const interval range = choose_range(d, SELECTED);
    const tn_tensor* x = draft_input_of(d, draw_codes_type(d, dims, range), dims, range);
    const tn_tensor* y = d->kind == WITH_F16 ? draft_plain(d, TN_F16) : NULL;
    draft_finish(d, NODE(TN_OP_DEQUANTIZE, NULL, x), y);
}

/// From one quantized type to another, which is the kind.
static void requantize(draft* d) {
    const tn_tensor* x = draft_input(d, draw_shape(d, 0), ACTIVATIONS);
    static const double extreme_bounds[] = {2, 0.03, 0.7, 100};
    const int32_t kind = choose_values(d, TN_COUNT(extreme_bounds));
    const double usual = kind < 0 ? 2 : extreme_bounds[kind];
    const double bound = d->edge == TIES ? 4 : d->edge == SATURATION ? 0.25 : usual;
    const tn_tensor* y = draft_covering(d, d->kind, within(bound));
    draft_finish(d, draw_clamp(d, NODE(TN_OP_RESCALE, NULL, x)), y);
}

/// From i32 accumulators to the case's type, as the end of a lowered convolution does.
static void rescale(draft* d) {
    const shape dims = draw_shape(d, 1);
    // From multipliers far above 1 to accumulators that use all their bits.
    const int32_t kind = choose_values(d, 3);
    const int32_t bits = d->edge == TIES ? 9
                         : kind >= 0     ? AMONG(kind, 2, 5, 31)
                                         : choose_between(d, "bits", 6, 30);
    const int64_t bound = INT64_C(1) << bits;
    const tn_tensor* x =
        draft_feed(d, draft_integers(d, draft_plain(d, TN_I32), dims, -bound, bound));
    const int64_t count = d->kind == PER_CHANNEL ? dims.dims[dims.rank - 1] : 1;
    double* multipliers = draft_allocate(d, (size_t)count * sizeof *multipliers);
    const int32_t width = 8 * (int32_t)tn_dtype_size(d->dtype) + (d->edge == SATURATION ? 3 : 0);
    for (int64_t i = 0; i < count; i++) {
        multipliers[i] = d->edge == TIES ? ldexp(1, -draw(d, 1, 3))
                                         : ldexp(draw_real(d, (interval){0.2, 0.6}), width - bits);
    }
    tn_node node = NODE(TN_OP_RESCALE, NULL, x);
    node.multipliers = multipliers;
    node.multiplier_count = (uint32_t)count;
    const tn_tensor* y = draft_type(d, SUMS);
    draft_finish(d, draw_clamp(d, node), y);
}

/// The kind is the type of the table's entries, or 0 for the case's own.
static void table(draft* d) {
    const tn_tensor* x = draft_input(d, draw_shape(d, 0), within(3));
    const tn_tensor* type = d->kind ? draft_plain(d, d->kind) : draft_type(d, ACTIVATIONS);
    const shape dims = SHAPE(d->dtype == TN_I16 ? 65536 : 256);
    const tn_tensor* entries = draft_parameter(d, draft_values(d, type, dims, ACTIVATIONS));
    draft_finish(d, NODE(TN_OP_TABLE, NULL, x, entries), NULL);
}

/// The kind says whether the codes are the output.
static void fake_quantize(draft* d) {
    tn_fake_quantize_desc* desc =
        TN_DESC(tn_fake_quantize_desc, .min = (float)draw_real(d, (interval){-2, 0}),
                .bits = CHOOSE(d, "bits", 8, 2, 4, 10), .narrow_range = maybe(d, "narrow", 3),
                .output_codes = d->kind);
    desc->max = (float)draw_real(d, (interval){0.5, 2});
    draft_note(d, "%d bits from %g to %g%s", desc->bits, desc->min, desc->max,
               desc->narrow_range ? ", narrow" : "");
    const tn_tensor* x = draft_argument(d, NULL, draw_shape(d, 0), ACTIVATIONS, 100);
    draft_finish(d, NODE(TN_OP_FAKE_QUANTIZE, desc, x), NULL);
}

/// The kind is the sign that all of x has, or 0.
static void dynamic_quantize(draft* d) {
    interval range = {d->kind > 0 ? 0.5 : -2, d->kind < 0 ? -0.5 : 3};
    if (d->series == VALUES && !d->kind) range = choose_range(d, SUMMED);
    const shape dims = draw_shape(d, 0);
    tn_tensor* x = draft_input(d, dims, range);
    if (d->series == SIZES) draft_plant_peaks(d, x, longest_axis(dims), scaled(range, 2));
    // The first two make the scale 1/8.
    for (int64_t i = 0; d->edge == TIES && i < tn_tensor_count(x); i++) {
        draft_set(d, x, i, (i < 2 ? 255.0 * (double)i - 99.5 : draw(d, -99, 154) + 0.5) / 8);
    }
    draft_finish_all(d, NODE(TN_OP_DYNAMIC_QUANTIZE, NULL, x), 3, NULL);
}

#define CAST(name, dtype, own) \
    { "cast", name, cast, dtype, (FLOATS | INTEGERS | BOOL) & ~(own), 1, SPECIAL }

const family quantization_families[] = {
    CAST("to_f32", TN_F32, F32),
    CAST("to_f16", TN_F16, F16),
    CAST("to_bf16", TN_BF16, BF16),
    CAST("to_i64", TN_I64, I64),
    CAST("to_i32", TN_I32, I32),
    CAST("to_i16", TN_I16, I16),
    CAST("to_i8", TN_I8, I8),
    CAST("to_u8", TN_U8, U8),
    CAST("to_bool", TN_BOOL, BOOL),
    CAST("to_f64", TN_F64, F64),
    CAST("to_u64", TN_U64, U64),
    CAST("to_u32", TN_U32, U32),
    CAST("to_u16", TN_U16, U16),
    {"convert_fp16_to_fp32", "plain", cast, TN_F32, F16, 8, POINTWISE | RANK8},
    {"convert_fp32_to_fp16", "plain", cast, TN_F16, F32, 8, POINTWISE | RANK8},
    {"convert_fp32_to_fp16", "halfway", round_to_half, 0, F32, 2, NO_SERIES},

    {"quantize", "per_tensor", quantize, PER_TENSOR, QUANTIZED | QU16, 8,
     SCALAR | SHAPES | ROUNDINGS | CROSSED | ELEMENTS_16M},
    {"quantize", "per_channel", quantize, PER_CHANNEL, QUANTIZED | QU16, 4, ROUNDINGS | CROSSED},
    {"quantize", "from_f16", quantize, WITH_F16, QUANTIZED | QU16, 2, 0},
    {"quantize", "special", quantize, WITH_SPECIAL_VALUES, QUANTIZED | QU16, 2, NO_SERIES},
    {"quantize", "to_qu8", requantize, TN_U8, QUANTIZED, 4, SCALAR | LARGE | ROUNDINGS},
    {"quantize", "to_qi8", requantize, TN_I8, QUANTIZED, 4, EMPTY | LARGE | ROUNDINGS},
    {"quantize", "to_qi16", requantize, TN_I16, QUANTIZED | QU16, 2, ROUNDINGS},
    {"quantize", "to_qu16", requantize, TN_U16, QUANTIZED | QU16, 2, ROUNDINGS},
    {"dynamic_quantize", "plain", dynamic_quantize, 0, F32, 8,
     POINTWISE | RANK8 | NONFINITE | TIES},
    {"dynamic_quantize", "positive", dynamic_quantize, 1, F32, 2, 0},
    {"dynamic_quantize", "negative", dynamic_quantize, -1, F32, 2, 0},
    {"dequantize", "per_tensor", dequantize, PER_TENSOR, QUANTIZED | QU16, 8, SCALAR | SHAPES},
    {"dequantize", "per_channel", dequantize, PER_CHANNEL, QUANTIZED | QU16, 6, RANK8 | CROSSED},
    {"dequantize", "to_f16", dequantize, WITH_F16, QUANTIZED | QU16, 2, 0},
    {"rescale", "per_tensor", rescale, PER_TENSOR, QUANTIZED, 10, SHAPES | ROUNDINGS},
    {"rescale", "per_channel", rescale, PER_CHANNEL, QUANTIZED, 10, LARGE | ROUNDINGS | CROSSED},
    {"table", "plain", table, 0, QUANTIZED, 6, SCALAR | SHAPES},
    {"table", "of_f32", table, TN_F32, QUANTIZED, 3, 0},
    {"table", "of_i32", table, TN_I32, QUANTIZED, 3, 0},
    {"fake_quantization", "values", fake_quantize, false, FLOATS, 6, POINTWISE},
    {"fake_quantization", "codes", fake_quantize, true, FLOATS, 6, POINTWISE},
    {0},
};
