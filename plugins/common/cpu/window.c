#include "window.h"

#include <string.h>

#include "parallel.h"

static cpu_window_axis axis_of(const tn_conv_desc* conv, const tn_tensor* x,
                               const tn_tensor* weights, const tn_tensor* y, int axis) {
    return (cpu_window_axis){x->dims[axis + 1],   y->dims[axis + 1],     weights->dims[axis + 1],
                             conv->strides[axis], conv->dilations[axis], conv->pad_before[axis]};
}

cpu_window cpu_window_of(const tn_conv_desc* conv, const tn_tensor* x, const tn_tensor* weights,
                         const tn_tensor* y) {
    return (cpu_window){axis_of(conv, x, weights, y, 0), axis_of(conv, x, weights, y, 1), false};
}

static bool is_identity(const cpu_window_axis* axis) {
    return axis->kernel == 1 && axis->stride == 1 && axis->pad == 0 && axis->input == axis->output;
}

bool cpu_window_is_pointwise(const cpu_window* window) {
    return is_identity(&window->y) && is_identity(&window->x);
}

/// One tap of neighbouring output pixels.
typedef struct tap_run {
    const char* line;  ///< NULL outside the input.
    int64_t column;    ///< The first pixel's input column.
    size_t count;
} tap_run;

/// The tap at `column`, which is not wholly inside `line`.
static const void* border_tap(const cpu_window* window, const cpu_window_input* input,
                              const char* line, int64_t column, char** edges) {
    if (!window->merged) return input->padding;
    const int64_t first = column > 0 ? column : 0;
    const int64_t past = column + window->x.kernel;
    const int64_t end = past < window->x.input ? past : window->x.input;
    if (first >= end) return input->padding;
    const size_t pixel = input->pixel_bytes;
    char* tap = *edges;
    *edges += (size_t)window->x.kernel * pixel;
    memcpy(tap, input->padding, (size_t)window->x.kernel * pixel);
    memcpy(tap + (size_t)(first - column) * pixel, line + (size_t)first * pixel,
           (size_t)(end - first) * pixel);
    return tap;
}

static void index_tap(const cpu_window* window, const cpu_window_input* input, tap_run run,
                      const void** entries, char** edges) {
    if (!run.line) {
        for (size_t i = 0; i < run.count; i++) entries[i] = input->padding;
        return;
    }
    const int64_t stride = window->x.stride;
    const int64_t last_inside = window->x.input - (window->merged ? window->x.kernel : 1);
    size_t first = 0;
    size_t end = run.count;
    for (; first < end && run.column < 0; first++, run.column += stride) {
        entries[first] = border_tap(window, input, run.line, run.column, edges);
    }
    for (; first < end; end--) {
        const int64_t column = run.column + (int64_t)(end - 1 - first) * stride;
        if (column <= last_inside) break;
        entries[end - 1] = border_tap(window, input, run.line, column, edges);
    }
    const size_t step = (size_t)stride * input->pixel_bytes;
    size_t offset = (size_t)run.column * input->pixel_bytes;
#pragma GCC unroll 4
    for (size_t i = first; i < end; i++, offset += step) entries[i] = run.line + offset;
}

void cpu_window_index(const cpu_window* window, const cpu_window_input* input, size_t first,
                      size_t count, const void** table, void* edges) {
    const cpu_window_axis* y = &window->y;
    const cpu_window_axis* x = &window->x;
    const int64_t taps_across = window->merged ? 1 : x->kernel;
    const size_t line_bytes = (size_t)x->input * input->pixel_bytes;
    int64_t out_x = (int64_t)first % x->output;
    int64_t out_y = (int64_t)first / x->output % y->output;
    int64_t image = (int64_t)first / x->output / y->output;
    char* free_edges = edges;
    for (size_t done = 0; done < count; out_x = 0) {
        tap_run run = {.count = cpu_min(count - done, (size_t)(x->output - out_x))};
        const void** entries = table + done;
        for (int64_t down = 0; down < y->kernel; down++) {
            const int64_t row = out_y * y->stride - y->pad + down * y->dilation;
            const bool inside = row >= 0 && row < y->input;
            run.line =
                inside ? (const char*)input->data + (image * y->input + row) * line_bytes : NULL;
            for (int64_t across = 0; across < taps_across; across++, entries += count) {
                run.column = out_x * x->stride - x->pad + across * x->dilation;
                index_tap(window, input, run, entries, &free_edges);
            }
        }
        done += run.count;
        if (++out_y == y->output) {
            out_y = 0;
            image++;
        }
    }
}
