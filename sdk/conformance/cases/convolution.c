#include "window.h"

/// Bits of a kind, beside the window's.
enum {
    GROUPED = 1 << 16,
    FIRST_LAYER = 1 << 17,  ///< The one to four channels of a picture.
    DEEP = 1 << 18,         ///< Channels enough for Winograd and for several cache blocks.
    MULTIPLIED = 1 << 19,   ///< Several depthwise outputs for each input.
    EXTENDED = 1 << 21,     ///< A transposed convolution's negative padding.
    LINE = 1 << 22,         ///< A window of one row, or in odd cases of one column.
};

static int64_t window_area(const window* w) {
    return (int64_t)w->size[0] * w->size[1] * (w->axes == 3 ? w->size[2] : 1);
}

static int32_t draw_spatial_batch(draft* d) {
    return d->edge == LARGE || (d->kind & DEEP) ? 1 : draw_batch(d);
}

/// Channels in one group.
static int64_t choose_depth(draft* d, const char* name, const window* w) {
    const bool pointwise = window_area(w) == 1;
    if (bulk_elements(d)) return BULK_CHANNELS;
    if (d->kind & DEEP) {
        const int32_t usual = pointwise ? draw_named(d, name, 130, 300)
                                        : AMONG(draw_named(d, name, 0, 3), 32, 40, 64, 67);
        return d->series == VALUES ? 32 : usual;
    }
    if (d->edge == LARGE)
        return pointwise ? draw_named(d, name, 49, 70) : draw_named(d, name, 17, 20);
    if (d->edge == TIES) return 5;
    if (d->kind & NEAR_PLAIN) return AMONG(draw_named(d, name, 0, 4), 3, 8, 8, 8, 16);
    const bool narrow = d->kind & (GROUPED | VOLUME | PATCHES) || d->sums != SUMS_RANDOM;
    const int64_t most = WINDOW_SIZE(d->kind) == 1 ? 1 << 14 : d->kind & PATCHES ? 1 << 6 : 1 << 11;
    return choose_channels(d, name, narrow ? 9 : pointwise ? 65 : 17, most);
}

static int32_t choose_groups(draft* d) {
    if (d->kind & NEAR_PLAIN) return departure_of(d) == OWN_ATTRIBUTE ? 2 : 1;
    if (!(d->kind & GROUPED)) return 1;
    const int32_t usual =
        d->kind & FREE ? CHOOSE(d, "groups", 1, 1, 2, 3) : CHOOSE(d, "groups", 2, 3, 4);
    const int32_t groups = widen(d, "many groups", usual, 1 << 8);
    return groups;
}

static void finish_convolution(draft* d, tn_op op, const window* w, int32_t groups, shape dims,
                               int64_t outputs, interval range) {
    const bool depthwise = op == TN_OP_DEPTHWISE_CONV2D;
    const int64_t depth = depthwise ? 1 : dims.dims[dims.rank - 1] / groups;
    const int32_t last = (int32_t)dims.rank - 1;
    const weight_axes axes = {depthwise ? last : 0, depthwise ? -1 : last, true};
    const shape weight_dims = depthwise ? spatial_shape(w, 1, w->size, outputs)
                                        : spatial_shape(w, outputs, w->size, depth);
    tn_tensor* x = draft_input(d, dims, range);
    tn_tensor* weights = draft_weights(d, weight_dims, axes.channel, window_area(w) * depth);
    draft_style_sums(d, x, weights, axes, window_area(w) * depth);
    const tn_tensor* bias = draft_bias(d, x, weights, outputs);
    const tn_conv_desc desc = window_conv_desc(w, groups);
    draft_finish_product(d, NODE(op, &desc, x, weights, bias), outputs);
}

static void finish_dense(draft* d, tn_op op, const window* w) {
    const interval range = choose_product_range(d);
    const int32_t groups = choose_groups(d);
    const bool is_first = d->kind & FIRST_LAYER;
    const int64_t depth =
        is_first ? CHOOSE(d, "colours", 3, 3, 1, 4) : choose_depth(d, "inputs", w);
    const int64_t outputs = is_first && !bulk_elements(d)
                                ? choose_channels(d, "outputs", 48, 1 << 10)
                                : choose_depth(d, "outputs", w);
    // A long sum is dear, so it gets one picture.
    const int64_t styled = is_first ? depth : product_depth(d, depth, window_area(w) * groups);
    const int32_t batch = draw_spatial_batch(d);
    const shape dims = spatial_shape(w, styled == depth ? batch : 1, w->input, groups * styled);
    finish_convolution(d, op, w, groups, dims, groups * outputs, range);
}

static void convolution(draft* d) {
    window w = draw_window(d);
    if (d->kind & LINE) {
        const uint32_t axis = in_turn(d, "line", 2);
        w.size[axis] = 1;
        w.before[axis] = w.after[axis] = 0;
    }
    finish_dense(d, w.axes == 3 ? TN_OP_CONV3D : TN_OP_CONV2D, &w);
}

/// More terms than a GPU's work-item may loop over.
static void long_convolution(draft* d) {
    const window w = {.axes = 2,
                      .input = {2, 3},
                      .size = {3, 3},
                      .strides = {1, 1},
                      .dilations = {1, 1},
                      .before = {1, 1},
                      .after = {0, 1}};
    const shape dims = spatial_shape(&w, 1, w.input, 7500 + d->test->number);
    finish_convolution(d, TN_OP_CONV2D, &w, 1, dims, 3, ACTIVATIONS);
}

typedef struct layer_sizes {
    int32_t batch, side, inputs, outputs, size, stride, dilation;
} layer_sizes;

/// Layers that are large along all axes at once, as those of image classifiers and detectors are.
static void network_layer(draft* d) {
    static const layer_sizes dense[] = {
        {1, 14, 256, 96, 3, 1, 1}, {2, 7, 1280, 320, 1, 1, 1}, {1, 224, 3, 32, 3, 2, 1},
        {1, 56, 32, 48, 3, 1, 1},  {1, 7, 512, 520, 3, 2, 1},  {1, 33, 72, 80, 3, 1, 12},
        {1, 56, 96, 144, 1, 1, 1}, {9, 27, 16, 24, 5, 2, 1},
    };
    static const layer_sizes depthwise[] = {
        {1, 112, 32, 32, 3, 1, 1},   {1, 57, 144, 144, 3, 2, 1}, {2, 14, 672, 672, 5, 1, 1},
        {1, 7, 1536, 1536, 7, 1, 1}, {1, 33, 96, 96, 3, 1, 6},   {1, 20, 24, 24, 31, 1, 1},
    };
    const tn_op op = d->kind;
    const uint32_t number = d->test->number;
    const layer_sizes layer = op == TN_OP_DEPTHWISE_CONV2D ? depthwise[number % TN_COUNT(depthwise)]
                                                           : dense[number % TN_COUNT(dense)];
    window w = {.axes = 2};
    for (uint32_t axis = 0; axis < w.axes; axis++) {
        w.input[axis] = layer.side;
        w.size[axis] = layer.size;
        w.strides[axis] = layer.stride;
        w.dilations[axis] = layer.dilation;
        w.before[axis] = w.after[axis] = layer.size / 2 * layer.dilation;
    }
    const shape dims = spatial_shape(&w, layer.batch, w.input, layer.inputs);
    finish_convolution(d, op, &w, 1, dims, layer.outputs, ACTIVATIONS);
}

static void transposed(draft* d) {
    window w = draw_window(d);
    const bool extended = d->kind & FREE ? maybe(d, "extended", 2) : d->kind & EXTENDED;
    for (uint32_t axis = 0; axis < w.axes; axis++) {
        // The padding crops the result, of which something must be left.
        const int32_t least = w.before[axis] + w.after[axis] + 1;
        const int32_t reach = (w.size[axis] - 1) * w.dilations[axis];
        w.input[axis] = (w.spare[axis] + w.strides[axis] - 1) / w.strides[axis];
        if (d->edge == LARGE && !bulk_elements(d)) w.input[axis] = 17;
        while ((w.input[axis] - 1) * w.strides[axis] + reach + 1 < least) w.input[axis]++;
        if (extended) w.after[axis] = -draw(d, 1, 2);
    }
    finish_dense(d, TN_OP_TRANSPOSE_CONV2D, &w);
}

static int32_t choose_multiplier(draft* d) {
    if (d->kind & NEAR_PLAIN) return departure_of(d) == OWN_ATTRIBUTE ? 2 : 1;
    if (!(d->kind & MULTIPLIED)) return 1;
    const int32_t usual =
        d->kind & FREE ? CHOOSE(d, "multiplier", 1, 1, 2, 3) : CHOOSE(d, "multiplier", 2, 3, 4, 8);
    return widen(d, "large multiplier", usual, 1 << 6);
}

static void depthwise(draft* d) {
    const window w = draw_window(d);
    const interval range = choose_product_range(d);
    const int32_t multiplier = choose_multiplier(d);
    int64_t channels = choose_channels(d, "channels", multiplier > 1 ? 9 : 65, 1 << 12);
    if (d->edge == LARGE) channels = bulk_elements(d) ? BULK_CHANNELS : 75;
    if (d->kind & NEAR_PLAIN) channels = PICK(d, 5, 8, 16, 16, 32);
    if (d->kind & DEEP) channels = draw(d, 257, 300);
    const shape dims = spatial_shape(&w, draw_spatial_batch(d), w.input, channels);
    finish_convolution(d, TN_OP_DEPTHWISE_CONV2D, &w, 1, dims, channels * multiplier, range);
}

#define CONV(name, kind, types, count, edges) \
    { "convolution2d", name, convolution, kind, types, count, edges }
#define CONV3D(name, kind, count, edges) \
    { "convolution3d", name, convolution, VOLUME | (kind), WEIGHTED, count, edges }
#define DEPTHWISE(name, kind, types, count, edges) \
    { "depthwise_convolution2d", name, depthwise, kind, types, count, edges }
#define TRANSPOSED(name, kind, count, edges) \
    { "transpose_convolution2d", name, transposed, kind, WEIGHTED, count, edges }
#define ANY(layer, name, build, kind, types) \
    { layer, name, build, ANY_WINDOW | (kind), types, 0, CROSSED }
#define HOT (F32 | QU8 | QI8C)

const family convolution_families[] = {
    CONV("valid", 0, WEIGHTED | I8 | U8, 8, EMPTY),
    CONV("1x1", 1, WEIGHTED, 14, LARGE | NONFINITE | ROUNDINGS | CROSSED),
    CONV("1x1_stride2", 1 | STRIDED, WEIGHTED, 3, ELEMENTS_16M | BYTES_2G),
    CONV("1x1_deep", 1 | DEEP, HOT, 2, NO_SERIES),
    CONV("3x3", 3 | SAME, WEIGHTED, 12, LARGE | ROUNDINGS | NONFINITE | CROSSED),
    CONV("3x3_deep", 3 | SAME | DEEP, HOT, 2, NONFINITE),
    CONV("3x3_deep_padded", 3 | PADDED | DEEP, F32, 4, NONFINITE),
    CONV("3x3_stride2", 3 | SAME | STRIDED, WEIGHTED, 5, LARGE | NONFINITE),
    CONV("5x5", 5 | SAME, WEIGHTED, 3, NONFINITE),
    CONV("5x5_deep", 5 | SAME | DEEP, F32, 2, NONFINITE | NO_SERIES),
    CONV("7x7", 7 | SAME, HOT, 2, NONFINITE),
    CONV("9x9", 9 | SAME | FIRST_LAYER, F32, 2, NONFINITE),
    CONV("9x9_padded", 9 | PADDED, F32, 2, NONFINITE),
    CONV("line3", 3 | SAME | LINE | DEEP, F32, 2, NONFINITE),
    CONV("line5", 5 | PADDED | LINE | DEEP, F32, 2, NONFINITE),
    CONV("line7", 7 | SAME | LINE | DEEP, F32, 2, NONFINITE),
    {"convolution2d", "long_sum", long_convolution, 0, F32, 2, NO_SERIES},
    {"convolution2d", "network", network_layer, TN_OP_CONV2D, HOT, 8, NO_SERIES, LEVEL_STANDARD},
    CONV("first_layer", 3 | SAME | STRIDED | FIRST_LAYER, WEIGHTED, 6, LARGE | NONFINITE),
    CONV("first_layer_7x7", 7 | PADDED | STRIDED | FIRST_LAYER, HOT, 2, 0),
    CONV("padded", PADDED, WEIGHTED | I8 | U8, 10, 0),
    CONV("overpadded", PADDED | OVERPADDED, WEIGHTED, 3, 0),
    CONV("strided", PADDED | STRIDED, WEIGHTED, 8, 0),
    CONV("dilated", PADDED | STRIDED | DILATED, WEIGHTED, 8, NONFINITE),
    CONV("grouped", PADDED | STRIDED | GROUPED, WEIGHTED | I8, 8, NONFINITE),
    CONV("grouped_1x1", 1 | GROUPED, HOT, 3, 0),
    CONV("patches", PATCHES | FIRST_LAYER, HOT, 0, 0),
    CONV("waveform", ANY_WINDOW | WAVEFORM, HOT, 0, 0),
    ANY("convolution2d", "any", convolution, GROUPED | OVERPADDED, WEIGHTED | I8 | U8),
    CONV("any_1x1", 1 | ANY_WINDOW | GROUPED | OVERPADDED, HOT | QI8, 0, 0),
    CONV("any_3x3", 3 | ANY_WINDOW | GROUPED | OVERPADDED, HOT | QI8, 0, 0),

    CONV3D("valid", 0, 3, EMPTY | ROUNDINGS),
    CONV3D("padded", PADDED | STRIDED, 5, NONFINITE),
    CONV3D("dilated", PADDED | DILATED, 3, 0),
    CONV3D("grouped", PADDED | GROUPED, 3, 0),
    CONV3D("any", ANY_WINDOW | GROUPED, 0, 0),

    DEPTHWISE("valid", 0, WEIGHTED | I8 | U8, 6, EMPTY),
    DEPTHWISE("3x3", 3 | SAME, WEIGHTED, 14, LARGE | NONFINITE | ROUNDINGS | CROSSED),
    DEPTHWISE("3x3_deep", 3 | SAME | DEEP, HOT, 2, NO_SERIES),
    DEPTHWISE("3x3_stride2", 3 | SAME | STRIDED, WEIGHTED, 8, LARGE),
    DEPTHWISE("3x3_dilated", 3 | SAME | DILATED, HOT, 3, 0),
    DEPTHWISE("5x5", 5 | SAME, WEIGHTED, 5, LARGE),
    DEPTHWISE("5x5_stride2", 5 | PADDED | STRIDED, HOT, 3, NONFINITE),
    DEPTHWISE("7x7", 7 | SAME, HOT, 2, 0),
    DEPTHWISE("dilated", PADDED | STRIDED | DILATED, WEIGHTED, 8, NONFINITE),
    DEPTHWISE("multiplied", PADDED | STRIDED | MULTIPLIED, WEIGHTED, 8, NONFINITE),
    DEPTHWISE("waveform", ANY_WINDOW | WAVEFORM, HOT, 0, 0),
    ANY("depthwise_convolution2d", "any", depthwise, MULTIPLIED | OVERPADDED, WEIGHTED),
    DEPTHWISE("any_3x3", 3 | ANY_WINDOW | MULTIPLIED, HOT | QI8, 0, 0),
    {"depthwise_convolution2d", "network", network_layer, TN_OP_DEPTHWISE_CONV2D, HOT, 6, NO_SERIES,
     LEVEL_STANDARD},

    TRANSPOSED("plain", 0, 4, EMPTY),
    TRANSPOSED("2x2_stride2", 2 | STRIDED, 5, LARGE | ROUNDINGS),
    TRANSPOSED("3x3_stride2", 3 | PADDED | STRIDED, 5, LARGE | NONFINITE),
    TRANSPOSED("cropped", PADDED | STRIDED, 6, 0),
    TRANSPOSED("extended", STRIDED | EXTENDED, 3, 0),
    TRANSPOSED("dilated", PADDED | STRIDED | DILATED, 4, NONFINITE),
    TRANSPOSED("grouped", PADDED | STRIDED | GROUPED, 4, 0),
    ANY("transpose_convolution2d", "any", transposed, GROUPED, WEIGHTED),

    NEAR_PLAIN_FAMILY("convolution2d", "near_plain", convolution, 0, HOT | F16 | QI8 | QI16),
    NEAR_PLAIN_FAMILY("depthwise_convolution2d", "near_plain", depthwise, 0, HOT | F16 | QI8),
    NEAR_PLAIN_FAMILY("transpose_convolution2d", "near_plain", transposed, 0, HOT),
    {0},
};
