/// Ops that move elements of any type without changing them.
#include "kernels.h"

/// Fills y from x. It starts at element `start`, and each axis of y moves on by its stride in x.
static void copy_strided(operand y, operand x, int64_t start, const tn_index* strides) {
    tn_index index = {{0}};
    int64_t i = 0;
    do {
        copy(y, i++, x, start + tn_index_offset(&index, strides, y.tensor->rank), 1);
    } while (tn_index_next(&index, y.tensor));
}

tn_status reshape_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const operand y = output(node, execution, 0);
    copy(y, 0, input(node, execution, 0), 0, tn_tensor_count(y.tensor));
    return TN_OK;
}

tn_status transpose_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const operand x = input(node, execution, 0);
    tn_index strides = {{0}};
    for (uint32_t axis = 0; axis < x.tensor->rank; axis++) {
        strides.at[axis] = stride_of(x.tensor, node->transpose->axes[axis]);
    }
    copy_strided(output(node, execution, 0), x, 0, &strides);
    return TN_OK;
}

tn_status slice_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const operand x = input(node, execution, 0);
    const tn_slice_desc* slice = node->slice;
    int64_t start = 0;
    tn_index strides = {{0}};
    for (uint32_t axis = 0; axis < x.tensor->rank; axis++) {
        const int64_t stride = stride_of(x.tensor, (int32_t)axis);
        start += slice->begin[axis] * stride;
        // A step that is never taken may be too large to multiply.
        if (slice->size[axis] > 1) strides.at[axis] = slice->step[axis] * stride;
    }
    copy_strided(output(node, execution, 0), x, start, &strides);
    return TN_OK;
}

tn_status broadcast_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const operand x = input(node, execution, 0);
    const operand y = output(node, execution, 0);
    const tn_index strides = tn_broadcast_strides(x.tensor, y.tensor->rank);
    copy_strided(y, x, 0, &strides);
    return TN_OK;
}

tn_status concat_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const operand y = output(node, execution, 0);
    const uint32_t axis = (uint32_t)node->along->axis;
    const int64_t rows = tn_dims_product(y.tensor, 0, axis);
    int64_t i = 0;
    for (int64_t row = 0; row < rows; row++) {
        for (uint32_t part = 0; part < node->input_count; part++) {
            const operand x = input(node, execution, part);
            const int64_t length = tn_dims_product(x.tensor, axis, x.tensor->rank);
            copy(y, i, x, row * length, length);
            i += length;
        }
    }
    return TN_OK;
}

/// The element of x that position `at` of the padded tensor shows; -1 for the constant.
static int64_t padded_source(const tn_pad_desc* pad, const tn_tensor* x, const int64_t* at) {
    int64_t source = 0;
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        const int64_t position =
            tn_padded_source(pad->mode, at[axis] - pad->before[axis], x->dims[axis]);
        if (position < 0) return -1;
        source = source * x->dims[axis] + position;
    }
    return source;
}

tn_status pad_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const operand x = input(node, execution, 0);
    const operand value = optional_input(node, execution, 1);
    const operand y = output(node, execution, 0);
    tn_index index = {{0}};
    int64_t i = 0;
    do {
        const int64_t source = padded_source(node->pad, x.tensor, index.at);
        if (source >= 0) {
            copy(y, i++, x, source, 1);
        } else if (value.tensor) {
            copy(y, i++, value, 0, 1);
        } else if (is_float(y)) {
            set_real(node, y, i++, 0);
        } else {
            set_integer(node, y, i++, y.tensor->zero_point);
        }
    } while (tn_index_next(&index, y.tensor));
    return TN_OK;
}
