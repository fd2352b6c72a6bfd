// Resize and Upsample. The common cases are Tenon's RESIZE; the others gather along each axis.
#include <math.h>
#include <tenon/kit/elements.h>

#include "handlers.h"

enum { NEAREST, LINEAR, CUBIC };
enum {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_HALF_PIXEL_FOR_NN,
    TF_CROP_AND_RESIZE
};
enum { ROUND_PREFER_FLOOR, ROUND_PREFER_CEIL, FLOOR, CEIL, LEGACY };

/// The most entries in the table of an axis's source indices.
enum { MAX_TABLE = 1 << 24 };
/// A quotient of integers whose product is less stays on its side of every integer in f32.
enum { EXACT_IN_F32 = 1 << 24 };
/// The largest factor by which an axis grows or shrinks, and its largest size, while it is
/// symbolic.
enum { MAX_FACTOR = 256, MAX_SYMBOLIC_SIZE = 1 << 21 };

typedef struct resize_axis {
    tn_size
        input;  ///< These two are symbolic only for Tenon's RESIZE, or if the axis is unchanged.
    tn_size output;
    /// The scale, as a fraction: one that comes from sizes is then exact. Both are 0 if it varies.
    double numerator;
    double denominator;
    double roi_start;
    double roi_end;
} resize_axis;

typedef struct resize {
    int32_t mode;
    int32_t coordinates;
    int32_t rounding;
    bool antialias;
    bool exclude_outside;
    double cubic_a;
    resize_axis axes[TN_MAX_RANK];
} resize;

static double scale_of(const resize_axis* axis) {
    return axis->numerator / axis->denominator;
}

/// Where the centre of output `index` lies, from the input's edge.
static double centre_of(const resize_axis* axis, int64_t index) {
    return ((double)index + 0.5) * axis->denominator / axis->numerator;
}

/// Where output `index` samples the input.
static double source_of(int32_t coordinates, const resize_axis* axis, int64_t index) {
    const double centre = centre_of(axis, index);
    const double last = (double)(axis->input - 1);
    const double steps = (double)(axis->output - 1);
    switch (coordinates) {
        case HALF_PIXEL_SYMMETRIC:
            return ((double)axis->input - (double)axis->output / scale_of(axis)) / 2 + centre - 0.5;
        case PYTORCH_HALF_PIXEL: return steps > 0 ? centre - 0.5 : 0;
        case ALIGN_CORNERS: return steps > 0 ? (double)index * last / steps : 0;
        case ASYMMETRIC: return (double)index * axis->denominator / axis->numerator;
        case TF_HALF_PIXEL_FOR_NN: return centre;
        case TF_CROP_AND_RESIZE:
            return last * (axis->roi_start + (axis->roi_end - axis->roi_start) *
                                                 (steps > 0 ? (double)index / steps : 0.5));
        default: return centre - 0.5;
    }
}

static double within(const resize_axis* axis, double position) {
    return fmin(fmax(position, 0), (double)(axis->input - 1));
}

/// Positions are rounded to f32 first: 3 / 0.6F is meant to be 5, and in double falls short of it.
static double nearest_of(const resize* self, const resize_axis* axis, int64_t index) {
    double source = (float)source_of(self->coordinates, axis, index);
    if (self->coordinates == HALF_PIXEL ||
        (self->coordinates == PYTORCH_HALF_PIXEL && axis->output > 1)) {
        source = (float)centre_of(axis, index) - 0.5;
    }
    switch (self->rounding) {
        case ROUND_PREFER_FLOOR: return within(axis, ceil(source - 0.5));
        case ROUND_PREFER_CEIL: return within(axis, floor(source + 0.5));
        case CEIL: return within(axis, ceil(source));
        case LEGACY: return within(axis, scale_of(axis) < 1 ? ceil(source) : floor(source));
        default: return within(axis, floor(source));
    }
}

static bool is_unchanged(const resize* self, const resize_axis* axis) {
    const bool whole =
        self->coordinates != TF_CROP_AND_RESIZE || (axis->roi_start == 0 && axis->roi_end == 1);
    return axis->output == axis->input && (scale_of(axis) == 1 || self->antialias) && whole;
}

static bool varies(const resize_axis* axis) {
    return tn_is_symbolic(axis->input) || tn_is_symbolic(axis->output);
}

/// Guards the sizes of `axis`.
static void fix_sizes(tn_builder* builder, resize_axis* axis) {
    axis->input = builder->guard(builder, axis->input);
    axis->output = builder->guard(builder, axis->output);
    if (axis->denominator != 0) return;
    const bool is_empty = axis->input == 0 || axis->output == 0;
    axis->numerator = is_empty ? 1 : (double)axis->output;
    axis->denominator = is_empty ? 1 : (double)axis->input;
}

static bool samples_alike(const resize* self, const resize_axis* axis, int32_t native) {
    const resize_axis exact = {axis->input, axis->output, (double)axis->output,
                               (double)axis->input};
    if (self->antialias && scale_of(axis) < 1) return false;
    for (int64_t index = 0; index < axis->output; index++) {
        double source = source_of(native, &exact, index);
        if (self->mode == NEAREST) source = floor(native == ASYMMETRIC ? source : source + 0.5);
        const double wanted = self->mode == NEAREST
                                  ? nearest_of(self, axis, index)
                                  : within(axis, source_of(self->coordinates, axis, index));
        if (fabs(within(axis, source) - wanted) > 1e-6) return false;
    }
    return true;
}

/// For an axis whose scale varies, so that the two must have one formula.
static bool has_native_formula(tn_builder* builder, const resize* self, const resize_axis* axis,
                               int32_t native) {
    int32_t coordinates = self->coordinates;
    if (coordinates == HALF_PIXEL_SYMMETRIC ||
        (coordinates == PYTORCH_HALF_PIXEL && tn_size_is_less(builder, 1, axis->output))) {
        coordinates = HALF_PIXEL;
    }
    if (coordinates != native || self->antialias) return false;
    if (self->mode == LINEAR) return true;
    const tn_size halves = tn_size_product(builder, native == ASYMMETRIC ? 1 : 2, axis->output);
    return self->rounding == (native == ASYMMETRIC ? FLOOR : ROUND_PREFER_CEIL) &&
           tn_size_is_less(builder, tn_size_product(builder, halves, axis->input), EXACT_IN_F32);
}

/// Whether Tenon's RESIZE, with the coordinates `native`, samples `axis` at the same places.
static bool matches_native(tn_builder* builder, const resize* self, const resize_axis* axis,
                           int32_t native) {
    enum { PERIODS = 7 };
    if (is_unchanged(self, axis)) return true;
    if (!varies(axis)) return samples_alike(self, axis, native);
    if (axis->denominator == 0 || self->coordinates == ALIGN_CORNERS || native == ALIGN_CORNERS) {
        return has_native_formula(builder, self, axis, native);
    }
    // The scale is a whole number or one over that, so the places repeat. A few periods tell.
    resize_axis sample = *axis;
    sample.input = PERIODS * (int64_t)fmax(1 / scale_of(axis), 1);
    sample.output = PERIODS * (int64_t)fmax(scale_of(axis), 1);
    return samples_alike(self, &sample, native) &&
           (self->coordinates != PYTORCH_HALF_PIXEL || tn_size_is_less(builder, 1, axis->output));
}

/// NULL where Tenon's RESIZE does not compute the same.
static const tn_tensor* resize_natively(const onnx_call* call, const resize* self,
                                        const tn_tensor* x) {
    static const int32_t candidates[][2] = {{ASYMMETRIC, TN_COORDINATES_ASYMMETRIC},
                                            {HALF_PIXEL, TN_COORDINATES_HALF_PIXEL},
                                            {ALIGN_CORNERS, TN_COORDINATES_ALIGN_CORNERS}};
    if (x->rank != 4 || self->mode == CUBIC || self->coordinates == TF_CROP_AND_RESIZE ||
        !is_unchanged(self, &self->axes[0]) ||
        (self->mode == LINEAR && (!tn_dtype_is_float(x->dtype) || x->dtype == TN_F64))) {
        return NULL;
    }
    const bool channels_first = is_unchanged(self, &self->axes[1]);
    if (!channels_first && !is_unchanged(self, &self->axes[3])) return NULL;
    const resize_axis* spatial = &self->axes[channels_first ? 2 : 1];
    for (size_t index = 0; index < TN_COUNT(candidates); index++) {
        if (!matches_native(call->builder, self, &spatial[0], candidates[index][0]) ||
            !matches_native(call->builder, self, &spatial[1], candidates[index][0])) {
            continue;
        }
        const tn_resize_desc desc = {sizeof desc,
                                     self->mode == NEAREST ? TN_RESIZE_NEAREST : TN_RESIZE_BILINEAR,
                                     candidates[index][1],
                                     {(int32_t)spatial[0].output, (int32_t)spatial[1].output}};
        if (channels_first) x = onnx_channels_last(call, x);
        const tn_tensor* y = tn_build_op(call->builder, TN_OP_RESIZE, &desc, 1, &x);
        return channels_first ? onnx_channels_first(call, y) : y;
    }
    return NULL;
}

static const tn_tensor* pick_nearest(const onnx_call* call, const resize* self, const tn_tensor* x,
                                     uint32_t along) {
    const resize_axis* axis = &self->axes[along];
    int64_t* sources = onnx_scratch(call, axis->output, sizeof *sources);
    if (!sources) return x;
    for (int64_t index = 0; index < axis->output; index++) {
        sources[index] = (int64_t)nearest_of(self, axis, index);
    }
    return tn_build_gather(call->builder, x, onnx_int_vector(call, axis->output, sources),
                           (int32_t)along);
}

/// The triangle, or Keys' cubic.
static double kernel_at(const resize* self, double distance) {
    const double a = self->cubic_a;
    if (self->mode == LINEAR) return fmax(1 - distance, 0);
    if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

/// Writes the `taps` sources and weights of one output. Antialiasing widens the kernel by
/// `stretch`.
static void weigh_taps(const resize* self, const resize_axis* axis, double source, double stretch,
                       int64_t taps, int64_t* out_sources, double* out_weights) {
    const int64_t reach = taps / 2;
    const double first = floor(source) - (double)reach + 1;
    double total = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
        const double position = first + (double)tap;
        const bool excluded = self->exclude_outside && position != within(axis, position);
        out_sources[tap] = (int64_t)within(axis, position);
        out_weights[tap] = excluded ? 0 : kernel_at(self, fabs(position - source) / stretch);
        total += out_weights[tap];
    }
    for (int64_t tap = 0; tap < taps && total != 0; tap++) {
        out_weights[tap] /= total;
    }
}

static const tn_tensor* interpolate(const onnx_call* call, const resize* self, const tn_tensor* x,
                                    uint32_t along) {
    tn_builder* builder = call->builder;
    const resize_axis* axis = &self->axes[along];
    const double stretch = self->antialias ? fmax(1 / scale_of(axis), 1) : 1;
    const double width = 2 * ceil((self->mode == CUBIC ? 2 : 1) * stretch);
    if (!(width * (double)axis->output <= MAX_TABLE)) {
        onnx_refuse(call, "axis %u needs more than %d samples", along, MAX_TABLE);
        return x;
    }
    const int64_t taps = (int64_t)width;
    int64_t* sources = onnx_scratch(call, axis->output * taps, sizeof *sources);
    void* weights = onnx_scratch(call, axis->output * taps, tn_dtype_size(x->dtype));
    double* row = onnx_scratch(call, taps, sizeof *row);
    if (!sources || !weights || !row) return x;
    for (int64_t index = 0; index < axis->output; index++) {
        weigh_taps(self, axis, source_of(self->coordinates, axis, index), stretch, taps,
                   sources + index * taps, row);
        for (int64_t tap = 0; tap < taps; tap++) {
            tn_set_float(x->dtype, weights, index * taps + tap, row[tap]);
        }
    }
    const tn_tensor* samples = tn_build_gather(
        builder, onnx_around_axis(call, x, along),
        tn_build_constant(builder, TN_I64, ONNX_DIMS(axis->output, taps), sources), 1);
    const tn_tensor* factors =
        tn_build_constant(builder, x->dtype, ONNX_DIMS(axis->output, taps, 1), weights);
    samples = tn_build_binary(builder, TN_BINARY_MUL, samples, factors);
    tn_tensor shape = *x;
    shape.dims[along] = axis->output;
    return onnx_reshape_like(call, tn_build_reduce(builder, TN_REDUCE_SUM, samples, 1U << 2, false),
                             &shape);
}

static const tn_tensor* extrapolate(const onnx_call* call, const resize* self, const tn_tensor* y,
                                    uint32_t along) {
    tn_builder* builder = call->builder;
    const resize_axis* axis = &self->axes[along];
    uint8_t* inside = onnx_scratch(call, axis->output, 1);
    if (!inside) return y;
    for (int64_t index = 0; index < axis->output; index++) {
        const double source = (float)source_of(self->coordinates, axis, index);
        inside[index] = source == within(axis, source);
    }
    const tn_tensor* mask = tn_build_constant(builder, TN_BOOL, 1, &axis->output, inside);
    const float value = onnx_float(call, "extrapolation_value", 0);
    return tn_build_select(builder, reader_along_axis(builder, mask, along, y->rank), y,
                           tn_build_scalar(builder, y->dtype, value));
}

static const tn_tensor* resize_each_axis(const onnx_call* call, const resize* self,
                                         const tn_tensor* x) {
    tn_builder* builder = call->builder;
    const tn_tensor* y = self->mode == NEAREST ? x : onnx_as_real(call, x);
    for (uint32_t along = 0; along < x->rank && onnx_ok(call); along++) {
        if (is_unchanged(self, &self->axes[along])) continue;
        y = self->mode == NEAREST ? pick_nearest(call, self, y, along)
                                  : interpolate(call, self, y, along);
        if (self->coordinates == TF_CROP_AND_RESIZE) y = extrapolate(call, self, y, along);
    }
    if (y->dtype != x->dtype && !tn_dtype_is_float(x->dtype)) {
        y = tn_build_unary(builder, TN_UNARY_ROUND, y);
    }
    return tn_build_cast(builder, y, x->dtype);
}

/// Sets the output if `scale` gives it without rounding.
static bool scale_exactly(tn_builder* builder, resize_axis* axis, float scale) {
    if (scale == 1) return true;
    const double factor = scale > 1 ? scale : 1 / (double)scale;
    if (!(scale > 0 && factor <= MAX_FACTOR) || factor != floor(factor)) return false;
    const int64_t whole = (int64_t)factor;
    const tn_size output = scale > 1 ? tn_size_product(builder, axis->input, whole)
                                     : tn_size_quotient(builder, axis->input, whole);
    if (tn_size_is_less(builder, MAX_SYMBOLIC_SIZE, scale > 1 ? output : axis->input) ||
        (scale < 1 &&
         !tn_size_equals(builder, tn_size_remainder(builder, axis->input, whole), 0))) {
        return false;
    }
    axis->output = output;
    axis->numerator = scale;
    return true;
}

static void apply_scale(const onnx_call* call, resize_axis* axis, float scale) {
    if (varies(axis) && scale_exactly(call->builder, axis, scale)) return;
    fix_sizes(call->builder, axis);
    // In f32, as ONNX's shape inference does it.
    const float size = (float)axis->input * scale;
    if (!onnx_require(call, scale > 0 && size <= MAX_TABLE, "the scale %g is out of range",
                      scale)) {
        return;
    }
    *axis = (resize_axis){axis->input, (int64_t)size, scale, 1, axis->roi_start, axis->roi_end};
}

/// Finds the scale of an axis that varies, where that is the same for all sizes.
static void find_scale(tn_builder* builder, resize_axis* axis) {
    const tn_size output = axis->output;
    if (output == axis->input) return;
    const tn_size factor = tn_size_equals(builder, axis->input, 0)
                               ? 0
                               : tn_size_quotient(builder, output, axis->input);
    if (factor > 1 && tn_size_product(builder, factor, axis->input) == output &&
        scale_exactly(builder, axis, (float)factor)) {
        return;
    }
    axis->numerator = axis->denominator = 0;
}

static void apply_sizes(const onnx_call* call, resize_axis* const* axes, onnx_ints sizes) {
    enum { STRETCH, NOT_LARGER, NOT_SMALLER };
    const int32_t policy =
        onnx_choice(call, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
    resize_axis common = {0};
    for (size_t index = 0; index < sizes.count; index++) {
        resize_axis* axis = axes[index];
        if (!onnx_require_range(call, "a size", sizes.at[index], 0)) return;
        axis->output = sizes.at[index];
        if (policy == STRETCH && varies(axis)) {
            find_scale(call->builder, axis);
            continue;
        }
        fix_sizes(call->builder, axis);
        if (axis->output == 0 || axis->input == 0) continue;
        axis->numerator = (double)axis->output;
        axis->denominator = (double)axis->input;
        if (!common.input || (scale_of(axis) < scale_of(&common)) == (policy == NOT_LARGER))
            common = *axis;
    }
    for (size_t index = 0; index < sizes.count && policy != STRETCH && common.input; index++) {
        resize_axis* axis = axes[index];
        axis->numerator = common.numerator;
        axis->denominator = common.denominator;
        axis->output = (int64_t)fmin(round((double)axis->input * scale_of(axis)), ONNX_MAX_SIZE);
    }
}

/// Upsample, and Resize of opset 10, have their scales in another place.
static onnx_floats scales_of(const onnx_call* call, bool legacy) {
    const Onnx__AttributeProto* given = onnx_attribute(call, "scales", ONNX_ATTRIBUTE(FLOATS));
    if (given) return (onnx_floats){given->n_floats, given->floats};
    return onnx_floats_of(call, call->inputs[legacy ? 1 : 2]);
}

static bool read_axes(const onnx_call* call, resize* self, bool legacy) {
    const tn_tensor* x = call->inputs[0];
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        self->axes[axis] = (resize_axis){x->dims[axis], x->dims[axis], 1, 1, 0, 1};
    }
    const onnx_ints named = onnx_int_list(call, "axes");
    const size_t count = named.count ? named.count : x->rank;
    const onnx_ints sizes = onnx_sizes_of(call, call->inputs[3]);
    const onnx_floats scales = sizes.count ? (onnx_floats){0} : scales_of(call, legacy);
    const onnx_floats roi =
        onnx_floats_of(call, self->coordinates == TF_CROP_AND_RESIZE ? call->inputs[1] : NULL);
    onnx_axis_set(call, named, x->rank);
    if (!onnx_require(call,
                      sizes.count + scales.count == count && (!roi.count || roi.count == 2 * count),
                      "it needs a scale or a size for each of %zu axes", count)) {
        return false;
    }
    resize_axis* axes[TN_MAX_RANK];
    for (size_t index = 0; index < count; index++) {
        axes[index] = &self->axes[named.count ? onnx_axis(call, named.at[index], x->rank) : index];
        if (roi.count) {
            axes[index]->roi_start = roi.at[index];
            axes[index]->roi_end = roi.at[count + index];
        }
        if (scales.count) apply_scale(call, axes[index], scales.at[index]);
    }
    if (sizes.count == count) apply_sizes(call, axes, sizes);
    // The sizes of the batch and the channels are often taken from another tensor.
    for (resize_axis* axis = self->axes; axis < self->axes + 2; axis++) {
        if (axis->denominator == 0 && tn_size_equals(call->builder, axis->input, axis->output)) {
            axis->output = axis->input;
            axis->numerator = axis->denominator = 1;
        }
    }
    return onnx_ok(call);
}

/// ONNX Runtime and PyTorch copy the input if the scales are too near 1 to change a size. False
/// on failure too.
static bool is_needed(const onnx_call* call, const resize* self) {
    bool resizes = self->coordinates == TF_CROP_AND_RESIZE;
    for (uint32_t along = 0; along < call->inputs[0]->rank; along++) {
        const resize_axis* axis = &self->axes[along];
        resizes |= axis->output != axis->input;
        if (!is_unchanged(self, axis) && tn_size_is_less(call->builder, MAX_TABLE, axis->output)) {
            onnx_refuse(call, "axis %u would grow past %d", along, MAX_TABLE);
        }
    }
    return resizes && onnx_ok(call);
}

const tn_tensor* onnx_resize(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const bool legacy = call->op->variant || call->opset < 11;
    const int32_t mode = onnx_choice(call, "mode", "nearest linear cubic bilinear");
    resize self = {
        .mode = mode > CUBIC ? LINEAR : mode,
        .coordinates =
            legacy ? ASYMMETRIC
                   : onnx_choice(call, "coordinate_transformation_mode",
                                 "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners "
                                 "asymmetric tf_half_pixel_for_nn tf_crop_and_resize"),
        .rounding = legacy ? LEGACY
                           : onnx_choice(call, "nearest_mode",
                                         "round_prefer_floor round_prefer_ceil floor ceil"),
        .antialias = onnx_int(call, "antialias", 0) && mode != NEAREST,
        .exclude_outside = onnx_int(call, "exclude_outside", 0),
        .cubic_a = onnx_float(call, "cubic_coeff_a", -0.75F),
    };
    if (call->result_type && (self.mode != NEAREST || self.coordinates == TF_CROP_AND_RESIZE))
        return NULL;
    if (!read_axes(call, &self, legacy)) return NULL;
    if (!is_needed(call, &self)) return x;
    const tn_tensor* y = resize_natively(call, &self, x);
    if (y) return y;
    bool varied = false;
    for (resize_axis* axis = self.axes; axis < self.axes + x->rank; axis++) {
        if (is_unchanged(&self, axis) || !varies(axis)) continue;
        fix_sizes(call->builder, axis);
        varied = true;
    }
    if (!is_needed(call, &self)) return x;
    if (varied) y = resize_natively(call, &self, x);
    return y ? y : resize_each_axis(call, &self, x);
}
