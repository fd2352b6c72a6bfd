#include "window.h"

/// Bits of a kind, beside the window's.
enum {
    GROUPED = 1 << 16,
    FIRST_LAYER = 1 << 17,  ///< The one to four channels of a picture.
    DEEP = 1 << 18,         ///< Channels enough for Winograd and for several cache blocks.
    MULTIPLIED = 1 << 19,   ///< Several depthwise outputs for each input.
    OVERPADDED = 1 << 20,   ///< Some windows lie wholly in the padding.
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
static int32_t draw_depth(draft* d, const window* w) {
    const bool pointwise = window_area(w) == 1;
    if (d->kind & DEEP) return pointwise ? draw(d, 130, 300) : PICK(d, 32, 40, 64, 67);
    if (d->edge == LARGE) return pointwise ? draw(d, 49, 70) : draw(d, 17, 20);
    if (d->edge == TIES) return 5;
    return draw_channels(d, pointwise ? 65 : d->kind & (GROUPED | VOLUME) ? 9 : 17);
}

static void finish_dense(draft* d, tn_op op, const window* w) {
    const int32_t groups = d->kind & GROUPED ? draw(d, 2, 4) : 1;
    const int64_t depth = d->kind & FIRST_LAYER ? PICK(d, 3, 3, 1, 4) : draw_depth(d, w);
    const int64_t outputs =
        groups * (d->kind & FIRST_LAYER ? draw_channels(d, 48) : draw_depth(d, w));
    if (groups > 1) draft_note(d, "%d groups", groups);
    const shape dims = spatial_shape(w, draw_spatial_batch(d), w->input, groups * depth);
    const tn_tensor* x = draft_input(d, dims, ACTIVATIONS);
    const tn_tensor* weights =
        draft_weights(d, spatial_shape(w, outputs, w->size, depth), 0, window_area(w) * depth);
    const tn_tensor* bias = draft_bias(d, x, weights, outputs);
    const tn_conv_desc desc = window_conv_desc(w, groups);
    draft_finish_product(d, NODE(op, &desc, x, weights, bias), outputs);
}

static void convolution(draft* d) {
    window w = draw_window(d);
    if (d->kind & LINE) {
        const uint32_t axis = d->test->number % 2;
        w.size[axis] = 1;
        w.before[axis] = w.after[axis] = 0;
        draft_note(d, "then a window of 1 without padding along axis %u", axis);
    }
    if (d->kind & OVERPADDED) {
        w.before[0] += w.size[0];
        w.after[1] += w.size[1] + 1;
        draft_note(d, "then %d more rows before and %d more columns after", w.size[0],
                   w.size[1] + 1);
    }
    finish_dense(d, w.axes == 3 ? TN_OP_CONV3D : TN_OP_CONV2D, &w);
}

/// More terms than a GPU's work-item may loop over.
static void long_convolution(draft* d) {
    const window w = {2, {2, 3}, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {0, 1}};
    const int64_t depth = 7500 + d->test->number;
    const tn_tensor* x = draft_input(d, spatial_shape(&w, 1, w.input, depth), ACTIVATIONS);
    const tn_tensor* weights =
        draft_weights(d, spatial_shape(&w, 3, w.size, depth), 0, window_area(&w) * depth);
    const tn_tensor* bias = draft_bias(d, x, weights, 3);
    const tn_conv_desc desc = window_conv_desc(&w, 1);
    draft_finish_product(d, NODE(TN_OP_CONV2D, &desc, x, weights, bias), 3);
}

static void transposed(draft* d) {
    window w = draw_window(d);
    for (uint32_t axis = 0; axis < w.axes; axis++) {
        // The padding crops the result, of which something must be left.
        const int32_t least = w.before[axis] + w.after[axis] + 1;
        const int32_t reach = (w.size[axis] - 1) * w.dilations[axis];
        w.input[axis] = d->edge == LARGE ? 17 : draw(d, 1, 7);
        while ((w.input[axis] - 1) * w.strides[axis] + reach + 1 < least) w.input[axis]++;
        if (d->kind & EXTENDED) w.after[axis] = -draw(d, 1, 2);
    }
    if (d->kind & EXTENDED) draft_note(d, "then after %d,%d", w.after[0], w.after[1]);
    finish_dense(d, TN_OP_TRANSPOSE_CONV2D, &w);
}

static void depthwise(draft* d) {
    const window w = draw_window(d);
    const int32_t multiplier = d->kind & MULTIPLIED ? PICK(d, 2, 3, 4, 8) : 1;
    int64_t channels = draw_channels(d, multiplier > 1 ? 9 : 65);
    if (d->edge == LARGE || (d->kind & DEEP)) channels = d->kind & DEEP ? draw(d, 257, 300) : 75;
    const int64_t outputs = channels * multiplier;
    const tn_tensor* x =
        draft_input(d, spatial_shape(&w, draw_spatial_batch(d), w.input, channels), ACTIVATIONS);
    const tn_tensor* weights =
        draft_weights(d, spatial_shape(&w, 1, w.size, outputs), 3, window_area(&w));
    const tn_tensor* bias = draft_bias(d, x, weights, outputs);
    const tn_conv_desc desc = window_conv_desc(&w, 1);
    draft_finish_product(d, NODE(TN_OP_DEPTHWISE_CONV2D, &desc, x, weights, bias), outputs);
}

#define CONV(name, kind, types, count, edges) \
    { "convolution2d", name, convolution, kind, types, count, edges }
#define CONV3D(name, kind, count, edges) \
    { "convolution3d", name, convolution, VOLUME | (kind), WEIGHTED, count, edges }
#define DEPTHWISE(name, kind, types, count, edges) \
    { "depthwise_convolution2d", name, depthwise, kind, types, count, edges }
#define TRANSPOSED(name, kind, count, edges) \
    { "transpose_convolution2d", name, transposed, kind, WEIGHTED, count, edges }
#define HOT (F32 | QU8 | QI8C)

const family convolution_families[] = {
    CONV("valid", 0, WEIGHTED | I8 | U8, 8, EMPTY),
    CONV("1x1", 1, WEIGHTED, 14, LARGE | NONFINITE | ROUNDINGS),
    CONV("1x1_stride2", 1 | STRIDED, WEIGHTED, 3, 0),
    CONV("1x1_deep", 1 | DEEP, HOT, 2, 0),
    CONV("3x3", 3 | SAME, WEIGHTED, 12, LARGE | ROUNDINGS | NONFINITE),
    CONV("3x3_deep", 3 | SAME | DEEP, HOT, 2, NONFINITE),
    CONV("3x3_deep_padded", 3 | PADDED | DEEP, F32, 4, NONFINITE),
    CONV("3x3_stride2", 3 | SAME | STRIDED, WEIGHTED, 5, LARGE | NONFINITE),
    CONV("5x5", 5 | SAME, WEIGHTED, 3, NONFINITE),
    CONV("5x5_deep", 5 | SAME | DEEP, F32, 2, NONFINITE),
    CONV("7x7", 7 | SAME, HOT, 2, NONFINITE),
    CONV("9x9", 9 | SAME | FIRST_LAYER, F32, 2, NONFINITE),
    CONV("9x9_padded", 9 | PADDED, F32, 2, NONFINITE),
    CONV("line3", 3 | SAME | LINE | DEEP, F32, 2, NONFINITE),
    CONV("line5", 5 | PADDED | LINE | DEEP, F32, 2, NONFINITE),
    CONV("line7", 7 | SAME | LINE | DEEP, F32, 2, NONFINITE),
    {"convolution2d", "long_sum", long_convolution, 0, F32, 2, 0},
    CONV("first_layer", 3 | SAME | STRIDED | FIRST_LAYER, WEIGHTED, 6, LARGE | NONFINITE),
    CONV("first_layer_7x7", 7 | PADDED | STRIDED | FIRST_LAYER, HOT, 2, 0),
    CONV("padded", PADDED, WEIGHTED | I8 | U8, 10, 0),
    CONV("overpadded", PADDED | OVERPADDED, WEIGHTED, 3, 0),
    CONV("strided", PADDED | STRIDED, WEIGHTED, 8, 0),
    CONV("dilated", PADDED | STRIDED | DILATED, WEIGHTED, 8, NONFINITE),
    CONV("grouped", PADDED | STRIDED | GROUPED, WEIGHTED | I8, 8, NONFINITE),
    CONV("grouped_1x1", 1 | GROUPED, HOT, 3, 0),

    CONV3D("valid", 0, 3, EMPTY | ROUNDINGS),
    CONV3D("padded", PADDED | STRIDED, 5, NONFINITE),
    CONV3D("dilated", PADDED | DILATED, 3, 0),
    CONV3D("grouped", PADDED | GROUPED, 3, 0),

    DEPTHWISE("valid", 0, WEIGHTED | I8 | U8, 6, EMPTY),
    DEPTHWISE("3x3", 3 | SAME, WEIGHTED, 14, LARGE | NONFINITE | ROUNDINGS),
    DEPTHWISE("3x3_deep", 3 | SAME | DEEP, HOT, 2, 0),
    DEPTHWISE("3x3_stride2", 3 | SAME | STRIDED, WEIGHTED, 8, LARGE),
    DEPTHWISE("3x3_dilated", 3 | SAME | DILATED, HOT, 3, 0),
    DEPTHWISE("5x5", 5 | SAME, WEIGHTED, 5, LARGE),
    DEPTHWISE("5x5_stride2", 5 | PADDED | STRIDED, HOT, 3, NONFINITE),
    DEPTHWISE("7x7", 7 | SAME, HOT, 2, 0),
    DEPTHWISE("dilated", PADDED | STRIDED | DILATED, WEIGHTED, 8, NONFINITE),
    DEPTHWISE("multiplied", PADDED | STRIDED | MULTIPLIED, WEIGHTED, 8, NONFINITE),

    TRANSPOSED("plain", 0, 4, EMPTY),
    TRANSPOSED("2x2_stride2", 2 | STRIDED, 5, LARGE | ROUNDINGS),
    TRANSPOSED("3x3_stride2", 3 | PADDED | STRIDED, 5, LARGE | NONFINITE),
    TRANSPOSED("cropped", PADDED | STRIDED, 6, 0),
    TRANSPOSED("extended", STRIDED | EXTENDED, 3, 0),
    TRANSPOSED("dilated", PADDED | STRIDED | DILATED, 4, NONFINITE),
    TRANSPOSED("grouped", PADDED | STRIDED | GROUPED, 4, 0),
    {0},
};
