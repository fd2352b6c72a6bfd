/// Ops whose indices are data. An index outside its axis must fail the run.
#include "kernels.h"

/// Reads element `i` of `indices` as a position along an axis of `size`.
static tn_status read_index(operand indices, int64_t i, int64_t size, int64_t* out_position,
                            tn_message* why) {
    const int64_t index = get_integer(indices, i);
    *out_position = index < 0 ? index + size : index;
    if (*out_position >= 0 && *out_position < size) return TN_OK;
    return tn_fail(why, TN_INVALID, "index %lld is outside an axis of size %lld", (long long)index,
                   (long long)size);
}

tn_status gather_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const operand x = input(node, execution, 0);
    const operand indices = input(node, execution, 1);
    const operand y = output(node, execution, 0);
    const uint32_t axis = (uint32_t)node->gather->axis;
    const uint32_t batch_dims = (uint32_t)node->gather->batch_dims;
    const int64_t batches = tn_dims_product(x.tensor, 0, batch_dims);
    const int64_t rows = tn_dims_product(x.tensor, batch_dims, axis);
    const int64_t size = x.tensor->dims[axis];
    const int64_t picks = tn_dims_product(indices.tensor, batch_dims, indices.tensor->rank);
    const int64_t block = stride_of(x.tensor, node->gather->axis);
    int64_t i = 0;
    for (int64_t batch = 0; batch < batches; batch++) {
        for (int64_t row = batch * rows; row < (batch + 1) * rows; row++) {
            for (int64_t pick = 0; pick < picks; pick++, i += block) {
                int64_t position = 0;
                TN_TRY(read_index(indices, batch * picks + pick, size, &position, why));
                copy(y, i, x, (row * size + position) * block, block);
            }
        }
    }
    return TN_OK;
}

/// Applies element `from` of the updates to element `to` of y.
static void update(const tn_node* node, operand y, int64_t to, operand updates, int64_t from) {
    static const int32_t operations[] = {
        [TN_SCATTER_ADD] = TN_BINARY_ADD, [TN_SCATTER_SUB] = TN_BINARY_SUB,
        [TN_SCATTER_MUL] = TN_BINARY_MUL, [TN_SCATTER_MAX] = TN_BINARY_MAX,
        [TN_SCATTER_MIN] = TN_BINARY_MIN,
    };
    const int32_t operation = operations[node->scatter->kind];
    if (node->scatter->kind == TN_SCATTER_UPDATE) {
        copy(y, to, updates, from, 1);
    } else if (is_float(y)) {
        set_real(node, y, to, tn_binary_real(operation, get_real(y, to), get_real(updates, from)));
    } else {
        const int64_t old = get_integer(y, to);
        const int64_t value = get_integer(updates, from);
        set_integer(node, y, to, tn_binary_integer_of(operation, y.tensor->dtype, old, value));
    }
}

tn_status scatter_nd_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const operand indices = input(node, execution, 1);
    const operand updates = input(node, execution, 2);
    const operand y = output(node, execution, 0);
    const uint32_t indexed_axes = (uint32_t)tn_tensor_channels(indices.tensor);
    const int64_t rows = tn_dims_product(indices.tensor, 0, indices.tensor->rank - 1);
    const int64_t block = tn_dims_product(y.tensor, indexed_axes, y.tensor->rank);
    copy(y, 0, input(node, execution, 0), 0, tn_tensor_count(y.tensor));
    for (int64_t row = 0; row < rows; row++) {
        int64_t target = 0;
        for (uint32_t axis = 0; axis < indexed_axes; axis++) {
            const int64_t size = y.tensor->dims[axis];
            int64_t position = 0;
            TN_TRY(read_index(indices, row * indexed_axes + axis, size, &position, why));
            target = target * size + position;
        }
        for (int64_t k = 0; k < block; k++) {
            update(node, y, target * block + k, updates, row * block + k);
        }
    }
    return TN_OK;
}
