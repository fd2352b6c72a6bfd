#include "ops/rules/rules.h"

/// Appends the axes `first` to `end - 1` of `x` to the shape of `y`.
static tn_status append_axes(tn_tensor* y, const tn_tensor* x, uint32_t first, uint32_t end,
                             tn_message* why) {
    for (uint32_t axis = first; axis < end; axis++) {
        TN_REQUIRE(y->rank < TN_MAX_RANK, "the result has more than %d axes", TN_MAX_RANK);
        y->dims[y->rank++] = x->dims[axis];
    }
    return TN_OK;
}

static tn_status check_indices(const tn_tensor* indices, uint32_t min_rank, tn_message* why) {
    TN_TRY(tn_check_class("the index tensor", indices, TN_CLASS_WIDE, why));
    return tn_check_rank("the index tensor", indices, min_rank, TN_MAX_RANK, why);
}

static tn_status check_batch_axes(const tn_node* node, uint32_t most, tn_message* why) {
    const int32_t batch_dims = node->gather->batch_dims;
    TN_TRY(tn_check_range("batch_dims", batch_dims, 0, most, why));
    for (int32_t axis = 0; axis < batch_dims; axis++) {
        const long long size = node->inputs[0]->dims[axis];
        const long long index_size = node->inputs[1]->dims[axis];
        TN_REQUIRE(size == index_size, "batch axis %d has size %lld in x, but %lld in the indices",
                   axis, size, index_size);
    }
    return TN_OK;
}

tn_status tn_infer_gather(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* indices = node->inputs[1];
    tn_tensor* y = outputs[0];
    TN_TRY(check_indices(indices, 0, why));
    TN_TRY(tn_check_axis(node->gather->axis, x->rank, why));
    const uint32_t axis = (uint32_t)node->gather->axis;
    TN_TRY(check_batch_axes(node, axis < indices->rank ? axis : indices->rank, why));
    y->rank = 0;
    TN_TRY(append_axes(y, x, 0, axis, why));
    TN_TRY(append_axes(y, indices, (uint32_t)node->gather->batch_dims, indices->rank, why));
    TN_TRY(append_axes(y, x, axis + 1, x->rank, why));
    if (!x->channel_scales || x->channel_axis == (int32_t)axis) return tn_keep_type(y, x, why);
    const int32_t shift = x->channel_axis > (int32_t)axis ? (int32_t)y->rank - (int32_t)x->rank : 0;
    return tn_keep_channels(y, x, x->channel_axis + shift, 0, why);
}

/// Gives `y` the shape of the slices of x that the index tuples name.
static tn_status indexed_shape(const tn_node* node, uint32_t batch_dims, tn_tensor* y,
                               tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* indices = node->inputs[1];
    const int64_t length = tn_tensor_channels(indices);
    TN_TRY(tn_check_range("the length of an index tuple", length, 0, x->rank - batch_dims, why));
    y->rank = 0;
    TN_TRY(append_axes(y, indices, 0, indices->rank - 1, why));
    return append_axes(y, x, batch_dims + (uint32_t)length, x->rank, why);
}

tn_status tn_infer_gather_nd(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* indices = node->inputs[1];
    TN_TRY(check_indices(indices, 1, why));
    TN_TRY(check_batch_axes(node, x->rank < indices->rank ? x->rank : indices->rank - 1, why));
    TN_TRY(indexed_shape(node, (uint32_t)node->gather->batch_dims, outputs[0], why));
    return tn_keep_type(outputs[0], x, why);
}

tn_status tn_infer_gather_elements(const tn_node* node, tn_tensor* const* outputs,
                                   tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* indices = node->inputs[1];
    TN_TRY(check_indices(indices, 0, why));
    TN_TRY(tn_check_axis(node->gather->axis, x->rank, why));
    TN_TRY(tn_check_rank("the index tensor", indices, x->rank, x->rank, why));
    TN_TRY(check_batch_axes(node, 0, why));
    for (int32_t axis = 0; axis < (int32_t)x->rank; axis++) {
        TN_REQUIRE(axis == node->gather->axis || indices->dims[axis] <= x->dims[axis],
                   "axis %d has size %lld in the indices, but only %lld in x", axis,
                   (long long)indices->dims[axis], (long long)x->dims[axis]);
    }
    tn_copy_shape(outputs[0], indices);
    return tn_keep_type(outputs[0], x, why);
}

tn_status tn_infer_scatter_nd(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* updates = node->inputs[2];
    const int32_t kind = node->scatter->kind;
    tn_tensor* y = outputs[0];
    TN_TRY(tn_check_range("the kind", kind, TN_SCATTER_UPDATE, TN_SCATTER_MIN, why));
    if (kind != TN_SCATTER_UPDATE) {
        TN_TRY(tn_check_class("x", x, TN_CLASS_NUMBER | TN_CLASS_BOOL, why));
    }
    TN_TRY(check_indices(node->inputs[1], 1, why));
    TN_TRY(indexed_shape(node, 0, y, why));
    TN_TRY(tn_check_shape("the update tensor", updates, y->rank, y->dims, why));
    TN_TRY(tn_check_same_type("the update tensor", updates, x, why));
    tn_copy_shape(y, x);
    return tn_keep_type(y, x, why);
}

tn_status tn_infer_one_hot(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_one_hot_desc* desc = node->one_hot;
    const tn_tensor* indices = node->inputs[0];
    TN_TRY(check_indices(indices, 0, why));
    TN_TRY(tn_check_rank("the index tensor", indices, 0, TN_MAX_RANK - 1, why));
    TN_TRY(tn_check_axis(desc->axis, indices->rank + 1, why));
    TN_TRY(tn_check_at_least("the depth", desc->depth, 0, why));
    TN_TRY(tn_check_single("the on value", node->inputs[1], why));
    TN_TRY(tn_check_single("the off value", node->inputs[2], why));
    TN_TRY(tn_check_same_type("the off value", node->inputs[2], node->inputs[1], why));
    tn_insert_axis(outputs[0], indices, (uint32_t)desc->axis, desc->depth);
    return tn_keep_type(outputs[0], node->inputs[1], why);
}

tn_status tn_infer_cache_update(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* cache = node->inputs[0];
    const tn_tensor* rows = node->inputs[1];
    const int32_t axis = node->along->axis;
    TN_TRY(tn_check_axis(axis, cache->rank, why));
    TN_TRY(tn_check_rank("the tensor of rows", rows, cache->rank, cache->rank, why));
    TN_TRY(
        tn_check_range("the cache's length", cache->dims[axis], rows->dims[axis], INT32_MAX, why));
    tn_tensor shape = *cache;
    shape.dims[axis] = rows->dims[axis];
    TN_TRY(tn_check_shape("the tensor of rows", rows, shape.rank, shape.dims, why));
    TN_TRY(tn_check_same_type("the tensor of rows", rows, cache, why));
    TN_TRY(tn_check_per_batch("the tensor of starts", node->inputs[2], axis ? cache->dims[0] : 1,
                              why));
    tn_copy_shape(outputs[0], cache);
    return tn_keep_type(outputs[0], cache, why);
}
