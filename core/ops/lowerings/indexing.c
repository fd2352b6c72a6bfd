/// The gathers, as one TN_OP_GATHER at offsets into the flattened x.
#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

/// `indices * stride`, for an axis of `size`. Looking each up counts negative indices from the end,
/// and fails the run on one outside the axis, which arithmetic would move into a neighbouring row.
static const tn_tensor* offsets(tn_builder* builder, tn_dtype dtype, const tn_tensor* indices,
                                int64_t size, int64_t stride) {
    return tn_build_gather(builder, tn_iota(builder, dtype, size, 0, stride), indices, 0);
}

/// Where each of `batches` starts, `stride` apart, as a column; NULL for a single batch.
static const tn_tensor* batch_starts(tn_builder* builder, tn_dtype dtype, int64_t batches,
                                     int64_t stride) {
    if (batches == 1) return NULL;
    return tn_along(builder, tn_iota(builder, dtype, batches, 0, stride), 0, 2);
}

bool tn_lower_gather(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const uint32_t axis = (uint32_t)node->gather->axis;
    const uint32_t batch_dims = (uint32_t)node->gather->batch_dims;
    if (!batch_dims) return false;
    const tn_dtype dtype = tn_index_dtype(tn_tensor_count(x));
    const int64_t batches = tn_dims_product(x, 0, batch_dims);
    const int64_t rows = tn_dims_product(x, 0, axis);
    const int64_t size = x->dims[axis];
    const tn_tensor* indices = node->inputs[1];
    indices = TN_RESHAPE(builder, indices, batches, 1, tn_tensor_count(indices) / batches);
    const tn_tensor* starts = tn_iota(builder, dtype, rows, 0, size);
    starts = TN_RESHAPE(builder, starts, batches, rows / batches, 1);
    const tn_tensor* at = tn_add(builder, offsets(builder, dtype, indices, size, 1), starts);
    x = TN_RESHAPE(builder, x, rows * size, tn_dims_product(x, axis + 1, x->rank));
    out_outputs[0] = tn_reshape_as(builder, tn_build_gather(builder, x, at, 0), node->outputs[0]);
    return true;
}

bool tn_lower_gather_nd(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* indices = node->inputs[1];
    const tn_dtype dtype = tn_index_dtype(tn_tensor_count(x));
    const uint32_t first = (uint32_t)node->gather->batch_dims;
    const uint32_t end = first + (uint32_t)tn_tensor_channels(indices);
    const int64_t batches = tn_dims_product(x, 0, first);
    const int64_t dims[] = {batches, tn_dims_product(indices, first, indices->rank - 1)};
    indices = TN_RESHAPE(builder, indices, dims[0] * dims[1], end - first);

    const tn_tensor* at = batch_starts(builder, dtype, batches, tn_dims_product(x, first, end));
    if (first == end) {
        at = tn_build_broadcast(builder, at ? at : tn_integer(builder, dtype, 0), 2, dims);
    }
    for (uint32_t axis = first; axis < end; axis++) {
        const tn_tensor* column = tn_narrow(builder, indices, 1, axis - first, 1);
        column = tn_reshape(builder, column, 2, dims);
        const int64_t stride = tn_dims_product(x, axis + 1, end);
        at = tn_add(builder, offsets(builder, dtype, column, x->dims[axis], stride), at);
    }
    x = TN_RESHAPE(builder, x, tn_dims_product(x, 0, end), tn_dims_product(x, end, x->rank));
    out_outputs[0] = tn_reshape_as(builder, tn_build_gather(builder, x, at, 0), node->outputs[0]);
    return true;
}

bool tn_lower_gather_elements(tn_builder* builder, const tn_node* node,
                              const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* indices = node->inputs[1];
    const tn_dtype dtype = tn_index_dtype(tn_tensor_count(x));
    const uint32_t chosen = (uint32_t)node->gather->axis;
    const tn_tensor* starts = NULL;
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        if (axis == chosen || indices->dims[axis] == 1) continue;
        const int64_t stride = tn_dims_product(x, axis + 1, x->rank);
        const tn_tensor* steps = tn_iota(builder, dtype, indices->dims[axis], 0, stride);
        starts = tn_add(builder, tn_along(builder, steps, axis, x->rank), starts);
    }
    const int64_t stride = tn_dims_product(x, chosen + 1, x->rank);
    const tn_tensor* at = offsets(builder, dtype, indices, x->dims[chosen], stride);
    x = TN_RESHAPE(builder, x, tn_tensor_count(x));
    out_outputs[0] = tn_build_gather(builder, x, tn_add(builder, at, starts), 0);
    return true;
}

bool tn_lower_one_hot(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const uint32_t axis = (uint32_t)node->one_hot->axis;
    tn_tensor shape = *node->outputs[0];
    shape.dims[axis] = 1;
    const tn_tensor* indices = tn_reshape_as(builder, node->inputs[0], &shape);
    const tn_tensor* classes = tn_iota(builder, node->inputs[0]->dtype, node->one_hot->depth, 0, 1);
    classes = tn_along(builder, classes, axis, shape.rank);
    const tn_tensor* hot = tn_build_compare(builder, TN_COMPARE_EQUAL, indices, classes);
    const tn_tensor* on = tn_reshape(builder, node->inputs[1], 0, NULL);
    const tn_tensor* off = tn_reshape(builder, node->inputs[2], 0, NULL);
    out_outputs[0] = tn_build_select(builder, hot, on, off);
    return true;
}
