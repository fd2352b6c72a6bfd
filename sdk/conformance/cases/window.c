#include "window.h"

static void draw_window_axis(draft* d, window* w, uint32_t axis) {
    const bool volume = d->kind & VOLUME;
    const bool square = WINDOW_SIZE(d->kind) != 0;
    w->size[axis] = square ? WINDOW_SIZE(d->kind) : draw(d, 1, volume ? 3 : 4);
    if (d->kind & STRIDED) w->strides[axis] = square ? 2 : draw(d, 1, 3);
    if (d->kind & DILATED) w->dilations[axis] = square ? 2 : draw(d, 1, volume ? 2 : 3);
    const int32_t reach = (w->size[axis] - 1) * w->dilations[axis];
    const int32_t stride = w->strides[axis];

    // The last axis is the longest, so that rows cross the kernels' tiles.
    int32_t extra = draw(d, 1, volume ? 4 : axis ? 13 : 6);
    if (d->edge == LARGE) extra = volume ? draw(d, 7, 9) : draw(d, 21, 27) * stride;
    if (d->edge & (NONFINITE | ROUNDINGS)) extra = volume ? 4 : 7;
    if (d->kind & SAME) {
        const int32_t last_start = (extra - 1) / stride * stride;
        const int32_t total = last_start + reach + 1 > extra ? last_start + reach + 1 - extra : 0;
        w->before[axis] = total / 2;
        w->after[axis] = total - total / 2;
        w->input[axis] = extra;
        return;
    }
    if (d->kind & PADDED) {
        w->before[axis] = draw(d, 0, reach);
        w->after[axis] = draw(d, 0, reach);
    }
    const int32_t uncovered = reach - w->before[axis] - w->after[axis];
    w->input[axis] = (uncovered > 0 ? uncovered : 0) + extra;
}

static void note_axes(draft* d, const char* name, const int32_t* values, uint32_t count) {
    if (count == 2) draft_note(d, "%s %d,%d", name, values[0], values[1]);
    if (count == 3) draft_note(d, "%s %d,%d,%d", name, values[0], values[1], values[2]);
}

window draw_window(draft* d) {
    window w = {.axes = d->kind & VOLUME ? 3 : 2, .strides = {1, 1, 1}, .dilations = {1, 1, 1}};
    for (uint32_t axis = 0; axis < w.axes; axis++) draw_window_axis(d, &w, axis);
    note_axes(d, "window", w.size, w.axes);
    note_axes(d, "strides", w.strides, w.axes);
    note_axes(d, "dilations", w.dilations, w.axes);
    note_axes(d, "padding before", w.before, w.axes);
    note_axes(d, "after", w.after, w.axes);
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
