#include <tenon/numerics/padding.h>

#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

bool tn_lower_pad(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_pad_desc* desc = node->pad;
    const tn_tensor* x = node->inputs[0];
    if (desc->mode == TN_PAD_CONSTANT) return false;
    for (uint32_t axis = 0; axis < node->inputs[0]->rank; axis++) {
        const int64_t in = node->inputs[0]->dims[axis];
        const int64_t out = node->outputs[0]->dims[axis];
        if (in == out) continue;
        int64_t* sources = tn_table_room(builder, out, 1, sizeof *sources);
        for (int64_t i = 0; sources && i < out; i++) {
            sources[i] = tn_padded_source(desc->mode, i - desc->before[axis], in);
        }
        x = tn_pick(builder, x, axis, 1, &out, sources, NULL);
    }
    out_outputs[0] = x;
    return true;
}

bool tn_lower_permute(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    int32_t axes[TN_MAX_RANK];
    for (uint32_t axis = 0; axis < x->rank; axis++)
        axes[node->transpose->axes[axis]] = (int32_t)axis;
    out_outputs[0] = tn_transpose(builder, x, x->rank, axes);
    return true;
}

bool tn_lower_split(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const uint32_t axis = (uint32_t)node->along->axis;
    int64_t begin = 0;
    for (uint32_t i = 0; i < node->output_count; i++) {
        const int64_t size = node->outputs[i]->dims[axis];
        out_outputs[i] = tn_narrow(builder, node->inputs[0], axis, begin, size);
        begin += size;
    }
    return true;
}

bool tn_lower_stack(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor** parts = builder->allocate(builder, node->input_count * sizeof *parts);
    if (!parts) return false;
    tn_tensor shape = *node->outputs[0];
    shape.dims[node->along->axis] = 1;
    for (uint32_t i = 0; i < node->input_count; i++) {
        parts[i] = tn_reshape_as(builder, node->inputs[i], &shape);
    }
    out_outputs[0] = tn_build_concat(builder, node->input_count, parts, node->along->axis);
    return true;
}

/// One broadcast for each repeated axis, innermost first, so that the rank never passes 3.
bool tn_lower_tile(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    const tn_tensor* tiled = x;
    for (uint32_t axis = x->rank; axis-- > 0;) {
        const int64_t dims[] = {tn_dims_product(x, 0, axis), node->shape->dims[axis],
                                x->dims[axis] * tn_dims_product(y, axis + 1, y->rank)};
        if (dims[1] == 1) continue;
        tiled = TN_RESHAPE(builder, tiled, dims[0], 1, dims[2]);
        tiled = tn_build_broadcast(builder, tiled, 3, dims);
    }
    out_outputs[0] = tn_reshape_as(builder, tiled, y);
    return true;
}

bool tn_lower_reverse(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    tn_slice_desc desc = {sizeof desc};
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        const bool reversed = node->reverse->axes >> axis & 1;
        desc.begin[axis] = reversed ? x->dims[axis] - 1 : 0;
        desc.step[axis] = reversed ? -1 : 1;
        desc.size[axis] = x->dims[axis];
    }
    out_outputs[0] = tn_build_op(builder, TN_OP_SLICE, &desc, 1, &x);
    return true;
}

bool tn_lower_channel_shuffle(tn_builder* builder, const tn_node* node,
                              const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const uint32_t axis = (uint32_t)node->shuffle->axis;
    const int64_t groups = node->shuffle->groups;
    const tn_tensor* grouped =
        TN_RESHAPE(builder, x, tn_dims_product(x, 0, axis), groups, x->dims[axis] / groups,
                   tn_dims_product(x, axis + 1, x->rank));
    out_outputs[0] = tn_reshape_as(builder, TN_TRANSPOSE(builder, grouped, 0, 2, 1, 3), x);
    return true;
}

bool tn_lower_depth_space(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    const int64_t block = node->depth->block;
    const bool outermost = node->depth->channels_outermost;
    if (node->op == TN_OP_SPACE_TO_DEPTH) {
        x = TN_RESHAPE(builder, x, y->dims[0] * y->dims[1], block, y->dims[2], block, x->dims[3]);
        x = outermost ? TN_TRANSPOSE(builder, x, 0, 2, 4, 1, 3)
                      : TN_TRANSPOSE(builder, x, 0, 2, 1, 3, 4);
    } else if (outermost) {
        x = TN_RESHAPE(builder, x, x->dims[0] * x->dims[1], x->dims[2], y->dims[3], block, block);
        x = TN_TRANSPOSE(builder, x, 0, 3, 1, 4, 2);
    } else {
        x = TN_RESHAPE(builder, x, x->dims[0] * x->dims[1], x->dims[2], block, block * y->dims[3]);
        x = TN_TRANSPOSE(builder, x, 0, 2, 1, 3);
    }
    out_outputs[0] = tn_reshape_as(builder, x, y);
    return true;
}

/// The two views of the tensors of a batch-to-space op, whose axes are the same in another order.
typedef struct block_views {
    tn_tensor batched;  ///< [blocks..., N, spatial..., C]
    tn_tensor spread;   ///< [N, spatial, block, ..., C]
    tn_tensor whole;    ///< `spread` with each spatial axis and its block merged.
    tn_transpose_desc to_spread;
} block_views;

static block_views block_views_of(const tn_batch_space_desc* desc, const tn_tensor* batched,
                                  const tn_tensor* spatial) {
    const uint32_t count = batched->rank - 2;
    block_views views = {.whole = *spatial, .to_spread = {sizeof views.to_spread}};
    int32_t* axes = views.to_spread.axes;
    views.batched.rank = views.spread.rank = 2 * count + 2;
    views.batched.dims[count] = spatial->dims[0];
    views.batched.dims[2 * count + 1] = tn_tensor_channels(spatial);
    axes[0] = (int32_t)count;
    axes[2 * count + 1] = (int32_t)(2 * count + 1);
    for (uint32_t i = 0; i < count; i++) {
        views.batched.dims[i] = desc->block[i];
        views.batched.dims[count + 1 + i] = batched->dims[i + 1];
        views.whole.dims[i + 1] = batched->dims[i + 1] * desc->block[i];
        axes[2 * i + 1] = (int32_t)(count + 1 + i);
        axes[2 * i + 2] = (int32_t)i;
    }
    for (uint32_t axis = 0; axis < views.spread.rank; axis++) {
        views.spread.dims[axis] = views.batched.dims[axes[axis]];
    }
    return views;
}

bool tn_lower_batch_to_space(tn_builder* builder, const tn_node* node,
                             const tn_tensor** out_outputs) {
    const tn_tensor* y = node->outputs[0];
    const block_views views = block_views_of(node->batch_space, node->inputs[0], y);
    const tn_tensor* x = tn_reshape_as(builder, node->inputs[0], &views.batched);
    x = tn_transpose(builder, x, views.spread.rank, views.to_spread.axes);
    x = tn_reshape_as(builder, x, &views.whole);
    for (uint32_t axis = 1; axis < y->rank - 1; axis++) {
        x = tn_narrow(builder, x, axis, node->batch_space->before[axis - 1], y->dims[axis]);
    }
    out_outputs[0] = x;
    return true;
}

bool tn_lower_space_to_batch(tn_builder* builder, const tn_node* node,
                             const tn_tensor** out_outputs) {
    const tn_batch_space_desc* desc = node->batch_space;
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    const block_views views = block_views_of(desc, y, x);
    for (uint32_t axis = 1; axis < y->rank - 1; axis++) {
        x = tn_pad_axis(builder, x, axis, desc->before[axis - 1], desc->after[axis - 1], NULL);
    }
    x = tn_reshape_as(builder, x, &views.spread);
    x = tn_build_op(builder, TN_OP_PERMUTE, &views.to_spread, 1, &x);
    out_outputs[0] = tn_reshape_as(builder, x, y);
    return true;
}

bool tn_lower_constant(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    (void)builder;
    out_outputs[0] = node->inputs[0];
    return true;
}

bool tn_lower_fill(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* value = tn_reshape(builder, node->inputs[0], 0, NULL);
    out_outputs[0] = tn_build_op(builder, TN_OP_BROADCAST_TO, node->shape, 1, &value);
    return true;
}

/// Also the lowering of TN_OP_RANK.
bool tn_lower_shape(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    out_outputs[0] = node->op == TN_OP_RANK ? tn_integer(builder, y->dtype, x->rank)
                                            : tn_integers(builder, y->dtype, 1, y->dims, x->dims);
    return true;
}

bool tn_lower_range(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* y = node->outputs[0];
    const tn_tensor* start = tn_reshape(builder, node->inputs[0], 0, NULL);
    const tn_tensor* step = tn_reshape(builder, node->inputs[1], 0, NULL);
    const tn_tensor* steps = tn_cast(builder, tn_iota(builder, TN_I32, y->dims[0], 0, 1), y->dtype);
    out_outputs[0] = tn_add(builder, tn_mul(builder, steps, step), start);
    return true;
}
