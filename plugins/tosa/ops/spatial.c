/// Pooling and resizing.
#include <stdlib.h>

#include "ops/translation.h"

flat_field tosa_pair(tosa_graph* g, const int32_t* values) {
    return flat_object(flat_int32_vector(&g->file, 2, (const int64_t[]){values[0], values[1]}));
}

tosa_value tosa_fit_windows(tosa_graph* g, tosa_value x, const tn_tensor* y, const int64_t* extents,
                            const int32_t* strides, const int32_t* pad_before,
                            int64_t out_padding[static 4]) {
    tosa_shape used = x.shape;
    for (int axis = 0; axis < 2; axis++) {
        const int64_t end =
            (y->dims[axis + 1] - 1) * strides[axis] + extents[axis] - pad_before[axis];
        if (end < used.dims[axis + 1]) used.dims[axis + 1] = end;
        const int64_t after = end - used.dims[axis + 1];
        out_padding[2 * axis] = pad_before[axis];
        out_padding[2 * axis + 1] = after;
        if (end < 1) tosa_refuse(g, "all its windows lie in the padding");
        if (extents[axis] > TOSA_MAX_WINDOW || strides[axis] > TOSA_MAX_WINDOW ||
            pad_before[axis] > TOSA_MAX_WINDOW || after > TOSA_MAX_WINDOW) {
            tosa_refuse(g, "TOSA's windows, strides and padding are at most %d", TOSA_MAX_WINDOW);
        }
    }
    return g->status == TN_OK ? tosa_slice(g, x, (const int64_t[4]){0}, used) : x;
}

/// TOSA multiplies by a reciprocal that is up to 2^-30 too large. So ties go away from zero, as in
/// TFLite, and no other average of fewer codes than this moves across a half.
enum { MOST_EXACT_TAPS = 1 << 22 };

static void check_average(tosa_graph* g, const tn_node* node, const int64_t padding[static 4]) {
    const tn_pool_desc* desc = node->pool;
    if (desc->count_padding && (padding[0] || padding[1] || padding[2] || padding[3])) {
        tosa_refuse(g, "TOSA's average does not count padding");
    }
    if (node->inputs[0]->dtype == TN_F32) return;
    if (node->rounding != TN_ROUNDING_FIXED ||
        (int64_t)desc->window[0] * desc->window[1] >= MOST_EXACT_TAPS) {
        tosa_refuse(g, "TOSA's integer average rounds in another way");
    }
}

tosa_value tosa_translate_pool(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    const tn_pool_desc* desc = node->pool;
    tosa_value x = tosa_operand(t, node->inputs[0]);
    const bool is_max = desc->kind == TN_POOL_MAX;
    if ((!is_max && desc->kind != TN_POOL_AVERAGE) || (x.dtype != TN_F32 && x.dtype != TN_I8) ||
        desc->dilations[0] != 1 || desc->dilations[1] != 1) {
        return tosa_refuse(g, "TOSA pools maxima and averages of f32 and 8 bits, undilated");
    }
    // Raw u8 values are never negative, so their ties go up, which those of held ones would not.
    if (!is_max && node->inputs[0]->dtype == TN_U8) {
        return tosa_refuse(g, "TOSA's average rounds u8 in another way");
    }
    const int64_t extents[] = {desc->window[0], desc->window[1]};
    int64_t padding[4];
    x = tosa_fit_windows(g, x, node->outputs[0], extents, desc->strides, desc->pad_before, padding);
    for (int side = 0; side < 4; side++) {
        if (padding[side] >= extents[side / 2]) tosa_refuse(g, "a window lies in the padding");
    }
    if (!is_max) check_average(g, node, padding);

    const flat_field kernel = tosa_pair(g, desc->window);
    const flat_field strides = tosa_pair(g, desc->strides);
    const flat_field pad = flat_object(flat_int32_vector(&g->file, 4, padding));
    const int32_t sum_type = x.dtype == TN_F32 ? TOSA_TYPE_FP32 : TOSA_TYPE_INT32;
    const flat_ref attributes = FLAT_TABLE(&g->file, kernel, strides, pad,
                                           flat_scalar(is_max ? TOSA_PROPAGATE_NAN : sum_type));
    const tosa_value y = tosa_from(x, tosa_shape_of(node->outputs[0]));
    if (is_max) return TOSA_OPERATOR(g, TOSA_MAX_POOL2D, attributes, y, x);
    const tosa_value zero_point = tosa_scalar(g, x.dtype, 0);
    return TOSA_OPERATOR(g, TOSA_AVG_POOL2D, attributes, y, x, zero_point, zero_point);
}

/// Output i of an axis samples the input at (i * step + offset) / unit.
typedef struct sampling {
    int64_t unit;
    int64_t step;
    int64_t offset;
} sampling;

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : llabs(a);
}

/// `tn_nearest_source`, given that TOSA rounds its positions half up.
static sampling nearest_sampling(int32_t coordinates, int64_t in, int64_t out) {
    sampling s = {2 * out, 2 * in, coordinates == TN_COORDINATES_HALF_PIXEL ? in - out : -out};
    if (coordinates == TN_COORDINATES_ALIGN_CORNERS && out > 1) s = (sampling){out - 1, in - 1, 0};
    const int64_t divisor = common_divisor(common_divisor(s.unit, s.step), s.offset);
    return (sampling){s.unit / divisor, s.step / divisor, s.offset / divisor};
}

/// The positions of `tn_fixed_tap_at`.
static sampling fixed_sampling(int32_t coordinates, int64_t in, int64_t out) {
    const int64_t corner = coordinates == TN_COORDINATES_ALIGN_CORNERS && out > 1;
    const int64_t step = tn_rounding_divide(1024 * (in - corner), out - corner);
    return (sampling){1024, step, coordinates == TN_COORDINATES_HALF_PIXEL ? step / 2 - 512 : 0};
}

static bool resize_allows(sampling s, int64_t border, int64_t in, int64_t out) {
    enum { LARGEST_SIZE = 16383, LARGEST_UNIT = 2048, REACH = 16 };
    return in <= LARGEST_SIZE && out <= LARGEST_SIZE && s.unit <= LARGEST_UNIT && s.step > 0 &&
           s.step < REACH * s.unit && s.unit <= TOSA_MAX_SCALE * s.step && s.offset >= -s.unit &&
           s.offset < REACH * s.unit && border >= -REACH * s.unit && border < s.unit;
}

tosa_value tosa_translate_resize(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    const tn_resize_desc* desc = node->resize;
    const tosa_value x = tosa_operand(t, node->inputs[0]);
    const bool nearest = desc->kind == TN_RESIZE_NEAREST && (x.dtype == TN_F32 || x.dtype == TN_I8);
    const bool fixed = desc->kind == TN_RESIZE_BILINEAR && node->inputs[0]->dtype == TN_I8 &&
                       node->rounding == TN_ROUNDING_FIXED;
    // On floats it would spread a NaN to the neighbours that give it no weight.
    if (!nearest && !fixed) return tosa_refuse(g, "TOSA's resizing computes this in another way");
    int64_t scale[4];
    int64_t offset[2];
    int64_t border[2];
    for (int axis = 0; axis < 2; axis++) {
        const int64_t in = x.shape.dims[axis + 1];
        const int64_t out = desc->size[axis];
        const sampling s = (fixed ? fixed_sampling : nearest_sampling)(desc->coordinates, in, out);
        scale[2 * axis] = s.unit;
        scale[2 * axis + 1] = s.step;
        offset[axis] = s.offset;
        border[axis] = (out - 1) * s.step + s.offset - (in - 1) * s.unit;
        if (!resize_allows(s, border[axis], in, out)) {
            return tosa_refuse(g, "resizing %lld to %lld is beyond TOSA's limits", (long long)in,
                               (long long)out);
        }
    }
    const tosa_shape shape = tosa_shape_of(node->outputs[0]);
    const flat_ref mode = FLAT_TABLE(&g->file, flat_scalar(fixed ? TOSA_BILINEAR : TOSA_NEAREST));
    const tosa_value y = TOSA_OPERATOR(
        g, TOSA_RESIZE, mode, fixed ? tosa_any(TN_I32, shape) : tosa_from(x, shape), x,
        tosa_sizes(g, 4, scale), tosa_sizes(g, 2, offset), tosa_sizes(g, 2, border));
    if (!fixed) return y;
    // Both weights are 1024ths. The mantissa is a half, so doubled sums are rounded only once.
    const tosa_value doubled = tosa_times(g, y, 2);
    const tn_tensor raw = {.dtype = TN_I8};
    return tosa_scale(g, doubled, tn_fixed_multiplier_of(0x1p-21), &raw);
}
