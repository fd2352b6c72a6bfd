#include "draft.h"

enum {
    LARGEST = 1 << 0,
    ADAPTIVE = 1 << 1,
    OUTSIDE = 1 << 2,  ///< Boxes reach beyond the image, and some are inside out.
    POINTS = 1 << 3,   ///< A box has one sample, as in a deformable convolution.
};

/// `reach` is the image's size in the boxes' unit, by column of a box.
static const tn_tensor* draw_boxes(draft* d, int64_t count, const double reach[static 2]) {
    tn_tensor* boxes = draft_tensor(d, draft_plain(d, d->dtype), SHAPE(count, 4));
    const bool outside = d->kind & OUTSIDE;
    for (int64_t i = 0; i < 2 * count; i++) {
        const double first = draw_real(d, outside ? (interval){-1, 1} : (interval){0, 0.6});
        const double length = draw_real(d, outside ? (interval){-0.2, 3} : (interval){0, 0.4});
        draft_set(d, boxes, i / 2 * 4 + i % 2, first * reach[i % 2]);
        draft_set(d, boxes, i / 2 * 4 + i % 2 + 2, (first + length) * reach[i % 2]);
    }
    return draft_feed(d, boxes);
}

static void roi_align(draft* d) {
    const bool large = d->edge == LARGE;
    tn_roi_align_desc desc = {sizeof desc, d->kind & LARGEST ? TN_ROI_MAX : TN_ROI_AVERAGE};
    const int32_t bins = widen(d, "bins", 0, 1 << 5);
    for (uint32_t axis = 0; axis < 2; axis++)
        desc.size[axis] = bins + choose_between(d, along(d, "bins", axis), 1, large ? 2 : 7);
    desc.samples = d->kind & ADAPTIVE ? 0 : CHOOSE(d, "samples", 1, 2, 3);
    desc.half_pixel = maybe(d, "half pixel", 2);
    if (d->kind & POINTS) desc.size[0] = desc.size[1] = desc.samples = desc.half_pixel = 1;
    desc.scale = 1 / (float)CHOOSE(d, "scale", 1, 4, 16);
    draft_note(d, "%dx%d bins, %d samples, half_pixel %d, scale %g", desc.size[0], desc.size[1],
               desc.samples, desc.half_pixel, desc.scale);
    const int64_t images = choose_size(d, "images", 1, 3, 1 << 8);
    const int64_t height = large ? 45 : choose_size(d, "height", 1, 20, 1 << 9);
    const int64_t width = large ? 70 : choose_size(d, "width", 1, 20, 1 << 9);
    const int64_t channels = large ? 139 : choose_channels(d, "channels", 33, 1 << 9);
    const int64_t count = d->edge == EMPTY ? 0
                          : large          ? (d->kind & POINTS ? 500 : 12)
                                           : choose_size(d, "boxes", 1, 6, 1 << 9);
    const tn_tensor* x =
        draft_input(d, SHAPE(images, height, width, channels), choose_range(d, SUMMED));
    const tn_tensor* boxes =
        draw_boxes(d, count, (double[]){(double)width / desc.scale, (double)height / desc.scale});
    const tn_tensor* type = draft_plain(d, CHOOSE(d, "index type", TN_I32, TN_I64));
    const tn_tensor* indices =
        draft_feed(d, draft_integers(d, type, SHAPE(count), -images, images - 1));
    draft_finish(d, NODE(TN_OP_ROI_ALIGN, &desc, x, boxes, indices), NULL);
}

const family roi_align_families[] = {
    {"roi_align", "average", roi_align, 0, FLOATS, 6, EMPTY | LARGE},
    {"roi_align", "max", roi_align, LARGEST, FLOATS, 4, LARGE},
    {"adaptive_roi_align", "average", roi_align, ADAPTIVE, FLOATS, 6, LARGE},
    {"roi_align", "outside", roi_align, OUTSIDE, F32, 4, 0},
    {"roi_align", "points", roi_align, POINTS | OUTSIDE, F32, 4, LARGE},
    {"roi_align", "max_outside", roi_align, LARGEST | OUTSIDE, F32, 4, 0},
    {"adaptive_roi_align", "outside", roi_align, ADAPTIVE | OUTSIDE, F32, 6, LARGE},
    {"adaptive_roi_align", "max", roi_align, LARGEST | ADAPTIVE | OUTSIDE, F32, 6, LARGE},
    {0},
};
