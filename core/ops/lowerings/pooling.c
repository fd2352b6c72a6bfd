/// Pooling, one axis at a time: maxima, sums and the counts that averages divide by all separate.
#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

static tn_sliding window_of(const tn_node* node, uint32_t spatial_axis) {
    const tn_pool_desc* desc = node->pool;
    return (tn_sliding){.places = node->outputs[0]->dims[spatial_axis + 1],
                        .taps = desc->window[spatial_axis],
                        .stride = desc->strides[spatial_axis],
                        .dilation = desc->dilations[spatial_axis],
                        .before = desc->pad_before[spatial_axis]};
}

static const tn_tensor* reduce_windows(tn_builder* builder, const tn_node* node, int32_t kind,
                                       const tn_tensor* x, const tn_tensor* padding) {
    for (uint32_t axis = 0; axis < node->inputs[0]->rank - 2; axis++) {
        x = tn_reduce_windows(builder, kind, x, axis + 1, window_of(node, axis), padding);
    }
    return x;
}

/// How many taps of each window count, as i32 that broadcasts to the output. A window in which
/// none does has a sum of 0, and is given 1.
static const tn_tensor* divisors(tn_builder* builder, const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    const bool with_padding = node->pool->count_padding;
    const tn_tensor* product = NULL;
    for (uint32_t axis = 0; axis < x->rank - 2; axis++) {
        const tn_sliding window = window_of(node, axis);
        const int64_t first = with_padding ? -window.before : 0;
        const int64_t end = x->dims[axis + 1] + (with_padding ? node->pool->pad_after[axis] : 0);
        int64_t* counts = tn_table_room(builder, window.places, 1, sizeof *counts);
        for (int64_t place = 0; counts && place < window.places; place++) {
            for (int64_t tap = 0; tap < window.taps; tap++) {
                const int64_t at = place * window.stride + tap * window.dilation - window.before;
                counts[place] += at >= first && at < end;
            }
            if (!counts[place]) counts[place] = 1;
        }
        const tn_tensor* vector = tn_integers(builder, TN_I32, 1, &window.places, counts);
        product = tn_mul(builder, tn_along(builder, vector, axis + 1, x->rank), product);
    }
    return product;
}

/// The sum of raw values over their count, with ties away from zero.
static const tn_tensor* fixed_average(tn_builder* builder, const tn_tensor* centred_sums,
                                      const tn_tensor* counts, const tn_tensor* y) {
    const tn_tensor* sums = centred_sums;
    if (y->zero_point) sums = tn_add(builder, sums, tn_times(builder, counts, y->zero_point));
    const tn_tensor* half =
        tn_mul(builder, tn_over(builder, counts, 2), tn_unary(builder, TN_UNARY_SIGN, sums));
    const tn_tensor* averages = tn_div(builder, tn_add(builder, sums, half), counts);
    return tn_relabel(builder, tn_cast(builder, averages, y->dtype), y);
}

/// The narrowest type that holds the sum of a window of centred values, or of their squares.
static tn_dtype sum_dtype(const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    int64_t bound = INT64_C(1) << (8 * tn_dtype_size(x->dtype));
    if (node->pool->kind == TN_POOL_L2) bound *= bound;
    for (uint32_t axis = 0; axis < x->rank - 2; axis++) {
        bound = tn_size_multiply(bound, node->pool->window[axis]);
    }
    return tn_index_dtype(bound);
}

static const tn_tensor* pool_quantized(tn_builder* builder, const tn_node* node) {
    const tn_tensor* y = node->outputs[0];
    const bool squares = node->pool->kind == TN_POOL_L2;
    const tn_dtype dtype = sum_dtype(node);
    const tn_tensor* x = tn_to_centred(builder, node->inputs[0], dtype);
    if (squares) x = tn_mul(builder, x, x);
    const tn_tensor* sums = reduce_windows(builder, node, TN_REDUCE_SUM, x, NULL);
    const tn_tensor* counts = divisors(builder, node);
    if (!squares && node->rounding == TN_ROUNDING_FIXED) {
        return fixed_average(builder, sums, tn_cast(builder, counts, dtype), y);
    }
    x = tn_div(builder, tn_cast(builder, sums, TN_F32), tn_cast(builder, counts, TN_F32));
    if (squares) x = tn_unary(builder, TN_UNARY_SQRT, x);
    x = tn_cast(builder, tn_rounded(builder, x, node->rounding), TN_I32);
    return tn_from_centred(builder, x, y);
}

static const tn_tensor* pool_l2(tn_builder* builder, const tn_node* node) {
    const tn_tensor* squares = tn_mul(builder, node->inputs[0], node->inputs[0]);
    tn_pool_desc desc = *node->pool;
    desc.kind = TN_POOL_AVERAGE;
    return tn_unary(builder, TN_UNARY_SQRT, tn_build_op(builder, node->op, &desc, 1, &squares));
}

bool tn_lower_pool2d(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    if (node->pool->kind == TN_POOL_MAX) {
        const tn_tensor* lowest = tn_dtype_is_float(x->dtype)
                                      ? tn_like(builder, x, -INFINITY)
                                      : tn_integer(builder, x->dtype, tn_dtype_range(x->dtype).min);
        out_outputs[0] = reduce_windows(builder, node, TN_REDUCE_MAX, x, lowest);
    } else if (tn_is_quantized(x)) {
        out_outputs[0] = pool_quantized(builder, node);
    } else if (node->pool->kind == TN_POOL_L2) {
        out_outputs[0] = pool_l2(builder, node);
    } else {
        const tn_tensor* sums = reduce_windows(builder, node, TN_REDUCE_SUM, x, NULL);
        out_outputs[0] = tn_div(builder, sums, tn_cast(builder, divisors(builder, node), x->dtype));
    }
    return true;
}

/// Pools the 4-D `x` along `count` of the node's spatial axes, from `first` on.
static const tn_tensor* pool_axes(tn_builder* builder, const tn_pool_desc* whole,
                                  const tn_tensor* x, int first, int count) {
    tn_pool_desc desc = {sizeof desc, whole->kind, {1, 1}, {1, 1}, {1, 1}};
    desc.count_padding = whole->count_padding;
    for (int axis = 0; axis < count; axis++) {
        desc.window[axis] = whole->window[first + axis];
        desc.strides[axis] = whole->strides[first + axis];
        desc.dilations[axis] = whole->dilations[first + axis];
        desc.pad_before[axis] = whole->pad_before[first + axis];
        desc.pad_after[axis] = whole->pad_after[first + axis];
        desc.overhang[axis] = whole->overhang[first + axis];
    }
    return tn_build_op(builder, TN_OP_POOL2D, &desc, 1, &x);
}

bool tn_lower_pool3d(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const int32_t kind = node->pool->kind;
    // Two quantized averages would round twice.
    if (kind == TN_POOL_L2 || (kind == TN_POOL_AVERAGE && tn_is_quantized(x))) {
        return tn_lower_pool2d(builder, node, out_outputs);
    }
    const int64_t* in = x->dims;
    const int64_t* out = node->outputs[0]->dims;
    const tn_tensor* planes = TN_RESHAPE(builder, x, in[0] * in[1], in[2], in[3], in[4]);
    planes = pool_axes(builder, node->pool, planes, 1, 2);
    planes = TN_RESHAPE(builder, planes, in[0], in[1], out[2] * out[3], in[4]);
    planes = pool_axes(builder, node->pool, planes, 0, 1);
    out_outputs[0] = tn_reshape_as(builder, planes, node->outputs[0]);
    return true;
}
