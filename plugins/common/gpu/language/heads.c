#include "heads.h"

#include <tenon/kit.h>

#include "strided.h"

static int64_t stride_of(const tn_tensor* tensor, uint32_t axis) {
    return tn_dims_product(tensor, axis + 1, tensor->rank);
}

gpu_heads gpu_heads_of(const tn_tensor* tensor) {
    gpu_heads heads = {tensor};
    for (uint32_t axis = 0; axis < 4; axis++) {
        heads.sizes[axis] = tensor->dims[axis];
        heads.strides[axis] = tensor->dims[axis] > 1 ? stride_of(tensor, axis) : 0;
    }
    return heads;
}

/// Each axis of the heads must run along one of the mapping's, and never carry into the next.
static bool apply(gpu_heads* heads, const gpu_strided* map, const tn_tensor* other) {
    if (tn_tensor_count(heads->tensor) == 0) return false;
    const gpu_heads given = *heads;
    heads->tensor = other;
    heads->start = map->start;
    int64_t step = 1;
    for (uint32_t axis = map->rank; axis-- > 0; step *= map->sizes[axis]) {
        int64_t last = given.start / step % map->sizes[axis];
        heads->start += last * map->strides[axis];
        for (int i = 0; i < 4; i++) {
            const int64_t steps = given.strides[i] / step;
            if (steps == 0 || steps >= map->sizes[axis]) continue;
            if (given.strides[i] % step != 0) return false;
            last += steps * (given.sizes[i] - 1);
            heads->strides[i] = steps * map->strides[axis];
        }
        if (last >= map->sizes[axis]) return false;
    }
    return true;
}

static bool map_slice(const tn_tensor* x, const tn_slice_desc* slice, gpu_strided* map) {
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        map->start += slice->begin[axis] * stride_of(x, axis);
        if (slice->size[axis] <= 1) continue;
        if (slice->step[axis] < 0) return false;
        gpu_add_axis(map, slice->size[axis], slice->step[axis] * stride_of(x, axis));
    }
    return true;
}

/// `count` positions of an axis of `x`, from `first` on.
static void map_part(const tn_tensor* x, uint32_t axis, int64_t first, int64_t count,
                     gpu_strided* map) {
    const int64_t stride = stride_of(x, axis);
    map->start = first * stride;
    gpu_add_axis(map, tn_dims_product(x, 0, axis), x->dims[axis] * stride);
    gpu_add_axis(map, count * stride, 1);
}

static void map_split(const tn_node* node, const tn_tensor* y, gpu_strided* map) {
    const uint32_t axis = (uint32_t)node->along->axis;
    int64_t first = 0;
    for (uint32_t i = 0; node->outputs[i] != y; i++) first += node->outputs[i]->dims[axis];
    map_part(node->inputs[0], axis, first, y->dims[axis], map);
}

static bool map_gather(const tn_node* node, gpu_strided* map) {
    const tn_tensor* indices = node->inputs[1];
    if (!tn_is_constant(indices) || tn_tensor_count(indices) != 1) return false;
    const uint32_t axis = (uint32_t)node->gather->axis;
    const int64_t size = node->inputs[0]->dims[axis];
    const int64_t index = tn_get_integer(indices->dtype, indices->data, 0);
    if (index < -size || index >= size) return false;
    map_part(node->inputs[0], axis, index < 0 ? index + size : index, 1, map);
    return true;
}

static bool map_to_input(const tn_node* node, const tn_tensor* y, gpu_strided* map) {
    const tn_tensor* x = tn_node_input(node, 0);
    switch (node->op) {
        case TN_OP_RESHAPE: gpu_add_axis(map, tn_tensor_count(y), 1); return true;
        case TN_OP_TRANSPOSE:
            for (uint32_t axis = 0; axis < y->rank; axis++) {
                gpu_add_axis(map, y->dims[axis],
                             stride_of(x, (uint32_t)node->transpose->axes[axis]));
            }
            return true;
        case TN_OP_BROADCAST_TO: {
            const tn_index strides = tn_broadcast_strides(x, y->rank);
            for (uint32_t axis = 0; axis < y->rank; axis++) {
                gpu_add_axis(map, y->dims[axis], strides.at[axis]);
            }
            return true;
        }
        case TN_OP_SLICE: return map_slice(x, node->slice, map);
        case TN_OP_SPLIT: map_split(node, y, map); return true;
        case TN_OP_GATHER: return map_gather(node, map);
        default: return false;
    }
}

bool gpu_heads_before(gpu_heads* heads, const tn_node* node) {
    gpu_strided map = {0};
    return map_to_input(node, heads->tensor, &map) &&
           node->inputs[0]->dtype == heads->tensor->dtype && apply(heads, &map, node->inputs[0]);
}

bool gpu_heads_after(gpu_heads* heads, const tn_node* node) {
    const tn_tensor* y = node->outputs[0];
    gpu_strided map = {0};
    if (node->op == TN_OP_RESHAPE) {
        gpu_add_axis(&map, tn_tensor_count(y), 1);
    } else if (node->op == TN_OP_TRANSPOSE) {
        uint32_t places[TN_MAX_RANK] = {0};
        for (uint32_t axis = 0; axis < y->rank; axis++) places[node->transpose->axes[axis]] = axis;
        for (uint32_t axis = 0; axis < y->rank; axis++) {
            gpu_add_axis(&map, y->dims[places[axis]], stride_of(y, places[axis]));
        }
    } else {
        return false;
    }
    return y->dtype == heads->tensor->dtype && apply(heads, &map, y);
}

bool gpu_heads_within(gpu_heads* heads, const tn_tensor* whole, int64_t first_column) {
    gpu_strided map = {0};
    map_part(whole, whole->rank - 1, first_column, tn_tensor_channels(heads->tensor), &map);
    return apply(heads, &map, whole);
}
