#include "window.h"

/// A long attribute is so along the first axis or the last; or, less long, along all.
static int32_t widen_along(draft* d, const window* w, uint32_t axis, const char* name,
                           int32_t usual, int32_t most) {
    enum { FIRST, LAST, ALL, PLACES };
    if (d->series != SIZES) return usual;
    const uint32_t place = d->kind & WAVEFORM ? LAST : choose(d, "long along", PLACES);
    const int32_t wide = widen(d, name, 0, most);
    const int32_t limit = w->axes == 3 ? 9 : 37;
    if (wide && place == ALL) return wide < limit ? wide : limit;
    return wide && axis == (place == FIRST ? 0 : w->axes - 1) ? wide : usual;
}

static void choose_taps(draft* d, window* w, uint32_t axis) {
    const bool volume = d->kind & VOLUME;
    const bool fixed = WINDOW_SIZE(d->kind) && !(d->kind & FREE);
    if (d->kind & PATCHES) {
        w->size[axis] = w->strides[axis] = CHOOSE(d, "patch", 4, 14, 16, 32);
        return;
    }
    w->size[axis] = WINDOW_SIZE(d->kind);
    if (!w->size[axis]) {
        const int32_t usual = 1 + (int32_t)choose(d, along(d, "window", axis), volume ? 3 : 4);
        w->size[axis] = widen_along(d, w, axis, "window", usual, 1 << 7);
    }
    if (fixed) {
        w->strides[axis] = d->kind & STRIDED ? 2 : 1;
        w->dilations[axis] = d->kind & DILATED ? 2 : 1;
        return;
    }
    if (d->kind & STRIDED) {
        const int32_t usual = CHOOSE(d, along(d, "stride", axis), 1, 2, 3);
        w->strides[axis] = widen_along(d, w, axis, "stride", usual, 1 << 6);
    }
    if (d->kind & DILATED) {
        const int32_t usual = 1 + (int32_t)choose(d, along(d, "dilation", axis), volume ? 2 : 3);
        w->dilations[axis] = widen_along(d, w, axis, "dilation", usual, 1 << 8);
    }
}

/// The side of a square or cube that holds a case in bulk; 0 for any other case.
static int32_t bulk_side(draft* d, uint32_t axes) {
    const int64_t pixels = bulk_elements(d) / (BULK_CHANNELS - 1);
    int64_t side = 0;
    while (side * side * (axes == 3 ? side : 1) < pixels) side++;
    return (int32_t)side;
}

static int32_t choose_spare(draft* d, const window* w, uint32_t axis) {
    const bool volume = d->kind & VOLUME;
    const int32_t stride = w->strides[axis];
    const int32_t side = bulk_side(d, w->axes);
    if (side) return side + (int32_t)axis;
    if (d->kind & PATCHES) return stride * draw(d, 0, 2) + draw_named(d, "rest", 1, 3);
    if (d->edge == LARGE) return volume ? draw(d, 7, 9) : draw(d, 21, 27) * stride;
    if (d->edge & (NONFINITE | ROUNDINGS)) return volume ? 4 : 7;
    // The last axis is the longest, so that rows cross the kernels' tiles.
    const int32_t usual = volume ? 4 : d->series == VALUES ? 5 : axis ? 13 : 6;
    const int64_t most = d->kind & WAVEFORM ? 1 << 16 : volume ? 1 << 8 : 1 << 11;
    const int32_t spare = (int32_t)choose_size(d, along(d, "input", axis), 1, usual, most);
    // There are still several windows.
    return stride > 3 ? stride * (spare > 2 ? 2 : 1) + draw(d, 1, stride) : spare;
}

static void draw_window_axis(draft* d, window* w, uint32_t axis) {
    choose_taps(d, w, axis);
    const int32_t reach = (w->size[axis] - 1) * w->dilations[axis];
    const int32_t stride = w->strides[axis];
    const int32_t spare = w->spare[axis] = choose_spare(d, w, axis);
    if (d->kind & SAME) {
        const int32_t last_start = (spare - 1) / stride * stride;
        const int32_t total = last_start + reach + 1 > spare ? last_start + reach + 1 - spare : 0;
        w->before[axis] = total / 2;
        w->after[axis] = total - total / 2;
        w->input[axis] = spare;
        return;
    }
    if (d->kind & PADDED) {
        w->before[axis] = choose_between(d, along(d, "before", axis), 0, reach);
        w->after[axis] = choose_between(d, along(d, "after", axis), 0, reach);
    }
    const int32_t uncovered = reach - w->before[axis] - w->after[axis];
    w->input[axis] = (uncovered > 0 ? uncovered : 0) + spare;
    if (!(d->kind & OVERPADDED)) return;
    const bool beyond = !(d->kind & FREE) || maybe(d, "overpadded", 2);
    const int32_t usual = beyond ? w->size[axis] + (int32_t)axis : 0;
    (axis ? w->after : w->before)[axis] += widen_along(d, w, axis, "padding", usual, 1 << 7);
}

typedef struct plain_form {
    int32_t size;  ///< 0: that of the input.
    int32_t stride, before, after;
} plain_form;

static const plain_form plain_forms[PLAIN_FORMS] = {
    {1, 1, 0, 0}, {1, 2, 0, 0}, {3, 1, 1, 1}, {3, 1, 0, 0}, {3, 2, 1, 1},
    {3, 2, 0, 1}, {2, 2, 0, 0}, {5, 1, 2, 2}, {4, 2, 1, 1}, {0, 1, 0, 0},
};

static void depart(window* w, uint32_t axis, departure kind) {
    switch (kind) {
        case WIDER_WINDOW: w->size[axis]++; break;
        case OTHER_STRIDE: w->strides[axis] = 3 - w->strides[axis]; break;
        case OTHER_DILATION: w->dilations[axis] = 2; break;
        case OTHER_BEFORE: w->before[axis] = !w->before[axis]; break;
        case OTHER_AFTER: w->after[axis] = w->after[axis] ? 0 : w->strides[axis]; break;
        case MORE_PADDING: w->before[axis]++, w->after[axis]++; break;
        case ODD_INPUT: w->input[axis]++; break;
        case LEAST_INPUT: w->input[axis] = 1; break;
        default: break;
    }
    const int32_t least =
        (w->size[axis] - 1) * w->dilations[axis] + 1 - w->before[axis] - w->after[axis];
    if (w->input[axis] < least) w->input[axis] = least;
}

departure departure_of(const draft* d) {
    return (departure)(d->test->number / 3 % DEPARTURES);
}

static window draw_near_plain_window(draft* d) {
    const plain_form form = plain_forms[d->test->number / 3 / DEPARTURES];
    window w = {.axes = 2, .strides = {1, 1, 1}, .dilations = {1, 1, 1}};
    const bool square = one_in(d, 2);
    for (uint32_t axis = 0; axis < w.axes; axis++) {
        w.input[axis] =
            axis && square ? w.input[0] : 2 * draw(d, 2, form.size ? 3 + axis : 2 + axis);
        w.size[axis] = form.size ? form.size : w.input[axis];
        w.strides[axis] = form.stride;
        w.before[axis] = form.before;
        w.after[axis] = form.after;
    }
    for (uint32_t axis = 0; axis < w.axes; axis++) {
        if (d->test->number % 3 != 1 - axis) depart(&w, axis, departure_of(d));
        w.spare[axis] = w.input[axis];
    }
    // Fast paths are mostly for weights that can be packed.
    d->constant_weights = true;
    return w;
}

window draw_window(draft* d) {
    if (d->kind & NEAR_PLAIN) return draw_near_plain_window(d);
    window w = {.axes = d->kind & VOLUME ? 3 : 2, .strides = {1, 1, 1}, .dilations = {1, 1, 1}};
    w.input[0] = w.spare[0] = w.size[0] = 1;
    for (uint32_t axis = d->kind & WAVEFORM ? 1 : 0; axis < w.axes; axis++) {
        draw_window_axis(d, &w, axis);
    }
    return w;
}

shape spatial_shape(const window* w, int64_t first, const int32_t* spatial, int64_t last) {
    return w->axes == 3 ? SHAPE(first, spatial[0], spatial[1], spatial[2], last)
                        : SHAPE(first, spatial[0], spatial[1], last);
}

tn_conv_desc window_conv_desc(const window* w, int32_t groups) {
    tn_conv_desc desc = {.struct_size = sizeof desc, .groups = groups};
    memcpy(desc.strides, w->strides, sizeof desc.strides);
    memcpy(desc.dilations, w->dilations, sizeof desc.dilations);
    memcpy(desc.pad_before, w->before, sizeof desc.pad_before);
    memcpy(desc.pad_after, w->after, sizeof desc.pad_after);
    return desc;
}
