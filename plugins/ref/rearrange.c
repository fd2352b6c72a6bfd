/// The ops whose output is their input read with other strides.
#include "kernels.h"

/// Gathers `count` elements that are `stride` apart. With a constant `size` each copy is one move.
static inline void gather_row(char* to, const char* from, int64_t count, int64_t stride,
                              int64_t size) {
    for (int64_t k = 0; k < count; k++) {
        memcpy(to + k * size, from + k * stride * size, (size_t)size);
    }
}

static void copy_row(char* to, const char* from, int64_t count, int64_t stride, int64_t size) {
    if (stride == 1) {
        memcpy(to, from, (size_t)(count * size));
        return;
    }
    switch (size) {
        case 1: gather_row(to, from, count, stride, 1); break;
        case 2: gather_row(to, from, count, stride, 2); break;
        case 4: gather_row(to, from, count, stride, 4); break;
        default: gather_row(to, from, count, stride, 8); break;
    }
}

/// Fills the output with the input elements that `walk` visits.
static void rearrange(const tn_node* node, const tn_execution* execution, ref_walk* walk) {
    const int64_t size = (int64_t)tn_dtype_size(node->outputs[0]->dtype);
    const char* x = execution->inputs[0]->data;
    char* y = execution->outputs[0]->data;
    // The innermost axis leaves the walk, and becomes the rows that are copied.
    int64_t length = 1;
    int64_t stride = 1;
    if (walk->rank) {
        walk->rank--;
        length = walk->dims[walk->rank];
        stride = walk->strides[walk->rank][0];
    }
    for (int64_t i = 0; i < walk->count; i += length, ref_walk_next(walk)) {
        copy_row(y + i * size, x + walk->offset[0] * size, length, stride, size);
    }
}

/// Views the input as `dims`, and transposes that by `axes`.
static void transpose_as(const tn_node* node, const tn_execution* execution, uint32_t rank,
                         const int64_t* dims, const int32_t* axes) {
    tn_tensor shape = {.rank = rank};
    memcpy(shape.dims, dims, rank * sizeof *dims);
    ref_walk walk = ref_walk_start();
    for (uint32_t axis = 0; axis < rank; axis++) {
        ref_walk_add(&walk, dims[axes[axis]], ref_stride(&shape, (uint32_t)axes[axis]));
    }
    rearrange(node, execution, &walk);
}

tn_status ref_transpose(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const tn_tensor* x = node->inputs[0];
    const int32_t* axes = node->transpose->axes;
    int32_t inverse[TN_MAX_RANK] = {0};
    for (uint32_t axis = 0; axis < x->rank; axis++) inverse[axes[axis]] = (int32_t)axis;
    transpose_as(node, execution, x->rank, x->dims, node->op == TN_OP_PERMUTE ? inverse : axes);
    return TN_OK;
}

tn_status ref_slice(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const tn_tensor* x = node->inputs[0];
    const tn_slice_desc* slice = node->slice;
    ref_walk walk = ref_walk_start();
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        const int64_t stride = ref_stride(x, axis);
        walk.offset[0] += slice->begin[axis] * stride;
        // A step that is never taken may be too large to multiply.
        if (slice->size[axis] == 1) continue;
        ref_walk_add(&walk, slice->size[axis], slice->step[axis] * stride);
    }
    rearrange(node, execution, &walk);
    return TN_OK;
}

tn_status ref_broadcast(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    ref_walk walk = ref_walk_start();
    if (node->op == TN_OP_FILL) {
        ref_walk_add(&walk, tn_tensor_count(node->outputs[0]), 0);
    } else {
        walk = ref_walk_broadcast(node);
    }
    rearrange(node, execution, &walk);
    return TN_OK;
}

tn_status ref_tile(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const tn_tensor* x = node->inputs[0];
    ref_walk walk = ref_walk_start();
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        ref_walk_add(&walk, node->shape->dims[axis], 0);
        ref_walk_add(&walk, x->dims[axis], ref_stride(x, axis));
    }
    rearrange(node, execution, &walk);
    return TN_OK;
}

tn_status ref_reverse(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const tn_tensor* x = node->inputs[0];
    ref_walk walk = ref_walk_start();
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        const bool reversed = node->reverse->axes >> axis & 1U;
        const int64_t stride = ref_stride(x, axis);
        if (reversed) walk.offset[0] += (x->dims[axis] - 1) * stride;
        ref_walk_add(&walk, x->dims[axis], reversed ? -stride : stride);
    }
    rearrange(node, execution, &walk);
    return TN_OK;
}

tn_status ref_channel_shuffle(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const tn_tensor* x = node->inputs[0];
    const uint32_t axis = (uint32_t)node->shuffle->axis;
    const int64_t groups = node->shuffle->groups;
    const int64_t dims[] = {tn_dims_product(x, 0, axis), groups, x->dims[axis] / groups,
                            ref_stride(x, axis)};
    transpose_as(node, execution, 4, dims, (const int32_t[]){0, 2, 1, 3});
    return TN_OK;
}

tn_status ref_depth_to_space(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const tn_depth_desc* desc = node->desc;
    const int64_t* deep = node->inputs[0]->dims;
    const int64_t channels = node->outputs[0]->dims[3];
    if (desc->channels_outermost) {
        const int64_t dims[] = {deep[0] * deep[1], deep[2], channels, desc->block, desc->block};
        transpose_as(node, execution, 5, dims, (const int32_t[]){0, 3, 1, 4, 2});
    } else {
        const int64_t dims[] = {deep[0] * deep[1], deep[2], desc->block, desc->block, channels};
        transpose_as(node, execution, 5, dims, (const int32_t[]){0, 2, 1, 3, 4});
    }
    return TN_OK;
}

tn_status ref_space_to_depth(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const tn_depth_desc* desc = node->desc;
    const int64_t* deep = node->outputs[0]->dims;
    const int64_t channels = node->inputs[0]->dims[3];
    const int64_t dims[] = {deep[0] * deep[1], desc->block, deep[2], desc->block, channels};
    const int32_t channels_first[] = {0, 2, 4, 1, 3};
    const int32_t channels_last[] = {0, 2, 1, 3, 4};
    transpose_as(node, execution, 5, dims,
                 desc->channels_outermost ? channels_first : channels_last);
    return TN_OK;
}
