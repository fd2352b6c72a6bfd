// Bilinear and nearest-neighbour resizing.
#include <tenon/numerics/resize.h>

#include "builtins.h"

typedef struct resize_axis {
    int64_t in;
    int64_t out;
    bool align_corners;
    bool half_pixel;
} resize_axis;

/// The element that TFLite takes for output `index`. It computes in f32.
static int64_t tflite_nearest(resize_axis axis, int64_t index) {
    const int64_t ends = axis.align_corners && axis.out > 1;
    const float scale = (float)(axis.in - ends) / (float)(axis.out - ends);
    const float source = ((float)index + (axis.half_pixel ? 0.5F : 0)) * scale;
    const int64_t nearest = (int64_t)(axis.align_corners ? roundf(source) : floorf(source));
    return nearest < axis.in ? nearest : axis.in - 1;
}

static int32_t coordinates_of(resize_axis axis) {
    if (axis.align_corners) return TN_COORDINATES_ALIGN_CORNERS;
    return axis.half_pixel ? TN_COORDINATES_HALF_PIXEL : TN_COORDINATES_ASYMMETRIC;
}

/// Whether TN_OP_RESIZE, which computes exactly, takes the same elements.
static bool is_exact_nearest(resize_axis axis) {
    if (axis.align_corners && axis.half_pixel) return false;
    for (int64_t index = 0; index < axis.out; index++) {
        const int64_t exact = tn_nearest_source(coordinates_of(axis), index, axis.in, axis.out);
        if (exact != tflite_nearest(axis, index)) return false;
    }
    return true;
}

static const tn_tensor* gather_nearest(tfl_op* op, const tn_tensor* x, int32_t along,
                                       resize_axis axis) {
    int32_t* sources = tfl_allocate(op->emitter, axis.out, sizeof *sources);
    if (!sources) return x;
    for (int64_t index = 0; index < axis.out; index++) {
        sources[index] = (int32_t)tflite_nearest(axis, index);
    }
    const tn_tensor* indices = tn_build_constant(op->builder, TN_I32, 1, &axis.out, sources);
    return tn_build_gather(op->builder, x, indices, along);
}

const tn_tensor* tfl_resize(tfl_op* op) {
    // Beyond this, f32 no longer holds every coordinate.
    enum { MAX_SIZE = 1 << 24 };
    // The bilinear options start with two deprecated fields.
    const int first_field = op->kind == TN_RESIZE_BILINEAR ? 2 : 0;
    const bool align_corners = fb_byte(op->source.options, first_field) != 0;
    const bool half_pixel = fb_byte(op->source.options, first_field + 1) != 0;
    const tn_tensor* x = tfl_ranked_input(op, 0, 4);
    const tfl_ints size = tfl_input_ints(op, 1, 2);
    if (size.count != 2) return NULL;
    resize_axis axes[2];
    for (int axis = 0; axis < 2; axis++) {
        axes[axis] = (resize_axis){x->dims[axis + 1], size.at[axis], align_corners, half_pixel};
        if (size.at[axis] < 1 || size.at[axis] > MAX_SIZE || axes[axis].in < 1 ||
            axes[axis].in > MAX_SIZE) {
            return tfl_reject(op, "cannot resize from %lld to %lld", (long long)axes[axis].in,
                              (long long)size.at[axis]);
        }
    }
    if (op->kind == TN_RESIZE_NEAREST &&
        !(is_exact_nearest(axes[0]) && is_exact_nearest(axes[1]))) {
        return gather_nearest(op, gather_nearest(op, x, 1, axes[0]), 2, axes[1]);
    }
    if (align_corners && half_pixel) {
        return tfl_reject(op, "align_corners and half_pixel_centers exclude each other");
    }
    const tn_resize_desc desc = {
        sizeof desc, op->kind, coordinates_of(axes[0]), {(int32_t)size.at[0], (int32_t)size.at[1]}};
    x = tfl_as_quantized(op->builder, x);
    return tn_build_op(op->builder, TN_OP_RESIZE, &desc, 1, &x);
}
