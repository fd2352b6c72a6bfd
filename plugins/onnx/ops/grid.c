// Sampling at positions that are data. A grid's last axis lists x first, the innermost axis.
#include "handlers.h"

enum { LINEAR, NEAREST, CUBIC };
enum { ZEROS, BORDER, REFLECTION };

/// The taps of a sample number the kernel's width to the power of the spatial rank.
enum { MAX_SPATIAL = 3, MAX_WIDTH = 4 };

typedef struct sampler {
    const onnx_call* call;
    int32_t mode;
    int32_t padding;
    bool align_corners;
} sampler;

/// One tap along one axis, for every sample: [N, samples], as i32 and floats.
typedef struct tap {
    const tn_tensor* index;
    const tn_tensor* weight;
} tap;

static const tn_tensor* affine(tn_builder* builder, const tn_tensor* x, double scale,
                               double offset) {
    x = tn_build_binary_scalar(builder, TN_BINARY_MUL, x, scale);
    return tn_build_binary_scalar(builder, TN_BINARY_ADD, x, offset);
}

/// Brings positions on an axis of `size` inside it, as the padding mode says.
static const tn_tensor* fold_inside(const sampler* self, const tn_tensor* at, int64_t size) {
    tn_builder* builder = self->call->builder;
    const double low = self->align_corners ? 0 : -0.5;
    const double span = self->align_corners ? (double)size - 1 : (double)size;
    if (self->padding == REFLECTION && span > 0) {
        at = tn_build_binary_scalar(builder, TN_BINARY_SUB, at, low);
        at = tn_build_binary_scalar(builder, TN_BINARY_FLOOR_MOD, at, 2 * span);
        at = tn_build_binary_scalar(builder, TN_BINARY_SUB, at, span);
        at = affine(builder, tn_build_unary(builder, TN_UNARY_ABS, at), -1, span + low);
    }
    return tn_build_clamp(builder, at, 0, (float)(size - 1));
}

/// Keys' cubic, with a = -0.75, at a distance known to be within 1 or else from 1 to 2.
static const tn_tensor* cubic_weight(tn_builder* builder, const tn_tensor* distance, bool near) {
    static const double coefficients[2][4] = {{-0.75, 3.75, -6, 3}, {1.25, -2.25, 0, 1}};
    const double* terms = coefficients[near];
    const tn_tensor* sum = affine(builder, distance, terms[0], terms[1]);
    for (size_t index = 2; index < 4; index++) {
        sum = tn_build_binary(builder, TN_BINARY_MUL, sum, distance);
        sum = tn_build_binary_scalar(builder, TN_BINARY_ADD, sum, terms[index]);
    }
    return sum;
}

static void find_taps(const sampler* self, const tn_tensor* coordinate, int64_t size, int width,
                      tap* out_taps) {
    tn_builder* builder = self->call->builder;
    const double last = (double)size - 1;
    const tn_tensor* at = tn_build_binary_scalar(builder, TN_BINARY_ADD, coordinate, 1);
    at = self->align_corners ? affine(builder, at, last / 2, 0)
                             : affine(builder, at, (double)size / 2, -0.5);
    // The nearest pixel is chosen before it is reflected, which decides ties outside the picture.
    if (self->padding != ZEROS && self->mode == LINEAR) at = fold_inside(self, at, size);
    const tn_tensor* base =
        tn_build_unary(builder, self->mode == NEAREST ? TN_UNARY_ROUND : TN_UNARY_FLOOR, at);
    const tn_tensor* fraction = tn_build_binary(builder, TN_BINARY_SUB, at, base);
    for (int index = 0; index < width; index++) {
        const int offset = index - (width - 1) / 2;
        const tn_tensor* position = tn_build_binary_scalar(builder, TN_BINARY_ADD, base, offset);
        const tn_tensor* distance =
            tn_build_unary(builder, TN_UNARY_ABS,
                           tn_build_binary_scalar(builder, TN_BINARY_SUB, fraction, offset));
        const tn_tensor* weight = self->mode == CUBIC
                                      ? cubic_weight(builder, distance, offset == 0 || offset == 1)
                                      : affine(builder, distance, self->mode == LINEAR ? -1 : 0, 1);
        const tn_tensor* inside = fold_inside(self, position, size);
        if (self->padding == ZEROS) {
            weight = tn_build_select(builder,
                                     tn_build_compare(builder, TN_COMPARE_EQUAL, inside, position),
                                     weight, tn_build_scalar(builder, weight->dtype, 0));
        }
        out_taps[index] = (tap){tn_build_cast(builder, inside, TN_I32), weight};
    }
}

/// Combination `choice` of one tap on each axis, as an offset into the flattened image.
static tap combine_taps(tn_builder* builder, uint32_t rank, const int64_t* sizes,
                        tap taps[][MAX_WIDTH], int width, int choice) {
    tap all = taps[0][choice % width];
    for (uint32_t axis = 1; axis < rank; axis++) {
        choice /= width;
        const tap* next = &taps[axis][choice % width];
        all.index = tn_build_binary_scalar(builder, TN_BINARY_MUL, all.index, (double)sizes[axis]);
        all.index = tn_build_binary(builder, TN_BINARY_ADD, all.index, next->index);
        all.weight = tn_build_binary(builder, TN_BINARY_MUL, all.weight, next->weight);
    }
    return all;
}

const tn_tensor* onnx_grid_sample(onnx_call* call) {
    static const int32_t modes[] = {LINEAR, NEAREST, CUBIC, LINEAR, CUBIC};
    static const int widths[] = {[LINEAR] = 2, [NEAREST] = 1, [CUBIC] = MAX_WIDTH};
    tn_builder* builder = call->builder;
    const tn_tensor* x = onnx_as_real(call, call->inputs[0]);
    const tn_tensor* grid = tn_build_cast(builder, call->inputs[1], x->dtype);
    const sampler self = {call,
                          modes[onnx_choice(call, "mode", "linear nearest cubic bilinear bicubic")],
                          onnx_choice(call, "padding_mode", "zeros border reflection"),
                          onnx_int(call, "align_corners", 0)};
    int64_t sizes[TN_MAX_RANK] = {0};
    for (uint32_t axis = 2; axis < x->rank; axis++)
        sizes[axis - 2] = builder->guard(builder, x->dims[axis]);
    const int64_t area = builder->guard(builder, tn_size_of_axes(builder, x, 2, x->rank));
    if (!onnx_require_rank(call, x, 3, MAX_SPATIAL + 2) ||
        !onnx_require_rank(call, grid, x->rank, x->rank) ||
        !onnx_require_size(call, "the image's size", area, 1)) {
        return NULL;
    }
    const uint32_t spatial = x->rank - 2;
    const int width = widths[self.mode];
    const tn_tensor* points = tn_build_reshape(
        builder, grid,
        ONNX_DIMS(x->dims[0], tn_size_of_axes(builder, grid, 1, spatial + 1), spatial));
    tap taps[MAX_SPATIAL][MAX_WIDTH] = {0};
    int choices = 1;
    for (uint32_t axis = 0; axis < spatial; axis++) {
        const tn_tensor* coordinate = tn_build_narrow(builder, points, 2, spatial - 1 - axis, 1);
        find_taps(&self, onnx_remove_axis(call, coordinate, 2), sizes[axis], width, taps[axis]);
        choices *= width;
    }
    const tn_tensor* image = tn_build_reshape(builder, onnx_channels_last(call, x),
                                              ONNX_DIMS(x->dims[0], area, x->dims[1]));
    // Taps outside read one more pixel, of zeros: a weight of 0 would make NaN of an infinity.
    if (self.padding == ZEROS) image = reader_pad_axis(builder, image, 1, 0, 1, NULL);
    const tn_tensor* sum = NULL;
    for (int choice = 0; choice < choices; choice++) {
        tap each = combine_taps(builder, spatial, sizes, taps, width, choice);
        if (self.padding == ZEROS) {
            const tn_tensor* outside = onnx_compare_scalar(call, TN_COMPARE_EQUAL, each.weight, 0);
            each.index = tn_build_select(
                builder, outside, tn_build_scalar(builder, TN_I32, (double)area), each.index);
        }
        const tn_tensor* inputs[] = {image, each.index};
        const tn_tensor* term = tn_build_op(
            builder, TN_OP_GATHER, TN_DESC(tn_gather_desc, .axis = 1, .batch_dims = 1), 2, inputs);
        term = tn_build_binary(builder, TN_BINARY_MUL, term,
                               reader_insert_axis(builder, each.weight, 2));
        sum = sum ? tn_build_binary(builder, TN_BINARY_ADD, sum, term) : term;
    }
    tn_tensor shape = *grid;
    shape.dims[spatial + 1] = x->dims[1];
    return tn_build_cast(builder, onnx_channels_first(call, onnx_reshape_like(call, sum, &shape)),
                         call->inputs[0]->dtype);
}

const tn_tensor* onnx_affine_grid(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* theta = call->inputs[0];
    const tn_shape_desc size = onnx_shape_of(call, onnx_sizes_of(call, call->inputs[1]));
    if (!onnx_require(call, size.rank == 4 || size.rank == 5, "the size needs 4 or 5 entries"))
        return NULL;
    const uint32_t spatial = size.rank - 2;
    const bool align_corners = onnx_int(call, "align_corners", 0);
    const tn_tensor* ones = onnx_filled(call, theta->dtype, 1, spatial, size.dims + 2);
    const tn_tensor* columns[MAX_SPATIAL + 1];
    columns[spatial] = reader_along_axis(builder, ones, 0, 2);
    int64_t dims[TN_MAX_RANK] = {size.dims[0]};
    for (uint32_t axis = 0; axis < spatial; axis++) {
        const int64_t count = builder->guard(builder, size.dims[axis + 2]);
        const double step = 2 / (double)(align_corners && count > 1 ? count - 1 : count);
        const tn_tensor* ramp =
            tn_build_cast(builder, onnx_ramp(call, count, axis, spatial), theta->dtype);
        // A lone position is at both aligned corners. ONNX Runtime takes the far one.
        const double first = !align_corners ? step / 2 - 1 : count > 1 ? -1 : 1;
        ramp = affine(builder, ramp, step, first);
        ramp = tn_build_broadcast(builder, ramp, ones->rank, ones->dims);
        columns[spatial - 1 - axis] = reader_along_axis(builder, ramp, 0, 2);
        dims[axis + 1] = count;
    }
    dims[spatial + 1] = spatial;
    const tn_tensor* points = tn_build_concat(builder, spatial + 1, columns, 1);
    const tn_tensor* moved = tn_build_matmul(builder, points, theta, true);
    return tn_build_reshape(builder, moved, size.rank, dims);
}
