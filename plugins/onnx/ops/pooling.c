// Pooling, and the ops that put windows back.
#include "handlers.h"
#include "window.h"

static const tn_tensor* pool(const onnx_call* call, const onnx_window* window, int32_t kind,
                             bool count_padding, const tn_tensor* x) {
    tn_shape_desc shape = tn_shape_desc_of(x->rank, x->dims);
    bool is_empty = false;
    for (uint32_t index = 0; index < window->rank; index++) {
        shape.dims[index + 2] = window->axes[index].output;
        is_empty |= tn_size_equals(call->builder, window->axes[index].output, 0);
    }
    if (is_empty && !call->result_type) {
        return onnx_filled(call, x->dtype, 0, shape.rank, shape.dims);
    }
    const onnx_window planar = onnx_planar_window(window);
    tn_pool_desc desc = {sizeof desc, kind,      {1, 1, 1},
                         {1, 1, 1},   {1, 1, 1}, .count_padding = count_padding};
    for (uint32_t index = 0; index < planar.rank; index++) {
        const onnx_window_axis* axis = &planar.axes[index];
        desc.window[index] = (int32_t)axis->kernel;
        desc.strides[index] = (int32_t)axis->stride;
        desc.dilations[index] = (int32_t)axis->dilation;
        desc.pad_before[index] = (int32_t)axis->before;
        desc.pad_after[index] = (int32_t)axis->after;
        desc.overhang[index] = (int32_t)axis->overhang;
    }
    x = onnx_enter_spatial(call, x);
    const tn_op op = window->rank == 3 ? TN_OP_POOL3D : TN_OP_POOL2D;
    return onnx_leave_spatial(call, onnx_build(call, op, &desc, 1, &x), window->rank);
}

/// Where tap k of window o lies on one axis: [taps, windows], perhaps in the padding.
static const tn_tensor* tap_positions(const onnx_call* call, const onnx_window_axis* axis) {
    tn_builder* builder = call->builder;
    const tn_tensor* taps = tn_build_binary_scalar(
        builder, TN_BINARY_MUL, onnx_ramp(call, axis->kernel, 0, 2), (double)axis->dilation);
    const tn_tensor* starts = tn_build_binary_scalar(
        builder, TN_BINARY_MUL, onnx_ramp(call, axis->output, 1, 2), (double)axis->stride);
    starts = onnx_binary_size(call, TN_BINARY_SUB, starts, axis->before);
    return tn_build_binary(builder, TN_BINARY_ADD, taps, starts);
}

/// The same over all axes, as offsets into the flattened input; negative in the padding.
static const tn_tensor* tap_offsets(const onnx_call* call, const onnx_window* window,
                                    bool column_major) {
    tn_builder* builder = call->builder;
    const tn_tensor* outside = tn_build_scalar(builder, TN_I64, -0x1p58);
    const tn_tensor* offsets = onnx_filled(call, TN_I64, 0, ONNX_DIMS(1, 1));
    for (uint32_t index = 0; index < window->rank && onnx_ok(call); index++) {
        const onnx_window_axis* axis = &window->axes[index];
        tn_size stride = 1;
        for (uint32_t other = 0; other < window->rank; other++) {
            if (column_major ? other < index : other > index) {
                stride = tn_size_product(builder, stride, window->axes[other].input);
            }
        }
        const tn_tensor* at = tap_positions(call, axis);
        const tn_tensor* inside = tn_build_binary(
            builder, TN_BINARY_AND, onnx_compare_scalar(call, TN_COMPARE_GREATER_EQUAL, at, 0),
            tn_build_compare(builder, TN_COMPARE_LESS, at,
                             reader_size_scalar(builder, TN_I64, axis->input)));
        at = tn_build_select(builder, inside, onnx_binary_size(call, TN_BINARY_MUL, at, stride),
                             outside);
        const tn_tensor* sum = tn_build_binary(
            builder, TN_BINARY_ADD,
            tn_build_reshape(builder, offsets, ONNX_DIMS(offsets->dims[0], 1, offsets->dims[1], 1)),
            tn_build_reshape(builder, at, ONNX_DIMS(1, axis->kernel, 1, axis->output)));
        offsets = onnx_as_matrix(call, sum, 2);
    }
    return offsets;
}

/// MaxPool's second output: where in the whole of x the first largest tap of each window is.
static const tn_tensor* max_indices(const onnx_call* call, const onnx_window* window,
                                    const tn_tensor* y) {
    tn_builder* builder = call->builder;
    const tn_tensor* planes = onnx_as_matrix(call, call->inputs[0], 2);
    const tn_tensor* offsets = tap_offsets(call, window, false);
    const tn_tensor* taps = tn_build_gather(
        builder, planes, tn_build_binary_scalar(builder, TN_BINARY_MAX, offsets, 0), 1);
    const tn_tensor* largest = reader_insert_axis(builder, onnx_as_matrix(call, y, 2), 1);
    const tn_tensor* hits = tn_build_binary(
        builder, TN_BINARY_AND, tn_build_compare(builder, TN_COMPARE_EQUAL, taps, largest),
        onnx_compare_scalar(call, TN_COMPARE_GREATER_EQUAL, offsets, 0));
    const tn_tensor* first =
        onnx_extreme_index(call, tn_build_cast(builder, hits, TN_U8), 1, true, false);
    if (onnx_int(call, "storage_order", 0)) offsets = tap_offsets(call, window, true);
    const tn_tensor* starts = onnx_binary_size(
        call, TN_BINARY_MUL, onnx_ramp(call, planes->dims[0], 0, 2), planes->dims[1]);
    const tn_tensor* within = onnx_gather_along(call, offsets, first, 0);
    return onnx_reshape_like(call, tn_build_binary(builder, TN_BINARY_ADD, starts, within), y);
}

const tn_tensor* onnx_pool(onnx_call* call) {
    onnx_window window;
    if (!onnx_window_over(call, call->inputs[0], NULL, &window)) return NULL;
    const tn_tensor* y = pool(call, &window, call->op->variant,
                              onnx_int(call, "count_include_pad", 0), call->inputs[0]);
    if (call->op->variant == TN_POOL_MAX && onnx_wants(call, 1) && !call->result_type) {
        call->outputs[1] = max_indices(call, &window, y);
    }
    return y;
}

/// |x|^p.
static const tn_tensor* lp_terms(const onnx_call* call) {
    const int64_t p = onnx_int(call, "p", 2);
    onnx_require_size(call, "attribute \"p\"", p, 1);
    const tn_tensor* x = tn_build_unary(call->builder, TN_UNARY_ABS, call->inputs[0]);
    return tn_build_binary_scalar(call->builder, TN_BINARY_POW, x, (double)p);
}

static const tn_tensor* lp_root(const onnx_call* call, const tn_tensor* sum) {
    return tn_build_binary_scalar(call->builder, TN_BINARY_POW, sum,
                                  1 / (double)onnx_int(call, "p", 2));
}

const tn_tensor* onnx_lp_pool(onnx_call* call) {
    onnx_window window;
    if (!onnx_window_over(call, call->inputs[0], NULL, &window)) return NULL;
    // Every window counts all its taps, so that the average times their number is the sum.
    double taps = 1;
    for (uint32_t index = 0; index < window.rank; index++) {
        onnx_window_axis* axis = &window.axes[index];
        axis->after = tn_size_sum(call->builder, axis->after, axis->overhang);
        axis->overhang = 0;
        taps *= (double)axis->kernel;
    }
    const tn_tensor* mean = pool(call, &window, TN_POOL_AVERAGE, true, lp_terms(call));
    return lp_root(call, tn_build_binary_scalar(call->builder, TN_BINARY_MUL, mean, taps));
}

static const tn_tensor* reduce_spatial(const onnx_call* call, int32_t kind, const tn_tensor* x) {
    if (!onnx_require_rank(call, x, 2, TN_MAX_RANK)) return x;
    const tn_reduce_desc desc = {sizeof desc, kind, (1U << (x->rank - 1)) - 2, true};
    x = onnx_channels_last(call, x);
    return onnx_channels_first(call, onnx_build(call, TN_OP_REDUCE, &desc, 1, &x));
}

const tn_tensor* onnx_global_pool(onnx_call* call) {
    return reduce_spatial(call, call->op->variant, call->inputs[0]);
}

const tn_tensor* onnx_global_lp_pool(onnx_call* call) {
    return lp_root(call, reduce_spatial(call, TN_REDUCE_SUM, lp_terms(call)));
}

const tn_tensor* onnx_max_unpool(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    onnx_window window;
    if (!onnx_require_rank(call, x, 3, TN_MAX_RANK) ||
        !onnx_read_window(call, x->rank - 2, x->dims + 2, NULL, &window)) {
        return NULL;
    }
    tn_shape_desc shape = tn_shape_desc_of(x->rank, x->dims);
    for (uint32_t index = 0; index < window.rank; index++) {
        const onnx_window_axis* axis = &window.axes[index];
        const int64_t rest = axis->kernel - axis->stride - axis->before - axis->after;
        shape.dims[index + 2] = tn_size_sum(
            call->builder, tn_size_product(call->builder, axis->input, axis->stride), rest);
    }
    // The indices count within output_shape, as in PyTorch and ONNX Runtime.
    if (call->inputs[2]) shape = onnx_shape_of(call, onnx_sizes_of(call, call->inputs[2]));
    const tn_tensor* zeros = onnx_filled(call, x->dtype, 0, shape.rank, shape.dims);
    const tn_tensor* y =
        onnx_scatter_along(call, TN_SCATTER_UPDATE, reader_along_axis(call->builder, zeros, 0, 1),
                           reader_along_axis(call->builder, call->inputs[1], 0, 1),
                           reader_along_axis(call->builder, x, 0, 1), 0);
    return onnx_reshape_like(call, y, zeros);
}

const tn_tensor* onnx_col2im(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* x = call->inputs[0];
    const onnx_ints image = onnx_sizes_of(call, call->inputs[1]);
    const onnx_ints block = onnx_sizes_of(call, call->inputs[2]);
    onnx_window window;
    if (!onnx_require_rank(call, x, 3, 3) || !onnx_fits_rank(call, image.count + 2) ||
        !onnx_require(call, image.count > 0 && block.count == image.count,
                      "image_shape and block_shape differ in length") ||
        !onnx_read_window(call, image.count, image.at, block.at, &window) ||
        !onnx_slide_window(call, &window)) {
        return NULL;
    }
    const tn_tensor* offsets = tap_offsets(call, &window, false);
    if (!onnx_ok(call)) return NULL;
    int64_t dims[TN_MAX_RANK] = {x->dims[0],
                                 tn_size_quotient(builder, x->dims[1], offsets->dims[0])};
    memcpy(dims + 2, image.at, image.count * sizeof *dims);
    const tn_tensor* zeros = onnx_filled(call, x->dtype, 0, image.count + 2, dims);
    // Taps in the padding go to index -1: one more element, which is then dropped.
    const tn_tensor* planes =
        reader_pad_axis(builder, onnx_as_matrix(call, zeros, 2), 1, 0, 1, NULL);
    offsets = tn_build_binary_scalar(builder, TN_BINARY_MAX,
                                     reader_along_axis(builder, offsets, 1, 2), -1);
    const tn_tensor* updates =
        tn_build_reshape(builder, x, ONNX_DIMS(planes->dims[0], offsets->dims[1]));
    planes = onnx_scatter_along(call, TN_SCATTER_ADD, planes, offsets, updates, 1);
    return onnx_reshape_like(call, reader_pad_axis(builder, planes, 1, 0, -1, NULL), zeros);
}
