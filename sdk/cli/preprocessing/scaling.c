#include "preprocessing/scaling.h"

#include <math.h>
#include <tenon/numerics/quantize.h>

#include "base/report.h"

enum {
    MIN_LEVELS = 16,       // Of the 256 that a pixel has. Fewer is a mistake, not a coarse model.
    ZERO_POINT_SLACK = 4,  // Calibration seldom sees both black and white.
};

/// The raw value of `pixel` before it is rounded and saturated.
static double raw_value(const pixel_scaling* scaling, const tn_tensor* tensor, int channel,
                        double pixel) {
    const double real = (pixel - scaling->mean[channel]) / scaling->std[channel];
    return real / tn_scale_at(tensor, 0) + tn_zero_point_at(tensor, 0);
}

/// Whether an integer tensor keeps the picture: two thirds of its range, in enough levels.
static bool can_hold(const pixel_scaling* scaling, const tn_tensor* tensor) {
    if (tn_dtype_is_float(tensor->dtype) || tensor->channel_scales) return true;
    const tn_range range = tn_dtype_range(tensor->dtype);
    for (int channel = 0; channel < 3; channel++) {
        const double black = raw_value(scaling, tensor, channel, 0);
        const double white = raw_value(scaling, tensor, channel, 255);
        const double kept = fmin(fmax(black, white), (double)range.max) -
                            fmax(fmin(black, white), (double)range.min);
        if (kept < MIN_LEVELS || kept < fabs(white - black) * 2 / 3) return false;
    }
    return true;
}

/// The scaling by which an integer tensor gets the pixels as they are, or less 128 for i8.
static pixel_scaling unscaled(const tn_tensor* tensor) {
    const double mean = tn_zero_point_at(tensor, 0) + (tensor->dtype == TN_I8 ? 128 : 0);
    const double std = 1.0 / tn_scale_at(tensor, 0);
    return (pixel_scaling){{mean, mean, mean}, {std, std, std}};
}

static bool within_one_step(const pixel_scaling* a, const pixel_scaling* b,
                            const tn_tensor* tensor) {
    double gap = 0;
    for (int channel = 0; channel < 3; channel++) {
        for (int pixel = 0; pixel <= 255; pixel += 255) {
            gap = fmax(gap, fabs(raw_value(a, tensor, channel, pixel) -
                                 raw_value(b, tensor, channel, pixel)));
        }
    }
    return gap < 1.01;
}

/// Quantizing to 8 bits undoes any scaling that treats all channels alike, and 0..1, 0..255 and
/// -1..1 leave zero at the bottom or in the middle. Zero elsewhere tells of a mean for each colour.
static bool takes_pixels(const tn_tensor* tensor, int channels) {
    if (tn_dtype_is_float(tensor->dtype)) return false;
    if (!tn_is_quantized(tensor)) return true;
    if (tn_dtype_size(tensor->dtype) > 1 || tensor->channel_scales) return false;
    const double zero = unscaled(tensor).mean[0];
    return channels == 1 || zero <= ZERO_POINT_SLACK || fabs(zero - 128) <= ZERO_POINT_SLACK;
}

/// A model's numbers are those of its float form. A plain integer input has them built in, and an
/// 8-bit one whose quantization only undoes them keeps its pixels exact.
static bool follows_model(const pixel_scaling* stated, const tn_tensor* tensor) {
    if (tn_dtype_is_float(tensor->dtype) || tensor->channel_scales) return true;
    if (!tn_is_quantized(tensor) || !can_hold(stated, tensor)) return false;
    const pixel_scaling pixels = unscaled(tensor);
    return !within_one_step(stated, &pixels, tensor);
}

tn_status scaling_choose(const input_recipe* recipe, const tn_tensor* tensor, int channels,
                         const char* path, pixel_scaling* out_scaling, tn_message* why) {
    *out_scaling = recipe->scaling;
    tn_tensor_text shape;
    if (recipe->origin == SCALING_FROM_OPTIONS) {
        if (can_hold(out_scaling, tensor)) return TN_OK;
        const tn_range range = tn_dtype_range(tensor->dtype);
        const double scale = tn_scale_at(tensor, 0);
        const double zero = tn_zero_point_at(tensor, 0);
        return tn_fail(why, TN_INVALID,
                       "input \"%s\" (%s) holds %g to %g in steps of %g, and the options scale %s "
                       "to %g to %g. Change or leave out --pixels, --mean and --std.",
                       name_of(tensor), tn_tensor_describe(tensor, &shape),
                       ((double)range.min - zero) * scale, ((double)range.max - zero) * scale,
                       scale, path, (0 - out_scaling->mean[0]) / out_scaling->std[0],
                       (255 - out_scaling->mean[0]) / out_scaling->std[0]);
    }
    const bool is_stated = recipe->origin == SCALING_FROM_MODEL;
    if (is_stated && follows_model(out_scaling, tensor)) return TN_OK;
    *out_scaling = unscaled(tensor);
    if (takes_pixels(tensor, channels) || (is_stated && can_hold(&recipe->scaling, tensor))) {
        return TN_OK;
    }
    if (recipe->may_assume_scaling) {
        *out_scaling = (pixel_scaling){{0, 0, 0}, {255, 255, 255}};
        notice("input \"%s\" gets pixels from 0 to 1. Choose others with --pixels.",
               name_of(tensor));
        return TN_OK;
    }
    return tn_fail(why, TN_INVALID,
                   "the model does not say how to scale a picture like %s for input \"%s\" (%s). "
                   "Give --pixels 0..1, -1..1, 0..255 or imagenet, or --mean and --std; add --bgr "
                   "if it wants blue first.",
                   path, name_of(tensor), tn_tensor_describe(tensor, &shape));
}
