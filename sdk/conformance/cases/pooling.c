/// Cases for pooling and resizing.
#include "window.h"

/// Bits of a kind, beside the window's.
enum { GLOBAL = 1 << 13, COUNT_PADDING = 1 << 14, OVERHANG = 1 << 15, POOL_KIND_SHIFT = 16 };

static void pool(draft* d) {
    window w = draw_window(d);
    tn_pool_desc* desc = TN_DESC(tn_pool_desc, .kind = d->kind >> POOL_KIND_SHIFT,
                                 .count_padding = (d->kind & COUNT_PADDING) != 0);
    if (d->kind & GLOBAL) draft_note(d, "then a window as large as the input");
    for (uint32_t axis = 0; axis < w.axes; axis++) {
        desc->window[axis] = d->kind & GLOBAL ? w.input[axis] : w.size[axis];
        desc->strides[axis] = w.strides[axis];
        desc->dilations[axis] = w.dilations[axis];
        desc->pad_before[axis] = w.before[axis];
        desc->pad_after[axis] = w.after[axis];
        desc->overhang[axis] = d->kind & OVERHANG ? w.strides[axis] - 1 : 0;
    }
    const int64_t channels = d->edge == LARGE ? 43 : draw_channels(d, w.axes == 3 ? 17 : 65);
    const int64_t batch = d->edge == LARGE ? 1 : draw_batch(d);
    const tn_tensor* x = draft_input(d, spatial_shape(&w, batch, w.input, channels), ACTIVATIONS);
    draft_finish(d, draw_clamp(d, NODE(w.axes == 3 ? TN_OP_POOL3D : TN_OP_POOL2D, desc, x)), NULL);
}

enum { RESIZE_KIND_SHIFT = 4 };

static int32_t draw_resized(draft* d, int32_t size) {
    if (d->edge == LARGE) return 4 * size + 1;
    // Whole factors have kernels of their own, and put samples on ties.
    if (d->test->number % 3 == 0) return 2 * size;
    return draw(d, 1, 2 * size + 3);
}

static void resize(draft* d) {
    const bool large = d->edge == LARGE;
    const shape dims =
        large ? SHAPE(1, 11, 13, 21)
              : SHAPE(draw_batch(d), draw(d, 1, 7), draw(d, 1, 9), draw_channels(d, 33));
    const tn_resize_desc* desc = TN_DESC(
        tn_resize_desc, .kind = d->kind >> RESIZE_KIND_SHIFT, .coordinates = d->kind & 0xF,
        .size = {draw_resized(d, (int32_t)dims.dims[1]), draw_resized(d, (int32_t)dims.dims[2])});
    draft_finish(d, NODE(TN_OP_RESIZE, desc, draft_input(d, dims, ACTIVATIONS)), NULL);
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
    POOL2D("max_2x2", MAX, 2 | STRIDED, 4, LARGE),
    POOL2D("max_3x3", MAX, 3 | SAME | STRIDED, 4, LARGE),
    POOL2D("max_dilated", MAX, PADDED | STRIDED | DILATED, 4, 0),
    POOL2D("max_overhang", MAX, PADDED | STRIDED | OVERHANG, 3, 0),
    POOL2D("max_global", MAX, 1 | GLOBAL, 2, 0),
    POOL2D("average", AVERAGE, PADDED | STRIDED, 8, EMPTY | NONFINITE),
    POOL2D("average_2x2", AVERAGE, 2 | STRIDED, 4, TIES),
    POOL2D("average_3x3", AVERAGE, 3 | SAME, 4, LARGE),
    POOL2D("average_with_padding", AVERAGE, PADDED | STRIDED | COUNT_PADDING, 6, 0),
    POOL2D("average_dilated", AVERAGE, PADDED | DILATED, 3, 0),
    POOL2D("average_overhang", AVERAGE, PADDED | STRIDED | OVERHANG | COUNT_PADDING, 4, 0),
    POOL2D("average_global", AVERAGE, 1 | GLOBAL, 6, LARGE),
    POOL2D("l2", L2, PADDED | STRIDED, 4, NONFINITE),
    POOL2D("l2_with_padding", L2, PADDED | STRIDED | COUNT_PADDING, 2, 0),
    POOL3D("max", MAX, PADDED | STRIDED, 5, EMPTY | LARGE | NONFINITE),
    POOL3D("max_dilated", MAX, PADDED | STRIDED | DILATED | OVERHANG, 2, 0),
    POOL3D("average", AVERAGE, PADDED | STRIDED, 5, TIES),
    POOL3D("average_with_padding", AVERAGE, PADDED | STRIDED | COUNT_PADDING | OVERHANG, 3, 0),
    POOL3D("l2", L2, PADDED | STRIDED, 3, 0),
    RESIZE("nearest", NEAREST, ASYMMETRIC, EMPTY | LARGE),
    RESIZE("nearest_align_corners", NEAREST, ALIGN_CORNERS, 0),
    RESIZE("nearest_half_pixel", NEAREST, HALF_PIXEL, 0),
    RESIZE("bilinear", BILINEAR, ASYMMETRIC, EMPTY),
    RESIZE("bilinear_align_corners", BILINEAR, ALIGN_CORNERS, LARGE),
    RESIZE("bilinear_half_pixel", BILINEAR, HALF_PIXEL, LARGE),
    {0},
};
