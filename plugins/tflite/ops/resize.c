// Bilinear and nearest-neighbour resizing.
#include <tenon/numerics/resize.h>

#include "builtins.h"

typedef struct resize_axis {
    tn_size in;
    tn_size out;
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

static bool varies(resize_axis axis) {
    return tn_is_symbolic(axis.in) || tn_is_symbolic(axis.out);
}

/// Whether the axis grows by one whole factor for all sizes, and f32 then finds the exact sources.
/// A power of two makes no error. With half pixels, no source is within 1 / (2 factor) of the
/// next, which is more than the error of `in` / 2^23.
static bool has_exact_factor(tn_builder* builder, resize_axis axis) {
    const tn_size factor = tn_size_quotient(builder, axis.out, axis.in);
    if (axis.align_corners || tn_is_symbolic(factor)) return false;
    return (axis.half_pixel || (factor & (factor - 1)) == 0) &&
           tn_size_product(builder, factor, axis.in) == axis.out &&
           tn_size_is_less(builder, axis.out, 1 << 22);
}

/// Whether TN_OP_RESIZE, which computes exactly, takes the same elements.
static bool is_exact_nearest(tn_builder* builder, resize_axis axis) {
    if (axis.align_corners && axis.half_pixel) return false;
    if (varies(axis)) return has_exact_factor(builder, axis);
    for (int64_t index = 0; index < axis.out; index++) {
        const int64_t exact = tn_nearest_source(coordinates_of(axis), index, axis.in, axis.out);
        if (exact != tflite_nearest(axis, index)) return false;
    }
    return true;
}

static const tn_tensor* rounded_to_f32(tn_builder* builder, const tn_tensor* x) {
    return tn_build_cast(builder, tn_build_cast(builder, x, TN_F32), TN_F64);
}

static const tn_tensor* size_less(tn_builder* builder, tn_size size, int64_t less, tn_dtype dtype) {
    return reader_size_scalar(builder, dtype, tn_size_difference(builder, size, less));
}

/// `tflite_nearest` of every index, as nodes. They compute in f64 and round each step, since a
/// device's f32 quotient may be off by a bit.
static const tn_tensor* nearest_sources(tn_builder* builder, resize_axis axis) {
    const int64_t ends = axis.align_corners && tn_size_is_less(builder, 1, axis.out);
    const tn_tensor* scale =
        tn_build_binary(builder, TN_BINARY_DIV, size_less(builder, axis.in, ends, TN_F64),
                        size_less(builder, axis.out, ends, TN_F64));
    const tn_tensor* at =
        tn_build_cast(builder, reader_ramp(builder, TN_I32, axis.out, 0, 1), TN_F64);
    if (axis.half_pixel) {
        at = rounded_to_f32(builder, tn_build_binary_scalar(builder, TN_BINARY_ADD, at, 0.5));
    }
    at = tn_build_binary(builder, TN_BINARY_MUL, at, rounded_to_f32(builder, scale));
    at = rounded_to_f32(builder, at);
    if (axis.align_corners) at = tn_build_binary_scalar(builder, TN_BINARY_ADD, at, 0.5);
    return tn_build_binary(builder, TN_BINARY_MIN, tn_build_cast(builder, at, TN_I32),
                           size_less(builder, axis.in, 1, TN_I32));
}

static const tn_tensor* gather_nearest(tfl_op* op, const tn_tensor* x, int32_t along,
                                       resize_axis axis) {
    if (varies(axis))
        return tn_build_gather(op->builder, x, nearest_sources(op->builder, axis), along);
    int32_t* sources = tfl_allocate(op->emitter, axis.out, sizeof *sources);
    if (!sources) return x;
    for (int64_t index = 0; index < axis.out; index++) {
        sources[index] = (int32_t)tflite_nearest(axis, index);
    }
    const tn_tensor* indices = tn_build_constant(op->builder, TN_I32, 1, &axis.out, sources);
    return tn_build_gather(op->builder, x, indices, along);
}

static bool is_resizable(tn_builder* builder, tn_size size) {
    // Beyond this, f32 no longer holds every coordinate.
    enum { MAX_SIZE = 1 << 24 };
    return tn_size_is_less(builder, 0, size) && !tn_size_is_less(builder, MAX_SIZE, size);
}

const tn_tensor* tfl_resize(tfl_op* op) {
    // The bilinear options start with two deprecated fields.
    const int first_field = op->kind == TN_RESIZE_BILINEAR ? 2 : 0;
    const bool align_corners = fb_byte(op->source.options, first_field) != 0;
    const bool half_pixel = fb_byte(op->source.options, first_field + 1) != 0;
    const tn_tensor* x = tfl_ranked_input(op, 0, 4);
    const tfl_ints size = tfl_input_sizes(op, 1, 2);
    if (size.count != 2) return NULL;
    resize_axis axes[2];
    for (int axis = 0; axis < 2; axis++) {
        axes[axis] = (resize_axis){x->dims[axis + 1], size.at[axis], align_corners, half_pixel};
        if (!is_resizable(op->builder, axes[axis].in) ||
            !is_resizable(op->builder, size.at[axis])) {
            return tfl_reject(op, "cannot resize from %lld to %lld", (long long)axes[axis].in,
                              (long long)size.at[axis]);
        }
    }
    if (op->kind == TN_RESIZE_NEAREST &&
        !(is_exact_nearest(op->builder, axes[0]) && is_exact_nearest(op->builder, axes[1]))) {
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
