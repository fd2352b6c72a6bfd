#include "window.h"

#include "layers.h"

int32_t onnx_auto_pad(const onnx_call* call) {
    return onnx_choice(call, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER");
}

/// Entry `index` of an attribute that has `count` of them, each at least `min`; `min` if absent.
static int64_t entry(const onnx_call* call, const char* name, size_t count, size_t index,
                     int64_t min) {
    const onnx_ints list = onnx_int_list(call, name);
    if (list.count == 0) return min;
    const bool sound =
        onnx_require(call, list.count == count, "attribute \"%s\" has %zu entries, and needs %zu",
                     name, list.count, count) &&
        onnx_require_size(call, name, list.at[index], min);
    return sound ? list.at[index] : min;
}

bool onnx_read_window(const onnx_call* call, uint32_t rank, const int64_t* input,
                      const int64_t* kernel, onnx_window* out_window) {
    const bool has_shape = onnx_int_list(call, "kernel_shape").count > 0;
    if (!onnx_require(call, kernel || has_shape, "attribute \"kernel_shape\" is missing")) {
        return false;
    }
    const bool explicit_pads = onnx_auto_pad(call) == ONNX_PAD_EXPLICIT;
    out_window->rank = rank;
    for (uint32_t index = 0; index < rank; index++) {
        const int64_t stated = entry(call, "kernel_shape", rank, index, 1);
        const onnx_window_axis axis = {
            .input = input[index],
            .kernel = kernel ? call->builder->guard(call->builder, kernel[index]) : stated,
            .stride = entry(call, "strides", rank, index, 1),
            .dilation = entry(call, "dilations", rank, index, 1),
            .before = explicit_pads ? entry(call, "pads", 2 * rank, index, 0) : 0,
            .after = explicit_pads ? entry(call, "pads", 2 * rank, rank + index, 0) : 0,
        };
        out_window->axes[index] = axis;
        if (!onnx_require_range(call, "a spatial size", axis.input, 0) ||
            !onnx_require_size(call, "a kernel size", axis.kernel, 1) ||
            !onnx_require_size(call, "a dilated kernel size", onnx_extent(&axis), 1) ||
            !onnx_require(call, !has_shape || stated == axis.kernel,
                          "attribute \"kernel_shape\" differs from the weights")) {
            return false;
        }
    }
    return true;
}

static void pad_to_same(tn_builder* builder, onnx_window_axis* axis, bool extra_after) {
    const tn_size total =
        reader_same_padding(builder, axis->input, axis->stride, onnx_extent(axis));
    const tn_size half = tn_size_quotient(builder, total, 2);
    axis->before = extra_after ? half : tn_size_difference(builder, total, half);
    axis->after = tn_size_difference(builder, total, axis->before);
}

static void slide(tn_builder* builder, onnx_window_axis* axis, bool ceil_mode) {
    const tn_size end = tn_size_sum(builder, axis->before, axis->input);
    const tn_size slack =
        tn_size_difference(builder, tn_size_sum(builder, end, axis->after), onnx_extent(axis));
    const bool fits = !tn_size_is_less(builder, slack, 0);
    axis->output =
        fits ? tn_size_sum(builder, tn_size_quotient(builder, slack, axis->stride), 1) : 0;
    if (fits && !ceil_mode) return;
    // ceil_mode adds a last, partial window, unless it would start in the padding. ONNX rounds
    // a size toward zero, so a first window that is too large is treated likewise.
    const tn_size next = tn_size_product(builder, axis->output, axis->stride);
    const tn_size missing = tn_size_difference(builder, next, slack);
    const tn_size added =
        tn_size_product(builder, builder->size_op(builder, TN_SIZE_LESS, missing, axis->stride),
                        builder->size_op(builder, TN_SIZE_LESS, next, end));
    axis->overhang = tn_size_product(builder, added, missing);
    axis->output = tn_size_sum(builder, axis->output, added);
}

bool onnx_slide_window(const onnx_call* call, onnx_window* window) {
    const int32_t auto_pad = onnx_auto_pad(call);
    const bool ceil_mode = onnx_int(call, "ceil_mode", 0);
    for (uint32_t index = 0; index < window->rank; index++) {
        onnx_window_axis* axis = &window->axes[index];
        if (auto_pad >= ONNX_PAD_SAME_UPPER) {
            pad_to_same(call->builder, axis, auto_pad == ONNX_PAD_SAME_UPPER);
        }
        slide(call->builder, axis, ceil_mode);
    }
    return onnx_ok(call);
}

bool onnx_window_over(const onnx_call* call, const tn_tensor* x, const int64_t* kernel,
                      onnx_window* out_window) {
    return onnx_require_rank(call, x, 3, 5) &&
           onnx_read_window(call, x->rank - 2, x->dims + 2, kernel, out_window) &&
           onnx_slide_window(call, out_window);
}

onnx_window onnx_planar_window(const onnx_window* window) {
    if (window->rank != 1) return *window;
    const onnx_window_axis unit = {
        .input = 1, .kernel = 1, .stride = 1, .dilation = 1, .output = 1};
    return (onnx_window){2, {unit, window->axes[0]}};
}

const tn_tensor* onnx_enter_spatial(const onnx_call* call, const tn_tensor* x) {
    x = onnx_channels_last(call, x);
    return x->rank == 3 ? reader_insert_axis(call->builder, x, 1) : x;
}

const tn_tensor* onnx_leave_spatial(const onnx_call* call, const tn_tensor* y, uint32_t rank) {
    return onnx_channels_first(call, rank == 1 ? onnx_remove_axis(call, y, 1) : y);
}
