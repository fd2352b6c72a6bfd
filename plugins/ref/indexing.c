#include <tenon/kit/arithmetic.h>

#include "kernels.h"

tn_status ref_read_index(const ref_view* indices, int64_t i, const tn_tensor* x, uint32_t axis,
                         int64_t* out_position, tn_message* why) {
    const int64_t index = ref_raw(indices, i);
    const int64_t size = x->dims[axis];
    *out_position = index < 0 ? index + size : index;
    if (*out_position >= 0 && *out_position < size) return TN_OK;
    return tn_fail(why, TN_INVALID, "index %lld is outside axis %u, whose size is %lld",
                   (long long)index, axis, (long long)size);
}

/// Reads row `row` of `indices` as a position on the axes of `x` from `first_axis` on, and extends
/// the row-major index `*slice` by it.
static tn_status read_index_row(const ref_view* indices, int64_t row, const tn_tensor* x,
                                uint32_t first_axis, int64_t* slice, tn_message* why) {
    const uint32_t length = (uint32_t)tn_tensor_channels(indices->tensor);
    for (uint32_t k = 0; k < length; k++) {
        int64_t position = 0;
        TN_TRY(ref_read_index(indices, row * length + k, x, first_axis + k, &position, why));
        *slice = *slice * x->dims[first_axis + k] + position;
    }
    return TN_OK;
}

tn_status ref_gather(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const ref_view x = ref_input(node, execution, 0);
    const ref_view indices = ref_input(node, execution, 1);
    const ref_view y = ref_output(node, execution, 0);
    const uint32_t axis = (uint32_t)node->gather->axis;
    const uint32_t batch_dims = (uint32_t)node->gather->batch_dims;
    const int64_t rows = tn_dims_product(x.tensor, 0, axis);
    const int64_t rows_per_batch = tn_dims_product(x.tensor, batch_dims, axis);
    const int64_t picks = tn_dims_product(indices.tensor, batch_dims, indices.tensor->rank);
    const int64_t block = ref_stride(x.tensor, axis);
    for (int64_t row = 0; row < rows; row++) {
        const int64_t first_pick = row / rows_per_batch * picks;
        for (int64_t pick = 0; pick < picks; pick++) {
            int64_t position = 0;
            TN_TRY(ref_read_index(&indices, first_pick + pick, x.tensor, axis, &position, why));
            const int64_t source = row * x.tensor->dims[axis] + position;
            ref_move(&y, (row * picks + pick) * block, &x, source * block, block);
        }
    }
    return TN_OK;
}

tn_status ref_gather_nd(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const ref_view x = ref_input(node, execution, 0);
    const ref_view indices = ref_input(node, execution, 1);
    const ref_view y = ref_output(node, execution, 0);
    const uint32_t batch_dims = (uint32_t)node->gather->batch_dims;
    const uint32_t indexed = batch_dims + (uint32_t)tn_tensor_channels(indices.tensor);
    const int64_t rows = tn_dims_product(indices.tensor, 0, indices.tensor->rank - 1);
    const int64_t per_batch = tn_dims_product(indices.tensor, batch_dims, indices.tensor->rank - 1);
    const int64_t block = tn_dims_product(x.tensor, indexed, x.tensor->rank);
    for (int64_t row = 0; row < rows; row++) {
        int64_t slice = row / per_batch;
        TN_TRY(read_index_row(&indices, row, x.tensor, batch_dims, &slice, why));
        ref_move(&y, row * block, &x, slice * block, block);
    }
    return TN_OK;
}

tn_status ref_gather_elements(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const ref_view x = ref_input(node, execution, 0);
    const ref_view indices = ref_input(node, execution, 1);
    const ref_view y = ref_output(node, execution, 0);
    const uint32_t axis = (uint32_t)node->gather->axis;
    ref_walk walk = ref_walk_start();
    for (uint32_t k = 0; k < y.tensor->rank; k++) {
        ref_walk_add(&walk, y.tensor->dims[k], k == axis ? 0 : ref_stride(x.tensor, k));
    }
    const int64_t stride = ref_stride(x.tensor, axis);
    for (int64_t i = 0; i < walk.count; i++, ref_walk_next(&walk)) {
        int64_t position = 0;
        TN_TRY(ref_read_index(&indices, i, x.tensor, axis, &position, why));
        ref_move(&y, i, &x, walk.offset[0] + position * stride, 1);
    }
    return TN_OK;
}

/// Combines element `from` of `updates` into element `to` of y, or of its real `totals`.
static void combine(int32_t kind, const ref_view* y, float* totals, int64_t to,
                    const ref_view* updates, int64_t from) {
    static const int32_t operations[] = {
        [TN_SCATTER_ADD] = TN_BINARY_ADD, [TN_SCATTER_SUB] = TN_BINARY_SUB,
        [TN_SCATTER_MUL] = TN_BINARY_MUL, [TN_SCATTER_MAX] = TN_BINARY_MAX,
        [TN_SCATTER_MIN] = TN_BINARY_MIN,
    };
    const int32_t operation = operations[kind];
    if (kind == TN_SCATTER_UPDATE) {
        ref_move(y, to, updates, from, 1);
    } else if (ref_is_plain(y)) {
        ref_set_wrapped(
            y, to,
            tn_binary_integer_of(operation, y->dtype, ref_raw(y, to), ref_raw(updates, from)));
    } else if (y->dtype == TN_F64) {
        ref_set_real(y, to, tn_binary_real(operation, ref_real(y, to), ref_real(updates, from)));
    } else {
        totals[to] = (float)tn_binary_real(operation, totals[to], ref_real(updates, from));
    }
}

/// Real values other than f64 are combined in f32, and converted to their type once, at the end.
size_t ref_scatter_nd_scratch(const tn_node* node) {
    const tn_tensor* y = node->outputs[0];
    const bool is_real = tn_dtype_is_float(y->dtype) || tn_is_quantized(y);
    if (!is_real || y->dtype == TN_F64 || node->scatter->kind == TN_SCATTER_UPDATE) return 0;
    return (size_t)tn_tensor_count(y) * sizeof(float);
}

tn_status ref_scatter_nd(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const ref_view indices = ref_input(node, execution, 1);
    const ref_view updates = ref_input(node, execution, 2);
    const ref_view y = ref_output(node, execution, 0);
    const uint32_t indexed = (uint32_t)tn_tensor_channels(indices.tensor);
    const int64_t rows = tn_dims_product(indices.tensor, 0, indices.tensor->rank - 1);
    const int64_t block = tn_dims_product(y.tensor, indexed, y.tensor->rank);
    const int64_t total_count = (int64_t)(ref_scatter_nd_scratch(node) / sizeof(float));
    float* totals = execution->scratch->data;
    TN_TRY(ref_copy(node, execution, why));
    for (int64_t i = 0; i < total_count; i++) totals[i] = (float)ref_real(&y, i);
    for (int64_t row = 0; row < rows; row++) {
        int64_t slice = 0;
        TN_TRY(read_index_row(&indices, row, y.tensor, 0, &slice, why));
        for (int64_t k = 0; k < block; k++) {
            combine(node->scatter->kind, &y, totals, slice * block + k, &updates, row * block + k);
        }
    }
    for (int64_t i = 0; i < total_count; i++) ref_set_real(&y, i, totals[i]);
    return TN_OK;
}

tn_status ref_one_hot(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view indices = ref_input(node, execution, 0);
    const ref_view on = ref_input(node, execution, 1);
    const ref_view off = ref_input(node, execution, 2);
    const ref_view y = ref_output(node, execution, 0);
    const ref_lanes lanes = ref_lanes_along(y.tensor, node->one_hot->axis);
    for (int64_t i = 0; i < lanes.count; i++) {
        const ref_lane lane = ref_lane_at(&lanes, i);
        for (int64_t k = 0; k < lane.length; k++) {
            ref_move(&y, ref_in_lane(lane, k), k == ref_raw(&indices, i) ? &on : &off, 0, 1);
        }
    }
    return TN_OK;
}
