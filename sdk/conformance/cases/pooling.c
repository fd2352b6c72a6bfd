/// Cases for pooling and resizing.
#include <math.h>

#include "window.h"

/// Bits of a kind, beside the window's.
enum { GLOBAL = 1 << 13, COUNT_PADDING = 1 << 14, OVERHANG = 1 << 15, POOL_KIND_SHIFT = 16 };

/// A FREE family has both answers.
static bool has_option(draft* d, int32_t bit, const char* name) {
    return d->kind & bit && (!(d->kind & FREE) || maybe(d, name, 2));
}

/// In a large window, terms of one sign fill an accumulator where others would cancel.
static interval choose_terms(draft* d, int32_t kind) {
    static const interval ranges[] = {{-2, 2}, {0, 3}, {-3, 0}};
    if (kind == TN_POOL_MAX) return choose_range(d, SELECTED);
    if (d->series == SIZES) return ranges[choose(d, "sign", TN_COUNT(ranges))];
    return bulk_elements(d) ? ranges[1] : choose_range(d, kind == TN_POOL_L2 ? SQUARED : SUMMED);
}

static void pool(draft* d) {
    window w = draw_window(d);
    tn_pool_desc* desc = TN_DESC(tn_pool_desc, .kind = d->kind >> POOL_KIND_SHIFT & 0xF,
                                 .count_padding = has_option(d, COUNT_PADDING, "count padding"));
    const bool overhangs = has_option(d, OVERHANG, "overhang");
    for (uint32_t axis = 0; axis < w.axes; axis++) {
        desc->window[axis] = d->kind & GLOBAL ? w.input[axis] : w.size[axis];
        desc->strides[axis] = w.strides[axis];
        desc->dilations[axis] = w.dilations[axis];
        desc->pad_before[axis] = w.before[axis];
        desc->pad_after[axis] = w.after[axis];
        desc->overhang[axis] = overhangs ? w.strides[axis] - 1 : 0;
        if (d->kind & NEAR_PLAIN && departure_of(d) == OWN_ATTRIBUTE)
            desc->overhang[axis] = d->test->number % 3 != 1 - axis ? w.strides[axis] - 1 : 0;
        // A last window then reaches into it.
        if (d->kind & NEAR_PLAIN && desc->overhang[axis])
            w.input[axis] +=
                (w.input[axis] + w.before[axis] + w.after[axis] - w.size[axis] + 1) % 2;
    }
    int64_t channels = choose_channels(d, "channels", w.axes == 3 ? 17 : 65, 1 << 12);
    if (d->edge == LARGE) channels = bulk_elements(d) ? BULK_CHANNELS : 43;
    const int64_t batch = d->edge == LARGE ? 1 : draw_batch(d);
    const bool selects = desc->kind == TN_POOL_MAX;
    const interval range = choose_terms(d, desc->kind);
    tn_tensor* x = draft_input(d, spatial_shape(&w, batch, w.input, channels), range);
    // Whole windows are then minus infinity.
    if (selects && d->series == VALUES && d->magnitude == 1 && range.high < 0)
        draft_sprinkle(d, x, -INFINITY, 4);
    draft_finish(d, draw_clamp(d, NODE(w.axes == 3 ? TN_OP_POOL3D : TN_OP_POOL2D, desc, x)), NULL);
}

enum { RESIZE_KIND_SHIFT = 4 };

static int32_t choose_resized(draft* d, uint32_t axis, int32_t size) {
    if (d->edge == LARGE) return 4 * size + 1;
    // Whole factors have kernels of their own, and put samples on ties.
    if (!d->series) return d->test->number % 3 == 0 ? 2 * size : draw(d, 1, 2 * size + 3);
    const int32_t any = draw(d, 1, 2 * size + 3);
    const int32_t other = PICK(d, 1, size, (size + 1) / 2, 3 * size);
    const int32_t usual = CHOOSE(d, along(d, "factor", axis), 2 * size, any, other);
    return widen(d, along(d, "output", axis), usual, 1 << 9);
}

static void resize(draft* d) {
    shape dims =
        SHAPE(draw_batch(d), choose_size(d, "height", 1, 7, 1 << 11),
              choose_size(d, "width", 1, 9, 1 << 12), choose_channels(d, "channels", 33, 1 << 11));
    if (d->edge == LARGE) dims = SHAPE(1, 11, 13, 21);
    // In bulk it is the output that is large.
    const int64_t wanted = bulk_elements(d) / 16;
    if (wanted) dims = SHAPE(1, wanted / (INT64_C(150) * 3) + 1, 150, 3);
    tn_resize_desc* desc =
        TN_DESC(tn_resize_desc, .kind = d->kind >> RESIZE_KIND_SHIFT, .coordinates = d->kind & 0xF);
    for (uint32_t axis = 0; axis < 2; axis++)
        desc->size[axis] = choose_resized(d, axis, (int32_t)dims.dims[axis + 1]);
    const tn_tensor* x = draft_input(d, dims, choose_range(d, SUMMED));
    draft_finish(d, NODE(TN_OP_RESIZE, desc, x), NULL);
}

/// Whether f32 arithmetic, with the scale or its inverse, puts a nearest sample on another pixel.
static bool misleads_f32(int32_t in, int32_t out, int32_t coordinates) {
    const int32_t ends = coordinates == TN_COORDINATES_ALIGN_CORNERS;
    const int32_t half = coordinates == TN_COORDINATES_HALF_PIXEL;
    const float scale = (float)(in - ends) / (float)(out - ends);
    const float inverse = (float)(out - ends) / (float)(in - ends);
    for (int32_t i = 0; i < out; i++) {
        const int32_t exact =
            ((2 * i + half) * (in - ends) + ends * (out - 1)) / (2 * (out - ends));
        const float at = (float)i + (float)half / 2;
        const float source = in % 4 ? at * scale : at / inverse;
        if ((int32_t)(source + (float)ends / 2) != exact) return true;
    }
    return false;
}

enum { RESIZE_FACTORS = 6, RESIZE_MODES = 3, AWKWARD_SIZES = 8 };

/// In each mode: every pair of the factors that have fast paths or nearly so, and then awkward
/// sizes.
static void resize_exactly(draft* d) {
    const int32_t form = (int32_t)d->test->number / RESIZE_MODES;
    tn_resize_desc* desc = TN_DESC(tn_resize_desc, .kind = d->kind,
                                   .coordinates = (int32_t)d->test->number % RESIZE_MODES);
    shape dims = SHAPE(draw_batch(d), 0, 0, PICK(d, 1, 3, 4, 8));
    const bool is_awkward = form >= RESIZE_FACTORS * RESIZE_FACTORS;
    for (int32_t axis = 0; axis < 2; axis++) {
        int32_t in = 2 * draw(d, 1, 3);
        const int32_t factor = (axis ? form : form / RESIZE_FACTORS) % RESIZE_FACTORS;
        int32_t out = AMONG(factor, in, 2 * in, 2 * in + 1, 2 * in - 1, 4 * in, in / 2);
        while (is_awkward && axis == form % 2 &&
               !misleads_f32(in + (in < 2), out + (out < 2), desc->coordinates)) {
            in = draw(d, 2, 100);
            out = draw(d, 2, 100);
        }
        dims.dims[axis + 1] = in;
        desc->size[axis] = out;
    }
    draft_finish(d, NODE(TN_OP_RESIZE, desc, draft_input(d, dims, ACTIVATIONS)), NULL);
}

#define NEAR_POOL(name, kind, bits, types) \
    NEAR_PLAIN_FAMILY("pooling2d", name, pool, TN_POOL_##kind << POOL_KIND_SHIFT | (bits), types)
#define EXACT_RESIZE(name, kind, awkward)                                                    \
    {                                                                                        \
        "resize", name, resize_exactly, TN_RESIZE_##kind, REALS,                             \
            RESIZE_MODES*(RESIZE_FACTORS * RESIZE_FACTORS + (awkward)), NO_SERIES | IN_FULL, \
            LEVEL_STANDARD                                                                   \
    }
#define POOL2D(name, kind, bits, count, edges) \
    { "pooling2d", name, pool, TN_POOL_##kind << POOL_KIND_SHIFT | (bits), REALS, count, edges }
#define POOL3D(name, kind, bits, count, edges)                                               \
    {                                                                                        \
        "pooling3d", name, pool, TN_POOL_##kind << POOL_KIND_SHIFT | VOLUME | (bits), REALS, \
            count, edges                                                                     \
    }
#define RESIZE(name, kind, coordinates, edges)                                                    \
    {                                                                                             \
        "resize", name, resize,                                                                   \
            TN_RESIZE_##kind << RESIZE_KIND_SHIFT | TN_COORDINATES_##coordinates, REALS, 8, edges \
    }

const family pooling_families[] = {
    POOL2D("max", MAX, PADDED | STRIDED, 8, EMPTY | NONFINITE),
    POOL2D("max_2x2", MAX, 2 | STRIDED, 4, LARGE | ELEMENTS_16M | BYTES_2G),
    POOL2D("max_3x3", MAX, 3 | SAME | STRIDED, 4, LARGE),
    POOL2D("max_dilated", MAX, PADDED | STRIDED | DILATED, 4, 0),
    POOL2D("max_overhang", MAX, PADDED | STRIDED | OVERHANG, 3, 0),
    POOL2D("max_global", MAX, 1 | GLOBAL, 2, 0),
    POOL2D("max_any", MAX, ANY_WINDOW | OVERHANG, 0, CROSSED),
    POOL2D("max_waveform", MAX, ANY_WINDOW | WAVEFORM, 0, 0),
    POOL2D("average", AVERAGE, PADDED | STRIDED, 8, EMPTY | NONFINITE),
    POOL2D("average_2x2", AVERAGE, 2 | STRIDED, 4, TIES),
    POOL2D("average_3x3", AVERAGE, 3 | SAME, 4, LARGE),
    POOL2D("average_with_padding", AVERAGE, PADDED | STRIDED | COUNT_PADDING, 6, 0),
    POOL2D("average_dilated", AVERAGE, PADDED | DILATED, 3, 0),
    POOL2D("average_overhang", AVERAGE, PADDED | STRIDED | OVERHANG | COUNT_PADDING, 4, 0),
    POOL2D("average_global", AVERAGE, 1 | GLOBAL, 6, LARGE | CROSSED),
    POOL2D("average_any", AVERAGE, ANY_WINDOW | OVERHANG | COUNT_PADDING, 0, CROSSED),
    POOL2D("l2", L2, PADDED | STRIDED, 4, NONFINITE),
    POOL2D("l2_with_padding", L2, PADDED | STRIDED | COUNT_PADDING, 2, 0),
    POOL2D("l2_any", L2, ANY_WINDOW | OVERHANG | COUNT_PADDING, 0, 0),
    POOL3D("max", MAX, PADDED | STRIDED, 5, EMPTY | LARGE | NONFINITE),
    POOL3D("max_dilated", MAX, PADDED | STRIDED | DILATED | OVERHANG, 2, 0),
    POOL3D("average", AVERAGE, PADDED | STRIDED, 5, TIES),
    POOL3D("average_with_padding", AVERAGE, PADDED | STRIDED | COUNT_PADDING | OVERHANG, 3, 0),
    POOL3D("average_any", AVERAGE, ANY_WINDOW | OVERHANG | COUNT_PADDING, 0, 0),
    POOL3D("l2", L2, PADDED | STRIDED, 3, 0),
    RESIZE("nearest", NEAREST, ASYMMETRIC, EMPTY | LARGE),
    RESIZE("nearest_align_corners", NEAREST, ALIGN_CORNERS, 0),
    RESIZE("nearest_half_pixel", NEAREST, HALF_PIXEL, CROSSED),
    RESIZE("bilinear", BILINEAR, ASYMMETRIC, EMPTY),
    RESIZE("bilinear_align_corners", BILINEAR, ALIGN_CORNERS, LARGE),
    RESIZE("bilinear_half_pixel", BILINEAR, HALF_PIXEL, LARGE | CROSSED),
    EXACT_RESIZE("nearest_factors", NEAREST, AWKWARD_SIZES),
    EXACT_RESIZE("bilinear_factors", BILINEAR, 0),
    NEAR_POOL("max_near_plain", MAX, 0, F32 | F16 | QU8 | QI8),
    NEAR_POOL("average_near_plain", AVERAGE, 0, F32 | F16 | QU8 | QI8),
    NEAR_POOL("average_with_padding_near_plain", AVERAGE, COUNT_PADDING, F32 | QU8 | QI8),
    {0},
};
