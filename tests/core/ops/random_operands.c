#include <tenon/kit/elements.h>

#include "random_node.h"

int32_t draw(drawing* d, int64_t low, int64_t high) {
    return (int32_t)(high < low ? low : low + random_below(&d->state, (uint32_t)(high - low + 1)));
}

bool one_in(drawing* d, uint32_t chances) {
    return random_below(&d->state, chances) == 0;
}

int64_t draw_size(drawing* d) {
    return one_in(d, 25) ? 0 : draw(d, 1, 5);
}

tn_tensor draw_shape(drawing* d, uint32_t min_rank, uint32_t max_rank) {
    tn_tensor shape = PLAIN(TN_F32);
    shape.rank = (uint32_t)draw(d, min_rank, max_rank);
    for (uint32_t axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = shape.rank > 5 ? draw(d, 1, 2) : draw_size(d);
    }
    return shape;
}

tn_tensor draw_part_of(drawing* d, tn_tensor shape) {
    const uint32_t dropped = one_in(d, 2) ? (uint32_t)draw(d, 0, shape.rank) : 0;
    tn_tensor part = tn_tensor_of(TN_F32, shape.rank - dropped, shape.dims + dropped);
    for (uint32_t axis = 0; axis < part.rank; axis++) {
        if (one_in(d, 4)) part.dims[axis] = 1;
    }
    return part;
}

/// A power of two makes results fall half way between two codes.
static float draw_scale(drawing* d, tn_dtype dtype) {
    const int exponent =
        (tn_dtype_size(dtype) == 2 ? -12 : -5) + (one_in(d, 8) ? draw(d, -12, 12) : 0);
    const float mantissa = one_in(d, 2) ? 1 : (float)draw(d, 500, 2000) / 1000;
    return ldexpf(mantissa, exponent + draw(d, -1, 1));
}

static int32_t draw_zero_point(drawing* d, tn_dtype dtype) {
    const tn_range range = tn_dtype_range(tn_dtype_size(dtype) > 2 ? TN_I16 : dtype);
    return one_in(d, 3) ? 0 : draw(d, range.min, range.max);
}

tn_tensor draw_quantization(drawing* d, tn_dtype dtype) {
    tn_tensor type = PLAIN(dtype);
    type.scale = draw_scale(d, dtype);
    type.zero_point = draw_zero_point(d, dtype);
    return type;
}

tn_tensor draw_type(drawing* d) {
    if (one_in(d, 16)) return draw_quantization(d, TN_U16);
    if (one_in(d, 5)) return PLAIN(one_in(d, 2) ? TN_F64 : draw(d, TN_U16, TN_U64));
    if (one_in(d, 2)) return draw_quantization(d, draw(d, one_in(d, 5) ? TN_I64 : TN_I16, TN_U8));
    return PLAIN(one_in(d, 3) ? TN_F32 : draw(d, TN_F32, TN_BOOL));
}

tn_tensor draw_similar_type(drawing* d) {
    return tn_is_quantized(&d->type) ? draw_quantization(d, d->type.dtype) : d->type;
}

tn_tensor draw_channel_type(drawing* d, tn_tensor type, tn_tensor shape, int32_t axis) {
    const int64_t channels = shape.dims[axis];
    float* scales = d->builder->allocate(d->builder, (size_t)(channels + 1) * sizeof *scales);
    int32_t* zeros = d->builder->allocate(d->builder, (size_t)(channels + 1) * sizeof *zeros);
    for (int64_t i = 0; scales && zeros && i < channels; i++) {
        scales[i] = draw_scale(d, type.dtype);
        zeros[i] = draw_zero_point(d, type.dtype);
    }
    type = PLAIN(type.dtype);
    type.channel_axis = axis;
    type.channel_scales = scales;
    type.channel_zero_points = one_in(d, 2) ? zeros : NULL;
    return type;
}

static int64_t draw_integer(drawing* d, tn_dtype dtype) {
    const tn_range range = tn_dtype_range(dtype);
    if (one_in(d, 30)) return one_in(d, 2) ? range.min : range.max;
    if (tn_dtype_size(dtype) <= 2) return draw(d, range.min, range.max);
    const int64_t value = draw(d, -30000, 30000);
    return one_in(d, 4) ? value * (INT64_C(1) << draw(d, 0, tn_dtype_size(dtype) == 8 ? 40 : 16))
                        : value;
}

/// Sums of products are left finite, as a lowering may multiply padding by an infinite weight.
static bool takes_special_values(tn_op op) {
    return op == TN_OP_UNARY || op == TN_OP_BINARY || op == TN_OP_CAST || op == TN_OP_QUANTIZE ||
           op == TN_OP_CLAMP || op == TN_OP_ACTIVATION || op == TN_OP_PRELU ||
           op == TN_OP_FAKE_QUANTIZE || op == TN_OP_SOFTMAX || op == TN_OP_LOG_SOFTMAX ||
           op == TN_OP_POOL2D || op == TN_OP_POOL3D || op == TN_OP_ARG_MIN_MAX;
}

static float draw_float(drawing* d) {
    static const float special[] = {NAN, INFINITY, -INFINITY, 0, 200, -200};
    // Just below half a step, which rounding by adding a half gets wrong.
    if (d->node.op == TN_OP_QUANTIZE && one_in(d, 5)) return 0x1.fffffep-2F * d->type.scale;
    if (takes_special_values(d->node.op) && one_in(d, 30)) {
        return special[draw(d, 0, TN_COUNT(special) - 1)];
    }
    return (float)draw(d, -256, 256) / 128;
}

void add_values(drawing* d, tn_tensor type, tn_tensor shape, int64_t low, int64_t high) {
    tn_builder* builder = d->builder;
    const bool is_float = tn_dtype_is_float(type.dtype);
    tn_tensor values = tn_tensor_of(is_float ? TN_F32 : type.dtype, shape.rank, shape.dims);
    void* data = builder->allocate(builder, tn_tensor_bytes(&values) + 1);
    for (int64_t i = 0; data && i < tn_tensor_count(&values); i++) {
        if (is_float) {
            ((float*)data)[i] = low || high ? (float)draw(d, low, high) : draw_float(d);
        } else {
            const int64_t value = low || high ? draw(d, low, high) : draw_integer(d, type.dtype);
            tn_set_integer(type.dtype, data, (size_t)i, value);
        }
    }
    values.data = data;
    const tn_tensor* x = builder->constant(builder, &values, false);
    const bool is_fed = d->node.input_count == 0 ? d->node.op != TN_OP_CONSTANT : one_in(d, 2);
    if (is_fed) x = tn_build_select(builder, d->condition, x, x);
    if (is_float) x = tn_build_cast(builder, x, type.dtype);
    if (tn_is_quantized(&type)) x = tn_build_relabel(builder, x, &type);
    d->inputs[d->node.input_count++] = x;
}

void add_input(drawing* d, tn_tensor type, tn_tensor shape) {
    add_values(d, type, shape, 0, 0);
}

void add_optional(drawing* d, tn_tensor type, tn_tensor shape) {
    if (one_in(d, 3)) {
        d->node.input_count++;
    } else {
        add_input(d, type, shape);
    }
}
