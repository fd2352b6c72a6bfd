// RoiAlign, and DeformConv, whose every tap is a region of one sample.
#include "handlers.h"
#include "window.h"

const tn_tensor* onnx_roi_align(onnx_call* call) {
    static const char form[] = "coordinate_transformation_mode";
    const int64_t height = onnx_int(call, "output_height", 1);
    const int64_t width = onnx_int(call, "output_width", 1);
    const int64_t samples = onnx_int(call, "sampling_ratio", 0);
    if (!onnx_require_rank(call, call->inputs[0], 4, 4) ||
        !onnx_require_size(call, "attribute \"output_height\"", height, 1) ||
        !onnx_require_size(call, "attribute \"output_width\"", width, 1) ||
        !onnx_require_size(call, "attribute \"sampling_ratio\"", samples, 0)) {
        return NULL;
    }
    const tn_roi_align_desc desc = {
        sizeof desc,
        onnx_choice(call, "mode", "avg max") ? TN_ROI_MAX : TN_ROI_AVERAGE,
        {(int32_t)height, (int32_t)width},
        (int32_t)samples,
        call->opset >= 16 && onnx_choice(call, form, "half_pixel output_half_pixel") == 0,
        onnx_float(call, "spatial_scale", 1),
    };
    const tn_tensor* inputs[] = {onnx_channels_last(call, call->inputs[0]), call->inputs[1],
                                 call->inputs[2]};
    return onnx_channels_first(call, tn_build_op(call->builder, TN_OP_ROI_ALIGN, &desc, 3, inputs));
}

enum { X, WEIGHTS, OFFSETS, BIAS, MASK };

typedef struct deformation {
    const onnx_call* call;
    onnx_window window;
    int64_t groups;    ///< Of channels that share their offsets.
    int64_t channels;  ///< In such a group.
    /// The samples: [batch, output row, output column, kernel row, kernel column, group].
    int64_t dims[6];
} deformation;

/// The offsets along one axis, or the mask, in the order of the samples.
static const tn_tensor* by_sample(const deformation* self, const tn_tensor* x, int64_t parts,
                                  int64_t part) {
    tn_builder* builder = self->call->builder;
    const int64_t* dims = self->dims;
    const tn_tensor wanted =
        tn_tensor_of(0, ONNX_DIMS(dims[0], dims[5] * dims[3] * dims[4] * parts, dims[1], dims[2]));
    onnx_require(self->call, tn_shapes_equal(builder, x, &wanted),
                 "the %s do not fit the kernel and the output", parts == 1 ? "masks" : "offsets");
    const tn_size pixels = tn_size_of_axes(builder, x, 2, 4);
    x = tn_build_reshape(builder, x, ONNX_DIMS(dims[0], dims[5], dims[3] * dims[4], parts, pixels));
    x = tn_build_transpose(builder, reader_pick(builder, x, 3, part), ONNX_AXES(0, 3, 2, 1));
    return tn_build_reshape(builder, x, 6, dims);
}

/// The samples' rows or columns in the framed image, as [samples, 1].
static const tn_tensor* positions(const deformation* self, uint32_t axis) {
    const onnx_call* call = self->call;
    tn_builder* builder = call->builder;
    const onnx_window_axis* along = &self->window.axes[axis];
    const tn_dtype dtype = call->inputs[X]->dtype;
    const tn_tensor* starts = reader_ramp(builder, dtype, along->output, 1 + axis, 6);
    const tn_tensor* taps = reader_ramp(builder, dtype, along->kernel, 3 + axis, 6);
    starts = tn_build_binary_scalar(builder, TN_BINARY_MUL, starts, (double)along->stride);
    taps = tn_build_binary_scalar(builder, TN_BINARY_MUL, taps, (double)along->dilation);
    // 1 is for the frame, and 0.5 is what the op takes off a corner.
    taps = tn_build_binary_scalar(builder, TN_BINARY_ADD, taps, 1.5 - (double)along->before);
    const tn_tensor* at = tn_build_binary(builder, TN_BINARY_ADD, starts, taps);
    at = tn_build_binary(builder, TN_BINARY_ADD, by_sample(self, call->inputs[OFFSETS], 2, axis),
                         at);
    return onnx_as_matrix(call, at, 6);
}

/// [samples, 1, 1, channels]. Each group is an image of its own, in a frame of zeros.
static const tn_tensor* sample(const deformation* self) {
    const onnx_call* call = self->call;
    tn_builder* builder = call->builder;
    const tn_tensor* x = call->inputs[X];
    const tn_size count = tn_size_product(builder, x->dims[0], self->groups);
    x = tn_build_reshape(builder, x, ONNX_DIMS(count, self->channels, x->dims[2], x->dims[3]));
    x = onnx_channels_last(call, x);
    const tn_pad_desc frame = {sizeof frame, TN_PAD_CONSTANT, {0, 1, 1}, {0, 1, 1}};
    const tn_tensor* images = tn_build_reshape(builder, reader_ramp(builder, TN_I32, count, 0, 1),
                                               ONNX_DIMS(self->dims[0], 1, 1, 1, 1, self->groups));
    images = tn_build_broadcast(builder, images, 6, self->dims);
    const tn_tensor* rows = positions(self, 0);
    const tn_tensor* columns = positions(self, 1);
    const tn_tensor* inputs[] = {
        tn_build_op(builder, TN_OP_PAD, &frame, 1, &x),
        tn_build_concat(builder, 4, (const tn_tensor*[]){columns, rows, columns, rows}, 1),
        tn_build_reshape(builder, images, ONNX_DIMS(tn_size_of(builder, images))),
    };
    const tn_roi_align_desc desc = {sizeof desc, TN_ROI_AVERAGE, {1, 1}, 1, true, 1};
    const tn_tensor* y = tn_build_op(builder, TN_OP_ROI_ALIGN, &desc, 3, inputs);
    if (!call->inputs[MASK]) return y;
    const tn_tensor* mask = by_sample(self, call->inputs[MASK], 1, 0);
    return tn_build_binary(builder, TN_BINARY_MUL, y, reader_along_axis(builder, mask, 0, 4));
}

const tn_tensor* onnx_deform_conv(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* x = call->inputs[X];
    const tn_tensor* weights = call->inputs[WEIGHTS];
    builder->guard_tensor(builder, weights);
    if (x->rank > 2 && x->rank != 4) return onnx_refuse(call, "it needs two spatial axes");
    deformation self = {call, .groups = onnx_int(call, "offset_group", 1)};
    const int64_t groups = onnx_int(call, "group", 1);
    const int64_t channels = builder->guard(builder, x->dims[1]);
    if (!onnx_require_rank(call, weights, 4, 4) ||
        !onnx_require_size(call, "attribute \"group\"", groups, 1) ||
        !onnx_require_size(call, "attribute \"offset_group\"", self.groups, 1) ||
        !onnx_require_size(call, "the number of channels", channels, 1) ||
        !onnx_require_size(call, "a filter's size", tn_dims_product(weights, 1, 4), 1) ||
        !onnx_require(call, channels % self.groups == 0 && channels == groups * weights->dims[1],
                      "%lld channels do not fit the weights and groups", (long long)channels) ||
        !onnx_window_over(call, x, weights->dims + 2, &self.window)) {
        return NULL;
    }
    const onnx_window_axis* axes = self.window.axes;
    const int64_t taps = axes[0].kernel * axes[1].kernel;
    const int64_t dims[] = {x->dims[0],     axes[0].output, axes[1].output,
                            axes[0].kernel, axes[1].kernel, self.groups};
    memcpy(self.dims, dims, sizeof dims);
    self.channels = channels / self.groups;
    // The samples of an output pixel are the channels of a pointwise convolution, group by group.
    const tn_tensor* columns =
        tn_build_reshape(builder, sample(&self),
                         ONNX_DIMS(dims[0], dims[1], dims[2], taps, groups, weights->dims[1]));
    if (groups > 1) columns = tn_build_transpose(builder, columns, ONNX_AXES(0, 1, 2, 4, 3, 5));
    const tn_tensor* inputs[] = {
        tn_build_reshape(builder, columns, ONNX_DIMS(dims[0], dims[1], dims[2], taps * channels)),
        tn_build_reshape(builder, onnx_channels_last(call, weights),
                         ONNX_DIMS(weights->dims[0], 1, 1, taps * weights->dims[1])),
        call->inputs[BIAS],
    };
    const tn_conv_desc desc = {sizeof desc, (int32_t)groups, {1, 1, 1}, {1, 1, 1}};
    return onnx_channels_first(call, tn_build_op(builder, TN_OP_CONV2D, &desc, 3, inputs));
}
