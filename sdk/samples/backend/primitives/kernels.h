/// The kernels that plugin.c lists, and how they reach their operands.
///
/// A kernel gets its shapes from `node` and its data from `execution`. Tensors are dense and
/// row-major. Several threads may be in one kernel at once, so it keeps nothing between calls.
#ifndef KERNELS_H
#define KERNELS_H

#include <tenon/kit.h>

typedef tn_status kernel(const tn_node* node, const tn_execution* execution, tn_message* why);

kernel unary_run, binary_run, compare_run, select_run, cast_run;
kernel quantize_run, dequantize_run, rescale_run, table_run;
kernel matmul_run, conv2d_run, pool2d_run, resize_run;
kernel reduce_run, arg_min_max_run, cumsum_run, top_k_run;
kernel reshape_run, transpose_run, slice_run, concat_run, pad_run, broadcast_run;
kernel gather_run, scatter_nd_run;

size_t top_k_scratch(const tn_node* node);

/// An operand of any type. A kernel for one type can use `data` as an array of it instead.
typedef struct operand {
    const tn_tensor* tensor;  ///< NULL for an absent input.
    void* data;
} operand;

static inline operand input(const tn_node* node, const tn_execution* execution, uint32_t index) {
    return (operand){node->inputs[index], execution->inputs[index]->data};
}

static inline operand optional_input(const tn_node* node, const tn_execution* execution,
                                     uint32_t index) {
    return index < node->input_count ? input(node, execution, index) : (operand){0};
}

static inline operand output(const tn_node* node, const tn_execution* execution, uint32_t index) {
    return (operand){node->outputs[index], execution->outputs[index]->data};
}

static inline bool is_float(operand x) {
    return tn_dtype_is_float(x.tensor->dtype);
}

/// The number that element `i` stands for.
static inline double get_real(operand x, int64_t i) {
    return tn_get_real(x.tensor, x.data, (size_t)i);
}

/// The stored value of an integer or bool element.
static inline int64_t get_integer(operand x, int64_t i) {
    return tn_get_integer(x.tensor->dtype, x.data, (size_t)i);
}

/// Stores a float, within the node's clamp if it has one.
static inline void set_real(const tn_node* node, operand y, int64_t i, double value) {
    if (node->has_clamp) value = tn_clamp(value, node->clamp_min, node->clamp_max);
    tn_set_float(y.tensor->dtype, y.data, (size_t)i, value);
}

/// Stores an integer, wrapped to its type and then within the node's clamp.
static inline void set_integer(const tn_node* node, operand y, int64_t i, int64_t value) {
    value = tn_wrap(value, y.tensor->dtype);
    if (node->has_clamp) value = tn_saturate(value, tn_output_range(node));
    tn_set_integer(y.tensor->dtype, y.data, (size_t)i, value);
}

/// Stores a value that has been rescaled. It gets its zero point, and saturates.
static inline void set_rescaled(const tn_node* node, operand y, int64_t i, int64_t value) {
    const int64_t code = tn_saturate(value + y.tensor->zero_point, tn_output_range(node));
    tn_set_integer(y.tensor->dtype, y.data, (size_t)i, code);
}

/// Copies `count` elements from x to y, which have elements of one size.
static inline void copy(operand y, int64_t to, operand x, int64_t from, int64_t count) {
    if (count == 0) return;
    const int64_t size = (int64_t)tn_dtype_size(y.tensor->dtype);
    memmove((char*)y.data + to * size, (const char*)x.data + from * size, (size_t)(count * size));
}

/// The elements between neighbours along `axis`.
static inline int64_t stride_of(const tn_tensor* tensor, int32_t axis) {
    return tn_dims_product(tensor, (uint32_t)axis + 1, tensor->rank);
}

/// Call it now and then in a kernel that can take long.
static inline tn_status check_cancelled(const tn_execution* execution, tn_message* why) {
    return tn_cancelled(execution) ? tn_fail(why, TN_CANCELLED, "the run was cancelled") : TN_OK;
}

#endif
