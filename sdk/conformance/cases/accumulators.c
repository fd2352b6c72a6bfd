/// Sums that overflow an accumulator which is too narrow. A kernel may use one only up to some
/// length, so the lengths are the powers of two and the numbers just under them.
#include <math.h>
#include <tenon/kit/elements.h>

#include "draft.h"

/// From one case to the next, the rounding changes, then the length, the zero point and the power.
enum { LOWEST_ZERO, HIGHEST_ZERO, MIDDLE_ZERO, ZERO_PLACES, CASES_PER_POWER = 4 * ZERO_PLACES };
/// In f16, it is the size of the terms, then the length and the power.
enum { HALF_CASES_PER_POWER = 4 };

/// The terms of one sum, as a window.
typedef struct extent {
    int32_t height, width, terms;
} extent;

static extent extent_of(const draft* d) {
    const uint32_t number = d->test->number;
    const uint32_t power =
        1 + number / (d->dtype == TN_F16 ? HALF_CASES_PER_POWER : CASES_PER_POWER);
    const int32_t under = (int32_t)(number / 2 % 2);
    const int32_t terms = (1 << power) - under;
    int32_t height = 1 << power / 2;
    while (terms % height) height--;
    return (extent){height, terms / height, terms};
}

/// How many sums lie side by side: enough for a vector kernel, unless they are long.
static int64_t draw_lanes(draft* d, extent size) {
    return size.terms <= 512 ? PICK(d, 8, 16, 19, 35) : size.terms <= 4096 ? 4 : 2;
}

/// Each index along `axis` gets one end of the type, and the ends change after `run` of them. Every
/// third lies a little inside its end.
static void fill_with_ends(draft* d, tn_tensor* x, uint32_t axis, int64_t run) {
    const tn_range codes = tn_dtype_range(x->dtype);
    const int64_t inner = tn_dims_product(x, axis + 1, x->rank);
    for (int64_t i = 0, count = tn_tensor_count(x); i < count; i++) {
        const int64_t lane = i / inner % x->dims[axis];
        const int64_t slack = lane % 3 == 2 ? draw(d, 0, 3) : 0;
        tn_set_integer(x->dtype, (void*)x->data, (size_t)i,
                       lane / run % 2 ? codes.min + slack : codes.max - slack);
    }
}

static int32_t zero_point_of(const draft* d) {
    const tn_range codes = tn_dtype_range(d->dtype);
    // Formats keep 16-bit tensors symmetric.
    const uint32_t place = d->dtype == TN_I16 ? MIDDLE_ZERO : d->test->number / 4 % ZERO_PLACES;
    return AMONG(place, codes.min, codes.max, (codes.min + codes.max + 1) / 2);
}

/// An input whose terms have one sign for each index along `axis`. It sets the draft's `magnitude`
/// to about their size.
static const tn_tensor* full_input(draft* d, shape dims, uint32_t axis) {
    if (d->dtype == TN_F16) {
        // A backend that may compute in f16 may also sum in it.
        d->magnitude = d->f16_values ? 1 : d->test->number % 2 ? 0x1p14 : 0x1p6;
        const interval range = one_in(d, 2) ? (interval){2, 3} : (interval){-3, -2};
        return draft_input(d, dims, scaled(range, d->magnitude));
    }
    const tn_range codes = tn_dtype_range(d->dtype);
    const double scale = draw_real(d, (interval){1, 2}) / (double)(codes.max - codes.min);
    const tn_tensor* type = d->quantized ? draft_quantized(d, d->dtype, scale, zero_point_of(d))
                                         : draft_plain(d, d->dtype);
    tn_tensor* x = draft_tensor(d, type, dims);
    fill_with_ends(d, x, axis, 1);
    return draft_feed(d, x);
}

/// Bits of a kind, beside that of the pool or reduction.
enum { SLIDING = 1 << 8, VOLUME = 1 << 9, SPATIAL = 1 << 10 };

static void pool(draft* d) {
    const extent size = extent_of(d);
    const int64_t channels = draw_lanes(d, size);
    const bool volume = d->kind & VOLUME;
    const tn_pool_desc* desc =
        TN_DESC(tn_pool_desc, .kind = d->kind & 0xFF, .window = {size.height, size.width, 1},
                .strides = {1, 1, 1}, .dilations = {1, 1, 1});
    const int64_t width = size.width + (d->kind & SLIDING ? 1 : 0);
    const shape dims =
        volume ? SHAPE(1, size.height, width, 1, channels) : SHAPE(1, size.height, width, channels);
    const tn_tensor* x = full_input(d, dims, dims.rank - 1);
    draft_finish(d, NODE(volume ? TN_OP_POOL3D : TN_OP_POOL2D, desc, x), NULL);
}

static void reduce(draft* d) {
    const extent size = extent_of(d);
    const int64_t lanes = draw_lanes(d, size);
    const bool spatial = d->kind & SPATIAL;
    const tn_tensor* x = spatial ? full_input(d, SHAPE(1, size.height, size.width, lanes), 3)
                                 : full_input(d, SHAPE(lanes, size.terms), 0);
    const tn_reduce_desc* desc = TN_DESC(tn_reduce_desc, .kind = d->kind & 0xFF,
                                         .axes = spatial ? 6 : 2, .keep_dims = one_in(d, 2));
    const double reach = desc->kind == TN_REDUCE_SUM ? 2.5 * size.terms : 2.5;
    const bool keeps_type = desc->kind == TN_REDUCE_MEAN && one_in(d, 2);
    draft_finish(d, NODE(TN_OP_REDUCE, desc, x),
                 keeps_type ? NULL : draft_result(d, within(reach)));
}

static void cumsum(draft* d) {
    const extent size = extent_of(d);
    const tn_tensor* x = full_input(d, SHAPE(3, size.terms), 0);
    draft_finish(d, NODE(TN_OP_CUMSUM, TN_DESC(tn_cumsum_desc, .axis = 1), x),
                 draft_result(d, within(2.5 * size.terms)));
}

/// The kind is the op. Each end of x meets each end of the weights.
static void finish_product(draft* d, const void* desc, const tn_tensor* x, shape dims,
                           int32_t channel_axis) {
    const int32_t terms = extent_of(d).terms;
    tn_tensor* weights = draft_weights(d, dims, channel_axis, terms);
    fill_with_ends(d, weights, (uint32_t)channel_axis, 2);
    // x reaches 2, and a weight the root of 3 / terms.
    const tn_tensor* y = draft_result(d, within(4.5 * sqrt(terms)));
    const tn_tensor* inputs[] = {x, weights, NULL};
    draft_finish(d, tn_node_of(d->kind, desc, d->kind == TN_OP_MATMUL ? 2 : 3, inputs), y);
}

static int64_t draw_outputs(draft* d, extent size) {
    return size.terms <= 512 ? PICK(d, 8, 16, 19) : 4;
}

static void matrix_product(draft* d) {
    const extent size = extent_of(d);
    const int64_t columns = draw_outputs(d, size);
    const tn_tensor* x =
        full_input(d, SHAPE(size.terms <= 512 ? PICK(d, 1, 2, 5) : 2, size.terms), 0);
    if (d->kind == TN_OP_FULLY_CONNECTED) {
        finish_product(d, NULL, x, SHAPE(columns, size.terms), 0);
    } else {
        finish_product(d, TN_DESC(tn_matmul_desc, .transpose_b = 0), x, SHAPE(size.terms, columns),
                       1);
    }
}

static void integer_product(draft* d) {
    const extent size = extent_of(d);
    const int64_t columns = draw_outputs(d, size);
    const tn_tensor* a = full_input(d, SHAPE(PICK(d, 1, 2, 5), size.terms), 0);
    const tn_tensor* type = draft_covering(d, d->test->number % 2 ? TN_U8 : TN_I8, within(1));
    tn_tensor* b = draft_parameter(d, draft_tensor(d, type, SHAPE(size.terms, columns)));
    fill_with_ends(d, b, 1, 2);
    const int32_t code = zero_point_of(d);
    const tn_tensor* zero = draft_feed(d, draft_integers(d, a, SCALAR_SHAPE, code, code));
    draft_finish(d, NODE(TN_OP_MATMUL_INTEGER, NULL, a, b, zero), draft_plain(d, TN_I32));
}

static void convolution(draft* d) {
    const extent size = extent_of(d);
    const tn_conv_desc* desc =
        TN_DESC(tn_conv_desc, .groups = 1, .strides = {1, 1, 1}, .dilations = {1, 1, 1});
    const int64_t outputs = draw_outputs(d, size);
    if (d->kind == TN_OP_DEPTHWISE_CONV2D) {
        const tn_tensor* x = full_input(d, SHAPE(1, size.height, size.width + 1, outputs), 3);
        finish_product(d, desc, x, SHAPE(1, size.height, size.width, outputs), 3);
        return;
    }
    const int32_t taps = one_in(d, 2) ? size.height : 1;
    const tn_tensor* x = full_input(d, SHAPE(1, taps, 3, size.terms / taps), 2);
    finish_product(d, desc, x, SHAPE(outputs, taps, 1, size.terms / taps), 0);
}

/// The lengths go up to 2^`power`.
#define FULL(layer, name, build, kind, types, power)                                               \
    {                                                                                              \
        layer, name "full_sums", build, kind, types, (power)*CASES_PER_POWER, NO_SERIES | IN_FULL, \
            LEVEL_STANDARD                                                                         \
    }
#define HALF(layer, name, build, kind)                                                            \
    {                                                                                             \
        layer, name "overflow", build, kind, F16, 11 * HALF_CASES_PER_POWER, NO_SERIES | IN_FULL, \
            LEVEL_STANDARD                                                                        \
    }
#define AVERAGED(layer, name, build, kind, power) \
    FULL(layer, name, build, kind, QUANTIZED, power), HALF(layer, name, build, kind)

const family accumulator_families[] = {
    AVERAGED("pooling2d", "average_global_", pool, TN_POOL_AVERAGE, 16),
    AVERAGED("pooling2d", "average_", pool, TN_POOL_AVERAGE | SLIDING, 10),
    AVERAGED("pooling2d", "l2_", pool, TN_POOL_L2 | SLIDING, 10),
    AVERAGED("pooling3d", "average_", pool, TN_POOL_AVERAGE | VOLUME, 10),
    AVERAGED("mean", "last_axis_", reduce, TN_REDUCE_MEAN, 16),
    AVERAGED("mean", "spatial_", reduce, TN_REDUCE_MEAN | SPATIAL, 12),
    FULL("reduce", "last_axis_", reduce, TN_REDUCE_SUM, QUANTIZED, 12),
    FULL("reduce", "spatial_", reduce, TN_REDUCE_SUM | SPATIAL, QUANTIZED, 10),
    FULL("cumsum", "", cumsum, 0, QUANTIZED, 10),
    FULL("fully_connected", "", matrix_product, TN_OP_FULLY_CONNECTED, QUANTIZED | QI8C, 13),
    FULL("batch_mat_mul", "", matrix_product, TN_OP_MATMUL, QUANTIZED, 11),
    FULL("matmul_integer", "", integer_product, 0, U8 | I8, 11),
    FULL("convolution2d", "", convolution, TN_OP_CONV2D, QUANTIZED | QI8C, 11),
    FULL("depthwise_convolution2d", "", convolution, TN_OP_DEPTHWISE_CONV2D, QUANTIZED | QI8C, 10),
    {0},
};
